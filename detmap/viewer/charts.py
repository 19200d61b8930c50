"""Prepare the figures that a page cannot count for itself. The scripts in ``static/`` read these types as JSON."""

from typing import TypedDict

import numpy as np

from detmap.metrics import Evaluation
from detmap.metrics.documents import by_name
from detmap.metrics.schema import Summary, ThresholdChoices, Thresholds
from detmap.reports.explanation import choices_by_goal
from detmap.reports.findings import ERROR_MEANINGS
from detmap.settings.parsing import threshold_name

STRICT_IOU = 0.75  # the second curve of a class, which shows how tight its boxes are

STRICT_RECALLS = np.linspace(0, 1, 101)
MAX_CLASSES_WITH_STRICT_CURVE = 300  # the curves of more would take room and time from the report's images


class Goal(TypedDict):
    """The score threshold that best meets a goal, with the rates at it. All are None if no threshold does."""

    goal: str
    score: float | None
    precision: float | None
    recall: float | None
    F1: float | None


class ClassFigures(TypedDict):
    """What is known of a class whatever the threshold.

    Attributes:
        AP: over all IoU thresholds.
        operating_ap: at the operating IoU.
        strict_ap: at `STRICT_IOU`, if the page shows that.
        strict_curve: the precision envelope there, as pairs of recall and precision.
        mean_iou: of the true positives, where there are no scores.
        goals: its thresholds to deploy, first that of the best F1. A class without objects has none.
    """

    AP: float | None
    operating_ap: float | None
    strict_ap: float | None
    strict_curve: list[tuple[float, float]]
    mean_iou: float | None
    goals: list[Goal]


class ErrorBar(TypedDict):
    """One kind of error, and the mAP that fixing it would gain."""

    kind: str
    meaning: str
    count: int
    gain: float


def class_figures(evaluation: Evaluation, result: Summary) -> list[ClassFigures]:
    """Return the figures of each class, by label."""
    goals_by_label = {}
    if not evaluation.protocol.no_scores:
        thresholds = result["thresholds"]
        for label, choices in zip(evaluation.classes_with_objects, thresholds["per_class"], strict=True):
            goals_by_label[label] = goals(choices, thresholds)

    classes = []
    for label, row in enumerate(result["per_class"]):
        values = by_name(row)
        figures = ClassFigures(
            AP=row["AP"],
            operating_ap=values.get(ap_name(evaluation.operating_iou)),
            strict_ap=values.get(ap_name(STRICT_IOU)),
            strict_curve=_strict_curve(evaluation, label),
            mean_iou=row.get("mean_iou"),
            goals=goals_by_label.get(label, []),
        )
        classes.append(figures)
    return classes


def ap_name(iou_threshold: float) -> str:
    """Name a class's AP at an IoU threshold, as a result does."""
    return f"AP{threshold_name(iou_threshold)}"


def _strict_curve(evaluation: Evaluation, label: int) -> list[tuple[float, float]]:
    """Sample a class's envelope at `STRICT_IOU`, as recall and precision. It is empty if the page shows none."""
    protocol = evaluation.protocol
    iou_index = protocol.index_of(STRICT_IOU)
    if iou_index is None or iou_index == protocol.operating_index:
        return []
    if protocol.no_scores or not evaluation.object_counts[0, label]:
        return []
    if len(evaluation.classes_with_objects) > MAX_CLASSES_WITH_STRICT_CURVE:
        return []
    precision, scores = evaluation.curve(label, iou_index).at(STRICT_RECALLS)
    is_reached = ~np.isnan(scores)
    return list(zip(STRICT_RECALLS[is_reached].round(3).tolist(), precision[is_reached].round(3).tolist()))


def goals(choices: ThresholdChoices, thresholds: Thresholds) -> list[Goal]:
    """List the thresholds that were chosen for one class, or for all together."""
    return [
        Goal(
            goal=goal,
            score=choice["score"],
            precision=choice.get("precision"),
            recall=choice.get("recall"),
            F1=choice.get("F1"),
        )
        for goal, choice in choices_by_goal(choices, thresholds).items()
    ]


def error_bars(result: Summary) -> list[ErrorBar]:
    """Return the kinds of error, with the costliest first."""
    bars = [
        ErrorBar(kind=kind, meaning=ERROR_MEANINGS[kind], count=error["count"], gain=error["dAP"] or 0)
        for kind, error in result["errors"].items()
    ]
    return sorted(bars, key=lambda bar: -bar["gain"])
