// Count each model's outcomes at any score threshold, as --score does. viewer/ledger.py explains the columns, and
// viewer/stops.py the stops and levels. A *cut* is the lowest level that reaches a threshold.

import { ledgerColumns, page } from "./source.js";

// The outcomes and the kinds of error, as --outcomes spells them. A code is a position in these lists.
export const OUTCOMES = ["TP", "FP", "FN", "ignored", "below score", "over cap", "dropped"];
export const KINDS = ["classification", "duplicate", "localization", "both", "background", "low_score", "missed"];

// The code of no kind of error, and the index of no row.
export const NONE = -1;

// The label of the confusion matrix's last row and column.
export const BACKGROUND = page.classes.length;

export const [TP, FP, FN, IGNORED, BELOW_SCORE] = OUTCOMES.keys();
const [CLASSIFICATION, DUPLICATE, LOCALIZATION] = KINDS.keys();
const LOW_SCORE = KINDS.indexOf("low_score");
const MISSED = KINDS.indexOf("missed");
const N_CACHED = 3; // the run's own threshold, and the last two others

// One model.
//
// - `name`; `threshold`: the run's own, or null if it goes by class or no detection takes part.
// - `classThresholds`: by label if the run had one for each class, with null where none was needed; else null.
// - `stops`: the rising thresholds at which counts can change. `isExact`: whether they are all the distinct scores.
// - `mistakes`: `{image, row, detection, object}` for each likely label mistake of the result, in its order. `row` is
//   the detection's position in the input. The last two are indices, and `object` is null for a missing label.
// - `detections`: `count`, `starts` (by image), and for each its `label`, `level`, `sizes` and `partner` (an object's
//   index, or NONE). A report lists all detections of the images that it holds, and only some of the others.
class Model {
  #columns;
  #cache = new Map();

  constructor(name, columns) {
    this.#columns = columns;
    this.name = name;
    this.stops = columns.stops;
    Object.assign(this, columns.facts);
    const { starts, label, level, sizes, partner } = columns;
    this.detections = { count: label.length, starts, label, level, sizes, partner };
  }

  // Return the closest threshold at which counts are exact. That is any, unless the stops are only a grid.
  snap(threshold) {
    const above = firstAtOrAbove(this.stops, threshold);
    if (this.isExact || above === 0 || above === this.stops.length) return threshold;
    const lower = this.stops[above - 1];
    const upper = this.stops[above];
    return threshold - lower < upper - threshold ? lower : upper;
  }

  // Count at a threshold, which is snapped, or with null at the run's own. Callers must not change the answer.
  //
  // - `total`: `{tp, fp, fn, precision, recall, f1}`. A rate with nothing to count is null.
  // - `byClass`: `{tp, fp, fn}`, each an array by label.
  // - `byImage`: `{tp, fp, fn}`, each an array by image. `fp` is whole only for the images that are held.
  // - `confusion`: `{truth, reported, count}` for each cell that is not 0, by labels or BACKGROUND.
  // - `kinds`: `{fp, fn}` by the name of each kind of error.
  // - `detections` and `objects`: `{outcome, kind, mixUp}`, each an array by index. `mixUp` is the index of the other
  //   side's row where an object was taken for another class, and else NONE. Detections also have `shownEnds`: for each
  //   image, an index from which on its detections are neither true nor false positives.
  // - `tallied`: `{label, outcome, kind, count}`, parallel arrays that count the detections which are not listed.
  at(threshold = null) {
    const key = threshold === null || !page.hasScores ? null : this.#cutOf(this.snap(threshold));
    const counts = this.#cache.get(key) ?? countAt(this.#columns, this.#cutsByClass(key));
    this.#cache.delete(key); // so that the one used last comes last
    this.#cache.set(key, counts);
    if (this.#cache.size > N_CACHED) this.#cache.delete(this.#cache.keys().next().value);
    return counts;
  }

  // Return `{tp, fp, nObjects}` of one class, or with null of all. `tp[p]` and `fp[p]` are the counts at `stops[p]`.
  countsByStop(wantedLabel = null) {
    const { label, level, outcome, tallyLabel, tallyLevel, tallyOutcome, tallyCount } = this.#columns;
    const byOutcome = [TP, FP].map(() => new Int32Array(this.stops.length));
    const addRows = (labels, levels, outcomes, counts) => {
      for (let index = 0; index < labels.length; index++) {
        if (outcomes[index] > FP || (wantedLabel !== null && labels[index] !== wantedLabel)) continue;
        byOutcome[outcomes[index]][levels[index] - 1] += counts ? counts[index] : 1;
      }
    };
    addRows(label, level, outcome);
    addRows(tallyLabel, tallyLevel, tallyOutcome, tallyCount);
    for (const counts of byOutcome) {
      for (let stop = counts.length - 2; stop >= 0; stop--) counts[stop] += counts[stop + 1];
    }

    const { total, byClass } = this.at();
    const nObjects = wantedLabel === null ? total.tp + total.fn : byClass.tp[wantedLabel] + byClass.fn[wantedLabel];
    return { tp: byOutcome[TP], fp: byOutcome[FP], nObjects };
  }

  // Return the cut of a threshold. Nothing reaches null.
  #cutOf(threshold) {
    return firstAtOrAbove(this.stops, threshold ?? Infinity) + 1;
  }

