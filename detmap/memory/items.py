"""The dicts that a training loop gives, one for each image, and how their values become columns.

This runs for every batch, and with small batches the calls cost more than the copies. So the usual input, NumPy arrays
of the right shape, takes the shortest way through each function, and ``np.count_nonzero`` stands for the slower
``ndarray.any``.
"""

import math
from collections.abc import Mapping, Sequence
from typing import TypeGuard

import numpy as np

from detmap._base import limits
from detmap._base.arrays import Array, offsets
from detmap.data.convert import to_array
from detmap.data.ids import RawIds, canonical, from_caller
from detmap.errors import InputError, quote

Item = Mapping[str, object]  # one image's predictions or targets, under the keys that `Evaluator.update` lists
Size = tuple[float, float]  # width and height, in pixels

_NOT_ADDED = "The batch was not added."
_PREDICTIONS_FIRST = "the predictions first"
_KEYS_OF_THE_IMAGE = frozenset(["image_id", "orig_size", "size"])  # a dict with no other key is an image with no rows
_PLAIN_ARRAY = frozenset([np.ndarray])
_LARGEST = np.array([limits.COORDINATE])  # an array, or half precision would round it to infinity


def batch_fault(noun: str, position: int, cause: str) -> InputError:
    """Word the error for one image of a batch."""
    return InputError(f"{noun} {position + 1} of the batch: {cause} {_NOT_ADDED}")


def row_fault(noun: str, counts: list[int], row: int, cause: str) -> InputError:
    """Word the error for the image that a row belongs to, given how many rows each image has."""
    position = int(np.searchsorted(offsets(counts), row, side="right")) - 1
    return batch_fault(noun, position, cause)


def as_fault_of_a_list(error: InputError) -> InputError:
    """Reword an error for entries that came as a whole list, and not as a batch."""
    message = str(error).removesuffix(f" {_NOT_ADDED}").replace(" of the batch:", " of the list:", 1)
    return type(error)(message.replace(_PREDICTIONS_FIRST, "the ground truth first"))


def stated_size(prediction: Item, target: Item, position: int) -> Size | None:
    """Read an image's ``orig_size``, from either side."""
    if "orig_size" not in target and "orig_size" not in prediction:
        return None
    values = [prediction.get("orig_size"), target.get("orig_size")]
    sizes = {_parse_size(value, position) for value in values if value is not None}
    if len(sizes) > 1:
        raise batch_fault("image", position, "its prediction and its target have different orig_size. Give it once.")
    return next(iter(sizes), None)


def _parse_size(value: object, position: int) -> Size:
    """Turn a height and a width into a `Size`."""
    try:
        height, width = map(float, to_array(value).reshape(-1))
    except (TypeError, ValueError):
        height = width = math.nan
    if not (0 < width < math.inf and 0 < height < math.inf):
        cause = f"orig_size is {quote(value)}. Give the height and the width in pixels, or leave it out."
        raise batch_fault("image", position, cause)
    return width, height


def are_arrays(values: Sequence[object]) -> TypeGuard[list[Array]]:
    """Tell whether all values of a list are plain NumPy arrays, which need no conversion."""
    return _PLAIN_ARRAY.issuperset(map(type, values))


