"""Read what the dict of an image's targets holds beside its objects' shapes and classes.

A key with a value for each object is an attribute, and so is all that stands under ``attributes``. A key with one value
is a field of the image.
"""

from collections.abc import Mapping

from detmap.data.attributes import Attributes, Fields, records_of_objects
from detmap.data.convert import to_plain
from detmap.errors import InputError, count, quote
from detmap.memory.items import Item, ItemReader

_NESTED = "attributes"
_OWN_KEYS = frozenset(("image_id", "orig_size", "size", "labels", "boxes", "masks", "keypoints", "area", "areas"))


def read_attributes(reader: ItemReader) -> Attributes:
    """Copy the attributes of a batch. A list of another length may be anything, so it is a fault only once used."""
    records: list[Fields] = []
    faults = {}
    for position, (item, n_objects) in enumerate(zip(reader.items, reader.counts)):
        lists = _lists_in(item)
        for field in [field for field, values in lists.items() if len(values) != n_objects]:
            faults[field] = (
                f"{_name_of(item)} has {count(len(lists.pop(field)), 'value')} of {quote(field)} for "
                f"{count(n_objects, 'object')}. Give one for each object, or a single value for the whole image."
            )
        nested = _nested_records(item, n_objects)
        if nested is None:
            raise _misfit(reader, position)
        for row, record in enumerate(nested):
            records.append({**{field: values[row] for field, values in lists.items()}, **record})
    attributes = Attributes.of_records(records)
    blank = {field: attributes.values_of(field) for field in faults}
    return attributes.replace(columns=attributes.columns | blank, faults=faults)


def image_fields(item: Item) -> Fields:
    """Copy the keys of an image's dict that have one text or number."""
    nested = item.get(_NESTED)
    entries = {**item, **nested} if isinstance(nested, Mapping) else item
    return {str(key): to_plain(value) for key, value in entries.items() if key not in _OWN_KEYS and is_single(value)}


def is_single(value: object) -> bool:
    """Tell one text or number, which may be NumPy's or a tensor."""
    return isinstance(value, str | int | float) or getattr(value, "ndim", None) == 0


def is_column(value: object) -> bool:
    """Tell an array or a tensor of the shape (N,) or (N, 1)."""
    shape = getattr(value, "shape", ())
    return len(shape) == 1 or shape[1:] == (1,)


def _lists_in(item: Item) -> dict[str, list[object]]:
    """Copy the further keys that have a list or a flat array. Larger arrays, such as the picture, are passed over."""
    lists = {}
    for key, value in item.items():
        if key in _OWN_KEYS or key == _NESTED:
            continue
        if is_column(value) or isinstance(value, list | tuple):
            values = to_plain(value)
            assert isinstance(values, list)
            lists[str(key)] = [row[0] for row in values] if getattr(value, "ndim", None) == 2 else values
    return lists


def _nested_records(item: Item, n_objects: int) -> list[Fields] | None:
    """Copy what stands under ``attributes`` for each object. None if it does not fit their number."""
    nested = to_plain(item.get(_NESTED))
    if isinstance(nested, dict):
        nested = {field: values for field, values in nested.items() if isinstance(values, list)}
    elif isinstance(nested, list) and not any(isinstance(entry, dict) for entry in nested):
        nested = {_NESTED: nested} if len(nested) == n_objects else {}  # such as a list of tags for each object
    elif not isinstance(nested, list):
        nested = {}
    return records_of_objects(nested, n_objects)


def _name_of(item: Item) -> str:
    """Name a target in a message that may come long after its batch."""
    image_id = item.get("image_id")
    return "A target" if image_id is None else f"The target of image {quote(to_plain(image_id))}"


def _misfit(reader: ItemReader, position: int) -> InputError:
    """Make the error for an entry ``attributes`` that does not have a value for each object."""
    nested = reader.items[position][_NESTED]
    form = "each of its lists" if isinstance(nested, Mapping) else "a list of dicts"
    cause = f"its attributes do not fit its {count(reader.counts[position], 'label')}. Give {form} one entry for each."
    return reader.fault_in_image(position, cause)
