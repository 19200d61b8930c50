"""Erode decoded masks."""

import numpy as np

from detmap._base.arrays import Ints
from detmap._base.kernels import erosion as kernel
from detmap._base.wrappers.checks import check
from detmap._base.wrappers.masks import Decoded


def erode(masks: Decoded, *, heights: Ints, depths: Ints) -> Decoded:
    """Find what is left of each mask after `depths` erosions by a 3 x 3 square, with zeros outside its image.

    Args:
        masks: N masks.
        heights: (N,) int64, the height of each mask's image.
        depths: (N,) int64, the number of erosions, at least 1.
    """
    n_masks = len(masks.areas)
    check(np.int64, (n_masks,), heights=heights, depths=depths)

    # At every step, each run has a square's side of the mask's pixels to itself.
    most_runs = masks.areas.astype(np.int64) // (2 * depths + 1)
    capacity = 2 * most_runs
    edges = np.empty(capacity.sum() + 1, np.uint32)
    bounds = np.empty(n_masks + 1, np.int64)
    areas = np.empty(n_masks)
    kernel.erode(
        edges=masks.edges,
        bounds=masks.bounds,
        heights=heights,
        depths=depths,
        most_capacity=int(capacity.max(initial=0)),
        core_edges=edges,
        core_bounds=bounds,
        core_areas=areas,
    )
    return Decoded(edges=edges, bounds=bounds, areas=areas)
