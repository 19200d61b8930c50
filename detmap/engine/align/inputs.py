"""Describe what each side was read as, for the result to say."""

from typing import TypedDict

from detmap.data import DetectionRows, Rows, TruthRows
from detmap.engine.align.classes import Numbering
from detmap.engine.align.units import has_boxes


class Input(TypedDict):
    """Says how one side was read.

    Attributes:
        path: as it was given, or None for a value in memory.
        format: as ``inspect`` names it.
        boxes: the box layout, or None if there are only other shapes.
        split: the split, if the input has several.
        names: the file that named the classes, "own" if the input names them itself, or None for bare ids.
        class_ids: how the ids were made the ground truth's, if not as they are.
    """

    path: str | None
    format: str
    boxes: str | None
    split: str | None
    names: str | None
    class_ids: str | None


class Inputs(TypedDict):
    """Says how both sides were read."""

    truth: Input
    detections: Input


def describe_inputs(truth: TruthRows, detections: DetectionRows, numbering: Numbering) -> Inputs:
    """Describe sides whose box formats are known, and whose classes are still their own."""
    return Inputs(
        truth=_describe(truth, class_ids=None),
        detections=_describe(detections, class_ids=_in_words(numbering)),
    )


def _describe(rows: Rows, *, class_ids: str | None) -> Input:
    """Describe one side."""
    source = rows.source
    return Input(
        path=source.path,
        format=source.traits.name,
        boxes=_box_format(rows),
        split=source.split,
        names=(source.names_from or "own") if rows.classes.named else None,
        class_ids=class_ids,
    )


def _box_format(rows: Rows) -> str | None:
    """Name the format that the boxes came in. Rotated ones are held as corners, beside the xyxy box around them."""
    if not has_boxes(rows):
        return None
    if any(shapes.replaces_boxes for shapes in rows.shapes):
        return rows.box_format.replace("xyxy", "corners")
    return rows.box_format


def _in_words(numbering: Numbering) -> str | None:
    """Put a numbering in words, or return None if it changes nothing."""
    if numbering.as_names:
        return "read as names"
    if numbering.from_coco_ids:
        return "COCO's 91 ids"
    if numbering.by_index:
        return f"positions from {-numbering.offset}"
    if numbering.offset:
        return f"shifted by {numbering.offset:+}"
    return None
