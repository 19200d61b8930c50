"""Read LabelMe: a JSON file for each image. Shapes that share a label and a group are one object."""

import base64
import io
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import lru_cache, partial
from itertools import chain

import numpy as np

from detmap._base.arrays import Bools
from detmap._base.records import Record
from detmap.data import Source
from detmap.data.attributes import Fields, merged
from detmap.data.rows import CROWD, DIFFICULT, REGION
from detmap.data.tables import fold
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, OtherGeometry, quote
from detmap.formats.support import drawn, strokes
from detmap.formats.support.attributes import other_fields
from detmap.formats.support.columns import Columns
from detmap.formats.support.drawn import Drawing, DrawnFiles, DrawnObject
from detmap.formats.support.figures import Size
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.flags import flag_of_attribute
from detmap.formats.support.json_documents import decode_document
from detmap.formats.support.request import Request
from detmap.formats.support.stated_images import StatedImages
from detmap.formats.support.strokes import Stroke

TRAITS = FormatTraits(name="labelme")

# LabelMe's converters keep these two labels out of the classes.
_IGNORE = "__ignore__"
_BACKGROUND = "_background_"
_POINTS = ("point", "points")
_WITHOUT_AREA = (*_POINTS, "line", "linestrip", "cuboid")
_TURNED = ("orientedrectangle", "rotation")  # the second is X-AnyLabeling's; the points of both are turned already


class _Shape(Record, frozen=True, kw_only=True):
    """A shape as LabelMe or X-AnyLabeling writes it. Its points are in pixels."""

    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    description: object = None
    mask: str | None = None
    score: float | None = None
    flags: dict[str, object] | None = None
    attributes: object = None
    difficult: bool | None = None
    iscrowd: bool | int | None = None


class _File(Record, frozen=True, kw_only=True, rename="camel"):
    """The part of a file that is read. The picture that it may hold is skipped."""

    shapes: list[_Shape]
    image_path: str | None = None
    image_width: float | None = None
    image_height: float | None = None
    flags: object = None


_Parts = dict[int, _Shape]  # the shapes of one object, by their numbers in the file, from 1


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take JSON that has LabelMe's keys, unless it has COCO's too."""
    return '"image_id"' not in fileset.head


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the objects of all files."""
    batch = fileset.gather(partial(_read_files, fileset, request=request.replace(against=None)))
    source = Source(name=fileset.path, traits=TRAITS, noun="shape", files=fileset.files)
    return drawn.files_to_columns(batch, fileset, request, source)


def _read_files(fileset: FileSet, files: range, request: Request) -> DrawnFiles:
    """Read the files with these indices."""
    drawing = Drawing(request.geometry, lambda file, number: f"{fileset.files[file]}: shape {number}")
    names = []
    sizes = []
    image_flags = []
    for file in files:
        content = decode_document(fileset.content(file), fileset.files[file], _File, "LabelMe's JSON")
        size = (content.image_width or 0, content.image_height or 0)
        names.append(content.image_path or "")
        sizes.append(size)
        image_flags.append(other_fields(content.flags))
        for parts in _group_shapes(content.shapes, file, drawing, is_truth=request.is_truth):
            drawn_object = _draw_object(parts, file, size, drawing)
            if request.with_attributes:
                drawn_object = drawn_object.replace(attributes=merged(map(_attributes, parts.values())))
            drawing.objects.append(drawn_object)
    images = StatedImages(names=names, sizes=np.array(sizes, np.float64).reshape(-1, 2))
    if request.with_attributes:
        images = images.replace(fields=image_flags)
    return DrawnFiles(images=images, objects=drawing.to_batch())


def _group_shapes(shapes: list[_Shape], file: int, drawing: Drawing, *, is_truth: bool) -> Iterable[_Parts]:
    """Gather the shapes of each object in a file, and tell the drawing of those that are no object."""
    groups: dict[Hashable, _Parts] = defaultdict(dict)
    for number, shape in enumerate(shapes, 1):
        kind = _kind(shape.shape_type)
        if kind in _POINTS and drawing.geometry == "keypoints":
            place = drawing.place(file, number)
            raise OtherGeometry(f"{place}: LabelMe's points are not read as keypoints. Convert the labels to COCO.")
        if kind in _WITHOUT_AREA:
            drawing.left_out.append(kind)
        elif shape.label == _BACKGROUND:
            drawing.left_out.append(_BACKGROUND)
        elif shape.group_id in (None, ""):
            groups[number][number] = shape
        elif is_truth:
            groups[shape.label, shape.group_id][number] = shape
        else:  # the parts of one detection share its score
            groups[shape.label, shape.group_id, shape.score][number] = shape
    return groups.values()


