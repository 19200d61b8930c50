"""Share one budget of false positives among the classes."""

import heapq
from collections.abc import Mapping

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record


class Ladder(Record, frozen=True, kw_only=True):
    """The R thresholds that one class may take, falling. Each has more true positives than the one before.

    Attributes:
        score: (R,) the thresholds.
        tp: (R,) the true positives at each.
        fp: (R,) the false positives at each.
    """

    score: Floats
    tp: Ints
    fp: Ints


def share_budget(ladders: Mapping[int, Ladder], budget: int) -> dict[int, float]:
    """Choose each class's threshold, by label, so that all together have at most `budget` false positives.

    Every class starts at its highest threshold, and those must fit. The class that gains the most true positives for
    each false positive then lowers its threshold, until none can afford to.
    """
    rungs = dict.fromkeys(ladders, 0)
    left = budget - sum(int(ladder.fp[0]) for ladder in ladders.values())
    steps: list[tuple[float, int, int]] = []  # a heap of each class's best step: its negated gain, label and rung

    def offer_step(label: int) -> None:
        """Add the best step that a class can afford, if there is one."""
        ladder = ladders[label]
        rung = rungs[label]
        end = int(np.searchsorted(ladder.fp, ladder.fp[rung] + left, side="right"))
        more_tp = ladder.tp[rung + 1 : end] - ladder.tp[rung]
        more_fp = ladder.fp[rung + 1 : end] - ladder.fp[rung]
        if len(more_tp):
            with np.errstate(divide="ignore"):  # a step that costs nothing comes first
                gain = more_tp / more_fp
            furthest_best = int(np.flatnonzero(gain == gain.max())[-1])
            heapq.heappush(steps, (-float(gain[furthest_best]), label, rung + 1 + furthest_best))

    for label in ladders:
        offer_step(label)
    while steps:
        _, label, rung = heapq.heappop(steps)
        cost = int(ladders[label].fp[rung] - ladders[label].fp[rungs[label]])
        if cost <= left:  # other classes may have spent since it was offered
            left -= cost
            rungs[label] = rung
        offer_step(label)
    return {label: float(ladders[label].score[rung]) for label, rung in rungs.items()}
