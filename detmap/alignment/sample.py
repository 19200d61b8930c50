"""A small, fixed sample of both sides, on which to try out guesses cheaply."""

from typing import NamedTuple

import numpy as np

from detmap.alignment.layouts import in_pixels_of
from detmap.arrays import Floats, Ints, offsets, spans
from detmap.data import Detections, GroundTruth, Rows
from detmap.data import boxes as layouts
from detmap.grouping import Groups, group, sort_within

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
        return close.compress(np.diff(self.pairs[0][close], prepend=-1) != 0)

    def labels_that_meet(self, overlap: Floats) -> tuple[Ints, Ints]:
        """The class of each detection that has a partner, and that of the partner."""
        close = self.partners(overlap)
        return self.found.label[self.pairs[0][close]], self.truth.label[self.pairs[1][close]]


def corners_of(rows: Rows) -> Floats:
    """The boxes as xyxy, in pixels where the image's size is known."""
    scaled = in_pixels_of(
        rows, np.nan_to_num(rows.images.sizes, nan=1.0) if "-" in rows.box_format else rows.images.sizes
    )
    return layouts.to_xyxy(scaled.boxes, scaled.box_format)


def draw(truth: GroundTruth, found: Detections, by_image: Groups | None = None) -> Sample:
    """Images at even steps through those that have both objects and detections.

    `by_image` is the detections by image and falling score, if the caller has that already.
    """
    count = len(truth.images.keys)
    if by_image is None:
        sort_within(by_image := group(found.image, count), found.scores, falling=True)
    targets = group(truth.image, count)
    objects, detections = np.diff(targets.bounds), np.diff(by_image.bounds)
    images = np.flatnonzero((objects > 0) & (detections > 0))
    images = images[:: max(len(images) // _IMAGES, int(objects[images].sum()) // _OBJECTS) + 1]
    lengths = np.minimum(detections[images], np.minimum(2 * objects[images] + 5, _OBJECTS))
    truth, found = truth.take(targets.of(images)), found.take(by_image.rows[spans(by_image.bounds[images], lengths)])
    image, rank = found.image, spans(np.zeros_like(lengths), lengths)

    best = np.flatnonzero(rank < objects[image])
    best = best[np.argsort(rank[best], kind="stable")]
    best = np.sort(best[: max(4, int(np.searchsorted(offsets(objects[image[best]]), _PAIRS)))])
    widths = objects[image[best]]
    return Sample(truth, found, (np.repeat(best, widths), spans(np.searchsorted(truth.image, image[best]), widths)))
