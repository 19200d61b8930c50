// Place labels at their boxes so that none covers another, and together they leave most of the picture free.

import { html } from "./dom.js";

const FONT = "600 12px system-ui, sans-serif"; // as in stage.css
const HEIGHT = 16; // pixels, as in stage.css
const PADDING = 8;
const MAX_WIDTH = 220;
const MAX_SHARE = 0.08; // of the picture in sight, which labels may cover
const MIN_ROOM = 6000; // square pixels: a few labels are allowed on the smallest picture
const CROWD = 12; // with more boxes than this in sight, a label is left out where it would hide one

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = FONT;

// Make labels for as many of some marks as there is room for, the first ones first. Boxes are in a panel's pixels.
// - `wanted`: `{mark, box, anchor, isStressed}` for each. Its label lies at the box `anchor`, which may be a point.
//   A stressed one always gets its label.
// - `size`: the panel's `[width, height]`. `frame`: the image's box.
// Return `{elements, nInSight}`.
export function placeLabels(wanted, size, frame) {
  const panel = [0, 0, ...size];
  const inSight = wanted.filter(({ box }) => touches(box, panel));
  const isCrowd = inSight.length > CROWD;
  let room = Math.max(MAX_SHARE * sharedArea(frame, panel), MIN_ROOM);

  const taken = [];
  const elements = [];
  for (const { mark, anchor, isStressed } of inSight) {
    if (room <= 0 && !isStressed) break;
    const width = Math.min(Math.ceil(ruler.measureText(mark.label).width) + PADDING, MAX_WIDTH);
    const places = placesAt(anchor, width, size);
    const free = places.filter((place) => !taken.some((other) => sharedArea(place, other) > 0));
    let place = free.find((one) => !inSight.some(({ box }) => buries(one, box)));
    if (isStressed || !isCrowd) place ??= free[0];
    if (isStressed) place ??= places[0];
    if (!place) continue;
    taken.push(place);
    room -= width * HEIGHT;
    const style = `left: ${place[0]}px; top: ${place[1]}px; width: ${width}px`;
    elements.push(html("span", { class: `stage-label layer-${mark.layer}`, style }, html("span", {}, mark.label)));
  }
  return { elements, nInSight: inSight.length };
}

// List where a box's label may go, best first: above it, inside its top, below it and inside its bottom.
function placesAt([x1, y1, x2, y2], width, [panelWidth, panelHeight]) {
  const tops = [y1 - HEIGHT, y1, y2, y2 - HEIGHT];
  return [x1, x2 - width].flatMap((wantedLeft) => {
    const left = Math.max(0, Math.min(wantedLeft, panelWidth - width));
    return tops.map((wantedTop) => {
      const top = Math.max(0, Math.min(wantedTop, panelHeight - HEIGHT));
      return [left, top, left + width, top + HEIGHT];
    });
  });
}

// Tell whether a label would hide more than a third of a box.
function buries(label, box) {
  return 3 * sharedArea(label, box) > sharedArea(box, box);
}

// Tell whether two boxes meet, even if one has no area.
export function touches(first, second) {
  return first[2] >= second[0] && first[0] <= second[2] && first[3] >= second[1] && first[1] <= second[3];
}

// Return the area that two boxes have in common.
function sharedArea(first, second) {
  const width = Math.min(first[2], second[2]) - Math.max(first[0], second[0]);
  const height = Math.min(first[3], second[3]) - Math.max(first[1], second[1]);
  return Math.max(width, 0) * Math.max(height, 0);
}
