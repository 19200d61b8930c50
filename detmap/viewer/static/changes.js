// The figures of a comparison: how each metric and each class's AP differ from the baseline's.

import { BASELINE_DROP, emptyChart } from "./charts.js";
import { byId, html, svg } from "./dom.js";
import { figures } from "./figures.js";
import { formatCount, formatFigure, formatSigned, isSure } from "./format.js";
import { searchableTable } from "./table_search.js";

// A chart of changes has a row for each metric: its name, its interval, and its figure and verdict.
const CHANGE_CHART = { width: 440, rowHeight: 22, axisHeight: 18, left: 100, plotWidth: 170, verdictLeft: 284 };
const SMALLEST_P = 0.001; // the least that three decimals show

// How each column of the class table is shown, beyond its title and value.
const COLUMNS = {
  class: { isWords: true, className: "name", link: (row) => ({ class: row[0] }) },
  model: { isWords: true },
  objects: { format: formatCount },
  change: { format: formatSigned },
  low: { format: formatSigned },
  high: { format: formatSigned },
  p: { format: (p) => (p < SMALLEST_P ? `<${SMALLEST_P}` : formatFigure(p)) },
  verdict: { isWords: true, show: (row) => colouredVerdict(row.at(-1)) },
};

// Write a verdict, in its colour if it is sure.
function colouredVerdict(verdict) {
  return html("span", { class: isSure(verdict) ? verdict : null }, verdict);
}

// Show the charts and the class table.
export function startChanges() {
  figures.changes.forEach(showChanges);
  const columns = figures.table.columns.map((title, place) => {
    return { title, value: (row) => row[place], ...COLUMNS[title] };
  });
  const classes = searchableTable(byId("classes"), {
    name: "classes",
    columns,
    textOf: (row) => row[0],
    hint: "low and high bound the 95% interval.",
  });
  classes.setRows(figures.table.rows);
}

// Show how one model's metrics differ from the baseline's.
function showChanges({ title, changes }) {
  const placeX = changeScale(changes);
  const plotHeight = CHANGE_CHART.rowHeight * changes.length;
  const chart = emptyChart(CHANGE_CHART.width, plotHeight + CHANGE_CHART.axisHeight, title);
  chart.append(svg("path", { class: "faint", d: `M${placeX(0)} 0V${plotHeight}` }));
  chart.append(svg("text", { x: placeX(0), y: plotHeight + 14, "text-anchor": "middle" }, "0"));
  for (const [row, change] of changes.entries()) {
    const y = CHANGE_CHART.rowHeight * (row + 0.5);
    const verdict = `${formatSigned(change.value)} ${change.verdict}`;
    chart.append(svg("text", { x: 0, y: y + BASELINE_DROP }, change.metric));
    chart.append(svg("text", { x: CHANGE_CHART.verdictLeft, y: y + BASELINE_DROP }, verdict));
    if (change.value !== null) {
      chart.append(intervalMark(change, placeX, y));
    }
  }
  const heading = html("h3", {}, `${title}, with 95% intervals`);
  byId("changes").append(html("div", { class: "panel" }, heading, chart));
}

// Return a function that places a change on an axis, which holds 0 and every interval.
function changeScale(changes) {
  const figures = changes.flatMap((change) => [change.value, change.low, change.high]);
  const defined = figures.filter((value) => value !== null);
  const least = Math.min(0, ...defined);
  const most = Math.max(0, ...defined);
  const span = most - least || 1;
  return (value) => CHANGE_CHART.left + (CHANGE_CHART.plotWidth * (value - least)) / span;
}

// Make a dot at a change, on a line over its interval if it has one.
function intervalMark(change, placeX, y) {
  const mark = svg("g", { class: "range" });
  if (isSure(change.verdict)) {
    mark.classList.add(change.verdict);
  }
  mark.append(svg("title", {}, `${formatSigned(change.low)} to ${formatSigned(change.high)}`));
  if (change.low !== null) {
    mark.append(svg("path", { d: `M${placeX(change.low)} ${y}H${placeX(change.high)}` }));
  }
  mark.append(svg("circle", { cx: placeX(change.value), cy: y, r: 3 }));
  return mark;
}
