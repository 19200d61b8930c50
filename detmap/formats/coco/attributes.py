"""Read the attributes of COCO annotations: those that CVAT and Datumaro nest, and every key that is not COCO's own."""

import numpy as np

from detmap._base.arrays import Array
from detmap.data.attributes import Attributes, Fields
from detmap.formats.coco.block import Block
from detmap.formats.support.json_decoding import decode
from detmap.formats.support.rotated import is_angle


def read_attributes(block: Block) -> Attributes:
    """Read the attributes of a block."""
    columns: dict[str, Array] = {}
    other_keys = block.gathered.other_keys
    for key in sorted(other_keys, key=lambda key: key == "attributes"):  # the nested ones come last
        values = decode(other_keys[key], list[object])
        _add_columns(columns, Attributes.of_records([_fields_under(key, value) for value in values]))
    is_crowd = block.numbers("iscrowd") != 0
    return Attributes(n_rows=block.n_rows, columns=columns | {"iscrowd": is_crowd.astype(int).astype(object)})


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
