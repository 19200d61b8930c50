// Start the page. This script comes last, after the constants of all the others.

// Show what only the report of one model has.
function showOneModel() {
  showErrors(data.errors);
  if (data.reliability.length > 0) {
    showReliability(data.reliability);
  }
  if (data.table.rows.length > 0) {
    showCurve(0);
  }
}

startTable();
startGallery();
if (isComparison) {
  data.changes.forEach(showChanges);
} else if (hasCurves) {
  showOneModel();
}
