"""Build precision-recall curves, and count the objects and true positives behind them."""

from itertools import product

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Bools, Floats, Ints, offsets
from detmap._base.kernels import WORD
from detmap._base.kernels import curves as kernel
from detmap._base.records import Record
from detmap._base.wrappers.checks import ANY_LENGTH, FLAT, check

CONDENSING_SPEED = 16  # how many rows are condensed in the time that one is matched: most are only counted
NEVER_REACHED = -2  # in `APTable.step`
NO_PLACES = np.empty(0, np.int32)

_NONE_PINNED = np.empty(0, np.uint8)
_NOT_SAMPLED = np.empty((0, 0))


class Steps(Record, frozen=True, kw_only=True):
    """Holds the S detections of a ranking at which a curve can rise. *Segment* ``lane * K + class`` has its own.

    Attributes:
        starts, ends: (L * K,) int64, each segment's range among the steps. There may be gaps between segments.
        place: (S,) int32, a step's position in the ranking. It is NO_PLACES for steps that come from no ranking.
        fp_before: (S,) int32, the segment's false positives that rank ahead of the step and are not steps.
        tp, fp: (S,) uint16, a bit for each threshold at which the step is a true, or a false, positive.
    """

    starts: Ints
    ends: Ints
    place: Ints
    fp_before: Ints
    tp: Ints
    fp: Ints


class APTable(Record, frozen=True, kw_only=True):
    """Holds the figures of each curve, for A area ranges, K classes and T thresholds.

    Attributes:
        ap, recall: (A, K, T) AP and final recall, and NaN for a class with no objects in the range.
        step: (A * K * T, R) the step that reaches each recall point: -1 for the point 0, and NEVER_REACHED if none
            does. It is empty unless the curves were sampled.
    """

    ap: Floats
    recall: Floats
    step: Ints


class FpAhead(Record, frozen=True, kw_only=True):
    """Holds the false positives that rank ahead of each of H true positives, if ties fall best and if they fall worst.

    Attributes:
        bounds: (K + 1,) where each class's true positives start.
        fewest, most: (H,) int32.
    """

    bounds: Ints
    fewest: Ints
    most: Ints


def word_masks(n_thresholds: int) -> Ints:
    """Return, for each word of up to 16 thresholds, the mask that has all their bits set."""
    sizes = [min(WORD, n_thresholds - first) for first in range(0, n_thresholds, WORD)]
    return np.array([(1 << size) - 1 for size in sizes], np.uint16)


def word_count(n_thresholds: int) -> int:
    """Return how many words hold a bit for each threshold."""
    return (n_thresholds + WORD - 1) // WORD


def check_steps(steps: Steps) -> None:
    """Check the columns that every kernel reads of some steps."""
    n_steps = len(steps.tp)
    check(np.int64, (len(steps.starts),), starts=steps.starts, ends=steps.ends)
    check(np.int32, (n_steps,), fp_before=steps.fp_before)
    check(np.uint16, (n_steps,), tp=steps.tp, fp=steps.fp)


def condense(*, bounds: Ints, contender: Ints, tp: Ints, fp: Ints, n_thresholds: int, pinned: Bools | None) -> Steps:
    """Reduce the columns of a ranking to its steps, on all cores. A pinned false positive becomes a step too."""
    n_ranked = int(bounds[-1])
    check(np.int64, FLAT, bounds=bounds)
    check(np.int32, (n_ranked,), contender=contender)
    n_contenders, n_lanes = tp.shape
    check(np.uint16, (n_contenders, n_lanes), tp=tp, fp=fp)
    may_be_step = contender >= 0
    pins = _NONE_PINNED
    if pinned is not None:
        check(np.bool_, (n_ranked,), pinned=pinned)
        may_be_step |= pinned
        pins = pinned.view(np.uint8)

    class_capacity = np.diff(np.searchsorted(np.flatnonzero(may_be_step), bounds))
    segment_bounds = offsets(np.tile(class_capacity, n_lanes))
    capacity = segment_bounds[-1]
    steps = Steps(
        starts=segment_bounds[:-1],
        ends=np.empty(len(segment_bounds) - 1, np.int64),
        place=np.empty(capacity, np.int32),
        fp_before=np.empty(capacity, np.int32),
        tp=np.empty(capacity, np.uint16),
        fp=np.empty(capacity, np.uint16),
    )
    masks = word_masks(n_thresholds)

    def condense_segments(segments: tuple[tuple[int, int], tuple[int, int]]) -> None:
        (first, last), (first_lane, last_lane) = segments
        kernel.condense(
            first=first,
            last=last,
            first_lane=first_lane,
            last_lane=last_lane,
            bounds=bounds,
            contender=contender,
            pinned=pins,
            tp=tp,
            fp=fp,
            word_masks=masks,
            starts=steps.starts,
            ends=steps.ends,
            step_place=steps.place,
            step_fp_before=steps.fp_before,
            step_tp=steps.tp,
            step_fp=steps.fp,
        )

    rows_a_task = CONDENSING_SPEED * parallel.ROWS_A_TASK
    class_ranges = parallel.split(bounds * n_lanes, rows_a_task)
    lane_ranges = [(0, n_lanes)]
    if len(class_ranges) == 1:  # a class's lanes are faster done together, but a lone class must serve all cores
        lane_ranges = parallel.split(np.arange(n_lanes + 1) * n_ranked, rows_a_task)
    parallel.thread_map(condense_segments, list(product(class_ranges, lane_ranges)))
    return steps


