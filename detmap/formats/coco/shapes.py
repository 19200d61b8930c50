"""Read the requested geometry from a block of COCO records, and note which others the block holds."""

import msgspec
import numpy as np

from detmap._base.arrays import Floats
from detmap._base.records import Record
from detmap.data import BadRecord, PackedShapes
from detmap.data.boxes import around, numbers_in, to_xywh
from detmap.data.geometry import RotatedBoxes
from detmap.formats.coco.block import CORNER_NUMBERS, Block
from detmap.formats.coco.keypoints import KeypointNumbers, gather_keypoints
from detmap.formats.coco.masks import box_around_outline, decode_outline, read_masks
from detmap.formats.coco.turns import cvat_degrees, refuse_angles, refuse_other_modes, turned_corners
from detmap.formats.support.json_blocks import MissingKey


class Survey(Record, frozen=True, kw_only=True):
    """What some records hold. The surveys of all blocks add up to that of the file.

    Attributes:
        geometries: those, beside boxes, that some record has a shape of. One may stand several times.
        n_only_rotated: the records in blocks where each has corners and no `bbox`.
        n_turned: the boxes that CVAT turned, and that became the upright box around them.
        n_upright_as_rotated: the boxes of four numbers that were read as rotated ones.
        unused_scores: a few of the scores that annotations have.
    """

    geometries: list[str] = msgspec.field(default_factory=list)
    n_only_rotated: int = 0
    n_turned: int = 0
    n_upright_as_rotated: int = 0
    unused_scores: list[float] = msgspec.field(default_factory=list)


class ShapeColumns(Record, frozen=True, kw_only=True):
    """The shapes of N records.

    Attributes:
        boxes: (N, 4), or (N, 5) or (N, 8) for rotated boxes. None for masks.
        shapes: the masks, or the rotated boxes that upright `boxes` were made from. Of those there may be fewer than N.
        keypoint_numbers: the keypoints, before they are divided into points.
        box_areas: (N,) the area of the box that came with each mask, in square pixels.
    """

    boxes: Floats | None = None
    shapes: PackedShapes | None = None
    keypoint_numbers: KeypointNumbers | None = None
    box_areas: Floats | None = None
    survey: Survey = Survey()


def read_shapes(block: Block) -> ShapeColumns:
    """Read the geometry that is asked for, and note which others there are."""
    degrees = cvat_degrees(block)
    columns = _read_geometry(block, degrees)
    survey = columns.survey.replace(geometries=_geometries_in(block, degrees))
    if "obb" in survey.geometries and block.has_corners().all() and not block.lengths("bbox").any():
        survey = survey.replace(n_only_rotated=block.n_rows)
    return columns.replace(survey=survey)


def _geometries_in(block: Block, degrees: Floats) -> list[str]:
    """List the geometries, beside boxes, that any record has a shape of."""
    geometries = []
    if "segmentation" in block.gathered.filled:
        geometries.append("segm")
    if "keypoints" in block.gathered.filled:
        geometries.append("keypoints")
    if block.has_corners().any() or degrees.any():
        geometries.append("obb")
    return geometries


def _read_geometry(block: Block, degrees: Floats) -> ShapeColumns:
    """Read the requested geometry. `degrees` is (N,) CVAT's turn of each box."""
    request = block.request
    if request.geometry == "segm":
        return ShapeColumns(shapes=read_masks(block), box_areas=_box_areas(block))
    if request.geometry == "keypoints":
        boxes = block.table("bbox", numbers_in(block.box_format))
        return ShapeColumns(boxes=boxes, keypoint_numbers=gather_keypoints(block))

    refuse_other_modes(block)
    if numbers_in(block.box_format) != 4:
        return ShapeColumns(boxes=_boxes_as_stated(block))
    if request.geometry == "obb" and request.box_format is None:
        return _rotated_boxes(block, degrees)
    if request.geometry == "obb" and request.box_format == "xywh" and request.is_truth:
        boxes = _boxes_as_stated(block)
        corners = turned_corners(block, boxes, degrees, np.arange(len(boxes)))
        return ShapeColumns(boxes=boxes, shapes=RotatedBoxes(corners=corners))
    return _upright_boxes(block, degrees)


def _box_areas(block: Block) -> Floats | None:
    """Compute (N,) the area of the box that came with each mask, if boxes are decoded."""
    if "bbox" not in block.gathered.vectors:
        return None
    boxes = block.table("bbox", 4)
    with np.errstate(invalid="ignore", over="ignore"):
        return boxes[:, 2] * boxes[:, 3]


