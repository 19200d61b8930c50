"""Read the ``result.json`` that Darknet writes with ``-out``: a list of images, each with its detections."""

import re

import msgspec

from detmap.data.traits import FormatTraits
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="darknet", classes_are_ids=True, names_belong_to_ids=True)

_FRAME = re.compile(
    r'"relative_coordinates"\s*:|"frame_id"\s*:\s*\d+,\s*"filename"\s*:\s*"[^"]*",\s*"objects"\s*:\s*\[\s*\]'
)
_PRINTED_FILE_NAME = re.compile(rb'\n "filename":"[^"\n]*"')  # as Darknet prints it, and no JSON library does


class _Coordinates(msgspec.Struct):
    """A box, in shares of the image's size."""

    center_x: float
    center_y: float
    width: float
    height: float


class _Detection(msgspec.Struct):
    """One detection."""

    class_id: int
    relative_coordinates: _Coordinates
    confidence: float
    name: str | None = None


class _Frame(msgspec.Struct):
    """One image, or one frame of a video, which has no file name."""

    objects: list[_Detection]
    filename: str | None = None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the file has one of Darknet's detections, or one of its images with none."""
    return bool(_FRAME.search(fileset.head))


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the detections of every image."""
    entries = Entries(fileset, request, TRAITS, "Darknet's result.json")
    data = _with_forward_slashes(entries.only_content(_FRAME.search))
    for number, frame in enumerate(entries.decode(data, list[_Frame]), start=1):
        if frame.filename is None:
            raise entries.fault(
                f"image {number}: it has no filename, as in Darknet's output for a video. "
                "Add each frame's filename, or run Darknet on a list of images."
            )
        entries.add_image(frame.filename)
        for detection in frame.objects:
            box = detection.relative_coordinates
            numbers = (box.center_x, box.center_y, box.width, box.height)
            entries.add(Item(shape=numbers, label=detection.class_id, name=detection.name, score=detection.confidence))
    return entries.boxes_to_columns("cxcywh-normalized")


def _with_forward_slashes(data: bytes) -> bytes:
    """Respell Windows paths. Darknet prints their backslashes as they are, and JSON would take those for escapes."""
    return _PRINTED_FILE_NAME.sub(lambda name: re.sub(rb"\\+", b"/", name[0]), data)
