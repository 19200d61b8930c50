// Choose the rows that the filters stand for. They are those that the same filters would leave of --outcomes.

import { BACKGROUND, FN, FP, KINDS, models, NONE, OUTCOMES, TP } from "./ledger.js";
import { page } from "./source.js";
import { NO_FILTERS, NOTHING } from "./state.js";

const UNKNOWN = -2; // the code of a name that the page does not know, which no row has
const ERRORS = "errors"; // an outcome that stands for both FP and FN

// What happens to an object that only the compared model finds, and to one that only the baseline finds.
export const GAINED = 1;
export const LOST = -1;

let latestChanges = {}; // several parts of the page ask for the same ones
let latestRows = { key: null, sides: null };

// Return the position of the model that the state is about: the only one, or the one compared with the baseline.
export function modelOf(state) {
  const first = page.hasBaseline ? 1 : 0;
  const named = page.models.findIndex(({ name }, model) => model >= first && name === state.model);
  return Math.max(named, first);
}

// Return the models that a card or the opened image shows, from left to right.
export function shownModels(state) {
  return page.hasBaseline ? [0, modelOf(state)] : [modelOf(state)];
}

// Return the model whose rows the filters choose.
export function filteredModel(state) {
  return page.hasBaseline && state.of === "baseline" ? 0 : modelOf(state);
}

// Return GAINED, LOST or 0 for each object, with the baseline and the compared model each at its own threshold.
// Callers must not change the answer.
export function changesOf(state) {
  if (!page.hasBaseline) return new Int8Array(page.objects.count);
  const [before, now] = shownModels(state).map((model) => models[model].at(thresholdOf(state, model)).objects.outcome);
  if (before !== latestChanges.before || now !== latestChanges.now) {
    latestChanges = { before, now, changes: compareOutcomes(before, now) };
  }
  return latestChanges.changes;
}

// Return GAINED, LOST or 0 for each object, given its outcome under the baseline and under the compared model.
function compareOutcomes(before, now) {
  const changes = new Int8Array(before.length);
  for (let index = 0; index < changes.length; index++) {
    if (before[index] === FN && now[index] === TP) changes[index] = GAINED;
    if (before[index] === TP && now[index] === FN) changes[index] = LOST;
  }
  return changes;
}

// Return a model's threshold in a state, or null for the run's own. A model beside a baseline has `score2`.
export function thresholdOf(state, model = modelOf(state)) {
  return (page.hasBaseline && model > 0 ? state.score2 : state.score) ?? null;
}

// Choose one model's rows at its threshold. A row must pass every filter of the state:
// - `class`, `outcome` (also "errors") and `kind` go by the columns class, outcome and operating_error.
// - `truth` and `reported` choose both sides of a confusion cell. One alone chooses its row or column of the matrix.
// - `slice` goes by the slice's column. For a size it goes by the area, which for a matched detection is its object's.
// - `mistakes` chooses the detections that the result lists as likely label mistakes.
// - `change` ("gained", "lost" or "any") chooses the objects that only one of the model and the baseline finds.
// - `search` chooses the images whose name holds it, in any letter case, or whose id it is.
//
// The answer has:
// - `model`, and `counts`, which is its `at(threshold)`.
// - `objects` and `detections`: the rising indices of the chosen rows in the images that are held; `nRows` of them.
// - `images`: `{image, nRows, tp, fp, fn, objects, detections}` for each held image with chosen rows, by position. The
//   counts are of all its rows, and the last two are its chosen indices. Images without rows are there too, unless a
//   filter is about rows, which `isAboutRows` tells.
// - `nLeftOut`: the chosen rows in images that a report has left out. Unless `isLeftOutExact`, there may be more.
export function select(state, model = filteredModel(state)) {
  const counts = models[model].at(thresholdOf(state, model));
  const filters = readFilters(state);
  const isWanted = wantedImages(state, filters.slice);
  const key = keyOfRows(state, filters, model);
  if (key !== latestRows.key) {
    const objects = chooseRows(page.objects, objectTests(filters, state, model, counts), isWanted);
    const searched = detectionsToSearch(filters, model, counts);
    const detections = chooseRows(searched, detectionTests(filters, model, counts), isWanted);
    latestRows = { key, sides: { objects, detections } };
  }
  const { objects, detections } = latestRows.sides;

  const isAboutRows = ["label", "outcome", "kind", "truth", "reported", "change", "rowSlice"].some(
    (name) => filters[name] !== null,
  );
  const images = [];
  for (let image = 0; image < page.images.count; image++) {
    if (!page.images.isHeld[image] || !isWanted[image]) continue;
    const nRows = objects.countIn(image) + detections.countIn(image);
    if (nRows === 0 && (isAboutRows || filters.isMistake)) continue;
    images.push(new ChosenImage(image, nRows, counts.byImage, { objects, detections }));
  }

  const tallied = countTallied(filters, counts.tallied, Boolean(state.search));
  return {
    model,
    counts,
    objects: objects.indices,
    detections: detections.indices,
    nRows: objects.indices.length + detections.indices.length,
    images,
    nLeftOut: objects.nLeftOut + detections.nLeftOut + tallied.count,
    isLeftOutExact: tallied.isExact,
    isAboutRows,
  };
}

