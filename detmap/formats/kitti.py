"""Read the 2-D boxes of KITTI labels. A DontCare box hides the detections of every class inside it.

After its class, a line has the truncation, the occlusion and the viewing angle; the 2-D box; seven numbers of the 3-D
box; and for a detection the score.
"""

import numpy as np

from detmap.data import Source
from detmap.data.rows import REGION
from detmap.data.traits import FormatTraits
from detmap.formats.support import class_lines
from detmap.formats.support.attributes import of_numbers
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.lines import read_lines, sample_lines
from detmap.formats.support.numbers import NUMBER
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="kitti", lists_all_images=True)

_ATTRIBUTES = ("truncated", "occluded", "alpha")
_BEFORE_BOX = len(_ATTRIBUTES)
_BEFORE_SCORE = 14
_WIDTHS = (_BEFORE_SCORE, _BEFORE_SCORE + 1)  # ground truth may have a score too


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether most lines are a name and as many numbers as KITTI has."""
    lines = sample_lines(fileset)
    fits = np.isin(lines.widths, _WIDTHS) & ~lines.start_with(NUMBER.fullmatch)
    return bool(fits.sum() > len(lines) / 2)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the class, the 2-D box and the score of each line."""
    lines = read_lines(fileset)
    class_lines.check_words_are_classes(lines)
    scores = None
    if request.is_truth:
        lines.require(np.isin(lines.widths, _WIDTHS), "a class and KITTI's 14 numbers")
    else:
        lines.require(lines.widths == _BEFORE_SCORE + 1, "a class, KITTI's 14 numbers and a score, or use --no-scores")
        scores = lines.numbers[lines.starts + _BEFORE_SCORE]
    flags = np.zeros(len(lines), np.uint8)
    flags[lines.start_with(lambda word: word.lower() == "dontcare")] = REGION
    columns = class_lines.to_columns(
        lines.replace(flags=flags),
        Source(name=fileset.path, traits=TRAITS),
        boxes=lines.table(4, skip=_BEFORE_BOX),
        box_format="xyxy",
        scores=scores,
    )
    if request.with_attributes:
        return columns.replace(attributes=of_numbers(_ATTRIBUTES, lines.table(_BEFORE_BOX)))
    return columns
