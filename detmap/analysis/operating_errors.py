"""The kind of each false positive and false negative at the operating point. docs/explain.md states the rules.

They look at one image at a time. A detection below the score threshold only tells `low_score` from `missed`.
`survey` does the geometry, which no score threshold changes, and `settle` applies one. The viewer's ledger.js repeats
`settle` and the choice of mix-ups, so a change to those rules goes there too.
"""

import typing

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap._base.records import Record
from detmap.analysis.errors import BACKGROUND_IOU, NONE, closest
from detmap.engine.pairs import Pairs
from detmap.metrics import Evaluation
from detmap.metrics.schema import OperatingErrorCount, OperatingErrorKind, OperatingErrors

NAMES: tuple[OperatingErrorKind, ...] = typing.get_args(OperatingErrorKind)
CLASSIFICATION, DUPLICATE, LOCALIZATION, BOTH, BACKGROUND, LOW_SCORE, MISSED = range(len(NAMES))


class OperatingKinds(Record, frozen=True, kw_only=True):
    """What is wrong with each of N detections and G objects at the operating point. A kind is a position in `NAMES`.

    Attributes:
        of_detection: (N,) a false positive's kind of error; else NONE.
        of_object: (G,) a false negative's kind of error; else NONE.
    """

    of_detection: Ints
    of_object: Ints

    def counts(self) -> OperatingErrors:
        """Count the false positives and the false negatives of each kind."""
        fp = np.bincount(self.of_detection[self.of_detection != NONE], minlength=len(NAMES))
        fn = np.bincount(self.of_object[self.of_object != NONE], minlength=len(NAMES))
        return {name: OperatingErrorCount(FP=int(fp[kind]), FN=int(fn[kind])) for kind, name in enumerate(NAMES)}


class Surroundings(Record, frozen=True, kw_only=True):
    """What lies around some false positives among N detections. Only objects that count are looked at.

    Attributes:
        kind: (N,) LOCALIZATION, BOTH or BACKGROUND, which holds unless one of its `close` pairs decides; else NONE.
        loose_target: (N,) the object of its own class that it overlaps most; else NONE.
        close: their pairs that reach the operating IoU, by image and falling score.
    """

    kind: Ints
    loose_target: Ints
    close: Pairs


def survey(evaluation: Evaluation, is_fp: Bools) -> Surroundings:
    """Find what lies around the (N,) marked false positives."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    iou_threshold = evaluation.operating_iou
    kind = np.where(is_fp, np.int8(BACKGROUND), np.int8(NONE))
    loose_target = np.full(len(detections), NONE, np.int32)

    def look_around(pairs: Pairs) -> Pairs:
        """Fill in the false positives of a few images, and return their close pairs."""
        is_own_class = detections.label.take(pairs.detection) == truth.label.take(pairs.object)
        own = closest(pairs.take(np.flatnonzero(is_own_class)))
        kind[pairs.detection] = BOTH
        kind[own.detection] = LOCALIZATION
        loose_target[own.detection] = own.object
        return pairs.take(np.flatnonzero(pairs.overlap >= iou_threshold))

    close = evaluation.matches.each_neighbourhood(is_fp, min(BACKGROUND_IOU, iou_threshold), look_around)
    return Surroundings(kind=kind, loose_target=loose_target, close=Pairs.join(close))


def settle(evaluation: Evaluation, surroundings: Surroundings, mix_ups: Pairs) -> OperatingKinds:
    """Give each error at the operating point its one kind, given the surroundings of its false positives."""
    is_fn = evaluation.false_negatives(evaluation.reaches_score)
    of_object = np.where(is_fn, np.int8(LOW_SCORE), np.int8(NONE))
    of_object[evaluation.false_negatives()] = MISSED
    of_object[mix_ups.object] = CLASSIFICATION
    is_taken: Bools = ~is_fn | (of_object == CLASSIFICATION)

    # Of the kinds that fit a detection, the one written last stays.
    close = surroundings.close
    of_detection = surroundings.kind.copy()
    of_detection[close.detection[is_taken[close.object]]] = DUPLICATE
    of_detection[mix_ups.detection] = CLASSIFICATION

    targets = surroundings.loose_target[of_detection == LOCALIZATION]
    of_object[targets[~is_taken[targets]]] = LOCALIZATION
    return OperatingKinds(of_detection=of_detection, of_object=of_object)
