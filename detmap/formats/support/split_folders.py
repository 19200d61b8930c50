"""Apply ``--split`` to a folder that holds several splits side by side, or lists them as the VOC kit does."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable

from detmap._base.records import Record
from detmap.data import Source
from detmap.errors import InputError, Notice, first_few, quote
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.folders import prefix_length
from detmap.formats.support.paths import is_file, is_folder, names_in
from detmap.formats.support.probing import probe_files
from detmap.formats.support.splits import split_word, unchosen_split_notices
from detmap.formats.support.text_files import read_text

_SPLIT_NAME = re.compile(r"(train|training|val|valid|validation|trainval|test|testing)(?:\d{4})?", re.IGNORECASE)
_ROBOFLOW_COCO_FILE = "_annotations.coco.json"
_LEVELS_TO_A_SPLIT = 2  # as in valid/images
_KINDS_WITH_A_FILE_FOR_EACH_SPLIT = ("json", "csv", "parquet")


class Part(Record, frozen=True, kw_only=True):
    """The part of an input that is read.

    Attributes:
        split: the name of its split, or those of its several splits, if the files show any.
        notices: one, if training images are read together with others.
    """

    fileset: FileSet
    split: str | None = None
    notices: tuple[Notice, ...] = ()


def of_split(fileset: FileSet, split: str | None, *, required: bool) -> Part:
    """Choose the files of one split, or without a choice all of them.

    Unless it is `required`, an input that lacks the split is read whole: Ultralytics calls any run's folder val.
    """
    if fileset.single or not fileset.files:
        return Part(fileset=fileset)
    if not split:
        return _all_splits(fileset, with_notice=required)
    if listing := _find_voc_listing(fileset, split):
        return Part(fileset=_listed_files(fileset, listing), split=split)

    by_split = _by_folder(fileset, split) or _by_file_name(fileset, split)
    names = _names_of_split(split, by_split)
    if len(names) == 1:
        return Part(fileset=probe_files(fileset.path, fileset.kind, by_split[names[0]]), split=names[0])
    if names or (by_split and required):
        raise InputError(
            f"{fileset.path}: --split: {quote(split)} is not one of its splits. Choose {first_few(by_split, 8)}."
        )
    return Part(fileset=fileset)


def check_split(source: Source, split: str | None) -> None:
    """Refuse a split if the input is known to be of another."""
    if split and source.split and _one_spelling(split) != _one_spelling(source.split):
        raise InputError(
            f"--split: {source.name} was read as the split {source.split}, not {split}. "
            "Give the whole data set, and state the split where it is read."
        )


def split_in_file_name(file: str, wanted: str = "") -> str | None:
    """Find the word that names a split in a file name such as ``instances_val2017.json``."""
    return _split_among(re.findall(r"[^-_. ]+", os.path.basename(file)), wanted)


def split_folders_around(folder: str) -> dict[str, str]:
    """Find a folder for each split: in `folder`, or beside it as ``train/images`` is beside ``valid/images``."""
    for parent in (folder, os.path.join(folder, "images")):
        inside = _split_folders_in(parent)
        if len(inside) > 1:
            return {name: os.path.join(parent, name) for name in inside}
    parent = os.path.abspath(folder)
    below: list[str] = []
    for _ in range(_LEVELS_TO_A_SPLIT):
        parent, own = os.path.split(parent)
        if _SPLIT_NAME.fullmatch(own):
            # COCO's train2014 and val2017 are two divisions of the same pictures.
            beside = [name for name in _split_folders_in(parent) if _year_of(name) == _year_of(own)]
            return {name: os.path.join(parent, name, *below) for name in beside}
        below.insert(0, own)
    return {}


def default_coco_split(path: str) -> str | None:
    """Return the split to read of a Roboflow export with a COCO file for each: as for a ``data.yaml``, validation."""
    splits = [name for name in _split_folders_in(path) if is_file(os.path.join(path, name, _ROBOFLOW_COCO_FILE))]
    if len(splits) < 2:
        return None
    return next(iter(_names_of_split("val", splits)), splits[0])


def _split_folders_in(parent: str) -> list[str]:
    """List the folders that are named as a split, apart from ``trainval``, which is meant to hold two others."""
    try:
        names = filter(_SPLIT_NAME.fullmatch, names_in(parent))
    except OSError:  # it need not exist, nor be open to the user
        return []
    return [name for name in names if _one_spelling(name) != "trainval" and is_folder(os.path.join(parent, name))]


def _year_of(split: str) -> str:
    """Return the digits in the name of a split."""
    return "".join(filter(str.isdecimal, split))


def _one_spelling(name: str) -> str:
    """Give ``Valid``, ``validation`` and COCO's ``val2017`` one spelling."""
    usual = _SPLIT_NAME.fullmatch(name)
    return split_word(usual[1] if usual else name)


