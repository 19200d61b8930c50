"""Read ``--groups``: a table with a row for each image, or a mapping from each group's name to its images."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import msgspec

from detmap._base import limits
from detmap.data.attributes import Attributes, value_name
from detmap.data.ids import Id
from detmap.data.metadata import GROUP, Grouping, Metadata, NamedGroups
from detmap.errors import InputError, first_few, quote
from detmap.formats.support.open_files import HEAD_BYTES, OpenFile, read_bytes, reading
from detmap.formats.support.sheet import Header, plain_name, possible_headers
from detmap.formats.support.text_files import decode_text
from detmap.formats.table import column_names as usual
from detmap.settings import parsing

if TYPE_CHECKING:
    import pyarrow as pa

_Name = TypeVar("_Name")

_PARQUET_START = b"PAR1"
_VAGUE_IMAGE_COLUMNS = ("id", "name")  # they name the image only in a table where nothing else does
_NAME_THE_IMAGES = "Call the column with the file names or ids image, as in image,weather."
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,\d+\s*")
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2},\d{3}\s*")


def read_groups(path: str) -> Grouping:
    """Read a CSV, Parquet or JSON file."""
    with reading(path):
        data = read_bytes(path, limits.PIECE_BYTES)
        file = OpenFile(path=path, size=len(data), data=data).unpacked()
        if file.data.startswith(_PARQUET_START):
            from detmap.formats.table.parquet import read_whole

            return from_arrow(read_whole(file), path)
        text = decode_text(file.data, path)
        if text.lstrip().startswith("{"):
            return _from_json(text, path)
        return _from_csv(text, path)


def from_mapping(groups: Mapping[_Name, object], origin: str = "--groups") -> NamedGroups:
    """Copy a mapping from each group's name to its images."""
    return NamedGroups(origin=origin, images={str(name): parsing.items(images) for name, images in groups.items()})


def from_arrow(table: "pa.Table", origin: str) -> Metadata:
    """Read a table whose columns have types."""
    columns = [column.to_pylist() for column in table.columns]
    return _from_columns(table.column_names, columns, origin)


def _from_json(text: str, path: str) -> NamedGroups:
    """Read an object that lists the images of each group."""
    try:
        return from_mapping(msgspec.json.decode(text, type=dict[str, list[Id]]), path)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}. Map each group's name to a list of images.") from None


def _from_csv(text: str, path: str) -> Metadata:
    """Read a table of text, under the first line that has a column of images."""
    from detmap.formats.support.arrow import to_texts
    from detmap.formats.table.csv_chunks import read_chunks

    header = _choose_header(text[:HEAD_BYTES])
    if header is None:
        raise InputError(f"{path}: it has no header with a column of images and another column. {_NAME_THE_IMAGES}")
    data = text.encode()
    columns: list[list[str]] = [[] for _ in header.titles]
    for chunk in read_chunks(OpenFile(path=path, size=len(data), data=data), header):
        for column, cells in zip(columns, chunk.cells):
            column += to_texts(cells)
    return _from_columns(header.titles, [_with_decimal_points(column, header) for column in columns], path)


def _choose_header(head: str) -> Header | None:
    """Find the header. A title above it may hold the word "image", so spaces are the last separator to be tried."""
    headers = [header for header in possible_headers(head) if _image_columns(header.names)]
    return min(headers, key=lambda header: header.separator == " ", default=None)


def _with_decimal_points(cells: list[str], header: Header) -> list[str]:
    """Write the numbers of a column with points, if it has decimal commas, as many countries' spreadsheets do."""
    with_commas = [cell for cell in cells if "," in cell]
    if not with_commas or not all(map(_DECIMAL_COMMA.fullmatch, with_commas)):
        return cells
    if header.separator != ";" and all(map(_THOUSANDS.fullmatch, with_commas)):
        return cells  # 1,234 can be read in two ways, so it stays text
    return [cell.replace(",", ".") for cell in cells]


def _image_columns(names: Sequence[str]) -> list[list[str]]:
    """List the ways to name an image, each as its columns. A frame goes with what holds it, as in a table of boxes."""
    files = [[name] for name in sorted(usual.FILE, key=usual.IMAGE_ID.__contains__) if name in names]  # ids last
    if files:
        return files
    frames = [name for name in usual.FRAME if name in names]
    if frames:
        return [[*(name for name in usual.CONTAINER if name in names), frames[0]]]
    return [[name] for name in _VAGUE_IMAGE_COLUMNS if name in names]


def _from_columns(titles: Sequence[str], columns: Sequence[Sequence[object]], origin: str) -> Metadata:
    """Tell the columns that name the images from those that describe them."""
    by_title = _by_title(titles, columns, origin)
    title_of = {plain_name(title): title for title in reversed(by_title)}
    ways = [[title_of[name] for name in way] for way in _image_columns(list(title_of))]
    if not ways:
        raise InputError(f"{origin}: none of its columns ({first_few(titles, 12)}) names images. {_NAME_THE_IMAGES}")

    images = [["/".join(map(_key_text, cells)) for cells in zip(*(by_title[title] for title in way))] for way in ways]
    naming_alone = {way[0] for way in ways if len(way) == 1}
    fields = {title: map(_composed, cells) for title, cells in by_title.items() if title not in naming_alone}
    if not fields:
        raise InputError(f"{origin}: it only names images. Add a column to slice by, as in image,weather.")
    split_titles = [title_of[name] for name in usual.SPLIT if name in title_of]
    splits = list(map(value_name, by_title[split_titles[0]])) if split_titles else None
    return Metadata(origin=origin, images=images, fields=Attributes.of_columns(fields, len(images[0])), splits=splits)


def _by_title(titles: Sequence[str], columns: Sequence[Sequence[object]], origin: str) -> dict[str, Sequence[object]]:
    """Key the columns by their titles, and leave out a data frame's index, which has no title of the user's."""
    by_title = {}
    for written, cells in zip(titles, columns):
        title = GROUP if plain_name(written) == GROUP else written.strip()
        if not title or title.startswith(("Unnamed: ", "__index_level_")):
            continue
        if title in by_title:
            raise InputError(f"{origin}: two columns are named {quote(title)}. Rename or remove one.")
        by_title[title] = cells
    return by_title


def _composed(cell: object) -> object:
    """Spell the accents of a text in one way, so that values which look the same are one slice."""
    return unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cell


def _key_text(cell: object) -> str:
    """Write an image's id or file name as a CSV file would have it."""
    if isinstance(cell, dict):  # a picture of a Hugging Face data set
        cell = cell.get("path")
    return "" if cell is None else str(cell).strip()
