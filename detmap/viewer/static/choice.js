// A drop-down list that sets one key of the state. A long one has a field beside it that narrows it.

import { html } from "./dom.js";
import { getState, onChange, setState } from "./state.js";

const MAX_WITHOUT_FIELD = 30; // options, which can be looked through at a glance

// Make the control of a key. Each option is `{value, title}`, and the first has the value null.
export function choiceControl({ key, name, options }) {
  const list = html("select", { id: `by-${key}` });
  const field = html("input", { type: "search", placeholder: "Find", "aria-label": `Find a ${name.toLowerCase()}` });
  field.hidden = options.length <= MAX_WITHOUT_FIELD;
  let listed = [];

  // Tell whether an option has the text of the field in its title.
  function isFound({ value, title }) {
    return value !== null && title.toLowerCase().includes(field.value.trim().toLowerCase());
  }

  // List the options that the field leaves, and the present value, even if a pasted address has an unknown one.
  function fillList() {
    const present = getState()[key];
    listed = options.filter((option) => option.value === null || option.value === present || isFound(option));
    if (!listed.some(({ value }) => value === present)) listed.push({ value: present, title: `${present} (unknown)` });
    list.replaceChildren(...listed.map(({ title }) => html("option", {}, title)));
    list.selectedIndex = listed.findIndex(({ value }) => value === present);
  }

  // Choose the option that the field spells, or else the first that it finds.
  function chooseFound() {
    const spelt = options.find(({ title }) => title.toLowerCase() === field.value.trim().toLowerCase());
    const found = spelt ?? options.find(isFound);
    if (found && field.value.trim()) setState({ [key]: found.value });
  }

  list.addEventListener("change", () => setState({ [key]: listed[list.selectedIndex].value }));
  field.addEventListener("input", fillList);
  field.addEventListener("keydown", (event) => event.key === "Enter" && chooseFound());
  onChange((state, changed) => {
    if (!changed.has(key)) return;
    field.value = "";
    fillList();
  });
  fillList();
  return html("div", { class: "choice" }, html("label", { for: list.id }, name), html("span", {}, field, list));
}
