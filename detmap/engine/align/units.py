"""Find out whether coordinates are pixels or shares of the image's size, and bring both sides to one unit."""

import numpy as np

from detmap._base.arrays import Bools, Floats
from detmap.data import DetectionRows, Rows, Side, TruthRows
from detmap.data.boxes import is_normalized, looks_normalized
from detmap.data.geometry import Keypoints
from detmap.engine.align.box_formats import statement_of
from detmap.errors import InputError, Notice, count
from detmap.settings.protocols import Protocol

_BOXES_READ = 5000  # if so many are whole numbers, all are
_SKELETONS_READ = 100  # each has many points, so a few show their range

# For images of unknown size: large enough for float32 IoU's epsilon not to matter, and a power of two, which changes
# no digit.
STAND_IN_SIZE = 1024.0


def has_boxes(rows: Rows) -> bool:
    """Tell whether the rows came with boxes, and not with other shapes alone."""
    return not np.isnan(rows.boxes[:1]).any()


def in_known_pixels(rows: Side) -> Side:
    """Bring the rows to xyxy or xywh, in pixels where the image's size is known. Other coordinates stay as they are."""
    return rows.in_pixels(np.nan_to_num(rows.images.sizes, nan=1.0))


def infer_units(truth: TruthRows, detections: DetectionRows) -> tuple[TruthRows, DetectionRows]:
    """Take boxes from 0 to 1 as shares of the image's size, if neither side is in pixels.

    Where only one side is so small, the check for mix-ups tells whether it is in another unit.
    """
    if not _is_in_shares(truth) or (len(detections) and not _is_in_shares(detections)):
        return truth, detections
    return as_normalized(truth), as_normalized(detections)


def as_normalized(rows: Side) -> Side:
    """Mark coordinates from 0 to 1 as shares of the image's size, with a notice. Others stay as they are."""
    if is_normalized(rows.box_format) or not _is_in_shares(rows):
        return rows
    box_format = f"{rows.box_format}-normalized"
    message = (
        f"{rows.source.name}: its coordinates run from 0 to 1, so they are read as shares of the image's size. "
        f"To state it: {statement_of(rows, box_format)}."
    )
    # Text with a stated box format may still have two readings, which differ in the column of the score.
    readings = tuple(reading.replace(box_format=box_format) for reading in rows.source.readings)
    normalized = rows.replace(box_format=box_format, source=rows.source.replace(readings=readings))
    return normalized.with_notices(Notice("layout-inferred", message))


def _is_in_shares(rows: Rows) -> bool:
    """Tell whether the coordinates are normalized, by their box format or by their range."""
    if is_normalized(rows.box_format):
        return True
    if any(shapes.always_in_pixels for shapes in rows.shapes):
        return False
    keypoints = rows.shapes_of(Keypoints)
    if keypoints is not None and not has_boxes(rows):
        return looks_normalized(_some_positions(keypoints))
    # Whole numbers are pixels, however small.
    return looks_normalized(rows.boxes) and bool((rows.boxes[:_BOXES_READ] % 1).any())


def _some_positions(keypoints: Keypoints) -> Floats:
    """Take the (N, 2) positions of some keypoints, without those that are hidden at 0, 0."""
    step = len(keypoints.points) // _SKELETONS_READ + 1
    positions = keypoints.points[::step, :, :2].reshape(-1, 2)
    return np.asarray(positions[positions.any(axis=1)])


def unknown_sizes(truth: TruthRows, detections: DetectionRows) -> Bools:
    """Tell which images have normalized boxes, and no size to bring them to pixels by."""
    has_normalized_boxes = np.zeros(len(truth.images.keys), np.bool_)
    for side in (truth, detections):
        if is_normalized(side.box_format):
            has_normalized_boxes[side.image] = True
    return has_normalized_boxes & np.isnan(truth.images.sizes[:, 0])


def to_one_unit(truth: TruthRows, detections: DetectionRows, protocol: Protocol) -> tuple[TruthRows, DetectionRows]:
    """Bring both sides to xyxy or xywh in pixels. Where no overlap depends on an unknown size, another stands in."""
    _refuse_mixed_units(truth)
    _refuse_mixed_units(detections)
    sizes = truth.images.sizes
    unknown = unknown_sizes(truth, detections)
    if unknown.any():
        _require_sizes(truth, detections, unknown, protocol)
        if len(protocol.area_ranges) > 1:
            message = (
                f"The boxes are normalized and the size of {count(int(unknown.sum()), 'image')} is unknown, so the "
                f"figures by object size are undefined. {_how_to_give_sizes(truth, detections)}"
            )
            truth = truth.with_notices(Notice("sizes-unknown", message))
        sizes = np.where(np.isnan(sizes), STAND_IN_SIZE, sizes)
    return truth.in_pixels(sizes), detections.in_pixels(sizes)


def _refuse_mixed_units(rows: Rows) -> None:
    """Raise if keypoints and boxes are in different units: OKS compares distances in one with an area in the other."""
    keypoints = rows.shapes_of(Keypoints)
    if keypoints is None:
        return
    positions = _some_positions(keypoints)
    if not len(positions):
        return
    points_are_small = looks_normalized(positions)
    if is_normalized(rows.box_format) and not points_are_small:
        cause = "its boxes are normalized, but its keypoints are in pixels"
    elif isinstance(rows, TruthRows) and points_are_small and has_boxes(rows) and not looks_normalized(rows.boxes):
        cause = "its keypoints are normalized, but its boxes are in pixels"
    else:
        return
    raise InputError(f"{rows.source.name}: {cause}. Give both in one unit.")


def _require_sizes(truth: TruthRows, detections: DetectionRows, unknown: Bools, protocol: Protocol) -> None:
    """Raise if an overlap, or what counts, depends on an unknown image size.

    Overlaps are the same in any unit, if both sides share it and no rule counts pixels.
    """
    normalized = [side for side in (truth, detections) if is_normalized(side.box_format)]
    if protocol.narrows_by_pixels:
        option = "--only-area" if protocol.only_area else "--only-region"
        raise _sizes_needed(truth, detections, unknown, normalized[0], f"{option} is in pixels")
    both_normalized = len(normalized) == 2
    if both_normalized and not protocol.needs_pixels:
        return
    compared = unknown.copy()
    for side in (truth, detections):
        compared &= np.bincount(side.image, minlength=len(unknown)) > 0
    if not compared.any():
        return
    why = f"{protocol.name} counts in pixels here" if both_normalized else "the other side is in pixels"
    raise _sizes_needed(truth, detections, compared, normalized[0], why)


def _sizes_needed(truth: TruthRows, detections: DetectionRows, images: Bools, side: Rows, why: str) -> InputError:
    """Return the error for a normalized side that has to be in pixels, given the images whose size is lacking."""
    first = truth.images.title(int(images.argmax()))
    return InputError(
        f"{side.source.name}: its boxes are normalized and {why}, but the size of "
        f"{count(int(images.sum()), 'image')} (such as {first}) is unknown. {_how_to_give_sizes(truth, detections)}"
    )


def _how_to_give_sizes(truth: TruthRows, detections: DetectionRows) -> str:
    """Say how the image sizes can be given, for the way in which the sides came."""
    if truth.source.partial:
        return "Give each image's orig_size."
    if detections.source.partial:
        return "Give each image's orig_size, or name the image folder with --images."
    if truth.source.traits.from_caller:
        return "Give the GroundTruth images={id: (width, height)}."
    return "Name the image folder with --images."
