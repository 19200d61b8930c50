// The gallery of images with their shapes, its filters, and the large view of one image.
// Cards, panels and shapes are as viewer/gallery.py declares them.

import { byId, html, svg } from "./dom.js";
import { figures } from "./figures.js";
import { onChange } from "./state.js";

const CARDS_AT_FIRST = 12; // three or four rows

// In the order of the legend. A status is also the name of the class that colours its shapes.
const STATUS_NAMES = {
  tp: "hit",
  fp: "false positive",
  fn: "miss",
  ignored: "ignored",
  gained: "gained",
  lost: "lost",
};

const LABELS_ACROSS = 48; // the longer side of an image is this many times the height of a label

// Fill the filters and the legend, connect the buttons, and show the first cards.
export function startGallery() {
  const shapes = figures.cards.flatMap(shapesOf);
  const filterable = shapes.filter((shape) => filterKindOf(shape) !== null);
  startFilter(byId("by-class"), filterable.map((shape) => shape.name));
  startFilter(byId("by-kind"), filterable.map(filterKindOf));
  showLegend(shapes);
  byId("more").addEventListener("click", () => showGallery(Infinity));
  startViewer();
  onChange((state) => {
    byId("by-class").value = state.class ?? "";
    showGallery();
  });
  showGallery();
}

// Offer each distinct value in a filter, after "all".
function startFilter(select, values) {
  select.append(html("option", { value: "" }, "all"));
  for (const value of [...new Set(values)].sort()) {
    select.append(html("option", { value }, value));
  }
  select.addEventListener("change", () => showGallery());
}

// Show a sample of each status that occurs.
function showLegend(shapes) {
  for (const [status, name] of Object.entries(STATUS_NAMES)) {
    if (shapes.some((shape) => shape.status === status)) {
      const box = svg("rect", { class: "shape", x: 2, y: 2, width: 18, height: 10 });
      const sample = svg("svg", { viewBox: "0 0 22 14", class: status }, box);
      byId("legend").append(html("span", {}, sample, name));
    }
  }
  byId("legend").hidden = shapes.length === 0;
}

// Let the large view be closed by its button, or by a click beside it.
function startViewer() {
  const viewer = byId("viewer");
  byId("close").addEventListener("click", () => viewer.close());
  viewer.addEventListener("click", (event) => {
    if (event.target === viewer) {
      viewer.close();
    }
  });
}

// List the shapes of all a card's panels.
function shapesOf(card) {
  return card.panels.flatMap((panel) => panel.shapes);
}

// Return the choice of the second filter that finds a shape, or null for one that is only context.
function filterKindOf(shape) {
  if (shape.status === "gained" || shape.status === "lost") {
    return shape.status;
  }
  if (shape.status === "fn") {
    return "missed";
  }
  return shape.kind ?? null;
}

// Tell whether either filter is set.
function isFiltering() {
  return byId("by-class").value !== "" || byId("by-kind").value !== "";
}

// Tell whether a shape is an error or a change that both filters let through.
function matchesFilters(shape) {
  const kind = filterKindOf(shape);
  const wantedClass = byId("by-class").value;
  const wantedKind = byId("by-kind").value;
  const classMatches = wantedClass === "" || shape.name === wantedClass;
  const kindMatches = wantedKind === "" || kind === wantedKind;
  return kind !== null && classMatches && kindMatches;
}

// Show the first cards that match the filters.
function showGallery(maxCards = CARDS_AT_FIRST) {
  const matching = figures.cards.filter((card) => shapesOf(card).some(matchesFilters));
  const shown = matching.slice(0, maxCards);
  byId("gallery").replaceChildren(...shown.map(cardButton));
  byId("more").hidden = shown.length === matching.length;
  byId("image-count").textContent = describeGallery(matching.length);
}

// Say how many images match, and how to get pictures if there are none.
function describeGallery(matchCount) {
  if (figures.cards.length === 0) {
    return "There is no image to show.";
  }
  const sentence = `${matchCount} of the ${figures.cards.length} images in this report match.`;
  if (figures.cards.some((card) => card.picture)) {
    return sentence;
  }
  return `${sentence} ${byId("image-count").dataset.hintForPictures}`;
}

