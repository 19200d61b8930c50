"""Hold the detections of a run that waits its turn in fewer bytes, with every number as it is.

Columns are float64 and int32, but a detector's numbers are float32 or have a few decimals, and classes are few.
"""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Array
from detmap._base.records import Record
from detmap.data import DetectionRows

_ROWS_AT_ONCE = 1 << 14  # a form that does not fit is given up after so many, and trying one takes little memory
_MOST_DECIMALS = 9  # as many as an int32 holds of a number below 1


class PackedColumn(Record, frozen=True, kw_only=True):
    """A column as narrower numbers, which are its own times a power of ten."""

    numbers: Array
    dtype: np.dtype[np.generic]
    scale: int = 1

    def unpack(self) -> Array:
        """Return the column as it was."""
        if self.scale == 1:
            return self.numbers.astype(self.dtype, copy=False)
        return self.numbers / self.scale


class PackedRows:
    """Some columns of one or more stages of a run's detections. A column that stages share stays shared.

    Attributes:
        hollow: the stages, with those columns replaced by ones that take no memory and hold no real value.
    """

    def __init__(self, stages: Sequence[DetectionRows], names: Sequence[str]) -> None:
        """Pack the columns of these names."""
        self.hollow: list[DetectionRows] = []
        self._packed: dict[int, PackedColumn] = {}
        self._keys: list[dict[str, int]] = []
        for rows in stages:
            columns: dict[str, Array] = {name: getattr(rows, name) for name in names}
            for column in columns.values():
                if id(column) not in self._packed:
                    self._packed[id(column)] = pack(column)
            self._keys.append({name: id(column) for name, column in columns.items()})
            self.hollow.append(rows.replace(**{name: _stand_in(column) for name, column in columns.items()}))

    def unpack(self) -> list[DetectionRows]:
        """Return the stages as they were."""
        columns = {key: packed.unpack() for key, packed in self._packed.items()}
        return [
            rows.replace(**{name: columns[key] for name, key in keys.items()})
            for rows, keys in zip(self.hollow, self._keys)
        ]


def pack(column: Array) -> PackedColumn:
    """Return a column in the first narrower form that gives back every number, or else as it is."""
    if column.size:
        for dtype, scale in _forms_for(column):
            packed = _in_form(column, dtype, scale)
            if packed is not None:
                return packed
    return PackedColumn(numbers=column, dtype=column.dtype)


def _forms_for(column: Array) -> list[tuple[type[np.generic], int]]:
    """List the types that may hold a column, each with the scale at which it may."""
    if column.dtype != np.float64:
        return [(np.uint8, 1), (np.uint16, 1)]
    largest = max(-float(column.min()), float(column.max()))
    scales = [10**decimals for decimals in range(_MOST_DECIMALS + 1)]
    finest = max((scale for scale in scales if largest * scale < np.iinfo(np.int32).max), default=1)
    return [(np.float32, 1), (np.int32, finest)]


def _in_form(column: Array, dtype: type[np.generic], scale: int) -> PackedColumn | None:
    """Pack a column in one form, or return None if that would change a number."""
    packed = PackedColumn(numbers=np.empty(column.shape, dtype), dtype=column.dtype, scale=scale)
    for start in range(0, len(column), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        with np.errstate(invalid="ignore", over="ignore"):  # what does not fit shows below
            packed.numbers[rows] = column[rows] if scale == 1 else np.rint(column[rows] * scale)
        unpacked = packed.replace(numbers=packed.numbers[rows]).unpack()
        if not ((unpacked == column[rows]).all() or np.array_equal(unpacked, column[rows], equal_nan=True)):
            return None
    return packed


def _stand_in(column: Array) -> Array:
    """Return a column of the same shape and type that is all NaN, or all -1, and takes no memory."""
    nothing = np.nan if column.dtype.kind == "f" else -1
    return np.broadcast_to(np.array(nothing, column.dtype), column.shape)
