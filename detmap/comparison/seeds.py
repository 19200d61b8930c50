"""The uncertainty of a mean over runs, which comes from both the images and the training seeds.

The variances of the two sources add up, and Student's t has Satterthwaite's degrees of freedom. What a seed changes
from image to image is in both variances, so the test errs towards "too close to call".
"""

import math
import statistics
from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Floats
from detmap._base.records import Record
from detmap.comparison import student
from detmap.metrics.bootstrap import LEVEL
from detmap.metrics.schema import Interval


class Variance(Record, frozen=True, kw_only=True):
    """An estimate of a variance, with the degrees of freedom that it rests on."""

    value: float
    degrees_of_freedom: float

    def margin(self) -> float:
        """Return half the width of the interval of a figure with this variance."""
        return student.critical_value(1 - LEVEL, self.degrees_of_freedom) * math.sqrt(self.value)

    def p_value(self, difference: float) -> float:
        """Return the two-sided p-value of a difference with this variance."""
        if not difference:
            return 1.0
        if not self.value:
            return 0.0
        return student.two_tails(difference / math.sqrt(self.value), self.degrees_of_freedom)


def variance_of_change(
    values: Sequence[float], baseline_values: Sequence[float], *, draws: Floats, n_images: int
) -> Variance:
    """Return the variance of a difference of two means over runs, at least one of which is of several.

    Args:
        values, baseline_values: each run's figure. A single run is taken to vary as the other model's runs do.
        draws: (B,) the difference of the means on each resample of the images.
    """
    fewer, more = sorted([values, baseline_values], key=len)
    if len(fewer) == 1:
        between_runs = statistics.variance(more)
        of_seeds = [Variance(value=between_runs + between_runs / len(more), degrees_of_freedom=len(more) - 1)]
    else:
        of_seeds = [_of_seeds(values), _of_seeds(baseline_values)]
    return _total([_of_images(draws, n_images), *of_seeds])


def interval_of_mean(values: Sequence[float], *, draws: Floats, n_images: int) -> Interval:
    """Return the interval of one model's mean over several runs, given that mean on each resample of the images."""
    if not values:
        return Interval(low=None, high=None)
    margin = _total([_of_images(draws, n_images), _of_seeds(values)]).margin()
    mean = statistics.mean(values)
    return Interval(low=max(0.0, mean - margin), high=min(1.0, mean + margin))


def _of_seeds(values: Sequence[float]) -> Variance:
    """Return the variance of a mean over runs, s² / n."""
    return Variance(value=statistics.variance(values) / len(values), degrees_of_freedom=len(values) - 1)


def _of_images(draws: Floats, n_images: int) -> Variance:
    """Return the variance of the draws that are defined."""
    draws = draws[~np.isnan(draws)]
    value = float(draws.var(ddof=1)) if len(draws) > 1 else 0.0
    return Variance(value=value, degrees_of_freedom=max(1, min(n_images, len(draws)) - 1))


def _total(parts: Sequence[Variance]) -> Variance:
    """Add independent variances, with Satterthwaite's degrees of freedom."""
    total = sum(part.value for part in parts)
    if not total:
        return Variance(value=0.0, degrees_of_freedom=1)
    degrees_of_freedom = 1 / sum((part.value / total) ** 2 / part.degrees_of_freedom for part in parts)
    return Variance(value=total, degrees_of_freedom=degrees_of_freedom)
