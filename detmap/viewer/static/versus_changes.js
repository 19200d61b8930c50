// The tested changes of a comparison, which no slider moves: the ranking, the metrics, the classes' AP and the slices.
// Every row here is a ChangeRow, as viewer/versus.py declares it.

import { BASELINE_DROP, emptyChart } from "./charts.js";
import { nameColumn } from "./columns.js";
import { byId, html, svg } from "./dom.js";
import { figures } from "./figures.js";
import { formatFigure, formatSigned, isSure, UNDEFINED } from "./format.js";
import { page } from "./source.js";
import { Table } from "./table.js";
import { searchableTable } from "./table_search.js";
import { followRival, shortName } from "./versus_pair.js";

// A chart of changes has a row for each metric: its name, its interval, and its figure and verdict.
const CHANGE_CHART = { width: 440, rowHeight: 22, axisHeight: 18, left: 105, plotWidth: 125, verdictLeft: 242 };
const SMALLEST_P = 0.001; // the least that three decimals show
const SLICE_NOTE = "Recall and precision are at each model's own threshold, and do not follow the sliders.";

// Show the ranking, and let the rest follow the chosen model.
export function startChanges() {
  showRanking();
  const classes = searchableTable(byId("classes"), {
    name: "classes",
    columns: [nameColumn("class", (row) => row.name, (row) => changedIn({ class: row.name })), ...changeColumns("AP")],
    textOf: (row) => row.name,
    hint: "Sure changes come first.",
  });

  followRival((rival) => {
    byId("metrics").replaceChildren(...[rival, ...otherSavedRivals(rival)].flatMap(metricChart));
    classes.setRows(rival.classes);
    byId("slice-changes").replaceChildren(...rival.slices.map(slicePanel));
    if (rival.slices.length > 0) {
      byId("slices").hidden = false;
    }
  });
}

// Add to some filters the one that chooses the objects gained and lost, if both models have boxes.
function changedIn(filters) {
  return { ...filters, change: page.hasBaseline ? "any" : null };
}

// List the saved results other than one rival. They cannot be chosen, so their metrics are always shown.
function otherSavedRivals(rival) {
  return figures.rivals.filter((other) => other !== rival && !page.models.some(({ name }) => name === other.name));
}

// Make the columns of a change. The verdict comes first, so that a phone shows it without scrolling.
function changeColumns(ownTitle) {
  const unlessBaseline = (key) => (row) => (row.verdict === "baseline" ? null : row[key]);
  const showVerdict = (row) => html("span", { class: isSure(row.verdict) ? row.verdict : null }, row.verdict);
  const showInterval = (row) => {
    return unlessBaseline("low")(row) === null ? UNDEFINED : `${formatSigned(row.low)} to ${formatSigned(row.high)}`;
  };
  return [
    { title: "verdict", value: (row) => row.verdict, isWords: true, show: showVerdict },
    { title: "change", value: unlessBaseline("value"), format: formatSigned },
    { title: ownTitle, value: (row) => row.own },
    { title: "95% interval", value: unlessBaseline("low"), show: showInterval },
    { title: "p", value: unlessBaseline("p"), format: (p) => (p < SMALLEST_P ? `<${SMALLEST_P}` : formatFigure(p)) },
  ];
}

// Show every model's mAP beside the baseline's.
function showRanking() {
  const columns = [nameColumn("model", (row) => shortName(row.name)), ...changeColumns("mAP")];
  const table = new Table({ name: "ranking", columns });
  table.setRows(figures.ranking);
  const heading = html("h3", {}, `Ranking by mAP ${figures.span}`);
  byId("ranking").append(heading, table.element, html("p", {}, figures.method));
}

// Make the panel of the changes on the slices by one field.
function slicePanel({ field, rows, notes }) {
  const filtersOf = (row) => changedIn({ slice: `${field}=${row.name}` });
  const name = nameColumn(field, (row) => `${row.name}: ${row.figure}`, filtersOf);
  const table = new Table({ name: `slices by ${field}`, columns: [name, ...changeColumns("value")] });
  table.setRows(rows);
  const paragraphs = [SLICE_NOTE, ...notes].map((note) => html("p", {}, note));
  return html("div", { class: "panel slices" }, html("h3", {}, `Changes by ${field}`), table.element, ...paragraphs);
}

// Make the heading and the chart of how one model's metrics differ from the baseline's.
function metricChart({ name, metrics }) {
  const title = `${shortName(name)} against ${shortName(figures.baseline)}`;
  const placeX = changeScale(metrics);
  const plotHeight = CHANGE_CHART.rowHeight * metrics.length;
  const chart = emptyChart(CHANGE_CHART.width, plotHeight + CHANGE_CHART.axisHeight, title);
  chart.append(svg("path", { class: "faint", d: `M${placeX(0)} 0V${plotHeight}` }));
  chart.append(svg("text", { x: placeX(0), y: plotHeight + 14, "text-anchor": "middle" }, "0"));
  for (const [row, change] of metrics.entries()) {
    const y = CHANGE_CHART.rowHeight * (row + 0.5);
    const verdict = `${formatSigned(change.value)} ${change.verdict}`;
    chart.append(svg("text", { x: 0, y: y + BASELINE_DROP }, change.name));
    chart.append(svg("text", { x: CHANGE_CHART.verdictLeft, y: y + BASELINE_DROP }, verdict));
    if (change.value !== null) {
      chart.append(intervalMark(change, placeX, y));
    }
  }
  const hasIntervals = metrics.some((change) => change.low !== null);
  return [html("h3", {}, hasIntervals ? `${title}, with 95% intervals` : title), chart];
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
