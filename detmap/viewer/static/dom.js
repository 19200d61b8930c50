// Find and make elements. Names from the data only ever become text nodes or attribute values, never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const MAX_NAME_END = 14; // characters: enough for a frame's number and a file's extension

// Find an element of the template.
export function byId(id) {
  return document.getElementById(id);
}

// Read the JSON that the template carries in the element with this id.
export function readJson(id) {
  return JSON.parse(byId(id).textContent);
}

// Make an HTML element. Each child is an element or a text. An attribute that is null or undefined is left out.
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

// Make an SVG element, as `html` does.
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

// Make an element for a name that may be too long. It is cut in the middle, since names often differ only at the end.
export function longName(name) {
  const letters = [...name];
  const cut = letters.length - MAX_NAME_END;
  if (cut <= 0) {
    return html("span", { class: "long-name", title: name }, name);
  }
  const start = html("span", {}, letters.slice(0, cut).join(""));
  const end = html("span", {}, letters.slice(cut).join(""));
  return html("span", { class: "long-name", title: name }, start, end);
}

// Give a new element its attributes and children.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== null && value !== undefined) {
      element.setAttribute(name, value);
    }
  }
  element.append(...children);
  return element;
}
