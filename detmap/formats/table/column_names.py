"""List what the columns of a table are usually called, in lower case without marks, and in order of preference."""

import re
from collections.abc import Iterable, Sequence

from detmap._base.records import Record


def _combinations(words: Iterable[str], endings: Sequence[str]) -> tuple[str, ...]:
    """Return each word with each ending."""
    return tuple(word + ending for word in words for ending in endings)


IMAGE_ID = ("imageid", "imgid")
_SHORTENED_FILE = ("img", "imgpath", "imgname", "imgfile")
FILE = (
    "filename",
    "imagepath",
    "imagename",
    "imagefile",
    *IMAGE_ID,
    "image",
    "filepath",
    "file",
    "path",
    *_SHORTENED_FILE,
)

# Pictures within one file. A time counts only in a video: elsewhere it may be when the row was written.
_VIDEO_FRAME = ("frame", "frameid", "framenumber", "framenum", "frameno", "frameindex", "frameidx", "videoframe")
_PAGE = ("page", "pagenumber", "pageno", "pageindex")
_SLICE = ("slice", "sliceid", "slicenumber", "sliceindex")
FRAME = _VIDEO_FRAME + _PAGE + _SLICE
TIME = ("timestamp", "time", "frametimestamp", "timestampms")

# What holds pictures, the widest first.
_COLLECTION = ("dataset", "scene", "study", "series", "volume", "document")
_RECORDING = ("camera", "cam", "sequence", "seq", "video", "clip")
_FOLDER = ("directory", "dir", "folder", "subdir", "subfolder")
CONTAINER = _combinations(_COLLECTION + _RECORDING + _FOLDER, ("", "id", "name", "path", "file"))

_PANDAS_INDEX = "indexlevel0"  # as Arrow calls it

SPLIT = ("split", "subset", "set")
CLASS_NAME = ("labelname", "classname", "categoryname", "class", "label", "category")
NEVER_A_CLASS = ("source", "area", "trackid", "trackerid", _PANDAS_INDEX)
CLASS_ID = ("categoryid", "classid")
SCORE = ("score", "scores", "confidence", "conf", "probability", "prob")
IMAGE_SIZE = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))

_ANGLE_WORDS = ("angle", "rotation", "theta", "rotationangle", "boxangle", "bboxangle", "bboxrotation")
ANGLE = ("r", "rot", *_combinations(_ANGLE_WORDS, ("", "deg", "degrees", "rad", "radians")))

# Shapes that are not read.
_MASK = ("segmentation", "mask", "maskpath", "rle", "maskrle", "encodedpixels")
_OUTLINE = ("polygon", "poly", "points", "contour", "geometry", "wkt")
_ROTATED_BOX = ("obb", "rbox", "xyxyxyxy", "xywhr", "corners")
OTHER_SHAPE = (*_MASK, *_OUTLINE, *_ROTATED_BOX, "segments", "keypoints")
BOX_IN_ONE_CELL = ("xyxy", "bbox", "box", "boundingbox", "xywh")

ATTRIBUTE_PREFIX = "attributes."  # a column with it is an attribute, whatever follows
ROW_NUMBER = re.compile(rf"unnamed\d*|{_PANDAS_INDEX}")

SUBMISSION = "predictionstring"

# Columns that describe an object or a row, and so cannot tell two images apart.
OF_AN_OBJECT = re.compile(
    r"(is|has|unnamed|track|obj|instance|box|bbox|ann|det|label|class|categor|supercategor|occlu|trunc|visib|attr|xclick"
    r"|note|comment|remark|descr|review|creat|updat|colou?r).*"
    r"|(id|index|idx|row|area|source|pose|name|radid|user|worker|status|width|height|w|h|groupid|zorder)"
    f"|{_PANDAS_INDEX}"
)


class BoxNames(Record, frozen=True, kw_only=True):
    """The names of the columns that hold a box, in the order of its format."""

    box_format: str
    names: tuple[str, ...]


_SIZES = (" w h", " width height")
_NAMES_BY_BOX_FORMAT = {
    "xyxy": ("xmin ymin xmax ymax", "x0 y0 x1 y1", "x1 y1 x2 y2", "left top right bottom", "xtl ytl xbr ybr"),
    "xywh": (
        "bboxx bboxy bboxwidth bboxheight",
        "bboxx bboxy bboxw bboxh",
        *_combinations(("x y", "xmin ymin", "left top", "x1 y1"), _SIZES),
    ),
    "cxcywh": _combinations(("cx cy", "xcenter ycenter", "centerx centery", "xc yc"), _SIZES),
    "corners": ("x1 y1 x2 y2 x3 y3 x4 y4", "x0 y0 x1 y1 x2 y2 x3 y3"),
}
BOXES = [
    BoxNames(box_format=box_format, names=tuple(names.split()))
    for box_format, spellings in _NAMES_BY_BOX_FORMAT.items()
    for names in spellings
]


def has_box_columns(names: list[str]) -> bool:
    """Tell whether each number of a box has a column among these."""
    present = set(names)
    return any(present.issuperset(box.names) for box in BOXES)


def has_box(names: list[str]) -> bool:
    """Tell whether a line with these names is the header of a table of boxes."""
    return SUBMISSION in names or has_box_columns(names)


def has_box_in_one_cell(names: list[str]) -> bool:
    """Tell whether a line with these names is the header of a table that has each box in one cell."""
    has_other_role = not set(names).isdisjoint((*FILE, *FRAME, *CLASS_NAME, *SCORE))
    return has_other_role and not set(names).isdisjoint(BOX_IN_ONE_CELL)
