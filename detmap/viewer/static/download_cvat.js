// Write the images of download_labels.js as CVAT for images 1.1, laid out as writers/cvat.py does.

import { DownloadError } from "./download_labels.js";
import { decodeCounts } from "./outlines.js";
import { page } from "./source.js";

const FLAG_NAMES = { crowd: "is_crowd", difficult: "difficult" };
const CHECKBOXES = [...Object.values(FLAG_NAMES), "suggestion"];
const NOT_IN_XML = /[^\t\n\r\u0020-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;

const xmlDocument = document.implementation.createDocument(null, null);

// Return the text of the file.
export function toCvat(images) {
  checkNamesDiffer(images);
  const root = element("annotations", {}, [element("version", {}, ["1.1"]), meta(images), ...images.map(imageElement)]);
  return `<?xml version="1.0" encoding="utf-8"?>\n${new XMLSerializer().serializeToString(root)}\n`;
}

// Refuse two images of one name, since that is all that CVAT knows them by.
function checkNamesDiffer(images) {
  const seen = new Set();
  for (const { name } of images) {
    if (seen.has(name)) throw new DownloadError(`CVAT cannot tell the images named ${name} apart. Take COCO.`);
    seen.add(name);
  }
}

// Make an element. Each child is an element or a text.
function element(tag, attributes = {}, children = []) {
  const made = xmlDocument.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, checked(String(value)));
  for (const child of children) made.append(typeof child === "string" ? checked(child) : child);
  return made;
}

// Return a text, unless XML cannot hold it. The serializer would write a file that nothing reads.
function checked(text) {
  if (!NOT_IN_XML.test(text)) return text;
  throw new DownloadError(`XML cannot hold a character of ${JSON.stringify(text)}. Take COCO.`);
}

// Make an element for each of some texts, by its tag.
function textElements(texts) {
  return Object.entries(texts).map(([tag, text]) => element(tag, {}, [String(text)]));
}

// Declare each class, with every attribute that is used.
function meta(images) {
  const annotations = images.flatMap((image) => image.annotations);
  const names = [...new Set(annotations.flatMap((annotation) => Object.keys(fieldsOf(annotation))))];
  const declare = (name) => {
    const [type, blank] = CHECKBOXES.includes(name) ? ["checkbox", "false"] : ["text", ""];
    const texts = { name, mutable: "False", input_type: type, default_value: blank, values: blank };
    return element("attribute", {}, textElements(texts));
  };
  const labels = page.labels.categories.map(({ title }) => {
    return element("label", {}, [...textElements({ name: title }), element("attributes", {}, names.map(declare))]);
  });
  const task = [...textElements({ size: images.length, mode: "annotation" }), element("labels", {}, labels)];
  return element("meta", {}, [element("task", {}, task)]);
}

// Return the flags and the attributes that need an element. A shape itself says whether it is occluded.
function fieldsOf({ flags, attributes }) {
  const fields = { ...attributes };
  if ([true, false, 1, 0].includes(fields.occluded)) delete fields.occluded;
  for (const flag of flags.filter((name) => name in FLAG_NAMES)) fields[FLAG_NAMES[flag]] = true;
  return fields;
}

// Make the element of an image. Its id is its place in the file, and an unknown size is written as 0.
function imageElement({ name, size, annotations }, place) {
  const [width, height] = size ?? [0, 0];
  return element("image", { id: place, name, width, height }, annotations.flatMap(shapeElements));
}

// Make the elements of a label or a suggestion. Several are one object if they share a group.
function shapeElements(annotation, place) {
  const shapes = shapesOf(annotation);
  const shared = {
    label: annotation.category.title,
    source: annotation.isSuggestion ? "auto" : "manual",
    occluded: Number([true, 1].includes(annotation.attributes.occluded)),
    ...(shapes.length > 1 ? { group_id: place + 1 } : {}),
  };
  const fields = Object.entries(fieldsOf(annotation));
  const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  return shapes.map(([tag, geometry]) => {
    const attributes = fields.map(([name, value]) => element("attribute", { name }, [asText(value)]));
    return element(tag, { ...shared, ...geometry }, attributes);
  });
}

// Return the tag and the geometry of each of an annotation's shapes. An empty mask is written as its box.
function shapesOf({ xyxy: [xtl, ytl, xbr, ybr], shape }) {
  let shapes = [];
  if (page.geometry.name === "obb") shapes = [polygon(shape)];
  if (page.geometry.name === "segm") shapes = Array.isArray(shape) ? shape.map(polygon) : brushMasks(shape);
  return shapes.length > 0 ? shapes : [["box", { xtl, ytl, xbr, ybr }]];
}

// Describe the polygon through x, y, x, y, ...
function polygon(numbers) {
  const points = [];
  for (let place = 0; place < numbers.length; place += 2) points.push(`${numbers[place]},${numbers[place + 1]}`);
  return ["polygon", { points: points.join(";") }];
}

// Describe a mask, unless it is empty. COCO's runs go down the image's columns, and CVAT's along the rows of its box.
function brushMasks(mask) {
  const { pixels, left, top, right, bottom } = paint(mask);
  if (right < left) return [];
  const [imageHeight] = mask.size;
  const runs = [0]; // the first is of the background
  for (let y = top; y <= bottom; y++) {
    for (let x = left; x <= right; x++) {
      if (pixels[x * imageHeight + y] === (runs.length - 1) % 2) runs[runs.length - 1]++;
      else runs.push(1);
    }
  }
  return [["mask", { rle: runs.join(", "), left, top, width: right - left + 1, height: bottom - top + 1 }]];
}

// Return a mask's `pixels`, column by column, and the first and last column and row that it covers.
function paint({ size: [height, width], counts }) {
  const painted = { pixels: new Uint8Array(height * width), left: width, top: height, right: -1, bottom: -1 };
  let start = 0;
  decodeCounts(counts).forEach((count, place) => {
    if (place % 2 === 1 && count > 0) {
      const last = start + count - 1;
      const [firstColumn, lastColumn] = [Math.floor(start / height), Math.floor(last / height)];
      const wraps = firstColumn < lastColumn;
      painted.pixels.fill(1, start, last + 1);
      painted.left = Math.min(painted.left, firstColumn);
      painted.right = lastColumn;
      painted.top = Math.min(painted.top, wraps ? 0 : start % height);
      painted.bottom = Math.max(painted.bottom, wraps ? height - 1 : last % height);
    }
    start += count;
  });
  return painted;
}
