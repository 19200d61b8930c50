"""What detmap says about its input."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple, Self

from detmap._phrasing import for_the_caller

_LONGEST_QUOTE = 100  # characters: enough for a box, and not for a mask


class InputError(ValueError):
    """Input that cannot be scored. The message names the file, the place, the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(for_the_caller(message))


class OtherSide(InputError):
    """The input may be sound, but as detections where ground truth was asked for, or the reverse."""


class OtherGeometry(InputError):
    """The input may be sound, but with another kind of shape than was asked for."""


class DetmapWarning(UserWarning):
    """A notice, as the Python API raises it."""


class _NoticeFields(NamedTuple):
    """The fields of `Notice`, which as a NamedTuple itself could not phrase its message."""

    code: str
    message: str


class Notice(_NoticeFields):
    """What was assumed, or why a score may mislead.

    Attributes:
        code: a fixed word for programs to test, such as ``mix-up``. docs/my-map-is-zero.md lists them.
        message: the same for people, with the way out.
    """

    __slots__ = ()

    def __new__(cls, code: str, message: str) -> Self:
        """Phrase the message for the caller."""
        return super().__new__(cls, code, for_the_caller(message))


def count(number: int, noun: str) -> str:
    """Write a number with its noun: ``1 image``, ``2,500 images``, ``3 classes``."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith(("s", "x")) else "s"
    return f"{number:,} {noun}{ending}"


def quote(value: object) -> str:
    """Write a value from the input, cut short enough for a message."""
    text = repr(value)
    if len(text) <= _LONGEST_QUOTE:
        return text
    return f"{text[: _LONGEST_QUOTE - 3]}..."


def first_few(values: Iterable[object], most: int = 4) -> str:
    """Quote the first few values, with dots if there are more."""
    shown = [quote(value) for value in islice(values, most + 1)]
    if len(shown) > most:
        shown[-1] = "..."
    return ", ".join(shown)


def suggestion(word: str, known: Iterable[str]) -> str:
    """Write a sentence that offers the nearest known word, or else lists a few."""
    from difflib import get_close_matches

    choices = list(known)
    near = get_close_matches(word, choices, n=1)
    if near:
        return f"Did you mean {near[0]!r}?"
    return f"Choose from {first_few(choices, 12)}."
