// The figures that Python worked out for the tables and charts.

import { readJson } from "./dom.js";

// They are EvaluationFigures, as viewer/contents.py declares them, or the ComparisonFigures of viewer/versus.py.
export const figures = readJson("figures");
export const isComparison = figures.rivals !== undefined;
