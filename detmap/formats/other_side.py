"""Read a side from an input of the other kind: detections from labels, and objects from detections."""

from collections.abc import Callable
from contextlib import suppress
from typing import cast

import numpy as np

from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.geometry import Keypoints
from detmap.data.rows import CROWD, REGION
from detmap.data.sides import STAND_IN_SCORE
from detmap.errors import InputError, Notice, OtherSide, count
from detmap.formats.support.request import Request

# Reads one open input, as often as it is asked to.
ReadAs = Callable[[Request], Rows]


def read_side(read_as: ReadAs, request: Request) -> Rows:
    """Read the requested side, from an input of the other kind where ``--truth-score`` or ``--no-scores`` says so."""
    if request.is_truth and request.rules.truth_score is not None:
        return _read_original(read_as, request)
    if request.scores_are_optional:
        return _read_unscored(read_as, request)
    return read_as(request)


def as_objects(detections: DetectionRows) -> TruthRows:
    """Turn all of a model's detections into objects that keep their scores.

    A model lists neither the images nor the classes in which it found nothing, so the other side may have more.
    """
    truth = TruthRows(
        source=detections.source,
        images=detections.images.replace(complete=False),
        classes=detections.classes,
        image=detections.image,
        label=detections.label,
        boxes=detections.boxes,
        box_format=detections.box_format,
        shapes=detections.shapes,
        row=detections.row,
        flags=np.zeros(len(detections), np.uint8),
        scores=detections.scores,
    )
    return truth.sorted()


def as_detections(labels: TruthRows) -> DetectionRows:
    """Turn objects into detections that all have one score."""
    scores = np.full(len(labels), STAND_IN_SCORE)
    detections = DetectionRows(
        source=labels.source,
        images=labels.images,
        classes=labels.classes,
        image=labels.image,
        label=labels.label,
        boxes=labels.boxes,
        box_format=labels.box_format,
        shapes=labels.shapes,
        row=labels.row,
        scores=scores,
    )
    return _without_regions(detections, labels)


def _read_original(read_as: ReadAs, request: Request) -> TruthRows:
    """Read the first side as detections, and make objects of them."""
    try:
        detections = read_as(request.as_other_kind())
    except OtherSide:
        if not _can_be_read(read_as, request):
            raise
        raise InputError(
            "--truth-score: the first input holds labels, and no scores. Leave the option out, or give the original "
            "model's detections first."
        ) from None
    return as_objects(cast(DetectionRows, detections))


def _read_unscored(read_as: ReadAs, request: Request) -> DetectionRows:
    """Read the second side as detections that need no score, or else as labels.

    Detections are tried first, since some formats hold a model's boxes beside the labels.
    """
    try:
        detections = cast(DetectionRows, read_as(request))
    except InputError as fault:
        return as_detections(_read_labels(read_as, request, fault))
    if detections.source.traits.is_result_list:
        return detections
    with suppress(InputError):  # only a reader of labels tells which boxes are crowds
        labels = cast(TruthRows, read_as(request.as_other_kind()))
        if np.array_equal(labels.boxes, detections.boxes, equal_nan=True):
            return _without_regions(detections, labels)
    return detections


def _read_labels(read_as: ReadAs, request: Request, fault_as_detections: InputError) -> TruthRows:
    """Read the second side as labels. If that fails too, raise the fault that tells more, or else both."""
    try:
        return cast(TruthRows, read_as(request.as_other_kind()))
    except InputError as fault:
        if not isinstance(fault, OtherSide):
            raise
        if not isinstance(fault_as_detections, OtherSide):
            raise fault_as_detections from None
        raise OtherSide(f"Read as labels: {fault.args[0]} Read as detections: {fault_as_detections.args[0]}") from None


def _can_be_read(read_as: ReadAs, request: Request) -> bool:
    """Tell whether the input is sound as the requested side."""
    try:
        read_as(request)
    except InputError:
        return False
    return True


def _without_regions(detections: DetectionRows, labels: TruthRows) -> DetectionRows:
    """Leave out the rows that claim no single object in `labels`: crowds, ignored regions and empty skeletons."""
    is_region = labels.flags & (CROWD | REGION) != 0
    skeletons = labels.shapes_of(Keypoints)
    if skeletons is not None:
        is_region |= ~(skeletons.points[:, :, 2] > 0).any(axis=1)
    if not is_region.any():
        return detections
    kept = np.flatnonzero(~is_region)
    readings = tuple(reading.replace(boxes=reading.boxes[kept], scores=None) for reading in detections.source.readings)
    message = (
        f"{detections.source.name}: left out {count(int(is_region.sum()), 'box')} of a crowd, a region to ignore or an "
        "empty skeleton. Such a box is no claim of one object, so it is neither right nor wrong."
    )
    detections = detections.take(kept).replace(source=detections.source.replace(readings=readings))
    return detections.with_notices(Notice("crowds-left-out", message))
