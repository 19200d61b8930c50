// The two models that the state sets side by side, and what they count at their thresholds.
// A saved result has no ledger, so beside one the page counts a single model.

import { figures } from "./figures.js";
import { models } from "./ledger.js";
import { changesOf, GAINED, LOST, modelOf, shownModels, thresholdOf } from "./selection.js";
import { page } from "./source.js";
import { getState, onChange } from "./state.js";

// Return a model's name, cut to fit a heading.
export function shortName(name) {
  return new Map(figures.short_names).get(name);
}

// Return the Rival, as viewer/versus.py declares it, that the page is about. It is a saved one if there is no other.
export function rivalOf(state) {
  return figures.rivals.find(({ name }) => name === models[modelOf(state)].name) ?? figures.rivals[0];
}

// Call `show(rival)` now, and whenever another model is chosen.
export function followRival(show) {
  follow(["model"], (state) => show(rivalOf(state)));
}

// Call `show(pair)` now, and whenever a threshold moves or another model is chosen. A pair has:
// - `sides`: `{model, counts, filters}` of each shown model. The filters choose its rows rather than the other's.
// - `gained` and `lost`: the indices of those objects.
export function followPair(show) {
  follow(["model", "score", "score2"], (state) => show(pairOf(state)));
}

// Call `show(state)` now, and whenever one of some keys changes.
function follow(keys, show) {
  show(getState());
  onChange((state, changed) => {
    if (keys.some((key) => changed.has(key))) {
      show(state);
    }
  });
}

const pairsByState = new WeakMap();

// Count the shown models, once for each state.
function pairOf(state) {
  if (!pairsByState.has(state)) {
    const sides = shownModels(state).map((model) => ({
      model,
      counts: models[model].at(thresholdOf(state, model)),
      filters: { of: page.hasBaseline && model === 0 ? "baseline" : null },
    }));
    const changes = changesOf(state);
    pairsByState.set(state, { sides, gained: indicesOf(changes, GAINED), lost: indicesOf(changes, LOST) });
  }
  return pairsByState.get(state);
}

// List the objects that have one kind of change.
function indicesOf(changes, wanted) {
  const indices = [];
  for (let index = 0; index < changes.length; index++) {
    if (changes[index] === wanted) {
      indices.push(index);
    }
  }
  return indices;
}
