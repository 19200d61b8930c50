"""Join batches of columns as they arrive, so that the batches and their sum are never in memory together."""

from collections.abc import Hashable, Mapping
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np

from detmap._base.arrays import Array
from detmap._base.records import Record
from detmap.data.attributes import Attributes
from detmap.data.ids import RawIds

BatchT = TypeVar("BatchT")
_PartT = TypeVar("_PartT")

_SPARE_ROOM = 1.5  # later batches may be denser than the first


class ColumnBuilder(Generic[BatchT]):
    """Joins batches of one type into a single batch of that type.

    A batch is a `Record` or a dict, and each of its values joins according to its type:

    - arrays, `RawIds`, `Attributes` and lists are laid end to end;
    - whole numbers are counts, and are added up;
    - a `Record` or a dict joins value by value, as a batch does;
    - None adds nothing, and stays None if no batch has more.
    """

    def __init__(self, expected_rows: int = 0) -> None:
        """Start with no batch. Knowing about how many rows will come saves moving the arrays as they grow."""
        self._room = _Room(expected_rows)
        self._whole = _GrowingGroup(self._room)

    def add(self, batch: BatchT, *, share: float = 0) -> None:
        """Append a batch. With the first, its `share` of the whole tells how much room to reserve for each array."""
        self._room.share = share
        self._whole.add(batch)

    def finish(self) -> BatchT:
        """Hand over the sum of the batches. The builder cannot be used again."""
        return cast(BatchT, self._whole.finish())


class _Room:
    """What is known of the size of the whole.

    Attributes:
        expected_rows: about how many rows it has, or 0 if that is unknown.
        share: about what share of it the latest batch is, or 0 if that is unknown.
    """

    def __init__(self, expected_rows: int) -> None:
        """Start with no share known."""
        self.expected_rows = expected_rows
        self.share = 0.0

    def capacity(self, first_part: Array) -> int:
        """Return the rows to reserve for an array that starts with this part, or 0 to let it grow as it goes."""
        if self.share:
            return int(len(first_part) / self.share * _SPARE_ROOM)
        return self.expected_rows


class _Growing(Protocol[_PartT]):
    """One value of the batches, joined so far."""

    def add(self, part: _PartT) -> None:
        """Append the next batch's value."""

    def finish(self) -> _PartT:
        """Hand over the joined value."""


class _GrowingArray:
    """An array that grows in place. A bytearray can do that without a copy, and NumPy cannot."""

    def __init__(self) -> None:
        """Start with no rows."""
        self._bytes = bytearray()
        self._no_rows: Array = np.empty(0)

    def add(self, part: Array) -> None:
        """Append some rows."""
        if not self._bytes:  # an empty part may not know how wide its rows would be
            self._no_rows = np.empty((0, *part.shape[1:]), part.dtype)
        if part.size:
            self._bytes.extend(np.ascontiguousarray(part).data)

    def finish(self) -> Array:
        """Return all rows, without copying them."""
        if not self._bytes:
            return self._no_rows
        row_shape = self._no_rows.shape[1:]
        return np.frombuffer(self._bytes, self._no_rows.dtype).reshape(-1, *row_shape)


class _ReservedArray:
    """An array with room for the rows that are expected. Room that is never written takes no memory."""

    def __init__(self, like: Array, capacity: int) -> None:
        """Make room for rows like some."""
        self._rows = np.empty((capacity, *like.shape[1:]), like.dtype)
        self._n_rows = 0

    def add(self, part: Array) -> None:
        """Append some rows."""
        if not len(part):  # it may not know how wide its rows would be
            return
        end = self._n_rows + len(part)
        if end > len(self._rows):
            larger = np.empty((2 * end, *part.shape[1:]), part.dtype)
            larger[: self._n_rows] = self.finish()
            self._rows = larger
        self._rows[self._n_rows : end] = part
        self._n_rows = end

    def finish(self) -> Array:
        """Return all rows, without copying them."""
        return self._rows[: self._n_rows]


class _GrowingIds:
    """A column of ids, whose parts come to share one table of the ids that are no integers."""

    def __init__(self, values: _Growing[Array]) -> None:
        """Start with no ids."""
        self._values = values
        self._others: dict[Hashable, int] = {}

    def add(self, part: RawIds) -> None:
        """Append some ids."""
        self._values.add(part.sharing(self._others))

    def finish(self) -> RawIds:
        """Return all ids."""
        return RawIds(values=self._values.finish(), others=list(self._others))


class _GrowingList:
    """A list of any items."""

    def __init__(self) -> None:
        """Start with no items."""
        self._items: list[object] = []

    def add(self, part: list[object]) -> None:
        """Append some items."""
        self._items += part

    def finish(self) -> list[object]:
        """Return all items."""
        return self._items


class _GrowingAttributes:
    """Attributes, whose parts need not have the same fields."""

    def __init__(self) -> None:
        """Start with no rows."""
        self._parts: list[Attributes] = []

    def add(self, part: Attributes) -> None:
        """Append some rows."""
        self._parts.append(part)

    def finish(self) -> Attributes:
        """Return all rows."""
        return Attributes.join(self._parts)


class _GrowingCount:
    """A sum of whole numbers."""

    def __init__(self) -> None:
        """Start at zero."""
        self._total = 0

    def add(self, part: int) -> None:
        """Add a count."""
        self._total += part

    def finish(self) -> int:
        """Return the sum."""
        return self._total


class _GrowingGroup:
    """A record or a dict, whose values each grow on their own."""

    def __init__(self, room: _Room) -> None:
        """Start with no values, which are made as their names turn up."""
        self._room = room
        self._record_type: type[Record] | None = None
        self._values: dict[str, _Growing[Any]] = {}  # Any: each takes the type of the value that it was started for

    def add(self, part: object) -> None:
        """Append each value of a record or a dict."""
        if isinstance(part, Record):
            self._record_type = type(part)
            part = {name: getattr(part, name) for name in part.__struct_fields__}
        if not isinstance(part, Mapping):
            raise TypeError(f"batches cannot join a {type(part).__name__}")
        for name, value in part.items():
            if value is None:
                continue
            if name not in self._values:
                self._values[name] = _start_growing(value, self._room)
            self._values[name].add(value)

    def finish(self) -> object:
        """Return the record or the dict, and let go of its values so that its owner can free them."""
        values = {name: growing.finish() for name, growing in self._values.items()}
        self._values.clear()
        if self._record_type is None:
            return values
        return self._record_type(**(dict.fromkeys(self._record_type.__struct_fields__) | values))


def _start_growing(value: object, room: _Room) -> _Growing[Any]:
    """Choose how values of this type join."""
    if isinstance(value, np.ndarray):
        capacity = room.capacity(value)
        return _ReservedArray(value, capacity) if capacity else _GrowingArray()
    if isinstance(value, RawIds):
        return _GrowingIds(_start_growing(value.values, room))
    if isinstance(value, Attributes):
        return _GrowingAttributes()
    if isinstance(value, list):
        return _GrowingList()
    if isinstance(value, int):
        return _GrowingCount()
    return _GrowingGroup(room)
