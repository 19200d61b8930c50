"""Cut a CSV or TSV file into chunks, with Arrow.

Where the columns' types are known, Arrow converts the cells as it cuts them. A block that does not fit those types is
cut as text, and only then is ``pyarrow.compute`` imported, which takes longer than a small table does.
"""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.csv

from detmap._base.arrays import Bools, Ints
from detmap.errors import InputError
from detmap.formats.support.arrow import from_numpy, to_mask, to_numpy
from detmap.formats.support.flags import FLAGS
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.sheet import Header
from detmap.formats.table import column_names as usual
from detmap.formats.table.chunks import Chunk, in_one_file, map_on_threads
from detmap.formats.table.csv_blocks import Block, read_blocks

_BLANK_CELL = re.compile(r'\s*|"[ \t]*"')
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_REPEATING = frozenset((*usual.FILE, *usual.CLASS_NAME, *usual.CLASS_ID, *usual.SPLIT, *FLAGS))

_OnUneven = Callable[[pyarrow.csv.InvalidRow], str]


def usual_types(header: Header) -> list[pa.DataType] | None:
    """Choose a type for each column of a table whose names mean what they usually do. None if no box has columns."""
    names = header.names
    of_boxes = [name for box in usual.BOXES if set(names).issuperset(box.names) for name in box.names]
    if not of_boxes:
        return None
    types = dict.fromkeys(_REPEATING, _CODED_TEXT) | dict.fromkeys((*of_boxes, *usual.SCORE), pa.float64())
    return [types.get(name, pa.string()) for name in names]


def read_chunks(
    file: OpenFile, header: Header, types: Sequence[pa.DataType] | None = None
) -> Generator[Chunk, None, None]:
    """Read every row that is neither blank nor the header again. There is always a chunk.

    The columns of a chunk are text, or else have the `usual_types` that are given.
    """

    def to_chunk(block: Block) -> Chunk:
        """Cut a block, and leave out its blank rows."""
        if not block.text.isascii():
            block.text.decode()  # it raises unless this is UTF-8
        chunk = _typed_chunk(block, header, types, file.path) if types else None
        if chunk is None:
            chunk = _text_chunk(block, header, file.path)
        return chunk.only(~chunk.blank_in(range(len(chunk.cells))))

    with closing(map_on_threads(to_chunk, read_blocks(file, header))) as chunks:
        yield next(chunks, _no_rows(header, file.path))
        yield from chunks


def _no_rows(header: Header, path: str) -> Chunk:
    """Make the chunk of a table that is only a header."""
    cells = [pa.nulls(0, pa.string())] * len(header.titles)
    return Chunk(cells=cells, files=[path], locations=in_one_file(np.arange(0)))


def _typed_chunk(block: Block, header: Header, types: Sequence[pa.DataType], path: str) -> Chunk | None:
    """Cut a block into typed columns. Returns None unless each line is one whole row, with cells of those types."""
    if _has_leading_spaces(block.text, header.separator):
        return None
    try:
        cells = _cut(block.text, header.separator, types)
    except pa.ArrowInvalid:
        return None
    if len(cells[0]) != block.n_lines:
        return None
    return Chunk(cells=cells, files=[path], locations=in_one_file(_first_lines(cells, block)))


def _has_leading_spaces(text: bytes, separator: str) -> bool:
    """Tell whether a cell may start with a space."""
    if b" " not in text:
        return False
    codes = np.frombuffer(text, np.uint8)
    before_spaces = codes[:-1][codes[1:] == ord(" ")]
    return text.startswith(b" ") or bool(np.isin(before_spaces, list(f'{separator}"\r\n'.encode())).any())


def _text_chunk(block: Block, header: Header, path: str) -> Chunk:
    """Cut a block into text. A short row ends in blank cells, and a long one may have only blank cells too many."""
    import pyarrow.compute as pc

    uneven: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        """Keep a row that has not the table's width, which Arrow can only skip."""
        uneven.append(row)
        return "skip"

    cells = _cut(block.text, header.separator, [pa.string()] * len(header.titles), set_aside)
    fitted = {row.number - 1: _fitted(row, header.separator) for row in uneven}
    if fitted:
        cells = _with_rows(cells, fitted, header.separator)
    lines = _first_lines(cells, block)
    if row := next((row for row in uneven if fitted[row.number - 1] is None), None):
        raise InputError(
            f"{path}: line {lines[row.number - 1]}: it has {row.actual_columns} cells, and the table {len(cells)} "
            "columns. Quote cells that hold the separator, such as numbers with decimal commas."
        )
    if b" " in block.text:
        cells = [pc.ascii_ltrim(column, " ") for column in cells]
    chunk = Chunk(cells=cells, files=[path], locations=in_one_file(lines))
    return chunk.only(~_repeats_header(chunk, header))


def _cut(
    text: bytes, separator: str, types: Sequence[pa.DataType], on_uneven: _OnUneven | None = None
) -> list[pa.Array]:
    """Cut rows into columns. An empty line is a row of blank cells, so that rows can be counted."""
    names = [str(position) for position in range(len(types))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, invalid_row_handler=on_uneven),
        pyarrow.csv.ConvertOptions(column_types=dict(zip(names, types)), null_values=[""], check_utf8=False),
    )
    return [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns]


def _fitted(row: pyarrow.csv.InvalidRow, separator: str) -> str | None:
    """Write a row with the table's width. Returns None if that would lose a cell."""
    text: str = row.text
    n_missing: int = row.expected_columns - row.actual_columns
    if n_missing > 0:
        return text + separator * n_missing
    kept, *excess = text.rsplit(separator, -n_missing)
    return kept if all(map(_BLANK_CELL.fullmatch, excess)) else None


def _with_rows(cells: Sequence[pa.Array], rows: Mapping[int, str | None], separator: str) -> list[pa.Array]:
    """Put rows in among the others, each at its position. One with no text is blank."""
    added = _cut("".join(f"{text or ''}\n" for text in rows.values()).encode(), separator, [pa.string()] * len(cells))
    is_added = np.zeros(len(cells[0]) + len(rows), np.bool_)
    is_added[list(rows)] = True
    positions = np.argsort(is_added, kind="stable")  # where each belongs, with the added rows last
    order = from_numpy(np.argsort(positions))
    return [pa.concat_arrays(parts).take(order) for parts in zip(cells, added)]


def _first_lines(cells: Sequence[pa.Array], block: Block) -> Ints:
    """Return (R,) the line on which each row starts."""
    lines = block.first_line + np.arange(len(cells[0]))
    if block.n_lines > len(lines):
        import pyarrow.compute as pc

        for column in cells:
            n_breaks = to_numpy(pc.count_substring_regex(column, r"\r\n|\r|\n"), np.int64)
            lines[1:] += np.cumsum(n_breaks[:-1])
    return lines


def _repeats_header(chunk: Chunk, header: Header) -> Bools:
    """Tell (R,) which rows are the header again."""
    import pyarrow.compute as pc

    repeats = np.ones(len(chunk), np.bool_)
    for column, title in zip(chunk.cells, header.titles):
        repeats &= to_numpy(pc.binary_length(column), np.int64) == len(title.encode())
        if not repeats.any():
            break
        repeats &= to_mask(pc.starts_with(column, title))
    return repeats
