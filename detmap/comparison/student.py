"""Student's t distribution, for degrees of freedom from 1 up that need not be whole.

With t = sqrt(df) tan(angle), the density of the angle is proportional to cos(angle) ** (df - 1).
"""

import math
from functools import cache

import numpy as np

from detmap._base.arrays import Floats

_N_NODES = 128
_MOST_DEGREES = 10_000  # beyond them t is as good as normal, and its peak too narrow for the nodes
_HALVINGS = 40  # of a right angle, to about 1e-12


def two_tails(t: float, degrees_of_freedom: float) -> float:
    """Return the probability of a value that is at least as far from 0 as `t`."""
    degrees = min(degrees_of_freedom, _MOST_DEGREES)
    return _share_beyond(math.atan(abs(t) / math.sqrt(degrees)), degrees)


def critical_value(tails: float, degrees_of_freedom: float) -> float:
    """Return the t whose two tails have a given probability."""
    degrees = min(degrees_of_freedom, _MOST_DEGREES)
    low = 0.0
    high = math.pi / 2
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if _share_beyond(middle, degrees) > tails:
            low = middle
        else:
            high = middle
    return math.sqrt(degrees) * math.tan(high)


def _share_beyond(angle: float, degrees: float) -> float:
    """Integrate the density from an angle up to a right angle, as a share of the integral from 0."""
    nodes, weights = _quadrature()
    half_width = (math.pi / 2 - angle) / 2
    tail = half_width * float(weights @ np.sin(half_width * (nodes + 1)) ** (degrees - 1))
    whole = math.sqrt(math.pi) / 2 * math.exp(math.lgamma(degrees / 2) - math.lgamma((degrees + 1) / 2))
    return min(1.0, tail / whole)


@cache
def _quadrature() -> tuple[Floats, Floats]:
    """Return Gauss and Legendre's nodes between -1 and 1, and their weights."""
    return np.polynomial.legendre.leggauss(_N_NODES)
