// The page's only state, which the address's hash holds, so that Back and a pasted link work.
//
// A key that is not set is null. `score` and `score2` are numbers, and all the others are texts:
//   score, score2    the threshold, and that of a comparison's second model; null is the run's own
//   model            the name of the model that is compared with the baseline
//   class            a class's name
//   truth, reported  a cell of the confusion matrix: two classes' names, of which NOTHING may be one
//   outcome          "TP", "FP" or "FN"
//   kind             a kind of error, such as "background"
//   slice            a field and a slice's name, as in "size=small"
//   mistakes         "1" for the likely label mistakes
//   change           "gained", "lost" or "any"
//   of               "baseline" if the filters choose the baseline's rows, and not the compared model's
//   search, sort, view   how the gallery lists the images
//   image, row       the opened image, and the chosen box in it

// The side of a confusion cell that has no class: no object was there, or none was reported.
export const NOTHING = "";

// Spread this into changes to clear every filter, as in `setState({ ...NO_FILTERS, class: "car" })`.
export const NO_FILTERS = Object.freeze({
  class: null,
  truth: null,
  reported: null,
  outcome: null,
  kind: null,
  slice: null,
  mistakes: null,
  change: null,
  of: null,
  search: null,
});

const NUMBER_KEYS = ["score", "score2"];
const KEYS = [...NUMBER_KEYS, "model", ...Object.keys(NO_FILTERS), "sort", "view", "image", "row"];

const listeners = [];
let state = parse(location.hash);
addEventListener("hashchange", () => adopt(parse(location.hash)));

// Return the state, which is frozen.
export function getState() {
  return state;
}

// Change some keys, and tell the listeners at once. With `replace`, Back skips the state that is left.
export function setState(changes, { replace = false } = {}) {
  const hash = linkTo(changes);
  if (replace) {
    history.replaceState(null, "", hash);
  } else if (hash !== hashOf(parse(location.hash))) {
    history.pushState(null, "", hash);
  }
  adopt(parse(hash));
}

// Change some keys but not yet the address, as during a drag. Browsers limit how often the address may change.
export function previewState(changes) {
  adopt(parse(linkTo(changes)));
}

// Call `listener(state, changed)` after each change. `changed` is the Set of the keys that differ.
export function onChange(listener) {
  listeners.push(listener);
}

// Return the address of the present state with some changes, as in "#score=0.5&class=car".
export function linkTo(changes) {
  return hashOf({ ...state, ...changes });
}

// Write a state as a hash.
function hashOf(values) {
  const setKeys = KEYS.filter((key) => values[key] !== null && values[key] !== undefined);
  const pairs = setKeys.map((key) => [key, values[key]]);
  return `#${new URLSearchParams(pairs)}`;
}

// Read a state from a hash. Unknown keys, and scores that are no numbers, are passed over.
function parse(hash) {
  const parameters = new URLSearchParams(hash.slice(1));
  const values = Object.fromEntries(KEYS.map((key) => [key, parameters.get(key)]));
  for (const key of NUMBER_KEYS) {
    const number = Number(values[key]?.trim() || NaN);
    values[key] = Number.isFinite(number) ? number : null;
  }
  return Object.freeze(values);
}

// Take a new state, and tell the listeners if it differs.
function adopt(next) {
  const changed = new Set(KEYS.filter((key) => next[key] !== state[key]));
  state = next;
  if (changed.size > 0) {
    listeners.forEach((listener) => listener(state, changed));
  }
}
