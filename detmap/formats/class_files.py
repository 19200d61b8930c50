"""Results with a file for each class, as the VOC and DOTA kits take them: image, score and corners a line."""

import os
import re

from detmap.data import Images, Rows, Source
from detmap.data.ids import RawIds, encode, pack
from detmap.data.tables import fold
from detmap.formats.files import Probe
from detmap.formats.lines import read_lines
from detmap.formats.request import Request

_PREFIX = re.compile(r"comp\d+(_[-\w]+?)??_det_[^_]+_|det_(test|val|trainval)_|task[12]_", re.IGNORECASE)


def recognises(probe: Probe, request: Request) -> bool:
    stems = [os.path.basename(stem) for stem in probe.stems()[:2000]]
    known = {fold(name) for name in request.known_classes if not name.isdecimal()}
    named = bool(stems) and all(fold(stem) in known for stem in stems)
    # Images can be named after classes too, and then their lines start with one.
    return any(map(_PREFIX.match, stems)) or (named and fold("".join(probe.head.split()[:1])) not in known)


def read(probe: Probe, request: Request) -> Rows:
    lines = read_lines(probe)
    rotated = bool(len(lines.widths)) and lines.widths[0] == 9
    rotated |= not len(lines.widths) and request.geometry == "obb"
    lines.require(lines.widths == (9 if rotated else 5), "an image, a score and 4 or 8 coordinates, alike in all lines")
    table = lines.table(9 if rotated else 5)
    classes = pack(_PREFIX.sub("", os.path.basename(stem), count=1) for stem in probe.stems())
    image, names = encode(lines.words, probe.path, str)
    columns = {
        "label": RawIds(classes.values[lines.spots[:, 0]], classes.others),
        "boxes": table[:, 1:].copy(),
        "scores": table[:, 0].copy(),
        "spots": lines.spots,
    }
    source = Source(probe.path, "dota" if rotated else "voc", "line", probe.files)
    return request.rows(
        source, Images.of_names(list(map(str, names))), image, columns, "corners" if rotated else "xyxy"
    )
