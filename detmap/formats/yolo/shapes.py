"""Take from YOLO lines their boxes, and the shapes of the geometry that is asked for."""

import numpy as np

from detmap._base.arrays import Floats, offsets, spans
from detmap._base.records import Record
from detmap.data import BadRecord, PackedShapes
from detmap.data.boxes import base, is_normalized, numbers_in
from detmap.data.geometry import Keypoints, RotatedBoxes
from detmap.data.masks import PackedMasks
from detmap.errors import InputError
from detmap.formats.support.dataset_yaml import KeypointShape
from detmap.formats.support.lines import Lines
from detmap.formats.support.request import Request
from detmap.formats.yolo.contents import Contents, require_shape
from detmap.formats.yolo.conventions import BOX, BOX_FORMAT, CORNERS, pose_width

_NO_KEYPOINTS = KeypointShape(points=0, numbers=3)


class Extracted(Record, frozen=True, kw_only=True):
    """The shapes of N lines.

    Attributes:
        boxes: (N, 4), or wider if `box_format` is a rotated one.
        shapes: the masks, keypoints or corners beside the boxes, if any are needed.
    """

    boxes: Floats
    box_format: str
    shapes: PackedShapes | None = None


def extract_shapes(lines: Lines, contents: Contents, request: Request) -> Extracted:
    """Return the boxes and the shapes that are asked for, or raise if a line lacks them."""
    box_format = request.box_format or _usual_box_format(contents, request)
    width = numbers_in(box_format)
    if width > BOX:
        numbers = "four corners" if width == CORNERS else "a centre, a size and an angle"
        require_shape(lines, contents.widths == width, f"a class and {numbers} for a rotated box", request)
        return Extracted(boxes=lines.table(width), box_format=box_format)

    if contents.is_polygon.any() and base(box_format) != "cxcywh":
        raise InputError(
            f"{request.flag('boxes')}: {lines.fileset.path} holds polygons, not boxes. Leave the option out."
        )
    shapes: PackedShapes | None = None
    if request.geometry == "segm":
        shapes = _masks(lines, contents, request, normalized=is_normalized(box_format))
    elif request.geometry == "keypoints":
        shapes = _keypoints(lines, contents, request)
    elif contents.are_rotated_boxes:
        shapes = RotatedBoxes(corners=lines.table(CORNERS).reshape(-1, 4, 2))
    return Extracted(boxes=_boxes(lines, contents), box_format=box_format, shapes=shapes)


def _usual_box_format(contents: Contents, request: Request) -> str:
    """Return corners where rotated boxes are scored, unless the objects are upright, which will do for those too."""
    has_upright_objects = request.is_truth and (contents.widths == BOX).all()
    if request.geometry == "obb" and not has_upright_objects:
        return "corners-normalized"
    return BOX_FORMAT


def _boxes(lines: Lines, contents: Contents) -> Floats:
    """Return (N, 4) each line's box, or the centre and size of the box around its polygon."""
    boxes = lines.table(BOX).copy()
    is_polygon = contents.is_polygon
    if not is_polygon.any():
        return boxes
    widths = contents.widths[is_polygon]
    points = lines.numbers[spans(lines.starts[is_polygon], widths)].reshape(-1, 2)
    first_points = offsets(widths // 2)[:-1]
    low = np.minimum.reduceat(points, first_points)
    high = np.maximum.reduceat(points, first_points)
    with np.errstate(invalid="ignore", over="ignore"):  # the check of the rows names the line
        boxes[is_polygon] = np.hstack([(low + high) / 2, high - low])
    return boxes


def _masks(lines: Lines, contents: Contents, request: Request, *, normalized: bool) -> PackedMasks:
    """Return each line's polygon as a mask."""
    if not request.outlines_optional:
        iou_type = request.rules.iou_type or request.geometry
        require_shape(lines, contents.is_polygon, f"a class and a polygon under --iou-type {iou_type}", request)
    polygons = [lines.numbers[start : start + width].tolist() for start, width in zip(lines.starts, contents.widths)]
    masks = [[polygon] if is_polygon else [] for polygon, is_polygon in zip(polygons, contents.is_polygon.tolist())]
    try:
        return PackedMasks.pack(masks, normalized=normalized)
    except BadRecord as fault:
        is_sound = np.arange(len(lines)) != fault.index
        raise lines.misfit_error(is_sound, "a polygon without NaN, infinity or huge numbers") from None


def _keypoints(lines: Lines, contents: Contents, request: Request) -> Keypoints:
    """Return each line's keypoints, with a visibility also where the line has none."""
    shape = contents.keypoint_shape or _NO_KEYPOINTS
    is_pose = (contents.widths == pose_width(shape)) & (contents.widths > BOX)
    require_shape(lines, is_pose, "a class, a box and keypoints under --iou-type keypoints", request)
    table = lines.table(shape.points * shape.numbers, skip=BOX)
    points = table.reshape(len(lines), shape.points, shape.numbers)
    if shape.numbers == 3:
        return Keypoints(points=points)
    # Converters write a point that is not labelled as 0, 0 or with a negative number.
    is_labelled = (points >= 0).all(axis=2) & (points > 0).any(axis=2)
    return Keypoints(points=np.dstack([points, is_labelled]))