class ItemReader:
    """Reads one side of a batch key by key. The labels tell how many rows each image has.

    Attributes:
        items: one dict for each image.
        noun: what a message calls an item.
        counts: how many rows each image has.
        labels: the labels of all images, end to end.
    """

    def __init__(self, items: Sequence[Item], noun: str) -> None:
        """Read and check the labels."""
        self.items = items
        self.noun = noun
        label_arrays = self.as_arrays("labels", self.values("labels"))
        self.counts = [array.size for array in label_arrays]
        self.labels = self._join_labels(label_arrays)

    def fault_in_image(self, position: int, cause: str) -> InputError:
        """Word the error for one image."""
        return batch_fault(self.noun, position, cause)

    def fault_in_row(self, row: int, cause: str) -> InputError:
        """Word the error for the image that a row belongs to."""
        return row_fault(self.noun, self.counts, row, cause)

    def values(self, key: str) -> list[object]:
        """Fetch each image's value of a key that every image with rows must have."""
        try:
            return [item[key] for item in self.items]
        except (KeyError, TypeError, IndexError):
            return [self._value_or_nothing(position, key) for position in range(len(self.items))]

    def optional_arrays(self, key: str, default: float) -> list[Array]:
        """Fetch each image's array under a key that it may lack. Its rows then get the default."""
        values = [item.get(key) for item in self.items]
        if are_arrays(values):
            return values
        filled = [np.full(count, default) if value is None else value for value, count in zip(values, self.counts)]
        return self.as_arrays(key, filled)

    def as_arrays(self, key: str, values: Sequence[object]) -> list[Array]:
        """Convert each image's list or tensor to an array, which may share the caller's memory."""
        if are_arrays(values):
            return values
        try:
            return [value if type(value) is np.ndarray else to_array(value) for value in values]
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.noun}s: {key} must have rows of one length: {error}") from None

    def column(self, key: str, arrays: list[Array], row_shape: tuple[int, ...] = ()) -> Array:
        """Copy the images' arrays end to end as floats, in single or half precision if that is how they came."""
        filled = []
        for position, array in enumerate(arrays):
            count = self.counts[position]
            shape = (count,) + row_shape  # noqa: RUF005 (unpacking is slower)
            if array.shape != shape and (count or array.size):
                array = self._reshaped(key, array, position, shape)
            if count:
                filled.append(array)
        if not filled:
            return np.empty((0, *row_shape))
        column = _copy_end_to_end(filled)
        if column.dtype.kind == "f":
            return column
        try:
            return column.astype(np.float64)
        except (ValueError, TypeError):
            raise InputError(f"{self.noun}s: {key} must be numbers. {_NOT_ADDED}") from None

    def finite_column(self, key: str, arrays: list[Array], row_shape: tuple[int, ...] = ()) -> Array:
        """Make a `column`, and refuse NaN and numbers that are too large to score."""
        column = self.column(key, arrays, row_shape)
        is_finite = np.abs(column) <= _LARGEST
        if np.count_nonzero(is_finite) < column.size:
            finite_rows = is_finite.reshape(len(column), -1).all(axis=1)
            cause = f"{key} holds NaN or infinity. Check the model for divergence."
            raise self.fault_in_row(int(finite_rows.argmin()), cause)
        return column

    def _value_or_nothing(self, position: int, key: str) -> object:
        """Fetch one image's value, or an empty list if it is an image with no rows. Raise for any other item."""
        item = self.items[position]
        if not isinstance(item, Mapping):
            held = type(item).__name__
        elif key in item:
            return item[key]
        elif _KEYS_OF_THE_IMAGE.issuperset(item):
            return []
        else:
            held = quote(list(item))
        cause = f"it has no {key!r} ({held}). Give a dict for each image, {_PREDICTIONS_FIRST}."
        if key == "scores" and self.noun == "prediction":
            cause += " For boxes without scores, use --no-scores."
        raise self.fault_in_image(position, cause)

    def _reshaped(self, key: str, array: Array, position: int, shape: tuple[int, ...]) -> Array:
        """Give an array its shape, if it only has axes of length 1 too many or too few."""
        rows_are_too_long_or_short = len(shape) > 1 and array.shape[-1:] != shape[-1:]
        if array.size != np.prod(shape) or rows_are_too_long_or_short:
            cause = f"{key} has shape {array.shape}, but its {shape[0]} labels need {shape}."
            raise self.fault_in_image(position, cause)
        return array.reshape(shape)

    def _join_labels(self, arrays: list[Array]) -> RawIds:
        """Copy the images' labels end to end."""
        filled = [array if array.ndim == 1 else array.reshape(-1) for array in arrays if array.size]
        if not filled:
            return RawIds(values=np.empty(0, np.int64), others=[])
        if len(filled) > 1 and len({array.dtype for array in filled}) > 1:  # joining them could round a large id
            filled = [array.astype(object) for array in filled]
        joined = _copy_end_to_end(filled)
        if joined.dtype == np.int64:
            return RawIds(values=joined, others=[])
        labels = from_caller(joined, f"{self.noun}s: labels")
        for label in labels.others:
            try:
                _check_label(label)
            except InputError as error:
                raise self.fault_in_row(labels.to_list().index(label), f"labels: {error}") from None
        return labels


def _check_label(label: object) -> None:
    """Raise unless a label is a whole number or a name."""
    if not str(canonical(label)).strip():
        raise InputError("one is empty. Give it a class, or remove its row.")


def _copy_end_to_end(arrays: list[Array]) -> Array:
    """Join arrays into a new one. Batches of one image are common, and a plain copy is quicker."""
    if len(arrays) == 1:
        return arrays[0].copy()
    return np.concatenate(arrays)
