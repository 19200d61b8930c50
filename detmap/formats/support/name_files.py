"""Read files that list class names: plain text, CSV, YAML, JSON or a label map."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

import msgspec

from detmap.data.ids import Id
from detmap.data.tables import class_list, fold
from detmap.errors import InputError, quote
from detmap.formats.support import dataset_yaml, label_map
from detmap.formats.support.folders import suffix_of
from detmap.formats.support.text_files import read_text

# A pipe has no extension, so the content tells the kind of file too.
_JSON_START = re.compile(r'\s*(\[\s*["{]|\{\s*")')
_PRINTED_BY_PYTHON = re.compile(r"""\s*(\[\s*'.*\]|\{\s*(\d+: ['"]|').*\})\s*""", re.DOTALL)  # which is YAML too
_YAML_NAMES = re.compile(r"^names\s*:", re.MULTILINE)
_MODEL_CONFIG_KEYS = {"model_type", "architectures", "transformers_version"}  # of a Hugging Face config.json

_OPEN_IMAGES_LINE = re.compile(r"(/[a-z]/[^\0]*|LabelName),[^\0]*")
_ID_HEADERS = ("id", "classid", "categoryid", "labelid", "index", "classindex", "")  # pandas' index is last
_NAME_HEADERS = ("name", "classname", "categoryname", "labelname", "class", "category", "label")
_HEADERS_THAT_MAY_BE_CLASSES = ("name", "label")  # as on forms and on bottles
_ID = re.compile(r"\d{1,9}")
_ID_CELL = re.compile(r"\d{1,9}(\.0+)?")
_NUMBER = re.compile(r"-?\d[-+.\deE]*")
_ID_THEN_NAME = re.compile(r"(?P<id>\d{1,9})(?P<separator> *[:,;\t](?!\d\d\d\b)\s*| +)(?P<name>.+)")  # not 1,000
_NAME_THEN_ID = re.compile(r"(?P<name>.*[^\d\s]\d*)(?P<separator> *[,;\t]\s*|: +)(?P<id>\d{1,9})")

_MAX_TITLE_LINES = 10  # a spreadsheet may have a few lines above its header
_MIN_DISTINCT_NAMES = 0.9  # long lists have a few namesakes, but "1 cent" and "2 cent" are not one name twice
_MIN_IDS_IN_USE = 0.8  # COCO uses 80 of its 90 ids; amounts such as 1, 2, 5 and 10 lie further apart


def read_names(path: str) -> dict[Id, str]:
    """Read the class names in a file, by id."""
    text = read_text(path)
    suffix = suffix_of(path)
    if suffix in ("yaml", "yml") or _PRINTED_BY_PYTHON.fullmatch(text):
        return _from_document(dataset_yaml.decode_yaml(text, path), path)
    if suffix == "json" or _JSON_START.match(text):
        return _from_document(_decode_json(text, path), path)
    if _YAML_NAMES.search(text):
        return _from_document(dataset_yaml.decode_yaml(text, path), path)
    if suffix == "pbtxt" or label_map.START.match(text):
        return _by_id(label_map.read_label_map(text, path), path)
    return _from_lines(text, path)


def _by_id(classes: Iterable[tuple[Id, str]], path: str) -> dict[Id, str]:
    """Collect ids and their names, or raise if all are blank or an id has two."""
    names: dict[Id, str] = {}
    for key, name in classes:
        if names.setdefault(key, name) != name:
            raise InputError(f"{path}: the id {key} is both {quote(names[key])} and {quote(name)}. Keep one of them.")
    if not any(name.strip() for name in names.values()):
        raise InputError(f"{path}: it holds no class names. Write lines of 'id: name'.")
    return class_list(names)


def _decode_json(text: str, path: str) -> object:
    """Decode a JSON file of any shape."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}. Write a list of class names, or a map from ids to names.") from None


def _from_document(content: object, path: str) -> dict[Id, str]:
    """Find the names in decoded YAML or JSON: a list or a map, alone or under the key that a known tool gives it."""
    if isinstance(content, dict) and _is_model_config(content):
        content = content.get("id2label") or content.get("label2id")
        if not content:
            raise InputError(f"{path}: this model's config has no id2label. Give the names that it was trained with.")
    elif isinstance(content, dict):
        if dataset_yaml.declares_classes(content):
            return dataset_yaml.names_in(content, path)
        content = content.get("id2label") or content.get("categories") or _listed_classes(content) or content
    if isinstance(content, list) and all(map(_is_category, content)):
        content = {str(category["id"]): category["name"] for category in content}
    if isinstance(content, dict) and _has_ids_as_values(content):
        content = {key: name for name, key in content.items()}
    names = dataset_yaml.as_names(content, path)
    _refuse_stray_keys(names, path)
    return names


def _is_model_config(content: Mapping[str, object]) -> bool:
    """Tell whether a document is a Hugging Face ``config.json``, and not another tool's with a list of its own."""
    has_other_list = dataset_yaml.declares_classes(content) or "classes" in content or "categories" in content
    return "label2id" in content or not (has_other_list or _MODEL_CONFIG_KEYS.isdisjoint(content))


def _listed_classes(content: Mapping[str, object]) -> object:
    """Return the list or map under ``classes``, if there is one."""
    classes = content.get("classes")
    return classes if isinstance(classes, list | dict) else None


def _refuse_stray_keys(names: dict[Id, str], path: str) -> None:
    """Raise if a map from numbers to names has another key, whose value would count as a class."""
    words = [key for key in names if not str(key).lstrip("-").isdecimal()]
    if words and len(words) <= len(names) / 2:
        raise InputError(f"{path}: {quote(words[0])} is no class id, as the other keys are. Remove it.")


def _is_category(record: object) -> bool:
    """Tell whether a value is like a record of COCO's ``categories``."""
    return isinstance(record, dict) and "id" in record and "name" in record


def _has_ids_as_values(content: Mapping[str, object]) -> bool:
    """Tell whether a map goes from names to distinct ids."""
    values = set(map(str, content.values()))
    are_distinct_ids = len(values) == len(content) and all(map(str.isdecimal, values))
    return are_distinct_ids and not all(map(str.isdecimal, content))


def _from_lines(text: str, path: str) -> dict[Id, str]:
    """Read one name on each line, ids beside names, or Open Images' class descriptions."""
    stripped = map(str.strip, text.splitlines())
    lines = [line for line in stripped if line and not line.startswith("# ")]  # "#" alone can be a class
    if not lines:
        raise InputError(f"{path}: it holds no class names. Write one on each line, starting with class 0.")
    if all(map(_OPEN_IMAGES_LINE.fullmatch, lines)):
        return {row[0]: row[-1] for row in csv.reader(lines) if row[0] != "LabelName"}
    return (
        _from_table(lines, path)
        or _from_name_id_rows(lines, path)
        or _with_ids(lines, _ID_THEN_NAME)
        or _with_ids(lines, _NAME_THEN_ID)
        or _from_bare_names(lines, path)
    )


def _from_bare_names(lines: list[str], path: str) -> dict[Id, str]:
    """Take each line as a name. Raise for a CSV file in which most rows have a number: each would pass for a name."""
    rows = _csv_rows(lines, path)
    numbered = [row for row in rows if len(row) == 2 and _NUMBER.fullmatch(row[1])]
    if len(numbered) > len(rows) / 2:
        misfit = next((row for row in rows if not _is_name_and_id(row)), rows[0])
        raise InputError(f"{path}: the row {quote(','.join(misfit))} is not a name and an id. Correct or remove it.")
    return class_list(_without_header(lines, path))


def _from_table(lines: list[str], path: str) -> dict[Id, str] | None:
    """Read a table whose header, which may stand under a title, has a column of ids and one of names."""
    for start, separator in product(range(min(len(lines), _MAX_TITLE_LINES)), ",;\t"):
        try:
            rows = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            header = [cell.strip() for cell in next(rows)]
            id_column = _first_column(header, _ID_HEADERS)
            name_column = _first_column(header, _NAME_HEADERS, taken=id_column)
            if id_column is None or name_column is None:
                continue
            filled = [row for row in rows if any(row) and row != header]
            return _by_id(((row[id_column].strip(), row[name_column]) for row in filled), path)
        except (csv.Error, IndexError):
            raise InputError(f"{path}: not every row has an id and a name. Write lines of 'id,name'.") from None
    return None


def _from_name_id_rows(lines: list[str], path: str) -> dict[Id, str] | None:
    """Read RetinaNet's ``classes.csv``: rows of a name and an id, with no header. A name may be a number."""
    rows = _csv_rows(lines, path)
    if not rows or not all(map(_is_name_and_id, rows)):
        return None
    rows = [[name, key.partition(".")[0]] for name, key in rows]
    if not all(_ID.fullmatch(name) for name, _ in rows):
        return _by_id(((int(key), name) for name, key in rows), path)
    second_counts_rows = sorted(int(key) for _, key in rows) == list(range(len(rows)))
    if second_counts_rows and any(name != key for name, key in rows):
        raise InputError(f"{path}: either column could hold the ids. Add the header 'name,id' or 'id,name'.")
    return None


def _csv_rows(lines: list[str], path: str) -> list[list[str]]:
    """Split a CSV file's lines, without the blank cells that a spreadsheet adds. Any other file has no rows."""
    if suffix_of(path) != "csv":
        return []
    filled = [line.rstrip(", ") for line in lines if line.strip(", ") and line != "sep=,"]
    try:
        return list(csv.reader(filled, skipinitialspace=True))
    except csv.Error:
        return []


def _is_name_and_id(row: list[str]) -> bool:
    """Tell whether a row is a name and an id. A spreadsheet may write the id 7 as 7.0."""
    return len(row) == 2 and _ID_CELL.fullmatch(row[1]) is not None


def _without_header(lines: list[str], path: str) -> list[str]:
    """Drop the header of a CSV file with one column, which as class 0 would shift every name."""
    first = fold(lines[0].strip('"'))
    if suffix_of(path) != "csv" or first not in _NAME_HEADERS:
        return lines
    if first in _HEADERS_THAT_MAY_BE_CLASSES:
        raise InputError(f"{path}: {quote(lines[0])} could be a header or class 0. Start with the header class_name.")
    return lines[1:]


def _first_column(header: list[str], titles: Sequence[str], taken: int | None = None) -> int | None:
    """Return the column with the first of these titles that the header has."""
    columns = {}
    for column, title in enumerate(header):
        if column != taken and (title or column == 0):  # only in the first column does a blank title mean something
            columns[fold(title)] = column
    return next((columns[title] for title in titles if title in columns), None)


def _with_ids(lines: list[str], pattern: re.Pattern[str]) -> dict[Id, str] | None:
    """Read lines that each hold an id and a name. Return None if the numbers are part of the names."""
    matches = list(filter(None, map(pattern.fullmatch, lines)))
    names = {int(match["id"]): match["name"].strip("\"'") for match in matches}
    if not names or len(names) < len(lines):
        return None
    has_marked_ids = all(match["separator"].strip(" ") for match in matches)
    if has_marked_ids or (_count_the_lines(names) and _are_distinct(names)):  # a space alone could be part of a name
        return class_list(names)
    return None


def _count_the_lines(names: dict[int, str]) -> bool:
    """Tell whether the numbers start at 0, or else at 1 and leave few out."""
    first = min(names)
    return first == 0 or (first == 1 and len(names) >= _MIN_IDS_IN_USE * max(names))


def _are_distinct(names: dict[int, str]) -> bool:
    """Tell whether the names tell the lines apart without their numbers."""
    return len(set(names.values())) >= _MIN_DISTINCT_NAMES * len(names)
