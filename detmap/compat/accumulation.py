"""Compute the arrays of ``COCOeval.eval``, from the match table or from the dicts of ``evalImgs``."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Bools, Floats, Ints, offsets, spans
from detmap._base.grouping import Groups, look_up, sort_within
from detmap._base.records import Record
from detmap.compat.interfaces import CocoDict, EvalParams, evaluated_classes
from detmap.engine import curves
from detmap.engine.matching import Matches
from detmap.engine.ranking import Ranking
from detmap.settings.protocols import INTERPOLATIONS

UNDEFINED = -1  # pycocotools' figure for a class with no objects


class Ranked(Record, frozen=True, kw_only=True):
    """Holds a ranking with what pycocotools reads beside it.

    Attributes:
        rank: (M,) each detection's place among those of its image and class.
        rows: (M,) each detection's place in `scores`.
        scores: (N,) unranked, since only those at which a curve can rise are read.
    """

    ranking: Ranking
    rank: Ints
    rows: Ints
    scores: Floats


def rank_matches(matches: Matches) -> Ranked:
    """Take the ranking from the match table."""
    return Ranked(
        ranking=matches.ranking,
        rank=look_up(matches.rank, matches.order),
        rows=matches.order,
        scores=matches.aligned.detections.scores,
    )


def rank_dicts(entries: Sequence[CocoDict | None], *, evaluated: EvalParams, wanted: EvalParams) -> Ranked:
    """Rank the dicts of ``evalImgs``. Each class in each area range becomes a class of its own, in a single range."""
    lists = _chosen_entries(entries, evaluated=evaluated, wanted=wanted)
    list_bounds = offsets([len(one_list) for one_list in lists])
    chosen = [entry for one_list in lists for entry in one_list]
    lengths = np.array([len(entry["dtScores"]) for entry in chosen], np.int64)
    scores = np.array([score for entry in chosen for score in entry["dtScores"]], np.float64)
    by_list = Groups(rows=np.arange(len(scores), dtype=np.int32), bounds=offsets(lengths)[list_bounds])
    sort_within(by_list, scores, falling=True)

    with_detections = [entry for entry, length in zip(chosen, lengths.tolist()) if length]
    matched = _flags(with_detections, "dtMatches", len(wanted.iouThrs))[by_list.rows]
    counted = ~_flags(with_detections, "dtIgnore", len(wanted.iouThrs))[by_list.rows]
    n_objects = [len(entry["gtIgnore"]) - int(np.count_nonzero(entry["gtIgnore"])) for entry in chosen]
    ranking = Ranking.of_outcomes(
        bounds=by_list.bounds,
        is_tp=matched & counted,
        is_fp=~matched & counted,
        object_counts=np.diff(offsets(n_objects)[list_bounds]),
    )
    rank = spans(np.zeros_like(lengths), lengths)
    return Ranked(ranking=ranking, rank=rank[by_list.rows], rows=by_list.rows, scores=scores)


def _chosen_entries(
    entries: Sequence[CocoDict | None], *, evaluated: EvalParams, wanted: EvalParams
) -> list[list[CocoDict]]:
    """List the dicts of each area range and class. As in pycocotools, a subset is picked by position, not by id."""
    labels = _positions_of_known(wanted.catIds, evaluated_classes(evaluated))
    images = _positions_of_known(wanted.imgIds, evaluated.imgIds)
    ranges = _positions_of_known(map(tuple, wanted.areaRng), map(tuple, evaluated.areaRng))
    n_classes = len(wanted.catIds)
    lists: list[list[CocoDict]] = [[] for _ in range(len(wanted.areaRng) * n_classes)]
    for range_place, area_index in enumerate(ranges):
        for class_place, label in enumerate(labels):
            first = (label * len(evaluated.areaRng) + area_index) * len(evaluated.imgIds)
            of_images = [entries[first + image] for image in images]
            lists[range_place * n_classes + class_place] = [entry for entry in of_images if entry is not None]
    return lists


def _positions_of_known(wanted: Iterable[Hashable], known: Iterable[Hashable]) -> list[int]:
    """Return the positions, among the wanted keys, of those that are known."""
    known_keys = set(known)
    return [position for position, key in enumerate(wanted) if key in known_keys]


def _flags(entries: list[CocoDict], key: str, n_thresholds: int) -> Bools:
    """Join the dicts' (T, detections) arrays under a key into (M, T) flags."""
    parts = [np.zeros((n_thresholds, 0)), *(entry[key] for entry in entries)]
    joined: Bools = np.concatenate(parts, axis=1, dtype=np.bool_, casting="unsafe")
    return joined.T


