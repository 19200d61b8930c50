"""CVAT XML, for images and for video."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from detmap import limits
from detmap.data import Images, Rows, Source
from detmap.data.ids import Id, positions, sorted_ids
from detmap.data.rows import DIFFICULT
from detmap.errors import InputError
from detmap.formats import xml
from detmap.formats.drawn import Drawing, Outline, ellipse, rectangle, skipped_notices, turned
from detmap.formats.files import Probe
from detmap.formats.request import Request, clean_label


def recognises(probe: Probe, request: Request) -> bool:
    return xml.root_tag(probe) == "annotations"


def read(probe: Probe, request: Request) -> Rows:
    document = probe.document(lambda head: "<annotations" in head)
    path = document.path
    root = xml.parse(document.read(0, document.size), path)
    drawing = Drawing(request.geometry, lambda _, line: f"{path}: line {line}")
    video = root.find("track") is not None
    if video and root.find("image") is not None:
        raise InputError(f"{path}: it has both images and tracks. Export it as CVAT for images, or for video.")
    owners, node = [], root
    try:
        for node, label, owner in _track_shapes(root) if video else _image_shapes(root):
            if (outline := _outline(node, request.geometry)) is None:
                drawing.skipped.append(str(node.tag))
                continue
            marked = [child.get("name") for child in node if (child.text or "").strip().lower() in ("true", "1")]
            flags = DIFFICULT * ("difficult" in marked or "ignore" in marked)
            drawing.add((0, node.sourceline), label, [outline], flags)
            owners.append(int(owner))
        node = root
        images = _frames(root, owners, path) if video else _images(root, path)
    except InputError:
        raise
    except (KeyError, ValueError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: line {node.sourceline}: <{node.tag}>: {cause}. Correct it.") from None
    image = positions(owners, images.keys) if video else np.array(owners, np.int32)
    source = Source(path, "cvat", "line", [path], notices=skipped_notices(path, drawing.skipped))
    rows = request.rows(source, images, image, drawing.to_columns(), "xyxy")
    declared = {clean_label(name.text) for name in root.iterfind("meta//label/name") if name.text}
    return rows.with_more_classes(declared)


def _image_shapes(root: Any) -> Iterator[tuple[Any, str, Any]]:
    for index, image in enumerate(root.iterfind("image")):
        yield from ((node, node.get("label", ""), index) for node in image)


def _track_shapes(root: Any) -> Iterator[tuple[Any, str, Any]]:
    for track in root.iterfind("track"):
        yield from (
            (node, track.get("label", ""), node.get("frame", "")) for node in track if node.get("outside") != "1"
        )


def _outline(node: Any, geometry: str) -> Outline | None:
    def numbers(*names: str) -> list[float]:
        return [float(node.attrib[name]) for name in names]

    if node.tag == "polygon":
        return [float(value) for value in re.split("[,;]", node.attrib["points"])]
    if node.tag == "box":
        left, top, right, bottom = numbers("xtl", "ytl", "xbr", "ybr")
        if right < left or bottom < top:
            raise ValueError("the box has a negative width or height")
        return turned(rectangle(left, top, right, bottom), float(node.get("rotation", 0)))
    if node.tag == "ellipse":
        return turned(ellipse(*numbers("cx", "cy", "rx", "ry")), float(node.get("rotation", 0)))
    if node.tag == "mask" and geometry == "bbox":
        left, top, width, height = numbers("left", "top", "width", "height")
        return rectangle(left, top, left + width, top + height)
    return None


def _images(root: Any, path: str) -> Images:
    nodes = root.findall("image")
    names = [node.attrib["name"] for node in nodes]
    if len(set(names)) < len(names):  # a project can have one name in each subset
        names = [f"{node.get('subset', '')}/{name}".lstrip("/") for node, name in zip(nodes, names)]
    if len(set(names)) < len(names):
        raise InputError(f"{path}: duplicate image name {Counter(names).most_common(1)[0][0]!r}. Give each its own.")
    sizes = [(float(node.get("width", 0)), float(node.get("height", 0))) for node in nodes]
    return Images.of_names(names, sizes, complete=True)


def _frames(root: Any, seen: list[int], path: str) -> Images:
    """Every frame of the video, by its number and under the name that CVAT exports it with."""
    step = re.search(r"step=(\d+)", root.findtext("meta//frame_filter") or "")
    first, last = (int(root.findtext(f"meta//{end}_frame") or -1) for end in ("start", "stop"))
    stated = range(max(first, 0), last + 1, int(step[1]) if step else 1)
    if len(stated) > limits.VIDEO_FRAMES:
        raise InputError(f"{path}: the video has more than the limit of {limits.VIDEO_FRAMES:,} frames. Split it.")
    frames: list[Id] = sorted_ids({*stated, *seen})
    size = [float(root.findtext(f"meta//original_size/{side}") or 0) for side in ("width", "height")]
    table = Images.listed(frames, [f"frame_{frame:06d}" for frame in frames], [size] * len(frames), path)
    return table._replace(complete=bool(stated))
