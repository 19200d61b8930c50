"""Notice images and classes with objects but no detections. A weak model leaves such gaps too, so none is a mix-up."""

import numpy as np

from detmap._base.arrays import Bools, Ints, distinct
from detmap.errors import Notice, count, first_few, quote
from detmap.metrics import Evaluation

_MANY_IMAGES = 0.2  # of those with objects: so many empty ones are worth a word, whatever the cause
_FEWEST_IMAGES = 3  # one or two empty images show no pattern
_EXCESS = 3  # a model's failures gather in hard images, so it leaves more empty than its rates predict
_RUN_CHANCE = 2e-3  # of a run so long among scattered gaps
_FEWEST_OBJECTS = 3  # any model may miss a class of one or two objects
_CLASS_CHANCE = 0.005  # that a healthy model misses every object of some class
_BEST_RECALL = 0.9  # no model is counted on to find more of a rare class
_DENSE_CLASS = 10  # detections: a model that gives this many of every other class would give some of this one


def looks_like_subset(evaluation: Evaluation) -> bool:
    """Tell whether the model seems not to have been run on the empty images, rather than to have found nothing.

    It does if they lie in a run, if the others lie at even steps, or if they are far more than this model's own misses
    explain. An `Evaluator` was handed every image that it knows of, so its gaps never do.
    """
    aligned = evaluation.aligned
    if aligned.truth.source.partial or aligned.detections.source.partial:
        return False
    n_objects, n_detections = _counts_by_image(evaluation)
    is_empty = n_detections[n_objects > 0] == 0
    if is_empty.sum() < _FEWEST_IMAGES or is_empty.all():
        return False
    if _lost_run(is_empty) or _at_even_steps(np.flatnonzero(n_detections)):
        return True
    return bool(is_empty.sum() >= _EXCESS * _expected_empty(evaluation) + _FEWEST_IMAGES - 1)


def images_without_detections(evaluation: Evaluation) -> Notice | None:
    """Notice many empty images, or a few that look left out."""
    n_objects, n_detections = _counts_by_image(evaluation)
    labelled = np.flatnonzero(n_objects)
    if evaluation.protocol.narrows:  # an object that was left out is no miss
        labelled = distinct(evaluation.aligned.truth.image[evaluation.matches.objects.counted()])
    is_empty = n_detections[labelled] == 0
    n_empty = int(is_empty.sum())
    if not n_empty:
        return None
    is_subset = looks_like_subset(evaluation)
    if not (is_subset or _are_many(n_empty, len(labelled))):
        return None

    message = (
        f"{n_empty:,} of the {len(labelled):,} images with objects have no detections, so all their objects are misses."
    )
    if is_subset:
        if run := _lost_run(is_empty):
            images = evaluation.aligned.truth.images
            first = images.title(int(labelled[run[0]]))
            last = images.title(int(labelled[run[-1]]))
            message += f" {len(run):,} of them are in a row, from {quote(first)} to {quote(last)}."
        message += " Check that no results were lost. If the model ran on a subset, use --only-images detected."
    return Notice("images-without-detections", message)


def _are_many(n_empty: int, n_images: int) -> bool:
    """Tell whether so many empty images are worth a word. Among very few, so are all of them, or two that are half."""
    if n_empty < _MANY_IMAGES * n_images:
        return False
    return n_empty >= _FEWEST_IMAGES or n_empty == n_images or n_empty >= max(2, n_images / 2)


def classes_without_detections(evaluation: Evaluation) -> Notice | None:
    """Notice classes that the model never reports, although it has had many chances."""
    n_objects = evaluation.object_counts[0]
    has_objects = n_objects > 0
    is_ranked = np.diff(evaluation.matches.ranking.bounds) > 0
    if is_ranked[has_objects].all():  # the usual case, which spares a pass over all detections
        return None
    n_detections = np.bincount(evaluation.aligned.detections.label, minlength=len(n_objects))
    reported = has_objects & (n_detections > 0)
    if not reported.any():
        return None

    absent = (n_objects >= _FEWEST_OBJECTS) & (n_detections == 0)
    if n_detections[reported].min() < _DENSE_CLASS:
        recall = min(len(evaluation.true_positives.object) / (n_objects[reported].sum() + 1), _BEST_RECALL)
        chance = np.count_nonzero(has_objects) * (1 - recall) ** n_objects
        absent &= chance < _CLASS_CHANCE
    labels = np.flatnonzero(absent)
    if not len(labels):
        return None
    largest_first = labels[np.argsort(-n_objects[labels], kind="stable")]
    names = first_few(evaluation.class_names[label] for label in largest_first)
    figure = "a recall" if evaluation.protocol.no_scores else "an AP"
    message = (
        f"The model never reports {count(len(labels), 'class')} with {count(int(n_objects[labels].sum()), 'object')} "
        f"({names}), and each counts in the mean with {figure} of 0. Check the class names and what wrote the results. "
        "To score only the classes that the model knows, use --only-classes."
    )
    return Notice("classes-without-detections", message)


def _counts_by_image(evaluation: Evaluation) -> tuple[Ints, Ints]:
    """Count each image's objects, and its detections."""
    matches = evaluation.matches
    return np.diff(matches.objects.by_image.bounds), np.diff(matches.by_image.bounds)


def _estimate_rate(successes: int, trials: int) -> float:
    """Estimate a rate by Laplace's rule, which never gives 0 or 1."""
    return (successes + 1) / (trials + 2)


def _lost_run(is_empty: Bools) -> range | None:
    """Find the longest run of empty images, if the gaps elsewhere do not explain its length."""
    starts, ends = np.flatnonzero(np.diff(is_empty, prepend=False, append=False)).reshape(-1, 2).T
    longest = np.argmax(ends - starts)
    run = range(starts[longest], ends[longest])
    rate_elsewhere = _estimate_rate(int(is_empty.sum()) - len(run), len(is_empty) - len(run))
    n_places = len(is_empty) - len(run) + 1
    if len(run) < _FEWEST_IMAGES or n_places * rate_elsewhere ** len(run) > _RUN_CHANCE:
        return None
    return run


def _at_even_steps(covered: Ints) -> bool:
    """Tell whether only every n-th image has detections, as when one process of several wrote its results."""
    steps = np.diff(covered)
    return len(steps) > _FEWEST_IMAGES and bool(steps.min() == steps.max() > 1)


def _expected_empty(evaluation: Evaluation) -> float:
    """Estimate how many images with objects the model leaves empty by itself."""
    n_objects, n_detections = _counts_by_image(evaluation)
    matched_images = evaluation.aligned.detections.image[evaluation.partners.detection]
    tp = np.minimum(np.bincount(matched_images, minlength=len(n_objects)), n_objects)

    # An image's only detection is why it is not empty, so that one says nothing about the model's rates.
    n_forced = int(np.count_nonzero((n_detections == 1) & (tp == 1)))
    recall = _estimate_rate(int(tp.sum()) - n_forced, int(n_objects[n_detections > 0].sum()) - n_forced)
    has_tp = tp > 0
    rate_without_fp = _estimate_rate(int(np.count_nonzero(has_tp & (n_detections == tp))), int(has_tp.sum()))
    by_rates = rate_without_fp * np.sum((1 - recall) ** n_objects[n_objects > 0])
    n_nearly_empty = np.count_nonzero((n_detections == 1) & (tp < n_objects))
    return float(max(by_rates, n_nearly_empty))
