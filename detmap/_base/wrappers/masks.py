"""Measure, decode and intersect masks."""

from typing import Protocol

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Array, Bools, Floats, Ints, distinct
from detmap._base.kernels import masks as kernel
from detmap._base.records import Record
from detmap._base.wrappers.checks import FLAT, check

MASKS_A_TASK = 5000  # a few milliseconds of work, which pays for a thread
EDGES_AT_ONCE = 200_000  # keeps decoded masks in the processor's cache


class Encoded(Protocol):
    """Describes N masks as they came, each compressed RLE or polygons."""

    @property
    def span(self) -> Ints:
        """(N, 2) int64: each mask's range in `text`, or for polygons in `part_starts`."""

    @property
    def size(self) -> Ints:
        """(N, 2) int32: the width and height of each mask's image."""

    @property
    def polygon(self) -> Ints:
        """(N,) uint8: 1 for polygons, 0 for RLE."""

    @property
    def text(self) -> Ints:
        """The letters of every RLE, end to end, as uint8."""

    @property
    def points(self) -> Array:
        """The x, y, x, y, ... of every polygon, end to end, as float32 pixels."""

    @property
    def part_starts(self) -> Ints:
        """The start of each polygon in `points`, and the end of the last, as int64."""


class Measured(Encoded, Protocol):
    """Describes N masks that `survey` has passed."""

    @property
    def capacity(self) -> Ints:
        """(N,) int32: the most edges that each mask can have."""

    @property
    def areas(self) -> Floats:
        """(N,) each mask's pixels, or NaN for polygons that have not been drawn."""


class Survey(Record, frozen=True, kw_only=True):
    """Holds what can be known of N masks without drawing their polygons.

    Attributes:
        boxes: (N, 4) the xyxy box around an RLE's pixels, or around a polygon's points.
        areas: (N,) an RLE's pixels, and NaN for polygons.
        capacity: (N,) int32, the most edges that each mask can have.
        corrupt: (N,) marks a corrupt RLE. A task stops at its first, so if any is marked, the rest means nothing.
    """

    boxes: Floats
    areas: Floats
    capacity: Ints
    corrupt: Bools


class Decoded(Record, frozen=True, kw_only=True):
    """Holds N masks as their *edges*: the rising pixel numbers, down each column in turn, where they turn on and off.

    Attributes:
        edges: uint32, those of all masks end to end, and at least one spare place.
        bounds: (N + 1,) where each mask's edges start.
        areas: (N,) in pixels.
    """

    edges: Ints
    bounds: Ints
    areas: Floats


class PairPixels(Record, frozen=True, kw_only=True):
    """Holds the pixels of P pairs of masks.

    Attributes:
        shared: (P,) those in both masks, and 0 for a pair that was passed over.
        object, detection: (P,) those of each mask. They may be NaN for such a pair.
    """

    shared: Floats
    object: Floats
    detection: Floats


def survey(masks: Encoded) -> Survey:
    """Find each mask's box and capacity, and each RLE's area, on all cores."""
    n_masks = _checked_count(masks)
    boxes = np.empty((n_masks, 4))
    areas = np.full(n_masks, np.nan)
    capacity = np.empty(n_masks, np.int32)
    corrupt = np.zeros(n_masks, np.bool_)

    def survey_from(start: int) -> None:
        part = slice(start, start + MASKS_A_TASK)
        corrupt_row = kernel.survey(
            span=masks.span[part],
            size=masks.size[part],
            polygon=masks.polygon[part],
            text=masks.text,
            points=masks.points,
            part_starts=masks.part_starts,
            boxes=boxes[part],
            areas=areas[part],
            capacity=capacity[part],
        )
        if corrupt_row >= 0:
            corrupt[start + corrupt_row] = True

    parallel.thread_map(survey_from, range(0, n_masks, MASKS_A_TASK))
    return Survey(boxes=boxes, areas=areas, capacity=capacity, corrupt=corrupt)


