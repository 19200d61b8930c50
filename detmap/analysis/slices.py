"""The figures of slices: by object size, and of any images or objects that `members.py` has gathered."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Ints, defined, ratio
from detmap._base.records import Record
from detmap.analysis.members import BY_SIZE, Slicing
from detmap.engine.matching import Matches
from detmap.metrics import Evaluation
from detmap.metrics.counts import OutcomeCounts, tally
from detmap.metrics.documents import Figures, as_metrics
from detmap.metrics.operating import count_by_class
from detmap.metrics.ranked import Ranked, ranked_detections
from detmap.metrics.schema import Slice, Tally


def every(evaluation: Evaluation, slicings: Sequence[Slicing]) -> dict[str, list[Slice]]:
    """Return the slices by size, and those by some fields."""
    narrower = Narrower(evaluation)
    return {BY_SIZE: by_size(evaluation)} | {slicing.field: narrower.rows(slicing) for slicing in slicings}


def score(evaluation: Evaluation, slicing: Slicing) -> list[Slice]:
    """Return the figures of each slice by one field."""
    return Narrower(evaluation).rows(slicing)


def by_size(evaluation: Evaluation) -> list[Slice]:
    """Return a slice for each area range but the first, which holds all objects. There are none without sizes."""
    if not evaluation.aligned.sized:
        return []
    return [_size_slice(evaluation, area_index) for area_index in range(1, len(evaluation.protocol.area_ranges))]


def _size_slice(evaluation: Evaluation, area_index: int) -> Slice:
    """Return the slice of one area range."""
    protocol = evaluation.protocol
    is_tp, is_fp = evaluation.matches.ranking.outcomes(protocol.operating_index, area_index)
    reaches_score = evaluation.reaches_score[evaluation.ranked.row]
    tp = int(np.count_nonzero(is_tp & reaches_score))
    fp = int(np.count_nonzero(is_fp & reaches_score))
    n_objects = int(evaluation.object_counts[area_index].sum())
    metrics: dict[str, float | None] = {
        metric.measure: evaluation.metrics[metric.name]
        for metric in evaluation.aggregator.listed
        if metric.group == "size" and metric.index == area_index
    }
    totals = tally(tp=tp, fp=fp, fn=n_objects - tp)
    return _row(protocol.area_ranges[area_index].name, metrics, totals, len(evaluation.aligned.truth.images.keys))


def _row(name: str, metrics: Figures, totals: Tally, n_images: int) -> Slice:
    """Make the row of a slice whose false positives lie in so many images."""
    return Slice(
        name=name,
        objects=totals["TP"] + totals["FN"],
        metrics=as_metrics(metrics),
        TP=totals["TP"],
        FP=totals["FP"],
        FN=totals["FN"],
        precision=totals["precision"],
        recall=totals["recall"],
        F1=totals["F1"],
        accuracy=totals["accuracy"],
        FP_per_image=defined(ratio(totals["FP"], n_images)),
    )


class Part(Record, frozen=True, kw_only=True):
    """One slice of an evaluation.

    Attributes:
        evaluation: gives the slice's AP, metrics and resamples. Its own operating point is not the slice's.
        shown: the slice's detections that count at the operating point of the whole.
        images: its images, or None for a slice of objects, which spans all.
    """

    evaluation: Evaluation
    shown: Ranked
    images: Ints | None

    def counts_by_class(self) -> OutcomeCounts:
        """Count each class's outcomes at the operating point of the whole."""
        return count_by_class(self.evaluation.matches, self.shown)

    def to_row(self, name: str) -> Slice:
        """Return the slice's figures as a result holds them."""
        totals = self.counts_by_class().total()
        n_images = len(self.evaluation.aligned.truth.images.keys if self.images is None else self.images)
        row = _row(name, self.evaluation.metrics, totals, n_images)
        if self.images is not None:
            row["images"] = n_images
        return row


class Narrower:
    """Narrows one evaluation to any slice, without ranking or measuring anything again."""

    def __init__(self, evaluation: Evaluation) -> None:
        """Prepare to narrow."""
        self._whole = evaluation
        self._reaches_score = evaluation.reaches_score

    def rows(self, slicing: Slicing) -> list[Slice]:
        """Return the figures of each slice by one field."""
        return parallel.thread_map(lambda name: self.part(slicing, name).to_row(name), list(slicing.members), "slicing")

    def part(self, slicing: Slicing, name: str) -> Part:
        """Narrow the evaluation to one slice."""
        members = slicing.members[name]
        if slicing.of == "images":
            matches = self._on_images(members)
        else:
            is_member = np.zeros(len(self._whole.aligned.truth), np.bool_)
            is_member[members] = True
            matches = self._whole.matches.counting_only(is_member)
        return Part(
            evaluation=Evaluation(matches, self._whole.options),
            shown=ranked_detections(matches, self._reaches_score).without_ignored(),
            images=members if slicing.of == "images" else None,
        )

    def _on_images(self, images: Ints) -> Matches:
        """Return the ranking and the objects of some images, at a cost that goes with their number of detections.

        Rows keep their numbers. The pairs are left out, as no figure of a slice reads them.
        """
        whole = self._whole.matches
        places = np.sort(self._place_by_row.take(whole.by_image.of(images)))
        places = places[np.searchsorted(places, 0) :]
        order = whole.order.take(places)
        bounds = np.searchsorted(places, whole.ranking.bounds)

        contender = whole.ranking.contender.take(places)
        contending = np.flatnonzero(contender >= 0)
        kept = contender[contending]
        contender[contending] = np.arange(len(kept))

        lies_outside = np.ones(len(whole.aligned.truth), np.bool_)
        lies_outside[whole.objects.by_image.of(images)] = False
        objects = whole.objects.ignoring(lies_outside, len(whole.aligned.protocol.area_ranges))
        ranking = whole.ranking.replace(
            bounds=bounds,
            contender=contender,
            tp=whole.ranking.tp.take(kept, axis=0),
            fp=whole.ranking.fp.take(kept, axis=0),
            object_counts=objects.tally(whole.aligned),
        )
        return whole.replace(
            objects=objects,
            order=order,
            tied=np.diff(self._tie_by_place.take(places), prepend=-1) == 0,
            ranking=ranking,
            contenders=whole.contenders.take(kept),
            fp_ranges=whole.fp_ranges.take(kept),
            pair_pieces=[],
        )

    @cached_property
    def _place_by_row(self) -> Ints:
        """(N,) each detection's place in the ranking, or -1 if it takes no part."""
        order = self._whole.matches.order
        places = np.full(len(self._whole.aligned.detections), -1, np.int32)
        places[order] = np.arange(len(order), dtype=np.int32)
        return places

    @cached_property
    def _tie_by_place(self) -> Ints:
        """(M,) a number that the places with the same class and score share."""
        return np.cumsum(~self._whole.matches.tied, dtype=np.int32)
