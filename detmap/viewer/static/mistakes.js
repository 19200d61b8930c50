// The confident detections that suggest a wrong or missing label.

import { nameColumn } from "./columns.js";
import { byId, html } from "./dom.js";
import { figures } from "./figures.js";
import { imagesLink } from "./links.js";
import { model } from "./point.js";
import { addressOf } from "./stage_address.js";
import { Table } from "./table.js";
import { describeOwnThreshold } from "./threshold.js";

// They were found at the run's own threshold, so their links go back to it.
const ALL_MISTAKES = { mistakes: "1", score: null };

// Build their table, if there are any.
export function startMistakes() {
  if (figures.mistakes.length === 0) {
    return;
  }
  const columns = [
    nameColumn("image", (row) => row.image, (row) => ({ ...ALL_MISTAKES, ...row.opens })),
    { title: "detected as", value: (row) => row.detected, isWords: true },
    { title: "labelled as", value: (row) => row.labelled ?? "(nothing)", isWords: true },
    { title: "score", value: (row) => row.score },
  ];
  const table = new Table({ name: "likely label mistakes", columns });
  const opening = ({ image, row }) => addressOf(image, { side: "detection", row });
  table.setRows(figures.mistakes.map((mistake, place) => ({ ...mistake, opens: opening(model.mistakes[place]) })));
  const note =
    "These are confident detections where no such object is labelled. " +
    `They stay at the run's own threshold (${describeOwnThreshold(model)}). `;
  byId("mistakes").append(table.element, html("p", {}, note, imagesLink(ALL_MISTAKES, "Show their images")));
}
