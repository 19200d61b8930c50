"""A small, fixed sample of both sides, on which to try out guesses cheaply."""

from typing import NamedTuple

import numpy as np

from detmap.alignment.layouts import in_pixels_of
from detmap.arrays import Floats, Ints, offsets, spans
from detmap.data import Detections, GroundTruth, Rows
from detmap.data import boxes as layouts

_IMAGES, _OBJECTS, _PAIRS = 300, 3000, 6000


class Sample(NamedTuple):
    """Some images' objects and best detections, each image by image.

    Attributes:
        pairs: (detection, object): the very best detections, each beside every object of its image.
    """

    truth: GroundTruth
    found: Detections
    pairs: tuple[Ints, Ints]

    def partners(self, overlap: Floats, least: float = 0.5) -> Ints:
        """For each detection that overlaps an object by `least`, the pair in which it does so most."""
        close = np.flatnonzero(overlap >= least)
        close = close[np.lexsort((-overlap[close], self.pairs[0][close]))]
        return close[np.diff(self.pairs[0][close], prepend=-1) != 0]


def corners_of(rows: Rows) -> Floats:
    """The boxes as xyxy, in pixels where the image's size is known."""
    scaled = in_pixels_of(
        rows, np.nan_to_num(rows.images.sizes, nan=1.0) if "-" in rows.box_format else rows.images.sizes
    )
    return layouts.to_xyxy(scaled.boxes, scaled.box_format)


def draw(truth: GroundTruth, found: Detections) -> Sample:
    """Images at even steps through those that have both objects and detections."""
    objects = np.bincount(truth.image, minlength=len(truth.images.keys))
    detected = np.zeros(len(objects), np.bool_)
    detected[found.image] = True
    images = np.flatnonzero(detected & (objects > 0))
    images = images[:: max(len(images) // _IMAGES, int(objects[images].sum()) // _OBJECTS) + 1]
    chosen = np.zeros(len(objects), np.bool_)
    chosen[images] = True

    rows = np.flatnonzero(chosen.take(truth.image))
    truth = truth.take(rows[np.argsort(truth.image[rows], kind="stable")])
    rows = np.flatnonzero(chosen.take(found.image))
    rows = rows[np.lexsort((-found.scores[rows], found.image[rows]))]
    image = found.image[rows]
    rank = np.arange(len(rows)) - np.searchsorted(image, image)
    kept = rank < np.minimum(2 * objects[image] + 5, _OBJECTS)
    found, image, rank = found.take(rows[kept]), image[kept], rank[kept]

    best = np.flatnonzero(rank < objects[image])
    best = best[np.argsort(rank[best], kind="stable")]
    best = np.sort(best[: max(4, int(np.searchsorted(offsets(objects[image[best]]), _PAIRS)))])
    widths = objects[image[best]]
    return Sample(truth, found, (np.repeat(best, widths), spans(np.searchsorted(truth.image, image[best]), widths)))
