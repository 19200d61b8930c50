# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Match detections with objects: greedily, by falling score, at every threshold and in every area range at once.

A *word* has one bit for each of up to 16 thresholds, and a *lane* is one word of one area range. So one bitwise
operation does for 16 thresholds what the reference evaluators do in a loop.
"""

import numpy as np

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

# C copies of the constants, which can be read without the GIL.
WORD = cython.declare(cython.Py_ssize_t, kernels.WORD)
SECOND_TIER = cython.declare(cython.int, kernels.SECOND_TIER)
REUSABLE = cython.declare(cython.int, kernels.REUSABLE)
GROUP = cython.declare(cython.int, kernels.GROUP)
VOID = cython.declare(cython.int, kernels.VOID)


@kernels.kernel(COMPILED)
def match_pairs(
    pair_detection: cython.const[cython.int][::1],
    pair_object: cython.const[cython.int][::1],
    overlaps: cython.const[cython.double][::1],
    scores: cython.const[cython.double][::1],
    contender: cython.const[cython.int][::1],
    traits: cython.const[cython.uchar][::1],
    ignored_in: cython.const[cython.ushort][::1],
    ignored_traits: cython.int,
    iou_thresholds: cython.const[cython.double][::1],
    falls_back: cython.bint,
    last_wins: cython.bint,
    taken: cython.ushort[:, ::1],
    won: cython.ushort[:, ::1],
    contenders: cython.int[::1],
    tp: cython.ushort[:, ::1],
    fp: cython.ushort[:, ::1],
):
    """Let each detection take its object at each threshold. Return the number of detections, C.

    Args:
        pair_detection, pair_object, overlaps: (P,) detection by detection, each image's best score first.
        scores: (N,).
        contender: (N,) ``~ignored_ranges``, from `rank_detections`.
        traits: (G,) each object's bits.
        ignored_in: (G,) a bit for each area range that ignores the object.
        ignored_traits: the bits that an object takes on in such a range.
        iou_thresholds: (T,) what an overlap must reach.
        falls_back: a detection takes the best free object, not the best of all.
        last_wins: of objects that overlap equally, the later one is taken.
        taken: (G, L) zeros at first; gets the thresholds at which each object is taken.
        won: (P, L) zeros; gets those at which each pair is a match.
        contenders: (C or more,) gets the detections.
        tp, fp: (C or more, L) get the thresholds at which each is a true and a false positive.
    """
    words: cython.Py_ssize_t = (len(iou_thresholds) + WORD - 1) // WORD
    n_ranges: cython.Py_ssize_t = tp.shape[1] // words
    reached: cython.ushort[:, ::1] = np.zeros((len(overlaps), words), np.uint16).data
    count: cython.Py_ssize_t = 0
    start: cython.Py_ssize_t = 0
    area_index: cython.Py_ssize_t
    word: cython.Py_ssize_t
    _: cython.Py_ssize_t
    with cython.nogil:
        _mark_reached(overlaps, iou_thresholds, reached)
        while start < len(overlaps):
            detection: cython.Py_ssize_t = pair_detection[start]
            end: cython.Py_ssize_t = start + 1
            while end < len(overlaps) and pair_detection[end] == detection:
                end += 1
            ignored_ranges: cython.int = ~contender[detection]

            for area_index in range(n_ranges):
                for word in range(words):
                    lane: cython.Py_ssize_t = area_index * words + word
                    # Each of these is a set of thresholds.
                    every: cython.int = (1 << min(WORD, len(iou_thresholds) - word * WORD)) - 1
                    undecided: cython.int = every
                    is_tp: cython.int = 0
                    is_ignored: cython.int = 0

                    # Each round decides the thresholds at which the best object that is left can be taken. Outcomes
                    # are hard to predict, so they are worked out with masks: -1 has every bit set, and -0 none.
                    first_tier: cython.int = 0
                    for _ in range(end - start):
                        best: cython.Py_ssize_t = start
                        if end - start > 1:
                            best = _best_pair(
                                start=start,
                                end=end,
                                first_tier=first_tier,
                                undecided=undecided,
                                area_index=area_index,
                                word=word,
                                lane=lane,
                                pair_object=pair_object,
                                overlaps=overlaps,
                                reached=reached,
                                traits=traits,
                                ignored_in=ignored_in,
                                ignored_traits=ignored_traits,
                                taken=taken,
                                falls_back=falls_back,
                                last_wins=last_wins,
                            )
                            if best < 0:
                                break
                        target: cython.Py_ssize_t = pair_object[best]
                        if_ignored: cython.int = -((ignored_in[target] >> area_index) & 1)
                        trait: cython.int = traits[target] | (ignored_traits & if_ignored)
                        in_reach: cython.int = reached[best, word] & undecided
                        free: cython.int = in_reach & ~taken[target, lane]
                        matched: cython.int = in_reach if trait & REUSABLE else free
                        credited: cython.int = free & ~if_ignored
                        if trait & GROUP:
                            if scores[detection] <= 0:  # Open Images credits a group only for a score above 0
                                credited = 0
                            is_ignored |= matched & ~credited
                        elif trait & VOID:
                            credited = 0
                        is_tp |= credited
                        is_ignored |= matched & if_ignored
                        taken[target, lane] |= matched
                        won[best, lane] |= matched
                        undecided &= ~matched
                        if not falls_back:
                            first_tier = _tier(trait) + 1

                    if_counted: cython.int = -(~ignored_ranges >> area_index & 1)
                    tp[count, lane] = is_tp
                    fp[count, lane] = every & ~is_tp & ~is_ignored & if_counted
            contenders[count] = detection
            count += 1
            start = end
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mark_reached(
    overlaps: cython.const[cython.double][::1],
    iou_thresholds: cython.const[cython.double][::1],
    reached: cython.ushort[:, ::1],
) -> cython.void:
    """Fill `reached`, (P, words), with the thresholds that each overlap reaches."""
    word: cython.Py_ssize_t
    pair: cython.Py_ssize_t
    bit: cython.Py_ssize_t
    for word in range(reached.shape[1]):
        first: cython.Py_ssize_t = word * WORD
        n_bits: cython.Py_ssize_t = min(WORD, len(iou_thresholds) - first)
        for pair in range(len(overlaps)):
            bits: cython.int = 0
            for bit in range(n_bits):
                bits |= (overlaps[pair] >= iou_thresholds[first + bit]) << bit
            reached[pair, word] = bits


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _tier(trait: cython.int) -> cython.int:
    """Return 0 for an object of the first tier, and 1 for one of the second."""
    return trait & SECOND_TIER != 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _best_pair(
    start: cython.Py_ssize_t,
    end: cython.Py_ssize_t,
    first_tier: cython.int,
    undecided: cython.int,
    area_index: cython.Py_ssize_t,
    word: cython.Py_ssize_t,
    lane: cython.Py_ssize_t,
    pair_object: cython.const[cython.int][::1],
    overlaps: cython.const[cython.double][::1],
    reached: cython.ushort[:, ::1],
    traits: cython.const[cython.uchar][::1],
    ignored_in: cython.const[cython.ushort][::1],
    ignored_traits: cython.int,
    taken: cython.ushort[:, ::1],
    falls_back: cython.bint,
    last_wins: cython.bint,
) -> cython.Py_ssize_t:
    """Return which of a detection's pairs goes next, of those that can decide a threshold; or -1.

    That is the one that overlaps most, in the lowest tier from `first_tier` on.
    """
    best: cython.Py_ssize_t = -1
    best_tier: cython.int = 2  # past the last
    pair: cython.Py_ssize_t
    for pair in range(start, end):
        target: cython.Py_ssize_t = pair_object[pair]
        is_ignored: cython.int = (ignored_in[target] >> area_index) & 1
        trait: cython.int = traits[target] | (ignored_traits & -is_ignored)  # -1 has every bit set
        offered: cython.int = reached[pair, word] & undecided
        if falls_back and not trait & REUSABLE:
            offered &= ~taken[target, lane]
        tier: cython.int = _tier(trait)
        if not offered or not first_tier <= tier <= best_tier:
            continue
        if (
            tier < best_tier
            or overlaps[pair] > overlaps[best]
            or (overlaps[pair] == overlaps[best] and (target > pair_object[best]) == last_wins)
        ):
            best = pair
            best_tier = tier
    return best
