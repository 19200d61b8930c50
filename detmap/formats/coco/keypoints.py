"""Read keypoints from COCO records: x, y and visibility, or only x and y, as some Ultralytics models write them."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record
from detmap.data import BadRecord
from detmap.data.geometry import Keypoints
from detmap.formats.coco.block import Block
from detmap.formats.support.request import Request
from detmap.settings.protocols import COCO_SIGMAS


class KeypointNumbers(Record, frozen=True, kw_only=True):
    """The keypoints of N records, before it is settled for the whole file how they divide into points.

    Attributes:
        numbers: those of all records, end to end.
        lengths: (N,) how many numbers each record has.
    """

    numbers: Floats
    lengths: Ints


def gather_keypoints(block: Block) -> KeypointNumbers:
    """Gather the `keypoints` of a block."""
    numbers = np.asarray(block.gathered.vectors["keypoints"].numbers)
    return KeypointNumbers(numbers=numbers, lengths=block.lengths("keypoints"))


def divide_keypoints(given: KeypointNumbers, request: Request, *, declared: int | None, allow_pairs: bool) -> Keypoints:
    """Divide the numbers of a whole file into points. The first record that has any sets their count.

    Args:
        declared: the number of keypoints that the file's categories name, if they do.
        allow_pairs: take twice as many numbers as there are keypoints for x and y alone.
    """
    has_keypoints = given.lengths > 0
    n_expected = _expected_count(request, declared)
    n_numbers = 3 * n_expected
    if has_keypoints.any():
        n_numbers = int(given.lengths[has_keypoints.argmax()])
    are_pairs = allow_pairs and n_numbers == 2 * n_expected
    dimensions = 2 if are_pairs else 3
    n_points = n_numbers // dimensions
    _check_lengths(given.lengths, n_points, dimensions)

    points = given.numbers.reshape(-1, n_points, dimensions)
    if are_pairs:
        is_labelled = (points > 0).any(axis=2)  # a point that is not labelled lies at 0, 0
        points = np.dstack([points, is_labelled])
    if has_keypoints.all():
        return Keypoints(points=points)
    # An object may have no keypoints. A detection must, and the check of all rows refuses its NaN.
    filler = 0.0 if request.is_truth else np.nan
    padded = np.full((len(has_keypoints), n_points, 3), filler)
    padded[has_keypoints] = points
    return Keypoints(points=padded)


def _check_lengths(lengths: Ints, n_points: int, dimensions: int) -> None:
    """Raise for the first record that has keypoints, but not as many as the skeleton."""
    n_numbers = n_points * dimensions
    misfits = (lengths > 0) & (lengths != n_numbers)
    if misfits.any():
        row = int(misfits.argmax())
        raise BadRecord(
            row,
            f"it has {lengths[row] / dimensions:.4g} keypoints ({lengths[row]} numbers), where {n_points} "
            f"({n_numbers}) are expected. Give x, y and visibility for each point of the skeleton.",
        )


def _expected_count(request: Request, declared: int | None) -> int:
    """Take the number of keypoints from the surest source that has it."""
    truth = request.against
    if truth is not None:
        if truth.source.keypoint_shape:
            return truth.source.keypoint_shape[0]
        keypoints = truth.shapes_of(Keypoints)
        if keypoints is not None and len(truth):
            return keypoints.n_points
    return declared or len(request.rules.sigmas or COCO_SIGMAS)
