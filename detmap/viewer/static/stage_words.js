// Say in plain words what became of each object and detection of an image. docs/metrics.md states the rules.

import { page, pictureUrl } from "./source.js";

const FEWEST_DECIMALS = 2;
const MOST_DECIMALS = 12;

const VERDICTS = {
  lost: "Lost",
  gained: "Gained",
  fp: "False positive",
  fn: "Miss",
  tp: "Hit",
  found: "Found",
  ignored: "Ignored",
  below: "Below the threshold",
  unscored: "Not scored",
};

// What a label says beside the class, so that it does not depend on its colour.
const LABEL_WORDS = { lost: "lost", gained: "gained", fp: "FP", fn: "missed", ignored: "ignored" };

const FLAG_REASONS = {
  crowd: "It is a crowd",
  difficult: "It is marked difficult, or an option leaves it out",
  region: "It is a region to ignore",
  unlabelled: "It has no labelled keypoints",
};

let labelsWithObjects = null;

// Explains the marks of one image for one model.
export class Explainer {
  #marks;
  #thresholdOf;
  #cappedLabels; // those of which some detections were never matched

  // `thresholdOf(label)` gives a class's score threshold, or null.
  constructor(marks, thresholdOf) {
    this.#marks = marks;
    this.#thresholdOf = thresholdOf;
    this.#cappedLabels = new Set(marks.filter(({ outcome }) => outcome === "over cap").map(({ row }) => row.label));
  }

  // Return a mark with its words:
  // - `name`: its class and score. `verdict`: its outcome and kind of error. `label`: the short text at its box.
  // - `reason`: a sentence in parts, each a text or `{text, row}` where it speaks of another row.
  // - `related`: those other rows, its partner first.
  explain(mark) {
    const { row, layer, kind } = mark;
    const name = row.side === "detection" && page.hasScores ? `${classOf(row)} ${this.#scoreOf(row)}` : classOf(row);
    const reason = row.side === "object" ? this.#aboutObject(mark) : this.#aboutDetection(mark);
    const hasOwnKind = kind !== null && kind !== "missed";
    return {
      ...mark,
      name,
      verdict: hasOwnKind ? `${VERDICTS[layer]}: ${kind.replace("_", " ")}` : VERDICTS[layer],
      label: layer in LABEL_WORDS ? `${LABEL_WORDS[layer]} ${name}` : name,
      reason,
      related: reason.filter((part) => part.row).map((part) => part.row),
    };
  }

  // Say why a detection has its outcome.
  #aboutDetection(mark) {
    const { row, outcome } = mark;
    switch (outcome) {
      case "TP":
        return [...overlaps(row, row.partner), "."];
      case "FP":
        if (hasObjects(row.label)) return this.#aboutFalsePositive(mark);
        return [...this.#aboutFalsePositive(mark), " No image has an object of its class."];
      case "ignored":
        if (row.partner) return ["Lies on ", refer(row.partner), ", which is ignored."];
        return ["Matches no object, and the rules do not count it as a false positive."];
      case "below score":
        if (row.partner?.isIgnored) return ["At a lower threshold it would be ignored with ", refer(row.partner), "."];
        if (row.partner) return [...overlaps(row, row.partner), ". At a lower threshold it would be a hit."];
        if (row.nearest) return [...overlaps(row, row.nearest), ", but would not be a hit at any threshold."];
        return ["Would not be a hit at any threshold."];
      case "over cap":
        return ["Is beyond the cap on the number of detections, so it is never matched."];
      default:
        return ["The rules drop it before matching."];
    }
  }

  // Say what is wrong with a false positive.
  #aboutFalsePositive({ row, kind, mixUp }) {
    if (kind === "classification") return [...overlaps(row, mixUp), ", but names another class."];
    if (kind === "duplicate") return this.#aboutDuplicate(row);
    if (kind === "background" || row.nearest === null) return ["Fits no object that counts, not even loosely."];

