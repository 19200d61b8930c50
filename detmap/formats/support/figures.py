"""Work out the boxes, corners and masks of drawn objects.

Most objects are only an upright box, and come as rows of a table. Each of the others is a `Figure` of strokes.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base.arrays import Bools, Floats
from detmap._base.records import Record
from detmap.data import BadRecord
from detmap.data.masks import PackedMasks
from detmap.data.rle import Patch, Rle, painted_rle
from detmap.errors import InputError
from detmap.formats.support.numbers import Place
from detmap.formats.support.strokes import Outline, Stroke, StrokeKind

Size = tuple[float, float]  # an image's width and height in pixels; 0 where unknown

_NO_CORNERS = [math.nan] * 8
_EDGES_OF_CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])  # in xyxy, clockwise from the top left


class Figure(Record, frozen=True, kw_only=True):
    """The strokes of one object.

    Attributes:
        strokes: one or more, which together are its mask.
        image_size: what painted pixels are placed in.
        box: its box, if the file states one beside the strokes.
    """

    strokes: Sequence[Stroke]
    image_size: Size = (0, 0)
    box: Stroke | None = None


class Traced(Record, frozen=True, kw_only=True):
    """The shapes of N objects, of which K are figures.

    Attributes:
        boxes: (N, 4) as xyxy.
        is_figure: (N,) whether each is one.
        figure_corners: (K, 4, 2); NaN unless the figure is one stroke of four points.
        masks: only if masks are asked for.
        kinds: the kinds of stroke that occur.
    """

    boxes: Floats
    is_figure: Bools
    figure_corners: Floats
    masks: PackedMasks | None
    kinds: list[StrokeKind]

    def corners(self) -> Floats:
        """Return (N, 4, 2) the corners of each object, or NaN unless it has four."""
        corners = self.boxes.take(_EDGES_OF_CORNERS, axis=1)
        corners[self.is_figure] = self.figure_corners
        return corners


def trace(upright_boxes: Floats, figures: Mapping[int, Figure], geometry: str, place: Place) -> Traced:
    """Make the columns of N objects, or raise for one that cannot have the geometry.

    Args:
        upright_boxes: (N, 4) as xyxy. The rows of figures are not used.
        figures: by row, in rising order.
        place: says where the object of a row stands.
    """
    rows = np.fromiter(figures, np.int64, len(figures))
    is_figure = np.zeros(len(upright_boxes), np.bool_)
    is_figure[rows] = True
    kinds = {stroke.kind for figure in figures.values() for stroke in figure.strokes}
    if not is_figure.all():
        kinds.add("box")

    corners = _corners(figures, geometry, place)
    boxes = upright_boxes.copy()
    boxes[rows] = _boxes(figures, corners, place)
    traced = Traced(boxes=boxes, is_figure=is_figure, figure_corners=corners, masks=None, kinds=list(kinds))
    if geometry != "segm":
        return traced
    return traced.replace(masks=_masks(traced, figures, place))


def _corners(figures: Mapping[int, Figure], geometry: str, place: Place) -> Floats:
    """Return (K, 4, 2) the corners of each figure, or NaN unless it has four."""
    numbers: list[float] = []
    for row, figure in figures.items():
        stroke = figure.strokes[0]
        if len(figure.strokes) == 1 and len(stroke.outline) == len(_NO_CORNERS) and stroke.pixels is None:
            numbers += stroke.outline
        elif geometry == "obb":
            raise InputError(f"{place(row)}: a rotated box needs four corners. Use --iou-type segm.")
        else:
            numbers += _NO_CORNERS
    return np.array(numbers, np.float64).reshape(-1, 4, 2)


def _boxes(figures: Mapping[int, Figure], corners: Floats, place: Place) -> Floats:
    """Return (K, 4) the box of each figure. Those around four corners are found all at once."""
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    lacks_corners = np.isnan(boxes).any(axis=1).tolist()
    for index, (row, figure) in enumerate(figures.items()):
        if not lacks_corners[index] and figure.box is None:
            continue
        if not all(map(_is_sound, figure.strokes)):
            raise InputError(f"{place(row)}: its points must be x, y pairs without NaN. Correct them.")
        boxes[index] = _box(figure)
    return boxes


def _is_sound(stroke: Stroke) -> bool:
    """Tell whether a stroke has points, each with two numbers."""
    return bool(stroke.outline) and len(stroke.outline) % 2 == 0 and not math.isnan(sum(stroke.outline))


def _box(figure: Figure) -> tuple[float, float, float, float]:
    """Return a figure's stated box, or else the one around its strokes."""
    points: Outline = []
    for stroke in figure.strokes if figure.box is None else [figure.box]:
        points += stroke.outline
    x = points[::2]
    y = points[1::2]
    return min(x), min(y), max(x), max(y)


def _masks(traced: Traced, figures: Mapping[int, Figure], place: Place) -> PackedMasks:
    """Return the mask of each object. That of a box is the polygon of its corners."""
    outlines = traced.corners().reshape(-1, len(_NO_CORNERS))
    masks: list[list[Outline] | Rle] = [[outline] for outline in outlines.tolist()]
    for row, figure in figures.items():
        try:
            masks[row] = _mask(figure)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{place(row)}: {error}. Correct it.") from None
    try:
        return PackedMasks.pack(masks)
    except BadRecord as fault:
        raise InputError(f"{place(fault.index)}: {fault.cause}") from None


def _mask(figure: Figure) -> list[Outline] | Rle:
    """Return a figure's polygons, or an RLE if any of it is painted."""
    polygons = [stroke.outline for stroke in figure.strokes if stroke.pixels is None]
    if len(polygons) == len(figure.strokes):
        return polygons
    patches = [
        Patch(left=int(stroke.outline[0]), top=int(stroke.outline[1]), pixels=stroke.pixels())
        for stroke in figure.strokes
        if stroke.pixels
    ]
    return painted_rle(patches, polygons, figure.image_size)
