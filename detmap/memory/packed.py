"""One side of a batch as compact columns, and how those of many batches join."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Array, Floats, Ints, distinct, offsets
from detmap._base.records import Record
from detmap.data import Attributes, Images, Rows, Shapes, Source
from detmap.data.attributes import Fields
from detmap.data.boxes import UPRIGHT, to_corners, to_xyxy
from detmap.data.geometry import Geometry
from detmap.data.ids import Id, RawIds, canonical
from detmap.errors import Notice
from detmap.formats.support.columns import Columns, to_rows
from detmap.formats.support.request import Request

DEFAULT_BOX_FORMAT = "xyxy"


class Packing(Record, frozen=True, kw_only=True):
    """How to read one side of a batch.

    Attributes:
        box_format: as the user stated it, if at all.
        geometry: what is scored.
        n_keypoints: how many a skeleton must have; None if the data may choose.
        scores_are_optional: whether predictions may lack scores.
        with_attributes: whether to keep the attributes of targets and the fields of their images.
    """

    box_format: str | None
    geometry: type[Geometry]
    n_keypoints: int | None
    scores_are_optional: bool = False
    with_attributes: bool = False


# An epoch keeps thousands of these, and none is part of a cycle, so the garbage collector need not visit them.
class Packed(Record, frozen=True, kw_only=True, gc=False):
    """One side of a batch: the N rows of all its images, end to end. Numbers keep the precision that they came in.

    Attributes:
        counts: how many rows each image has.
        labels: (N,) as they came.
        boxes: (N, 4), (N, 5) or (N, 8), as `box_format` says. None if the rows have only other shapes.
        declared: if any boxes brought their own format, each image's; None for boxes that brought none.
        shapes: the masks or skeletons, if those are scored.
        scores: (N,) for predictions.
        flags: (N,) for targets: CROWD and DIFFICULT bits.
        areas: (N,) for targets; NaN where none is given.
        attributes: for targets, if they are asked for.
        image_fields: likewise, those of each image.
        other_geometry: one that the batch had beside the one that was packed.
    """

    counts: list[int]
    labels: RawIds
    boxes: Array | None
    box_format: str
    declared: frozenset[str | None]
    shapes: Shapes | None
    scores: Array | None = None
    flags: Ints | None = None
    areas: Array | None = None
    attributes: Attributes | None = None
    image_fields: Sequence[Fields] = ()
    other_geometry: str | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def n_rows(self) -> int:
        """The number of rows in all images."""
        return len(self.labels.values)

    def classes(self) -> set[Id]:
        """Collect the classes that occur."""
        each_once = self.labels.replace(values=distinct(self.labels.values))
        return set(map(canonical, each_once.to_list()))

    def plain_values(self, position: int) -> dict[str, object]:
        """List one image's rows as plain values, which are equal if a repeat of the image is the same."""
        if not self.counts[position]:
            return {}
        start = sum(self.counts[:position])
        rows = slice(start, start + self.counts[position])
        values: dict[str, object] = {"labels": list(map(canonical, self.labels.to_list(rows)))}
        if self.boxes is not None:  # the same boxes may be held in another format, beside other images
            values["boxes"] = to_corners(self.boxes[rows].astype(np.float64), self.box_format).tolist()
        if self.shapes is not None:
            values["shapes"] = list(self.shapes.take(np.arange(rows.start, rows.stop)).to_coco())
        if self.scores is not None:
            values["scores"] = self.scores[rows].tolist()
        if self.flags is not None:
            values["flags"] = self.flags[rows].tolist()
        if self.areas is not None:
            values["areas"] = np.nan_to_num(self.areas[rows], nan=-1).tolist()
        return values

    def take(self, rows: Ints) -> "Packed":
        """Keep some rows, which must be in rising order."""
        return self.replace(
            counts=np.diff(np.searchsorted(rows, offsets(self.counts))).tolist(),
            labels=self.labels.replace(values=self.labels.values[rows]),
            boxes=_take(self.boxes, rows),
            shapes=None if self.shapes is None else self.shapes.take(rows),
            scores=_take(self.scores, rows),
            flags=_take(self.flags, rows),
            areas=_take(self.areas, rows),
            attributes=None if self.attributes is None else self.attributes.take(rows),
        )