def _draw_object(parts: _Parts, file: int, image_size: Size, drawing: Drawing) -> DrawnObject:
    """Make one object of its shapes."""
    own_strokes = []
    flags = 0
    for number, shape in parts.items():
        try:
            own_strokes.append(_stroke(shape))
        except (ValueError, OverflowError) as error:
            raise InputError(f"{drawing.place(file, number)}: {error}. Correct it, or remove it.") from None
        flags |= _flags(shape)
    first = min(parts)
    label = str(parts[first].label)
    score = parts[first].score
    return DrawnObject(
        file=file, number=first, label=label, strokes=own_strokes, flags=flags, image_size=image_size, score=score
    )


@lru_cache
def _kind(shape_type: str | None) -> str:
    """Give a shape's type one spelling. The first files of LabelMe have only polygons, and do not say so."""
    return fold(shape_type or "polygon").strip(".")


def _flags(shape: _Shape) -> int:
    """Collect what a shape's label, fields, flags and attributes say of it."""
    flags = 0
    if shape.label == _IGNORE:
        flags |= REGION
    if shape.difficult:
        flags |= DIFFICULT
    if shape.iscrowd:
        flags |= CROWD
    for attributes in (shape.flags, shape.attributes):
        if attributes and isinstance(attributes, dict):
            for name, value in attributes.items():
                flags |= flag_of_attribute(name, str(value))
    return flags


def _attributes(shape: _Shape) -> Fields:
    """Collect a shape's flags and attributes, and its fields that describe it."""
    return {
        "group_id": shape.group_id,
        "description": shape.description,
        "difficult": shape.difficult,
        "iscrowd": shape.iscrowd,
        **other_fields(shape.flags),
        **other_fields(shape.attributes),
    }


def _stroke(shape: _Shape) -> Stroke:
    """Read a shape that has an area. Raises ValueError if it is malformed."""
    kind = _kind(shape.shape_type)
    outline = list(chain.from_iterable(shape.points))
    if kind == "polygon":
        return Stroke(kind="outline", outline=outline)
    if kind in _TURNED:
        return Stroke(kind="turned", outline=outline)
    if kind == "rectangle" and len(shape.points) != 2:  # X-AnyLabeling writes all four corners
        return Stroke(kind="box", outline=outline)
    if kind not in ("rectangle", "circle", "mask"):
        raise ValueError(f"the shape_type {quote(shape.shape_type)} is not known")
    if len(shape.points) != 2:
        raise ValueError(f"a {kind} has two points, and this one has {len(shape.points)}")
    x1, y1, x2, y2 = outline
    if kind == "rectangle":
        return strokes.rectangle(x1, y1, x2, y2)
    if kind == "circle":
        radius = math.dist((x1, y1), (x2, y2))
        return strokes.ellipse(x=x1, y=y1, radius_x=radius, radius_y=radius)
    # The second point of a mask is its last pixel, and not the edge after it.
    width = int(x2) - int(x1) + 1
    height = int(y2) - int(y1) + 1
    pixels = partial(_mask_pixels, shape.mask or "", width, height)
    return strokes.painted(left=int(x1), top=int(y1), width=width, height=height, pixels=pixels)


def _mask_pixels(png: str, width: int, height: int) -> Bools:
    """Decode a mask, which is a PNG of its frame in base64."""
    from PIL import Image

    try:
        with Image.open(io.BytesIO(base64.b64decode(png)), formats=["PNG"]) as picture:
            size = picture.size
            if size == (width, height):
                return np.asarray(picture.convert("L")) > 0
    except Exception:  # Pillow's decoders raise many kinds
        raise ValueError("its mask is not a PNG in base64") from None
    raise ValueError(f"its mask is {size[0]} x {size[1]} pixels, and its points frame {width} x {height}")