    const faults = [];
    if (row.nearest.label !== row.label) faults.push("names another class");
    if (row.iou < page.iou) faults.push(`a hit needs ${page.iou}`);
    return [...overlaps(row, row.nearest), faults.length > 0 ? `, but ${faults.join(", and ")}.` : "."];
  }

  // Say which object a duplicate lies on, and which detection took it.
  #aboutDuplicate(row) {
    const isTaken = (mark) => mark.row.side === "object" && (mark.outcome === "TP" || mark.mixUp !== null);
    const candidates = this.#marks.filter((mark) => isTaken(mark) && iouOf(row, mark.row) > 0);
    const [object] = candidates.sort((first, second) => iouOf(row, second.row) - iouOf(row, first.row));
    if (!object) return ["Lies on an object that is taken by another detection."];

    const taker = object.mixUp ?? object.row.partner;
    const text = taker.score > row.score ? "a better detection" : "another detection";
    return [...overlaps(row, object.row), ", which is taken by ", { text, row: taker }, "."];
  }

  // Say why an object has its outcome.
  #aboutObject({ row, outcome, kind, mixUp }) {
    if (outcome === "ignored") {
      const cause = FLAG_REASONS[row.flags[0]] ?? "The rules or the options leave it out";
      return [`${cause}, so it is neither found nor missed.`];
    }
    if (outcome === "TP") {
      return ["Found by ", this.#referWithScore(row.partner), `, ${withOverlap(row.partner, row)}.`];
    }

    const parts = [];
    if (kind === "classification") {
      parts.push("Taken for ", this.#referWithScore(mixUp), `, ${withOverlap(mixUp, row)}. `);
    }
    if (kind === "localization") parts.push(...this.#aboutLooseFit(row));
    if (row.partner) {
      const found = { text: `at ${this.#scoreOf(row.partner)}`, row: row.partner };
      parts.push("Found ", found, `, below the threshold, ${withOverlap(row.partner, row)}.`);
    }
    if (parts.length > 0) return parts;

    let sentence = page.hasScores ? "No detection matches it, at any score." : "No detection matches it.";
    if (this.#cappedLabels.has(row.label)) sentence = "No detection within the cap on their number matches it.";
    const closest = this.#closestTo(row, () => true);
    if (!closest) return [sentence];
    return [`${sentence} Near it is `, this.#referWithScore(closest), `, ${withOverlap(closest, row)}.`];
  }

  // Say which false positive fits an object too loosely.
  #aboutLooseFit(row) {
    const loose = this.#closestTo(row, (mark) => mark.kind === "localization");
    if (!loose) return ["A detection of its class fits it too loosely. "];
    const shortfall = `, ${withOverlap(loose, row)}, but a hit needs ${page.iou}. `;
    return ["Fitted loosely by ", this.#referWithScore(loose), shortfall];
  }

  // Return the detection that overlaps an object most, of those that are about it and pass a test, if there is one.
  #closestTo(object, isWanted) {
    const near = this.#marks.filter((mark) => mark.row.nearest === object && isWanted(mark)).map((mark) => mark.row);
    return near.sort((first, second) => second.iou - first.iou)[0];
  }

  // Refer to a detection by its class and score.
  #referWithScore(row) {
    return { text: page.hasScores ? `this ${classOf(row)} at ${this.#scoreOf(row)}` : `this ${classOf(row)}`, row };
  }

  // Format a detection's score.
  #scoreOf(row) {
    return formatBeside(row.score, this.#thresholdOf(row.label));
  }
}

// List the plain facts of a row: where it is in the input and in the image, its exact score, and its attributes.
export function listFacts(row) {
  const round = (number) => Number(number.toFixed(1));
  const [x1, y1, x2, y2] = row.box;
  const facts = [`${row.side} row ${row.row}`];
  const hasPixels = page.isInPixels || pictureUrl(row.image) !== null;
  if (hasPixels) facts.push(`${round(x2 - x1)} × ${round(y2 - y1)} at ${round(x1)}, ${round(y1)}`);
  if (row.score !== null) facts.push(`score ${row.score}`);
  for (const [field, value] of Object.entries(row.attributes ?? {})) {
    facts.push(`${field}: ${value}`);
  }
  return facts;
}

// Tell whether any image has an object of a class. A model often knows more classes than the labels do.
function hasObjects(label) {
  labelsWithObjects ??= new Set(page.objects.label);
  return labelsWithObjects.has(label);
}

// Return the name of a row's class.
function classOf(row) {
  return page.classes[row.label];
}

// Refer to an object by its class.
function refer(row) {
  return { text: `this ${classOf(row)}`, row };
}

// Start a sentence on how well a detection fits an object.
function overlaps(detection, object) {
  const amount = overlapOf(detection, object);
  if (page.geometry.name === "keypoints") return [`Has an OKS of ${amount} with `, refer(object)];
  return ["Overlaps ", refer(object), ` by ${amount}`];
}

// End a sentence with how well a detection fits an object.
function withOverlap(detection, object) {
  return `with an ${page.geometry.name === "keypoints" ? "OKS" : "IoU"} of ${overlapOf(detection, object)}`;
}

// Format a pair's overlap.
function overlapOf(detection, object) {
  return formatBeside(iouOf(detection, object), page.iou);
}

// Return a pair's overlap if it has a part in the detection's outcome, and else 0.
function iouOf(detection, object) {
  if ((detection.partner ?? detection.nearest) === object) return detection.iou ?? 0;
  return detection.alsoClose.find(({ index }) => index === object.index)?.iou ?? 0;
}

// Format a number with two decimals, or with more where rounding would carry it across a limit or down to 0.
function formatBeside(number, limit) {
  const isFaithful = (rounded) => (limit === null || rounded >= limit === number >= limit) && (rounded || !number);
  let decimals = FEWEST_DECIMALS;
  while (decimals < MOST_DECIMALS && !isFaithful(Number(number.toFixed(decimals)))) decimals++;
  return number.toFixed(decimals);
}
