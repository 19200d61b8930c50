"""Read one side from a path: find its files, choose their format, and turn the reader's columns into checked rows."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from detmap.data import Rows, TruthRows
from detmap.data.geometry import DEFAULT_GEOMETRY, READABLE_GEOMETRIES
from detmap.errors import InputError, OtherGeometry, OtherSide, count, quote, suggestion
from detmap.formats.other_side import read_side
from detmap.formats.registry import Format, formats_of_side, main_name
from detmap.formats.support.collector import collector_paused
from detmap.formats.support.columns import to_rows
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.names import name_classes
from detmap.formats.support.open_files import reading
from detmap.formats.support.own_outputs import SIGNATURE_BYTES, is_output
from detmap.formats.support.probing import probe_path
from detmap.formats.support.request import Request
from detmap.formats.support.split_folders import check_split, of_split

_XML_DECLARATION = re.compile(r"<\?xml[^>]*>")
_COCO_KEY = re.compile(rb'"(annotations|images|categories|image_id|category_id|bbox)"')


def read(path: str, request: Request) -> Rows:
    """Read one side in the requested geometry."""
    with _opened(path) as filesets:
        return read_side(partial(_read, path, filesets), request)


def read_every_geometry(path: str, request: Request) -> tuple[Rows, dict[str, Rows | InputError]]:
    """Read one side as requested, and also in each other geometry that it holds. One that fails gives its error."""
    with _opened(path) as filesets:
        return in_every_geometry(partial(_read, path, filesets), request)


def in_every_geometry(
    read_as: Callable[[Request], Rows], request: Request
) -> tuple[Rows, dict[str, Rows | InputError]]:
    """Do what `read_every_geometry` does, given a function that reads the input."""
    rows = read_as(request)
    others: dict[str, Rows | InputError] = {}
    for geometry in sorted(_readable_geometries(rows) - {request.geometry}):
        try:
            others[geometry] = _in_other_geometry(rows, read_as, request.replace(geometry=geometry))
        except InputError as error:
            others[geometry] = type(error)(str(error))  # without the traceback, which holds the reader's memory
    return rows, others


def _in_other_geometry(rows: Rows, read_as: Callable[[Request], Rows], request: Request) -> Rows:
    """Return the input of some rows in the requested geometry. It is read again only if that can give other rows."""
    if rows.source.traits.only_rotated_boxes:
        from detmap.formats.support.rotated import holding_rotated_boxes

        return rows.replace(source=holding_rotated_boxes(rows.source, request))
    return read_as(request)


def read_either(path: str, requests: Sequence[Request]) -> Rows:
    """Read an input as the first of the requested sides that it holds, in the first geometry that it holds."""
    errors: list[InputError] = []
    with _opened(path) as filesets:
        for request in requests:
            rows = _read_first_geometry(path, filesets, request, errors)
            if rows is None:
                continue
            # Files without a row fit either side, so the last side asked for has them.
            is_surely_this_side = len(rows) > 0 or rows.source.traits.is_result_list
            if is_surely_this_side or request is requests[-1]:
                return rows
    raise _most_telling(errors)


@contextmanager
def _opened(path: str) -> Iterator[Iterable[FileSet]]:
    """Open an input, so that it can be read any number of times."""
    with reading(path), collector_paused(), probe_path(path) as filesets:
        yield filesets


def _read(path: str, filesets: Iterable[FileSet], request: Request) -> Rows:
    """Take an open input through every step."""
    fileset, input_format = _choose_format(path, filesets, request)
    part = of_split(fileset, request.options.split, required=request.comes_first)
    try:
        rows = to_rows(input_format.load().read(part.fileset, request), request)  # nothing keeps the columns in memory
    except InputError:
        if _was_mistaken_for_coco(fileset, input_format, request):
            raise _unknown_layout(path, fileset, request) from None
        raise

    source = rows.source.replace(name=path, split=rows.source.split or part.split)
    rows = rows.replace(source=source).with_notices(*part.notices)
    if request.comes_first:
        check_split(source, request.options.split)
    if request.comes_first and isinstance(rows, TruthRows):
        rows = with_image_labels(rows, request, look_beside=source.traits.has_image_labels_beside)
    return name_classes(rows, request).checked()


def with_image_labels(truth: TruthRows, request: Request, *, look_beside: bool) -> TruthRows:
    """Add the image-level labels and the class hierarchy that the options name, or that lie beside the input."""
    options = request.options
    if not (look_beside or options.image_labels or options.hierarchy):
        return truth
    from detmap.formats.table import openimages

    return openimages.complete(truth, options, request.rules.protocol)


def _choose_format(path: str, filesets: Iterable[FileSet], request: Request) -> tuple[FileSet, Format]:
    """Find the first set of files that is of the stated format's kind, or else that some format recognises."""
    candidates = formats_of_side(is_truth=request.is_truth)
    stated = _stated_format(request, candidates)
    for fileset in filesets:
        for candidate in candidates:
            if fileset.kind not in candidate.kinds:
                continue
            if candidate.name == stated or (not stated and candidate.recognises(fileset, request)):
                return fileset, candidate
    raise _unknown_layout(path, next(iter(filesets)), request)


