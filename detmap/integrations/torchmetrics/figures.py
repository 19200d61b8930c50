"""An evaluation's figures under torchmetrics' keys, with its shapes and dtypes."""

from typing import cast

import numpy as np
import torch

from detmap._base.arrays import Floats
from detmap.engine import curves
from detmap.integrations.torchmetrics.arguments import Arguments
from detmap.metrics import Evaluation
from detmap.settings.protocols import COCO_RANGES

UNDEFINED = -1.0

_SIZES = {area_range.name: index for index, area_range in enumerate(COCO_RANGES) if index}
_NAMED_THRESHOLDS = {"map_50": 0.5, "map_75": 0.75}


def summary(evaluation: Evaluation | None, arguments: Arguments) -> dict[str, torch.Tensor]:
    """Return the twelve figures of COCO's summary. Without an evaluation, all are undefined."""
    keys = [
        "map",
        *_NAMED_THRESHOLDS,
        *(f"map_{size}" for size in _SIZES),
        *(f"mar_{cap}" for cap in arguments.max_detection_thresholds),
        *(f"mar_{size}" for size in _SIZES),
    ]
    values = {} if evaluation is None else _defined_figures(evaluation, arguments)
    return {key: _as_tensor(values.get(key, UNDEFINED)) for key in keys}


def per_class(evaluation: Evaluation | None, arguments: Arguments) -> dict[str, torch.Tensor]:
    """Return each class's AP and recall, by rising class. Without an evaluation, each is one undefined figure."""
    class_ap = [UNDEFINED]
    class_recall = [UNDEFINED]
    if evaluation is not None:
        ap, recall = _tables(evaluation, arguments)
        labels = labels_by_class(evaluation).values()
        class_ap = [_mean(ap[0, label]) for label in labels]
        class_recall = [_mean(recall[0, label]) for label in labels]
    highest_cap = arguments.max_detection_thresholds[-1]
    return {"map_per_class": _as_tensor(class_ap), f"mar_{highest_cap}_per_class": _as_tensor(class_recall)}


def classes(evaluation: Evaluation | None) -> torch.Tensor:
    """List the classes that either side has, rising."""
    seen = [] if evaluation is None else _seen_classes(evaluation)
    return torch.tensor(seen, dtype=torch.int32).squeeze()


def labels_by_class(evaluation: Evaluation) -> dict[int, int]:
    """Find the label of each class, by rising class. If all count as one, that is class 0."""
    if evaluation.protocol.class_agnostic:
        return {0: 0}
    labels = {key: label for label, key in enumerate(evaluation.aligned.truth.classes.keys)}
    return {key: labels[key] for key in _seen_classes(evaluation)}


def iou_indices(evaluation: Evaluation, arguments: Arguments) -> list[int]:
    """Find the caller's IoU thresholds among the protocol's, which are sorted and distinct."""
    evaluated = np.array(evaluation.protocol.iou)
    return [int(np.abs(evaluated - threshold).argmin()) for threshold in arguments.iou_thresholds]


def _seen_classes(evaluation: Evaluation) -> list[int]:
    """List the classes of both sides as they came, rising."""
    joined = evaluation.aligned.joined
    keys = {*joined.truth.classes.keys, *joined.detections.classes.keys}
    return sorted(cast(set[int], keys))  # a batch with other labels is refused


def _defined_figures(evaluation: Evaluation, arguments: Arguments) -> dict[str, float]:
    """Work out the figures of the summary that the evaluation has thresholds and objects for."""
    ap, recall = _tables(evaluation, arguments)
    values = {"map": _mean(ap[0])}
    for key, threshold in _NAMED_THRESHOLDS.items():
        values[key] = _mean(ap[0][:, np.isclose(arguments.iou_thresholds, threshold)])
    for size, area_index in _SIZES.items():
        values[f"map_{size}"] = _mean(ap[area_index])
        values[f"mar_{size}"] = _mean(recall[area_index])
    for cap in arguments.max_detection_thresholds:
        capped_recall = evaluation.metrics[f"mAR{cap}"]
        if capped_recall is not None:
            values[f"mar_{cap}"] = capped_recall
    return values


def _tables(evaluation: Evaluation, arguments: Arguments) -> tuple[Floats, Floats]:
    """Return (A, K, T) AP and recall at the caller's thresholds, with NaN where a class has no objects."""
    table = evaluation.ap_table
    if arguments.rec_thresholds != evaluation.interpolation.points:
        interpolation = evaluation.interpolation.replace(points=arguments.rec_thresholds)
        table = curves.trace(evaluation.steps, evaluation.object_counts, len(evaluation.protocol.iou), interpolation)
    has_objects = evaluation.object_counts[:, :, None] > 0
    chosen = iou_indices(evaluation, arguments)
    ap = np.where(has_objects, table.ap[:, :, chosen], np.nan)
    recall = np.where(has_objects, table.recall[:, :, chosen], np.nan)
    return ap, recall


def _mean(values: Floats) -> float:
    """Average the values that are not NaN. The mean of none is undefined."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else UNDEFINED


def _as_tensor(values: float | list[float]) -> torch.Tensor:
    """Make a figure's tensor. As everywhere in torchmetrics, a list of one value has no axis."""
    return torch.tensor(values, dtype=torch.float32).squeeze()
