"""Groups of images: a CSV file with an image and a group column, or JSON that maps each group to its images."""

from collections import defaultdict
from typing import Any

import msgspec

from detmap.errors import InputError
from detmap.formats.files import Document, read_text, reading
from detmap.formats.sheet import find_header, read_chunks
from detmap.formats.table import IMAGE, first_of


def read_groups(path: str) -> dict[str, list[Any]]:
    text, groups = read_text(path), defaultdict(list)
    with reading(path):
        if text.lstrip().startswith("{"):
            try:
                return msgspec.json.decode(text, type=dict[str, list[int | str]])
            except msgspec.DecodeError as error:
                raise InputError(f"{path}: {error}. Map each group's name to a list of images.") from None
        if not (header := find_header(text[: 1 << 16], lambda names: "group" in names and first_of(IMAGE, names))):
            raise InputError(f"{path}: it has no header with an image and a group column. Start it with image,group.")
        column = str(first_of(IMAGE, header.names))
        for chunk in read_chunks(Document(path, 0, text.encode()), header, [column, "group"]):
            for image, group in zip(chunk.cells[column], chunk.cells["group"]):
                groups[group.strip() or "(none)"].append(image)
    return dict(groups)
