# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Work on masks as runs of pixels, counted down each column in turn as COCO does.

The *edges* of a mask are the rising pixel numbers at which it turns on and off.

These loops are hand-made because pycocotools takes a Python object for each mask and holds the GIL. They give the
same pixels, and on one core they measure COCO's RLE 5 times as fast as it does, and draw its polygons 7 times as fast.
"""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

MOST_CAPACITY = cython.declare(cython.Py_ssize_t, 1 << 30)  # fits an int32, and is far above the limit on edges
ROUNDING_MARGIN = cython.declare(cython.double, 1 + 1e-9)  # keeps a bound above its overlap, however both are rounded
NO_NUMBER = cython.declare(cython.longlong, -(1 << 40))  # makes any run or gap negative, and so its RLE corrupt


@kernels.kernel(COMPILED)
def survey(
    span: cython.const[cython.longlong][:, ::1],
    size: cython.const[cython.int][:, ::1],
    polygon: cython.const[cython.uchar][::1],
    text: cython.const[cython.uchar][::1],
    points: cython.const[cython.float][::1],
    part_starts: cython.const[cython.longlong][::1],
    boxes: cython.double[:, ::1],
    areas: cython.double[::1],
    capacity: cython.int[::1],
):
    """Measure masks without drawing their polygons. Stop at the first corrupt RLE and return its row, or else -1.

    Args:
        span: (N, 2) each mask's range in `text`, or for polygons in `part_starts`.
        size: (N, 2) width and height.
        polygon: (N,) 1 for polygons, 0 for RLE.
        text: the letters of every RLE.
        points, part_starts: the x, y, x, y, ... of every polygon, and where each starts among them.
        boxes: (N, 4) gets the xyxy box around an RLE's pixels or a polygon's points, and zeros if there are none.
        areas: (N,) gets each RLE's pixels, and is left as it is for polygons.
        capacity: (N,) gets the most edges that each mask can have.
    """
    corrupt_row: cython.Py_ssize_t = -1
    row: cython.Py_ssize_t
    i: cython.Py_ssize_t
    most_edges: cython.Py_ssize_t
    with cython.nogil:
        for row in range(span.shape[0]):
            start: cython.Py_ssize_t = span[row, 0]
            end: cython.Py_ssize_t = span[row, 1]
            width: cython.longlong = size[row, 0]
            height: cython.longlong = size[row, 1]
            for i in range(4):
                boxes[row, i] = 0
            if polygon[row]:
                most_edges = _measure_polygons(
                    points=points,
                    part_starts=part_starts,
                    start=start,
                    end=end,
                    width=width,
                    boxes=boxes,
                    row=row,
                )
            else:
                areas[row] = _measure_rle(
                    text=text, start=start, end=end, width=width, height=height, boxes=boxes, row=row
                )
                if areas[row] < 0:
                    corrupt_row = row
                    break
                most_edges = end - start
            capacity[row] = min(most_edges, MOST_CAPACITY)
    return corrupt_row


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _measure_polygons(
    points: cython.const[cython.float][::1],
    part_starts: cython.const[cython.longlong][::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    width: cython.longlong,
    boxes: cython.double[:, ::1],
    row: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Write the box around the polygons from `start` to `end` into a row, and return the most edges they can have."""
    most_edges: cython.Py_ssize_t = 0
    part: cython.Py_ssize_t
    i: cython.Py_ssize_t
    for part in range(start, end):
        previous_x: cython.double = points[part_starts[part + 1] - 2]
        for i in range(part_starts[part], part_starts[part + 1], 2):
            x: cython.double = points[i]
            y: cython.double = points[i + 1]
            if not most_edges:  # it is the first point
                boxes[row, 0] = boxes[row, 2] = x
                boxes[row, 1] = boxes[row, 3] = y
            boxes[row, 0] = min(boxes[row, 0], x)
            boxes[row, 1] = min(boxes[row, 1], y)
            boxes[row, 2] = max(boxes[row, 2], x)
            boxes[row, 3] = max(boxes[row, 3], y)
            n_columns: cython.longlong = int(max(x - previous_x, previous_x - x))
            most_edges += min(n_columns + 2, width)  # a side gives one edge in each column that it crosses
            previous_x = x
    return most_edges


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _measure_rle(
    text: cython.const[cython.uchar][::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    width: cython.longlong,
    height: cython.longlong,
    boxes: cython.double[:, ::1],
    row: cython.Py_ssize_t,
) -> cython.longlong:
    """Write the box around an RLE's pixels into a row, if it has any. Return their number, or -1 if it is corrupt."""
    pixels: cython.longlong = width * height
    position: cython.longlong
    position, start = _read_number(text, start, end)
    if position < 0 or height < 1:
        return -1
    first_on: cython.longlong = position
    y: cython.longlong = position % height
    top: cython.double = height
    bottom: cython.double = 0
    area: cython.longlong = 0
    run: cython.longlong = 0
    gap: cython.longlong = 0
    while start < end:
        run, gap, start = _read_run(text, start, end, run, gap)
        if run | gap < 0:
            return -1
        if run:
            area += run
            top = min(top, y)
            bottom = max(bottom, y + run)
        elif not area:
            first_on += gap
        position += run + gap
        y += run + gap
        y -= height if y >= height else 0  # most runs lie in the same column or the next
        if y >= height:  # only the others pay for a division
            if position > pixels:
                return -1
            y %= height
    if position != pixels:
        return -1
    if area:
        boxes[row, 0] = first_on // height
        boxes[row, 1] = top if bottom <= height else 0  # a run that wraps touches both borders
        boxes[row, 2] = (pixels - gap + height - 1) // height
        boxes[row, 3] = min(bottom, height)
    return area


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decode_rle(
    text: cython.const[cython.uchar][::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    edges: cython.uint[::1],
    at: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Write the edges of a sound RLE from `at`, at most one a letter, and return their end."""
    position: cython.longlong
    position, start = _read_number(text, start, end)
    run: cython.longlong = 0
    gap: cython.longlong = 0
    while start < end:
        run, gap, start = _read_run(text, start, end, run, gap)
        edges[at] = position
        edges[at + 1] = position + run
        at += 2
        position += run + gap
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read_run(
    text: cython.const[cython.uchar][::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    run: cython.longlong,
    gap: cython.longlong,
) -> tuple[cython.longlong, cython.longlong, cython.Py_ssize_t]:
    """Return the pixels in the next run and in the gap after it, and where the text goes on.

    An RLE's first number is the gap before its first run. The others are how a run or a gap differs from the last.
    """
    run_change: cython.longlong = text[start] - 48
    gap_change: cython.longlong = text[start + 1] - 48 if start + 1 < end else -1
    if (run_change | gap_change) & ~31:
        run_change, start = _read_number(text, start, end)
        gap_change = -gap  # a mask that ends in a run has no gap after it
        if start < end:
            gap_change, start = _read_number(text, start, end)
    else:  # most numbers have one letter
        run_change = (run_change ^ 16) - 16
        gap_change = (gap_change ^ 16) - 16
        start += 2
    return run + run_change, gap + gap_change, start


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _read_number(
    text: cython.const[cython.uchar][::1], start: cython.Py_ssize_t, end: cython.Py_ssize_t
) -> tuple[cython.longlong, cython.Py_ssize_t]:
    """Return the number at `start`, or NO_NUMBER, and where the text goes on.

    A letter less 48 has five bits of a number, lowest first, and a sixth that says that more letters follow. The
    highest bit of the number is its sign.
    """
    number: cython.longlong = 0
    shift: cython.int = 0
    while start < end and shift <= 30:
        letter: cython.longlong = text[start] - 48
        start += 1
        if letter & ~63:
            break
        number |= (letter & 31) << shift
        if not letter & 32:
            return number - ((letter & 16) << (shift + 1)), start
        shift += 5
    return NO_NUMBER, end


@kernels.kernel(COMPILED)
def decode(
    span: cython.const[cython.longlong][:, ::1],
    size: cython.const[cython.int][:, ::1],
    polygon: cython.const[cython.uchar][::1],
    text: cython.const[cython.uchar][::1],
    points: cython.const[cython.float][::1],
    part_starts: cython.const[cython.longlong][::1],
    most_capacity: cython.Py_ssize_t,
    edges: cython.uint[::1],
    bounds: cython.longlong[::1],
    areas: cython.double[::1],
):
    """Find the edges of masks that `survey` has passed.

    Args:
        span, size, polygon, text, points, part_starts: the N masks, as for `survey`.
        most_capacity: the highest of their capacities.
        edges: gets their edges end to end, and is as long as their capacities together.
        bounds: (N + 1,) gets where each mask's edges start.
        areas: (N,) gets each mask's pixels.
    """
    spare: cython.longlong[::1] = np.empty(most_capacity + 2, np.int64).data
    row: cython.Py_ssize_t
    with cython.nogil:
        bounds[0] = 0
        for row in range(span.shape[0]):
            bounds[row + 1] = _decode_mask(
                span=span,
                size=size,
                polygon=polygon,
                text=text,
                points=points,
                part_starts=part_starts,
                row=row,
                spare=spare,
                edges=edges,
                at=bounds[row],
            )
            areas[row] = _count_pixels(edges=edges, start=bounds[row], end=bounds[row + 1])


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _decode_mask(
    span: cython.const[cython.longlong][:, ::1],
    size: cython.const[cython.int][:, ::1],
    polygon: cython.const[cython.uchar][::1],
    text: cython.const[cython.uchar][::1],
    points: cython.const[cython.float][::1],
    part_starts: cython.const[cython.longlong][::1],
    row: cython.Py_ssize_t,
    spare: cython.longlong[::1],
    edges: cython.uint[::1],
    at: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Write one mask's edges from `at`, and return their end. `spare` has two places more than its capacity."""
    if not polygon[row]:
        return _decode_rle(text=text, start=span[row, 0], end=span[row, 1], edges=edges, at=at)
    first: cython.Py_ssize_t = at
    part: cython.Py_ssize_t
    for part in range(span[row, 0], span[row, 1]):
        count: cython.Py_ssize_t = _draw_polygon(
            points=points,
            start=part_starts[part],
            end=part_starts[part + 1],
            width=size[row, 0],
            height=size[row, 1],
            cursor=spare,
            edges=edges,
            at=at,
        )
        if at == first:
            at += count
        elif count:
            at = _unite(edges=edges, start=first, middle=at, end=at + count, spare=spare)
    return at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_pixels(edges: cython.uint[::1], start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> cython.longlong:
    """Return the area of a decoded mask."""
    area: cython.longlong = 0
    i: cython.Py_ssize_t
    for i in range(start, end, 2):
        area += edges[i + 1] - edges[i]
    return area


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _draw_polygon(
    points: cython.const[cython.float][::1],
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    width: cython.longlong,
    height: cython.longlong,
    cursor: cython.longlong[::1],
    edges: cython.uint[::1],
    at: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Write a polygon's edges from `at`, and return their number.

    They are where its outline crosses the middle of each pixel column. The crossings are counted first, so that each
    can go straight to its column's place, which `cursor` holds, and only those within a column need sorting.
    """
    i: cython.Py_ssize_t
    left: cython.double = points[start]
    right: cython.double = left
    for i in range(start, end, 2):
        left = min(left, points[i])
        right = max(right, points[i])
    first_column: cython.longlong = _column_at(left, width)
    n_columns: cython.Py_ssize_t = _column_at(right, width) - first_column

    # For now, `cursor` says how many more sides cross a column than the one before.
    for i in range(n_columns + 1):
        cursor[i] = 0
    last_column: cython.longlong = _column_at(points[end - 2], width) - first_column
    for i in range(start, end, 2):
        column: cython.longlong = _column_at(points[i], width) - first_column
        cursor[min(last_column, column)] += 1
        cursor[max(last_column, column)] -= 1
        last_column = column
    place: cython.Py_ssize_t = at
    n_crossings: cython.Py_ssize_t = 0
    most_crossings: cython.Py_ssize_t = 0
    for i in range(n_columns):
        n_crossings += cursor[i]
        most_crossings = max(most_crossings, n_crossings)
        cursor[i] = place
        place += n_crossings

    last_x: cython.longlong = _on_fine_grid(points[end - 2])
    last_y: cython.longlong = _on_fine_grid(points[end - 1])
    for i in range(start, end, 2):
        x: cython.longlong = _on_fine_grid(points[i])
        y: cython.longlong = _on_fine_grid(points[i + 1])
        _trace_side(
            x0=last_x,
            y0=last_y,
            x1=x,
            y1=y,
            width=width,
            height=height,
            first_column=first_column,
            cursor=cursor,
            edges=edges,
        )
        last_x = x
        last_y = y
    _sort_within_columns(edges=edges, start=at, end=place, most_crossings=most_crossings)
    return place - at


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _trace_side(
    x0: cython.longlong,
    y0: cython.longlong,
    x1: cython.longlong,
    y1: cython.longlong,
    width: cython.longlong,
    height: cython.longlong,
    first_column: cython.longlong,
    cursor: cython.longlong[::1],
    edges: cython.uint[::1],
) -> cython.void:
    """Write an edge for each pixel column that a side crosses, given its ends on the fine grid.

    pycocotools walks the outline on a grid five times as fine, and keeps the moves from a fine column 5c + 2 to the
    next. Only those moves are computed here, with the same rounding.
    """
    if x0 == x1:
        return
    # A side is walked along its longer axis, in the rising direction.
    steep: cython.bint = max(x1 - x0, x0 - x1) < max(y1 - y0, y0 - y1)
    backwards: cython.bint = y0 > y1 if steep else x0 > x1
    if backwards:
        x0, x1 = x1, x0
        y0, y1 = y1, y0
    slope: cython.double = x1 - x0 if steep else y1 - y0
    slope /= y1 - y0 if steep else x1 - x0
    upper_end: cython.longlong = 1 if slope < 0 else 0  # of a move to the right: its start, or its end

    column: cython.longlong
    fine_y: cython.longlong
    for column in range(_pixel_at(min(x0, x1)), min(_pixel_at(max(x0, x1)), width)):
        fine_x: cython.longlong = 5 * column + 2
        if steep:
            fine_y = y0 + _moves_before_crossing(x0=x0, slope=slope, n_moves=y1 - y0, fine_x=fine_x)
        else:
            fine_y = int(y0 + slope * (fine_x + upper_end - x0) + 0.5)
        place: cython.Py_ssize_t = cursor[column - first_column]
        cursor[column - first_column] = place + 1
        edges[place] = column * height + min(_pixel_at(fine_y), height)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _column_at(x: cython.double, width: cython.longlong) -> cython.longlong:
    """Return the first pixel column whose middle lies at or after a coordinate, from 0 to the image's width."""
    return min(_pixel_at(_on_fine_grid(x)), width)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _on_fine_grid(coordinate: cython.double) -> cython.longlong:
    """Round a coordinate to fifths of a pixel, as pycocotools does."""
    fine: cython.longlong = int(5.0 * coordinate + 0.5)
    return fine


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pixel_at(fine: cython.longlong) -> cython.longlong:
    """Return the first pixel whose middle lies at or after a place on the fine grid, and 0 at the least."""
    return max(fine + 2, 0) // 5


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _moves_before_crossing(
    x0: cython.longlong, slope: cython.double, n_moves: cython.longlong, fine_x: cython.longlong
) -> cython.longlong:
    """Return how many fine rows a steep side goes down before it crosses between `fine_x` and the next fine column."""
    moves: cython.longlong = int((fine_x + 0.5 - x0) / slope)  # a guess, which rounding may have put on the wrong side
    moves = max(0, min(moves, n_moves - 1))
    while moves > 0 and (x0 + slope * moves + 0.5 >= fine_x + 1) == (slope > 0):
        moves -= 1
    while moves < n_moves - 1 and (x0 + slope * (moves + 1) + 0.5 >= fine_x + 1) != (slope > 0):
        moves += 1
    return moves


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sort_within_columns(
    edges: cython.uint[::1], start: cython.Py_ssize_t, end: cython.Py_ssize_t, most_crossings: cython.Py_ssize_t
) -> cython.void:
    """Sort edges that are in the order of their columns, of which each has an even number, by a Shell sort."""
    i: cython.Py_ssize_t
    for i in range(start, end, 2):
        one: cython.uint = edges[i]
        other: cython.uint = edges[i + 1]
        edges[i] = min(one, other)
        edges[i + 1] = max(one, other)
    if most_crossings <= 2:
        return

    gap: cython.Py_ssize_t = 1  # stays 1, for a plain insertion sort, unless a column is crowded
    while 9 * gap < most_crossings:
        gap = 3 * gap + 1
    while gap:
        for i in range(start + gap, end):
            edge: cython.uint = edges[i]
            place: cython.Py_ssize_t = i
            while place >= start + gap and edges[place - gap] > edge:
                edges[place] = edges[place - gap]
                place -= gap
            edges[place] = edge
        gap //= 3


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unite(
    edges: cython.uint[::1],
    start: cython.Py_ssize_t,
    middle: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    spare: cython.longlong[::1],
) -> cython.Py_ssize_t:
    """Replace two masks that lie end to end with their union, and return its end."""
    i: cython.Py_ssize_t = start
    j: cython.Py_ssize_t = middle
    count: cython.Py_ssize_t = 0
    run: cython.Py_ssize_t
    while i < middle or j < end:
        if j == end or (i < middle and edges[i] <= edges[j]):
            run = i
            i += 2
        else:
            run = j
            j += 2
        if count and edges[run] <= spare[count - 1]:
            spare[count - 1] = max(spare[count - 1], edges[run + 1])
        else:
            spare[count] = edges[run]
            spare[count + 1] = edges[run + 1]
            count += 2
    for i in range(count):
        edges[start + i] = spare[i]
    return start + count


@kernels.kernel(COMPILED)
def intersect(
    first_edges: cython.const[cython.uint][::1],
    first_bounds: cython.const[cython.longlong][::1],
    first_rows: cython.const[cython.longlong][::1],
    second_edges: cython.const[cython.uint][::1],
    second_bounds: cython.const[cython.longlong][::1],
    second_rows: cython.const[cython.longlong][::1],
    shared: cython.double[::1],
):
    """Count the pixels that each pair of decoded masks has in common.

    Args:
        first_edges, first_bounds: one set of masks, as `decode` leaves them, with a spare place after the edges.
        first_rows: (P,) each pair's mask in that set.
        second_edges, second_bounds, second_rows: the same for the other set.
        shared: (P,) gets the counts.
    """
    pair: cython.Py_ssize_t
    with cython.nogil:
        for pair in range(len(shared)):
            shared[pair] = _count_shared(
                first_edges=first_edges,
                i=first_bounds[first_rows[pair]],
                i_end=first_bounds[first_rows[pair] + 1],
                second_edges=second_edges,
                j=second_bounds[second_rows[pair]],
                j_end=second_bounds[second_rows[pair] + 1],
            )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _count_shared(
    first_edges: cython.const[cython.uint][::1],
    i: cython.Py_ssize_t,
    i_end: cython.Py_ssize_t,
    second_edges: cython.const[cython.uint][::1],
    j: cython.Py_ssize_t,
    j_end: cython.Py_ssize_t,
) -> cython.longlong:
    """Return the pixels that two decoded masks have in common. There must be a place after the edges of each."""
    total: cython.longlong = 0
    while i < i_end and j < j_end:
        later_on: cython.longlong = max(first_edges[i], second_edges[j])
        earlier_off: cython.longlong = min(first_edges[i + 1], second_edges[j + 1])
        later_off: cython.longlong = max(first_edges[i + 1], second_edges[j + 1])
        total += max(earlier_off - later_on, 0)
        # Two blobs have one run a column, so both move on, and the processor can run ahead.
        if min(first_edges[i + 2], second_edges[j + 2]) >= later_off:
            i += 2
            j += 2
        elif first_edges[i + 1] < later_off:
            i += 2
        else:
            j += 2
    return total


@kernels.kernel(COMPILED)
def compare(
    object_span: cython.const[cython.longlong][:, ::1],
    object_size: cython.const[cython.int][:, ::1],
    object_polygon: cython.const[cython.uchar][::1],
    object_text: cython.const[cython.uchar][::1],
    object_points: cython.const[cython.float][::1],
    object_part_starts: cython.const[cython.longlong][::1],
    detection_span: cython.const[cython.longlong][:, ::1],
    detection_size: cython.const[cython.int][:, ::1],
    detection_polygon: cython.const[cython.uchar][::1],
    detection_text: cython.const[cython.uchar][::1],
    detection_points: cython.const[cython.float][::1],
    detection_part_starts: cython.const[cython.longlong][::1],
    most_capacity: cython.Py_ssize_t,
    object_rows: cython.const[cython.int][::1],
    objects: cython.const[cython.longlong][::1],
    detections: cython.const[cython.int][::1],
    over_detection: cython.const[cython.uchar][::1],
    shared_by_boxes: cython.const[cython.double][::1],
    floor: cython.double,
    kept_edges: cython.Py_ssize_t,
    object_areas: cython.double[::1],
    detection_areas: cython.double[::1],
    shared: cython.double[::1],
):
    """Count the pixels that the masks of each pair have in common, unless its overlap cannot reach `floor`.

    Masks are decoded when a pair needs them. The last detection is kept, and so are the last few objects, so this is
    quickest if pairs come image by image, and detection by detection.

    Args:
        object_span, ..., detection_part_starts: the masks of both sides, which `survey` has passed.
        most_capacity: the highest capacity of a mask in any pair.
        object_rows: (G,) the objects that are in a pair.
        objects: (P,) each pair's place in `object_rows`.
        detections: (P,) each pair's row among the detections.
        over_detection: (P,) 1 if the overlap is a share of the detection's area, and 0 if it is one of the union.
        shared_by_boxes: (P,) the area that the boxes around the masks share.
        floor: the overlap that matters.
        kept_edges: once the objects that are kept have more edges than this, all of them are dropped.
        object_areas: (G,) each object's pixels, or NaN. They are filled in for a pair that is counted.
        detection_areas: (P,) the same for each pair's detection.
        shared: (P,) gets the counts, and is left as it is for the other pairs.
    """
    spare: cython.longlong[::1] = np.empty(most_capacity + 2, np.int64).data
    object_edges: cython.uint[::1] = np.empty(kept_edges + most_capacity + 1, np.uint32).data
    object_starts: cython.longlong[::1] = np.empty(len(object_rows), np.int64).data
    object_ends: cython.longlong[::1] = np.empty(len(object_rows), np.int64).data
    decoded_in_round: cython.longlong[::1] = np.zeros(len(object_rows), np.int64).data
    this_round: cython.longlong = 1  # the next begins when `object_edges` is full
    at: cython.Py_ssize_t = 0

    detection_edges: cython.uint[::1] = np.empty(most_capacity + 1, np.uint32).data
    decoded_detection: cython.Py_ssize_t = -1
    detection_end: cython.Py_ssize_t = 0
    detection_area: cython.double = 0
    pair: cython.Py_ssize_t
    with cython.nogil:
        for pair in range(len(shared)):
            target: cython.Py_ssize_t = objects[pair]
            most_shared: cython.double = shared_by_boxes[pair]
            if detections[pair] == decoded_detection:
                detection_areas[pair] = detection_area
            if not _may_reach(floor, most_shared, object_areas[target], detection_areas[pair], over_detection[pair]):
                continue

            if decoded_in_round[target] != this_round:
                if at > kept_edges:
                    this_round += 1
                    at = 0
                decoded_in_round[target] = this_round
                object_starts[target] = at
                at = _decode_mask(
                    span=object_span,
                    size=object_size,
                    polygon=object_polygon,
                    text=object_text,
                    points=object_points,
                    part_starts=object_part_starts,
                    row=object_rows[target],
                    spare=spare,
                    edges=object_edges,
                    at=at,
                )
                object_ends[target] = at
                object_areas[target] = _count_pixels(edges=object_edges, start=object_starts[target], end=at)
            # The area of polygons may be known only now, and rules out more pairs.
            if not _may_reach(floor, most_shared, object_areas[target], detection_areas[pair], over_detection[pair]):
                continue

            if detections[pair] != decoded_detection:
                decoded_detection = detections[pair]
                detection_end = _decode_mask(
                    span=detection_span,
                    size=detection_size,
                    polygon=detection_polygon,
                    text=detection_text,
                    points=detection_points,
                    part_starts=detection_part_starts,
                    row=decoded_detection,
                    spare=spare,
                    edges=detection_edges,
                    at=0,
                )
                detection_area = _count_pixels(edges=detection_edges, start=0, end=detection_end)
                detection_areas[pair] = detection_area
            shared[pair] = _count_shared(
                first_edges=object_edges,
                i=object_starts[target],
                i_end=object_ends[target],
                second_edges=detection_edges,
                j=0,
                j_end=detection_end,
            )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _may_reach(
    floor: cython.double,
    most_shared: cython.double,
    object_area: cython.double,
    detection_area: cython.double,
    over_detection: cython.bint,
) -> cython.bint:
    """Tell whether two masks that share so many pixels at most can overlap by `floor`. An area may be NaN."""
    if object_area < most_shared:
        most_shared = object_area
    if detection_area < most_shared:
        most_shared = detection_area

    least_whole: cython.double = most_shared
    if detection_area > most_shared:
        least_whole = detection_area
    if object_area > most_shared and not over_detection:
        least_whole += object_area - most_shared
    return most_shared * ROUNDING_MARGIN >= floor * least_whole
