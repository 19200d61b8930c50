"""Tell whether the Parquet files in a folder are the shards of one table, and not several models' or splits'."""

import os
import re

from detmap._base.records import Record
from detmap.errors import InputError
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.splits import split_in

# A number alone is no sign of a shard: model1 and epoch_10 have one too.
_SHARD_NAMES = (
    re.compile(r"(?P<table>.*)-(?P<number>\d+)-of-(?P<total>\d+)\b"),  # Hugging Face
    re.compile(r"(?P<table>(.*[-_.])?(part|shard|chunk|rank)|data)[-_.]?(?P<number>\d+)\b"),  # Spark, Dask, DuckDB
    re.compile(r"(?P<table>[0-9a-f]{32})-(?P<number>\d+)\.parquet"),  # pyarrow's write_to_dataset
    re.compile(r"(?P<table>)(?P<number>0\d{3,})\.parquet"),  # the Hugging Face Hub's own conversion, and polars
)


class _Shard(Record, frozen=True, kw_only=True):
    """What the name of a file says.

    Attributes:
        table: its folder, and what all the shards' names start with.
        total: how many shards the table has, if the name tells.
    """

    path: str
    table: tuple[str, str]
    number: int
    total: int | None


def shard_paths(fileset: FileSet) -> list[str]:
    """Return the files of a folder in the order of their numbers. Raise unless they are one whole table."""
    shards = [shard for shard in map(_as_shard, fileset.files) if shard]
    if not shards and len(fileset.files) == 1:
        return list(fileset.files)
    n_tables = len({(shard.table, shard.total) for shard in shards})
    if n_tables != 1 or len({shard.number for shard in shards}) < len(fileset.files):
        raise _several_tables(fileset)
    total = shards[0].total
    if total not in (None, len(shards)):
        raise InputError(
            f"{fileset.path}: it holds {len(shards)} of the {total} shards that the name {shards[0].path} speaks of. "
            "Copy all of them, or give one file to read it alone."
        )
    return [shard.path for shard in sorted(shards, key=lambda shard: shard.number)]


def _as_shard(path: str) -> _Shard | None:
    """Read the name of a file, if it is that of a shard."""
    folder, name = os.path.split(path)
    for pattern in _SHARD_NAMES:
        if match := pattern.match(name.lower()):
            total = match.groupdict().get("total")
            return _Shard(
                path=path,
                table=(folder, match["table"]),
                number=int(match["number"]),
                total=int(total) if total else None,
            )
    return None


def _several_tables(fileset: FileSet) -> InputError:
    """Make the error for files that must not be read together."""
    splits = sorted({split for split in map(split_in, fileset.stems()) if split})
    if len(splits) > 1:
        return InputError(f"{fileset.path}: it holds the splits {', '.join(splits)}. Choose one with --split.")
    return InputError(
        f"{fileset.path}: it holds {len(fileset.files)} files such as {fileset.files[0]}, and they are not named as "
        "the shards of one table. Give the one to read, or name them part-0.parquet, part-1.parquet and so on, in "
        "one folder."
    )
