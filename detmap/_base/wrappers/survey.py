"""Read the match table for the check of the join."""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.kernels import survey as kernel
from detmap._base.wrappers.checks import FLAT, check


def read_pairs(
    *,
    pair_detection: Ints,
    pair_object: Ints,
    overlaps: Floats,
    least_overlap: float,
    is_counted: Bools,
    is_confident: Bools,
    percent: Ints,
    is_detected: Bools,
) -> Ints:
    """Return the positions of the pairs in which a confident detection lies on an object that counts.

    Args:
        least_overlap: from which a detection lies on an object.
        is_counted, is_confident: (G,) and (N,).
        percent: (N,) int8 zeros; gets a detection's overlap with such an object, or else -1 if it has a pair with
            an object that does not count.
        is_detected: (G,) gets True for the objects of the pairs that are returned.
    """
    check(np.float64, FLAT, overlaps=overlaps)
    check(np.int32, overlaps.shape, pair_detection=pair_detection, pair_object=pair_object)
    check(np.bool_, (len(is_counted),), is_counted=is_counted, is_detected=is_detected)
    check(np.bool_, FLAT, is_confident=is_confident)
    check(np.int8, is_confident.shape, percent=percent)
    chosen = np.empty(len(overlaps), np.int64)
    n_chosen = kernel.read_pairs(
        pair_detection=pair_detection,
        pair_object=pair_object,
        overlaps=overlaps,
        least_overlap=least_overlap,
        is_counted=is_counted.view(np.uint8),
        is_confident=is_confident.view(np.uint8),
        percent=percent,
        is_detected=is_detected.view(np.uint8),
        chosen=chosen,
    )
    return chosen[:n_chosen]


def tally_detections(
    *, is_confident: Bools, percent: Ints, rank: Ints, image: Ints, label: Ints, n_images: int, n_classes: int
) -> tuple[Ints, Ints]:
    """Return (I, 2) and (K, 2) how many confident detections lie on no object and on one, by image and by class.

    One whose `percent` or `rank` is negative is left out.
    """
    check(np.bool_, FLAT, is_confident=is_confident)
    check(np.int8, is_confident.shape, percent=percent)
    check(np.int32, is_confident.shape, rank=rank, image=image, label=label)
    by_image = np.zeros((n_images, 2), np.int64)
    by_class = np.zeros((n_classes, 2), np.int64)
    kernel.tally_detections(
        is_confident=is_confident.view(np.uint8),
        percent=percent,
        rank=rank,
        image=image,
        label=label,
        by_image=by_image,
        by_class=by_class,
    )
    return by_image, by_class
