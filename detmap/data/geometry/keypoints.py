"""Skeletons of keypoints, which overlap by object keypoint similarity (OKS)."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.wrappers.points import oks
from detmap.data.boxes import around, to_xywh
from detmap.data.convert import to_floats
from detmap.data.geometry.base import Candidates, Geometry
from detmap.data.geometry.boxes import with_box_areas
from detmap.data.rows import UNLABELLED, Rows, Side
from detmap.data.shapes import PackedShapes, Shapes
from detmap.data.sides import TruthRows
from detmap.errors import InputError

PAIRS_AT_ONCE = 5000  # keeps the exponents in the processor's cache


class Keypoints(Shapes, PackedShapes, frozen=True, kw_only=True):
    """N skeletons of P keypoints.

    Attributes:
        points: (N, P, 3) x, y and visibility. An object's keypoint is labelled if its visibility is above 0.
    """

    points: Floats

    geometry_name = "keypoints"
    coco_key = "keypoints"
    row_noun = "keypoints"
    boxes_are_optional = True

    @classmethod
    def empty(cls) -> Self:
        """Return no skeletons."""
        return cls(points=np.empty((0, 0, 3)))

    @classmethod
    def from_caller(cls, value: object) -> Self:
        """Copy skeletons given as (N, P, 3), as (N, 3 * P), or as (N, P, 2) with every keypoint visible."""
        points = to_floats(value, "keypoints")
        if not points.size:
            return cls.empty()
        if points.ndim == 3 and points.shape[2] == 3:
            return cls(points=points)
        if points.ndim == 3 and points.shape[2] == 2:
            return cls(points=np.dstack([points, np.ones(points.shape[:2])]))
        if points.ndim == 2 and points.shape[1] % 3 == 0:
            return cls(points=points.reshape(len(points), -1, 3))
        raise InputError(f"keypoints have shape {points.shape}. Give (N, P, 3) as x, y and visibility, or (N, P, 2).")

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put skeletons of one length end to end. A part without rows need not know that length."""
        filled = [part.points for part in parts if part.n_rows]
        if not filled:
            return cls.empty()
        return cls(points=np.concatenate(filled))

    @property
    def n_rows(self) -> int:
        """The number of skeletons."""
        return len(self.points)

    @property
    def n_points(self) -> int:
        """The number of keypoints in each skeleton."""
        return int(self.points.shape[1])

    @property
    def coordinates(self) -> Floats:
        """(N, P, 3) the keypoints."""
        return self.points

    @property
    def labelled(self) -> Bools:
        """(N, P) which keypoints are labelled."""
        return self.points[:, :, 2] > 0

    def unpack(self) -> Self:
        """Return the skeletons, which readers collect as they are."""
        return self

    def take(self, rows: Ints) -> Self:
        """Return the skeletons of some rows."""
        return self.replace(points=self.points.take(rows, axis=0))

    def scaled(self, image_sizes: Floats) -> Self:
        """Bring x and y to pixels. The visibility stays."""
        scale = np.column_stack([image_sizes, np.ones(len(image_sizes))])
        return self.replace(points=self.points * scale[:, None, :])

    def dots(self, row: int) -> Floats:
        """Return (P, 2) the labelled keypoints of one row."""
        skeleton: Floats = self.points[row]
        return skeleton[skeleton[:, 2] > 0, :2]


class KeypointGeometry(Geometry):
    """OKS: the mean, over an object's labelled keypoints, of a Gaussian of each one's distance from the detection's."""

    name = Keypoints.geometry_name
    aliases = ("pose", "keypoint", "oks")
    noun = "keypoints"
    metric_mark = r"\(p\)$|^(keypoints|pose)[_./]"
    shapes_type = Keypoints
    caller_key = "keypoints"
    needs_pixels = True
    uses_sigmas = True

    def measure(self, rows: Side) -> Side:
        """Return the rows with xywh boxes. A row that came without one gets the box around its keypoints."""
        skeletons = rows.required_shapes(Keypoints)
        self._check_length(rows, skeletons)

        boxes = to_xywh(rows.boxes, rows.box_format)
        boxless = np.isnan(rows.boxes[:, 0])
        if boxless.any():
            boxed = np.flatnonzero(~boxless)
            given = boxes[boxed]
            boxes = to_xywh(around(skeletons.points), "xyxy")
            boxes[boxed] = given
        rows = rows.replace(boxes=np.ascontiguousarray(boxes), box_format="xywh")
        rows = rows.with_shapes(Keypoints(points=np.ascontiguousarray(skeletons.points)))
        return with_box_areas(rows)

    def mark_unlabelled(self, truth: TruthRows) -> TruthRows:
        """Flag the objects that have no labelled keypoint."""
        flags = truth.flags.copy()
        flags[~truth.required_shapes(Keypoints).labelled.any(axis=1)] |= UNLABELLED
        return truth.replace(flags=flags)

    def floor(self, iou_threshold: float) -> float:
        """Return 0, since keypoints can be close although their boxes are apart."""
        return 0

    def overlap(self, truth: Rows, detections: Rows, candidates: Candidates, floor: float) -> Floats:
        """Compute (P,) the OKS of each pair. It is 0 for one whose keypoints are all too far apart to reach `floor`."""
        true_points = truth.required_shapes(Keypoints).points
        detected_points = detections.required_shapes(Keypoints).points
        variances = (np.array(self.rules.sigmas) * 2) ** 2
        scales = self._scales(truth)

        similarity = np.empty(len(candidates.object))
        for start in range(0, len(similarity), PAIRS_AT_ONCE):
            part = slice(start, start + PAIRS_AT_ONCE)
            similarity[part] = oks(
                objects=candidates.object[part],
                detections=candidates.detection[part],
                truth_keypoints=true_points,
                detection_keypoints=detected_points,
                truth_boxes=truth.boxes,
                scales=scales,
                variances=variances,
                floor=floor,
            )

        if self.rules.unlabelled_objects_count:
            is_labelled = (true_points[candidates.object, :, 2] > 0).any(axis=1)
            similarity[~is_labelled] = 0
        return similarity

    def _check_length(self, rows: Rows, skeletons: Keypoints) -> None:
        """Raise unless the skeletons have one keypoint for each sigma."""
        n_sigmas = len(self.rules.sigmas)
        if len(rows) and n_sigmas and skeletons.n_points != n_sigmas:
            raise InputError(
                f"{rows.place(0)}: it has {skeletons.n_points} keypoints, but there are {n_sigmas} sigmas. "
                "Give --sigmas one value for each keypoint, and use the same skeleton on both sides."
            )

    def _scales(self, truth: Rows) -> Floats:
        """Return (G,) the area against which each object's squared distances are measured."""
        if self.rules.oks_box_share is None:
            return truth.area_of()
        return truth.boxes[:, 2] * truth.boxes[:, 3] * self.rules.oks_box_share
