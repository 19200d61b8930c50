# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Find which detections take part, and which objects each of them overlaps."""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

# C copies of the constants, which can be read without the GIL.
ANY_CLASS = cython.declare(cython.int, kernels.ANY_CLASS)
OVER_DETECTION = cython.declare(cython.int, kernels.OVER_DETECTION)
VERIFIED = cython.declare(cython.int, kernels.VERIFIED)
NOT_EXHAUSTIVE = cython.declare(cython.int, kernels.NOT_EXHAUSTIVE)
OVER_CAP = cython.declare(cython.int, kernels.OVER_CAP)
DROPPED = cython.declare(cython.int, kernels.DROPPED)

EVERY_RANGE = cython.declare(cython.int, 0xFFFF)
DROPPED_SCORE = cython.declare(cython.double, -10)  # Open Images' evaluator discards what is scored this low
ROUNDING_MARGIN = cython.declare(cython.double, 0.999)  # keeps a shortcut from losing a pair just on the floor
TINY = cython.declare(cython.double, 1e-290)  # stands in for 0 as a divisor; no coordinate overflows when divided by it

BIN_SIZE = cython.declare(cython.Py_ssize_t, 256)  # a sweep through so many objects costs no more than halving them
SHORT_STRETCH = cython.declare(cython.Py_ssize_t, 8)  # measuring so many objects costs no more than searching them