  // Return each class's cut: the one that is given, or for null the run's own.
  #cutsByClass(cut) {
    if (cut === null && this.classThresholds) return Int32Array.from(this.classThresholds, (own) => this.#cutOf(own));
    return new Int32Array(page.classes.length).fill(cut ?? this.#cutOf(this.threshold));
  }
}

// The models, the baseline first.
export const models = page.models.map(({ name }, model) => new Model(name, ledgerColumns[model]));

// Return three counts with their precision, recall and F1. A rate with nothing to count is null.
export function withRates(tp, fp, fn) {
  const ratio = (part, whole) => (whole ? part / whole : null);
  return { tp, fp, fn, precision: ratio(tp, tp + fp), recall: ratio(tp, tp + fn), f1: ratio(2 * tp, 2 * tp + fp + fn) };
}

// Find the position of the first of some rising numbers that reaches a value, or their count if none does.
export function firstAtOrAbove(rising, value) {
  let low = 0;
  let high = rising.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (rising[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

// Decide every row, given each class's cut, and count them.
function countAt(columns, cuts) {
  const { label, level, outcome, kind, starts } = columns;
  const shown = { starts, ends: findEnds(columns, cuts) };
  const detections = applyCuts({ label, level, outcome, kind }, cuts, shown);
  detections.mixUp = noRows(label.length);
  detections.shownEnds = shown.ends;

  const { tallyLabel, tallyLevel, tallyOutcome, tallyKind, tallyCount } = columns;
  const tally = { label: tallyLabel, level: tallyLevel, outcome: tallyOutcome, kind: tallyKind };
  const tallied = { ...applyCuts(tally, cuts, allRows(tallyLabel)), label: tallyLabel, count: tallyCount };

  const rows = { detections, objects: decideObjects(columns, cuts), tallied };
  const mixedUp = findMixUps(columns, rows);
  settle(columns, cuts, rows);
  return { ...rows, ...addUp(columns, rows, shown, mixedUp) };
}

// Find where the detections of each image, which go by falling score, fall below every cut.
// Most detections have low scores, so the loops that stop there are spared most rows.
function findEnds({ starts, level }, cuts) {
  const lowestCut = cuts.reduce((lowest, cut) => Math.min(lowest, cut), Infinity);
  const ends = new Int32Array(page.images.count);
  for (let image = 0; image < ends.length; image++) {
    let end = starts[image];
    while (end < starts[image + 1] && level[end] >= lowestCut) end++;
    ends[image] = end;
  }
  return ends;
}

// Return the one range that holds all rows of a column. Ranges are parallel lists of `starts` and `ends`.
function allRows(column) {
  return { starts: Int32Array.of(0), ends: Int32Array.of(column.length) };
}

// Return an array of indices that point to no row.
function noRows(count) {
  return new Int32Array(count).fill(NONE);
}

// Return the outcomes and kinds of detections, of which only those in some ranges can reach their cut.
function applyCuts(ifShown, cuts, { starts, ends }) {
  const { label, level } = ifShown;
  const outcome = outcomesIfHidden(ifShown.outcome).slice();
  const kind = new Int8Array(outcome.length).fill(NONE);
  for (let range = 0; range < ends.length; range++) {
    for (let index = starts[range]; index < ends[range]; index++) {
      if (level[index] < cuts[label[index]]) continue;
      outcome[index] = ifShown.outcome[index];
      kind[index] = ifShown.kind[index];
    }
  }
  return { outcome, kind };
}

const hiddenByColumn = new Map();

// Return the outcomes of detections that fall short. One that is over the cap or dropped is that at any score.
function outcomesIfHidden(outcomesIfShown) {
  if (!hiddenByColumn.has(outcomesIfShown)) {
    const outcome = outcomesIfShown.slice();
    for (let index = 0; index < outcome.length; index++) {
      if (outcome[index] <= IGNORED) outcome[index] = BELOW_SCORE;
    }
    hiddenByColumn.set(outcomesIfShown, outcome);
  }
  return hiddenByColumn.get(outcomesIfShown);
}

// Return each object's outcome, and the kind of error that it has unless a false positive explains it.
function decideObjects({ foundLevel }, cuts) {
  const { count, label, isCounted } = page.objects;
  const outcome = new Int8Array(count);
  const kind = new Int8Array(count).fill(NONE);
  for (let index = 0; index < count; index++) {
    if (!isCounted[index]) {
      outcome[index] = IGNORED;
    } else if (foundLevel[index] >= cuts[label[index]]) {
      outcome[index] = TP;
    } else {
      outcome[index] = FN;
      kind[index] = foundLevel[index] ? LOW_SCORE : MISSED;
    }
  }
  return { outcome, kind, mixUp: noRows(count) };
}

// Let each false positive in turn take a free false negative of another class. Return those that took one.
function findMixUps({ contestDetection, contestObject, contestCanMix }, { detections, objects }) {
  const mixedUp = [];
  for (let pair = 0; pair < contestDetection.length; pair++) {
    const detection = contestDetection[pair];
    const object = contestObject[pair];
    if (!contestCanMix[pair] || detections.outcome[detection] !== FP || objects.outcome[object] !== FN) continue;
    const isFree = detections.mixUp[detection] === NONE && objects.mixUp[object] === NONE;
    if (!isFree && page.hasScores) continue; // without scores, the pairs that can mix are chosen already
    detections.mixUp[detection] = object;
    detections.kind[detection] = CLASSIFICATION;
    objects.mixUp[object] = detection;
    objects.kind[object] = CLASSIFICATION;
    mixedUp.push(detection);
  }
  return mixedUp;
}

// Mark the duplicates, and then the objects that are fitted loosely, as `settle` in operating_errors.py does.
function settle(columns, cuts, { detections, objects }) {
  const { contestDetection, contestObject, looseDetection, looseObject, looseLevel } = columns;
  const isTaken = (object) => objects.outcome[object] !== FN || objects.mixUp[object] !== NONE;

  for (let pair = 0; pair < contestDetection.length; pair++) {
    const detection = contestDetection[pair];
    const isUndecided = detections.outcome[detection] === FP && detections.mixUp[detection] === NONE;
    if (isUndecided && isTaken(contestObject[pair])) detections.kind[detection] = DUPLICATE;
  }
  for (let pair = 0; pair < looseDetection.length; pair++) {
    const object = looseObject[pair];
    if (detections.kind[looseDetection[pair]] === LOCALIZATION && !isTaken(object)) objects.kind[object] = LOCALIZATION;
  }
  for (let object = 0; object < looseLevel.length; object++) {
    if (looseLevel[object] >= cuts[page.objects.label[object]] && !isTaken(object)) objects.kind[object] = LOCALIZATION;
  }
}

// Add up decided rows by class, kind of error and cell of the confusion matrix.
function addUp(columns, { detections, objects, tallied }, shown, mixedUp) {
  const objectsByImage = { starts: page.objects.starts, ends: page.objects.starts.subarray(1) };
  const listed = sumRows(columns.label, detections, shown);
  const unlisted = sumRows(tallied.label, tallied, allRows(tallied.label));
  const ofObjects = sumRows(page.objects.label, objects, objectsByImage);
  const byClass = {
    tp: ofObjects.tp,
    fp: listed.errors.map((count, label) => count + unlisted.errors[label]),
    fn: ofObjects.errors,
  };
  const kinds = KINDS.map((name, kind) => {
    return [name, { fp: listed.byKind[kind] + unlisted.byKind[kind], fn: ofObjects.byKind[kind] }];
  });
  const sum = (counts) => counts.reduce((total, count) => total + count, 0);
  const mixUps = mixedUp.map((index) => [page.objects.label[detections.mixUp[index]], columns.label[index]]);
  return {
    total: withRates(sum(byClass.tp), sum(byClass.fp), sum(byClass.fn)),
    byClass,
    byImage: {
      tp: countByImage(objectsByImage, objects.outcome, TP),
      fp: countByImage(shown, detections.outcome, FP),
      fn: countByImage(objectsByImage, objects.outcome, FN),
    },
    kinds: Object.fromEntries(kinds),
    confusion: confusionCells(byClass, mixUps, objects),
  };
}

// Count one side's true positives and errors by class, and its errors by kind. A row stands for `count` rows.
function sumRows(label, { outcome, kind, count }, { starts, ends }) {
  const tp = new Int32Array(page.classes.length);
  const errors = new Int32Array(page.classes.length);
  const byKind = new Int32Array(KINDS.length);
  for (let range = 0; range < ends.length; range++) {
    for (let index = starts[range]; index < ends[range]; index++) {
      const weight = count ? count[index] : 1;
      if (outcome[index] === TP) {
        tp[label[index]] += weight;
      } else if (outcome[index] <= FN) {
        errors[label[index]] += weight;
        byKind[kind[index]] += weight;
      }
    }
  }
  return { tp, errors, byKind };
}

// Count each image's rows of one side that have an outcome.
function countByImage({ starts, ends }, outcome, wanted) {
  const counts = new Int32Array(page.images.count);
  for (let image = 0; image < counts.length; image++) {
    for (let index = starts[image]; index < ends[image]; index++) {
      if (outcome[index] === wanted) counts[image]++;
    }
  }
  return counts;
}

// List the cells that are not 0, by row and then column, given the true and the reported label of each mix-up.
function confusionCells(byClass, mixUps, objects) {
  const width = BACKGROUND + 1;
  const countByCell = new Map();
  const add = (truth, reported, count) => {
    const cell = truth * width + reported;
    countByCell.set(cell, (countByCell.get(cell) ?? 0) + count);
  };

  const onBackground = byClass.fp.slice();
  for (const [truth, reported] of mixUps) {
    add(truth, reported, 1);
    onBackground[reported] -= 1;
  }
  const unreported = byClass.fn.slice();
  for (let object = 0; object < page.objects.count; object++) {
    if (objects.mixUp[object] !== NONE) unreported[page.objects.label[object]] -= 1;
  }
  for (let label = 0; label < BACKGROUND; label++) {
    add(label, label, byClass.tp[label]);
    add(label, BACKGROUND, unreported[label]);
    add(BACKGROUND, label, onBackground[label]);
  }

  const cells = Array.from(Float64Array.from(countByCell.keys()).sort(), (cell) => {
    return { truth: Math.floor(cell / width), reported: cell % width, count: countByCell.get(cell) };
  });
  return cells.filter(({ count }) => count > 0);
}
