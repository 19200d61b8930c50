"""Choose pairs by falling overlap, where no score says which detection goes first."""

import numpy as np

from detmap._base import kernels
from detmap.engine.objects import Objects
from detmap.engine.pairs import Pairs
from detmap.settings.protocols import Protocol


def closest_pairs(pairs: Pairs, objects: Objects, protocol: Protocol) -> Pairs:
    """Keep at most one pair for each detection, so that the matcher has no choice that an order could sway.

    The pairs with objects that count go first, and the closest of them before the others. Equal overlaps go by row.
    """
    is_ignored = ~objects.counted()[pairs.object]
    traits = objects.traits[pairs.object]
    goes_last = is_ignored | (traits & kernels.SECOND_TIER != 0)
    is_reusable = traits & kernels.REUSABLE != 0
    if protocol.flagged == "alongside":
        is_reusable |= is_ignored
    order = np.lexsort((pairs.object, pairs.detection, -pairs.overlap, goes_last))

    served: set[int] = set()
    taken: set[int] = set()
    kept = []
    columns = (order, pairs.detection[order], pairs.object[order], is_reusable[order])
    for place, detection, target, reusable in zip(*(column.tolist() for column in columns)):
        if detection in served or target in taken:
            continue
        kept.append(place)
        served.add(detection)
        if not reusable:
            taken.add(target)
    return pairs.take(np.sort(np.array(kept, np.intp)))
