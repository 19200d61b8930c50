"""Read the ``metadata.jsonl`` of a Hugging Face image folder: a line of JSON for each image, with its ``objects``.

These are a list for each field, or a record for each object. A ``bbox`` is COCO's: left, top, width and height.
Under the name ``boxes``, which torchvision gives to corners, data sets have any layout.
"""

import os
import re
from collections.abc import Iterator

import msgspec

from detmap.data.attributes import Fields
from detmap.data.ids import Id
from detmap.data.rows import CROWD, DIFFICULT
from detmap.data.traits import FormatTraits
from detmap.errors import first_few
from detmap.formats.support import paths
from detmap.formats.support.attributes import other_fields
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, FourNumbers, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="huggingface", lists_all_images=True, classes_are_ids=True)

# The other names that data sets give to the fields of `_Object`.
_SYNONYMS = {
    "bboxes": "bbox",
    "boxes": "bbox",
    "categories": "category",
    "category_id": "category",
    "label": "category",
    "labels": "category",
    "scores": "score",
    "confidence": "score",
    "areas": "area",
    "is_crowd": "iscrowd",
    "ignore": "difficult",
}
_ANGLES = frozenset({"angle", "rotation", "theta"})
_NO_ATTRIBUTES = frozenset({"id", "bbox", "category", "category_name", "area", "segmentation", "keypoints", *_ANGLES})

_Fields = dict[str, object]


class _Object(msgspec.Struct):
    """One object or detection."""

    bbox: FourNumbers
    category: Id
    category_name: str | None = None
    score: float | None = None
    area: float | None = None
    iscrowd: bool | None = None
    difficult: bool | None = None


class _Line(msgspec.Struct):
    """One image. Its objects may be null if it has none."""

    file_name: str
    objects: dict[str, list[object]] | list[_Fields] | None
    width: float | None = None
    height: float | None = None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the first line is an image with objects."""
    return _starts_with_image(fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the objects of every image. The pictures, if they lie beside the file, give the images' sizes."""
    entries = Entries(fileset, request, TRAITS, "a Hugging Face metadata.jsonl")
    has_open_layout = False
    for line, image_fields in _lines(entries):
        entries.add_image(line.file_name, line.width, line.height, fields=image_fields)
        records = _records(entries, line)
        has_open_layout |= any("boxes" in fields for fields in records)
        renamed = [_with_usual_names(entries, fields) for fields in records]
        for each, fields in zip(entries.convert(renamed, list[_Object], "objects"), renamed):
            item = _to_item(each)
            if request.with_attributes:
                item = item.replace(attributes=other_fields(fields, _NO_ATTRIBUTES))
            entries.add(item)
    columns = entries.boxes_to_columns(None if has_open_layout else "xywh")
    folder = os.path.dirname(entries.path) or os.curdir
    if any(paths.is_file(os.path.join(folder, name)) for name in columns.images.titles()):
        return columns.replace(images=columns.images.replace(folder=folder))
    return columns


def _lines(entries: Entries) -> Iterator[tuple[_Line, Fields | None]]:
    """Go through the lines, each with its other columns if those are asked for."""
    if not entries.request.with_attributes:
        for line in entries.lines(_Line, _starts_with_image):
            yield line, None
        return
    for columns in entries.lines(dict[str, object], _starts_with_image):
        yield entries.convert(columns, _Line, "$"), other_fields(columns, _Line.__struct_fields__)


def _starts_with_image(head: str) -> bool:
    """Tell whether the first line has a file name and objects, and is not a whole COCO data set."""
    line = head.lstrip().partition("\n")[0]
    keys = set(re.findall(r'"(file_name|objects|images)"\s*:', line))
    return line.startswith("{") and keys == {"file_name", "objects"}


def _records(entries: Entries, line: _Line) -> list[_Fields]:
    """List a record for each object, also where the line has a list for each field."""
    objects = line.objects
    if not isinstance(objects, dict):
        return objects or []
    if len(set(map(len, objects.values()))) > 1:
        lengths = ", ".join(f"{len(values)} in {name}" for name, values in objects.items())
        raise entries.fault(f"the lists of its objects differ in length ({lengths}). Give each object all fields.")
    return [dict(zip(objects, values)) for values in zip(*objects.values())]


def _with_usual_names(entries: Entries, fields: _Fields) -> _Fields:
    """Rename an object's fields as `_Object` has them. Raise for fields that leave its meaning in doubt."""
    if any(fields.get(name) for name in _ANGLES):
        raise entries.fault("an object has an angle. Write rotated boxes as COCO JSON or as CSV.")
    renamed: _Fields = {}
    for name, value in fields.items():
        usual = _SYNONYMS.get(name, name)
        if usual in renamed and renamed[usual] != value:
            rivals = [other for other in fields if _SYNONYMS.get(other, other) == usual]
            raise entries.fault(f"{first_few(rivals)} could each be an object's {usual}. Keep one of them.")
        renamed[usual] = value
    return renamed


def _to_item(each: _Object) -> Item:
    """Make the item of an object."""
    flags = 0
    if each.iscrowd:
        flags |= CROWD
    if each.difficult:
        flags |= DIFFICULT
    return Item(
        shape=each.bbox, label=each.category, name=each.category_name, score=each.score, flags=flags, area=each.area
    )
