// The table of classes, which can be searched and sorted, and the curve of the chosen class.

import { curveCaption, curveChart } from "./charts.js";
import { byId, html } from "./dom.js";
import { figures, hasCurves, isComparison } from "./figures.js";
import { formatCount, formatSigned, isSure, UNDEFINED } from "./format.js";
import { NO_FILTERS, setState } from "./state.js";

const MAX_TABLE_ROWS = 1500; // holds all the classes of LVIS; many more would make typing lag
const SMALLEST_P = 0.001; // the least that three decimals show

const WORD_COLUMNS = ["class", "model", "verdict"];
const COUNT_COLUMNS = ["objects", "TP", "FP", "FN"];
const SIGNED_COLUMNS = ["change", "low", "high"];

// What the reader has chosen. The column is a name, and the row a position in the data.
const tableState = { sortColumn: null, ascending: true, chosenRow: null };

// Build the table's header, and show its rows.
export function startTable() {
  const header = html("tr");
  for (const column of figures.table.columns) {
    const cell = html("th", { class: alignmentOf(column) }, html("button", {}, column));
    cell.addEventListener("click", () => sortBy(column));
    header.append(cell);
  }
  byId("classes").tHead.append(header);
  byId("search").addEventListener("input", showTable);
  showTable();
}

// Sort by a column, or reverse the order if the table is sorted by it already.
function sortBy(column) {
  tableState.ascending = tableState.sortColumn !== column || !tableState.ascending;
  tableState.sortColumn = column;
  showTable();
}

// Show the rows that match the search, in the chosen order.
function showTable() {
  const query = byId("search").value.trim().toLowerCase();
  const allRows = [...figures.table.rows.keys()];
  const matching = allRows.filter((row) => valueAt(row, "class").toLowerCase().includes(query));
  if (tableState.sortColumn !== null) {
    matching.sort(compareRows);
  }
  const shown = matching.slice(0, MAX_TABLE_ROWS);
  byId("classes").tBodies[0].replaceChildren(...shown.map(tableRow));
  markSortColumn();
  markChosenRow();

  let hint = "";
  if (isComparison) {
    hint = "low and high bound the 95% interval.";
  } else if (hasCurves) {
    hint = "Choose a row to see its curve.";
  }
  byId("class-count").textContent = `${shown.length} of ${allRows.length} rows. ${hint}`;
}

// Look up a value by the position of its row and the name of its column.
function valueAt(row, column) {
  return figures.table.rows[row][figures.table.columns.indexOf(column)];
}

// Order two rows by the chosen column. Undefined figures come last in either direction.
function compareRows(firstRow, secondRow) {
  const first = valueAt(firstRow, tableState.sortColumn);
  const second = valueAt(secondRow, tableState.sortColumn);
  if (first === null || second === null) {
    return Number(first === null) - Number(second === null);
  }
  const direction = tableState.ascending ? 1 : -1;
  if (typeof first === "string") {
    return direction * first.localeCompare(second, undefined, { numeric: true });
  }
  return direction * (first - second);
}

// Mark the column that the table is sorted by. The style sheet adds an arrow to it.
function markSortColumn() {
  const cells = byId("classes").tHead.rows[0].cells;
  const order = tableState.ascending ? "ascending" : "descending";
  for (const [position, column] of figures.table.columns.entries()) {
    cells[position].setAttribute("aria-sort", column === tableState.sortColumn ? order : "none");
  }
}

// Highlight the row whose curve is shown.
function markChosenRow() {
  for (const element of byId("classes").tBodies[0].rows) {
    element.classList.toggle("chosen", Number(element.dataset.row) === tableState.chosenRow);
  }
}

// Make one row of the table.
function tableRow(row) {
  const cells = figures.table.columns.map((column) => tableCell(valueAt(row, column), column));
  const element = html("tr", { "data-row": row }, ...cells);
  if (hasCurves) {
    element.addEventListener("click", () => showCurve(row));
  }
  return element;
}

// Make one cell of the table.
function tableCell(value, column) {
  const text = formatCell(value, column);
  const cell = html("td", { class: alignmentOf(column) }, text);
  if (column === "verdict" && isSure(value)) {
    cell.classList.add(value);
  }
  if (column === "class") {
    cell.title = value; // the cell may cut a long name
    if (hasCurves) {
      cell.replaceChildren(html("button", {}, text)); // so that a keyboard can choose the row
    }
  }
  return cell;
}

// Name the style that aligns a column's cells.
function alignmentOf(column) {
  return WORD_COLUMNS.includes(column) ? "words" : "";
}

// Format a value as its column asks.
function formatCell(value, column) {
  if (value === null) {
    return UNDEFINED;
  }
  if (WORD_COLUMNS.includes(column)) {
    return value;
  }
  if (COUNT_COLUMNS.includes(column)) {
    return formatCount(value);
  }
  if (SIGNED_COLUMNS.includes(column)) {
    return formatSigned(value);
  }
  if (column === "p" && value < SMALLEST_P) {
    return `<${SMALLEST_P}`;
  }
  return value.toFixed(3);
}

// Show the curves of one row's class, with a way to its errors if the gallery has any.
export function showCurve(row) {
  tableState.chosenRow = row;
  markChosenRow();

  const name = valueAt(row, "class");
  const curves = figures.curves.by_row[row];
  const heading = html("h3", {}, `${name}: AP ${formatCell(valueAt(row, "AP"), "AP")}`);
  const chart = curveChart(curves, valueAt(row, "recall"), valueAt(row, "precision"));
  byId("curve").replaceChildren(heading, chart, curveCaption(chart, curves));

  const button = html("button", {}, "Show its errors");
  button.addEventListener("click", () => {
    setState({ ...NO_FILTERS, class: name });
    byId("images").scrollIntoView();
  });
  byId("curve").append(button);
}
