"""The slices that gates name. Each is scored at the score threshold that the model has on all the data."""

import numpy as np

from detmap._base.records import Record
from detmap.errors import InputError
from detmap.metrics import Evaluation
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.documents import Figures, by_name
from detmap.metrics.gate_figures import Part, Scored
from detmap.metrics.per_class import ap_names, class_rows
from detmap.metrics.schema import ClassRow, OperatingPoint

SIZE = "size"


class _SliceFigures(Record, frozen=True, kw_only=True):
    """The figures of a slice, in the shape that a whole evaluation has them."""

    metrics: Figures
    per_class: list[ClassRow]
    operating_point: OperatingPoint


class GateSlices:
    """Scores each slice when a gate first asks for it."""

    def __init__(self) -> None:
        """Start with nothing scored."""
        self._parts: dict[tuple[Evaluation, str, str], Part] = {}

    def names(self, evaluation: Evaluation, field: str) -> list[str]:
        """Name the slices by a field, and refuse a field that nothing has."""
        if field == SIZE:
            return _size_names(evaluation)
        raise InputError("a gate can only be on a slice by size.")

    def part(self, model: Scored, field: str, name: str) -> Part:
        """Return a model's figures on one slice."""
        if not isinstance(model, Evaluation):
            raise InputError("a saved result cannot be sliced. Give that model's detections in its place.")
        key = (model, field, name)
        if key not in self._parts:
            self._parts[key] = _of_size(model, name)
        return self._parts[key]


def _size_names(evaluation: Evaluation) -> list[str]:
    """Name the area ranges but the first, which holds all objects."""
    if not evaluation.aligned.sized:
        raise InputError("the objects' sizes in pixels are not known. Give the pictures with --images.")
    names = [area_range.name for area_range in evaluation.protocol.area_ranges[1:]]
    if not names:
        raise InputError("this protocol has no sizes. Add some with --area-ranges.")
    return names


def _of_size(evaluation: Evaluation, name: str) -> Part:
    """Return the figures of one area range, which the match table holds already."""
    protocol = evaluation.protocol
    area_index = 1 + _size_names(evaluation).index(name)
    ranked = evaluation.ranked
    is_tp, is_fp = evaluation.matches.ranking.outcomes(protocol.operating_index, area_index)
    reaches_score = evaluation.reaches_score[ranked.row]

    object_counts = evaluation.object_counts[area_index]
    tp = np.bincount(ranked.label[is_tp & reaches_score], minlength=len(object_counts))
    fp = np.bincount(ranked.label[is_fp & reaches_score], minlength=len(object_counts))
    counts = OutcomeCounts(tp=tp, fp=fp, fn=object_counts - tp)
    rows = class_rows(evaluation.class_names, evaluation.ap_table.ap[area_index], counts, protocol)

    metrics = {f"m{key}": _mean_over_classes(rows, key) for key in ap_names(protocol)}
    for metric in evaluation.aggregator.listed:
        if metric.group == "size" and metric.index == area_index and metric.measure == "mAR":
            metrics[f"mAR{protocol.max_detections[-1]}"] = evaluation.metrics[metric.name]
    point: OperatingPoint = {**evaluation.operating_point, **counts.total(), "macro": counts.macro_rates()}
    figures = _SliceFigures(metrics=metrics, per_class=rows, operating_point=point)
    return Part(scored=figures, n_images=len(evaluation.aligned.truth.images.keys))


def _mean_over_classes(rows: list[ClassRow], key: str) -> float | None:
    """Average one figure over the classes for which it is defined."""
    values = [value for row in rows if (value := by_name(row)[key]) is not None]
    return sum(values) / len(values) if values else None
