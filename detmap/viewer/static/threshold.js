// The slider and the field that set a model's score threshold.

import { html } from "./dom.js";
import { formatScore } from "./format.js";
import { stateLink } from "./links.js";
import { getState, onChange, previewState, setState } from "./state.js";

const SCORE_DIGITS = 4; // significant digits, as in the terminal
const MOST_DIGITS = 15; // as many as any float holds
const SLIDER_STEPS = 100; // roughly, since a step is a power of ten
const SMALL_SCORE = 0.1; // if all scores are lower, the slider ends at the highest
const SETTLE_MS = 400; // moves of the slider that follow each other so closely are one step for Back

// Make the control of one model's threshold, which the state holds under `key`. `replace` is that of `setState`.
export function thresholdControl({ model, key, name, replace = false }) {
  const slider = html("input", { type: "range", "aria-label": `${name}, slider`, ...sliderRange(model.stops) });
  const field = html("input", { type: "number", step: "any", "aria-label": name, placeholder: "by class" });
  const reset = html("button", { title: `The run's own threshold: ${describeOwnThreshold(model)}` }, "Reset");

  // Show the threshold at which the page counts. That may be the nearest that it can count at exactly.
  function show() {
    const chosen = getState()[key];
    const score = chosen === null ? ownScore(model) : model.snap(chosen);
    field.value = score ?? "";
    slider.value = score ?? slider.min;
    slider.classList.toggle("unset", score === null);
    reset.setAttribute("aria-disabled", chosen === null); // unlike `disabled`, this keeps the focus on it
  }

  let timer = null;
  slider.addEventListener("input", () => {
    previewState({ [key]: model.snap(slider.valueAsNumber) });
    clearTimeout(timer);
    timer = setTimeout(() => setState({}, { replace }), SETTLE_MS);
  });
  field.addEventListener("change", () => {
    if (Number.isFinite(field.valueAsNumber)) {
      setState({ [key]: model.snap(field.valueAsNumber) }, { replace });
    }
    show();
  });
  reset.addEventListener("click", () => setState({ [key]: null }, { replace }));
  addEventListener("hashchange", () => clearTimeout(timer));
  onChange((_, changed) => {
    if (changed.has(key)) {
      show();
    }
  });

  if (model.classThresholds === null) {
    field.placeholder = "none";
  }
  show();
  return html("div", { class: "threshold" }, html("b", {}, name), slider, field, reset);
}

// Say what the run's own threshold is, as in "0.3615" or "one for each class".
export function describeOwnThreshold(model) {
  return model.classThresholds === null ? formatScore(ownScore(model)) : "one for each class";
}

// Make a link that sets the threshold to a score.
export function thresholdLink(model, score) {
  // On a grid it goes down to a stop. The nearest one could lose the very detection that has this score.
  const settable = model.isExact ? shortestScore(model, score) : model.stops.findLast((stop) => stop <= score);
  return stateLink({ score: settable ?? score }, formatRoundedDown(score));
}

// Format a threshold as the terminal does: rounded down, so that typing it keeps the detections at it.
export function formatRoundedDown(score) {
  return formatScore(roundDown(score, SCORE_DIGITS));
}

// Return the score with the fewest digits, from four on, that the same detections are known to reach.
export function shortestScore(model, score) {
  if (!model.isExact) {
    return score;
  }
  const nextLower = model.stops.findLast((stop) => stop < score) ?? -Infinity;
  for (let digits = SCORE_DIGITS; digits <= MOST_DIGITS; digits++) {
    const rounded = roundDown(score, digits);
    if (rounded > nextLower) {
      return rounded;
    }
  }
  return score;
}

// Return the run's own threshold, or null if it has none or several.
function ownScore(model) {
  return model.threshold === null ? null : shortestScore(model, model.threshold);
}

// Round a number down to some significant digits.
function roundDown(number, digits) {
  const nearest = Number(number.toPrecision(digits));
  if (nearest <= number) {
    return nearest;
  }
  const lastDigit = 10 ** (Math.floor(Math.log10(Math.abs(number))) - digits + 1);
  return Number((nearest - lastDigit).toPrecision(digits));
}

// Return the attributes of a slider from 0 to 1, or over the scores if that would not suit them.
function sliderRange(stops) {
  const low = Math.min(stops.at(0) ?? 0, 0);
  const top = stops.at(-1) ?? 1;
  const high = top > 0 && top < SMALL_SCORE ? top : Math.max(top, 1);
  const step = Number(`1e${Math.round(Math.log10((high - low) / SLIDER_STEPS))}`);
  const multiple = (count) => Number((count * step).toPrecision(MOST_DIGITS));
  return { min: multiple(Math.floor(low / step)), max: multiple(Math.ceil(high / step)), step };
}
