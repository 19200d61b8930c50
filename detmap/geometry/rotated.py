"""Rotated boxes and other quadrilaterals, by exact polygon intersection."""

from typing import Any

import numpy as np
import shapely

from detmap.arrays import Bools, Floats, Ints
from detmap.data import Rows, Side
from detmap.data import boxes as layouts
from detmap.geometry.box import BOXES_MEET, Box, fill_areas, share_of


class Rotated(Box):
    def measure(self, rows: Side) -> Side:
        assert rows.corners is not None
        areas = _shoelace(rows.corners)
        crossed = np.flatnonzero(_crosses_itself(rows.corners))
        areas[crossed] = shapely.area(_polygons(rows.corners[crossed]))
        return fill_areas(rows.but(boxes=layouts.around(rows.corners), box_format="xyxy"), areas)

    def floor(self, threshold: float) -> float:
        return min(threshold, BOXES_MEET)

    def overlaps(
        self, truth: Rows, found: Rows, pairs: tuple[Ints, Ints], over_found: Bools, of_boxes: Floats, floor: float
    ) -> Floats:
        assert truth.corners is not None and found.corners is not None
        first, second = _polygons(truth.corners[pairs[0]]), _polygons(found.corners[pairs[1]])
        shared = shapely.area(shapely.intersection(first, second))
        return share_of(shared, shapely.area(first), shapely.area(second), over_found)


def _turns(corners: Floats) -> Floats:
    """(N, 4) the cross product of the two sides at each corner."""
    side = np.roll(corners, -1, axis=1) - corners
    following = np.roll(side, -1, axis=1)
    return side[..., 0] * following[..., 1] - side[..., 1] * following[..., 0]


def _shoelace(corners: Floats) -> Floats:
    one, other = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
    return np.abs(one[:, 0] * other[:, 1] - one[:, 1] * other[:, 0]) / 2


def _crosses_itself(corners: Floats) -> Bools:
    """A simple quadrilateral turns the same way at three corners or more."""
    turns = _turns(corners)
    return np.asarray(((turns > 0).sum(axis=1) < 3) & ((turns < 0).sum(axis=1) < 3))


def _polygons(corners: Floats) -> Any:
    polygons = shapely.polygons(corners)
    invalid = ~shapely.is_valid(polygons)
    polygons[invalid] = shapely.make_valid(polygons[invalid])
    return polygons
