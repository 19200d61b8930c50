"""Find the header of a CSV or TSV file, wherever it stands and whatever separates the cells."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from detmap._base import limits
from detmap._base.records import Record
from detmap.errors import InputError

_TITLE_LINES = 30  # a spreadsheet may have notes above its header
_SEPARATORS = ",;\t| "
_RAREST_FIRST = "\t;|, "  # in a row of numbers, a comma or a space may be part of a cell


class Header(Record, frozen=True, kw_only=True):
    """What stands above the rows of a table.

    Attributes:
        titles: the columns' names as they are written.
        lines: the number of lines up to the first row; 0 if the table has no header, or is not text.
    """

    titles: list[str]
    separator: str = ","
    lines: int = 0

    @property
    def names(self) -> list[str]:
        """The titles in lower case, without spaces, marks and units."""
        return list(map(plain_name, self.titles))

    def place(self, path: str) -> str:
        """Say where the header stands."""
        return f"{path}: line {self.lines}" if self.lines else path

    def position(self, name: str, path: str) -> int:
        """Return the position of the one column with this plain name."""
        if self.names.count(name) > 1:
            raise InputError(f"{self.place(path)}: two columns are named {name}. Rename or remove one.")
        return self.names.index(name)


def plain_name(title: str) -> str:
    """Reduce a column's title to its letters and digits: ``X_min (px)`` is ``xmin``."""
    return re.sub(r"\(.*\)|[\W_]", "", title.lower())


@contextmanager
def _long_cells() -> Iterator[None]:
    """Allow a submission's cells, which hold all of an image's boxes. The limit is the whole program's."""
    usual = csv.field_size_limit(limits.SMALL_FILE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(usual)


def _first_lines(head: str) -> list[str]:
    """Return the lines that may be the header."""
    return re.split(r"\r\n|\r|\n", head.replace("\0", ""), maxsplit=_TITLE_LINES)[:_TITLE_LINES]


def _cut(line: str, separator: str) -> list[str]:
    """Cut one line into cells."""
    with _long_cells():
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def possible_headers(head: str) -> Iterator[Header]:
    """Yield each of the first lines, cut at each separator that it has."""
    for number, line in enumerate(_first_lines(head), 1):
        for separator in _SEPARATORS:
            if separator in line:
                yield Header(titles=_cut(line, separator), separator=separator, lines=number)


def find_header(head: str, accept: Callable[[list[str]], object]) -> Header | None:
    """Find the first line that has the wanted plain names."""
    return next((header for header in possible_headers(head) if accept(header.names)), None)


def without_header(head: str, n_wanted: int) -> Header:
    """Describe a table that starts with its first row, by the separator that gives it enough columns."""
    widths = {}
    for separator in _RAREST_FIRST:
        widths[separator] = max(len(_cut(line, separator)) for line in _first_lines(head))
        if widths[separator] >= n_wanted:
            break
    separator = max(widths, key=widths.__getitem__)
    return Header(
        titles=[f"column {number}" for number in range(1, widths[separator] + 1)], separator=separator, lines=0
    )
