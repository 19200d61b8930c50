// Write figures as the terminal does.

export const UNDEFINED = "-";

const COUNT_FORMAT = new Intl.NumberFormat("en");

// Format a count with thousands separators.
export function formatCount(count) {
  return COUNT_FORMAT.format(count);
}

// Format a count with its noun, as in "1 image" and "1,203 classes".
export function formatCounted(count, noun, plural = `${noun}s`) {
  return `${formatCount(count)} ${count === 1 ? noun : plural}`;
}

// Format a rate, an AP or an overlap with three decimals. Null is undefined.
export function formatFigure(value) {
  if (value === null) {
    return UNDEFINED;
  }
  // Only odd sixteenths lie exactly between two thousandths. Python rounds those to the even one, and toFixed up.
  const isTie = Number.isInteger(value * 16) && !Number.isInteger(value * 8);
  if (isTie) {
    return ((2 * Math.round(value * 500)) / 1000).toFixed(3);
  }
  return value.toFixed(3);
}

// Format a difference with its sign and three decimals.
export function formatSigned(value) {
  if (value === null) {
    return UNDEFINED;
  }
  const sign = value < 0 ? "" : "+";
  return sign + formatFigure(value);
}

// Format a score threshold with all its digits, so that it gives the same counts when passed to --score.
export function formatScore(score) {
  return score === null ? UNDEFINED : String(score);
}

// Tell whether a verdict is sure. Such a verdict is also the name of the class that colours it.
export function isSure(verdict) {
  return verdict === "better" || verdict === "worse";
}
