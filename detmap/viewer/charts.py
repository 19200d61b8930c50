"""Prepare the data of the page's class table and charts. The scripts in ``static/`` read these types as JSON."""

from typing import TypedDict

import numpy as np

from detmap._base.arrays import Floats
from detmap.metrics import Evaluation
from detmap.metrics.documents import by_name
from detmap.metrics.schema import Change, ComparisonResult, Summary
from detmap.reports import comparison
from detmap.reports.findings import ERROR_MEANINGS
from detmap.reports.summary import CLASS_COLUMNS, is_listed

STRICT_IOU = 0.75  # the second curve of a class, which shows how tight its boxes are

# Each curve has a point at every hundredth of recall, or fewer if so many classes would make the file large.
MAX_POINTS_OF_ALL_CLASSES = 120_000
MAX_POINTS = 101
MIN_POINTS = 3


class ClassTable(TypedDict):
    """The table that can be searched and sorted. Its first column is the class, and None is an undefined figure."""

    columns: list[str]
    rows: list[list[str | float | None]]


class SampledCurve(TypedDict):
    """A class's precision envelope at even recalls from 0 to 1. `scores` ends at the last recall that is reached."""

    precision: list[float]
    scores: list[float]


class ClassCurves(TypedDict):
    """For each row of the class table, one curve at each IoU threshold, or none if the class has no objects."""

    iou: list[str]
    by_row: list[list[SampledCurve]]


class ErrorBar(TypedDict):
    """One kind of error, and the mAP that fixing it would gain."""

    kind: str
    meaning: str
    count: int
    gain: float


class MetricChange(Change):
    """The change of one metric from the baseline."""

    metric: str


class ChangeChart(TypedDict):
    """How one model's metrics differ from the baseline's."""

    title: str
    changes: list[MetricChange]


def class_table(result: Summary, columns: tuple[str, ...] = CLASS_COLUMNS) -> ClassTable:
    """Return one model's figures, with a row for each class that has anything to show."""
    rows: list[list[str | float | None]] = []
    for row in filter(is_listed, result["per_class"]):
        figures = [by_name(row)[column] for column in columns]
        rows.append([row["name"], *figures])
    return ClassTable(columns=["class", *columns], rows=rows)


def class_curves(evaluation: Evaluation) -> ClassCurves:
    """Return the curves of the classes in `class_table`: at the operating IoU, and at a strict one if it was scored."""
    protocol = evaluation.protocol
    iou_indices = [protocol.operating_index]
    strict_index = protocol.index_of(STRICT_IOU)
    if strict_index is not None and strict_index != protocol.operating_index:
        iou_indices.append(strict_index)

    labels = [label for label, row in enumerate(evaluation.per_class) if is_listed(row)]
    n_points = MAX_POINTS_OF_ALL_CLASSES // max(len(labels), 1)
    recalls = np.linspace(0, 1, int(np.clip(n_points, MIN_POINTS, MAX_POINTS)))
    by_row = []
    for label in labels:
        if evaluation.object_counts[0, label]:
            by_row.append([_sample_curve(evaluation, label, iou_index, recalls) for iou_index in iou_indices])
        else:
            by_row.append([])
    return ClassCurves(iou=[f"{protocol.iou[iou_index]:g}" for iou_index in iou_indices], by_row=by_row)


def _sample_curve(evaluation: Evaluation, label: int, iou_index: int, recalls: Floats) -> SampledCurve:
    """Sample one curve, with no more digits than the page shows."""
    precision, scores = evaluation.curve(label, iou_index).at(recalls)
    reached = scores[~np.isnan(scores)]
    return SampledCurve(precision=precision.round(3).tolist(), scores=[float(f"{score:.3g}") for score in reached])


def error_bars(result: Summary) -> list[ErrorBar]:
    """Return the kinds of error, with the costliest first."""
    bars = [
        ErrorBar(kind=kind, meaning=ERROR_MEANINGS[kind], count=error["count"], gain=error["dAP"] or 0)
        for kind, error in result["errors"].items()
    ]
    return sorted(bars, key=lambda bar: -bar["gain"])


def class_change_table(result: ComparisonResult) -> ClassTable:
    """Return how each class's AP changed, model by model, with the classes that moved first."""
    rows: list[list[str | float | None]] = []
    for model in comparison.rivals(result):
        unmoved = [row for row in model["per_class"] if not row["change"]["value"]]
        for row in comparison.moved_classes(model) + unmoved:
            change = row["change"]
            figures = [row["objects"], row["AP"], change["value"], change["low"], change["high"], change["p"]]
            rows.append([row["name"], model["name"], *figures, change["verdict"]])
    return ClassTable(columns=["class", "model", "objects", "AP", "change", "low", "high", "p", "verdict"], rows=rows)


def change_charts(result: ComparisonResult) -> list[ChangeChart]:
    """Return one chart for each model other than the baseline."""
    metrics = comparison.shown_metrics(result)
    charts = []
    for model in comparison.rivals(result):
        changes = [MetricChange(metric=name, **model["change"][name]) for name in metrics]
        charts.append(ChangeChart(title=f"{model['name']} against {result['baseline']}", changes=changes))
    return charts
