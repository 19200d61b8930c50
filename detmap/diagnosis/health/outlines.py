"""Find polygons and rotated boxes whose outline crosses itself."""

from itertools import pairwise

import numpy as np
import shapely
from numpy.typing import NDArray

from detmap._base.arrays import Floats, Ints, spans
from detmap.data import Rows
from detmap.data.geometry import Masks, RotatedBoxes
from detmap.diagnosis.health.findings import Outcome, finding, place_of_row, with_detail
from detmap.errors import count
from detmap.metrics.schema import FindingPlace

# Of the area inside the outline. A hand that traces an object often leaves a small loop, which changes no overlap.
MIN_LOOP_SHARE = 0.05
MIN_LOOP_SHARE_OF_FOUR = 1e-9  # four corners cross only if they are out of order, so any loop beyond rounding counts
_CORNERS = 4  # the fewest points that can cross
_POLYGONS_AT_ONCE = 10_000  # so that shapely never holds a copy of all points


def crossed_outlines(rows: Rows) -> list[Outcome]:
    """Find the rows with an outline that crosses itself. The unit plays no part, so no image needs a size."""
    points, starts, n_points, row_of_outline = _outlines(rows)
    loop_share = np.zeros(len(rows))
    can_cross = np.flatnonzero(n_points >= _CORNERS)
    for first in range(0, len(can_cross), _POLYGONS_AT_ONCE):
        chosen = can_cross[first : first + _POLYGONS_AT_ONCE]
        outline_of_point = np.repeat(np.arange(len(chosen)), n_points[chosen])
        rings = shapely.linearrings(points[spans(starts[chosen], n_points[chosen])], indices=outline_of_point)
        shares = _loop_shares(np.asarray(rings))
        shares[shares < np.where(n_points[chosen] == _CORNERS, MIN_LOOP_SHARE_OF_FOUR, MIN_LOOP_SHARE)] = 0
        np.maximum.at(loop_share, row_of_outline[chosen], shares)
    faulty = np.flatnonzero(loop_share)

    def locate(row: int) -> FindingPlace:
        """Give an outline's place, with the size of its loops."""
        return with_detail(place_of_row(rows, row), f"{loop_share[row]:.1%} of its area is in a loop")

    message = f"{count(len(faulty), 'object')} with an outline that crosses itself. Put the points in order around it."
    return finding("crossed-outlines", message, faulty, locate)


def _outlines(rows: Rows) -> tuple[Floats, Ints, Ints, Ints]:
    """Return the (P, 2) points of all outlines, and for each outline its first point, its length and its row."""
    masks = rows.shapes_of(Masks)
    if masks is None:
        corners = rows.required_shapes(RotatedBoxes).corners
        every_row = np.arange(len(rows))
        return corners.reshape(-1, 2), _CORNERS * every_row, np.full(len(rows), _CORNERS), every_row
    polygon_rows = np.flatnonzero(masks.are_polygons)
    first_parts, end_parts = masks.span[polygon_rows].T
    parts = spans(first_parts, end_parts - first_parts)
    bounds = masks.part_starts // 2
    row_of_part = np.repeat(polygon_rows, end_parts - first_parts)
    return masks.points.reshape(-1, 2), bounds[parts], np.diff(bounds)[parts], row_of_part


def _loop_shares(rings: NDArray[np.object_]) -> Floats:
    """Compute the share of each ring's area that lies in loops.

    The shoelace formula subtracts a loop that runs the other way round, and counts one inside the ring twice. Either
    way, it differs from the area that is filled by twice the loop's.
    """
    shares = np.zeros(len(rings))
    for index in np.flatnonzero(~shapely.is_simple(rings)).tolist():
        polygon = shapely.Polygon(rings[index])
        filled = shapely.make_valid(polygon).area
        if filled > 0 and not _has_bridge(rings[index]):
            shares[index] = min(abs(filled - polygon.area) / 2 / filled, 1)
    return shares


def _has_bridge(ring: shapely.LinearRing) -> bool:
    """Tell whether a ring runs along an edge and back, as converters join an object's parts and holes into one."""
    points = list(ring.coords)
    edges = {(start, end) for start, end in pairwise(points) if start != end}
    return any((end, start) in edges for start, end in edges)
