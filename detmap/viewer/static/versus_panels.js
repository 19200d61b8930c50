// One image under two models: a panel for each, with its own boxes at its own threshold, and what differs between them.

import { formatCount } from "./format.js";
import { models } from "./ledger.js";
import { changesOf, GAINED, LOST, modelOf, shownModels, thresholdOf } from "./selection.js";
import { page } from "./source.js";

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

// Return a function that gives an image's `{gained, lost, fpChange}`, as compare lists them for the changed images.
export function changeMeter(state) {
  const changes = changesOf(state);
  const [before, now] = shownModels(state).map((model) => models[model].at(thresholdOf(state, model)).byImage.fp);
  const { starts } = page.objects;
  return (image) => {
    const change = { gained: 0, lost: 0, fpChange: now[image] - before[image] };
    for (let index = starts[image]; index < starts[image + 1]; index++) {
      if (changes[index] !== 0) {
        change[CHANGE_LAYERS[changes[index]]] += 1;
      }
    }
    return change;
  };
}

// Return words such as "1 gained, 3 lost, FP -15" for an image's change.
export function describeChange({ gained, lost, fpChange }) {
  const sign = fpChange < 0 ? "" : "+";
  return `${formatCount(gained)} gained, ${formatCount(lost)} lost, FP ${sign}${formatCount(fpChange)}`;
}

// Return "gained" or "lost" for a mark of an object that only one of the models finds, and else null.
export function changeOfMark({ layer }) {
  return Object.values(CHANGE_LAYERS).includes(layer) ? layer : null;
}
