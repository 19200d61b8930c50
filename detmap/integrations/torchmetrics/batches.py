"""Read a batch as torchmetrics does: by its keys alone, and with its rules for an object's area."""

from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base.arrays import Array
from detmap.data.convert import to_array
from detmap.errors import InputError
from detmap.memory.items import batch_fault
from detmap.streaming.collector import Collector
from detmap.streaming.store import Batch

_KEYS = ("boxes", "masks", "labels", "scores", "iscrowd", "area", "image_id")


def add_batch(collectors: Mapping[str, Collector], predictions: object, targets: object) -> None:
    """Check a batch for each kind of overlap, and only then let the collector of each keep it."""
    predictions = _with_known_keys(predictions, "preds")
    objects = _with_known_keys(targets, "target")
    for position, target in enumerate(objects):
        if len(collectors) > 1 and "masks" in target:
            target["area"] = _stated_or_mask_areas(target, position)
        elif "area" in target:
            target["area"] = _without_zeros(target["area"])

    checked = {iou_type: collector.checked(predictions, objects) for iou_type, collector in collectors.items()}
    for images in checked.values():
        if images:
            _check_labels(images[0][1].batch)
    for iou_type, images in checked.items():
        collectors[iou_type].keep(images)


def _with_known_keys(entries: object, name: str) -> list[dict[str, object]]:
    """Copy each image's dict without the keys that an `Evaluator` would read and torchmetrics does not."""
    if not isinstance(entries, Sequence) or not all(isinstance(entry, Mapping) for entry in entries):
        raise InputError(f"{name} is not a list of dicts. Give a list with one dict for each image.")
    return [{key: entry[key] for key in _KEYS if key in entry} for entry in entries]


def _without_zeros(stated: object) -> Array:
    """Put NaN in the place of an area of 0, by which torchmetrics means that none is stated."""
    areas = to_array(stated)
    if np.count_nonzero(areas) == areas.size:
        return areas
    return np.where(areas == 0, np.nan, areas)


def _stated_or_mask_areas(target: Mapping[str, object], position: int) -> Array:
    """Give each object one area for both boxes and masks: the stated one, or else its mask's."""
    stated = _without_zeros(target.get("area", 0))
    is_missing = np.isnan(stated)
    if not is_missing.any():
        return stated
    masks = to_array(target["masks"])
    if len(masks) and masks.ndim < 3:
        raise batch_fault("target", position, "its masks are no (N, height, width) array. Give them so, or give area.")
    if stated.shape not in ((), (len(masks),)):
        raise batch_fault("target", position, f"it has {stated.size} areas for {len(masks)} masks.")
    return np.where(is_missing, [np.count_nonzero(mask) for mask in masks], stated)


def _check_labels(batch: Batch) -> None:
    """Refuse names as labels, since the result lists the classes in a tensor."""
    for side, packed in batch.sides().items():
        if packed.other_labels and not all(isinstance(label, int) for label in packed.classes()):
            raise InputError(f"{side}: some labels are not integers. Number the classes, or use detmap.Evaluator.")