def _upright_boxes(block: Block, degrees: Floats) -> ShapeColumns:
    """Read each `bbox`. A record that has another shape in its place, or that CVAT turned, gets the box around that."""
    boxes = block.table("bbox", 4)
    refuse_angles(block)
    rotated_boxes = None
    if boxless := block.rows_without("bbox"):
        rotated_boxes = _fill_from_other_shapes(block, boxes, boxless)
    turned = np.flatnonzero(degrees)
    if len(turned):
        boxes[turned] = _boxes_around(turned_corners(block, boxes, degrees, turned))
    return ShapeColumns(boxes=boxes, shapes=rotated_boxes, survey=Survey(n_turned=len(turned)))


def _fill_from_other_shapes(block: Block, boxes: Floats, rows: list[int]) -> RotatedBoxes:
    """Fill in the boxes of some rows, and return the shapes of those that are rotated boxes."""
    if block.box_format != "xywh":
        raise MissingKey(rows[0], "bbox")
    rotated_rows = []
    has_corners = block.has_corners()
    has_outline = block.has_outline()
    for row in rows:
        if has_corners[row]:
            rotated_rows.append(row)
        elif block.request.is_truth and has_outline[row]:  # results that are only masks are scored as masks
            boxes[row] = box_around_outline(decode_outline(block, row), row)
        else:
            raise MissingKey(row, "bbox")
    corners = block.rows_of_width("poly", CORNER_NUMBERS)[rotated_rows].reshape(-1, 4, 2)
    boxes[rotated_rows] = _boxes_around(corners)
    return RotatedBoxes(corners=corners)


def _boxes_around(corners: Floats) -> Floats:
    """Find the xywh box around each of (N, 4, 2) corners. NaN in them stays NaN, for the check of all rows."""
    with np.errstate(invalid="ignore"):
        boxes = to_xywh(around(corners), "xyxy")
    boxes[~np.isfinite(corners).all(axis=(1, 2))] = np.nan
    return boxes


def _boxes_as_stated(block: Block) -> Floats:
    """Read boxes in the stated format: from `bbox`, or else from Ultralytics' `rbox` or `poly`."""
    width = numbers_in(block.box_format)
    boxes = block.table("bbox", width)
    boxless = block.rows_without("bbox")
    if not boxless:
        return boxes
    other_key = "poly" if width == CORNER_NUMBERS else "rbox"
    other_boxes = block.table(other_key, width)
    shapeless = set(boxless).intersection(block.rows_without(other_key))
    if shapeless:
        raise MissingKey(min(shapeless), "bbox")
    boxes[boxless] = other_boxes[boxless]
    return boxes


def _rotated_boxes(block: Block, degrees: Floats) -> ShapeColumns:
    """Read (N, 8) corners: from `poly`, else from a four-point `segmentation`, else from the `bbox`."""
    refuse_angles(block)
    corners = block.table("poly", CORNER_NUMBERS)
    rows_without_poly = block.rows_without("poly")
    if not rows_without_poly:
        return ShapeColumns(boxes=corners)
    has_outline = block.has_outline()
    box_lengths = block.lengths("bbox")
    box_corners = block.rows_of_width("bbox", CORNER_NUMBERS)
    upright_rows = []
    for row in rows_without_poly:
        if has_outline[row]:
            corners[row] = _quadrilateral(block, row)
        elif not box_lengths[row]:
            raise MissingKey(row, "bbox")
        elif box_lengths[row] == CORNER_NUMBERS:
            corners[row] = box_corners[row]
        elif box_lengths[row] == 4:
            upright_rows.append(row)
        else:
            raise block.wrong_length(row, "bbox", CORNER_NUMBERS)
    if upright_rows:
        turned = turned_corners(block, block.rows_of_width("bbox", 4), degrees, np.array(upright_rows))
        corners[upright_rows] = turned.reshape(-1, CORNER_NUMBERS)
    return ShapeColumns(boxes=corners, survey=Survey(n_upright_as_rotated=len(upright_rows)))


def _quadrilateral(block: Block, row: int) -> list[float]:
    """Read the corners from a segmentation that is one polygon of four points. The first may be repeated at its end."""
    outline = decode_outline(block, row)
    if isinstance(outline, list) and len(outline) == 1:
        corners = outline[0][:CORNER_NUMBERS]
        rest = outline[0][CORNER_NUMBERS:]
        if len(corners) == CORNER_NUMBERS and rest in ([], corners[:2]):
            return corners
    raise BadRecord(row, "its segmentation is not the four corners of a rotated box.")
