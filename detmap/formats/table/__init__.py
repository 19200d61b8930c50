"""Read tables with a box in each row: CSV, Parquet, JSON rows, and Arrow tables in memory.

Each source gives chunks of Arrow columns to `assembly`. There `column_plan` gives each column its role, `cells`
converts the rows chunk by chunk, and `images` names their images. Importing this package does not import pyarrow.
"""

from typing import TYPE_CHECKING

from detmap.formats.support.columns import Columns
from detmap.formats.support.request import Request

if TYPE_CHECKING:
    import pyarrow as pa


def read_arrow(table: "pa.Table", name: str, request: Request) -> Columns:
    """Read a table in memory. `name` is what messages call it, and they count its rows from 0."""
    from detmap.formats.table.typed import ROWS_AT_ONCE, numbered, read_parts

    parts = numbered(table.to_batches(ROWS_AT_ONCE))
    return read_parts(table.schema, parts, name=name, files=[name], kind="table", n_rows=len(table), request=request)
