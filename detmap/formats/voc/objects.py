"""Read one VOC object with what tools add to its upright box: rotations, polygons and attributes.

Each `place` says where the object stands, for an error.
"""

import math
from collections.abc import Sequence

from detmap.data.attributes import Fields, value_of_text
from detmap.errors import InputError
from detmap.formats.support.drawn import Drawing, DrawnObject, Size
from detmap.formats.support.flags import flag_of_attribute, is_yes, to_bools
from detmap.formats.support.numbers import to_numbers
from detmap.formats.support.rotated import is_angle
from detmap.formats.support.scores import SCORE_NAMES, score_among
from detmap.formats.support.strokes import Outline, Stroke, rectangle
from detmap.formats.support.xml import Element, Forest, has_child, tag_of

EDGES = ("xmin", "ymin", "xmax", "ymax")

_TURNED_BOXES = ("robndbox", "rotated_bndbox")
_ANGLES = ("rotation", "angle")
_UNREAD_OUTLINES = ("segmentation", "segm", "mask")  # these have no one form
_NO_ATTRIBUTES = frozenset(("name", "deleted", *_UNREAD_OUTLINES))
_RARE_FLAGS = ("ignore", "is_crowd", "crowd", "group_of")
_DIOR_CORNERS = ("left_top", "right_top", "right_bottom", "left_bottom")
_MAX_RADIANS = 2 * math.pi + 0.01  # a full turn, rounded up


def has_more_than_boxes(forest: Forest) -> bool:
    """Tell whether any object has more to read than a name, one box, ``difficult`` and ``iscrowd``."""
    tags = ("polygon", "x1", "deleted", "attribute", *_TURNED_BOXES, *_ANGLES, *_RARE_FLAGS)
    for node in forest.root.iter(*tags):
        if node.tag != "attribute" or _attribute_matters(node):
            return True
    return bool(forest.find("*/object/bndbox[2]"))


def is_deleted(node: Element) -> bool:
    """Tell whether an object was removed: the LabelMe web tool keeps those in its files."""
    return is_yes(node.findtext("deleted", ""))


def read_object(node: Element, drawing: Drawing, *, file: int, number: int, image_size: Size) -> DrawnObject:
    """Read one ``<object>``, for the geometry of the drawing."""
    place = drawing.place(file, number)
    attributes = _attributes(node)
    box = _box(node, attributes.get("rotation"), place)
    strokes = _strokes_beside_box(node, drawing.geometry, place)
    if not strokes:
        if box is None:
            raise InputError(f"{place}: it has no <bndbox>, <robndbox> or <polygon>. Give it one, or remove it.")
        strokes = [box]
    return DrawnObject(
        file=file,
        number=number,
        label=node.findtext("name", ""),
        strokes=strokes,
        flags=_flags(node, attributes, place),
        image_size=image_size,
        box=box,
    )


def read_score(node: Element, place: str) -> float | None:
    """Read the score of an ``<object>``, from an element of its own or from an attribute."""
    elements = [(tag_of(child), child.text or "") for child in node.iterchildren(*SCORE_NAMES)]
    return score_among([*_attributes(node).items(), *elements], place)


def read_attributes(node: Element) -> Fields:
    """Read the attributes of an ``<object>``: its elements that are only text, and those that CVAT nests."""
    texts = {tag_of(child): child.text or "" for child in node if not len(child) and child.tag not in _NO_ATTRIBUTES}
    if has_child(node, "attributes"):
        texts |= _attributes(node)
    if is_angle(texts.get("rotation")):  # the turn belongs to the shape
        del texts["rotation"]
    return {name: value_of_text(text) for name, text in texts.items() if name}


def _attributes(node: Element) -> dict[str, str]:
    """Collect the attributes that CVAT gives an object."""
    return {
        attribute.findtext("name", ""): attribute.findtext("value", "")
        for attribute in node.iterfind("attributes/attribute")
    }


def _attribute_matters(attribute: Element) -> bool:
    """Tell whether an attribute turns or flags its object. CVAT gives every object a rotation, mostly of 0."""
    name = attribute.findtext("name", "")
    value = attribute.findtext("value", "")
    if name == "rotation":
        return value not in ("0", "0.0")
    return flag_of_attribute(name, value) != 0


