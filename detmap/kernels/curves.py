# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""The one curve builder. A *segment* is one class in one lane; its *steps* are the detections that can be hits."""

import numpy as np

from detmap import kernels

try:
    import cython
except ImportError:
    from detmap.kernels import shim as cython

COMPILED = cython.compiled


@kernels.kernel(COMPILED)
def condense(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    bounds: cython.const[cython.longlong][::1],
    fate: cython.const[cython.int][::1],
    pinned: cython.const[cython.uchar][::1],
    hits: cython.const[cython.ushort][:, ::1],
    misses: cython.const[cython.ushort][:, ::1],
    every: cython.const[cython.ushort][::1],
    starts: cython.const[cython.longlong][::1],
    ends: cython.longlong[::1],
    step_place: cython.int[::1],
    step_before: cython.int[::1],
    step_hit: cython.ushort[::1],
    step_miss: cython.ushort[::1],
):
    """Reduce ranked detections to steps. One that is false at every threshold is only counted, unless pinned."""
    class_count: cython.Py_ssize_t = len(bounds) - 1
    pinning: cython.bint = len(pinned) > 0
    segment: cython.Py_ssize_t
    lane: cython.Py_ssize_t
    a: cython.Py_ssize_t
    i: cython.Py_ssize_t
    at: cython.Py_ssize_t
    full: cython.int
    before: cython.int
    hit: cython.int
    miss: cython.int
    with cython.nogil:
        for segment in range(first, last):
            lane = segment // class_count
            a, full = lane // len(every), every[lane % len(every)]
            at, before = starts[segment], 0
            for i in range(bounds[segment % class_count], bounds[segment % class_count + 1]):
                if fate[i] < 0:
                    hit, miss = 0, full & -((fate[i] >> a) & 1)
                    if not (pinning and pinned[i]):
                        before += miss & 1
                        continue
                else:
                    hit, miss = hits[fate[i], lane], misses[fate[i], lane]
                if miss == full and not (pinning and pinned[i]):
                    before += 1
                elif hit | miss:
                    step_place[at], step_before[at], step_hit[at], step_miss[at] = i, before, hit, miss
                    at += 1
            ends[segment] = at


@kernels.kernel(COMPILED)
def trace(
    first: cython.Py_ssize_t,
    last: cython.Py_ssize_t,
    starts: cython.const[cython.longlong][::1],
    ends: cython.const[cython.longlong][::1],
    step_before: cython.const[cython.int][::1],
    step_hit: cython.const[cython.ushort][::1],
    step_miss: cython.const[cython.ushort][::1],
    objects: cython.const[cython.longlong][:, ::1],
    method: cython.int,
    points: cython.const[cython.double][::1],
    epsilon: cython.double,
    ap: cython.double[:, :, ::1],
    recall: cython.double[:, :, ::1],
    sampled: cython.double[:, ::1],
    sampled_step: cython.int[:, ::1],
):
    """Fill `ap` and `recall`, each (range, class, threshold), for segments first to last.

    Unless they are empty, `sampled` and `sampled_step` get a row a cell: at each recall point, the precision
    and the step that reaches the point.
    """
    longest = int(np.subtract(ends[first:last], starts[first:last]).max(initial=0)) + 2
    false_at: cython.int[::1] = np.empty(longest, np.int32).data  # false positives before the n-th hit, from 1
    step_at: cython.int[::1] = np.empty(longest, np.int32).data
    envelope: cython.double[::1] = np.empty(longest).data
    needed: cython.longlong[::1] = np.empty(len(points), np.int64).data
    word_size: cython.Py_ssize_t = kernels.WORD
    class_count: cython.Py_ssize_t = ap.shape[1]
    words: cython.Py_ssize_t = (ap.shape[2] + word_size - 1) // word_size
    at_points: cython.bint = method == kernels.AT_POINTS
    trapezoid: cython.bint = method == kernels.TRAPEZOID
    raw: cython.bint = method == kernels.RAW_AREA
    sampling: cython.bint = sampled.shape[0] > 0
    segment: cython.Py_ssize_t
    a: cython.Py_ssize_t
    k: cython.Py_ssize_t
    t: cython.Py_ssize_t
    i: cython.Py_ssize_t
    r: cython.Py_ssize_t
    n: cython.Py_ssize_t
    bit: cython.Py_ssize_t
    cell: cython.Py_ssize_t
    found: cython.Py_ssize_t
    false: cython.int
    total: cython.double
    area: cython.double
    best: cython.double
    value: cython.double
    previous: cython.double
    with cython.nogil:
        for segment in range(first, last):
            a, k = segment // class_count // words, segment % class_count
            total = objects[a, k]
            if total == 0:
                continue
            for r in range(len(points)):  # the fewest hits whose recall reaches the point, as floats compare
                n = int(max(0.0, min(points[r], 2.0) * total - 1))
                while n <= total and n / total < points[r]:
                    n += 1
                needed[r] = n
            for bit in range(word_size):
                t = segment // class_count % words * word_size + bit
                if t >= ap.shape[2]:
                    break
                n, false = 1, 0
                for i in range(starts[segment], ends[segment]):  # without branches: a hit keeps its slot
                    false_at[n], step_at[n] = false + step_before[i], i
                    n += (step_hit[i] >> bit) & 1
                    false += (step_miss[i] >> bit) & 1
                found = n - 1
                for n in range(1, found + 1):
                    value = n
                    envelope[n] = value / (false_at[n] + value + epsilon)
                best = area = 0
                for n in range(found, 0, -1):
                    best = envelope[n] if raw else max(best, envelope[n])
                    envelope[n] = best
                    area += best
                envelope[0] = best
                recall[a, k, t] = found / total
                ap[a, k, t] = area / total
                if at_points:
                    area = 0
                    cell = (a * class_count + k) * ap.shape[2] + t
                    for r in range(len(points)):
                        n = needed[r]
                        if n <= found:
                            area += envelope[n]
                            if sampling:
                                sampled[cell, r] = envelope[n]
                                sampled_step[cell, r] = step_at[n] if n else -1
                    ap[a, k, t] = area / len(points)
                elif trapezoid:
                    area = previous = 0
                    for r in range(len(points)):
                        n = needed[r] - (needed[r] / total > points[r])  # the hits at or before the point
                        value = 0
                        if n < found:  # a line from the last detection before the next hit to that hit
                            best = n + false_at[n + 1]
                            value = max(n / best if best else 1.0, envelope[n + 1])
                            value += (envelope[n + 1] - value) * (points[r] * total - n)
                        if r:
                            area += (points[r] - points[r - 1]) * (previous + value) / 2
                        previous = value
                    ap[a, k, t] = area


@kernels.kernel(COMPILED)
def tie_runs(
    tied: cython.const[cython.uchar][::1], places: cython.const[cython.int][::1], runs: cython.longlong[:, ::1]
):
    """The start and end of the run of tied scores around each of some rising places."""
    start: cython.Py_ssize_t = 0
    end: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    with cython.nogil:
        for i in range(len(places)):
            if places[i] >= end:
                start, end = places[i], places[i] + 1
                while tied[start]:
                    start -= 1
                while end < len(tied) and tied[end]:
                    end += 1
            runs[i, 0], runs[i, 1] = start, end
