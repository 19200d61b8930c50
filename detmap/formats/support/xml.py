"""Parse XML without entities, other files or the network."""

import re
from collections.abc import Iterable
from functools import cache
from operator import attrgetter

from lxml import etree

from detmap.errors import InputError
from detmap.formats.support.fileset import FileSet

Element = etree._Element

# Either may be cut off by the end of the text.
_COMMENT_OR_DOCTYPE = re.compile(r"<!--.*?(-->|$)|<!DOCTYPE[^\[>]*(\[.*?(\]\s*>|$))?", re.DOTALL)
_START_TAG = re.compile(r"<([A-Za-z][\w.-]*)")


def root_tag(fileset: FileSet) -> str:
    """Return the name of the first element in lower case, or "" if the start of the input has none."""
    head = fileset.head.replace("\0", "")  # this leaves the ASCII letters of UTF-16 and UTF-32
    start_tag = _START_TAG.search(_COMMENT_OR_DOCTYPE.sub("", head))
    return start_tag[1].lower() if start_tag else ""


def parse(data: bytes, path: str) -> Element:
    """Parse a document, and return its root."""
    try:
        root = _parse(data.lstrip())
    except etree.XMLSyntaxError as error:
        cause = error.msg if data.strip() else "the file is empty"
        raise InputError(
            f"{path}: malformed or truncated XML: {cause}. Correct it. "
            "It must be in the encoding that it declares, without entities, and at most 256 levels deep."
        ) from None
    if b"!" in data and _declares_entities(root):  # the search for the mark spares most files the slower test
        raise InputError(f"{path}: it declares XML entities, of which the limit is 0. Write their text in place.")
    return root


def parse_if_sound(data: bytes) -> Element | None:
    """Parse a document that was cut or joined, and has no type declaration. Return None if it is malformed."""
    try:
        return _parse(data)
    except etree.XMLSyntaxError:
        return None


def _parse(data: bytes) -> Element:
    """Parse some bytes with a parser of their own, since threads that share one take turns."""
    parser = etree.XMLParser(
        resolve_entities=False,
        no_network=True,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    return etree.fromstring(data, parser)


def _declares_entities(root: Element) -> bool:
    """Tell whether a document's type declaration has entities, whose text the parser leaves out."""
    declaration = root.getroottree().docinfo.internalDTD
    return declaration is not None and bool(declaration.entities())


def tag_of(node: Element) -> str:
    """Return an element's name. The parser keeps no comments or instructions, whose tags are no text."""
    return str(node.tag)


def tags_of(nodes: Iterable[Element]) -> list[str]:
    """Return the name of each of some elements."""
    return list(map(attrgetter("tag"), nodes))


def has_child(node: Element, *tags: str) -> bool:
    """Tell whether an element has a child of one of these names."""
    return next(node.iterchildren(*tags), None) is not None


def has_anywhere(node: Element, *tags: str) -> bool:
    """Tell whether an element, or any below it, has one of these names."""
    return next(node.iter(*tags), None) is not None


def remove(node: Element) -> None:
    """Take an element out of its parent."""
    parent = node.getparent()
    if parent is not None:
        parent.remove(node)


def select(root: Element, path: str) -> list[Element]:
    """Return the elements that an XPath selects."""
    elements: list[Element] = _compiled(path)(root)
    return elements


def texts_of_each(root: Element, owners: str, n_owners: int, field: str) -> list[str]:
    """Return the text of a field, such as ``size/width``, below each element that `owners` selects, or else "".

    One XPath reads them all, which is several times as fast as asking each element.
    """
    first_of_each = "/".join(f"{step}[1]" for step in field.split("/"))
    texts: list[str] = _compiled(f"{owners}/{first_of_each}/text()[1]")(root)
    if len(texts) == n_owners:
        return texts
    if not texts:
        return [""] * n_owners
    return [owner.findtext(field) or "" for owner in select(root, owners)]  # only the owners tell which lack it


@cache
def _compiled(path: str) -> etree.XPath:
    """Compile an XPath whose texts are plain strings, which keep no document alive."""
    return etree.XPath(path, smart_strings=False)
