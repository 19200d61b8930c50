"""The match table at one IoU threshold, the operating one, as plain columns."""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.engine.matching import Matches
from detmap.engine.pairs import Pairs


class Ranked(Record, frozen=True, kw_only=True):
    """M detections that take part, by class and falling score. One that is neither `tp` nor `fp` is ignored.

    Attributes:
        row: (M,) row in the detections.
        label: (M,) its class.
        score: (M,) its score.
        tp: (M,) whether it is a true positive at the operating IoU.
        fp: (M,) whether it is a false positive there.
    """

    row: Ints
    label: Ints
    score: Floats
    tp: Bools
    fp: Bools

    def without_ignored(self) -> "Ranked":
        """Return only the true and the false positives."""
        counted = np.flatnonzero(self.tp | self.fp)
        return Ranked(
            row=self.row[counted],
            label=self.label[counted],
            score=self.score[counted],
            tp=self.tp[counted],
            fp=self.fp[counted],
        )


def ranked_detections(matches: Matches, among: Bools | None = None) -> Ranked:
    """Return the ranking of some detections, by default of all."""
    scores = matches.aligned.detections.scores
    places = np.arange(len(matches.order)) if among is None else np.flatnonzero(among[matches.order])
    rows = matches.order.take(places)
    class_sizes = np.diff(np.searchsorted(places, matches.ranking.bounds))
    labels = np.repeat(np.arange(len(class_sizes), dtype=np.int32), class_sizes)
    tp, fp = matches.ranking.outcomes(matches.aligned.protocol.operating_index, part=places)
    return Ranked(row=rows, label=labels, score=scores[rows], tp=tp, fp=fp)


def class_span(matches: Matches, label: int) -> slice:
    """Return where a class stands in the ranking."""
    bounds = matches.ranking.bounds
    return slice(int(bounds[label]), int(bounds[label + 1]))


def count_fp_ahead(matches: Matches, *, is_fp: Bools, places: Ints, labels: Ints) -> Ints:
    """Count, for some places in the ranking and their classes, the false positives that rank ahead in that class."""
    fp_places = np.flatnonzero(is_fp)
    in_earlier_classes = np.searchsorted(fp_places, matches.ranking.bounds)
    ahead: Ints = np.searchsorted(fp_places, places) - in_earlier_classes[labels]
    return ahead


def true_positives_among(partners: Pairs, matches: Matches) -> Pairs:
    """Keep those matches at the operating IoU that are true positives, which one with an ignored object is not."""
    lane, bit = matches.ranking.locate(matches.aligned.protocol.operating_index)
    is_tp = np.zeros(len(matches.aligned.detections), np.bool_)
    is_tp[matches.contenders] = matches.ranking.tp[:, lane] & bit
    return partners.take(np.flatnonzero(is_tp[partners.detection]))
