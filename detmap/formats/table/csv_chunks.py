"""Cut a CSV or TSV file into chunks of text columns, with Arrow."""

import re
from collections.abc import Callable, Generator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from detmap._base.arrays import Bools, Ints
from detmap.errors import InputError
from detmap.formats.support.arrow import from_numpy, to_mask, to_numpy
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.sheet import Header
from detmap.formats.table.chunks import Chunk, in_one_file, map_on_threads
from detmap.formats.table.csv_blocks import Block, read_blocks

_BLANK_CELL = re.compile(r'\s*|"[ \t]*"')


def read_chunks(file: OpenFile, header: Header) -> Generator[Chunk, None, None]:
    """Read every row that is neither blank nor the header again. There is always a chunk."""
    chunks = map_on_threads(partial(_to_chunk, header=header, path=file.path), read_blocks(file, header))
    first = next(chunks, None)
    if first is None:
        cells = [pa.nulls(0, pa.string())] * len(header.titles)
        first = Chunk(cells=cells, files=[file.path], locations=in_one_file(np.arange(0)))
    yield first
    yield from chunks


def _to_chunk(block: Block, header: Header, path: str) -> Chunk:
    """Cut a block into columns. A short row ends in blank cells, and a long one may have only blank cells too many."""
    if not block.text.isascii():
        block.text.decode()  # it raises unless this is UTF-8
    uneven: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        """Keep a row that has not the table's width, which Arrow can only skip."""
        uneven.append(row)
        return "skip"

    cells = _cut(block.text, header, set_aside)
    fitted = {row.number - 1: _fitted(row, header.separator) for row in uneven}
    if fitted:
        cells = _with_rows(cells, fitted, header)
    lines = _first_lines(cells, block)
    if row := next((row for row in uneven if fitted[row.number - 1] is None), None):
        raise InputError(
            f"{path}: line {lines[row.number - 1]}: it has {row.actual_columns} cells, and the table {len(cells)} "
            "columns. Quote cells that hold the separator, such as numbers with decimal commas."
        )
    if b" " in block.text:
        cells = [pc.ascii_ltrim(column, " ") for column in cells]
    return _without_filler(Chunk(cells=cells, files=[path], locations=in_one_file(lines)), header)


def _cut(
    text: bytes, header: Header, on_uneven: Callable[[pyarrow.csv.InvalidRow], str] | None = None
) -> list[pa.Array]:
    """Cut rows into columns of text. An empty line is a row of blank cells, so that rows can be counted."""
    names = [str(position) for position in range(len(header.titles))]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False, invalid_row_handler=on_uneven),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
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


def _with_rows(cells: Sequence[pa.Array], rows: Mapping[int, str | None], header: Header) -> list[pa.Array]:
    """Put rows in among the others, each at its position. One with no text is blank."""
    added = _cut("".join(f"{text or ''}\n" for text in rows.values()).encode(), header)
    is_added = np.zeros(len(cells[0]) + len(rows), np.bool_)
    is_added[list(rows)] = True
    positions = np.argsort(is_added, kind="stable")  # where each belongs, with the added rows last
    order = from_numpy(np.argsort(positions))
    return [pa.concat_arrays(parts).take(order) for parts in zip(cells, added)]


def _first_lines(cells: Sequence[pa.Array], block: Block) -> Ints:
    """Return (R,) the line on which each row starts."""
    lines = block.first_line + np.arange(len(cells[0]))
    if block.n_lines > len(lines):
        for column in cells:
            n_breaks = to_numpy(pc.count_substring_regex(column, r"\r\n|\r|\n"), np.int64)
            lines[1:] += np.cumsum(n_breaks[:-1])
    return lines


def _without_filler(chunk: Chunk, header: Header) -> Chunk:
    """Leave out blank rows, and those that repeat the header."""
    is_filler = chunk.blank_in(range(len(chunk.cells))) | _repeats_header(chunk, header)
    return chunk.only(~is_filler)


def _repeats_header(chunk: Chunk, header: Header) -> Bools:
    """Tell (R,) which rows are the header again."""
    repeats = np.ones(len(chunk), np.bool_)
    for column, title in zip(chunk.cells, header.titles):
        repeats &= to_numpy(pc.binary_length(column), np.int64) == len(title.encode())
        if not repeats.any():
            break
        repeats &= to_mask(pc.starts_with(column, title))
    return repeats
