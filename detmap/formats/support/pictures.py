"""Measure many image files, on all cores."""

from contextlib import closing

import numpy as np

from detmap._base import parallel, progress
from detmap._base.arrays import Floats
from detmap.errors import InputError
from detmap.formats.support.picture_headers import read_size, readable_sizes

_FILES_IN_CHUNK = 100  # enough to be worth a message to a worker
_COST_OF_A_FILE = 10_000  # in bytes of COCO JSON, which is the unit that decides whether workers are started


def picture_sizes(paths: list[str], *, required: bool = True) -> Floats:
    """Read the (N, 2) width and height after EXIF rotation, from the headers alone.

    A picture that cannot be read is an error if its size is `required`, and else has the size NaN.
    """
    chunks = [paths[start : start + _FILES_IN_CHUNK] for start in range(0, len(paths), _FILES_IN_CHUNK)]
    sizes: list[tuple[float, float] | None] = []
    with closing(parallel.process_map(readable_sizes, chunks, len(paths) * _COST_OF_A_FILE)) as results:
        for chunk_sizes in progress.track(results, "measuring images", len(chunks)):
            sizes += chunk_sizes
    sizes = [size or _second_try(path, required=required) for path, size in zip(paths, sizes)]
    return np.array(sizes, np.float64).reshape(-1, 2)


def _second_try(path: str, *, required: bool) -> tuple[float, float]:
    """Read a file in this process, whose Pillow may have plugins that a worker's lacks."""
    try:
        return read_size(path)
    except InputError:
        if required:
            raise
        return np.nan, np.nan
