"""The operating point: one score threshold or one for each class, and what the detector does at it."""

import numpy as np

from detmap._base.arrays import Floats, distinct
from detmap.engine.matching import Matches
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.goals import Goals
from detmap.metrics.ranked import Ranked
from detmap.metrics.schema import ImageLevel, OperatingPoint
from detmap.metrics.sweep import Sweep
from detmap.settings.options import OperatingOptions
from detmap.settings.score import ClassScores
from detmap.settings.signature import brief


def choose_score_threshold(matches: Matches, sweep: Sweep, goals: Goals) -> float:
    """Return the best score threshold that meets the goals, or else that of their fallback.

    It is infinite if no detection takes part.
    """
    best = sweep.choose_or_fall_back(goals)
    if best is not None:
        return float(sweep.score[best])
    scores = matches.aligned.detections.scores[matches.order]
    if goals.max_fp_per_image is not None and len(scores):
        return above_all(scores)
    return float(scores.min(initial=np.inf))  # nothing is hit, so show every false positive


def above_all(scores: Floats) -> float:
    """Return the lowest threshold that none of some scores reaches."""
    return float(np.nextafter(scores.max(), np.inf))


def count_by_class(matches: Matches, shown: Ranked) -> OutcomeCounts:
    """Count each class's outcomes, given the detections that count at the operating point."""
    object_counts = matches.ranking.object_counts[0]
    tp = np.bincount(shown.label[shown.tp], minlength=len(object_counts))
    fp = np.bincount(shown.label[shown.fp], minlength=len(object_counts))
    return OutcomeCounts(tp=tp, fp=fp, fn=object_counts - tp)


def describe_operating_point(
    matches: Matches, shown: Ranked, score_threshold: float | None, options: OperatingOptions
) -> OperatingPoint:
    """Return the operating point as a result holds it, given the detections that count at its score threshold.

    That threshold is None if each class has its own.
    """
    protocol = matches.aligned.protocol
    by_class = count_by_class(matches, shown)
    total = by_class.total()
    n_images = len(matches.aligned.truth.images.keys)
    if score_threshold is not None and not np.isfinite(score_threshold):
        score_threshold = None
    return {
        "score": score_threshold,
        "by_class": isinstance(options.score, ClassScores),
        "chosen_by": _describe_goals(options),
        "iou": protocol.iou[protocol.operating_index],
        **total,  # type: ignore[typeddict-item]  # it has no mean_iou, which mypy cannot rule out
        "FP_per_image": total["FP"] / n_images if n_images else None,
        "macro": by_class.macro_rates(),
        "image_level": _image_level(matches, shown),
    }


def _describe_goals(options: OperatingOptions) -> str:
    """Say what decided the score threshold. Rates are comparable if this is the same."""
    goals = Goals.of(options)
    stated = [f"{name}={value}" for name, value in goals.limits.items()]
    if isinstance(options.score, ClassScores):
        stated.insert(0, f"score by class={brief(options.score.entries())}")
    elif options.fixed_score is not None:
        stated.insert(0, f"score={options.fixed_score}")
    elif goals.beta is not None or not stated:
        stated.insert(0, f"best {goals.f_score}")
    return ", ".join(stated)


def _image_level(matches: Matches, shown: Ranked) -> ImageLevel:
    """Ask of each image, and each class that has an object or a detection: is it there, and was it reported?"""
    truth = matches.aligned.truth
    detections = matches.aligned.detections
    ranking = matches.ranking
    class_in_use = (ranking.object_counts[0] > 0) | (np.diff(ranking.bounds) > 0)
    n_cells = len(truth.images.keys) * int(class_in_use.sum())

    # A cell is one class in one image, as a single number.
    n_classes = np.int64(len(truth.classes.keys))
    counted = matches.objects.counted()
    present = distinct(truth.image[counted] * n_classes + truth.label[counted])
    reported = distinct(detections.image[shown.row] * n_classes + shown.label)
    n_either = len(distinct(np.concatenate([present, reported])))

    tp = len(present) + len(reported) - n_either
    tn = n_cells - n_either
    accuracy = (tp + tn) / n_cells if n_cells else None
    return ImageLevel(TP=tp, FP=len(reported) - tp, FN=len(present) - tp, TN=tn, accuracy=accuracy)
