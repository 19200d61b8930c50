"""Bring rows to pixels, for the formats that know no other unit."""

import numpy as np

from detmap._base.arrays import Floats
from detmap.data import DetectionRows, Rows, Side
from detmap.data.boxes import is_normalized
from detmap.engine.align.units import has_boxes
from detmap.errors import InputError, count, quote


def can_be_in_pixels(rows: Rows) -> bool:
    """Tell whether the rows are in pixels, or every image that has rows is of known size."""
    return not (is_normalized(rows.box_format) and np.isnan(rows.images.sizes[rows.image]).any())


def in_pixels(rows: Side) -> Side:
    """Bring the rows to xyxy or xywh in pixels. Raise if that needs the size of an image that has none."""
    if is_normalized(rows.box_format):
        cause = "its boxes are normalized"
        if not has_boxes(rows):
            cause = "its keypoints run from 0 to 1, as shares of the image's size do,"
        required_sizes(rows, f"{cause} and the target is in pixels")
    return rows.in_pixels(rows.images.sizes)


def required_sizes(rows: Rows, reason: str) -> Floats:
    """Return (N, 2) the width and height of each row's image. If one is unknown, raise with the reason for asking."""
    sizes = rows.images.sizes[rows.image]
    unknown = np.unique(rows.image[np.isnan(sizes[:, 0])])
    if len(unknown):
        other_fix = ", or a ground truth that has the sizes with --truth" if isinstance(rows, DetectionRows) else ""
        raise InputError(
            f"{rows.source.name}: {reason}, but the size of {count(len(unknown), 'image')} (such as "
            f"{quote(rows.images.title(unknown[0]))}) is unknown. Name the image folder with --images{other_fix}."
        )
    return sizes


def plain_number(value: float) -> int | float:
    """Return a whole number as an int, since other tools expect that of sizes and of pixels."""
    return int(value) if value.is_integer() else value
