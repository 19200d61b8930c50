"""The boxes, masks or skeletons of one side of a batch, and which of them are blank, as padding is."""

from collections.abc import Callable, Sequence

import numpy as np

from detmap._base.arrays import Array, Bools, Ints
from detmap._base.records import Record
from detmap.data import BadRecord, Shapes
from detmap.data.boxes import numbers_in
from detmap.data.convert import box_rows, to_array
from detmap.data.declared import as_declared, declares_format
from detmap.data.geometry import Keypoints, Masks
from detmap.data.ids import RawIds, canonical
from detmap.data.masks import PackedMasks
from detmap.data.padding import blank_boxes, class_signs
from detmap.data.rle import masks_from_caller
from detmap.data.shapes import blank_rows
from detmap.errors import InputError
from detmap.memory.items import ItemReader
from detmap.memory.packed import DEFAULT_BOX_FORMAT, Packing, common_format, converted


class Drawn(Record, frozen=True, kw_only=True):
    """What N rows draw, beside the boxes that the reader has appended. The fields are those of `Packed`.

    Attributes:
        blank: (N,) which rows draw nothing. It may be None if there is no such row.
    """

    box_format: str
    has_boxes: bool = False
    declared: frozenset[str | None] = frozenset()
    shapes: Shapes | None = None
    blank: Bools | None = None


def read_shapes(reader: ItemReader, packing: Packing) -> Drawn:
    """Read the shapes of the geometry that is scored."""
    read = _READERS.get(packing.geometry.shapes_type, _read_boxes)
    return read(reader, packing)


def signs_of(labels: RawIds) -> Ints:
    """Reduce each row's label to what tells padding from an object."""
    return class_signs(map(canonical, labels.to_list()))


def _read_boxes(reader: ItemReader, packing: Packing) -> Drawn:
    """Read upright or rotated boxes."""
    values = reader.values("boxes")
    box_format = packing.box_format or DEFAULT_BOX_FORMAT
    if reader.are_tables(values):
        return _append_boxes(reader, values, box_format)
    if any(map(declares_format, values)):
        return _read_declared_boxes(reader, values, packing.box_format)
    arrays = [reader.as_array("boxes", value) for value in values]
    # Boxes may come as their points, with an axis for x and y.
    tables = [box_rows(array, box_format) if array.ndim > 2 else array for array in arrays]
    return _append_boxes(reader, tables, box_format)


def _read_declared_boxes(reader: ItemReader, values: Sequence[object], stated_format: str | None) -> Drawn:
    """Let each image's boxes tell their format, and bring them to one."""
    tables = []
    own_formats = []
    for position, value in enumerate(values):
        try:
            own = as_declared(value, stated_format)
            tables.append(box_rows(own.boxes, own.box_format or DEFAULT_BOX_FORMAT))
        except InputError as error:
            raise reader.fault_in_image(position, str(error)) from None
        own_formats.append(own.box_format)

    declared = frozenset(own_format for own_format, table in zip(own_formats, tables) if len(table))
    box_format = stated_format or DEFAULT_BOX_FORMAT
    if declared:
        box_format = common_format({own_format or DEFAULT_BOX_FORMAT for own_format in declared})
    arrays = [
        converted(table, own_format or DEFAULT_BOX_FORMAT, box_format) for table, own_format in zip(tables, own_formats)
    ]
    return _append_boxes(reader, arrays, box_format).replace(declared=declared)


def _append_boxes(reader: ItemReader, tables: list[Array], box_format: str) -> Drawn:
    """Append and check the images' boxes, which are all in one format."""
    width = numbers_in(box_format)
    blank = None
    if reader.append_boxes(tables, width):
        blank = blank_boxes(reader.part_of(reader.buffer.boxes_of_width(width)))
    return Drawn(box_format=box_format, has_boxes=True, blank=blank)


def _read_skeletons(reader: ItemReader, packing: Packing) -> Drawn:
    """Read keypoints, and their boxes if any image has them."""
    drawn = Drawn(box_format=packing.box_format or DEFAULT_BOX_FORMAT)
    if any("boxes" in item for item in reader.items):
        drawn = _read_boxes(reader, packing)

    arrays = [Keypoints.from_caller(value).points for value in reader.values("keypoints")]
    n_keypoints = _skeleton_length(reader, arrays, packing.n_keypoints)
    skeletons = Keypoints(points=reader.finite_column("keypoints", arrays, (n_keypoints, 3)))

    blank = drawn.blank
    if blank is not None:
        blank = blank & skeletons.are_blank()
    elif not drawn.has_boxes and skeletons.n_rows:
        # A real skeleton with no labelled point is blank too, so only a negative class tells padding.
        blank = skeletons.are_blank() & (signs_of(reader.labels) < 0)
    return drawn.replace(shapes=skeletons, blank=blank)


def _skeleton_length(reader: ItemReader, arrays: list[Array], n_sigmas: int | None) -> int:
    """Return how many keypoints a skeleton has: one for each sigma, or if those are open, as many as the first."""
    lengths = {position: int(array.shape[1]) for position, array in enumerate(arrays) if len(array)}
    if n_sigmas is None:
        return next(iter(lengths.values()), 0)
    for position, length in lengths.items():
        if length != n_sigmas:
            cause = f"it has {length} keypoints, but there are {n_sigmas} sigmas. Give sigmas=, one for each."
            raise reader.fault_in_image(position, cause)
    return n_sigmas


def _read_masks(reader: ItemReader, packing: Packing) -> Drawn:
    """Read masks, and keep them as RLE or polygons. Boxes beside them are not kept."""
    given = []
    for position, (value, count) in enumerate(zip(reader.values("masks"), reader.counts)):
        try:
            of_image = masks_from_caller(value) if count else []
        except BadRecord as fault:
            raise reader.fault_in_image(position, fault.cause) from None
        if len(of_image) != count:
            raise reader.fault_in_image(position, f"it has {len(of_image)} masks for {count} labels.")
        given += of_image
    try:
        masks = PackedMasks.pack(given).unpack()
        is_empty = masks.are_blank()  # this decodes each RLE, and so finds one that is corrupt
    except BadRecord as fault:
        raise reader.fault_in_row(fault.index, fault.cause) from None
    blank = is_empty & ~_have_real_box(reader) if is_empty.any() else None
    return Drawn(box_format=packing.box_format or DEFAULT_BOX_FORMAT, shapes=masks, blank=blank)


def _have_real_box(reader: ItemReader) -> Bools:
    """Find the rows with a box beside their mask: a small object's mask can vanish when it is resized."""
    parts = []
    for item, count in zip(reader.items, reader.counts):
        boxes = to_array(item.get("boxes", []))
        if count and len(boxes) == count:
            parts.append(~blank_rows(boxes))
        else:
            parts.append(np.zeros(count, np.bool_))
    return np.concatenate(parts)


# The shapes that come under a key of their own. Every other geometry is read from the boxes.
_READERS: dict[type[Shapes] | None, Callable[[ItemReader, Packing], Drawn]] = {
    Keypoints: _read_skeletons,
    Masks: _read_masks,
}
