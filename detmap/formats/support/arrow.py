"""Turn a column of an Arrow table into arrays, with no Python object for each cell.

A column holds text, numbers or truth values, and a null is a blank cell. Text may be coded, as positions in a
dictionary. Arrays pass to and from NumPy by their buffers, since pyarrow's own conversions import pandas.

Numbers and coded text are read without ``pyarrow.compute``, whose import takes longer than half a million rows do.
Most methods of an Arrow array import it, such as ``cast``, ``take`` and ``is_null``.
"""

import numpy as np
import pyarrow as pa

from detmap._base.arrays import Array, Bools, Floats, Ints
from detmap._base.kernels import ESCAPE
from detmap._base.wrappers import sorting
from detmap.data.ids import LARGEST_PLAIN_ID, RawIds

_NUMBER_TYPES = {
    pa.from_numpy_dtype(name): np.dtype(name)
    for name in ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64")
}
# The bytes with which a space of any script starts in UTF-8.
_STARTS_SPACE = np.isin(np.arange(256), list(b"\t\n\v\f\r\x1c\x1d\x1e\x1f \xc2\xe1\xe2\xe3"))
_NO_ENTRY = -1  # the position in a dictionary of a null cell


def to_numpy(column: pa.Array, dtype: type[np.generic]) -> Array:
    """Return (R,) the values of a column as a type of number, if possible as a view. Null cells are arbitrary."""
    if not len(column):
        return np.empty(0, dtype)
    if pa.types.is_boolean(column.type):
        return _bits(column, buffer=1).astype(dtype, copy=False)
    if column.type not in _NUMBER_TYPES:
        column = column.cast(pa.from_numpy_dtype(dtype))
    values = np.frombuffer(column.buffers()[1], _NUMBER_TYPES[column.type], column.offset + len(column))
    return values[column.offset :].astype(dtype, copy=False)


def to_mask(column: pa.Array) -> Bools:
    """Return (R,) the values of a column of truth values. Those of null cells are arbitrary."""
    return to_numpy(column, np.bool_)


def _bits(column: pa.Array, *, buffer: int) -> Bools:
    """Unpack (R,) one of a column's buffers that has a bit for each cell."""
    first_byte, first_bit = divmod(column.offset, 8)
    packed = np.frombuffer(column.buffers()[buffer], np.uint8)[first_byte:]
    return np.unpackbits(packed, count=first_bit + len(column), bitorder="little")[first_bit:].view(np.bool_)


def from_numpy(values: Array, is_valid: Bools | None = None) -> pa.Array:
    """Make a column of (R,) numbers, which is null where they are not valid."""
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little").data)
    buffer = pa.py_buffer(np.ascontiguousarray(values).data)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, buffer])


def is_text(column: pa.Array) -> bool:
    """Tell whether a column holds text."""
    return column.type in (pa.string(), pa.large_string())


def is_null(column: pa.Array) -> Bools:
    """Tell (R,) which cells are null."""
    if column.null_count in (0, len(column)):  # such a column need not have a bit for each cell
        return np.full(len(column), column.null_count > 0)
    return ~_bits(column, buffer=0)


def is_blank(column: pa.Array) -> Bools:
    """Tell (R,) which cells are null, or hold nothing but space."""
    blank = is_null(column)
    if pa.types.is_dictionary(column.type):
        blank_entries = is_blank(column.dictionary)
        if blank_entries.any():
            entries = np.where(blank, 0, to_numpy(column.indices, np.int64))  # that of a null is arbitrary
            blank |= blank_entries[entries]
    elif is_text(column) and _may_have_blank_text(column):
        import pyarrow.compute as pc

        blank |= to_numpy(pc.binary_length(column), np.int64) == 0
        blank |= to_mask(pc.utf8_is_space(column))
    return blank


def _may_have_blank_text(column: pa.Array) -> bool:
    """Tell whether some cell of a text column is empty, or starts as a space does."""
    if not len(column):
        return False
    _, offsets, text = column.buffers()
    offset_type = np.int32 if column.type == pa.string() else np.int64
    bounds: Array = np.frombuffer(offsets, offset_type, column.offset + len(column) + 1)[column.offset :]
    if (bounds[:-1] == bounds[1:]).any():
        return True
    return bool(_STARTS_SPACE.take(np.frombuffer(text, np.uint8).take(bounds[:-1])).any())