def eval_arrays(ranked: Ranked, params: EvalParams, caps: list[int]) -> dict[str, Floats]:
    """Return ``precision`` and ``scores`` as (T, R, K, A, caps), and ``recall`` as (T, K, A, caps).

    `caps` are those of ``params.maxDets`` that were evaluated. They fill the first places of the last axis.
    """
    # The engine's order of axes, in which each cap has a contiguous block to fill.
    shape = (len(params.maxDets), len(params.areaRng), len(params.catIds), ranked.ranking.n_thresholds)
    precision = np.zeros((*shape, len(params.recThrs)))
    scores = np.zeros(precision.shape)
    recall = np.empty(shape)

    def fill(cap_index: int) -> None:
        ranking, rows = _within_cap(ranked, caps[cap_index])
        _fill_curves(
            ranking,
            partial(_scores_at, rows=rows, scores=ranked.scores),
            recall_points=params.recThrs,
            precision=precision[cap_index],
            scores=scores[cap_index],
            recall=recall[cap_index],
        )

    parallel.thread_map(fill, range(len(caps))[::-1])  # the highest cap takes longest, so it starts first
    for values in (precision, scores, recall):
        values[len(caps) :] = UNDEFINED
    return {
        "precision": precision.transpose(3, 4, 2, 1, 0),
        "recall": recall.transpose(3, 2, 1, 0),
        "scores": scores.transpose(3, 4, 2, 1, 0),
    }


def _within_cap(ranked: Ranked, cap: int) -> tuple[Ranking, Ints]:
    """Return the ranking and the rows of the detections under a cap."""
    kept = ranked.rank < cap
    if kept.all():
        return ranked.ranking, ranked.rows
    return ranked.ranking.only(kept), ranked.rows[kept]


def _scores_at(places: Ints, *, rows: Ints, scores: Floats) -> Floats:
    """Return the scores at some places of a ranking. The gaps between segments of steps may hold any place."""
    return scores.take(rows.take(places, mode="clip"))


def _fill_curves(
    ranking: Ranking,
    scores_at: Callable[[Ints], Floats],
    *,
    recall_points: Floats,
    precision: Floats,
    scores: Floats,
    recall: Floats,
) -> None:
    """Fill `precision`, zeros, and `scores`, both (A, K, T, R), and `recall`, (A, K, T)."""
    interpolation = INTERPOLATIONS["101-point"].replace(points=tuple(map(float, recall_points)))
    steps = curves.condense(ranking)
    table = curves.trace(steps, ranking.object_counts, ranking.n_thresholds, interpolation, sampled=precision)
    recall[:] = table.recall.reshape(recall.shape)

    # The steps -1 and -2 mean "no step". They wrap around to the two zeros at the end, which is pycocotools' score.
    step_scores = np.zeros(len(steps.place) + 2)
    if len(ranking.contender):
        step_scores[:-2] = scores_at(steps.place)
    by_curve = scores.reshape(*table.recall.shape, len(recall_points))
    step_scores.take(table.step.reshape(by_curve.shape), out=by_curve, mode="wrap")

    # A recall of 0 is reached by a class's best detection, whatever became of it.
    has_detections = np.diff(ranking.bounds) > 0
    best_scores = np.zeros(len(has_detections))
    best_scores[has_detections] = scores_at(ranking.bounds[:-1][has_detections])
    by_curve[..., np.asarray(recall_points) <= 0] = best_scores[:, None, None]

    has_no_objects = ranking.object_counts.reshape(recall.shape[:2]) == 0
    for values in (precision, scores, recall):
        values[has_no_objects] = UNDEFINED
