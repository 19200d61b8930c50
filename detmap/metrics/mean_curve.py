"""Average precision-recall curves over classes, so that the area under the mean is their mAP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from detmap._base.arrays import Floats
from detmap.engine.curves import Curve
from detmap.metrics.evaluation import Evaluation


class MeanCurve(NamedTuple):
    """Holds the mean precision of the classes at rising recalls, as the protocol's interpolation reads it.

    Attributes:
        recall: (R,) from 0 to 1. They are the interpolation's points, or else all at which a class's curve steps.
        precision: (R,) the mean over the classes that have objects. A class counts as 0 beyond its highest recall.
        ap: the area under the curve, which is the mAP at its IoU threshold.
    """

    recall: Floats
    precision: Floats
    ap: float


def mean_curve(runs: Sequence[Evaluation], labels: Sequence[int], iou_index: int) -> MeanCurve:
    """Average the curves of some classes with objects, over one or more runs on one ground truth and protocol."""
    recall = _recall_points(runs[0], labels)
    total = np.zeros(len(recall))
    for run in runs:
        for label in labels:
            total += _precision_at(run.curve(label, iou_index), recall, run.protocol.interpolation)
    ap = np.mean([run.ap_table.ap[0, labels, iou_index] for run in runs])
    return MeanCurve(recall=recall, precision=total / (len(runs) * len(labels)), ap=float(ap))


def _recall_points(evaluation: Evaluation, labels: Sequence[int]) -> Floats:
    """Return the recalls that the interpolation samples, or else all that one of the classes can have."""
    if evaluation.interpolation.points:
        return np.array(evaluation.interpolation.points, np.float64)
    sizes = np.unique(evaluation.object_counts[0, labels])
    return np.unique(np.concatenate([np.arange(n_objects + 1) / n_objects for n_objects in sizes]))


def _precision_at(curve: Curve, recalls: Floats, interpolation: str) -> Floats:
    """Read one class's precision at some recalls, in the way of an interpolation."""
    if interpolation == "trapezoid":
        # Straight lines join the detections. They start at a precision of 1, and drop to 0 at the highest recall.
        corners_x = np.concatenate([[0], curve.recall, [curve.recall.max(initial=0)]])
        corners_y = np.concatenate([[1], curve.interpolated, [0]])
        return np.asarray(np.interp(recalls, corners_x, corners_y))
    if interpolation == "none":
        curve = curve._replace(interpolated=curve.precision)
    precision, _ = curve.at(recalls)
    return precision
