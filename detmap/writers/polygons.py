"""Give each mask as one polygon, which is all that a line of YOLO holds."""

from itertools import pairwise

import numpy as np

from detmap._base.arrays import Floats
from detmap.data import Rows
from detmap.data.geometry import Masks
from detmap.errors import Notice, count


def single_polygons(rows: Rows) -> list[Floats]:
    """Return the (P, 2) points of each row's polygon, in the masks' own unit. Raise for a mask that has none."""
    masks = rows.required_shapes(Masks)
    ways_out = "Use --to coco, or write the boxes with --iou-type bbox."
    rows.refuse(~masks.are_polygons, f"its mask is an RLE, and yolo holds only polygons. {ways_out}")
    rows.refuse(masks.are_empty(), f"its mask is empty, and yolo needs a polygon of three points. {ways_out}")

    points = masks.points.astype(np.float64).reshape(-1, 2)
    first_points = (masks.part_starts // 2).tolist()
    polygons = []
    for start, end in masks.span.tolist():
        polygon, *other_parts = (points[first:last] for first, last in pairwise(first_points[start : end + 1]))
        for part in other_parts:
            polygon = _joined(polygon, part)
        polygons.append(polygon)
    return polygons


def joined_parts_notices(rows: Rows) -> list[Notice]:
    """Say so if `single_polygons` joins the parts of any mask."""
    masks = rows.shapes_of(Masks)
    n_joined = 0 if masks is None else int(np.count_nonzero(np.diff(masks.span) > 1))
    if not n_joined:
        return []
    message = (
        f"{rows.source.name}: yolo cannot hold the separate parts of {count(n_joined, 'mask')}. They are joined by "
        "lines without width, which can change some pixels, and where two parts overlap there is a hole."
    )
    return [Notice("not-converted", message)]


def _joined(polygon: Floats, part: Floats) -> Floats:
    """Make a detour from a polygon to another part, around that, and back along the same short line."""
    departure = _nearest(polygon, part.mean(axis=0))
    arrival = _nearest(part, polygon[departure])
    return np.concatenate([polygon[: departure + 1], part[arrival:], part[: arrival + 1], polygon[departure:]])


def _nearest(points: Floats, target: Floats) -> int:
    """Find which of (P, 2) points is nearest to another."""
    return int(np.linalg.norm(points - target, axis=1).argmin())
