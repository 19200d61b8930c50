"""Read the attributes of COCO annotations: those that CVAT and Datumaro nest, and every key that is not COCO's own."""

import msgspec

from detmap.data import Attributes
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
    if block.fields.learnt_keys <= _OWN_KEYS:
        attributes = Attributes(n_rows=len(block.records), columns={})
    else:
        attributes = Attributes.of_records(list(map(_attributes_of, _other_keys(text))))
    is_crowd = block.numbers("iscrowd", missing=0) != 0
    return attributes.replace(columns=attributes.columns | {"iscrowd": is_crowd.astype(int).astype(object)})


def _other_keys(text: bytes) -> list[dict[str, object]]:
    """Decode what a list of records has beside COCO's own keys. Outlines, which are most of it, are passed over."""
    records = decode(text, list[dict[str, msgspec.Raw]])
    others = [{key: value for key, value in record.items() if key not in _OWN_KEYS} for record in records]
    return decode(msgspec.json.encode(others), list[dict[str, object]])


def _attributes_of(record: dict[str, object]) -> dict[str, object]:
    """Lift a record's nested attributes to stand beside its other keys."""
    nested = record.get("attributes")
    if not isinstance(nested, dict):
        return record
    del record["attributes"]
    if is_angle(nested.get("rotation")):  # CVAT's turn belongs to the shape
        del nested["rotation"]
    return record | nested
