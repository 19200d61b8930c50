"""PASCAL VOC and ImageNet XML: a file for each image. The parts of an object are not objects."""

import numpy as np

from detmap.arrays import spans
from detmap.data import Images, Rows, Source
from detmap.data.builder import Batch
from detmap.data.ids import pack
from detmap.data.rows import CROWD, DIFFICULT
from detmap.errors import InputError
from detmap.formats import xml
from detmap.formats.files import Probe
from detmap.formats.numbers import to_flags, to_numbers
from detmap.formats.request import Request

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def recognises(probe: Probe, request: Request) -> bool:
    return xml.root_tag(probe) != "annotations"


def read(probe: Probe, request: Request) -> Rows:
    columns = probe.gather(lambda chunk: _parse(probe, chunk))
    stems = probe.stems()
    images = Images.of_names(stems, columns["sizes"], complete=True)
    images = images._replace(aliases=[alias or stem for alias, stem in zip(columns["aliases"], stems)])
    source = Source(probe.path, "voc", "object", probe.files)
    return request.rows(source, images, columns["spots"][:, 0].copy(), columns, "xyxy")


def _parse(probe: Probe, chunk: range) -> Batch:
    roots = [xml.parse(probe.content(index), probe.files[index]) for index in chunk]
    counts = np.array([len([*root.iterchildren("object")]) for root in roots], np.int64)
    for root, index, count in zip(roots, chunk, counts.tolist()):
        if root.tag != "annotation" or (not count and root.find(".//bndbox") is not None):
            fix = "VOC XML has each <object> directly in <annotation>. Correct the file, or move it away."
            raise InputError(f"{probe.files[index]}: it has no such objects in <{root.tag}>. {fix}")
    spots = np.column_stack([np.repeat(chunk, counts), spans(np.ones_like(counts), counts)]).astype(np.int32)
    forest = xml.Forest(roots)

    def of_objects(field: str) -> list[str]:
        return forest.texts("*/object", len(spots), field)

    def place(row: int) -> str:
        return f"{probe.files[spots[row, 0]]}: object {spots[row, 1]}"

    corners = [text for corner in _CORNERS for text in of_objects(f"bndbox/{corner}")]
    boxes = to_numbers(corners, lambda at: f"{place(at % len(spots))}: <bndbox><{_CORNERS[at // len(spots)]}>")
    sides = [
        text.strip() or "0" for side in ("width", "height") for text in forest.texts("*", len(roots), f"size/{side}")
    ]
    flags = DIFFICULT * to_flags(of_objects("difficult"), place) + CROWD * to_flags(of_objects("iscrowd"), place)
    return {
        "aliases": forest.texts("*", len(roots), "filename"),
        "sizes": to_numbers(sides, lambda at: f"{probe.files[chunk[at % len(roots)]]}: <size>").reshape(2, -1).T,
        "spots": spots,
        "label": pack(of_objects("name")),
        "boxes": boxes.reshape(4, -1).T,
        "flags": flags.astype(np.uint8),
    }
