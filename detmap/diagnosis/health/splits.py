"""Find pictures that are in two splits, by their content."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from detmap._base import progress
from detmap.data import Source
from detmap.diagnosis.health.findings import Outcome, finding, place_of_image, skipped, with_detail
from detmap.errors import InputError, count
from detmap.formats.support import dataset_places, dataset_yaml, paths
from detmap.formats.support.folders import suffix_of
from detmap.formats.support.open_files import read_bytes
from detmap.formats.support.split_folders import split_folders_around
from detmap.formats.support.splits import split_word
from detmap.formats.yolo.splits import pictures_at, pictures_in
from detmap.metrics.schema import FindingPlace

CODE = "pictures-in-two-splits"


class Picture(NamedTuple):
    """A picture's file, and the split that has it."""

    split: str
    file: str


def pictures_by_split(source: Source, folder: str | None) -> dict[str, list[str]]:
    """List the pictures of each split: as the input's ``data.yaml`` says, or else by the folders around `folder`."""
    for path in (source.name, *source.also_read):
        if suffix_of(path) in ("yaml", "yml") and paths.is_file(path):
            by_split = _of_dataset(path, source.split)
            if len(by_split) > 1:
                return by_split
    if folder is None:
        return {}
    by_split = {split: pictures_in(place) for split, place in split_folders_around(folder).items()}
    return {split: files for split, files in by_split.items() if files}


def _of_dataset(path: str, own_split: str | None) -> dict[str, list[str]]:
    """List the pictures of those splits of a ``data.yaml`` that are on this machine."""
    by_split = {}
    with suppress(InputError):  # a YAML file beside the labels may be something else
        dataset = dataset_yaml.read(path)
        for split, places in dataset_places.places_by_split(dataset, own_split).items():
            with suppress(InputError):  # as for a list of pictures that are elsewhere
                files = {file for place in places for file in pictures_at(place, dataset)}
                by_split[split_word(split)] = sorted(filter(paths.is_file, files))
    return {split: files for split, files in by_split.items() if files}


def shared_pictures(by_split: dict[str, list[str]]) -> list[Outcome]:
    """Find the pictures whose bytes are in more than one split. Only files of equal size are read."""
    if len(by_split) < 2:
        return skipped(
            [CODE], "No second split with pictures was found, in a data.yaml or in a folder beside this one."
        )
    pictures = [Picture(split, file) for split, files in by_split.items() for file in files]
    suspects = [picture for alike in _across_splits(pictures, _size) for picture in alike]
    digest = cache(_digest)  # two splits may name one file
    shared = _across_splits(progress.track(suspects, "comparing pictures", len(suspects)), digest)

    def locate(index: int) -> FindingPlace:
        """Give the places of all copies of one picture."""
        files = dict.fromkeys(picture.file for picture in shared[index])
        first, *others = [place_of_image(file, os.path.basename(file)) for file in files]
        splits = " and ".join(dict.fromkeys(picture.split for picture in shared[index]))
        return with_detail(first, f"in {splits}" if others else f"{splits} name this same file", others)

    message = f"{count(len(shared), 'picture')} in more than one split. A score on what was trained on is too high."
    return finding(CODE, message, np.arange(len(shared)), locate)


def unread_splits(
    source: Source,
    splits: Iterable[str],
) -> list[Outcome]:
    """Say which splits have labels that no check has seen."""
    if source.split is None:
        return []
    read = set(map(split_word, source.split.split(" + ")))
    unread = [split for split in splits if split_word(split) not in read]
    if not unread:
        return []
    reason = (
        f"Only the labels of {source.split} were read, not those of {' and '.join(unread)}. "
        f"To check another split, give the whole data set with --split {unread[0]}."
    )
    return skipped([], reason)


def _across_splits(pictures: Iterable[Picture], key: Callable[[str], Hashable]) -> list[list[Picture]]:
    """Group pictures by a key of their file, and keep the groups that span splits. The key None joins no group."""
    groups: dict[Hashable, list[Picture]] = defaultdict(list)
    for picture in pictures:
        groups[key(picture.file)].append(picture)
    groups.pop(None, None)
    return [alike for alike in groups.values() if len({picture.split for picture in alike}) > 1]


def _size(file: str) -> int | None:
    """Count a file's bytes. None for an empty file or a broken link, which is no picture."""
    try:
        return paths.size_of(file) or None
    except OSError:
        return None


def _digest(file: str) -> bytes | None:
    """Hash a file's bytes. None if they cannot be read."""
    try:
        return hashlib.sha256(read_bytes(file)).digest()
    except (OSError, InputError):
        return None
