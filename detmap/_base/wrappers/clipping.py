"""Measure and intersect quadrilaterals. Each array of corners is (N, 4, 2), in order around each shape."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.kernels import clipping as kernel
from detmap._base.records import Record
from detmap._base.wrappers.checks import ANY_LENGTH, check


class PairAreas(Record, frozen=True, kw_only=True):
    """Holds the areas of P pairs of quadrilaterals.

    Attributes:
        first, second: (P,) the area of each shape.
        shared: (P,) the area that they have in common, which is never more than either.
    """

    first: Floats
    second: Floats
    shared: Floats


def measure(corners: Floats) -> Floats:
    """Return (N,) the area of each quadrilateral. One that crosses itself is its two triangles."""
    areas = np.empty(len(corners))
    kernel.measure(corners=_checked(corners), areas=areas)
    return areas


def intersect(first: Floats, second: Floats, *, first_rows: Ints, second_rows: Ints) -> PairAreas:
    """Measure each pair: quadrilateral ``first_rows[i]`` of one set and ``second_rows[i]`` of the other, as int32."""
    n_pairs = len(first_rows)
    check(np.int32, (n_pairs,), first_rows=first_rows, second_rows=second_rows)
    areas = PairAreas(first=np.empty(n_pairs), second=np.empty(n_pairs), shared=np.empty(n_pairs))
    kernel.intersect(
        first_corners=_checked(first),
        first_rows=first_rows,
        second_corners=_checked(second),
        second_rows=second_rows,
        first_areas=areas.first,
        second_areas=areas.second,
        shared=areas.shared,
    )
    return areas


def _checked(corners: Floats) -> Floats:
    """Return corners as the kernel reads them."""
    corners = np.ascontiguousarray(corners)
    check(np.float64, (ANY_LENGTH, 4, 2), corners=corners)
    return corners
