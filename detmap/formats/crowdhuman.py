"""Read CrowdHuman's ``.odgt``: a line of JSON for each image, with objects in ``gtboxes`` or detections in ``dtboxes``.

The full box is read. As in the data set's own evaluator, a ``mask`` and a box marked ``ignore`` are no objects, and
hide the detections inside them.
"""

import re

import msgspec

from detmap.data.ids import Id, canonical, pack
from detmap.data.rows import REGION
from detmap.data.traits import FormatTraits
from detmap.errors import OtherSide
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, FourNumbers, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="crowdhuman", lists_all_images=True)

_PERSON = "person"


class _Extra(msgspec.Struct, frozen=True):
    """What the annotators noted of a body."""

    ignore: int = 0
    occ: object = None
    unsure: object = None


class _Box(msgspec.Struct):
    """An object or a detection. Labels call the full box ``fbox``, and detections ``box``."""

    tag: Id = _PERSON
    fbox: FourNumbers | None = None
    box: FourNumbers | None = None
    score: float | None = None
    extra: _Extra = _Extra()
    head_attr: object = None


class _Line(msgspec.Struct):
    """One image. A detector may write its labels beside its detections."""

    name: Id = msgspec.field(name="ID")
    gtboxes: list[_Box] | None = None
    dtboxes: list[_Box] | None = None
    width: float | None = None
    height: float | None = None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the file has a list of boxes under one of CrowdHuman's keys."""
    return _has_boxes(fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the full boxes of one side."""
    entries = Entries(fileset, request, TRAITS, "CrowdHuman's odgt")
    for line in entries.lines(_Line, _has_boxes):
        boxes = line.gtboxes if request.is_truth else line.dtboxes
        if boxes is None:
            key = "gtboxes" if request.is_truth else "dtboxes"
            raise OtherSide(
                f"{entries.place}: it has no {key}, and so no {request.side}. The ground truth comes first, then the "
                "detections. An image with no boxes has an empty list."
            )
        entries.add_image(str(line.name), line.width, line.height)
        for box in boxes:
            _add_box(entries, box)
    columns = entries.boxes_to_columns("xywh")
    other_tags = [tag for tag in columns.classes().keys if tag != _PERSON]
    is_one_number = len(other_tags) == 1 and isinstance(other_tags[0], int)
    if is_one_number and not request.numbering_stated:
        return columns.replace(label=pack([_PERSON] * len(columns.image)))  # detectors tag every person as 1
    return columns


def _has_boxes(head: str) -> bool:
    """Tell whether the start of a file has ``gtboxes`` or ``dtboxes``."""
    return bool(re.search(r'"[gd]tboxes"\s*:\s*\[', head))


def _add_box(entries: Entries, box: _Box) -> None:
    """Add an object, a detection or an ignored region."""
    numbers = box.fbox or box.box
    if numbers is None:
        raise entries.fault("a box has neither fbox nor box. Write the one to score as fbox.")
    is_mask = box.tag == "mask"
    label = _PERSON if is_mask else canonical(box.tag)
    flags = REGION if is_mask or box.extra.ignore else 0
    attributes = None
    if entries.request.with_attributes:
        attributes = msgspec.structs.asdict(box.extra) | {"head_attr": box.head_attr}
    entries.add(Item(shape=numbers, label=label, score=box.score, flags=flags, attributes=attributes))
