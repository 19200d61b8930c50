"""Find detections that are a frame early or late in a video. They still match, so only their overlaps show it."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data.boxes import paired_iou
from detmap.diagnosis.join.evidence import CHANCE, COIN, Finding, chance_of
from detmap.diagnosis.join.survey import Survey, boxes_of
from detmap.engine.align.sample import ON_OBJECT
from detmap.errors import Notice

# This check runs on every evaluation, so it reads only so many detections, and pairs of one with an object.
_DETECTIONS_READ = 100
_MOST_PAIRS = 3000
_FEWEST_DETECTIONS = 20  # fewer cannot rule out chance
_TIGHT = 0.85  # the mean overlap from which no other frame can fit clearly better
_IN_A_VIDEO = 0.5  # the least share of detections that lie on an object in the neighbouring image too
_LEAST_GAIN = 0.03  # in mean overlap: less hardly moves mAP


def check_lag(survey: Survey) -> Finding | None:
    """Find out whether the detections on objects fit those of the next or the previous image better."""
    aligned = survey.aligned
    pairs = survey.some_pairs(_DETECTIONS_READ)
    if len(pairs.detection) < _FEWEST_DETECTIONS or pairs.overlap.mean() >= _TIGHT:
        return None
    in_own_image = paired_iou(boxes_of(aligned.detections, pairs.detection), boxes_of(aligned.truth, pairs.object))
    for step, which in [(-1, "previous"), (1, "next")]:
        in_other_image = _best_overlaps(survey, pairs.detection, step)
        in_both = np.flatnonzero(in_other_image >= ON_OBJECT)
        if len(in_both) < _IN_A_VIDEO * len(in_other_image):
            continue
        own = in_own_image[in_both]
        other = in_other_image[in_both]
        n_better = int(np.count_nonzero(other > own))
        if (other - own).mean() >= _LEAST_GAIN and chance_of(n_better, len(in_both), COIN) < CHANCE:
            message = (
                f"{aligned.detections.source.name}: its boxes fit the objects of the {which} image better than those "
                f"of their own: the mean overlap is {other.mean():.2f} against {own.mean():.2f}. "
                "Check that both sides count frames from the same number."
            )
            return Finding(notice=Notice("frames-offset", message))
    return None


def _best_overlaps(survey: Survey, rows: Ints, step: int) -> Floats:
    """Compute, for as many of some detections as is cheap, the best overlap with an object `step` images on."""
    aligned = survey.aligned
    by_image = survey.evaluation.matches.objects.by_image
    last_image = len(aligned.truth.images.keys) - 1
    wanted = aligned.detections.image[rows] + step
    images = np.clip(wanted, 0, last_image)
    n_objects = by_image.bounds[images + 1] - by_image.bounds[images]
    n_affordable = max(int(np.searchsorted(np.cumsum(n_objects), _MOST_PAIRS)), _FEWEST_DETECTIONS)

    detection = np.repeat(np.arange(n_affordable), n_objects[:n_affordable])
    detection_boxes = boxes_of(aligned.detections, rows)[detection]
    object_boxes = boxes_of(aligned.truth, by_image.of(images[:n_affordable]))
    best = np.zeros(n_affordable)
    np.maximum.at(best, detection, paired_iou(detection_boxes, object_boxes))
    exists = images == wanted  # the first and the last image lack a neighbour
    return np.where(exists[:n_affordable], best, 0)
