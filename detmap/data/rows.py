"""What objects and detections share: parallel columns with one row for each box."""

from collections.abc import Iterable
from typing import Self, TypeVar

import numpy as np

from detmap._base import limits, parallel
from detmap._base.arrays import Array, Bools, Floats, Ints
from detmap._base.grouping import look_up
from detmap._base.records import Record
from detmap.data import boxes
from detmap.data.ids import Id, positions, sorted_ids
from detmap.data.shapes import Shapes, flatten_rows
from detmap.data.source import Source
from detmap.data.tables import Classes, Images
from detmap.errors import InputError, Notice, count, quote

# What a file says of an object, as bits of its flags.
CROWD = 1  # COCO's iscrowd, Open Images' group-of
DIFFICULT = 2  # or "ignore"
REGION = 4  # KITTI's DontCare: detections of any class inside it are ignored
UNLABELLED = 8  # it has no keypoints

_ROWS_A_CHECK = 1 << 15  # their boxes stay in the cache for a second pass

ShapesOfKind = TypeVar("ShapesOfKind", bound=Shapes)


class Rows(Record, frozen=True, kw_only=True, eq=False):
    """N objects or detections, in the order of the input. The columns are neither copied nor checked.

    Attributes:
        source: where they came from.
        images: the table of images.
        classes: the table of classes.
        image: (N,) index into `images`.
        label: (N,) index into `classes`.
        boxes: (N, 4) upright boxes. NaN where a row has only another shape.
        box_format: how the four numbers are laid out, and in which unit.
        areas: (N,) the size that area ranges go by; NaN or None for the shape's own.
        shapes: what the rows have beside boxes, at most once of each kind. Once aligned, only what is scored.
        row: (N,) the position in the input, once rows have been chosen or moved.
    """

    source: Source
    images: Images
    classes: Classes
    image: Ints
    label: Ints
    boxes: Floats
    box_format: str
    areas: Floats | None = None
    shapes: tuple[Shapes, ...] = ()
    row: Ints | None = None

    def __len__(self) -> int:
        """Count the rows."""
        return len(self.image)

    def __repr__(self) -> str:
        """Say where the rows came from and how many there are, without their numbers."""
        return f"<{type(self).__name__} {self.describe()}>"

    def describe(self) -> str:
        """Say where the rows came from, and count them, their images and their classes."""
        tables = f"{count(len(self.images.keys), 'image')}, {count(len(self.classes.keys), 'class')}"
        return f"from {self.source.name}: {count(len(self), 'row')}, {tables}"

    def take(self, rows: Ints) -> Self:
        """Return some rows, over the same tables. They remember their positions in the input."""
        return self.replace(
            image=take_rows(self.image, rows),
            label=take_rows(self.label, rows),
            boxes=take_rows(self.boxes, rows),
            areas=None if self.areas is None else take_rows(self.areas, rows),
            shapes=tuple(shapes.take(rows) for shapes in self.shapes),
            row=self.input_rows(rows),
        )

    def input_rows(self, rows: Ints) -> Ints:
        """Return the positions that some rows had in the input."""
        return rows if self.row is None else self.row[rows]

    def area_of(self, rows: Ints | slice = slice(None)) -> Floats:
        """Return what area ranges go by for some rows: `areas`, or else the boxes' own."""
        if self.areas is not None:
            return self.areas[rows]
        chosen = self.boxes[rows] if isinstance(rows, slice) else take_rows(self.boxes, rows)
        return np.abs(boxes.areas(chosen, self.box_format))

    def shapes_of(self, kind: type[ShapesOfKind]) -> ShapesOfKind | None:
        """Return the shapes of one kind, or None if the rows have none."""
        for shapes in self.shapes:
            if isinstance(shapes, kind):
                return shapes
        return None

    def required_shapes(self, kind: type[ShapesOfKind]) -> ShapesOfKind:
        """Return the shapes of a kind that the rows are known to have."""
        shapes = self.shapes_of(kind)
        if shapes is None:
            raise TypeError(f"{self!r} has no {kind.__name__}")
        return shapes

    def with_shapes(self, shapes: Shapes) -> Self:
        """Return the rows with these shapes, in the place of any that they have of the same kind."""
        by_kind = {each.geometry_name: each for each in (*self.shapes, shapes)}
        return self.replace(shapes=tuple(by_kind.values()))

    def in_pixels(self, image_sizes: Floats) -> Self:
        """Bring the rows to xyxy or xywh in pixels, given the (I, 2) width and height of each image."""
        rows = self
        if boxes.is_normalized(self.box_format):
            sizes = image_sizes.take(self.image, axis=0)
            scaled = tuple(shapes.scaled(sizes) for shapes in self.shapes)
            rows = self.replace(boxes=self.boxes * np.tile(sizes, 2), shapes=scaled)
        box_format = boxes.base(self.box_format)
        if box_format == "cxcywh":
            return rows.replace(boxes=boxes.to_xywh(rows.boxes, box_format), box_format="xywh")
        return rows.replace(box_format=box_format)

    def with_notices(self, *notices: Notice) -> Self:
        """Return the rows with more notices on their source."""
        return self.replace(source=self.source.replace(notices=self.source.notices + notices))

    def relabelled(self, classes: Classes, moved: Ints) -> Self:
        """Return the rows over another class table, given each old position's new one."""
        return self.replace(classes=classes, label=_moved_codes(self.label, moved))

    def with_classes(self, classes: Classes) -> Self:
        """Return the rows over a table that holds all their classes."""
        return self.relabelled(classes, positions(self.classes.keys, classes.keys))

    def with_more_classes(self, keys: Iterable[Id]) -> Self:
        """Return the rows over a sorted table that holds these classes too."""
        all_keys = sorted_ids({*self.classes.keys, *keys})
        return self.with_classes(self.classes.replace(keys=all_keys))

    def with_names(self, names: dict[Id, str], origin: str | None = None) -> Self:
        """Return the rows with named classes. `origin` is where the names are from, if not from the input itself."""
        named = self.with_classes(self.classes.declaring(names))
        return named.replace(source=self.source.replace(names_from=origin))

    def reindexed(self, images: Images, moved: Ints) -> Self:
        """Return the rows over another image table, given each old position's new one."""
        return self.replace(images=images, image=_moved_codes(self.image, moved))

    def with_images(self, images: Images) -> Self:
        """Return the rows over a list of all images. Raise if it lacks the image of a row."""
        moved = positions(self.images.keys, images.keys)
        if (moved < 0).any():
            self.refuse(moved[self.image] < 0, "the list of images lacks this image. Add it, or correct the id.")
        return self.reindexed(images, moved)

    def place(self, index: int) -> str:
        """Say where a row stands in its input."""
        input_row = index if self.row is None else int(self.row[index])
        return self.source.place(input_row, self.images.keys[self.image[index]])

    def refuse(self, faulty: Bools, cause: str, values: Array | None = None) -> None:
        """Raise for the first faulty row, if any. Its entry in `values` replaces ``{}`` in the cause."""
        if not faulty.any():
            return
        first = int(faulty.argmax())
        if values is not None:
            value = values[first : first + 1].tolist()[0]
            cause = cause.replace("{}", quote(value).replace("nan", "NaN"))
        message = f"{self.place(first)}: {cause}"
        n_others = int(faulty.sum()) - 1
        if n_others:
            message += f" The same holds for {n_others:,} more."
        raise InputError(message)

    def checked(self) -> Self:
        """Return the rows. Raise unless every coordinate can be scored."""
        has_no_boxes = bool(self.shapes) and _repeats_one_row(self.boxes)
        if not has_no_boxes:
            self._check_coordinates("box", self.boxes, may_be_missing=bool(self.shapes))
        for shapes in self.shapes:
            if shapes.coordinates is not None:
                self._check_coordinates(shapes.row_noun, shapes.coordinates, may_be_missing=False)
        return self

    def _check_coordinates(self, noun: str, column: Floats, *, may_be_missing: bool) -> None:
        """Raise for a row with a number out of range. If it `may_be_missing`, a row of only NaN is no fault."""
        blocks = [column[start : start + _ROWS_A_CHECK] for start in range(0, len(column), _ROWS_A_CHECK)]
        with parallel.using_for_pass(len(column)):
            are_in_range = parallel.thread_map(_is_in_range, blocks)
        if all(are_in_range):
            return
        table = flatten_rows(column)
        faulty = ~np.asarray((np.abs(table) <= limits.COORDINATE).all(axis=1))
        if may_be_missing:
            faulty &= ~np.isnan(table).all(axis=1)
        cause = (
            f"the {noun} {{}} holds NaN, infinity or a number beyond 1e15. "
            "Check what wrote it: a model that has diverged gives such numbers."
        )
        self.refuse(faulty, cause, table)


Side = TypeVar("Side", bound=Rows)


def take_rows(column: Array, rows: Ints) -> Array:
    """Copy some rows of a column."""
    if _repeats_one_row(column):  # `take` would first write out all of it
        return np.array(column[rows], order="C")
    return column.take(rows, axis=0)


def _moved_codes(codes: Ints, moved: Ints) -> Ints:
    """Return codes into a new table, given each old position's new one. If none has moved, they are not copied."""
    if codes.dtype == np.int32 and codes.flags.c_contiguous and np.array_equal(moved, np.arange(len(moved))):
        return codes
    return look_up(moved, codes)


def _is_in_range(numbers: Floats) -> bool:
    """Tell whether every number can be a coordinate. NaN cannot."""
    return bool(numbers.min(initial=0) >= -limits.COORDINATE and numbers.max(initial=0) <= limits.COORDINATE)


def _repeats_one_row(column: Array) -> bool:
    """Tell whether a column is one row broadcast to its length, as `no_boxes` is."""
    return column.strides[0] == 0
