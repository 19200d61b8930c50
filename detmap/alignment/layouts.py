"""The layout of text files that state none, settled by geometry; and boxes brought to one unit."""

from typing import Any

import numpy as np

from detmap.arrays import Floats
from detmap.data import Detections, GroundTruth, Reading, Rows, Side
from detmap.data import boxes as layouts
from detmap.errors import InputError, Notice, count
from detmap.protocols import Protocol

_SAMPLE = 5000
_TOO_MANY_FOR_CHANCE = 30


class UnclearLayout(InputError):
    """The numbers fit several layouts, or none."""


def impossible_share(boxes: Floats, layout: str, sizes: Floats) -> float:
    """The share of boxes that are inverted, or reach clearly outside their image, whose size may be unknown."""
    corners = layouts.to_xyxy(boxes, layout)
    frame = np.ones_like(sizes) if layouts.is_normalized(layout) else sizes
    extent = corners[:, 2:] - corners[:, :2]
    slack = np.fmax(0.1 * np.fmin(extent, frame), 0.01 * frame)
    return float(((extent < 0) | (corners[:, :2] < -slack) | (corners[:, 2:] > frame + slack)).any(axis=1).mean())


def settle(rows: Side, *, checked_later: bool = False) -> Side:
    """Choose the one reading that geometry leaves, or raise.

    With `checked_later`, the other side's layout is certain, so a rare layout mistaken for the usual one would show.
    """
    if not (readings := list(rows.source.readings)) or not len(rows):
        return rows.but(source=rows.source._replace(readings=()))
    sample = slice(None, None, len(rows) // _SAMPLE + 1)
    sizes = rows.images.sizes[rows.image[sample]]
    scored = [(reading, impossible_share(reading.boxes[sample], reading.box_format, sizes)) for reading in readings]
    least, yolo = min(share for _, share in scored), rows.source.format == "yolo"
    left = [reading for reading, share in scored if share <= 1.5 * least + 0.02]
    if yolo and any(reading.box_format == "cxcywh-normalized" and share < 0.25 for reading, share in scored):
        left = readings  # the format says which layout it is, and only a plain contradiction overrules that
    # Without image sizes nothing is outside, but sizes read as corners would often be inverted.
    corners = [reading for reading, share in scored if reading.box_format == "xyxy" and share <= 0.01]
    if len(corners) == 1 and len(rows) >= _TOO_MANY_FOR_CHANCE and np.isnan(sizes).any():
        left = corners
    usual = [reading for reading in left if reading.box_format in ("xyxy", "xywh", "cxcywh-normalized")]
    if usual and (checked_later or yolo or len(rows) >= _TOO_MANY_FOR_CHANCE):
        left = usual
    if len(left) > 1 and len(in_order := [reading for reading in left if _is_ranked(rows, reading)]) == 1:
        left = in_order if len({reading.score_last for reading in left}) == len(left) else left
    flag = "--truth" if isinstance(rows, GroundTruth) else "--detections"
    if len(left) > 1 or least > 0.5:
        raise _undecided(rows, left if len(left) > 1 else readings, flag)
    chosen = left[0]
    settled = rows.but(boxes=chosen.boxes, box_format=chosen.box_format, source=rows.source._replace(readings=()))
    if chosen.scores is not None:
        settled = settled.but(scores=chosen.scores)
    if not (yolo and chosen.box_format == "cxcywh-normalized"):
        state = f"{flag}-boxes {chosen.box_format}" + f" {flag}-format {'yolo' if chosen.score_last else 'text'}" * (
            chosen.scores is not None and layouts.is_normalized(chosen.box_format)
        )
        message = f"{rows.source.name}: read as {_describe(chosen)}, which fits the boxes. To state it: {state}."
        settled = settled.noting(Notice("layout-inferred", message))
    return settled.checked()


def _is_ranked(rows: Rows, reading: Reading) -> bool:
    """Whether the scores fall within each file, as a detector writes them, over too many lines for chance."""
    same_file = np.diff(rows.image) == 0
    return (
        reading.scores is not None and same_file.sum() >= 10 and bool((np.diff(reading.scores)[same_file] <= 0).all())
    )


def _describe(reading: Reading) -> str:
    return reading.box_format + f" with the score {'last' if reading.score_last else 'second'}" * (
        reading.scores is not None
    )


def _undecided(rows: Rows, readings: list[Reading], flag: str) -> InputError:
    fixes = [f"{flag}-boxes"] * (len({reading.box_format for reading in readings}) > 1)
    if len({reading.score_last for reading in readings}) > 1:
        fixes.append(f"{flag}-format text (score second) or {flag}-format yolo (score last)")
    ways = " or ".join(map(_describe, readings))
    return UnclearLayout(
        f"{rows.source.name}: its numbers do not show whether they are {ways}. State it with {' and '.join(fixes)}."
    )


def to_one_unit(truth: GroundTruth, found: Detections, rules: Protocol) -> tuple[GroundTruth, Detections, bool]:
    """Both sides as xyxy or xywh in pixels. Also returns whether all sizes that this needs were known."""
    normalized = [layouts.is_normalized(side.box_format) for side in (truth, found)]
    sizes, unknown = truth.images.sizes, np.zeros(len(truth.images.keys), np.bool_)
    for side in (side for side, scaled in zip((truth, found), normalized) if scaled):
        unknown[side.image] = True
    if (unknown := unknown & np.isnan(sizes[:, 0])).any():
        # Overlaps are the same in any unit, if both sides share it and no rule counts pixels.
        compared = unknown.copy()
        for side in (truth, found):
            compared &= np.bincount(side.image, minlength=len(unknown)) > 0
        in_pixels = rules.extra_pixel or rules.iou_type == "keypoints"
        if compared.any() and (in_pixels or not all(normalized)):
            side = truth if normalized[0] else found
            why = f"{rules.name} counts in pixels here" if all(normalized) else "the other side is in pixels"
            first = truth.images.title(int(compared.argmax()))
            raise InputError(
                f"{side.source.name}: its boxes are normalized and {why}, but the size of "
                f"{count(int(compared.sum()), 'image')} (such as {first}) is unknown. Name their folder with --images."
            )
        if len(rules.area_ranges) > 1:
            message = (
                f"The boxes are normalized and the size of {count(int(unknown.sum()), 'image')} is unknown, so the "
                "figures by object size are undefined. Name the image folder with --images to get them."
            )
            truth = truth.noting(Notice("sizes-unknown", message))
        # Large enough for float32 IoU's epsilon not to matter, and a power of two, which changes no digit.
        sizes = np.where(np.isnan(sizes), 1024.0, sizes)
    return in_pixels_of(truth, sizes), in_pixels_of(found, sizes), not unknown.any()


def in_pixels_of(rows: Side, sizes: Floats) -> Side:
    layout, changes = layouts.base(rows.box_format), dict[str, Any](boxes=rows.boxes)
    if layouts.is_normalized(rows.box_format):
        frame = sizes.take(rows.image, axis=0)
        changes["boxes"] = rows.boxes * np.tile(frame, 2)
        if rows.corners is not None:
            changes["corners"] = rows.corners * frame[:, None, :]
        if rows.keypoints is not None:
            changes["keypoints"] = rows.keypoints * np.column_stack([frame, np.ones(len(frame))])[:, None, :]
    if layout == "cxcywh":
        layout, changes["boxes"] = "xywh", layouts.to_xywh(changes["boxes"], layout)
    return rows.but(box_format=layout, **changes)
