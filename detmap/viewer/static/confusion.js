// The confusion matrix. With too many classes it shows those with most errors, and a list has every cell.

import { countColumn, nameColumn } from "./columns.js";
import { byId, html, longName } from "./dom.js";
import { formatCount, formatCounted } from "./format.js";
import { BACKGROUND } from "./ledger.js";
import { imagesLink } from "./links.js";
import { classNames, followThreshold } from "./point.js";
import { NOTHING } from "./state.js";
import { Table } from "./table.js";
import { searchableTable } from "./table_search.js";

const MAX_PRINTED_CELLS = 40; // a sheet of them; a large data set has many thousands
const BACKGROUND_NAME = "(background)";
const MAX_CLASSES = 20; // those of Pascal VOC, which fit the page's width
const MAX_CLASSES_IN_HALF = 8; // more need the page's whole width

// Build the matrix and the list, and let them follow the threshold.
export function startConfusion() {
  const matrix = new Table({ name: "confusion matrix", columns: [], isSortable: false });
  const note = html("p");
  matrix.element.classList.add("matrix");
  byId("confusion").append(matrix.element, note);

  const list = searchableTable(byId("mix-ups"), {
    name: "confused classes",
    columns: [
      nameColumn("true class", (cell) => nameOf(cell.truth)),
      nameColumn("reported as", (cell) => nameOf(cell.reported)),
      countColumn("count", filtersOf),
    ],
    textOf: (cell) => `${nameOf(cell.truth)}\n${nameOf(cell.reported)}`,
    maxPrinted: MAX_PRINTED_CELLS,
    hint: "Classes that are taken for another come first.",
  });

  // The layout goes by the number of all classes, so that the panels stay in place while the threshold moves.
  byId("confusion").classList.toggle("whole-width", classNames.length > MAX_CLASSES_IN_HALF);
  byId("mix-ups").hidden = classNames.length <= MAX_CLASSES_IN_HALF;

  followThreshold(({ cells }) => {
    const errors = cells.filter((cell) => cell.truth !== cell.reported).sort(mixUpsFirst);
    const inUse = labelsOf([...errors, ...cells]);
    const shown = inUse.slice(0, MAX_CLASSES).sort((first, second) => first - second);
    showMatrix(matrix, [...shown, BACKGROUND], cells);
    list.setRows(errors);
    note.textContent = "The diagonal is TP, the rest of a row FN, and the rest of a column FP.";
    if (shown.length < inUse.length) {
      const all = formatCounted(inUse.length, "class", "classes");
      note.textContent = `These are the ${shown.length} most confused of ${all}. The list has the cells of the others.`;
    }
  });
}

// Order cells by falling count, with those of two classes before those of the background.
function mixUpsFirst(first, second) {
  const hasBackground = (cell) => Number(cell.truth === BACKGROUND || cell.reported === BACKGROUND);
  return hasBackground(first) - hasBackground(second) || second.count - first.count;
}

// List the classes of some cells, in the order in which they first occur.
function labelsOf(cells) {
  const labels = new Set();
  for (const cell of cells) {
    labels.add(cell.truth).add(cell.reported);
  }
  labels.delete(BACKGROUND);
  return [...labels];
}

// Fill the table with a row and a column for each of some labels.
function showMatrix(table, labels, cells) {
  const rows = new Map(labels.map((truth) => [truth, { truth, counts: new Map(), total: 0 }]));
  for (const { truth, reported, count } of cells) {
    const row = rows.get(truth);
    if (row !== undefined) {
      row.counts.set(reported, count);
      row.total += count;
    }
  }
  const columns = labels.map((reported) => ({
    title: nameOf(reported),
    className: "cell",
    value: (row) => row.counts.get(reported) ?? 0,
    show: (row) => shadedCount(row, reported),
    showTitle: () => longName(nameOf(reported)),
  }));
  table.columns = [nameColumn("", (row) => nameOf(row.truth)), ...columns];
  table.setRows([...rows.values()]);
}

// Make a cell's count as a link, shaded by its share of its row.
function shadedCount(row, reported) {
  const count = row.counts.get(reported);
  if (count === undefined) {
    return "";
  }
  const link = imagesLink(filtersOf({ truth: row.truth, reported }), formatCount(count));
  link.className = row.truth === reported ? "right" : "wrong";
  link.title = `${nameOf(row.truth)} reported as ${nameOf(reported)}`;
  link.style.setProperty("--share", count / row.total);
  return link;
}

// Name a row or a column.
function nameOf(label) {
  return classNames[label] ?? BACKGROUND_NAME;
}

// Return the filters that choose a cell's rows.
function filtersOf({ truth, reported }) {
  return { truth: classNames[truth] ?? NOTHING, reported: classNames[reported] ?? NOTHING };
}
