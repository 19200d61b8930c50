"""What an input says of its objects beside their shapes and classes, such as whether one is occluded."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Self

import msgspec
import numpy as np

from detmap._base.arrays import Array, Bools, Ints
from detmap._base.records import Record
from detmap.errors import InputError

Fields = Mapping[str, object]  # the attributes of one object, or the fields of one image

NO_VALUE = "(none)"  # the name of the value of a row that lacks a field

_TRUTH_VALUES = {"true": True, "false": False}
_SAME_MEANING = {"true": "1", "1": "true", "false": "0", "0": "false"}  # formats write yes and no either way
_NUMBER = r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?"  # without leading zeros, as "007" is a code


class Attributes(Record, frozen=True, kw_only=True):
    """The attributes of N rows.

    Attributes:
        n_rows: N, which there may be no column to tell.
        columns: by field, (N,) the values as the input gave them: text, a number, a bool or a list of these.
            None stands for a row that lacks the field.
        faults: by field, why its values cannot be told. That is an error only when the field is used.
    """

    n_rows: int
    columns: dict[str, Array]
    faults: dict[str, str] = msgspec.field(default_factory=dict)

    @classmethod
    def of_records(cls, records: Sequence[Fields]) -> Self:
        """Make the columns from a mapping for each row. A mapping within it gives fields such as ``extra.pose``."""
        fields = dict.fromkeys(chain.from_iterable(records))
        columns: dict[str, Array] = {}
        for field in fields:
            columns |= _flat_columns(field, [record.get(field) for record in records])
        return cls(n_rows=len(records), columns=columns)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Iterable[object]], n_rows: int) -> Self:
        """Make the columns from the values of each field."""
        return cls(n_rows=n_rows, columns={field: _column(values) for field, values in columns.items()})

    @classmethod
    def of_texts(cls, columns: Mapping[str, Sequence[str]], n_rows: int) -> Self:
        """Make the columns of a format that has only text. A field without a name or without any value is left out."""
        values = {}
        for field, texts in columns.items():
            value_of = {text: value_of_text(text) for text in set(texts)}  # most rows repeat a few texts
            if field and any(value is not None for value in value_of.values()):
                values[field] = map(value_of.get, texts)
        return cls.of_columns(values, n_rows)

    @classmethod
    def join(cls, parts: Sequence["Attributes"]) -> Self:
        """Put the rows of several parts end to end."""
        fields = dict.fromkeys(field for part in parts for field in part.columns)
        columns = {field: np.concatenate([part._column_or_blank(field) for part in parts]) for field in fields}
        faults = {field: cause for part in reversed(parts) for field, cause in part.faults.items()}
        return cls(n_rows=sum(part.n_rows for part in parts), columns=columns, faults=faults)

    def values_of(self, field: str) -> Array:
        """Return (N,) the values of a field, which are all None if no row has it."""
        if field in self.faults:
            raise InputError(self.faults[field])
        return self._column_or_blank(field)

    def _column_or_blank(self, field: str) -> Array:
        """Return (N,) a field's column, or one of None."""
        if field in self.columns:
            return self.columns[field]
        return np.full(self.n_rows, None, object)

    def to_records(self) -> list[dict[str, object]]:
        """Return a mapping for each row, of the fields that it has."""
        records: list[dict[str, object]] = [{} for _ in range(self.n_rows)]
        for field, column in self.columns.items():
            for record, value in zip(records, column):
                if value is not None:
                    record[field] = value
        return records

    def without(self, fields: Collection[str]) -> Self:
        """Return the attributes without some fields."""
        return self.replace(columns={field: column for field, column in self.columns.items() if field not in fields})

    def names(self, field: str) -> list[tuple[str, ...]]:
        """Name each row's values of a field, as `value_name` does. A list of tags gives a row several names.

        Names that differ only in letter case or Unicode form are one, and are spelt as where it first occurs.
        """
        as_spelt = list(map(_value_names, self.values_of(field)))
        first_spelling: dict[str, str] = {}
        respelt = {}
        for names in dict.fromkeys(as_spelt):
            spellings = [first_spelling.setdefault(_caseless(name), name) for name in names]
            respelt[names] = tuple(dict.fromkeys(spellings))
        return [respelt[names] for names in as_spelt]

    def rows_by_name(self, field: str) -> dict[str, Ints]:
        """Return the rows that have each value of a field, by its name, in the order of first use."""
        rows = defaultdict(list)
        for row, names in enumerate(self.names(field)):
            for name in names:
                rows[name].append(row)
        return {name: np.array(members, np.int64) for name, members in rows.items()}

    def has_value(self, field: str, value: object) -> Bools:
        """Tell (N,) which rows have a value that a user names. Here 1 is also true, and 0 is also false."""
        name = _caseless(value_name(value))
        wanted = {name, _SAME_MEANING.get(name, name)}
        return np.array([not wanted.isdisjoint(map(_caseless, names)) for names in self.names(field)], np.bool_)

    def take(self, rows: Ints) -> Self:
        """Return the attributes of some rows."""
        return self.replace(n_rows=len(rows), columns={field: column[rows] for field, column in self.columns.items()})


