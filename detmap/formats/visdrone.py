"""Read VisDrone's labels and results: a text file for each image, with eight numbers between commas on each line.

They are the left, top, width and height; the score; the category; the truncation; and the occlusion. In labels,
category 0 is an ignored region, and a score of 0 marks a box that does not count. Results end in -1,-1.
"""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data import Source
from detmap.data.boxes import NORMALIZED_AT_MOST
from detmap.data.ids import Id, RawIds
from detmap.data.rows import CROWD, REGION
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, OtherSide
from detmap.formats.support import class_lines
from detmap.formats.support.attributes import of_numbers
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.lines import WORD_THEN_NUMBERS, Lines, first_lines, read_lines
from detmap.formats.support.request import Request
from detmap.formats.support.stated_options import check_upright, refuse_labels_as_detections, with_class_names

TRAITS = FormatTraits(name="visdrone", lists_all_images=True, classes_are_ids=True)

_NAMES: dict[Id, str] = {
    1: "pedestrian",
    2: "people",
    3: "bicycle",
    4: "car",
    5: "van",
    6: "truck",
    7: "tricycle",
    8: "awning-tricycle",
    9: "bus",
    10: "motor",
    11: "others",
}
_WIDTH = 8
_SCORE = 4
_CATEGORY = 5
_TRUNCATION = 6
_CODES = (-1, 0, 1, 2)  # of truncation and occlusion
_SEPARATORS = str.maketrans(",;", "  ")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether most lines are eight numbers as VisDrone has them."""
    lines = list(filter(None, _split(first_lines(fileset))))
    return sum(map(_fits, lines)) > len(lines) / 2


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the boxes, with the flags of objects or the scores of detections."""
    check_upright(fileset.path, request)
    lines = read_lines(fileset, WORD_THEN_NUMBERS.replace(split=_split, word_position=None))
    lines.require(lines.widths == _WIDTH, "VisDrone's eight numbers")
    table = lines.table(_WIDTH)
    if _are_labels(table):
        refuse_labels_as_detections(
            fileset.path, "its scores are all 1 or 0 and no line ends in -1,-1", request, TRAITS
        )
    categories = _categories(lines, table[:, _CATEGORY], request)
    scores = table[:, _SCORE].copy()
    if request.is_truth:
        lines = lines.replace(flags=_flags(lines, scores, categories))
        categories = np.maximum(categories, 1)  # a region hides every class, and needs none of its own
    columns = class_lines.to_columns(
        lines.replace(words=RawIds(values=categories, others=[])),
        Source(name=fileset.path, traits=TRAITS),
        boxes=table[:, :4].copy(),
        box_format="xywh",
        scores=None if request.is_truth else scores,
    )
    if request.with_attributes:
        columns = columns.replace(attributes=of_numbers(("truncation", "occlusion"), table[:, _TRUNCATION:]))
    return with_class_names(columns, _NAMES, request)


def _split(text: str) -> list[list[str]]:
    """Cut a file into the tokens of each line. No comma is a decimal one."""
    return [line.partition("#")[0].split() for line in text.translate(_SEPARATORS).splitlines()]


def _fits(tokens: list[str]) -> bool:
    """Tell whether a line has a size in pixels, as YOLO's never has, and ends in codes, as four corners do not."""
    try:
        _, _, width, height, _, category, truncation, occlusion = map(float, tokens)
    except ValueError:
        return False
    is_in_pixels = max(width, height) > NORMALIZED_AT_MOST
    return is_in_pixels and category.is_integer() and truncation in _CODES and occlusion in _CODES


def _are_labels(table: Floats) -> bool:
    """Tell whether (N, 8) lines have marks for scores, and the truncation that results leave out."""
    is_label = np.isin(table[:, _SCORE], (0, 1)) & (table[:, _TRUNCATION] >= 0)
    return len(table) > 0 and bool(is_label.all())


def _categories(lines: Lines, numbers: Floats, request: Request) -> Ints:
    """Return (N,) the categories, or raise for a number that is none of VisDrone's."""
    may_be_zero = request.is_truth or request.numbering_stated
    is_known = np.isin(numbers, [0, *_NAMES] if may_be_zero else list(_NAMES))
    if is_known.all():
        return numbers.astype(np.int64)
    row = int(is_known.argmin())
    message = f"{lines.place(row)}: {numbers[row]:g} is none of VisDrone's categories of objects, 1 to {len(_NAMES)}."
    if numbers[row] == 0:
        raise InputError(
            f"{message} If these are labels, give them first. If the model counts from 0, state --class-offset 1."
        )
    raise InputError(f"{message} Correct it, or write other classes as CSV.")


def _flags(lines: Lines, scores: Floats, categories: Ints) -> Ints:
    """Return (N,) the flags of objects. One that does not count hides detections of its class, as a crowd does."""
    is_mark = np.isin(scores, (0, 1))
    if not is_mark.all():
        row = int(is_mark.argmin())
        raise OtherSide(
            f"{lines.place(row)}: its score is {scores[row]:g}, where VisDrone's labels have 1 or 0. "
            "The ground truth comes first, then the detections."
        )
    flags = np.zeros(len(lines), np.uint8)
    flags[scores == 0] = CROWD
    flags[categories == 0] = REGION
    return flags
