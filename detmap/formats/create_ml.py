"""Read Create ML's JSON: a list of images, each with boxes given by their centre and size, in pixels."""

import re

from detmap._base.records import Record
from detmap.data.traits import FormatTraits
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="create-ml", lists_all_images=True)

# Where the keys are sorted, an image's name follows all its annotations, so a label's must do as a sign.
_NAME = re.compile(r'"(image|image[fF]ilename|path)"\s*:\s*"|"coordinates"\s*:\s*\{[^{}]*\}\s*,\s*"label"')


class _Coordinates(Record, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A box, whose x and y are its centre."""

    x: float
    y: float
    width: float
    height: float


class _Annotation(Record, frozen=True, kw_only=True):
    """An object, or with a score a detection."""

    label: str | int
    coordinates: _Coordinates
    confidence: float | None = None
    score: float | None = None


class _Image(Record, frozen=True, kw_only=True, rename={"image_filename": "imageFilename"}):
    """An image, under each spelling of its two keys. `path` is Turi Create's."""

    image: str = ""
    imagefilename: str = ""
    image_filename: str = ""
    path: str = ""
    annotations: list[_Annotation] | None = None
    annotation: list[_Annotation] | None = None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take JSON that names its images or boxes as Create ML does, unless it has COCO's keys too."""
    return bool(_NAME.search(fileset.head)) and not re.search(r'"(image_id|images)"', fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the boxes of one file, or of a file for each image."""
    entries = Entries(fileset, request, TRAITS, "Create ML's JSON")
    for image in entries.records(_Image):
        entries.add_image(image.image or image.imagefilename or image.image_filename or image.path)
        for annotation in image.annotations or image.annotation or ():
            box = annotation.coordinates
            score = annotation.score if annotation.confidence is None else annotation.confidence
            entries.add(Item(shape=(box.x, box.y, box.width, box.height), label=annotation.label, score=score))
    return entries.boxes_to_columns("cxcywh")
