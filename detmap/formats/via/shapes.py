"""Read the shape of one of VIA's regions."""

import math

from detmap._base.records import Record
from detmap.errors import quote
from detmap.formats.support import strokes
from detmap.formats.support.strokes import Stroke

WITHOUT_AREA = ("point", "polyline")


class Shape(Record, frozen=True, kw_only=True):
    """A region's shape, in pixels. A number that it lacks is NaN, and `theta` is in radians, clockwise."""

    name: str
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    cx: float = math.nan
    cy: float = math.nan
    r: float = math.nan
    rx: float = math.nan
    ry: float = math.nan
    theta: float = 0
    all_points_x: tuple[float, ...] = ()
    all_points_y: tuple[float, ...] = ()


def to_stroke(shape: Shape) -> Stroke:
    """Read a shape that has an area. Raises ValueError if it is malformed."""
    if shape.name == "rect":
        if shape.width < 0 or shape.height < 0:
            raise ValueError("its box has a negative width or height")
        return strokes.rectangle(shape.x, shape.y, shape.x + shape.width, shape.y + shape.height)
    if shape.name == "circle":
        return strokes.ellipse(x=shape.cx, y=shape.cy, radius_x=shape.r, radius_y=shape.r)
    if shape.name == "ellipse":
        degrees = math.degrees(shape.theta)
        return strokes.ellipse(x=shape.cx, y=shape.cy, radius_x=shape.rx, radius_y=shape.ry, degrees=degrees)
    if shape.name != "polygon":
        raise ValueError(f"the shape {quote(shape.name)} is not known")
    if len(shape.all_points_x) != len(shape.all_points_y):
        raise ValueError("all_points_x and all_points_y differ in length")
    outline = [number for point in zip(shape.all_points_x, shape.all_points_y) for number in point]
    return Stroke(kind="outline", outline=outline)
