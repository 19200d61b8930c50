"""From the dicts of one side of a batch to checked columns, without the rows that are only padding."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Array, Bools, Ints
from detmap.data.boxes import UPRIGHT, extents
from detmap.data.geometry import READABLE_GEOMETRIES
from detmap.data.padding import find_padding, padding_notices
from detmap.data.rows import CROWD, DIFFICULT
from detmap.data.sides import STAND_IN_SCORE
from detmap.memory.attributes import image_fields, read_attributes
from detmap.memory.items import Item, ItemReader, row_fault
from detmap.memory.packed import Packed, Packing
from detmap.memory.shapes import read_shapes, signs_of

_FLAGS_BY_KEY = {
    "iscrowd": CROWD,
    "is_crowd": CROWD,
    "crowd": CROWD,
    "difficult": DIFFICULT,
    "is_difficult": DIFFICULT,
    "ignore": DIFFICULT,
}
_GEOMETRIES_BY_KEY = {geometry.caller_key: geometry for geometry in READABLE_GEOMETRIES.values() if geometry.caller_key}


def pack_predictions(items: Sequence[Item], packing: Packing) -> Packed:
    """Copy a batch's predictions into columns. Raise for what could not be scored."""
    reader = ItemReader(items, "prediction")
    scores = _read_scores(reader, packing)
    drawn = read_shapes(reader, packing)
    packed = Packed(
        counts=reader.counts,
        labels=reader.labels,
        boxes=drawn.boxes,
        box_format=drawn.box_format,
        declared=drawn.declared,
        shapes=drawn.shapes,
        scores=scores,
        other_geometry=_other_geometry(items, packing),
    )
    if drawn.blank is not None:
        packed = _without_padding(packed, drawn.blank, "predictions")
    return packed


def pack_targets(items: Sequence[Item], packing: Packing) -> Packed:
    """Copy a batch's targets into columns. Raise for what could not be scored."""
    reader = ItemReader(items, "target")
    drawn = read_shapes(reader, packing)
    given_keys: set[str] = set().union(*items)
    packed = Packed(
        counts=reader.counts,
        labels=reader.labels,
        boxes=drawn.boxes,
        box_format=drawn.box_format,
        declared=drawn.declared,
        shapes=drawn.shapes,
        flags=_read_flags(reader, given_keys),
        areas=_read_areas(reader, given_keys),
        other_geometry=_other_geometry(items, packing),
    )
    if packing.with_attributes:
        packed = packed.replace(attributes=read_attributes(reader), image_fields=list(map(image_fields, items)))
    if drawn.blank is not None:
        packed = _without_padding(packed, drawn.blank, "targets")
    _check_extents(packed)
    _check_areas(packed)
    return packed


def _read_scores(reader: ItemReader, packing: Packing) -> Array:
    """Read (N,) the scores. Where they are optional, a stand-in takes the place of those that are missing."""
    if packing.scores_are_optional:
        return reader.finite_column("scores", reader.optional_arrays("scores", STAND_IN_SCORE))
    return reader.finite_column("scores", reader.as_arrays("scores", reader.values("scores")))


def _read_flags(reader: ItemReader, given_keys: set[str]) -> Ints:
    """Read (N,) the CROWD and DIFFICULT bits, under any of their keys."""
    flags = np.zeros(len(reader.labels.values), np.uint8)
    for key in given_keys.intersection(_FLAGS_BY_KEY):
        arrays = reader.optional_arrays(key, 0)
        if any(map(np.count_nonzero, arrays)):
            flags[reader.column(key, arrays) != 0] |= _FLAGS_BY_KEY[key]
    return flags


def _read_areas(reader: ItemReader, given_keys: set[str]) -> Array:
    """Read (N,) the areas, with NaN where none is given."""
    key = "areas" if "areas" in given_keys else "area"
    return reader.column(key, reader.optional_arrays(key, np.nan))


def _other_geometry(items: Sequence[Item], packing: Packing) -> str | None:
    """Name a geometry that the first image has and that is not scored, so that a notice can offer it."""
    for key, geometry in _GEOMETRIES_BY_KEY.items():
        if items and key in items[0] and geometry is not packing.geometry:
            return geometry.name
    return None


def _without_padding(packed: Packed, blank: Bools, side: str) -> Packed:
    """Drop those of the blank rows that are padding, and say so in a notice."""
    padding = find_padding(blank, signs_of(packed.labels), packed.scores)
    notices = padding_notices(side, blank, padding, scored=packed.scores is not None)
    return packed.take(np.flatnonzero(~padding)).replace(notices=notices)


def _check_extents(targets: Packed) -> None:
    """Refuse an inverted box, which is what sizes look like when they are read as corners."""
    if targets.boxes is None or targets.box_format not in UPRIGHT:
        return
    widths, heights = extents(targets.boxes, targets.box_format)
    shorter_sides = np.minimum(widths, heights)
    if np.count_nonzero(shorter_sides < 0):
        row = int(shorter_sides.argmin())
        cause = (
            f"the box {targets.boxes[row].tolist()} has a negative width or height, read as {targets.box_format}. "
            "State the targets' layout with --truth-boxes."
        )
        raise row_fault("target", targets.counts, row, cause)


def _check_areas(targets: Packed) -> None:
    """Refuse an area that lies in no area range."""
    if targets.areas is None:
        return
    is_impossible = (targets.areas < 0) | (targets.areas == np.inf)
    if np.count_nonzero(is_impossible):
        cause = "an area is negative or infinite. Correct it, or leave it out; half precision ends at 65,504."
        raise row_fault("target", targets.counts, int(is_impossible.argmax()), cause)
