"""The overlap of masks, with the same pixels as pycocotools draws."""

from typing import ClassVar, Self

import numpy as np

from detmap._base import limits, parallel
from detmap._base.arrays import Bools, Floats, Ints, distinct, offsets, spans
from detmap._base.records import Record
from detmap._base.wrappers.masks import Decoded, decode, intersect, survey
from detmap.data.boxes import iou_from_areas, shared_area
from detmap.data.geometry.base import ROUNDING_MARGIN, Candidates, Geometry, fill_areas
from detmap.data.masks import CORRUPT, Masks, to_single
from detmap.data.rows import Rows, Side

EDGES_AT_ONCE = 500_000  # keeps decoded masks in the processor's cache
PIXEL_OVERHANG = 0.75  # how far a drawn pixel can reach past the outline of its polygon


class MeasuredMasks(Masks, frozen=True, kw_only=True):
    """N masks in pixels that are known to be sound.

    Attributes:
        capacity: (N,) the most edges that each can have once it is decoded.
        areas: (N,) the number of its pixels; NaN for polygons that there was no need to draw.
    """

    capacity: Ints
    areas: Floats

    def take(self, rows: Ints) -> Self:
        """Return the masks of some rows."""
        return super().take(rows).replace(capacity=self.capacity[rows], areas=self.areas[rows])

    def decode(self, rows: Ints) -> Decoded:
        """Find the edges of some masks."""
        chosen = self.take(rows)
        return decode(chosen, capacity=chosen.capacity)


class PairedMasks(Record, frozen=True, kw_only=True):
    """The N masks on one side of P pairs.

    Attributes:
        decoded: their edges and areas.
        size: (N, 2) the width and height of their images.
        of_pair: (P,) each pair's mask.
    """

    decoded: Decoded
    size: Ints
    of_pair: Ints

    @property
    def areas(self) -> Floats:
        """(P,) the pixels of each pair's mask."""
        return self.decoded.areas[self.of_pair]

    def take(self, pairs: Ints) -> Self:
        """Return the masks of some of the pairs."""
        return self.replace(of_pair=self.of_pair[pairs])


class _Bound(Record, frozen=True, kw_only=True):
    """What limits the overlap of P pairs of masks before they are decoded.

    Attributes:
        shared_by_boxes: (P,) the area that their boxes share.
        detection_areas: (P,) the pixels of each detection, or NaN if they have not been counted.
        over_detection: (P,) whether the overlap is a share of the detection's area.
    """

    shared_by_boxes: Floats
    detection_areas: Floats
    over_detection: Bools

    def may_reach(self, floor: float, *, pairs: Ints | slice, object_areas: Floats) -> Ints:
        """Return the positions among some pairs of those that can reach `floor`. An object's area may be NaN."""
        detection_areas = self.detection_areas[pairs]
        shared = np.fmin(self.shared_by_boxes[pairs], np.fmin(object_areas, detection_areas))

        # An unknown area is at least what is shared.
        object_areas = np.fmax(object_areas, shared)
        detection_areas = np.fmax(detection_areas, shared)
        at_most = iou_from_areas(shared, object_areas, detection_areas, over_second=self.over_detection[pairs])
        return np.flatnonzero(at_most * ROUNDING_MARGIN >= floor)


class MaskGeometry(Geometry):
    """Mask IoU."""

    name = Masks.geometry_name
    aliases: ClassVar[tuple[str, ...]] = ("mask", "masks", "seg", "segment", "segmentation")
    noun = "masks"
    metric_mark = r"\(m\)$|^(segm?|mask)[_./]"
    shapes_type = Masks
    caller_key = "masks"
    needs_image_sizes = True
    also_readable_as = ("obb",)  # an outline of four points is a rotated box too

    def is_held_by(self, rows: Rows) -> bool:
        """Tell whether the rows have masks. Several that are all empty are only a format's placeholders."""
        masks = rows.shapes_of(Masks)
        if masks is None:
            return False
        return len(rows) < 2 or len(masks.text) > 0 or len(masks.points) > 0

    def measure(self, rows: Side) -> Side:
        """Return the rows with a box around each mask, and with its pixels counted where no area is stated."""
        masks = _on_their_images(rows)
        surveyed = survey(masks)
        rows.refuse(surveyed.corrupt, CORRUPT)
        too_ragged = surveyed.capacity > limits.MASK_RUNS
        rows.refuse(too_ragged, f"the mask has more than the limit of {limits.MASK_RUNS:,} edges.")
        measured = MeasuredMasks(
            span=masks.span,
            size=masks.size,
            polygon=masks.polygon,
            text=masks.text,
            points=masks.points,
            part_starts=masks.part_starts,
            capacity=surveyed.capacity,
            areas=surveyed.areas,
        )

        lacks_area = np.isnan(measured.areas)
        if rows.areas is not None:
            lacks_area &= np.isnan(rows.areas)
        measured.areas[lacks_area] = _count_pixels(measured, np.flatnonzero(lacks_area))

        boxes = surveyed.boxes
        boxes[masks.are_polygons] += [-PIXEL_OVERHANG, -PIXEL_OVERHANG, PIXEL_OVERHANG, PIXEL_OVERHANG]
        rows = rows.with_shapes(measured).replace(boxes=boxes, box_format="xyxy")
        return fill_areas(rows, measured.areas)

    def overlap(self, truth: Rows, detections: Rows, candidates: Candidates, floor: float) -> Floats:
        """Compute (P,) the IoU of each pair. It is 0 for one that cannot reach `floor`, which is not decoded."""
        true_masks = truth.required_shapes(MeasuredMasks)
        detected_masks = detections.required_shapes(MeasuredMasks)
        object_boxes = truth.boxes.take(candidates.object, axis=0)
        detection_boxes = detections.boxes.take(candidates.detection, axis=0)
        bound = _Bound(
            shared_by_boxes=shared_area(object_boxes, detection_boxes),
            detection_areas=detected_masks.areas.take(candidates.detection),
            over_detection=candidates.over_detection,
        )
        hopeful = bound.may_reach(floor, pairs=slice(None), object_areas=true_masks.areas.take(candidates.object))
        n_edges = true_masks.capacity.take(candidates.object[hopeful])
        n_edges += detected_masks.capacity.take(candidates.detection[hopeful])

        overlap = np.zeros(len(candidates.object))
        for part in _in_parts(hopeful, n_edges):
            objects = _paired(true_masks, candidates.object[part])
            # Once polygons are drawn their areas are known, which rules out more pairs.
            kept = bound.may_reach(floor, pairs=part, object_areas=objects.areas)
            pairs = part[kept]
            detected = _paired(detected_masks, candidates.detection[pairs])
            overlap[pairs] = self._exact_overlap(objects.take(kept), detected, candidates.over_detection[pairs], floor)
        return overlap

    def _exact_overlap(self, objects: PairedMasks, detections: PairedMasks, crowds: Bools, floor: float) -> Floats:
        """Compute (P,) the overlap of decoded pairs. Where `crowds` is set, it is a share of the detection."""
        return iou_from_areas(shared_pixels(objects, detections), objects.areas, detections.areas, over_second=crowds)


