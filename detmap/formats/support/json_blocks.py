"""Decode a long JSON list of objects a block at a time, on all cores.

The file is cut where one object seems to end and the next to begin. msgspec is the judge: a block that starts at
a true boundary and decodes has ended at one, and a block that does not is joined with the next and tried again.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from typing import Generic, Protocol

import msgspec

from detmap._base import parallel, progress
from detmap.data import BadRecord
from detmap.formats.support.collector import collector_paused
from detmap.formats.support.json_cutting import BatchT, Cut, Cutter, Stretch
from detmap.formats.support.json_decoding import Fault, Problem, diagnose, malformed
from detmap.formats.support.open_files import OpenFile, changed_error

BLOCK_BYTES = 1 << 19  # the decoded objects stay in the cache

_MOST_JOINS = 64  # each joins twice as many blocks as the last, so that no file needs more


class MissingKey(BadRecord):
    """A record lacks a key that it needs."""

    def __init__(self, index: int, key: str) -> None:
        """Keep the record's position and the key."""
        super().__init__(index, f"it has no {key}.")
        self.key = key


class BadValue(BadRecord):
    """A value in a record is not of the type that was asked for."""

    def __init__(self, index: int, cause: str, fault: Fault) -> None:
        """Keep the record's position, the cause in words, and msgspec's fault."""
        super().__init__(index, cause)
        self.fault = fault


class Sink(Protocol[BatchT]):
    """Where the records of a list go."""

    @property
    def parse(self) -> Callable[[bytes], BatchT]:
        """Turns a JSON list into a batch, which may be thrown away. It is pickled for the workers."""

    def add(self, batch: BatchT, *, share: float) -> int:
        """Append the next batch, which is about that share of the file. Return the number of records so far.

        Raises:
            BadRecord: for a fault in a record, counted from the start of the list.
        """


class ListReader(Generic[BatchT]):
    """Reads the list whose first item, if any, follows byte `start`. In JSON Lines, a new line stands for the comma."""

    def __init__(self, file: OpenFile, start: int, sink: Sink[BatchT], *, is_json_lines: bool) -> None:
        """Start with no record read."""
        self.file = file
        self.start = start
        self.sink = sink
        self.is_json_lines = is_json_lines
        self.cutter = Cutter(file, start, sink.parse, is_json_lines=is_json_lines)
        self.n_records = 0

    def read(self) -> int:
        """Pass every record to the sink, and return the byte at which the list ends.

        Raises:
            BadRecord: for a fault in a record, counted from 0.
        """
        file = self.file
        offsets = range(self.start, max(file.size, self.start + 1), BLOCK_BYTES)
        stretches = [Stretch(file, offset, offset + BLOCK_BYTES) for offset in offsets]
        attempts = parallel.process_map(self.cutter.attempt, stretches, file.size - self.start)
        with closing(attempts), collector_paused():
            blocks = filter(None, progress.track(attempts, f"reading {file.path}", len(offsets)))
            for block in blocks:
                if block.batch is None:
                    block = self._parse_joining(block, blocks)
                self._add(block)
                if block.is_last:
                    return block.end
        raise changed_error(file.path)

    def _add(self, block: Cut[BatchT]) -> None:
        """Pass a parsed block to the sink."""
        assert block.batch is not None
        share = 1 if block.is_last else (block.end - block.start) / (self.file.size - self.start)
        self.n_records = self.sink.add(block.batch, share=share)

    def _parse_joining(self, block: Cut[BatchT], following: Iterator[Cut[BatchT]]) -> Cut[BatchT]:
        """Parse a block, joined with as many of the following ones as it takes to end at a true boundary."""
        for n_joins in range(_MOST_JOINS):
            if parsed := self._parse_or_explain(block):
                return parsed
            for later in islice(following, 2**n_joins):
                block = later.replace(start=block.start)
        raise changed_error(self.file.path)

    def _parse_or_explain(self, block: Cut[BatchT]) -> Cut[BatchT] | None:
        """Parse a block that starts at a true boundary. Return None if it was cut in mid-record."""
        text = self.cutter.as_list(self.file, block)
        try:
            return self._parse_to_end_of_list(block, text)
        except msgspec.DecodeError as error:
            fault = diagnose(error)
            if fault.item is not None:
                raise refused_record(self.n_records + fault.item, fault) from None
            is_at_the_cut = fault.byte is None or fault.byte >= len(text) - len(b"]")
            if is_at_the_cut and not block.is_last:
                return None
            raise malformed(self.file, error, block.start - len(b"[")) from None

    def _parse_to_end_of_list(self, block: Cut[BatchT], text: bytes) -> Cut[BatchT]:
        """Parse a block's text. If the list ends inside it, the block ends there too."""
        try:
            return block.replace(batch=self.sink.parse(text))
        except msgspec.DecodeError as error:
            if self.is_json_lines or diagnose(error).problem is not Problem.TRAILING_TEXT:
                raise
        length = _length_of_list(text)
        end = block.start - len(b"[") + length
        return block.replace(end=end, is_last=True, batch=self.sink.parse(text[:length]))


def refused_record(index: int, fault: Fault) -> BadRecord:
    """Make the exception for a record that msgspec refused."""
    if fault.path_in_item:
        return BadValue(index, f"{fault.cause} at `{fault.path_in_item}`", fault)
    if fault.problem is Problem.MISSING_KEY and fault.key:
        return MissingKey(index, fault.key)
    return BadValue(index, fault.cause, fault)


def _length_of_list(text: bytes) -> int:
    """Count the bytes of the JSON list at the start of a text."""
    for word in (b"NaN", b"Infinity"):  # quoting them would move bytes, so a number of the same length stands in
        text = text.replace(word, b"1" * len(word))
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except msgspec.DecodeError as error:
        after_first_extra_byte = diagnose(error).byte or len(text)
        return text.rindex(b"]", 0, after_first_extra_byte - 1) + 1
    return len(text)