@kernels.kernel(COMPILED)
def rank_detections(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    bounds: cython.const[cython.longlong][::1],
    rows: cython.const[cython.int][::1],
    label: cython.const[cython.int][::1],
    scores: cython.const[cython.double][::1],
    areas: cython.const[cython.double][::1],
    boxes: cython.const[cython.double][:, ::1],
    is_xywh: cython.bint,
    drops: cython.int,
    status_bounds: cython.const[cython.longlong][::1],
    status_entries: cython.const[cython.int][:, ::1],
    n_classes: cython.Py_ssize_t,
    area_ranges: cython.const[cython.double][:, ::1],
    cap: cython.longlong,
    cap_scope: cython.int,
    score_cuts: cython.const[cython.double][::1],
    rank: cython.int[::1],
    contender: cython.int[::1],
    sort_bucket: cython.int[::1],
    kept: cython.int[::1],
):
    """Rank the detections of some images and apply the cap. Return how many are kept, and whether a box is inverted.

    Args:
        first, last: the range of images.
        bounds, rows: (images + 1,) and (N,), the detections by image and falling score.
        label, scores: (N,).
        areas: (N,), or empty for the areas of the boxes.
        boxes: (N, 4) as xywh or xyxy.
        drops: NOTHING, NO_AREA or NO_EXTENT.
        status_bounds, status_entries: (images + 1,) and (E, 2), each image's classes with their VERIFIED and
            NOT_EXHAUSTIVE bits. They are empty unless the benchmark is federated.
        area_ranges: (A, 2) the lowest and highest area of each.
        cap_scope: IN_IMAGE_AND_CLASS, IN_IMAGE or IN_CLASS.
        score_cuts: the scores that cut each class into bands.
        rank: (N,) gets what the cap is compared with, or OVER_CAP or DROPPED. Under IN_CLASS it comes filled.
        contender: (N,) gets ``~ignored_ranges``: those have a bit for each area range that ignores the detection
            if it is unmatched.
        sort_bucket: (N,) gets, in the places of `rows`, ``class * bands + band``, or one past the last bucket.
        kept: gets the detections that take part, in order.
    """
    seen_in_class: cython.int[::1] = np.zeros(n_classes, np.int32).data  # in the current image
    status: cython.uchar[::1] = np.zeros(n_classes, np.uint8).data  # likewise
    federated: cython.bint = len(status_bounds) > 0
    needs_area: cython.bint = drops == kernels.NO_AREA
    needs_extent: cython.bint = drops == kernels.NO_EXTENT
    cap_in_image: cython.bint = cap_scope == kernels.IN_IMAGE
    cap_in_class: cython.bint = cap_scope == kernels.IN_CLASS
    n_bands: cython.Py_ssize_t = len(score_cuts) + 1
    inverted: cython.bint = False
    count: cython.Py_ssize_t = 0
    image: cython.Py_ssize_t
    i: cython.Py_ssize_t
    place: cython.longlong
    with cython.nogil:
        for image in range(first, last):
            if federated:
                for i in range(status_bounds[image], status_bounds[image + 1]):
                    status[status_entries[i, 0]] |= status_entries[i, 1]

            for i in range(bounds[image], bounds[image + 1]):
                row: cython.Py_ssize_t = rows[i]
                own_class: cython.Py_ssize_t = label[row]
                sort_bucket[i] = n_classes * n_bands
                width: cython.double = _extent(boxes[row, 0], boxes[row, 2], is_xywh)
                height: cython.double = _extent(boxes[row, 1], boxes[row, 3], is_xywh)
                inverted |= (width < 0) | (height < 0)
                area: cython.double = areas[row] if len(areas) else max(width * height, -width * height)
                if (
                    (needs_area and area == 0)
                    or (needs_extent and (min(width, height) <= 0 or scores[row] <= DROPPED_SCORE))
                    or (federated and not status[own_class] & VERIFIED)
                ):
                    rank[row] = DROPPED
                    continue

                if cap_in_image:
                    place = i - bounds[image]
                elif cap_in_class:
                    place = rank[row]
                else:
                    place = seen_in_class[own_class]
                seen_in_class[own_class] += 1
                if place >= cap:
                    rank[row] = OVER_CAP
                    continue

                ignored_ranges: cython.int = _ranges_outside(area, area_ranges)
                if status[own_class] & NOT_EXHAUSTIVE:
                    ignored_ranges = EVERY_RANGE
                rank[row] = place
                contender[row] = ~ignored_ranges
                sort_bucket[i] = own_class * n_bands + _band(scores, row, score_cuts)
                kept[count] = row
                count += 1

            # Clear only what this image has touched, since there may be thousands of classes.
            for i in range(bounds[image], bounds[image + 1]):
                seen_in_class[label[rows[i]]] = 0
            if federated:
                for i in range(status_bounds[image], status_bounds[image + 1]):
                    status[status_entries[i, 0]] = 0
    return count, inverted


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _ranges_outside(area: cython.double, area_ranges: cython.const[cython.double][:, ::1]) -> cython.int:
    """Return a bit for each range that does not hold an area."""
    outside: cython.int = 0
    i: cython.Py_ssize_t
    for i in range(area_ranges.shape[0]):
        outside |= ((area < area_ranges[i, 0]) | (area > area_ranges[i, 1])) << i
    return outside


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _band(
    scores: cython.const[cython.double][::1], row: cython.Py_ssize_t, score_cuts: cython.const[cython.double][::1]
) -> cython.Py_ssize_t:
    """Return how many cuts lie above a detection's score."""
    band: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(len(score_cuts)):
        band += scores[row] < score_cuts[i]
    return band


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _extent(near_edge: cython.double, size_or_edge: cython.double, is_xywh: cython.bint) -> cython.double:
    """Return a box's width or height from its two numbers on that axis."""
    return size_or_edge if is_xywh else size_or_edge - near_edge


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _far_edge(near_edge: cython.double, size_or_edge: cython.double, is_xywh: cython.bint) -> cython.double:
    """Return a box's right or bottom edge from its two numbers on that axis."""
    return near_edge + size_or_edge if is_xywh else size_or_edge


