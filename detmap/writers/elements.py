"""Build the elements of an XML file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from lxml import etree

from detmap.data import Rows
from detmap.errors import InputError
from detmap.formats.support.xml import Element


def add_fields(parent: Element, fields: Mapping[str, object]) -> None:
    """Add a child with a text for each field."""
    for tag, value in fields.items():
        etree.SubElement(parent, tag).text = str(value)


def to_bytes(root: Element) -> bytes:
    """Write an indented document. It has no declaration, since UTF-8 is the default."""
    return etree.tostring(root, encoding="utf-8", pretty_print=True)


@contextmanager
def checking_names(rows: Rows) -> Iterator[None]:
    """Turn lxml's refusal of a control character into an error about the input."""
    try:
        yield
    except InputError:
        raise
    except ValueError:
        raise InputError(
            f"{rows.source.name}: the name of an image or a class, or an attribute, has a control character, "
            "which XML cannot hold. Remove it, or use --to coco."
        ) from None
