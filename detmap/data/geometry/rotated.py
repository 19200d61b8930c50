"""Rotated boxes and other quadrilaterals, which overlap as polygons or by ProbIoU."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data import boxes
from detmap.data.convert import box_rows
from detmap.data.geometry import probiou
from detmap.data.geometry.base import BOXES_MEET, Candidates, Geometry, fill_areas
from detmap.data.geometry.boxes import BoxGeometry
from detmap.data.rows import Rows, Side
from detmap.data.shapes import PackedShapes, Shapes
from detmap.data.sides import TruthRows


class RotatedBoxes(Shapes, PackedShapes, frozen=True, kw_only=True):
    """N quadrilaterals. Most come as boxes in a rotated format, through `upright_boxes`.

    Attributes:
        corners: (N, 4, 2) x and y of each corner, in order around the shape.
    """

    corners: Floats

    geometry_name = "obb"
    coco_key = "poly"
    row_noun = "rotated box"
    replaces_boxes = True

    @classmethod
    def empty(cls) -> Self:
        """Return no quadrilaterals."""
        return cls(corners=np.empty((0, 4, 2)))

    @classmethod
    def from_caller(cls, value: object) -> Self:
        """Copy quadrilaterals given as (N, 8) or (N, 4, 2) corners."""
        return cls(corners=box_rows(value, "corners").reshape(-1, 4, 2))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Put quadrilaterals end to end."""
        return cls(corners=np.concatenate([part.corners for part in parts]))

    @property
    def n_rows(self) -> int:
        """The number of quadrilaterals."""
        return len(self.corners)

    @property
    def coordinates(self) -> Floats:
        """(N, 4, 2) the corners."""
        return self.corners

    def areas(self) -> Floats:
        """Compute (N,) the area of each quadrilateral. One that crosses itself is its two triangles."""
        from detmap._base.wrappers import clipping  # every job loads this module, and few need its kernel

        return clipping.measure(self.corners)

    def overlap(self, other: Self, *, rows: Ints, other_rows: Ints, over_other: Bools | None = None) -> Floats:
        """Compute (P,) the IoU of pairs, as polygons. Where `over_other` is set, it is a share of the other's area."""
        from detmap._base.wrappers import clipping

        areas = clipping.intersect(self.corners, other.corners, first_rows=rows, second_rows=other_rows)
        return boxes.iou_from_areas(areas.shared, areas.first, areas.second, over_second=over_other)

    def unpack(self) -> Self:
        """Return the quadrilaterals, which readers collect as they are."""
        return self

    def take(self, rows: Ints) -> Self:
        """Return the quadrilaterals of some rows."""
        return self.replace(corners=self.corners.take(rows, axis=0))

    def scaled(self, image_sizes: Floats) -> Self:
        """Bring the corners to pixels."""
        return self.replace(corners=self.corners * image_sizes[:, None, :])

    def outline(self, row: int) -> Floats:
        """Return (4, 2) the corners of one row."""
        corners: Floats = self.corners[row]
        return corners


class UprightBoxes(Record, frozen=True, kw_only=True):
    """N boxes as rows hold them.

    Attributes:
        boxes: (N, 4) the boxes themselves, or those around rotated ones.
        box_format: how those four numbers are laid out.
        shapes: the rotated boxes, if that is what they were.
    """

    boxes: Floats
    box_format: str
    shapes: tuple[Shapes, ...] = ()


def upright_boxes(table: Floats, box_format: str) -> UprightBoxes:
    """Divide a table of boxes in any format into upright boxes and, if they are rotated, their corners."""
    if table.shape[1] == 4 and box_format in boxes.UPRIGHT:
        return UprightBoxes(boxes=table, box_format=box_format)
    if table.shape[1] == 4:  # rows that have only other shapes
        return UprightBoxes(boxes=table, box_format="xyxy")

    with np.errstate(invalid="ignore", over="ignore"):  # the check of the rows names the one at fault
        corners = boxes.to_corners(table, box_format)
    upright_format = "xyxy-normalized" if boxes.is_normalized(box_format) else "xyxy"
    shapes = RotatedBoxes(corners=corners)
    return UprightBoxes(boxes=boxes.around(corners), box_format=upright_format, shapes=(shapes,))


class RotatedGeometry(Geometry):
    """The IoU of polygons, or ProbIoU. For that, a quadrilateral stands for the smallest rectangle around it."""

    name = RotatedBoxes.geometry_name
    aliases = ("rotated", "rbox")
    noun = "rotated boxes"
    metric_mark = BoxGeometry.metric_mark
    shapes_type = RotatedBoxes

    def with_implied_shapes(self, rows: Side) -> Side:
        """Give corners to objects that have only boxes: an upright box is a rotated one too."""
        if isinstance(rows, TruthRows) and not rows.shapes and not rows.source.readings:
            return rows.with_shapes(RotatedBoxes(corners=boxes.to_corners(rows.boxes, rows.box_format)))
        return super().with_implied_shapes(rows)

    def measure(self, rows: Side) -> Side:
        """Return the rows with the upright box around each quadrilateral, and its area where none is stated."""
        corners = rows.required_shapes(RotatedBoxes).corners
        if self.rules.probiou:
            corners = probiou.smallest_rectangles(corners)
        shapes = RotatedBoxes(corners=np.ascontiguousarray(corners))
        rows = rows.with_shapes(shapes).replace(boxes=boxes.around(shapes.corners), box_format="xyxy")
        return fill_areas(rows, shapes.areas())

    def floor(self, iou_threshold: float) -> float:
        """Return the overlap of upright boxes below which a pair cannot reach the threshold."""
        if not self.rules.probiou:
            return super().floor(iou_threshold)
        return BOXES_MEET if iou_threshold >= probiou.MOST_WHEN_APART else 0

    def overlap(self, truth: Rows, detections: Rows, candidates: Candidates, floor: float) -> Floats:
        """Compute (P,) the overlap of each pair. Under ProbIoU too, a region covers a share of a detection's area."""
        objects = truth.required_shapes(RotatedBoxes)
        detected = detections.required_shapes(RotatedBoxes)
        if not self.rules.probiou:
            return _polygon_overlap(objects, detected, candidates)

        overlap = probiou.overlap(objects.take(candidates.object).corners, detected.take(candidates.detection).corners)
        regions = np.flatnonzero(candidates.over_detection)
        overlap[regions] = _polygon_overlap(objects, detected, candidates.take(regions))
        return overlap


def _polygon_overlap(objects: RotatedBoxes, detected: RotatedBoxes, pairs: Candidates) -> Floats:
    """Compute (P,) the overlap of each pair as polygons."""
    return objects.overlap(detected, rows=pairs.object, other_rows=pairs.detection, over_other=pairs.over_detection)
