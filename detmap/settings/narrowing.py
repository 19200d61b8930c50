"""Parsers of the rules that narrow what counts: ``--only-area``, ``--only-region`` and ``--ignore``."""

import re
from collections.abc import Mapping

import numpy as np

from detmap._base import limits
from detmap.data.attributes import value_name
from detmap.errors import InputError, quote
from detmap.settings.parsing import items, number
from detmap.settings.protocols import Point

_FEWEST_POINTS = 3
_AREA_EXAMPLE = "Write LOW:HIGH in square pixels, as in 1024:inf for objects of at least 32 x 32."
_REGION_EXAMPLE = 'Write the corners in pixels, in their order around the outline, as in "0,200 640,200 320,480".'
_IGNORE_EXAMPLE = "Write FIELD=VALUE, as in occluded=true."


def area(value: object) -> tuple[float, ...]:
    """Parse ``LOW:HIGH``, or the two numbers. The upper end may be infinite."""
    ends = value.split(":") if isinstance(value, str) else items(value)
    if len(ends) != 2 or isinstance(value, Mapping):
        raise InputError(f"{quote(value)} is not a range. {_AREA_EXAMPLE}")
    try:
        low = number(ends[0])
        high = limits.ANY_AREA if str(ends[1]).strip().lower() == "inf" else number(ends[1])
    except InputError as error:
        raise InputError(f"{error} {_AREA_EXAMPLE}") from None
    if not 0 <= low <= high:
        raise InputError(f"{quote(value)} does not rise from 0 or more. {_AREA_EXAMPLE}")
    if high <= 1:
        raise InputError(f"{quote(value)} ends within one pixel, so it seems a share of the image. {_AREA_EXAMPLE}")
    return low, high


def region(value: object) -> tuple[Point, ...]:
    """Parse the corners of a polygon: ``X,Y X,Y ...``, or a pair of numbers for each."""
    given = re.sub(r"\s*,\s*", ",", value).split() if isinstance(value, str) else items(value)
    points = [_point(point) for point in given]
    if len(points) > 1 and points[0] == points[-1]:  # some tools close an outline, and others do not
        points.pop()
    if len(set(points)) < _FEWEST_POINTS:
        raise InputError(f"a polygon needs at least three different points. {_REGION_EXAMPLE}")
    if np.abs(points).max() <= 1:
        raise InputError(
            "its points lie between 0 and 1, but a region is in pixels, also where the boxes are normalized. "
            "Multiply them by the width and height of the images."
        )
    _check_outline(points)
    return tuple(points)


def _point(value: object) -> Point:
    """Parse ``X,Y``, or the two numbers."""
    coordinates = items(value)
    if len(coordinates) != 2 or isinstance(value, Mapping):
        raise InputError(f"{quote(value)} is not a point. {_REGION_EXAMPLE}")
    x, y = map(number, coordinates)
    if max(abs(x), abs(y)) > limits.COORDINATE:
        raise InputError(f"the point {quote(value)} lies beyond any image. {_REGION_EXAMPLE}")
    return x, y


def _check_outline(points: list[Point]) -> None:
    """Raise unless the points enclose one area, so that it is clear what lies inside."""
    import shapely  # slow to import, and most jobs have no region

    polygon = shapely.Polygon(points)
    if not polygon.convex_hull.area:
        raise InputError(f"its points lie on one line. {_REGION_EXAMPLE}")
    if not polygon.is_valid:
        raise InputError(f"its outline crosses or touches itself. {_REGION_EXAMPLE}")


def conditions(value: object) -> tuple[str, ...]:
    """Parse ``FIELD=VALUE``, several of them, or a mapping from fields to one value or several.

    They come out sorted and in one spelling, so that the same conditions give the same signature.
    """
    if isinstance(value, Mapping):
        pairs = [(str(field), item) for field, given in value.items() for item in _one_or_several(given)]
    else:
        pairs = [_field_and_value(condition) for condition in _one_or_several(value)]
    for field, _ in pairs:
        if not field.strip() or "=" in field:
            raise InputError(f"{quote(field)} cannot be the name of a field. {_IGNORE_EXAMPLE}")
    return tuple(sorted({f"{field.strip()}={value_name(item)}" for field, item in pairs}))


def _one_or_several(value: object) -> list[object]:
    """List some values. Text is one value, since an attribute may hold a comma."""
    if isinstance(value, str):
        return [value]
    return items(value)


def _field_and_value(condition: object) -> tuple[str, object]:
    """Split ``FIELD=VALUE``."""
    field, _, value = str(condition).partition("=")
    if not isinstance(condition, str) or not value.strip():
        raise InputError(f"{quote(condition)} does not name a field and a value. {_IGNORE_EXAMPLE}")
    return field, value
