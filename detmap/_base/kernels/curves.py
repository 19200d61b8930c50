# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Build precision-recall curves.

A *segment* is one class in one lane, and has the number ``lane * K + class``. Its *steps* are the detections at
which its curves can rise. The other false positives, which are most detections, are only counted.
"""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

WORD = cython.declare(cython.Py_ssize_t, kernels.WORD)  # a C copy, which can be read without the GIL
BLOCK = cython.declare(cython.Py_ssize_t, 2048)  # so many ranked detections stay in the fastest cache for all lanes
SIGN = cython.declare(cython.int, -(2**31))  # the bit that marks a detection that is no contender


@kernels.kernel(COMPILED)
def condense(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    first_lane: cython.Py_ssize_t,
    last_lane: cython.Py_ssize_t,
    bounds: cython.const[cython.longlong][::1],
    contender: cython.const[cython.int][::1],
    pinned: cython.const[cython.uchar][::1],
    tp: cython.const[cython.ushort][:, ::1],
    fp: cython.const[cython.ushort][:, ::1],
    word_masks: cython.const[cython.ushort][::1],
    starts: cython.const[cython.longlong][::1],
    ends: cython.longlong[::1],
    step_place: cython.int[::1],
    step_fp_before: cython.int[::1],
    step_tp: cython.ushort[::1],
    step_fp: cython.ushort[::1],
):
    """Reduce ranked detections to steps. One that is false at every threshold is only counted, unless it is pinned.

    Args:
        first, last, first_lane, last_lane: the range of classes, and that of lanes.
        bounds, contender, tp, fp: (K + 1,), (M,), (C, L) and (C, L), the ranking.
        pinned: (M,), or empty if none is.
        word_masks: (words,) the bits that each word uses.
        starts: (L * K,) where each segment's steps go. It has space for each contender and each pinned detection.
        ends: (L * K,) gets where they end.
        step_place, step_fp_before, step_tp, step_fp: get the steps.
    """
    n_classes: cython.Py_ssize_t = len(bounds) - 1
    words: cython.Py_ssize_t = len(word_masks)
    has_pins: cython.bint = len(pinned) > 0
    # Of one block of the ranking: the false positives ahead of each place, and the places that may be steps.
    fp_ahead: cython.int[::1] = np.empty(BLOCK, np.int32).data
    candidates: cython.int[::1] = np.empty(BLOCK, np.int32).data
    # The outcomes of those candidates in one lane.
    own_tp: cython.ushort[::1] = np.empty(BLOCK, np.uint16).data
    own_fp: cython.ushort[::1] = np.empty(BLOCK, np.uint16).data
    only_counted: cython.int[::1] = np.empty(last_lane, np.int32).data  # in the earlier blocks
    label: cython.Py_ssize_t
    lane: cython.Py_ssize_t
    i: cython.Py_ssize_t
    is_tp: cython.int
    is_fp: cython.int
    with cython.nogil:
        for label in range(first, last):
            for lane in range(first_lane, last_lane):
                ends[lane * n_classes + label] = starts[lane * n_classes + label]
                only_counted[lane] = 0

            start: cython.Py_ssize_t = bounds[label]
            while start < bounds[label + 1]:
                size: cython.Py_ssize_t = min(BLOCK, bounds[label + 1] - start)
                # Outcomes are hard to predict, so no loop branches on one. Each writes an entry, and may move on.
                n_candidates: cython.Py_ssize_t = 0
                for i in range(size):
                    candidates[n_candidates] = i
                    is_pinned: cython.int = pinned[start + i] if has_pins else 0
                    n_candidates += (contender[start + i] >= 0) | is_pinned

                for lane in range(first_lane, last_lane):
                    area_index: cython.Py_ssize_t = lane // words
                    every: cython.int = word_masks[lane % words]
                    n_fp: cython.int = _count_plain_fp(
                        contender=contender, start=start, size=size, area_index=area_index, fp_ahead=fp_ahead
                    )
                    # The outcomes lie all over memory. In a loop of their own, the processor fetches many at once.
                    for i in range(n_candidates):
                        place: cython.Py_ssize_t = start + candidates[i]
                        if contender[place] >= 0:
                            own_tp[i] = tp[contender[place], lane]
                            own_fp[i] = fp[contender[place], lane]
                        else:
                            own_tp[i] = 0
                            own_fp[i] = every * (contender[place] >> area_index & 1)

                    fp_before: cython.int = only_counted[lane]
                    step: cython.Py_ssize_t = ends[lane * n_classes + label]
                    for i in range(n_candidates):
                        place = start + candidates[i]
                        is_tp = own_tp[i]
                        is_fp = own_fp[i]
                        is_pinned = pinned[place] if has_pins else 0
                        ahead: cython.int = fp_before + fp_ahead[candidates[i]]
                        if is_pinned and contender[place] < 0:  # it is a step, so it must not be counted too
                            fp_before -= is_fp != 0
                        step_place[step] = place
                        step_fp_before[step] = ahead
                        step_tp[step] = is_tp
                        step_fp[step] = is_fp
                        is_only_counted: cython.int = (is_fp == every) & ~is_pinned
                        fp_before += is_only_counted
                        step += ((is_tp | is_fp) != 0) - is_only_counted
                    ends[lane * n_classes + label] = step
                    only_counted[lane] = fp_before + n_fp
                start += size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_plain_fp(
    contender: cython.const[cython.int][::1],
    start: cython.Py_ssize_t,
    size: cython.Py_ssize_t,
    area_index: cython.Py_ssize_t,
    fp_ahead: cython.int[::1],
) -> cython.int:
    """Count a block's false positives that are no contenders, in one area range: ahead of each place, and in all."""
    sign_and_range: cython.int = SIGN | 1 << area_index
    n_fp: cython.int = 0
    i: cython.Py_ssize_t
    for i in range(size):
        fp_ahead[i] = n_fp
        n_fp += contender[start + i] & sign_and_range == sign_and_range
    return n_fp


