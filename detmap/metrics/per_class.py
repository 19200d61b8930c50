"""The row of figures that a result has for each class."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Floats, defined
from detmap.engine.align import Aligned
from detmap.engine.curves import APTable
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.documents import Figures, as_class_row
from detmap.metrics.schema import ClassRow
from detmap.settings.parsing import threshold_name
from detmap.settings.protocols import Protocol


def ap_names(protocol: Protocol) -> list[str]:
    """Name a class's AP over all IoU thresholds, and then its AP at each."""
    return ["AP", *(f"AP{threshold_name(iou_threshold)}" for iou_threshold in protocol.iou)]


def class_rows(names: Sequence[str], ap: Floats, counts: OutcomeCounts, protocol: Protocol) -> list[ClassRow]:
    """Return a row for each of K classes.

    Args:
        ap: (K, T) AP at each IoU threshold, for objects of all sizes.
        counts: (K,) the outcomes at the operating point.
    """
    keys = ap_names(protocol)
    ap_rows = np.column_stack([ap.mean(axis=1), ap]).tolist()
    rows = []
    for name, ap_row, tally in zip(names, ap_rows, counts.tallies()):
        ap_by_key = {key: defined(value) for key, value in zip(keys, ap_row)}
        rows.append(as_class_row(name=name, objects=tally["TP"] + tally["FN"], ap=ap_by_key, tally=tally))
    return rows


def recall_and_ap_by_size(ap_table: APTable, aligned: Aligned) -> list[Figures]:
    """Return each class's ``AR`` at the highest cap and its AP in each area range, over all IoU thresholds."""
    protocol = aligned.protocol
    recall = ap_table.recall[0].mean(axis=1)  # (K,)
    ap_by_size = ap_table.ap[1:].mean(axis=2)  # (A - 1, K), since the first range holds all objects
    if protocol.no_scores:
        recall.fill(np.nan)
    if not aligned.sized:
        ap_by_size.fill(np.nan)
    keys = ["AR", *(f"AP_{area_range.name}" for area_range in protocol.area_ranges[1:])]
    rows = np.vstack([recall, ap_by_size]).T.tolist()
    return [{key: defined(value) for key, value in zip(keys, row)} for row in rows]
