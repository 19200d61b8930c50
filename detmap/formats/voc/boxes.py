"""Read VOC files that hold only upright boxes: each field of all their objects in one pass, with no loop in Python."""

from functools import partial

import numpy as np

from detmap._base.arrays import Floats, Ints, spans
from detmap._base.records import Record
from detmap.data import Attributes, Source
from detmap.data.ids import RawIds, pack
from detmap.data.rows import CROWD, DIFFICULT
from detmap.formats.support import xml
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.flags import to_bools
from detmap.formats.support.numbers import to_numbers
from detmap.formats.support.stated_images import StatedImages
from detmap.formats.voc.documents import object_place, parse_files, stated_images
from detmap.formats.voc.objects import EDGES, has_more_than_boxes, read_attributes


class _Boxes(Record, frozen=True, kw_only=True):
    """The N objects of some files.

    Attributes:
        locations: (N, 2) the index of each one's file, and its number there.
        boxes: (N, 4) as xyxy.
        attributes: only if they are asked for.
    """

    images: StatedImages
    locations: Ints
    label: RawIds
    boxes: Floats
    flags: Ints
    attributes: Attributes | None


class _Attempt(Record, frozen=True, kw_only=True):
    """The boxes of the chunks of files that hold nothing more, and the number of the other chunks."""

    plain: _Boxes | None = None
    n_other_chunks: int = 0


def read_plain_boxes(fileset: FileSet, source: Source, *, with_attributes: bool) -> Columns | None:
    """Read all objects, or return None if any has more to it than an upright box."""
    outcome = fileset.gather(partial(_attempt, fileset, with_attributes=with_attributes))
    plain = outcome.plain
    if plain is None or outcome.n_other_chunks:
        return None
    return Columns(
        source=source.replace(locations=plain.locations),
        images=plain.images.to_images(fileset),
        image=plain.locations[:, 0].copy(),
        label=plain.label,
        boxes=plain.boxes,
        box_format="xyxy",
        flags=plain.flags,
        attributes=plain.attributes,
    )


def _attempt(fileset: FileSet, files: range, *, with_attributes: bool) -> _Attempt:
    """Read the files with these indices, if they allow it."""
    forest = parse_files(fileset, files)
    if has_more_than_boxes(forest):
        return _Attempt(n_other_chunks=1)
    return _Attempt(plain=_read_boxes(forest, fileset, files, with_attributes=with_attributes))


def _read_boxes(forest: xml.Forest, fileset: FileSet, files: range, *, with_attributes: bool) -> _Boxes:
    """Read the objects of some parsed files."""
    locations = _locations(forest, files)
    n_objects = len(locations)

    def texts_of(field: str) -> list[str]:
        """Return one field of all objects."""
        return forest.texts("*/object", n_objects, field)

    def place(row: int) -> str:
        """Say where an object stands."""
        return object_place(fileset, locations[row, 0], locations[row, 1])

    def place_of_edge(index: int) -> str:
        """Say where one of `edges` stands."""
        edge, row = divmod(index, n_objects)
        return f"{place(row)}: <bndbox><{EDGES[edge]}>"

    edges = [text for edge in EDGES for text in texts_of(f"bndbox/{edge}")]
    boxes = to_numbers(edges, place_of_edge).reshape(len(EDGES), n_objects).T
    flags = np.zeros(n_objects, np.uint8)
    flags[to_bools(texts_of("difficult"), place)] |= DIFFICULT
    flags[to_bools(texts_of("iscrowd"), place)] |= CROWD
    attributes = None
    if with_attributes:
        attributes = Attributes.of_records(list(map(read_attributes, forest.find("*/object"))))
    return _Boxes(
        images=stated_images(forest, fileset, files, with_fields=with_attributes),
        locations=locations,
        label=pack(texts_of("name")),
        boxes=boxes,
        flags=flags,
        attributes=attributes,
    )


def _locations(forest: xml.Forest, files: range) -> Ints:
    """Return (N, 2) the file of each object, and its number there, from 1."""
    counts = np.array([len(list(root.iterchildren("object"))) for root in forest.root], np.int64)
    numbers = spans(np.ones_like(counts), counts)
    return np.column_stack([np.repeat(files, counts), numbers]).astype(np.int32)
