// The picture of an opened image, with its shapes and labels.

import { html, svg } from "./dom.js";
import { formatCount } from "./format.js";
import { pathsOf, topOf } from "./outlines.js";
import { drawBackground, drawMark, inDrawingOrder } from "./shapes.js";
import { placeLabels, touches } from "./stage_labels.js";
import { followGestures } from "./stage_view.js";

const EDGE_PIXELS = 6; // a pointer this near a box's edge means that box, whatever else lies there
const DENSE_COUNT = 100; // with more shapes than this in sight, thick lines would hide the picture

const probe = document.createElement("canvas").getContext("2d"); // tells whether a point lies in a path

// Draws marks as an Explainer gives them. Lines and labels keep their size under zoom.
export class Canvas {
  #view;
  #background = svg("g");
  #shapes = svg("g", { class: "stage-shapes" });
  #stress = svg("g", { class: "stage-stress" });
  #drawing = svg("svg", { class: "picture" }, this.#background, this.#shapes, this.#stress);
  #labels = html("div", { class: "stage-labels" });
  #note = html("p", { class: "stage-note" });
  #frame = [1, 1];
  #marks = [];
  #stressed = [];
  #hasLabels = true;

  // `onChoose(mark)` and `onHover(mark)` are called with the mark under the pointer, or with null.
  constructor(view, { onChoose, onHover }) {
    this.#view = view;
    const attributes = { class: "stage-canvas", role: "img", "aria-label": "The picture with the listed boxes" };
    this.element = html("div", attributes, this.#drawing, this.#labels, this.#note);
    followGestures(this.element, view, {
      onTap: (point) => onChoose(this.#markAt(point)),
      onHover: (point) => onHover(point && this.#markAt(point)),
    });
    new ResizeObserver(() => this.follow()).observe(this.element);
    matchMedia("print").addEventListener("change", () => this.follow()); // no observer is told of the paper's size
  }

  // Show another image's picture. `onError(url)` is called if it fails to load.
  setImage(image, frame, onError) {
    this.#frame = frame;
    this.#background.replaceChildren(drawBackground(image, frame, { onError }));
  }

  // Draw some marks, which come with the most important first.
  setMarks(marks, { hasLabels }) {
    this.#marks = marks;
    this.#hasLabels = hasLabels;
    this.#shapes.replaceChildren(...inDrawingOrder(marks).map(drawMark));
  }

  // Draw some marks on top, even those of hidden layers, and dim the others if `isDimming`.
  stress(marks, { isDimming }) {
    this.#stressed = marks;
    this.#stress.replaceChildren(...marks.map(drawMark).reverse());
    this.#shapes.classList.toggle("dimmed", isDimming);
    this.follow();
  }

  // Show what the view shows.
  follow() {
    if (this.element.clientWidth === 0 || this.element.clientHeight === 0) return;
    this.#drawing.setAttribute("viewBox", this.#view.windowIn(this.element).join(" "));

    const project = this.#view.projectionTo(this.element);
    const want = (mark, isStressed) => {
      return { mark, box: project(mark.row.box), anchor: project(anchorOf(mark.row)), isStressed };
    };
    const wanted = [
      ...this.#stressed.map((mark) => want(mark, true)),
      ...this.#marksToLabel().map((mark) => want(mark, false)),
    ];
    const size = [this.element.clientWidth, this.element.clientHeight];
    const shapesInSight = this.#marks.filter(({ row }) => touches(project(row.box), [0, 0, ...size]));
    this.#shapes.classList.toggle("dense", shapesInSight.length > DENSE_COUNT);

    const { elements, nInSight } = placeLabels(wanted, size, project([0, 0, ...this.#frame]));
    this.#labels.replaceChildren(...elements);
    this.#note.hidden = elements.length === nInSight;
    this.#note.textContent = `${formatCount(elements.length)} of ${formatCount(nInSight)} labels fit`;
  }

  // List the marks that want a label and are not stressed. A found object needs none beside its hit's.
  #marksToLabel() {
    if (!this.#hasLabels || this.#shapes.classList.contains("dimmed")) return [];
    const hasHits = this.#marks.some((mark) => mark.layer === "tp");
    return this.#marks.filter((mark) => !this.#stressed.includes(mark) && !(hasHits && mark.layer === "found"));
  }

  // Return the mark whose box has its edge nearest to a point, or else the smallest around it, or null.
  #markAt([x, y]) {
    const project = this.#view.projectionTo(this.element);
    const [left, top] = this.#view.windowIn(this.element);
    const scale = this.#view.scaleIn(this.element);
    const point = [left + x / scale, top + y / scale];

    let best = { mark: null, rank: Infinity };
    for (const mark of [...this.#marks, ...this.#stressed]) {
      const [x1, y1, x2, y2] = project(mark.row.box);
      const depth = Math.min(x - x1, x2 - x, y - y1, y2 - y); // negative outside the box
      if (depth < -EDGE_PIXELS || !isOnShape(mark.row, point, EDGE_PIXELS / scale)) continue;
      const rank = depth <= EDGE_PIXELS ? Math.abs(depth) : EDGE_PIXELS + (x2 - x1) * (y2 - y1);
      if (rank < best.rank) best = { mark, rank };
    }
    return best.mark;
  }
}

// Return the box at which a row's label goes. Other shapes may be far from their box's corners, so theirs is their top.
function anchorOf(row) {
  return row.shape === null ? row.box : [...topOf(row), ...topOf(row)];
}

// Tell whether a point within a row's box is also on its mask or rotated box, or within `reach` of its edge.
function isOnShape(row, [x, y], reach) {
  const { line, dots } = pathsOf(row);
  if (row.shape === null || dots) return true;
  const path = new Path2D(line);
  probe.lineWidth = 2 * reach;
  return probe.isPointInPath(path, x, y, "evenodd") || probe.isPointInStroke(path, x, y);
}
