"""Refuse outputs that would destroy an input, or each other."""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import Self

from detmap._base.output import descriptor_of
from detmap._base.records import Record
from detmap.data import Rows
from detmap.data.tables import IMAGE_SUFFIXES
from detmap.errors import InputError
from detmap.formats.support import own_outputs
from detmap.formats.support.folders import suffix_of, walk
from detmap.formats.support.open_files import reading
from detmap.formats.support.paths import archive_of
from detmap.settings.catalog import flag, input_paths
from detmap.settings.options import Options

_NEVER_READ = ("md", "html")  # no format has these suffixes, so in an input folder they are reports


class Inputs(Record, frozen=True, kw_only=True):
    """The paths that a run reads.

    Attributes:
        named: the files and folders that the user gave.
        followed: the files and folders that those led the readers to.
        picture_folders: the folders in which the readers found pictures.
        base: the folder that relative paths count from.
    """

    named: list[str]
    followed: list[str]
    picture_folders: list[str]
    base: str

    @classmethod
    def of(cls, options: Options, entries: Iterable[object], base: str = "") -> Self:
        """Collect the paths in the options and in `entries`, which are paths, or rows that were read from them."""
        named = input_paths(options)
        followed = []
        picture_folders = []
        for entry in entries:
            if isinstance(entry, str | os.PathLike):
                named.append(os.path.expanduser(entry))
            elif isinstance(entry, Rows):
                source = entry.source
                if source.path is not None:
                    named.append(source.path)
                if source.names_from:
                    followed.append(source.names_from)
                followed.extend(source.files)
                followed.extend(source.also_read)
                if entry.images.folder:
                    picture_folders.append(entry.images.folder)
        return cls(named=named, followed=followed, picture_folders=picture_folders, base=base)

    def check(self, target: str | os.PathLike[str], origin: str) -> None:
        """Refuse a target that is an input. `origin` is the option or method that asks for it."""
        path = os.fspath(target)
        harmed = self._harmed_by(path)
        if harmed is None:
            return
        spelt_alike = os.path.normpath(harmed) in (os.path.normpath(path), os.path.join(self.base, path))
        what = "an input" if spelt_alike else f"the input {harmed}"
        raise InputError(f"{origin}: {path} is also {what}, which it would overwrite. Choose another path.")

    def _harmed_by(self, target: str) -> str | None:
        """Find the input that writing to a target would change, under whatever name or link."""
        descriptor = descriptor_of(target)
        target_status = _status(target if descriptor is None else descriptor)
        if target_status is None or not stat.S_ISREG(target_status.st_mode):
            return None

        # A stream is only added to, and its log may well lie in an input folder.
        candidates: Iterable[str] = self.named + self.followed
        if descriptor is None:
            candidates = self._at_risk(os.path.realpath(target))
        for path in candidates:
            place = os.path.join(self.base, path)
            status = _status(archive_of(place) or place)
            if status is not None and os.path.samestat(target_status, status):
                return path
        return None

    def _at_risk(self, target: str) -> Iterator[str]:
        """List the inputs that an existing file could be."""
        yield from self.named
        if own_outputs.is_own_output(target):  # the readers pass over it, unless it is named
            return
        yield from self.followed
        could_hold_labels = os.path.getsize(target) > 0 and suffix_of(target) not in _NEVER_READ
        if could_hold_labels:
            yield from self._files_in(self.named + self.followed)
        if suffix_of(target) in IMAGE_SUFFIXES:
            yield from self._files_in(self.picture_folders)

    def _files_in(self, paths: list[str]) -> Iterator[str]:
        """List every file under those of the paths that are folders."""
        for path in dict.fromkeys(paths):
            folder = os.path.join(self.base, path)
            if os.path.isdir(folder):
                with reading(folder):
                    yield from walk(folder)


def _status(file: str | int) -> os.stat_result | None:
    """Look up a path or a descriptor. Return None if it is not there, since then it cannot be lost."""
    try:
        return os.stat(file)
    except (OSError, ValueError):
        return None


def check_outputs(options: Options, entries: Iterable[object], base: str = "") -> None:
    """Refuse the outputs that the options ask for, if one would destroy an input or another output.

    Before any work, `entries` are the paths that were given. The rows that were read from them tell more.
    """
    outputs = options.outputs.paths()
    if not outputs:
        return
    inputs = Inputs.of(options, entries, base)
    written_by: dict[str, str] = {}
    for name, path in outputs.items():
        option = flag(name)
        for target in _targets_of(name, path):
            inputs.check(target, option)
            place = _place_of(target)
            if place is None:
                continue
            if place in written_by:
                raise InputError(
                    f"{option}: {target} is also the output of {written_by[place]}, which it would overwrite. "
                    "Choose another path."
                )
            written_by[place] = option


def _targets_of(name: str, path: str) -> list[str]:
    """List the paths that the output option of this name may write, and refuse a file for a folder or the reverse."""
    if name in ("plots", "pictures"):
        if os.path.exists(path) and not os.path.isdir(path):
            raise InputError(f"{flag(name)}: {path} is not a folder. Choose another path.")
        if name == "pictures":  # their names come from the result, which checks them
            return []
        return [path, *plot_files(path)]
    if os.path.isdir(path):
        raise InputError(f"{flag(name)}: {path} is a folder. Choose another path.")
    return [path]


def plot_files(folder: str | os.PathLike[str]) -> list[str]:
    """List the files that plots are saved as."""
    return [os.path.join(folder, name) for name in sorted(own_outputs.PLOT_FILES)]


def _place_of(target: str) -> str | None:
    """Name a target so that two spellings of it are equal. Return None for a stream or device, which outputs share."""
    if target == "-":
        return target
    is_stream = descriptor_of(target) is not None
    is_no_file = os.path.exists(target) and not os.path.isfile(target)
    if is_stream or is_no_file:
        return None
    with reading(target):
        return os.path.realpath(target)
