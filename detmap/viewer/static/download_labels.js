// Gather what a download holds: images with their labels, and the model's false positives as suggestions.

import { FP } from "./ledger.js";
import { decodeCounts } from "./outlines.js";
import { fileName, imageSize, loadDetails, loadLabels, page } from "./source.js";

const IMAGES_AT_ONCE = 1000; // all detections of all images together would not fit in a tab's memory
const SUGGESTION_DECIMALS = 2; // of a pixel, as the details have them

// An error whose message is for the user: the download cannot be made, and why.
export class DownloadError extends Error {}

// Return `{id, name, size, annotations}` for each of some images. A `selection` adds its model's suggestions.
//
// An annotation has `id` (as text), `category` (one of `page.labels.categories`), `xywh`, `xyxy`, `area`, `shape`,
// `flags` and `attributes`. A suggestion also has `isSuggestion`, and `score` unless the model has none.
export async function gatherImages(images, selection) {
  const gathered = [];
  let nextId = BigInt(page.labels.firstFreeId);
  for (let start = 0; start < images.length; start += IMAGES_AT_ONCE) {
    const some = images.slice(start, start + IMAGES_AT_ONCE);
    const [labels, suggested] = await Promise.all([loadLabels(some), falsePositives(some, selection)]);
    some.forEach((image, place) => {
      const suggestions = suggested[place].map((row) => fromDetection(row, String(nextId++)));
      gathered.push({
        id: (page.labels.newImageIds ?? page.images.ids)[image],
        name: fileName(image),
        size: imageSize(image),
        annotations: [...labels[place].map(fromLabel), ...suggestions],
      });
    });
  }
  return gathered;
}

// Return the rows of each image's false positives, whatever the filters choose among them.
async function falsePositives(images, selection) {
  if (selection === null) return images.map(() => []);
  const { outcome } = selection.counts.detections;
  const details = await loadDetails(selection.model, images);
  return details.map(({ detections }) => detections.filter(({ index }) => outcome[index] === FP));
}

// Make the annotation of a label. The input's own numbers stay as they are in one of the two layouts.
function fromLabel({ box, category, ...label }) {
  const [x, y, third, fourth] = box;
  const isXywh = page.labels.boxFormat === "xywh";
  return {
    ...label,
    category: page.labels.categories[category],
    xywh: isXywh ? box : [x, y, third - x, fourth - y],
    xyxy: isXywh ? [x, y, x + third, y + fourth] : box,
  };
}

// Make the annotation of a suggestion. Its marks are attributes, which labelling tools keep and show.
function fromDetection({ label, box, shape, score }, id) {
  const round = (number) => Number(number.toFixed(SUGGESTION_DECIMALS));
  const [x1, y1, x2, y2] = box;
  const [width, height] = [round(x2 - x1), round(y2 - y1)];
  return {
    id,
    category: page.labels.categories[page.labels.categoryOfClass[label]],
    xywh: [x1, y1, width, height],
    xyxy: box,
    area: round(areaOf(shape) ?? width * height),
    shape,
    flags: [],
    attributes: score === null ? { suggestion: true } : { suggestion: true, score },
    isSuggestion: true,
    score,
  };
}

// Return the area of a mask or a rotated box, or null for what is measured by its upright box.
function areaOf(shape) {
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  if (page.geometry.name === "obb") return polygonArea(shape);
  if (page.geometry.name !== "segm") return null;
  if (Array.isArray(shape)) return sum(shape.map(polygonArea));
  return sum(decodeCounts(shape.counts).filter((_, place) => place % 2 === 1));
}

// Return the area within x, y, x, y, ..., by the shoelace formula.
function polygonArea(numbers) {
  let doubled = 0;
  for (let place = 0; place < numbers.length; place += 2) {
    const next = (place + 2) % numbers.length;
    doubled += numbers[place] * numbers[next + 1] - numbers[next] * numbers[place + 1];
  }
  return Math.abs(doubled) / 2;
}
