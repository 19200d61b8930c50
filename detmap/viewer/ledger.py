"""One model's ledger: what the page needs to count its outcomes at any score threshold. static/ledger.js reads it.

All geometry and matching is done here. A detection is *contested* if its kind of error depends on which other
detections reach the threshold. The page settles those, as `operating_errors.settle` does, so they are always listed.
Any other has one outcome and kind whenever it is shown, and can be tallied if its image is left out of a report.
"""

from functools import cached_property

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, defined, offsets
from detmap.analysis import Analysis, operating_errors, outcomes, review
from detmap.analysis.confusion import by_preference
from detmap.analysis.errors import CLASSIFICATION, NONE
from detmap.engine.pairs import Pairs
from detmap.metrics import Evaluation
from detmap.viewer import stops
from detmap.viewer.packing import Packed, Rising, pack
from detmap.viewer.page_classes import PageClasses

N_KINDS = len(operating_errors.NAMES) + 1  # with NONE

# What the packed parts take, roughly, with a thousand classes and as many stops.
BYTES_AN_OBJECT = 3
BYTES_A_TALLIED_DETECTION = 0.3
BYTES_A_LISTED_DETECTION = 4
BYTES_A_CONTEST = 7


class Ledger:
    """Holds the part of one model's outcomes that no threshold changes, for N detections and G objects.

    Attributes:
        stops: the thresholds at which the page counts.
        level: (N,) each score's level among them.
        outcome: (N,) each detection's outcome if it reaches the threshold.
        kind: (N,) a false positive's kind of error if no contest decides otherwise; else NONE.
        found_level: (G,) the level of the detection that hits each object, or 0.
        loose_level: (G,) the highest level of the uncontested detections that fit each object loosely, or 0.
        contests: the pairs of the contested detections, in the order in which they are settled.
        is_contested: (N,) which detections have such a pair.
    """

    def __init__(self, analysis: Analysis) -> None:
        """Find the levels of the scores, and settle what no threshold changes."""
        self.analysis = analysis
        self.evaluation = evaluation = analysis.evaluation
        scores = evaluation.aligned.detections.scores
        thresholds = evaluation.class_thresholds
        if thresholds is None:
            thresholds = np.array([evaluation.score_threshold])
        self.stops = stops.choose_stops(scores, thresholds)
        self.level = stops.levels_of(scores, self.stops)
        self.outcome = analysis.outcomes_at_any_score
        self.found_level = self._highest_levels(evaluation.true_positives)

        surroundings = analysis.all_surroundings
        self.kind = operating_errors.base_kinds(surroundings)
        self.contests = self._find_contests(surroundings.close)
        self.is_contested = np.zeros(len(scores), np.bool_)
        self.is_contested[self.contests.detection] = True

        loose = operating_errors.loose_fits(surroundings, self.kind)
        is_open = self.is_contested[loose.detection]
        self.loose_level = self._highest_levels(loose.take(np.flatnonzero(~is_open)))
        self._contested_loose = loose.take(np.flatnonzero(is_open))

    @cached_property
    def mistakes(self) -> Ints:
        """The detections that the result lists as likely label mistakes, in its order."""
        if self.evaluation.protocol.no_scores:
            return np.empty(0, np.int32)
        return review.suspects(self.evaluation, self.analysis.kinds)

    def estimate_bytes(self) -> float:
        """Estimate the size of the packed ledger if no image is held."""
        of_rows = len(self.found_level) * BYTES_AN_OBJECT + len(self.level) * BYTES_A_TALLIED_DETECTION
        return of_rows + len(self.contests.object) * BYTES_A_CONTEST + self.stops.nbytes

    def pack(self, is_held: Bools, object_index: Ints, page_classes: PageClasses) -> Packed:
        """List the detections of the (I,) held images and the contested ones, and tally the rest.

        `object_index` is (G,) each object's position in the page's list.
        """
        detections = self.evaluation.aligned.detections
        by_image = self.evaluation.matches.by_image.rows
        is_listed = is_held[detections.image] | self.is_contested
        is_listed[self.mistakes] = True
        listed = by_image[is_listed[by_image]]
        page_labels = page_classes.labels_of(self.evaluation)
        index = np.full(len(detections), NONE, np.int32)
        index[listed] = np.arange(len(listed))

        partners = self.evaluation.partners
        partners = partners.take(np.flatnonzero(is_listed[partners.detection]))
        partner = np.full(len(listed), NONE, np.int32)
        partner[index[partners.detection]] = object_index[partners.object]

        objects = self.evaluation.matches.objects.by_image.rows
        contests = self.contests
        n_listed = np.bincount(detections.image[listed], minlength=len(is_held))
        return pack(
            {
                "facts": self._facts(index, object_index, page_classes),
                "stops": self.stops,
                "starts": Rising(offsets(n_listed).astype(np.int32)),
                "label": page_labels[detections.label[listed]],
                "level": self.level[listed],
                "outcome": self.outcome[listed],
                "kind": self.kind[listed],
                "sizes": size_bits(self.evaluation, detections.area_of()[listed]),  # quicker than taking their boxes
                "partner": partner,
                "foundLevel": self.found_level[objects],
                "looseLevel": self.loose_level[objects],
                "contestDetection": Rising(index[contests.detection]),
                "contestObject": Rising(object_index[contests.object]),
                "contestCanMix": self._can_mix(contests).astype(np.uint8),
                "looseDetection": Rising(index[self._contested_loose.detection]),
                "looseObject": Rising(object_index[self._contested_loose.object]),
                **self._tally(np.flatnonzero(~is_listed), page_labels),
            }
        )

    def _highest_levels(self, pairs: Pairs) -> Ints:
        """Return (G,) the highest level among the detections that are paired with each object, or 0."""
        highest = np.zeros(len(self.evaluation.aligned.truth), self.level.dtype)
        np.maximum.at(highest, pairs.object, self.level[pairs.detection])
        return highest

    def _find_contests(self, close: Pairs) -> Pairs:
        """Return the pairs whose effect depends on the threshold, and mark the duplicates that need no contest."""
        detections = self.evaluation.aligned.detections
        # An object that is hit from at least as high a level is taken whenever this detection is shown.
        is_always_taken = self.found_level[close.object] >= self.level[close.detection]
        if self.evaluation.class_thresholds is not None:  # unless its class has another threshold
            is_always_taken &= detections.label[close.detection] == self.evaluation.aligned.truth.label[close.object]
        self.kind[close.detection[is_always_taken]] = operating_errors.DUPLICATE

        contests = close.take(np.flatnonzero(~is_always_taken))
        if self.evaluation.protocol.no_scores:
            return contests
        return by_preference(contests)

    def _can_mix(self, pairs: Pairs) -> Bools:
        """Tell which pairs may become mix-ups. Without scores there is one threshold, so those are chosen already."""
        aligned = self.evaluation.aligned
        if not self.evaluation.protocol.no_scores:
            is_other_class: Bools = aligned.detections.label[pairs.detection] != aligned.truth.label[pairs.object]
            return is_other_class
        mixed_up_with = np.full(len(aligned.detections), NONE)
        mixed_up_with[self.analysis.mix_ups.detection] = self.analysis.mix_ups.object
        is_chosen: Bools = mixed_up_with[pairs.detection] == pairs.object
        return is_chosen

    def _tally(self, rows: Ints, page_labels: Ints) -> dict[str, object]:
        """Count some detections by outcome, kind, class and level."""
        label = self.evaluation.aligned.detections.label
        shape = (len(outcomes.OUTCOMES), N_KINDS, len(self.evaluation.class_names) or 1, len(self.stops) + 1)
        cells = np.ravel_multi_index((self.outcome[rows], self.kind[rows] - NONE, label[rows], self.level[rows]), shape)
        cells = cells.astype(np.min_scalar_type(np.prod(shape)))  # narrow numbers sort faster
        cells.sort()
        starts = np.flatnonzero(np.diff(cells, prepend=cells[:1] + 1))
        outcome, kind, label, level = np.unravel_index(cells[starts].astype(np.intp), shape)
        count = np.diff(starts, append=len(cells))
        return {
            "tallyOutcome": outcome.astype(np.int8),
            "tallyKind": (kind + NONE).astype(np.int8),
            "tallyLabel": Rising(page_labels[label]),
            "tallyLevel": Rising(level.astype(self.level.dtype)),
            "tallyCount": count.astype(np.min_scalar_type(count.max(initial=0))),
        }

    def _facts(self, index: Ints, object_index: Ints, page_classes: PageClasses) -> dict[str, object]:
        """Return the thresholds of the run, and its likely label mistakes by their positions in the page's lists."""
        evaluation = self.evaluation
        by_class = None
        if evaluation.class_thresholds is not None:
            by_class = np.full(len(page_classes.names), np.nan)
            by_class[page_classes.labels_of(evaluation)] = evaluation.class_thresholds
        threshold = evaluation.score_threshold
        mistakes = []
        for row in self.mistakes:
            kinds = self.analysis.kinds
            labelled = int(object_index[kinds.nearest[row]]) if kinds.kind[row] == CLASSIFICATION else None
            image = int(evaluation.aligned.detections.image[row])
            input_row = int(evaluation.aligned.detections.input_rows(row))
            mistakes.append({"image": image, "detection": int(index[row]), "row": input_row, "object": labelled})
        return {
            "threshold": threshold if threshold is not None and np.isfinite(threshold) else None,
            "classThresholds": None if by_class is None else list(map(defined, by_class)),
            "isExact": stops.are_exact(self.stops, evaluation.aligned.detections.scores, self.level),
            "mistakes": mistakes,
        }


def size_bits(evaluation: Evaluation, areas: Floats) -> Ints:
    """Return, for each area, a bit for each area range that it lies in."""
    area_ranges = evaluation.protocol.area_ranges
    bits = np.zeros(len(areas), np.min_scalar_type((1 << len(area_ranges)) - 1))
    for area_index, area_range in enumerate(area_ranges):
        is_within = (areas >= area_range.low) & (areas <= area_range.high)
        bits |= is_within.astype(bits.dtype) << area_index
    return bits
