"""Choose which fields of COCO records are decoded, and as what.

The record type starts with the fields that the job needs, and forbids all others. Each key that then turns up joins
it, wherever in the file that is. So no field that could change the meaning goes unseen, and a plain file pays for
none of them.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from types import GenericAlias
from typing import Any

import msgspec

from detmap._base.records import Record
from detmap.data.boxes import numbers_in
from detmap.formats.support.columns import ONLY_CLASS
from detmap.formats.support.json_decoding import Fault, Problem, decode, diagnose
from detmap.formats.support.request import Request

AnyId = int | str | float
CocoRecord = Any  # a msgspec struct whose attributes depend on the file

# Keys under which a result names its class, the surest first. The vague ones are also used for other things.
CLASS_NAME_KEYS = ("category_name", "class_name", "label_name", "categoryName", "className", "cls_name", "cat_name")
VAGUE_CLASS_NAME_KEYS = ("category", "class", "label", "name")
# Keys, beside `file_name`, that tell images apart.
IMAGE_KEYS = ("filename", "image_name", "image_path", "img_path", "file_path", "video_id")
NAME_KEYS = ("file_name", *IMAGE_KEYS, *CLASS_NAME_KEYS, *VAGUE_CLASS_NAME_KEYS)
# Keys that may turn a box, in a unit and a direction that they do not state.
ANGLE_KEYS = ("rotation", "angle", "theta")

_MOST_KEYS = 48  # with more, the keys are data rather than fields
_PLAIN_KEY = re.compile(r"[\w .:/-]+")  # msgspec takes no field whose key needs escapes
_ATTRIBUTE_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_]*")


class Rle(msgspec.Struct, gc=False):
    """A mask in run-length encoding. Its size is a height and a width."""

    size: tuple[int, int]
    counts: str | list[int]


class Attributes(msgspec.Struct, gc=False):
    """CVAT's attributes. It writes a box's turn there, in degrees clockwise about the box's middle."""

    rotation: object = None


# Beside COCO's list of polygons, tools write one flat polygon, and polygons as lists of points.
AnySegmentation = list[float | list[float | list[float]]] | Rle


class _Field(Record, frozen=True, kw_only=True):
    """How the value of one key is decoded.

    Attributes:
        default: the value for a record that lacks the key, unless the key is required.
    """

    type: object
    required: bool = False
    default: object = None


_FOUR_NUMBERS = tuple[float, float, float, float]  # a tuple of known length decodes faster

_ID = _Field(type=AnyId, required=True)
_PLAIN_BOX = _Field(type=_FOUR_NUMBERS, required=True)
_PLAIN_MASK = _Field(type=list[list[float]] | Rle, required=True)
_LOOSE_MASK = _Field(type=AnySegmentation, required=True)
_NUMBER = _Field(type=float | None)
_NUMBERS = _Field(type=tuple[float, ...] | None)
_FLAG = _Field(type=float | bool | None)
_SCALAR = _Field(type=str | int | float | bool | None)
_ANYTHING = _Field(type=object)
_UNDECODED = _Field(type=msgspec.Raw, default=b"null")  # it stays JSON text, which costs next to nothing


def _needed_fields(request: Request) -> dict[str, _Field]:
    """List the fields that are decoded whether or not the file has them."""
    fields = {"image_id": _ID, "category_id": _ID}
    fields |= _shape_fields(request)
    if not request.is_truth:
        fields["score"] = _NUMBER if request.scores_are_optional else _Field(type=float, required=True)
        return fields
    fields["iscrowd"] = _FLAG
    fields["area"] = _NUMBER
    if request.geometry == "keypoints":
        fields["num_keypoints"] = _NUMBER
    if request.with_ids:
        fields["id"] = _ID
    return fields


def _shape_fields(request: Request) -> dict[str, _Field]:
    """List the fields that hold the requested geometry, in the form that nearly every file has."""
    if request.geometry == "segm":
        return {"segmentation": _PLAIN_MASK}
    if request.geometry == "keypoints":
        keypoints = _Field(type=tuple[float, ...], required=not request.is_truth, default=())
        return {"bbox": _NUMBERS, "keypoints": keypoints}
    if request.geometry == "bbox" and numbers_in(request.box_format or "xywh") == 4:
        return {"bbox": _PLAIN_BOX}
    return {"bbox": _NUMBERS}


def _optional_fields(request: Request) -> dict[str, _Field]:
    """List the fields that matter if the file has them."""
    fields = {
        "segmentation": _UNDECODED,
        "keypoints": _UNDECODED,
        "poly": _NUMBERS,
        "attributes": _Field(type=Attributes | list[msgspec.Raw] | str | float | bool | None),
        "bbox_mode": _ANYTHING,
    }
    fields |= dict.fromkeys(ANGLE_KEYS, _ANYTHING)
    if request.box_format:
        fields["rbox"] = _NUMBERS
    if request.is_truth:
        fields["ignore"] = _FLAG
        fields["difficult"] = _FLAG
    else:
        fields["bbox"] = _Field(type=_FOUR_NUMBERS)
        fields |= dict.fromkeys(NAME_KEYS, _SCALAR)
    return fields


