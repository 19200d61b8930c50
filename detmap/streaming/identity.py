"""Which image each pair of a prediction and a target is about."""

import os
from collections.abc import Sequence
from typing import cast

from detmap.data.ids import Id, canonical
from detmap.errors import InputError, quote
from detmap.memory.items import Item
from detmap.streaming.given_truth import GivenTruth
from detmap.streaming.store import Key

_TOKEN_BYTES = 8  # enough that no two batches draw the same, in whichever processes they were added


def image_keys(predictions: Sequence[Item], targets: Sequence[Item], truth: GivenTruth | None) -> Sequence[Key]:
    """Find the key of each image of a batch. Without targets, the predictions stand in for them."""
    ids = list(map(_image_id, predictions, targets))
    if None not in ids:
        known_ids = cast("list[Id]", ids)
        return known_ids if truth is None else truth.register.resolve(known_ids)
    if truth is not None:
        raise InputError("An image of the batch has no image_id. With truth=, each prediction needs one.")
    token = os.urandom(_TOKEN_BYTES)
    return [(token, position) if image_id is None else image_id for position, image_id in enumerate(ids)]


def _image_id(prediction: Item, target: Item) -> Id | None:
    """Read an image's id from either side. If both have one, they must agree."""
    stated = target.get("image_id")
    image_id = stated if stated is None or type(stated) is int else canonical(stated)
    stated = prediction.get("image_id")
    if stated is None or prediction is target:
        return image_id
    predicted_for = canonical(stated)
    if image_id not in (None, predicted_for):
        raise InputError(f"The target of image {quote(image_id)} is beside another image's prediction. Keep one order.")
    return predicted_for