def trace(
    steps: Steps,
    *,
    object_counts: Ints,
    n_thresholds: int,
    method: int,
    recall_points: Floats,
    epsilon: float,
    sampled: Floats | None,
) -> APTable:
    """Build every curve, on all cores, and return the area under each.

    Args:
        object_counts: (A, K) int64, how many objects count.
        method: AT_POINTS, ENVELOPE_AREA, RAW_AREA or TRAPEZOID.
        recall_points: (R,) rising, for the methods that sample the curve.
        epsilon: is added to the denominator of precision.
        sampled: (A * K * T, R) zeros, which get the precision at each recall point.
    """
    check_steps(steps)
    check(np.int64, (ANY_LENGTH, ANY_LENGTH), object_counts=object_counts)
    check(np.int64, (object_counts.size * word_count(n_thresholds),), starts=steps.starts)
    check(np.float64, FLAT, recall_points=recall_points)
    if sampled is not None:
        check(np.float64, (object_counts.size * n_thresholds, len(recall_points)), sampled=sampled)
    precision = _NOT_SAMPLED if sampled is None else sampled
    shape = (*object_counts.shape, n_thresholds)
    table = APTable(
        ap=np.full(shape, np.nan),
        recall=np.full(shape, np.nan),
        step=np.full(precision.shape, NEVER_REACHED, np.int32),
    )

    def trace_segments(segments: tuple[int, int]) -> None:
        first, last = segments
        kernel.trace(
            first=first,
            last=last,
            starts=steps.starts,
            ends=steps.ends,
            step_fp_before=steps.fp_before,
            step_tp=steps.tp,
            step_fp=steps.fp,
            object_counts=object_counts,
            method=method,
            recall_points=recall_points,
            epsilon=epsilon,
            ap=table.ap,
            recall=table.recall,
            sampled=precision,
            sampled_step=table.step,
        )

    if parallel.core_count() == 1:  # as within a bootstrap, which feels the cost of each call
        trace_segments((0, len(steps.starts)))
    else:
        work = offsets(steps.ends - steps.starts + len(recall_points))
        parallel.thread_map(trace_segments, parallel.split(work))
    return table


def count_objects(*, label: Ints, ignored_in: Ints, n_ranges: int, n_classes: int) -> Ints:
    """Return (A, K) how many objects count."""
    n_objects = len(label)
    check(np.int32, (n_objects,), label=label)
    check(np.uint16, (n_objects,), ignored_in=ignored_in)
    counts = np.zeros((n_ranges, n_classes), np.int64)
    kernel.count_objects(label=label, ignored_in=ignored_in, counts=counts)
    return counts


def count_capped_tp(*, tp: Ints, words: int, rank: Ints, label: Ints, caps: Ints, n_classes: int) -> Ints:
    """Return (caps, K) the true positives within each cap, in the first area range, summed over the thresholds.

    Args:
        tp: (C, L) as in the ranking, whose first `words` lanes are the first area range.
        rank, label: (C,) int32, those of each contender.
        caps: int64.
    """
    n_contenders = len(tp)
    check(np.uint16, (n_contenders, max(words, tp.shape[-1])), tp=tp)
    check(np.int32, (n_contenders,), rank=rank, label=label)
    check(np.int64, FLAT, caps=caps)
    counts = np.zeros((len(caps), n_classes), np.int64)
    kernel.count_capped_tp(tp=tp, words=words, rank=rank, label=label, caps=caps, counts=counts)
    return counts


def bracket_ties(steps: Steps, *, segments: slice, bit: int, tied: Bools) -> FpAhead | None:
    """Bracket what the order of equal scores does to one lane's segments at one threshold, or return None if nothing.

    `tied` marks the places of the ranking that have the class and score of the one before.
    """
    check_steps(steps)
    check(np.int32, steps.tp.shape, place=steps.place)
    check(np.bool_, FLAT, tied=tied)
    starts = steps.starts[segments]
    ends = steps.ends[segments]
    bounds = np.empty(len(starts) + 1, np.int64)
    fewest, most = np.empty((2, (ends - starts).sum()), np.int32)
    order_matters = kernel.bracket_ties(
        starts=starts,
        ends=ends,
        step_place=steps.place,
        step_fp_before=steps.fp_before,
        step_tp=steps.tp,
        step_fp=steps.fp,
        bit=bit,
        tied=tied.view(np.uint8),
        bounds=bounds,
        fewest=fewest,
        most=most,
    )
    if not order_matters:
        return None
    return FpAhead(bounds=bounds, fewest=fewest[: bounds[-1]], most=most[: bounds[-1]])
