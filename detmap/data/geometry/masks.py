"""The overlap of masks, with the same pixels as pycocotools draws."""

from typing import ClassVar, Self

import numpy as np

from detmap._base import limits, parallel
from detmap._base.arrays import Floats, Ints, offsets, spans
from detmap._base.wrappers.masks import EDGES_AT_ONCE, Decoded, compare, decode, survey
from detmap.data.boxes import iou_from_areas, shared_area
from detmap.data.geometry.base import Candidates, Geometry, fill_areas
from detmap.data.masks import CORRUPT, Masks, to_single
from detmap.data.rows import Rows, Side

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
        return decode(self.take(rows))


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
        object_boxes = truth.boxes.take(candidates.object, axis=0)
        detection_boxes = detections.boxes.take(candidates.detection, axis=0)
        pixels = compare(
            truth.required_shapes(MeasuredMasks),
            detections.required_shapes(MeasuredMasks),
            object_rows=candidates.object,
            detection_rows=candidates.detection,
            over_detection=candidates.over_detection,
            shared_by_boxes=shared_area(object_boxes, detection_boxes),
            floor=floor,
        )
        return iou_from_areas(pixels.shared, pixels.object, pixels.detection, over_second=candidates.over_detection)


def in_parts(items: Ints, n_edges: Ints) -> list[Ints]:
    """Cut masks or pairs into parts that can be decoded at once."""
    return [items[start:end] for start, end in parallel.split(offsets(n_edges), EDGES_AT_ONCE)]


def _count_pixels(masks: MeasuredMasks, rows: Ints) -> Floats:
    """Draw some masks, on all cores, and return their areas."""
    parts = in_parts(rows, masks.capacity[rows])
    return np.concatenate(parallel.thread_map(lambda part: masks.decode(part).areas, parts))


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
