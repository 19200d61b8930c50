"""List the still images of a CVAT export, their tags, and the shapes on them."""

from collections import Counter
from itertools import chain

import numpy as np

from detmap._base.arrays import Floats
from detmap._base.records import Record
from detmap.data import Images
from detmap.data.attributes import Fields, value_of_text
from detmap.data.builder import ColumnBuilder
from detmap.errors import InputError, quote
from detmap.formats.cvat.shapes import Shapes, numbers_of
from detmap.formats.support.xml import Element, tags_of
from detmap.formats.support.xml_pieces import Block

NO_SUBSET = "default"  # CVAT's own word for it
OF_THE_IMAGE = ("tag", "attribute")  # these stand among the shapes, and describe the whole image


class Stills(Record, frozen=True, kw_only=True):
    """I images that are no frames of a video.

    Attributes:
        sizes: (I, 2) width and height in pixels; 0 where unknown.
        fields: each one's subset, tags and attributes, if they are asked for.
    """

    names: list[str]
    subsets: list[str]
    sizes: Floats
    fields: list[Fields] | None


def subset_of(node: Element) -> str:
    """Return the subset of an image or a track."""
    return node.get("subset") or NO_SUBSET


def read_stills(block: Block, subsets: set[str], *, with_fields: bool) -> tuple[Stills, Shapes]:
    """Read the ``<image>`` elements of these subsets."""
    nodes = [node for node in block.root.iterchildren("image") if subset_of(node) in subsets]
    children = list(chain.from_iterable(nodes))
    positions = np.arange(len(nodes), dtype=np.int32)
    shapes = Shapes(
        block=block,
        nodes=children,
        tags=tags_of(children),
        tracks=None,
        image=np.repeat(positions, np.fromiter(map(len, nodes), np.intp)),
    )
    stills = Stills(
        names=[_name(node, block) for node in nodes],
        subsets=list(map(subset_of, nodes)),
        sizes=np.column_stack([numbers_of(nodes, side, block, default=0) for side in ("width", "height")]),
        fields=_fields(nodes, shapes) if with_fields else None,
    )
    return stills, shapes


def join_stills(parts: list[Stills], path: str) -> Images:
    """Make the table of the images of all blocks."""
    builder = ColumnBuilder[Stills]()
    for part in parts:
        builder.add(part)
    stills = builder.finish()

    names = stills.names
    if len(set(names)) < len(names):  # a project can have one name in each subset
        names = [f"{subset}/{name}" for subset, name in zip(stills.subsets, names)]
    if len(set(names)) < len(names):
        repeated, _ = Counter(names).most_common(1)[0]
        name = repeated.removeprefix(f"{NO_SUBSET}/")
        raise InputError(f"{path}: duplicate image name {quote(name)}. Give each its own.")
    images = Images.of_names(names, stills.sizes, complete=True)
    return images if stills.fields is None else images.with_fields(stills.fields)


def _name(node: Element, block: Block) -> str:
    """Read the name of an image."""
    name = node.get("name")
    if name is None:
        raise block.fault_at(node, KeyError("name"))
    return name


def _fields(nodes: list[Element], shapes: Shapes) -> list[Fields]:
    """Collect the subset of each image, and the tags and attributes of those that have any."""
    fields: list[dict[str, object]] = [{"subset": subset} if (subset := node.get("subset")) else {} for node in nodes]
    described = [row for row, tag in enumerate(shapes.tags) if tag in OF_THE_IMAGE]
    for position in set(shapes.image[described].tolist()):
        fields[position] |= _tags_and_attributes(nodes[position])
    return list(fields)


def _tags_and_attributes(image: Element) -> Fields:
    """Read the tags of an image, their attributes, and its own."""
    fields: dict[str, object] = {"tags": [tag.get("label") for tag in image.iterfind("tag")] or None}
    for node in chain(image.iterfind("tag/attribute"), image.iterfind("attribute")):
        if name := node.get("name"):
            fields[name] = value_of_text(node.text or "")
    return fields
