"""Pick the attributes of an object, or the fields of an image, from what a file says of it."""

from collections.abc import Collection, Mapping

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data.attributes import Attributes, Fields
from detmap.data.rows import DIFFICULT


def other_fields(record: object, known: Collection[str] = ()) -> Fields:
    """Return a JSON object without the keys that have a meaning of their own. Any other value has no fields."""
    if not isinstance(record, Mapping):
        return {}
    return {key: value for key, value in record.items() if key not in known}


def of_numbers(fields: tuple[str, ...], table: Floats) -> Attributes:
    """Make attributes from an (N, F) table of numbers, in which the whole ones are codes."""
    columns = {
        field: [int(number) if number.is_integer() else number for number in column]
        for field, column in zip(fields, table.T.tolist())
    }
    return Attributes.of_columns(columns, len(table))


def of_difficulty(flags: Ints) -> Attributes:
    """Make the attributes of a format that only marks objects as difficult."""
    return Attributes.of_columns({"difficult": np.sign(flags & DIFFICULT).tolist()}, len(flags))
