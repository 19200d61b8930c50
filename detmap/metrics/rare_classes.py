"""What classes with few objects do to a mean over classes: it runs high, and its resamples vary too little."""

import numpy as np

from detmap._base.arrays import Floats, Ints, distinct
from detmap.errors import Notice
from detmap.metrics.evaluation import Evaluation

_FEW_OBJECTS = 10
# So many classes, and such a share of all, must have few objects before they move the mean.
_LEAST_RARE_CLASSES = 5
_LEAST_RARE_SHARE = 0.25


def count_images_by_class(evaluation: Evaluation, area_index: int = 0) -> Ints:
    """Count the images that have an object of each class in an area range, as only those can move its recall."""
    truth = evaluation.aligned.truth
    counted = evaluation.matches.objects.counted(area_index)
    n_classes = np.int64(len(truth.classes.keys))
    cells = distinct(truth.image[counted] * n_classes + truth.label[counted])
    return np.bincount(cells % n_classes, minlength=n_classes)


def widening(images_by_class: Ints) -> float:
    """Return the factor by which a mean over classes varies more between samples than between resamples.

    A class in n images adds a variance in proportion to 1 / n. Resamples can only repeat those images or lose them,
    and show about 1 / (n + 1). This is a rule of thumb, which scripts/simulate_verdicts.py checks.
    """
    n_images = images_by_class[images_by_class > 0]
    if not len(n_images):
        return 1.0
    return float(np.sqrt(np.sum(1 / n_images) / np.sum(1 / (n_images + 1))))


def widened(evaluation: Evaluation, draws: dict[str, Floats]) -> dict[str, Floats]:
    """Move the draws of some summary metrics away from their estimates, each by the `widening` of its own classes."""
    n_ranges = len(evaluation.protocol.area_ranges)
    by_area = [count_images_by_class(evaluation, area_index) for area_index in range(n_ranges)]
    moved = dict(draws)
    for metric in evaluation.aggregator.listed:
        estimate = evaluation.metrics[metric.name]
        if metric.name not in draws or estimate is None:
            continue
        images_by_class = by_area[metric.index if metric.group == "size" else 0]
        if metric.group == "frequency":
            images_by_class = images_by_class[evaluation.aggregator.classes_by_frequency[metric.index]]
        moved[metric.name] = estimate + widening(images_by_class) * (draws[metric.name] - estimate)
    return moved


def notices(evaluation: Evaluation) -> list[Notice]:
    """Say that mAP runs high, if many classes have few objects."""
    if evaluation.protocol.no_scores:
        return []
    object_counts = evaluation.object_counts[0, evaluation.classes_with_objects]
    n_rare = int(np.count_nonzero(object_counts < _FEW_OBJECTS))
    if n_rare < max(_LEAST_RARE_CLASSES, _LEAST_RARE_SHARE * len(object_counts)):
        return []
    message = (
        f"{n_rare:,} of {len(object_counts):,} classes have fewer than {_FEW_OBJECTS} objects. AP runs high on so few, "
        "and no interval covers that: expect a lower mAP on more images. Compare models on the same images only."
    )
    return [Notice("rare-classes", message)]
