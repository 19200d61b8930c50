"""Write ground truth as CVAT for images 1.1."""

from typing import cast

import numpy as np
from lxml import etree

from detmap._base.output import writing
from detmap.data import Rows, TruthRows
from detmap.data.attributes import Fields, value_as_text
from detmap.data.boxes import to_xyxy
from detmap.data.rows import CROWD, DIFFICULT
from detmap.errors import Notice
from detmap.formats.support.xml import Element
from detmap.writers.attributes import records_of
from detmap.writers.elements import add_fields, checking_names, to_bytes
from detmap.writers.file_names import check_distinct
from detmap.writers.lines import rows_of_each
from detmap.writers.pixels import in_pixels, plain_number

_EDGES = ("xtl", "ytl", "xbr", "ybr")
_FLAGS = {"is_crowd": CROWD, "difficult": DIFFICULT}


def write(rows: Rows, path: str) -> list[Notice]:
    """Write the labels, and each image with its boxes in pixels."""
    truth = cast(TruthRows, in_pixels(rows))
    titles = truth.images.titles()
    check_distinct(titles, titles, truth.source.name)
    flags = {name: flag for name, flag in _FLAGS.items() if (truth.flags & flag).any()}
    root = etree.Element("annotations")
    add_fields(root, {"version": "1.1"})
    with checking_names(truth):
        _add_meta(root, truth, flags)
        _add_images(root, truth, flags)
    with writing(path, "wb") as file:
        file.write(to_bytes(root))
    return []


def _add_meta(root: Element, truth: TruthRows, flags: dict[str, int]) -> None:
    """Declare each class, with a checkbox for each flag that is used and a field for each attribute."""
    fields = dict.fromkeys(field for record in records_of(truth) for field in _nested(record))
    task = etree.SubElement(etree.SubElement(root, "meta"), "task")
    add_fields(task, {"size": len(truth.images.keys), "mode": "annotation"})
    labels = etree.SubElement(task, "labels")
    for title in truth.classes.titles():
        label = etree.SubElement(labels, "label")
        add_fields(label, {"name": title})
        declared = etree.SubElement(label, "attributes")
        for name in flags:
            checkbox = {"name": name, "mutable": False, "input_type": "checkbox", "default_value": "false"}
            add_fields(etree.SubElement(declared, "attribute"), checkbox | {"values": "false"})
        for name in fields:
            text_field = {"name": name, "mutable": False, "input_type": "text", "default_value": "", "values": ""}
            add_fields(etree.SubElement(declared, "attribute"), text_field)


def _add_images(root: Element, truth: TruthRows, flags: dict[str, int]) -> None:
    """Add each image with its boxes. An unknown size is written as 0."""
    class_names = truth.classes.titles()
    records = records_of(truth)
    boxes = to_xyxy(truth.boxes, truth.box_format)
    sizes = np.nan_to_num(truth.images.sizes).tolist()
    for image, rows in enumerate(rows_of_each(truth.image, len(sizes))):
        width, height = (str(plain_number(side)) for side in sizes[image])
        node = etree.SubElement(
            root, "image", id=str(image), name=truth.images.title(image), width=width, height=height
        )
        for row in rows.tolist():
            edges = dict(zip(_EDGES, map(str, boxes[row].tolist())))
            occluded = "1" if records[row].get("occluded") == 1 else "0"
            box = etree.SubElement(node, "box", {"label": class_names[truth.label[row]], "occluded": occluded, **edges})
            for name, flag in flags.items():
                etree.SubElement(box, "attribute", name=name).text = "true" if truth.flags[row] & flag else "false"
            for name, value in _nested(records[row]).items():
                etree.SubElement(box, "attribute", name=name).text = value_as_text(value)


def _nested(attributes: Fields) -> Fields:
    """Return the attributes that need an element. A box itself says whether it is occluded, but not by how much."""
    return {name: value for name, value in attributes.items() if name != "occluded" or value not in (0, 1)}
