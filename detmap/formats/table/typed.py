"""Read a table whose columns have types: an Arrow table, as a data frame, a Parquet file or JSON rows give it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from detmap._base.arrays import Ints
from detmap._base.records import Record
from detmap.errors import InputError, quote
from detmap.formats.support.arrow import from_numpy, is_null, is_text, take, to_numpy
from detmap.formats.support.columns import Columns
from detmap.formats.support.flags import FLAGS
from detmap.formats.support.request import Request
from detmap.formats.support.sheet import Header, plain_name
from detmap.formats.table import column_names as usual
from detmap.formats.table.assembly import read_table
from detmap.formats.table.chunks import Chunk, in_one_file
from detmap.formats.table.column_roles import BOX_ROLES
from detmap.formats.table.header import Table

ROWS_AT_ONCE = 1 << 16
_ONE_VALUE_FOR_A_BOX = frozenset((*usual.CLASS_NAME, *usual.CLASS_ID, *usual.SCORE, *usual.ANGLE, *FLAGS))
_TEXT_THAT_IS_SPLIT = frozenset((*usual.BOX_IN_ONE_CELL, usual.SUBMISSION))  # any other text may stay coded


class Part(Record, frozen=True, kw_only=True):
    """R consecutive rows of a table.

    Attributes:
        cells: the rows, as Arrow holds them.
        locations: (R, 2) each row's file, as an index into the table's files, and its number there.
    """

    cells: pa.RecordBatch
    locations: Ints


def numbered(batches: Iterable[pa.RecordBatch], file: int = 0) -> Iterator[Part]:
    """Number the rows of one file from 0."""
    start = 0
    for batch in batches:
        locations = in_one_file(np.arange(start, start + len(batch), dtype=np.int32))
        locations[:, 0] = file
        yield Part(cells=batch, locations=locations)
        start += len(batch)


def read_parts(
    schema: pa.Schema,
    parts: Iterable[Part],
    *,
    name: str,
    files: Sequence[str],
    kind: str,
    n_rows: int,
    request: Request,
) -> Columns:
    """Read a table of `n_rows` that comes in parts. `kind` is what the summary calls its format."""
    no_cells = pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], names=schema.names)
    header = Header(titles=[title for title, _ in _flat_columns(no_cells, name)])
    table = Table(path=name, header=header, request=request, files=files, noun="row", kind=kind)
    chunks = (_chunk(part, table) for part in parts if len(part.cells))
    first = next(chunks, None)
    if first is None:
        first = _chunk(next(numbered([no_cells])), table)
    return read_table(table, chain([first], chunks), n_rows)


def _chunk(part: Part, table: Table) -> Chunk:
    """Make a chunk of some rows, without the blank ones."""
    cells = [column for _, column in _flat_columns(part.cells, table.path)]
    chunk = Chunk(cells=cells, files=table.files, locations=part.locations, noun=table.noun)
    return chunk.only(~chunk.blank_in(range(len(cells))))


def _flat_columns(batch: pa.RecordBatch, name: str) -> Iterator[tuple[str, pa.Array]]:
    """Yield the title and the cells of each column that can have a role, as text, numbers or lists of a box."""
    for title, column in zip(batch.schema.names, batch.columns):
        yield from flattened(title, column, name)


def flattened(title: str, column: pa.Array, name: str) -> Iterator[tuple[str, pa.Array]]:
    """Yield what one column holds. The fields of a struct are columns, and bytes, such as pictures, are left out."""
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    role = plain_name(title)
    if pa.types.is_dictionary(column.type):
        if is_text(column.dictionary) and role not in _TEXT_THAT_IS_SPLIT:
            yield title, column
            return
        column = take(column.dictionary, column.indices)
    if role in usual.OTHER_SHAPE and pa.types.is_nested(column.type):
        yield title, _marks_of_shapes(column)
    elif pa.types.is_struct(column.type):
        prefix = "" if role in usual.BOX_IN_ONE_CELL else f"{title}."
        for field, cells in zip(column.type, column.flatten()):
            yield from flattened(prefix + field.name, cells, name)
    elif is_list(column.type) and role in usual.BOX_IN_ONE_CELL and not pa.types.is_nested(column.type.value_type):
        yield title, column.cast(pa.large_list(column.type.value_type))
    elif pa.types.is_nested(column.type):
        if role in _ONE_VALUE_FOR_A_BOX or role in usual.BOX_IN_ONE_CELL:
            raise InputError(f"{name}: its column {quote(title)} has several values in a cell. Give each box a row.")
    elif pa.types.is_floating(column.type):
        yield title, _as_floats(column, nan_is_blank=role not in BOX_ROLES and role not in usual.SCORE)
    elif pa.types.is_integer(column.type) or pa.types.is_boolean(column.type) or pa.types.is_string(column.type):
        yield title, column
    elif "binary" not in str(column.type):
        yield title, _as_text(column)


def is_list(kind: pa.DataType) -> bool:
    """Tell whether a type is one of Arrow's lists."""
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _as_floats(column: pa.Array, *, nan_is_blank: bool) -> pa.Array:
    """Widen a column of floats. NaN is a data frame's blank, but in a box or a score it is a fault to be named."""
    values = to_numpy(column, np.float64)
    is_missing = is_null(column)
    if nan_is_blank:
        is_missing |= np.isnan(values)
    return from_numpy(values, is_valid=~is_missing)


def _as_text(column: pa.Array) -> pa.Array:
    """Write a column of another type, such as times, as text."""
    try:
        return column.cast(pa.large_string())
    except pa.ArrowNotImplementedError:  # older releases cannot cast every type
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.large_string())


def _marks_of_shapes(column: pa.Array) -> pa.Array:
    """Stand in for shapes that are not read, with a column that is blank where there is none."""
    has_shape = ~is_null(column)
    if is_list(column.type):
        has_shape &= to_numpy(column.value_lengths(), np.int64) > 0
    return from_numpy(np.ones(len(column), np.uint8), is_valid=has_shape)
