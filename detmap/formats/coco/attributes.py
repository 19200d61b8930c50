"""Read the attributes of COCO annotations: those that CVAT and Datumaro nest, and every key that is not COCO's own."""

from itertools import chain

import msgspec
import numpy as np

from detmap._base.arrays import Array
from detmap.data.attributes import Attributes, Fields
from detmap.formats.coco.block import Block
from detmap.formats.support.json_decoding import decode
from detmap.formats.support.rotated import is_angle

# These say which object a record is, or what its shape is.
_OWN_KEYS = frozenset(
    {"id", "image_id", "category_id", "iscrowd", "area"}
    | {"bbox", "bbox_mode", "rbox", "poly", "segmentation", "keypoints", "num_keypoints"}
)


def read_attributes(block: Block, text: bytes) -> Attributes:
    """Read the attributes of a block, whose JSON is decoded a second time only if it has other keys than COCO's."""
    columns = {} if block.fields.learnt_keys <= _OWN_KEYS else _other_columns(text)
    is_crowd = block.numbers("iscrowd", missing=0) != 0
    return Attributes(n_rows=len(block.records), columns=columns | {"iscrowd": is_crowd.astype(int).astype(object)})


def _other_columns(text: bytes) -> dict[str, Array]:
    """Decode what a list of records has beside COCO's own keys. Outlines, which are most of it, are passed over."""
    records = decode(text, list[dict[str, msgspec.Raw]])
    columns: dict[str, Array] = {}
    keys = [key for key in dict.fromkeys(chain.from_iterable(records)) if key not in _OWN_KEYS]
    for key in sorted(keys, key=lambda key: key == "attributes"):  # the nested ones come last
        values = decode(msgspec.json.encode([record.get(key) for record in records]), list[object])
        _add_columns(columns, Attributes.of_records([_fields_under(key, value) for value in values]))
    return columns


def _fields_under(key: str, value: object) -> Fields:
    """Return the attribute that a key is, or all those that it nests."""
    if key != "attributes" or not isinstance(value, dict):
        return {key: value}
    if "rotation" in value and is_angle(value["rotation"]):  # CVAT's turn belongs to the shape
        del value["rotation"]
    return value


def _add_columns(columns: dict[str, Array], more: Attributes) -> None:
    """Add the columns of some attributes. A field that is both a key and nested takes the nested value, if any."""
    for field, column in more.columns.items():
        if field in columns:
            is_blank = np.array([value is None for value in column], np.bool_)
            column[is_blank] = columns[field][is_blank]
        columns[field] = column
