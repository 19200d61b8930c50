"""Box formats, and arithmetic on boxes.

A box keeps the format that it came in, because converting changes last digits, and with them matches at a threshold.
Messages and the manual call a box format a layout.
"""

import numpy as np

from detmap._base.arrays import Array, Bools, Floats
from detmap._base.wrappers.points import enclose
from detmap.errors import InputError, suggestion

UPRIGHT = ["xyxy", "xywh", "cxcywh", "xyxy-normalized", "xywh-normalized", "cxcywh-normalized"]
# Clockwise as seen on a screen, where y points down.
ROTATED = ["cxcywha-degrees-cw", "cxcywha-degrees-ccw", "cxcywha-radians-cw", "cxcywha-radians-ccw"]
BOX_FORMATS = [*UPRIGHT, *ROTATED, "corners", "corners-normalized"]

NORMALIZED_AT_MOST = 2.0  # a share of the image's size may stray past 1
SAMPLE_ROWS = 1000  # enough to tell the unit of the typical row
# Labelling tools round, and many detectors do not clip, so a box may pass its image's edge by the larger of these.
SLACK_OF_BOX = 0.1
SLACK_OF_IMAGE = 0.01
# The cosine of 90 degrees comes out as 6e-17, which would keep a quarter turn from giving the same box.
TRIGONOMETRIC_ZERO = 1e-15


def check_box_format(box_format: object) -> str:
    """Return the usual spelling of a box format. Raise if it is none."""
    name = str(box_format).strip().lower()
    if name == "cxcywha":
        raise InputError(f"state the angle's unit and direction, as one of {', '.join(ROTATED)}.")
    if name not in BOX_FORMATS:
        raise InputError(f"{box_format!r} is no box layout. {suggestion(name, BOX_FORMATS)}")
    return name


def numbers_in(box_format: str) -> int:
    """Count the numbers that make one box."""
    if box_format in UPRIGHT:
        return 4
    if box_format in ROTATED:
        return 5
    return 8


def is_normalized(box_format: str) -> bool:
    """Tell whether the numbers are shares of the image's size."""
    return box_format.endswith("-normalized")


def base(box_format: str) -> str:
    """Return a box format without its unit."""
    return box_format.partition("-")[0]


def looks_normalized(boxes: Floats) -> bool:
    """Tell whether the typical row of (N, K) numbers is too small to be in pixels."""
    if not boxes.size:
        return False
    sample = boxes[:: len(boxes) // SAMPLE_ROWS + 1]
    is_small = np.ascontiguousarray(sample.T).max(axis=0) <= NORMALIZED_AT_MOST  # short rows are slow to reduce
    return bool(is_small.mean() > 0.5)


def box_formats_for(boxes: Floats) -> list[str]:
    """List the upright box formats in the unit that the numbers are in."""
    normalized = looks_normalized(boxes)
    return [box_format for box_format in UPRIGHT if is_normalized(box_format) == normalized]


def no_boxes(n_rows: int) -> Floats:
    """Return the (N, 4) boxes of rows that have only other shapes. They are NaN, and take no memory."""
    return np.broadcast_to(np.nan, (n_rows, 4))


def extents(boxes: Floats, box_format: str) -> tuple[Floats, Floats]:
    """Return the widths and the heights of (N, 4) boxes."""
    if base(box_format) == "xyxy":
        return boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]
    return boxes[:, 2], boxes[:, 3]


def areas(boxes: Floats, box_format: str) -> Floats:
    """Multiply the width and the height of (N, 4) boxes."""
    width, height = extents(boxes, box_format)
    return width * height


def to_xywh(boxes: Floats, box_format: str) -> Floats:
    """Convert (N, 4) boxes to left, top, width and height, in the same unit."""
    if base(box_format) == "xywh":
        return boxes
    if base(box_format) == "xyxy":
        width, height = extents(boxes, box_format)
        return np.column_stack([boxes[:, :2], width, height])
    centre = boxes[:, :2]
    size = boxes[:, 2:]
    return np.hstack([centre - size / 2, size])


