"""The value of ``--score``: one threshold, one for each class, or the F-score by which to choose one."""

import os
import re
from collections.abc import Iterable, Mapping

from detmap._base.records import Record
from detmap.errors import InputError, quote
from detmap.settings import parsing

OTHERS = "*"  # the key of the threshold for the classes that have none of their own

_EXAMPLE = 'Write a JSON object of thresholds by class, such as {"car": 0.5, "*": 0.3}.'
_BEST_F = r"best-f(\d{1,3}(?:\.\d{1,6})?)"


class BestF(Record, frozen=True, kw_only=True):
    """The wish for the threshold of the best F-score, in which recall weighs `beta` times as much as precision."""

    beta: float


class ClassScores(Record, frozen=True, kw_only=True):
    """A score threshold for each class.

    Attributes:
        thresholds: by a class's name or id, as text, or by `OTHERS`.
        origin: the file that they were read from, if any.
    """

    thresholds: dict[str, float]
    origin: str | None = None

    def entries(self) -> list[str]:
        """Write each threshold exactly, in one order however they were given."""
        return [f"{name}:{threshold!r}" for name, threshold in sorted(self.thresholds.items())]


def names_a_file(text: str) -> bool:
    """Tell the path of a file of thresholds from a number, from ``best-f1`` and from a JSON object."""
    if re.fullmatch(_BEST_F, text.strip().lower()) or text.lstrip().startswith("{"):
        return False
    try:
        float(text)
    except ValueError:
        return True
    return False


def parse_score(value: object) -> float | BestF | ClassScores:
    """Read a number, ``best-f1`` or another F-score, or thresholds by class: a mapping, JSON, or a file of JSON."""
    if isinstance(value, Mapping):
        return ClassScores(thresholds=_checked(value.items()))
    if isinstance(value, os.PathLike):
        return _read_file(parsing.path(value))
    if not isinstance(value, str):
        return parsing.number(value)
    if names_a_file(value):
        return _read_file(parsing.path(value))
    if value.lstrip().startswith("{"):
        return ClassScores(thresholds=_checked(_pairs_in_json(value)))
    best_f = re.fullmatch(_BEST_F, value.strip().lower())
    if best_f is None:
        return parsing.number(value)
    beta = float(best_f[1])
    if not beta:
        raise InputError("an F-score's beta is above 0. Write best-f0.5 to favour precision, or use --min-precision.")
    return BestF(beta=beta)


def _read_file(path: str) -> ClassScores:
    """Read thresholds by class from a JSON file."""
    text = parsing.small_text_file(path, "Give a number, best-f1, or a JSON file of thresholds by class.")
    try:
        return ClassScores(thresholds=_checked(_pairs_in_json(text)), origin=path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _pairs_in_json(text: str) -> Iterable[tuple[object, object]]:
    """List the keys and values of a JSON object, also those of a key that comes twice."""
    import json

    try:
        content = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not JSON: {error}. {_EXAMPLE}") from None
    if not isinstance(content, tuple):
        raise InputError(f"this is no JSON object. {_EXAMPLE}")
    return content


def _checked(pairs: Iterable[tuple[object, object]]) -> dict[str, float]:
    """Return each class's threshold as a number. A class may have only one."""
    thresholds: dict[str, float] = {}
    for key, value in pairs:
        name = str(key)
        try:
            threshold = parsing.number(value)
        except InputError:
            raise InputError(f"the threshold of {quote(name)} is not a number. {_EXAMPLE}") from None
        if thresholds.setdefault(name, threshold) != threshold:
            raise InputError(f"{quote(name)} has two thresholds, {thresholds[name]} and {threshold}. Choose one.")
    if not thresholds:
        raise InputError(f"there are no thresholds. {_EXAMPLE}")
    return thresholds
