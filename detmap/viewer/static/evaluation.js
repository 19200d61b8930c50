// Start the figures of one model's page.

import { startAllScores } from "./all_scores.js";
import { startClasses } from "./classes.js";
import { startConfusion } from "./confusion.js";
import { startHeadline } from "./headline.js";
import { startKinds } from "./kinds.js";
import { startMistakes } from "./mistakes.js";
import { startSlices } from "./slices.js";
import { page } from "./source.js";

// Fill each panel, from the top of the page down.
export async function startEvaluation() {
  startHeadline();
  startClasses();
  startKinds();
  startConfusion();
  startMistakes();
  await startSlices();
  if (page.hasScores) {
    startAllScores();
  }
}
