"""Parse XML in pieces of a good size: many small documents as one, and a large document as many.

A piece stays in the processor's cache, and is worth a call. Documents are joined and cut without being read, and the
parser then judges the piece. If it is malformed, the documents are parsed as they stand, which gives the true error.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

from lxml import etree

from detmap._base import parallel
from detmap._base.records import Record
from detmap.errors import InputError
from detmap.formats.support import xml
from detmap.formats.support.xml import Element

Value = TypeVar("Value")

FAULTS = (KeyError, ValueError, OverflowError)  # what reading an element's attributes can raise

_BLOCK_BYTES = 1 << 17  # parsed, it takes twenty times as much
_UTF8_PROLOG = re.compile(
    rb"""(\xef\xbb\xbf)?(<\?xml version=(['"])1\.0\3( encoding=\3(?i:utf-8)\3)?( standalone=\3(yes|no)\3)? ?\?>)?"""
)
_PLAIN_HEAD = re.compile(rb"(\xef\xbb\xbf)?(<\?xml [^<>]*\?>)?\s*<(?P<root>\w+)>")  # so no type declaration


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
        return f"{self.path}: line {self.lines([node])[0]}"

    def fault_at(self, node: Element, error: Exception) -> InputError:
        """Describe a missing attribute or a bad number in an element."""
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        return InputError(f"{self.place(node)}: <{xml.tag_of(node)}>: {cause}. Correct it.")


class _Stretch(Record, frozen=True, kw_only=True):
    """The bytes of a block in its document, and the number of line ends between the document's head and them."""

    start: int
    end: int
    line_offset: int


class _MalformedBlock(Exception):
    """A document was cut in the wrong place, such as a comment, or is itself malformed."""


def map_blocks(read: Callable[[Block], Value], document: bytes, path: str, *, between: str) -> list[Value]:
    """Read a document in one or more blocks, on threads. It is only cut between two elements with the given name."""
    document = document.lstrip()
    head = _PLAIN_HEAD.match(document)
    stretches = _cut(document, head.end(), between) if head else []
    if head and len(stretches) > 1:
        with suppress(_MalformedBlock):
            return parallel.thread_map(partial(_read_stretch, read, head, path), stretches)
    return [read(Block(root=xml.parse(document, path), path=path))]


def _cut(document: bytes, start: int, between: str) -> list[_Stretch]:
    """Divide a document from `start` on into stretches of about a block's size."""
    seam = re.compile(rf"</{between}>(?=\s*<{between}\s)".encode())
    stretches = []
    line_offset = 0
    while start < len(document):
        found = seam.search(document, start + _BLOCK_BYTES)
        end = found.end() if found else len(document)
        stretches.append(_Stretch(start=start, end=end, line_offset=line_offset))
        line_offset += document.count(b"\n", start, end)
        start = end
    return stretches


def _read_stretch(read: Callable[[Block], Value], head: re.Match[bytes], path: str, stretch: _Stretch) -> Value:
    """Parse a stretch under the head of its document, and read it."""
    document = head.string
    end_tag = b"</%b>" % head["root"] if stretch.end < len(document) else b""
    root = xml.parse_if_sound(b"".join([head[0], memoryview(document)[stretch.start : stretch.end], end_tag]))
    if root is None:
        raise _MalformedBlock
    return read(Block(root=root, path=path, line_offset=stretch.line_offset))
