"""The slices that gates name. Each is scored at the score threshold that the model has on all the data."""

from functools import partial
from typing import NoReturn

import numpy as np

from detmap._base.records import Record
from detmap.analysis.members import BY_SIZE, Slicer, Slicing
from detmap.analysis.slice_digests import has_other_members
from detmap.analysis.slices import Narrower
from detmap.errors import InputError, quote
from detmap.metrics import Evaluation
from detmap.metrics.counts import OutcomeCounts, tally
from detmap.metrics.documents import Figures, by_name
from detmap.metrics.gate_parts import Model, Part, Stored, measure_miss_rate
from detmap.metrics.per_class import ap_names, class_rows
from detmap.metrics.schema import ClassRow, MacroRates, OperatingPoint


class _SliceFigures(Record, frozen=True, kw_only=True):
    """The figures of a slice, in the shape that a whole evaluation has them."""

    metrics: Figures
    per_class: list[ClassRow]
    operating_point: OperatingPoint


class GateSlices:
    """Scores each slice when a gate first asks for it."""

    def __init__(self, evaluation: Evaluation, slicer: Slicer) -> None:
        """Prepare to slice the ground truth of an evaluation, which all the models of a comparison share."""
        self._evaluation = evaluation
        self._slicer = slicer
        self._slicings: dict[str, Slicing] = {}
        self._parts: dict[tuple[Evaluation, str, str], Part] = {}

    def names(self, field: str) -> list[str]:
        """Name the slices by a field, and refuse a field that nothing has."""
        if field == BY_SIZE:
            return _size_names(self._evaluation)
        return list(self._slicing(field).members)

    def part(self, model: Model, field: str, name: str) -> Part:
        """Return a model's figures on one slice."""
        if not isinstance(model, Evaluation):
            return self._stored_part(model, field, name)
        key = (model, field, name)
        if key not in self._parts:
            self._parts[key] = (
                _of_size(model, name) if field == BY_SIZE else _of_members(model, self._slicing(field), name)
            )
        return self._parts[key]

    def _slicing(self, field: str) -> Slicing:
        """Return the members of the slices by a field."""
        if field not in self._slicings:
            try:
                self._slicings[field] = self._slicer.by(field)
            except InputError as error:  # the gate's option takes the place of the usual one
                raise InputError(str(error).removeprefix("--slice-by: ")) from None
        return self._slicings[field]

    def _stored_part(self, saved: Stored, field: str, name: str) -> Part:
        """Return what a saved result holds of a slice, which is nothing of each class and no miss rate."""
        row = next((row for row in saved.slices.get(field, []) if row["name"] == name), None)
        if row is None:
            remedy = "--explain" if field == BY_SIZE else f"--slice-by {field}"
            raise InputError(f"the saved result has no slice {quote(name)} by {quote(field)}. Save it with {remedy}.")

        now = self.part(self._evaluation, field, name)
        n_objects = now.scored.operating_point["TP"] + now.scored.operating_point["FN"]
        if row["objects"] != n_objects or row.get("images", now.n_images) != now.n_images:
            raise InputError(
                f"the saved result has other objects or images in the slice {quote(name)} by {quote(field)}. "
                "Evaluate the baseline again."
            )
        truth = self._evaluation.aligned.truth
        if field != BY_SIZE and has_other_members(truth, self._slicing(field), saved.digests.parts):
            raise InputError(
                f"the saved result has other objects or images in its slices by {quote(field)}. "
                "Evaluate the baseline again."
            )
        point: OperatingPoint = {
            **saved.operating_point,
            **tally(tp=row["TP"], fp=row["FP"], fn=row["FN"]),
            "macro": MacroRates(precision=None, recall=None, F1=None),
        }
        figures = _SliceFigures(metrics=by_name(row["metrics"]), per_class=[], operating_point=point)
        return Part(scored=figures, n_images=now.n_images, miss_rate=lambda _: None)


def _of_members(evaluation: Evaluation, slicing: Slicing, name: str) -> Part:
    """Return the figures of some images or objects."""
    narrowed = Narrower(evaluation).part(slicing, name)
    own = narrowed.evaluation
    counts = narrowed.counts_by_class()
    rows = class_rows(evaluation.class_names, own.ap_table.ap[0], counts, evaluation.protocol)
    n_images = len(evaluation.aligned.truth.images.keys if narrowed.images is None else narrowed.images)
    figures = _SliceFigures(metrics=own.metrics, per_class=rows, operating_point=_point_with(evaluation, counts))
    return Part(scored=figures, n_images=n_images, miss_rate=partial(measure_miss_rate, own, n_images))


def _point_with(evaluation: Evaluation, counts: OutcomeCounts) -> OperatingPoint:
    """Return the operating point with a slice's outcomes by class in place of its own."""
    return {**evaluation.operating_point, **counts.total(), "macro": counts.macro_rates()}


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
        if metric.group == "size" and metric.index == area_index:
            metrics[metric.name] = evaluation.metrics[metric.name]
    if protocol.max_detections:  # the recall of a size is that at the largest cap
        metrics[f"mAR{protocol.max_detections[-1]}"] = metrics.get(f"mAR_{name}")
    figures = _SliceFigures(metrics=metrics, per_class=rows, operating_point=_point_with(evaluation, counts))
    return Part(scored=figures, n_images=len(evaluation.aligned.truth.images.keys), miss_rate=_refuse_miss_rate)


def _refuse_miss_rate(_class_name: str | None) -> NoReturn:
    """Refuse the miss rate of a size."""
    raise InputError("a slice by size has no miss_rate. Score only that size with --only-area, and gate on that.")


def _mean_over_classes(rows: list[ClassRow], key: str) -> float | None:
    """Average one figure over the classes for which it is defined."""
    values = [value for row in rows if (value := by_name(row)[key]) is not None]
    return sum(values) / len(values) if values else None
