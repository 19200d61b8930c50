"""CSV and TSV files as columns of text, wherever the header stands and whatever separates the cells."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from detmap import limits
from detmap.errors import InputError
from detmap.formats.files import Document

_TITLE_LINES = 30
_ROWS_AT_ONCE = 5_000


class Header(NamedTuple):
    """Column names in lower case without spaces or marks, the separator, and the lines up to the first row."""

    names: list[str]
    separator: str
    lines: int


class Chunk(NamedTuple):
    """Some rows: their cells by column name, and their line numbers."""

    path: str
    cells: dict[str, tuple[str, ...]]
    lines: tuple[int, ...]

    def place(self, row: int) -> str:
        return f"{self.path}: line {self.lines[row]}"


def _plain(cells: list[str]) -> list[str]:
    return [re.sub(r"\(.*\)|[\W_]", "", cell.lower()) for cell in cells]


def find_header(head: str, accept: Callable[[list[str]], object]) -> Header | None:
    """The first line that, cut at some separator, has the wanted names."""
    for number, line in enumerate(re.split(r"\r\n|\r|\n", head.replace("\0", ""))[:_TITLE_LINES], 1):
        for separator in ",;\t| ":
            if separator in line:
                names = _plain(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
                if accept(names):
                    return Header(names, separator, number)
    return None


def read_chunks(document: Document, header: Header, wanted: list[str]) -> Iterator[Chunk]:
    """The wanted columns of every row that is neither blank nor the header again. There is always a chunk."""
    path, width = document.path, len(header.names)
    if repeated := [name for name in wanted if header.names.count(name) > 1]:
        raise InputError(f"{path}: line {header.lines}: two columns are named {repeated[0]}. Rename or remove one.")
    indices = [header.names.index(name) for name in wanted]
    csv.field_size_limit(limits.SMALL_FILE_BYTES)  # a submission has all of an image's boxes in one cell
    raw = io.BytesIO(document.data) if document.data else open(path, "rb")  # noqa: SIM115 (the wrapper closes it)
    with io.TextIOWrapper(raw, encoding="utf-8-sig", newline="") as file:
        again = [next(csv.reader([file.readline()], delimiter=header.separator), []) for _ in range(header.lines)][-1]
        reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
        numbered = ((row, reader.line_num + header.lines) for row in reader if "".join(row).strip() and row != again)
        while True:
            try:
                pairs = list(islice(numbered, _ROWS_AT_ONCE))
            except csv.Error as error:
                line = reader.line_num + header.lines
                raise InputError(f"{path}: line {line}: malformed CSV: {error}. Check its quotes.") from None
            for row, line in pairs:
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        fix = "Quote cells that hold the separator, such as numbers with decimal commas."
                        raise InputError(f"{path}: line {line}: it has {len(row)} cells, and the header {width}. {fix}")
                    row += [""] * (width - len(row))
            rows, lines = zip(*pairs) if pairs else ((), ())
            columns = list(zip(*rows)) or [()] * width
            yield Chunk(path, {name: columns[index] for name, index in zip(wanted, indices)}, lines)
            if len(pairs) < _ROWS_AT_ONCE:
                return
