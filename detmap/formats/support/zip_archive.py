"""List and check a zip archive, and unpack its members in memory. Nothing is ever written."""

import io
import os
import re
import stat
import struct
import zipfile
import zlib
from collections import defaultdict
from functools import lru_cache

from detmap._base import limits
from detmap.errors import InputError, quote
from detmap.formats.support import foreign
from detmap.formats.support.open_files import changed_error, peek, reading, version_of
from detmap.formats.support.unpacking import UNPACK_IT, check_unpacked_size, damaged_error

_ARCHIVES_KEPT = 2  # one for each side
_ENTRY_MARK = b"PK\x01\x02"  # starts each entry in the list of members
_NAME_OFFSET = 30  # in the header before each member's data, which repeats its name
_ENCRYPTED_FLAG = 0x1
_UTF8_FLAG = 0x800
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile unpacks the others with no bound on memory
_LEADS_OUTSIDE = re.compile(r"^/+[^/]|^[A-Za-z]:/|(^|/)\.\.(/|$)")
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, NotImplementedError, UnicodeDecodeError)


def open_archive(path: str) -> "ZipArchive":
    """Return the archive at a path. It is listed again only if it has changed."""
    with reading(path):
        return _listed(path, version_of(os.stat(path)))


@lru_cache(maxsize=_ARCHIVES_KEPT)
def _listed(path: str, version: tuple[int, ...]) -> "ZipArchive":
    """List one version of an archive, unless it is a file of another kind, as a checkpoint is."""
    kind = foreign.kind_of(path, peek(path, foreign.SIGNATURE_BYTES))
    if kind and kind is not foreign.ZIP:
        raise InputError(f"{path}: {kind.description}")
    return ZipArchive(path, version)


class ZipArchive:
    """A zip archive within the limits, whose members all have a place of their own inside it.

    Attributes:
        files: the members that are files, by their names, which have forward slashes.
        folders: the names of the entries in each folder. The top is "".
    """

    def __init__(self, path: str, version: tuple[int, ...]) -> None:
        """Read and check the list of members."""
        packed = _PackedBytes(path, version)
        try:
            self._zip = zipfile.ZipFile(packed)
        except _DAMAGE:
            raise damaged_error(path, "its list of members cannot be read") from None
        packed.is_listed = True

        self.files: dict[str, zipfile.ZipInfo] = {}
        folders: dict[str, set[str]] = defaultdict(set, {"": set()})
        for entry in self._zip.infolist():
            name = _name_of(entry)
            _check_member(entry, name, path)
            parts = [part for part in name.split("/") if part not in ("", ".")]
            for depth, part in enumerate(parts):
                folders["/".join(parts[:depth])].add(part)
            place = "/".join(parts)
            if name.endswith("/"):
                folders.setdefault(place, set())
            elif self.files.setdefault(place, entry) is not entry:
                raise _twice_error(path, place)
        self.folders = dict(folders)

        if both := self.files.keys() & self.folders.keys():
            raise _twice_error(path, min(both))
        total = sum(entry.file_size for entry in self.files.values())
        check_unpacked_size(path, packed=packed.size, unpacked=total, limit=limits.FILE_BYTES)
        _check_list_is_sound(self._zip.infolist(), path)

    def read(self, name: str, n_bytes: int, path: str) -> bytes:
        """Unpack the first bytes of a member. If those are all, its checksum is checked. `path` is for messages."""
        entry = self.files[name]
        try:
            with self._zip.open(entry) as member:
                data = member.read(n_bytes + 1)  # one more, so that the end of an empty member is reached too
        except _DAMAGE as error:
            raise damaged_error(path, str(error) or "the member ends too soon") from None
        if len(data) < n_bytes:
            raise damaged_error(path, "the member ends too soon")
        return data[:n_bytes]


