"""Apply or refuse the fields that change what a `bbox` means: CVAT's rotation, other angles, and `bbox_mode`."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data import BadRecord
from detmap.data.boxes import ROTATED, to_corners
from detmap.errors import quote
from detmap.formats.coco.block import Block
from detmap.formats.coco.fields import ANGLE_KEYS

_XYWH_MODES = (None, 1, "XYWH_ABS", "BoxMode.XYWH_ABS")  # detectron2's names for COCO's box format


def cvat_degrees(block: Block) -> Floats:
    """Read (N,) CVAT's turn of each box. Where there is an outline, it is turned already, and so is its box."""
    degrees = np.zeros(block.n_rows)
    rotations = block.gathered.values.get("attributes", [])
    if any(rotations):
        for row in block.rows_with_only_box():
            degrees[row] = _as_angle(rotations[row]) % 180  # half a turn leaves a box as it is
    return degrees


def turned_corners(block: Block, boxes: Floats, degrees: Floats, rows: Ints) -> Floats:
    """Compute (R, 4, 2) the corners of some of a block's boxes, each turned clockwise about its middle."""
    if block.box_format != "xywh":
        raise BadRecord(
            int(rows[0]),
            "CVAT's attributes.rotation turns a box of left, top, width and height. "
            f"Leave out {block.request.flag('boxes')}, or remove the rotation.",
        )
    sizes = boxes[rows, 2:]
    middles = boxes[rows, :2] + sizes / 2
    with np.errstate(invalid="ignore", over="ignore"):  # the check of all rows names the record
        return to_corners(np.column_stack([middles, sizes, degrees[rows]]), "cxcywha-degrees-cw")


def refuse_angles(block: Block) -> None:
    """Raise for a box with an angle beside it, unless a stated box format or an outline says what the shape is."""
    if block.request.box_format:
        return
    flag = block.request.flag("boxes")
    for key in ANGLE_KEYS:
        if key not in block.gathered.values:
            continue
        for row in block.rows_with_only_box():
            angle = block.gathered.values[key][row]
            if _as_angle(angle):
                raise BadRecord(
                    row,
                    f"its {key} is {quote(angle)}, which may turn its box. If so, write the bbox as centre, size "
                    f"and angle, and state {flag} as one of {', '.join(ROTATED)}. If not, state {flag} xywh.",
                )


def refuse_other_modes(block: Block) -> None:
    """Raise for detectron2's mark of another box format. Its own COCO loader ignores the mark, so it may be stale."""
    if block.request.box_format:
        return
    flag = block.request.flag("boxes")
    for row, mode in enumerate(block.gathered.values.get("bbox_mode", [])):
        if mode not in _XYWH_MODES:
            raise BadRecord(
                row,
                f"its bbox_mode is {quote(mode)}, but COCO's boxes are left, top, width and height. "
                f"State {flag} xyxy if these are corners, or {flag} xywh if not.",
            )


def _as_angle(value: object) -> float:
    """Read a number, or one written as text. Anything else, such as a user's attribute "left", turns nothing."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return 0.0
    try:
        return float(value)
    except (ValueError, OverflowError):
        return 0.0
