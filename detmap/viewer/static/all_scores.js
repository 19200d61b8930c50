// The section whose figures cover every score, and so stay as they are when the threshold moves.

import { Chart, rateAxis } from "./charts.js";
import { startFalseAlarms } from "./curves.js";
import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { formatCount, formatCounted, formatSigned } from "./format.js";
import { goalsTable } from "./goals.js";

// Fill the section's panels.
export function startAllScores() {
  startFalseAlarms();
  const hint = "They were chosen on these images, for all classes together. The class table has those of each class.";
  byId("goals").append(goalsTable(figures.goals, ["precision", "recall", "F1"]), html("p", {}, hint));
  showErrorCosts(figures.errors);
  if (figures.reliability.length > 0) {
    showReliability(figures.reliability);
  }
}

// Show a bar for each kind of error. The costliest fills the panel's width.
function showErrorCosts(errors) {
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
function showReliability(bins) {
  const chart = new Chart(rateAxis("score"), rateAxis("precision"));
  chart.line([[0, 0], [1, 1]], "faint");
  chart.line(bins.map((bin) => [bin.score, bin.precision]), "solid");
  for (const bin of bins) {
    const moveDot = chart.mark("dot", formatCounted(bin.count, "detection"));
    moveDot([bin.score, bin.precision]);
  }
  byId("reliability").append(chart.element);
}