def records_of_objects(given: object, n_rows: int) -> list[Fields] | None:
    """Read a dict of lists, or a list of dicts, as a mapping for each object. None if it does not fit their number."""
    if isinstance(given, list):
        fits = len(given) == n_rows and all(isinstance(record, dict | None) for record in given)
        return [record or {} for record in given] if fits else None
    if isinstance(given, dict) and all(isinstance(values, list) and len(values) == n_rows for values in given.values()):
        return [{field: values[row] for field, values in given.items()} for row in range(n_rows)]
    return None


def merged(parts: Iterable[Fields]) -> Fields:
    """Join the attributes of an object's shapes. The first value holds, but as with flags, a yes beats a no."""
    fields: dict[str, object] = {}
    for part in parts:
        for field, value in part.items():
            if value is not None and not fields.get(field):
                fields[field] = value
    return fields


def value_as_text(value: object) -> str:
    """Write a value for a format that has only text, so that `value_of_text` gives it back. A list is JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()


def value_of_text(text: str) -> object:
    """Read a value from a format that has only text. It is a bool, a number or a list only if that loses nothing."""
    text = text.strip()
    if not text:
        return None
    if text.lower() in _TRUTH_VALUES:
        return _TRUTH_VALUES[text.lower()]
    if text.startswith("["):
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=list[str | int | float | bool])
    if not re.fullmatch(_NUMBER, text):
        return text
    if "." not in text:
        return int(text)
    number = float(text)
    return number if number.is_integer() or repr(number) == text else text  # "1.10" may be a version


def value_name(value: object) -> str:
    """Spell one value the same whichever format it is from: ``true``, ``1`` for 1.0 too, ``(none)``, or its text."""
    if isinstance(value, str):
        value = value_of_text(value)
    if value is None or value != value:  # NaN is a data frame's blank
        return NO_VALUE
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _caseless(name: str) -> str:
    """Return a name without its letter case and Unicode form."""
    return unicodedata.normalize("NFC", name).casefold()


def _value_names(value: object) -> tuple[str, ...]:
    """Name a value, or each of a list of them once."""
    if isinstance(value, str | int | float | None):
        return _names_of_single(value)
    if isinstance(value, list):
        return tuple(dict.fromkeys(map(value_name, value))) or (NO_VALUE,)
    return (value_name(value),)


@lru_cache(maxsize=4096, typed=True)  # most rows repeat a few values
def _names_of_single(value: str | float | None) -> tuple[str, ...]:
    """Name a number or a text, which may spell a list."""
    meant = value_of_text(value) if isinstance(value, str) else value
    return _value_names(meant) if isinstance(meant, list) else (value_name(meant),)


def _flat_columns(field: str, values: list[object]) -> dict[str, Array]:
    """Make a field's column unless it is blank, and a column with a dotted name for each key of its mappings."""
    columns = {}
    if dict in map(type, values):
        nested = Attributes.of_records([value if isinstance(value, dict) else {} for value in values])
        columns = {f"{field}.{key}": column for key, column in nested.columns.items()}
        values = [None if isinstance(value, dict) else value for value in values]
    if "" in values:
        values = [None if value == "" else value for value in values]
    if any(value is not None for value in values):
        columns[field] = _column(values)
    return columns


def _column(values: Iterable[object]) -> Array:
    """Make a flat array of Python values. Unlike `np.array`, this leaves a list among them as one value."""
    return np.fromiter(values, object)
