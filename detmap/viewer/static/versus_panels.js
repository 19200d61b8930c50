// The two panels of a comparison's cards and opened image. Each has its own model's boxes, at its own threshold.

import { changesOf, GAINED, LOST, modelOf } from "./selection.js";

const CHANGE_LAYERS = { [GAINED]: "gained", [LOST]: "lost" };

// Return the baseline's panel, and the compared model's, in which the objects gained and lost stand out.
export function comparisonPanels(state) {
  let changes = null;

  // Move an object that only one of the models finds to the layer of its change.
  function withChange(mark) {
    changes ??= changesOf(state);
    const layer = mark.row.side === "object" ? CHANGE_LAYERS[changes[mark.row.index]] : undefined;
    return layer ? { ...mark, layer } : mark;
  }

  return [
    { model: 0, scoreKey: "score" },
    { model: modelOf(state), scoreKey: "score2", adjust: (marks) => marks.map(withChange) },
  ];
}
