// How other parts of the page open an image, and tell the stage what to step through and which models to show.

import { modelOf, select } from "./selection.js";
import { page } from "./source.js";

// Each image's name in the address. Where names repeat, the id tells them apart.
const imageKeys = nameImages();

let listEntries = (state) => select(state).images;
let listPanels = (state) => [{ model: modelOf(state), scoreKey: "score" }];

// Return the changes of state that open an image, with one row chosen or none. A row needs only `side` and `row`.
export function addressOf(image, row = null) {
  return { image: imageKeys[image], row: row ? rowKey(row) : null };
}

// Return a row's name in the address, as in "detection-7". The number is its position in the input.
export function rowKey({ side, row }) {
  return `${side}-${row}`;
}

// Return the position of the image that an address names, by its name or else its id, or -1 if there is none.
export function findImage(key) {
  const named = imageKeys.indexOf(key);
  return named >= 0 ? named : page.images.ids.indexOf(key);
}

// Set what next and previous step through. `list(state)` gives `{image}` for each entry, or `{image, side, index}`
// for an entry that is one row.
export function setOrder(list) {
  listEntries = list;
}

// Return the entries that next and previous step through.
export function orderOf(state) {
  return listEntries(state);
}

// Set the panels of an opened image. `list(state)` gives `{model, scoreKey, adjust}` for each. `scoreKey` names its
// threshold in the state, and the optional `adjust(marks, image)` returns the marks to draw, as with other layers.
export function setPanels(list) {
  listPanels = list;
}

// Return the panels of an opened image.
export function panelsOf(state) {
  return listPanels(state);
}

// Give each image a name that no other has.
function nameImages() {
  const { names, ids } = page.images;
  const uses = new Map();
  names.forEach((name) => uses.set(name, (uses.get(name) ?? 0) + 1));
  return names.map((name, image) => (uses.get(name) > 1 ? `${name}#${ids[image]}` : name));
}
