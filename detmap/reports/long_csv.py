"""Write a CSV file of millions of rows, column by column, with the bytes that `output.write_csv` would write.

Arrow's own writer quotes all text, drops the ``.0`` that tells a reader a column's type, and is slower with floats.
So each cell is made with its separator, and Arrow only joins them.
"""

import os
from collections.abc import Iterable, Mapping, Sequence

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from detmap._base import output
from detmap._base.arrays import Array, Ints, offsets
from detmap.formats.support.arrow import from_numpy

ROWS_AT_ONCE = 2048  # their text stays in the cache, and its memory is used again

_COMMA = b","
_LINE_END = b"\r\n"
# Outside these sizes Python writes an exponent, and msgspec writes none or spells it otherwise.
_LEAST_PLAIN = 1e-4
_BEYOND_PLAIN = 1e16


def write(
    names: Sequence[str],
    parts: Iterable[Mapping[str, Array]],
    words: Mapping[str, Sequence[object]],
    path: str | os.PathLike[str],
) -> None:
    """Write a table that comes some rows at a time.

    Args:
        names: those of the columns, of which there are two or more.
        parts: the columns of some rows, by name. They hold numbers, and NaN for an empty cell.
        words: for a column of text, what each of its numbers stands for.
    """
    separators = dict.fromkeys(names, _COMMA) | {names[-1]: _LINE_END}
    word_cells = {name: _word_cells(words[name], separators[name]) for name in words}
    nothing = _cells(b"", offsets([0]))[0]

    def cells_of(name: str, column: Array) -> pa.Array:
        """Return the cells of one column of a part."""
        if name in word_cells:
            return word_cells[name].take(from_numpy(column))
        return _number_cells(column, separators[name])

    with output.writing(path) as file:
        file.write(",".join(output.csv_cells(names)) + _LINE_END.decode())
        for part in parts:
            lines = pc.binary_join_element_wise(*(cells_of(name, part[name]) for name in names), nothing)
            file.write(_text_of(lines))


def _word_cells(words: Sequence[object], separator: bytes) -> pa.Array:
    """Make the cell of each word."""
    cells = [cell.encode(errors="backslashreplace") + separator for cell in output.csv_cells(words)]
    return _cells(b"".join(cells), offsets([len(cell) for cell in cells]))


def _number_cells(numbers: Array, separator: bytes) -> pa.Array:
    """Make the cell of each of one or more numbers. They are cut from a JSON list, which msgspec writes fast."""
    values = numbers.tolist()
    sizes = np.abs(numbers)
    has_exponent = (sizes >= _BEYOND_PLAIN) | ((sizes > 0) & (sizes < _LEAST_PLAIN))
    for row in np.flatnonzero(has_exponent):
        values[row] = msgspec.Raw(repr(values[row]))

    text = msgspec.json.encode(values)[1:-1] + _COMMA
    if np.isnan(numbers).any():
        text = text.replace(b"null", b"")
    if separator != _COMMA:
        text = text.replace(_COMMA, separator)
    last_bytes = np.flatnonzero(np.frombuffer(text, np.uint8) == separator[-1])
    return _cells(text, np.append(0, last_bytes + 1))


def _cells(text: bytes, bounds: Ints) -> pa.Array:
    """Cut some text into cells, given where each starts and the last one ends. ``pa.array`` would import pandas."""
    buffers = [None, pa.py_buffer(bounds.astype(np.int64, copy=False).data), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def _text_of(lines: pa.Array) -> str:
    """Return the lines of a new array end to end, which is how Arrow holds them."""
    _, bounds, text = lines.buffers()
    end = np.frombuffer(bounds, np.int64, len(lines) + 1)[-1]
    return str(text[: int(end)], "utf-8")
