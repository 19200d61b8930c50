"""Read the boxes of BDD100K, and of Scalabel, the tool that it was labelled with.

As in the benchmark's kit, a box that is marked as a crowd or as ignored is a crowd, and so is a box of one of three
classes that are easily taken for another.
"""

import re

import msgspec

from detmap._base.records import Record
from detmap.data.rows import CROWD
from detmap.data.traits import FormatTraits
from detmap.errors import OtherGeometry
from detmap.formats.support.attributes import other_fields
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.flags import is_yes
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="bdd100k", lists_all_images=True)

_CROWD_OF = {"other person": "pedestrian", "other vehicle": "car", "trailer": "truck"}
_CROWD_ATTRIBUTES = ("crowd", "ignored")


class _Box(Record, frozen=True, kw_only=True):
    """A box's corners, in pixels."""

    x1: float
    y1: float
    x2: float
    y2: float


class _Label(Record, frozen=True, kw_only=True):
    """An object, or without a box a lane or a drivable area."""

    category: str
    box2d: _Box | None = None
    score: float | None = None
    attributes: dict[str, object] | None = None


class _Size(Record, frozen=True, kw_only=True):
    """An image's size in pixels."""

    width: float = 0
    height: float = 0


class _Frame(Record, frozen=True, kw_only=True):
    """An image and its labels. Scalabel's export wraps the list of frames in an object, under `frames`."""

    name: str = ""
    labels: list[_Label] | None = None
    size: _Size | None = None
    attributes: object = None
    video_name: object = msgspec.field(default=None, name="videoName")
    frames: "list[_Frame] | None" = None
    objects: object = None
    box2d: object = None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take JSON that has named frames, unless it has COCO's keys too."""
    return '"name"' in fileset.head and not re.search(r'"(image_id|images)"', fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the boxes of all frames."""
    if request.geometry != "bbox":
        raise OtherGeometry(f"{fileset.path}: only the boxes of BDD100K are read. Use --iou-type bbox.")
    entries = Entries(fileset, request, TRAITS, "BDD100K's JSON")
    categories: set[str] = set()
    for record in entries.records(_Frame):
        for frame in [record] if record.frames is None else record.frames:
            _add_frame(entries, frame)
            categories.update(label.category for label in frame.labels or ())
    crowds = [f"{name} as {crowd_of}" for name, crowd_of in _CROWD_OF.items() if name in categories]
    if request.is_truth and crowds:
        entries.notice("classes-as-crowds", f"as in BDD100K's kit, these count as crowds: {', '.join(crowds)}.")
    if request.against is not None and request.against.source.traits == TRAITS:
        message = "BDD100K's kit adds 1 to each box's x2 and y2. For its number, add that on both sides."
        entries.notice("corners-as-written", message)
    return entries.boxes_to_columns("xyxy")


def _add_frame(entries: Entries, frame: _Frame) -> None:
    """Add an image and its boxes."""
    if frame.objects is not None or frame.box2d is not None:
        raise entries.fault(
            "this looks like BDD100K's layout of 2018, which is not read. "
            "Give a list of frames, each with a name and its labels."
        )
    size = frame.size or _Size()
    fields = {"videoName": frame.video_name, **other_fields(frame.attributes)}
    entries.add_image(frame.name, size.width, size.height, fields=fields)
    for label in frame.labels or ():
        box = label.box2d
        if box is None:
            entries.leave_out(label.category)
            continue
        category = label.category
        attributes = label.attributes or {}
        is_crowd = any(is_yes(str(attributes.get(name))) for name in _CROWD_ATTRIBUTES)
        if entries.request.is_truth and category in _CROWD_OF:
            category = _CROWD_OF[category]
            is_crowd = True
        flags = CROWD if is_crowd else 0
        corners = (box.x1, box.y1, box.x2, box.y2)
        entries.add(Item(shape=corners, label=category, score=label.score, flags=flags, attributes=attributes))