def _fallback_fields(request: Request) -> dict[str, _Field]:
    """List what a field becomes when a value does not fit its type. One that is not scored may hold anything."""
    fields = dict.fromkeys(IMAGE_KEYS + VAGUE_CLASS_NAME_KEYS, _UNDECODED)
    if request.rules.class_agnostic:
        fields["category_id"] = _Field(type=AnyId, default=ONLY_CLASS)
    if request.geometry != "obb":
        fields["poly"] = _UNDECODED
        fields["rbox"] = _UNDECODED
    if request.geometry == "bbox":
        fields["bbox"] = _NUMBERS
    if request.geometry == "segm":
        fields["segmentation"] = _LOOSE_MASK
        fields["bbox"] = _UNDECODED
    return fields


class Fields:
    """Decodes blocks of records, and learns their keys as it goes. Its answers hold for the latest block.

    With `literal`, only the fields that pycocotools reads are decoded, and only in the forms that it takes.

    Attributes:
        learnt_keys: the keys that turned up in the file, beside those that the job needs.
    """

    def __init__(self, request: Request, *, literal: bool = False) -> None:
        """Start with the fields that the request needs."""
        self.learnt_keys: set[str] = set()
        self._current = _needed_fields(request)
        self._optional = _optional_fields(request)
        self._fallbacks = {} if literal else _fallback_fields(request)
        self._learns_keys = not literal
        self._forbids_other_keys = request.nothing_else or not literal
        self._list_type = self._make_type()

    def decode(self, text: bytes) -> list[CocoRecord]:
        """Decode a JSON list of records."""
        while True:
            try:
                records: list[CocoRecord] = decode(text, self._list_type)
                return records
            except msgspec.ValidationError as error:
                if not self._widen(diagnose(error)):
                    raise
                self._list_type = self._make_type()

    def has(self, key: str) -> bool:
        """Tell whether the records have an attribute for a key."""
        return key in self._current

    def has_any(self, keys: Iterable[str]) -> bool:
        """Tell whether the records have an attribute for any of some keys."""
        return not self._current.keys().isdisjoint(keys)

    def is_decoded(self, key: str) -> bool:
        """Tell whether the records hold a key's value, or else its default."""
        return self._current.get(key, _UNDECODED) is not _UNDECODED

    def is_json_text(self, key: str) -> bool:
        """Tell whether the records hold a key's value undecoded."""
        return self._current.get(key) is _UNDECODED

    def has_plain_boxes(self) -> bool:
        """Tell whether every record has a `bbox` of four numbers."""
        return self._current.get("bbox") is _PLAIN_BOX

    def has_loose_masks(self) -> bool:
        """Tell whether masks may be in forms that are not COCO's own."""
        return self._current.get("segmentation") is _LOOSE_MASK

    def _make_type(self) -> GenericAlias:
        """Make the type of a list of records with the current fields."""
        return _list_type(tuple(self._current.items()), forbid_other_keys=self._forbids_other_keys)

    def _widen(self, fault: Fault) -> bool:
        """Change the fields so that they take what they have refused. Return False if the record is at fault."""
        if fault.problem is Problem.UNKNOWN_KEY and fault.key is not None and self._learns_keys:
            self._learn(fault.key)
            return True
        key = _faulty_key(fault)
        if key in self._fallbacks:
            self._current[key] = self._fallbacks.pop(key)
            return True
        return False

    def _learn(self, key: str) -> None:
        """Add a field for a new key. If it can have none, decode all that could matter, and pass over the rest."""
        self.learnt_keys.add(key)
        if key not in self._current and _PLAIN_KEY.fullmatch(key) and len(self._current) < _MOST_KEYS:
            self._current[key] = self._optional.get(key, _UNDECODED)
        else:
            self._current = self._optional | self._current
            self._forbids_other_keys = False


def _faulty_key(fault: Fault) -> str:
    """Return the record's key whose field refused it, or nothing. Of the required keys, only two may be missing."""
    if fault.problem is Problem.MISSING_KEY and fault.key in ("bbox", "category_id"):
        return fault.key
    return re.split(r"\W", fault.path_in_item)[0]


@lru_cache(maxsize=128)
def _list_type(fields: tuple[tuple[str, _Field], ...], *, forbid_other_keys: bool) -> GenericAlias:
    """Make the type of a list of records. They have no cycles, so the collector need not track them."""
    attributes = []
    for position, (key, field) in enumerate(fields):
        # A key such as `track id` or `__weakref__` cannot be an attribute.
        attribute = key if _ATTRIBUTE_NAME.fullmatch(key) else f"_{position}"
        default = msgspec.NODEFAULT if field.required else field.default
        attributes.append((attribute, field.type, msgspec.field(default=default, name=key)))
    record_type = msgspec.defstruct(
        "CocoRecord", attributes, gc=False, kw_only=True, forbid_unknown_fields=forbid_other_keys
    )
    return GenericAlias(list, record_type)
