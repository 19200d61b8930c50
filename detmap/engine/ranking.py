"""Rank the detections by score: within each image for the matcher, and then within each class for the curves."""

from typing import Self

import numpy as np

from detmap._base import kernels, parallel
from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.grouping import Groups, group, look_up, sort_within
from detmap._base.kernels import WORD
from detmap._base.records import Record
from detmap._base.wrappers.curves import word_count
from detmap._base.wrappers.pairs import ClassStatus, RankRules, Ranks, rank_detections
from detmap._base.wrappers.sorting import sort_some_groups
from detmap.engine.align import Aligned
from detmap.engine.objects import group_by_image
from detmap.engine.pairs import boxes_of

# Large classes are cut into bands of scores, so that every core has some to sort, and a sort needs little memory.
MOST_BANDS = 8
MOST_BUCKETS = 512  # of a class and a band: filing rows into more is slow
LARGEST_CLASS = 0.2  # of the detections, or more: people make up a third of COCO's
SCORE_SAMPLES = 256  # enough to make those bands about equal

_CAP_SCOPES = {"image and class": kernels.IN_IMAGE_AND_CLASS, "image": kernels.IN_IMAGE, "class": kernels.IN_CLASS}
_DROPS = {"nothing": kernels.NOTHING, "no area": kernels.NO_AREA, "no extent": kernels.NO_EXTENT}


class Ranking(Record, frozen=True, kw_only=True):
    """Holds M detections by class and falling score, with their outcomes at T thresholds in A area ranges.

    A threshold is a bit in a *word* of 16, and each of the L *lanes* is one word of one area range. Only the
    C *contenders*, the detections that overlap an object enough, have outcomes that depend on the threshold.

    Attributes:
        bounds: (K + 1,) where each class starts.
        contender: (M,) int32, a row of `tp` and `fp`. Any other detection has ``~ignored_ranges``, which is
            negative, and has a bit set for each area range in which the detection is a false positive.
        tp: (C, L) uint16, the thresholds at which a contender is a true positive.
        fp: (C, L) uint16, those at which it is a false one. At the others it is ignored.
        object_counts: (A, K) how many objects count.
    """

    bounds: Ints
    contender: Ints
    tp: Ints
    fp: Ints
    object_counts: Ints
    n_thresholds: int

    @classmethod
    def of_outcomes(cls, *, bounds: Ints, is_tp: Bools, is_fp: Bools, object_counts: Ints) -> Self:
        """Build the ranking of one area range from (M, T) outcomes and (K,) counts of objects."""
        n_ranked, n_thresholds = is_tp.shape
        return cls(
            bounds=bounds,
            contender=np.arange(n_ranked, dtype=np.int32),
            tp=_pack_words(is_tp),
            fp=_pack_words(is_fp),
            object_counts=np.array([object_counts], np.int64),
            n_thresholds=n_thresholds,
        )

    @property
    def words(self) -> int:
        """The number of words, and so of lanes, in each area range."""
        return word_count(self.n_thresholds)

    def locate(self, iou_index: int, area_index: int = 0) -> tuple[int, int]:
        """Return the lane of a threshold in an area range, and the mask of its bit."""
        word, bit = divmod(iou_index, WORD)
        return area_index * self.words + word, 1 << bit

    def outcomes(self, iou_index: int, area_index: int = 0, part: slice | Ints = slice(None)) -> tuple[Bools, Bools]:
        """Tell which of the ranked detections, or of a part of them, are true positives and which are false ones."""
        lane, bit = self.locate(iou_index, area_index)
        contender = self.contender[part]
        is_tp = np.zeros(len(contender), np.bool_)
        is_fp = contender & (1 << area_index) != 0
        contending = np.flatnonzero(contender >= 0)
        rows = contender[contending]
        is_tp[contending] = self.tp[rows, lane] & bit
        is_fp[contending] = self.fp[rows, lane] & bit
        return is_tp, is_fp

    def only(self, keep: Bools) -> Self:
        """Return the ranking of some of the detections."""
        places = np.flatnonzero(keep)
        return self.replace(bounds=np.searchsorted(places, self.bounds), contender=self.contender[places])


class ClassOrder(Record, frozen=True, kw_only=True):
    """Holds the M detections that take part, by class, then falling score, then image, then input order.

    Attributes:
        rows: (M,) their rows.
        bounds: (K + 1,) where each class starts.
        tied: (M,) which have the class and score of the one before.
        contender: (M,) as in `Ranking`.
    """

    rows: Ints
    bounds: Ints
    tied: Bools
    contender: Ints


