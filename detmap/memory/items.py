"""The dicts that a training loop gives, one for each image, and how their values become columns."""

import math
from collections.abc import Mapping

import numpy as np

from detmap._base.arrays import Array, Ints, offsets
from detmap._base.wrappers.batches import Appender, Shape
from detmap.data.convert import to_array
from detmap.data.ids import RawIds, canonical, from_caller
from detmap.errors import InputError, quote

Item = Mapping[str, object]  # one image's predictions or targets, under the keys that `Evaluator.update` lists
Size = tuple[float, float]  # width and height, in pixels

_NOT_ADDED = "The batch was not added."
_PREDICTIONS_FIRST = "the predictions first"
_KEYS_OF_THE_IMAGE = frozenset(["image_id", "orig_size", "size"])  # a dict with no other key is an image with no rows


def batch_fault(noun: str, position: int, cause: str) -> InputError:
    """Word the error for one image of a batch."""
    return InputError(f"{noun} {position + 1} of the batch: {cause} {_NOT_ADDED}")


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


class ItemReader(Appender):
    """Reads one side of a batch into a buffer. It takes lists and tensors too, and words the errors."""

    __slots__ = ()

    @property
    def labels(self) -> RawIds:
        """The labels of all images, end to end."""
        return RawIds(values=self.part_of(self.buffer.labels), others=list(self.other_labels))

    def fault_in_image(self, position: int, cause: str) -> InputError:
        """Word the error for one image."""
        return batch_fault(self.noun, position, cause)

    def fault_in_row(self, row: int, cause: str) -> InputError:
        """Word the error for the image that a row belongs to."""
        position = int(np.searchsorted(offsets(self.counts), row, side="right")) - 1
        return self.fault_in_image(position, cause)

    def not_numbers(self, key: str) -> InputError:
        """Word the error for values that are no numbers."""
        return InputError(f"{self.noun}s: {key} must be numbers. {_NOT_ADDED}")

    def not_finite(self, key: str, row: int) -> InputError:
        """Word the error for a row that holds NaN, or a number too large to score."""
        return self.fault_in_row(row, f"{key} holds NaN or infinity. Check the model for divergence.")

    def as_array(self, key: str, value: object) -> Array:
        """Convert an image's list or tensor to an array, which may share the caller's memory."""
        try:
            return to_array(value)
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.noun}s: {key} must have rows of one length: {error}") from None

    def missing_value(self, position: int, key: str) -> object:
        """Return an empty list for an image with no rows. Raise for any other item that lacks the key."""
        item = self.items[position]
        if key in item:
            return item[key]
        if _KEYS_OF_THE_IMAGE.issuperset(item):
            return []
        cause = f"it has no {key!r} ({quote(list(item))}). Give a dict for each image, {_PREDICTIONS_FIRST}."
        if key == "scores" and self.noun == "prediction":
            cause += " For boxes without scores, use --no-scores."
        raise self.fault_in_image(position, cause)

    def reshaped(self, key: str, array: Array, position: int, shape: Shape) -> Array:
        """Give an array its shape, if it only has axes of length 1 too many or too few."""
        rows_are_too_long_or_short = len(shape) > 1 and array.shape[-1:] != shape[-1:]
        if array.size != np.prod(shape) or rows_are_too_long_or_short:
            cause = f"{key} has shape {array.shape}, but its {shape[0]} labels need {shape}."
            raise self.fault_in_image(position, cause)
        return array.reshape(shape)

    def encode_labels(self, arrays: list[Array]) -> tuple[Ints, tuple[object, ...]]:
        """Check labels that are not all integers, and return them as the two fields of `RawIds`."""
        if len({array.dtype for array in arrays}) > 1:  # joining them could round a large id
            arrays = [array.astype(object) for array in arrays]
        labels = from_caller(np.concatenate(arrays), f"{self.noun}s: labels")
        for label in labels.others:
            try:
                _check_label(label)
            except InputError as error:
                raise self.fault_in_row(labels.to_list().index(label), f"labels: {error}") from None
        return labels.values, tuple(labels.others)


def _check_label(label: object) -> None:
    """Raise unless a label is a whole number or a name."""
    if not str(canonical(label)).strip():
        raise InputError("one is empty. Give it a class, or remove its row.")
