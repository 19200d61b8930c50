"""Read DOTA's ``labelTxt``: a file for each image, with four corners, a class and a difficulty on each line."""

import numpy as np

from detmap._base.arrays import Bools, spans
from detmap._base.wrappers.tokens import Tokens
from detmap.data import Source
from detmap.data.rows import DIFFICULT
from detmap.data.traits import FormatTraits
from detmap.formats.support import class_lines
from detmap.formats.support.attributes import of_difficulty
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.lines import Batch, Syntax, first_lines, read_lines, words_between
from detmap.formats.support.numbers import NUMBER
from detmap.formats.support.request import Request
from detmap.formats.support.rotated import holding_rotated_boxes
from detmap.formats.support.tidying import LineForm, split_text

TRAITS = FormatTraits(name="dota", lists_all_images=True, usual_protocol="dota", only_rotated_boxes=True)

_COORDINATES = 8
_CORNERS_THEN_CLASS = LineForm(min_tokens=_COORDINATES + 1, numbers=slice(1))
_HEADERS = ("imagesource:", "gsd:", "acquisition dates:")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the files start with DOTA's header, or most lines have a name after eight numbers."""
    if _is_header(fileset.head.lstrip()):
        return True
    lines = list(filter(None, _split(first_lines(fileset))))
    return sum(map(_has_name_after_corners, lines)) > len(lines) / 2


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the rotated boxes."""
    lines = read_lines(fileset, Syntax(split=_split, word_position=_COORDINATES, arrange=_corners_then_class))
    wanted = "eight coordinates, a class and perhaps a difficulty, which is a whole number"
    lines.require(lines.widths == _COORDINATES, wanted)
    source = holding_rotated_boxes(Source(name=fileset.path, traits=TRAITS), request)
    columns = class_lines.to_columns(lines, source, boxes=lines.table(_COORDINATES), box_format="corners")
    if request.with_attributes:
        return columns.replace(attributes=of_difficulty(lines.flags))
    return columns


def _has_name_after_corners(tokens: list[str]) -> bool:
    """Tell whether a line starts with a number, and has something else where its class belongs."""
    if len(tokens) <= _COORDINATES:
        return False
    return bool(NUMBER.fullmatch(tokens[0])) and not NUMBER.fullmatch(tokens[_COORDINATES])


def _is_header(text: str) -> bool:
    """Tell whether a text starts as a line of DOTA's header does."""
    return text.lower().startswith(_HEADERS)


def _split(text: str) -> list[list[str]]:
    """Cut a file into the tokens of each line."""
    return split_text(text, _CORNERS_THEN_CLASS)


def _corners_then_class(tokens: Tokens) -> Batch:
    """Make the columns of the lines that are no header. One that does not fit gets another width than eight."""
    tokens = tokens.of_lines(~_are_headers(tokens))
    name_starts = np.minimum(tokens.line_starts + _COORDINATES, tokens.line_ends)
    last = tokens.line_ends - 1
    has_difficulty = (last > name_starts) & tokens.is_number[last]
    difficulty = np.where(has_difficulty, tokens.values[last], 0)

    # Where a line is too short for a name, one of its tokens must be that.
    widths = np.minimum(tokens.count_numbers_before(name_starts), last - tokens.line_starts).astype(np.int32)
    first_numbers = name_starts - widths
    is_score = ~np.isfinite(difficulty) | (difficulty != np.floor(difficulty))
    widths[is_score & (widths == _COORDINATES)] += 1
    return Batch(
        words=words_between(tokens, name_starts, tokens.line_ends - has_difficulty),
        numbers=tokens.values[spans(first_numbers, widths)],
        widths=widths,
        flags=np.where(difficulty != 0, DIFFICULT, 0).astype(np.uint8),
        locations=tokens.locations,
    )


def _are_headers(tokens: Tokens) -> Bools:
    """Tell (N,) which lines belong to a header, by their first two tokens."""
    starts = tokens.line_starts
    ends = np.minimum(starts + 2, tokens.line_ends)
    return tokens.passes(starts, ends, _is_header, where=~tokens.is_number[starts])
