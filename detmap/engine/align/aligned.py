"""Take two inputs, step by step, to the aligned sides that are scored."""

from typing import Self

import numpy as np

from detmap._base.records import Record
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.geometry import Geometry
from detmap.engine.align import subsets, units
from detmap.engine.align.box_formats import infer_box_format
from detmap.engine.align.classes import Numbering, join_classes, merge_spellings
from detmap.engine.align.image_sizes import depends_on_sizes, with_measured_sizes
from detmap.engine.align.images import join_images
from detmap.engine.align.inputs import Inputs, describe_inputs
from detmap.engine.align.map_checks import check_drops_reach_both
from detmap.engine.align.mapping import map_classes, with_maps_shown
from detmap.engine.align.numbering import counted_as_its_names, infer_numbering
from detmap.engine.align.scores import with_confident_objects, without_ranking
from detmap.engine.geometry import geometry_of
from detmap.errors import InputError, Notice
from detmap.settings.options import JoinOptions
from detmap.settings.protocols import Protocol
from detmap.settings.signature import brief

_AREA_ROUNDING = 1e-6  # of the largest area: shapes of one size differ by less
_MORE_THAN_A_PIXEL = 2  # square pixels, with room for rounding


class Joined(Record, frozen=True, kw_only=True):
    """Holds both sides over one image table, with their own class tables and their numbers as they came.

    Attributes:
        numbering: how the detections' class ids become the ground truth's.
        inputs: what each side was read as.
    """

    truth: TruthRows
    detections: DetectionRows
    numbering: Numbering
    inputs: Inputs


class Aligned(Record, frozen=True, kw_only=True):
    """Holds both sides over the same image and class tables, as xyxy or xywh in one unit.

    Attributes:
        protocol: the rules, with the subsets and class maps that the signature shows.
        sized: whether that unit is the pixel, so that object sizes mean something.
        joined: the stage before, on which the diagnosis tries its corrections.
        options: how the user had the sides joined.
        unsure: where the objects are a model's confident detections, its other ones.
    """

    truth: TruthRows
    detections: DetectionRows
    protocol: Protocol
    sized: bool
    joined: Joined
    options: JoinOptions
    unsure: TruthRows | None = None

    @classmethod
    def as_given(cls, truth: TruthRows, detections: DetectionRows, protocol: Protocol) -> Self:
        """Wrap sides that share their tables already, and whose shapes are in pixels and measured."""
        numbering = Numbering()
        inputs = describe_inputs(truth, detections, numbering)
        joined = Joined(truth=truth, detections=detections, numbering=numbering, inputs=inputs)
        return cls(
            truth=truth, detections=detections, protocol=protocol, sized=True, joined=joined, options=JoinOptions()
        )

    @property
    def inputs(self) -> Inputs:
        """What each side was read as."""
        return self.joined.inputs

    @property
    def notices(self) -> list[Notice]:
        """What was assumed in reading and joining the sides."""
        return [*self.truth.source.notices, *self.detections.source.notices]


def align(truth: TruthRows, detections: DetectionRows, options: JoinOptions, protocol: Protocol) -> Aligned:
    """Join the sides, keep the images and classes that are to be scored, and measure every shape."""
    _require_objects(truth, "the ground truth has no objects, so no AP is defined. Give labels that have some.")
    joined = join(truth, detections, options, protocol)
    truth = joined.truth
    detections = joined.detections
    protocol = with_maps_shown(protocol, options)

    if options.only_images is not None:
        keep = subsets.chosen_images(detections, options.only_images)
        truth = subsets.on_images(truth, keep)
        detections = subsets.on_images(detections, keep)
        protocol = protocol.replace(only_images=brief(list(map(str, truth.images.keys))) or "none")

    sized = not units.unknown_sizes(truth, detections).any()
    truth, detections = units.to_one_unit(truth, detections, protocol)

    if _classes_must_meet(truth, detections, options, protocol):
        truth, detections = join_classes(truth, detections, joined.numbering)
    if options.only_classes:
        truth, detections = subsets.of_classes(truth, detections, options.only_classes, protocol)
        protocol = protocol.replace(only_classes=tuple(truth.classes.titles()))
    if protocol.class_agnostic:
        truth = subsets.as_one_class(truth)
        detections = subsets.as_one_class(detections)
        detections = detections.replace(source=joined.detections.source)  # notices on its classes no longer matter
    _require_objects(truth, "the chosen images and classes have no objects. Choose more of them.")

    aligned = Aligned(
        truth=_measured_truth(truth, protocol),
        detections=geometry_of(protocol).measure(detections),
        protocol=protocol,
        sized=sized,
        joined=joined,
        options=options,
    )
    if protocol.truth_score is not None:
        aligned = with_confident_objects(aligned, protocol.truth_score)
    if protocol.no_scores:
        aligned = without_ranking(aligned)
    return aligned


