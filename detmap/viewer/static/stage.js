// The opened image, which the state's `image` and `row` name. stage_address.js tells how other parts open it.

import { byId, longName } from "./dom.js";
import { filteredModel } from "./selection.js";
import { frameOf } from "./shapes.js";
import { loadDetails, page, pictureUrl } from "./source.js";
import { findImage, panelsOf, rowKey } from "./stage_address.js";
import { LayerSwitches } from "./stage_layers.js";
import { Panel } from "./stage_panel.js";
import { forgetPlace, locate, step } from "./stage_steps.js";
import { View } from "./stage_view.js";
import { getState, onChange, setState } from "./state.js";

const ZOOM_STEP = 1.5;
const PAN_PIXELS = 80;
const PAN_DIRECTIONS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const TINY_PIXELS = 24; // an image that opens at a box smaller than this opens zoomed in
const SERVER_GONE = "This image could not be loaded. Is detmap browse still running?";

const dialog = byId("stage");
const view = new View(() => panels.forEach((panel) => panel.canvas.follow()));
const switches = new LayerSwitches(byId("stage-layers"), drawPanels);
const madePanels = new Map(); // each is made once, since its threshold control listens to the state for good

let panels = []; // those in sight, which is none unless an image is loaded
let activePanel = null; // the one that the keys act on
let image = -1;
let opener = null; // what had the focus before
let nLoads = 0;

// Let the state open and close images, and wait for one that the address names already.
export async function startStage() {
  const actions = {
    "stage-previous": () => go(-1),
    "stage-next": () => go(1),
    "stage-out": () => view.zoomBy(1 / ZOOM_STEP),
    "stage-in": () => view.zoomBy(ZOOM_STEP),
    "stage-fit": () => view.fit(),
    "stage-closer": zoomToChosen,
    "stage-close": requestClose,
  };
  Object.entries(actions).forEach(([id, action]) => byId(id).addEventListener("click", action));
  dialog.addEventListener("close", () => dialog.open || requestClose()); // the browser closes it on Escape
  document.addEventListener("keydown", followKey);
  onChange(followState);
  if (getState().image !== null) await open();
}

// Bring the stage up to date after a change of state.
function followState(state, changed) {
  if (state.image === null) {
    if (changed.has("image")) close();
  } else if (changed.has("image") || changed.has("model")) {
    open();
  } else if (changed.size === 1 && changed.has("row")) {
    showChoice();
  } else {
    decidePanels();
  }
}

// Close the image by way of the state.
function requestClose() {
  if (getState().image !== null) setState({ image: null, row: null });
}

// Close the dialog. The focus goes back to where it was, or to the last image's card if the user has stepped on.
function close() {
  nLoads++;
  dialog.close();
  showPanels([]);
  forgetPlace();
  const isFromOtherCard = opener?.dataset.image !== undefined && opener.dataset.image !== String(image);
  const card = document.querySelector(`[data-image="${image}"]`);
  const isOpenerFit = opener?.isConnected && opener !== document.body && !isFromOtherCard;
  (isOpenerFit ? opener : (card ?? opener))?.focus();
}

// Open the state's image. The one before stays in sight until this one is loaded.
async function open() {
  const state = getState();
  const load = ++nLoads;
  if (!dialog.open) {
    opener = document.activeElement;
    showProblem(null);
    dialog.showModal();
  }
  dialog.setAttribute("aria-busy", "true");
  const wanted = findImage(state.image);
  const loaded = await loadImage(wanted, panelsOf(state));
  if (load !== nLoads) return; // another image was asked for meanwhile

  image = wanted;
  byId("stage-title").replaceChildren(longName(page.images.names[image] ?? state.image));
  showProblem(loaded.problem);
  showPanels(loaded.details ? panelsOf(state).map(panelFor) : []);
  if (loaded.details) {
    const explainFailure = (url) => explainPicture(url, load);
    panels.forEach((panel, place) => panel.setImage(image, loaded.details[place], loaded.frame, explainFailure));
    view.reset(loaded.frame, loaded.rows.map((row) => row.box));
  }
  decidePanels();
  if (isTiny(activePanel?.chosen)) zoomToChosen();
  dialog.removeAttribute("aria-busy");
}

// Return `{details, rows, frame, problem}` of an image, with details for each panel, or only the `problem`.
async function loadImage(wanted, layout) {
  if (wanted < 0) return { problem: "The data set has no image of this name." };
  if (!page.images.isHeld[wanted]) {
    return { problem: "This report leaves this image out to stay small. detmap browse shows every image." };
  }
  try {
    const details = (await Promise.all(layout.map(({ model }) => loadDetails(model, [wanted])))).flat();
    const rows = details.flatMap(({ objects, detections }) => [...objects, ...detections]);
    const frame = frameOf(wanted, rows.map((row) => ({ row })));
    const problem = pictureUrl(wanted) === null ? (page.pictureProblem ?? "This report has no picture of it.") : null;
    return { details, rows, frame, problem };
  } catch (error) {
    return { problem: `${SERVER_GONE} (${error.message})` };
  }
}

