"""Append batches to columns that grow, so that an epoch's rows need not be joined at its end."""

import threading
from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base.arrays import Array, Floats, Ints, offsets
from detmap._base.kernels import batches as kernel

Shape = tuple[int, ...]
Counts = tuple[int, ...]  # how many rows each image of a batch has

# Growing in long steps saves copies, and room that is never written takes no memory. But some systems count it against
# a limit, so a large buffer only doubles.
_GROWTH = 8
_LARGE_ROWS = 1 << 20
_NO_COLUMNS = (np.empty(0, np.int64), np.empty(0), np.empty(0, np.uint8))


class RowBuffer(kernel.RowBuffer):
    """Parallel columns with room behind their rows. Rows that count never change, so views of them stay right.

    Attributes:
        labels: int64.
        numbers: a prediction's score, or a target's area.
        flags: a target's, as uint8.
        n_rows: how many rows count. What an `Appender` has written counts once this is set to its `stop`.
        lock: to be held from the making of an `Appender` until its rows count, so that two threads take turns.
    """

    labels: Ints
    numbers: Floats
    flags: Ints
    n_rows: int

    def __init__(self, columns: Sequence[Array] = _NO_COLUMNS) -> None:
        """Start with the rows of some columns, as `columns` lists them. Those of a pickle may be read-only."""
        self._hold([np.require(column, requirements="W") for column in columns])
        self.n_rows = len(self.labels)
        self.lock = threading.Lock()

    def columns(self) -> list[Array]:
        """List the labels, the numbers, the flags, and then the boxes of each width."""
        return [self.labels, self.numbers, self.flags, *self._boxes_by_width.values()]

    def boxes_of_width(self, width: int) -> Floats:
        """Return the column for boxes of so many numbers, which is added on first use."""
        if width not in self._boxes_by_width:
            self._boxes_by_width[width] = np.empty((len(self.labels), width))
        return self._boxes_by_width[width]

    def grow(self, n_rows: int) -> None:
        """Move the columns to where there is room for at least so many rows."""
        long_step = min(_GROWTH * len(self.labels), _LARGE_ROWS)
        capacity = max(n_rows, long_step, 2 * len(self.labels))
        larger_columns = []
        for column in self.columns():
            larger = np.empty((capacity, *column.shape[1:]), column.dtype)
            larger[: self.n_rows] = column[: self.n_rows]
            larger_columns.append(larger)
        self._hold(larger_columns)

    def __reduce__(self) -> tuple[type["RowBuffer"], tuple[list[Array]]]:
        """Leave the spare room and the lock out of a pickle."""
        n_rows = self.n_rows
        return RowBuffer, ([column[:n_rows] for column in self.columns()],)

    def _hold(self, columns: list[Array]) -> None:
        """Take new columns, as `columns` lists them."""
        labels, numbers, flags, *boxes = columns
        self.hold(labels, numbers, flags)
        self._boxes_by_width: dict[int, Floats] = {column.shape[1]: column for column in boxes}


class Appender(kernel.Appender):
    """Writes one side of a batch behind the rows of a buffer, key by key. Making one writes the labels.

    Whatever is no plain array of the right shape goes to the hooks below, which a subclass supplies.

    Attributes:
        items: one dict for each image.
        noun: what a message calls an item.
        counts: how many rows each image has.
        start, stop: the batch's rows in the buffer.
        other_labels: the labels that are no integers. In the column, ``ESCAPE + i`` stands for the i-th.
    """

    __slots__ = ()

    items: list[Mapping[str, object]]
    noun: str
    buffer: RowBuffer
    counts: Counts
    start: int
    stop: int
    other_labels: tuple[object, ...]

    def part_of(self, column: Array) -> Array:
        """Return a view of the batch's rows in one of the buffer's columns."""
        return column[self.start : self.stop]

    def keep_rows(self, rows: Ints) -> None:
        """Drop all but some of the batch's rows, which must be in rising order."""
        for column in self.buffer.columns():
            own = self.part_of(column)
            own[: len(rows)] = own.take(rows, axis=0)
        self.shorten(tuple(np.diff(np.searchsorted(rows, offsets(self.counts))).tolist()))

    def missing_value(self, position: int, key: str) -> object:
        """Return what stands for a value that an image lacks, or raise."""
        raise NotImplementedError

    def as_array(self, key: str, value: object) -> Array:
        """Convert a value that is no plain array."""
        raise NotImplementedError

    def reshaped(self, key: str, array: Array, position: int, shape: Shape) -> Array:
        """Give an image's array the shape that it lacks, or raise."""
        raise NotImplementedError

    def encode_labels(self, arrays: list[Array]) -> tuple[Ints, tuple[object, ...]]:
        """Turn flat arrays of labels, which are not all of integers, into one column and the `other_labels`."""
        raise NotImplementedError

    def not_numbers(self, key: str) -> Exception:
        """Word the error for values that are no numbers."""
        raise NotImplementedError

    def not_finite(self, key: str, row: int) -> Exception:
        """Word the error for a row that holds NaN, or a number too large to score."""
        raise NotImplementedError


def may_have_blank(boxes: Floats) -> bool:
    """Tell whether the third number of any box is 0 or less. It is a width or an x, so few real boxes are such."""
    if boxes.shape[1] < 4:
        raise ValueError(f"boxes must have four numbers or more, not the shape {boxes.shape}")
    return bool(kernel.may_have_blank(boxes=boxes))
