"""What an opened image shows of each object and detection. `loadDetails` in static/source.js makes rows of it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.analysis import Analysis
from detmap.analysis.errors import NONE
from detmap.data import Rows
from detmap.data.boxes import to_xyxy
from detmap.viewer.labels import Labels, json_records
from detmap.viewer.packing import Packed, Rising, pack

DECIMALS = 2  # of a pixel: enough to draw a shape, and to label it again
IOU_STEPS = 10_000
IOU_NOISE = 1e-12  # keeps an IoU of 0.7, which no float holds, from becoming 0.6999


class Details:
    """Packs the details of one model's images. One row points to another by that one's place within their image."""

    def __init__(self, analysis: Analysis, labels: Labels | None = None) -> None:
        """Prepare to describe any images. The details of one of the models also carry the `labels`."""
        self._labels = labels
        self._analysis = analysis
        self._evaluation = analysis.evaluation

    def pack(self, chosen: Sequence[int] | Ints) -> Packed:
        """Pack the objects and the detections of some images, in the order of the page's lists."""
        images = np.array(chosen, np.int32)
        labels = {} if self._labels is None else self._labels.columns(images)
        return pack({"images": images, **self._objects(images), **self._detections(images), **labels})

    def _objects(self, images: Ints) -> dict[str, object]:
        """Return the columns of some images' objects."""
        truth = self._evaluation.aligned.truth
        rows = self._evaluation.matches.objects.by_image.of(images)
        attributes = None if truth.attributes is None else json_records(truth.attributes.take(rows))
        return {
            "objectRow": Rising(truth.input_rows(rows).astype(np.int32)),
            "objectBox": _corners(truth, rows),
            "objectArea": truth.area_of(rows).astype(np.float64).round(DECIMALS),
            "objectShape": _shapes(truth, rows),
            "objectScore": None if truth.scores is None else truth.scores[rows].astype(np.float64),
            "objectFlags": truth.flags[rows].astype(np.uint8),
            "objectAttributes": attributes,
        }

    def _detections(self, images: Ints) -> dict[str, object]:
        """Return the columns of some images' detections."""
        detections = self._evaluation.aligned.detections
        rows = self._evaluation.matches.by_image.of(images)
        return {
            "detectionRow": Rising(detections.input_rows(rows).astype(np.int32)),
            "detectionBox": _corners(detections, rows),
            "detectionShape": _shapes(detections, rows),
            "detectionScore": detections.scores[rows].astype(np.float64),
            "detectionNearest": self._object_places[self._analysis.kinds.nearest[rows]],
            "detectionIou": _cut_decimals(self._iou[rows]),
            **self._other_close_pairs(rows),
        }

    def _other_close_pairs(self, rows: Ints) -> dict[str, object]:
        """Return the objects other than the nearest that some detections, if false positives, overlap enough to hit.

        A mix-up or a duplicate at the operating point may be about one of those.
        """
        close = self._analysis.all_surroundings.close
        places = np.full(len(self._iou), NONE, np.int32)
        places[rows] = np.arange(len(rows))
        is_other = close.object != self._analysis.kinds.nearest[close.detection]
        pairs = close.take(np.flatnonzero(is_other & (places[close.detection] != NONE)))
        return {
            "closeDetection": Rising(places[pairs.detection]),
            "closeObject": self._object_places[pairs.object],
            "closeIou": _cut_decimals(pairs.overlap),
        }

    @cached_property
    def _object_places(self) -> Ints:
        """(G + 1,) each object's place within its image. The last entry, which NONE picks, is NONE."""
        by_image = self._evaluation.matches.objects.by_image
        places = np.full(len(by_image.rows) + 1, NONE, np.int32)
        places[by_image.rows] = by_image.places()
        return places

    @cached_property
    def _iou(self) -> Floats:
        """(N,) each detection's overlap with its partner, or else with the object that its error is about, or 0."""
        partners = self._evaluation.partners
        iou = self._analysis.kinds.overlap.copy()
        iou[partners.detection] = partners.overlap
        return iou


def _cut_decimals(iou: Floats) -> Floats:
    """Shorten some overlaps. They are rounded down, so that none seems to reach a threshold that it falls short of."""
    return np.floor((iou + IOU_NOISE) * IOU_STEPS) / IOU_STEPS


def _corners(side: Rows, rows: Ints) -> Floats:
    """Return (4, N) x1, y1, x2 and y2 of some rows."""
    return to_xyxy(side.boxes[rows], side.box_format).round(DECIMALS).T


def _shapes(side: Rows, rows: Ints) -> list[object] | None:
    """Write the shapes that were scored as COCO does, or return None if those are the boxes."""
    if not side.shapes:
        return None
    return list(map(_rounded, side.shapes[0].take(rows).to_coco()))


def _rounded(shape: object) -> object:
    """Round the numbers of a shape, which is an RLE, a list of numbers or a list of such lists."""
    if not isinstance(shape, list):
        return shape
    if shape and isinstance(shape[0], list):
        return list(map(_rounded, shape))
    return np.round(shape, DECIMALS).tolist()
