"""Cut a JSON list where one object seems to end and the next to begin. Worker processes run this, without NumPy."""

import re
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

import msgspec

from detmap._base.records import Record
from detmap.formats.support.open_files import HEAD_BYTES, OpenFile

BatchT = TypeVar("BatchT")

# A search looks at a small window first, since a boundary is usually near, and then at ever larger ones.
_FIRST_WINDOW = 4096
_WINDOW_GROWTH = 4
_LARGEST_WINDOW = 1 << 20
_WINDOW_OVERLAP = 512  # longer than any boundary
_LARGE_BLOCK_BYTES = 2 << 20  # more than any buffer that a usual block needs
_SENT_BEYOND = 1 << 16  # how far past its stretch a worker can look in a file that is only in memory

_FIRST_KEY = rb'\{\s*("\w{1,60}")'
_LINE_BREAK_BEFORE_OBJECT = rb"[\r\n](?=[ \t]*\{)"


class Span(Record, frozen=True, kw_only=True):
    """The bytes of a file from `start` up to `end`."""

    start: int
    end: int


class Cut(Record, Generic[BatchT], frozen=True, kw_only=True):
    """The records from byte `start` up to `end`.

    Attributes:
        is_last: whether nothing of the list follows.
        batch: their columns. None until they have been parsed.
    """

    start: int
    end: int
    is_last: bool
    batch: BatchT | None = None


def find(file: OpenFile, pattern: re.Pattern[bytes], start: int, stop: int) -> Span | None:
    """Find the first match that begins at `start` or later, and before `stop`."""
    window = _FIRST_WINDOW
    while start < min(stop, file.size):
        match = pattern.search(file.view(start, start + window + _WINDOW_OVERLAP))
        if match and match.start() < window:
            span = Span(start=start + match.start(), end=start + match.end())
            return span if span.start < stop else None
        start += window
        window = min(_WINDOW_GROWTH * window, _LARGEST_WINDOW)
    return None


class Stretch:
    """A part of a file. The records that start in it make one block."""

    def __init__(self, file: OpenFile, start: int, stop: int) -> None:
        """Keep the file, and the bytes at which the part starts and stops."""
        self.file = file
        self.start = start
        self.stop = stop

    def __reduce__(self) -> tuple[type["Stretch"], tuple[OpenFile, int, int]]:
        """Send a worker no more of a file in memory than it needs."""
        return Stretch, (self.file.excerpt(self.start, self.stop + _SENT_BEYOND), self.start, self.stop)


class Cutter(Generic[BatchT]):
    """Cuts and parses the list whose first item, if any, follows byte `start`. In JSON Lines, a line ends an item."""

    def __init__(self, file: OpenFile, start: int, parse: Callable[[bytes], BatchT], *, is_json_lines: bool) -> None:
        """Learn from the first records what lies between two of them."""
        self._start = start
        self._parse = parse
        self._is_json_lines = is_json_lines
        self._boundary = _boundary_pattern(file.read(start, start + HEAD_BYTES), is_json_lines=is_json_lines)

    def attempt(self, stretch: Stretch) -> Cut[BatchT] | None:
        """Cut out and parse the records that start in a stretch, or return None if none starts there.

        This runs ahead of the other blocks, so it explains no fault: a block that needs a closer look has no batch.
        """
        _keep_freed_buffers()
        # One read nearly always holds both boundaries and all that lies between them.
        window = stretch.file.window(stretch.start, stretch.stop + _FIRST_WINDOW + _WINDOW_OVERLAP)
        start = stretch.start
        if start > self._start:
            before = find(window, self._boundary, stretch.start, stretch.stop)
            if before is None:
                return None
            start = before.end
        after = find(window, self._boundary, stretch.stop, window.size)
        if after is None:
            return Cut(start=start, end=window.size, is_last=True)

        block: Cut[BatchT] = Cut(start=start, end=after.start + len(b"}"), is_last=False)
        try:
            return block.replace(batch=self._parse(self.as_list(window, block)))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return block

    def as_list(self, file: OpenFile, block: Cut[BatchT]) -> bytes:
        """Write a block as a JSON list, in which each byte stays in its place but for the opening bracket."""
        records = file.view(block.start, block.end)
        if self._is_json_lines:
            with_commas = re.sub(_LINE_BREAK_BEFORE_OBJECT, b",", bytes(records).lstrip())
            return b"".join([b"[", with_commas.rjust(len(records)), b"]"])
        if block.is_last:  # it holds the file's own closing bracket
            return b"".join([b"[", records])
        return b"".join([b"[", records, b"]"])


@cache
def _keep_freed_buffers() -> None:
    """Free one large block, after which glibc keeps smaller ones for reuse.

    Else it may hand each block's buffers back to the system, and faulting them in again adds a quarter to the time.
    """
    bytes(_LARGE_BLOCK_BYTES)


def _boundary_pattern(head: bytes, *, is_json_lines: bool) -> re.Pattern[bytes]:
    """Make the pattern for what seems to lie between two records. A wrong cut costs time, but changes no result."""
    if is_json_lines:
        return re.compile(rb"\}[ \t]*[\r\n]\s*(?=\{)")
    # Records may start with any key, but seldom with one that starts the objects of a list inside them.
    inner_keys = set(re.findall(rb"\[\s*" + _FIRST_KEY, head))
    if first_record := re.match(rb"\s*" + _FIRST_KEY, head):
        inner_keys.discard(first_record[1])
    not_inner = b"".join(b"(?!" + key + b")" for key in sorted(inner_keys))
    return re.compile(rb"\}\s*,\s*(?=\{\s*" + not_inner + b'")')
