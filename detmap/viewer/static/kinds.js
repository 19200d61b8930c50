// The table that splits the false positives and false negatives by kind.

import { outcomeColumns } from "./columns.js";
import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { followThreshold } from "./point.js";
import { Table } from "./table.js";

// Build the table, and let it follow the threshold.
export function startKinds() {
  const ofKind = (row) => ({ kind: row.kind });
  const columns = [
    { title: "kind", value: (row) => row.kind, isWords: true, link: (row) => (countOf(row) > 0 ? ofKind(row) : null) },
    { title: "meaning", value: (row) => figures.meanings[row.kind], isWords: true, className: "words meaning" },
    ...outcomeColumns(ofKind, ["FP", "FN"]),
  ];
  const table = new Table({ name: "kinds of error", columns });
  const hint = "A wrong class or a loose fit can be both a false positive and a false negative.";
  byId("kinds").append(table.element, html("p", {}, hint));
  followThreshold((point) => {
    const rows = [...point.kinds];
    table.setRows(rows.sort((first, second) => countOf(second) - countOf(first)));
  });
}

// Count the errors of a kind. It is not the sum, since one error can be on both sides.
function countOf(row) {
  return Math.max(row.FP, row.FN);
}