@kernels.kernel(COMPILED)
def trace(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    starts: cython.const[cython.longlong][::1],
    ends: cython.const[cython.longlong][::1],
    step_fp_before: cython.const[cython.int][::1],
    step_tp: cython.const[cython.ushort][::1],
    step_fp: cython.const[cython.ushort][::1],
    object_counts: cython.const[cython.longlong][:, ::1],
    method: cython.int,
    recall_points: cython.const[cython.double][::1],
    epsilon: cython.double,
    ap: cython.double[:, :, ::1],
    recall: cython.double[:, :, ::1],
    sampled: cython.double[:, ::1],
    sampled_step: cython.int[:, ::1],
):
    """Build the curve of each threshold in some segments, and keep its area and its final recall.

    Args:
        first, last: the range of segments.
        starts, ends, step_fp_before, step_tp, step_fp: the steps, as `condense` leaves them.
        object_counts: (A, K). A class with none is left as it is.
        method: AT_POINTS, ENVELOPE_AREA, RAW_AREA or TRAPEZOID.
        recall_points: (R,) rising.
        epsilon: is added to the denominator of precision.
        ap, recall: (A, K, T) get the figures.
        sampled, sampled_step: (A * K * T, R) or empty. Under AT_POINTS they get, at each recall point that is
            reached, the precision and the step that reaches it, which is -1 for the point 0.
    """
    capacity = int(np.subtract(ends[first:last], starts[first:last]).max(initial=0)) + 3  # see _pack_steps
    packed: cython.ulonglong[::1] = np.empty(capacity, np.uint64).data
    # Entry n of these three is about the n-th true positive, counted from 1.
    fp_ahead: cython.int[::1] = np.empty(capacity, np.int32).data
    step_of: cython.int[::1] = np.empty(capacity, np.int32).data
    precision: cython.double[::1] = np.empty(capacity).data
    tp_needed: cython.longlong[::1] = np.empty(len(recall_points), np.int64).data
    n_classes: cython.Py_ssize_t = ap.shape[1]
    n_thresholds: cython.Py_ssize_t = ap.shape[2]
    words: cython.Py_ssize_t = (n_thresholds + WORD - 1) // WORD
    at_points: cython.bint = method == kernels.AT_POINTS
    trapezoid: cython.bint = method == kernels.TRAPEZOID
    enveloped: cython.bint = method != kernels.RAW_AREA
    sampling: cython.bint = at_points and sampled.shape[0] > 0
    segment: cython.Py_ssize_t
    bit: cython.Py_ssize_t
    area: cython.double
    with cython.nogil:
        for segment in range(first, last):
            lane: cython.Py_ssize_t = segment // n_classes
            label: cython.Py_ssize_t = segment % n_classes
            area_index: cython.Py_ssize_t = lane // words
            n_objects: cython.double = object_counts[area_index, label]
            if n_objects == 0:
                continue
            start: cython.Py_ssize_t = starts[segment]
            n_steps: cython.Py_ssize_t = ends[segment] - start
            _pack_steps(start=start, n_steps=n_steps, fp_before=step_fp_before, tp=step_tp, fp=step_fp, packed=packed)
            _find_tp_needed(recall_points, n_objects, tp_needed)

            first_threshold: cython.Py_ssize_t = lane % words * WORD
            for bit in range(min(WORD, n_thresholds - first_threshold)):
                iou_index: cython.Py_ssize_t = first_threshold + bit
                n_tp: cython.int = _count_fp_ahead(packed=packed, n_steps=n_steps, bit=bit, fp_ahead=fp_ahead)
                _fill_precision(fp_ahead=fp_ahead, n_tp=n_tp, epsilon=epsilon, precision=precision)
                if enveloped:
                    _raise_to_envelope(precision, n_tp)
                if at_points:
                    area = _mean_at_points(precision, n_tp, tp_needed)
                elif trapezoid:
                    area = _trapezoid_area(
                        precision=precision,
                        fp_ahead=fp_ahead,
                        n_tp=n_tp,
                        n_objects=n_objects,
                        recall_points=recall_points,
                        tp_needed=tp_needed,
                    )
                else:
                    area = _sum_precision(precision, n_tp) / n_objects
                ap[area_index, label, iou_index] = area
                recall[area_index, label, iou_index] = n_tp / n_objects
                if sampling:
                    _find_steps(packed=packed, start=start, n_steps=n_steps, bit=bit, step_of=step_of)
                    _sample(
                        precision=precision,
                        step_of=step_of,
                        n_tp=n_tp,
                        tp_needed=tp_needed,
                        row=(area_index * n_classes + label) * n_thresholds + iou_index,
                        sampled=sampled,
                        sampled_step=sampled_step,
                    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pack_steps(
    start: cython.Py_ssize_t,
    n_steps: cython.Py_ssize_t,
    fp_before: cython.const[cython.int][::1],
    tp: cython.const[cython.ushort][::1],
    fp: cython.const[cython.ushort][::1],
    packed: cython.ulonglong[::1],
) -> cython.void:
    """Pack each step of a segment into one number, and add three empty steps, since they are read in fours.

    From the highest bit down, it has 16 bits of `fp`, 16 of `tp`, and 32 of `fp_before`.
    """
    i: cython.Py_ssize_t
    for i in range(n_steps):
        outcomes: cython.ulonglong = fp[start + i]
        outcomes = outcomes << WORD | tp[start + i]
        wide_before: cython.uint = fp_before[start + i]
        packed[i] = outcomes << 32 | wide_before
    for i in range(n_steps, n_steps + 3):
        packed[i] = 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_tp_needed(
    recall_points: cython.const[cython.double][::1], n_objects: cython.double, tp_needed: cython.longlong[::1]
) -> cython.void:
    """Find the fewest true positives whose recall reaches each point, as floats compare."""
    i: cython.Py_ssize_t
    for i in range(len(recall_points)):
        share: cython.double = max(0.0, min(recall_points[i], 2.0))  # no recall reaches 2, let alone more
        n: cython.longlong = int(share * n_objects)  # the answer, or one less
        tp_needed[i] = n + (n / n_objects < share)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_fp_ahead(
    packed: cython.ulonglong[::1], n_steps: cython.Py_ssize_t, bit: cython.Py_ssize_t, fp_ahead: cython.int[::1]
) -> cython.int:
    """Count the false positives ahead of each true positive at one threshold, and return the number of the latter.

    This is the hottest loop, so it has no branch: every step writes the open entry, and a true positive moves on
    to the next. Four loads go first, since the processor lets none pass a store whose address is still unknown.
    """
    tp_mask: cython.ulonglong = 1
    tp_mask <<= 32 + bit
    fp_mask: cython.ulonglong = tp_mask << WORD
    before_mask: cython.uint = 0xFFFFFFFF
    n: cython.Py_ssize_t = 1
    fp_steps: cython.uint = 0
    i: cython.Py_ssize_t
    for i in range(0, n_steps, 4):
        one: cython.ulonglong = packed[i]
        two: cython.ulonglong = packed[i + 1]
        three: cython.ulonglong = packed[i + 2]
        four: cython.ulonglong = packed[i + 3]
        fp_ahead[n] = fp_steps + (one & before_mask)
        n += one & tp_mask != 0
        fp_steps += one & fp_mask != 0
        fp_ahead[n] = fp_steps + (two & before_mask)
        n += two & tp_mask != 0
        fp_steps += two & fp_mask != 0
        fp_ahead[n] = fp_steps + (three & before_mask)
        n += three & tp_mask != 0
        fp_steps += three & fp_mask != 0
        fp_ahead[n] = fp_steps + (four & before_mask)
        n += four & tp_mask != 0
        fp_steps += four & fp_mask != 0
    return n - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fill_precision(
    fp_ahead: cython.int[::1], n_tp: cython.int, epsilon: cython.double, precision: cython.double[::1]
) -> cython.void:
    """Find the precision at each true positive."""
    n: cython.int  # 32 bits, which the processor can convert to floats several at a time
    for n in range(1, n_tp + 1):
        tp: cython.double = n
        precision[n] = tp / (fp_ahead[n] + tp + epsilon)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _raise_to_envelope(precision: cython.double[::1], n_tp: cython.Py_ssize_t) -> cython.void:
    """Raise each precision to the highest from there on. Entry 0, for a recall of 0, gets the highest of all.

    Entries go in pairs, filled up with a 0, so that only every other comparison has to wait for the one before.
    """
    precision[0] = 0
    precision[n_tp + 1] = 0
    highest: cython.double = 0
    n: cython.Py_ssize_t
    for n in range(n_tp | 1, 0, -2):
        later: cython.double = precision[n]
        of_pair: cython.double = max(later, precision[n - 1])
        precision[n] = max(highest, later)
        highest = max(highest, of_pair)
        precision[n - 1] = highest


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sum_precision(precision: cython.double[::1], n_tp: cython.Py_ssize_t) -> cython.double:
    """Add up the precision at every true positive."""
    total: cython.double = 0
    n: cython.Py_ssize_t
    for n in range(1, n_tp + 1):
        total += precision[n]
    return total


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mean_at_points(
    precision: cython.double[::1], n_tp: cython.Py_ssize_t, tp_needed: cython.longlong[::1]
) -> cython.double:
    """Return the mean precision at the recall points, with 0 at those that are never reached."""
    total: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(len(tp_needed)):
        if tp_needed[i] > n_tp:
            break
        total += precision[tp_needed[i]]
    return total / len(tp_needed)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _trapezoid_area(
    precision: cython.double[::1],
    fp_ahead: cython.int[::1],
    n_tp: cython.Py_ssize_t,
    n_objects: cython.double,
    recall_points: cython.const[cython.double][::1],
    tp_needed: cython.longlong[::1],
) -> cython.double:
    """Return the area by the trapezoid rule over the recall points, with a line from each detection to the next."""
    area: cython.double = 0
    previous: cython.double = 0
    i: cython.Py_ssize_t
    for i in range(len(recall_points)):
        n: cython.Py_ssize_t = tp_needed[i]  # is to be the true positives at or before the point
        if n / n_objects > recall_points[i]:
            n -= 1
        value: cython.double = 0
        if n < n_tp:  # the line runs from the last detection before the next true positive to that one
            n_ranked: cython.double = n + fp_ahead[n + 1]
            value = n / n_ranked if n_ranked else 1.0
            value = max(value, precision[n + 1])
            value += (precision[n + 1] - value) * (recall_points[i] * n_objects - n)
        if i:
            area += (recall_points[i] - recall_points[i - 1]) * (previous + value) / 2
        previous = value
    return area


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_steps(
    packed: cython.ulonglong[::1],
    start: cython.Py_ssize_t,
    n_steps: cython.Py_ssize_t,
    bit: cython.Py_ssize_t,
    step_of: cython.int[::1],
) -> cython.void:
    """Find the step of each true positive at one threshold. Entry 0 gets -1."""
    n: cython.Py_ssize_t = 1
    i: cython.Py_ssize_t
    step_of[0] = -1
    for i in range(n_steps):
        step_of[n] = start + i
        n += packed[i] >> (32 + bit) & 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _sample(
    precision: cython.double[::1],
    step_of: cython.int[::1],
    n_tp: cython.Py_ssize_t,
    tp_needed: cython.longlong[::1],
    row: cython.Py_ssize_t,
    sampled: cython.double[:, ::1],
    sampled_step: cython.int[:, ::1],
) -> cython.void:
    """Write the precision and the step at each recall point that one curve reaches."""
    i: cython.Py_ssize_t
    for i in range(len(tp_needed)):
        n: cython.Py_ssize_t = tp_needed[i]
        if n > n_tp:
            break
        sampled[row, i] = precision[n]
        sampled_step[row, i] = step_of[n]


@kernels.kernel(COMPILED)
def count_objects(
    label: cython.const[cython.int][::1],
    ignored_in: cython.const[cython.ushort][::1],
    counts: cython.longlong[:, ::1],
):
    """Add up the objects that count, by area range and class.

    Args:
        label: (G,).
        ignored_in: (G,) a bit for each area range that ignores the object.
        counts: (A, K) zeros; gets the sums.
    """
    row: cython.Py_ssize_t
    area_index: cython.Py_ssize_t
    with cython.nogil:
        for row in range(len(label)):
            for area_index in range(counts.shape[0]):
                counts[area_index, label[row]] += ~ignored_in[row] >> area_index & 1


@kernels.kernel(COMPILED)
def count_capped_tp(
    tp: cython.const[cython.ushort][:, ::1],
    words: cython.Py_ssize_t,
    rank: cython.const[cython.int][::1],
    label: cython.const[cython.int][::1],
    caps: cython.const[cython.longlong][::1],
    counts: cython.longlong[:, ::1],
):
    """Add up the true positives of the first area range over all thresholds, by cap and class.

    Args:
        tp: (C, L) of which the first `words` lanes are read.
        rank, label: (C,) those of each contender.
        counts: (caps, K) zeros; gets the sums.
    """
    row: cython.Py_ssize_t
    i: cython.Py_ssize_t
    with cython.nogil:
        for row in range(len(rank)):
            total: cython.longlong = 0
            for i in range(words):
                total += _count_bits(tp[row, i])
            for i in range(len(caps)):
                counts[i, label[row]] += total * (rank[row] < caps[i])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_bits(word: cython.int) -> cython.int:
    """Count the set bits of a word, by adding them up in pairs, nibbles and bytes."""
    in_pairs: cython.int = word - (word >> 1 & 0x5555)
    in_nibbles: cython.int = (in_pairs & 0x3333) + (in_pairs >> 2 & 0x3333)
    in_bytes: cython.int = (in_nibbles + (in_nibbles >> 4)) & 0x0F0F
    return (in_bytes + (in_bytes >> 8)) & 0x1F


@kernels.kernel(COMPILED)
def bracket_ties(
    starts: cython.const[cython.longlong][::1],
    ends: cython.const[cython.longlong][::1],
    step_place: cython.const[cython.int][::1],
    step_fp_before: cython.const[cython.int][::1],
    step_tp: cython.const[cython.ushort][::1],
    step_fp: cython.const[cython.ushort][::1],
    bit: cython.int,
    tied: cython.const[cython.uchar][::1],
    bounds: cython.longlong[::1],
    fewest: cython.int[::1],
    most: cython.int[::1],
):
    """Count the false positives ahead of each true positive, if it came first among equal scores and if it came last.

    Its equals that are no true positives are taken for false ones, though a few may be ignored. Return whether
    there are any.

    Args:
        starts, ends: (K,) the segments of one lane.
        step_place, step_fp_before, step_tp, step_fp: the steps.
        bit: the mask of the threshold.
        tied: (M,) which places of the ranking have the class and score of the one before.
        bounds: (K + 1,) gets where each class's true positives start.
        fewest, most: get the two counts, and have space for every step of these segments.
    """
    order_matters: cython.bint = False
    count: cython.Py_ssize_t = 0
    # The current run of equal scores: where it ends, the false positives ahead of it, and those within it.
    run_end: cython.Py_ssize_t = 0
    fp_ahead: cython.Py_ssize_t = 0
    fp_within: cython.Py_ssize_t = 0
    label: cython.Py_ssize_t
    step: cython.Py_ssize_t
    with cython.nogil:
        for label in range(len(starts)):
            bounds[label] = count
            fp_steps: cython.Py_ssize_t = 0
            for step in range(starts[label], ends[label]):
                fp_steps += (step_fp[step] & bit) != 0
                if not step_tp[step] & bit:
                    continue
                place: cython.Py_ssize_t = step_place[step]
                if place >= run_end:  # it is the first true positive of its run
                    run_start: cython.Py_ssize_t = place
                    while tied[run_start]:
                        run_start -= 1
                    run_end = place + 1
                    while run_end < len(tied) and tied[run_end]:
                        run_end += 1
                    fp_within = run_end - run_start
                    later: cython.Py_ssize_t = step
                    while later < ends[label] and step_place[later] < run_end:
                        fp_within -= (step_tp[later] & bit) != 0
                        later += 1
                    fp_ahead = max(0, fp_steps + step_fp_before[step] - (place - run_start))
                    order_matters |= fp_within > 0
                fewest[count] = fp_ahead
                most[count] = fp_ahead + fp_within
                count += 1
        bounds[len(starts)] = count
    return order_matters
