// One model's part of an opened image: its threshold, its picture and its list, which are linked both ways.

import { html, longName } from "./dom.js";
import { formatCounted } from "./format.js";
import { models } from "./ledger.js";
import { LAYERS, marksOf } from "./shapes.js";
import { page } from "./source.js";
import { Canvas } from "./stage_canvas.js";
import { BoxList } from "./stage_list.js";
import { Explainer } from "./stage_words.js";
import { thresholdControl } from "./threshold.js";

const LAYER_ORDER = Object.keys(LAYERS);

// A panel. `marks` has all of its image, `shown` those that are drawn, and `listed` those in the list, errors first.
export class Panel {
  marks = [];
  shown = [];
  listed = [];
  #image = null;
  #details = null;
  #chosen = null;
  #hovered = null;
  #scoreKey;
  #counts = html("span", { class: "stage-counts" });

  // `onChoose(row)` is called when the user chooses a row, or with null when they click beside all boxes.
  constructor({ model, scoreKey }, view, onChoose) {
    const { name } = models[model];
    this.model = model;
    this.#scoreKey = scoreKey;
    this.list = new BoxList(name, { onChoose, onHover: (row) => this.#hover(row) });
    this.canvas = new Canvas(view, {
      onChoose: (mark) => onChoose(mark?.row ?? null),
      onHover: (mark) => this.#hover(mark?.row ?? null),
    });

    const head = html("div", { class: "stage-head" }, html("h3", {}, longName(name), this.#counts));
    if (page.hasScores) {
      head.append(thresholdControl({ model: models[model], key: scoreKey, name: "Threshold", replace: true }));
    }
    const attributes = { class: "stage-panel", role: "group", "aria-label": name };
    this.element = html("div", attributes, head, this.canvas.element, this.list.element);
  }

  // The chosen mark, or null.
  get chosen() {
    return this.#markOf(this.#chosen);
  }

  // Take another image with its details. `onError(url)` is called if its picture fails to load.
  setImage(image, details, frame, onError) {
    this.#image = image;
    this.#details = details;
    this.#hovered = null;
    this.canvas.setImage(image, frame, onError);
    this.list.element.scrollTop = 0;
  }

  // Decide and explain each row at the state's threshold. `adjust` is that of `setPanels`.
  decide(state, adjust = (marks) => marks) {
    const model = models[this.model];
    const threshold = state[this.#scoreKey];
    const marks = adjust(marksOf(this.#details, model.at(threshold)), this.#image);
    const thresholdOf = (label) => {
      return threshold === null ? (model.classThresholds?.[label] ?? model.threshold) : model.snap(threshold);
    };
    const explainer = new Explainer(marks, thresholdOf);
    this.marks = marks.map((mark) => explainer.explain(mark));
    this.marks.sort((first, second) => LAYER_ORDER.indexOf(first.layer) - LAYER_ORDER.indexOf(second.layer));
    this.#counts.textContent = describeCounts(marks);
  }

  // Draw and list the layers that some switches show.
  draw(switches) {
    this.shown = this.marks.filter((mark) => switches.shows(mark.layer));
    this.canvas.setMarks(this.shown, switches);
    this.#list(this.shown);
  }

  // Choose a row, or null. It is drawn and listed even if its layer is hidden, and so are the rows that it speaks of.
  choose(row) {
    this.#chosen = row;
    const wanted = new Set([...this.shown, ...this.#withRelated(row)]);
    const isListed = wanted.size === this.listed.length && this.listed.every((mark) => wanted.has(mark));
    if (!isListed) this.#list(this.marks.filter((mark) => wanted.has(mark)));
    this.list.choose(row, this.chosen?.related ?? []);
    this.#stress();
  }

  // Fill the list.
  #list(marks) {
    this.listed = marks;
    const hidden = `The layers above hide this image's ${formatCounted(this.marks.length, "box", "boxes")}.`;
    this.list.setMarks(marks, this.marks.length > 0 ? hidden : "This image has no objects and no detections.");
  }

  // Follow the pointer to a row, or to null.
  #hover(row) {
    if (row === this.#hovered) return;
    this.#hovered = row;
    this.list.hover(row);
    this.#stress();
  }

  // Stress the rows that are chosen and under the pointer, with those that they speak of.
  #stress() {
    const stressed = new Set([...this.#withRelated(this.#chosen), ...this.#withRelated(this.#hovered)]);
    this.canvas.stress([...stressed], { isDimming: this.#chosen !== null });
  }

  // List a row's mark and those of the rows that it speaks of. Null has none.
  #withRelated(row) {
    const mark = this.#markOf(row);
    return mark ? [mark, ...mark.related.map((other) => this.#markOf(other))].filter(Boolean) : [];
  }

  // Return a row's mark, or null.
  #markOf(row) {
    return this.marks.find((mark) => mark.row === row) ?? null;
  }
}

// Count an image's outcomes, as in "TP 3 · FP 1 · FN 0".
function describeCounts(marks) {
  const count = (side, outcome) => marks.filter((mark) => mark.row.side === side && mark.outcome === outcome).length;
  return `TP ${count("object", "TP")} · FP ${count("detection", "FP")} · FN ${count("object", "FN")}`;
}
