"""What became of each detection and object."""

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap._base.kernels import DROPPED, OVER_CAP
from detmap.metrics import Evaluation

OUTCOMES = ("TP", "FP", "FN", "ignored", "below score", "over cap", "dropped")
TP, FP, FN, IGNORED, BELOW_SCORE, BEYOND_CAP, LEFT_OUT = range(len(OUTCOMES))


def of_detections(evaluation: Evaluation, reaches_score: Bools | None = None) -> Ints:
    """Return each detection's outcome, as a position in `OUTCOMES`. By default every score is high enough."""
    matches = evaluation.matches
    is_tp, is_fp = matches.ranking.outcomes(evaluation.protocol.operating_index)
    by_place = np.where(is_fp, np.int8(FP), np.int8(IGNORED))
    by_place[is_tp] = TP
    outcome = np.empty(len(matches.rank), np.int8)
    outcome[matches.order] = by_place
    if reaches_score is not None:
        outcome[~reaches_score] = BELOW_SCORE
    outcome[matches.rank == OVER_CAP] = BEYOND_CAP
    outcome[matches.rank == DROPPED] = LEFT_OUT
    return outcome


def of_objects(evaluation: Evaluation, reaches_score: Bools | None = None) -> Ints:
    """Return each object's outcome, as a position in `OUTCOMES`, given which detections reach the score."""
    outcome = np.where(evaluation.matches.objects.counted(), TP, IGNORED)
    outcome[evaluation.false_negatives(reaches_score)] = FN
    return outcome
