# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Read the match table for the check of the join, which every evaluation pays for."""

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled


@kernels.kernel(COMPILED)
def read_pairs(
    pair_detection: cython.const[cython.int][::1],
    pair_object: cython.const[cython.int][::1],
    overlaps: cython.const[cython.double][::1],
    least_overlap: cython.double,
    is_counted: cython.const[cython.uchar][::1],
    is_confident: cython.const[cython.uchar][::1],
    percent: cython.schar[::1],
    is_detected: cython.uchar[::1],
    chosen: cython.longlong[::1],
):
    """Note which detections lie on an object that counts. Return the number of such pairs of confident detections.

    Args:
        pair_detection, pair_object, overlaps: (P,).
        least_overlap: from which a detection lies on an object.
        is_counted, is_confident: (G,) and (N,).
        percent: (N,) zeros; gets a detection's overlap with the last object that it lies on. If there is none, but
            it has a pair with an object that does not count, it gets -1.
        is_detected: (G,) zeros; gets 1 for an object that a confident detection lies on.
        chosen: (P,) gets the positions of the confident detections' pairs.
    """
    count: cython.Py_ssize_t = 0
    pair: cython.Py_ssize_t
    with cython.nogil:
        for pair in range(len(overlaps)):
            detection: cython.Py_ssize_t = pair_detection[pair]
            target: cython.Py_ssize_t = pair_object[pair]
            if not is_counted[target]:
                if not percent[detection]:
                    percent[detection] = -1
            elif overlaps[pair] >= least_overlap:
                whole_percent: cython.int = int(100 * overlaps[pair])
                percent[detection] = min(whole_percent, 100)
                is_detected[target] |= is_confident[detection]
                chosen[count] = pair
                count += is_confident[detection]
    return count


@kernels.kernel(COMPILED)
def tally_detections(
    is_confident: cython.const[cython.uchar][::1],
    percent: cython.const[cython.schar][::1],
    rank: cython.const[cython.int][::1],
    image: cython.const[cython.int][::1],
    label: cython.const[cython.int][::1],
    by_image: cython.longlong[:, ::1],
    by_class: cython.longlong[:, ::1],
):
    """Count the confident detections that lie on no object, and those that lie on one.

    Args:
        is_confident, image, label: (N,).
        percent, rank: (N,). A detection for which either is negative is left out.
        by_image, by_class: (I, 2) and (K, 2) zeros; get the two counts.
    """
    row: cython.Py_ssize_t
    with cython.nogil:
        for row in range(len(is_confident)):
            if is_confident[row] and percent[row] >= 0 and rank[row] >= 0:
                on_object: cython.Py_ssize_t = percent[row] > 0
                by_image[image[row], on_object] += 1
                by_class[label[row], on_object] += 1