def to_xyxy(boxes: Floats, box_format: str) -> Floats:
    """Convert (N, 4) boxes to left, top, right and bottom, in the same unit."""
    if base(box_format) == "xyxy":
        return boxes
    xyxy = to_xywh(boxes, box_format).copy()
    xyxy[:, 2] += xyxy[:, 0]  # NumPy is several times faster on whole columns than on rows of two
    xyxy[:, 3] += xyxy[:, 1]
    return xyxy


def to_corners(boxes: Floats, box_format: str) -> Floats:
    """Convert boxes in any format to their (N, 4, 2) corners, in the same unit."""
    if base(box_format) == "corners":
        return boxes.reshape(-1, 4, 2)
    if box_format in UPRIGHT:
        return to_xyxy(boxes, box_format)[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2)

    angle = _clockwise_radians(boxes[:, 4:5], box_format)
    cos = _with_exact_zeros(np.cos(angle))
    sin = _with_exact_zeros(np.sin(angle))
    x = boxes[:, 2:3] * [-0.5, 0.5, 0.5, -0.5]  # (N, 4) from the centre, before the turn
    y = boxes[:, 3:4] * [-0.5, -0.5, 0.5, 0.5]
    corner_x = boxes[:, 0:1] + (x * cos - y * sin)
    corner_y = boxes[:, 1:2] + (x * sin + y * cos)
    return np.stack([corner_x, corner_y], axis=2)


def _clockwise_radians(angle: Floats, box_format: str) -> Floats:
    """Convert angles from the unit and the direction of a rotated box format."""
    _, unit, direction = box_format.split("-")
    radians = np.radians(angle) if unit == "degrees" else angle
    return radians if direction == "cw" else -radians


def _with_exact_zeros(values: Floats) -> Floats:
    """Round the sines or cosines that should be 0 to it."""
    return np.where(np.abs(values) < TRIGONOMETRIC_ZERO, 0, values)


def around(points: Floats) -> Floats:
    """Return the xyxy box around each of (N, P, 2) sets of points."""
    return enclose(points)


def are_impossible(boxes: Floats, box_format: str, image_sizes: Floats) -> Bools:
    """Find the (N, 4) boxes that are inverted, or reach clearly outside their image, whose size may be NaN."""
    xyxy = to_xyxy(boxes, box_format)
    top_left = xyxy[:, :2]
    bottom_right = xyxy[:, 2:]
    extent = bottom_right - top_left
    frame = np.ones_like(image_sizes) if is_normalized(box_format) else image_sizes
    slack = np.fmax(SLACK_OF_BOX * np.fmin(extent, frame), SLACK_OF_IMAGE * frame)
    faulty = (extent < 0) | (top_left < -slack) | (bottom_right > frame + slack)
    return np.asarray(faulty.any(axis=1))


def shared_area(first: Array, second: Array) -> Floats:
    """Compute the area that (N, 4) xyxy boxes share, row by row."""
    width = np.minimum(first[:, 2], second[:, 2]) - np.maximum(first[:, 0], second[:, 0])
    height = np.minimum(first[:, 3], second[:, 3]) - np.maximum(first[:, 1], second[:, 1])
    return np.asarray(np.maximum(width, 0) * np.maximum(height, 0))


def iou_from_areas(
    shared: Floats, first: Floats, second: Floats, *, over_second: Bools | None = None, epsilon: float = 0.0
) -> Floats:
    """Divide the area that two shapes of any kind share by that of their union. It is 0 if they share none.

    Args:
        shared, first, second: (N,) the areas.
        over_second: (N,) the rows to divide by the second shape's area, not by the union.
        epsilon: what to add to the union.
    """
    whole = first + second - shared + epsilon
    if over_second is not None:
        whole = np.where(over_second, second, whole)
    return np.divide(shared, whole, out=np.zeros_like(shared), where=shared != 0)


def paired_iou(first: Array, second: Array, *, epsilon: float = 0.0) -> Floats:
    """Compute the IoU of (N, 4) xyxy boxes, row by row, in their own precision. The matcher has a kernel for it."""
    return iou_from_areas(shared_area(first, second), areas(first, "xyxy"), areas(second, "xyxy"), epsilon=epsilon)
