// The page's data. Only this module knows whether details and pictures are embedded or served.
//
// An image is its position in `page.images`, a label its class's position in `page.classes`, and a model its position
// in `page.models`. An object or a detection is its *index* in the lists below, which go image by image. A detection's
// index holds only for its own model, and only in this page; `row`, its position in the input, holds anywhere.

import { readJson } from "./dom.js";
import { unpack } from "./unpack.js";

const NONE = -1;
const FLAGS = { crowd: 1, difficult: 2, region: 4, unlabelled: 8 }; // as in data/rows.py
const IMAGES_A_REQUEST = 200; // keeps the address of a request short

const data = readJson("source");
const packedLedgers = data.models.map((model) => model.ledger);
const [shared, { hasFile, suffixes }, ...ledgers] = await Promise.all(
  [data.shared, data.pictureFiles, ...packedLedgers].map(unpack),
);

// What all models share.
//
// - `isServed`: whether the page comes from `detmap browse`, and so holds every image.
// - `classes`: their names. `models`: `{name}` of each that came with its detections.
// - `hasBaseline`: whether the first model is the baseline of the others, which a saved result cannot be here.
// - `pictureProblem`: a sentence on why some pictures are not shown, or null.
// - `geometry`: the `name` and the `noun` of what was scored, and the `limbs` that the ground truth declares, as pairs
//   of keypoints' positions. `iou`: the operating IoU.
// - `hasScores`: false under --no-scores, where there is no threshold to move.
// - `isInPixels`: false if the input is normalized and some images' sizes are unknown. Shapes fit `imageSize` anyway.
// - `images`: `count`, `names`, `ids` (as text), `isHeld` (0 or 1: whether it has details), `nHeld` and `nLeftOut`.
// - `objects`: `count`, `starts` (image i has the indices from starts[i] up to starts[i + 1]), and for each its
//   `label`, `isCounted` and `sizes` (a bit for each area range that it lies in).
// - `slices`: `{key, field, name, of}`. Those of "images" or "objects" have `members`, and those of "sizes" a `bit`.
export const page = {
  ...shared.facts,
  isServed: data.isServed,
  pictureProblem: data.pictureProblem,
  models: shared.facts.models.map((name) => ({ name })),
  images: describeImages(),
  objects: {
    count: shared.objectLabel.length,
    starts: shared.objectStarts,
    label: shared.objectLabel,
    isCounted: shared.objectIsCounted,
    sizes: shared.objectSizes,
  },
  slices: describeSlices(),
};

// The columns of each model's ledger, as viewer/ledger.py packs them. They are for ledger.js.
export const ledgerColumns = ledgers;

// Return an image's `[width, height]` as the data set states it, or else as its picture has it, or null.
// Normalized shapes always need a frame, so theirs is a square if nothing gives a size.
export function imageSize(image) {
  const square = page.isInPixels ? null : [page.standInSize, page.standInSize];
  return statedSize(image) ?? data.frames[image] ?? square;
}

// Return an image's name with the suffix of its file, where that is known.
export function fileName(image) {
  return page.images.names[image] + (suffixes[image] ?? "");
}

// Return the address of an image's picture, or null if it has none. A served one may still fail to load.
export function pictureUrl(image, { isThumbnail = false } = {}) {
  if (!page.isServed) return data.pictures[image] ?? null;
  if (!hasFile[image]) return null;
  return isThumbnail ? `thumbnail/${image}` : `picture/${image}`;
}

