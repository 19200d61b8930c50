"""Read a Parquet file, or a folder of shards, with a row for each box or for each image."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from detmap._base import limits
from detmap.errors import InputError
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.request import Request
from detmap.formats.support.text_files import check_not_blank
from detmap.formats.table.objects import ImageRows, class_names, has_objects, stored_features
from detmap.formats.table.shards import shard_paths
from detmap.formats.table.typed import ROWS_AT_ONCE, Part, numbered, read_parts


class _File:
    """A Parquet file, without its plain bytes, which may be pictures and are never read.

    Attributes:
        schema: the columns that are read. Its metadata are the file's.
    """

    def __init__(self, file: OpenFile) -> None:
        """Read what the file says of itself."""
        check_not_blank(file)
        self.path = file.path
        self._file = file
        with file.stream() as stream, self._naming_faults():
            parquet = pq.ParquetFile(stream)
            self._metadata = parquet.metadata
            self._columns = _columns_without_bytes(parquet.schema)
            no_rows = parquet.read_row_groups([], self._columns, use_threads=False)
        self.schema = no_rows.schema.with_metadata(parquet.schema_arrow.metadata or {})
        self.n_rows: int = self._metadata.num_rows

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the rows. Text stays coded, as Parquet stores it, so an image's name is not made for each row."""
        texts = [field.name for field in self.schema if field.type in (pa.string(), pa.large_string())]
        with self._file.stream() as stream, self._naming_faults():
            parquet = pq.ParquetFile(stream, metadata=self._metadata, read_dictionary=texts, pre_buffer=False)
            yield from parquet.iter_batches(ROWS_AT_ONCE, columns=self._columns, use_threads=False)

    def most_values(self) -> int:
        """Count the values of the column that has the most, where a list counts as its items."""
        groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]
        columns = range(self._metadata.num_columns)
        return max(sum(group.column(column).num_values for group in groups) for column in columns)

    @contextmanager
    def _naming_faults(self) -> Iterator[None]:
        """Turn Arrow's errors into one that names the file."""
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise _unreadable(self.path, error) from None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take any Parquet file, so that its errors say which columns it lacks."""
    return True


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the files as one table."""
    if fileset.single:
        files = [_File(fileset.single)]
    else:
        files = [_File(fileset.open_file(path)) for path in shard_paths(fileset)]
    name = files[0].path if len(files) == 1 else fileset.path
    files = [file for file in files if file.n_rows] or files[:1]  # one with no rows may have other types
    _check_alike(files)
    read_rows = _read_images if has_objects(files[0].schema) else _read_boxes
    try:
        return read_rows(files, name, request)
    except pa.ArrowException as error:
        raise _unreadable(name, error) from None
    finally:
        pa.default_memory_pool().release_unused()  # Arrow keeps what it has freed, where NumPy cannot use it


def read_whole(file: OpenFile) -> pa.Table:
    """Read a file as a plain table."""
    parquet = _File(file)
    _check_size(parquet.n_rows, "rows", file.path)
    batches = list(parquet.batches())
    return pa.Table.from_batches(batches, None if batches else parquet.schema)


def _read_boxes(files: Sequence[_File], name: str, request: Request) -> Columns:
    """Read rows that are boxes, batch by batch."""
    n_rows = sum(file.n_rows for file in files)
    _check_size(n_rows, "rows", name)
    paths = [file.path for file in files]
    parts = _parts(files)
    return read_parts(files[0].schema, parts, name=name, files=paths, kind="parquet", n_rows=n_rows, request=request)


def _read_images(files: Sequence[_File], name: str, request: Request) -> Columns:
    """Read rows that are images, as those of a Hugging Face data set are."""
    _check_size(sum(file.most_values() for file in files), "values in a column", name)
    parts = list(_parts(files))
    schema = parts[0].cells.schema if parts else files[0].schema
    rows = ImageRows(
        pa.Table.from_batches([part.cells for part in parts], schema),
        features=stored_features(files[0].schema),
        name=name,
        files=[file.path for file in files],
        locations=np.concatenate([np.empty((0, 2), np.int32), *(part.locations for part in parts)]),
    )
    if rows.images is None:
        raise InputError(
            f"{name}: it has a row for each image, and neither an image_id nor a file_name that tells them apart. "
            "Add one, or load it in Python and give it to detmap.evaluate, which pairs lists of images by position."
        )
    return rows.read(rows.images, kind="parquet", request=request)


def _parts(files: Sequence[_File]) -> Iterator[Part]:
    """Yield the rows of one file after the other."""
    return chain.from_iterable(numbered(file.batches(), index) for index, file in enumerate(files))


def _columns_without_bytes(schema: pq.ParquetSchema) -> list[str] | None:
    """List the innermost columns that are not plain bytes, such as ``image.path``. None stands for all."""
    columns = [schema.column(index) for index in range(len(schema))]
    kept = [column for column in columns if (column.physical_type, column.logical_type.type) != ("BYTE_ARRAY", "NONE")]
    return None if len(kept) == len(columns) else [column.path for column in kept]


def _check_alike(files: Sequence[_File]) -> None:
    """Raise unless all shards have the same columns, and number the classes alike."""
    first, *others = files
    for file in others:
        if not file.schema.equals(first.schema):
            raise InputError(
                f"{file.path}: its columns or their types differ from those of {first.path}. "
                "Write all shards alike, or give the one to read."
            )
        if class_names(stored_features(file.schema)) != class_names(stored_features(first.schema)):
            raise InputError(
                f"{file.path}: it names its classes differently from {first.path}. Write all shards from one data set."
            )


def _check_size(size: int, noun: str, path: str) -> None:
    """Raise for more rows than the limit, which a small file can hold if they repeat."""
    if size > limits.PARQUET_ROWS:
        raise InputError(f"{path}: it has more {noun} than the limit of {limits.PARQUET_ROWS:,}. Split the data set.")


def _unreadable(path: str, error: Exception) -> InputError:
    """Make the error for a file that Arrow cannot decode."""
    cause = str(error).strip().rstrip(".")
    return InputError(f"{path}: it cannot be read as Parquet: {cause}. Write or copy it again.")
