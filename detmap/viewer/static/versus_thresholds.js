// The bar of a comparison: each shown model's threshold and counts, and the choice of the compared model.

import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { formatCount, formatFigure } from "./format.js";
import { models } from "./ledger.js";
import { imagesLink } from "./links.js";
import { page } from "./source.js";
import { setState } from "./state.js";
import { thresholdControl } from "./threshold.js";
import { followPair, followRival, shortName } from "./versus_pair.js";

const RIVAL_KEY = page.hasBaseline ? "score2" : "score"; // where the state holds the compared model's threshold

// Add a line for each model, and show those of the pair.
export function startThresholds() {
  const lines = models.map(modelLine);
  const moved = html("p", { id: "moved-objects" });
  const lastLine = html("div", { class: "pair" }, ...chooser(), moved);
  byId("versus-bar").append(...lines.map(({ element }) => element), lastLine);

  followPair(({ sides, gained, lost }) => {
    lines.forEach(({ element }, model) => {
      element.hidden = !sides.some((side) => side.model === model);
    });
    for (const side of sides) {
      lines[side.model].readout.replaceChildren(...readoutOf(side));
    }
    const thresholds = page.hasBaseline ? "these score thresholds" : "this score threshold";
    moved.replaceChildren(html("span", {}, `At ${thresholds} and ${figures.overlap} ${page.iou}`));
    if (page.hasBaseline) {
      moved.append(
        imagesLink({ change: "gained" }, `${formatCount(gained.length)} gained`),
        imagesLink({ change: "lost" }, `${formatCount(lost.length)} lost`),
      );
    }
  });
}

// Make the line of one model: its name, the control of its threshold, and a place for its counts.
function modelLine(model) {
  const isBaseline = model.name === figures.baseline;
  const key = isBaseline ? "score" : RIVAL_KEY;
  const control = thresholdControl({ model, key, name: `Score threshold of ${model.name}` });
  const name = html("b", { title: model.name }, shortName(model.name));
  if (isBaseline) {
    name.append(html("small", {}, " baseline"));
  }
  control.querySelector("b").replaceWith(name);
  const readout = html("p", { class: "readout" });
  return { element: html("div", { class: "side", "data-model": model.name }, control, readout), readout };
}

// Make one model's counts, each with a link to its images, and its rates.
function readoutOf({ counts: { total }, filters }) {
  const counts = Object.entries({ TP: total.tp, FP: total.fp, FN: total.fn }).map(([outcome, count]) =>
    imagesLink({ ...filters, outcome }, `${outcome} ${formatCount(count)}`),
  );
  const rates = ["precision", "recall"].map((rate) => html("span", {}, `${rate} ${formatFigure(total[rate])}`));
  return [...counts, ...rates];
}

// Make the menu of the models that can be compared with the baseline, or nothing if there is only one.
function chooser() {
  const names = models.map(({ name }) => name).filter((name) => name !== figures.baseline);
  if (names.length < 2) {
    return [];
  }
  const options = names.map((name) => html("option", { value: name }, shortName(name)));
  const menu = html("select", { id: "rival" }, ...options);
  // One model's threshold and chosen box mean nothing for another.
  menu.addEventListener("change", () => setState({ model: menu.value, [RIVAL_KEY]: null, row: null }));
  followRival((rival) => {
    menu.value = rival.name;
  });
  return [html("label", {}, "Compare ", menu)];
}
