// The list of an opened image's boxes, each with the reason for its outcome.

import { html } from "./dom.js";
import { drawSwatch } from "./shapes.js";
import { rowKey } from "./stage_address.js";
import { listFacts } from "./stage_words.js";

// Lists marks as an Explainer gives them. It is one stop for Tab, however long it is.
export class BoxList {
  #items = new Map(); // by row
  #onChoose;
  #onHover;
  #facts = html("p", { class: "stage-facts" });

  // `name` is the model's. `onChoose(row)` and `onHover(row)` get the row under the pointer, the second also null.
  constructor(name, { onChoose, onHover }) {
    this.#onChoose = onChoose;
    this.#onHover = onHover;
    this.element = html("ul", { class: "stage-list", "aria-label": `Boxes of ${name}` });
    this.element.addEventListener("pointerleave", () => onHover(null));
  }

  // List some marks, or say `whenEmpty`.
  setMarks(marks, whenEmpty) {
    const hadFocus = this.element.contains(document.activeElement);
    this.#items = new Map(marks.map((mark) => [mark.row, this.#makeItem(mark)]));
    this.element.replaceChildren(...this.#items.values());
    if (marks.length === 0) this.element.append(html("li", { class: "quiet" }, whenEmpty));
    if (hadFocus) this.focus();
  }

  // Mark the chosen row, or null, and the rows that it speaks of.
  choose(chosen, related) {
    const tabStop = this.#items.has(chosen) ? chosen : this.#items.keys().next().value;
    for (const [row, item] of this.#items) {
      item.classList.toggle("chosen", row === chosen);
      item.classList.toggle("related", related.includes(row));
      item.firstChild.setAttribute("aria-pressed", row === chosen);
      item.firstChild.tabIndex = row === tabStop ? 0 : -1;
    }
    this.#facts.remove();
    if (!this.#items.has(chosen)) return;
    this.#facts.textContent = listFacts(chosen).join(" · ");
    this.#items.get(chosen).append(this.#facts);
    this.#scrollTo(this.#items.get(chosen));
    if (this.element.contains(document.activeElement)) this.focus();
  }

  // Mark the row that the pointer is on, or null.
  hover(row) {
    this.element.querySelector(".hovered")?.classList.remove("hovered");
    this.#items.get(row)?.classList.add("hovered");
  }

  // Move the focus to the chosen item, or else to the first.
  focus() {
    const item = this.element.querySelector(".chosen") ?? this.element;
    item.querySelector("button")?.focus({ preventScroll: true });
  }

  // Scroll the list, and nothing around it, until an item is in sight.
  #scrollTo(item) {
    const outer = this.element.getBoundingClientRect();
    const inner = item.getBoundingClientRect();
    this.element.scrollTop += Math.min(inner.top - outer.top, Math.max(inner.bottom - outer.bottom, 0));
  }

  // Make a mark's item.
  #makeItem({ row, layer, name, verdict, reason }) {
    const heading = html("button", {}, drawSwatch(layer), html("b", {}, name), " ", html("span", {}, verdict));
    const sentence = html("p", {}, ...reason.map((part) => (part.row ? this.#makeLink(part) : part)));
    const item = html("li", { "data-row": rowKey(row) }, heading, sentence);
    item.addEventListener("click", () => this.#onChoose(row));
    item.addEventListener("pointerenter", () => this.#onHover(row));
    return item;
  }

  // Make the words that lead to another row. The key P does the same, so they are no stop for Tab.
  #makeLink({ text, row }) {
    const link = html("a", { role: "link" }, text);
    link.addEventListener("click", (event) => {
      event.stopPropagation();
      this.#onChoose(row);
    });
    return link;
  }
}