def decode(masks: Measured) -> Decoded:
    """Find the edges of some masks."""
    n_masks = _checked_count(masks)
    capacity = masks.capacity
    check(np.int32, (n_masks,), capacity=capacity)
    edges = np.empty(capacity.sum(dtype=np.int64) + 1, np.uint32)
    bounds = np.empty(n_masks + 1, np.int64)
    areas = np.empty(n_masks)
    kernel.decode(
        span=masks.span,
        size=masks.size,
        polygon=masks.polygon,
        text=masks.text,
        points=masks.points,
        part_starts=masks.part_starts,
        most_capacity=int(capacity.max(initial=0)),
        edges=edges,
        bounds=bounds,
        areas=areas,
    )
    return Decoded(edges=edges, bounds=bounds, areas=areas)


def intersect(first: Decoded, second: Decoded, *, first_rows: Ints, second_rows: Ints) -> Floats:
    """Count the pixels that each pair shares: mask ``first_rows[i]`` of one set and ``second_rows[i]`` of the other."""
    n_pairs = len(first_rows)
    check(np.int64, (n_pairs,), first_rows=first_rows, second_rows=second_rows)
    shared = np.empty(n_pairs)
    kernel.intersect(
        first_edges=first.edges,
        first_bounds=first.bounds,
        first_rows=first_rows,
        second_edges=second.edges,
        second_bounds=second.bounds,
        second_rows=second_rows,
        shared=shared,
    )
    return shared


def compare(
    objects: Measured,
    detections: Measured,
    *,
    object_rows: Ints,
    detection_rows: Ints,
    over_detection: Bools,
    shared_by_boxes: Floats,
    floor: float,
) -> PairPixels:
    """Count the pixels of each pair of masks, and pass over those whose overlap cannot reach `floor`.

    Args:
        object_rows, detection_rows: (P,) int32, the masks of each pair.
        over_detection: (P,) whether the overlap is a share of the detection's area, not of the union.
        shared_by_boxes: (P,) the area that the boxes around the masks share.
    """
    n_pairs = len(object_rows)
    check(np.int32, (_checked_count(objects),), object_capacity=objects.capacity)
    check(np.int32, (_checked_count(detections),), detection_capacity=detections.capacity)
    check(np.int32, (n_pairs,), object_rows=object_rows, detection_rows=detection_rows)
    check(np.bool_, (n_pairs,), over_detection=over_detection)
    check(np.float64, (n_pairs,), shared_by_boxes=shared_by_boxes)
    capacity = np.maximum(objects.capacity.take(object_rows), detections.capacity.take(detection_rows))
    paired_objects = distinct(object_rows)
    object_of_pair = np.searchsorted(paired_objects, object_rows).astype(np.int64, copy=False)
    object_areas = objects.areas.take(paired_objects)
    detection_areas = detections.areas.take(detection_rows)
    shared = np.zeros(n_pairs)
    kernel.compare(
        object_span=objects.span,
        object_size=objects.size,
        object_polygon=objects.polygon,
        object_text=objects.text,
        object_points=objects.points,
        object_part_starts=objects.part_starts,
        detection_span=detections.span,
        detection_size=detections.size,
        detection_polygon=detections.polygon,
        detection_text=detections.text,
        detection_points=detections.points,
        detection_part_starts=detections.part_starts,
        most_capacity=int(capacity.max(initial=0)),
        object_rows=paired_objects,
        objects=object_of_pair,
        detections=detection_rows,
        over_detection=over_detection.view(np.uint8),
        shared_by_boxes=shared_by_boxes,
        floor=floor,
        kept_edges=EDGES_AT_ONCE,
        object_areas=object_areas,
        detection_areas=detection_areas,
        shared=shared,
    )
    return PairPixels(shared=shared, object=object_areas.take(object_of_pair), detection=detection_areas)


def _checked_count(masks: Encoded) -> int:
    """Check the columns of some masks, and return their number."""
    n_masks = len(masks.span)
    check(np.int64, (n_masks, 2), span=masks.span)
    check(np.int32, (n_masks, 2), size=masks.size)
    check(np.uint8, (n_masks,), polygon=masks.polygon)
    check(np.uint8, FLAT, text=masks.text)
    check(np.float32, FLAT, points=masks.points)
    check(np.int64, FLAT, part_starts=masks.part_starts)
    return n_masks
