"""Read the columns of VOC objects: their classes, flags, scores and attributes, beside their shapes."""

from detmap._base.arrays import Ints
from detmap.data import Attributes
from detmap.data.ids import pack
from detmap.formats.support import xml
from detmap.formats.support.drawn import DrawnBatch
from detmap.formats.support.flags import flag_of_name, to_bools
from detmap.formats.support.named_texts import NamedText, Scores, flags_among, scores_among, text_columns
from detmap.formats.support.request import Request
from detmap.formats.support.rotated import is_angle
from detmap.formats.support.scores import SCORE_NAMES
from detmap.formats.voc.objects import Objects
from detmap.formats.voc.shapes import UNREAD_OUTLINES, read_shapes

_RARE_FLAGS = ("iscrowd", "ignore", "is_crowd", "crowd", "group_of")
_NO_ATTRIBUTES = ("name", "deleted", *UNREAD_OUTLINES)


def read_objects(objects: Objects, request: Request) -> DrawnBatch:
    """Read all that a request asks for."""
    nested = _nested_attributes(objects)
    return DrawnBatch(
        locations=objects.locations,
        label=pack(objects.texts("name")),
        shapes=read_shapes(objects, nested, request.geometry),
        flags=_flags(objects, nested),
        scores=None if request.is_truth else _scores(objects, nested),
        attributes=_attributes(objects, nested) if request.with_attributes else None,
        left_out=[],
    )


def _nested_attributes(objects: Objects) -> list[NamedText]:
    """Read the attributes that CVAT nests in an object."""
    path = "attributes/attribute"
    rows, _ = objects.below(path)
    if not rows:
        return []
    names = objects.texts_below(path, len(rows), "name")
    texts = objects.texts_below(path, len(rows), "value")
    return list(zip(rows, names, texts))


def _flags(objects: Objects, nested: list[NamedText]) -> Ints:
    """Return (N,) what the objects' elements and attributes say of them. An element must say yes or no."""
    flags = flags_among(nested, len(objects.nodes))
    rare_tags = dict.fromkeys(xml.tags_of(objects.forest.iter(*_RARE_FLAGS)))
    for tag in ("difficult", *rare_tags):
        flags[to_bools(objects.texts(tag), objects.place)] |= flag_of_name(tag)
    return flags


def _scores(objects: Objects, nested: list[NamedText]) -> Scores:
    """Read each object's score, from an element of its own or else from an attribute."""
    elements = [(row, name, text) for name in SCORE_NAMES for row, text in enumerate(objects.texts(name))]
    return scores_among(nested + elements, len(objects.nodes), objects.place)


def _attributes(objects: Objects, nested: list[NamedText]) -> Attributes:
    """Read the objects' elements that are only text, and the attributes that CVAT nests."""
    columns = text_columns(len(objects.nodes))
    for row, node in enumerate(objects.nodes):
        for child in node:
            if not len(child):
                columns[child.tag][row] = child.text or ""  # type: ignore[index]  # as in `tag_of`, without its call
    for tag in _NO_ATTRIBUTES:
        columns.pop(tag, None)
    for row, name, text in nested:
        columns[name][row] = text
    if "rotation" in columns:  # an angle belongs to the shape
        columns["rotation"] = ["" if is_angle(text) else text for text in columns["rotation"]]
    return Attributes.of_texts(columns, len(objects.nodes))
