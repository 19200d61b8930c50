// The switches that hide an opened image's layers and labels. They keep their places from image to image.

import { html } from "./dom.js";
import { formatCount } from "./format.js";
import { drawSwatch, LAYERS, QUIET_LAYERS } from "./shapes.js";
import { page } from "./source.js";

const ALWAYS_OFFERED = ["fp", "fn", "tp", "found", "ignored", ...(page.hasScores ? ["below"] : [])];

// A checkbox for each layer, which is also its legend and its count, and one for the labels.
export class LayerSwitches {
  #switches = new Map(); // by layer
  #labels = makeCheckbox("labels", true);

  // Fill an element. `onSwitch()` is called after each change.
  constructor(element, onSwitch) {
    for (const [layer, name] of Object.entries(LAYERS)) {
      const checkbox = makeCheckbox(layer, !QUIET_LAYERS.includes(layer));
      const count = html("b");
      const label = html("label", {}, checkbox, drawSwatch(layer), `${name} `, count);
      this.#switches.set(layer, { checkbox, count, label });
      element.append(label);
    }
    element.append(html("label", {}, this.#labels, "Labels"));
    element.addEventListener("change", onSwitch);
  }

  // Whether labels are shown.
  get hasLabels() {
    return this.#labels.checked;
  }

  // Tell whether a layer is shown.
  shows(layer) {
    return this.#switches.get(layer).checkbox.checked;
  }

  // Hide the labels, or show them again.
  toggleLabels() {
    this.#labels.click();
  }

  // Count each layer's marks, given those of each panel.
  count(marksByPanel) {
    for (const [layer, { count, label }] of this.#switches) {
      const counts = marksByPanel.map((marks) => marks.filter((mark) => mark.layer === layer).length);
      count.textContent = counts.map(formatCount).join(" | ");
      label.hidden = !ALWAYS_OFFERED.includes(layer) && !counts.some(Boolean);
    }
  }
}

// Make a checkbox.
function makeCheckbox(name, isChecked) {
  return html("input", { type: "checkbox", name, checked: isChecked ? "" : null, autocomplete: "off" });
}