class Ranker:
    """Ranks the detections within their images, a range of images at a time, and at the end within their classes.

    Attributes:
        by_image: all detections by image, and by falling score in the images that have been ranked.
        tied_in_image: (N,) which places in `by_image` have the score of the one before.
        ranks: the columns that `rank_within_images` fills.
        inverted: whether any detection so far has a negative width or height.
    """

    def __init__(self, aligned: Aligned) -> None:
        """Group the detections by image."""
        self._detections = aligned.detections
        self._rules = _rank_rules(aligned)
        self.by_image = group_by_image(aligned, self._detections)
        self.tied_in_image = np.zeros(len(self._detections), np.bool_)
        self.ranks = Ranks.allocate(len(self._detections))
        self.inverted = False
        if self._rules.cap_scope == kernels.IN_CLASS:
            self._rank_for_class_cap()

    def _rank_for_class_cap(self) -> None:
        """Give each detection its place in its class, which no range of images can tell by itself."""
        rows = self.by_image.rows
        by_class = group(self._detections.label[rows], len(self._detections.classes.keys), rows)
        sort_within(by_class, self._detections.scores, falling=True)
        self.ranks.rank[by_class.rows] = by_class.places()

    def rank_within_images(self, images: tuple[int, int]) -> Ints:
        """Apply the cap to a range of images, and return the detections that take part, by image and falling score."""
        sort_some_groups(
            images,
            rows=self.by_image.rows,
            bounds=self.by_image.bounds,
            values=self._detections.scores,
            falling=True,
            tied=self.tied_in_image,
        )
        rows, inverted = rank_detections(
            images=images,
            detections=boxes_of(self._detections),
            by_image=self.by_image,
            scores=self._detections.scores,
            areas=self._detections.areas,
            rules=self._rules,
            out=self.ranks,
        )
        if inverted:
            self.inverted = True
        return rows

    def rank_within_classes(self, contenders: Ints) -> ClassOrder:
        """Order the detections that take part by class and score, and number the contenders among them.

        This comes last, and only once: it writes over the sort buckets.
        """
        n_bands = len(self._rules.score_cuts) + 1
        n_buckets = self._rules.n_classes * n_bands
        with_rest = group(self.ranks.sort_bucket, n_buckets + 1, self.by_image.rows)  # the rest takes no part
        buckets = Groups(rows=with_rest.rows[: with_rest.bounds[n_buckets]], bounds=with_rest.bounds[:-1])
        tied = sort_within(buckets, self._detections.scores, falling=True)
        self.ranks.contender.put(contenders, np.arange(len(contenders), dtype=np.int32))
        return ClassOrder(
            rows=buckets.rows,
            bounds=np.ascontiguousarray(buckets.bounds[::n_bands]),
            tied=tied,
            contender=look_up(self.ranks.contender, buckets.rows, out=self.ranks.sort_bucket),
        )


def _rank_rules(aligned: Aligned) -> RankRules:
    """Put the protocol's caps, drops and area ranges as the kernel takes them."""
    protocol = aligned.protocol
    n_classes = len(aligned.truth.classes.keys)
    return RankRules(
        n_classes=n_classes,
        drops=_DROPS[protocol.drops],
        cap=protocol.max_detections[-1] if protocol.max_detections else len(aligned.detections),
        cap_scope=_CAP_SCOPES[protocol.cap_scope],
        class_status=_class_status(aligned),
        area_ranges=np.array([(ends.low, ends.high) for ends in protocol.area_ranges], np.float64),
        score_cuts=_score_cuts(aligned.detections.scores, n_classes),
    )


def _class_status(aligned: Aligned) -> ClassStatus:
    """Collect what a federated benchmark knows of each image. A class with an object in it is verified there."""
    if not aligned.protocol.federated:
        return ClassStatus(bounds=np.empty(0, np.int64), entries=np.empty((0, 2), np.int32))
    truth = aligned.truth
    table = np.column_stack([truth.image, truth.label, np.full(len(truth), kernels.VERIFIED)])  # image, class, status
    if truth.image_labels is not None:
        table = np.vstack([table, truth.image_labels])
    table = table.astype(np.int32)
    by_image = group(table[:, 0].copy(), len(truth.images.keys))
    return ClassStatus(bounds=by_image.bounds, entries=np.ascontiguousarray(table[by_image.rows, 1:]))


def _score_cuts(scores: Floats, n_classes: int) -> Floats:
    """Choose the scores that cut large classes into bands of about equal size."""
    n_classes = max(n_classes, 1)
    most_in_class = int(len(scores) * max(LARGEST_CLASS, 1 / n_classes))
    n_bands = min(MOST_BANDS, MOST_BUCKETS // n_classes, most_in_class // parallel.ROWS_A_TASK)
    if n_bands <= 1:
        return np.empty(0)
    stride = (len(scores) // SCORE_SAMPLES) | 1  # odd, or it could hit the same rank in every image
    sample = np.sort(scores[::stride])
    band_size = SCORE_SAMPLES // n_bands
    return sample[band_size : n_bands * band_size : band_size].copy()


def _pack_words(flags: Bools) -> Ints:
    """Pack (M, T) flags into (M, words) uint16, with the first threshold in the lowest bit."""
    n_rows, n_thresholds = flags.shape
    filled = np.packbits(flags, axis=1, bitorder="little")
    padded = np.zeros((n_rows, 2 * word_count(n_thresholds)), np.uint8)
    padded[:, : filled.shape[1]] = filled
    return padded.view("<u2").astype(np.uint16)