// Return `{objects, detections}` for each of some images, or null for one that a report has left out.
//
// Detections come by falling score, and all of them are there. What depends on the threshold is in
// `models[model].at(threshold)`, under the row's `index`. Every row has:
// - `side`: "object" or "detection"; `index`; `image`; `row`: its position in the input, as --outcomes gives it.
// - `label`; `box`: [x1, y1, x2, y2], to a hundredth of a pixel; `score`, or null.
// - `shape`: null for boxes, and else what was scored, as COCO writes it: `{size: [height, width], counts}` or a list
//   of polygons for a mask; x, y, visibility, ... for keypoints; x, y of the four corners for a rotated box.
// - `partner`: the row of the other side that it matches at any score, or null.
// - `nearest`: for a false positive, the object's row that the error is about, or null.
// - `iou`: with the partner or else the nearest, cut to four decimals, or null.
// A detection also has `alsoClose`: `{index, iou}` of each other object that it overlaps by the operating IoU or more
// as a false positive.
// An object also has `area`, `isIgnored`, `flags` (some of "crowd", "difficult", "region" and "unlabelled") and
// `attributes` (by name; empty if none were read).
export async function loadDetails(model, images) {
  const tables = await (page.isServed ? fetchTables(model, images) : embeddedTables(model));
  return images.map((image) => {
    const table = tables.find(({ firstPlaces }) => firstPlaces.has(image));
    return table ? rowsOf(model, image, table) : null;
  });
}

// Return an image's `[width, height]` as the data set states it, or null.
function statedSize(image) {
  const size = [shared.imageSizes[2 * image], shared.imageSizes[2 * image + 1]];
  return Number.isNaN(size[0]) ? null : size;
}

// Return the labels of each of some held images as the input has them, for a download. `page.labels` describes them.
//
// A label has its `id` (as text), `category`, `box` (in `page.labels.boxFormat`), `area`, `shape`, `flags` and
// `attributes`. Unlike the objects of `loadDetails`, they are of every class, and no number is rounded.
export async function loadLabels(images) {
  const tables = await (page.isServed ? fetchTables(0, images) : embeddedTables(0));
  const wanted = new Set(images);
  const labelsByImage = new Map();
  for (const { columns } of tables) {
    let start = 0;
    columns.images.forEach((image, place) => {
      const length = columns.labelCount[place];
      const labelOfImage = (_, own) => labelAt(columns, start + own);
      if (wanted.has(image)) labelsByImage.set(image, Array.from({ length }, labelOfImage));
      start += length;
    });
  }
  return images.map((image) => labelsByImage.get(image));
}

// Make a label, given its place in the columns of details.
function labelAt(columns, place) {
  return {
    id: columns.labelId[place],
    category: columns.labelCategory[place],
    box: boxAt(columns.labelBox, place),
    area: columns.labelArea[place],
    shape: columns.labelShape?.[place] ?? null,
    flags: Object.keys(FLAGS).filter((name) => columns.labelFlags[place] & FLAGS[name]),
    attributes: columns.labelAttributes?.[place] ?? {},
  };
}

// Return the table of images.
function describeImages() {
  const count = shared.isHeld.length;
  const nHeld = shared.isHeld.reduce((sum, isHeld) => sum + isHeld, 0);
  const { imageNames: names, imageIds: ids, isHeld } = shared;
  return { count, names, ids, isHeld, nHeld, nLeftOut: count - nHeld };
}

// Give each slice its key and its members.
function describeSlices() {
  let start = 0;
  return shared.facts.slices.map(({ nMembers = 0, ...slice }) => {
    const members = shared.sliceMembers.subarray(start, start + nMembers);
    start += nMembers;
    return { ...slice, key: `${slice.field}=${slice.name}`, members };
  });
}

const embeddedByModel = [];

// Return the one table of details that a report has for a model, which is unpacked when it is first needed.
async function embeddedTables(model) {
  embeddedByModel[model] ??= readTable(model, data.models[model].details);
  return [await embeddedByModel[model]];
}

// Ask the server for tables with the details of some images.
async function fetchTables(model, images) {
  const tables = [];
  for (let start = 0; start < images.length; start += IMAGES_A_REQUEST) {
    const asked = images.slice(start, start + IMAGES_A_REQUEST);
    const response = await fetch(`details?model=${model}&images=${asked.join(",")}`);
    if (!response.ok) throw new Error(await response.text());
    tables.push(await readTable(model, await response.json()));
  }
  return tables;
}

