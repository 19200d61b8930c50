"""The overlap of Boundary AP (Cheng et al. 2021): the lesser of the IoU of two masks and that of their boundaries.

A mask's *core* is what erosion leaves of it, and its *boundary* is the rest.
"""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.wrappers.erosion import erode
from detmap._base.wrappers.masks import Decoded
from detmap.data.boxes import iou_from_areas
from detmap.data.geometry.masks import MaskGeometry, PairedMasks, shared_pixels

DIAGONAL_IN_DEPTHS = 50  # a boundary is 2% of the image's diagonal deep: the paper's value for COCO and LVIS


class BoundaryGeometry(MaskGeometry):
    """The lesser of mask IoU and boundary IoU. A crowd keeps the overlap of its mask."""

    name = "boundary"
    aliases = ()
    noun = "mask boundaries"
    metric_mark = r"^boundary[_./]"
    borrows_from = MaskGeometry

    def _exact_overlap(self, objects: PairedMasks, detections: PairedMasks, crowds: Bools, floor: float) -> Floats:
        """Compute the overlap of some pairs. Those whose masks do not reach `floor` are not eroded."""
        shared = shared_pixels(objects, detections)
        overlap = iou_from_areas(shared, objects.areas, detections.areas, over_second=crowds)
        hopeful = np.flatnonzero((overlap >= floor) & ~crowds)
        boundary_iou = _boundary_iou(objects.take(hopeful), detections.take(hopeful), shared[hopeful])
        overlap[hopeful] = np.minimum(overlap[hopeful], boundary_iou)
        return overlap


def _boundary_iou(objects: PairedMasks, detections: PairedMasks, shared_by_masks: Floats) -> Floats:
    """Compute (P,) the IoU of the boundaries of pairs, from what their masks and their cores share."""
    object_cores = objects.replace(decoded=_cores(objects))
    detection_cores = detections.replace(decoded=_cores(detections))

    # Take away the shared pixels that lie in either core. Those in both have then been taken twice.
    shared = shared_by_masks - shared_pixels(object_cores, detections) - shared_pixels(objects, detection_cores)
    shared += shared_pixels(object_cores, detection_cores)
    object_areas = objects.areas - object_cores.areas
    detection_areas = detections.areas - detection_cores.areas
    return iou_from_areas(shared, object_areas, detection_areas, over_second=np.zeros(len(shared), np.bool_))


def _cores(masks: PairedMasks) -> Decoded:
    """Erode the masks that are in a pair, each once."""
    depths = np.zeros(len(masks.size), np.int64)
    depths[masks.of_pair] = _depths(masks.size[masks.of_pair])
    return erode(masks.decoded, heights=masks.size[:, 1].astype(np.int64), depths=depths)


def _depths(image_sizes: Ints) -> Ints:
    """Compute (N,) how many pixels deep a boundary is in images of (N, 2) widths and heights."""
    diagonals = np.sqrt(np.square(image_sizes, dtype=np.float64).sum(axis=1))
    depths = np.ceil(diagonals / DIAGONAL_IN_DEPTHS - 0.5)  # a half is rounded down, as in faster-coco-eval
    return np.asarray(np.maximum(depths, 1), np.int64)
