"""List the formats that can be written. To add one, write a module that is a `Writer`, and give it a line here."""

from importlib import import_module
from typing import Protocol, cast

from detmap._base.records import Record
from detmap.data import Rows
from detmap.data.rows import CROWD, DIFFICULT
from detmap.errors import InputError, Notice, quote, suggestion
from detmap.formats.support.folders import suffix_of


class Writer(Protocol):
    """A format's module."""

    def write(self, rows: Rows, path: str) -> list[Notice]:
        """Write the rows whole or not at all, and say what had to be made up."""


class Target(Record, frozen=True, kw_only=True):
    """A format that can be written, and what it holds beside upright boxes.

    Attributes:
        name: the value of ``--to``, and the name of its module in this package.
        suffix: the extension that stands for it; None for a format that is a folder.
        shapes: the geometries whose shapes it holds.
        shapes_on_request: the geometries whose shapes it holds in the place of those, if ``--iou-type`` states one.
        flags: the bits CROWD and DIFFICULT, as far as it holds them.
        has_areas: whether it holds an object's stated area.
        has_attributes: whether it holds the attributes of objects.
        attributes_can_flag: whether an attribute such as ``difficult`` flags its object when the format is read.
        attributes_can_turn: whether the attribute ``rotation`` turns its box.
        has_sigmas: whether it holds the constants of OKS beside keypoints.
        has_ids: whether it holds the ids of images beside their file names.
        has_detections: whether it holds scores.
        has_class_files: whether detections go into a file for each class, which a server finds by the class's name.
        prefers_rotated: whether upright detections go out as rotated ones, unless a geometry is stated.
        counts_from_one: whether its server calls the top left pixel (1, 1).
        protocols: the benchmarks that detmap recognises by files of this format.
    """

    name: str
    suffix: str | None = None
    shapes: tuple[str, ...] = ()
    shapes_on_request: tuple[str, ...] = ()
    flags: int = 0
    has_areas: bool = False
    has_attributes: bool = False
    attributes_can_flag: bool = False
    attributes_can_turn: bool = False
    has_sigmas: bool = False
    has_ids: bool = False
    has_detections: bool = True
    has_class_files: bool = False
    prefers_rotated: bool = False
    counts_from_one: bool = False
    protocols: tuple[str, ...] = ("coco",)

    def for_geometry(self, stated: str | None) -> "Target":
        """Return the form of the format that holds the stated geometry, if it has one of its own."""
        if stated in self.shapes_on_request:
            return self.replace(shapes=(stated,))
        return self

    def load(self) -> Writer:
        """Import the format's module."""
        return cast(Writer, import_module(f"detmap.writers.{self.name}"))


_TABLE = Target(
    name="csv",
    suffix="csv",
    shapes=("obb",),
    flags=CROWD | DIFFICULT,
    has_areas=True,
    has_ids=True,
    has_attributes=True,
)

TARGETS = {
    target.name: target
    for target in (
        _TABLE.replace(
            name="coco",
            suffix="json",
            shapes=("segm", "keypoints", "obb"),
            protocols=("coco", "lvis"),
            attributes_can_turn=True,
        ),
        _TABLE,
        _TABLE.replace(name="parquet", suffix="parquet"),
        Target(name="yolo", shapes=("obb",), shapes_on_request=("segm", "keypoints"), has_sigmas=True),
        Target(
            name="voc",
            flags=DIFFICULT,
            has_class_files=True,
            counts_from_one=True,
            has_attributes=True,
            attributes_can_flag=True,
            attributes_can_turn=True,
        ),
        Target(
            name="dota",
            shapes=("obb",),
            flags=DIFFICULT,
            has_class_files=True,
            prefers_rotated=True,
            protocols=("dota",),
        ),
        Target(
            name="cvat",
            suffix="xml",
            flags=CROWD | DIFFICULT,
            has_detections=False,
            has_attributes=True,
            attributes_can_flag=True,
        ),
    )
}


def choose_target(path: str, name: str | None) -> Target:
    """Find the format that is named, or else the one that the path's extension stands for."""
    if name is not None:
        if name not in TARGETS:
            raise InputError(f"--to: {quote(name)} is no format that detmap writes. {suggestion(str(name), TARGETS)}")
        return TARGETS[name]
    for target in TARGETS.values():
        if target.suffix == suffix_of(path):
            return target
    raise InputError(f"{path}: its extension does not tell the format. State --to with one of {', '.join(TARGETS)}.")
