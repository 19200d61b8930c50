"""The outcomes at each score threshold, and the threshold that best meets a goal."""

import numpy as np

from detmap._base.arrays import Bools, Floats, distinct, ratio
from detmap._base.records import Record
from detmap.engine.matching import Matches
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.goals import Goals
from detmap.metrics.ranked import class_span


class Sweep(Record, frozen=True, kw_only=True):
    """What a detector does at S score thresholds, at the operating IoU.

    Attributes:
        score: (S,) the thresholds, rising.
        counts: (S,) the outcomes of the detections that reach each.
        n_images: how many images were scored.
    """

    score: Floats
    counts: OutcomeCounts
    n_images: int

    @property
    def rates(self) -> dict[str, Floats]:
        """Precision, recall and F1 at each threshold, by their names in a result."""
        return {"precision": self.counts.precision, "recall": self.counts.recall, "F1": self.counts.f1}

    @property
    def fp_per_image(self) -> Floats:
        """The false positives per image at each threshold."""
        return ratio(self.counts.fp, np.int64(self.n_images))

    def meets(self, goals: Goals) -> Bools:
        """Mark the thresholds that keep the limits."""
        is_precise = self.counts.precision >= (goals.min_precision or 0)
        meets_goals: Bools = is_precise & (self.counts.recall >= (goals.min_recall or 0))
        if goals.max_fp_per_image is not None:
            meets_goals &= self.fp_per_image <= goals.max_fp_per_image
        return meets_goals

    def choose(self, goals: Goals) -> int | None:
        """Find the best threshold that meets the goals, and of equal ones the highest; None if none meets them."""
        meets_goals = self.meets(goals)
        if not meets_goals.any():
            return None
        aim = self._aim(goals)
        is_best = meets_goals & (aim == aim[meets_goals].max())
        return int(np.flatnonzero(is_best)[-1])

    def choose_or_fall_back(self, goals: Goals) -> int | None:
        """Find the best threshold for the goals, or else for their fallback; None if it allows no hit either."""
        best = self.choose(goals)
        return self.choose(goals.fallback()) if best is None else best

    def _aim(self, goals: Goals) -> Floats:
        """Return what to make the most of: the F-score that is asked for, or else what the limits leave free."""
        if goals.beta is not None:
            return self.counts.f_score(goals.beta)
        limits_fp = goals.min_precision is not None or goals.max_fp_per_image is not None
        limits_fn = goals.min_recall is not None
        if limits_fp == limits_fn:
            return self.counts.f1
        return self.counts.recall if limits_fp else self.counts.precision


def sweep_scores(matches: Matches, label: int | None = None, score_thresholds: Floats | None = None) -> Sweep:
    """Count the outcomes of one class, or of all together, at some rising score thresholds.

    By default those are the true positives' scores, since any other only adds false positives.
    """
    ranking = matches.ranking
    if label is None:
        part = slice(None)
        n_objects = int(ranking.object_counts[0].sum())
    else:
        part = class_span(matches, label)
        n_objects = int(ranking.object_counts[0, label])
    is_tp, is_fp = ranking.outcomes(matches.aligned.protocol.operating_index, part=part)
    scores = matches.aligned.detections.scores
    rows = matches.order[part]

    tp_scores = scores[rows[is_tp]]
    fp_scores = scores[rows[is_fp]]
    tp_scores.sort()  # in place, as there can be millions
    fp_scores.sort()

    if score_thresholds is None:
        score_thresholds = distinct(tp_scores)
    tp = len(tp_scores) - np.searchsorted(tp_scores, score_thresholds)
    fp = len(fp_scores) - np.searchsorted(fp_scores, score_thresholds)
    counts = OutcomeCounts(tp=tp, fp=fp, fn=n_objects - tp)
    return Sweep(score=score_thresholds, counts=counts, n_images=len(matches.aligned.truth.images.keys))
