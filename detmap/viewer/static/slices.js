// One table for each way in which the data was sliced.

import { countColumn, figureColumn, nameColumn, outcomeColumns, rateColumns } from "./columns.js";
import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { followThreshold, model, tally } from "./point.js";
import { page } from "./source.js";
import { getState } from "./state.js";
import { Table } from "./table.js";
import { describeOwnThreshold } from "./threshold.js";
import { unpack } from "./unpack.js";

// Add a panel for each SliceTable, as viewer/slice_tables.py declares it.
export async function startSlices() {
  for (const sliced of figures.slices) {
    showSlices(sliced, sliced.by_level === null ? null : await unpack(sliced.by_level));
  }
}

// Add the panel of one field. It follows the threshold if there are counts by level.
function showSlices(sliced, byLevel) {
  const { field, slices, note } = sliced;
  const table = new Table({ name: `slices by ${field}`, columns: columnsOf(sliced, byLevel !== null) });
  const panel = html("div", { class: "panel" }, html("h3", {}, `By ${field}`), table.element);
  if (note !== null) {
    panel.append(html("p", {}, note));
  }
  if (byLevel === null && page.hasScores) {
    panel.append(html("p", {}, `These stay at the run's own threshold (${describeOwnThreshold(model)}).`));
  }
  byId("slices").append(panel);

  followThreshold(() => {
    const { score } = getState();
    const rows = slices.map((slice, place) => {
      const isAsRun = score === null || byLevel === null;
      const { TP, FP } = isAsRun ? slice : countsAt(model.snap(score), byLevel, place);
      return { ...slice, mAP: slice.metrics.mAP, ...tally(TP, FP, slice.objects - TP, slice.images) };
    });
    table.setRows(rows);
  });
}

// Return the columns of a field's table. The links of one that does not follow the threshold go back to the run's own.
function columnsOf({ field, slices, is_by_attribute: isByAttribute }, isFollowing) {
  const threshold = isFollowing ? {} : { score: null };
  const filtersOf = (row) => ({ slice: `${field}=${row.name}`, ...threshold });
  const columns = [nameColumn(field, (row) => row.name, filtersOf)];
  if (slices[0].images !== undefined) {
    columns.push(countColumn("images"));
  }
  columns.push(countColumn("objects"));
  if (page.hasScores) {
    columns.push(figureColumn("mAP"));
  }
  const [tp, fp, fn] = outcomeColumns(filtersOf);
  if (isByAttribute) { // a false positive has no attribute, so each slice bears all of them
    fp.link = () => ({ outcome: "FP", ...threshold });
  }
  return [...columns, tp, fp, fn, ...rateColumns(), figureColumn("FP/image")];
}

// Count the true and the false positives of the slice at a place, down to a threshold.
function countsAt(threshold, { tp, fp }, place) {
  const first = place * model.stops.length;
  const counts = { TP: 0, FP: 0 };
  for (let stop = model.stops.length - 1; stop >= 0 && model.stops[stop] >= threshold; stop--) {
    counts.TP += tp[first + stop];
    counts.FP += fp[first + stop];
  }
  return counts;
}
