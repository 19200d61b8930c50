"""Read the tables of pandas, polars, Arrow and Hugging Face. It imports pyarrow, so only they load it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol, cast

import pyarrow as pa

from detmap.data import Rows
from detmap.data.convert import to_array, to_plain
from detmap.errors import InputError
from detmap.formats.support.columns import to_rows
from detmap.formats.support.request import Request
from detmap.formats.table import read_arrow
from detmap.formats.table.objects import has_objects, stored_features
from detmap.memory.attributes import is_single
from detmap.memory.base import InMemory
from detmap.memory.objects import ObjectsTable, has_score_column


class _Frame(Protocol):
    """What detmap uses of a pandas data frame."""

    index: "_Index"

    def items(self) -> Iterable[tuple[object, Iterable[object]]]:
        """Yield each column with its title."""


class _Index(Protocol):
    """What detmap uses of the index of a pandas data frame."""

    names: list[object]

    def get_level_values(self, level: int) -> Iterable[object]:
        """Return one level as a column."""


class _DataSet(Protocol):
    """What detmap uses of a Hugging Face data set."""

    def with_format(self, kind: str, /) -> "_DataSet":
        """Return a view that gives its rows in another form."""

    def __getitem__(self, rows: slice) -> pa.Table:
        """Return some rows."""


class BoxTable(InMemory):
    """A table with a row for each box."""

    name = "the table"
    format = "csv"
    has_columns = True

    def __init__(self, table: pa.Table) -> None:
        """Keep the table."""
        self._table = table

    def _rows(self, request: Request) -> Rows:
        """Read the table as a file's is read."""
        return to_rows(read_arrow(self._table, self.name, request), request)

    def _has_scores(self) -> bool:
        """Tell whether a column holds scores."""
        return has_score_column(self._table.column_names)


def from_table(value: object) -> InMemory:
    """Wrap a table in the reader for its layout: a row for each box, or for each image."""
    table = to_arrow(value)
    if has_objects(table.schema):
        return ObjectsTable(table, _features_of(value, table))
    return BoxTable(table)


def from_data_set_rows(rows: Sequence[object]) -> InMemory:
    """Wrap what a Hugging Face data set yields, row by row. Of a picture, only the name of its file is read."""
    records = []
    for position, row in enumerate(rows):
        if not isinstance(row, Mapping) or "objects" not in row:
            raise InputError(f"the data set: row {position}: it has no objects, though row 0 has. Give every row some.")
        record = {str(title): cell for title, cell in row.items() if is_single(cell)}
        if picture_file := getattr(row.get("image"), "filename", None):
            record["image"] = picture_file
        records.append(record | {"objects": to_plain(row["objects"])})

    titles = dict.fromkeys(title for record in records for title in record)
    table = pa.table({title: _to_column([record.get(title) for record in records]) for title in titles})
    if not has_objects(table.schema):
        raise InputError("the data set: its objects differ in type from row to row. Give each a bbox and a category.")
    return ObjectsTable(table, None)


def _features_of(value: object, table: pa.Table) -> object:
    """Return a data set's features as JSON has them, or else those in the table's metadata."""
    to_dict = getattr(getattr(value, "features", None), "to_dict", None)
    return to_dict() if to_dict else stored_features(table.schema)


def to_arrow(value: object) -> pa.Table:
    """Return the rows as Arrow holds them. A data set's pictures stay encoded, and its transforms do not run."""
    if hasattr(type(value), "with_format"):
        return cast(_DataSet, value).with_format("arrow")[:]
    if hasattr(type(value), "iterrows"):
        return _from_pandas(cast(_Frame, value))
    try:
        return pa.table(value)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise InputError(f"This {type(value).__name__} cannot be read as a table: {error}") from None


def _from_pandas(frame: _Frame) -> pa.Table:
    """Convert a data frame. The named levels of its index, as ``set_index`` leaves them, are columns too."""
    columns = list(frame.items())
    titles = [title for title, _ in columns]
    for level, title in enumerate(frame.index.names):
        if title is not None and title not in titles:
            columns.append((title, frame.index.get_level_values(level)))
    return pa.table([_to_column(cells) for _, cells in columns], names=[str(title) for title, _ in columns])


def _to_column(cells: Iterable[object]) -> pa.Array:
    """Convert a column. If its cells are not of one plain type, such as paths or mixed ids, they become text."""
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        plain_cells = [to_array(cell).tolist() if hasattr(cell, "tolist") else cell for cell in cells]
    try:
        return pa.array(plain_cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(list(map(_as_text, plain_cells)), pa.string())


def _as_text(cell: object) -> str | None:
    """Write a cell as a CSV file would have it. One that pandas counts as missing stays blank."""
    is_missing = cell is None or (isinstance(cell, float) and math.isnan(cell)) or type(cell).__name__ == "NAType"
    return None if is_missing else str(cell)
