// The charts: a class's curves, the kinds of error, reliability, and the differences between models.

import { byId, html, svg } from "./dom.js";
import { figures } from "./figures.js";
import { formatCount, formatSigned, isSure } from "./format.js";

// A chart over the unit square, in the units of its view box. The plot's origin is at left and bottom.
const UNIT_CHART = { width: 400, height: 290, left: 46, bottom: 250, plotWidth: 340, plotHeight: 238 };
const TICKS = [0, 0.25, 0.5, 0.75, 1];

// A chart of changes has a row for each metric: its name, its interval, and its figure and verdict.
const CHANGE_CHART = { width: 440, rowHeight: 22, axisHeight: 18, left: 100, plotWidth: 170, verdictLeft: 284 };

// Text is placed by its baseline, which lies this far below its middle.
const BASELINE_DROP = 4;

// Place a value from 0 to 1 on the horizontal axis.
function unitX(value) {
  return UNIT_CHART.left + UNIT_CHART.plotWidth * value;
}

// Place a value from 0 to 1 on the vertical axis.
function unitY(value) {
  return UNIT_CHART.bottom - UNIT_CHART.plotHeight * value;
}

// Make an empty chart with a name for screen readers.
function emptyChart(width, height, name) {
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "chart", role: "img", "aria-label": name });
}

// Make a chart over the unit square, with its grid and the titles of its axes.
function unitChart(xTitle, yTitle) {
  const chart = emptyChart(UNIT_CHART.width, UNIT_CHART.height, `${yTitle} against ${xTitle}`);
  for (const tick of TICKS) {
    const across = `M${unitX(0)} ${unitY(tick)}H${unitX(1)}`;
    const upward = `M${unitX(tick)} ${unitY(0)}V${unitY(1)}`;
    chart.append(svg("path", { class: "rule", d: across + upward }));
    chart.append(svg("text", { x: unitX(tick), y: unitY(0) + 16, "text-anchor": "middle" }, tick));
    chart.append(svg("text", { x: unitX(0) - 5, y: unitY(tick) + BASELINE_DROP, "text-anchor": "end" }, tick));
  }
  const turned = `translate(10 ${unitY(0.5)}) rotate(-90)`;
  chart.append(svg("text", { x: unitX(0.5), y: unitY(0) + 35, "text-anchor": "middle" }, xTitle));
  chart.append(svg("text", { transform: turned, "text-anchor": "middle" }, yTitle));
  return chart;
}

// Make a line through [x, y] points of the unit square. The style is "solid", "dashed" or "faint".
function unitLine(points, style) {
  const placed = points.map(([x, y]) => `${unitX(x)},${unitY(y)}`);
  return svg("polyline", { class: style, points: placed.join(" ") });
}

// Make a dot in the unit square, with a tooltip.
function unitDot(x, y, tooltip) {
  return svg("circle", { class: "dot", cx: unitX(x), cy: unitY(y), r: 4.5 }, svg("title", {}, tooltip));
}

// Find the horizontal value, from 0 to 1, that is nearest to the pointer.
function pointedValue(chart, event) {
  const frame = chart.getBoundingClientRect();
  const x = (UNIT_CHART.width * (event.clientX - frame.left)) / frame.width;
  const value = (x - UNIT_CHART.left) / UNIT_CHART.plotWidth;
  return Math.max(0, Math.min(1, value));
}

// Make the chart of one class: its curve at each IoU threshold, and a dot at its operating point.
export function curveChart(curves, recall, precision) {
  const chart = unitChart("recall", "precision");
  for (const [position, curve] of curves.entries()) {
    const lastStep = curve.precision.length - 1;
    const points = curve.precision.map((value, step) => [step / lastStep, value]);
    chart.append(unitLine(points, position === 0 ? "solid" : "dashed"));
  }
  if (recall !== null && precision !== null) {
    chart.append(unitDot(recall, precision, "operating point"));
  }
  return chart;
}

// Make the line under a class's chart. It explains the curves, or reads out the point under the pointer.
export function curveCaption(chart, curves) {
  if (curves.length === 0) {
    return html("p", {}, "This class has no objects, so it has no curve.");
  }
  const [solidIou, dashedIou] = figures.curves.iou;
  let key = `Solid: IoU ${solidIou}.`;
  if (dashedIou !== undefined) {
    key += ` Dashed: IoU ${dashedIou}.`;
  }
  key += " The dot is the operating point.";

  const caption = html("p", {}, key);
  chart.addEventListener("pointermove", (event) => {
    caption.textContent = describePoint(curves[0], solidIou, pointedValue(chart, event));
  });
  chart.addEventListener("pointerleave", () => {
    caption.textContent = key;
  });
  return caption;
}

// Describe the point of a curve that is nearest to a recall.
function describePoint(curve, iou, recall) {
  const lastStep = curve.precision.length - 1;
  const step = Math.round(recall * lastStep);
  const place = `Recall ${(step / lastStep).toFixed(2)} at IoU ${iou}`;
  if (step >= curve.scores.length) {
    return `${place}: never reached.`;
  }
  return `${place}: precision ${curve.precision[step]} at score ${curve.scores[step]}.`;
}

// Show a bar for each kind of error. The costliest fills the panel's width.
export function showErrors(errors) {
  const largestGain = Math.max(...errors.map((error) => error.gain));
  for (const error of errors) {
    const percent = largestGain > 0 ? (100 * error.gain) / largestGain : 0;
    const bar = html("div", { class: "bar" });
    bar.append(html("b", {}, error.kind));
    bar.append(html("span", {}, `${error.meaning} (${formatCount(error.count)})`));
    bar.append(html("b", {}, formatSigned(error.gain)));
    bar.append(html("div", { style: `width:${percent}%` }));
    byId("errors").append(bar);
  }
}

// Show the precision in each bin of scores, beside the diagonal of a calibrated model.
export function showReliability(bins) {
  const diagonal = [[0, 0], [1, 1]];
  const points = bins.map((bin) => [bin.score, bin.precision]);
  const chart = unitChart("score", "precision");
  chart.append(unitLine(diagonal, "faint"));
  chart.append(unitLine(points, "solid"));
  for (const bin of bins) {
    chart.append(unitDot(bin.score, bin.precision, `${bin.count} detections`));
  }
  byId("reliability").append(chart);
}

// Show how one model's metrics differ from the baseline's.
export function showChanges({ title, changes }) {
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
