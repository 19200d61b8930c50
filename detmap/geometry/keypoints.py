"""Object keypoint similarity (OKS)."""

import numpy as np

from detmap.arrays import Bools, Floats, Ints
from detmap.data import Rows, Side
from detmap.data import boxes as layouts
from detmap.errors import InputError
from detmap.geometry.box import Box

PAIRS_AT_ONCE = 2000  # keeps the arrays in the cache


class Keypoints(Box):
    def measure(self, rows: Side) -> Side:
        assert rows.keypoints is not None
        points, wanted = rows.keypoints.shape[1], len(self.protocol.sigmas)
        if len(rows) and points != wanted:
            fix = "Give one sigma a keypoint with --sigmas, and the same skeleton on both sides."
            raise InputError(f"{rows.place(0)}: it has {points} keypoints, but there are {wanted} sigmas. {fix}")
        if (boxless := np.isnan(rows.boxes[:, 0])).any():
            boxes = np.array(layouts.to_xywh(rows.boxes, rows.box_format))
            shown = rows.keypoints if boxless.all() else rows.keypoints[boxless]
            boxes[boxless] = layouts.to_xywh(layouts.around(shown), "xyxy")
            rows = rows.but(boxes=boxes, box_format="xywh")
        return super().measure(rows)

    def floor(self, threshold: float) -> float:
        return 0  # points can be close although the boxes are apart

    def overlaps(
        self, truth: Rows, found: Rows, pairs: tuple[Ints, Ints], over_found: Bools, of_boxes: Floats, floor: float
    ) -> Floats:
        result = np.empty(len(of_boxes))
        for start in range(0, len(result), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            result[part] = self._similarity(truth, found, pairs[0][part], pairs[1][part])
        return result

    def _similarity(self, truth: Rows, found: Rows, objects: Ints, detections: Ints) -> Floats:
        assert truth.keypoints is not None and found.keypoints is not None and truth.areas is not None
        wanted, got = truth.keypoints.take(objects, axis=0), found.keypoints.take(detections, axis=0)
        gap, counted = got - wanted, wanted[:, :, 2] > 0
        if (bare := ~counted.any(axis=1)).any():  # with no point to aim at, aim at the box, grown by its own size
            box = layouts.to_xywh(truth.boxes[objects[bare]], truth.box_format)[:, None, :]
            near, far, points = box[..., :2] - box[..., 2:], box[..., :2] + box[..., 2:] * 2, got[bare, :, :2]
            gap[bare, :, :2] = np.maximum(0, near - points) + np.maximum(0, points - far)
            counted[bare] = True
        variances, scale = (np.array(self.protocol.sigmas) * 2) ** 2, truth.areas[objects, None] + 2.0**-52
        error = (gap[:, :, 0] ** 2 + gap[:, :, 1] ** 2) / variances / scale / 2
        # Past 700 the exponential is denormal, which is slow and adds nothing.
        return np.asarray((np.exp(-np.minimum(error, 700)) * counted).sum(axis=1) / counted.sum(axis=1))
