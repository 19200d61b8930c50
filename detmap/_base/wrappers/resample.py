"""Find the counts and the steps of a data set in which each image occurs a given number of times."""

from collections.abc import Iterator

import numpy as np

from detmap._base.arrays import Bools, Ints, offsets
from detmap._base.kernels import resample as kernel
from detmap._base.records import Record
from detmap._base.wrappers.checks import FLAT, check
from detmap._base.wrappers.curves import NO_PLACES, Steps

DRAWS_AT_ONCE = 8  # as many as the kernel can add up in its registers
_SPARE_STEPS = 4  # the kernel writes so many copies of a step, however few are wanted


class ImageGroups(Record, frozen=True, kw_only=True):
    """Holds groups of objects or detections, of which a resample needs to know only the images.

    Attributes:
        image: int32, each member's image, group by group.
        bounds: (groups + 1,) int64, where each group starts.
    """

    image: Ints
    bounds: Ints


class StepsToRepeat(Record, frozen=True, kw_only=True):
    """Holds S steps with their images.

    Attributes:
        segments: the steps' images, with a group for each segment.
        fp_between: a group for each step, of the false positives that rank between it and the one before.
        joined: (S,) which steps share image and score with the next of their segment. Such a run repeats as a whole.
        tp, fp: (S,) uint16, as in `Steps`.
    """

    segments: ImageGroups
    fp_between: ImageGroups
    joined: Bools
    tp: Ints
    fp: Ints


class Batch:
    """Up to DRAWS_AT_ONCE resamples, whose counts take one pass together."""

    def __init__(self, weights: Ints) -> None:
        """Take (draws, images) how often each image occurs in each."""
        n_draws, n_images = weights.shape
        self._weights = np.ascontiguousarray(weights, np.int32)
        self._by_image = np.zeros((n_images, DRAWS_AT_ONCE), np.int32)
        self._by_image[:, :n_draws] = weights.T

    def count(self, groups: ImageGroups) -> Ints:
        """Return (draws, groups) int64, how many copies the members of each group have together."""
        n_draws = len(self._weights)
        return np.ascontiguousarray(self._count_by_group(groups).T[:n_draws], np.int64)

    def repeat(self, steps: StepsToRepeat) -> Iterator[Steps]:
        """Yield each draw's steps, with each repeated as often as its image occurs. They have no `place`."""
        n_steps = len(steps.segments.image)
        check(np.int64, (n_steps + 1,), fp_bounds=steps.fp_between.bounds)
        check(np.bool_, (n_steps,), joined=steps.joined)
        check(np.uint16, (n_steps,), tp=steps.tp, fp=steps.fp)
        fp_between = self._count_by_group(steps.fp_between)

        for draw, segment_sizes in enumerate(self.count(steps.segments)):
            bounds = offsets(segment_sizes)
            capacity = bounds[-1] + _SPARE_STEPS
            repeated = Steps(
                starts=bounds[:-1],
                ends=bounds[1:],
                place=NO_PLACES,
                fp_before=np.empty(capacity, np.int32),
                tp=np.empty(capacity, np.uint16),
                fp=np.empty(capacity, np.uint16),
            )
            kernel.repeat_steps(
                draw=draw,
                weights=self._weights[draw],
                fp_between=fp_between,
                bounds=steps.segments.bounds,
                step_image=steps.segments.image,
                step_joined=steps.joined.view(np.uint8),
                step_tp=steps.tp,
                step_fp=steps.fp,
                new_fp_before=repeated.fp_before,
                new_tp=repeated.tp,
                new_fp=repeated.fp,
            )
            yield repeated

    def _count_by_group(self, groups: ImageGroups) -> Ints:
        """Return the counts as the kernel has them: (groups, DRAWS_AT_ONCE) int32."""
        check(np.int64, FLAT, bounds=groups.bounds)
        check(np.int32, (groups.bounds[-1],), image=groups.image)
        counts = np.empty((len(groups.bounds) - 1, DRAWS_AT_ONCE), np.int32)
        kernel.count_copies(
            weights=self._by_image.view(np.uint64),
            image=groups.image,
            bounds=groups.bounds,
            counts=counts.view(np.uint64),
        )
        return counts
