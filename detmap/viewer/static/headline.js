// The top of one model's page: the threshold, and the tiles and counts that follow it.

import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { formatCount, formatFigure } from "./format.js";
import { goToImages, imagesLink } from "./links.js";
import { followThreshold, model } from "./point.js";
import { page } from "./source.js";
import { getState } from "./state.js";
import { describeOwnThreshold, thresholdControl } from "./threshold.js";

// Add the control of the threshold, and let the figures around it follow.
export function startHeadline() {
  if (page.hasScores) {
    byId("threshold").append(thresholdControl({ model, key: "score", name: "Score threshold" }));
  }
  byId("to-images").addEventListener("click", goToImages);
  byId("moved").textContent =
    `The findings, gates and notices are at the run's own threshold (${describeOwnThreshold(model)}), ` +
    "and do not follow the slider.";
  followThreshold(({ total }) => {
    for (const rate of ["precision", "recall", "F1"]) {
      document.querySelector(`[data-tile=${rate}]`).textContent = formatFigure(total[rate]);
    }
    showReadout(total);
    byId("moved").hidden = !page.hasScores || getState().score === null;
  });
}

// Show the counts of all classes together, each with a link to its images, and the rates.
function showReadout(total) {
  const countLink = (outcome) => imagesLink({ outcome }, `${outcome} ${formatCount(total[outcome])}`);
  const rates = `precision ${formatFigure(total.precision)}, recall ${formatFigure(total.recall)}`;
  byId("readout").replaceChildren(
    html("span", { class: "counts" }, ...["TP", "FP", "FN"].map(countLink)),
    html("span", { class: "rates" }, `${rates} at ${figures.overlap} ${page.iou}`),
  );
}
