// Zoom and pan. One view serves all the panels of an image, so that they move together.

const FIT_SHARE = 0.96; // of a panel, so that the lines at an image's edge stay visible
const MIN_ZOOM = 0.5; // less than the fit, for shapes that reach out of the image
const MAX_ZOOM = 200;
const BOX_SHARE = 0.5; // of a panel, which a box fills when the view goes to it
const MAX_BOX_ZOOM = 12; // a tiny box keeps some surroundings
const CLICK_SLOP = 5; // pixels that a pointer may move and still click
const WHEEL_PIXELS = 300; // of scrolling, to double the zoom
const LINE_PIXELS = 30; // some browsers count the wheel in lines
const PINCH_GAIN = 4; // a pinch on a touchpad comes as small turns of the wheel with Ctrl

// The point of the image that lies at each panel's centre, and the zoom, which is 1 where the whole image fits.
// Points of an `element` are `[x, y]` in pixels from its top left corner.
export class View {
  #frame = [1, 1];
  #centre = [0.5, 0.5];
  #zoom = 1;
  #reach = [0, 0, 1, 1];
  #onMove;

  // `onMove()` is called after each change.
  constructor(onMove) {
    this.#onMove = onMove;
  }

  // Fit a new image of `[width, height]`. The centre can go wherever the image or one of its boxes is.
  reset(frame, boxes) {
    this.#frame = frame;
    const join = (all, box) => all.map((edge, side) => (side < 2 ? Math.min : Math.max)(edge, box[side]));
    this.#reach = boxes.reduce(join, [0, 0, ...frame]);
    this.fit();
  }

  // Show the whole image.
  fit() {
    this.#moveTo([this.#frame[0] / 2, this.#frame[1] / 2], 1);
  }

  // Return the pixels of an element for each unit of the image.
  scaleIn(element) {
    const fitting = Math.min(element.clientWidth / this.#frame[0], element.clientHeight / this.#frame[1]);
    return this.#zoom * FIT_SHARE * fitting;
  }

  // Return `[x, y, width, height]` of what an element shows of the image.
  windowIn(element) {
    const width = element.clientWidth / this.scaleIn(element);
    const height = element.clientHeight / this.scaleIn(element);
    return [this.#centre[0] - width / 2, this.#centre[1] - height / 2, width, height];
  }

  // Return a function that turns a box of the image into one in an element's pixels.
  projectionTo(element) {
    const corner = this.windowIn(element);
    const scale = this.scaleIn(element);
    return (box) => box.map((edge, side) => (edge - corner[side % 2]) * scale);
  }

  // Zoom by a factor about the centre.
  zoomBy(factor) {
    this.#moveTo(this.#centre, this.#zoom * factor);
  }

  // Zoom by a factor, and keep what lies at a point of an element where it is.
  zoomAt(factor, element, point) {
    const corner = this.windowIn(element);
    const fixed = point.map((pixels, axis) => corner[axis] + pixels / this.scaleIn(element));
    const zoom = clamp(this.#zoom * factor, MIN_ZOOM, MAX_ZOOM);
    const centre = fixed.map((place, axis) => place + ((this.#centre[axis] - place) * this.#zoom) / zoom);
    this.#moveTo(centre, zoom);
  }

  // Drag the image by `[x, y]` of an element's pixels.
  panBy(element, shift) {
    const centre = this.#centre.map((place, axis) => place - shift[axis] / this.scaleIn(element));
    this.#moveTo(centre, this.#zoom);
  }

  // Zoom to a box.
  goTo(element, [x1, y1, x2, y2]) {
    const [, , width, height] = this.windowIn(element);
    const zoom = this.#zoom * BOX_SHARE * Math.min(width / Math.abs(x2 - x1), height / Math.abs(y2 - y1));
    this.#moveTo([(x1 + x2) / 2, (y1 + y2) / 2], clamp(zoom, 1, MAX_BOX_ZOOM));
  }

  // Pan to a box if none of it is in sight.
  reveal(element, [x1, y1, x2, y2]) {
    const [x, y, width, height] = this.windowIn(element);
    const isInSight = x2 > x && x1 < x + width && y2 > y && y1 < y + height;
    if (!isInSight) this.#moveTo([(x1 + x2) / 2, (y1 + y2) / 2], this.#zoom);
  }

  // Take a centre and a zoom, as far as they are allowed.
  #moveTo(centre, zoom) {
    this.#centre = centre.map((place, axis) => clamp(place, this.#reach[axis], this.#reach[axis + 2]));
    this.#zoom = clamp(zoom, MIN_ZOOM, MAX_ZOOM);
    this.#onMove();
  }
}

// Let the wheel, a drag and a pinch on an element move a view. `onTap(point)` is called for a click that was no drag,
// and `onHover(point)` as a mouse moves over it, with null when it leaves.
export function followGestures(element, view, { onTap, onHover }) {
  const pressed = new Map(); // the last point of each pointer that is down
  let travelled = 0;

  // Return where an event happened.
  function pointOf(event) {
    const { left, top } = element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  // Follow one pointer that is down. With a second one down, their distance zooms and their middle pans.
  function drag(pointerId, point) {
    const before = pressed.get(pointerId);
    const other = [...pressed].find(([id]) => id !== pointerId)?.[1];
    pressed.set(pointerId, point);
    travelled += distance(before, point);
    view.panBy(element, point.map((place, axis) => (place - before[axis]) / pressed.size));
    if (other && distance(before, other) > 0) {
      const middle = point.map((place, axis) => (place + other[axis]) / 2);
      view.zoomAt(distance(point, other) / distance(before, other), element, middle);
    }
  }

  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, pointOf(event));
    travelled = pressed.size > 1 ? Infinity : 0;
  });
  element.addEventListener("pointermove", (event) => {
    if (pressed.has(event.pointerId)) drag(event.pointerId, pointOf(event));
    else onHover(pointOf(event));
  });
  element.addEventListener("pointerup", (event) => {
    if (pressed.delete(event.pointerId) && travelled < CLICK_SLOP) onTap(pointOf(event));
  });
  element.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  element.addEventListener("pointerleave", () => onHover(null));
  element.addEventListener("dblclick", (event) => view.zoomAt(2, element, pointOf(event)));
  element.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : event.deltaY * LINE_PIXELS;
    const gain = event.ctrlKey ? PINCH_GAIN : 1;
    view.zoomAt(2 ** ((-pixels * gain) / WHEEL_PIXELS), element, pointOf(event));
  }, { passive: false });
}

// Return the distance between two points.
function distance([x1, y1], [x2, y2]) {
  return Math.hypot(x2 - x1, y2 - y1);
}

// Return the number from `low` to `high` that is closest to a value.
function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}
