"""Read yes and no as people write them, and the attributes that mark an object as difficult or as a crowd."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Bools
from detmap.data.rows import CROWD, DIFFICULT
from detmap.errors import InputError, quote
from detmap.formats.support.numbers import Place

# What a true attribute or column says of an object, by its name in lower case without marks.
FLAGS = {
    "difficult": DIFFICULT,
    "isdifficult": DIFFICULT,
    "ignore": DIFFICULT,
    "ignored": DIFFICULT,
    "crowd": CROWD,
    "iscrowd": CROWD,
    "groupof": CROWD,
    "isgroupof": CROWD,
}

_YES = frozenset({"1", "1.0", "1,0", "true", "yes", "y"})
_NO = frozenset({"", "0", "0.0", "0,0", "-1", "false", "no", "n", "unspecified"})  # Open Images' -1 is "unknown"


def is_yes(text: str) -> bool:
    """Tell whether a text is one of the ways to write true."""
    return text.strip().lower() in _YES


def to_bools(texts: Sequence[str], place: Place) -> Bools:
    """Convert texts that must each mean yes or no. An empty one means no."""
    meanings = {text: is_yes(text) for text in dict.fromkeys(texts)}
    for text, means_yes in meanings.items():
        if not means_yes and text.strip().lower() not in _NO:
            raise InputError(f"{place(texts.index(text))}: the flag {quote(text)} is neither 1 nor 0. Correct it.")
    if not any(meanings.values()):
        return np.zeros(len(texts), np.bool_)
    return np.fromiter(map(meanings.get, texts), np.bool_)


def flag_of_attribute(name: str, value: str) -> int:
    """Return the flag that an attribute sets, or 0 if it is not true or has another meaning."""
    return flag_of_name(name) if is_yes(value) else 0


def flag_of_name(name: str) -> int:
    """Return the flag that an attribute or an element of this name stands for, or 0."""
    letters = "".join(filter(str.isalpha, name.lower()))
    return FLAGS.get(letters, 0)
