// Start each part of the page.

import { showChanges, showErrors, showReliability } from "./charts.js";
import { showCurve, startTable } from "./classes.js";
import { figures, hasCurves, isComparison } from "./figures.js";
import { startGallery } from "./gallery.js";

// Show what only the report of one model has.
function showOneModel() {
  showErrors(figures.errors);
  if (figures.reliability.length > 0) {
    showReliability(figures.reliability);
  }
  if (figures.table.rows.length > 0) {
    showCurve(0);
  }
}

startTable();
if (isComparison) {
  figures.changes.forEach(showChanges);
} else if (hasCurves) {
  showOneModel();
}

startGallery();

document.body.removeAttribute("aria-busy");
