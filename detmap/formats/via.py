"""Read the JSON of the VGG Image Annotator, versions 1 and 2: an export of annotations, or a whole project.

VIA has no classes of its own. Its users describe regions by attributes, one of which is the class.
"""

import math
from collections.abc import Iterable

import msgspec

from detmap._base.records import Record
from detmap.data.traits import FormatTraits
from detmap.errors import first_few, quote
from detmap.formats.support import strokes
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.flags import FLAGS, flag_of_attribute
from detmap.formats.support.request import Request
from detmap.formats.support.scores import SCORE_NAMES
from detmap.formats.support.strokes import Stroke

TRAITS = FormatTraits(name="via", lists_all_images=True)

# The attributes that may be the class, the surest first. In VIA's default project, the name is free text beside a type.
_CLASS_ATTRIBUTES = (("class", "class_name", "label", "category"), ("type",), ("name",))
_WITHOUT_AREA = ("point", "polyline")


class _Shape(Record, frozen=True, kw_only=True):
    """A region's shape, in pixels. A number that it lacks is NaN, and `theta` is in radians, clockwise."""

    name: str
    x: float = math.nan
    y: float = math.nan
    width: float = math.nan
    height: float = math.nan
    cx: float = math.nan
    cy: float = math.nan
    r: float = math.nan
    rx: float = math.nan
    ry: float = math.nan
    theta: float = 0
    all_points_x: tuple[float, ...] = ()
    all_points_y: tuple[float, ...] = ()


class _Region(Record, frozen=True, kw_only=True):
    """A shape and what was said of it."""

    shape_attributes: _Shape
    region_attributes: dict[str, object] = msgspec.field(default_factory=dict)

    def attributes(self) -> dict[str, object]:
        """Return the attributes by their names in lower case."""
        return {name.strip().lower(): value for name, value in self.region_attributes.items()}


class _Image(Record, frozen=True, kw_only=True):
    """An image. Version 1 numbers its regions in an object, and version 2 lists them."""

    filename: str
    regions: list[_Region] | dict[str, _Region]

    def listed_regions(self) -> Iterable[_Region]:
        """Return the regions of either version."""
        return self.regions.values() if isinstance(self.regions, dict) else self.regions


class _Project(Record, frozen=True, kw_only=True):
    """A project, which holds what an export does beside its settings."""

    images: dict[str, _Image] | None = msgspec.field(default=None, name="_via_img_metadata")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take JSON that has VIA's keys, unless it has COCO's too."""
    return '"category_id"' not in fileset.head or '"region_attributes"' in fileset.head


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the regions of all images."""
    entries = Entries(fileset, request, TRAITS, "VIA's JSON")
    for data in entries.contents():
        images = _decode_images(entries, data)
        regions = (region for image in images for region in image.listed_regions())
        class_attribute = _choose_class_attribute(entries, regions)
        for image in images:
            entries.add_image(image.filename)
            for region in image.listed_regions():
                try:
                    _add_region(entries, region, class_attribute)
                except ValueError as error:
                    raise entries.shape_fault(f"{error}. Correct it, or remove it.") from None
    return entries.strokes_to_columns()


def _decode_images(entries: Entries, data: bytes) -> list[_Image]:
    """Decode the images of a project or of an export."""
    images = entries.decode(data, _Project).images
    if images is None:
        images = entries.decode(data, dict[str, _Image])
    return list(images.values())


def _choose_class_attribute(entries: Entries, regions: Iterable[_Region]) -> str | None:
    """Find the attribute that is the class, if any: by its name, or as the only one that is filled in."""
    filled = {name for region in regions for name, value in region.attributes().items() if value not in ("", {}, None)}
    names = filled - {*FLAGS, *SCORE_NAMES}
    for usual_names in _CLASS_ATTRIBUTES:
        if names.intersection(usual_names):
            names = names.intersection(usual_names)
            break
    if len(names) > 1:
        listing = first_few(sorted(names))
        raise entries.fault(f"several attributes could be the class ({listing}). Let only one be called class.")
    return next(iter(names), None)


def _add_region(entries: Entries, region: _Region, class_attribute: str | None) -> None:
    """Add a region to the latest image. Raises ValueError if it is malformed."""
    shape = region.shape_attributes
    if shape.name in _WITHOUT_AREA:
        entries.leave_out(shape.name)
        return
    attributes = region.attributes()
    label = "" if class_attribute is None else _label(attributes.get(class_attribute))
    flags = 0
    for name, value in attributes.items():
        flags |= flag_of_attribute(name, str(value))
    scores = [attributes[name] for name in SCORE_NAMES if attributes.get(name) not in ("", None)]
    score = float(str(scores[0])) if scores and not entries.request.is_truth else None
    entries.add(Item(shape=_stroke(shape), label=label, score=score, flags=flags))


def _label(value: object) -> str:
    """Read a class from a text, or from a set of checkboxes."""
    if not isinstance(value, dict):
        return "" if value is None else str(value)
    ticked = [str(option) for option, is_ticked in value.items() if is_ticked]
    if len(ticked) > 1:
        raise ValueError(f"it has several classes ({first_few(ticked)})")
    return "".join(ticked)


def _stroke(shape: _Shape) -> Stroke:
    """Read a shape that has an area."""
    if shape.name == "rect":
        if shape.width < 0 or shape.height < 0:
            raise ValueError("its box has a negative width or height")
        return strokes.rectangle(shape.x, shape.y, shape.x + shape.width, shape.y + shape.height)
    if shape.name == "circle":
        return strokes.ellipse(x=shape.cx, y=shape.cy, radius_x=shape.r, radius_y=shape.r)
    if shape.name == "ellipse":
        degrees = math.degrees(shape.theta)
        return strokes.ellipse(x=shape.cx, y=shape.cy, radius_x=shape.rx, radius_y=shape.ry, degrees=degrees)
    if shape.name != "polygon":
        raise ValueError(f"the shape {quote(shape.name)} is not known")
    if len(shape.all_points_x) != len(shape.all_points_y):
        raise ValueError("all_points_x and all_points_y differ in length")
    outline = [number for point in zip(shape.all_points_x, shape.all_points_y) for number in point]
    return Stroke(kind="outline", outline=outline)
