"""Rebuild tasks from Label Studio's JSON-MIN, which has a flat row for each annotation."""

from collections.abc import Iterable

import msgspec

from detmap.errors import InputError, quote
from detmap.formats.label_studio.tasks import Task
from detmap.formats.support.json_documents import misfit_error

Row = dict[str, object]

_SHAPE_TYPES = ("rectanglelabels", "polygonlabels", "ellipselabels", "keypointlabels", "brushlabels")
_REGION_KEYS = ("x", "points", "rle", "sequence")  # a value with none of these is a choice, a text or the like


def to_tasks(rows: Iterable[Row], path: str) -> list[Task]:
    """Join the rows of each task. A row with no annotation's id and no regions is a task that nobody has labelled."""
    data: dict[str, Row] = {}
    annotations: dict[str, list[Row]] = {}
    for position, row in enumerate(rows):
        if "result" in row:
            raise InputError(f"{path}: this looks like Label Studio's annotations without tasks. Export as JSON.")
        key = repr((row.get("id", position), row.get("image")))
        data.setdefault(key, {name: value for name, value in row.items() if not _regions({name: value})})
        results = [_to_result(region, path) for region in _regions(row)]
        submitted = annotations.setdefault(key, [])
        if results or row.get("annotation_id"):
            submitted.append({"result": results, "updated_at": row.get("updated_at")})
    tasks = [{"data": data[key], "annotations": annotations[key]} for key in data]
    try:
        return msgspec.convert(tasks, list[Task], strict=False)
    except msgspec.ValidationError as error:
        raise misfit_error(path, str(error).partition(" - at ")[0], "Label Studio's JSON-MIN") from None


def _regions(row: Row) -> list[Row]:
    """List a row's regions. They stand under the names of their controls, which the project chose."""
    items = [item for value in row.values() if isinstance(value, list) for item in value]
    return [item for item in items if isinstance(item, dict) and not item.keys().isdisjoint(_REGION_KEYS)]


def _to_result(region: Row, path: str) -> Row:
    """Give a region the form that it has in the full export."""
    for shape_type in _SHAPE_TYPES:
        if shape_type in region:
            return region | {"type": shape_type, "value": region}
    raise InputError(f"{path}: JSON-MIN does not say what a region with {quote(list(region))} is. Export as JSON.")
