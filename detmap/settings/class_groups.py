"""The value of ``--class-groups``: which classes are averaged together."""

import os
from collections.abc import Iterable, Mapping

import msgspec

from detmap._base.records import Record
from detmap.errors import InputError, quote
from detmap.settings import parsing

SUPERCATEGORY = "supercategory"

_EXAMPLE = 'List the classes of each group, as in {"base": ["car", "bus"], "novel": ["tram"]}.'
_TABLE_EXAMPLE = "Write a class and its group on each line, under the header class,group."
_CLASS_TITLES = ("class", "category", "label", "name", "class_name", "category_name", "id", "class_id", "category_id")
_GROUP_TITLES = ("group", "class_group", SUPERCATEGORY, "split")
_SEPARATORS = "\t;,"  # the rarest in a name comes first


class ClassGroups(Record, frozen=True, kw_only=True):
    """Groups of classes. A class may be in several, or in none.

    Attributes:
        classes: the names or ids in each group, as text. None stands for the ground truth's supercategories.
        origin: the file that they were read from, if any.
    """

    classes: dict[str, list[str]] | None
    origin: str | None = None


def names_a_file(text: str) -> bool:
    """Tell a path from the word that may stand in its place."""
    return text.strip().lower() != SUPERCATEGORY


def parse_class_groups(value: object) -> ClassGroups:
    """Read the word ``supercategory``, a mapping, or the path of a JSON object or of a table."""
    if isinstance(value, Mapping):
        return ClassGroups(classes=_gather(_pairs_in_mapping(value.items())))
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"give {SUPERCATEGORY}, a file or a dict, not {quote(value)}. {_EXAMPLE}")
    if isinstance(value, str) and not names_a_file(value):
        return ClassGroups(classes=None)
    path = parsing.path(value)
    text = parsing.small_text_file(path, f"Give {SUPERCATEGORY}, or the path of a JSON or CSV file.")
    try:
        pairs = _pairs_in_json(text) if text.lstrip().startswith(("{", "[")) else _pairs_in_table(text)
        return ClassGroups(classes=_gather(pairs), origin=path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _gather(pairs: Iterable[tuple[object, object]]) -> dict[str, list[str]]:
    """Collect (class, group) pairs by group, in order of first sight."""
    groups: dict[str, list[str]] = {}
    for member, group in pairs:
        if group is None or not str(group).strip():
            raise InputError(f"class {quote(member)} has no group. Give it one, or leave it out.")
        groups.setdefault(str(group).strip(), []).append(str(member).strip())
    if not groups:
        raise InputError(f"there are no groups. {_EXAMPLE}")
    return groups


def _pairs_in_mapping(entries: Iterable[tuple[object, object]]) -> list[tuple[object, object]]:
    """List the (class, group) pairs of a mapping from each group to its classes, or from each class to its group."""
    values = dict(entries)
    single = [key for key, value in values.items() if isinstance(value, str) or not isinstance(value, Iterable)]
    if len(single) == len(values):
        return list(values.items())
    if single:
        raise InputError(f"{quote(single[0])} has one value, where others have a list. {_EXAMPLE}")
    pairs: list[tuple[object, object]] = []
    for group, listed in values.items():
        members = parsing.items(listed)
        if not members:
            raise InputError(f"group {quote(group)} has no classes. Give it some, or leave it out.")
        pairs += [(member, group) for member in members]
    return pairs


def _pairs_in_json(text: str) -> list[tuple[object, object]]:
    """List the (class, group) pairs of a JSON object."""
    try:
        content = msgspec.json.decode(text, type=dict[str, str | int | list[str | int]])
    except msgspec.DecodeError as error:
        raise InputError(f"{error}. {_EXAMPLE}") from None
    return _pairs_in_mapping(content.items())


def _pairs_in_table(text: str) -> list[tuple[object, object]]:
    """List the (class, group) pairs of a table. Without a header, it must have just those two columns."""
    rows = _rows_by_line(text)
    titles = [cell.strip().lower().replace(" ", "_") for cell in next(iter(rows.values()), [])]
    class_column = next((titles.index(title) for title in _CLASS_TITLES if title in titles), None)
    group_column = next((titles.index(title) for title in _GROUP_TITLES if title in titles), None)
    if class_column is not None and group_column is not None:
        del rows[min(rows)]
        n_columns = len(titles)
    else:
        class_column = 0
        group_column = 1
        n_columns = 2
    for line, cells in rows.items():
        if len(cells) != n_columns:
            raise InputError(f"line {line}: it does not have {n_columns} columns, but {len(cells)}. {_TABLE_EXAMPLE}")
    return [(cells[class_column], cells[group_column]) for cells in rows.values()]


def _rows_by_line(text: str) -> dict[int, list[str]]:
    """Cut a table into cells, and return the rows that are not empty by the number of their line."""
    import csv

    first_line = text.lstrip().partition("\n")[0]
    separator = next((mark for mark in _SEPARATORS if mark in first_line), ",")
    reader = csv.reader(text.splitlines(), delimiter=separator, skipinitialspace=True)
    rows = {}
    try:
        for cells in reader:
            if "".join(cells).strip():
                rows[reader.line_num] = cells
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}. {_TABLE_EXAMPLE}") from None
    return rows
