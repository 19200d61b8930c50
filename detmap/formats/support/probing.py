"""Find out which files a path stands for, and of which kind they are."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from itertools import islice

from detmap.errors import InputError
from detmap.formats.support import foreign
from detmap.formats.support.dataset_yaml import USUAL_SPLITS
from detmap.formats.support.fileset import FileKind, FileSet
from detmap.formats.support.folders import only_entry, suffix_of, walk
from detmap.formats.support.open_files import HEAD_BYTES, NOT_UTF8, OpenFile, OpenFiles, peek
from detmap.formats.support.own_outputs import is_own_output, without_own_outputs
from detmap.formats.support.paths import archive_of, is_folder, is_same_folder
from detmap.formats.support.text_files import check_not_blank, decode_head, head_of

# Of two kinds with equally many files in a folder, the one that comes first here is tried first.
_KIND_OF_SUFFIX: dict[str, FileKind] = {
    "xml": "xml",
    "json": "json",
    "jsonl": "json",
    "ndjson": "json",
    "odgt": "json",
    "manifest": "json",
    "txt": "text",
    "csv": "csv",
    "tsv": "csv",
    "parquet": "parquet",
    "yaml": "yaml",
    "yml": "yaml",
}
# The names of text files that lie beside labels, and are none.
_STRAY_NAME = re.compile(
    r"(?=\D)"  # this turns numbered files away at once
    r"((predefined_|_)?classes|class_?(names|list)|labels?|label_?map|names|readme.*|licen[cs]e.*|notes?|requirements"
    r"|train|val|valid|trainval|test)\.txt",
    re.IGNORECASE,
)
_ENDS_IN_BOX = re.compile(rb"([\s,;]+[-+.\deE]+){4}\s*$", re.MULTILINE)
# How much of a file with a stray name is searched for a box: its first lines, and of a long line only the end.
_BOX_SEARCH_BYTES = 4096
_BOX_SEARCH_LINES = 3
_BOX_SEARCH_LINE_END = 200
_DATASET_YAML = re.compile(r"data(set)?\.ya?ml", re.IGNORECASE)
_GZIP_SUFFIX = re.compile(r"\.gz\Z", re.IGNORECASE)
_TEXT_FILES_SAMPLED = 8  # a label file holds few lines, so one alone may not tell the format
_MOST_BYTES_OF_A_CHARACTER = 4
_WIDE_CHARACTERS = re.compile(rb"(?:[^\0]\0{1,3}){3}")  # ASCII, as UTF-16 and UTF-32 write it
_CONTROL_CHARACTER = re.compile(rb"[\x01-\x08]")  # Latin text has none, in any encoding
_PARQUET_MARK = re.compile(rb"PAR1[\0-\x1f]")
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


@contextmanager
def probe_path(path: str) -> Iterator[Iterable[FileSet]]:
    """Yield the sets of files that a path may stand for, the likeliest first.

    Inside, they can be gone through and read any number of times, also if the path is a pipe. On leaving, it is an
    error if a file that was opened as an `OpenFile` has changed.
    """
    with OpenFiles() as open_files:
        archive = archive_of(path)
        if archive:
            open_files.open(archive)  # so that a change to it is noticed
        place = _what_was_packed(path) if path == archive else path
        if is_folder(place):
            yield _Folder(place, open_files)
        else:
            yield [_probe_single(open_files.open(place).unpacked())]


def _what_was_packed(archive: str) -> str:
    """Return the only file or folder in an archive, unless that is a split, or else the archive's top."""
    name = only_entry(archive)
    if name is None or name.lower() in USUAL_SPLITS:
        return archive
    return os.path.join(archive, name)


def probe_files(path: str, kind: FileKind, files: Sequence[str]) -> FileSet:
    """Make a set of some files of one kind, without detmap's own outputs and the stray files beside labels."""
    return _probe_inputs(path, kind, without_own_outputs(files))


class _Folder:
    """The sets of files in a folder: each YAML file at its top, and then each other kind, the commonest first.

    Each set is made when it is first reached, so files that no reader needs stay unopened.
    """

    def __init__(self, path: str, open_files: OpenFiles) -> None:
        """List the folder, and open none of its inputs yet."""
        self.path = path
        self.open_files = open_files
        self.files = walk(path)
        self.probes = [cache(probe) for probe in self._plan_probes()]

    def __iter__(self) -> Iterator[FileSet]:
        """Yield each set that has files, or else an empty one."""
        has_inputs = False
        for probe in self.probes:
            if fileset := probe():
                has_inputs = True
                yield fileset
        if not has_inputs:
            yield self._probe_empty()

    def _plan_probes(self) -> list[Callable[[], FileSet | None]]:
        """List a function for each set that the folder may hold, in the order in which they are tried."""
        by_kind = _group_by_kind(self.files)
        probes: list[Callable[[], FileSet | None]] = []
        for file in by_kind.pop("yaml"):
            if is_same_folder(os.path.dirname(file), self.path):
                probes.append(partial(self._probe_yaml, file))
        # Outputs must go before the files are counted, or they could put another kind first.
        inputs = {kind: without_own_outputs(files) for kind, files in by_kind.items()}
        for kind in sorted(inputs, key=lambda kind: len(inputs[kind]), reverse=True):
            probes.append(partial(self._probe_kind, kind, inputs[kind]))
        return probes

    def _probe_yaml(self, file: str) -> FileSet | None:
        """Probe a YAML file. A broken one matters only if its name says that it describes the data set."""
        try:
            return _probe_single(self.open_files.open(file))
        except (InputError, OSError):
            if _DATASET_YAML.fullmatch(os.path.basename(file)):
                raise
            return None

    def _probe_kind(self, kind: FileKind, files: list[str]) -> FileSet | None:
        """Probe the files of one kind, if any are left without the stray ones."""
        fileset = _probe_inputs(self.path, kind, files)
        if not fileset.files:
            return None
        is_most_of_folder = 2 * len(fileset.files) > len(self.files)
        if is_most_of_folder and not fileset.head:
            head_of(fileset.files[0])  # the files are blank or unreadable: this raises if it is the latter
        return fileset.replace(open_file=self.open_files.open)

    def _probe_empty(self) -> FileSet:
        """Probe a folder with no file to read. If it is empty, that is how a model that found nothing saves text."""
        other = next((file for file in self.files if not is_own_output(file)), None)
        if other is None:
            return FileSet(path=self.path, kind="text", files=[], head="")
        message = f"{self.path}: it holds no labels or detections that detmap reads, only files such as {other}"
        description = foreign.describe(other, peek(other, foreign.SIGNATURE_BYTES))
        if description:
            raise InputError(f"{message}: {description}")
        raise InputError(f"{message}. Check the path.")


