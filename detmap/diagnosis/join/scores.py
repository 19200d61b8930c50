"""Find scores that run the wrong way, as a loss, a distance or a rank does."""

import numpy as np

from detmap._base.arrays import Floats, Ints, distinct
from detmap.diagnosis.join.evidence import MIX_UP, Finding, correlation, spread
from detmap.diagnosis.join.survey import Survey, score_of_rank
from detmap.errors import Notice

# The lowest scored detections are read, and so many times as many from all over, each within these bounds.
_OTHERS_PER_LOWEST = 4
_MOST_READ = 1500
_FEWEST_READ = 200

_RISING = 1.5  # if the confident detections are so many times as precise as all, the scores run the right way
_LEAST_TREND = 0.15  # the correlation of rank and overlap; an untrained model's is 0
_DOUBTFUL = 2.8  # standard errors of that trend, for a notice
_CERTAIN = 4.5  # and for a mix-up

_END_SHARE = 3  # an end of the ranking has as many detections as one in so many of those on objects
_FEWEST_AT_END = 8  # fewer give no share to speak of
_SURE_END = 0.8  # the share of its surest detections that a good model has on objects
_PROOF = 2  # how many times that share the lowest scored must have over the highest, for a refusal


def check_scores(survey: Survey) -> Finding | None:
    """Find out whether the worse detections of a class have the higher scores."""
    if survey.aligned.protocol.no_scores:
        return None
    detections = survey.aligned.detections
    if survey.precision > _RISING * np.count_nonzero(survey.overlap) / len(detections):
        return None
    rows = _rows_to_read(survey)
    if len(rows) < _FEWEST_AT_END:
        return None
    scores = detections.scores[rows]
    labels = detections.label[rows]
    overlap = survey.overlap[rows].astype(np.float64)
    # AP ranks each class on its own, so it does no harm if an easy class has low scores.
    trend = -correlation(_within_classes(_ranks(scores), labels), _within_classes(overlap, labels))
    n_classes = np.count_nonzero(np.bincount(labels))
    evidence = trend * np.sqrt(len(rows) - n_classes)
    if trend < _LEAST_TREND or evidence < _DOUBTFUL:
        return None

    on_object = overlap[np.argsort(scores, kind="stable")] > 0
    n_at_end = max(int(on_object.sum()) // _END_SHARE, _FEWEST_AT_END)
    lowest = on_object[:n_at_end].mean()
    highest = on_object[-n_at_end:].mean()
    name = detections.source.name
    seen = f"{lowest:.0%} of its lowest scored detections lie on an object, and {highest:.0%} of its highest"
    fix = "A higher score must mean a surer detection."
    # A model may be sure of some wrong boxes, but the bottom of its ranking is not as clean as a good model's top.
    if evidence >= _CERTAIN and lowest >= _SURE_END:
        message = f"{name}: its scores look reversed: {seen}. {fix} Write 1 - score, or -score."
        return Finding(notice=Notice(MIX_UP, message), provable=bool(lowest >= _PROOF * highest))
    message = f"{name}: its worse detections have the higher scores: {seen}. {fix} Check that they are not reversed."
    return Finding(notice=Notice("scores-fall-with-overlap", message))


def _rows_to_read(survey: Survey) -> Ints:
    """Choose the lowest scored detections and some others. In dense output, an even sample has few right ones."""
    scores = survey.aligned.detections.scores
    n_objects = int(survey.evaluation.object_counts[0].sum())
    lowest = np.flatnonzero(scores <= -score_of_rank(-scores, n_objects))
    lowest = lowest[spread(len(lowest), _MOST_READ)]
    n_others = int(np.clip(_OTHERS_PER_LOWEST * len(lowest), _FEWEST_READ, _MOST_READ))
    others = spread(len(scores), n_others)
    return survey.that_count(distinct(np.concatenate([lowest, others])))


def _ranks(values: Floats) -> Floats:
    """Rank values, with one rank for equal ones."""
    return np.searchsorted(np.sort(values), values).astype(np.float64)


def _within_classes(values: Floats, labels: Ints) -> Floats:
    """Take each class's mean off its values."""
    means = np.bincount(labels, weights=values) / np.maximum(np.bincount(labels), 1)
    return np.asarray(values - means[labels])
