"""Read the bytes of files and pipes, within the size limits, and notice if a file changes meanwhile."""

import io
import os
import stat
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, Self

from detmap._base import limits
from detmap._base.records import Record
from detmap.errors import InputError
from detmap.formats.support.paths import below_archive, is_file
from detmap.formats.support.unpacking import GZIP_MARK, gunzip

HEAD_BYTES = 1 << 16  # enough of a file's start to tell its format by, and all of a usual label file
NOT_UTF8 = "the text is not UTF-8. Save the file as UTF-8."

_READ_BINARY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn the ways in which reading can fail into errors that name the file."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: {NOT_UTF8}") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested deeper than the limit of about 1,000 levels.") from None


def changed_error(path: str) -> InputError:
    """Make the error for a file that was replaced or rewritten under the reader."""
    return InputError(f"{path}: it changed while it was read. Wait until whatever writes it has finished.")


def _check_size(path: str, size: int, limit: int) -> None:
    """Raise if a file, or a piece of it, has more bytes than the limit."""
    if size > limit:
        raise InputError(f"{path}: it is larger than the limit of {limit >> 20:,} MB. Split the data set.")


class Descriptor:
    """One descriptor for all reads of a file. A worker that is sent it opens the same file, or fails."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        """Open the file whose status has just been taken."""
        self.path = path
        self.version = version_of(status)
        self.number = os.open(path, _READ_BINARY)
        self.close = weakref.finalize(self, os.close, self.number)

    def __reduce__(self) -> tuple[Callable[[str, tuple[int, ...]], "Descriptor"], tuple[str, tuple[int, ...]]]:
        """Pickle the path and the version, since the number means nothing to another process."""
        return _reopen, (self.path, self.version)

    def read(self, start: int, end: int) -> bytes:
        """Read a stretch that the file had when it was opened."""
        if not self.close.alive:
            raise ValueError(f"{self.path} is closed")  # the number may be another file's by now
        if hasattr(os, "pread"):  # it leaves alone the position, which threads and streams share
            data = os.pread(self.number, end - start, start)
        else:
            os.lseek(self.number, start, os.SEEK_SET)
            data = os.read(self.number, end - start)
        if len(data) < end - start:
            raise changed_error(self.path)
        return data

    def check_unchanged(self) -> None:
        """Raise unless the path still leads to the file as it was opened."""
        if not os.path.exists(self.path) or version_of(os.stat(self.path)) != self.version:
            raise changed_error(self.path) from None


def _reopen(path: str, version: tuple[int, ...]) -> Descriptor:
    """Open a file that another process has open. The path may lead elsewhere by now, or here, as /dev/stdin does."""
    status = os.stat(path)
    if version_of(status) != version:
        raise changed_error(path)
    return Descriptor(path, status)


def version_of(status: os.stat_result) -> tuple[int, ...]:
    """Collect what a write or a replacement changes. A copy can keep the modification time, but not the ctime."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class OpenFile(Record, frozen=True, kw_only=True):
    """A file or a pipe whose bytes can be read in any order, any number of times.

    Attributes:
        size: its length in bytes.
        data: the bytes that are in memory: all those of a pipe, and of a file those of a `window`.
        offset: where in the file `data` starts.
        descriptor: where the other bytes come from. None if `data` holds them all, or is an `excerpt`.
        was_packed: whether the bytes were unpacked from an archive.
    """

    path: str
    size: int
    data: bytes = b""
    offset: int = 0
    descriptor: Descriptor | None = None
    was_packed: bool = False

    @classmethod
    def open(cls, path: str) -> Self:
        """Open a file, or read a pipe or a member of a zip archive to its end."""
        if below_archive(path):
            return cls.in_memory(path).replace(was_packed=True)
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):
            _check_size(path, status.st_size, limits.FILE_BYTES)
            return cls(path=path, size=status.st_size, descriptor=Descriptor(path, status))
        if not stat.S_ISFIFO(status.st_mode):
            raise InputError(f"{path}: this is not a file. Check the path.")
        return cls.in_memory(path)

    @classmethod
    def in_memory(cls, path: str) -> Self:
        """Read all the bytes now, so that it does not matter what becomes of the file."""
        data = read_bytes(path)
        return cls(path=path, size=len(data), data=data)

    @property
    def is_pipe(self) -> bool:
        """Whether the bytes came through a pipe."""
        return self.descriptor is None and not self.was_packed

    def unpacked(self, limit: int = limits.PIECE_BYTES) -> Self:
        """Return what the file holds if it is gzip, and else the file itself."""
        if self.read(0, len(GZIP_MARK)) != GZIP_MARK:
            return self
        with self.stream() as packed:
            data = gunzip(packed, self.path, limit)
        return self.replace(size=len(data), data=data, descriptor=None, was_packed=True)

    def view(self, start: int, end: int) -> memoryview:
        """Return a stretch without copying what is in memory."""
        end = min(end, self.size)
        _check_size(self.path, end - start, limits.PIECE_BYTES)
        is_in_memory = self.offset <= start and end <= self.offset + len(self.data)
        if is_in_memory or start >= end:
            return memoryview(self.data)[start - self.offset : end - self.offset]
        if self.descriptor is None:
            raise LookupError(f"bytes {start} to {end} lie outside this excerpt of {self.path}")
        return memoryview(self.descriptor.read(start, end))

    def read(self, start: int, end: int) -> bytes:
        """Return a stretch as bytes. It is copied only if it is a part of what is in memory."""
        view = self.view(start, end)
        if isinstance(view.obj, bytes) and len(view) == len(view.obj):
            return view.obj
        return bytes(view)

    def window(self, start: int, end: int) -> Self:
        """Return the same file with a stretch of it in memory, so that many small looks cost one read."""
        if self.data:
            return self
        return self.replace(data=self.read(start, end), offset=start)

    def excerpt(self, start: int, end: int) -> Self:
        """Return the file in a form that is cheap to pickle, and from which at least this stretch can be read."""
        if self.descriptor:
            return self
        return self.replace(data=self.read(start, end), offset=start)

    def stream(self) -> BinaryIO:
        """Return a binary stream from the start. Only one stream may be in use at a time."""
        if self.descriptor is None:
            return io.BytesIO(self.data)
        stream = os.fdopen(os.dup(self.descriptor.number), "rb")
        stream.seek(0)
        return stream


