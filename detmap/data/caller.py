"""A caller's columns as rows. They are copied and checked, and rows of padding are left out.

`detmap.GroundTruth` and `detmap.Detections` describe the arguments.
"""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Array, Floats, Ints
from detmap._base.records import Record
from detmap.data import ids
from detmap.data.attributes import Attributes, records_of_objects
from detmap.data.boxes import check_box_format, no_boxes
from detmap.data.convert import box_rows, to_column, to_plain
from detmap.data.declared import as_declared
from detmap.data.geometry import READABLE_GEOMETRIES, upright_boxes
from detmap.data.padding import blank_boxes, class_signs, find_padding, padding_notices
from detmap.data.rows import CROWD, DIFFICULT, Rows, Side
from detmap.data.shapes import BadRecord, Shapes
from detmap.data.sides import DetectionRows, TruthRows
from detmap.data.source import Source
from detmap.data.tables import Classes, Images, class_list
from detmap.errors import InputError

_LARGEST_INT64 = 2**63 - 1


class OriginalIds(Record, frozen=True, kw_only=True):
    """What it takes to give a caller's ids back as they went in, where rows know only each id's one spelling.

    Attributes:
        dtype: the type of an array of whole numbers. That is enough to restore it, which spares it a copy.
        values: (N,) a copy of any other ids.
    """

    dtype: np.dtype[np.generic] | None = None
    values: Array | None = None

    def restore(self, *, keys: list[ids.Id], codes: Ints, input_rows: Ints | None) -> Array:
        """Return the ids of some rows, given their codes into a table, and their input rows unless they are all."""
        if self.values is not None:
            return self.values if input_rows is None else self.values[input_rows]
        table = np.array(keys, object)
        if self.dtype is not None:
            return table[codes].astype(self.dtype)  # the table may list names too, which no row has
        are_integers = all(isinstance(key, int) and abs(key) <= _LARGEST_INT64 for key in keys)
        if are_integers:
            table = table.astype(np.int64)
        return table[codes]


class IdColumn(Record, frozen=True, kw_only=True):
    """A caller's image ids or labels.

    Attributes:
        raw: the ids to be encoded. They may share the caller's memory.
        original: what to keep of them.
    """

    raw: ids.RawIds
    original: OriginalIds

    @classmethod
    def from_caller(cls, values: object, name: str) -> Self:
        """Convert a list, an array or a tensor. `name` is what an error calls it."""
        raw, array = ids.with_array_from_caller(values, name)
        if not raw.others:
            return cls(raw=raw, original=OriginalIds(dtype=array.dtype))
        if isinstance(values, list | tuple) and len(values) == len(array):
            array = np.fromiter(values, object)  # NumPy would give all values one type
        return cls(raw=raw, original=OriginalIds(values=array.copy()))


class Columns(Record, frozen=True, kw_only=True):
    """What a caller gives for either side. Only the ids have been converted.

    Attributes:
        shapes: by a geometry's `caller_key`, its shapes or None.
    """

    image_ids: IdColumn
    labels: IdColumn
    boxes: object
    box_format: str | None
    shapes: dict[str, object]
    names: Iterable[object] | None


def truth_from_columns(
    columns: Columns, *, areas: object, crowd: object, difficult: object, images: object, attributes: object
) -> TruthRows:
    """Build the objects. The other columns, and the list of images, may each be None."""
    rows = _rows_from_columns(columns, "ground truth")
    truth = TruthRows(
        source=rows.source,
        images=rows.images,
        classes=rows.classes,
        image=rows.image,
        label=rows.label,
        boxes=rows.boxes,
        box_format=rows.box_format,
        shapes=rows.shapes,
        flags=_flags(len(rows), crowd=crowd, difficult=difficult),
        areas=None if areas is None else to_column(areas, "areas", len(rows)),
        attributes=None if attributes is None else _attributes(attributes, len(rows)),
    )
    truth = _without_padding(truth, scores=None)
    if images is not None:
        truth = truth.with_images(Images.from_caller(images))
    if columns.names is not None:
        truth = truth.with_names(class_list(columns.names))
    return truth.checked()


def detections_from_columns(columns: Columns, *, scores: object) -> DetectionRows:
    """Build the detections."""
    if scores is None:
        raise InputError(
            "detections: the scores are missing. AP ranks detections by score, so give one for each row. "
            "For boxes that have none, build a GroundTruth, and give it second with --no-scores."
        )
    rows = _rows_from_columns(columns, "detections")
    detections = DetectionRows(
        source=rows.source,
        images=rows.images,
        classes=rows.classes,
        image=rows.image,
        label=rows.label,
        boxes=rows.boxes,
        box_format=rows.box_format,
        shapes=rows.shapes,
        scores=to_column(scores, "scores", len(rows)),
    )
    detections = _without_padding(detections, scores=detections.scores)
    if columns.names is not None:
        detections = detections.with_names(class_list(columns.names))
    return detections.checked()