def join(parts: Sequence[Packed]) -> Packed:
    """Put several batches end to end, in one box format, in double precision and row by row in memory."""
    # A batch without rows says nothing about the format of the boxes, or about which columns there are.
    filled = [part for part in parts if part.n_rows] or [parts[0]]
    box_format = common_format({part.box_format for part in filled})
    boxes = [converted(part.boxes, part.box_format, box_format) for part in filled if part.boxes is not None]
    shapes = [part.shapes for part in filled if part.shapes is not None]
    flags = [part.flags for part in filled if part.flags is not None]
    attributes = [part.attributes for part in filled if part.attributes is not None]
    declared: set[str | None] = set()
    for formats in {part.declared for part in filled}:
        declared |= formats or {None}
    return Packed(
        counts=[count for part in parts for count in part.counts],
        labels=RawIds.join([part.labels for part in filled]),
        boxes=_join_floats(boxes),
        box_format=box_format,
        declared=frozenset(declared),
        shapes=type(shapes[0]).join(shapes) if shapes else None,
        scores=_join_floats([part.scores for part in filled if part.scores is not None]),
        flags=np.concatenate(flags) if flags else None,
        areas=_join_floats([part.areas for part in filled if part.areas is not None]),
        attributes=Attributes.join(attributes) if attributes else None,
        image_fields=[fields for part in parts for fields in part.image_fields],
        other_geometry=next((part.other_geometry for part in parts if part.other_geometry), None),
        notices=tuple(dict.fromkeys(notice for part in parts for notice in part.notices)),
    )


def as_rows(joined: Packed, source: Source, images: Images, image_of_slot: Ints, packing: Packing) -> Rows:
    """Turn what `join` gave into rows. `image_of_slot` has an index into `images` for each of its counts."""
    columns = Columns(
        source=source.replace(also_holds=joined.other_geometry, notices=joined.notices),
        images=images,
        image=np.repeat(image_of_slot, joined.counts),
        label=joined.labels,
        boxes=joined.boxes,
        box_format=joined.box_format,
        scores=joined.scores,
        flags=joined.flags,
        areas=joined.areas,
        attributes=joined.attributes,
    )
    rows = to_rows(columns, Request(is_truth=joined.scores is None, geometry=packing.geometry.name))
    if joined.shapes is not None:
        rows = rows.with_shapes(joined.shapes)

    format_is_known = packing.box_format is not None or None not in joined.declared
    rows = rows.replace(source=rows.source.replace(box_format_stated=format_is_known))
    if not format_is_known and joined.declared - {None, DEFAULT_BOX_FORMAT}:
        message = (
            f"{source.name}: some boxes declare their format, and the others are read as {DEFAULT_BOX_FORMAT}. "
            "Indexing a BoundingBoxes tensor drops its format: wrap the result again, or state box_format."
        )
        rows = rows.with_notices(Notice("formats-mixed", message))
    return rows


def common_format(box_formats: set[str]) -> str:
    """Choose a format for boxes of all these: their own if they share one, as converting changes digits."""
    if len(box_formats) == 1:
        return next(iter(box_formats))
    if box_formats.issubset(UPRIGHT):
        return "xyxy"
    return "corners"


def converted(boxes: Array, box_format: str, common: str) -> Array:
    """Bring boxes from their format to what `common_format` chose."""
    if box_format == common or not len(boxes):
        return boxes
    if common == "xyxy":
        return to_xyxy(boxes.astype(np.float64), box_format)
    return to_corners(boxes.astype(np.float64), box_format).reshape(-1, 8)


def _take(column: Array | None, rows: Ints) -> Array | None:
    """Take some rows of a column, if there is one."""
    return None if column is None else column[rows]


def _join_floats(parts: list[Array]) -> Floats | None:
    """Join the parts of a column, if there are any."""
    if not parts:
        return None
    return np.ascontiguousarray(np.concatenate(parts, dtype=np.float64))
