"""Read a table with a row for each image and a column of ``objects``, as Hugging Face's data sets have it."""

from collections.abc import Callable, Iterable, Sequence

import msgspec
import numpy as np
import pyarrow as pa

from detmap._base.arrays import Ints
from detmap.data import Images
from detmap.data.ids import Id
from detmap.errors import InputError, first_few
from detmap.formats.support.arrow import take
from detmap.formats.support.columns import Columns
from detmap.formats.support.request import Request
from detmap.formats.support.sheet import plain_name
from detmap.formats.table import column_names
from detmap.formats.table.typed import ROWS_AT_ONCE, Part, is_list, read_parts

_OBJECTS = "objects"
_ID_TITLES = ("image_id", "id")
_NAME_TITLES = ("file_name", "filename", "image_path")
_SIZE_TITLES = {"image_width": ("image_width", "width"), "image_height": ("image_height", "height")}
# A list of values is often named in the plural.
_SINGULARS = {"bboxes": "bbox", "boxes": "box", "categories": "category", "labels": "label", "areas": "area"}

ArrowColumns = dict[str, pa.Array]


def has_objects(schema: pa.Schema) -> bool:
    """Tell whether a table has a nested column of objects."""
    return schema.names.count(_OBJECTS) == 1 and bool(pa.types.is_nested(schema.field(_OBJECTS).type))


class ImageRows:
    """I rows that are images. Their objects are a list for each field, or a record for each object.

    Attributes:
        images: which image each row is; None if the table does not tell.
        fields: each field of all objects, end to end.
    """

    def __init__(self, table: pa.Table, *, features: object, name: str, files: Sequence[str], locations: Ints) -> None:
        """Find the images and the fields of their objects.

        Args:
            features: a data set's own, as JSON has them. They name its classes.
            name: what messages call the table.
            locations: (I, 2) each row's file, as an index into `files`, and its number there.
        """
        self._table = table
        self._class_names = class_names(features)
        self._name = name
        self._files = files
        self._locations = locations
        self._counts, self.fields = _unnested(table[_OBJECTS].combine_chunks(), name, self._place)
        self._file_names = _file_names(table)
        self.images = self._own_images()

    def _place(self, row: int) -> str:
        """Say where a row stands."""
        file, number = self._locations[row]
        return f"{self._files[file]}: row {number}"

    def _own_images(self) -> Images | None:
        """Tell the images by their ids, of which none may come twice, or else by their file names."""
        image_ids = _first_column(self._table, _ID_TITLES)
        if image_ids is not None:
            listed = Images.listed(image_ids.to_pylist(), names=[], sizes=None, origin=self._name)
            return Images.of_ids(listed.keys)
        return None if self._file_names is None else Images.of_names(self._file_names)

    def read(self, images: Images, *, kind: str, request: Request) -> Columns:
        """Read a flat table with a row for each object, and a blank one for each image that has none."""
        rows_of_image = np.maximum(self._counts, 1)
        image_of_row = np.repeat(np.arange(len(self._table)), rows_of_image)
        has_object = self._counts[image_of_row] > 0
        object_of_row = pa.array(np.cumsum(has_object) - 1, mask=~has_object)

        flat = {title: take(column, image_of_row) for title, column in self._image_columns(images, request).items()}
        for title, column in self.fields.items():
            singular = _SINGULARS.get(title, title)
            keeps_title = request.columns or singular in self.fields
            flat.setdefault(title if keeps_title else singular, take(column, object_of_row))
        if "iscrowd" not in map(plain_name, flat):  # beside this field, bbox and area mean what they do in COCO
            flat["iscrowd"] = pa.array(np.zeros(len(image_of_row), np.int8))
        columns = self._read_flat(pa.table(flat), self._locations[image_of_row], kind, request)

        columns = columns.replace(images=columns.images.replace(complete=request.is_truth))
        if request.with_attributes:
            columns = self._with_own_fields(columns)
        if self._class_names and not columns.class_names:
            return columns.with_names(self._class_names)
        return columns

    def _with_own_fields(self, columns: Columns) -> Columns:
        """Give the images their other columns, and take the objects' ids from among their attributes."""
        if columns.attributes is not None:
            columns = columns.replace(attributes=columns.attributes.without(["id"]))
        if len(columns.images.keys) < len(self._table):  # a stated column has chosen among them
            return columns
        described = self._table.select([field.name for field in self._table.schema if _describes_an_image(field)])
        if not described.num_columns:
            return columns
        return columns.replace(images=columns.images.with_fields(described.to_pylist()))

    def _read_flat(self, flat: pa.Table, locations: Ints, kind: str, request: Request) -> Columns:
        """Read R rows of objects. Messages name the (R, 2) locations of their images."""
        parts = []
        start = 0
        for batch in flat.combine_chunks().to_batches(ROWS_AT_ONCE):
            parts.append(Part(cells=batch, locations=locations[start : start + len(batch)]))
            start += len(batch)
        return read_parts(
            flat.schema, parts, name=self._name, files=self._files, kind=kind, n_rows=len(flat), request=request
        )

    def _image_columns(self, images: Images, request: Request) -> ArrowColumns:
        """Collect what tells each image and its size. Other columns, such as a picture's label, must be stated."""
        columns = {}
        if images.numbered:
            columns["image_id"] = pa.array(list(map(str, images.keys)), pa.string())
        if file_names := self._file_names or images.names:
            columns["file_name"] = pa.array(file_names, pa.string())
        for title, spellings in _SIZE_TITLES.items():
            if (sides := _first_column(self._table, spellings)) is not None:
                columns[title] = sides
        if request.columns:
            for field, column in zip(self._table.schema, self._table.columns):
                if not pa.types.is_nested(field.type) and field.name not in self.fields:
                    columns.setdefault(field.name, column)
        return columns


