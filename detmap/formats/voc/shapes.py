"""Read the shapes of VOC objects: all upright boxes at once, and one by one the rotations and polygons that tools add.

A `place` that is a text says where the object stands, for an error.
"""

import math
from collections.abc import Sequence
from itertools import chain

from detmap._base.arrays import Floats
from detmap.errors import InputError
from detmap.formats.support.figures import Figure, Traced, trace
from detmap.formats.support.named_texts import NamedText
from detmap.formats.support.numbers import Place, to_numbers
from detmap.formats.support.strokes import Outline, Stroke, rectangle
from detmap.formats.support.xml import Element, has_child, tag_of, tags_of
from detmap.formats.voc.objects import Objects

EDGES = ("xmin", "ymin", "xmax", "ymax")
UNREAD_OUTLINES = ("segmentation", "segm", "mask")  # these have no one form

_TURNED_BOXES = ("robndbox", "rotated_bndbox")
_ANGLES = ("rotation", "angle")
_DIOR_CORNERS = ("left_top", "right_top", "right_bottom", "left_bottom")
_MAX_RADIANS = 2 * math.pi + 0.01  # a full turn, rounded up
_NO_TURN = ("", "0", "0.0")  # CVAT gives every object a rotation, mostly one of these


def read_shapes(objects: Objects, attributes: list[NamedText], geometry: str) -> Traced:
    """Read the shapes of some objects for a geometry. CVAT's export gives the turn of a box among the `attributes`."""
    edges = [objects.texts(f"bndbox/{edge}") for edge in EDGES]
    rotations = {row: text for row, name, text in attributes if name == "rotation" and text not in _NO_TURN}
    figure_rows = sorted({*rotations, *_rows_with_more_than_a_box(objects, edges[0], geometry)})

    boxed_rows = []
    for row in figure_rows:
        if _has_upright_box(objects.nodes[row]):
            boxed_rows.append(row)
            continue
        for texts in edges:
            texts[row] = "nan"
    boxes = _upright_boxes(edges, objects.place)
    refuse_negative_sizes(boxes[boxed_rows], lambda index: objects.place(boxed_rows[index]))

    figures = {}
    for row in figure_rows:
        node = objects.nodes[row]
        place = objects.place(row)
        box = _box(node, boxes[row].tolist(), rotations.get(row), place)
        figures[row] = _figure(node, box, geometry, place)
    return trace(boxes, figures, geometry, objects.place)


def refuse_negative_sizes(boxes: Floats, place: Place) -> None:
    """Raise for the first of (N, 4) boxes that ends before it starts."""
    is_sound = (boxes[:, :2] <= boxes[:, 2:]).all(axis=1)
    if not is_sound.all():
        raise InputError(f"{place(int(is_sound.argmin()))}: its <bndbox> has a negative width or height. Correct it.")


def _rows_with_more_than_a_box(objects: Objects, left_edges: list[str], geometry: str) -> list[int]:
    """List the objects that may be anything but one upright box. Some are listed twice."""
    signs = ["polygon", *_TURNED_BOXES, *_ANGLES]
    if geometry in ("segm", "obb"):
        signs += UNREAD_OUTLINES
    rows, _ = objects.below("bndbox[2]")
    rows += objects.rows_holding(signs)
    if "" in left_edges:
        rows += [row for row, text in enumerate(left_edges) if not text]
    return rows


def _has_upright_box(node: Element) -> bool:
    """Tell whether an object has a ``<bndbox>`` that gives edges. Some tools write four corners there instead."""
    box = next(node.iterchildren("bndbox"), None)
    return box is not None and (has_child(box, "xmin") or not has_child(box, "x1"))


def _upright_boxes(edges: list[list[str]], place: Place) -> Floats:
    """Return (N, 4) the numbers of each edge's texts. They are read as one list, since they share a decimal mark."""
    n_objects = len(edges[0])

    def place_of_text(index: int) -> str:
        """Say where one of all the texts stands."""
        edge, row = divmod(index, n_objects)
        return f"{place(row)}: <bndbox><{EDGES[edge]}>"

    texts = list(chain.from_iterable(edges))
    return to_numbers(texts, place_of_text).reshape(len(EDGES), n_objects).T


def _figure(node: Element, box: Stroke | None, geometry: str, place: str) -> Figure:
    """Read the strokes of an object, which are its box if it has no others."""
    strokes = _strokes_beside_box(node, geometry, place)
    if strokes:
        return Figure(strokes=strokes, box=box)
    if box is None:
        raise InputError(f"{place}: it has no <bndbox>, <robndbox> or <polygon>. Give it one, or remove it.")
    return Figure(strokes=[box])


def _strokes_beside_box(node: Element, geometry: str, place: str) -> list[Stroke]:
    """Read an object's rotated boxes or its polygons. If it has both, masks are the polygons."""
    turned = [_turned_box(child, place) for child in node.iterchildren(*_TURNED_BOXES)]
    polygons = [Stroke(kind="outline", outline=_points(child, place)) for child in node.iterchildren("polygon")]
    strokes = (polygons or turned) if geometry == "segm" else (turned or polygons)
    if not strokes and geometry in ("segm", "obb"):
        unread = next(node.iterchildren(*UNREAD_OUTLINES), None)
        if unread is not None:
            raise InputError(f"{place}: its <{tag_of(unread)}> is not read. Write it as a <polygon> of <x1>, <y1>, ...")
    return strokes


def _numbers(node: Element, tags: Sequence[str], place: str) -> list[float]:
    """Read the numbers in some of an element's children."""
    children = {child.tag: child.text or "" for child in node}
    texts = [children.get(tag, "") for tag in tags]
    numbers: list[float] = to_numbers(texts, lambda index: f"{place}: <{tag_of(node)}><{tags[index]}>").tolist()
    return numbers


def _box(node: Element, edges: list[float], rotation: str | None, place: str) -> Stroke | None:
    """Make the stroke of the ``<bndbox>``. CVAT's export gives the edges before the turn, and the turn in degrees."""
    boxes = list(node.iterchildren("bndbox"))
    if not boxes:
        return None
    if len(boxes) > 1:
        raise InputError(f"{place}: it has {len(boxes)} <bndbox> elements. Give each its own <object>.")
    box = boxes[0]
    if not _has_upright_box(node):
        return _turned_box(box, place)
    if not has_child(node, "polygon", *_TURNED_BOXES):
        _refuse_bare_angle(node, place)
        _refuse_bare_angle(box, place)
    left, top, right, bottom = edges
    degrees = to_numbers([rotation], lambda _: f"{place}: rotation")[0] if rotation else 0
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
    present = set(tags_of(node))
    if "pt" in present:
        return [value for point in node.iterfind("pt") for value in _numbers(point, ("x", "y"), place)]
    if "x_left_top" in present:
        return _numbers(node, [f"{axis}_{corner}" for corner in _DIOR_CORNERS for axis in "xy"], place)
    number = 0 if "x0" in present else 1
    tags: list[str] = []
    while f"x{number}" in present:
        tags += [f"x{number}", f"y{number}"]
        number += 1
    return _numbers(node, tags, place)
