// Write the images of download_labels.js as a COCO data set.

import { page } from "./source.js";

const SHAPE_KEYS = { segm: "segmentation", keypoints: "keypoints", obb: "poly" };
const SUGGESTIONS_NOTE = "An annotation with attributes.suggestion is a model's false positive, and no label.";

// Return the text of the file.
export function toCoco(images) {
  const hasSuggestions = images.some(({ annotations }) => annotations.some(({ isSuggestion }) => isSuggestion));
  return JSON.stringify({
    info: hasSuggestions ? { description: SUGGESTIONS_NOTE } : {},
    images: images.map(imageRecord),
    categories: page.labels.categories.map(({ id, name }) => ({ id: jsonId(id), name })),
    annotations: images.flatMap((image) => image.annotations.map((each) => annotationRecord(each, image))),
  });
}

// Make the record of an image. JSON leaves out what is undefined.
function imageRecord({ id, name, size }) {
  const fileName = page.labels.hasFileNames || page.labels.newImageIds ? name : undefined;
  return { id: jsonId(id), file_name: fileName, width: size?.[0], height: size?.[1] };
}

// Make the record of a label or a suggestion.
function annotationRecord({ id, category, xywh, area, shape, flags, attributes, score = null }, image) {
  const record = {
    id: jsonId(id),
    image_id: jsonId(image.id),
    category_id: jsonId(category.id),
    bbox: xywh,
    area,
    iscrowd: Number(flags.includes("crowd")),
  };
  if (shape !== null) record[SHAPE_KEYS[page.geometry.name]] = shape;
  if (page.geometry.name === "keypoints") {
    const nLabelled = shape.filter((visibility, place) => place % 3 === 2 && visibility > 0).length;
    record.num_keypoints = flags.includes("unlabelled") ? 0 : nLabelled;
  }
  if (flags.includes("difficult")) record.difficult = 1;
  if (score !== null) record.score = score;
  if (Object.keys(attributes).length > 0) record.attributes = attributes;
  return record;
}

// Return an id as JSON is to write it. One too long for a number keeps its digits, in an older browser as text.
function jsonId(text) {
  if (!/^(0|-?[1-9]\d*)$/.test(text)) return text;
  if (Number.isSafeInteger(Number(text))) return Number(text);
  return JSON.rawJSON?.(text) ?? text;
}