// Name all that the chosen rows depend on. Unless a filter is about outcomes, a moving threshold leaves millions alone.
function keyOfRows(state, filters, model) {
  const isAboutOutcomes = ["outcome", "kind", "truth", "reported", "change"].some((name) => filters[name] !== null);
  const thresholds = isAboutOutcomes ? [state.score, state.score2, state.model] : null;
  return JSON.stringify([model, Object.keys(NO_FILTERS).map((name) => state[name]), thresholds]);
}

// An entry of `select`'s images. Its lists of rows are cut only when they are read, as there may be very many entries.
class ChosenImage {
  #sides;

  constructor(image, nRows, byImage, sides) {
    this.image = image;
    this.nRows = nRows;
    this.tp = byImage.tp[image];
    this.fp = byImage.fp[image];
    this.fn = byImage.fn[image];
    this.#sides = sides;
  }

  // The indices of its chosen objects.
  get objects() {
    return this.#sides.objects.indicesIn(this.image);
  }

  // The indices of its chosen detections.
  get detections() {
    return this.#sides.detections.indicesIn(this.image);
  }
}

// Turn the names in a state into codes. A filter that is not set is null.
function readFilters(state) {
  const cellSide = (name) => (name === NOTHING ? BACKGROUND : codeOf(name, page.classes));
  let slice = null;
  if (state.slice) slice = page.slices.find(({ key }) => key === state.slice) ?? { of: "images", members: [] };
  return {
    label: codeOf(state.class, page.classes),
    outcome: state.outcome === ERRORS ? ERRORS : codeOf(state.outcome, OUTCOMES),
    kind: codeOf(state.kind, KINDS),
    truth: cellSide(state.truth),
    reported: cellSide(state.reported),
    slice,
    rowSlice: slice?.of === "images" ? null : slice,
    isMistake: Boolean(state.mistakes),
    change: state.change ?? null,
  };
}

// Return a name's position in a list, UNKNOWN if it is not there, or null if there is no name.
function codeOf(name, names) {
  if (name === null || name === undefined) return null;
  return names.includes(name) ? names.indexOf(name) : UNKNOWN;
}

// Mark the members of a set among so many things.
function markMembers(members, count) {
  const isMember = new Uint8Array(count);
  for (const member of members) isMember[member] = 1;
  return isMember;
}

// Mark the images that the search and a slice of images leave.
function wantedImages({ search }, slice) {
  const { count, names, ids } = page.images;
  const isWanted = slice?.of === "images" ? markMembers(slice.members, count) : new Uint8Array(count).fill(1);
  if (!search) return isWanted;
  const fold = (text) => text.normalize("NFC").toLowerCase();
  const sought = fold(search.trim());
  return isWanted.map((isIn, image) => isIn && (fold(names[image]).includes(sought) || fold(ids[image]) === sought));
}

// List the tests of class, outcome and kind, for any rows that have those columns. A test takes a row's index.
function columnTests(filters, label, { outcome, kind }) {
  const tests = [];
  if (filters.kind !== null) tests.push((index) => kind[index] === filters.kind);
  if (filters.outcome === ERRORS) tests.push((index) => outcome[index] === FP || outcome[index] === FN);
  else if (filters.outcome !== null) tests.push((index) => outcome[index] === filters.outcome);
  if (filters.label !== null) tests.push((index) => label[index] === filters.label);
  return tests;
}

// List the tests of a confusion cell. `own` and `other` are the wanted labels of this side and of the other one.
function cellTests({ own, other }, label, { outcome, mixUp }, otherLabel) {
  if (own === null && other === null) return [];
  const tests = [(index) => outcome[index] <= FN];
  if (own !== null) tests.push((index) => label[index] === own);
  if (other !== null) {
    tests.push((index) => {
      if (outcome[index] === TP) return label[index] === other;
      const partner = mixUp ? mixUp[index] : NONE;
      return (partner === NONE ? BACKGROUND : otherLabel[partner]) === other;
    });
  }
  return tests;
}

