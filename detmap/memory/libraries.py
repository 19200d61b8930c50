"""Turn what other libraries give for one image into the dict that `Evaluator.update` takes.

These are supervision's ``Detections``, Ultralytics' ``Results``, and (N, 6) arrays. Each is told by its attributes.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeGuard

from detmap._base.records import Record
from detmap.data.convert import to_array
from detmap.data.geometry import Masks
from detmap.data.ids import Id, canonical
from detmap.errors import InputError
from detmap.memory.attributes import is_single
from detmap.memory.interfaces import SupervisionDetections, UltralyticsResults
from detmap.memory.items import Item, batch_fault
from detmap.memory.packed import Packing

_TABLE_WIDTH = 6  # a box, a score and a class
_MADE_UP_PATH = re.compile(r"(image\d+\.jpg)?")  # what Ultralytics calls a picture that came from memory
_TARGET_KEYS = ("area", "iscrowd", "difficult")


class Adapted(Record, frozen=True, kw_only=True):
    """One image's rows as a dict, and what its library says beside them.

    Attributes:
        box_format: the layout that the library prescribes; None if it prescribes none.
        names: the name of each class id, as far as it tells them.
        path: the picture's file, if it tells that.
    """

    item: Item
    box_format: str | None = None
    names: Mapping[Id, str] = {}
    path: str | None = None


def is_one_image(value: object) -> bool:
    """Tell whether a value is one of the libraries' objects, or a table of numbers."""
    if is_array(value):
        return getattr(value, "ndim", None) == 2
    return _is_supervision(value) or _is_ultralytics(value)


def is_array(value: object) -> bool:
    """Tell whether a value is an array or a tensor."""
    return hasattr(value, "dtype") and hasattr(value, "reshape")


def as_list(entries: object, name: str) -> list[object]:
    """Return the entries of some images as a list. A lone entry is one image."""
    if type(entries) is list:
        return entries
    if isinstance(entries, Mapping) or is_one_image(entries):
        return [entries]
    if not isinstance(entries, Iterable) or getattr(entries, "ndim", None) == 0:
        raise InputError(f"{name} must be a list with a dict for each image, not a {type(entries).__name__}.")
    return list(entries)


def adapt(entries: Sequence[object], noun: str, packing: Packing | None = None) -> list[Adapted]:
    """Adapt each image's entry. `noun` is what a message calls one, and `packing` tells whether masks are needed."""
    needs_masks = packing is not None and packing.geometry.shapes_type is Masks
    needs_attributes = packing is not None and packing.with_attributes
    adapted = []
    for position, entry in enumerate(entries):
        try:
            adapted.append(_adapt_one(entry, needs_masks=needs_masks, needs_attributes=needs_attributes))
        except InputError as error:
            raise batch_fault(noun, position, str(error)) from None
    return adapted


def with_own_box_format(packing: Packing, adapted: Sequence[Adapted], noun: str) -> Packing:
    """Read boxes in the layout that their library prescribes, and refuse one that contradicts it."""
    own_formats = {image.box_format for image in adapted if image.box_format}
    if not own_formats:
        return packing
    if len(own_formats) > 1:
        raise InputError(f"{noun}s: some have rotated boxes, and some upright ones. Give all alike.")
    own_format = own_formats.pop()
    if packing.box_format not in (None, own_format):
        raise InputError(
            f"{noun}s: their library gives boxes as {own_format}, and {packing.box_format} was stated. State a layout "
            "only for the side that needs it, with --truth-boxes or --detections-boxes."
        )
    return packing.replace(box_format=own_format)


def _is_supervision(value: object) -> TypeGuard[SupervisionDetections]:
    """Tell supervision's ``Detections``."""
    return hasattr(value, "class_id") and hasattr(value, "xyxy") and hasattr(value, "tracker_id")


def _is_ultralytics(value: object) -> TypeGuard[UltralyticsResults]:
    """Tell Ultralytics' ``Results``."""
    return hasattr(value, "orig_shape") and hasattr(value, "names")


