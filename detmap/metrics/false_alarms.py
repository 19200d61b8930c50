"""Recall against false positives per image, and the log-average miss rate that sums that curve up."""

from typing import NamedTuple

import numpy as np

from detmap._base.arrays import Floats, distinct
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.ranked import class_span
from detmap.metrics.schema import ClassMissRate, MissRate
from detmap.metrics.sweep import Sweep

# The false positives per image at which Dollár et al. (2012) read the miss rate: 0.01 to 1, evenly spaced in log.
REFERENCE_RATES = np.array([10 ** (quarter / 4) for quarter in range(-8, 1)])


class FalseAlarmCurve(NamedTuple):
    """What a detector does at each of its S distinct scores, taken as the threshold, at the operating IoU.

    Attributes:
        scores: (S,) the thresholds, falling.
        fp_per_image: (S,) the false positives that reach each, over the number of images.
        recall: (S,) the share of the objects that are hit.
    """

    scores: Floats
    fp_per_image: Floats
    recall: Floats


def false_alarm_curve(evaluation: Evaluation, label: int | None = None) -> FalseAlarmCurve:
    """Return the curve of one class, or of all together."""
    matches = evaluation.matches
    rows = matches.order if label is None else matches.order[class_span(matches, label)]
    sweep = evaluation.sweep(label, distinct(evaluation.aligned.detections.scores[rows]))
    return FalseAlarmCurve(
        scores=sweep.score[::-1], fp_per_image=sweep.fp_per_image[::-1], recall=sweep.counts.recall[::-1]
    )


def miss_rates(evaluation: Evaluation) -> MissRate:
    """Return the log-average miss rate of all classes together, and of each that has objects."""
    if evaluation.protocol.no_scores:  # it averages over score thresholds
        return MissRate(overall=None, per_class=[])
    per_class = [
        ClassMissRate(name=evaluation.class_names[label], miss_rate=log_average_miss_rate(evaluation.sweep(label)))
        for label in evaluation.classes_with_objects
    ]
    overall = log_average_miss_rate(evaluation.sweep()) if per_class else None
    return MissRate(overall=overall, per_class=per_class)


def log_average_miss_rate(sweep: Sweep) -> float:
    """Return the geometric mean of the least miss rate within each reference rate, which is 1 if nothing is hit."""
    misses = 1 - recall_within(sweep, REFERENCE_RATES)
    return float(np.prod(misses) ** (1 / len(misses)))


def recall_within(sweep: Sweep, rates: Floats) -> Floats:
    """Return the best recall that a threshold gives within each rate of false positives per image, or else 0."""
    n_within = np.searchsorted(sweep.fp_per_image[::-1], rates, side="right")
    recall: Floats = np.append(0, sweep.counts.recall[::-1])[n_within]
    return recall
