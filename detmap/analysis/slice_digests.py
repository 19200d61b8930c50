"""Digests of what is in each slice, which tell whether a saved result was sliced alike."""

from collections.abc import Iterable, Mapping

import numpy as np

from detmap.analysis.members import Slicing
from detmap.data import TruthRows
from detmap.data.boxes import to_xyxy
from detmap.metrics.digests import digest


def digest_slicings(truth: TruthRows, slicings: Iterable[Slicing]) -> dict[str, str]:
    """Digest the members of the slices by each field, under keys for ``ground_truth_parts``."""
    return {f"slices:{slicing.field}": _digest_members(truth, slicing) for slicing in slicings}


def has_other_members(truth: TruthRows, slicing: Slicing, saved_parts: Mapping[str, str]) -> bool:
    """Tell whether a result was saved with other members in the slices by a field. One of 0.1.0 does not tell."""
    now = digest_slicings(truth, [slicing])
    return any(saved_parts.get(key, members) != members for key, members in now.items())


def _digest_members(truth: TruthRows, slicing: Slicing) -> str:
    """Digest each slice's name and members, whatever the order of the records."""
    names = sorted(slicing.members)
    if slicing.of == "images":
        keys = truth.images.keys
        return digest(names, [sorted(str(keys[image]) for image in slicing.members[name]) for name in names])

    # An object goes by its rank among the distinct ones, which is the same in pixels as in shares of the image.
    objects = np.column_stack([truth.image, truth.label, to_xyxy(truth.boxes, truth.box_format)])
    _, rank = np.unique(objects, axis=0, return_inverse=True)
    ranks = [np.sort(rank.ravel()[slicing.members[name]]).astype("<i8") for name in names]
    return digest(names, [len(members) for members in ranks], *ranks)
