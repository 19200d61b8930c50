// The tables of a comparison that follow both thresholds: gained and lost objects and errors, by class and by slice.

import { countColumn, nameColumn } from "./columns.js";
import { byId } from "./dom.js";
import { page } from "./source.js";
import { Table } from "./table.js";
import { searchableTable } from "./table_search.js";
import { followPair } from "./versus_pair.js";

const CHANGES = page.hasBaseline ? ["gained", "lost"] : [];

// Build the tables, and let them follow.
export function startCounts() {
  const classes = searchableTable(byId("class-counts"), {
    name: "counts by class",
    columns: classColumns(),
    textOf: (row) => row.name,
    hint: "A count shows its images.",
  });
  followPair((pair) => classes.setRows(classRows(pair)));
  if (page.hasBaseline && page.slices.length > 0) {
    startSliceCounts();
  }
}

// Make the columns of the objects gained and lost. Each leads to those among the objects of `filtersOf(row)`.
function changeColumns(filtersOf) {
  return CHANGES.map((change) => countColumn(change, (row) => ({ ...filtersOf(row), change })));
}

// Make the columns of the class table. Each kind of error has the baseline's count before the model's.
function classColumns() {
  const ofClass = (row) => ({ class: row.name });
  const columns = [nameColumn("class", (row) => row.name, ofClass), ...changeColumns(ofClass)];
  for (const outcome of page.hasBaseline ? ["FP", "FN"] : ["TP", "FP", "FN"]) {
    if (page.hasBaseline) {
      const column = countColumn(`base ${outcome}`, (row) => ({ ...ofClass(row), outcome, of: "baseline" }));
      columns.push({ ...column, hint: `The baseline's ${outcome}` });
    }
    columns.push(countColumn(outcome, (row) => ({ ...ofClass(row), outcome })));
  }
  return columns;
}

// List the classes that have objects or false positives, those with most objects gained and lost first.
function classRows({ sides, gained, lost }) {
  const before = sides.at(0).counts.byClass;
  const now = sides.at(-1).counts.byClass;
  const rows = page.classes.map((name, label) => ({
    name,
    gained: 0,
    lost: 0,
    TP: now.tp[label],
    FP: now.fp[label],
    FN: now.fn[label],
    "base FP": before.fp[label],
    "base FN": before.fn[label],
  }));
  for (const object of gained) {
    rows[page.objects.label[object]].gained += 1;
  }
  for (const object of lost) {
    rows[page.objects.label[object]].lost += 1;
  }
  const listed = rows.filter((row) => row.TP + row.FN + row.FP + row["base FP"] > 0);
  return listed.sort((first, second) => second.gained + second.lost - first.gained - first.lost);
}

// Add the table of the objects gained and lost in each slice, sizes among them.
function startSliceCounts() {
  const ofSlice = (row) => ({ slice: row.key });
  const columns = [nameColumn("slice", (row) => row.key, ofSlice), ...changeColumns(ofSlice)];
  const table = new Table({ name: "counts by slice", columns });
  byId("slice-counts").append(table.element);
  byId("slice-counts").hidden = false;
  byId("slices").hidden = false;

  followPair(({ gained, lost }) => {
    const [countGained, countLost] = [gained, lost].map(sliceCounter);
    table.setRows(page.slices.map((slice) => ({ key: slice.key, gained: countGained(slice), lost: countLost(slice) })));
  });
}

// Return a function that counts how many of some objects lie in a slice.
function sliceCounter(objects) {
  const { count, starts, sizes } = page.objects;
  const isChosen = new Uint8Array(count);
  for (const object of objects) {
    isChosen[object] = 1;
  }
  const countInImage = (image) => sum(isChosen.subarray(starts[image], starts[image + 1]));

  return (slice) => {
    if (slice.of === "sizes") {
      return objects.filter((object) => sizes[object] & slice.bit).length;
    }
    const countIn = slice.of === "images" ? countInImage : (object) => isChosen[object];
    return sum(Array.from(slice.members, countIn));
  };
}

// Add up some counts.
function sum(counts) {
  return counts.reduce((total, count) => total + count, 0);
}
