"""The labels as the input has them, which the page's downloads write out again. static/download_labels.js reads them.

What is scored may be less: some classes only, or all as one, and the page draws it from rounded numbers.
"""

import os
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from detmap._base.arrays import Array, Floats, Ints
from detmap._base.grouping import group
from detmap.data import Classes, Images, TruthRows
from detmap.data.attributes import Attributes, value_name
from detmap.data.boxes import to_xywh, to_xyxy
from detmap.data.geometry import Masks, geometry_held
from detmap.data.ids import canonical, positions
from detmap.data.tables import image_name
from detmap.engine.align import Aligned
from detmap.viewer.pictures import Pictures
from detmap.writers.masks import with_polygons_in_pixels

_JSON_TYPES = {str, int, bool, type(None)}  # of which JSON holds every value


class Category(TypedDict):
    """A class in a download. Its `title` differs from its `name` only where two classes have one name."""

    id: str
    name: str
    title: str


class LabelFacts(TypedDict):
    """What holds for all labels. Ids are text, since JavaScript rounds long numbers.

    Attributes:
        categories: each class of the input, and then each that only a model reports.
        categoryOfClass: for each class of the page, its position in `categories`.
        newImageIds: ids for the page's images if the input has none, and else None.
        firstFreeId: the start of the ids that no label has.
        hasFileNames: whether the input names its images.
        isListedByName: whether --only-images finds each image by its name, and needs no id.
        boxFormat: "xywh" or "xyxy", in pixels.
        hasAttributes: whether the attributes and the ids of the objects were read.
        unreadShapes: the geometries that the input holds, and that were not read.
    """

    categories: list[Category]
    categoryOfClass: list[int]
    newImageIds: list[str] | None
    firstFreeId: str
    hasFileNames: bool
    isListedByName: bool
    boxFormat: str
    hasAttributes: bool
    unreadShapes: list[str]


class Labels:
    """Describes the labels of any images."""

    def __init__(self, aligned: Aligned) -> None:
        """Take the labels as they were before any classes were left out."""
        truth = aligned.joined.truth
        self._aligned = aligned
        self._truth = truth.in_pixels(truth.images.sizes)
        self._by_image = group(truth.image, len(truth.images.keys))
        self._image_of = positions(aligned.truth.images.keys, truth.images.keys)  # for each image of the page
        self._ids = _label_ids(truth)

    def facts(self, class_names: Sequence[str]) -> LabelFacts:
        """Describe the images and the classes, given the names of the page's classes."""
        truth = self._truth
        categories = _categories(truth.classes, class_names)
        last_id = max((label_id for label_id in self._ids.tolist() if isinstance(label_id, int)), default=0)
        return LabelFacts(
            categories=categories,
            categoryOfClass=positions(class_names, [category["title"] for category in categories]).tolist(),
            newImageIds=None if truth.images.numbered else list(map(str, (self._image_of + 1).tolist())),
            firstFreeId=str(max(last_id, 0) + 1),
            hasFileNames=bool(truth.images.names),
            isListedByName=_names_tell_apart(truth.images),
            boxFormat=truth.box_format,
            hasAttributes=truth.attributes is not None,
            unreadShapes=[name for name in truth.source.holds if name != self._aligned.protocol.read_as],
        )

    def columns(self, images: Ints) -> dict[str, object]:
        """Return the columns of some images' labels, image by image. There are none if their pixels are unknown."""
        if not self._aligned.sized:
            return {}
        own_images = self._image_of[images]
        rows = self._by_image.of(own_images)
        truth = with_polygons_in_pixels(self._truth.take(rows))
        measured = geometry_held(truth).measure(truth)
        shapes = list(truth.shapes[0].to_coco()) if truth.shapes else None
        return {
            "labelCount": np.diff(self._by_image.bounds)[own_images].astype(np.int32),
            "labelId": list(map(str, self._ids[rows].tolist())),
            "labelCategory": truth.label.astype(np.int32),
            "labelBox": _boxes(truth, measured).T,
            "labelArea": measured.area_of().astype(np.float64),
            "labelShape": shapes,
            "labelFlags": truth.flags.astype(np.uint8),
            "labelAttributes": _attributes(truth),
        }


