"""Write a file whole or not at all, and a stream without losing what it holds."""

import csv
import io
import json
import os
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from types import FrameType
from typing import IO, Any

from detmap.errors import InputError

STANDARD_OUTPUT = 1
STANDARD_ERROR = 2
_MOST_LINKS = 40  # as many as Linux follows
_STOP_SIGNALS = [stop for stop in signal.Signals if stop.name in ("SIGTERM", "SIGHUP")]  # Windows has no SIGHUP


def descriptor_of(path: str) -> int | None:
    """Find the open file that a path stands for: ``-``, ``/dev/stdout``, ``/dev/fd/3``, or the job's own log."""
    if path == "-":
        return STANDARD_OUTPUT
    with suppress(OSError):
        step = path
        for _ in range(_MOST_LINKS):
            folder, name = os.path.split(step)
            if name.isdecimal() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
                return int(name)
            step = os.path.join(folder, os.readlink(step))
    for descriptor in (STANDARD_OUTPUT, STANDARD_ERROR):
        with suppress(OSError):
            if os.path.isfile(path) and os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


@contextmanager
def writing(target: str | os.PathLike[str], mode: str = "w") -> Iterator[IO[Any]]:
    """Open an output. A file is replaced only once the new one is complete, and a stream is added to.

    As with `open`, it takes text under the mode "w", and bytes under "wb".
    """
    path = os.fspath(target)
    try:
        with _open_output(path, mode) as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "standard output" if path == "-" else path
        raise InputError(f"{name}: it cannot be written: {error.strerror}. Choose another path.") from None


def _open_output(path: str, mode: str) -> AbstractContextManager[IO[Any]]:
    """Choose how to open a path, by what it stands for."""
    if path == "-":
        return _standard_output(mode)
    descriptor = descriptor_of(path)
    if descriptor is not None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()  # what was printed before comes first
        return _open(os.dup(descriptor), mode)  # opening it by name would empty a log
    if os.path.exists(path) and not os.path.isfile(path):
        return _open(path, mode)  # a pipe or a device cannot be replaced
    return _replacing(os.path.realpath(path), mode)


def _open(file: str | int, mode: str) -> IO[Any]:
    """Open a file for bytes, or for UTF-8 text with its line ends as they are given."""
    if "b" in mode:
        return open(file, mode)
    return open(file, mode, encoding="utf-8", errors="backslashreplace", newline="")


@contextmanager
def _standard_output(mode: str) -> Iterator[IO[Any]]:
    """Lend out `sys.stdout`, which a notebook or a caller may have replaced."""
    stream: IO[Any] = sys.stdout.buffer if "b" in mode else sys.stdout
    yield stream
    stream.flush()


@contextmanager
def _replacing(path: str, mode: str) -> Iterator[IO[Any]]:
    """Write a draft beside the path, and move it there when it is complete."""
    draft = _draft_beside(path)
    with _removed_afterwards(draft):
        with _open(draft, mode) as file:
            yield file
        if os.path.exists(path):
            os.chmod(draft, os.stat(path).st_mode)
        os.replace(draft, path)


def _draft_beside(path: str) -> str:
    """Name a draft in the folder of a path, and make that folder if it is missing."""
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, f".detmap-{os.urandom(6).hex()}.tmp")


@contextmanager
def _removed_afterwards(draft: str) -> Iterator[None]:
    """Remove a draft at the end, and also if a signal ends the process before that.

    A signal that the host program handles or ignores is left alone, and the others get their default back.
    """

    def remove() -> None:
        if os.path.isdir(draft):
            import shutil

            shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            os.unlink(draft)

    def remove_and_stop(number: int, frame: FrameType | None) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    borrowed = []
    if threading.current_thread() is threading.main_thread():  # no other may set a handler
        borrowed = [stop for stop in _STOP_SIGNALS if signal.getsignal(stop) == signal.SIG_DFL]
    try:
        for stop in borrowed:
            signal.signal(stop, remove_and_stop)
        yield
    finally:
        remove()
        for stop in borrowed:
            signal.signal(stop, signal.SIG_DFL)


def check_new_folder(path: str) -> None:
    """Refuse to write a folder where there is anything but an empty one."""
    if path == "-":
        raise InputError("standard output cannot take a folder. Give the path of a new one.")
    with suppress(OSError):
        if not os.listdir(path) and not os.path.samefile(path, os.curdir):  # a shell would stay in the removed one
            return
    if os.path.lexists(path):
        raise InputError(f"{path}: it exists already, and is not overwritten. Choose a new folder.")


def write_folder(files: Iterable[tuple[str, bytes]], path: str) -> None:
    """Write a new folder, whole or not at all, from the relative path and the content of each file."""
    check_new_folder(path)
    place = os.path.realpath(path)
    try:
        draft = _draft_beside(place)
        with _removed_afterwards(draft):
            os.mkdir(draft)
            for name, content in files:
                file_path = os.path.join(draft, name)
                os.makedirs(os.path.dirname(file_path), exist_ok=True)
                with open(file_path, "xb") as file:
                    file.write(content)
            if os.path.isdir(place):
                os.rmdir(place)  # which fails if it is no longer empty
            os.rename(draft, place)
    except OSError as error:
        raise InputError(f"{path}: it cannot be written: {error.strerror}. Choose another path.") from None


def write_json(content: object, path: str | os.PathLike[str]) -> None:
    """Write strict, indented JSON."""
    with writing(path) as file:
        file.write(json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_csv(columns: Iterable[str], rows: Iterable[Iterable[object]], path: str | os.PathLike[str]) -> None:
    """Write a table with a header, in a form that a spreadsheet can open safely."""
    with writing(path) as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in rows)


def csv_cells(values: Iterable[object]) -> Iterator[str]:
    """Yield each value as `write_csv` writes it among others, with quotes where it needs them."""
    line = io.StringIO()
    writer = csv.writer(line)
    for value in values:
        line.seek(0)
        line.truncate()
        writer.writerow([_cell(value), None])  # alone in its row, an empty cell would get quotes
        yield line.getvalue().removesuffix(",\r\n")


def _cell(value: object) -> object:
    """Return NaN as an empty cell, and put an apostrophe before text that a spreadsheet would run as a formula."""
    if type(value) is str:
        is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
        return f"'{value}" if is_formula else value
    return None if value != value else value
