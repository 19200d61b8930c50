"""Images that came twice, where there are no ids to tell.

Each image is reduced to three sums. Once the images are sorted by them, a repeat stands beside its original.
"""

import numpy as np

from detmap._base.arrays import Floats
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.errors import Notice, count

SCORE_TOLERANCE = 1e-3  # in another batch, half precision gives an image's scores to about this share
_WEIGHTS = np.sqrt([2, 3, 5, 7])  # under these, other numbers seldom have the same sum
_FIRST_CLASS_WEIGHT = 11.0  # squared; it follows the weights above, and keeps class 0 from erasing a row


def notice_repeats(truth: TruthRows, detections: DetectionRows) -> list[Notice]:
    """Notice images with the objects of another, and all but the same scores."""
    n_repeats = _count_repeats(truth, detections)
    if not n_repeats:
        return []
    message = (
        f"The targets and predictions of {count(n_repeats, 'image')} repeat those of another, and count again. A "
        "distributed sampler's padding does this, and so does a forgotten reset(). Give each image its image_id."
    )
    return [Notice("repeated-images", message)]


def _count_repeats(truth: TruthRows, detections: DetectionRows) -> int:
    """Count the images that repeat another. Both sides share one table of images."""
    n_images = len(truth.images.keys)
    object_sums = np.bincount(truth.image, _digests(truth), n_images)
    # Only an image with the objects of another can be a repeat, and most have none such.
    _, kind_of_image, n_of_kind = np.unique(object_sums, return_inverse=True, return_counts=True)
    is_candidate = n_of_kind[kind_of_image] > 1
    detections = detections.take(np.flatnonzero(is_candidate.take(detections.image)))
    detection_sums = np.bincount(detections.image, _digests(detections), n_images)
    score_sums = np.bincount(detections.image, detections.scores, n_images)
    order = np.lexsort((score_sums, detection_sums, object_sums))
    object_sums = object_sums[order]
    detection_sums = detection_sums[order]
    score_sums = score_sums[order]

    same_objects = np.diff(object_sums) == 0
    close_scores = np.abs(np.diff(score_sums)) <= SCORE_TOLERANCE * np.abs(score_sums[1:])
    # Many images have no objects, so that some would be close by chance. Those must have the very same detections.
    has_objects = object_sums[1:] != 0
    same_detections = (np.diff(detection_sums) == 0) & (detection_sums[1:] != 0)
    return int(np.count_nonzero(same_objects & close_scores & (has_objects | same_detections)))


def _digests(rows: Rows) -> Floats:
    """Reduce each row's shape and class to (N,) one number."""
    numbers = _shape_numbers(rows)
    shape_sums = (numbers * _WEIGHTS[: numbers.shape[1]]).sum(axis=1)
    return np.asarray(shape_sums * np.sqrt(rows.label + _FIRST_CLASS_WEIGHT))


def _shape_numbers(rows: Rows) -> Floats:
    """Describe each row's shape by up to four numbers."""
    for shapes in rows.shapes:
        if shapes.coordinates is None:
            return shapes.checksums().astype(np.float64)[:, None]
        if not shapes.replaces_boxes:
            return np.asarray(shapes.coordinates.sum(axis=1))
    return rows.boxes
