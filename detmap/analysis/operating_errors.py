"""The kind of each false positive and false negative at the operating point. docs/metrics.md states the rules.

They look at one image at a time. A detection below the score threshold only tells `low_score` from `missed`.
The surroundings of a false positive do not depend on the threshold, which only `settle` applies. The viewer's ledger.js
repeats `settle` and the choice of mix-ups, so a change to those rules goes there too.
"""

import typing

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap._base.records import Record
from detmap.analysis.errors import NONE
from detmap.analysis.surroundings import Surroundings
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


def base_kinds(surroundings: Surroundings) -> Ints:
    """Return (N,) the kind of each surveyed false positive unless one of its close pairs decides; else NONE."""
    kind = np.where(surroundings.is_fp, np.int8(BACKGROUND), np.int8(NONE))
    kind[surroundings.other.detection] = BOTH
    kind[surroundings.own.detection] = LOCALIZATION
    return kind


def loose_fits(surroundings: Surroundings, kinds: Ints) -> Pairs:
    """Pair each detection whose kind is LOCALIZATION with the object that it fits loosely."""
    return surroundings.own.take(np.flatnonzero(kinds[surroundings.own.detection] == LOCALIZATION))


def settle(evaluation: Evaluation, surroundings: Surroundings, mix_ups: Pairs) -> OperatingKinds:
    """Give each error at the operating point its one kind, given the surroundings of its false positives."""
    is_fn = evaluation.false_negatives(evaluation.reaches_score)
    of_object = np.where(is_fn, np.int8(LOW_SCORE), np.int8(NONE))
    of_object[evaluation.false_negatives()] = MISSED
    of_object[mix_ups.object] = CLASSIFICATION
    is_taken: Bools = ~is_fn | (of_object == CLASSIFICATION)

    # Of the kinds that fit a detection, the one written last stays.
    close = surroundings.close
    of_detection = base_kinds(surroundings)
    of_detection[close.detection[is_taken[close.object]]] = DUPLICATE
    of_detection[mix_ups.detection] = CLASSIFICATION

    targets = loose_fits(surroundings, of_detection).object
    of_object[targets[~is_taken[targets]]] = LOCALIZATION
    return OperatingKinds(of_detection=of_detection, of_object=of_object)
