"""From the dicts of one side of a batch to checked columns, without the rows that are only padding."""

import numpy as np

from detmap._base.arrays import Bools
from detmap._base.wrappers.batches import RowBuffer
from detmap.data.boxes import UPRIGHT, base
from detmap.data.geometry import READABLE_GEOMETRIES
from detmap.data.padding import find_padding, padding_notices
from detmap.data.rows import CROWD, DIFFICULT
from detmap.data.sides import STAND_IN_SCORE
from detmap.memory.attributes import image_fields, read_attributes
from detmap.memory.items import Item, ItemReader
from detmap.memory.packed import Packed, Packing
from detmap.memory.shapes import Drawn, read_shapes, signs_of

_FLAGS_BY_KEY = {
    "iscrowd": CROWD,
    "is_crowd": CROWD,
    "crowd": CROWD,
    "difficult": DIFFICULT,
    "is_difficult": DIFFICULT,
    "ignore": DIFFICULT,
}
_GEOMETRIES_BY_KEY = {geometry.caller_key: geometry for geometry in READABLE_GEOMETRIES.values() if geometry.caller_key}


def pack_predictions(items: list[Item], packing: Packing, buffer: RowBuffer) -> Packed:
    """Append a batch's predictions to a buffer. Raise for what could not be scored, and then append nothing."""
    with buffer.lock:
        reader = ItemReader(items, "prediction", buffer)
        reader.append_scores(STAND_IN_SCORE if packing.scores_are_optional else None)
        drawn = read_shapes(reader, packing)
        packed = _packed(reader, drawn, packing, has_scores=True)
        if drawn.blank is not None:
            packed = _without_padding(reader, packed, drawn.blank)
        buffer.n_rows = packed.stop
    return packed


def pack_targets(items: list[Item], packing: Packing, buffer: RowBuffer) -> Packed:
    """Append a batch's targets to a buffer. Raise for what could not be scored, and then append nothing."""
    with buffer.lock:
        reader = ItemReader(items, "target", buffer)
        drawn = read_shapes(reader, packing)
        reader.append_flags(_FLAGS_BY_KEY)
        reader.append_areas()
        packed = _packed(reader, drawn, packing, has_scores=False)
        if packing.with_attributes:
            packed = packed.replace(attributes=read_attributes(reader), image_fields=list(map(image_fields, items)))
        if drawn.blank is not None:
            packed = _without_padding(reader, packed, drawn.blank)
        _check_extents(reader, packed)
        _check_areas(reader)
        buffer.n_rows = packed.stop
    return packed


def _packed(reader: ItemReader, drawn: Drawn, packing: Packing, *, has_scores: bool) -> Packed:
    """Record where a side's rows lie, and what it has beside them."""
    return Packed(
        buffer=reader.buffer,
        start=reader.start,
        stop=reader.stop,
        counts=reader.counts,
        other_labels=reader.other_labels,
        has_scores=has_scores,
        has_boxes=drawn.has_boxes,
        box_format=drawn.box_format,
        declared=drawn.declared,
        shapes=drawn.shapes,
        other_geometry=_other_geometry(reader.items, packing),
    )


def _other_geometry(items: list[Item], packing: Packing) -> str | None:
    """Name a geometry that the first image has and that is not scored, so that a notice can offer it."""
    for key, geometry in _GEOMETRIES_BY_KEY.items():
        if items and key in items[0] and geometry is not packing.geometry:
            return geometry.name
    return None


def _without_padding(reader: ItemReader, packed: Packed, blank: Bools) -> Packed:
    """Drop those of the blank rows that are padding, and say so in a notice."""
    scores = packed.scores
    padding = find_padding(blank, signs_of(packed.labels), scores)
    notices = padding_notices(f"{reader.noun}s", blank, padding, scored=scores is not None)
    rows = np.flatnonzero(~padding)
    reader.keep_rows(rows)
    return packed.replace(
        stop=reader.stop,
        counts=reader.counts,
        shapes=None if packed.shapes is None else packed.shapes.take(rows),
        attributes=None if packed.attributes is None else packed.attributes.take(rows),
        notices=notices,
    )


def _check_extents(reader: ItemReader, targets: Packed) -> None:
    """Refuse an inverted box, which is what sizes look like when they are read as corners."""
    if not targets.has_boxes or targets.box_format not in UPRIGHT:
        return
    row = reader.most_inverted(base(targets.box_format) == "xyxy")
    if row >= 0 and targets.boxes is not None:
        cause = (
            f"the box {targets.boxes[row].tolist()} has a negative width or height, read as {targets.box_format}. "
            "State the targets' layout with --truth-boxes."
        )
        raise reader.fault_in_row(row, cause)


def _check_areas(reader: ItemReader) -> None:
    """Refuse an area that lies in no area range."""
    row = reader.first_impossible_area()
    if row >= 0:
        cause = "an area is negative or infinite. Correct it, or leave it out; half precision ends at 65,504."
        raise reader.fault_in_row(row, cause)