def join(truth: TruthRows, detections: DetectionRows, options: JoinOptions, protocol: Protocol) -> Joined:
    """Find out which image is which, what format the boxes are in, and how the classes count."""
    geometry = geometry_of(protocol)
    truth, detections = join_images(geometry.select(truth), geometry.select(detections), options)

    truth, detections = units.infer_units(truth, detections)
    if _needs_image_sizes(truth, geometry) or _needs_image_sizes(detections, geometry):
        truth, detections = with_measured_sizes(truth, detections)
    truth = infer_box_format(truth, checked_later=not detections.source.readings)
    detections = infer_box_format(detections, checked_later=True)

    if protocol.truth_score is not None:
        truth = counted_as_its_names(truth)
    truth = merge_spellings(truth, [detections])
    detections, numbering = infer_numbering(truth, detections, options)
    inputs = describe_inputs(truth, detections, numbering)
    if options.has_class_map:
        if protocol.class_agnostic:
            check_drops_reach_both(truth, detections, numbering, options)
        truth, detections = map_classes(truth, detections, numbering, options)
        numbering = Numbering()
    return Joined(truth=truth, detections=detections, numbering=numbering, inputs=inputs)


def _require_objects(truth: TruthRows, cause: str) -> None:
    """Raise if the ground truth has no objects, and none are to come."""
    if not len(truth) and not truth.source.partial:
        raise InputError(f"{truth.source.name}: {cause}")


def _needs_image_sizes(rows: Rows, geometry: Geometry) -> bool:
    """Tell whether a side cannot be read or scored without the sizes of its images."""
    return geometry.needs_image_sizes or depends_on_sizes(rows)


def _classes_must_meet(truth: TruthRows, detections: DetectionRows, options: JoinOptions, protocol: Protocol) -> bool:
    """Tell whether the classes are to be joined.

    Where all count as one, they need not fit each other. Ids on both sides are still joined, as they order the ties.
    """
    if options.only_classes or not protocol.class_agnostic:
        return True
    return truth.classes.numbered and detections.classes.numbered and not detections.classes.names


def _measured_truth(truth: TruthRows, protocol: Protocol) -> TruthRows:
    """Give each object its box, its area and its flags, and leave out those that the protocol drops."""
    geometry = geometry_of(protocol)
    truth = without_placeholder_areas(truth, geometry)
    truth = geometry.mark_unlabelled(geometry.measure(truth))
    if protocol.drops == "no area":
        truth = truth.take(np.flatnonzero(truth.area_of()))
    return truth


def without_placeholder_areas(truth: TruthRows, geometry: Geometry) -> TruthRows:
    """Drop stated areas, with a notice, if they are one value whatever the shape, or never above one pixel."""
    stated = truth.areas
    if stated is None or not len(stated):
        return truth
    all_alike = (stated == stated[0]).all()
    all_tiny = stated.max() <= 1
    if not (all_alike or all_tiny):
        return truth

    unstated = truth.replace(areas=None)
    own = geometry.measure(unstated).area_of()
    shapes_differ = np.ptp(own) > _AREA_ROUNDING * own.max()
    shapes_are_larger = own.max() > _MORE_THAN_A_PIXEL
    if not ((all_alike and shapes_differ) or (all_tiny and shapes_are_larger)):
        return truth
    value = f"{stated[0]:g}" if all_alike else "at most 1"
    message = f"{truth.source.name}: every area is {value}, whatever the object, so each shape's own area is used."
    return unstated.with_notices(Notice("placeholder-areas", message))
