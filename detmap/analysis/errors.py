"""The six kinds of error of TIDE (Bolya et al., 2020), and which of them each detection and object is."""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.analysis.surroundings import BACKGROUND_IOU, Surroundings
from detmap.engine.pairs import Pairs
from detmap.metrics import Evaluation
from detmap.metrics.schema import ErrorKind

NAMES: tuple[ErrorKind, ...] = ("classification", "localization", "both", "duplicate", "background", "missed")
CLASSIFICATION, LOCALIZATION, BOTH, DUPLICATE, BACKGROUND, MISSED = range(len(NAMES))
NONE = -1  # no error, or no object


class Kinds(Record, frozen=True, kw_only=True):
    """What is wrong with each of N detections and G objects, whatever the score. A kind is a position in `NAMES`.

    Attributes:
        kind: (N,) a false positive's kind of error; else NONE.
        nearest: (N,) the object that the error is about; else NONE.
        overlap: (N,) the overlap with that object.
        object_kind: (G,) for an object that nothing hits, the kind of its fixable detection, or MISSED if it has
            none. For any other object, NONE.
        fixable: the detections that a better class or fit would turn into true positives, one at most for an object.
    """

    kind: Ints
    nearest: Ints
    overlap: Floats
    object_kind: Ints
    fixable: Ints


def classify(evaluation: Evaluation, surroundings: Surroundings) -> Kinds:
    """Find the kind of error of every false positive and false negative, given the surroundings at all scores."""
    detections = evaluation.aligned.detections
    iou_threshold = evaluation.operating_iou
    own = surroundings.own
    other = surroundings.other

    # A false positive that is near no object is in no pair, and keeps these values.
    kind = np.where(surroundings.is_fp, np.int8(BACKGROUND), np.int8(NONE))
    nearest = np.full(len(detections), NONE, np.int32)
    overlap = np.zeros(len(detections))

    def decide(verdict: int, about: Pairs, fits: Bools) -> None:
        """Give a kind to those detections that a rule fits, with the object that the error is about."""
        chosen = about.take(np.flatnonzero(fits))
        kind[chosen.detection] = verdict
        nearest[chosen.detection] = chosen.object
        overlap[chosen.detection] = chosen.overlap

    # TIDE's rules from the last to the first, so that the first that fits stays.
    decide(BOTH, other, other.overlap > BACKGROUND_IOU)
    decide(DUPLICATE, own, own.overlap >= iou_threshold)  # a better detection took the object
    decide(CLASSIFICATION, other, other.overlap >= iou_threshold)
    decide(LOCALIZATION, own, (own.overlap > 0) & (own.overlap <= iou_threshold))

    is_fn = evaluation.false_negatives()
    fixable = _find_fixable(kind=kind, nearest=nearest, scores=detections.scores, is_fn=is_fn)
    object_kind = np.where(is_fn, np.int8(MISSED), np.int8(NONE))
    object_kind[nearest[fixable]] = kind[fixable]
    return Kinds(kind=kind, nearest=nearest, overlap=overlap, object_kind=object_kind, fixable=fixable)


def _find_fixable(*, kind: Ints, nearest: Ints, scores: Floats, is_fn: Bools) -> Ints:
    """Find, for each object that nothing hits, the best scored detection that only has the wrong class or fit."""
    rows = np.flatnonzero((kind == CLASSIFICATION) | (kind == LOCALIZATION))
    rows = rows[is_fn[nearest[rows]]]
    rows = rows[np.lexsort((-scores[rows], nearest[rows]))]
    is_first_of_object = np.diff(nearest[rows], prepend=-1) != 0
    fixable: Ints = rows[is_first_of_object]
    return fixable
