// Start each part of the page.

import { startChanges } from "./changes.js";
import { startEvaluation } from "./evaluation.js";
import { isComparison } from "./figures.js";
import { startGallery } from "./gallery.js";
import { goToLinkedImages } from "./links.js";

if (isComparison) {
  startChanges();
} else {
  await startEvaluation();
}

startGallery();

goToLinkedImages();
document.body.removeAttribute("aria-busy");
