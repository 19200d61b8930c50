"""From the draws of a difference to a p-value and a verdict."""

import math
from collections.abc import Iterable

import numpy as np

from detmap._base.arrays import Floats
from detmap.metrics.bootstrap import LEVEL
from detmap.metrics.schema import Change, Verdict

ENOUGH_DRAWS = 100  # to estimate their spread
_SIGNIFICANCE = round(1 - LEVEL, 9)  # 1 - 0.95 is not quite 0.05 in binary
# These two keep a division and a power within the range of a float.
_LEAST_VARIANCE = 1e-300
_MOST_COIN_FLIPS = 1000


def p_value(difference: float, draws: Floats, n_images: int) -> float:
    """Return the two-sided p-value of a difference: twice the share of its draws that lie on the far side of 0.

    If no draw reaches 0, counting cannot go below 2 / draws, which no correction for many classes would survive.
    There the tail of Student's t takes over.

    Args:
        draws: NaN for a draw that lacks the objects in question, which shows no difference.
        n_images: how many images have those objects.
    """
    if not difference:
        return 1.0
    draws = np.nan_to_num(draws)
    n_beyond = int((draws * np.sign(difference) <= 0).sum())
    p = 2 * (n_beyond + 1) / (len(draws) + 1)
    if not n_beyond and n_images > 1 and len(draws) >= ENOUGH_DRAWS:
        p = min(p, _tail_of_t(difference, variance=float(draws.var()), degrees_of_freedom=n_images - 1))
    return min(1.0, max(p, least_p(n_images)))


def least_p(n_images: int) -> float:
    """Return the least p-value that some images can show: they cannot say more than as many coin flips."""
    return 2.0 ** -min(n_images - 1, _MOST_COIN_FLIPS)


def _tail_of_t(difference: float, *, variance: float, degrees_of_freedom: int) -> float:
    """Return the two tails of Student's t, by Wallace's bound, which errs towards a larger p."""
    t_squared = difference**2 / max(variance, _LEAST_VARIANCE)
    z = math.sqrt((degrees_of_freedom - 0.5) * math.log1p(t_squared / degrees_of_freedom))
    return math.erfc(z / math.sqrt(2))


def correct(family: Iterable[Change]) -> None:
    """Set each change's ``p`` by Holm's method, from the ``p_uncorrected`` of the whole family."""
    tested = [(change["p_uncorrected"], change) for change in family if change["p_uncorrected"] is not None]
    tested.sort(key=lambda entry: entry[0])
    highest = 0.0  # so that the correction keeps the order
    for n_done, (p_uncorrected, change) in enumerate(tested):
        highest = max(highest, (len(tested) - n_done) * p_uncorrected)
        change["p"] = min(1.0, highest)


def verdict(change: Change, *, alike: bool = True) -> Verdict:
    """Say what a change shows. `alike` is whether the two models were run in the same way."""
    value = change["value"]
    if value is None:
        return "undefined"
    if not alike:
        return "not like for like"
    if not value and not change["low"] and not change["high"]:
        return "no difference"
    if change["p"] is None:
        return "higher, untested" if value > 0 else "lower, untested"
    if change["p"] >= _SIGNIFICANCE:
        return "too close to call"
    return "better" if value > 0 else "worse"
