"""Parse XML in pieces of a good size: many small documents as one, and a large document as many.

A piece stays in the processor's cache, and is worth a call. Documents are joined and cut without being read, and the
parser then judges the piece. If it is malformed, the documents are parsed as they stand, which gives the true error.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

from lxml import etree

from detmap._base import parallel, progress
from detmap._base.records import Record
from detmap.errors import InputError
from detmap.formats.support import xml
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.xml import Element

Value = TypeVar("Value")

FAULTS = (KeyError, ValueError, OverflowError)  # what reading an element's attributes can raise

_BLOCK_BYTES = 1 << 17  # parsed, it takes twenty times as much
_LAST_COUNTED_LINE = 65_535  # libxml2 gives this for an empty element further down
# In bytes of COCO JSON. A byte takes eight times as long, but a worker that needs NumPy starts in four times as long.
_COST_OF_A_BYTE = 2
_UTF8_PROLOG = re.compile(
    rb"""(\xef\xbb\xbf)?(<\?xml version=(['"])1\.0\3( encoding=\3(?i:utf-8)\3)?( standalone=\3(yes|no)\3)? ?\?>)?"""
)
_PLAIN_HEAD = re.compile(rb"\s*+(\xef\xbb\xbf)?(<\?xml [^<>]*\?>)?\s*<(?P<root>\w+)>")  # so no type declaration


def parse_forest(documents: Sequence[bytes], paths: Sequence[str]) -> Element:
    """Parse some documents, and return an element whose children are their roots."""
    forest = _parse_joined(documents)
    if forest is None:
        forest = etree.Element("forest")
        forest.extend(map(xml.parse, documents, paths))
    return forest


def _parse_joined(documents: Sequence[bytes]) -> Element | None:
    """Parse documents as one, or return None unless each is one element in UTF-8.

    A mark follows each, so that a document with two roots cannot make up for one with none. No document can hold it.
    """
    mark = f"end-{os.urandom(8).hex()}"
    end = f"<{mark}/>".encode()
    body = end.join(map(_without_prolog, documents))
    forest = xml.parse_if_sound(b"<forest>%b%b</forest>" % (body, end))
    if forest is None or len(forest) != 2 * len(documents):
        return None
    marks = forest[1::2]
    if any(node.tag != mark for node in marks) or forest.xpath("text()[normalize-space()]"):
        return None
    del forest[1::2]
    return forest


def _without_prolog(document: bytes) -> bytes:
    """Drop a byte-order mark and a declaration that say no more than the default."""
    prolog = _UTF8_PROLOG.match(document)
    return document[prolog.end() :] if prolog else document


class Block(Record, frozen=True, kw_only=True):
    """A document, or a run of its root's children under a root of their own.

    Attributes:
        line_offset: what to add to the line of an element here for its line in the file.
    """

    root: Element
    path: str
    line_offset: int = 0

    def lines(self, nodes: list[Element]) -> list[int]:
        """Return the line of each of some elements in the file."""
        offset = self.line_offset
        return [(node.sourceline or 0) + offset for node in nodes]

    def place(self, node: Element) -> str:
        """Say where an element stands."""
        place = f"{self.path}: line {self.lines([node])[0]}"
        return f"{place} or later" if node.sourceline == _LAST_COUNTED_LINE else place

    def fault_at(self, node: Element, error: Exception) -> InputError:
        """Describe a missing attribute or a bad number in an element."""
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        return InputError(f"{self.place(node)}: <{xml.tag_of(node)}>: {cause}. Correct it.")


class _Stretch(Record, frozen=True, kw_only=True):
    """Where a block lies in its file, and what makes it a document.

    Attributes:
        head: the file's declaration and the start tag of its root.
        tail: the root's end tag, unless the stretch has it.
    """

    file: OpenFile
    start: int
    end: int
    line_offset: int
    head: bytes
    tail: bytes


class _MalformedBlock(Exception):
    """A document was cut in the wrong place, such as a comment, or is itself malformed."""


def map_blocks(read: Callable[[Block], Value], file: OpenFile, *, between: str) -> list[Value]:
    """Read a file in one or more blocks, on all cores.

    Args:
        read: it is pickled for the workers, as `parallel.process_map` describes.
        between: the file is cut only between two elements of this name.
    """
    stretches = _cut(file, between)
    if len(stretches) > 1:
        values = parallel.process_map(partial(_read_stretch, read), stretches, _COST_OF_A_BYTE * file.size)
        with suppress(_MalformedBlock), closing(values):
            return list(progress.track(values, f"reading {file.path}", len(stretches)))
    document = file.read(0, file.size)
    root = xml.parse(document, file.path)
    return [read(Block(root=root, path=file.path, line_offset=_count_leading_lines(document)))]


def _cut(file: OpenFile, between: str) -> list[_Stretch]:
    """Divide a file into stretches of about a block's size. There are none unless it has a plain head."""
    document = file.read(0, file.size)
    head = _PLAIN_HEAD.match(document)
    if not head:
        return []
    seam = re.compile(rf"</{between}>(?=\s*<{between}\s)".encode())
    stretches = []
    start = head.end()
    line_offset = _count_leading_lines(document)
    while start < file.size:
        found = seam.search(document, start + _BLOCK_BYTES)
        end = found.end() if found else file.size
        stretch = _Stretch(
            file=file.excerpt(start, end),
            start=start,
            end=end,
            line_offset=line_offset,
            head=head[0].lstrip(),
            tail=b"</%b>" % head["root"] if found else b"",
        )
        stretches.append(stretch)
        line_offset += document.count(b"\n", start, end)
        start = end
    return stretches


def _count_leading_lines(document: bytes) -> int:
    """Count the blank lines at the start of a document, which the parser is not given."""
    n_blanks = len(document) - len(document.lstrip())
    return document.count(b"\n", 0, n_blanks)


def _read_stretch(read: Callable[[Block], Value], stretch: _Stretch) -> Value:
    """Parse a stretch as a document of its own, and read it."""
    body = stretch.file.view(stretch.start, stretch.end)
    root = xml.parse_if_sound(b"".join([stretch.head, body, stretch.tail]))
    if root is None:
        raise _MalformedBlock
    return read(Block(root=root, path=stretch.file.path, line_offset=stretch.line_offset))
