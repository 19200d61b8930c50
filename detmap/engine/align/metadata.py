"""Find the images of a metadata table in the ground truth. The table may cover other splits too."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Ints
from detmap.data import Images
from detmap.data.ids import Id, canonical, positions
from detmap.data.metadata import Metadata
from detmap.engine.align.placement import EXAMPLE_IMAGES, locate
from detmap.errors import InputError, first_few, quote


def place_rows(table: Metadata, images: Images) -> Ints:
    """Return (R,) the position of each row's image, or -1 for a row of another split. Raise if all are."""
    ways = _ways_to_try(table, images)
    for names in ways:
        places = _place_by(names, table, images)
        if (places >= 0).any():
            return places
    listed = first_few(ways[0], EXAMPLE_IMAGES) or "it has no rows"
    known = first_few(images.names or images.keys, EXAMPLE_IMAGES)
    raise InputError(
        f"{table.origin}: none of its images ({listed}) is in the ground truth ({known}). "
        "Give the table of this data set, with the ground truth's file names or ids."
    )


def _ways_to_try(table: Metadata, images: Images) -> list[list[str]]:
    """Order the table's columns of images by how surely they tell which image a row is about."""
    if not images.names:
        return table.images[::-1]
    if images.numbered:
        return table.images[:1]  # where the file names do not fit, the ids may be another split's, counted from 1 again
    return table.images


def _place_by(names: Sequence[str], table: Metadata, images: Images) -> Ints:
    """Place the rows by one column of names. Each split goes by itself, as it may use the names of another again."""
    rows_by_split: dict[str, list[int]] = defaultdict(list)
    for row, name in enumerate(names):
        if name:
            rows_by_split[table.splits[row] if table.splits else ""].append(row)
    if table.split and table.split in rows_by_split:
        rows_by_split = {table.split: rows_by_split[table.split]}

    places_by_split = {
        split: _find([canonical(names[row]) for row in rows], images, table.origin)
        for split, rows in rows_by_split.items()
    }
    places = np.full(len(names), -1, np.int64)
    for split in _splits_meant(places_by_split, images, table.origin):
        places[rows_by_split[split]] = places_by_split[split]
    return places


def _splits_meant(places_by_split: dict[str, Ints], images: Images, origin: str) -> list[str]:
    """Choose the splits whose rows count: all, unless two claim one image. Then only an exact fit settles it."""
    claimed = {split: set(places.tolist()) for split, places in places_by_split.items()}
    claims = np.bincount([place for places in claimed.values() for place in places if place >= 0], minlength=1)
    if claims.max() <= 1:
        return list(claimed)
    exact = [split for split, places in claimed.items() if places == set(range(len(images.keys)))]
    if len(exact) == 1:
        return exact
    image = int(claims.argmax())
    rivals = first_few(split for split, places in claimed.items() if image in places)
    raise InputError(
        f"{origin}: image {quote(images.title(image))} has rows in several splits ({rivals}). "
        "Keep only the rows of the split that is scored."
    )


def _find(keys: list[Id], images: Images, origin: str) -> Ints:
    """Find images by id or by file name. One that is not there gets -1."""
    distinct = list(dict.fromkeys(keys))
    places = locate(Images.of_ids(distinct), images, origin)

    # A column may mix ids and names. And where the ground truth has only ids, a file's stem may be one.
    left = [position for position, key in enumerate(distinct) if places[position] < 0 and isinstance(key, str)]
    if left:
        names = [str(distinct[position]) for position in left]
        found = locate(Images.of_ids([*names]) if images.names else Images.of_names(names), images, origin)
        places[left] = np.where(np.isin(found, places), -1, found)
    return places[positions(keys, distinct)]
