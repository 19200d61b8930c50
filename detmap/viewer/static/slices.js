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
function showSlices({ field, slices, note }, byLevel) {
  const table = new Table({ name: `slices by ${field}`, columns: columnsOf(field, slices, byLevel !== null) });
  const panel = html("div", { class: "panel whole-width slices" }, html("h3", {}, `Slices by ${field}`), table.element);
  if (note !== null) {
    panel.append(html("p", {}, note));
  }
  if (byLevel === null && page.hasScores) {
    panel.append(html("p", {}, `These stay at the run's own threshold (${describeOwnThreshold(model)}).`));
  }
  byId("wrong").append(panel);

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
function columnsOf(field, slices, isFollowing) {
  const filtersOf = (row) => ({ slice: `${field}=${row.name}`, ...(isFollowing ? {} : { score: null }) });
  const columns = [nameColumn(field, (row) => row.name, filtersOf)];
  if (slices[0].images !== undefined) {
    columns.push(countColumn("images"));
  }
  columns.push(countColumn("objects"));
  if (page.hasScores) {
    columns.push(figureColumn("mAP"));
  }
  return [...columns, ...outcomeColumns(filtersOf), ...rateColumns(), figureColumn("FP/image")];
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
