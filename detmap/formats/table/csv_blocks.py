"""Read the text of a CSV file in blocks of whole rows that Arrow can cut.

Arrow lets a quote that is out of place pass, and does not see one that follows spaces. Both are settled here.
"""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from detmap._base import limits
from detmap._base.records import Record
from detmap.errors import InputError
from detmap.formats.support.open_files import HEAD_BYTES, OpenFile
from detmap.formats.support.sheet import Header
from detmap.formats.support.text_files import BOM

_BLOCK_BYTES = 1 << 21
_USUAL_LINE_BYTES = 1 << 12
_COUNTED_AT_ONCE = 1 << 16  # bytes; fresh memory for a whole block would cost more than the counting
_LINE = re.compile(rb"[^\r\n]*(\r\n|\r|\n|\Z)")
# A quote inside a quoted cell is doubled, which looks like the end of one piece and the start of another.
_QUOTED = rb'(?>(?:"[^"]*+")+)'
_QUOTED_OR_OPEN = rb'(?>(?:"[^"]*+"?)+)'


class Block(Record, frozen=True, kw_only=True):
    """Whole rows of a CSV file.

    Attributes:
        first_line: the number of its first line in the file.
        n_lines: more than its rows, if quoted cells hold line ends.
    """

    text: bytes
    first_line: int
    n_lines: int


def read_blocks(file: OpenFile, header: Header) -> Iterator[Block]:
    """Yield all that follows the header."""
    quoting = _Quoting(header.separator)
    position = _start_of_rows(file, header)
    line = header.lines + 1
    rest = b""
    while position < file.size:
        more = _read_lines(file, position, max(_BLOCK_BYTES, len(rest)))  # a long row doubles what is read
        position += len(more)
        is_last = position == file.size
        text = quoting.without_leading_spaces(rest + more)
        end = quoting.end_of_rows(text, len(text) if is_last else _end_of_lines(text))
        if rows := text[:end]:
            n_lines = _count_line_ends(rows)
            if not rows.endswith((b"\n", b"\r")):
                n_lines += 1
            yield Block(text=rows, first_line=line, n_lines=n_lines)
            line += n_lines
        rest = text[end:]
        if rest and (is_last or len(rest) > limits.SMALL_FILE_BYTES):
            raise _broken_row(rest, quoting, file.path, line)


class _Quoting:
    """Knows where quoted cells start and end. A quote that does not start its cell, as in ``12" pizza``, is text."""

    def __init__(self, separator: str) -> None:
        """Keep the separator. The patterns are compiled only for text that needs them."""
        self.separator = separator
        inside = rb"[^%b\r\n]" % re.escape(separator.encode())
        at_start = rb"(?<!%b)" % inside
        quoted_cell = rb"%b%b(?!%b)" % (at_start, _QUOTED, inside)
        plain_quote = rb'(?<=%b)"' % inside
        self.good_text = _repeated(rb'(?:[^"]++|%b|%b)[^"]*+' % (quoted_cell, plain_quote))
        row = _repeated(rb'[^"\r\n]++|%b|%b' % (quoted_cell, plain_quote))
        self.good_rows = _repeated(rb"%b[\r\n]" % row)
        # A quoted cell is matched too, so that the spaces in it are passed over.
        self.leading_spaces = rb'%b(?=[ "]) *+(%b)?' % (at_start, _QUOTED_OR_OPEN)

    def without_leading_spaces(self, text: bytes) -> bytes:
        """Remove the spaces at the start of cells, if they would change how the text is cut."""
        if self.separator == " " or (b'"' in text and b' "' in text):
            kept = re.split(self.leading_spaces, text)  # `re.sub` would call Python for each cell
            return b"".join(filter(None, kept))
        return text

    def first_fault(self, text: bytes, end: int) -> int | None:
        """Find the first quote before `end` that opens a cell and is not closed at the end of that cell."""
        if b'"' not in text:
            return None
        stop = _end_of_match(self.good_text, text, end)
        return stop if stop < end else None

    def end_of_rows(self, text: bytes, end: int) -> int:
        """Go back from the end of a line to the end of the last row up to which all is well quoted."""
        fault = self.first_fault(text, end)
        return end if fault is None else _end_of_match(self.good_rows, text, fault)


def _repeated(pattern: bytes) -> bytes:
    """Repeat a pattern with no way back. Before Python 3.11.5, ``*+`` goes wrong without the atomic group."""
    return rb"(?:(?>%b))*+" % pattern


def _end_of_match(pattern: bytes, text: bytes, end: int) -> int:
    """Find how far a pattern matches from the start of some text."""
    match = re.compile(pattern).match(text, 0, end)
    return match.end() if match else 0


def _start_of_rows(file: OpenFile, header: Header) -> int:
    """Find the first byte after the header."""
    head = file.read(0, HEAD_BYTES)
    if not header.lines:
        return len(BOM) if head.startswith(BOM) else 0
    *_, last = islice(_LINE.finditer(head), header.lines)
    head[: last.end()].decode()  # the header was found in text that was decoded leniently
    return last.end()


def _read_lines(file: OpenFile, start: int, n_bytes: int) -> bytes:
    """Read some bytes, and on to the end of the line if that is near, so that the block is not copied to trim it."""
    end = min(start + n_bytes, file.size)
    return file.read(start, end + file.read(end, end + _USUAL_LINE_BYTES).find(b"\n") + 1)


def _end_of_lines(text: bytes) -> int:
    """Find the end of the last whole line. A return in the last byte may be half of a line end."""
    return max(text.rfind(b"\n"), text.rfind(b"\r", 0, -1)) + 1


def _count_line_ends(text: bytes) -> int:
    """Count the line ends of any system. NumPy does it several times faster than ``bytes.count``."""
    codes = np.frombuffer(text, np.uint8)
    has_returns = b"\r" in text
    n_ends = 0
    for start in range(0, len(codes), _COUNTED_AT_ONCE):
        piece = codes[start : start + _COUNTED_AT_ONCE]
        n_ends += int(np.count_nonzero(piece == ord("\n")))
        if has_returns:
            after_returns = codes.take(start + np.flatnonzero(piece == ord("\r")) + 1, mode="clip")
            n_ends += int(np.count_nonzero(after_returns != ord("\n")))
    return n_ends


def _broken_row(text: bytes, quoting: _Quoting, path: str, line: int) -> InputError:
    """Make the error for text whose first row has no proper end. `line` is where it starts."""
    fault = quoting.first_fault(text, len(text))
    if fault is None:
        limit = limits.SMALL_FILE_BYTES >> 20
        return InputError(f"{path}: line {line}: it is longer than the limit of {limit:,} MB. Give each box a row.")
    place = f"{path}: line {line + _count_line_ends(text[:fault])}"
    return InputError(
        f"{place}: malformed CSV: a cell starts with a quote, and does not end with one. Check its quotes."
    )
