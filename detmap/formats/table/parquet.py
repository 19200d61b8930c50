"""Read a Parquet file with a box in each row."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from detmap._base import limits
from detmap.errors import InputError
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.table.typed import ROWS_AT_ONCE, numbered, read_parts


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take any Parquet file, so that its errors say which columns it lacks."""
    return True


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the file batch by batch, without its columns of bytes, which may hold pictures."""
    file = fileset.only_file()
    with file.stream() as stream:
        try:
            parquet = _open(stream)
            _check_size(parquet.metadata, file.path)
            _refuse_rows_of_images(parquet.schema_arrow, file.path)
            fields = [field for field in parquet.schema_arrow if not _holds_bytes(field.type)]
            columns = None if len(fields) == len(parquet.schema_arrow) else [field.name for field in fields]
            batches = parquet.iter_batches(ROWS_AT_ONCE, columns=columns, use_threads=False)
            return read_parts(
                pa.schema(fields),
                numbered(batches),
                name=file.path,
                files=[file.path],
                n_rows=parquet.metadata.num_rows,
                kind="parquet",
                request=request,
            )
        except (pa.ArrowException, OSError) as error:
            cause = str(error).strip().rstrip(".")
            raise InputError(f"{file.path}: it cannot be read as Parquet: {cause}. Write or copy it again.") from None


def _open(stream: BinaryIO) -> pq.ParquetFile:
    """Open a file so that its text stays coded, as Parquet stores it: the name of an image is not made for each row."""
    plain = pq.ParquetFile(stream)
    texts = [field.name for field in plain.schema_arrow if field.type in (pa.string(), pa.large_string())]
    return pq.ParquetFile(stream, metadata=plain.metadata, read_dictionary=texts)


def _check_size(metadata: pq.FileMetaData, path: str) -> None:
    """Raise for more rows than the limit, which a small file can hold if they repeat."""
    if metadata.num_rows > limits.PARQUET_ROWS:
        raise InputError(f"{path}: it has more rows than the limit of {limits.PARQUET_ROWS:,}. Split the data set.")


def _refuse_rows_of_images(schema: pa.Schema, path: str) -> None:
    """Raise for a Hugging Face data set, which is read only in memory."""
    if any(field.name == "objects" and pa.types.is_nested(field.type) for field in schema):
        raise InputError(
            f"{path}: it has a row for each image, as a Hugging Face data set does, and not for each box. "
            "Load it in Python, and give the data set to detmap.evaluate or detmap.convert."
        )


def _holds_bytes(kind: pa.DataType) -> bool:
    """Tell whether a column is one of plain bytes."""
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))