@kernels.kernel(COMPILED)
def find_pairs(
    rows: cython.const[cython.int][::1],
    image: cython.const[cython.int][::1],
    label: cython.const[cython.int][::1],
    boxes: cython.const[cython.double][:, ::1],
    is_xywh: cython.bint,
    truth_bounds: cython.const[cython.longlong][::1],
    truth_rows: cython.const[cython.int][::1],
    truth_label: cython.const[cython.int][::1],
    truth_boxes: cython.const[cython.double][:, ::1],
    truth_is_xywh: cython.bint,
    traits: cython.const[cython.uchar][::1],
    most_objects: cython.Py_ssize_t,
    n_classes: cython.Py_ssize_t,
    extra_pixel: cython.double,
    floor: cython.double,
    limit: cython.Py_ssize_t,
    pair_detection: cython.int[::1],
    pair_object: cython.int[::1],
    overlaps: cython.double[::1],
):
    """Pair detections with the objects of their image and class whose box overlap reaches `floor`.

    The current image's objects are laid out on *shelves*: one for each class, and a last one for objects of any
    class. A shelf is one *bin*, and a bin with many objects is cut into two that lie apart, again and again. A
    detection opens only the bins that it may reach. An uncut bin runs from left to right, so the detection is
    compared with just a stretch of it.

    Args:
        rows: the detections to pair, image by image.
        image, label, boxes: (N,), (N,) and (N, 4), of all detections.
        truth_bounds, truth_rows: (images + 1,) and (G,), the objects by image and left edge.
        truth_label, truth_boxes, traits: (G,), (G, 4) and (G,).
        most_objects: the most that any of these images has.
        n_classes: with 0, classes play no part.
        extra_pixel: 1 if corners are inclusive, else 0.
        limit: counting stops once the pairs exceed it.
        pair_detection, pair_object, overlaps: get the pairs, but for their last entry, which is scratch space.
            Pairs that do not fit are only counted.

    Returns:
        The number of pairs, and the number of bins and objects that were looked at to find them.
    """
    # For each place on the shelves: the object, its xyxy box, its area, and its bin's rightmost edge so far.
    shelved: cython.int[::1] = np.empty(most_objects, np.int32).data
    corners: cython.double[:, ::1] = np.empty((most_objects, 4)).data
    object_area: cython.double[::1] = np.empty(most_objects).data
    reach: cython.double[::1] = np.empty(most_objects).data
    spare: cython.int[::1] = np.empty(most_objects, np.int32).data
    # For each of the image's objects its shelf, and for each shelf its bin, or 0 if it has no objects.
    shelf_of: cython.int[::1] = np.empty(most_objects, np.int32).data
    bin_of: cython.int[::1] = np.zeros(n_classes + 1, np.int32).data
    # For each bin, counted from 1: its range of places, and the first of its two halves, or 0 if it is uncut.
    most_bins: cython.Py_ssize_t = 2 * most_objects + 1
    starts: cython.int[::1] = np.empty(most_bins, np.int32).data
    ends: cython.int[::1] = np.empty(most_bins, np.int32).data
    first_half: cython.int[::1] = np.empty(most_bins, np.int32).data
    # Of a bin with many objects: the lowest and highest value of each xyxy edge, and the least area.
    lowest: cython.double[:, ::1] = np.empty((most_bins, 4)).data
    highest: cython.double[:, ::1] = np.empty((most_bins, 4)).data
    least_area: cython.double[::1] = np.empty(most_bins).data
    unopened: cython.int[::1] = np.empty(most_bins + 1, np.int32).data  # a stack of bins
    near: cython.int[::1] = np.empty(most_objects, np.int32).data  # the places that are worth measuring

    pairs_all: cython.bint = floor <= 0
    capacity: cython.Py_ssize_t = len(overlaps) - 1
    current_image: cython.Py_ssize_t = -1
    n_objects: cython.Py_ssize_t = 0
    count: cython.Py_ssize_t = 0
    n_looks: cython.longlong = 0
    i: cython.Py_ssize_t
    j: cython.Py_ssize_t
    k: cython.Py_ssize_t
    with cython.nogil:
        for i in range(len(rows)):
            row: cython.Py_ssize_t = rows[i]
            if image[row] != current_image:
                for j in range(n_objects):
                    bin_of[shelf_of[j]] = 0
                current_image = image[row]
                first_object: cython.Py_ssize_t = truth_bounds[current_image]
                n_objects = truth_bounds[current_image + 1] - first_object
                for j in range(n_objects):
                    target: cython.Py_ssize_t = truth_rows[first_object + j]
                    shelf_of[j] = truth_label[target] if n_classes and not traits[target] & ANY_CLASS else n_classes
                n_bins: cython.Py_ssize_t = _lay_out_shelves(
                    shelf_of=shelf_of, n_objects=n_objects, bin_of=bin_of, starts=starts, ends=ends
                )
                for j in range(n_objects):
                    own_bin: cython.Py_ssize_t = bin_of[shelf_of[j]]
                    shelved[ends[own_bin]] = truth_rows[first_object + j]
                    ends[own_bin] += 1

                own_bin = 0
                while own_bin < n_bins:
                    own_bin += 1
                    start: cython.Py_ssize_t = starts[own_bin]
                    end: cython.Py_ssize_t = ends[own_bin]
                    _measure_objects(
                        start=start,
                        end=end,
                        shelved=shelved,
                        boxes=truth_boxes,
                        is_xywh=truth_is_xywh,
                        extra_pixel=extra_pixel,
                        corners=corners,
                        object_area=object_area,
                        reach=reach,
                    )
                    first_half[own_bin] = 0
                    if end - start <= BIN_SIZE:
                        continue
                    least_area[own_bin] = _least_area(
                        start=start, end=end, shelved=shelved, object_area=object_area, traits=traits
                    )
                    _bound_edges(own_bin=own_bin, start=start, end=end, corners=corners, lowest=lowest, highest=highest)
                    edge: cython.Py_ssize_t = _most_spread_edge(
                        own_bin=own_bin, start=start, end=end, corners=corners, lowest=lowest, highest=highest
                    )
                    middle: cython.double = (lowest[own_bin, edge] + highest[own_bin, edge]) / 2
                    cut: cython.Py_ssize_t = _cut_bin(
                        start=start, end=end, edge=edge, middle=middle, corners=corners, shelved=shelved, spare=spare
                    )
                    if start < cut < end:  # else its boxes are all the same
                        first_half[own_bin] = n_bins + 1
                        starts[n_bins + 1] = start
                        ends[n_bins + 1] = cut
                        starts[n_bins + 2] = cut
                        ends[n_bins + 2] = end
                        n_bins += 2

            # The shelf of its own class is opened first, and then that of any class.
            unopened[0] = bin_of[n_classes]
            n_unopened: cython.Py_ssize_t = bin_of[n_classes] != 0
            if n_classes:
                unopened[n_unopened] = bin_of[label[row]]
                n_unopened += bin_of[label[row]] != 0
            if not n_unopened:
                continue

            left: cython.double = boxes[row, 0]
            top: cython.double = boxes[row, 1]
            right: cython.double = _far_edge(left, boxes[row, 2], is_xywh)
            bottom: cython.double = _far_edge(top, boxes[row, 3], is_xywh)
            area: cython.double = _box_area(boxes, row, is_xywh, extra_pixel)
            # To reach the floor, an object must cover at least that share of the detection's width and height.
            width: cython.double = _extent(left, boxes[row, 2], is_xywh) + extra_pixel
            height: cython.double = _extent(top, boxes[row, 3], is_xywh) + extra_pixel
            least_width: cython.double = max(ROUNDING_MARGIN * floor * width, 0.0)
            least_height: cython.double = max(ROUNDING_MARGIN * floor * height, 0.0)

            while n_unopened:
                n_unopened -= 1
                n_looks += 1
                own_bin = unopened[n_unopened]
                start = starts[own_bin]
                end = ends[own_bin]
                if end - start > BIN_SIZE and not pairs_all:
                    shared: cython.double = _shared(left, right, lowest[own_bin, 0], highest[own_bin, 2], extra_pixel)
                    shared *= _shared(top, bottom, lowest[own_bin, 1], highest[own_bin, 3], extra_pixel)
                    whole: cython.double = area + least_area[own_bin] - shared
                    if shared == 0 or shared < ROUNDING_MARGIN * floor * whole:
                        continue  # no object can share more with the detection, or make a smaller union with it
                if first_half[own_bin]:
                    unopened[n_unopened] = first_half[own_bin] + 1
                    unopened[n_unopened + 1] = first_half[own_bin]
                    n_unopened += 2
                    continue

                # Two binary searches leave out most objects that end too early, and most that start too late.
                span: cython.Py_ssize_t = end - start
                while span > SHORT_STRETCH and not pairs_all:
                    half: cython.Py_ssize_t = span >> 1
                    start += half * (reach[start + half - 1] - left + extra_pixel <= least_width)
                    end -= half * (right - corners[end - half, 0] + extra_pixel <= least_width)
                    span -= half
                n_looks += max(end - start, 0)

                # Neither loop branches on its test, which is hard to predict: it writes an entry, and may move on.
                n_near: cython.Py_ssize_t = 0
                for j in range(start, end):
                    shared_width: cython.double = min(right, corners[j, 2]) - max(left, corners[j, 0]) + extra_pixel
                    shared_height: cython.double = min(bottom, corners[j, 3]) - max(top, corners[j, 1]) + extra_pixel
                    near[n_near] = j
                    n_near += pairs_all | (min(shared_width - least_width, shared_height - least_height) > 0)
                for k in range(n_near):
                    j = near[k]
                    shared = _shared(left, right, corners[j, 0], corners[j, 2], extra_pixel)
                    shared *= _shared(top, bottom, corners[j, 1], corners[j, 3], extra_pixel)
                    whole = area if traits[shelved[j]] & OVER_DETECTION else area + object_area[j] - shared
                    overlap: cython.double = shared / whole if whole > 0 else 0
                    entry: cython.Py_ssize_t = min(count, capacity)
                    pair_detection[entry] = row
                    pair_object[entry] = shelved[j]
                    overlaps[entry] = overlap
                    count += overlap >= floor
            if count > limit:
                break
    return count, n_looks


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _shared(
    near: cython.double,
    far: cython.double,
    other_near: cython.double,
    other_far: cython.double,
    extra_pixel: cython.double,
) -> cython.double:
    """Return the length that two boxes share along one axis, given their near and far edges on it."""
    length: cython.double = min(far, other_far) - max(near, other_near) + extra_pixel
    return max(length, 0.0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _lay_out_shelves(
    shelf_of: cython.int[::1],
    n_objects: cython.Py_ssize_t,
    bin_of: cython.int[::1],
    starts: cython.int[::1],
    ends: cython.int[::1],
) -> cython.Py_ssize_t:
    """Give each shelf that has objects an empty bin with space for them, and return the number of bins."""
    n_bins: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(n_objects):
        shelf: cython.Py_ssize_t = shelf_of[i]
        if not bin_of[shelf]:
            n_bins += 1
            bin_of[shelf] = n_bins
            ends[n_bins] = 0
        ends[bin_of[shelf]] += 1  # its size, for now

    start: cython.Py_ssize_t = 0
    for i in range(1, n_bins + 1):
        starts[i] = start
        start += ends[i]
        ends[i] = starts[i]
    return n_bins


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _measure_objects(
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    shelved: cython.int[::1],
    boxes: cython.const[cython.double][:, ::1],
    is_xywh: cython.bint,
    extra_pixel: cython.double,
    corners: cython.double[:, ::1],
    object_area: cython.double[::1],
    reach: cython.double[::1],
) -> cython.void:
    """Fill `corners`, `object_area` and `reach` at the places of one bin."""
    place: cython.Py_ssize_t
    for place in range(start, end):
        row: cython.Py_ssize_t = shelved[place]
        corners[place, 0] = boxes[row, 0]
        corners[place, 1] = boxes[row, 1]
        corners[place, 2] = _far_edge(boxes[row, 0], boxes[row, 2], is_xywh)
        corners[place, 3] = _far_edge(boxes[row, 1], boxes[row, 3], is_xywh)
        object_area[place] = _box_area(boxes, row, is_xywh, extra_pixel)
    rightmost: cython.double = corners[start, 2]
    for place in range(start, end):
        rightmost = max(rightmost, corners[place, 2])
        reach[place] = rightmost


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _least_area(
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    shelved: cython.int[::1],
    object_area: cython.double[::1],
    traits: cython.const[cython.uchar][::1],
) -> cython.double:
    """Return the least area that any object of a bin brings to a union. A crowd brings none."""
    least: cython.double = object_area[start]
    place: cython.Py_ssize_t
    for place in range(start, end):
        least = min(least, 0.0 if traits[shelved[place]] & OVER_DETECTION else object_area[place])
    return least


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bound_edges(
    own_bin: cython.Py_ssize_t,
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    corners: cython.double[:, ::1],
    lowest: cython.double[:, ::1],
    highest: cython.double[:, ::1],
) -> cython.void:
    """Write the lowest and the highest value that each of the four edges has in a bin."""
    edge: cython.Py_ssize_t
    place: cython.Py_ssize_t
    for edge in range(4):
        low: cython.double = corners[start, edge]
        high: cython.double = low
        for place in range(start, end):
            low = min(low, corners[place, edge])
            high = max(high, corners[place, edge])
        lowest[own_bin, edge] = low
        highest[own_bin, edge] = high


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _most_spread_edge(
    own_bin: cython.Py_ssize_t,
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    corners: cython.double[:, ::1],
    lowest: cython.double[:, ::1],
    highest: cython.double[:, ::1],
) -> cython.Py_ssize_t:
    """Return the edge that varies most in a bin, for the size of its boxes along that edge's axis."""
    total_width: cython.double = TINY
    total_height: cython.double = TINY
    place: cython.Py_ssize_t
    for place in range(start, end):
        total_width += abs(corners[place, 2] - corners[place, 0])
        total_height += abs(corners[place, 3] - corners[place, 1])

    best: cython.Py_ssize_t = 0
    best_spread: cython.double = 0
    edge: cython.Py_ssize_t
    for edge in range(4):
        spread: cython.double = highest[own_bin, edge] - lowest[own_bin, edge]
        spread /= total_height if edge % 2 else total_width
        if spread > best_spread:
            best = edge
            best_spread = spread
    return best


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cut_bin(
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    edge: cython.Py_ssize_t,
    middle: cython.double,
    corners: cython.double[:, ::1],
    shelved: cython.int[::1],
    spare: cython.int[::1],
) -> cython.Py_ssize_t:
    """Move the objects whose edge lies before the middle to the front, in their order. Return where the rest start."""
    cut: cython.Py_ssize_t = start
    n_behind: cython.Py_ssize_t = 0
    place: cython.Py_ssize_t
    for place in range(start, end):
        row: cython.int = shelved[place]
        is_before: cython.Py_ssize_t = corners[place, edge] < middle
        shelved[cut] = row
        spare[n_behind] = row
        cut += is_before
        n_behind += 1 - is_before
    for place in range(n_behind):
        shelved[cut + place] = spare[place]
    return cut


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _box_area(
    boxes: cython.const[cython.double][:, ::1], row: cython.Py_ssize_t, is_xywh: cython.bint, extra_pixel: cython.double
) -> cython.double:
    """Return the area of one box."""
    width: cython.double = _extent(boxes[row, 0], boxes[row, 2], is_xywh)
    height: cython.double = _extent(boxes[row, 1], boxes[row, 3], is_xywh)
    return (width + extra_pixel) * (height + extra_pixel)
