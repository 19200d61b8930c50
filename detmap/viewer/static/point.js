// One model's figures at the threshold that the state sets, as rows for its tables and charts.
// A tally is {TP, FP, FN, precision, recall, F1, "FP/image"}. A rate with nothing to count is null.

import { models, withRates } from "./ledger.js";
import { page } from "./source.js";
import { getState, onChange } from "./state.js";

export const model = models[0];
export const classNames = page.classes;

const pointsByCounts = new WeakMap();

// Return the tally of some counts, whose false positives lie in so many images.
export function tally(tp, fp, fn, nImages = page.images.count) {
  const { precision, recall, f1 } = withRates(tp, fp, fn);
  return { TP: tp, FP: fp, FN: fn, precision, recall, F1: f1, "FP/image": nImages > 0 ? fp / nImages : null };
}

// Return the tallies `total` and `byClass`, the `cells` of the confusion matrix, and the FP and FN of the `kinds`.
export function currentPoint() {
  const counts = model.at(getState().score);
  if (!pointsByCounts.has(counts)) {
    const { total, byClass, confusion, kinds } = counts;
    pointsByCounts.set(counts, {
      total: tally(total.tp, total.fp, total.fn),
      byClass: classNames.map((_, label) => tally(byClass.tp[label], byClass.fp[label], byClass.fn[label])),
      cells: confusion,
      kinds: Object.entries(kinds).map(([kind, { fp, fn }]) => ({ kind, FP: fp, FN: fn })),
    });
  }
  return pointsByCounts.get(counts);
}

// Call `listener()` whenever the threshold moves.
export function onThreshold(listener) {
  onChange((_, changed) => {
    if (changed.has("score")) {
      listener();
    }
  });
}

// Call `show(point)` now, and whenever the threshold moves.
export function followThreshold(show) {
  show(currentPoint());
  onThreshold(() => show(currentPoint()));
}

// Return a tally, with its `score`, at each falling threshold where the counts of a class change. Null is all classes.
export function sweep(label) {
  const { tp, fp, nObjects } = model.countsByStop(label);
  const tallies = [];
  let nShown = 0;
  for (let stop = model.stops.length - 1; stop >= 0; stop--) {
    if (tp[stop] + fp[stop] > nShown) {
      nShown = tp[stop] + fp[stop];
      tallies.push({ score: model.stops[stop], ...tally(tp[stop], fp[stop], nObjects - tp[stop]) });
    }
  }
  return tallies;
}
