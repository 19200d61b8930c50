"""The overlap of Boundary AP (Cheng et al. 2021): the lesser of the IoU of two masks and that of their boundaries.

A mask's *core* is what erosion leaves of it, and its *boundary* is the rest.
"""

import numpy as np

from detmap._base.arrays import Floats, Ints, distinct
from detmap._base.records import Record
from detmap._base.wrappers.masks import Decoded, intersect
from detmap.data.boxes import iou_from_areas
from detmap.data.geometry.base import Candidates
from detmap.data.geometry.masks import MaskGeometry, MeasuredMasks, in_parts
from detmap.data.rows import Rows

DIAGONAL_IN_DEPTHS = 50  # a boundary is 2% of the image's diagonal deep: the paper's value for COCO and LVIS


class _PairedMasks(Record, frozen=True, kw_only=True):
    """The N masks on one side of P pairs.

    Attributes:
        decoded: their edges and areas.
        size: (N, 2) the width and height of their images.
        of_pair: (P,) each pair's mask.
    """

    decoded: Decoded
    size: Ints
    of_pair: Ints

    @property
    def areas(self) -> Floats:
        """(P,) the pixels of each pair's mask."""
        return self.decoded.areas[self.of_pair]


class BoundaryGeometry(MaskGeometry):
    """The lesser of mask IoU and boundary IoU. A crowd keeps the overlap of its mask."""

    name = "boundary"
    aliases = ()
    noun = "mask boundaries"
    metric_mark = r"^boundary[_./]"
    borrows_from = MaskGeometry

    def overlap(self, truth: Rows, detections: Rows, candidates: Candidates, floor: float) -> Floats:
        """Compute (P,) the overlap of each pair. Those whose masks do not reach `floor` are not eroded."""
        overlap = super().overlap(truth, detections, candidates, floor)
        hopeful = np.flatnonzero((overlap >= floor) & ~candidates.over_detection)
        true_masks = truth.required_shapes(MeasuredMasks)
        detected_masks = detections.required_shapes(MeasuredMasks)
        n_edges = true_masks.capacity[candidates.object[hopeful]]
        n_edges += detected_masks.capacity[candidates.detection[hopeful]]
        for part in in_parts(hopeful, n_edges):
            objects = _paired(true_masks, candidates.object[part])
            detected = _paired(detected_masks, candidates.detection[part])
            overlap[part] = np.minimum(overlap[part], _boundary_iou(objects, detected))
        return overlap


def _paired(masks: MeasuredMasks, row_of_pair: Ints) -> _PairedMasks:
    """Decode one side of some pairs, each mask once."""
    rows = distinct(row_of_pair)
    return _PairedMasks(decoded=masks.decode(rows), size=masks.size[rows], of_pair=np.searchsorted(rows, row_of_pair))


def _shared_pixels(objects: _PairedMasks, detections: _PairedMasks) -> Floats:
    """Count (P,) the pixels that the two masks of each pair have in common."""
    return intersect(objects.decoded, detections.decoded, first_rows=objects.of_pair, second_rows=detections.of_pair)


def _boundary_iou(objects: _PairedMasks, detections: _PairedMasks) -> Floats:
    """Compute (P,) the IoU of the boundaries of pairs, from what their masks and their cores share."""
    object_cores = objects.replace(decoded=_cores(objects))
    detection_cores = detections.replace(decoded=_cores(detections))

    # Take away the shared pixels that lie in either core. Those in both have then been taken twice.
    shared = _shared_pixels(objects, detections)
    shared -= _shared_pixels(object_cores, detections) + _shared_pixels(objects, detection_cores)
    shared += _shared_pixels(object_cores, detection_cores)
    object_areas = objects.areas - object_cores.areas
    detection_areas = detections.areas - detection_cores.areas
    return iou_from_areas(shared, object_areas, detection_areas)


def _cores(masks: _PairedMasks) -> Decoded:
    """Erode the masks."""
    from detmap._base.wrappers.erosion import erode  # every job loads this module, and few need its kernel

    return erode(masks.decoded, heights=masks.size[:, 1].astype(np.int64), depths=_depths(masks.size))


def _depths(image_sizes: Ints) -> Ints:
    """Compute (N,) how many pixels deep a boundary is in images of (N, 2) widths and heights."""
    diagonals = np.sqrt(np.square(image_sizes, dtype=np.float64).sum(axis=1))
    depths = np.ceil(diagonals / DIAGONAL_IN_DEPTHS - 0.5)  # a half is rounded down, as in faster-coco-eval
    return np.asarray(np.maximum(depths, 1), np.int64)
