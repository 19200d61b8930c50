"""XML, parsed without entities, other files or the network."""

import re
from typing import Any

from lxml import etree

from detmap.errors import InputError
from detmap.formats.files import Probe

_PARSER = etree.XMLParser(
    resolve_entities=False,
    no_network=True,
    remove_blank_text=True,
    remove_comments=True,
    remove_pis=True,
    collect_ids=False,
)


def root_tag(probe: Probe) -> str:
    """The first element's name, whatever the encoding."""
    text = re.sub(
        r"<!--.*?(-->|$)|<!DOCTYPE[^\[>]*(\[.*?(\]\s*>|$))?", "", probe.head.replace("\0", ""), flags=re.DOTALL
    )
    return match[1].lower() if (match := re.search(r"<([A-Za-z][\w.-]*)", text)) else ""


def parse(data: bytes, path: str) -> Any:
    try:
        root = etree.fromstring(data.lstrip(), _PARSER)
    except etree.XMLSyntaxError as error:
        cause = "the file is empty" if not data.strip() else error.msg
        fix = "Correct it. It must be in the encoding that it declares, without entities, and at most 256 levels deep."
        raise InputError(f"{path}: malformed or truncated XML: {cause}. {fix}") from None
    if b"!" in data and (declared := root.getroottree().docinfo.internalDTD) is not None and declared.entities():
        raise InputError(f"{path}: it declares XML entities, of which the limit is 0. Write their text in place.")
    return root
