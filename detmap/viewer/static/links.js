// Links that change the state. They are real links, so they can be copied or opened in a new tab.

import { byId, html } from "./dom.js";
import { getState, linkTo, NO_FILTERS, setState } from "./state.js";

// Make a link that changes some keys of the state. `afterwards` is called once it has done so.
export function stateLink(changes, content, afterwards = () => {}) {
  const link = html("a", { href: linkTo(changes) }, content);
  // The rest of the state may have changed since the link was made.
  for (const type of ["pointerenter", "focus"]) {
    link.addEventListener(type, () => link.setAttribute("href", linkTo(changes)));
  }
  link.addEventListener("click", (event) => {
    const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey;
    if (!opensElsewhere) {
      event.preventDefault();
      setState(changes);
      afterwards();
    }
  });
  return link;
}

// Make a link that replaces the filters, and leads to the images that they choose.
export function imagesLink(filters, content) {
  const changes = { ...NO_FILTERS, image: null, row: null, ...filters };
  return stateLink(changes, content, changes.image === null ? goToImages : undefined);
}

// Go to the images if the page was opened by an address with filters.
export function goToLinkedImages() {
  const state = getState();
  if (state.image === null && Object.keys(NO_FILTERS).some((key) => state[key] !== null)) {
    goToImages();
  }
}

// Scroll to the images, and let the next Tab start there.
export function goToImages() {
  byId("images").focus({ preventScroll: true });
  byId("images").scrollIntoView();
}
