"""Compress columns and JSON values for the page. static/unpack.js undoes it."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import NamedTuple, TypedDict

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Array, Ints

ZLIB_LEVEL = 1  # higher levels take several times as long, for a tenth less


class Rising(NamedTuple):
    """A column of integers that mostly rise by little. Their differences are stored, which compress far better."""

    values: Ints


class PackedValue(TypedDict):
    """One column or JSON value.

    Attributes:
        type: a NumPy type such as "uint16", or "json".
        isDelta: whether each number is the difference from the one before.
        data: zlib in base64. A column's first bytes all come before its second ones, as like bytes compress better.
    """

    type: str
    isDelta: bool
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
        differences = np.diff(value.values, prepend=np.zeros(1, value.values.dtype))
        return PackedValue(type=differences.dtype.name, isDelta=True, data=_compress(_byte_planes(differences)))
    if isinstance(value, np.ndarray):
        return PackedValue(type=value.dtype.name, isDelta=False, data=_compress(_byte_planes(value)))
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)  # unlike msgspec, it takes any file name
    return PackedValue(type="json", isDelta=False, data=_compress(text.encode()))


def _byte_planes(column: Array) -> bytes:
    """Return the lowest byte of every number, then the next byte of every number, and so on."""
    little_endian = np.ascontiguousarray(column, column.dtype.newbyteorder("<")).reshape(-1)
    return little_endian.view(np.uint8).reshape(-1, column.itemsize).T.tobytes()


def _compress(data: bytes) -> str:
    """Compress bytes, and write them as text."""
    return base64.b64encode(zlib.compress(data, ZLIB_LEVEL)).decode()