// Unpack details, and find where each image's objects and detections start in their columns.
async function readTable(model, packed) {
  const columns = await unpack(packed);
  const firstPlaces = new Map();
  let object = 0;
  let detection = 0;
  for (const image of columns.images) {
    firstPlaces.set(image, { object, detection });
    object += page.objects.starts[image + 1] - page.objects.starts[image];
    detection += ledgers[model].starts[image + 1] - ledgers[model].starts[image];
  }
  const closePairs = new Map(); // by a detection's place
  columns.closeDetection.forEach((place, pair) => closePairs.set(place, [...(closePairs.get(place) ?? []), pair]));
  return { columns, firstPlaces, closePairs };
}

// Make the rows of one image, and link them.
function rowsOf(model, image, { columns, firstPlaces, closePairs }) {
  const ledger = ledgers[model];
  const first = firstPlaces.get(image);
  const firstObject = page.objects.starts[image];

  const objects = [];
  for (let index = firstObject; index < page.objects.starts[image + 1]; index++) {
    objects.push({ image, ...objectRow(index, columns, first.object + objects.length) });
  }

  const detections = [];
  for (let index = ledger.starts[image]; index < ledger.starts[image + 1]; index++) {
    const place = first.detection + detections.length;
    const detection = { image, label: ledger.label[index], ...detectionRow(index, columns, place) };
    detection.nearest = objects[columns.detectionNearest[place]] ?? null;
    detection.alsoClose = (closePairs.get(place) ?? []).map((pair) => {
      return { index: firstObject + columns.closeObject[pair], iou: columns.closeIou[pair] };
    });
    if (ledger.partner[index] !== NONE) link(detection, objects[ledger.partner[index] - firstObject]);
    detections.push(detection);
  }
  if (!page.isInPixels && !statedSize(image)) stretch([...objects, ...detections], imageSize(image));
  return { objects, detections };
}

// Bring rows that were scored on the stand-in square to their picture's size. Their shapes can only be corners.
function stretch(rows, size) {
  const toPixels = (coordinate, place) => (coordinate * size[place % 2]) / page.standInSize;
  for (const row of rows) {
    row.box = row.box.map(toPixels);
    row.shape = row.shape?.map(toPixels) ?? null;
  }
}

// Make two rows partners. An ignored object may absorb many detections, and a group is hit by its first.
function link(detection, object) {
  detection.partner = object;
  if (object.isIgnored || object.partner) return;
  object.partner = detection;
  object.iou = detection.iou;
}

// Make the row of an object, given its place in the columns of details.
function objectRow(index, columns, place) {
  return {
    side: "object",
    index,
    row: columns.objectRow[place],
    label: page.objects.label[index],
    box: boxAt(columns.objectBox, place),
    shape: columns.objectShape?.[place] ?? null,
    score: columns.objectScore?.[place] ?? null,
    partner: null,
    nearest: null,
    iou: null,
    area: columns.objectArea[place],
    isIgnored: !page.objects.isCounted[index],
    flags: Object.keys(FLAGS).filter((name) => columns.objectFlags[place] & FLAGS[name]),
    attributes: columns.objectAttributes?.[place] ?? {},
  };
}

// Make the row of a detection, given its place in the columns of details.
function detectionRow(index, columns, place) {
  return {
    side: "detection",
    index,
    row: columns.detectionRow[place],
    box: boxAt(columns.detectionBox, place),
    shape: columns.detectionShape?.[place] ?? null,
    score: page.hasScores ? columns.detectionScore[place] : null,
    partner: null,
    iou: columns.detectionIou[place] || null,
  };
}

// Read one box from a column that has all x1, then all y1, all x2 and all y2.
function boxAt(column, place) {
  const count = column.length / 4;
  return [0, 1, 2, 3].map((corner) => column[corner * count + place]);
}
