// Start the parts of a comparison's page.

import { page } from "./source.js";
import { setPanels } from "./stage_address.js";
import { startChanges } from "./versus_changes.js";
import { startCounts } from "./versus_counts.js";
import { startVersusHeadline } from "./versus_headline.js";
import { comparisonPanels } from "./versus_panels.js";
import { startThresholds } from "./versus_thresholds.js";

// Fill each part, from the top of the page down.
export function startComparison() {
  startVersusHeadline();
  startThresholds();
  startChanges();
  startCounts();
  if (page.hasBaseline) {
    setPanels(comparisonPanels);
  }
}
