// The figures that Python worked out for the tables and charts.

import { readJson } from "./dom.js";

// For one model they are EvaluationFigures, as viewer/contents.py declares them.
export const figures = readJson("figures");
export const isComparison = figures.changes !== undefined;
