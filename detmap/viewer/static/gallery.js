// The gallery: one page at a time of the images, or the crops, that the state chooses.

import { byId } from "./dom.js";
import { startDownloads } from "./downloads.js";
import { choosesRows, startFilters } from "./filters.js";
import { formatCount, formatCounted } from "./format.js";
import { cropCards, imageCards } from "./gallery_cards.js";
import { listingOf, orderedRows } from "./gallery_order.js";
import { drawLegend } from "./shapes.js";
import { page } from "./source.js";
import { setOrder } from "./stage_address.js";
import { getState, onChange } from "./state.js";

const IMAGES_A_PAGE = 24;
const CROPS_A_PAGE = 42;
const MAX_STEPS_BY_ROW = 100_000; // a longer list would slow each step
const STAGE_KEYS = ["image", "row"]; // of the state: they leave the gallery as it is

let pageIndex = 0;
let isDrawing = false;
let isOutdated = false;
let isDue = false; // a change waits while an opened image covers the gallery

// Build the gallery, and let it follow the state. The promise is kept once the first cards are there.
export function startGallery() {
  startFilters();
  startDownloads();
  startPager();
  setOrder(stepsOf);
  const changeLayers = page.hasBaseline ? ["gained", "lost"] : [];
  byId("gallery-legend").append(drawLegend([...changeLayers, "tp", "fp", "fn", "found", "ignored"]));
  byId("picture-problem").textContent = page.pictureProblem ?? "";
  onChange((state, changed) => {
    isDue ||= [...changed].some((key) => !STAGE_KEYS.includes(key));
    if (!isDue || state.image !== null) return;
    isDue = false;
    pageIndex = 0;
    refresh();
  });
  return refresh();
}

// List what next and previous step through in an opened image: the crops if they are shown, and else the images.
function stepsOf(state) {
  const { selection, entries } = listingOf(state);
  const isByRow = state.view === "crops" && selection.nRows <= MAX_STEPS_BY_ROW;
  return isByRow ? orderedRows(state, 0, selection.nRows) : entries;
}

// Draw the present state. States that pass while the details of an earlier one load, as in a drag, are skipped.
async function refresh() {
  isOutdated = true;
  if (isDrawing) return;
  isDrawing = true;
  byId("gallery").setAttribute("aria-busy", "true");
  while (isOutdated) {
    isOutdated = false;
    await draw(getState());
  }
  byId("gallery").removeAttribute("aria-busy");
  isDrawing = false;
}

// Show the count of a state's matches, and one page of them.
async function draw(state) {
  const { selection, entries } = listingOf(state);
  const isCrops = state.view === "crops";
  const size = isCrops ? CROPS_A_PAGE : IMAGES_A_PAGE;
  const nPages = Math.max(1, Math.ceil((isCrops ? selection.nRows : entries.length) / size));
  pageIndex = Math.min(Math.max(pageIndex, 0), nPages - 1);
  const start = pageIndex * size;
  byId("image-count").textContent = describeMatches(selection, state);
  showPager(nPages);

  let cards = [];
  try {
    if (isCrops) cards = await cropCards(orderedRows(state, start, start + size), selection, state);
    else cards = await imageCards(entries.slice(start, start + size), selection, state);
  } catch (error) {
    if (!page.isServed) throw error;
    byId("image-count").append(` They cannot be loaded (${error.message}). Check that detmap browse still runs.`);
  }
  byId("gallery").classList.toggle("crops", isCrops);
  const focusedImage = byId("gallery").contains(document.activeElement) ? document.activeElement.dataset.image : null;
  byId("gallery").replaceChildren(...cards);
  if (focusedImage) byId("gallery").querySelector(`[data-image="${focusedImage}"]`)?.focus({ preventScroll: true });
}

// Say how many rows and images match, and how many a report has left out.
function describeMatches({ nRows, images, nLeftOut, isLeftOutExact }, state) {
  const shown = `${formatCounted(nRows, "row")} in ${formatCounted(images.length, "image")}`;
  if (page.images.nLeftOut === 0) {
    return images.length === 0 ? "Nothing matches these filters." : `${shown} ${nRows === 1 ? "matches" : "match"}.`;
  }
  const held = `It holds ${formatCount(page.images.nHeld)} of the ${formatCounted(page.images.count, "image")}`;
  const isComplete = nLeftOut === 0 && isLeftOutExact && choosesRows(state);
  if (isComplete) return `${shown} ${nRows === 1 ? "matches" : "match"}, and this report leaves none of them out.`;
  const all = formatCounted(nRows + nLeftOut, "matching row");
  const leftOut = isLeftOutExact ? formatCount(nLeftOut) : "the others";
  return (
    `Of ${isLeftOutExact ? all : `at least ${all}`}, this report shows ${shown} and leaves out ${leftOut}. ` +
    `${held}; detmap browse shows them all.`
  );
}

// Let the pager's buttons and its field turn the page.
function startPager() {
  const turnTo = (index) => {
    pageIndex = index;
    refresh();
    byId("image-count").scrollIntoView({ block: "nearest" });
  };
  const field = byId("page-number");
  byId("previous-page").addEventListener("click", () => turnTo(pageIndex - 1));
  byId("next-page").addEventListener("click", () => turnTo(pageIndex + 1));
  field.addEventListener("change", () => turnTo(Math.round(field.valueAsNumber || 1) - 1));
}

// Show which page this is. A button that leads nowhere stays focusable, so that the keyboard keeps its place.
function showPager(nPages) {
  byId("pager").hidden = nPages === 1;
  byId("page-number").max = nPages;
  byId("page-number").value = pageIndex + 1;
  byId("page-count").textContent = formatCount(nPages);
  byId("previous-page").setAttribute("aria-disabled", pageIndex === 0);
  byId("next-page").setAttribute("aria-disabled", pageIndex === nPages - 1);
}
