# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Measure sets of points: the corners of rotated boxes, and keypoints."""

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled

AREA_EPSILON = cython.declare(cython.double, 2.0**-52)  # pycocotools adds this to an area before it divides by it
LOWEST_EXPONENT = cython.declare(cython.double, -700.0)  # below it the exponential turns denormal, which is slow


@kernels.kernel(COMPILED)
def enclose(points: cython.const[cython.double][:, :, ::1], boxes: cython.double[:, ::1]):
    """Find the box around each set of points. A NaN among them may be passed over.

    Args:
        points: (N, P, 2 or more) with P at least 1.
        boxes: (N, 4) gets them as xyxy.
    """
    row: cython.Py_ssize_t
    point: cython.Py_ssize_t
    with cython.nogil:
        for row in range(points.shape[0]):
            left: cython.double = points[row, 0, 0]
            top: cython.double = points[row, 0, 1]
            right: cython.double = left
            bottom: cython.double = top
            for point in range(1, points.shape[1]):
                left = min(left, points[row, point, 0])
                right = max(right, points[row, point, 0])
                top = min(top, points[row, point, 1])
                bottom = max(bottom, points[row, point, 1])
            boxes[row, 0] = left
            boxes[row, 1] = top
            boxes[row, 2] = right
            boxes[row, 3] = bottom


@kernels.kernel(COMPILED)
def oks_exponents(
    objects: cython.const[cython.int][::1],
    detections: cython.const[cython.int][::1],
    truth_keypoints: cython.const[cython.double][:, :, ::1],
    detection_keypoints: cython.const[cython.double][:, :, ::1],
    truth_boxes: cython.const[cython.double][:, ::1],
    scales: cython.const[cython.double][::1],
    variances: cython.const[cython.double][::1],
    reach: cython.double,
    kept: cython.longlong[::1],
    exponents: cython.double[:, ::1],
    counted: cython.double[::1],
):
    """Find the exponent of each keypoint's similarity in the pairs that are close. Return the number of those pairs.

    Args:
        objects, detections: (pairs,) the rows of each pair.
        truth_keypoints: (G, P, 3) x, y and visibility.
        detection_keypoints: (N, P, 2 or more).
        truth_boxes: (G, 4) as xywh.
        scales: (G,) the area against which squared distances are measured.
        variances: (P,).
        reach: a pair is passed over if the exponents of all its points are below ``-reach``.
        kept: (pairs,) gets the positions of the other pairs.
        exponents: (pairs, P) gets their exponents, and LOWEST_EXPONENT for a point that does not count.
        counted: (pairs,) gets how many of their points count.
    """
    n_points: cython.Py_ssize_t = len(variances)
    n_kept: cython.Py_ssize_t = 0
    pair: cython.Py_ssize_t
    point: cython.Py_ssize_t
    dx: cython.double
    dy: cython.double
    with cython.nogil:
        for pair in range(len(objects)):
            target: cython.Py_ssize_t = objects[pair]
            detection: cython.Py_ssize_t = detections[pair]
            scale: cython.double = scales[target] + AREA_EPSILON
            n_labelled: cython.Py_ssize_t = 0
            for point in range(n_points):
                n_labelled += truth_keypoints[target, point, 2] > 0

            # The squared distances come first, since most pairs need no more.
            farthest: cython.double = 2 * reach * scale
            is_close: cython.bint = scale < 0  # against a negative area, every exponent is positive
            for point in range(n_points):
                x: cython.double = detection_keypoints[detection, point, 0]
                y: cython.double = detection_keypoints[detection, point, 1]
                if n_labelled:
                    dx = x - truth_keypoints[target, point, 0]
                    dy = y - truth_keypoints[target, point, 1]
                else:  # with no point to aim at, it aims at the box
                    dx = _distance_to_grown_box(x, truth_boxes[target, 0], truth_boxes[target, 2])
                    dy = _distance_to_grown_box(y, truth_boxes[target, 1], truth_boxes[target, 3])
                exponents[n_kept, point] = dx * dx + dy * dy
                is_close |= exponents[n_kept, point] <= farthest * variances[point]
            if not is_close:
                continue

            for point in range(n_points):
                distance: cython.double = min(exponents[n_kept, point] / variances[point] / scale / 2, -LOWEST_EXPONENT)
                counts: cython.bint = not n_labelled or truth_keypoints[target, point, 2] > 0
                exponents[n_kept, point] = -distance if counts else LOWEST_EXPONENT
            counted[n_kept] = n_labelled if n_labelled else n_points
            kept[n_kept] = pair
            n_kept += 1
    return n_kept


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _distance_to_grown_box(position: cython.double, near_edge: cython.double, size: cython.double) -> cython.double:
    """Return how far, on one axis, a position lies outside a box that has grown by its own size on each side."""
    return max(0.0, near_edge - size - position) + max(0.0, position - (near_edge + size * 2))
