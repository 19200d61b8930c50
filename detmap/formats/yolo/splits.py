"""Find the pictures and the label files of a split of a ``data.yaml``."""

import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain

from detmap._base.records import Record
from detmap.data.tables import IMAGE_SUFFIXES
from detmap.errors import InputError, first_few, quote
from detmap.formats.support import dataset_places, paths
from detmap.formats.support.dataset_places import images_beside, labels_beside
from detmap.formats.support.dataset_yaml import Dataset
from detmap.formats.support.folders import suffix_of, walk
from detmap.formats.support.paths import is_file, is_folder
from detmap.formats.support.probing import probe_files
from detmap.formats.support.text_files import read_text

_DEFAULT_SPLIT = "val"  # the one that Ultralytics validates on


class Split(Record, frozen=True, kw_only=True):
    """The files of a split.

    Attributes:
        name: None if the data set is not divided.
        pictures: also those that a list names, if none of its pictures is at hand.
        image_lists: the files that list the pictures.
    """

    name: str | None
    label_files: list[str]
    pictures: list[str]
    image_lists: Sequence[str] = ()


def read_split(dataset: Dataset, stated: str | None) -> Split:
    """Find the files of the stated split, by default ``val``."""
    name = stated or _DEFAULT_SPLIT
    places = dataset_places.locate_split(dataset, name)
    if not places and not (stated or dataset.splits):
        return _undivided(dataset)
    if not places:
        raise _no_such_split(dataset, name)
    label_files: list[str] = []
    pictures: list[str] = []
    files_in = cache(_files_in)  # labels may lie among their pictures
    for place in places:
        if is_file(place):
            listed = pictures_at(place, dataset)
            at_hand = list(filter(is_file, listed))
            label_files += filter(is_file, map(_label_file, listed))
            pictures += at_hand or listed  # without pictures, the list still tells which images have no objects
        else:
            label_files += _text_files(files_in(labels_beside(place))) or _text_files(files_in(place))
            pictures += filter(_is_picture, files_in(images_beside(place)))
    if not label_files:
        raise InputError(
            f"{dataset.path}: the {name} split has no label files. They belong in a labels folder beside images."
        )
    image_lists = list(filter(is_file, places))
    return Split(name=name, label_files=_each_once(label_files), pictures=_each_once(pictures), image_lists=image_lists)


def all_places(dataset: Dataset) -> list[str]:
    """Return the image lists, picture folders and label folders of all splits."""
    places = chain.from_iterable(dataset_places.places_by_split(dataset).values())
    return [path for place in places for path in {place, labels_beside(place)} if paths.exists(path)]


def pictures_at(place: str, dataset: Dataset) -> list[str]:
    """List the pictures of a folder, or those that a list names, which need not exist."""
    if not is_file(place):
        return pictures_in(images_beside(place))
    return [place] if _is_picture(place) else _listed_pictures(place, dataset)


def pictures_in(folder: str) -> list[str]:
    """List the image files in and below a folder, which need not exist."""
    return list(filter(_is_picture, _files_in(folder)))


def _label_files_in(folder: str) -> list[str]:
    """List the text files in and below a folder, which need not exist."""
    return _text_files(_files_in(folder))


def _files_in(folder: str) -> list[str]:
    """List the files in and below a folder, which need not exist."""
    return walk(folder) if is_folder(folder) else []


def _text_files(files: list[str]) -> list[str]:
    """Pick the text files by their extension."""
    return [file for file in files if suffix_of(file) == "txt"]


def _each_once(files: list[str]) -> list[str]:
    """Sort files, without repeats. A set would shuffle those that are sorted already, which are quick to sort."""
    return sorted(dict.fromkeys(files))


def _is_picture(path: str) -> bool:
    """Tell a picture by its extension."""
    return suffix_of(path) in IMAGE_SUFFIXES


def _label_file(picture: str) -> str:
    """Return a picture's label file: in the labels folder or, as Darknet has it, beside the picture."""
    beside = os.path.splitext(picture)[0] + ".txt"
    in_labels = labels_beside(beside)
    return in_labels if is_file(in_labels) else beside


def _no_such_split(dataset: Dataset, name: str) -> InputError:
    """Make the error for a split that the data set lacks, which offers those that it has."""
    others = dataset.splits or dataset_places.splits_with_folders(dataset)
    if others:
        fix = f"It has {first_few(others)}: choose one, as in --split {others[0]}."
    else:
        fix = f"Add a line such as '{name}: images/{name}', or leave out --split."
    return InputError(f"{dataset.path}: it names no {name} images. {fix}")


def _undivided(dataset: Dataset) -> Split:
    """Find the files beside a ``data.yaml`` that only names the classes, as supervision writes it."""
    if dataset_places.splits_with_folders(dataset):
        raise _no_such_split(dataset, _DEFAULT_SPLIT)
    label_files = _label_files_in(os.path.join(dataset.folder, "labels")) or _only_folder_of_text(dataset)
    pictures = pictures_in(os.path.join(dataset.folder, "images")) or pictures_in(os.path.dirname(label_files[0]))
    return Split(name=None, label_files=label_files, pictures=pictures)


def _only_folder_of_text(dataset: Dataset) -> list[str]:
    """Return the label files in and below the folder of a ``data.yaml``, if they all lie in one place."""
    fileset = probe_files(dataset.folder, "text", _label_files_in(dataset.folder))
    if len(set(map(os.path.dirname, fileset.files))) != 1:
        raise InputError(
            f"{dataset.path}: it names no val images, and there is no labels folder beside it. "
            "Add a line such as 'val: images/val', or give the folder of the labels."
        )
    return list(fileset.files)


def _listed_pictures(image_list: str, dataset: Dataset) -> list[str]:
    """Return the pictures of a file that has one path on each line."""
    text = read_text(image_list).replace("\\", "/").replace("\0", "")
    by_folder: dict[str, list[str]] = defaultdict(list)
    for path in map(str.strip, text.splitlines()):
        if path and not path.startswith("#"):
            folder, slash, file = path.rpartition("/")
            by_folder[folder + slash].append(file)
    pictures = []
    for folder, files in by_folder.items():
        place = _locate_listed(folder, files, image_list, dataset)
        pictures += [os.path.join(place, file) for file in files]
    return pictures


def _locate_listed(folder: str, files: list[str], image_list: str, dataset: Dataset) -> str:
    """Return the folder that holds some listed pictures, or their labels."""
    list_folder = os.path.dirname(os.path.abspath(image_list))
    # Ultralytics counts from the list if a line starts with ./, and else from the working folder.
    start = list_folder if folder.startswith("./") else os.curdir
    as_written = os.path.abspath(os.path.join(start, folder))
    candidates = [as_written]
    for ending in [folder, *dataset_places.endings(folder)]:
        candidates += [os.path.normpath(os.path.join(base, ending)) for base in (list_folder, dataset.folder)]

    for place in filter(dataset_places.exists, candidates):
        pictures = (os.path.join(place, file) for file in files)
        if any(is_file(picture) or is_file(_label_file(picture)) for picture in pictures):
            return place
    if dataset_places.exists(as_written) or dataset_places.exists(os.path.dirname(as_written)):
        return as_written  # images with no objects, in a copy of the data set without its pictures
    raise InputError(
        f"{image_list}: there is no picture and no label file for {quote(folder + files[0])}. A line counts from "
        "the list if it starts with ./, and else from the working folder. Correct the paths."
    )
