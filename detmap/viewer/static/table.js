// A table that can be sorted, is one Tab stop with arrow keys, and stays quick at any length.
//
// A column has a `title` and a `value`, and may have the rest:
//   value(row)     a number, a text or null, by which the column sorts
//   format(value)  the text of a number; three decimals by default
//   isWords        whether the values are names or other words, which stand at the left
//   link(row)      the filters of the images behind a cell, or null
//   show(row)      what the cell holds, in place of its formatted value
//   showTitle()    what the header holds, in place of the title
//   hint           what the title means
//   className      the style of its cells: "name" takes the room that is left, and cuts what does not fit

import { html, longName } from "./dom.js";
import { formatFigure, UNDEFINED } from "./format.js";
import { imagesLink } from "./links.js";

const ROW_HEIGHT = 32; // pixels, as table.css sets it
const ROWS_AROUND = 24; // so many are built above and below the first in view, and the rest is empty space
const ROWS_TO_REDRAW = 6; // scrolling by so many builds the rows anew
const PAGE_OF_ROWS = 10;
const HEADER = -1; // the place of the header among the rows

const collator = new Intl.Collator(undefined, { numeric: true });
let tableCount = 0;

export class Table {
  // Make an empty table. Put its `element` on the page. `onChoose(row)` hears of a click on a row, or a step to it.
  constructor({ name, columns, onChoose = null, isSortable = true, maxPrinted = Infinity }) {
    this.columns = columns;
    this.onChoose = onChoose;
    this.isSortable = isSortable;
    this.maxPrinted = maxPrinted;
    this.givenRows = [];
    this.rows = [];
    this.isChosen = () => false;
    this.sort = null; // {column, isAscending}
    this.active = { row: 0, column: 0 };
    this.activeId = `active-cell-${tableCount++}`;
    this.firstInView = 0;
    this.isPrinting = false;

    this.table = html("table", { role: "grid", tabindex: 0, "aria-label": name }, html("thead"), html("tbody"));
    this.element = html("div", { class: "scroll rows", tabindex: -1 }, this.table);
    this.element.classList.toggle("choosable", onChoose !== null);
    this.listen();
  }

  // Show other rows, in the order that the reader has chosen.
  setRows(rows) {
    this.givenRows = rows;
    this.rows = this.sorted(rows);
    this.active.row = Math.min(this.active.row, rows.length - 1);
    this.active.column = Math.min(this.active.column, this.columns.length - 1);
    this.draw();
  }

  // Highlight the rows for which `isChosen(row)` holds.
  highlight(isChosen) {
    this.isChosen = isChosen;
    for (const element of this.table.querySelectorAll("tr[data-place]")) {
      element.classList.toggle("chosen", isChosen(this.rows[element.dataset.place]));
    }
  }

  // Follow the pointer, the keys, scrolling and printing.
  listen() {
    // The table hears of a click before a link in it does, since a link may change the rows.
    this.table.addEventListener("click", (event) => this.click(event.target.closest("td, th")), { capture: true });
    this.table.addEventListener("keydown", (event) => this.press(event));
    this.element.addEventListener("scroll", () => {
      const firstInView = Math.floor(this.element.scrollTop / ROW_HEIGHT);
      if (Math.abs(firstInView - this.firstInView) >= ROWS_TO_REDRAW) {
        this.firstInView = firstInView;
        this.draw();
      }
    });
    for (const type of ["beforeprint", "afterprint"]) {
      addEventListener(type, () => {
        this.isPrinting = type === "beforeprint";
        this.draw();
      });
    }
  }

  // Sort by a header's cell, or choose the row of another.
  click(cell) {
    if (cell === null) {
      return;
    }
    const column = cell.cellIndex;
    if (cell.tagName === "TH") {
      this.active = { row: HEADER, column };
      this.sortBy(this.columns[column]);
    } else if (cell.parentElement.dataset.place !== undefined) {
      this.active = { row: Number(cell.parentElement.dataset.place), column };
      this.markActiveCell();
      this.onChoose?.(this.rows[this.active.row]);
    }
  }

