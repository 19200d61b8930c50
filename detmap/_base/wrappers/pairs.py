"""Find which detections take part, and which objects each of them overlaps."""

from typing import Self

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.grouping import Groups
from detmap._base.kernels import pairs as kernel
from detmap._base.records import Record
from detmap._base.wrappers.checks import ANY_LENGTH, FLAT, check

PAIRS_A_DETECTION = 2  # a first guess, which few searches exceed

_NO_AREAS = np.empty(0)


class Boxes(Record, frozen=True, kw_only=True):
    """Holds the N boxes of one side.

    Attributes:
        image, label: (N,) int32.
        boxes: (N, 4) as xywh or xyxy.
    """

    image: Ints
    label: Ints
    boxes: Floats
    is_xywh: bool


class ClassStatus(Record, frozen=True, kw_only=True):
    """Holds what a federated benchmark knows of each image's classes. Both columns are empty for other benchmarks.

    Attributes:
        bounds: (images + 1,) int64, where each image's entries start.
        entries: (E, 2) int32, a class and its VERIFIED and NOT_EXHAUSTIVE bits.
    """

    bounds: Ints
    entries: Ints


class RankRules(Record, frozen=True, kw_only=True):
    """Says which detections take part, and how they are filed for sorting.

    Attributes:
        drops: NOTHING, NO_AREA or NO_EXTENT.
        cap_scope: IN_IMAGE_AND_CLASS, IN_IMAGE or IN_CLASS.
        area_ranges: (A, 2) the lowest and highest area of each.
        score_cuts: the scores that cut each class into bands.
    """

    n_classes: int
    drops: int
    cap: int
    cap_scope: int
    class_status: ClassStatus
    area_ranges: Floats
    score_cuts: Floats


class Ranks(Record, frozen=True, kw_only=True):
    """Holds the int32 columns that `rank_detections` fills for N detections, a few images at a time.

    Attributes:
        rank: (N,) what a cap is compared with, or OVER_CAP or DROPPED. Under a cap per class, the caller fills it.
        contender: (N,) ``~ignored_ranges``: those have a bit for each area range that ignores it if it is unmatched.
        sort_bucket: (N,) in the order by image, ``class * bands + band``; one past the last if it takes no part.
    """

    rank: Ints
    contender: Ints
    sort_bucket: Ints

    @classmethod
    def allocate(cls, n_detections: int) -> Self:
        """Return columns that are yet to be filled."""
        return cls(
            rank=np.empty(n_detections, np.int32),
            contender=np.empty(n_detections, np.int32),
            sort_bucket=np.empty(n_detections, np.int32),
        )


def rank_detections(
    *,
    images: tuple[int, int],
    detections: Boxes,
    by_image: Groups,
    scores: Floats,
    areas: Floats | None,
    rules: RankRules,
    out: Ranks,
) -> tuple[Ints, bool]:
    """Rank the detections of a range of images. Return those that take part, and whether any box is inverted.

    `by_image` has each image's detections by falling score. Without `areas`, a detection has the area of its box.
    """
    n_detections = _checked_count(detections)
    check(np.int32, (n_detections,), rows=by_image.rows, rank=out.rank)
    check(np.int32, (n_detections,), contender=out.contender, sort_bucket=out.sort_bucket)
    check(np.float64, (n_detections,), scores=scores)
    if areas is not None:
        check(np.float64, (n_detections,), areas=areas)
    check(np.int64, FLAT, bounds=by_image.bounds, status_bounds=rules.class_status.bounds)
    check(np.int32, (ANY_LENGTH, 2), status_entries=rules.class_status.entries)
    check(np.float64, (ANY_LENGTH, 2), area_ranges=rules.area_ranges)
    check(np.float64, FLAT, score_cuts=rules.score_cuts)

    first, last = images
    kept = np.empty(by_image.bounds[last] - by_image.bounds[first], np.int32)
    n_kept, inverted = kernel.rank_detections(
        first=first,
        last=last,
        bounds=by_image.bounds,
        rows=by_image.rows,
        label=detections.label,
        scores=scores,
        areas=_NO_AREAS if areas is None else areas,
        boxes=detections.boxes,
        is_xywh=detections.is_xywh,
        drops=rules.drops,
        status_bounds=rules.class_status.bounds,
        status_entries=rules.class_status.entries,
        n_classes=rules.n_classes,
        area_ranges=rules.area_ranges,
        cap=rules.cap,
        cap_scope=rules.cap_scope,
        score_cuts=rules.score_cuts,
        rank=out.rank,
        contender=out.contender,
        sort_bucket=out.sort_bucket,
        kept=kept,
    )
    return kept[:n_kept], bool(inverted)


def find_pairs(
    *,
    rows: Ints,
    detections: Boxes,
    truth: Boxes,
    truth_by_image: Groups,
    traits: Ints,
    n_classes: int,
    extra_pixel: bool,
    floor: float,
    limit: int,
) -> tuple[Ints, Ints, Floats] | None:
    """Return the detection, object and box overlap of each pair that reaches `floor`, or None for over `limit` pairs.

    Args:
        rows: int32, the detections to pair, by rising image.
        truth_by_image: each image's objects, by their left edges.
        traits: (G,) uint8, each object's bits.
        n_classes: 0 pairs a detection with objects of any class.
    """
    _checked_count(detections)
    n_objects = _checked_count(truth)
    check(np.int32, FLAT, rows=rows)
    check(np.int32, (n_objects,), truth_rows=truth_by_image.rows)
    check(np.int64, FLAT, truth_bounds=truth_by_image.bounds)
    check(np.uint8, (n_objects,), traits=traits)

    most_objects = 0
    if len(rows):
        bounds = truth_by_image.bounds[detections.image[rows[0]] : detections.image[rows[-1]] + 2]
        most_objects = int(np.diff(bounds).max(initial=0))
    capacity = PAIRS_A_DETECTION * len(rows)
    while True:
        n_entries = capacity + 1  # the last is scratch space
        pair_detection = np.empty(n_entries, np.int32)
        pair_object = np.empty(n_entries, np.int32)
        overlaps = np.empty(n_entries)
        n_pairs, _ = kernel.find_pairs(
            rows=rows,
            image=detections.image,
            label=detections.label,
            boxes=detections.boxes,
            is_xywh=detections.is_xywh,
            truth_bounds=truth_by_image.bounds,
            truth_rows=truth_by_image.rows,
            truth_label=truth.label,
            truth_boxes=truth.boxes,
            truth_is_xywh=truth.is_xywh,
            traits=traits,
            most_objects=most_objects,
            n_classes=n_classes,
            extra_pixel=float(extra_pixel),
            floor=floor,
            limit=limit,
            pair_detection=pair_detection,
            pair_object=pair_object,
            overlaps=overlaps,
        )
        if n_pairs > limit:
            return None
        if n_pairs <= capacity:
            return pair_detection[:n_pairs], pair_object[:n_pairs], overlaps[:n_pairs]
        capacity = n_pairs


def _checked_count(side: Boxes) -> int:
    """Check the columns of one side, and return its number of rows."""
    n_rows = len(side.image)
    check(np.int32, (n_rows,), image=side.image, label=side.label)
    check(np.float64, (n_rows, 4), boxes=side.boxes)
    return n_rows
