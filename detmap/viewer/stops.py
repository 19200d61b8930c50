"""The score thresholds at which the page can count exactly.

The *stops* are those thresholds, rising. A score's *level* is the number of stops that it reaches, so it reaches the
stop at position p if its level is above p. Level 0 stands for a score that does not exist.
"""

import math

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Floats, Ints, distinct

MOST_EXACT_STOPS = 20_000  # with more distinct scores, the levels of a large report would no longer compress
MOST_GRID_STOPS = 5000  # which makes steps of 0.001 from 0 to 1
SCORES_A_TASK = 100_000


def choose_stops(scores: Floats, thresholds: Floats) -> Floats:
    """Return all distinct scores if they are few, and else a decimal grid over them with the finite `thresholds`."""
    if len(distinct(scores[:SCORES_A_TASK])) <= MOST_EXACT_STOPS:  # which spares most large inputs a sort of all
        exact = distinct(scores)
        if len(exact) <= MOST_EXACT_STOPS:
            return exact
    lowest = float(scores.min())
    highest = float(scores.max())
    return distinct(np.concatenate([[lowest, highest], _grid(lowest, highest), thresholds[np.isfinite(thresholds)]]))


def are_exact(stops: Floats, scores: Floats, levels: Ints) -> bool:
    """Tell whether every score is a stop, so that counts are exact between the stops too."""
    return bool((stops[levels - 1] == scores).all())


def levels_of(scores: Floats, stops: Floats) -> Ints:
    """Return the level of each score."""
    starts = range(0, len(scores), SCORES_A_TASK)
    levels = np.empty(len(scores), level_type(stops))

    def fill(start: int) -> None:
        """Find the levels of some scores."""
        part = slice(start, start + SCORES_A_TASK)
        levels[part] = np.searchsorted(stops, scores[part], side="right")

    parallel.thread_map(fill, starts)
    return levels


def level_type(stops: Floats) -> np.dtype[np.unsignedinteger]:
    """Return the smallest type that holds every level."""
    return np.min_scalar_type(len(stops))


def _grid(lowest: float, highest: float) -> Floats:
    """Return the multiples of a power of ten between two scores, each exactly as a user would type it."""
    exponent = math.ceil(math.log10(highest / MOST_GRID_STOPS - lowest / MOST_GRID_STOPS))
    step = 10.0**exponent
    multiples = range(math.ceil(lowest / step), math.floor(highest / step) + 1)
    return np.array([float(f"{multiple}e{exponent}") for multiple in multiples])