  // Move from cell to cell by a key. Enter and the space bar click the cell, or the link in it.
  press(event) {
    if (event.altKey || event.metaKey) {
      return; // Alt and an arrow is Back
    }
    const { row, column } = this.active;
    const targets = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: [row, column - 1],
      ArrowRight: [row, column + 1],
      PageUp: [row - PAGE_OF_ROWS, column],
      PageDown: [row + PAGE_OF_ROWS, column],
      Home: [0, column],
      End: [Infinity, column],
    };
    if (event.key in targets) {
      event.preventDefault();
      this.moveTo(...targets[event.key]);
    } else if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      this.moveTo(row, column);
      const cell = this.activeCell();
      (cell.querySelector("a") ?? cell).click();
    }
  }

  // Make the nearest cell to a place the active one, and bring it into view.
  moveTo(row, column) {
    this.active.row = Math.min(Math.max(row, HEADER), this.rows.length - 1);
    this.active.column = Math.min(Math.max(column, 0), this.columns.length - 1);
    this.firstInView = Math.max(this.active.row, 0);
    this.draw();
    this.activeCell().scrollIntoView({ block: "nearest", inline: "nearest" });
    if (this.active.row !== HEADER) {
      this.onChoose?.(this.rows[this.active.row]);
    }
  }

  // Sort by a column, or reverse the order if the table is sorted by it already.
  sortBy(column) {
    if (this.isSortable) {
      this.sort = { column, isAscending: this.sort?.column !== column || !this.sort.isAscending };
      this.scrollToTop();
      this.setRows(this.givenRows);
    }
  }

  // Go back to the first rows, before they are replaced.
  scrollToTop() {
    this.element.scrollTop = 0;
    this.firstInView = 0;
  }

  // Return rows in the chosen order. Undefined figures come last in either direction.
  sorted(rows) {
    if (this.sort === null) {
      return rows;
    }
    const { column, isAscending } = this.sort;
    const direction = isAscending ? 1 : -1;
    return [...rows].sort((firstRow, secondRow) => {
      const first = column.value(firstRow);
      const second = column.value(secondRow);
      if (first === null || second === null) {
        return Number(first === null) - Number(second === null);
      }
      return direction * (column.isWords ? collator.compare(first, second) : first - second);
    });
  }

  // Build the header and the rows that are near the view, or for print all up to `maxPrinted`.
  draw() {
    const nRows = this.rows.length;
    const middle = Math.min(this.firstInView, nRows);
    const start = this.isPrinting ? 0 : Math.max(middle - ROWS_AROUND, 0);
    const end = Math.min(this.isPrinting ? this.maxPrinted : middle + ROWS_AROUND, nRows);
    const built = this.rows.slice(start, end).map((row, offset) => this.rowElement(row, start + offset));
    const header = html("tr", { "aria-rowindex": 1 }, ...this.columns.map((column) => this.headerCell(column)));
    this.table.setAttribute("aria-rowcount", nRows + 1);
    this.table.tHead.replaceChildren(header);
    this.table.tBodies[0].replaceChildren(...spacer(start), ...built, ...spacer(nRows - end));
    this.markActiveCell();
  }

  // Make a column's title. The style sheet adds an arrow to the one that the table is sorted by.
  headerCell(column) {
    const cell = html("th", { class: classOf(column), title: column.hint }, column.showTitle?.() ?? column.title);
    if (this.isSortable) {
      const order = this.sort?.isAscending ? "ascending" : "descending";
      cell.setAttribute("aria-sort", this.sort?.column === column ? order : "none");
    }
    return cell;
  }

  // Make the row at a place in the present order.
  rowElement(row, place) {
    const cells = this.columns.map((column) => html("td", { class: classOf(column) }, cellContent(column, row)));
    const element = html("tr", { "data-place": place, "aria-rowindex": place + 2 }, ...cells);
    element.classList.toggle("chosen", this.isChosen(row));
    element.querySelectorAll("a").forEach((link) => link.setAttribute("tabindex", -1));
    return element;
  }

  // Return the cell that the keys act on, if it is built.
  activeCell() {
    const selector = this.active.row === HEADER ? "thead tr" : `tr[data-place="${this.active.row}"]`;
    return this.table.querySelector(selector)?.cells[this.active.column];
  }

  // Tell the style sheet and screen readers which cell is active. The focus itself stays on the table.
  markActiveCell() {
    this.table.querySelector(`#${this.activeId}`)?.removeAttribute("id");
    this.activeCell()?.setAttribute("id", this.activeId);
    this.table.setAttribute("aria-activedescendant", this.activeId);
  }
}

// Name the style of a column's cells.
function classOf(column) {
  return column.className ?? (column.isWords ? "words" : null);
}

// Return what a cell holds. A count of 0 has no images, and so no link.
function cellContent(column, row) {
  const value = column.value(row);
  const content = column.show?.(row) ?? formatValue(column, value);
  const filters = value === 0 ? null : column.link?.(row);
  return filters ? imagesLink(filters, content) : content;
}

// Format a value as its column asks.
function formatValue(column, value) {
  if (value === null) {
    return UNDEFINED;
  }
  return column.isWords ? longName(value) : (column.format ?? formatFigure)(value);
}

// Return an empty row as high as some rows that are not built, or nothing if there are none.
function spacer(nRows) {
  if (nRows === 0) {
    return [];
  }
  return [html("tr", { "aria-hidden": "true", style: `height:${nRows * ROW_HEIGHT}px` })];
}
