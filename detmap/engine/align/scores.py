"""Prepare aligned sides whose scores are not where they usually are: on the first side, or on neither."""

from typing import TYPE_CHECKING

import numpy as np

from detmap._base.arrays import Array
from detmap.data import Side, TruthRows
from detmap.data.shapes import flatten_rows
from detmap.data.sides import STAND_IN_SCORE
from detmap.errors import InputError, Notice, count

if TYPE_CHECKING:
    from detmap.engine.align.aligned import Aligned


def with_confident_objects(aligned: "Aligned", truth_score: float) -> "Aligned":
    """Keep as objects those of the original model's detections that reach `truth_score`, and set the others aside."""
    original = aligned.truth
    is_confident = _scores_of(original) >= truth_score
    if not is_confident.any() and not original.source.partial:
        raise InputError(
            f"{original.source.name}: none of its detections is scored {truth_score:g} or more, so there are no "
            f"objects. The highest score is {_scores_of(original).max():g}. Lower --truth-score."
        )
    as_joined = aligned.joined.truth
    as_joined = as_joined.take(np.flatnonzero(_scores_of(as_joined) >= truth_score))
    return aligned.replace(
        truth=original.take(np.flatnonzero(is_confident)),
        unsure=original.take(np.flatnonzero(~is_confident)),
        joined=aligned.joined.replace(truth=as_joined),
    )


def without_ranking(aligned: "Aligned") -> "Aligned":
    """Give all detections one score, and put both sides in an order that their files play no part in."""
    detections = aligned.detections
    if len(detections) and np.ptp(detections.scores) > 0:
        message = (
            f"{detections.source.name}: it has scores, which --no-scores leaves unused, so all of its "
            f"{count(len(detections), 'detection')} count. To count only the confident ones, use --score instead."
        )
        detections = detections.with_notices(Notice("scores-unused", message))
    detections = detections.replace(scores=np.full(len(detections), STAND_IN_SCORE))
    return aligned.replace(truth=_by_content(aligned.truth), detections=_by_content(detections))


def _scores_of(original: TruthRows) -> Array:
    """Return the scores of objects that were a model's detections."""
    assert original.scores is not None, "--truth-score reads the first side with its scores"
    return original.scores


def _by_content(rows: Side) -> Side:
    """Sort rows by image, then by their boxes from the left, and then by whatever else tells them apart."""
    keys: list[Array] = [rows.image, *rows.boxes.T, rows.label, rows.area_of()]
    if isinstance(rows, TruthRows):
        keys.append(rows.flags)
    for shapes in rows.shapes:
        if shapes.coordinates is not None:
            keys += list(flatten_rows(shapes.coordinates).T)
    return rows.take(np.lexsort(keys[::-1]))
