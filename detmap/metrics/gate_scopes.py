"""What stands before a gate's figure: ``[FIELD=VALUE:][CLASS:]``, with ``*`` for every value or every class."""

import enum
import re
from collections.abc import Container

from detmap._base.records import Record
from detmap.errors import InputError, quote

_QUOTED = r'"(?:[^"]|"")*"'  # as in CSV, a quote within quotes is written twice
_SLICE = rf'(?P<field>{_QUOTED}|[^":=][^=]*)=(?P<value>{_QUOTED}|(?!")[^:]*)'
_SCOPE = rf"{_SLICE}(?::(?P<class>.+))?"


class Every(enum.Enum):
    """The star, which stands for every class or for every value of a field."""

    ONE = "*"


class Scope(Record, frozen=True, kw_only=True):
    """The part of the data that a gate is on, in the user's words.

    Attributes:
        field: what to slice by; None for all the data.
        value: which of its slices.
        class_word: a class's name or id; None for all classes together.
    """

    field: str | None = None
    value: str | Every = ""
    class_word: str | Every | None = None

    @property
    def has_star(self) -> bool:
        """Whether the gate is on several slices or classes, each by itself."""
        return Every.ONE in (self.value, self.class_word)


def parse_scope(text: str | None, class_names: Container[str]) -> Scope:
    """Read what stands before the figure, without the last colon. A class's exact name is always that class."""
    if text is None:
        return Scope()
    if "=" not in text or text in class_names or re.fullmatch(_QUOTED, text):
        return Scope(class_word=_name_or_every(text))
    parts = re.fullmatch(_SCOPE, text)
    if parts is None:
        raise InputError(
            f"{quote(text)} is neither a class nor a slice. Write FIELD=VALUE:CLASS:METRIC, "
            "with double quotes around a name that holds : or =."
        )
    class_word = None if parts["class"] is None else _name_or_every(parts["class"])
    return Scope(field=_name(parts["field"]), value=_name_or_every(parts["value"]), class_word=class_word)


def _name_or_every(text: str) -> str | Every:
    """Read a name, or the star if it stands without quotes."""
    if text == Every.ONE.value:
        return Every.ONE
    return _name(text)


def _name(text: str) -> str:
    """Remove the quotes around a name, if it has any."""
    if re.fullmatch(_QUOTED, text):
        return text[1:-1].replace('""', '"')
    return text