def _rows_from_columns(columns: Columns, side: str) -> Rows:
    """Convert the columns that both sides have."""
    declared = as_declared(columns.boxes, columns.box_format)
    box_format = check_box_format(declared.box_format or "xyxy")
    if declared.boxes is None and all(value is None for value in columns.shapes.values()):
        raise InputError(f"{side}: give boxes, masks or keypoints.")
    n_rows = len(columns.image_ids.raw.values)

    table, (image, image_keys), (label, class_keys) = _convert_side_by_side(
        declared.boxes, box_format, columns.image_ids.raw, columns.labels.raw
    )
    upright = upright_boxes(table, box_format)
    shapes = _shapes_from_columns(columns, side)

    lengths = {"labels": len(label), "boxes": len(table)} | {key: each.n_rows for key, each in shapes.items()}
    for column, length in lengths.items():
        if length != n_rows:
            raise InputError(f"{side}: {length} {column} for {n_rows} image_ids. Give one of each for every row.")
    return Rows(
        source=Source(name=side, box_format_stated=declared.box_format is not None),
        images=Images.of_ids(image_keys),
        classes=Classes(keys=class_keys),
        image=image,
        label=label,
        boxes=upright.boxes,
        box_format=upright.box_format,
        shapes=(*shapes.values(), *upright.shapes),
    )


def _convert_side_by_side(
    boxes: object, box_format: str, image_ids: ids.RawIds, labels: ids.RawIds
) -> tuple[Floats, tuple[Ints, list[ids.Id]], tuple[Ints, list[ids.Id]]]:
    """Copy the boxes, and encode the images and the labels. With many rows, each of the three gets a thread."""
    n_rows = len(image_ids.values)
    # Any: the jobs return values of different types.
    jobs: list[Callable[[], Any]] = [
        lambda: no_boxes(n_rows) if boxes is None else box_rows(boxes, box_format),
        lambda: ids.encode(image_ids, "image_ids"),
        lambda: ids.encode(labels, "labels"),
    ]
    threads = 1 if n_rows < parallel.ROWS_A_TASK else None
    with parallel.using(threads):
        table, encoded_images, encoded_labels = parallel.thread_map(lambda job: job(), jobs)
    return table, encoded_images, encoded_labels


def _shapes_from_columns(columns: Columns, side: str) -> dict[str, Shapes]:
    """Convert the shapes that are given beside the boxes, and return them by their keyword."""
    shapes = {}
    for geometry in READABLE_GEOMETRIES.values():
        key = geometry.caller_key
        if key is None or geometry.shapes_type is None or columns.shapes.get(key) is None:
            continue
        try:
            shapes[key] = geometry.shapes_type.from_caller(columns.shapes[key])
        except BadRecord as fault:
            raise InputError(f"{side}: {geometry.shapes_type.row_noun} {fault.index + 1}: {fault.cause}") from None
    return shapes


def _flags(n_rows: int, *, crowd: object, difficult: object) -> Ints:
    """Combine the columns that mark objects into their flags."""
    flags = np.zeros(n_rows, np.uint8)
    if crowd is not None:
        flags[to_column(crowd, "crowd", n_rows) != 0] |= CROWD
    if difficult is not None:
        flags[to_column(difficult, "difficult", n_rows) != 0] |= DIFFICULT
    return flags


def _attributes(given: object, n_rows: int) -> Attributes:
    """Copy attributes that come as a column for each field, or as a dict for each object."""
    if hasattr(given, "items"):  # a data frame has them too
        given = dict(given.items())
    records = records_of_objects(to_plain(given), n_rows)
    if records is None:
        raise InputError(
            f"attributes must have {n_rows} values, one for each row. Give a dict with a column for each field, "
            "or a list with a dict for each object."
        )
    return Attributes.of_records(records)


def _without_padding(rows: Side, scores: Floats | None) -> Side:
    """Leave out the rows of padding, and the classes that only they have. Their images stay."""
    if any(not shapes.replaces_boxes for shapes in rows.shapes):  # beside another shape, a box may be a placeholder
        return rows
    class_keys = rows.classes.keys
    signs = class_signs(class_keys)
    if scores is not None and scores.min(initial=1) > 0 and signs.min(initial=0) >= 0:  # spares a pass over the boxes
        return rows
    blank = blank_boxes(rows.boxes)
    if blank is None:
        return rows

    padding = find_padding(blank, signs[rows.label], scores)
    rows = rows.with_notices(*padding_notices(rows.source.name, blank, padding, scored=scores is not None))
    if not padding.any():
        return rows
    rows = rows.take(np.flatnonzero(~padding))
    used_keys = [class_keys[index] for index in np.unique(rows.label)]
    return rows.with_classes(Classes(keys=used_keys))
