"""DOTA ``labelTxt``: four corners, a class and a difficulty a line."""

from detmap.data import Rows, Source
from detmap.formats.files import Probe
from detmap.formats.lines import read_lines
from detmap.formats.numbers import NUMBER
from detmap.formats.request import Request

_HEADERS = ("imagesource:", "gsd:", "acquisition dates:")


def recognises(probe: Probe, request: Request) -> bool:
    rows = [line.split() for line in probe.head.splitlines()[:200] if line.strip()]
    labelled = [len(row) > 8 and NUMBER.fullmatch(row[0]) and not NUMBER.fullmatch(row[8]) for row in rows]
    return probe.head.lstrip().lower().startswith(_HEADERS) or sum(map(bool, labelled)) > len(rows) / 2


def read(probe: Probe, request: Request) -> Rows:
    lines = read_lines(probe, _class_first)
    lines.require(lines.widths == 8, "eight coordinates, a class and perhaps a difficulty")
    return lines.per_image(request, Source(probe.path, "dota"), {"boxes": lines.table(8)}, "corners", complete=True)


def _class_first(line: str) -> list[str]:
    if line.lstrip().lower().startswith(_HEADERS):
        return []
    tokens = line.split()
    if len(tokens) < 9:
        return tokens
    level = tokens.pop() if len(tokens) > 9 and tokens[-1].isdecimal() else "0"
    return [" ".join(tokens[8:]), *tokens[:8], *["difficult"] * bool(level.strip("0"))]
