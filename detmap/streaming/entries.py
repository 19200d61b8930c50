"""One side of a batch as dicts, whichever library its entries come from."""

from collections.abc import Mapping
from typing import cast

from detmap._base.records import Record
from detmap.data.convert import to_array
from detmap.data.ids import Id, canonical
from detmap.errors import InputError, quote
from detmap.memory.items import Item
from detmap.memory.libraries import Adapted, adapt, as_list, with_own_box_format
from detmap.memory.packed import Packing
from detmap.streaming.configuration import Configuration

_PLAIN_DICT = frozenset([dict])


class Entries(Record, frozen=True, kw_only=True):
    """One side of a batch.

    Attributes:
        items: a dict for each image.
        packing: how to read them.
        class_ids: the id of each class name that their library tells.
    """

    items: list[Item]
    packing: Packing
    class_ids: Mapping[str, Id] = {}


def read_entries(
    given: object, noun: str, packing: Packing, configuration: Configuration, *, alone: bool = False
) -> Entries:
    """Turn what a caller gave for one side into dicts.

    `noun` is what a message calls one, and `alone` says that the batch has no other side.
    """
    entries = as_list(given, f"{noun}s")
    if _PLAIN_DICT.issuperset(map(type, entries)):
        return Entries(items=cast("list[Item]", entries), packing=packing)
    adapted = adapt(entries, noun, packing)
    packing = with_own_box_format(packing, adapted, noun)
    if not alone:
        class_ids = {name: class_id for image in adapted for class_id, name in image.names.items()}
        return Entries(items=[image.item for image in adapted], packing=packing, class_ids=class_ids)
    truth = configuration.truth
    by_name = truth is not None and truth.rows.classes.named and not _numbering_is_stated(configuration)
    return Entries(items=[_without_target(image, by_name=by_name) for image in adapted], packing=packing)


def check_numbered_alike(predictions: Entries, targets: Entries, configuration: Configuration) -> None:
    """Refuse sides that give one class name different ids, since a batch's classes are compared by id."""
    for name, target_id in targets.class_ids.items():
        predicted_id = predictions.class_ids.get(name, target_id)
        if predicted_id == target_id:
            continue
        joining = configuration.options.joining
        if not (_numbering_is_stated(configuration) or joining.has_class_map or joining.as_is):
            raise InputError(
                f"The class {quote(name)} has id {predicted_id} in the predictions and {target_id} in the targets. "
                "Number both alike, or give the Evaluator truth= in place of targets, which joins classes by name."
            )


def _numbering_is_stated(configuration: Configuration) -> bool:
    """Tell whether the options say what the predictions' class ids mean."""
    options = configuration.options
    return bool(options.reading.detections_names or options.joining.numbering_stated)


def _without_target(image: Adapted, *, by_name: bool) -> Item:
    """Let a picture's path stand for its id, and a model's own class names for its class ids."""
    item = dict(image.item)
    if image.path:
        item["image_id"] = image.path
    if by_name and image.names and "labels" in item:
        class_ids = map(canonical, to_array(item["labels"]).tolist())
        item["labels"] = [image.names.get(class_id, class_id) for class_id in class_ids]
    return item