// Show why a picture failed to load, which the server tells.
async function explainPicture(url, load) {
  const readCause = (response) => (response.ok ? "The browser cannot show this picture." : response.text());
  const cause = await fetch(url).then(readCause, () => SERVER_GONE);
  if (load === nLoads) showProblem(cause);
}

// Show a sentence on what is missing, or with null none.
function showProblem(sentence) {
  byId("stage-problem").hidden = sentence === null;
  byId("stage-problem").textContent = sentence;
}

// Return the panel for an entry of `panelsOf`.
function panelFor(entry) {
  const key = `${entry.model} ${entry.scoreKey}`;
  if (!madePanels.has(key)) {
    const panel = new Panel(entry, view, (row) => choose(panel, row));
    panel.element.addEventListener("focusin", () => (activePanel = panel));
    madePanels.set(key, panel);
  }
  return madePanels.get(key);
}

// Put some panels in sight. If they are there already they stay, and keep the focus.
function showPanels(wanted) {
  if (wanted.length === panels.length && wanted.every((panel, place) => panel === panels[place])) return;
  panels = wanted;
  activePanel = panels.find((panel) => panel.model === filteredModel(getState())) ?? panels[0] ?? null;
  byId("stage-panels").replaceChildren(...panels.map((panel) => panel.element));
}

// Decide each panel's rows at its threshold, and draw them.
function decidePanels() {
  const layout = panelsOf(getState());
  panels.forEach((panel, place) => panel.decide(getState(), layout[place].adjust));
  switches.count(panels.map((panel) => panel.marks));
  byId("stage-layers").hidden = panels.length === 0;
  drawPanels();
}

// Draw the layers that are switched on.
function drawPanels() {
  panels.forEach((panel) => panel.draw(switches));
  showChoice();
}

// Show the state's row in the panels that have it.
function showChoice() {
  for (const panel of panels) {
    panel.choose(panel.marks.find(({ row }) => keyIn(panel, row) === getState().row)?.row ?? null);
  }
  if (!activePanel?.chosen) activePanel = panels.find((panel) => panel.chosen) ?? activePanel;
  byId("stage-closer").setAttribute("aria-disabled", !activePanel?.chosen);
  const ofGallery = panels.find((panel) => panel.model === filteredModel(getState()));
  locate(image, ofGallery?.chosen?.row ?? null);
}

// Return the name of a panel's row in the address. Panels share their objects, but each has its own detections.
function keyIn(panel, row) {
  const isOfOther = row.side === "detection" && panel.model !== filteredModel(getState());
  return isOfOther ? `other-${rowKey(row)}` : rowKey(row);
}

// Choose a panel's row, or with null none. Choosing the chosen one again lets it go.
function choose(panel, row) {
  activePanel = panel;
  const key = row === null ? null : keyIn(panel, row);
  setState({ row: key === getState().row ? null : key }, { replace: true });
  if (panel.chosen) view.reveal(panel.canvas.element, row.box);
}

// Choose the row that is 1 or -1 places on in the list.
function chooseNeighbour(direction) {
  const { listed, chosen, list } = activePanel;
  const next = chosen ? listed[listed.indexOf(chosen) + direction] : listed[0];
  if (next) choose(activePanel, next.row);
  list.focus();
}

// Choose the first row that the chosen one speaks of.
function choosePartner() {
  const partner = activePanel.chosen?.related[0];
  if (partner) choose(activePanel, partner);
}

// Tell whether a mark is too small to make out. No mark is not.
function isTiny(mark) {
  if (!mark) return false;
  const [x1, y1, x2, y2] = mark.row.box;
  return Math.max(x2 - x1, y2 - y1) * view.scaleIn(activePanel.canvas.element) < TINY_PIXELS;
}

// Zoom to the chosen box, if there is one.
function zoomToChosen() {
  if (activePanel?.chosen) view.goTo(activePanel.canvas.element, activePanel.chosen.row.box);
}

// Go to the next or the previous entry of the gallery.
function go(direction) {
  step(direction).catch(() => showProblem(SERVER_GONE));
}

// Do what a key asks for. A threshold's slider and field keep their own keys.
function followKey(event) {
  if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox])")) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}

// Return what a key does, if anything.
function actionOf({ key, shiftKey }) {
  const steps = { ArrowLeft: () => go(-1), ArrowRight: () => go(1) };
  if (activePanel === null) return steps[key];
  if (shiftKey && key in PAN_DIRECTIONS) {
    return () => view.panBy(activePanel.canvas.element, PAN_DIRECTIONS[key].map((sign) => sign * PAN_PIXELS));
  }
  const actions = {
    ...steps,
    ArrowUp: () => chooseNeighbour(-1),
    ArrowDown: () => chooseNeighbour(1),
    "+": () => view.zoomBy(ZOOM_STEP),
    "=": () => view.zoomBy(ZOOM_STEP), // the same key as +, without Shift
    "-": () => view.zoomBy(1 / ZOOM_STEP),
    0: () => view.fit(),
    l: () => switches.toggleLabels(),
    p: choosePartner,
    z: zoomToChosen,
  };
  return actions[key] ?? actions[key.toLowerCase()];
}
