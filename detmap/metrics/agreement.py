"""How far a model agrees with the original whose confident detections are the objects, in boxes and in scores."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data import TruthRows
from detmap.engine.align import Aligned
from detmap.engine.matching import match
from detmap.engine.narrowing import apply_narrowing
from detmap.engine.pairs import Pairs
from detmap.metrics.schema import Agreement


def measure_agreement(aligned: Aligned, *, n_objects: int) -> Agreement:
    """Pair the two models' detections at the operating IoU, and compare the pairs.

    The pairs are those of AP, but with no cap: it applies to one side only, so equal models would seem to differ.
    `n_objects` is how many of the original's detections count.
    """
    truth_score = aligned.protocol.truth_score
    assert truth_score is not None and aligned.truth.scores is not None and aligned.unsure is not None
    scores = aligned.detections.scores
    pairs, left_over = _pair_up(aligned, aligned.truth, np.arange(len(scores)))
    differences = scores[pairs.detection] - aligned.truth.scores[pairs.object]

    newly_confident = left_over[scores[left_over] >= truth_score]
    risen, appeared = _pair_up(aligned, aligned.unsure, newly_confident)
    n_fallen = int(np.count_nonzero(scores[pairs.detection] < truth_score))
    n_risen = len(risen.detection)
    return Agreement(
        pairs=len(differences),
        mean_iou=_mean(pairs.overlap),
        mean_score_difference=_mean(differences),
        mean_absolute_score_difference=_mean(np.abs(differences)),
        largest_score_difference=float(np.abs(differences).max()) if len(differences) else None,
        crossed=n_fallen + n_risen,
        fell_below=n_fallen,
        rose_above=n_risen,
        vanished=n_objects - len(pairs.object),
        appeared=len(appeared),
    )


def _pair_up(aligned: Aligned, objects: TruthRows, rows: Ints) -> tuple[Pairs, Ints]:
    """Match some rows of the detections with objects. Return the true positives, and the rows of the false ones."""
    protocol = aligned.protocol
    protocol = protocol.replace(
        iou=(protocol.iou[protocol.operating_index],), max_detections=(), area_ranges=protocol.area_ranges[:1]
    )
    matches = match(aligned.replace(truth=objects, detections=aligned.detections.take(rows), protocol=protocol))
    matches = apply_narrowing(matches)
    pairs = matches.matched(iou_index=0)
    pairs = pairs.take(np.flatnonzero(matches.objects.counted()[pairs.object]))
    _, is_fp = matches.ranking.outcomes(iou_index=0)
    return pairs.replace(detection=rows[pairs.detection]), rows[np.sort(matches.order[is_fp])]


def _mean(values: Floats) -> float | None:
    """Average some values, if there are any."""
    return float(values.mean()) if len(values) else None