def _in_parts(items: Ints, n_edges: Ints) -> list[Ints]:
    """Cut masks or pairs into parts that can be decoded at once."""
    return [items[start:end] for start, end in parallel.split(offsets(n_edges), EDGES_AT_ONCE)]


def _count_pixels(masks: MeasuredMasks, rows: Ints) -> Floats:
    """Draw some masks, on all cores, and return their areas."""
    parts = _in_parts(rows, masks.capacity[rows])
    return np.concatenate(parallel.thread_map(lambda part: masks.decode(part).areas, parts))


def _paired(masks: MeasuredMasks, row_of_pair: Ints) -> PairedMasks:
    """Decode one side of some pairs, each mask once."""
    rows = distinct(row_of_pair)
    return PairedMasks(
        decoded=masks.decode(rows), size=masks.size.take(rows, axis=0), of_pair=rows.searchsorted(row_of_pair)
    )


def shared_pixels(objects: PairedMasks, detections: PairedMasks) -> Floats:
    """Count (P,) the pixels that the two masks of each pair have in common."""
    return intersect(objects.decoded, detections.decoded, first_rows=objects.of_pair, second_rows=detections.of_pair)


def _on_their_images(rows: Rows) -> Masks:
    """Return the masks in pixels, with their image's size given to polygons and required of RLE."""
    masks = rows.required_shapes(Masks)
    image_sizes = _drawable_sizes(rows, masks)
    _check_stated_sizes(rows, masks, image_sizes)
    if masks.normalized:
        masks = _scale_polygons(rows, masks, image_sizes)
    if masks.are_polygons.any():
        masks = masks.replace(size=image_sizes)
    return masks


def _drawable_sizes(rows: Rows, masks: Masks) -> Ints:
    """Return (N, 2) the size of each row's image, or zeros if no mask can have it. Raise if a polygon needs that."""
    sizes = rows.images.sizes
    is_unknown = np.isnan(sizes[:, 0])
    rows.refuse(
        masks.are_polygons & is_unknown[rows.image],
        "a polygon needs the size of its image, which is unknown. "
        "Give the image's width and height, or name the image folder with --images.",
    )
    is_drawable = (sizes.prod(axis=1) <= limits.MASK_PIXELS) & (sizes.min(axis=1, initial=1) >= 1)
    rows.refuse(
        masks.are_polygons & ~is_drawable[rows.image],
        f"an image with masks must have from 1 to {limits.MASK_PIXELS:,} pixels.",
    )
    return np.where(is_drawable[:, None], sizes, 0).astype(np.int32).take(rows.image, axis=0)


def _check_stated_sizes(rows: Rows, masks: Masks, image_sizes: Ints) -> None:
    """Raise if an RLE has another size than its image."""
    differs = (masks.size[:, 0] != image_sizes[:, 0]) | (masks.size[:, 1] != image_sizes[:, 1])
    differs &= ~masks.are_polygons
    if not differs.any():
        return
    first = differs.argmax()
    width, height = masks.size[first]
    image_width, image_height = rows.images.sizes[rows.image[first]]
    rows.refuse(
        differs,
        f"the mask's size is {width} wide and {height} high, but its image or another mask there is "
        f"{image_width:.0f} by {image_height:.0f}. Resize masks to the original image.",
    )


def _scale_polygons(rows: Rows, masks: Masks, image_sizes: Ints) -> Masks:
    """Bring normalized polygons to pixels. Points that no row uses become 0."""
    first_point, end_point = masks.part_starts[masks.span.T] // 2
    n_points = end_point - first_point
    used = spans(first_point, n_points)
    shares = masks.points.reshape(-1, 2)
    points = np.zeros(shares.shape)
    points[used] = shares[used] * np.repeat(image_sizes, n_points, axis=0)
    if np.abs(points).max(initial=0) > limits.POLYGON_COORDINATE:
        cause = "a polygon lies far outside its image. Write its points as shares of the image's size."
        rows.refuse(masks.are_polygons, cause)
    return masks.replace(points=to_single(points.ravel()))
