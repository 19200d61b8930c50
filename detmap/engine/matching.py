"""Build the match table: what became of every detection and object, at every threshold and in every area range."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self, TypeVar

import numpy as np

from detmap._base import kernels, limits, parallel
from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.grouping import Groups
from detmap._base.records import Record
from detmap._base.wrappers.curves import word_count
from detmap._base.wrappers.matcher import MatchRules, match_pairs
from detmap.engine.align import Aligned
from detmap.engine.objects import Objects, describe_objects
from detmap.engine.pairs import Pairs, find_pairs, too_many_pairs
from detmap.engine.ranking import Ranker, Ranking
from detmap.engine.unranked import closest_pairs
from detmap.settings.protocols import Protocol

Value = TypeVar("Value")

HIGHEST_THRESHOLD = 1 - 1e-10  # as in pycocotools, so that rounding cannot keep equal shapes from matching at 1
ENOUGH_TASKS = 16  # to keep the cores of most machines busy to the end
MOST_ROWS_A_TASK = 3 * parallel.ROWS_A_TASK  # the boxes of more would leave the cache between the steps

_NEVER_FP = np.int32(~0xFFFF)  # the ``~ignored_ranges`` of a detection that every area range ignores
_IGNORED_TRAITS = {"after": kernels.SECOND_TIER, "alongside": kernels.REUSABLE}


class Matches(Record, frozen=True, kw_only=True):
    """Holds the one table that every figure is read from, for N detections of which M take part.

    Attributes:
        by_image: all detections by image, then falling score.
        tied_in_image: (N,) which places in `by_image` have the score of the one before.
        inverted: whether any detection has a negative width or height.
        rank: (N,) what a cap is compared with; OVER_CAP or DROPPED for a detection that takes no part.
        order: (M,) the other detections, by class, then falling score, then image, then input order.
        tied: (M,) which places in `order` have the class and score of the one before.
        ranking: the outcomes in that order.
        contenders: (C,) the detection in each row of the ranking's `tp` and `fp`.
        fp_ranges: (C,) ``~ignored_ranges`` of each contender by the protocol alone, which `Ranking` does not keep.
        pair_pieces: each contender beside each object that it could take, and (P, L) the thresholds at which
            such a pair is a match, lane by lane.
        may_be_fp: (N,) which detections are within the area and the region that count; None if all are.
    """

    aligned: Aligned
    objects: Objects
    by_image: Groups
    tied_in_image: Bools
    inverted: bool
    rank: Ints
    order: Ints
    tied: Bools
    ranking: Ranking
    contenders: Ints
    fp_ranges: Ints
    pair_pieces: list[tuple[Pairs, Ints]]
    may_be_fp: Bools | None = None

    def counting_only(self, chosen: Bools, *, may_be_fp: Bools | None = None) -> "Matches":
        """Return the table in which all but the (G,) chosen objects are ignored, as difficult ones are.

        If (N,) `may_be_fp` is given, any other detection is ignored where it is unmatched.
        """
        objects = self.objects.ignoring(~chosen, len(self.aligned.protocol.area_ranges))
        if may_be_fp is None:
            may_be_fp = self.may_be_fp
        elif self.may_be_fp is not None:
            may_be_fp = may_be_fp & self.may_be_fp
        # Without scores, the table holds only the closest pairs, and which those are depends on what counts.
        table = match(self.aligned, objects) if self.aligned.protocol.no_scores else self
        return table._decided_again(objects, may_be_fp)

    def _decided_again(self, objects: Objects, may_be_fp: Bools | None) -> Self:
        """Let the detections take their objects again, with the ranks and the pairs as they are."""
        fp_ranges = np.empty(len(self.aligned.detections), np.int32)  # the matcher reads only those of contenders
        fp_ranges[self.contenders] = self.fp_ranges
        contender = self.ranking.contender
        if may_be_fp is not None:
            fp_ranges[~may_be_fp] = _NEVER_FP
            contender = np.where((contender >= 0) | may_be_fp[self.order], contender, _NEVER_FP)
        assigner = _Assigner(self.aligned, objects, fp_ranges)

        def decide_again(pairs: Pairs) -> _Outcomes:
            return assigner.assign(pairs, most_detections=len(self.contenders))

        pieces = [pairs for pairs, _ in self.pair_pieces]
        outcomes = _Outcomes.join(parallel.thread_map(decide_again, pieces, "matching"))
        ranking = self.ranking.replace(
            contender=contender, tp=outcomes.tp, fp=outcomes.fp, object_counts=objects.tally(self.aligned)
        )
        return self.replace(objects=objects, ranking=ranking, pair_pieces=outcomes.pair_pieces, may_be_fp=may_be_fp)

    def pairs(self) -> tuple[Pairs, Ints]:
        """Return `pair_pieces` in one piece."""
        all_pairs = Pairs.join([pairs for pairs, _ in self.pair_pieces])
        all_won = np.concatenate([won for _, won in self.pair_pieces])
        return all_pairs, all_won

    def matched(self, iou_index: int, area_index: int = 0) -> Pairs:
        """Return the pairs that are matches at a threshold, those with ignored objects included."""
        lane, bit = self.ranking.locate(iou_index, area_index)
        return Pairs.join([pairs.take(np.flatnonzero(won[:, lane] & bit)) for pairs, won in self.pair_pieces])

    def images_with(self, chosen: Bools) -> Bools:
        """Tell which images have any of the chosen detections."""
        has_detections = np.diff(self.by_image.bounds) > 0
        starts = self.by_image.bounds[:-1][has_detections]
        has_chosen = np.zeros_like(has_detections)
        has_chosen[has_detections] = np.logical_or.reduceat(chosen[self.by_image.rows], starts)
        return has_chosen

    def each_neighbourhood(self, chosen: Bools, floor: float, function: Callable[[Pairs], Value]) -> list[Value]:
        """Pass on, a few images at a time, the pairs of some detections with objects of any class that count."""
        counted = self.objects.counted()
        bounds = self.by_image.bounds

        def pass_on(images: tuple[int, int]) -> Value:
            first, last = images
            rows = self.by_image.rows[bounds[first] : bounds[last]]
            pairs = find_pairs(self.aligned, self.objects, rows[chosen[rows]], floor, any_class=True)
            return function(pairs.take(np.flatnonzero(counted.take(pairs.object))))

        return parallel.thread_map(pass_on, parallel.split(bounds), "analysing")


def match(aligned: Aligned, objects: Objects | None = None, finder: Callable[[Ints], Pairs] | None = None) -> Matches:
    """Match every detection, on all cores. Images are independent, so the number of cores does not change the result.

    `finder` returns the pairs of some detections, where they are known already.
    """
    if objects is None:
        objects = describe_objects(aligned)
    ranker = Ranker(aligned)
    assigner = _Assigner(aligned, objects, ranker.ranks.contender)
    if finder is None:
        finder = partial(find_pairs, aligned, objects, floor=assigner.lowest_threshold)

    def match_images(images: tuple[int, int]) -> _Outcomes:
        # A few images go through all three steps while their boxes are in the cache.
        rows = ranker.rank_within_images(images)
        pairs = finder(rows)
        if aligned.protocol.no_scores:
            pairs = closest_pairs(pairs, objects, aligned.protocol)
        return assigner.assign(pairs, most_detections=len(rows))

    rows_before_image = ranker.by_image.bounds + objects.by_image.bounds
    image_ranges = parallel.split(rows_before_image, _rows_a_task(int(rows_before_image[-1])))
    outcomes = _Outcomes.join(parallel.thread_map(match_images, image_ranges, "matching"))
    order = ranker.rank_within_classes(outcomes.contenders)
    ranking = Ranking(
        bounds=order.bounds,
        contender=order.contender,
        tp=outcomes.tp,
        fp=outcomes.fp,
        object_counts=objects.tally(aligned),
        n_thresholds=len(aligned.protocol.iou),
    )
    return Matches(
        aligned=aligned,
        objects=objects,
        by_image=ranker.by_image,
        tied_in_image=ranker.tied_in_image,
        inverted=ranker.inverted,
        rank=ranker.ranks.rank,
        order=order.rows,
        tied=order.tied,
        ranking=ranking,
        contenders=outcomes.contenders,
        fp_ranges=outcomes.fp_ranges,
        pair_pieces=outcomes.pair_pieces,
    )


def _rows_a_task(n_rows: int) -> int:
    """Choose how many rows are matched at a time. Each task has some Python, for which the other threads may wait."""
    return min(max(n_rows // ENOUGH_TASKS, parallel.ROWS_A_TASK), MOST_ROWS_A_TASK)


class _Outcomes(Record, frozen=True, kw_only=True):
    """Holds what became of the contenders of some images. The fields are those of `Matches` and `Ranking`."""

    contenders: Ints
    fp_ranges: Ints
    tp: Ints
    fp: Ints
    pair_pieces: list[tuple[Pairs, Ints]]

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put the outcomes of several ranges of images end to end."""
        return cls(
            contenders=np.concatenate([part.contenders for part in parts]),
            fp_ranges=np.concatenate([part.fp_ranges for part in parts]),
            tp=np.concatenate([part.tp for part in parts]),
            fp=np.concatenate([part.fp for part in parts]),
            pair_pieces=[piece for part in parts for piece in part.pair_pieces],
        )


