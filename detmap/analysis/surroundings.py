"""The objects that lie around false positives. This is all the geometry that the kinds of error need."""

import numpy as np

from detmap._base.arrays import Bools
from detmap._base.records import Record
from detmap.engine.pairs import Pairs
from detmap.metrics import Evaluation

BACKGROUND_IOU = 0.1  # TIDE's: a detection that overlaps nothing by more is on the background


class Surroundings(Record, frozen=True, kw_only=True):
    """What lies around some false positives. Only objects that count are looked at, and only if they are near.

    Attributes:
        is_fp: (N,) which detections were surveyed.
        own: each one's pair with the object of its own class that it overlaps most, if there is any.
        other: likewise among the objects of the other classes.
        close: all their pairs that reach the operating IoU, by image and falling score.
    """

    is_fp: Bools
    own: Pairs
    other: Pairs
    close: Pairs


def survey(evaluation: Evaluation, is_fp: Bools) -> Surroundings:
    """Find what lies around the (N,) marked false positives."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    iou_threshold = evaluation.operating_iou

    def look_around(pairs: Pairs) -> tuple[Pairs, Pairs, Pairs]:
        """Keep what matters of the pairs of a few images."""
        is_own_class = detections.label.take(pairs.detection) == truth.label.take(pairs.object)
        own = _closest(pairs.take(np.flatnonzero(is_own_class)))
        other = _closest(pairs.take(np.flatnonzero(~is_own_class)))
        return own, other, pairs.take(np.flatnonzero(pairs.overlap >= iou_threshold))

    parts = evaluation.matches.each_neighbourhood(is_fp, min(BACKGROUND_IOU, iou_threshold), look_around)
    own, other, close = map(Pairs.join, zip(*parts))
    return Surroundings(is_fp=is_fp, own=own, other=other, close=close)


def _closest(pairs: Pairs) -> Pairs:
    """Keep each detection's pair with the object that it overlaps most, and of equal ones the first."""
    starts = np.flatnonzero(np.diff(pairs.detection, prepend=-1))
    most = np.maximum.reduceat(pairs.overlap, starts)
    is_best = pairs.overlap == most.repeat(np.diff(starts, append=len(pairs.overlap)))
    candidates = np.where(is_best, pairs.object, np.iinfo(pairs.object.dtype).max)
    return Pairs(detection=pairs.detection.take(starts), object=np.minimum.reduceat(candidates, starts), overlap=most)
