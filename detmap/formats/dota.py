"""Read DOTA's ``labelTxt``: a file for each image, with four corners, a class and a difficulty on each line."""

from detmap.data import Source
from detmap.data.traits import FormatTraits
from detmap.formats.support import class_lines
from detmap.formats.support.attributes import of_difficulty
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.lines import DIFFICULT_WORD, LineForm, Tokens, first_lines, read_lines, split_text
from detmap.formats.support.numbers import NUMBER, to_float
from detmap.formats.support.request import Request
from detmap.formats.support.rotated import holding_rotated_boxes

TRAITS = FormatTraits(name="dota", lists_all_images=True, usual_protocol="dota")

_COORDINATES = 8
_CORNERS_THEN_CLASS = LineForm(min_tokens=_COORDINATES + 1, numbers=slice(1))
_HEADERS = ("imagesource:", "gsd:", "acquisition dates:")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the files start with DOTA's header, or most lines have a name after eight numbers."""
    if fileset.head.lstrip().lower().startswith(_HEADERS):
        return True
    lines = list(filter(None, split_text(first_lines(fileset), _CORNERS_THEN_CLASS)))
    return sum(map(_has_name_after_corners, lines)) > len(lines) / 2


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the rotated boxes."""
    lines = read_lines(fileset, _split_with_class_first)
    wanted = "eight coordinates, a class and perhaps a difficulty, which is a whole number"
    lines.require(lines.widths == _COORDINATES, wanted)
    source = holding_rotated_boxes(Source(name=fileset.path, traits=TRAITS), request)
    columns = class_lines.to_columns(lines, source, boxes=lines.table(_COORDINATES), box_format="corners")
    if request.with_attributes:
        return columns.replace(attributes=of_difficulty(lines.flags))
    return columns


def _has_name_after_corners(tokens: Tokens) -> bool:
    """Tell whether a line starts with a number, and has something else where its class belongs."""
    if len(tokens) <= _COORDINATES:
        return False
    return bool(NUMBER.fullmatch(tokens[0])) and not NUMBER.fullmatch(tokens[_COORDINATES])


def _split_with_class_first(text: str) -> list[Tokens]:
    """Cut a file into lines of tokens, in the order of other text files."""
    return list(map(_with_class_first, split_text(text, _CORNERS_THEN_CLASS)))


def _with_class_first(tokens: Tokens) -> Tokens:
    """Reorder a line as the class, the numbers, and the word for a difficult object. A header becomes a blank line."""
    if " ".join(tokens[:2]).lower().startswith(_HEADERS):
        return []
    if len(tokens) <= _COORDINATES:
        return tokens
    corners = tokens[:_COORDINATES]
    name = tokens[_COORDINATES:]
    ending = []
    if len(name) > 1 and NUMBER.fullmatch(name[-1]):
        difficulty = to_float(name.pop())
        if not difficulty.is_integer():
            ending = [str(difficulty)]  # a score, for which the line is refused
        elif difficulty:
            ending = [DIFFICULT_WORD]
    return [" ".join(name), *corners, *ending]