def _describes_an_image(field: pa.Field) -> bool:
    """Tell a column of plain values, or of lists of tags, from the objects, the pictures and their names."""
    kind = field.type.value_type if is_list(field.type) else field.type
    is_plain = not pa.types.is_nested(kind) and "binary" not in str(kind)
    return is_plain and field.name not in (*_ID_TITLES, *_NAME_TITLES, "image")


def _unnested(objects: pa.Array, origin: str, place: Callable[[int], str]) -> tuple[Ints, ArrowColumns]:
    """Return (I,) how many objects each image has, and each field of all objects, end to end."""
    if not pa.types.is_struct(objects.type):
        if not (is_list(objects.type) and pa.types.is_struct(objects.type.value_type)):
            raise InputError(f"{origin}: its objects have no fields. Give each a bbox and a category.")
        return _lengths(objects), _fields_of(objects.flatten())

    lists = _fields_of(objects)
    if not lists or not all(is_list(column.type) for column in lists.values()):
        raise InputError(f"{origin}: each field of its objects ({first_few(lists)}) must be a list for each image.")
    lengths = {title: _lengths(column) for title, column in lists.items()}
    first_title, counts = next(iter(lengths.items()))
    for title, own_counts in lengths.items():
        if (own_counts != counts).any():
            row = int((own_counts != counts).argmax())
            raise InputError(
                f"{place(row)}: its objects have {counts[row]} of {first_title} and {own_counts[row]} of "
                f"{title}. Give each object all fields."
            )
    return counts, {title: column.flatten() for title, column in lists.items()}


def _fields_of(records: pa.Array) -> ArrowColumns:
    """Return the fields of a column of records."""
    return {field.name: column for field, column in zip(records.type, records.flatten())}


def _lengths(lists: pa.Array) -> Ints:
    """Return the length of each list, which is 0 for a missing one."""
    return np.asarray(lists.value_lengths().fill_null(0), np.int64)


def _first_column(table: pa.Table, titles: Iterable[str]) -> pa.ChunkedArray | None:
    """Return the first of some columns that the table has."""
    return next((table[title] for title in titles if title in table.column_names), None)


def _file_names(table: pa.Table) -> list[str] | None:
    """Return the images' file names, from a column of them or from the pictures' paths, if they tell all apart."""
    column = _first_column(table, (*_NAME_TITLES, "image"))
    if column is not None and pa.types.is_struct(column.type):
        column = _fields_of(column.combine_chunks()).get("path")
    if column is None or "string" not in str(column.type):
        return None
    names: list[str] = column.to_pylist()
    return names if all(names) and len(set(names)) == len(names) else None


def stored_features(schema: pa.Schema) -> object:
    """Return the features that Hugging Face keeps in a table's metadata, or None."""
    try:
        stored = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b"null"))
    except msgspec.DecodeError:
        return None
    return _entry(_entry(stored, "info"), "features")


def class_names(features: object) -> dict[Id, str]:
    """Return the names that a data set's ``ClassLabel`` gives the classes of its objects, if it has one."""
    fields = _item_of(_entry(features, _OBJECTS))
    if not isinstance(fields, dict):
        return {}
    class_titles = (*column_names.CLASS_NAME, *column_names.CLASS_ID)
    for title, feature in fields.items():
        names = _entry(_item_of(feature), "names")
        if names and isinstance(names, list) and plain_name(_SINGULARS.get(title) or title) in class_titles:
            return dict(enumerate(map(str, names)))
    return {}


def _item_of(feature: object) -> object:
    """Return what a feature is a list of, or else the feature itself. Releases write a list in two ways."""
    if isinstance(feature, list) and feature:
        return feature[0]
    if _entry(feature, "_type") in ("Sequence", "List", "LargeList"):
        return _entry(feature, "feature")
    return feature


def _entry(value: object, key: str) -> object:
    """Return an entry of a JSON object, or None."""
    return value.get(key) if isinstance(value, dict) else None
