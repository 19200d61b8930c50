// A table under a search field, over a line that counts its rows.

import { html } from "./dom.js";
import { formatCount } from "./format.js";
import { Table } from "./table.js";

// Add such a table to a panel. `textOf(row)` is what is searched, and the other options go to the Table.
// Returns the table, and a `setRows` that takes all rows, whether they match or not.
export function searchableTable(panel, { textOf, hint, ...options }) {
  const prompt = `Search ${options.name}`;
  const field = html("input", { type: "search", class: "table-search", placeholder: prompt, "aria-label": prompt });
  const table = new Table(options);
  const count = html("span");
  const printed = html("span", { class: "print-only" });
  let allRows = [];

  // Show the rows that match the search.
  function show() {
    const query = field.value.trim().toLowerCase();
    const matching = query === "" ? allRows : allRows.filter((row) => textOf(row).toLowerCase().includes(query));
    table.setRows(matching);
    count.textContent = `${formatCount(matching.length)} of ${formatCount(allRows.length)} rows. `;
    printed.textContent = matching.length > table.maxPrinted ? `The first ${table.maxPrinted} are printed. ` : "";
  }

  // Take other rows.
  function setRows(rows) {
    allRows = rows;
    show();
  }

  field.addEventListener("input", () => {
    table.scrollToTop();
    show();
  });
  panel.append(field, table.element, html("p", {}, count, printed, hint));
  return { table, setRows };
}
