// Turn a row of `loadDetails` into SVG paths, in the image's coordinates: its box, mask, rotated box or keypoints.

import { page } from "./source.js";

// The limbs of COCO's person, by the positions of their keypoints, for ground truth that declares none.
const COCO_KEYPOINTS = 17;
const COCO_LIMBS = [
  [0, 1], [0, 2], [1, 2], [1, 3], [2, 4], [3, 5], [4, 6], // the head
  [5, 6], [5, 7], [7, 9], [6, 8], [8, 10], // the arms
  [5, 11], [6, 12], [11, 12], // the trunk
  [11, 13], [13, 15], [12, 14], [14, 16], // the legs
];

const pathsByRow = new WeakMap(); // tracing a mask takes too long to repeat whenever the threshold moves

// Return the path of what was scored as `line`, and that of its keypoints, or "", as `dots`. `isMask` tells a mask.
export function pathsOf(row) {
  if (!pathsByRow.has(row)) pathsByRow.set(row, trace(row));
  return pathsByRow.get(row);
}

// Return `[x, y]` of the highest point of a row's paths.
export function topOf(row) {
  const paths = pathsOf(row);
  if (!paths.top) {
    const numbers = (paths.line + paths.dots).split(/[MLZ ]|h0/).filter(Boolean).map(Number);
    let highest = 0;
    for (let place = 2; place < numbers.length; place += 2) {
      if (numbers[place + 1] < numbers[highest + 1]) highest = place;
    }
    paths.top = numbers.slice(highest, highest + 2);
  }
  return paths.top;
}

// Return the path of a box, [x1, y1, x2, y2].
function boxPath([x1, y1, x2, y2]) {
  return polygonPath([x1, y1, x2, y1, x2, y2, x1, y2]);
}

// Make the paths of a row. One whose shape is empty gets its box, so that it can still be seen.
function trace(row) {
  const paths = { line: "", dots: "", isMask: false };
  if (row.shape !== null) {
    if (page.geometry.name === "keypoints") {
      Object.assign(paths, skeletonPaths(row));
    } else if (page.geometry.name === "obb") {
      paths.line = polygonPath(row.shape);
    } else {
      paths.line = Array.isArray(row.shape) ? row.shape.map(polygonPath).join("") : runLengthPath(row.shape);
      paths.isMask = paths.line !== "";
    }
  }
  paths.line ||= boxPath(row.box);
  return paths;
}

// Return the closed path through x, y, x, y, ...
function polygonPath(numbers) {
  return numbers.length === 0 ? "" : `M${numbers.join(" ")}Z`;
}

// Return the limbs and the dots of a row's keypoints.
function skeletonPaths({ shape, side }) {
  const points = [];
  for (let start = 0; start < shape.length; start += 3) {
    const [x, y, visibility] = shape.slice(start, start + 3);
    // A detection's keypoints are all scored, whatever their third number. At 0, 0 the model has withheld one.
    const isShown = side === "object" ? visibility > 0 : x !== 0 || y !== 0;
    points.push(isShown ? `${x} ${y}` : null);
  }
  const declared = page.geometry.limbs;
  const limbs = declared.length === 0 && points.length === COCO_KEYPOINTS ? COCO_LIMBS : declared;
  const shownLimbs = limbs.filter(([from, to]) => points[from] && points[to]);
  return {
    line: shownLimbs.map(([from, to]) => `M${points[from]}L${points[to]}`).join(""),
    dots: points.map((point) => (point ? `M${point}h0` : "")).join(""),
  };
}

// Return the closed paths along the pixel edges of a run-length mask. They fill it under the even-odd rule.
function runLengthPath({ size: [height], counts }) {
  const switches = switchesByColumn(typeof counts === "string" ? decodeCounts(counts) : counts, height);
  const neighbours = new Map(); // a corner is x * (height + 1) + y
  const join = (from, to) => {
    neighbours.set(from, [...(neighbours.get(from) ?? []), to]);
    neighbours.set(to, [...(neighbours.get(to) ?? []), from]);
  };

  const stride = height + 1;
  for (let x = 0; x <= switches.length; x++) {
    const own = switches[x] ?? [];
    own.forEach((y) => join(x * stride + y, (x + 1) * stride + y));
    // An upright edge runs where just one of two columns is inside: between every other pair of their switches.
    const both = [...(switches[x - 1] ?? []), ...own].sort((first, second) => first - second);
    for (let place = 0; place < both.length; place += 2) {
      if (both[place] !== both[place + 1]) join(x * stride + both[place], x * stride + both[place + 1]);
    }
  }
  const coordinates = (corner) => [Math.floor(corner / stride), corner % stride];
  return walkLoops(neighbours).map((loop) => polygonPath(loop.flatMap(coordinates))).join("");
}

// Use up a graph's edges in closed loops, which is possible since an even number of them meets at each corner.
function walkLoops(neighbours) {
  const loops = [];
  for (const [start, open] of neighbours) {
    const loop = [];
    let corner = start;
    while (corner !== start || open.length > 0) {
      const next = neighbours.get(corner).pop();
      const back = neighbours.get(next);
      back.splice(back.indexOf(corner), 1);
      loop.push(corner);
      corner = next;
    }
    if (loop.length > 0) loops.push(loop);
  }
  return loops;
}

// List for each column the heights at which the mask starts and stops. Runs go down the columns, outside first.
function switchesByColumn(counts, height) {
  const switches = [];
  let start = 0;
  counts.forEach((count, place) => {
    const end = start + count;
    const isInside = place % 2 === 1;
    while (isInside && start < end) {
      const x = Math.floor(start / height);
      const stop = Math.min(end, (x + 1) * height);
      switches[x] ??= [];
      switches[x].push(start - x * height, stop - x * height);
      start = stop;
    }
    start = end;
  });
  return switches;
}

// Read COCO's compressed counts. A character holds five bits of a signed number, low bits first, and a sixth that
// says that more follow. From the fourth on, a number is the difference from the count two places earlier.
export function decodeCounts(text) {
  const counts = [];
  let number = 0;
  let weight = 1;
  for (const character of text) {
    const bits = character.charCodeAt(0) - 48;
    number += (bits & 31) * weight;
    weight *= 32;
    if (bits & 32) continue;
    if (bits & 16) number -= weight;
    counts.push(counts.length > 2 ? number + counts.at(-2) : number);
    number = 0;
    weight = 1;
  }
  return counts;
}
