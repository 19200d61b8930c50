// Draw charts of a rate, from 0 to 1, against another figure.

import { svg } from "./dom.js";

// In the units of the view box. The plot's origin is at left and bottom.
const FRAME = { width: 400, height: 290, left: 46, bottom: 250, plotWidth: 340, plotHeight: 238 };

// Text is placed by its baseline, which lies this far below its middle.
export const BASELINE_DROP = 4;

// An axis has a title, ticks, and a function that gives the share of its length at which a value lies.
export function rateAxis(title) {
  return { title, ticks: [0, 0.25, 0.5, 0.75, 1], share: (value) => value };
}

// Make a logarithmic axis between the powers of ten that hold `least` and `most`. Smaller values lie at its start.
export function logAxis(title, least, most) {
  const first = Math.floor(Math.log10(least));
  const last = Math.max(Math.ceil(Math.log10(most)), first + 1);
  const ticks = Array.from({ length: last - first + 1 }, (_, step) => Number(`1e${first + step}`));
  return { title, ticks, share: (value) => Math.max(Math.log10(value) - first, 0) / (last - first) };
}

// Make an empty chart with a name for screen readers.
export function emptyChart(width, height, name) {
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, class: "chart", role: "img", "aria-label": name });
}

export class Chart {
  // Make a chart with its grid and the titles of its axes. Put its `element` on the page.
  constructor(xAxis, yAxis) {
    this.x = (value) => FRAME.left + FRAME.plotWidth * xAxis.share(value);
    this.y = (value) => FRAME.bottom - FRAME.plotHeight * yAxis.share(value);
    this.element = emptyChart(FRAME.width, FRAME.height, `${yAxis.title} against ${xAxis.title}`);

    for (const tick of xAxis.ticks) {
      this.add("path", { class: "rule", d: `M${this.x(tick)} ${FRAME.bottom}v${-FRAME.plotHeight}` });
      this.add("text", { x: this.x(tick), y: FRAME.bottom + 17, "text-anchor": "middle" }, tick);
    }
    for (const tick of yAxis.ticks) {
      this.add("path", { class: "rule", d: `M${FRAME.left} ${this.y(tick)}h${FRAME.plotWidth}` });
      this.add("text", { x: FRAME.left - 5, y: this.y(tick) + BASELINE_DROP, "text-anchor": "end" }, tick);
    }
    const turned = `translate(10 ${FRAME.bottom - FRAME.plotHeight / 2}) rotate(-90)`;
    this.add("text", { transform: turned, "text-anchor": "middle" }, yAxis.title);
    const middle = FRAME.left + FRAME.plotWidth / 2;
    this.add("text", { x: middle, y: FRAME.bottom + 35, "text-anchor": "middle" }, xAxis.title);
  }

  // Add an element, and return it.
  add(tag, attributes, ...children) {
    return this.element.appendChild(svg(tag, attributes, ...children));
  }

  // Draw a line through [x, y] points. The style is "solid", "dashed" or "faint".
  line(points, style) {
    // Points that fall on the same spot are drawn once, since a large data set has thousands.
    const spots = new Set(points.map(([x, y]) => `${this.x(x).toFixed(1)},${this.y(y).toFixed(1)}`));
    this.add("polyline", { class: style, points: [...spots].join(" ") });
  }

  // Add a hidden mark, "dot" or "ring". Returns a function that moves it to an [x, y] point, or hides it for null.
  mark(style, tooltip) {
    const circle = this.add("circle", { class: style, r: 4.5, visibility: "hidden" }, svg("title", {}, tooltip));
    return (point) => {
      circle.setAttribute("visibility", point === null ? "hidden" : "visible");
      if (point !== null) {
        circle.setAttribute("cx", this.x(point[0]));
        circle.setAttribute("cy", this.y(point[1]));
      }
    };
  }

  // Find the place, among some [x, y] points, of the one that is nearest to the pointer.
  nearest(points, event) {
    const pointer = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.element.getScreenCTM().inverse());
    const distances = points.map(([x, y]) => Math.hypot(this.x(x) - pointer.x, this.y(y) - pointer.y));
    return distances.reduce((best, distance, place) => (distance < distances[best] ? place : best), 0);
  }
}