class _Assigner:
    """Lets detections take objects. Threads share one, each with images of its own."""

    def __init__(self, aligned: Aligned, objects: Objects, fp_ranges: Ints) -> None:
        """Start with every object free. `fp_ranges` is (N,) ``~ignored_ranges``, which the ranker may still fill."""
        protocol = aligned.protocol
        self._aligned = aligned
        self._objects = objects
        self._fp_ranges = fp_ranges
        self._rules = MatchRules(
            iou_thresholds=_thresholds_to_reach(protocol),
            ignored_traits=_IGNORED_TRAITS[protocol.flagged],
            falls_back=protocol.falls_back,
            last_wins=protocol.last_wins,
        )
        n_lanes = len(protocol.area_ranges) * word_count(len(protocol.iou))
        self._taken = np.zeros((len(aligned.truth), n_lanes), np.uint16)
        self._pair_counts: list[int] = []  # a list, since threads can append to one without a lock

    @property
    def lowest_threshold(self) -> float:
        """The overlap below which a pair is no match at any threshold."""
        return float(self._rules.iou_thresholds.min())

    def assign(self, pairs: Pairs, *, most_detections: int) -> _Outcomes:
        """Decide the pairs of some ranked detections, which must be all those of their images."""
        self._pair_counts.append(len(pairs.detection))
        if sum(self._pair_counts) > limits.OVERLAPPING_PAIRS:
            raise too_many_pairs(self._aligned)
        assignment = match_pairs(
            pair_detection=pairs.detection,
            pair_object=pairs.object,
            overlaps=pairs.overlap,
            most_detections=most_detections,
            scores=self._aligned.detections.scores,
            contender=self._fp_ranges,
            traits=self._objects.traits,
            ignored_in=self._objects.ignored_in,
            rules=self._rules,
            taken=self._taken,
        )
        return _Outcomes(
            contenders=assignment.contenders,
            fp_ranges=self._fp_ranges.take(assignment.contenders),
            tp=assignment.tp,
            fp=assignment.fp,
            pair_pieces=[(pairs, assignment.won)],
        )


def _thresholds_to_reach(protocol: Protocol) -> Floats:
    """Return the protocol's thresholds such that an overlap matches if it is at least as large."""
    precision = np.float32 if protocol.single_precision else np.float64
    thresholds = np.array(protocol.iou, precision).astype(np.float64)
    if protocol.strict:
        return np.nextafter(thresholds, np.inf)
    return np.minimum(thresholds, HIGHEST_THRESHOLD)
