"""What takes the place of AP where there are no scores: the mean IoU of the matches, and the intervals of the rates."""

from typing import TYPE_CHECKING

import numpy as np

from detmap._base.arrays import Floats, Ints, ratio
from detmap.metrics.counts import OutcomeCounts

if TYPE_CHECKING:
    from detmap.metrics.evaluation import Evaluation

FIGURES = ("precision", "recall", "F1", "mean_iou")


def mean_iou(evaluation: "Evaluation") -> float | None:
    """Average the overlaps of all true positives, if there are any."""
    overlaps = evaluation.true_positives.overlap
    return float(overlaps.mean()) if len(overlaps) else None


def mean_iou_by_class(evaluation: "Evaluation") -> Floats:
    """Return (K,) the mean overlap of each class's true positives; NaN for a class that has none."""
    pairs = evaluation.true_positives
    labels = evaluation.aligned.truth.label[pairs.object]
    n_classes = len(evaluation.class_names)
    return ratio(np.bincount(labels, pairs.overlap, n_classes), np.bincount(labels, minlength=n_classes))


class RateResampler:
    """Works out the `FIGURES` of an evaluation on resamples of its images."""

    def __init__(self, evaluation: "Evaluation") -> None:
        """Add up each image's outcomes, and the overlaps of its true positives."""
        truth = evaluation.aligned.truth
        detections = evaluation.aligned.detections
        n_images = len(truth.images.keys)
        pairs = evaluation.true_positives
        shown = evaluation.shown
        self._by_image = np.array(
            [
                np.bincount(truth.image[pairs.object], minlength=n_images),
                np.bincount(detections.image[shown.row[shown.fp]], minlength=n_images),
                np.bincount(truth.image[evaluation.false_negatives()], minlength=n_images),
            ]
        )
        self._overlap_by_image = np.bincount(truth.image[pairs.object], pairs.overlap, n_images)

    def figures(self, weights: Ints) -> Floats:
        """Return the `FIGURES` in order, given (I,) how often each image counts. An undefined one is NaN."""
        tp, fp, fn = self._by_image @ weights[:, np.newaxis]
        counts = OutcomeCounts(tp=tp, fp=fp, fn=fn)
        overlap = self._overlap_by_image @ weights[:, np.newaxis]
        return np.concatenate([counts.precision, counts.recall, counts.f1, ratio(overlap, tp)])
