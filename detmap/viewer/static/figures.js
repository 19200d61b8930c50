// The figures that Python worked out for the tables and charts.

import { readJson } from "./dom.js";

// A Figures, as viewer/page.py declares it.
export const figures = readJson("figures");
export const isComparison = figures.changes !== undefined;
export const hasCurves = figures.curves !== undefined;