// Return the test of whether an object is in a slice of objects or of sizes.
function objectSliceTest(slice) {
  if (slice.of === "sizes") return (index) => (page.objects.sizes[index] & slice.bit) !== 0;
  const isMember = markMembers(slice.members, page.objects.count);
  return (index) => isMember[index] === 1;
}

// List the tests that an object must pass.
function objectTests(filters, state, model, counts) {
  if (filters.isMistake) return [() => false];
  const { label } = page.objects;
  const cell = { own: filters.truth, other: filters.reported };
  const tests = columnTests(filters, label, counts.objects);
  tests.push(...cellTests(cell, label, counts.objects, models[model].detections.label));
  if (filters.rowSlice) tests.push(objectSliceTest(filters.rowSlice));
  if (filters.change !== null) tests.push(changeTest(state));
  return tests;
}

// Return the test of whether the compared model gains or loses an object, with each model at its own threshold.
function changeTest(state) {
  const changes = changesOf(state);
  const wanted = new Map([["gained", [GAINED]], ["lost", [LOST]], ["any", [GAINED, LOST]]]).get(state.change) ?? [];
  return (index) => wanted.includes(changes[index]);
}

// Return the range of detections to look at in each image. Most are below the score, which most filters rule out.
function detectionsToSearch(filters, model, counts) {
  const { count, starts } = models[model].detections;
  const isAboutShown = [TP, FP, FN, ERRORS].includes(filters.outcome);
  const isAboutErrorOrCell = filters.kind !== null || filters.truth !== null || filters.reported !== null;
  if (!isAboutShown && !isAboutErrorOrCell) return { count, starts };
  return { count, starts, ends: counts.detections.shownEnds };
}

// List the tests that a listed detection must pass.
function detectionTests(filters, model, counts) {
  if (filters.change !== null) return [() => false];
  const { count, label, partner, sizes } = models[model].detections;
  const cell = { own: filters.reported, other: filters.truth };
  const tests = columnTests(filters, label, counts.detections);
  tests.push(...cellTests(cell, label, counts.detections, page.objects.label));
  if (filters.isMistake) {
    const isMistake = markMembers(models[model].mistakes.map(({ detection }) => detection), count);
    tests.unshift((index) => isMistake[index] === 1);
  }
  if (filters.rowSlice) {
    const hasObject = objectSliceTest(filters.rowSlice);
    const bit = filters.rowSlice.bit ?? 0;
    tests.push((index) => (partner[index] === NONE ? (sizes[index] & bit) !== 0 : hasObject(partner[index])));
  }
  return tests;
}

// Count the chosen detections that a report has only tallied. Their images and sizes are not known.
function countTallied(filters, tallied, isSearching) {
  const isNone = filters.isMistake || filters.change !== null;
  const tests = columnTests(filters, tallied.label, tallied);
  tests.push(...cellTests({ own: filters.reported, other: filters.truth }, tallied.label, tallied));
  let count = 0;
  for (let index = 0; !isNone && index < tallied.count.length; index++) {
    if (passes(tests, index)) count += tallied.count[index];
  }
  if (filters.slice || isSearching) return { count: 0, isExact: count === 0 };
  return { count, isExact: true };
}

// Tell whether a row passes every test.
function passes(tests, index) {
  for (let test = 0; test < tests.length; test++) {
    if (!tests[test](index)) return false;
  }
  return true;
}

// Go through one side's rows in the wanted images, and keep those of held images that pass the tests.
function chooseRows({ count, starts, ends = starts.subarray(1) }, tests, isWanted) {
  const chosen = new Int32Array(count);
  const bounds = new Int32Array(starts.length); // where each image's rows start in `chosen`
  let nChosen = 0;
  let nLeftOut = 0;
  for (let image = 0; image < isWanted.length; image++) {
    const end = isWanted[image] ? ends[image] : 0;
    const isHeld = page.images.isHeld[image];
    for (let index = starts[image]; index < end; index++) {
      if (!passes(tests, index)) continue;
      if (isHeld) chosen[nChosen++] = index;
      else nLeftOut++;
    }
    bounds[image + 1] = nChosen;
  }
  return {
    indices: chosen.subarray(0, nChosen),
    nLeftOut,
    countIn: (image) => bounds[image + 1] - bounds[image],
    indicesIn: (image) => chosen.subarray(bounds[image], bounds[image + 1]),
  };
}