def to_texts(column: pa.Array) -> list[str]:
    """Write each cell as it would stand in a CSV file. This is for a few cells, or for those that a person wrote."""
    if pa.types.is_dictionary(column.type):
        codes, texts = distinct_texts(column)
        return [texts[code] for code in codes.tolist()]
    values: list[str] = column.to_pylist()
    if is_text(column) and not column.null_count:
        return values
    return ["" if value is None else str(value) for value in values]


def distinct_texts(column: pa.Array) -> tuple[Ints, list[str]]:
    """Return (R,) each cell's position among the distinct cells, and those as text, in order of first sight."""
    if pa.types.is_dictionary(column.type):
        return _used_entries(column)
    if (ids := _integer_ids(column)) is not None:
        codes, distinct = sorting.number_ids(ids.values)
        return codes, list(map(str, ids.replace(values=distinct).to_list()))
    encoded = column.dictionary_encode(null_encoding="encode")
    return to_numpy(encoded.indices, np.int32), to_texts(encoded.dictionary)


def _used_entries(column: pa.DictionaryArray) -> tuple[Ints, list[str]]:
    """Number the entries of a dictionary that some cell has. It may be that of many more rows than these."""
    entries = to_numpy(column.indices, np.int64)
    if column.indices.null_count:
        entries = np.where(is_null(column.indices), _NO_ENTRY, entries)
    codes, used = sorting.number_ids(entries)
    end = int(used.max(initial=_NO_ENTRY)) + 1
    start = int(used[used != _NO_ENTRY].min(initial=end))
    texts = np.array([*to_texts(column.dictionary[start:end]), ""], object)
    return codes, texts[np.where(used == _NO_ENTRY, end, used) - start].tolist()


def to_ids(column: pa.Array) -> RawIds:
    """Return a column that names images or classes. It may share the column's memory."""
    if (ids := _integer_ids(column)) is not None:
        return ids
    codes, texts = distinct_texts(column)
    return RawIds(values=codes.astype(np.int64) + ESCAPE, others=texts)


def _integer_ids(column: pa.Array) -> RawIds | None:
    """Return a column of integers as ids that stand for themselves. None for any other, or if some are too large."""
    if not pa.types.is_integer(column.type):
        return None
    values = to_numpy(column, _NUMBER_TYPES[column.type].type)
    if values.min(initial=0) <= -LARGEST_PLAIN_ID or values.max(initial=0) >= LARGEST_PLAIN_ID:
        return None
    values = values.astype(np.int64, copy=False)
    if column.null_count:
        return RawIds(values=np.where(is_null(column), ESCAPE, values), others=[""])
    return RawIds(values=values, others=[])


def plain_floats(column: pa.Array, blank: float | None = None) -> Floats | None:
    """Return (R,) the numbers of a column, or None unless all are plain. `blank` is the value of a blank cell."""
    if blank is not None:
        filled = np.flatnonzero(~is_blank(column))
        values = plain_floats(take(column, filled))
        if values is None:
            return None
        numbers = np.full(len(column), blank)
        numbers[filled] = values
        return numbers
    if column.null_count or pa.types.is_boolean(column.type):
        return None
    try:
        return to_numpy(column, np.float64)
    except pa.ArrowInvalid:
        return None


def take(column: pa.Array, rows: pa.Array | Ints) -> pa.Array:
    """Return some cells of a column, also of one with the string views of polars, which Arrow cannot take from."""
    if isinstance(rows, np.ndarray):
        if _is_stretch(rows):  # a slice copies nothing
            return column.slice(rows[0] if len(rows) else 0, len(rows))
        rows = from_numpy(rows)
    try:
        return column.take(rows)
    except pa.ArrowNotImplementedError:
        return pa.array(column.to_pylist()).take(rows)


def _is_stretch(rows: Ints) -> bool:
    """Tell whether each row follows the one before it."""
    return not len(rows) or bool(rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all())
