"""Where to look first: the worst images, and the labels that are likely wrong."""

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap._base.kernels import OVER_DETECTION
from detmap.analysis.errors import BACKGROUND, CLASSIFICATION, Kinds
from detmap.analysis.surroundings import BACKGROUND_IOU
from detmap.data.boxes import to_xyxy
from detmap.engine.pairs import find_pairs
from detmap.metrics import Evaluation
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.ranked import Ranked
from detmap.metrics.schema import LabelMistake, WorstImage

# As many as someone will look through by hand.
_MOST_IMAGES = 20
_MOST_MISTAKES = 50


def counts_by_image(evaluation: Evaluation, shown: Ranked | None = None) -> OutcomeCounts:
    """Count each image's outcomes among the `shown` detections, by default those of the operating point."""
    truth = evaluation.aligned.truth
    if shown is None:
        shown = evaluation.shown
    n_images = len(truth.images.keys)
    shown_images = evaluation.aligned.detections.image[shown.row]
    tp = np.bincount(shown_images[shown.tp], minlength=n_images)
    fp = np.bincount(shown_images[shown.fp], minlength=n_images)
    object_counts = np.bincount(truth.image[evaluation.matches.objects.counted()], minlength=n_images)
    return OutcomeCounts(tp=tp, fp=fp, fn=object_counts - tp)


def largest(values: Ints, most: int) -> list[int]:
    """Find the positions of the largest values above 0, largest first."""
    order = np.argsort(-values, kind="stable")[:most]
    positions: list[int] = order[values[order] > 0].tolist()
    return positions


def worst_images(evaluation: Evaluation) -> list[WorstImage]:
    """List the images with the most false positives and false negatives."""
    images = evaluation.aligned.truth.images
    counts = counts_by_image(evaluation)
    return [
        WorstImage(
            image=images.title(image),
            image_id=images.keys[image],
            TP=int(counts.tp[image]),
            FP=int(counts.fp[image]),
            FN=int(counts.fn[image]),
        )
        for image in largest(counts.fp + counts.fn, _MOST_IMAGES)
    ]


def label_mistakes(evaluation: Evaluation, kinds: Kinds) -> list[LabelMistake]:
    """List the most confident false positives that a missing label or a wrong class would explain."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    rows = suspects(evaluation, kinds)
    boxes = to_xyxy(detections.boxes[rows], detections.box_format).tolist()

    mistakes = []
    for row, box in zip(rows, boxes):
        labelled = None
        if kinds.kind[row] == CLASSIFICATION:
            labelled = evaluation.class_names[truth.label[kinds.nearest[row]]]
        mistake = LabelMistake(
            image=detections.images.title(detections.image[row]),
            suspicion="missing label" if labelled is None else "wrong class",
            detected=evaluation.class_names[detections.label[row]],
            labelled=labelled,
            score=float(detections.scores[row]),
            box=box,
        )
        mistakes.append(mistake)
    return mistakes


def suspects(evaluation: Evaluation, kinds: Kinds) -> Ints:
    """Find the most confident false positives on no object, or on one that is missed under its own class."""
    rows = evaluation.shown.row[evaluation.shown.fp]
    is_fn = evaluation.false_negatives(evaluation.reaches_score)
    is_suspect = kinds.kind[rows] == BACKGROUND
    is_suspect[is_suspect] = ~_is_near_an_ignored_object(evaluation, rows[is_suspect])
    has_other_class = kinds.kind[rows] == CLASSIFICATION
    is_suspect[has_other_class] = is_fn[kinds.nearest[rows[has_other_class]]]

    rows = rows[is_suspect]
    by_falling_score: Ints = rows[np.argsort(-evaluation.aligned.detections.scores[rows], kind="stable")]
    return by_falling_score[:_MOST_MISTAKES]


def _is_near_an_ignored_object(evaluation: Evaluation, rows: Ints) -> Bools:
    """Tell which of some detections lie on an object that does not count. Its label is there, so none is missing.

    A crowd of another class is no such object, since it does not say what else lies within it.
    """
    aligned = evaluation.aligned
    objects = evaluation.matches.objects
    by_image = rows[np.argsort(aligned.detections.image[rows], kind="stable")]
    pairs = find_pairs(aligned, objects, by_image, BACKGROUND_IOU, any_class=True)
    is_ignored = ~objects.counted()[pairs.object]
    is_crowd = objects.traits[pairs.object] & OVER_DETECTION != 0
    is_own_class = aligned.detections.label[pairs.detection] == aligned.truth.label[pairs.object]
    is_labelled = is_ignored & (pairs.overlap > BACKGROUND_IOU) & (is_own_class | ~is_crowd)
    return np.isin(rows, pairs.detection[is_labelled])
