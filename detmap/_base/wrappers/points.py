"""Measure sets of points: the corners of rotated boxes, and keypoints."""

import math

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.kernels import points as kernel
from detmap._base.wrappers.checks import ANY_LENGTH, FLAT, check

REACH_MARGIN = 1e-9  # keeps a point whose similarity only rounding lifts to the floor
LEAST_FLOOR = 1e-300  # the kernel gives no similarity far below this, so every pair may reach a lower floor


def enclose(points: Floats) -> Floats:
    """Return the xyxy box around each of N sets of points, given as (N, P, 2 or more). No points give zeros."""
    boxes = np.zeros((len(points), 4))
    if not points.size:
        return boxes
    points = np.ascontiguousarray(points)
    check(np.float64, (ANY_LENGTH, ANY_LENGTH, max(2, points.shape[-1])), points=points)
    kernel.enclose(points=points, boxes=boxes)
    return boxes


def oks(
    *,
    objects: Ints,
    detections: Ints,
    truth_keypoints: Floats,
    detection_keypoints: Floats,
    truth_boxes: Floats,
    scales: Floats,
    variances: Floats,
    floor: float,
) -> Floats:
    """Return the OKS of each pair, or 0 where no single point's similarity reaches `floor`.

    Args:
        objects, detections: (pairs,) int32, the rows of each pair.
        truth_keypoints: (G, P, 3) x, y and visibility.
        detection_keypoints: (N, P, 2 or more).
        truth_boxes: (G, 4) as xywh.
        scales: (G,) the area against which squared distances are measured.
        variances: (P,) the square of twice each keypoint's sigma.
    """
    n_pairs = len(objects)
    n_objects = len(truth_keypoints)
    n_points = len(variances)
    similarity = np.zeros(n_pairs)
    if not n_pairs:
        return similarity  # a side with no rows has no particular number of keypoints
    point_width = max(2, detection_keypoints.shape[-1])
    check(np.int32, (n_pairs,), objects=objects, detections=detections)
    check(np.float64, (n_objects, n_points, 3), truth_keypoints=truth_keypoints)
    check(np.float64, (ANY_LENGTH, n_points, point_width), detection_keypoints=detection_keypoints)
    check(np.float64, (n_objects, 4), truth_boxes=truth_boxes)
    check(np.float64, (n_objects,), scales=scales)
    check(np.float64, FLAT, variances=variances)

    kept = np.empty(n_pairs, np.int64)
    exponents = np.empty((n_pairs, n_points))
    counted = np.empty(n_pairs)
    n_kept = kernel.oks_exponents(
        objects=objects,
        detections=detections,
        truth_keypoints=truth_keypoints,
        detection_keypoints=detection_keypoints,
        truth_boxes=truth_boxes,
        scales=scales,
        variances=variances,
        reach=REACH_MARGIN - math.log(floor) if floor > LEAST_FLOOR else math.inf,
        kept=kept,
        exponents=exponents,
        counted=counted,
    )
    exponents = exponents[:n_kept]
    similarity[kept[:n_kept]] = np.exp(exponents, out=exponents).sum(axis=1) / counted[:n_kept]
    return similarity
