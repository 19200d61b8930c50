"""Object keypoint similarity (OKS)."""

import numpy as np

from detmap.arrays import Bools, Floats, Ints
from detmap.data import Rows, Side
from detmap.data import boxes as layouts
from detmap.errors import InputError
from detmap.geometry.box import Box
from detmap.kernels import points

PAIRS_AT_ONCE = 2000  # keeps the arrays in the cache


class Keypoints(Box):
    def measure(self, rows: Side) -> Side:
        assert rows.keypoints is not None
        given, wanted = rows.keypoints.shape[1], len(self.protocol.sigmas)
        if len(rows) and given != wanted:
            fix = "Give one sigma a keypoint with --sigmas, and the same skeleton on both sides."
            raise InputError(f"{rows.place(0)}: it has {given} keypoints, but there are {wanted} sigmas. {fix}")
        boxes, boxless = layouts.to_xywh(rows.boxes, rows.box_format), np.isnan(rows.boxes[:, :1])
        if boxless.any():
            boxes = np.where(boxless, layouts.to_xywh(layouts.around(rows.keypoints), "xyxy"), boxes)
        rows = rows.but(
            boxes=np.ascontiguousarray(boxes), box_format="xywh", keypoints=np.ascontiguousarray(rows.keypoints)
        )
        return super().measure(rows)

    def floor(self, threshold: float) -> float:
        return 0  # points can be close although the boxes are apart

    def overlaps(
        self, truth: Rows, found: Rows, pairs: tuple[Ints, Ints], over_found: Bools, of_boxes: Floats, floor: float
    ) -> Floats:
        result, variances = np.empty(len(of_boxes)), (np.array(self.protocol.sigmas) * 2) ** 2
        shapes = truth.keypoints, found.keypoints, truth.boxes, truth.areas, variances
        for start in range(0, len(result), PAIRS_AT_ONCE):
            objects, detections = (rows[start : start + PAIRS_AT_ONCE] for rows in pairs)
            exponents, counted = np.empty((len(objects), len(variances))), np.empty(len(objects))
            points.oks_exponents(objects, detections, *shapes, exponents, counted)
            result[start : start + PAIRS_AT_ONCE] = np.exp(exponents, out=exponents).sum(axis=1) / counted
        return result
