"""Read lines of a class, a box and perhaps a score, where nothing prescribes the box format or the score's place.

Every reading that the numbers allow stays open. The sizes of the images and the other side decide among them later.
"""

import numpy as np

from detmap._base.arrays import Floats
from detmap._base.records import Record
from detmap.data import Reading, Source
from detmap.data.boxes import box_formats_for, looks_normalized, numbers_in
from detmap.data.ids import pack
from detmap.data.traits import FormatTraits
from detmap.errors import Notice
from detmap.formats.support import class_lines
from detmap.formats.support.attributes import of_difficulty
from detmap.formats.support.columns import Columns
from detmap.formats.support.lines import Lines
from detmap.formats.support.nearby import find_dataset, with_own_names
from detmap.formats.support.numbers import NUMBER
from detmap.formats.support.request import Request

PLAIN_TEXT = FormatTraits(name="text")


class _Division(Record, frozen=True, kw_only=True):
    """One way to divide the numbers of N lines.

    Attributes:
        boxes: (N, 4), or wider for rotated boxes, in a box format that is still open.
        scores: (N,) for detections.
    """

    boxes: Floats
    scores: Floats | None
    score_last: bool = False


def to_columns(lines: Lines, request: Request, *, score_second: bool = False) -> Columns:
    """Make columns of the likeliest reading, and keep the others with their source.

    `score_second` says that the ground truth has settled the place of the score, though no option states it.
    """
    path = lines.fileset.path
    class_lines.check_words_are_classes(lines)
    lines = _of_one_width(lines, request)
    table = lines.table(_width(request))
    divisions = [_with_score_second(table)] if score_second else _divisions(table, path, request)
    readings = [reading for division in divisions for reading in _readings(division, request)]

    source = Source(name=path, traits=PLAIN_TEXT)
    if len(readings) > 1 and len(lines):
        source = source.replace(readings=tuple(readings))  # the choice among them has a notice of its own
    elif score_second:
        source = source.replace(notices=(_score_second_notice(path, request),))
    first = readings[0]
    columns = class_lines.to_columns(lines, source, boxes=first.boxes, box_format=first.box_format, scores=first.scores)
    if request.with_attributes and lines.flags.any():
        columns = columns.replace(attributes=of_difficulty(lines.flags))
    if not columns.classes().numbered:
        return columns
    membership = find_dataset(lines.fileset, request)
    return with_own_names(columns, lines.fileset, request, membership.dataset)


def _box_width(request: Request) -> int:
    """Count the numbers of a box."""
    return numbers_in(request.box_format or "xyxy")


def _width(request: Request) -> int:
    """Count the numbers of a line."""
    return _box_width(request) if request.is_truth else _box_width(request) + 1


def _of_one_width(lines: Lines, request: Request) -> Lines:
    """Return the lines with just the numbers that each must have, or raise."""
    if request.is_truth:
        wanted = f"a class and {_box_width(request)} numbers; the ground truth comes first, or use --truth-score"
    else:
        wanted = f"a class, a score and {_box_width(request)} numbers (Ultralytics: save_conf=True), or use --no-scores"
    lines = _with_numbers_in_names(lines, _width(request))
    lines.require(lines.widths == _width(request), wanted, _advice_for_table(lines, request))
    return lines


def _with_numbers_in_names(lines: Lines, width: int) -> Lines:
    """Give a class such as ``type 2`` its number back, where a line has one number too many."""
    too_long = np.flatnonzero(lines.widths == width + 1).tolist()
    if not too_long:
        return lines
    words = lines.word_list()
    starts = lines.starts
    rows = [row for row in too_long if lines.numbers[starts[row]].is_integer() and not NUMBER.fullmatch(words[row])]
    for row in rows:
        words[row] = f"{words[row]} {lines.numbers[starts[row]]:.0f}"
    widths = lines.widths.copy()
    widths[rows] -= 1
    return lines.replace(words=pack(words), numbers=np.delete(lines.numbers, starts[rows]), widths=widths)


def _advice_for_table(lines: Lines, request: Request) -> str:
    """Say how to read a single file that may hold all images, as MOTChallenge's does."""
    if len(lines.fileset.files) > 1:
        return ""
    roles = "image,_,x,y,w,h" if request.is_truth else "image,_,x,y,w,h,score"
    return f"If it is a table of all images, give the roles of its columns, as in {request.flag('columns')} {roles}."


def _divisions(table: Floats, path: str, request: Request) -> list[_Division]:
    """Divide the numbers into box and score, once for each place where the score can be."""
    if request.is_truth:
        return [_Division(boxes=table, scores=None)]
    if looks_normalized(table[:, :-1]):
        class_lines.refuse_track_ids(path, table[:, -1])
    second = _with_score_second(table)
    is_rotated = _box_width(request) > 4
    # No box has one large number beside three shares.
    is_percentage_first = looks_normalized(second.boxes) and not looks_normalized(table[:, :1])
    if request.format or is_rotated or is_percentage_first:
        return [second]
    last = _Division(boxes=table[:, :-1].copy(), scores=table[:, -1].copy(), score_last=True)
    return list(filter(_has_usual_scores, [second, last])) or [second, last]


def _with_score_second(table: Floats) -> _Division:
    """Take the first number after the class as the score."""
    return _Division(boxes=table[:, 1:].copy(), scores=table[:, 0].copy())


def _has_usual_scores(division: _Division) -> bool:
    """Tell whether all scores lie from 0 to 1."""
    scores = division.scores
    return scores is not None and bool(((scores >= 0) & (scores <= 1)).all())


def _readings(division: _Division, request: Request) -> list[Reading]:
    """Pair a division with the stated box format, or else with each one that is in the unit of its numbers."""
    box_formats = [request.box_format] if request.box_format else box_formats_for(division.boxes)
    return [
        Reading(box_format=box_format, boxes=division.boxes, scores=division.scores, score_last=division.score_last)
        for box_format in box_formats
    ]


def _score_second_notice(path: str, request: Request) -> Notice:
    """Say that the objects settled the place of the score."""
    message = (
        f"{path}: read with the score second, which puts the boxes on the objects. "
        f"To state it: {request.flag('format')} text."
    )
    return Notice("layout-inferred", message)