class OpenFiles:
    """The open files of one input. Each is opened once, and must not change until the input has been read."""

    def __init__(self) -> None:
        """Start with no file open."""
        self._by_path: dict[str, OpenFile] = {}

    def open(self, path: str) -> OpenFile:
        """Open a file, or return the one that is open already."""
        if path not in self._by_path:
            self._by_path[path] = OpenFile.open(path)
        return self._by_path[path]

    def __enter__(self) -> Self:
        """Return the files, which are closed on leaving."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Close the files. If one has changed, that is the true cause of whatever else went wrong."""
        descriptors = [file.descriptor for file in self._by_path.values() if file.descriptor]
        for descriptor in descriptors:
            descriptor.close()
        if error is None or isinstance(error, Exception):
            for descriptor in descriptors:
                descriptor.check_unchanged()


def read_bytes(path: str, limit: int = limits.PIECE_BYTES) -> bytes:
    """Read a whole file or pipe. Plain descriptors halve the cost of reading thousands of small files."""
    if member := below_archive(path):
        _check_size(path, member.size, limit)
        return member.read(limit)
    descriptor = os.open(path, _READ_BINARY)
    try:
        parts = [_read_known_part(descriptor, path, limit)]
        size = len(parts[0])
        while part := os.read(descriptor, HEAD_BYTES):  # a pipe has no size, and gives what it has
            parts.append(part)
            size += len(part)
            _check_size(path, size, limit)
        return b"".join(parts)
    finally:
        os.close(descriptor)


def read_files(paths: Iterable[str]) -> list[bytes]:
    """Read some files whole."""
    return list(map(read_bytes, paths))


def _read_known_part(descriptor: int, path: str, limit: int) -> bytes:
    """Read a small file without asking for its size, a large one in a single piece, and the start of a pipe."""
    head = os.read(descriptor, HEAD_BYTES)
    if len(head) < HEAD_BYTES:
        return head
    size = os.fstat(descriptor).st_size
    if not size:
        return head
    _check_size(path, size, limit)
    os.lseek(descriptor, 0, os.SEEK_SET)
    return os.read(descriptor, size)


def peek(path: str, n_bytes: int) -> bytes:
    """Read the first bytes of a file that may never be used. If it is used, its reader reports what is wrong."""
    if not is_file(path):
        return b""
    if member := below_archive(path):
        return member.read(n_bytes)
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(n_bytes)
    except OSError:
        return b""
