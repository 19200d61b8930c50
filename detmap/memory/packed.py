"""One side of a batch as rows of a buffer, and how to read it."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Floats, Ints, distinct
from detmap._base.records import Record
from detmap._base.wrappers.batches import Counts, RowBuffer
from detmap.data import Attributes, Shapes
from detmap.data.attributes import Fields
from detmap.data.boxes import UPRIGHT, numbers_in, to_corners, to_xyxy
from detmap.data.geometry import Geometry
from detmap.data.ids import Id, RawIds, canonical
from detmap.errors import Notice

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
    """One side of a batch: the N rows of all its images, end to end.

    Attributes:
        buffer: holds the rows, from `start` to `stop`.
        counts: how many rows each image has.
        other_labels: those that are no integers, as `RawIds` has them.
        has_scores: whether the rows have scores, and not flags and areas.
        has_boxes: whether the rows have boxes, and not only other shapes.
        declared: if any boxes brought their own format, each image's; None for boxes that brought none.
        shapes: the masks or skeletons, if those are scored.
        attributes: for targets, if they are asked for.
        image_fields: likewise, those of each image.
        other_geometry: one that the batch had beside the one that was packed.
    """

    buffer: RowBuffer
    start: int
    stop: int
    counts: Counts
    other_labels: tuple[object, ...]
    has_scores: bool
    has_boxes: bool
    box_format: str
    declared: frozenset[str | None]
    shapes: Shapes | None
    attributes: Attributes | None = None
    image_fields: Sequence[Fields] = ()
    other_geometry: str | None = None
    notices: tuple[Notice, ...] = ()

    @property
    def n_rows(self) -> int:
        """The number of rows in all images."""
        return self.stop - self.start

    @property
    def labels(self) -> RawIds:
        """(N,) the labels as they came."""
        return RawIds(values=self.buffer.labels[self.start : self.stop], others=list(self.other_labels))

    @property
    def boxes(self) -> Floats | None:
        """(N, 4), (N, 5) or (N, 8), as `box_format` says. None if the rows have only other shapes."""
        if not self.has_boxes:
            return None
        return self.buffer.boxes_of_width(numbers_in(self.box_format))[self.start : self.stop]

    @property
    def scores(self) -> Floats | None:
        """(N,) for predictions."""
        return self.buffer.numbers[self.start : self.stop] if self.has_scores else None

    @property
    def flags(self) -> Ints | None:
        """(N,) for targets: CROWD and DIFFICULT bits."""
        return None if self.has_scores else self.buffer.flags[self.start : self.stop]

    @property
    def areas(self) -> Floats | None:
        """(N,) for targets; NaN where none is given."""
        return None if self.has_scores else self.buffer.numbers[self.start : self.stop]

    def classes(self) -> set[Id]:
        """Collect the classes that occur."""
        labels = self.labels
        each_once = labels.replace(values=distinct(labels.values))
        return set(map(canonical, each_once.to_list()))

    def plain_values(self, position: int) -> dict[str, object]:
        """List one image's rows as plain values, which are equal if a repeat of the image is the same."""
        if not self.counts[position]:
            return {}
        start = sum(self.counts[:position])
        rows = slice(start, start + self.counts[position])
        values: dict[str, object] = {"labels": list(map(canonical, self.labels.to_list(rows)))}
        if self.boxes is not None:  # the same boxes may be held in another format, beside other images
            values["boxes"] = to_corners(self.boxes[rows], self.box_format).tolist()
        if self.shapes is not None:
            values["shapes"] = list(self.shapes.take(np.arange(rows.start, rows.stop)).to_coco())
        if self.scores is not None:
            values["scores"] = self.scores[rows].tolist()
        if self.flags is not None:
            values["flags"] = self.flags[rows].tolist()
        if self.areas is not None:
            values["areas"] = np.nan_to_num(self.areas[rows], nan=-1).tolist()
        return values


def common_format(box_formats: set[str]) -> str:
    """Choose a format for boxes of all these: their own if they share one, as converting changes digits."""
    if len(box_formats) == 1:
        return next(iter(box_formats))
    if box_formats.issubset(UPRIGHT):
        return "xyxy"
    return "corners"


def converted(boxes: Floats, box_format: str, common: str) -> Floats:
    """Bring boxes from their format to what `common_format` chose."""
    if box_format == common or not len(boxes):
        return boxes
    if common == "xyxy":
        return to_xyxy(boxes, box_format)
    return to_corners(boxes, box_format).reshape(-1, 8)
