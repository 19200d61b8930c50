"""Name the types of the columns, and do small jobs on them that NumPy has no function for."""

from collections.abc import Sequence
from typing import Any, SupportsFloat

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]  # of any width
Bools = NDArray[np.bool_]
Array = NDArray[Any]  # of any type

Numbers = Array | np.number[Any] | float


def offsets(lengths: Array | Sequence[int]) -> Ints:
    """Return where each of some consecutive runs starts, and where the last one ends, as int64."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def spans(starts: Ints, lengths: Ints) -> Ints:
    """Return the ranges ``start, start + 1, ...`` of the given lengths, end to end."""
    placed = offsets(lengths)
    shifts = np.repeat(starts - placed[:-1], lengths)
    return shifts + np.arange(placed[-1])


def distinct(values: Array) -> Array:
    """Return the sorted values, each once. ``np.unique`` would import all of ``numpy.ma``, which a small job feels."""
    ordered = np.sort(values)
    is_new = np.ones(len(ordered), np.bool_)
    is_new[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_new]


def median(values: Floats) -> Floats:
    """Return the median along the first axis. ``np.median`` would import all of ``numpy.ma``, too."""
    ordered = np.sort(values, axis=0)
    n_values = len(ordered)
    return np.asarray((ordered[(n_values - 1) // 2] + ordered[n_values // 2]) / 2)


def ratio(part: Numbers, whole: Numbers) -> Floats:
    """Return ``part / whole``, and NaN, for undefined, where the whole is 0."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(whole != 0, np.true_divide(part, whole), np.nan)


def defined(value: SupportsFloat) -> float | None:
    """Return a figure as users get it: a plain float, or None in place of NaN."""
    return None if value != value else float(value)
