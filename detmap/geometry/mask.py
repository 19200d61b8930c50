"""Masks: polygons and RLE, with pycocotools' pixels."""

from typing import NamedTuple

import numpy as np

from detmap import limits, parallel
from detmap.arrays import Bools, Floats, Ints, offsets
from detmap.data import Rows, Side
from detmap.data.masks import Masks
from detmap.geometry.box import BOXES_MEET, Box, share_of
from detmap.kernels import masks as kernel

EDGES_AT_ONCE = 200_000  # keeps decoded masks in the cache


class Decoded(NamedTuple):
    edges: Ints
    bounds: Ints
    areas: Floats


class Mask(Box):
    def measure(self, rows: Side) -> Side:
        masks = _framed(rows)
        boxes, areas, room = np.empty((len(rows), 4)), np.full(len(rows), np.nan), np.empty(len(rows), np.int64)

        def survey(task: tuple[int, int]) -> int:
            part = slice(*task)
            corrupt: int = kernel.survey(*masks.take(part)[:7], boxes[part], areas[part], room[part])
            return task[0] + corrupt if corrupt >= 0 else -1

        tasks = parallel.split(np.arange(len(rows) + 1), 5000)
        corrupt = np.isin(np.arange(len(rows)), parallel.thread_map(survey, tasks))
        rows.refuse(corrupt, "the RLE is corrupt: its counts do not fill the mask's size. Encode the mask again.")
        rows.refuse(room > limits.MASK_RUNS, f"the mask has more than the limit of {limits.MASK_RUNS:,} edges.")
        masks = masks._replace(room=room)

        if rows.areas is not None:
            areas = np.where(np.isnan(rows.areas), areas, rows.areas)
        unknown = np.flatnonzero(np.isnan(areas))
        parts = [unknown[slice(*task)] for task in parallel.split(offsets(room[unknown]), EDGES_AT_ONCE)]
        areas[unknown] = np.concatenate(parallel.thread_map(lambda part: _decode(masks, part).areas, parts))
        boxes[masks.polygon == 1] += [-0.5, -0.5, 0.5, 0.5]  # a pixel may reach just past the outline
        return rows.but(masks=masks, boxes=boxes, box_format="xyxy", areas=areas)

    def floor(self, threshold: float) -> float:
        return min(threshold, BOXES_MEET)

    def overlaps(
        self, truth: Rows, found: Rows, pairs: tuple[Ints, Ints], over_found: Bools, of_boxes: Floats
    ) -> Floats:
        assert truth.masks and found.masks and truth.masks.room is not None and found.masks.room is not None
        result = np.empty(len(of_boxes))
        cost = offsets(truth.masks.room[pairs[0]] + found.masks.room[pairs[1]])
        for task in parallel.split(cost, EDGES_AT_ONCE):
            part = slice(*task)
            (objects, which_object), (detections, which) = (np.unique(p[part], return_inverse=True) for p in pairs)
            first, second = _decode(truth.masks, objects), _decode(found.masks, detections)
            kernel.intersect(*first[:2], which_object, *second[:2], which, shared := np.empty(len(which)))
            result[part] = share_of(shared, first.areas[which_object], second.areas[which], over_found[part])
        return result


def _framed(rows: Rows) -> Masks:
    """The masks with their image's size given to polygons, and required of RLE."""
    assert rows.masks
    masks, frame = rows.masks, rows.images.sizes[rows.image]
    polygon = masks.polygon == 1
    fix = "Give the image's width and height, or name the image folder with --images."
    rows.refuse(polygon & np.isnan(frame[:, 0]), f"a polygon needs the size of its image, which is unknown. {fix}")
    too_large = polygon & ~((frame[:, 0] * frame[:, 1] <= limits.MASK_PIXELS) & (frame.min(axis=1, initial=1) >= 1))
    rows.refuse(too_large, f"an image with masks must have from 1 to {limits.MASK_PIXELS:,} pixels.")
    unequal = ~polygon & ((masks.size[:, 0] != frame[:, 0]) | (masks.size[:, 1] != frame[:, 1]))
    if unequal.any():
        (width, height), (wanted_width, wanted_height) = masks.size[unequal.argmax()], frame[unequal.argmax()]
        sizes = f"{width} wide and {height} high, but its image or another mask there is {wanted_width:.0f} by"
        rows.refuse(unequal, f"the mask's size is {sizes} {wanted_height:.0f}. Resize masks to the original image.")
    if masks.normalized and np.abs(masks.points).max(initial=0) * frame.max(initial=0) > limits.POLYGON_COORDINATE:
        rows.refuse(polygon, "a polygon lies far outside its image. Write its points as shares of the image's size.")
    return masks._replace(size=frame.astype(np.int32))


def _decode(masks: Masks, rows: Ints) -> Decoded:
    assert masks.room is not None
    room = masks.room[rows]
    decoded = Decoded(np.empty(room.sum() + 1, np.uint32), np.empty(len(rows) + 1, np.int64), np.empty(len(rows)))
    kernel.decode(*masks.take(rows)[:7], int(room.max(initial=0)), *decoded)
    return decoded
