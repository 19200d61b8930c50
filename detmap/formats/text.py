"""A text file for each image, with a class, perhaps a score, and four numbers a line."""

import numpy as np

from detmap.arrays import Floats, Ints, offsets
from detmap.data import Reading, Rows, Source
from detmap.data.boxes import UPRIGHT, is_normalized, numbers_in
from detmap.data.ids import pack
from detmap.errors import InputError
from detmap.formats.files import Probe
from detmap.formats.lines import Lines, read_lines, sample
from detmap.formats.names import names_nearby
from detmap.formats.numbers import NUMBER
from detmap.formats.request import Request
from detmap.kernels import ESCAPE

NORMALIZED_AT_MOST = 2.0  # a share of the image's size may stray past 1


def recognises(probe: Probe, request: Request) -> bool:
    rows = sample(probe)
    return not rows or any(len(row) > 3 for row in rows)


def read(probe: Probe, request: Request) -> Rows:
    box = numbers_in(request.layout or "xyxy")
    width = box + (not request.truth)
    lines, extra = _with_numbers_in_names(read_lines(probe), width)
    wanted = (
        f"a class and {box} numbers"
        if request.truth
        else f"a class, a score and {box} numbers (Ultralytics: save_conf=True)"
    )
    lines.require(lines.widths - extra == width, wanted + "; the ground truth comes first" * request.truth)
    table = lines.table(width, extra)
    ways: list[tuple[Floats, Floats | None, bool]] = [(table, None, False)]
    if not request.truth:
        if looks_normalized(table[:, :-1]):
            refuse_track_ids(probe.path, table[:, -1])
        ways = [(table[:, 1:].copy(), table[:, 0].copy(), False), (table[:, :-1].copy(), table[:, -1].copy(), True)]
        ways = ways[:1] if request.format or box > 4 else ways
        ways = [way for way in ways if way[1] is not None and ((way[1] >= 0) & (way[1] <= 1)).all()] or ways
    readings = [
        Reading(layout, *way)
        for way in ways
        for layout in ([request.layout] if request.layout else layouts_for(way[0]))
    ]
    open_readings = tuple(readings) if len(readings) > 1 and len(table) else ()
    source = Source(probe.path, "text", readings=open_readings)
    columns = {"boxes": readings[0].boxes, "scores": readings[0].scores}
    return names_nearby(
        lines.per_image(request, source, columns, readings[0].box_format, complete=False), probe, request
    )


def refuse_track_ids(path: str, last: Floats) -> None:
    """Without ``save_conf``, a tracker writes its ids where the scores would be."""
    if last.max(initial=0) > 1 and not (last % 1).any():
        raise InputError(
            f"{path}: its lines end in whole numbers, not in scores. Save predictions with save_conf=True."
        )


def looks_normalized(boxes: Floats) -> bool:
    return bool(len(boxes) and np.median(boxes[:: len(boxes) // 1000 + 1].max(axis=1)) <= NORMALIZED_AT_MOST)


def layouts_for(boxes: Floats) -> list[str]:
    """The layouts in the unit that the numbers are in."""
    normalized = looks_normalized(boxes)
    return [layout for layout in UPRIGHT if is_normalized(layout) == normalized]


def _with_numbers_in_names(lines: Lines, width: int) -> tuple[Lines, Ints]:
    """Give a class such as ``type 2`` its number back. Also returns how many numbers each line gave up."""
    extra = np.zeros(len(lines.widths), np.int32)
    if not (long := np.flatnonzero(lines.widths == width + 1)).size:
        return lines, extra
    words, starts = [lines.words.others[code] for code in lines.words.values - ESCAPE], offsets(lines.widths)
    for row in long:
        if (number := lines.numbers[starts[row]]).is_integer() and not NUMBER.fullmatch(words[row]):
            words[row], extra[row] = f"{words[row]} {number:.0f}", 1
    return lines._replace(words=pack(words)), extra
