"""The kinds of value that options take: for each, its parser, its Python type and its word in the command's help."""

from collections.abc import Callable, Collection, Mapping

from detmap._base import limits
from detmap._base.records import Record
from detmap.data.boxes import BOX_FORMATS, check_box_format
from detmap.settings import class_groups, narrowing, parsing, score
from detmap.settings.class_map import is_written_out, parse_class_map


class Kind(Record, frozen=True, kw_only=True):
    """A kind of value.

    Attributes:
        parse: checks a value from any interface, and returns it as inner code takes it.
        accepts: the type of the Python keyword, as source text for `keywords.py`.
        metavar: what stands for the value in the command's help; None for a switch.
        repeatable: whether the flag may be given several times.
        is_path: tells whether a text is a path, which in a config file counts from that file.
    """

    parse: Callable[[object], object]
    accepts: str
    metavar: str | None
    repeatable: bool = False
    is_path: Callable[[str], bool] | None = None


def one_of(words: Collection[str], aliases: Mapping[str, str] | None = None) -> Kind:
    """Make the kind of one of some words."""
    accepts = _literal([*words, *(aliases or ())])
    return Kind(parse=parsing.choice(words, aliases), accepts=accepts, metavar="NAME")


def whole_number(low: int, high: int) -> Kind:
    """Make the kind of a whole number within bounds."""
    return Kind(parse=parsing.whole(low, high), accepts="int", metavar="N")


def _literal(words: Collection[str]) -> str:
    """Write the type of one of some words."""
    return f"Literal[{', '.join(map(repr, words))}]"


def _names_a_file(text: str) -> bool:
    """Tell a path from the words that some options take in its place."""
    return text not in ("", "-", "detected")


def _names_a_map_file(text: str) -> bool:
    """Tell the path of a class map from the map itself."""
    return not is_written_out(text)


SWITCH = Kind(parse=parsing.switch, accepts="bool", metavar=None)
WORD = Kind(parse=str, accepts="str", metavar="NAME")
NUMBER = Kind(parse=parsing.number, accepts="float", metavar="X")
SHARE = Kind(parse=parsing.share, accepts="float", metavar="X")
RATE = Kind(parse=parsing.rate, accepts="float", metavar="X")
FILE = Kind(parse=parsing.path, accepts="StrPath", metavar="FILE", is_path=_names_a_file)
FOLDER = Kind(parse=parsing.folder, accepts="StrPath", metavar="DIR", is_path=_names_a_file)
OUTPUT_FILE = FILE.replace(metavar="PATH")
OUTPUT_FOLDER = FILE.replace(metavar="DIR")

IOU_THRESHOLDS = Kind(parse=parsing.iou_thresholds, accepts="float | str | Iterable[float]", metavar="LIST")
CAPS = Kind(parse=parsing.caps, accepts="int | str | Iterable[int]", metavar="LIST")
AREA_RANGES = Kind(parse=parsing.area_ranges, accepts="str | Mapping[str, str | Sequence[float]]", metavar="LIST")
AREA = Kind(parse=narrowing.area, accepts="str | Sequence[float]", metavar="LOW:HIGH")
REGION = Kind(parse=narrowing.region, accepts="str | Iterable[Iterable[float]]", metavar='"X,Y X,Y ..."')
CONDITIONS = Kind(
    parse=narrowing.conditions,
    accepts="str | Iterable[str] | Mapping[str, object]",
    metavar="FIELD=VALUE",
    repeatable=True,
)
SIGMAS = Kind(parse=parsing.sigmas, accepts="str | Iterable[float]", metavar="LIST")
SCORE_THRESHOLD = Kind(
    parse=score.parse_score,
    accepts="float | StrPath | Mapping[str, float] | Mapping[int, float] | Mapping[int | str, float]",
    metavar="N|best-f1|FILE",
    is_path=score.names_a_file,
)
RESAMPLES = whole_number(0, limits.RESAMPLES)
GATES = Kind(
    parse=parsing.gate_limits, accepts="str | Iterable[str] | Mapping[str, float]", metavar="METRIC=X", repeatable=True
)

BOX_FORMAT = Kind(parse=check_box_format, accepts=_literal(BOX_FORMATS), metavar="LAYOUT")
COLUMN_ROLES = Kind(
    parse=parsing.column_roles, accepts="str | Sequence[str] | Mapping[str, str | Sequence[str]]", metavar="ROLES"
)
CLASSES = Kind(parse=parsing.items, accepts="int | str | Iterable[int | str]", metavar="A,B")
CLASS_MAP = Kind(
    parse=parse_class_map,
    accepts="StrPath | Mapping[str, int | str | None] | Mapping[int, int | str | None]",
    metavar="MAP",
    is_path=_names_a_map_file,
)
CLASS_GROUPS = Kind(
    parse=class_groups.parse_class_groups,
    accepts="StrPath | Mapping[str, Iterable[int | str]] | Mapping[int, str]",
    metavar="supercategory|FILE",
    is_path=class_groups.names_a_file,
)

_FILE_OR_VALUES = FILE.replace(parse=parsing.path_or_values)
NAMES = _FILE_OR_VALUES.replace(accepts="StrPath | Iterable[str] | Mapping[int, str] | Mapping[str, str]")
IMAGES = _FILE_OR_VALUES.replace(accepts="StrPath | Iterable[int | str]", metavar="FILE|detected")
GROUPS = FILE.replace(parse=parsing.groups, accepts="StrPath | Mapping[str, Iterable[int | str]] | DataFrame")
FIELDS = Kind(parse=parsing.fields, accepts="str | Iterable[str]", metavar="FIELD", repeatable=True)
