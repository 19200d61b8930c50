// The score thresholds that best meet each goal.

import { rateColumns } from "./columns.js";
import { model } from "./point.js";
import { Table } from "./table.js";
import { thresholdLink } from "./threshold.js";

// Make the table of some Goals, as viewer/charts.py declares them. Each score is a link that sets the threshold.
export function goalsTable(goals) {
  const showScore = (row) => (row.score === null ? "unreachable" : thresholdLink(model, row.score));
  const columns = [
    { title: "goal", value: (row) => row.goal, isWords: true },
    { title: "score", value: (row) => row.score, show: showScore },
    ...rateColumns(),
  ];
  const table = new Table({ name: "thresholds to deploy", columns, isSortable: false });
  table.setRows(goals);
  return table.element;
}
