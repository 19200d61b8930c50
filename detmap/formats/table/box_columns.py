"""Choose the columns of a table that hold the box, its corners or its angle, and the size of its image."""

from detmap._base.records import Record
from detmap.data.boxes import ROTATED, numbers_in
from detmap.errors import InputError, OtherGeometry, quote
from detmap.formats.support.numbers import NUMBER, to_float
from detmap.formats.table import column_names as usual
from detmap.formats.table.column_names import BoxNames
from detmap.formats.table.column_roles import SAMPLED_ROWS, ColumnPool

_ANGLE = ("angle", *usual.ANGLE)  # the role, and then the usual names
_LEFT_EDGES = ("xmin", "left", "xtl", "x0", "x1")
_ROUNDING = 1  # pixel, by which a stated size may differ from that of the box


class BoxColumns(Record, frozen=True, kw_only=True):
    """The positions of the columns of a box.

    Attributes:
        box_format: the stated one, or else the one that the names mean.
        named_format: the one that the names mean.
        numbers: in the order of `box_format`.
        corners: the corners of a rotated box, where `numbers` are those of the upright one beside it.
        unread_angle: an angle of unstated unit and direction, which must therefore be 0.
    """

    box_format: str
    named_format: str
    numbers: tuple[int, ...]
    corners: tuple[int, ...]
    unread_angle: int | None


def take_box(pool: ColumnPool) -> BoxColumns:
    """Take the columns of the box."""
    request = pool.request
    box, corner_names = _choose_names(pool)
    box_format = request.box_format or box.box_format
    numbers = tuple(map(pool.take, box.names))
    corners = tuple(map(pool.take, corner_names))
    has_corners = bool(corners) or box.box_format == "corners"
    unread_angle = None
    if box_format in ROTATED:
        numbers += (_take_angle(pool, box),)
    elif "angle" in pool.stated or not (has_corners or pool.states_box):
        unread_angle = pool.take_first(_ANGLE, blank_too=True)
    if len(numbers) != numbers_in(box_format):
        raise InputError(
            f"{request.flag('boxes')}: {box_format} has {numbers_in(box_format)} numbers, and the boxes of {pool.path} "
            f"have {len(numbers)} ({', '.join(box.names)}). Leave the option out, or correct it."
        )
    if len(numbers) == 4 and not corners:
        _refuse_other_shapes(pool)
    return BoxColumns(
        box_format=box_format, named_format=box.box_format, numbers=numbers, corners=corners, unread_angle=unread_angle
    )


def take_image_size(pool: ColumnPool, box: BoxColumns) -> tuple[int, ...]:
    """Take the image's width and height, if there are any. A plain ``width`` and ``height`` may be the box's own."""
    pairs = [pair for pair in usual.IMAGE_SIZE if all(map(pool.has, pair))]
    if not pairs:
        return ()
    width, height = max(pairs, key=lambda pair: pair[0] in pool.stated)
    size = (pool.take(width), pool.take(height))
    if width == "width" and (box.named_format == "corners" or _is_size_of_box(pool, box, size)):
        return ()
    return size


def _choose_names(pool: ColumnPool) -> tuple[BoxNames, tuple[str, ...]]:
    """Choose the names of the box's columns, and those of a rotated box's corners beside it."""
    complete = [box for box in usual.BOXES if all(map(pool.has, box.names))]
    if not complete:
        raise InputError(
            f"{pool.path}: no four columns of it ({pool.listing()}) make a box. Give the roles x, y, w and h, "
            f"or xmin, ymin, xmax and ymax, or cx, cy, w and h, with {pool.flag}."
        )
    if pool.states_box:
        return max(complete, key=lambda box: len(pool.stated.keys() & set(box.names))), ()
    corners = next((box for box in complete if box.box_format == "corners"), None)
    _refuse_polygon(pool, corners)
    stated_format = pool.request.box_format
    if stated_format in ROTATED:
        centred = [box for box in complete if not _starts_at_corner(box)]
        return (centred or complete)[0], ()
    if corners is None:
        return complete[0], ()
    upright = [box for box in complete if set(box.names).isdisjoint(corners.names)]
    if upright and numbers_in(stated_format or "xyxy") == 4:
        return upright[0], corners.names
    return corners, ()


def _refuse_polygon(pool: ColumnPool, corners: BoxNames | None) -> None:
    """Raise if there are more numbered points than the two of a box, or than the four corners."""
    if corners is None:
        further = ["x3"]
    elif "x0" in corners.names:
        further = ["x4", "x5"]
    else:
        further = ["x0", "x5"]
    if any(map(pool.has, further)):
        raise InputError(
            f"{pool.path}: its numbered x and y columns hold a polygon, and a table has only boxes and four corners. "
            f"Convert it to COCO, or name the columns of a box with {pool.flag}."
        )


def _starts_at_corner(box: BoxNames) -> bool:
    """Tell whether the names say that the first point is no centre."""
    return box.names[0] in _LEFT_EDGES


def _take_angle(pool: ColumnPool, box: BoxNames) -> int:
    """Take the angle of a rotated box format."""
    if _starts_at_corner(box):
        raise InputError(
            f"{pool.path}: a rotated box needs its centre, and the columns {', '.join(box.names)} give a corner. "
            "Write the centre, or the four corners as x1, y1 to x4, y4."
        )
    angle = pool.take_first(_ANGLE, blank_too=True)
    if angle is None:
        raise InputError(pool.lacks("angle", "angle"))
    return angle


def _refuse_other_shapes(pool: ColumnPool) -> None:
    """Keep an upright box from standing in for a shape that the table has and that is not read."""
    unread = pool.filled(usual.OTHER_SHAPE)
    if unread and pool.request.geometry != "bbox":
        raise OtherGeometry(
            f"{pool.path}: its column {quote(pool.title(unread[0]))} is not read: a table gives only boxes and four "
            "corners. Convert it to COCO, or score its boxes with --iou-type bbox."
        )


def _is_size_of_box(pool: ColumnPool, box: BoxColumns, size: tuple[int, int]) -> bool:
    """Tell whether two columns repeat each box's size, to the pixel, for boxes that cannot all be whole images."""
    columns = [pool.cells_at(position, SAMPLED_ROWS) for position in (*box.numbers[:4], *size)]
    rows = [row for row in zip(*columns) if all(map(NUMBER.fullmatch, row))]
    has_part_of_image = False
    for row in rows:
        x, y, width, height, stated_width, stated_height = map(to_float, row)
        if box.named_format == "xyxy":
            width -= x
            height -= y
        if abs(width - stated_width) > _ROUNDING or abs(height - stated_height) > _ROUNDING:
            return False
        is_off_the_corner = max(x, y) > _ROUNDING
        is_normalized = max(stated_width, stated_height) < 1
        if is_off_the_corner or is_normalized:
            has_part_of_image = True
    return has_part_of_image
