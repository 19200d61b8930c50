// The top of a comparison's page: the verdict, the tiles and the findings of the chosen model.

import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { formatCount, formatFigure, formatSigned, isSure } from "./format.js";
import { imagesLink } from "./links.js";
import { page } from "./source.js";
import { getState } from "./state.js";
import { followPair, followRival, rivalOf, shortName } from "./versus_pair.js";

// Let the headline follow the chosen model, and the objects gained and lost both thresholds.
export function startVersusHeadline() {
  followRival((rival) => {
    document.querySelector("h1").textContent = rival.headline;
    document.title = `${rival.headline} - detmap`;
    document.querySelector(".findings").replaceChildren(...rival.findings.map((finding) => html("li", {}, finding)));
  });
  followPair((pair) => {
    document.querySelector(".tiles").replaceChildren(...mapTiles(rivalOf(getState())), ...objectTiles(pair));
  });
  showSaved();
}

// Make the tiles of the change in mAP, and of each model's mAP.
function mapTiles(rival) {
  const [before, now] = [figures.baseline, rival.name].map((name) => figures.ranking.find((row) => row.name === name));
  const change = html("span", { class: isSure(now.verdict) ? now.verdict : "unsure" }, formatSigned(now.value));
  const interval = now.low === null ? "no interval" : `95%: ${formatSigned(now.low)} to ${formatSigned(now.high)}`;
  return [
    tile("change in mAP", change, interval),
    tile("baseline's mAP", formatFigure(before.own), shortName(before.name)),
    tile("mAP", formatFigure(now.own), shortName(now.name)),
  ];
}

// Make the tiles of the objects gained and lost, if both models have boxes.
function objectTiles(pair) {
  if (!page.hasBaseline) {
    return [];
  }
  const link = (change) => imagesLink({ change }, formatCount(pair[change].length));
  return [
    tile("objects gained", link("gained"), "only the baseline misses them"),
    tile("objects lost", link("lost"), "only the baseline finds them"),
  ];
}

// Make a large figure with a line under it.
function tile(name, value, note) {
  const figure = html("dd", { "data-tile": name }, value);
  return html("div", {}, html("dt", {}, name), figure, html("dd", { class: "interval" }, note));
}

// Say which models are saved results, and what the page cannot show of them.
function showSaved() {
  const liveNames = page.models.map(({ name }) => name);
  const saved = figures.ranking.map(({ name }) => name).filter((name) => !liveNames.includes(name));
  if (saved.length === 0) {
    return;
  }
  const subject = saved.length === 1 ? "is a saved result, which has" : "are saved results, which have";
  const consequence = page.hasBaseline
    ? "Only the other models can stand beside the baseline."
    : "The counts and the images are those of one model alone, with no objects gained or lost.";
  const remedy = "Give the detections instead to see the boxes side by side.";
  byId("saved").textContent = `${saved.join(", ")} ${subject} no boxes. ${consequence} ${remedy}`;
  byId("saved").hidden = false;
}
