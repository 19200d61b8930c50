"""Read the strokes of CVAT's shapes: all upright boxes at once, and the others one by one."""

from functools import partial
from itertools import compress

import numpy as np

from detmap._base.arrays import Bools, Floats
from detmap.formats.cvat.shapes import Shapes, numbers_of
from detmap.formats.support import strokes
from detmap.formats.support.strokes import Stroke
from detmap.formats.support.xml import Element
from detmap.formats.support.xml_pieces import FAULTS

_EDGES = ("xtl", "ytl", "xbr", "ybr")


class Strokes:
    """The strokes of S shapes. They are made only when asked for, which is rare for an upright box.

    Attributes:
        boxes: (S, 4) as xyxy, before any turn; NaN for a shape that is no box.
        is_upright_box: (S,) whether `boxes` says all of a shape.
    """

    def __init__(self, shapes: Shapes) -> None:
        """Read the edges of the boxes, and the turns of all shapes."""
        self._shapes = shapes
        self._degrees = numbers_of(shapes.nodes, "rotation", shapes.block, default=0)
        self.boxes = _boxes(shapes)
        self.is_upright_box: Bools = (self._degrees == 0) & ~np.isnan(self.boxes).any(axis=1)

    def of(self, row: int) -> Stroke:
        """Make the stroke of one shape."""
        node = self._shapes.nodes[row]
        try:
            return _stroke(node, self.boxes[row], float(self._degrees[row]))
        except FAULTS as error:
            raise self._shapes.block.fault_at(node, error) from None


def _boxes(shapes: Shapes) -> Floats:
    """Return (S, 4) the edges of each shape that is a box, and NaN for the others."""
    is_box = [tag == "box" for tag in shapes.tags]
    nodes = list(compress(shapes.nodes, is_box))
    edges = np.column_stack([numbers_of(nodes, edge, shapes.block) for edge in _EDGES])
    is_negative = (edges[:, 2] < edges[:, 0]) | (edges[:, 3] < edges[:, 1])
    if is_negative.any():
        raise shapes.block.fault_at(nodes[is_negative.argmax()], ValueError("the box has a negative width or height"))
    boxes = np.full((len(is_box), len(_EDGES)), np.nan)
    boxes[is_box] = edges
    return boxes


def _stroke(node: Element, edges: Floats, degrees: float) -> Stroke:
    """Read an element that has an area. Raises one of `FAULTS` if it is malformed."""
    values = node.attrib
    tag = node.tag
    if tag == "box":
        left, top, right, bottom = edges.tolist()
        return strokes.rectangle(left, top, right, bottom, degrees)
    if tag == "polygon":
        return Stroke(kind="outline", outline=list(map(float, values["points"].replace(";", ",").split(","))))
    if tag == "ellipse":
        return strokes.ellipse(
            x=float(values["cx"]),
            y=float(values["cy"]),
            radius_x=float(values["rx"]),
            radius_y=float(values["ry"]),
            degrees=degrees,
        )
    if tag == "mask":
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
