"""What a geometry is: its facts, and how it measures shapes and their overlap."""

from typing import ClassVar

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data.rows import Rows, Side
from detmap.data.shapes import Shapes
from detmap.data.sides import TruthRows
from detmap.errors import InputError

DEFAULT_GEOMETRY = "bbox"
BOXES_MEET = 1e-300  # an overlap of boxes that any shared area reaches


class OverlapRules(Record, frozen=True, kw_only=True):
    """The rules of a protocol that change an overlap.

    Attributes:
        single_precision: box IoU is computed in float32.
        sigmas: how far each keypoint may stray. Without any, skeletons can be measured but not compared.
        oks_box_share: the scale of OKS is this share of the object's box. If None, it is the object's area.
        unlabelled_objects_count: an object with no labelled keypoint counts, although nothing can match it.
        probiou: rotated boxes overlap as Gaussians, not as polygons.
    """

    single_precision: bool = False
    sigmas: tuple[float, ...] = ()
    oks_box_share: float | None = None
    unlabelled_objects_count: bool = False
    probiou: bool = False


class Candidates(Record, frozen=True, kw_only=True):
    """P pairs of an object and a detection whose boxes lie close enough for their shapes to overlap.

    Attributes:
        object: (P,) row in the ground truth.
        detection: (P,) row in the detections.
        over_detection: (P,) whether the overlap is a share of the detection's area, as for a crowd, not of the union.
        box_overlap: (P,) the overlap of the boxes, from 0 to 1.
    """

    object: Ints
    detection: Ints
    over_detection: Bools
    box_overlap: Floats

    def take(self, chosen: Ints | slice) -> "Candidates":
        """Return some of the pairs."""
        return Candidates(
            object=self.object[chosen],
            detection=self.detection[chosen],
            over_detection=self.over_detection[chosen],
            box_overlap=self.box_overlap[chosen],
        )


class Geometry:
    """A kind of shape that can be scored. The matcher finds pairs whose boxes meet, and it gives their overlap.

    A subclass states the facts, and writes `measure` and `overlap`.

    Attributes:
        name: its value of ``--iou-type``.
        aliases: other spellings of that value.
        noun: what messages and reports call its shapes, in the plural.
        metric_mark: a pattern for how other tools mark its metrics, as in ``mAP50(B)`` or ``segm_mAP``.
        shapes_type: what rows hold for it beside their boxes, or None if it is derived from the boxes.
        borrows_from: the geometry whose shapes it scores in another way, if any. Inputs are read for that one.
        caller_key: the keyword, or the key of an image's dict, under which a caller gives its shapes.
        also_readable_as: other geometries that a file of its shapes may be read for.
        is_plain_box: whether the boxes are all that is scored.
        needs_pixels: whether its overlap changes when an image is stretched.
        needs_image_sizes: whether its shapes cannot be measured without the size of their image.
        uses_sigmas: whether its overlap needs a constant for each keypoint.
    """

    name: ClassVar[str]
    aliases: ClassVar[tuple[str, ...]]
    noun: ClassVar[str]
    metric_mark: ClassVar[str]
    shapes_type: ClassVar[type[Shapes] | None] = None
    borrows_from: ClassVar["type[Geometry] | None"] = None
    caller_key: ClassVar[str | None] = None
    also_readable_as: ClassVar[tuple[str, ...]] = ()
    is_plain_box: ClassVar[bool] = False
    needs_pixels: ClassVar[bool] = False
    needs_image_sizes: ClassVar[bool] = False
    uses_sigmas: ClassVar[bool] = False

    def __init__(self, rules: OverlapRules) -> None:
        """Keep the rules by which shapes overlap."""
        self.rules = rules

    def measure(self, rows: Side) -> Side:
        """Return the rows with a box around each shape, and with each shape's own area where none is stated."""
        raise NotImplementedError

    def overlap(self, truth: Rows, detections: Rows, candidates: Candidates, floor: float) -> Floats:
        """Compute (P,) the overlap of each pair of measured shapes. Below `floor`, any value below it will do."""
        raise NotImplementedError

    def floor(self, iou_threshold: float) -> float:
        """Return the overlap of boxes below which their shapes cannot reach the threshold."""
        return min(iou_threshold, BOXES_MEET)

    @classmethod
    def read_as(cls) -> "type[Geometry]":
        """Return the geometry that inputs are read for: this one, unless it borrows its shapes."""
        return cls.borrows_from or cls

    @classmethod
    def own_shapes(cls, rows: Rows) -> tuple[Shapes, ...]:
        """Return those of the rows' shapes that are this geometry's: one, or none."""
        if cls.shapes_type is None:
            return ()
        return tuple(shapes for shapes in rows.shapes if isinstance(shapes, cls.shapes_type))

    def is_held_by(self, rows: Rows) -> bool:
        """Tell whether the rows have this geometry's shapes, or boxes if it needs no others."""
        if self.shapes_type is None:
            return _every_row_has_a_box(rows)
        return bool(self.own_shapes(rows))

    def with_implied_shapes(self, rows: Side) -> Side:
        """Give rows the shapes that they need not state. A side with no rows holds every geometry."""
        if len(rows) or self.shapes_type is None or self.is_held_by(rows):
            return rows
        return rows.with_shapes(self.shapes_type.empty())

    def select(self, rows: Side) -> Side:
        """Return the rows with this geometry's shapes and no others. Raise if they have none."""
        # Masks or keypoints say more than the rotated boxes beside them.
        richest_first = sorted(rows.shapes, key=lambda shapes: shapes.replaces_boxes)
        held = [shapes.geometry_name for shapes in richest_first]
        read_as = self.read_as()
        rows = self.with_implied_shapes(rows)
        if not self.is_held_by(rows):
            others = [name for name in held if name != read_as.name] or [DEFAULT_GEOMETRY]
            raise InputError(
                f"{rows.source.name}: it has no {read_as.noun}, which --iou-type {self.name} scores. "
                f"Add them, or score what it has with --iou-type {rows.source.also_holds or others[0]}."
            )

        also_holds = rows.source.also_holds or next(iter(held), None)
        if also_holds == read_as.name:
            also_holds = None
        return rows.replace(source=rows.source.replace(also_holds=also_holds), shapes=self.own_shapes(rows))

    def mark_unlabelled(self, truth: TruthRows) -> TruthRows:
        """Flag the objects whose shape gives a detection nothing to match."""
        return truth


def _every_row_has_a_box(rows: Rows) -> bool:
    """Tell whether every row has a box. Only beside other shapes can some rows have one, and others none."""
    if np.isnan(rows.boxes[:1]).any():
        return False
    may_lack_some = any(shapes.boxes_are_optional for shapes in rows.shapes)
    return not (may_lack_some and np.isnan(rows.boxes).any())


def fill_areas(rows: Side, own_areas: Floats) -> Side:
    """Return the rows with the shapes' own areas where none is stated."""
    if rows.areas is None:
        return rows.replace(areas=own_areas)
    return rows.replace(areas=np.where(np.isnan(rows.areas), own_areas, rows.areas))
