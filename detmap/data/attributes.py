"""What an input says of its objects beside their shapes and classes, such as whether one is occluded."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import numpy as np

from detmap._base.arrays import Array, Ints
from detmap._base.records import Record


class Attributes(Record, frozen=True, kw_only=True):
    """The attributes of N rows.

    Attributes:
        n_rows: N, which there may be no column to tell.
        columns: by field, (N,) the values as the input gave them: text, a number, a bool or a list of these.
            None stands for a row that lacks the field.
    """

    n_rows: int
    columns: dict[str, Array]

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, object]]) -> Self:
        """Make the columns from a mapping for each row."""
        fields = dict.fromkeys(field for record in records for field in record)
        columns = {field: _column(record.get(field) for record in records) for field in fields}
        return cls(n_rows=len(records), columns=columns)

    @classmethod
    def of_columns(cls, columns: Mapping[str, Iterable[object]], n_rows: int) -> Self:
        """Make the columns from the values of each field."""
        return cls(n_rows=n_rows, columns={field: _column(values) for field, values in columns.items()})

    @classmethod
    def join(cls, parts: Sequence["Attributes"]) -> Self:
        """Put the rows of several parts end to end."""
        fields = dict.fromkeys(field for part in parts for field in part.columns)
        columns = {field: np.concatenate([part.values_of(field) for part in parts]) for field in fields}
        return cls(n_rows=sum(part.n_rows for part in parts), columns=columns)

    def values_of(self, field: str) -> Array:
        """Return (N,) the values of a field, which are all None if no row has it."""
        if field in self.columns:
            return self.columns[field]
        return np.full(self.n_rows, None, object)

    def take(self, rows: Ints) -> Self:
        """Return the attributes of some rows."""
        return self.replace(n_rows=len(rows), columns={field: column[rows] for field, column in self.columns.items()})


def _column(values: Iterable[object]) -> Array:
    """Make a flat array of Python values. Unlike `np.array`, this leaves a list among them as one value."""
    return np.fromiter(values, object)
