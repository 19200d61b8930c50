"""Whatever a caller holds (lists, arrays, tensors on any device) as NumPy arrays."""

from collections.abc import Mapping
from typing import Protocol, TypeGuard

import numpy as np

from detmap._base.arrays import Array, Floats
from detmap.data.boxes import numbers_in
from detmap.errors import InputError

_ROTATED_ROW_SHAPES = [(5,), (8,), (4, 2)]


class Tensor(Protocol):
    """What detmap uses of a PyTorch tensor."""

    def numpy(self, *, force: bool) -> Array:
        """Return the numbers as an array; with `force`, from any device and without their gradient."""

    def float(self) -> "Tensor":
        """Convert the numbers to float32."""


def is_tensor(value: object) -> TypeGuard[Tensor]:
    """Tell a PyTorch tensor, without importing PyTorch."""
    return hasattr(value, "detach")


def to_array(value: object) -> Array:
    """Return an array that may share the caller's memory: copy it before keeping it."""
    if type(value) is np.ndarray:
        return value
    if is_tensor(value):
        try:
            return value.numpy(force=True)
        except TypeError:  # NumPy has no bfloat16 or float8, and float32 holds both exactly
            return value.float().numpy(force=True)
    if isinstance(value, list | tuple) and value and is_tensor(value[0]):
        return np.asarray([to_array(item) for item in value])
    return np.asarray(value)


def to_plain(value: object) -> object:
    """Copy a value as plain Python, with each array, tensor or tuple in it as a list."""
    if isinstance(value, Mapping):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_plain, value))
    return to_array(value).tolist() if hasattr(value, "tolist") else value


def to_floats(value: object, name: str) -> Floats:
    """Copy numbers as float64. `name` is what an error calls them."""
    try:
        return np.array(to_array(value), np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be numbers in rows of one length: {error}") from None


def to_column(value: object, name: str, length: int) -> Floats:
    """Copy one number for each row as float64."""
    column = to_floats(value, name).reshape(-1)
    if len(column) != length:
        raise InputError(f"{name} has {len(column)} values for {length} rows. Give one for each row.")
    return column


def box_rows(boxes: object, box_format: str) -> Floats:
    """Copy boxes as a table with one row for each. They may come as such rows, as x, y pairs, or as one bare box."""
    table = to_floats(boxes, "boxes")
    width = numbers_in(box_format)
    row_shape = table.shape[1:]
    if not table.size or table.shape == (width,) or row_shape in [(width,), (width // 2, 2)]:
        return table.reshape(-1, width)

    message = f"boxes have shape {table.shape}, and {box_format} boxes need (N, {width})."
    if row_shape in _ROTATED_ROW_SHAPES:
        message += " For rotated boxes, state box_format."
    raise InputError(message)
