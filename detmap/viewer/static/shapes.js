// Draw an image with its objects and detections. The gallery's cards and the opened image both draw with this.
//
// A *mark* is a row of `loadDetails` as it stands at a threshold, and its *layer* says how it is drawn:
//
//   const [details] = await loadDetails(model, [image]);
//   const marks = marksOf(details, models[model].at(threshold));
//   card.append(drawImage(image, marks, { isThumbnail: true }));

import { html, svg } from "./dom.js";
import { BELOW_SCORE, FN, FP, IGNORED, KINDS, OUTCOMES, TP } from "./ledger.js";
import { pathsOf } from "./outlines.js";
import { imageSize, pictureUrl } from "./source.js";

const FRAME_MARGIN = 1.05; // an image of unknown size reaches this far beyond its objects and detections
const CROP_MARGIN = 1.5; // a crop is this many times as large as its box
const DENSE_COUNT = 30; // with more shapes than this on a card, thick lines would hide the picture
const MIN_CROP_SHARE = 0.08; // of the image's longer side, so that a tiny box keeps some surroundings

// The name of each layer, from the top one down. `marksOf` never gives "gained" or "lost": a comparison sets those.
export const LAYERS = {
  lost: "Lost objects",
  gained: "Gained objects",
  fp: "False positives",
  fn: "Misses",
  tp: "Hits",
  found: "Found objects",
  ignored: "Ignored",
  below: "Below the threshold",
  unscored: "Not scored",
};

// The layers that are drawn only when they are asked for, since they often hold most of the detections.
export const QUIET_LAYERS = ["below", "unscored"];

const LAYER_ORDER = Object.keys(LAYERS);
const OBJECT_LAYERS = { [TP]: "found", [FN]: "fn", [IGNORED]: "ignored" };
const DETECTION_LAYERS = { [TP]: "tp", [FP]: "fp", [IGNORED]: "ignored", [BELOW_SCORE]: "below" };

// Return a mark for every row of an image's details, given `models[model].at(threshold)`. A mark has:
// - `row`, `layer`, and `outcome` and `kind` (or null) as --outcomes spells them.
// - `mixUp`: the other side's row where an object was taken for another class, or null.
export function marksOf({ objects, detections }, counts) {
  const mark = (row, decided, layers, others) => ({
    row,
    layer: layers[decided.outcome[row.index]] ?? "unscored",
    outcome: OUTCOMES[decided.outcome[row.index]],
    kind: KINDS[decided.kind[row.index]] ?? null,
    mixUp: others[decided.mixUp[row.index] - others[0]?.index] ?? null,
  });
  return [
    ...objects.map((row) => mark(row, counts.objects, OBJECT_LAYERS, detections)),
    ...detections.map((row) => mark(row, counts.detections, DETECTION_LAYERS, objects)),
  ];
}

// Draw an image's picture, or a blank frame, with its marks. The SVG fills the box that a style sheet gives it.
// - `crop`: a row, to show only its surroundings, `aspect` times as wide as high.
// - `isEmphasised(row)`: the rows to stress. The others are dimmed. Those of QUIET_LAYERS are drawn only if stressed.
export function drawImage(image, marks, { isThumbnail = false, crop = null, aspect = 1, isEmphasised = null } = {}) {
  const frame = frameOf(image, marks);
  const view = crop ? viewAround(crop.box, frame, aspect) : [0, 0, ...frame];
  const isStressed = (mark) => mark.row === crop || Boolean(isEmphasised?.(mark.row));
  const hasStress = marks.some(isStressed);

  const isInView = ({ row }) => crop === null || meets(row.box, view);
  const shown = marks.filter((mark) => isStressed(mark) || (!QUIET_LAYERS.includes(mark.layer) && isInView(mark)));
  const others = inDrawingOrder(shown.filter((mark) => !isStressed(mark)));
  const isDense = crop === null && shown.length > DENSE_COUNT;
  return svg(
    "svg",
    { class: isDense ? "picture dense" : "picture", viewBox: view.join(" "), "aria-hidden": "true" },
    drawBackground(image, frame, { isThumbnail }),
    svg("g", { class: hasStress ? "dimmed" : null }, ...others.map(drawMark)),
    svg("g", {}, ...inDrawingOrder(shown.filter(isStressed)).map(drawMark)),
  );
}

