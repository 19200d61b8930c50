// "Take it away": download the list of the chosen images, or their labels with the model's suggestions.

import { byId, html } from "./dom.js";
import { toCoco } from "./download_coco.js";
import { toCvat } from "./download_cvat.js";
import { DownloadError, gatherImages } from "./download_labels.js";
import { formatCount, formatCounted } from "./format.js";
import { listingOf, orderedImages } from "./gallery_order.js";
import { models } from "./ledger.js";
import { page } from "./source.js";
import { getState, onChange } from "./state.js";
import { clearTicks, countTicks, onTick, tickedAmong } from "./ticks.js";

const SHAPE_NOUNS = { segm: "masks", keypoints: "keypoints", obb: "rotated boxes" };
const LINE_BREAK = /[\n\v\f\r\x1c-\x1e\x85\u2028\u2029]/; // all that Python splits lines at
const URL_LIFE_MS = 60_000; // a browser may read a file only after asking where to save it

// Each download by its button's id: a function from the chosen images to the file's name and text.
const DOWNLOADS = {
  "download-list": (images) => ["images.txt", toList(images)],
  "download-coco": (images) => labelsFile(images, "json", toCoco),
  "download-cvat": (images) => labelsFile(images, "xml", toCvat),
};

// Let the buttons download, and say what they would hold.
export function startDownloads() {
  for (const [id, make] of Object.entries(DOWNLOADS)) byId(id).addEventListener("click", () => download(make));
  byId("clear-ticks").addEventListener("click", () => {
    clearTicks();
    byId("download-list").focus();
  });
  byId("download-limits").textContent = describeLimits();
  onChange(describeChoice);
  onTick(describeChoice);
  describeChoice();
}

// Return the images that the filters choose, in the gallery's order. If any are ticked, only ticked ones count.
function chosenImages() {
  const images = orderedImages(getState());
  return countTicks() > 0 ? tickedAmong(images) : images;
}

// Say which images a download would hold, and offer those downloads that can be made.
function describeChoice() {
  const { selection } = listingOf(getState());
  const nChosen = chosenImages().length;
  const nHidden = countTicks() - nChosen;
  const sentences = [];
  if (countTicks() === 0) {
    sentences.push(`A download holds the ${formatCounted(nChosen, "image")} above. Tick some to take only those.`);
    const leavesOut = selection.nLeftOut > 0 || !selection.isLeftOutExact;
    if (leavesOut) sentences.push("It lacks those that this report leaves out, which detmap browse has.");
  } else {
    sentences.push(`A download holds ${formatCounted(nChosen, "ticked image")}.`);
    if (nHidden > 0) sentences.push(`The filters leave out ${formatCount(nHidden)} more.`);
  }
  if (models.length > 1) sentences.push(`The suggestions are those of ${models[selection.model].name}.`);
  byId("download-count").textContent = sentences.join(" ");
  byId("clear-ticks").hidden = countTicks() === 0;
  byId("download-list").disabled = nChosen === 0;
  byId("download-coco").disabled = nChosen === 0 || !page.isInPixels;
  byId("download-cvat").disabled = nChosen === 0 || !page.isInPixels || page.geometry.name === "keypoints";
}

// Say what the labels of a download lack, if anything, and how to get it.
function describeLimits() {
  if (!page.isInPixels) return "Labels need the images' sizes, which are unknown. Name the image folder with --images.";
  const sentences = page.labels.unreadShapes.map((name) => {
    return `The labels come without their ${SHAPE_NOUNS[name]}, which are read only with --iou-type ${name}.`;
  });
  if (!page.labels.hasAttributes) {
    sentences.push("Any attributes and ids of the labels were not read. --report and detmap browse read them.");
  }
  if (page.geometry.name === "keypoints") sentences.push("CVAT takes keypoints as COCO.");
  return sentences.join(" ");
}

// Make a file of the chosen images and hand it to the browser, or say why that cannot be done.
async function download(make) {
  const note = byId("download-note");
  const images = chosenImages();
  note.textContent = "Gathering the images…";
  try {
    const [name, text] = await make(images);
    const url = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    html("a", { href: url, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(url), URL_LIFE_MS);
    note.textContent = `${name} holds ${formatCounted(images.length, "image")}.`;
  } catch (error) {
    const advice = page.isServed && !(error instanceof DownloadError) ? ". Check that detmap browse still runs." : "";
    note.textContent = `Nothing was downloaded. ${error.message}${advice}`;
  }
}

// Write a line for each image: its name, or its id where --only-images could mistake a name.
function toList(images) {
  const keys = page.labels.isListedByName ? page.images.names : page.images.ids;
  const lines = images.map((image) => keys[image]);
  const broken = lines.find((line) => LINE_BREAK.test(line));
  if (broken) throw new DownloadError(`The name ${JSON.stringify(broken)} does not fit on a line. Rename the image.`);
  return lines.map((line) => `${line}\n`).join("");
}

// Return the name and the text of a file of labels. The name too says whether it holds suggestions.
async function labelsFile(images, suffix, write) {
  const hasSuggestions = byId("with-suggestions").checked;
  const selection = hasSuggestions ? listingOf(getState()).selection : null;
  const name = hasSuggestions ? "labels_with_suggestions" : "labels";
  return [`${name}.${suffix}`, write(await gatherImages(images, selection))];
}