// Make a small card, which opens the large view.
function cardButton(card) {
  const button = html("button", { class: "card" });
  button.append(drawPanels(card, { labelled: false }));
  button.append(html("span", { title: card.title }, card.title));
  button.append(html("span", {}, card.note));
  button.addEventListener("click", () => openCard(card));
  return button;
}

// Show a card large, over a list of the shapes that match the filters.
function openCard(card) {
  const shapes = card.panels.at(-1).shapes.filter(matchesFilters);
  const list = html("table", {}, ...shapes.map(shapeRow));
  byId("viewed").replaceChildren(
    html("h3", {}, card.title),
    html("p", { class: "quiet" }, card.note),
    drawPanels(card, { labelled: true }),
    html("div", { class: "scroll" }, list),
  );
  byId("viewer").showModal();
}

// Make a shape's row in the list under the large view.
function shapeRow(shape) {
  const texts = [STATUS_NAMES[shape.status], labelOf(shape), shape.kind ?? ""];
  const cells = texts.map((text) => html("td", { class: "words" }, text));
  return html("tr", {}, ...cells);
}

// Name a shape by its class, and a detection also by its score.
function labelOf(shape) {
  if (shape.score === undefined || shape.score === null) {
    return shape.name;
  }
  return `${shape.name} ${shape.score.toFixed(2)}`;
}

// Draw a card's panels side by side. If they are labelled, so is each shape that matches the filters.
function drawPanels(card, { labelled }) {
  const [width, height] = card.size;
  // Panels share the width, so their labels grow to stay legible.
  const fontSize = (Math.max(width, height) / LABELS_ACROSS) * Math.sqrt(card.panels.length);
  const views = html("div", { class: "views" });
  for (const panel of card.panels) {
    const view = svg("svg", { viewBox: `0 0 ${width} ${height}` }, drawBackground(card));
    for (const shape of panel.shapes) {
      const drawn = drawShape(shape);
      if (labelled && matchesFilters(shape)) {
        drawn.append(drawLabel(shape, fontSize));
      }
      view.append(drawn);
    }
    const figure = html("figure", {}, view);
    if (panel.title !== undefined) {
      figure.prepend(html("figcaption", {}, panel.title));
    }
    views.append(figure);
  }
  return views;
}

// Draw a card's picture, or a blank frame if it has none.
function drawBackground(card) {
  const [width, height] = card.size;
  if (card.picture) {
    return svg("image", { href: card.picture, width, height, preserveAspectRatio: "none" });
  }
  return svg("rect", { class: "frame", width, height });
}

// Draw a shape's outline and dots. It is dimmed if a filter leaves it out.
function drawShape(shape) {
  const group = svg("g", { class: shape.status });
  group.classList.toggle("dim", isFiltering() && !matchesFilters(shape));

  let tooltip = `${STATUS_NAMES[shape.status]}: ${labelOf(shape)}`;
  if (shape.kind) {
    tooltip += ` (${shape.kind})`;
  }
  group.append(svg("title", {}, tooltip));

  const [left, top, right, bottom] = shape.box;
  const outline = shape.outline ?? [[left, top], [right, top], [right, bottom], [left, bottom]];
  group.append(svg("polygon", { class: "shape", points: outline.join(" ") }));
  for (const [x, y] of shape.dots ?? []) {
    // Unlike a circle, a very short line with round ends keeps its size at any scale.
    group.append(svg("path", { class: "shape keypoint", d: `M${x} ${y}h0.1` }));
  }
  return group;
}

// Write an object's label at the foot of its box and a detection's over its top, so that the two do not collide.
function drawLabel(shape, fontSize) {
  const [left, top, , bottom] = shape.box;
  const isObject = shape.score === undefined;
  const x = Math.max(left, 0);
  const y = isObject ? bottom - fontSize / 3 : Math.max(top - fontSize / 4, fontSize);
  return svg("text", { class: "tag", x, y, "font-size": fontSize, "stroke-width": fontSize / 4 }, labelOf(shape));
}
