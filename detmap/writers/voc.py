"""Write Pascal VOC: an XML file for each image of a ground truth, and a text file for each class of detections."""

import math
from collections.abc import Iterator
from typing import cast

from lxml import etree

from detmap._base.output import write_folder
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.attributes import Fields, value_as_text
from detmap.data.boxes import to_xyxy
from detmap.data.rows import DIFFICULT
from detmap.errors import Notice
from detmap.formats.support.xml import Element
from detmap.formats.voc.shapes import EDGES
from detmap.writers.attributes import records_of
from detmap.writers.elements import add_fields, checking_names, to_bytes
from detmap.writers.file_names import image_stems
from detmap.writers.lines import File, class_files, rows_of_each
from detmap.writers.pixels import in_pixels, plain_number

_RESULTS_PREFIX = "comp4_det_test_"  # the server's competition for detectors that were trained on any data
_CHANNELS = 3
_YES_OR_NO = ("truncated", "occluded")  # the attributes that have elements of their own


def write(rows: Rows, path: str) -> list[Notice]:
    """Write either side in pixels. Only `first_pixel.py` shifts coordinates, and only for the server."""
    rows = in_pixels(rows)
    rows = rows.replace(boxes=to_xyxy(rows.boxes, rows.box_format), box_format="xyxy")
    if isinstance(rows, DetectionRows):
        write_folder(class_files(rows, rows.boxes, _RESULTS_PREFIX), path)
        return []
    with checking_names(rows):
        write_folder(_annotation_files(cast(TruthRows, rows)), path)
    return []


def _annotation_files(truth: TruthRows) -> Iterator[File]:
    """Make the file of each image."""
    stems = image_stems(truth)
    class_names = truth.classes.titles()
    records = records_of(truth)
    for image, rows in enumerate(rows_of_each(truth.image, len(stems))):
        root = etree.Element("annotation")
        add_fields(root, {"filename": truth.images.title(image)})
        width, height = truth.images.sizes[image].tolist()
        if not math.isnan(width):
            size = {"width": plain_number(width), "height": plain_number(height), "depth": _CHANNELS}
            add_fields(etree.SubElement(root, "size"), size)
        for row in rows.tolist():
            is_difficult = bool(truth.flags[row] & DIFFICULT)
            name = class_names[truth.label[row]]
            _add_object(root, name, truth.boxes[row].tolist(), records[row], is_difficult=is_difficult)
        yield f"{stems[image]}.xml", to_bytes(root)


def _add_object(root: Element, name: str, box: list[float], attributes: Fields, *, is_difficult: bool) -> None:
    """Add one object, with the fields that the usual evaluation scripts require."""
    node = etree.SubElement(root, "object")
    own = {field: int(attributes[field] == 1) for field in _YES_OR_NO if attributes.get(field) in (0, 1)}
    pose = value_as_text(attributes.get("pose", "Unspecified"))
    add_fields(node, {"name": name, "pose": pose, "truncated": 0, **own, "difficult": int(is_difficult)})
    add_fields(etree.SubElement(node, "bndbox"), dict(zip(EDGES, map(plain_number, box))))
    # The others are nested as CVAT does it, and so is a value that VOC's own element cannot have, such as a share.
    others = {field: value for field, value in attributes.items() if field != "pose" and field not in own}
    if others:
        nested = etree.SubElement(node, "attributes")
        for field, value in others.items():
            add_fields(etree.SubElement(nested, "attribute"), {"name": field, "value": value_as_text(value)})