def _was_mistaken_for_coco(fileset: FileSet, input_format: Format, request: Request) -> bool:
    """Tell whether a lone JSON file was tried as COCO only because its keys might have come late, and it has none."""
    from detmap.formats.support.json_cutting import find

    file = fileset.single
    if input_format.name != "coco" or request.format or file is None:
        return False
    has_error_of_its_own = is_output(file.read(0, SIGNATURE_BYTES))
    return not has_error_of_its_own and find(file, _COCO_KEY, 0, file.size) is None


def _unknown_layout(path: str, fileset: FileSet, request: Request) -> OtherSide:
    """Make the error for files that are not in the stated format, or in none that is known."""
    candidates = formats_of_side(is_truth=request.is_truth)
    stated = _stated_format(request, candidates)
    wanted = stated or f"{request.side} in a known format ({', '.join(_names_of(candidates))})"
    return OtherSide(
        f"{path}: this does not hold {wanted}. It looks like {_appearance(fileset)}. "
        f"The ground truth comes first, then the detections. {request.other_kind_advice} "
        f"Check the path, name the format with {request.flag('format')}, or save the boxes as COCO JSON or as CSV."
    )


def _appearance(fileset: FileSet) -> str:
    """Say what kind of files some are, and how they start."""
    if not fileset.files:
        return "an empty folder"
    kind = "text" if fileset.kind == "text" else fileset.kind.upper()
    what = kind if fileset.single else f"{count(len(fileset.files), f'{kind} file')} such as {fileset.files[0]}"
    start = " ".join(_XML_DECLARATION.sub("", fileset.head).split())
    return f"{what}, starting with {quote(start)}" if start else what


def _stated_format(request: Request, candidates: list[Format]) -> str | None:
    """Return the name of the format that the options state. To state columns is to state a table."""
    stated = main_name(request.format)
    known = _names_of(candidates)
    if stated and stated not in known:
        raise InputError(f"{request.flag('format')}: {stated!r} is not known. {suggestion(stated, known)}")
    if not request.columns:
        return stated
    table = next(candidate.name for candidate in candidates if candidate.has_columns)
    if stated not in (None, table):
        raise InputError(f"{request.flag('columns')}: only a table has columns, and {stated} is none. Leave one out.")
    return table


def _names_of(formats: list[Format]) -> list[str]:
    """List the names of some formats, each once."""
    return list(dict.fromkeys(entry.name for entry in formats))


def _readable_geometries(rows: Rows) -> set[str]:
    """Collect the geometries in which the input of some rows may be readable."""
    geometries = {DEFAULT_GEOMETRY, *rows.source.holds}
    if rows.source.also_holds:
        geometries.add(rows.source.also_holds)
    for held in rows.source.holds:
        geometries.update(READABLE_GEOMETRIES[held].also_readable_as)
    return geometries


def _read_first_geometry(
    path: str, filesets: Iterable[FileSet], request: Request, errors: list[InputError]
) -> Rows | None:
    """Read one side in the stated geometry, or else in the first that it holds. Add each failure to `errors`."""
    geometries = [request.geometry] if request.rules.iou_type else list(READABLE_GEOMETRIES)
    for geometry in geometries:
        try:
            return _read(path, filesets, request.replace(geometry=geometry))
        except OtherGeometry as error:
            errors.append(error)
        except InputError as error:
            errors.append(error)
            break
    return None


def _most_telling(errors: list[InputError]) -> InputError:
    """Choose the error to show. A fault in the input tells more than that it is of another side or geometry."""
    of_this_side = [error for error in errors if not isinstance(error, OtherSide)] or errors
    for error in of_this_side:
        if not isinstance(error, OtherGeometry):
            return error
    return of_this_side[-1]
