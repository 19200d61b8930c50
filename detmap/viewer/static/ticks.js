// The images that the user has ticked, to narrow a download. A tick outlasts a change of filter or page.

import { html } from "./dom.js";
import { page } from "./source.js";

const ticked = new Set();
const listeners = [];

// Return those of some images that are ticked.
export function tickedAmong(images) {
  return images.filter((image) => ticked.has(image));
}

// Count all ticks, also those on images that the filters hide.
export function countTicks() {
  return ticked.size;
}

// Call `listener()` after each change of the ticks.
export function onTick(listener) {
  listeners.push(listener);
}

// Remove every tick.
export function clearTicks() {
  ticked.clear();
  showTicks();
}

// Make the box that ticks an image.
export function tickBox(image) {
  const label = `Tick ${page.images.names[image]} for a download`;
  const box = html("input", { type: "checkbox", "aria-label": label, "data-tick": image });
  box.checked = ticked.has(image);
  box.addEventListener("change", () => {
    if (box.checked) ticked.add(image);
    else ticked.delete(image);
    showTicks();
  });
  return html("label", { class: "tick" }, box);
}

// Update every box, since several crops may be of one image, and tell the listeners.
function showTicks() {
  for (const box of document.querySelectorAll("[data-tick]")) box.checked = ticked.has(Number(box.dataset.tick));
  listeners.forEach((listener) => listener());
}
