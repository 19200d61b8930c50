"""List the files in a folder."""

import os

from detmap.data.tables import IMAGE_SUFFIXES
from detmap.formats.support.open_files import reading
from detmap.formats.support.own_outputs import is_named_as_drawing, is_own_output
from detmap.formats.support.paths import Member, in_archive, names_in

_HIDDEN = (".", "__MACOSX", "~$")  # the last two are left by macOS archives and by open Office documents


def walk(folder: str) -> list[str]:
    """List every file in and below a folder, sorted, without hidden ones and detmap's own plots and pictures.

    Links to folders are followed once.
    """
    if place := in_archive(folder):
        return _walk_archive(place)
    files: list[str] = []
    waiting = [folder]
    visited = set()
    while waiting:
        current = waiting.pop()
        real_path = os.path.realpath(current)
        if real_path in visited:
            continue
        visited.add(real_path)
        with os.scandir(current) as entries:
            for entry in entries:
                name = entry.name
                if name.startswith(_HIDDEN):
                    continue
                if entry.is_dir():
                    waiting.append(entry.path)
                elif not is_named_as_drawing(name) or not is_own_output(entry.path):
                    files.append(entry.path)
    return sorted(files)


def _walk_archive(folder: Member) -> list[str]:
    """List the files in and below a folder of a zip archive, as `walk` does on disk."""
    prefix = f"{folder.name}/" if folder.name else ""
    files = []
    for name in folder.archive.files:
        if not name.startswith(prefix):
            continue
        parts = name.removeprefix(prefix).split("/")
        if any(part.startswith(_HIDDEN) for part in parts):
            continue
        path = os.path.join(folder.path, *parts)
        if not is_named_as_drawing(parts[-1]) or not is_own_output(path):
            files.append(path)
    return sorted(files)


def only_entry(folder: str) -> str | None:
    """Return the name of the file or folder that is all that a folder holds, apart from hidden ones."""
    names = [name for name in names_in(folder) if not name.startswith(_HIDDEN)]
    return names[0] if len(names) == 1 else None


def list_pictures(folder: str) -> list[str]:
    """List the image files in and below a folder, relative to it."""
    start = prefix_length(folder)
    with reading(folder):
        return [file[start:] for file in walk(folder) if suffix_of(file) in IMAGE_SUFFIXES]


def prefix_length(folder: str) -> int:
    """Count the characters that a folder takes up in the paths of its files. Slicing is far faster than relpath."""
    return len(os.path.join(folder, ""))


def suffix_of(path: str) -> str:
    """Return a file's extension, in lower case and without the dot."""
    return path.rpartition(".")[2].lower()
