"""Count pixels from 1 for Pascal VOC's server, whose hidden labels have their top left pixel at (1, 1)."""

from detmap.data import DetectionRows, TruthRows
from detmap.data.boxes import to_xyxy
from detmap.errors import Notice
from detmap.formats import class_files, voc
from detmap.writers.pixels import in_pixels


def counted_from_one(detections: DetectionRows, truth: TruthRows | None) -> DetectionRows:
    """Move detections on a test set by a pixel. Beside labels they stay, so that they score as they did."""
    name = detections.source.name
    count_from_one = detections.source.traits in (voc.TRAITS, class_files.TRAITS)
    has_labels = truth is not None and len(truth) > 0
    if count_from_one or has_labels:
        return detections
    if truth is None:
        message = (
            f"{name}: its boxes are written as they are, and VOC's server counts pixels from 1. "
            "If they count from 0, give the test set's list of images as --truth, which adds the 1."
        )
        return detections.with_notices(Notice("first-pixel", message))

    detections = in_pixels(detections)
    moved = to_xyxy(detections.boxes, detections.box_format) + 1
    message = (
        f"{name}: 1 is added to each coordinate, since VOC's server counts pixels from 1. "
        "If they count from 1 already, leave --truth out."
    )
    return detections.replace(boxes=moved, box_format="xyxy").with_notices(Notice("first-pixel", message))
