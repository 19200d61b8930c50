// What the other scripts share: the page's data, and ways to make elements and to format figures.
// Names from the data only ever become text nodes or attribute values, never markup.
"use strict";

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
const UNDEFINED = "-";

// A ScriptData, as viewer/page.py declares it.
const data = JSON.parse(byId("data").textContent);
const isComparison = data.changes !== undefined;
const hasCurves = data.curves !== undefined;

// Find an element of the template.
function byId(id) {
  return document.getElementById(id);
}

// Make an HTML element. Each child is an element or a text.
function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

// Make an SVG element. Each child is an element or a text.
function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

// Give a new element its attributes and children.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

// Format a count with thousands separators.
function formatCount(count) {
  return count.toLocaleString("en");
}

// Format a difference with its sign and three decimals.
function formatSigned(value) {
  if (value === null) {
    return UNDEFINED;
  }
  const sign = value < 0 ? "" : "+";
  return sign + value.toFixed(3);
}

// Tell whether a verdict is sure. Such a verdict is also the name of the class that colours it.
function isSure(verdict) {
  return verdict === "better" || verdict === "worse";
}
