"""Group the shapes of a CVAT export into objects, and read each object's strokes and flags."""

import re
from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from itertools import takewhile

import numpy as np

from detmap._base.arrays import Bools
from detmap._base.records import Record
from detmap.formats.cvat.images import Placed
from detmap.formats.support import strokes, xml
from detmap.formats.support.drawn import DrawnObject, Size
from detmap.formats.support.flags import flag_of_attribute
from detmap.formats.support.scores import score_among
from detmap.formats.support.strokes import Stroke
from detmap.formats.support.xml import Element

WITHOUT_AREA = ("polyline", "points", "skeleton", "cuboid")
_NO_OBJECTS = (*WITHOUT_AREA, "tag", "attribute")  # the last two describe the whole image
_NO_GROUP = (None, "", "0")


class Groups(Record, frozen=True, kw_only=True):
    """The shapes of each object, and the number of CVAT's groups that stay several objects."""

    objects: list[list[Placed]]
    n_kept_apart: int


def group_shapes(shapes: list[Placed]) -> Groups:
    """Gather the shapes of each object.

    A group is one object, as in CVAT's COCO export. But several boxes are several objects, as in its YOLO and VOC
    exports: nobody draws one object as two boxes.
    """
    groups: dict[Hashable, list[Placed]] = defaultdict(list)
    for number, shape in enumerate(shapes):
        if shape.node.tag in _NO_OBJECTS:
            continue
        group_id = shape.owner.get("group_id")
        if group_id in _NO_GROUP:
            groups[number].append(shape)
        else:
            groups[shape.image, shape.owner.get("label"), group_id].append(shape)
    objects = []
    n_kept_apart = 0
    for parts in groups.values():
        if len(parts) > 1 and sum(part.node.tag == "box" for part in parts) > 1:
            objects += [[part] for part in parts]
            n_kept_apart += 1
        else:
            objects.append(parts)
    return Groups(objects=objects, n_kept_apart=n_kept_apart)


def draw_object(parts: list[Placed], image_size: Size, path: str) -> DrawnObject:
    """Make one object of its shapes."""
    own_strokes = []
    flags = 0
    for part in parts:
        try:
            own_strokes.append(_stroke(part.node))
        except xml.FAULTS as error:
            raise xml.fault_at(part.node, path, error) from None
        for attribute in attribute_nodes(part):
            flags |= flag_of_attribute(attribute.get("name", ""), attribute.text or "")
    box = None
    if len(parts) > 1:  # a box that is grouped with outlines is their box, and no part of the mask
        box = next((stroke for stroke in own_strokes if stroke.kind in ("box", "turned")), None)
        own_strokes = [stroke for stroke in own_strokes if stroke is not box]
    return DrawnObject(
        file=0,
        number=parts[0].node.sourceline or 0,
        label=parts[0].owner.get("label", ""),
        strokes=own_strokes,
        flags=flags,
        image_size=image_size,
        box=box,
    )


def read_score(shape: Placed, path: str) -> float | None:
    """Read the score among a shape's attributes."""
    fields = [(attribute.get("name", ""), attribute.text or "") for attribute in attribute_nodes(shape)]
    return score_among(fields, f"{path}: line {shape.node.sourceline}")


def attribute_nodes(part: Placed) -> list[Element]:
    """Return the attributes of a shape, and those that stand at the head of its track."""
    own = part.node[:]
    if part.owner is part.node:
        return own
    return own + list(takewhile(lambda child: child.tag == "attribute", part.owner))


def _stroke(node: Element) -> Stroke:
    """Read an element that has an area. Raises one of `xml.FAULTS` if it is malformed."""
    values = node.attrib
    degrees = float(node.get("rotation", 0))
    if node.tag == "box":
        left = float(values["xtl"])
        top = float(values["ytl"])
        right = float(values["xbr"])
        bottom = float(values["ybr"])
        if right < left or bottom < top:
            raise ValueError("the box has a negative width or height")
        return strokes.rectangle(left, top, right, bottom, degrees)
    if node.tag == "polygon":
        return Stroke(kind="outline", outline=[float(value) for value in re.split("[,;]", values["points"])])
    if node.tag == "ellipse":
        return strokes.ellipse(
            x=float(values["cx"]),
            y=float(values["cy"]),
            radius_x=float(values["rx"]),
            radius_y=float(values["ry"]),
            degrees=degrees,
        )
    if node.tag == "mask":
        return _brush_mask(node)
    raise ValueError("this kind of shape is not known")


def _brush_mask(node: Element) -> Stroke:
    """Read the frame of a ``<mask>``. Its pixels are decoded only if they are needed."""
    left, top, width, height = (int(float(node.attrib[name])) for name in ("left", "top", "width", "height"))
    pixels = partial(_brush_pixels, node.get("rle", ""), width, height)
    return strokes.painted(left=left, top=top, width=width, height=height, pixels=pixels)


def _brush_pixels(rle: str, width: int, height: int) -> Bools:
    """Decode a brush mask, whose runs go along the rows of its frame and start with the background."""
    runs = [int(run) for run in rle.replace(",", " ").split()]
    if sum(runs) != width * height or min(runs) < 0:
        raise ValueError(f"the mask's rle does not add up to {width} x {height} pixels")
    is_painted = np.arange(len(runs)) % 2 == 1
    return np.repeat(is_painted, runs).reshape(height, width)
