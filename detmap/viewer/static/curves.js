// The curves over all score thresholds. Each point is the real outcome at a score, and a click sets that score.

import { Chart, logAxis, rateAxis } from "./charts.js";
import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { formatFigure, formatScore } from "./format.js";
import { goalsTable } from "./goals.js";
import { imagesLink } from "./links.js";
import { classNames, currentPoint, model, onThreshold, sweep } from "./point.js";
import { page } from "./source.js";
import { setState } from "./state.js";
import { shortestScore } from "./threshold.js";

const CURVES = {
  precision: {
    axes: () => [rateAxis("recall"), rateAxis("precision")],
    startsAtAxis: true,
    place: (tally) => [tally.recall, tally.precision],
    describe: (tally) => `precision ${formatFigure(tally.precision)}, recall ${formatFigure(tally.recall)}`,
  },
  falseAlarms: {
    axes: (tallies) => [falseAlarmAxis(tallies), rateAxis("recall")],
    startsAtAxis: false,
    place: (tally) => [tally["FP/image"], tally.recall],
    describe: (tally) => `recall ${formatFigure(tally.recall)}, ${formatFigure(tally["FP/image"])} FP per image`,
  },
};

let updateClassCurve = () => {};
onThreshold(() => updateClassCurve());

// Show a class's curve of precision against recall, with its thresholds and a way to its images.
export function showClassCurve(label) {
  const name = classNames[label];
  const known = figures.classes[label];
  const link = html("p", {}, imagesLink({ class: name }, "Show its images"));
  if (known.AP === null) {
    updateClassCurve = () => {};
    byId("curve").replaceChildren(html("h3", {}, name), html("p", {}, "It has no objects, and so no curve."), link);
    return;
  }

  const { chart, caption, update } = drawCurve(CURVES.precision, sweep(label), () => currentPoint().byClass[label]);
  const heading = html("h3", {}, `${name}: AP ${formatFigure(known.operating_ap)} at ${figures.overlap} ${page.iou}`);
  byId("curve").replaceChildren(heading, chart.element, caption);
  if (known.strict_curve.length > 0) {
    chart.line(known.strict_curve, "dashed");
    const strict = `${figures.overlap} ${figures.strict_iou}, where AP is ${formatFigure(known.strict_ap)}`;
    byId("curve").append(html("p", {}, `Dashed: the envelope at ${strict}.`));
  }
  if (known.goals.length > 1) { // the class table has the first
    byId("curve").append(goalsTable(known.goals, ["precision", "recall"]));
  }
  byId("curve").append(link);
  updateClassCurve = update;
}

// Show recall against false positives per image, for all classes together.
export function startFalseAlarms() {
  const { chart, caption, update } = drawCurve(CURVES.falseAlarms, sweep(null), () => currentPoint().total);
  byId("false-alarms").append(chart.element, caption);
  onThreshold(update);
}

// Make an axis from one false positive in all images to as many as there are at the lowest score.
function falseAlarmAxis(tallies) {
  const least = 1 / Math.max(page.images.count, 1);
  return logAxis("false positives per image", least, Math.max(tallies.at(-1)?.["FP/image"] ?? 0, least));
}

// Draw one of the CURVES through tallies that each have a score. `presentTally()` gives the place of the dot.
// Returns the chart, its caption, and a function that moves the dot.
function drawCurve(curve, tallies, presentTally) {
  const chart = new Chart(...curve.axes(tallies));
  const points = tallies.map(curve.place);
  const start = points.slice(0, 1).map(([, y]) => [0, y]); // from the axis, so that a single point shows too
  chart.line([...(curve.startsAtAxis ? start : []), ...points], "solid");
  const moveDot = chart.mark("dot", "the present threshold");
  const moveRing = chart.mark("ring", "Click to set this threshold");
  const caption = html("p", { class: "caption" });

  // Put the dot at the present threshold, and read it out.
  function update() {
    const point = curve.place(presentTally());
    moveDot(point.includes(null) ? null : point);
    moveRing(null);
    caption.textContent = `At the threshold: ${curve.describe(presentTally())}.`;
  }

  // Read out the point that is nearest to the pointer, and return its score.
  function readOut(event) {
    const place = chart.nearest(points, event);
    const score = shortestScore(model, tallies[place].score);
    moveRing(points[place]);
    caption.textContent = `At score ${formatScore(score)}: ${curve.describe(tallies[place])}.`;
    return score;
  }

  if (points.length > 0) {
    chart.element.classList.add("clickable");
    chart.element.addEventListener("pointermove", readOut);
    chart.element.addEventListener("click", (event) => setState({ score: readOut(event) }));
    chart.element.addEventListener("pointerleave", update);
  }
  update();
  return { chart, caption, update };
}
