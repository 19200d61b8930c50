"""Read the results of the VOC and DOTA kits: a file for each class, with an image, a score and a box on each line."""

import os
import re

from detmap.data import Images, Source
from detmap.data.ids import RawIds, encode, pack
from detmap.data.tables import fold
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, quote
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.lines import Lines, read_lines
from detmap.formats.support.request import Request
from detmap.formats.support.rotated import holding_rotated_boxes

TRAITS = FormatTraits(name="voc")
_ROTATED_TRAITS = FormatTraits(name="dota", usual_protocol="dota", only_rotated_boxes=True)

# What the kits put before the class in a file's name: comp4_det_test_, det_val_, Task1_.
_PREFIX = re.compile(r"comp\d+(_[-\w]+?)??_det_[^_]+_|det_(test|val|trainval)_|task[12]_", re.IGNORECASE)
_SAMPLED_FILES = 2000  # enough to tell, and a folder with a file for each image can have a million
_SCORE_AND_BOX = 5
_SCORE_AND_CORNERS = 9


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the files have a kit's prefix, or are named after the ground truth's classes."""
    stems = [os.path.basename(stem) for stem in fileset.stems()[:_SAMPLED_FILES]]
    if any(map(_PREFIX.match, stems)):
        return True
    classes = {fold(name) for name in request.known_classes if not name.isdecimal()}
    if not stems or not classes.issuperset(map(fold, stems)):
        return False
    words = fileset.head.split(maxsplit=1)
    starts_with_class = bool(words) and fold(words[0]) in classes
    return not starts_with_class  # images can be named after classes too


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the detections, as upright boxes or as corners."""
    lines = read_lines(fileset)
    is_rotated = _are_rotated(lines, request)
    width = _SCORE_AND_CORNERS if is_rotated else _SCORE_AND_BOX
    lines.require(lines.widths == width, "an image, a score and 4 or 8 coordinates, alike in all lines")
    table = lines.table(width)
    class_of_file = pack(_class_names(fileset))
    image, image_names = encode(lines.words, fileset.path, str)
    source = Source(name=fileset.path, traits=TRAITS, noun="line", files=fileset.files, locations=lines.locations)
    if is_rotated:
        source = holding_rotated_boxes(source.replace(traits=_ROTATED_TRAITS), request)
    return Columns(
        source=source,
        images=Images.of_names(list(map(str, image_names))),
        image=image,
        label=RawIds(values=class_of_file.values[lines.locations[:, 0]], others=class_of_file.others),
        boxes=table[:, 1:].copy(),
        box_format="corners" if is_rotated else "xyxy",
        scores=table[:, 0].copy(),
    )


def _are_rotated(lines: Lines, request: Request) -> bool:
    """Tell by the first line whether the boxes are rotated. Files with no line are whatever is asked for."""
    if not len(lines):
        return request.geometry == "obb"
    return bool(lines.widths[0] == _SCORE_AND_CORNERS)


def _class_names(fileset: FileSet) -> list[str]:
    """Return each file's class. Two files for one class are two runs, or tiles beside their merged results."""
    file_of: dict[str, str] = {}
    for file, stem in zip(fileset.files, fileset.stems()):
        name = _PREFIX.sub("", os.path.basename(stem), count=1)
        if name in file_of:
            raise InputError(
                f"{fileset.path}: both {file_of[name]} and {file} hold the class {quote(name)}. "
                "Give a folder with one file for each class."
            )
        file_of[name] = file
    return list(file_of)
