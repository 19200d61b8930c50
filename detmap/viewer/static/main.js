// Start each part of the page.

import { startEvaluation } from "./evaluation.js";
import { isComparison } from "./figures.js";
import { startGallery } from "./gallery.js";
import { goToLinkedImages } from "./links.js";
import { startStage } from "./stage.js";
import { startComparison } from "./versus.js";

if (isComparison) {
  startComparison();
} else {
  await startEvaluation();
}

await startGallery();

goToLinkedImages();
await startStage();
document.body.removeAttribute("aria-busy");
