"""Describe the input of a task of rotated boxes."""

from detmap.data import Source
from detmap.formats.support.numbers import NUMBER
from detmap.formats.support.request import Request


def holding_rotated_boxes(source: Source, request: Request) -> Source:
    """Note that every row is a rotated box, and that those are what to score by default."""
    also_holds = None if request.geometry == "obb" else "obb"
    return source.replace(holds=("obb",), native="obb", also_holds=also_holds)


def is_angle(value: object) -> bool:
    """Tell whether an attribute called ``rotation`` is a number, and so is CVAT's turn of a box."""
    if isinstance(value, str):
        return NUMBER.fullmatch(value.strip()) is not None
    return type(value) in (int, float)