// Tell whether a box, [x1, y1, x2, y2], reaches into a view, [x, y, width, height].
function meets([x1, y1, x2, y2], [x, y, width, height]) {
  return x2 >= x && x1 <= x + width && y2 >= y && y1 <= y + height;
}

// Draw the key to some layers.
export function drawLegend(layers = ["tp", "fp", "fn", "found", "ignored"]) {
  const entries = layers.map((layer) => html("li", {}, drawSwatch(layer), LAYERS[layer]));
  return html("ul", { class: "shape-legend", "aria-label": "Legend" }, ...entries);
}

// Draw a short sample of a layer's line.
export function drawSwatch(layer) {
  const sample = svg("g", { class: `mark layer-${layer}` }, svg("path", { class: "line", d: "M3 7H25" }));
  return svg("svg", { class: "swatch", viewBox: "0 0 28 14", "aria-hidden": "true" }, sample);
}

// Return an image's `[width, height]`. Where that is unknown, it is a size that holds all the marks.
export function frameOf(image, marks) {
  const reach = (corner) => marks.reduce((most, { row }) => Math.max(most, row.box[corner]), 1) * FRAME_MARGIN;
  return imageSize(image) ?? [reach(2), reach(3)];
}

// Draw a blank frame, and over it the picture if there is one. `onError(url)` is called if that fails to load.
export function drawBackground(image, [width, height], { isThumbnail = false, onError = null } = {}) {
  const background = svg("g", {}, svg("rect", { class: "blank", width, height }));
  const href = pictureUrl(image, { isThumbnail });
  if (href === null) return background;

  // A picture whose size is not known is laid at its own size. Stretched to the marks, it would no longer fit them.
  const isSized = imageSize(image) !== null;
  const picture = svg("image", { href, ...(isSized ? { width, height, preserveAspectRatio: "none" } : {}) });
  picture.addEventListener("error", () => {
    picture.remove();
    onError?.(href);
  });
  background.append(picture);
  return background;
}

// Return marks sorted so that errors come last, and so lie on top.
export function inDrawingOrder(marks) {
  return [...marks].sort((first, second) => LAYER_ORDER.indexOf(second.layer) - LAYER_ORDER.indexOf(first.layer));
}

// Draw one mark. A dark casing under its line keeps it visible on a bright picture.
export function drawMark({ row, layer }) {
  const { line, dots, isMask } = pathsOf(row);
  const group = svg("g", { class: `mark layer-${layer}` });
  group.append(svg("path", { class: "casing", d: line }));
  group.append(svg("path", { class: isMask ? "line mask" : "line", d: line }));
  if (dots) group.append(svg("path", { class: "dots casing", d: dots }), svg("path", { class: "dots", d: dots }));
  return group;
}

// Return `[x, y, width, height]` of a view around a box, `aspect` times as wide as high.
function viewAround([x1, y1, x2, y2], frame, aspect) {
  const needed = Math.max(y2 - y1, (x2 - x1) / aspect);
  const height = Math.max(needed * CROP_MARGIN, Math.max(...frame) * MIN_CROP_SHARE);
  const width = height * aspect;
  return [placeView(x1, x2, width, frame[0]), placeView(y1, y2, height, frame[1]), width, height];
}

// Return where a view of some length starts along one axis: around a box, with as much of the picture as it can hold.
function placeView(low, high, length, pictureLength) {
  const centred = (low + high - length) / 2;
  const isInPicture = low >= 0 && high <= pictureLength;
  if (!isInPicture) return centred;
  if (length >= pictureLength) return (pictureLength - length) / 2;
  return Math.min(Math.max(centred, 0), pictureLength - length);
}
