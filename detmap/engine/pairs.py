"""Pair detections with the objects that they overlap: a kernel finds boxes that meet, and the geometry measures."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from detmap._base import kernels, limits
from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record
from detmap._base.wrappers import pairs as search
from detmap.data import Rows
from detmap.data.geometry import Candidates
from detmap.engine.align import Aligned
from detmap.engine.geometry import geometry_of
from detmap.engine.objects import Objects
from detmap.errors import InputError


class Pairs(Record, frozen=True, kw_only=True):
    """Holds P pairs of a detection and an object that it overlaps, detection by detection.

    Attributes:
        detection: (P,) int32, a row of the detections.
        object: (P,) int32, a row of the ground truth.
        overlap: (P,) from 0 to 1.
    """

    detection: Ints
    object: Ints
    overlap: Floats

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put several sets of pairs end to end."""
        return cls(
            detection=np.concatenate([part.detection for part in parts]),
            object=np.concatenate([part.object for part in parts]),
            overlap=np.concatenate([part.overlap for part in parts]),
        )

    def take(self, chosen: Ints) -> "Pairs":
        """Return the pairs at some positions."""
        return Pairs(
            detection=self.detection.take(chosen),
            object=self.object.take(chosen),
            overlap=self.overlap.take(chosen),
        )


def find_pairs(aligned: Aligned, objects: Objects, rows: Ints, floor: float, *, any_class: bool = False) -> Pairs:
    """Pair detections, given by rising image, with the objects of their image and class that overlap by `floor`."""
    geometry = geometry_of(aligned.protocol)
    by_boxes = search.find_pairs(
        rows=rows,
        detections=boxes_of(aligned.detections),
        truth=boxes_of(aligned.truth),
        truth_by_image=objects.by_image,
        traits=objects.traits,
        n_classes=0 if any_class else len(aligned.truth.classes.keys),
        extra_pixel=aligned.protocol.extra_pixel,
        floor=geometry.floor(floor),
        limit=limits.OVERLAPPING_PAIRS,
    )
    if by_boxes is None:
        raise too_many_pairs(aligned)
    pair_detection, pair_object, box_overlap = by_boxes
    candidates = Candidates(
        object=pair_object,
        detection=pair_detection,
        over_detection=objects.traits.take(pair_object) & kernels.OVER_DETECTION != 0,
        box_overlap=box_overlap,
    )
    overlap = geometry.overlap(aligned.truth, aligned.detections, candidates, floor)
    pairs = Pairs(detection=pair_detection, object=pair_object, overlap=overlap)
    reaches_floor = overlap >= floor
    if reaches_floor.all():
        return Pairs.join([pairs])  # a copy, which lets go of the space that the search did not use
    return pairs.take(np.flatnonzero(reaches_floor))


def boxes_of(side: Rows) -> search.Boxes:
    """Return the columns of a side that the kernels read."""
    return search.Boxes(image=side.image, label=side.label, boxes=side.boxes, is_xywh=side.box_format == "xywh")


def too_many_pairs(aligned: Aligned) -> InputError:
    """Return the error for more pairs than the limit."""
    return InputError(
        f"{aligned.detections.source.name}: detections and objects overlap in more than the limit of "
        f"{limits.OVERLAPPING_PAIRS:,} pairs. Apply non-maximum suppression, or lower --max-detections."
    )
