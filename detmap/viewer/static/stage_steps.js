// Step from an opened image to the next or the previous entry of the gallery.

import { byId } from "./dom.js";
import { formatCount } from "./format.js";
import { filteredModel } from "./selection.js";
import { loadDetails } from "./source.js";
import { addressOf, orderOf } from "./stage_address.js";
import { getState, setState } from "./state.js";

let entries = [];
let place = -1; // of the opened image among the entries, or -1 if it is not one of them

// Find an opened image, and its chosen row or null, among the gallery's entries, and show its place.
export function locate(image, row) {
  const present = orderOf(getState());
  let found = row ? present.findIndex(({ side, index }) => side === row.side && index === row.index) : -1;
  if (found < 0 && present[place]?.image === image) found = place;
  if (found < 0) found = present.findIndex((entry) => entry.image === image);

  // A threshold that moves may take the image out of the gallery. The steps then go on from where it was.
  if (found >= 0 || entries[place]?.image !== image) {
    entries = present;
    place = found;
  }
  byId("stage-place").textContent = place < 0 ? "" : `${formatCount(place + 1)} of ${formatCount(entries.length)}`;
  byId("stage-previous").setAttribute("aria-disabled", place <= 0);
  byId("stage-next").setAttribute("aria-disabled", place >= entries.length - 1);
}

// Forget the entries, once the image is closed.
export function forgetPlace() {
  entries = [];
  place = -1;
}

// Open the entry that is 1 or -1 places on, if there is one. Back still closes the image, however many were seen.
export async function step(direction) {
  const entry = entries[place + direction];
  if (!entry) return;
  place += direction;
  let row = null;
  if (entry.side) {
    const [details] = await loadDetails(filteredModel(getState()), [entry.image]);
    if (entries[place] !== entry) return; // the user has gone on meanwhile
    row = details[`${entry.side}s`].find(({ index }) => index === entry.index);
  }
  setState(addressOf(entry.image, row), { replace: true });
}
