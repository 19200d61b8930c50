"""Group the shapes of a CVAT export into objects, and read the objects' columns."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record
from detmap.data import Attributes
from detmap.data.attributes import Fields, merged
from detmap.data.ids import pack
from detmap.formats.cvat.images import OF_THE_IMAGE
from detmap.formats.cvat.shapes import Shapes, texts_of
from detmap.formats.cvat.strokes import Strokes
from detmap.formats.support.drawn import DrawnBatch
from detmap.formats.support.figures import Figure, Traced, trace
from detmap.formats.support.named_texts import NamedText, flags_among, scores_among, text_columns
from detmap.formats.support.request import Request

_WITHOUT_AREA = ("polyline", "points", "skeleton", "cuboid")
_NO_OBJECTS = frozenset((*_WITHOUT_AREA, *OF_THE_IMAGE))
_NO_GROUP = frozenset(("", "0"))


class Groups(Record, frozen=True, kw_only=True):
    """The shapes of N objects, of which most have only one.

    Attributes:
        first: the first shape of each object.
        further: the other shapes.
        further_of: by the row of each object that has any, its rows in `further`.
        n_kept_apart: the number of CVAT's groups that stay several objects.
        left_out: the name of each shape that has no area.
    """

    first: Shapes
    further: Shapes
    further_of: dict[int, range]
    n_kept_apart: int
    left_out: list[str]


def group_shapes(shapes: Shapes) -> Groups:
    """Gather the shapes of each object.

    A group is one object, as in CVAT's COCO export. But several boxes are several objects, as in its YOLO and VOC
    exports: nobody draws one object as two boxes.
    """
    left_out = []
    if not _NO_OBJECTS.isdisjoint(shapes.tags):
        left_out = [tag for tag in shapes.tags if tag in _WITHOUT_AREA]
        shapes = shapes.take([row for row, tag in enumerate(shapes.tags) if tag not in _NO_OBJECTS])
    group_ids = texts_of(shapes.owners, "group_id")
    if _NO_GROUP.issuperset(group_ids):
        return Groups(first=shapes, further=shapes.take([]), further_of={}, n_kept_apart=0, left_out=left_out)

    first: list[int] = []
    further: list[int] = []
    further_of = {}
    n_kept_apart = 0
    for rows in _rows_of_each_group(shapes, group_ids):
        if len(rows) == 1:
            first += rows
        elif sum(shapes.tags[row] == "box" for row in rows) > 1:
            first += rows
            n_kept_apart += 1
        else:
            further_of[len(first)] = range(len(further), len(further) + len(rows) - 1)
            first.append(rows[0])
            further += rows[1:]
    return Groups(
        first=shapes.take(first),
        further=shapes.take(further),
        further_of=further_of,
        n_kept_apart=n_kept_apart,
        left_out=left_out,
    )


def _rows_of_each_group(shapes: Shapes, group_ids: list[str]) -> list[list[int]]:
    """List the shapes that share an image, a label and a group. A shape in no group stands alone."""
    labels = texts_of(shapes.owners, "label")
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for row, (image, label, group_id) in enumerate(zip(shapes.image.tolist(), labels, group_ids)):
        key = row if group_id in _NO_GROUP else (image, label, group_id)
        groups[key].append(row)
    return list(groups.values())


def read_objects(groups: Groups, image_sizes: Floats, request: Request) -> DrawnBatch:
    """Read all that a request asks for. An object has the line, the label and the score of its first shape."""
    first = groups.first
    n_objects = len(first.nodes)
    named_texts = first.named_texts()
    locations = np.zeros((n_objects, 2), np.int32)
    locations[:, 1] = first.block.lines(first.nodes)
    return DrawnBatch(
        locations=locations,
        label=pack(texts_of(first.owners, "label")),
        flags=_flags(groups, named_texts),
        shapes=_trace(groups, image_sizes, request.geometry),
        scores=None if request.is_truth else scores_among(named_texts, n_objects, first.place),
        attributes=_attributes(groups, named_texts) if request.with_attributes else None,
        left_out=groups.left_out,
    )


def _trace(groups: Groups, image_sizes: Floats, geometry: str) -> Traced:
    """Read the strokes of the objects."""
    first = Strokes(groups.first)
    further = Strokes(groups.further)
    figures = {}
    for row in sorted({*np.flatnonzero(~first.is_upright_box).tolist(), *groups.further_of}):
        strokes = [first.of(row)]
        box = None
        if row in groups.further_of:  # a box that is grouped with outlines is their box, and no part of the mask
            strokes += map(further.of, groups.further_of[row])
            box = next((stroke for stroke in strokes if stroke.kind in ("box", "turned")), None)
            strokes = [stroke for stroke in strokes if stroke is not box]
        width, height = image_sizes[groups.first.image[row]].tolist()
        figures[row] = Figure(strokes=strokes, image_size=(width, height), box=box)
    return trace(first.boxes, figures, geometry, groups.first.place)


def _flags(groups: Groups, named_texts: list[NamedText]) -> Ints:
    """Return (N,) the flags that any shape of each object has. `named_texts` are those of the first shapes."""
    flags = flags_among(named_texts, len(groups.first.nodes))
    further = flags_among(groups.further.named_texts(), len(groups.further.nodes))
    for row, further_rows in groups.further_of.items():
        flags[row] |= np.bitwise_or.reduce(further[further_rows])
    return flags


def _attributes(groups: Groups, named_texts: list[NamedText]) -> Attributes:
    """Collect what the shapes of each object say of it. `named_texts` are those of the first shapes."""
    attributes = _attributes_of_shapes(groups.first, named_texts)
    if not groups.further_of:
        return attributes
    records: list[Fields] = list(attributes.to_records())
    further = _attributes_of_shapes(groups.further, groups.further.named_texts()).to_records()
    for row, further_rows in groups.further_of.items():
        records[row] = merged([records[row], *(further[index] for index in further_rows)])
    return Attributes.of_records(records)


def _attributes_of_shapes(shapes: Shapes, named_texts: list[NamedText]) -> Attributes:
    """Read each shape's own attributes and those of its track."""
    columns = text_columns(len(shapes.nodes))
    columns["occluded"] = texts_of(shapes.nodes, "occluded")
    if shapes.tracks is not None:
        columns["track_id"] = texts_of(shapes.tracks, "id")
    for row, name, text in reversed(named_texts):  # the shape's own value beats its track's
        columns[name][row] = text
    return Attributes.of_texts(columns, len(shapes.nodes))
