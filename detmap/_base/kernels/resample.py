# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Find the counts and the steps of a data set in which each image occurs a given number of times."""

from detmap._base import kernels

try:
    import cython
except ImportError:
    from detmap._base.kernels import shim as cython

COMPILED = cython.compiled


@kernels.kernel(COMPILED)
def count_copies(
    weights: cython.const[cython.ulonglong][:, ::1],
    image: cython.const[cython.int][::1],
    bounds: cython.const[cython.longlong][::1],
    counts: cython.ulonglong[:, ::1],
):
    """Count how many copies the members of each group have together, in eight draws at once.

    Each 64-bit number holds two draws side by side, so one addition serves both.

    Args:
        weights: (images, 4) how often each was drawn.
        image: each member's image, group by group.
        bounds: (groups + 1,) where each group starts.
        counts: (groups, 4) gets the counts.
    """
    group: cython.Py_ssize_t
    member: cython.Py_ssize_t
    with cython.nogil:
        for group in range(counts.shape[0]):
            one: cython.ulonglong = 0
            two: cython.ulonglong = 0
            three: cython.ulonglong = 0
            four: cython.ulonglong = 0
            for member in range(bounds[group], bounds[group + 1]):
                row: cython.Py_ssize_t = image[member]
                one += weights[row, 0]
                two += weights[row, 1]
                three += weights[row, 2]
                four += weights[row, 3]
            counts[group, 0] = one
            counts[group, 1] = two
            counts[group, 2] = three
            counts[group, 3] = four


@kernels.kernel(COMPILED)
def repeat_steps(
    draw: cython.Py_ssize_t,
    weights: cython.const[cython.int][::1],
    fp_between: cython.const[cython.int][:, ::1],
    bounds: cython.const[cython.longlong][::1],
    step_image: cython.const[cython.int][::1],
    step_joined: cython.const[cython.uchar][::1],
    step_tp: cython.const[cython.ushort][::1],
    step_fp: cython.const[cython.ushort][::1],
    new_fp_before: cython.int[::1],
    new_tp: cython.ushort[::1],
    new_fp: cython.ushort[::1],
):
    """Write each step as often as its image occurs in one draw.

    Args:
        draw: which column of `fp_between` to read.
        weights: (images,) how often each was drawn.
        fp_between: (S, draws) how many false positives are drawn between a step and the one before.
        bounds: (segments + 1,) where each one starts among the S steps.
        step_image, step_tp, step_fp: (S,) the steps.
        step_joined: (S,) which share image and score with the next. Such a run repeats as a whole, as it would in
            copies of the image.
        new_fp_before, new_tp, new_fp: get the new steps, and have space for 4 more.
    """
    count: cython.Py_ssize_t = 0
    segment: cython.Py_ssize_t
    copy: cython.Py_ssize_t
    i: cython.Py_ssize_t
    with cython.nogil:
        for segment in range(len(bounds) - 1):
            fp_before: cython.int = 0
            step: cython.Py_ssize_t = bounds[segment]
            end: cython.Py_ssize_t = bounds[segment + 1]
            while step < end:
                weight: cython.Py_ssize_t = weights[step_image[step]]
                fp_before += fp_between[step, draw]
                if weight <= 4 and not step_joined[step]:
                    # Few images are drawn more than 4 times. Always writing 4 copies, of which the next step writes
                    # over the spare ones, saves the processor a guess at each weight.
                    is_tp: cython.ushort = step_tp[step]
                    is_fp: cython.ushort = step_fp[step]
                    for copy in range(4):
                        new_fp_before[count + copy] = fp_before
                    for copy in range(4):
                        new_tp[count + copy] = is_tp
                    for copy in range(4):
                        new_fp[count + copy] = is_fp
                    count += weight
                else:
                    run_start: cython.Py_ssize_t = step
                    while step_joined[step]:  # nothing ranks between the steps of a run
                        step += 1
                    for copy in range(weight):
                        for i in range(run_start, step + 1):
                            new_fp_before[count] = fp_before
                            new_tp[count] = step_tp[i]
                            new_fp[count] = step_fp[i]
                            count += 1
                step += 1
