"""Ask a block of COCO records what they hold, whichever fields they happen to have been decoded with."""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data import BadRecord
from detmap.data.boxes import ROTATED
from detmap.data.ids import RawIds
from detmap.formats.coco.gathering import Gathered
from detmap.formats.support.request import Request

CORNER_NUMBERS = 8  # x and y of four corners


class Block(Record, frozen=True, kw_only=True):
    """The gathered fields of N records, and what they are read for."""

    gathered: Gathered
    request: Request

    @property
    def n_rows(self) -> int:
        """The number of records."""
        return self.gathered.n_rows

    @property
    def box_format(self) -> str:
        """The format of the `bbox` values: as stated, or COCO's own."""
        return self.request.box_format or "xywh"

    def has_corners(self) -> Bools:
        """Find (N,) the records that have the corners of a rotated box as their `poly`."""
        return np.asarray(self.lengths("poly") == CORNER_NUMBERS)

    def has_outline(self) -> Bools:
        """Find (N,) the records that have polygons or an RLE. Ask only of those that lack a box, or may be turned."""
        if not self.gathered.has_outline:
            return np.zeros(self.n_rows, np.bool_)
        return np.array(self.gathered.has_outline)

    def rows_with_only_box(self) -> list[int]:
        """List the records for which no outline or corners say what the shape is."""
        rows: list[int] = np.flatnonzero(~(self.has_outline() | self.has_corners())).tolist()
        return rows

    def ids(self, key: str) -> RawIds:
        """Return (N,) a field of ids or names."""
        ids = self.gathered.ids[key]
        return RawIds(values=np.asarray(ids.values), others=ids.others)

    def numbers(self, key: str) -> Floats:
        """Return (N,) a field of one number."""
        return np.asarray(self.gathered.numbers[key])

    def lengths(self, key: str) -> Ints:
        """Count (N,) the numbers that each record has in a field of several."""
        if key not in self.gathered.vectors:
            return np.zeros(self.n_rows, np.int32)
        return np.asarray(self.gathered.vectors[key].lengths)

    def table(self, key: str, width: int) -> Floats:
        """Return (N, width) a field of several numbers, with NaN for a record that lacks it."""
        lengths = self.lengths(key)
        misfits = (lengths != width) & (lengths != 0)
        if misfits.any():
            raise self.wrong_length(int(misfits.argmax()), key, width)
        return self.rows_of_width(key, width)

    def rows_of_width(self, key: str, width: int) -> Floats:
        """Return (N, width) a field of several numbers, with NaN for a record that has not just so many."""
        if key not in self.gathered.vectors:
            return np.full((self.n_rows, width), np.nan)
        numbers = np.asarray(self.gathered.vectors[key].numbers)
        lengths = self.lengths(key)
        fits = lengths == width
        if fits.all():
            return numbers.reshape(-1, width)
        table = np.full((self.n_rows, width), np.nan)
        table[fits] = numbers[np.repeat(fits, lengths)].reshape(-1, width)
        return table

    def rows_without(self, key: str) -> list[int]:
        """List the records that lack a field of several numbers."""
        rows: list[int] = np.flatnonzero(self.lengths(key) == 0).tolist()
        return rows

    def wrong_length(self, row: int, key: str, width: int) -> BadRecord:
        """Make the exception for a box that does not have `width` numbers."""
        n_given = self.lengths(key)[row]
        if key == "poly":
            return BadRecord(row, f"its poly has {n_given} numbers, and the four corners of a rotated box are 8.")
        box_format = "corners" if width == CORNER_NUMBERS else self.box_format
        flag = self.request.flag("boxes")
        fix = f"Correct it, or state its layout with {flag}"
        if n_given == 5:
            fix = f"For centre, size and angle, state {flag} as one of {', '.join(ROTATED)}"
        return BadRecord(row, f"its bbox has {n_given} numbers, and {box_format} needs {width}. {fix}.")
