// The score thresholds that best meet each goal.

import { figureColumn } from "./columns.js";
import { model } from "./point.js";
import { Table } from "./table.js";
import { thresholdLink } from "./threshold.js";

// Make the table of some Goals, as viewer/charts.py declares them, with the columns of some of their rates.
// Each score is a link that sets the threshold.
export function goalsTable(goals, rates) {
  const showScore = (row) => (row.score === null ? "unreachable" : thresholdLink(model, row.score));
  const columns = [
    { title: "goal", value: (row) => row.goal, isWords: true },
    { title: "score", value: (row) => row.score, show: showScore },
    ...rates.map(figureColumn),
  ];
  const table = new Table({ name: "thresholds to deploy", columns, isSortable: false });
  table.setRows(goals);
  return table.element;
}
