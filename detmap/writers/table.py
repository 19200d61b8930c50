"""Turn rows into an Arrow table that the table reader takes back."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa

from detmap._base.arrays import Ints
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.attributes import value_as_text
from detmap.data.boxes import base
from detmap.data.geometry import RotatedBoxes
from detmap.data.ids import Id
from detmap.data.rows import CROWD, DIFFICULT
from detmap.data.shapes import flatten_rows
from detmap.formats.support.sheet import plain_name
from detmap.formats.table.attributes import is_free_for_an_attribute
from detmap.formats.table.column_names import ATTRIBUTE_PREFIX
from detmap.writers.attributes import new_attributes
from detmap.writers.flags import regions_as_crowds
from detmap.writers.pixels import can_be_in_pixels, in_pixels

_BOX_COLUMNS = {
    "xyxy": ("xmin", "ymin", "xmax", "ymax"),
    "xywh": ("x", "y", "w", "h"),
    "cxcywh": ("x_center", "y_center", "w", "h"),
}
_CORNER_COLUMNS = ("x1", "y1", "x2", "y2", "x3", "y3", "x4", "y4")
MEASUREMENTS = frozenset(("score", "area")).union(_CORNER_COLUMNS, *_BOX_COLUMNS.values())
_FLAG_COLUMNS = {"iscrowd": CROWD, "difficult": DIFFICULT}
_BLANK = -1  # in the place of an index, for a row that has no image, no class or no box
_INT64 = np.iinfo(np.int64)

ArrowColumns = dict[str, pa.Array]


def to_table(rows: Rows) -> pa.Table:
    """Make a table with a row for each box, in pixels if the sizes of the images are known.

    After the boxes comes a row for each image that has none, and then one for each such class of a ground truth.
    Masks and keypoints are left out.
    """
    if isinstance(rows, TruthRows):
        rows = regions_as_crowds(rows)
    if can_be_in_pixels(rows):
        rows = in_pixels(rows)

    empty_images = _unused(rows.image, len(rows.images.keys))
    empty_classes = _unused(rows.label, len(rows.classes.keys) if isinstance(rows, TruthRows) else 0)
    no_class = np.full(len(empty_images), _BLANK)
    no_image = np.full(len(empty_classes), _BLANK)
    image = np.concatenate([rows.image, empty_images, no_image])
    label = np.concatenate([rows.label, no_class, empty_classes])
    box = np.concatenate([np.arange(len(rows)), no_class, no_image])
    columns = _taken(_image_columns(rows), image) | _taken(_class_columns(rows), label)
    columns |= _taken(_box_columns(rows), box)
    if isinstance(rows, TruthRows):
        columns |= _taken(_attribute_columns(rows), box)
    return pa.table(columns)


def _unused(indices: Ints, n_entries: int) -> Ints:
    """List the positions in a table of images or classes that no row points to."""
    return np.flatnonzero(np.bincount(indices, minlength=n_entries)[:n_entries] == 0)


def _taken(columns: ArrowColumns, indices: Ints) -> ArrowColumns:
    """Pick an entry of some columns for each row of the table, or a null."""
    chosen = pa.array(indices, mask=indices == _BLANK)
    return {name: column.take(chosen) for name, column in columns.items()}


def _id_column(keys: Sequence[Id]) -> pa.Array:
    """Make a column of whole numbers if all ids fit one, and else of text."""
    if all(isinstance(key, int) and _INT64.min <= key <= _INT64.max for key in keys):
        return pa.array(keys, pa.int64())
    return pa.array(list(map(str, keys)), pa.string())


def _image_columns(rows: Rows) -> ArrowColumns:
    """Make the columns that have an entry for each image."""
    images = rows.images
    columns = {}
    if images.numbered:
        columns["image_id"] = _id_column(images.keys)
    if images.names is not None:
        columns["file_name"] = pa.array(images.names, pa.string())
    if not np.isnan(images.sizes).all():
        for name, sides in zip(("image_width", "image_height"), images.sizes.T):
            columns[name] = pa.array(sides, mask=np.isnan(sides))
    return columns


def _class_columns(rows: Rows) -> ArrowColumns:
    """Make the columns that have an entry for each class."""
    classes = rows.classes
    columns = {}
    if classes.numbered:
        columns["class_id"] = _id_column(classes.keys)
    if classes.numbered and classes.names:
        columns["class_name"] = pa.array([classes.names.get(key, str(key)) for key in classes.keys], pa.string())
    elif classes.named:
        columns["class_name"] = pa.array(classes.titles(), pa.string())
    return columns


def _box_columns(rows: Rows) -> ArrowColumns:
    """Make the columns that have an entry for each object or detection."""
    rotated = rows.shapes_of(RotatedBoxes)
    if rotated is None:
        numbers = dict(zip(_BOX_COLUMNS[base(rows.box_format)], rows.boxes.T))
    else:
        numbers = dict(zip(_CORNER_COLUMNS, flatten_rows(rotated.corners).T))
    if isinstance(rows, DetectionRows):
        numbers["score"] = rows.scores
    elif rows.areas is not None:
        numbers["area"] = rows.areas
    columns = {name: pa.array(values, mask=np.isnan(values)) for name, values in numbers.items()}

    if isinstance(rows, TruthRows):
        for name, flag in _FLAG_COLUMNS.items():
            is_flagged = (rows.flags & flag) != 0
            if is_flagged.any() or (flag == CROWD and "area" in columns):  # an area is read only beside iscrowd
                columns[name] = pa.array(is_flagged.astype(np.int8))
    return columns


def _attribute_columns(truth: TruthRows) -> ArrowColumns:
    """Make a column for each attribute. One whose name a reader would take for something else gets a prefix."""
    columns = {}
    names: set[str] = set()
    for field, values in new_attributes(truth).columns.items():
        name = plain_name(field)
        title = field if name not in names and is_free_for_an_attribute(name) else ATTRIBUTE_PREFIX + field
        names.add(name)
        columns[title] = _attribute_column(values.tolist())
    return columns


def _attribute_column(values: list[object]) -> pa.Array:
    """Make a column of truth values or of numbers if all values are such, and else one of text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool} or kinds <= {int, float}:
        with suppress(pa.ArrowInvalid, OverflowError):  # a whole number may be too large
            return pa.array(values)
    return pa.array([None if value is None else value_as_text(value) for value in values], pa.string())
