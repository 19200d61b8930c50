"""Turn pycocotools' annotation dicts into columns."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.wrappers import gather
from detmap.compat.interfaces import CocoDict
from detmap.data.geometry import Keypoints, Masks
from detmap.data.ids import RawIds, from_caller
from detmap.data.masks import PackedMasks
from detmap.data.rle import Rle, masks_from_caller
from detmap.data.rows import CROWD, UNLABELLED
from detmap.errors import InputError
from detmap.formats.coco.records import RecordColumns

# pycocotools' values of ``iouType``.
BOXES = "bbox"
MASKS = "segm"
KEYPOINTS = "keypoints"


def truth_columns(annotations: list[CocoDict], iou_type: str) -> RecordColumns:
    """Read the annotations of a ground truth."""
    columns = _shape_columns(annotations, iou_type)
    if iou_type == KEYPOINTS:  # the box is what an object with no labelled point is compared by
        columns = columns.replace(boxes=boxes_of(annotations))
    return columns.replace(
        flags=_flags(annotations, iou_type),
        areas=_numbers(annotations, "area"),
        annotation_id=ids_of(annotations, "id"),
    )


def result_columns(results: list[CocoDict], iou_type: str) -> RecordColumns:
    """Read results as ``loadRes`` is given them, with no id or area yet."""
    return _shape_columns(results, iou_type).replace(scores=_numbers(results, "score"))


def detection_columns(annotations: list[CocoDict], iou_type: str) -> RecordColumns:
    """Read the annotations of a ``COCO`` object that holds results."""
    columns = result_columns(annotations, iou_type)
    return columns.replace(areas=_numbers(annotations, "area"), annotation_id=ids_of(annotations, "id"))


def ids_of(annotations: list[CocoDict], key: str) -> RawIds:
    """Return the ids under a key."""
    return from_caller([annotation[key] for annotation in annotations], key)


def boxes_of(annotations: list[CocoDict]) -> Floats:
    """Return (N, 4) the xywh boxes."""
    return _vectors(annotations, "bbox", width=4)


def _shape_columns(annotations: list[CocoDict], iou_type: str) -> RecordColumns:
    """Read each annotation's image and class, and the shape that is scored."""
    columns = RecordColumns(image=ids_of(annotations, "image_id"), label=ids_of(annotations, "category_id"))
    if iou_type == BOXES:
        return columns.replace(boxes=boxes_of(annotations))
    if iou_type == MASKS:
        return columns.replace(shapes=_masks(annotations))
    if iou_type == KEYPOINTS:
        return columns.replace(shapes=_keypoints(annotations))
    return columns


def _masks(annotations: list[CocoDict]) -> PackedMasks:
    """Pack the segmentations. Compressed RLE, which models give, skip the slow checks of other forms."""
    masks = [annotation[Masks.coco_key] for annotation in annotations]
    if all(type(mask) is dict and isinstance(mask["counts"], str | bytes) for mask in masks):
        return PackedMasks.pack([Rle(size=tuple(mask["size"]), counts=mask["counts"]) for mask in masks])
    return PackedMasks.pack(masks_from_caller(masks))


def _keypoints(annotations: list[CocoDict]) -> Keypoints:
    """Read the skeletons, which must all be as long as the first."""
    if not annotations:
        return Keypoints(points=np.empty((0, 1, 3)))
    width = len(annotations[0][Keypoints.coco_key]) or 3
    numbers = _vectors(annotations, Keypoints.coco_key, width=width)
    return Keypoints(points=numbers.reshape(len(annotations), -1, 3))


def _flags(annotations: list[CocoDict], iou_type: str) -> Ints:
    """Flag what pycocotools ignores: crowds, and under keypoints the objects that have none."""
    is_crowd = np.array([bool(annotation.get("iscrowd")) for annotation in annotations], np.bool_)
    flags = np.zeros(len(annotations), np.uint8)
    flags[is_crowd] |= CROWD
    if iou_type == KEYPOINTS:
        flags[_numbers(annotations, "num_keypoints") == 0] |= UNLABELLED
    return flags


def _numbers(annotations: list[CocoDict], key: str) -> Floats:
    """Return (N,) the numbers under a key, each of which may be wrapped in a list or an array."""
    return np.array([annotation[key] for annotation in annotations], np.float64).reshape(len(annotations))


def _vectors(annotations: list[CocoDict], key: str, *, width: int) -> Floats:
    """Return (N, width) the sequences under a key."""
    vectors = gather.flatten([annotation[key] for annotation in annotations])
    if (np.asarray(vectors.lengths) != width).any():
        raise InputError(f"each {key} needs {width} numbers")
    return np.asarray(vectors.numbers).reshape(-1, width)
