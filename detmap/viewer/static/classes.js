// The table of one model's classes, which chooses the class whose curve is shown.

import { countColumn, figureColumn, nameColumn, outcomeColumns, rateColumns } from "./columns.js";
import { showClassCurve } from "./curves.js";
import { byId } from "./dom.js";
import { figures } from "./figures.js";
import { classNames, followThreshold, model } from "./point.js";
import { page } from "./source.js";
import { getState, onChange } from "./state.js";
import { searchableTable } from "./table_search.js";
import { formatRoundedDown, thresholdLink } from "./threshold.js";

// Build the table, and let it follow the threshold.
export function startClasses() {
  const { table, setRows } = searchableTable(byId("classes"), {
    name: "classes",
    columns: page.hasScores ? scoredColumns() : unscoredColumns(),
    textOf: (row) => row.name,
    onChoose: page.hasScores ? (row) => choose(row.label) : null,
    hint: page.hasScores ? "A row shows its curve, and a count its images." : "A count shows its images.",
  });
  let chosenLabel = null;

  // Highlight a class, and show its curve.
  function choose(label) {
    if (page.hasScores && label !== chosenLabel && label >= 0) {
      chosenLabel = label;
      table.highlight((row) => row.label === label);
      showClassCurve(label);
    }
  }

  followThreshold((point) => setRows(listedRows(point)));
  choose(table.rows[0]?.label ?? -1);
  choose(classNames.indexOf(getState().class));
  onChange((state, changed) => {
    if (changed.has("class")) {
      choose(classNames.indexOf(state.class));
    }
  });
}

// List the classes that have anything to show: objects, or false positives at this threshold.
function listedRows(point) {
  const rows = point.byClass.map((tally, label) => ({
    label,
    name: classNames[label],
    objects: tally.TP + tally.FN,
    ...figures.classes[label],
    ...tally,
  }));
  return rows.filter((row) => row.objects > 0 || row.FP > 0);
}

// Return the filter that chooses a row's class.
function ofClass(row) {
  return { class: row.name };
}

// Return the threshold at which a row's class is counted, in a run that had one for each class.
function appliedScore(row) {
  const { score } = getState();
  return score === null ? model.classThresholds[row.label] : model.snap(score);
}

// Return the columns of a model that has scores.
function scoredColumns() {
  const columns = [nameColumn("class", (row) => row.name), countColumn("objects", ofClass), figureColumn("AP")];
  if (figures.operating_ap_name !== null) {
    columns.push({ title: figures.operating_ap_name, value: (row) => row.operating_ap });
  }
  if (model.classThresholds !== null) {
    columns.push({ title: "score", value: appliedScore, format: formatRoundedDown });
  }
  const bestScore = {
    title: "best at",
    hint: "The score threshold of the class's best F1",
    value: (row) => row.goals[0]?.score ?? null,
    format: (score) => thresholdLink(model, score),
  };
  return [...columns, ...outcomeColumns(ofClass), ...rateColumns(), bestScore];
}

// Return the columns of a model that has no scores.
function unscoredColumns() {
  const name = nameColumn("class", (row) => row.name, ofClass);
  return [name, countColumn("objects"), ...outcomeColumns(ofClass), ...rateColumns(), figureColumn("mean_iou")];
}
