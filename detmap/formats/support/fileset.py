"""Describe the files that a format is asked to recognise and to read."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Literal

from detmap._base import parallel, progress
from detmap._base.records import Record
from detmap.data.builder import BatchT, ColumnBuilder
from detmap.errors import InputError
from detmap.formats.support.folders import prefix_length
from detmap.formats.support.open_files import OpenFile, read_bytes, read_files
from detmap.formats.support.paths import size_of
from detmap.formats.support.text_files import check_not_blank, head_of

FileKind = Literal["json", "xml", "yaml", "csv", "parquet", "text"]

# A chunk of files is large enough to be worth a call, and small enough that its parsed form takes little memory.
_CHUNK_BYTES = 1 << 20
_MOST_FILES_IN_CHUNK = 250
_FILES_MEASURED = 3  # the largest of the first few stands for all
# What opening and parsing a file cost, in bytes of COCO JSON, which is the unit that decides whether workers are
# started. Parsing counts for a third of its time, since a worker that parses needs NumPy, and starts that much later.
_COST_OF_OPENING = 1300
_COST_OF_A_BYTE = 2


class FileSet(Record, frozen=True, kw_only=True):
    """The files of one kind at a path, and enough of their text to tell their format by.

    Attributes:
        path: the file or the folder that the user gave.
        files: the paths of the files, sorted. Stray files and detmap's own outputs are left out.
        head: the start of the first file that is not blank; for text files, of the first few.
        single: the file itself, if `path` is one.
        open_file: opens one of the files, in such a way that a change to it is noticed.
    """

    path: str
    kind: FileKind
    files: Sequence[str]
    head: str
    single: OpenFile | None = None
    open_file: Callable[[str], OpenFile] = OpenFile.open

    def content(self, index: int) -> bytes:
        """Read one of the files whole."""
        if self.single:
            return self.single.read(0, self.single.size)
        return read_bytes(self.files[index])

    def only_file(self, accept: Callable[[str], object] = bool) -> OpenFile:
        """Open the one file of a format that has no more. In a folder, `accept` picks it by the start of its text."""
        if self.single:
            return self.single
        accepted = [path for path in self.files if accept(head_of(path))]
        paths = accepted or self.files
        if len(paths) > 1:
            raise InputError(f"{self.path}: it holds {len(paths)} files such as {paths[0]}. Give the one to read.")
        file = self.open_file(paths[0])
        check_not_blank(file)
        return file

    @property
    def root(self) -> str:
        """The deepest folder that holds all the files."""
        if not self.files:
            return self.path
        root = os.path.dirname(self.files[0])  # not commonpath, which would respell it
        while not self.files[-1].startswith(os.path.join(root, "")):
            parent = os.path.dirname(root)
            root = "" if parent == root else parent
        return root

    def stems(self) -> list[str]:
        """List each file's path below the root, without its extension."""
        start = prefix_length(self.root)
        return [path[start:].rsplit(".", 1)[0] for path in self.files]

    def gather(self, parse: Callable[[range], BatchT]) -> BatchT:
        """Parse the files chunk by chunk, on all cores, and join the batches as `ColumnBuilder` does.

        Args:
            parse: makes a batch of the files at some positions. With no files, it is called once with none.
                It is pickled for the workers, as `parallel.process_map` describes.
        """
        file_size = self._typical_size()
        chunks = self._chunks(file_size)
        cost = len(self.files) * (_COST_OF_OPENING + _COST_OF_A_BYTE * file_size)
        with closing(parallel.process_map(parse, chunks, cost)) as batches:
            return self._join(batches, len(chunks))

    def gather_here(self, parse: Callable[[range, list[bytes]], BatchT]) -> BatchT:
        """Do what `gather` does for a parser that takes less time than opening the files. Workers only read them.

        Args:
            parse: makes a batch of the files at some positions, given their contents. It runs in this process.
        """
        if self.single:
            return parse(range(1), [self.content(0)])
        chunks = self._chunks(self._typical_size())
        paths = [self.files[chunk.start : chunk.stop] for chunk in chunks]
        with closing(parallel.process_map(read_files, paths, len(self.files) * _COST_OF_OPENING)) as contents:
            return self._join(map(parse, chunks, contents), len(chunks))

    def _join(self, batches: Iterable[BatchT], n_batches: int) -> BatchT:
        """Join batches as they come, and show the progress."""
        builder = ColumnBuilder[BatchT]()
        for batch in progress.track(batches, f"reading {self.path}", n_batches):
            builder.add(batch)
        return builder.finish()

    def _typical_size(self) -> int:
        """Guess the size of each file, in bytes. A lone file may be a pipe, and is one chunk whatever its size."""
        if len(self.files) <= 1:
            return 0
        return max(size_of(path) for path in self.files[:_FILES_MEASURED])

    def _chunks(self, file_size: int) -> list[range]:
        """Divide the positions of the files into chunks."""
        positions = range(len(self.files))
        if not positions:
            return [positions]
        files_that_fit = max(1, _CHUNK_BYTES // (file_size + 1))
        step = min(files_that_fit, _MOST_FILES_IN_CHUNK)
        return [positions[start : start + step] for start in positions[::step]]