def _all_splits(fileset: FileSet, *, with_notice: bool) -> Part:
    """Take all the files, and name their splits if they are of several."""
    by_split = _by_folder(fileset, wanted="")
    if len(by_split) < 2:
        return Part(fileset=fileset)
    notices = unchosen_split_notices(by_split, fileset.path) if with_notice else ()
    return Part(fileset=fileset, split=" + ".join(by_split), notices=notices)


def _names_of_split(wanted: str, held: Iterable[str]) -> list[str]:
    """Find the names that stand for the wanted split: those spelt like it, or else those that mean the same."""
    spelt_alike = [name for name in held if name.lower() == wanted.lower()]
    return spelt_alike or [name for name in held if _one_spelling(name) == _one_spelling(wanted)]


def _by_folder(fileset: FileSet, wanted: str) -> dict[str, list[str]]:
    """Group the files by the folder above them that names a split."""
    start = prefix_length(fileset.path)
    by_folder: dict[str, list[str]] = defaultdict(list)
    for file in fileset.files:
        by_folder[file[start:].rpartition(os.sep)[0]].append(file)
    by_split: dict[str, list[str]] = defaultdict(list)
    for folder, files in by_folder.items():
        if name := _split_among(folder.split(os.sep), wanted):
            by_split[name] += files
    return by_split


def _by_file_name(fileset: FileSet, wanted: str) -> dict[str, list[str]]:
    """Group files such as ``instances_val2017.json`` by the word in their name that names a split."""
    by_split: dict[str, list[str]] = defaultdict(list)
    if fileset.kind not in _KINDS_WITH_A_FILE_FOR_EACH_SPLIT:
        return by_split
    for file in fileset.files:
        if name := split_in_file_name(file, wanted):
            by_split[name].append(file)
    return by_split


def _split_among(words: list[str], wanted: str) -> str | None:
    """Find the first word that is a usual name of a split, or the wanted one."""
    for word in words:
        if _SPLIT_NAME.fullmatch(word) or word.lower() == wanted.lower():
            return word
    return None


def _find_voc_listing(fileset: FileSet, split: str) -> str | None:
    """Find the VOC kit's list of a split's images, which lies beside the folder of annotations."""
    folder = os.path.normpath(os.path.join(fileset.root, os.pardir, "ImageSets", "Main"))
    if fileset.kind != "xml" or not is_folder(folder):
        return None
    for name in (split, _one_spelling(split)):
        path = os.path.join(folder, f"{name}.txt")
        if is_file(path):
            return path
    raise InputError(f"{folder}: --split: there is no list {split}.txt. Choose a split that has one.")


def _listed_files(fileset: FileSet, listing: str) -> FileSet:
    """Choose the files of the images that a list names, one on each line."""
    file_of_stem = dict(zip(fileset.stems(), fileset.files))
    stems = [line.strip() for line in read_text(listing).splitlines() if line.strip()]
    missing = [stem for stem in stems if stem not in file_of_stem]
    if missing:
        raise InputError(
            f"{listing}: image {first_few(missing)} has no file in {fileset.root}. Add it, or correct the list."
        )
    return probe_files(fileset.path, fileset.kind, sorted({file_of_stem[stem] for stem in stems}))
