"""Read flags, scores and attributes from the texts that an XML format attaches to its objects by name."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.formats.support.flags import flag_of_attribute
from detmap.formats.support.numbers import Place, to_numbers
from detmap.formats.support.scores import SCORE_NAMES

NamedText = tuple[int, str, str]  # an object's row, a name, and the text that the object has under that name


class Scores(Record, frozen=True, kw_only=True):
    """The scores of N objects.

    Attributes:
        values: (N,) NaN where there is none.
        is_given: (N,) whether the file gives a score, which may itself be NaN.
    """

    values: Floats
    is_given: Bools


def flags_among(named_texts: Iterable[NamedText], n_rows: int) -> Ints:
    """Return (N,) the flags that the true ones among some texts set."""
    flags = np.zeros(n_rows, np.uint8)
    flag_of = cache(flag_of_attribute)  # most objects repeat a few names and texts
    for row, name, text in named_texts:
        if flag := flag_of(name, text):
            flags[row] |= flag
    return flags


def scores_among(named_texts: Iterable[NamedText], n_rows: int, place: Place) -> Scores:
    """Read each object's score, under the first of `SCORE_NAMES` that is filled in. The last such text holds."""
    texts_by_name: dict[str, dict[int, str]] = {name: {} for name in SCORE_NAMES}
    for row, name, text in named_texts:
        texts = texts_by_name.get(name.strip().lower())
        if texts is not None and text.strip():
            texts[row] = text

    scores = Scores(values=np.full(n_rows, np.nan), is_given=np.zeros(n_rows, np.bool_))
    for name, texts in texts_by_name.items():
        rows = np.fromiter(texts, np.int64, len(texts))
        rows = rows[~scores.is_given[rows]]
        scores.values[rows] = _numbers(texts, rows.tolist(), name, place)
        scores.is_given[rows] = True
    return scores


def _numbers(texts: dict[int, str], rows: list[int], name: str, place: Place) -> Floats:
    """Convert the texts that some rows have under a name."""
    return to_numbers([texts[row] for row in rows], lambda index: f"{place(rows[index])}: {name}")


def text_columns(n_rows: int) -> dict[str, list[str]]:
    """Start a table of texts by name and row, in which a column appears, blank, when it is first used."""
    return defaultdict(lambda: [""] * n_rows)
