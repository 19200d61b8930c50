"""Describe the objects as the matcher sees them: which count, and which treat their detections in a special way."""

from typing import Self

import numpy as np

from detmap._base import kernels, limits
from detmap._base.arrays import Bools, Ints
from detmap._base.grouping import Groups, group, sort_within
from detmap._base.records import Record
from detmap._base.wrappers.curves import count_objects
from detmap.data import Rows, TruthRows
from detmap.data.rows import CROWD, DIFFICULT, REGION, UNLABELLED
from detmap.engine.align import Aligned
from detmap.errors import InputError
from detmap.settings.protocols import Protocol

_ABSORBS = kernels.SECOND_TIER | kernels.REUSABLE | kernels.OVER_DETECTION
_CROWD_TRAITS = {"region": _ABSORBS, "group": _ABSORBS | kernels.GROUP, "flagged": 0, "plain": 0}


class Objects(Record, frozen=True, kw_only=True):
    """Holds what the protocol makes of G objects.

    Attributes:
        by_image: their rows by image, from left to right.
        traits: (G,) uint8, the kernels' SECOND_TIER, REUSABLE, ... bits.
        flagged: (G,) which count in no area range: for their flags, or since what counts was narrowed.
        ignored_in: (G,) uint16, a bit for each area range in which the object does not count.
    """

    by_image: Groups
    traits: Ints
    flagged: Bools
    ignored_in: Ints

    def counted(self, area_index: int = 0) -> Bools:
        """Tell which objects count in an area range."""
        return np.asarray(self.ignored_in & (1 << area_index) == 0)

    def ignoring(self, ignored: Bools, n_ranges: int) -> Self:
        """Return the objects with some more of them ignored in every area range."""
        every_range = np.uint16((1 << n_ranges) - 1)
        return self.replace(flagged=self.flagged | ignored, ignored_in=np.where(ignored, every_range, self.ignored_in))

    def tally(self, aligned: Aligned) -> Ints:
        """Return (A, K) how many count in each area range and class."""
        return count_objects(
            label=aligned.truth.label,
            ignored_in=self.ignored_in,
            n_ranges=len(aligned.protocol.area_ranges),
            n_classes=len(aligned.truth.classes.keys),
        )


def describe_objects(aligned: Aligned) -> Objects:
    """Apply the protocol's view of crowds, flags and sizes."""
    truth = aligned.truth
    protocol = aligned.protocol
    flagged = truth.flags & _ignored_flags(protocol) != 0

    traits = np.zeros(len(truth), np.uint8)
    traits[truth.flags & CROWD != 0] = _CROWD_TRAITS[protocol.crowd]
    traits[truth.flags & REGION != 0] = _ABSORBS | kernels.ANY_CLASS

    by_image = group_by_image(aligned, truth)
    left_edges = np.ascontiguousarray(truth.boxes[:, 0])
    sort_within(by_image, left_edges, falling=False)
    return Objects(by_image=by_image, traits=traits, flagged=flagged, ignored_in=_ignored_in(truth, flagged, protocol))


def group_by_image(aligned: Aligned, side: Rows) -> Groups:
    """Group one side's rows by image, and refuse an image that has too many."""
    images = aligned.truth.images
    groups = group(side.image, len(images.keys))
    sizes = np.diff(groups.bounds)
    if sizes.max(initial=0) > limits.BOXES_IN_IMAGE:
        raise InputError(
            f"{side.source.name}: image {images.title(int(sizes.argmax()))} has {sizes.max():,} boxes, more than the "
            f"limit of {limits.BOXES_IN_IMAGE:,}. Check the image ids, or cut the image into tiles."
        )
    return groups


def _ignored_flags(protocol: Protocol) -> int:
    """Return the flags that keep an object from counting."""
    flags = REGION
    if protocol.unlabelled == "ignore":
        flags |= UNLABELLED
    if protocol.difficult == "ignore":
        flags |= DIFFICULT
    if protocol.crowd in ("region", "flagged"):
        flags |= CROWD
    return flags


def _ignored_in(truth: TruthRows, flagged: Bools, protocol: Protocol) -> Ints:
    """Return, for each object, a bit for each area range in which it does not count."""
    assert truth.areas is not None
    ignored_in = np.zeros(len(truth), np.uint16)
    for area_index, area_range in enumerate(protocol.area_ranges):
        ignored = flagged | (truth.areas < area_range.low) | (truth.areas > area_range.high)
        ignored_in |= ignored.astype(np.uint16) << area_index
    return ignored_in
