"""Read the columns of a table that have no role as the attributes of its objects."""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pyarrow as pa

from detmap._base.arrays import Array
from detmap.data.attributes import Attributes, value_of_text
from detmap.formats.support.arrow import distinct_texts, is_text
from detmap.formats.support.sheet import plain_name
from detmap.formats.table import column_names as usual
from detmap.formats.table.chunks import Chunk
from detmap.formats.table.column_roles import ColumnPool, is_role

# Beside the roles, these columns have a meaning in some tables.
_MEANINGFUL = frozenset(
    ("area", "name", usual.SUBMISSION, *usual.ANGLE, *usual.BOX_IN_ONE_CELL, *chain.from_iterable(usual.IMAGE_SIZE))
)


def attribute_columns(pool: ColumnPool, flags: Iterable[int]) -> dict[str, int]:
    """Find the columns of attributes, by title: those of the flags, and those that no role has taken."""
    titles = {position: pool.header.titles[position].strip() for position in sorted({*pool.unused(), *flags})}
    kept = {position: title for position, title in titles.items() if _is_attribute(plain_name(title))}
    return {title.removeprefix(usual.ATTRIBUTE_PREFIX): position for position, title in kept.items()}


def is_free_for_an_attribute(name: str) -> bool:
    """Tell whether a column with this plain name is read as an attribute, whatever other columns its table has."""
    return _is_attribute(name) and not is_role(name) and name not in _MEANINGFUL


def _is_attribute(name: str) -> bool:
    """Tell an attribute from a column with no title, a data frame's index, and a shape that is not read."""
    return bool(name) and not usual.ROW_NUMBER.fullmatch(name) and name not in usual.OTHER_SHAPE


def read_attributes(rows: Chunk, positions: Mapping[str, int]) -> Attributes:
    """Convert some columns to attributes."""
    columns = {title: _values(rows.cells[position]) for title, position in positions.items()}
    return Attributes(n_rows=len(rows), columns=columns)


def _values(cells: pa.Array) -> Array:
    """Return (R,) the Python value of each cell. Cells with the same text share theirs."""
    if not (is_text(cells) or pa.types.is_dictionary(cells.type)):
        return np.fromiter(cells.to_pylist(), object)
    codes, texts = distinct_texts(cells)
    return np.fromiter(map(value_of_text, texts), object)[codes]