def lacking_suffixes(pictures: Pictures) -> dict[int, str]:
    """Return, by image, the suffix that its name lacks: formats with a label file for each image give only a stem."""
    images = pictures.images
    suffixes = {}
    for image, name in enumerate(images.names or []):
        stated_name = images.aliases[image] if images.aliases else ""
        has_file = pictures.has_file[image]
        if not (has_file or stated_name) or image_name(name) != name:
            continue
        file_name = pictures.path(image) if has_file else stated_name
        stem, suffix = os.path.splitext(os.path.basename(file_name))
        if suffix and stem == os.path.basename(name):
            suffixes[image] = suffix
    return suffixes


def json_records(attributes: Attributes) -> list[dict[str, object]]:
    """Return each row's attributes, with values that JSON can hold."""
    records = attributes.to_records()
    for field, column in attributes.columns.items():
        if set(map(type, column)) <= _JSON_TYPES:
            continue
        for record in records:
            if field in record:
                record[field] = _as_json_value(record[field])
    return records


def _as_json_value(value: object) -> object:
    """Return an attribute's value as it is if JSON can hold it, and else as its name."""
    if isinstance(value, list):
        return list(map(_as_json_value, value))
    if isinstance(value, str | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    return value_name(value)


def _label_ids(truth: TruthRows) -> Array:
    """Return (G,) each label's own id, if all have distinct ones, and else its position in the input."""
    rows = truth.input_rows(np.arange(len(truth)))
    if truth.source.row_ids is not None:
        ids = np.fromiter(truth.source.row_ids.to_list(), object)[rows]
        distinct = set(ids)
        if len(distinct) == len(ids) and None not in distinct:
            return ids
    return rows + 1  # to pycocotools, the id 0 means "not matched"


def _categories(classes: Classes, class_names: Sequence[str]) -> list[Category]:
    """List the input's classes and then the page's other ones. Those that have no id get the next free one."""
    categories = {}
    if classes.numbered:
        names = classes.names or {}
        for key, title in zip(classes.keys, classes.titles()):
            categories[title] = Category(id=str(key), name=names.get(key, title), title=title)
    last_id = max((int(category["id"]) for category in categories.values()), default=0)
    for title in [*classes.titles(), *class_names]:
        if title not in categories:
            last_id += 1
            categories[title] = Category(id=str(last_id), name=title, title=title)
    return list(categories.values())


def _names_tell_apart(images: Images) -> bool:
    """Tell whether each image's name fits on a line, differs in more than its suffix, and cannot pass for an id."""
    if not images.names:
        return False
    if any(name.splitlines() != [name] or isinstance(canonical(name.strip()), int) for name in images.names):
        return False
    return len({image_name(name).casefold() for name in images.names}) == len(images.names)


def _boxes(truth: TruthRows, measured: TruthRows) -> Floats:
    """Return (N, 4) each label's own box, or else the one around its shape, in the format of `truth`."""
    is_lacking = np.isnan(truth.boxes[:, :1])
    around = np.array(to_xyxy(measured.boxes, measured.box_format), np.float64)
    masks = truth.shapes_of(Masks)
    if masks is not None:  # the measured box of a polygon has a margin
        rows = np.flatnonzero(is_lacking[:, 0] & masks.are_polygons)
        for row, polygons in zip(rows, masks.take(rows).to_coco()):
            if isinstance(polygons, list) and any(polygons):
                points = np.concatenate(polygons).reshape(-1, 2)
                around[row] = [*points.min(axis=0), *points.max(axis=0)]
    if truth.box_format == "xywh":
        around = to_xywh(around, "xyxy")
    return np.where(is_lacking, around, truth.boxes)


def _attributes(truth: TruthRows) -> list[dict[str, object]] | None:
    """Return the attributes of each label, or None if it has none. The crowd flag has a column of its own."""
    if truth.attributes is None:
        return None
    attributes = truth.attributes.without(["iscrowd"])
    if not attributes.columns:
        return None
    return json_records(attributes)
