"""Rank the images by how much a report wants to hold them."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Ints, distinct
from detmap._base.grouping import group
from detmap.analysis import Analysis
from detmap.analysis.errors import NONE
from detmap.comparison.differences import gained_and_lost
from detmap.viewer.ledger import Ledger

N_WORST_FIRST = 20  # the images that the result lists as its worst
N_FOR_EACH_KIND = 4


def rank_images(ledgers: Sequence[Ledger]) -> Ints:
    """Return all images, the most wanted first.

    Those that the result names come first, with the worst for each kind of error. Then the worst images take turns
    with those that give each class an example, and in a comparison with those that change most.
    """
    analyses = [ledger.analysis for ledger in ledgers]
    n_images = len(analyses[0].evaluation.aligned.truth.images.keys)
    named: list[Ints] = []
    queues: list[Ints] = []
    for ledger in ledgers:
        images, labels, kinds = _errors(ledger.analysis)
        worst = _worst(images, n_images)
        named.append(ledger.evaluation.aligned.detections.image[ledger.mistakes])
        named.append(worst[:N_WORST_FIRST])
        for kind in distinct(kinds):
            named.append(_worst(images[kinds == kind], n_images)[:N_FOR_EACH_KIND])
        queues.append(worst)
        queues.append(_cover(images, labels, n_images))
        queues.append(_cover_faultless(ledger.analysis, labels))
    for rival in analyses[1:]:
        changed = _most_changed(rival, analyses[0])
        named.append(changed[:N_WORST_FIRST])
        queues.append(changed)

    wanted = np.concatenate([_in_turns(named), _in_turns(queues)])
    _, first_places = np.unique(wanted, return_index=True)
    ranked: Ints = wanted[np.sort(first_places)]
    return ranked


def _errors(analysis: Analysis) -> tuple[Ints, Ints, Ints]:
    """Return the image, the class and the kind of each false positive and false negative at the operating point."""
    truth = analysis.evaluation.aligned.truth
    detections = analysis.evaluation.aligned.detections
    kinds = analysis.operating_kinds
    fp = np.flatnonzero(kinds.of_detection != NONE)
    fn = np.flatnonzero(kinds.of_object != NONE)
    return (
        np.concatenate([detections.image[fp], truth.image[fn]]),
        np.concatenate([detections.label[fp], truth.label[fn]]),
        np.concatenate([kinds.of_detection[fp], kinds.of_object[fn]]),
    )


def _worst(images: Ints, n_images: int) -> Ints:
    """Return all images, those with the most errors first, given the image of each error."""
    return np.argsort(-np.bincount(images, minlength=n_images), kind="stable")


def _cover(images: Ints, labels: Ints, n_images: int) -> Ints:
    """Choose few images that have every class between them, given the image and the label of some rows.

    Rare classes leave least choice, so they go first. Each takes the image with most classes that still lack one.
    """
    cell_label, cell_image = np.divmod(distinct(labels.astype(np.int64) * n_images + images), n_images)
    n_by_label = np.bincount(cell_label)
    cells_by_label = group(cell_label.astype(np.int32), len(n_by_label))
    cells_by_image = group(cell_image.astype(np.int32), n_images)
    n_lacking = np.bincount(cell_image, minlength=n_images)  # the classes of each image that no chosen one has
    is_lacking = n_by_label > 0

    chosen = []
    for label in np.argsort(n_by_label, kind="stable"):
        if not is_lacking[label]:
            continue
        candidates = cell_image[cells_by_label.of(np.array([label]))]
        best = candidates[n_lacking[candidates].argmax()]
        chosen.append(best)
        shown = cell_label[cells_by_image.of(np.array([best]))]
        newly_shown = shown[is_lacking[shown]]
        is_lacking[newly_shown] = False
        n_lacking -= np.bincount(cell_image[cells_by_label.of(newly_shown)], minlength=n_images)
    return np.array(chosen, np.intp)


def _cover_faultless(analysis: Analysis, labels_of_errors: Ints) -> Ints:
    """Choose few images that have between them an object of every class without errors."""
    truth = analysis.evaluation.aligned.truth
    has_errors = np.bincount(labels_of_errors, minlength=len(truth.classes.keys)) > 0
    rows = np.flatnonzero(~has_errors[truth.label])
    return _cover(truth.image[rows], truth.label[rows], len(truth.images.keys))


def _most_changed(rival: Analysis, baseline: Analysis) -> Ints:
    """Return the images in which a model gains or loses objects, those with most first."""
    gained, lost = gained_and_lost(rival.evaluation, baseline.evaluation)
    n_changed = np.bincount(rival.evaluation.aligned.truth.image[gained | lost])
    return np.argsort(-n_changed, kind="stable")[: np.count_nonzero(n_changed)]


def _in_turns(queues: Sequence[Ints]) -> Ints:
    """Take the first entry of every queue, then the second of every queue, and so on."""
    turns = np.concatenate([np.arange(len(queue)) for queue in queues])
    merged: Ints = np.concatenate(queues)[np.argsort(turns, kind="stable")]
    return merged
