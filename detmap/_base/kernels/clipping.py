# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Measure quadrilaterals, and the area that two of them share, by Sutherland and Hodgman's clipping.

That clips only convex polygons. So a convex quadrilateral is one *piece*, and any other is two triangles.

The arithmetic is arranged for overlaps that lie exactly on a threshold. Equal shapes share exactly their area, and
upright boxes exactly the width times the height of what they have in common.
"""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

# The work is done in one small table of polygons, (N_SLOTS, MOST_CORNERS, 2). These are its slots.
FIRST = cython.declare(cython.Py_ssize_t, 0)  # and the next: the pieces of one quadrilateral
SECOND = cython.declare(cython.Py_ssize_t, 2)  # and the next: the pieces of the other
CLIPPED = cython.declare(cython.Py_ssize_t, 4)  # and the next: what is left of a piece, by turns
N_SLOTS = 6
# A cut adds one corner at most, but if rounding dents the polygon, up to half as many as it has: 4, 6, 9, 13, 19.
MOST_CORNERS = 19


@kernels.kernel(COMPILED)
def measure(corners: cython.const[cython.double][:, :, ::1], areas: cython.double[::1]):
    """Find the area of each quadrilateral.

    Args:
        corners: (N, 4, 2) x and y, in order around each shape, either way.
        areas: (N,) gets the areas.
    """
    polygons: cython.double[:, :, ::1] = np.empty((N_SLOTS, MOST_CORNERS, 2)).data
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(len(areas)):
            n_pieces: cython.Py_ssize_t = _split(corners=corners, row=row, polygons=polygons, slot=FIRST)
            areas[row] = _area_of_pieces(polygons=polygons, slot=FIRST, n_pieces=n_pieces)


@kernels.kernel(COMPILED)
def intersect(
    first_corners: cython.const[cython.double][:, :, ::1],
    first_rows: cython.const[cython.int][::1],
    second_corners: cython.const[cython.double][:, :, ::1],
    second_rows: cython.const[cython.int][::1],
    first_areas: cython.double[::1],
    second_areas: cython.double[::1],
    shared: cython.double[::1],
):
    """Find the area of both quadrilaterals of each pair, and the area that they have in common.

    Args:
        first_corners: (N, 4, 2) one set of quadrilaterals.
        first_rows: (P,) each pair's row in that set.
        second_corners, second_rows: the same for the other set.
        first_areas, second_areas, shared: (P,) get the areas.
    """
    polygons: cython.double[:, :, ::1] = np.empty((N_SLOTS, MOST_CORNERS, 2)).data
    pair: cython.Py_ssize_t
    window: cython.Py_ssize_t
    subject: cython.Py_ssize_t
    with cython.nogil:
        for pair in range(len(shared)):
            n_first: cython.Py_ssize_t = _split(
                corners=first_corners, row=first_rows[pair], polygons=polygons, slot=FIRST
            )
            n_second: cython.Py_ssize_t = _split(
                corners=second_corners, row=second_rows[pair], polygons=polygons, slot=SECOND
            )
            first_areas[pair] = _area_of_pieces(polygons=polygons, slot=FIRST, n_pieces=n_first)
            second_areas[pair] = _area_of_pieces(polygons=polygons, slot=SECOND, n_pieces=n_second)

            total: cython.double = 0
            for window in range(FIRST, FIRST + n_first):
                for subject in range(SECOND, SECOND + n_second):
                    total += _area_within(
                        polygons=polygons,
                        subject=subject,
                        n_corners=_corners_of_each(n_second),
                        window=window,
                        n_sides=_corners_of_each(n_first),
                    )
            shared[pair] = min(total, first_areas[pair], second_areas[pair])  # which rounding could exceed


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _split(
    corners: cython.const[cython.double][:, :, ::1],
    row: cython.Py_ssize_t,
    polygons: cython.double[:, :, ::1],
    slot: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Write the pieces of a quadrilateral from `slot` on, and return their number."""
    turn_0: cython.double = _turn(corners, row, 0)
    turn_1: cython.double = _turn(corners, row, 1)
    turn_2: cython.double = _turn(corners, row, 2)
    turn_3: cython.double = _turn(corners, row, 3)
    even_differ: cython.bint = _are_opposite(turn_0, turn_2)
    odd_differ: cython.bint = _are_opposite(turn_1, turn_3)
    corner: cython.Py_ssize_t
    if even_differ and odd_differ:
        # The outline crosses itself, on the two sides whose ends turn in opposite ways.
        corner = 0 if _are_opposite(turn_0, turn_1) else 1
        _split_at_crossing(corners=corners, row=row, start=corner, polygons=polygons, slot=slot)
        return 2
    if even_differ:  # the shape has a dent, at the corner with the lesser turn
        corner = 0 if abs(turn_0) < abs(turn_2) else 2
        _split_at_dent(corners=corners, row=row, dent=corner, polygons=polygons, slot=slot)
        return 2
    if odd_differ:
        corner = 1 if abs(turn_1) < abs(turn_3) else 3
        _split_at_dent(corners=corners, row=row, dent=corner, polygons=polygons, slot=slot)
        return 2
    for corner in range(4):
        polygons[slot, corner, 0] = corners[row, corner, 0]
        polygons[slot, corner, 1] = corners[row, corner, 1]
    return 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _split_at_dent(
    corners: cython.const[cython.double][:, :, ::1],
    row: cython.Py_ssize_t,
    dent: cython.Py_ssize_t,
    polygons: cython.double[:, :, ::1],
    slot: cython.Py_ssize_t,
) -> cython.void:
    """Write the triangles beside the diagonal from a dent. They are the same however the corners are listed."""
    axis: cython.Py_ssize_t
    for axis in range(2):
        polygons[slot, 0, axis] = polygons[slot + 1, 0, axis] = corners[row, dent, axis]
        polygons[slot, 1, axis] = corners[row, (dent + 1) % 4, axis]
        polygons[slot + 1, 1, axis] = corners[row, (dent + 3) % 4, axis]
        polygons[slot, 2, axis] = polygons[slot + 1, 2, axis] = corners[row, (dent + 2) % 4, axis]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _split_at_crossing(
    corners: cython.const[cython.double][:, :, ::1],
    row: cython.Py_ssize_t,
    start: cython.Py_ssize_t,
    polygons: cython.double[:, :, ::1],
    slot: cython.Py_ssize_t,
) -> cython.void:
    """Write the triangles that meet where the side from corner `start`, 0 or 1, crosses the opposite side."""
    before: cython.Py_ssize_t = (start + 3) % 4
    # These turns are in the ratio of the distances of the side's two ends from the opposite side.
    start_distance: cython.double = abs(_turn(corners, row, before))
    end_distance: cython.double = abs(_turn(corners, row, start + 2))
    axis: cython.Py_ssize_t
    for axis in range(2):
        crossing: cython.double = _between(
            corners[row, start, axis], corners[row, start + 1, axis], start_distance, -end_distance
        )
        polygons[slot, 0, axis] = polygons[slot + 1, 0, axis] = crossing
        polygons[slot, 1, axis] = corners[row, start + 1, axis]
        polygons[slot, 2, axis] = corners[row, start + 2, axis]
        polygons[slot + 1, 1, axis] = corners[row, before, axis]
        polygons[slot + 1, 2, axis] = corners[row, start, axis]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _turn(
    corners: cython.const[cython.double][:, :, ::1], row: cython.Py_ssize_t, corner: cython.Py_ssize_t
) -> cython.double:
    """Return the cross product of the two sides that meet in a corner. Its sign says which way the outline turns."""
    in_x: cython.double = corners[row, corner, 0] - corners[row, (corner + 3) % 4, 0]
    in_y: cython.double = corners[row, corner, 1] - corners[row, (corner + 3) % 4, 1]
    out_x: cython.double = corners[row, (corner + 1) % 4, 0] - corners[row, corner, 0]
    out_y: cython.double = corners[row, (corner + 1) % 4, 1] - corners[row, corner, 1]
    return in_x * out_y - in_y * out_x


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _area_within(
    polygons: cython.double[:, :, ::1],
    subject: cython.Py_ssize_t,
    n_corners: cython.Py_ssize_t,
    window: cython.Py_ssize_t,
    n_sides: cython.Py_ssize_t,
) -> cython.double:
    """Cut the piece in slot `subject` along each side of that in slot `window`, and return the area that is left."""
    window_area: cython.double = _signed_area(polygons, window, n_sides)
    if window_area == 0:
        return 0
    side: cython.Py_ssize_t
    for side in range(n_sides):
        following: cython.Py_ssize_t = side + 1 if side + 1 < n_sides else 0
        start: cython.Py_ssize_t = side if window_area > 0 else following
        end: cython.Py_ssize_t = following if window_area > 0 else side
        target: cython.Py_ssize_t = CLIPPED + side % 2
        n_corners = _cut(
            polygons=polygons,
            source=subject,
            n_corners=n_corners,
            target=target,
            line_x=polygons[window, start, 0],
            line_y=polygons[window, start, 1],
            along_x=polygons[window, end, 0] - polygons[window, start, 0],
            along_y=polygons[window, end, 1] - polygons[window, start, 1],
        )
        if n_corners < 3:
            return 0
        subject = target
    return abs(_signed_area(polygons, subject, n_corners))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cut(
    polygons: cython.double[:, :, ::1],
    source: cython.Py_ssize_t,
    n_corners: cython.Py_ssize_t,
    target: cython.Py_ssize_t,
    line_x: cython.double,
    line_y: cython.double,
    along_x: cython.double,
    along_y: cython.double,
) -> cython.Py_ssize_t:
    """Copy the part of a polygon that lies on a line or on its positive side. Return the number of its corners."""
    n_kept: cython.Py_ssize_t = 0
    last_x: cython.double = polygons[source, n_corners - 1, 0]
    last_y: cython.double = polygons[source, n_corners - 1, 1]
    last_depth: cython.double = along_x * (last_y - line_y) - along_y * (last_x - line_x)
    corner: cython.Py_ssize_t
    for corner in range(n_corners):
        x: cython.double = polygons[source, corner, 0]
        y: cython.double = polygons[source, corner, 1]
        depth: cython.double = along_x * (y - line_y) - along_y * (x - line_x)
        if _are_opposite(last_depth, depth):
            # An upright line gives its own coordinate, which no rounding has moved.
            polygons[target, n_kept, 0] = _between(last_x, x, last_depth, depth) if along_x else line_x
            polygons[target, n_kept, 1] = _between(last_y, y, last_depth, depth) if along_y else line_y
            n_kept += 1
        if depth >= 0:
            polygons[target, n_kept, 0] = x
            polygons[target, n_kept, 1] = y
            n_kept += 1
        last_x = x
        last_y = y
        last_depth = depth
    return n_kept


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _between(
    start: cython.double, end: cython.double, start_depth: cython.double, end_depth: cython.double
) -> cython.double:
    """Return where a side crosses a line, given the depths of its ends. Dividing last keeps whole numbers exact."""
    return start + (end - start) * start_depth / (start_depth - end_depth)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _area_of_pieces(
    polygons: cython.double[:, :, ::1], slot: cython.Py_ssize_t, n_pieces: cython.Py_ssize_t
) -> cython.double:
    """Add up the areas of one quadrilateral's pieces."""
    if n_pieces == 1:
        return abs(_signed_area(polygons, slot, 4))
    return abs(_signed_area(polygons, slot, 3)) + abs(_signed_area(polygons, slot + 1, 3))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _signed_area(
    polygons: cython.double[:, :, ::1], slot: cython.Py_ssize_t, n_corners: cython.Py_ssize_t
) -> cython.double:
    """Return a polygon's area, with the sign of its turns, as that of a fan of quadrilaterals around its first corner.

    Each is half the cross product of its diagonals, which has the same bits from whichever corner it starts.
    """
    twice: cython.double = 0
    corner: cython.Py_ssize_t
    for corner in range(2, n_corners, 2):
        following: cython.Py_ssize_t = corner + 1 if corner + 1 < n_corners else 0
        out_x: cython.double = polygons[slot, corner, 0] - polygons[slot, 0, 0]
        out_y: cython.double = polygons[slot, corner, 1] - polygons[slot, 0, 1]
        across_x: cython.double = polygons[slot, following, 0] - polygons[slot, corner - 1, 0]
        across_y: cython.double = polygons[slot, following, 1] - polygons[slot, corner - 1, 1]
        twice += out_x * across_y - out_y * across_x
    return twice / 2


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _corners_of_each(n_pieces: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return how many corners each piece of a quadrilateral has."""
    return 4 if n_pieces == 1 else 3


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _are_opposite(first: cython.double, second: cython.double) -> cython.bint:
    """Tell whether one number is negative and the other positive."""
    return min(first, second) < 0 < max(first, second)
