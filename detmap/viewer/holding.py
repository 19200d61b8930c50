"""Rank the images by how much a report wants to hold them."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Ints
from detmap.analysis import Analysis
from detmap.analysis.errors import NONE
from detmap.comparison.differences import gained_and_lost
from detmap.viewer.ledger import Ledger

N_WORST_FIRST = 20  # the images that the result lists as its worst
N_FOR_EACH_KIND = 4


def rank_images(ledgers: Sequence[Ledger]) -> Ints:
    """Return all images, the most wanted first.

    Those that the result names come first. Then the worst images take turns with those that give each kind of error
    and each class an example, and in a comparison with those that change most.
    """
    analyses = [ledger.analysis for ledger in ledgers]
    n_images = len(analyses[0].evaluation.aligned.truth.images.keys)
    named: list[Ints] = []
    queues: list[Ints] = []
    for ledger in ledgers:
        images, labels, kinds = _errors(ledger.analysis)
        worst = np.argsort(-np.bincount(images, minlength=n_images), kind="stable")
        named.append(ledger.evaluation.aligned.detections.image[ledger.mistakes])
        named.append(worst[:N_WORST_FIRST])
        named.append(_examples(images, kinds, n_images, most=N_FOR_EACH_KIND))
        queues.append(worst)
        queues.append(_examples(images, labels, n_images, most=1))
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


def _examples(images: Ints, groups: Ints, n_images: int, *, most: int) -> Ints:
    """Return, for each group of errors, the images that have most of them. The largest group comes first."""
    cells, counts = np.unique(groups.astype(np.int64) * n_images + images, return_counts=True)
    group, image = np.divmod(cells, max(n_images, 1))
    order = np.lexsort((-counts, group, -np.bincount(groups)[group]))
    is_first = np.diff(group[order], prepend=-1) != 0
    places = np.arange(len(order))
    place_in_group = places - np.maximum.accumulate(np.where(is_first, places, 0))
    examples: Ints = image[order[place_in_group < most]]
    return examples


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
