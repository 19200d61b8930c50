"""Read the `segmentation` of COCO records: polygons in any of their spellings, or an RLE."""

from itertools import chain
from typing import cast

import msgspec
import numpy as np

from detmap._base.wrappers import masks as mask_kernels
from detmap.data import BadRecord
from detmap.data.boxes import to_xywh
from detmap.data.masks import CORRUPT, PackedMasks
from detmap.formats.coco.block import Block
from detmap.formats.coco.fields import AnySegmentation, Rle
from detmap.formats.support.json_blocks import BadValue
from detmap.formats.support.json_decoding import decode, diagnose

Polygons = list[list[float]]  # each x, y, x, y, ...

_NOT_PAIRS = "a polygon must be x, y pairs. Write the segmentation as [[x1, y1, x2, y2, ...]]."


def read_masks(block: Block) -> PackedMasks:
    """Pack the mask of each record."""
    if block.gathered.masks is not None:
        return PackedMasks.of_sorted(block.gathered.masks)
    segmentations = cast(list[AnySegmentation], block.gathered.values["segmentation"])
    return PackedMasks.pack([_in_coco_form(segmentation, row) for row, segmentation in enumerate(segmentations)])


def decode_outline(block: Block, row: int) -> Polygons | Rle:
    """Decode a segmentation that was left as JSON, since the geometry at hand does not usually need it."""
    try:
        segmentation = decode(block.gathered.texts["segmentation"][row], AnySegmentation)
    except msgspec.ValidationError as error:
        raise BadValue(row, f"its segmentation is neither polygons nor an RLE: {error}", diagnose(error)) from None
    return _in_coco_form(segmentation, row)


def box_around_outline(outline: Polygons | Rle, row: int) -> list[float]:
    """Find the xywh box around polygons, or around the pixels of an RLE."""
    if isinstance(outline, Rle):
        return _box_around_rle(outline, row)
    if any(len(polygon) % 2 for polygon in outline):
        raise BadRecord(row, _NOT_PAIRS)
    points = np.array(list(chain.from_iterable(outline))).reshape(-1, 2)
    left_top = points.min(axis=0)
    size = points.max(axis=0) - left_top
    return [*left_top, *size]


def _box_around_rle(rle: Rle, row: int) -> list[float]:
    """Find the xywh box around the pixels of a mask."""
    try:
        masks = PackedMasks.pack([rle]).unpack()
    except BadRecord as bad_record:
        raise BadRecord(row, bad_record.cause) from None
    survey = mask_kernels.survey(masks)
    if survey.corrupt.any():
        raise BadRecord(row, CORRUPT)
    box: list[float] = to_xywh(survey.boxes, "xyxy")[0].tolist()
    return box


def _in_coco_form(segmentation: AnySegmentation, row: int) -> Polygons | Rle:
    """Bring a flat polygon, or polygons as lists of points, into COCO's form."""
    if isinstance(segmentation, Rle):
        return segmentation
    is_flat_polygon = set(map(type, segmentation)) == {float}
    if is_flat_polygon:
        return cast(Polygons, [segmentation])
    try:
        parts = [np.array(part, np.float64) for part in segmentation]
    except ValueError:
        raise BadRecord(row, _NOT_PAIRS) from None
    are_points_of_one_polygon = len(parts) > 2 and all(part.shape == (2,) for part in parts)
    if are_points_of_one_polygon:
        parts = [np.array(parts)]
    for part in parts:
        is_polygon = part.ndim == 1 or part.shape[1:] == (2,)
        if not is_polygon:
            raise BadRecord(row, _NOT_PAIRS)
    return [part.ravel().tolist() for part in parts]
