"""Decode COCO records with a type that grows to fit them.

The record type starts with the fields that the job needs, and forbids all others. Each key that then turns up joins
it, wherever in the file that is. So no field that could change the meaning goes unseen, and a plain file pays for
none of them.
"""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from types import GenericAlias
from typing import Annotated, Any, Literal

import msgspec

from detmap._base.records import Record
from detmap.formats.support.json_decoding import Fault, Problem, decode, diagnose

AnyId = int | str | float
CocoRecord = Any  # a msgspec struct whose attributes depend on the file

# Keys that may turn a box, in a unit and a direction that they do not state.
ANGLE_KEYS = ("rotation", "angle", "theta")

_MOST_KEYS = 48  # with more, the keys are data rather than fields
_PLAIN_KEY = re.compile(r"[\w .:/-]+")  # msgspec takes no field whose key needs escapes
_ATTRIBUTE_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_]*")

_WHOLE_CHARACTERS = r"\A[^\ud800-\udfff]*\Z"  # JSON cannot hold half a surrogate pair


class Rle(msgspec.Struct, gc=False):
    """A mask in run-length encoding. Its size is a height and a width."""

    size: tuple[int, int]
    counts: str | list[int]


class Attributes(msgspec.Struct, gc=False):
    """CVAT's attributes. It writes a box's turn there, in degrees clockwise about the box's middle."""

    rotation: object = None


# Beside COCO's list of polygons, tools write one flat polygon, and polygons as lists of points.
AnySegmentation = list[float | list[float | list[float]]] | Rle


class Field(Record, frozen=True, kw_only=True):
    """How the value of one key is decoded.

    Attributes:
        column: the kind of column that the values are gathered into. With "text", they stay JSON.
        default: the value for a record that lacks the key, unless the key is required.
    """

    type: object
    column: Literal["ids", "numbers", "flags", "vectors", "masks", "rotations", "values", "text"]
    required: bool = False
    default: object = None


FOUR_NUMBERS = tuple[float, float, float, float]  # a tuple of known length decodes faster

ID = Field(type=AnyId, column="ids", required=True)
PLAIN_BOX = Field(type=FOUR_NUMBERS, column="vectors", required=True)
PLAIN_MASK = Field(type=list[list[float]] | Rle, column="masks", required=True)
LOOSE_MASK = Field(type=AnySegmentation, column="values", required=True)
NUMBER = Field(type=float | None, column="numbers")
NUMBERS = Field(type=tuple[float, ...] | None, column="vectors")
FLAG = Field(type=float | bool | None, column="flags")
SCALAR = Field(type=str | int | float | bool | None, column="ids")
ANYTHING = Field(type=object, column="values")
UNDECODED = Field(type=msgspec.Raw, column="text", default=b"null")  # it costs next to nothing


class Wanted(Record, frozen=True, kw_only=True):
    """What to take from a file's records.

    Attributes:
        needed: the fields that are decoded whether or not the file has them.
        optional: the fields that matter if the file has them.
        fallbacks: what a field becomes when a value does not fit its type.
        learns_keys: whether a key that turns up gets a field.
        forbids_other_keys: whether a key without a field is noticed, and not passed over.
        texts: the keys whose values are wanted as JSON, where they are not decoded.
        outlines: whether the segmentations are wanted as JSON, even beside boxes.
        other_keys: whether the values of all keys that are not COCO's own are wanted as JSON.
    """

    needed: dict[str, Field]
    optional: dict[str, Field]
    fallbacks: dict[str, Field]
    learns_keys: bool
    forbids_other_keys: bool
    texts: list[str]
    outlines: bool
    other_keys: bool


class Fields:
    """Decodes blocks of records, and learns their keys as it goes.

    Attributes:
        current: the fields of the latest block's records, by key.
        learnt_keys: the keys that turned up in the file, beside those that the job needs.
    """

    def __init__(self, wanted: Wanted) -> None:
        """Start with the fields that are needed."""
        self.current = dict(wanted.needed)
        self.learnt_keys: set[str] = set()
        self._optional = wanted.optional
        self._fallbacks = dict(wanted.fallbacks)
        self._learns_keys = wanted.learns_keys
        self._forbids_other_keys = wanted.forbids_other_keys

    def decode(self, text: bytes) -> list[CocoRecord]:
        """Decode a JSON list of records."""
        while True:
            try:
                records: list[CocoRecord] = decode(text, self._current_type())
                return records
            except msgspec.ValidationError as error:
                if not self._widen(diagnose(error)):
                    raise

    def convert(self, values: Sequence[object], *, needed_as_json: Collection[str]) -> list[CocoRecord] | None:
        """Take plain dicts as records, if the current fields fit them. Otherwise their JSON must be decoded."""
        if set(map(type, values)) != {dict}:  # msgspec would overlook an unknown key in another mapping
            return None
        fields = tuple(
            (key, field.replace(type=msgspec.Raw if key in needed_as_json else _plain_type(field)))
            for key, field in self.current.items()
        )
        try:
            records: list[CocoRecord] = msgspec.convert(
                values, _list_type(fields, forbid_other_keys=self._forbids_other_keys)
            )
        # msgspec 0.19 ends in a SystemError for an integer that no float can hold.
        except (msgspec.ValidationError, UnicodeEncodeError, SystemError):
            return None
        return records

    def _current_type(self) -> GenericAlias:
        """Return the type of a list of records with the current fields."""
        return _list_type(tuple(self.current.items()), forbid_other_keys=self._forbids_other_keys)

    def _widen(self, fault: Fault) -> bool:
        """Change the fields so that they take what they have refused. Return False if the record is at fault."""
        if fault.problem is Problem.UNKNOWN_KEY and fault.key is not None and self._learns_keys:
            self._learn(fault.key)
            return True
        key = _faulty_key(fault)
        if key in self._fallbacks:
            self.current[key] = self._fallbacks.pop(key)
            return True
        return False

    def _learn(self, key: str) -> None:
        """Add a field for a new key. If it can have none, decode all that could matter, and pass over the rest."""
        self.learnt_keys.add(key)
        if key not in self.current and _PLAIN_KEY.fullmatch(key) and len(self.current) < _MOST_KEYS:
            self.current[key] = self._optional.get(key, UNDECODED)
        else:
            self.current = self._optional | self.current
            self._forbids_other_keys = False


def _plain_type(field: Field) -> object:
    """Return the type of the Python values that a field would get back from JSON unchanged. `Raw` admits none."""
    if field.column in ("numbers", "flags", "vectors"):
        return field.type
    text = Annotated[str, msgspec.Meta(pattern=_WHOLE_CHARACTERS)]
    if field.column == "ids":
        return int | text
    if field.column == "text":
        return int | float | bool | text | None
    return msgspec.Raw


def _faulty_key(fault: Fault) -> str:
    """Return the record's key whose field refused it, or nothing. Of the required keys, only two may be missing."""
    if fault.problem is Problem.MISSING_KEY and fault.key in ("bbox", "category_id"):
        return fault.key
    return re.split(r"\W", fault.path_in_item)[0]


@lru_cache(maxsize=128)
def _list_type(fields: tuple[tuple[str, Field], ...], *, forbid_other_keys: bool) -> GenericAlias:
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
