"""Put the values of a field in order, and cut a numeric field with many values into a few ranges."""

import math
import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data.attributes import NO_VALUE

N_RANGES = 4  # so that each holds enough for its figures to mean something
_MOST_WHOLE_NUMBERS = 24  # these are often kinds, as the hours of a day are
_MOST_FRACTIONS = 10
_USUAL_DIGITS = 3  # of the end of a range
_ALL_DIGITS = 17

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?inf")  # "007" is a code
_BLANK = re.compile(rf"(?i){re.escape(NO_VALUE)}|#?n/?a|nan|null|-|\?")  # what stands for no value among numbers
_NAME_OF_AN_ID = re.compile(r"(^|[\W_])(id|ID|Id)$|[a-z](Id|ID)$")


def arrange(field: str, members: Mapping[str, Ints]) -> dict[str, Ints]:
    """Sort the members of each value of a field: words by the alphabet, and numbers by size or into ranges."""
    numbers = {name: float(name) for name in members if _NUMBER.fullmatch(name)}
    blanks = [name for name in members if _BLANK.fullmatch(name)]
    words = sorted(members.keys() - numbers.keys() - set(blanks))
    if len(numbers) <= len(words):
        return {name: members[name] for name in sorted(members)}

    arranged = {}
    if blanks:
        arranged[NO_VALUE] = np.unique(np.concatenate([members[name] for name in blanks]))
    names = sorted(numbers, key=numbers.__getitem__)
    are_whole = all(number.is_integer() for number in numbers.values())
    if len(names) <= (_MOST_WHOLE_NUMBERS if are_whole else _MOST_FRACTIONS) or _NAME_OF_AN_ID.search(field):
        arranged |= {name: members[name] for name in names}
    else:
        values = np.repeat([numbers[name] for name in names], [len(members[name]) for name in names])
        arranged |= _in_ranges(values, np.concatenate([members[name] for name in names]))
    return arranged | {name: members[name] for name in words}


def _in_ranges(values: Floats, members: Ints) -> dict[str, Ints]:
    """Cut rising values, each beside its member, into ranges of about equal size. A range includes its lower end."""
    cuts = _choose_cuts(values)
    ends = [np.format_float_positional(cut, trim="-") for cut in cuts]
    names = [f"below {ends[0]}", *(f"{low} to {high}" for low, high in pairwise(ends)), f"{ends[-1]} and above"]
    parts = np.split(members, np.searchsorted(values, cuts))
    return {name: np.unique(part) for name, part in zip(names, parts)}


def _choose_cuts(values: Floats) -> list[float]:
    """Choose short numbers near the quantiles of some rising values, such that no range is empty."""
    quantiles = values[np.arange(1, N_RANGES) * len(values) // N_RANGES]
    second_lowest = values[np.searchsorted(values, values[0], side="right")]
    exact = np.unique(np.maximum(quantiles, second_lowest)).tolist()

    # Rounding may move a cut by a small share of the spread, however large the values are.
    spread = exact[-1] - exact[0] or exact[0] - values[0]
    for digits in range(_USUAL_DIGITS, _ALL_DIGITS):
        cuts = [float(f"{cut:.{digits}g}") for cut in exact]
        sizes = np.diff([0, *np.searchsorted(values, cuts), len(values)])
        if (sizes > 0).all() and all(math.isclose(*pair, abs_tol=spread / 20, rel_tol=0) for pair in zip(cuts, exact)):
            return cuts
    return list(exact)
