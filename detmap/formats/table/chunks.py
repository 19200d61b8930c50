"""Define the piece in which every table is read, whatever it came from: some rows, as Arrow columns."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from detmap._base import parallel
from detmap._base.arrays import Bools, Ints
from detmap._base.records import Record
from detmap.formats.support.arrow import distinct_texts, from_numpy, is_blank, take
from detmap.formats.support.flags import to_bools

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

_MOST_AT_ONCE = 8  # chunks, each of which takes some tens of megabytes


class Chunk(Record, frozen=True, kw_only=True):
    """R rows of a table.

    Attributes:
        cells: (R,) for each column.
        files: the files that the table is in.
        locations: (R, 2) each row's file, as an index into `files`, and its number there.
        noun: what that number counts.
    """

    cells: Sequence[pa.Array]
    files: Sequence[str]
    locations: Ints
    noun: str = "line"

    def __len__(self) -> int:
        """Count the rows."""
        return len(self.locations)

    def place(self, row: int) -> str:
        """Say where a row stands."""
        file, number = self.locations[row]
        return f"{self.files[file]}: {self.noun} {number}"

    def place_of_first(self, marked: Bools) -> str:
        """Say where the first of some rows stands."""
        return self.place(int(marked.argmax()))

    def take(self, rows: Ints) -> Self:
        """Return the rows at some positions."""
        return self.replace(cells=[take(column, rows) for column in self.cells], locations=self.locations[rows])

    def only(self, keep: Bools) -> Self:
        """Return the chunk with only some of its rows."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def plus_lists(self, values: pa.Array, width: int, *, has_list: Bools) -> Self:
        """Add `width` columns from lists that are laid end to end. The rows that have no list are blank in them."""
        starts = (np.cumsum(has_list) - 1) * width
        added = [values.take(from_numpy(starts + offset, is_valid=has_list)) for offset in range(width)]
        return self.replace(cells=[*self.cells, *added])

    def blank_in(self, positions: Iterable[int]) -> Bools:
        """Tell (R,) which rows are blank in all of some columns."""
        blank = np.ones(len(self), np.bool_)
        for position in positions:
            blank &= is_blank(self.cells[position])
            if not blank.any():
                break
        return blank

    def yes_or_no(self, position: int) -> Bools:
        """Convert a column whose cells must each mean yes or no."""
        codes, texts = distinct_texts(self.cells[position])
        return to_bools(texts, lambda code: self.place_of_first(codes == code))[codes]


def map_on_threads(function: Callable[[_Item], _Value], items: Iterator[_Item]) -> Generator[_Value, None, None]:
    """Yield the value of each item in order, with a few worked out at a time. Arrow lets go of the GIL."""
    return parallel.thread_stream(function, items, _MOST_AT_ONCE)


def in_one_file(numbers: Ints) -> Ints:
    """Return the (R, 2) locations of rows with these numbers, in a table that is one file."""
    locations = np.zeros((len(numbers), 2), np.int32)
    locations[:, 1] = numbers
    return locations