def _strokes_beside_box(node: Element, geometry: str, place: str) -> list[Stroke]:
    """Read an object's rotated boxes or its polygons. If it has both, masks are the polygons."""
    turned = [_turned_box(child, place) for child in node.iterchildren(*_TURNED_BOXES)]
    polygons = [Stroke(kind="outline", outline=_points(child, place)) for child in node.iterchildren("polygon")]
    strokes = (polygons or turned) if geometry == "segm" else (turned or polygons)
    if not strokes and geometry in ("segm", "obb"):
        unread = next(node.iterchildren(*_UNREAD_OUTLINES), None)
        if unread is not None:
            raise InputError(f"{place}: its <{tag_of(unread)}> is not read. Write it as a <polygon> of <x1>, <y1>, ...")
    return strokes


def _numbers(node: Element, tags: Sequence[str], place: str) -> list[float]:
    """Read the numbers in some of an element's children."""
    children = {child.tag: child.text or "" for child in node}
    texts = [children.get(tag, "") for tag in tags]
    numbers: list[float] = to_numbers(texts, lambda index: f"{place}: <{tag_of(node)}><{tags[index]}>").tolist()
    return numbers


def _box(node: Element, rotation: str | None, place: str) -> Stroke | None:
    """Read the ``<bndbox>``. CVAT's export gives it before the turn, and the turn in degrees as an attribute."""
    boxes = node.findall("bndbox")
    if not boxes:
        return None
    if len(boxes) > 1:
        raise InputError(f"{place}: it has {len(boxes)} <bndbox> elements. Give each its own <object>.")
    box = boxes[0]
    if has_child(box, "x1") and not has_child(box, "xmin"):
        return _turned_box(box, place)
    if not has_child(node, "polygon", *_TURNED_BOXES):
        _refuse_bare_angle(node, place)
        _refuse_bare_angle(box, place)
    left, top, right, bottom = _numbers(box, EDGES, place)
    if not (left <= right and top <= bottom):
        raise InputError(f"{place}: its <bndbox> has a negative width or height. Correct it.")
    degrees = to_numbers([rotation or "0"], lambda _: f"{place}: rotation")[0]
    return rectangle(left, top, right, bottom, degrees)


def _refuse_bare_angle(parent: Element, place: str) -> None:
    """Raise for an angle other than 0 beside an upright box, since tools differ in what it means."""
    for child in parent.iterchildren(*_ANGLES):
        tag = tag_of(child)
        is_filled = bool((child.text or "").strip())
        if is_filled and _numbers(parent, [tag], place) != [0]:
            raise InputError(
                f"{place}: its <{tag}> has no known unit or direction. Write the box as <robndbox> with <cx>, "
                "<cy>, <w>, <h> and a clockwise <angle> in radians, or remove the element."
            )


def _turned_box(node: Element, place: str) -> Stroke:
    """Read a rotated box from its corners, or as roLabelImg writes it: with a clockwise angle in radians."""
    if has_child(node, "x1", "x_left_top"):
        return Stroke(kind="turned", outline=_points(node, place))
    x, y, width, height, angle = _numbers(node, ("cx", "cy", "w", "h", "angle"), place)
    if abs(angle) > _MAX_RADIANS:
        raise InputError(f"{place}: its <angle> of {angle:g} is more than a full turn. Write it in radians.")
    box = rectangle(
        left=x - width / 2,
        top=y - height / 2,
        right=x + width / 2,
        bottom=y + height / 2,
        degrees=math.degrees(angle),
    )
    return box.replace(kind="turned")  # also at an angle of 0


def _points(node: Element, place: str) -> Outline:
    """Read points that are listed (``<pt><x>``), named (DIOR's ``<x_left_top>``) or numbered (``<x1>``)."""
    if has_child(node, "pt"):
        return [value for point in node.iterfind("pt") for value in _numbers(point, ("x", "y"), place)]
    if has_child(node, "x_left_top"):
        return _numbers(node, [f"{axis}_{corner}" for corner in _DIOR_CORNERS for axis in "xy"], place)
    present = {child.tag for child in node}
    number = 0 if "x0" in present else 1
    tags: list[str] = []
    while f"x{number}" in present:
        tags += [f"x{number}", f"y{number}"]
        number += 1
    return _numbers(node, tags, place)


def _flags(node: Element, attributes: dict[str, str], place: str) -> int:
    """Collect what an object's elements and attributes say of it. An element must say yes or no."""
    flags = 0
    for child in node.iterchildren("difficult", "iscrowd", *_RARE_FLAGS):
        text = child.text or ""
        if to_bools([text], lambda _: place)[0]:
            flags |= flag_of_attribute(tag_of(child), text)
    for name, value in attributes.items():
        flags |= flag_of_attribute(name, value)
    return flags
