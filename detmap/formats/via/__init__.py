"""Read the JSON of the VGG Image Annotator, versions 1 and 2: an export of annotations, or a whole project.

VIA has no classes of its own. Its users describe regions by attributes, one of which is the class.
"""

import msgspec

from detmap._base.records import Record
from detmap.data.traits import FormatTraits
from detmap.errors import first_few
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.via.attributes import as_written, candidates_for_class, filled_in, flags_of, label_of, score_of
from detmap.formats.via.shapes import WITHOUT_AREA, Shape, to_stroke

TRAITS = FormatTraits(name="via", lists_all_images=True)


class _Region(Record, frozen=True, kw_only=True):
    """A shape and what was said of it."""

    shape_attributes: Shape
    region_attributes: dict[str, object] = msgspec.field(default_factory=dict)


class _Image(Record, frozen=True, kw_only=True):
    """An image. Version 1 numbers its regions in an object, and version 2 lists them."""

    filename: str
    regions: list[_Region] | dict[str, _Region]
    file_attributes: object = None

    def listed_regions(self) -> list[_Region]:
        """Return the regions of either version."""
        return list(self.regions.values()) if isinstance(self.regions, dict) else self.regions


class _Definition(Record, frozen=True, kw_only=True):
    """How a project defines an attribute. Regions hold the id of an option, and only this has its description."""

    options: dict[str, object] | None = None

    def names_of_numbers(self) -> dict[str, str]:
        """Name the options if their ids are numbers with descriptions, as after an import of COCO."""
        names = {key: str(description or "") for key, description in (self.options or {}).items()}
        are_named_numbers = all(key.isdecimal() and name for key, name in names.items())
        return names if are_named_numbers else {}


class _Project(Record, frozen=True, kw_only=True):
    """A project, which holds what an export does, and defines the attributes of each `region` and `file`."""

    images: dict[str, _Image] | None = msgspec.field(default=None, name="_via_img_metadata")
    definitions: dict[str, dict[str, _Definition]] = msgspec.field(default_factory=dict, name="_via_attributes")

    def class_names(self, class_attribute: str) -> dict[str, str]:
        """Return the name of each class that regions give by number."""
        for name, definition in self.definitions.get("region", {}).items():
            if name.strip().lower() == class_attribute:
                return definition.names_of_numbers()
        return {}


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take JSON that has VIA's keys, unless it has COCO's too."""
    return '"category_id"' not in fileset.head or '"region_attributes"' in fileset.head


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the regions of all images."""
    entries = Entries(fileset, request, TRAITS, "VIA's JSON")
    for data in entries.contents():
        project = entries.decode(data, _Project)
        images = entries.decode(data, dict[str, _Image]) if project.images is None else project.images
        regions = [region for image in images.values() for region in image.listed_regions()]
        class_attribute = _choose_class_attribute(entries, regions)
        names = project.class_names(class_attribute)
        for image in images.values():
            entries.add_image(image.filename, fields=as_written(image.file_attributes))
            for region in image.listed_regions():
                _add_region(entries, region, class_attribute, names)
    return entries.strokes_to_columns()


def _choose_class_attribute(entries: Entries, regions: list[_Region]) -> str:
    """Name the attribute that is the class. The name is empty if there is none."""
    candidates = candidates_for_class(filled_in(region.region_attributes) for region in regions)
    if len(candidates) > 1:
        listing = first_few(candidates)
        raise entries.fault(f"several attributes could be the class ({listing}). Let only one be called class.")
    return candidates[0] if candidates else ""


def _add_region(entries: Entries, region: _Region, class_attribute: str, names: dict[str, str]) -> None:
    """Add a region to the latest image."""
    shape = region.shape_attributes
    if shape.name in WITHOUT_AREA:
        entries.leave_out(shape.name)
        return
    attributes = filled_in(region.region_attributes)
    try:
        stroke = to_stroke(shape)
        label = label_of(attributes, class_attribute)
        score = None if entries.request.is_truth else score_of(attributes)  # people note their confidence in words
    except ValueError as error:
        raise entries.shape_fault(f"{error}. Correct it, or remove it.") from None
    item = Item(shape=stroke, label=label, name=names.get(label), score=score, flags=flags_of(attributes))
    if entries.request.with_attributes:
        item = item.replace(attributes=as_written(region.region_attributes, class_attribute))
    entries.add(item)
