"""Notice where it matters that detmap sizes a detected mask by its pixels, and pycocotools by its box."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.kernels import NOT_EXHAUSTIVE
from detmap.data.geometry import Masks
from detmap.engine import curves
from detmap.engine.align import Aligned
from detmap.errors import Notice
from detmap.metrics import Evaluation
from detmap.settings.protocols import Protocol

_ROUNDING = 1e-12  # two sums of the same terms differ by less


def sized_by_mask(evaluation: Evaluation) -> Notice | None:
    """Give the reference tool's figures by size, where they differ."""
    detections = evaluation.aligned.detections
    box_areas = detections.source.box_areas
    tool = evaluation.protocol.benchmark.tool_sizing_by_box
    if tool is None or box_areas is None or detections.shapes_of(Masks) is None:
        return None
    if evaluation.protocol.narrows_by_pixels:  # the tool has no such figures
        return None
    if detections.row is not None:
        box_areas = box_areas[detections.row]
    differences = _differences(evaluation, box_areas)
    if not differences:
        return None
    message = (
        f"{detections.source.name}: each detection's size is the area of its mask. Since they also have a bbox, "
        f"{tool} takes the area of that, and gives {', '.join(differences)}. Without bbox, both agree."
    )
    return Notice("sized-by-mask", message)


def _differences(evaluation: Evaluation, other_areas: Floats) -> list[str]:
    """Describe each metric that changes if the detections have other (N,) areas."""
    from detmap.engine.resizing import with_other_sizes

    aligned = evaluation.aligned
    ranges = _ranges_of(other_areas, aligned.protocol)
    moved = ranges ^ _ranges_of(aligned.detections.area_of(), aligned.protocol)
    moved[_never_fp(aligned)] = 0
    if not moved.any():
        return []
    ranking = with_other_sizes(evaluation.matches, ranges=ranges, moved=moved)
    steps = curves.condense(ranking)
    ap_table = curves.trace(steps, evaluation.object_counts, ranking.n_thresholds, evaluation.interpolation)
    theirs = evaluation.aggregator.metrics(ap_table, evaluation.object_counts)
    return [
        f"{name} {theirs[name]:.4f} for {ours:.4f}"
        for name, ours in evaluation.metrics.items()
        if ours is not None and abs(theirs[name] - ours) > _ROUNDING
    ]


def _ranges_of(areas: Floats, protocol: Protocol) -> Ints:
    """Set a bit for each area range that holds an area."""
    bits = np.zeros(len(areas), np.uint16)
    for area_index, area_range in enumerate(protocol.area_ranges):
        is_inside = (areas >= area_range.low) & (areas <= area_range.high)
        bits |= is_inside.astype(np.uint16) << area_index
    return bits


def _never_fp(aligned: Aligned) -> Ints:
    """Find the detections of a class that LVIS does not label exhaustively in their image. No size makes them count."""
    image_labels = aligned.truth.image_labels
    if image_labels is None or not aligned.protocol.federated:
        return np.empty(0, np.intp)
    image, label, kind = image_labels.astype(np.int64).T
    n_classes = len(aligned.truth.classes.keys)
    incomplete_cells = (image * n_classes + label)[kind == NOT_EXHAUSTIVE]
    cells = aligned.detections.image.astype(np.int64) * n_classes + aligned.detections.label
    return np.flatnonzero(np.isin(cells, incomplete_cells))
