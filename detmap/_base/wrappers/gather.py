"""Copy Python objects into columns. Worker processes do this, so the columns are Python's arrays, not NumPy's."""

from __future__ import annotations  # `array` takes no type argument before Python 3.12

from array import array
from collections.abc import Hashable, Sequence, Sized
from typing import TypeVar

from detmap._base.kernels import gather as kernel
from detmap._base.records import Record

Item = TypeVar("Item")

_LONGEST_GUESS = 512  # numbers in a tuple; a longer first one says little of the others, and would reserve too much


class Ids(Record, frozen=True, kw_only=True):
    """Holds N ids.

    Attributes:
        values: (N,) int64: each integer as it is, and ``ESCAPE + i`` for the i-th of the others.
        others: the distinct ids that are no such integers.
    """

    values: array[int]
    others: list[Hashable]


class Vectors(Record, frozen=True, kw_only=True):
    """Holds N sequences of numbers.

    Attributes:
        numbers: float64: those of all sequences, end to end.
        lengths: (N,) int32: how many each has.
    """

    numbers: array[float]
    lengths: array[int]


class SortedMasks(Record, frozen=True, kw_only=True):
    """Holds N masks, sorted into RLE and polygons.

    Attributes:
        polygon: (N,) uint8: 1 for polygons, 0 for RLE.
        size: (2 N,) an RLE's width and height in pixels, and ones for polygons.
        length: (N,) int32: the letters of an RLE's text, or the number of a mask's polygons.
        text: the text of each RLE, end to end.
        parts: each polygon of three points or more, as x, y, x, y, ...
        textless: by row, the RLEs whose counts are not a string. They have no letters in `text`.
    """

    polygon: array[int]
    size: array[float]
    length: array[int]
    text: bytes
    parts: Vectors
    textless: dict[int, object]


def ids(records: list[Item], field: str) -> Ids:
    """Gather a field of ids."""
    values = array("q", [0]) * len(records)
    others = kernel.ids(records=records, field=field, column=values)
    return Ids(values=values, others=others)


def numbers(records: list[Item], field: str, *, missing: float) -> array[float]:
    """Gather a field of numbers, with `missing` in place of None."""
    column = array("d", [0]) * len(records)
    kernel.numbers(records=records, field=field, missing=missing, column=column)
    return column


def vectors(records: list[Item], field: str) -> Vectors:
    """Gather a field of tuples. None counts as an empty one."""
    lengths = array("i", [0]) * len(records)
    first = getattr(records[0], field) if records else None
    # Nearly always, the others are as long as the first. If they need more room, the kernel says how much.
    capacity = len(records) * min(len(first or ()), _LONGEST_GUESS)
    while True:
        column = array("d", [0]) * capacity
        count = kernel.vectors(records=records, field=field, numbers=column, lengths=lengths)
        if count <= capacity:
            return Vectors(numbers=column if count == capacity else column[:count], lengths=lengths)
        capacity = count


def flatten(lists: Sequence[Sized]) -> Vectors:
    """Put the numbers of some sequences end to end."""
    lengths = array("i", map(len, lists))
    column = array("d", [0]) * sum(lengths)
    kernel.flatten(lists=list(lists), column=column)
    return Vectors(numbers=column, lengths=lengths)


def masks(given: Sequence[object]) -> SortedMasks:
    """Sort masks, each a list of polygons or an RLE with the attributes `size` and `counts`."""
    polygon = array("B", [0]) * len(given)
    size = array("d", [1, 1]) * len(given)
    length = array("i", [0]) * len(given)
    texts, parts, textless = kernel.masks(given=list(given), polygon=polygon, size=size, length=length)
    text = "".join(texts).encode("ascii", "replace")
    return SortedMasks(polygon=polygon, size=size, length=length, text=text, parts=flatten(parts), textless=textless)
