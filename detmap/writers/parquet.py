"""Write a Parquet file with a row for each box."""

import pyarrow.parquet

from detmap._base.output import writing
from detmap.data import Rows
from detmap.errors import Notice
from detmap.writers.table import MEASUREMENTS, to_table

_ROWS_IN_GROUP = 1 << 16  # a reader holds a whole group in memory


def write(rows: Rows, path: str) -> list[Notice]:
    """Write the rows' table.

    Measurements seldom repeat, so they are stored plain: packing them saves a quarter, and reads several times slower.
    """
    table = to_table(rows)
    coded = [title for title in table.column_names if title not in MEASUREMENTS]
    with writing(path, "wb") as file:
        pyarrow.parquet.write_table(
            table,
            file,
            row_group_size=_ROWS_IN_GROUP,
            use_dictionary=coded,
            compression={title: "snappy" if title in coded else "none" for title in table.column_names},
        )
    return []
