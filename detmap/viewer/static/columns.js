// The columns that several tables share. table.js says what a column is.

import { formatCount } from "./format.js";

// Make a column of names. `link` is optional.
export function nameColumn(title, value, link) {
  return { title, value, link, isWords: true, className: "name" };
}

// Make the column of a count that each row holds under the title. `link` is optional.
export function countColumn(title, link) {
  return { title, value: (row) => row[title], format: formatCount, link };
}

// Make the column of a figure that each row holds under the title.
export function figureColumn(title) {
  return { title, value: (row) => row[title] };
}

// Make the columns of some outcomes. Each leads to the images with that outcome among those of `filtersOf(row)`.
export function outcomeColumns(filtersOf, outcomes = ["TP", "FP", "FN"]) {
  return outcomes.map((outcome) => countColumn(outcome, (row) => ({ ...filtersOf(row), outcome })));
}

// Make the columns of the rates.
export function rateColumns() {
  return ["precision", "recall", "F1"].map(figureColumn);
}
