"""The kind of each false positive and false negative at the operating point. docs/explain.md states the rules.

They look at one image at a time. A detection below the score threshold only tells `low_score` from `missed`.
"""

import typing

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap._base.records import Record
from detmap.analysis.confusion import mark_errors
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


def classify(evaluation: Evaluation, mix_ups: Pairs) -> OperatingKinds:
    """Give each error at the operating point its one kind, given the pairs that the confusion matrix has mixed up."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    iou_threshold = evaluation.operating_iou

    is_fp, is_fn = mark_errors(evaluation)
    of_detection = np.where(is_fp, np.int8(BACKGROUND), np.int8(NONE))
    of_object = np.where(is_fn, np.int8(LOW_SCORE), np.int8(NONE))
    of_object[evaluation.false_negatives()] = MISSED

    of_detection[mix_ups.detection] = CLASSIFICATION
    of_object[mix_ups.object] = CLASSIFICATION
    is_undecided: Bools = of_detection == BACKGROUND
    is_taken: Bools = ~is_fn | (of_object == CLASSIFICATION)

    def judge(pairs: Pairs) -> None:
        """Fill in the errors of a few images. Of the kinds that fit a detection, the one written last stays."""
        is_own_class = detections.label.take(pairs.detection) == truth.label.take(pairs.object)
        is_on_taken_object = (pairs.overlap >= iou_threshold) & is_taken.take(pairs.object)
        of_detection[pairs.detection] = BOTH
        of_detection[pairs.detection[is_own_class]] = LOCALIZATION
        of_detection[pairs.detection[is_on_taken_object]] = DUPLICATE

        is_loose = is_own_class & (of_detection.take(pairs.detection) == LOCALIZATION)
        targets = closest(pairs.take(np.flatnonzero(is_loose))).object
        of_object[targets[~is_taken[targets]]] = LOCALIZATION

    evaluation.matches.each_neighbourhood(is_undecided, min(BACKGROUND_IOU, iou_threshold), judge)
    return OperatingKinds(of_detection=of_detection, of_object=of_object)
