"""Compress columns and JSON values for the page. static/unpack.js undoes it."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple, TypedDict

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Array, Floats, Ints

ZLIB_LEVEL = 1  # higher levels take several times as long, for a tenth less
MOST_DECIMALS = 6
N_TRIED_FIRST = 100  # numbers of a column, which rule out most counts of decimals


class Rising(NamedTuple):
    """A column of integers that mostly rise by little. Their differences are stored, which compress far better."""

    values: Ints


class PackedValue(TypedDict):
    """One column or JSON value.

    Attributes:
        type: a NumPy type such as "uint16", or "json".
        isDelta: whether each number is the difference from the one before.
        decimals: if not None, the numbers stand for floats, and are to be divided by this power of ten.
        data: zlib in base64. A column's first bytes all come before its second ones, as like bytes compress better.
    """

    type: str
    isDelta: bool
    decimals: int | None
    data: str


Packed = dict[str, PackedValue]


def pack(values: Mapping[str, object]) -> Packed:
    """Compress some values, on all cores. An array arrives flat, and must be of a type that JavaScript has."""
    return dict(zip(values, parallel.thread_map(_pack_value, list(values.values()))))


def size_of(packed: Packed) -> int:
    """Count the bytes that packed values add to a page, without their few keys."""
    return sum(len(value["data"]) for value in packed.values())


def _pack_value(value: object) -> PackedValue:
    """Compress one column or JSON value."""
    if isinstance(value, Rising):
        return _pack_column(np.diff(value.values, prepend=np.zeros(1, value.values.dtype)), is_delta=True)
    if isinstance(value, np.ndarray):
        decimals = _count_decimals(value)
        if decimals is None:
            return _pack_column(value)
        return _pack_column(np.rint(value * 10**decimals).astype(np.int32), decimals=decimals)
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)  # unlike msgspec, it takes any file name
    data = _compress(text.encode(), zlib.Z_DEFAULT_STRATEGY)
    return PackedValue(type="json", isDelta=False, decimals=None, data=data)


def _count_decimals(column: Array) -> int | None:
    """Find how many decimals write a column of floats exactly, as int32. Those take half the bytes, or less."""
    if column.dtype != np.float64:
        return None
    largest = np.abs(column).max(initial=0)
    for decimals in range(MOST_DECIMALS + 1):
        scale = 10**decimals
        if not largest < np.iinfo(np.int32).max / scale:  # NaN too
            return None
        if _are_whole(column.flat[:N_TRIED_FIRST], scale) and _are_whole(column, scale):
            return decimals
    return None


def _are_whole(numbers: Floats, scale: int) -> bool:
    """Tell whether all numbers come back exactly from the integers nearest to `scale` times them."""
    return bool((np.rint(numbers * scale) / scale == numbers).all())


def _pack_column(column: Array, *, is_delta: bool = False, decimals: int | None = None) -> PackedValue:
    """Compress the lowest byte of every number, then the next byte of every number, and so on."""
    little_endian = np.ascontiguousarray(column, column.dtype.newbyteorder("<")).reshape(-1)
    planes = little_endian.view(np.uint8).reshape(-1, column.itemsize).T.tobytes()
    data = _compress(planes, zlib.Z_RLE)  # numbers repeat in runs if at all, and a search for more takes most time
    return PackedValue(type=column.dtype.name, isDelta=is_delta, decimals=decimals, data=data)


def _compress(data: bytes, strategy: int) -> str:
    """Compress bytes, and write them as text."""
    compressor = zlib.compressobj(ZLIB_LEVEL, strategy=strategy)
    return base64.b64encode(compressor.compress(data) + compressor.flush()).decode()
