"""Ids of images and classes: ``1``, ``1.0`` and ``"1"`` are one id, and large ones stay exact."""

import math
import re
from collections.abc import Callable, Hashable, Iterable
from itertools import count, repeat
from typing import Any, Self

import numpy as np

from detmap._base.arrays import Array, Ints
from detmap._base.grouping import look_up
from detmap._base.kernels import ESCAPE
from detmap._base.records import Record
from detmap._base.wrappers import sorting
from detmap.data.convert import to_array
from detmap.errors import InputError, quote

Id = int | str
# An id as the input spelt it: whatever a JSON decoder, a table or a caller gave. `canonical` finds out what it is.
RawId = Any

_WHOLE_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,99})(\.0*)?")
LARGEST_PLAIN_ID = 2.0**62  # whole numbers below it fit an int64, and stay clear of ESCAPE


class RawIds(Record, frozen=True, kw_only=True):
    """A column of N ids as they were spelt.

    Attributes:
        values: (N,) an integer id stands for itself, and ``ESCAPE + i`` for ``others[i]``.
        others: the ids that are no such integers, each once.
    """

    values: Ints
    others: list[RawId]

    @classmethod
    def join(cls, parts: Iterable["RawIds"]) -> Self:
        """Put columns end to end."""
        others: dict[RawId, int] = {}
        values = np.concatenate([part.sharing(others) for part in parts])
        return cls(values=values, others=list(others))

    def to_list(self, part: slice = slice(None)) -> list[RawId]:
        """Return the ids of some rows as Python values."""
        end_of_escapes = ESCAPE + len(self.others)
        values = self.values[part].tolist()
        return [self.others[value - ESCAPE] if value < end_of_escapes else value for value in values]

    def sharing(self, others: dict[RawId, int]) -> Ints:
        """Return the values with escapes into a table that several columns share, which grows as needed."""
        if not self.others:
            return self.values
        shared_positions = [others.setdefault(other, len(others)) for other in self.others]
        shared_escapes = np.array(shared_positions, np.int64) + ESCAPE
        is_escape = self.values < ESCAPE + len(self.others)
        values = self.values.copy()
        values[is_escape] = shared_escapes[values[is_escape] - ESCAPE]
        return values


def canonical(value: RawId) -> Id:
    """Return the one spelling of an id. Raise for a value that is none."""
    if type(value) is int:
        return value
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        whole_number = _WHOLE_NUMBER.fullmatch(value)
        return int(whole_number[1]) if whole_number else str(value)
    # An array or a tensor of one value. Python has no type for the widest numbers, so their `item` is themselves.
    if hasattr(value, "item") and math.prod(value.shape) == 1 and not isinstance(value, np.longdouble | np.clongdouble):
        return canonical(value.item())
    if isinstance(value, list | tuple) and len(value) == 1:
        return canonical(value[0])
    if isinstance(value, int) or (isinstance(value, float | np.longdouble) and value.is_integer()):
        return int(value)
    raise InputError(f"{quote(value).replace('nan', 'NaN')} is no id. Use a whole number or a name.")


def pack(values: Iterable[RawId]) -> RawIds:
    """Make a column of Python values."""
    listed = list(values)
    others = list(dict.fromkeys(listed))
    return RawIds(values=positions(listed, others).astype(np.int64) + ESCAPE, others=others)


def from_caller(values: object, name: str) -> RawIds:
    """Make a column of a caller's list, array or tensor. It may share the caller's memory."""
    column, _ = with_array_from_caller(values, name)
    return column


def with_array_from_caller(values: object, name: str) -> tuple[RawIds, Array]:
    """Make a column of a caller's list, array or tensor, and also return the flat array that NumPy makes of it."""
    try:
        array = to_array(values).reshape(-1)
        return _from_array(array, values), array
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a flat list of whole numbers or names.") from None


def _from_array(array: Array, original: object) -> RawIds:
    """Make a column of an array, or of the list behind it where the array may have changed a value."""
    if array.dtype.kind == "i":
        return RawIds(values=np.ascontiguousarray(array, np.int64), others=[])
    if isinstance(original, list | tuple) and len(original) == len(array):
        return pack(original)  # NumPy would round large ids that stand beside floats
    if array.dtype.kind in "ufb" and (np.abs(array) < LARGEST_PLAIN_ID).all() and (array % 1 == 0).all():
        return RawIds(values=array.astype(np.int64), others=[])
    return pack(array.tolist())


def encode(raw: RawIds, name: str, clean: Callable[[RawId], Id] = canonical) -> tuple[Ints, list[Id]]:
    """Return each row's position among the distinct ids, and those ids in order of first sight.

    Args:
        name: what an error calls the column.
        clean: gives the spelling of an id that is no plain integer. Ids that it spells alike are one.
    """
    codes, distinct = sorting.number_ids(raw.values)
    if not raw.others:
        return codes, distinct.tolist()

    is_escape = distinct < ESCAPE + len(raw.others)
    others = map(raw.others.__getitem__, (distinct[is_escape] - ESCAPE).tolist())
    spellings = np.empty(len(distinct), object)
    spellings[~is_escape] = distinct[~is_escape].tolist()
    try:
        spellings[is_escape] = np.fromiter(map(clean, others), object)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    keys = spellings.tolist()
    if len(set(keys)) == len(keys):
        return codes, keys
    merged_keys = list(dict.fromkeys(keys))
    return look_up(positions(keys, merged_keys), codes, out=codes), merged_keys


def positions(keys: Iterable[Hashable], table: Iterable[Hashable]) -> Ints:
    """Find where each key stands in the table, or -1."""
    position_of = dict(zip(table, count()))
    return np.fromiter(map(position_of.get, keys, repeat(-1)), np.int32)


def sorted_ids(keys: Iterable[Id]) -> list[Id]:
    """Sort ids: numbers by value, then names."""
    listed = list(keys)
    return [listed[position] for position in sorting_order(listed)]


def sorting_order(keys: list[Id]) -> list[int]:
    """Return the positions of ids in sorted order: numbers by value, then names."""
    if len(set(map(type, keys))) > 1:
        return sorted(range(len(keys)), key=lambda position: (isinstance(keys[position], str), keys[position]))
    return sorted(range(len(keys)), key=keys.__getitem__)  # the same, several times faster
