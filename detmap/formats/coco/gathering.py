"""Turn a block of COCO records from JSON into plain columns. Worker processes run this, so it imports no NumPy."""

from __future__ import annotations  # `array` takes no type argument before Python 3.12

import math
import re
from array import array
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from types import NoneType

import msgspec

from detmap._base.records import Record
from detmap._base.wrappers import gather
from detmap.formats.coco.fields import ANGLE_KEYS, Attributes, CocoRecord, Fields, Wanted
from detmap.formats.coco.held import HeldBlock
from detmap.formats.support.json_decoding import decode

_FILLED = re.compile(rb'\{\s*"|\[[\s\[]*[-"\d]')  # JSON for an RLE, or for lists with a number in them
_SHAPE_KEYS = ("segmentation", "keypoints")  # the survey notes whether any record fills them
_TURNING_KEYS = ("attributes", *ANGLE_KEYS)  # they turn a box, unless it has an outline
# These say which object a record is, or what its shape is.
_OWN_KEYS = frozenset(
    {"id", "image_id", "category_id", "iscrowd", "area"}
    | {"bbox", "bbox_mode", "rbox", "poly", "segmentation", "keypoints", "num_keypoints"}
)


class Gathered(Record, frozen=True, kw_only=True):
    """The fields of N records. A key that was decoded is in the one of the first four dicts that fits its type.

    Attributes:
        numbers: (N,) each. A missing number is NaN, and a missing flag is 0.
        values: (N,) each, as they were decoded. For `attributes`, the rotation in them.
        masks: the segmentations, if they were decoded and all are in COCO's form. Else they are among the `values`.
        filled: those of `segmentation` and `keypoints` that some record has, and not empty.
        has_outline: (N,) whether each record has polygons or an RLE. Empty if none has, or if it cannot matter.
        texts: (N,) each: the JSON of the wanted keys that were not decoded.
        other_keys: for each key that is not COCO's own, the JSON list of its N values, if those are wanted.
    """

    n_rows: int
    ids: dict[str, gather.Ids]
    numbers: dict[str, array[float]]
    vectors: dict[str, gather.Vectors]
    values: dict[str, list[object]]
    masks: gather.SortedMasks | None
    filled: list[str]
    has_outline: list[bool]
    texts: dict[str, list[bytes]]
    other_keys: dict[str, bytes]


class Gatherer:
    """Gathers the blocks of one file.

    Attributes:
        fields: decodes the records, and knows the keys that have turned up.
    """

    def __init__(self, wanted: Wanted) -> None:
        """Start with no key learnt."""
        self.fields = Fields(wanted)
        self._wanted = wanted

    def __call__(self, text: bytes) -> Gathered:
        """Gather a JSON list of records."""
        gathered = self._gather(self.fields.decode(text))
        if self._wanted.other_keys and not self.fields.learnt_keys <= _OWN_KEYS:
            return gathered.replace(other_keys=_other_keys(text))
        return gathered

    def from_memory(self, block: HeldBlock) -> Gathered:
        """Gather records that a program holds. They go through JSON unless it would change nothing."""
        if self._wanted.other_keys:
            return self(block.text)
        records = self.fields.convert(block.records, needed_as_json=(*_SHAPE_KEYS, *self._wanted.texts))
        if records is None:
            return self(block.text)
        gathered = self._gather(records)
        # msgspec lets a subclass of `str` pass as it is, and an enum's member prints as its name and not its value.
        id_types = {type(other) for ids in gathered.ids.values() for other in ids.others}
        return gathered if id_types <= {int, str, NoneType} else self(block.text)

    def _gather(self, records: list[CocoRecord]) -> Gathered:
        """Put the values of each field into its kind of column."""
        numbers = {key: gather.numbers(records, key, missing=math.nan) for key in self._keys("numbers")}
        numbers |= {key: gather.numbers(records, key, missing=0) for key in self._keys("flags")}
        vectors = {key: gather.vectors(records, key) for key in self._keys("vectors")}
        values = {key: _values(records, key) for key in self._keys("values")}
        values |= {key: list(map(_rotation, _values(records, key))) for key in self._keys("rotations")}

        masks = None
        if self._keys("masks"):
            segmentations = _values(records, "segmentation")
            masks = _masks_in_coco_form(segmentations)
            if masks is None:
                values["segmentation"] = segmentations

        filled = [key for key in _SHAPE_KEYS if any(self._are_filled(records, key))]
        text_keys = list(self._wanted.texts)
        has_outline = []
        if "segmentation" in filled:
            may_be_the_shape = self._wanted.outlines or ("bbox" in vectors and 0 in vectors["bbox"].lengths)
            if may_be_the_shape:
                text_keys.append("segmentation")
            if may_be_the_shape or not self.fields.current.keys().isdisjoint(_TURNING_KEYS):
                has_outline = list(self._are_filled(records, "segmentation"))

        return Gathered(
            n_rows=len(records),
            ids={key: gather.ids(records, key) for key in self._keys("ids")},
            numbers=numbers,
            vectors=vectors,
            values=values,
            masks=masks,
            filled=filled,
            has_outline=has_outline,
            texts={key: _texts(records, key) for key in self._keys("text") if key in text_keys},
            other_keys={},
        )

    def _keys(self, column: str) -> list[str]:
        """List the keys whose values go into one kind of column."""
        return [key for key, field in self.fields.current.items() if field.column == column]

    def _are_filled(self, records: list[CocoRecord], key: str) -> Iterator[bool]:
        """Tell of each record whether its value for a key is not empty. With no field for the key, tell nothing."""
        field = self.fields.current.get(key)
        if field is None:
            return iter(())
        values = map(attrgetter(key), records)
        if field.column == "text":
            values = map(_FILLED.match, values)
        return map(bool, values)


def _values(records: list[CocoRecord], key: str) -> list[object]:
    """List each record's value for a key."""
    return list(map(attrgetter(key), records))


def _texts(records: list[CocoRecord], key: str) -> list[bytes]:
    """List each record's JSON for a key that was not decoded."""
    return list(map(bytes, map(attrgetter(key), records)))


def _rotation(attributes: object) -> object:
    """Return CVAT's rotation among a record's attributes, or None."""
    return attributes.rotation if isinstance(attributes, Attributes) else None


def _masks_in_coco_form(segmentations: list[object]) -> gather.SortedMasks | None:
    """Gather some masks, or return None if one may be a list of points.

    That has the type of a list of polygons, each of which is too short to be kept.
    """
    masks = gather.masks(segmentations)
    if 0 in masks.length:
        for mask, is_polygon, length in zip(segmentations, masks.polygon, masks.length):
            if is_polygon and mask and not length:
                return None
    return masks


def _other_keys(text: bytes) -> dict[str, bytes]:
    """Decode a block again for what it has beside COCO's own keys. Outlines, which are most of it, are passed over."""
    records = decode(text, list[dict[str, msgspec.Raw]])
    keys = [key for key in dict.fromkeys(chain.from_iterable(records)) if key not in _OWN_KEYS]
    return {key: msgspec.json.encode([record.get(key) for record in records]) for key in keys}
