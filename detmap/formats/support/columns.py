"""Define the record that every reader returns, and turn it into rows."""

import unicodedata
from collections.abc import Collection
from typing import Self, TypedDict

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.grouping import look_up
from detmap._base.records import Record
from detmap.data import Attributes, Classes, DetectionRows, Images, PackedShapes, Rows, Shapes, Source, TruthRows
from detmap.data.boxes import no_boxes
from detmap.data.geometry import upright_boxes
from detmap.data.ids import Id, RawIds, canonical, encode, positions, sorted_ids
from detmap.data.sides import STAND_IN_SCORE
from detmap.errors import Notice
from detmap.formats.support.request import Request

ONLY_CLASS = "object"  # what the class is called where the input has none


class FederatedLabels(Record, frozen=True, kw_only=True):
    """What a data set such as LVIS says of its classes beside the objects: L statements, each on one image.

    Attributes:
        image: (L,) index into the listed images.
        class_ids: the class of each statement. One on an unknown class is dropped.
        status: (L,) VERIFIED or NOT_EXHAUSTIVE.
        frequency: "r", "c" or "f" for each class that has one.
    """

    image: Ints
    class_ids: list[Id]
    status: Ints
    frequency: dict[Id, str]


class Columns(Record, frozen=True, kw_only=True):
    """N objects or detections as a reader found them, in input order. Nothing has been checked yet.

    Attributes:
        source: where they came from, with the traits of the format.
        images: the images that the input speaks of.
        image: (N,) index into `images`.
        label: (N,) each row's class, as the input spells it.
        boxes: (N, 4), or (N, 5) or (N, 8) if they are rotated. NaN, or None for all, where there are only `shapes`.
        box_format: how the format lays out its boxes. One that the user states overrides it.
        shapes: the masks, keypoints or other shapes of the geometry that was asked for.
        scores: (N,) for detections.
        flags: (N,) uint8 for objects: the bits CROWD, DIFFICULT, REGION and UNLABELLED. None for no flags.
        areas: (N,) in square pixels, what area ranges go by. NaN, or None for all, for a shape's own area.
        attributes: what else the input says of each object, if the request is `with_attributes`.
        listed_images: a list of all images, where the input has one apart from its rows. It replaces `images`, and
            a row on an image that it lacks is refused.
        declared_classes: classes that exist whether or not a row has them.
        class_names: the name of each class id, if a list declares them.
        supercategories: the name of the group of each class id that has one.
        federated: what is known of the classes that an image has no objects of.
    """

    source: Source
    images: Images
    image: Ints
    label: RawIds
    boxes: Floats | None = None
    box_format: str = "xyxy"
    shapes: PackedShapes | None = None
    scores: Floats | None = None
    flags: Ints | None = None
    areas: Floats | None = None
    attributes: Attributes | None = None
    listed_images: Images | None = None
    declared_classes: Collection[Id] = ()
    class_names: dict[Id, str] | None = None
    supercategories: dict[Id, str] | None = None
    federated: FederatedLabels | None = None

    def encode_labels(self) -> tuple[Ints, list[Id]]:
        """Return (N,) each row's position among the distinct classes, and those classes in order of first sight."""
        return encode(self.label, f"{self.source.name}: a class", clean_label)

    def classes(self) -> Classes:
        """Return the classes that the rows have."""
        _, keys = self.encode_labels()
        return Classes(keys=keys)

    def place(self, row: int) -> str:
        """Say where a row stands in the input, for the start of a message."""
        return self.source.place(row, self.images.keys[self.image[row]])

    def with_names(self, names: dict[Id, str], origin: str | None = None) -> Self:
        """Name the classes. `origin` is where the names are from, if not from the input itself."""
        return self.replace(class_names=names, source=self.source.replace(names_from=origin))

    def with_notices(self, *notices: Notice) -> Self:
        """Add notices to the source."""
        return self.replace(source=self.source.replace(notices=self.source.notices + notices))


def clean_label(label: object) -> Id:
    """Give a class its one spelling, without space around it and in one Unicode form."""
    if isinstance(label, str):
        label = unicodedata.normalize("NFC", label.strip())
    return canonical(label)


def to_rows(columns: Columns, request: Request) -> Rows:
    """Make the rows of the requested side, over the images and classes that the input declares."""
    rows = _bare_rows(columns, request)
    if "" in rows.classes.keys:
        rows.refuse(rows.label == rows.classes.keys.index(""), "it has no class. Give it one, or remove it.")
    if columns.listed_images is not None:
        rows = rows.with_images(columns.listed_images)
    if columns.declared_classes:
        rows = rows.with_more_classes(columns.declared_classes)
    if columns.class_names is not None:
        rows = rows.with_names(columns.class_names, columns.source.names_from)
    if columns.supercategories:
        rows = rows.replace(classes=rows.classes.replace(supercategory=columns.supercategories))
    if columns.federated is not None:
        rows = _with_federated_labels(rows, columns.federated)
    return rows


class _SharedFields(TypedDict):
    """The fields that the rows of both sides have."""

    source: Source
    images: Images
    classes: Classes
    image: Ints
    label: Ints
    boxes: Floats
    box_format: str
    areas: Floats | None
    shapes: tuple[Shapes, ...]


def _bare_rows(columns: Columns, request: Request) -> Rows:
    """Make rows that know only the classes that they have themselves."""
    shared = _shared_fields(columns, request)
    if not request.is_truth:
        return DetectionRows(**shared, scores=_scores(columns, request))
    flags = np.zeros(len(columns.image), np.uint8) if columns.flags is None else columns.flags
    return TruthRows(**shared, flags=flags, attributes=columns.attributes)


def _scores(columns: Columns, request: Request) -> Floats:
    """Return the scores of detections. Where they are optional, a stand-in takes the place of each that is missing."""
    if not request.scores_are_optional:
        assert columns.scores is not None, "a reader of detections gives their scores"
        return columns.scores
    if columns.scores is None:
        return np.full(len(columns.image), STAND_IN_SCORE)
    return np.where(np.isnan(columns.scores), STAND_IN_SCORE, columns.scores)


def _shared_fields(columns: Columns, request: Request) -> _SharedFields:
    """Number the classes, and divide rotated boxes into their corners and the upright boxes around them."""
    images = columns.images
    if columns.source.traits.lists_all_images:
        images = images.replace(complete=True)
    label, class_keys = columns.encode_labels()
    if Classes(keys=class_keys).numbered:
        # In the ground truth's order, the labels mostly need no second column once the sides are joined.
        as_seen = class_keys
        class_keys = sorted_ids(as_seen)
        label = look_up(positions(as_seen, class_keys), label, out=label)
    table = no_boxes(len(columns.image)) if columns.boxes is None else columns.boxes
    upright = upright_boxes(table, request.box_format or columns.box_format)
    shapes = upright.shapes
    if columns.shapes is not None:
        shapes += (columns.shapes.unpack(),)
    return _SharedFields(
        source=columns.source.replace(box_format_stated=request.box_format is not None),
        images=images,
        classes=Classes(keys=class_keys),
        image=columns.image,
        label=label,
        boxes=upright.boxes,
        box_format=upright.box_format,
        areas=columns.areas,
        shapes=shapes,
    )


def _with_federated_labels(truth: Rows, federated: FederatedLabels) -> Rows:
    """Add the statements on known classes, and the classes' frequencies."""
    label = positions(federated.class_ids, truth.classes.keys)
    statements = np.column_stack([federated.image, label, federated.status])
    classes = truth.classes.replace(frequency=federated.frequency)
    return truth.replace(classes=classes, image_labels=statements[label >= 0])
