"""Read MegaDetector's batch output. A box is its left, top, width and height, in shares of the image's size."""

import re

import msgspec

from detmap.data.traits import FormatTraits
from detmap.errors import count, first_few
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, FourNumbers, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.support.stated_options import with_class_names

TRAITS = FormatTraits(name="megadetector", classes_are_ids=True, names_belong_to_ids=True)

# The categories often come last, and most images of a camera trap are empty, so the first image must do as a sign.
_FIRST_IMAGE = re.compile(r'"images"\s*:\s*\[\s*\{[^{}]*"(file|detections)"\s*:')
_NO_IMAGES = re.compile(r'"images"\s*:\s*\[\s*\]')


class _Detection(msgspec.Struct):
    """One detection. A classifier may have added species to it, and in a video it has a frame."""

    category: int
    conf: float
    bbox: FourNumbers
    classifications: list[msgspec.Raw] | None = None
    frame_number: int | None = None


class _Image(msgspec.Struct):
    """One image. If it could not be opened, it has a failure and no list of detections."""

    file: str
    detections: list[_Detection] | None = None
    width: float | None = None
    height: float | None = None


class _Output(msgspec.Struct):
    """The whole file."""

    images: list[_Image]
    detection_categories: dict[int, str]


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the file lists images that have a file and detections."""
    return _lists_detections(fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the detections of every image, in the detector's own categories."""
    entries = Entries(fileset, request, TRAITS, "MegaDetector's output")
    output = entries.decode(entries.only_content(_lists_detections), _Output)
    if not output.images:
        raise entries.fault("this output of MegaDetector lists no images. Check the folder that it was run on.")
    for image in output.images:
        entries.add_image(image.file, image.width, image.height)
        for detection in image.detections or ():
            if detection.frame_number is not None:  # the frames would be taken for one image
                raise entries.shape_fault(
                    "it has a frame_number, so this is a video. Give the output that has an entry for each frame."
                )
            entries.add(Item(shape=detection.bbox, label=detection.category, score=detection.conf))
    _add_notices(entries, output.images)
    columns = entries.boxes_to_columns("xywh-normalized")
    return with_class_names(columns, dict(output.detection_categories.items()), request)


def _lists_detections(head: str) -> bool:
    """Tell whether the start of a file is MegaDetector's."""
    if _NO_IMAGES.search(head):
        return '"detection_categories"' in head
    return '"detections"' in head and bool(_FIRST_IMAGE.search(head))


def _add_notices(entries: Entries, images: list[_Image]) -> None:
    """Tell of images that the detector failed on, and of species, which are not scored."""
    if failed := [image.file for image in images if image.detections is None]:
        which = f"{count(len(failed), 'image')} ({first_few(failed)})"
        entries.notice("images-failed", f"MegaDetector failed on {which}. Any objects there count as missed.")
    if any(detection.classifications for image in images for detection in image.detections or ()):
        message = "the detector's own categories are scored, and not the species under classifications."
        entries.notice("classifications-unused", message)