class _PackedBytes(io.RawIOBase):
    """The bytes of an archive, as zipfile reads them.

    Each read opens the file anew, so that nothing stays open and threads share no position.

    Attributes:
        is_listed: whether the list of members has been read. Until then, each read is held to that list's limits.
    """

    def __init__(self, path: str, version: tuple[int, ...]) -> None:
        """Stand at the start of one version of a file."""
        self.path = path
        self.version = version
        self.size = os.path.getsize(path)
        self.position = 0
        self.is_listed = False

    def seekable(self) -> bool:
        """Tell zipfile that it may seek."""
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        """Move to another position."""
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self.position, os.SEEK_END: self.size}
        self.position = min(max(origins[whence] + offset, 0), self.size)
        return self.position

    def read(self, size: int = -1) -> bytes:
        """Read some bytes, or all that are left."""
        left = self.size - self.position
        n_bytes = left if size < 0 else min(size, left)
        if not self.is_listed and n_bytes > limits.MEMBER_LIST_BYTES:
            raise self._too_many_error(f"its list of members is over the limit of {limits.MEMBER_LIST_BYTES >> 20} MB")
        if n_bytes == 0:
            return b""
        with open(self.path, "rb", buffering=0) as file:
            if version_of(os.fstat(file.fileno())) != self.version:
                raise changed_error(self.path)
            file.seek(self.position)
            data = file.read(n_bytes)
        # The entries are counted before zipfile makes an object of each, whatever number the archive states.
        if not self.is_listed and data.count(_ENTRY_MARK) > limits.MEMBERS:
            raise self._too_many_error(f"it has more than the limit of {limits.MEMBERS:,} members")
        self.position += len(data)
        return data

    def _too_many_error(self, cause: str) -> InputError:
        """Make the error for a list of members that is past a limit."""
        return InputError(f"{self.path}: {cause}. {UNPACK_IT}")


def _name_of(entry: zipfile.ZipInfo) -> str:
    """Return a member's name. Windows may write backslashes, and macOS writes UTF-8 without saying so."""
    name = entry.filename.replace("\\", "/")
    if entry.flag_bits & _UTF8_FLAG or name.isascii():
        return name
    try:
        return name.encode("cp437").decode()
    except UnicodeError:
        return name


def _check_member(entry: zipfile.ZipInfo, name: str, archive: str) -> None:
    """Raise for a member that leads outside the archive, cannot be unpacked, or is past a limit."""
    place = f"{archive}: member {quote(name)}"
    if _LEADS_OUTSIDE.search(name):
        raise InputError(f"{place}: its name leads outside the archive. Pack the data set's folder again.")
    if name.count("/") > limits.MEMBER_DEPTH:
        raise InputError(f"{place}: it lies deeper than the limit of {limits.MEMBER_DEPTH} folders. {UNPACK_IT}")
    if stat.S_ISLNK(entry.external_attr >> 16):
        raise InputError(f"{place}: it is a link, which may lead outside the archive. Pack the file itself.")
    if entry.flag_bits & _ENCRYPTED_FLAG:
        raise InputError(f"{place}: it is encrypted. Unpack the archive with its password, and give the folder.")
    if entry.compress_type not in _METHODS:
        raise InputError(f"{place}: it is compressed by another method than deflate. Unpack it, and give the folder.")
    check_unpacked_size(place, packed=entry.compress_size, unpacked=entry.file_size, limit=limits.FILE_BYTES)


def _check_list_is_sound(entries: list[zipfile.ZipInfo], archive: str) -> None:
    """Raise if the list of members is damaged. It has no checksum, and a fault in it could hide a label file."""
    size = os.path.getsize(archive)
    with open(archive, "rb") as file:
        for entry in entries:
            listed_name = entry.orig_filename.encode("utf-8" if entry.flag_bits & _UTF8_FLAG else "cp437")
            file.seek(min(max(entry.header_offset, 0), size) + _NAME_OFFSET)
            own_name = file.read(len(listed_name))
            hides_next_entry = _ENTRY_MARK in entry.comment
            if own_name != listed_name or hides_next_entry:
                raise damaged_error(archive, f"its list of members is wrong at {quote(entry.filename)}")


def _twice_error(archive: str, name: str) -> InputError:
    """Make the error for two members of one name, of which either could be meant."""
    return InputError(f"{archive}: it has two members called {quote(name)}. Pack the data set's folder again.")