def _group_by_kind(files: Sequence[str]) -> dict[FileKind, list[str]]:
    """Sort files into kinds by their extension, and leave out those of no kind."""
    by_kind: dict[FileKind, list[str]] = {kind: [] for kind in _KIND_OF_SUFFIX.values()}
    for file in files:
        if kind := _KIND_OF_SUFFIX.get(suffix_of(file)):
            by_kind[kind].append(file)
    return by_kind


def _probe_inputs(path: str, kind: FileKind, files: list[str]) -> FileSet:
    """Make a set of files that are known not to be outputs."""
    if kind != "text":
        return FileSet(path=path, kind=kind, files=files, head=next(_heads(files), ""))
    label_files = [file for file in files if not _is_stray(file)]
    heads = islice(_heads(label_files), _TEXT_FILES_SAMPLED)
    return FileSet(path=path, kind=kind, files=label_files, head="\n".join(map(_whole_lines, heads)))


def _is_stray(path: str) -> bool:
    """Tell whether a text file has a name such as ``classes.txt``, and no box to show that an image is called so."""
    name_start = path.rfind(os.sep) + 1
    if not _STRAY_NAME.fullmatch(path, name_start):
        return False
    lines = peek(path, _BOX_SEARCH_BYTES).splitlines()[:_BOX_SEARCH_LINES]
    return not any(_ENDS_IN_BOX.search(line[-_BOX_SEARCH_LINE_END:]) for line in lines)


def _heads(files: Sequence[str]) -> Iterator[str]:
    """Read the start of each file that is not blank."""
    for file in files:
        head = decode_head(peek(file, HEAD_BYTES))
        if head.strip():
            yield head


def _whole_lines(head: str) -> str:
    """Drop the last line of a head that may have been cut off."""
    if len(head) < HEAD_BYTES // _MOST_BYTES_OF_A_CHARACTER:
        return head
    return head.rpartition("\n")[0] or head


def _probe_single(file: OpenFile) -> FileSet:
    """Make the set of a lone file, or refuse the file if it holds no text to read."""
    path = file.path
    start = file.read(0, HEAD_BYTES)
    head = decode_head(start)
    if _PARQUET_MARK.match(start):
        return FileSet(path=path, kind="parquet", files=[path], head="", single=file)
    unpacked_name = _GZIP_SUFFIX.sub("", path)
    kind = _kind_of(unpacked_name, head)
    _check_not_foreign(path, start)
    may_be_blank = suffix_of(unpacked_name) == "txt" and not file.is_pipe  # an image with no objects
    if not may_be_blank:
        check_not_blank(file)
    if kind != "xml" and "\0" in head:  # XML declares its own encoding
        raise _zero_bytes_error(path, start)
    return FileSet(path=path, kind=kind, files=[path], head=head, single=file)


def _kind_of(path: str, head: str) -> FileKind:
    """Tell a file's kind by its first character, or else by its extension."""
    first_character = head.replace("\0", "").lstrip("\ufffd \t\r\n")[:1]
    by_suffix = _KIND_OF_SUFFIX.get(suffix_of(path), "text")
    if first_character == "<":
        return "xml"
    if first_character in ("[", "{") and by_suffix != "yaml":
        return "json"
    return by_suffix


def _check_not_foreign(path: str, start: bytes) -> None:
    """Raise for a file of a known kind that detmap does not read. Plain JSON, the usual input, is spared the search."""
    if start.startswith((b"[", b"{")) and b"\0" not in start:
        return
    if description := foreign.describe(path, start):
        raise InputError(f"{path}: {description}")


def _zero_bytes_error(path: str, start: bytes) -> InputError:
    """Make the error for a file with zero bytes in it: text in UTF-16 or UTF-32, or no text at all."""
    looks_like_text = bool(start.strip(b"\0")) and not _CONTROL_CHARACTER.search(start)
    is_marked = start.startswith(_UTF16_MARKS)
    if looks_like_text and not is_marked and not _WIDE_CHARACTERS.search(start):
        line = start.count(b"\n", 0, start.index(b"\0")) + 1
        return InputError(
            f"{path}: line {line}: it has a NUL byte, as an interrupted write leaves. Write the file again."
        )
    if is_marked or looks_like_text:
        return InputError(f"{path}: {NOT_UTF8}")
    return InputError(f"{path}: this looks like binary data, not text. Give labels or detections as JSON, CSV or text.")
