"""PASCAL VOC and ImageNet XML: a file for each image. The parts of an object are not objects."""

from typing import Any

import numpy as np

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
    aliases, sizes, spots, labels, corners, difficult, crowd = ([] for _ in range(7))  # type: ignore[var-annotated]
    for index in chunk:
        root = xml.parse(probe.content(index), probe.files[index])
        if root.tag != "annotation":
            raise InputError(
                f"{probe.files[index]}: this is not VOC XML, which starts with <annotation>. Move it away."
            )
        alias, size, number = "", {}, 0
        for node in root:
            tag = node.tag
            if tag == "object":
                number += 1
                fields: dict[str, Any] = {child.tag: child for child in node}
                if "bndbox" not in fields:
                    raise InputError(f"{probe.files[index]}: object {number}: it has no <bndbox>. Give it one.")
                box = {child.tag: child.text for child in fields["bndbox"]}
                corners += [box.get(corner) or "" for corner in _CORNERS]
                spots += (index, number)
                labels.append(fields["name"].text or "" if "name" in fields else "")
                difficult.append(fields["difficult"].text or "" if "difficult" in fields else "")
                crowd.append(fields["iscrowd"].text or "" if "iscrowd" in fields else "")
            elif tag == "size":
                size = {child.tag: child.text for child in node}
            elif tag == "filename":
                alias = node.text
            elif tag in ("objects", "Object", "OBJECT"):
                raise InputError(
                    f"{probe.files[index]}: VOC XML has no <{tag}>. Write each as <object> in <annotation>."
                )
        aliases.append(alias)
        sizes += [(size.get("width") or "").strip() or "0", (size.get("height") or "").strip() or "0"]

    def place(row: int) -> str:
        return f"{probe.files[spots[2 * row]]}: object {spots[2 * row + 1]}"

    return {
        "aliases": aliases,
        "sizes": to_numbers(sizes, lambda at: f"{probe.files[chunk[at // 2]]}: <size>").reshape(-1, 2),
        "spots": np.array(spots, np.int32).reshape(-1, 2),
        "label": pack(labels),
        "boxes": to_numbers(corners, lambda at: f"{place(at // 4)}: <{_CORNERS[at % 4]}>").reshape(-1, 4),
        "flags": (DIFFICULT * to_flags(difficult, place) + CROWD * to_flags(crowd, place)).astype(np.uint8),
    }
