// Put the chosen images, and the chosen rows, in the order in which the gallery lists them.

import { firstAtOrAbove, FN, FP, models } from "./ledger.js";
import { select } from "./selection.js";
import { page } from "./source.js";
import { changeMeter } from "./versus_panels.js";

const UNRELATED_KEYS = ["view", "image", "row"]; // of the state: they change neither the choice nor its order

const MOST_CHANGED = { title: "Most changed", compare: byMost((entry) => entry.nFiltered, (entry) => entry.nChanges) };

// The ways to sort, by their value in the address. Each compares two entries, and goes by their chosen rows first.
// The first is the usual one.
export const SORTS = new Map([
  ...(page.hasBaseline ? [["changes", MOST_CHANGED]] : []),
  ["errors", { title: "Most errors", compare: byMost(nErrors, nRows, nAllErrors) }],
  ["FP", { title: "Most false positives", compare: byMost((entry) => entry.nFp, nRows, nAllErrors) }],
  ["FN", { title: "Most false negatives", compare: byMost((entry) => entry.nFn, nRows, nAllErrors) }],
  ["score", { title: "Highest score", compare: byMost((entry) => entry.topLevel) }],
  ["name", { title: "Name", compare: (first, second) => nameRank(first.image) - nameRank(second.image) }],
]);

let latest = { key: null, listing: null };
let nameRanks = null;

// Return the sort that a state asks for, or else the usual one.
export function sortOf(state) {
  return SORTS.has(state.sort) ? state.sort : SORTS.keys().next().value;
}

// Return `{selection, entries}`: what `select` answers, and its images in order. Callers must not change it.
//
// An entry has the `image`, `chosen` (the selection's entry), and of its chosen rows `nFp`, `nFn` and `topLevel`.
// In a comparison it also has `nChanges`, and `nFiltered`: its chosen rows if a filter is about rows, and else 0.
export function listingOf(state) {
  const key = JSON.stringify(Object.entries(state).filter(([name]) => !UNRELATED_KEYS.includes(name)));
  if (key !== latest.key) {
    const selection = select(state);
    const entries = selection.images.map((chosen) => describe(chosen, selection));
    if (page.hasBaseline) addChanges(entries, selection, state);
    entries.sort(SORTS.get(sortOf(state)).compare);
    latest = { key, listing: { selection, entries } };
  }
  return latest.listing;
}

// Return the positions of the chosen images, in the gallery's order.
export function orderedImages(state) {
  return listingOf(state).entries.map(({ image }) => image);
}

// Return `{image, side, index}` for the chosen rows from place `start` up to `end` of the grid of crops.
export function orderedRows(state, start, end) {
  const listing = listingOf(state);
  return sortOf(state) === "score" ? rowsByScore(listing.selection, start, end) : rowsByImage(listing, start, end);
}

// Count what the sorts go by in one image. Its detections go by falling score, so most of them need no look.
function describe(chosen, { model, counts }) {
  const { level } = models[model].detections;
  const { image, objects, detections } = chosen;
  const entry = { image, chosen, nFp: 0, nFn: 0, topLevel: detections.length > 0 ? level[detections[0]] : -1 };
  const shownEnd = counts.detections.shownEnds[image];
  for (let place = 0; place < detections.length && detections[place] < shownEnd; place++) {
    if (counts.detections.outcome[detections[place]] === FP) entry.nFp++;
  }
  for (let place = 0; place < objects.length; place++) {
    if (counts.objects.outcome[objects[place]] === FN) entry.nFn++;
  }
  return entry;
}

// Count what a comparison's own sort goes by.
function addChanges(entries, { isAboutRows }, state) {
  const changeIn = changeMeter(state);
  for (const entry of entries) {
    const { gained, lost, fpChange } = changeIn(entry.image);
    entry.nChanges = gained + lost + Math.abs(fpChange);
    entry.nFiltered = isAboutRows ? nRows(entry) : 0;
  }
}

// Count the errors among an entry's chosen rows.
function nErrors(entry) {
  return entry.nFp + entry.nFn;
}

// Count an entry's chosen rows.
function nRows({ chosen }) {
  return chosen.nRows;
}

// Count all errors of an entry's image.
function nAllErrors({ chosen }) {
  return chosen.fp + chosen.fn;
}

// Return a comparison that puts the larger count first. Each further count settles the ties of those before it.
function byMost(...counters) {
  return (first, second) => {
    for (const count of counters) {
      const difference = count(second) - count(first);
      if (difference !== 0) return difference;
    }
    return 0;
  };
}

// Return an image's place among all by name, where frame9 comes before frame10.
function nameRank(image) {
  if (nameRanks === null) {
    const { names } = page.images;
    const { compare } = new Intl.Collator("en", { numeric: true });
    const sorted = [...names.keys()].sort((first, second) => compare(names[first], names[second]));
    nameRanks = new Int32Array(names.length);
    sorted.forEach((position, rank) => (nameRanks[position] = rank));
  }
  return nameRanks[image];
}

// List some rows image by image, with each image's objects before its detections.
function rowsByImage({ entries }, start, end) {
  const rows = [];
  let place = 0; // that of the image's first row
  for (const { image, chosen } of entries) {
    if (place >= end) break;
    if (place + chosen.nRows > start) {
      const objects = Array.from(chosen.objects, (index) => ({ image, side: "object", index }));
      const detections = Array.from(chosen.detections, (index) => ({ image, side: "detection", index }));
      rows.push(...[...objects, ...detections].slice(Math.max(start - place, 0), end - place));
    }
    place += chosen.nRows;
  }
  return rows;
}

// List some rows: the detections by falling score, and then the objects, which have none.
function rowsByScore({ model, objects, detections }, start, end) {
  const { level, starts } = models[model].detections;
  const sorted = byFallingLevel(detections, level, models[model].stops.length);
  const someDetections = sorted.subarray(start, end);
  const someObjects = objects.subarray(Math.max(start - sorted.length, 0), Math.max(end - sorted.length, 0));
  return [
    ...Array.from(someDetections, (index) => ({ image: imageOf(index, starts), side: "detection", index })),
    ...Array.from(someObjects, (index) => ({ image: imageOf(index, page.objects.starts), side: "object", index })),
  ];
}

// Sort detections by counting, since there may be millions, and few levels.
function byFallingLevel(detections, level, topLevel) {
  const places = new Int32Array(topLevel + 2); // by distance from the top level
  for (let place = 0; place < detections.length; place++) places[topLevel - level[detections[place]] + 1]++;
  for (let distance = 1; distance < places.length; distance++) places[distance] += places[distance - 1];
  const sorted = new Int32Array(detections.length);
  for (let place = 0; place < detections.length; place++) {
    sorted[places[topLevel - level[detections[place]]]++] = detections[place];
  }
  return sorted;
}

// Find the image of a row, given where each image's rows start.
function imageOf(index, starts) {
  return firstAtOrAbove(starts, index + 1) - 1;
}
