"""LabelMe: a JSON file for each image. Shapes that share a label and a group are one object."""

import math
from typing import Any

import msgspec
import numpy as np

from detmap.data import Images, Rows, Source
from detmap.data.builder import Batch
from detmap.data.rows import DIFFICULT
from detmap.data.tables import fold
from detmap.formats.drawn import Drawing, Outline, ellipse, rectangle, skipped_notices
from detmap.formats.files import BOM, Document, Probe, reading
from detmap.formats.json_blocks import decode, malformed
from detmap.formats.request import Request


class _Shape(msgspec.Struct):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    flags: dict[str, Any] | None = None
    difficult: bool | None = None


class _File(msgspec.Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None


def recognises(probe: Probe, request: Request) -> bool:
    return '"image_id"' not in probe.head


def read(probe: Probe, request: Request) -> Rows:
    columns = probe.gather(lambda chunk: _parse(probe, chunk, request.geometry))
    stems = probe.stems()
    images = Images.of_names(stems, columns["sizes"])
    images = images._replace(aliases=[alias or stem for alias, stem in zip(columns["aliases"], stems)])
    source = Source(
        probe.path, "labelme", "shape", probe.files, notices=skipped_notices(probe.path, columns["skipped"])
    )
    return request.rows(source, images, columns["spots"][:, 0].copy(), columns, "xyxy")


def _parse(probe: Probe, chunk: range, geometry: str) -> Batch:
    drawing = Drawing(geometry, lambda file, number: f"{probe.files[file]}: shape {number}")
    aliases, sizes = [], []
    for index in chunk:
        path, data = probe.files[index], probe.content(index).removeprefix(BOM)
        try:
            with reading(path):
                content = decode(data, _File)
        except msgspec.DecodeError as error:
            raise malformed(Document(path, len(data), data), error) from None
        aliases.append(content.image_path)
        sizes.append((content.image_width or 0, content.image_height or 0))
        groups: dict[Any, list[Outline]] = {}
        for number, shape in enumerate(content.shapes, 1):
            if (outline := _outline(shape, geometry)) is None:
                drawing.skipped.append(str(shape.shape_type))
                continue
            outlines = [] if shape.group_id in (None, "") else groups.setdefault((shape.label, shape.group_id), [])
            outlines.append(outline)
            if len(outlines) == 1:
                difficult = shape.difficult or any((shape.flags or {}).get(key) for key in ("difficult", "ignore"))
                drawing.add((index, number), str(shape.label), outlines, DIFFICULT * bool(difficult))
    return drawing.to_columns() | {"aliases": aliases, "sizes": np.array(sizes, np.float64).reshape(-1, 2)}


def _outline(shape: _Shape, geometry: str) -> Outline | None:
    kind, flat = fold(shape.shape_type or "polygon").strip("."), [value for point in shape.points for value in point]
    if len(flat) == 4 and (kind == "rectangle" or (kind == "mask" and geometry == "bbox")):
        return rectangle(*flat)
    if len(flat) == 4 and kind == "circle":
        radius = math.dist(*shape.points)
        return ellipse(flat[0], flat[1], radius, radius)
    return flat if kind in ("polygon", "rectangle", "rotation", "orientedrectangle") else None