def _adapt_one(entry: object, *, needs_masks: bool, needs_attributes: bool) -> Adapted:
    """Adapt one image's entry. A dict stays as it is."""
    if isinstance(entry, Mapping):
        return Adapted(item=entry)
    if _is_supervision(entry):
        adapted = _from_supervision(entry)
        if needs_attributes:
            return adapted.replace(item={**adapted.item, "attributes": _further_data(entry)})
        return adapted
    if _is_ultralytics(entry):
        return _from_ultralytics(entry, needs_masks=needs_masks)
    if is_array(entry):
        return _from_array(entry)
    raise InputError(
        f"it has no 'labels' ({type(entry).__name__}). Give a dict for each image, or supervision's Detections, "
        "Ultralytics' Results or an (N, 6) array."
    )


def _from_array(value: object) -> Adapted:
    """Split rows of a box, a score and a class."""
    table = to_array(value)
    if not table.size:
        return Adapted(item={})
    if table.shape[1:] != (_TABLE_WIDTH,):
        raise InputError(
            f"it is an array of shape {table.shape}, and only (N, 6) is read: x1, y1, x2, y2, score and class. "
            "Give other columns as a dict of boxes, labels and scores."
        )
    return Adapted(item={"boxes": table[:, :4], "scores": table[:, 4], "labels": table[:, 5]})


def _from_supervision(detections: SupervisionDetections) -> Adapted:
    """Take the columns of supervision's ``Detections``. Its ``metadata`` may hold the ``image_id``."""
    metadata = getattr(detections, "metadata", {})
    item = {key: metadata[key] for key in ("image_id", "orig_size") if key in metadata}
    if not len(to_array(detections.xyxy)):
        return Adapted(item=item)

    data = getattr(detections, "data", {})
    class_names = data.get("class_name")
    names = {}
    if detections.class_id is not None and class_names is not None:
        names = dict(zip(map(canonical, to_array(detections.class_id).tolist()), map(str, class_names)))
    corners = data.get("xyxyxyxy")
    columns = {
        "boxes": detections.xyxy if corners is None else corners,
        "labels": class_names if detections.class_id is None else detections.class_id,
        "scores": getattr(detections, "confidence", None),
        "masks": getattr(detections, "mask", None),
        **{key: data.get(key) for key in _TARGET_KEYS},
    }
    item |= {key: column for key, column in columns.items() if column is not None}
    return Adapted(item=item, box_format="xyxy" if corners is None else "corners", names=names)


def _further_data(detections: SupervisionDetections) -> dict[str, object]:
    """Collect what else supervision's ``Detections`` say: of each object in ``data``, of the image in ``metadata``."""
    data = {**getattr(detections, "data", {}), "tracker_id": getattr(detections, "tracker_id", None)}
    of_objects = {key: values for key, values in data.items() if getattr(values, "ndim", 1) == 1}
    of_image = {key: value for key, value in getattr(detections, "metadata", {}).items() if is_single(value)}
    return {key: value for key, value in (of_image | of_objects).items() if key not in ("class_name", "area")}


def _from_ultralytics(results: UltralyticsResults, *, needs_masks: bool) -> Adapted:
    """Take the boxes, masks and keypoints of Ultralytics' ``Results``, which are in the pixels of the picture."""
    rotated = getattr(results, "obb", None)
    boxes = getattr(results, "boxes", None) if rotated is None else rotated
    if boxes is None:
        raise InputError("these Results hold no boxes. Give those of a model that detects objects.")
    item: dict[str, object] = {"orig_size": results.orig_shape}
    if len(boxes):
        item |= {"boxes": boxes.xyxy if rotated is None else boxes.xyxyxyxy, "labels": boxes.cls, "scores": boxes.conf}
        for key in ("masks", "keypoints"):
            shapes = getattr(results, key, None)
            if shapes is not None:
                item[key] = shapes.data
    if needs_masks and "masks" in item:
        _check_masks_fit(item["masks"], results.orig_shape)

    path = str(getattr(results, "path", None) or "")
    return Adapted(
        item=item,
        box_format="xyxy" if rotated is None else "corners",
        names={class_id: str(name) for class_id, name in results.names.items()},
        path=None if _MADE_UP_PATH.fullmatch(path) else path,
    )


def _check_masks_fit(masks: object, picture_shape: Sequence[int]) -> None:
    """Refuse masks that have the size of the network's input, as Ultralytics gives them by default."""
    if to_array(masks).shape[1:] != tuple(picture_shape):
        raise InputError("its masks do not have the size of the picture. Predict with retina_masks=True.")
