// The controls above the gallery: the filters, the search, the order and the view.

import { choiceControl } from "./choice.js";
import { byId, html } from "./dom.js";
import { SORTS } from "./gallery_order.js";
import { KINDS, OUTCOMES } from "./ledger.js";
import { page } from "./source.js";
import { getState, NO_FILTERS, NOTHING, onChange, setState } from "./state.js";

const IMAGE_FILTERS = ["search", "of"]; // they leave all rows of an image

// What the chip of a filter says, for those that only a figure can set.
const CHIP_WORDS = {
  truth: (name) => (name === NOTHING ? "No object is there" : `Labelled as ${name}`),
  reported: (name) => (name === NOTHING ? "Not reported" : `Reported as ${name}`),
  mistakes: () => "Likely label mistakes",
};

// Build the controls, and let them follow the state.
export function startFilters() {
  byId("filters").prepend(...choices().map(choiceControl));
  startSearch();
  for (const button of byId("views").children) {
    button.addEventListener("click", () => chooseView(button.value || null));
  }
  onChange(follow);
  follow(getState());
}

// Tell whether the filters of a state choose some rows of an image, and not all.
export function choosesRows(state) {
  const isOfImages = (key) => page.slices.some((slice) => slice.key === state[key] && slice.of === "images");
  return setFilters(state).some((key) => !IMAGE_FILTERS.includes(key) && !(key === "slice" && isOfImages(key)));
}

// List the keys of the filters that are set.
function setFilters(state) {
  return Object.keys(NO_FILTERS).filter((key) => state[key] !== null);
}

// Describe each drop-down list that has something to choose from.
function choices() {
  const all = { value: null, title: "All" };
  const plain = (value) => ({ value, title: value });
  const { compare } = new Intl.Collator("en", { numeric: true });
  const errors = { value: "errors", title: "FP and FN" };
  const slices = page.slices.map(({ key, field, name }) => ({ value: key, title: `${field}: ${name}` }));
  const sorts = [...SORTS].map(([value, { title }], place) => ({ value: place === 0 ? null : value, title }));
  const lists = [
    { key: "class", name: "Class", options: [all, ...[...page.classes].sort(compare).map(plain)] },
    { key: "outcome", name: "Outcome", options: [all, errors, ...OUTCOMES.map(plain)] },
    { key: "kind", name: "Kind of error", options: [all, ...KINDS.map(plain)] },
    { key: "slice", name: "Slice", options: [all, ...slices] },
    ...(page.hasBaseline ? comparisonChoices(all) : []),
    { key: "sort", name: "Sort by", options: sorts.filter(({ value }) => page.hasScores || value !== "score") },
  ];
  return lists.filter(({ options }) => options.length > 1);
}

// Describe the lists that only a comparison has.
function comparisonChoices(all) {
  const changes = [
    { value: "any", title: "Gained or lost" },
    { value: "gained", title: "Gained" },
    { value: "lost", title: "Lost" },
  ];
  const owners = [
    { value: null, title: "The model" },
    { value: "baseline", title: "The baseline" },
  ];
  return [
    { key: "change", name: "Change", options: [all, ...changes] },
    { key: "of", name: "Rows of", options: owners },
  ];
}

// Search at each key. Back then leaves the whole search, and not one letter of it.
function startSearch() {
  const field = byId("by-search");
  field.addEventListener("input", () => {
    const search = field.value.trim() || null;
    setState({ search }, { replace: search !== null && getState().search !== null });
  });
}

// Switch the view. Crops of every row would mostly be of detections below the threshold, so they start with the errors.
function chooseView(view) {
  const startsWithErrors = view === "crops" && !choosesRows(getState());
  setState(startsWithErrors ? { view, outcome: "errors" } : { view });
}

// Show the state in the search field, the view's buttons and the chips.
function follow(state) {
  const field = byId("by-search");
  if (field.value.trim() !== (state.search ?? "")) field.value = state.search ?? "";
  for (const button of byId("views").children) {
    button.setAttribute("aria-pressed", (button.value === "crops") === (state.view === "crops"));
  }

  const keys = setFilters(state);
  const chips = keys.filter((key) => !byId(`by-${key}`)).map((key) => filterChip(key, state[key]));
  if (keys.length > 0) chips.push(chip({ class: "clear" }, "Clear all filters", NO_FILTERS));
  byId("chips").replaceChildren(...chips);
}

// Make the chip that removes one filter.
function filterChip(key, value) {
  const words = CHIP_WORDS[key]?.(value) ?? `${key}: ${value}`;
  return chip({ class: "chip", "aria-label": `Remove the filter: ${words}` }, words, { [key]: null });
}

// Make a button that changes the state and so disappears. The focus then stays among the filters.
function chip(attributes, words, changes) {
  const button = html("button", { type: "button", ...attributes }, words);
  button.addEventListener("click", () => {
    setState(changes);
    (byId("chips").firstElementChild ?? byId("by-class")).focus();
  });
  return button;
}
