"""The first step of the flow: each side from a path, or from what a user holds, as rows with their options applied."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar, cast

from detmap._base import parallel
from detmap._base.records import Record
from detmap.data import DetectionRows, Rows, Side, TruthRows
from detmap.data.geometry import DEFAULT_GEOMETRY, Masks, RotatedBoxes
from detmap.engine.align import box_formats
from detmap.engine.align.benchmarks import adapt_rules, usual_protocol
from detmap.engine.align.map_checks import check_map_needs_no_truth, check_not_mapped_twice
from detmap.engine.align.mapping import map_one_side
from detmap.engine.geometry import geometry_of
from detmap.errors import InputError
from detmap.formats import reading
from detmap.formats.amending import amend, check_read_alike
from detmap.formats.other_side import as_detections, as_objects, read_side
from detmap.formats.support.names import check_names_were_needed, with_names_loaded
from detmap.formats.support.paths import is_file, is_folder
from detmap.formats.support.request import USE_NO_SCORES, USE_TRUTH_SCORE, Request
from detmap.formats.support.split_folders import default_coco_split
from detmap.memory.base import InMemory
from detmap.settings import parsing
from detmap.settings.catalog import ENTRIES, input_paths
from detmap.settings.options import JoinOptions, Options, RuleOptions
from detmap.settings.protocols import Protocol
from detmap.sides import Detections, GroundTruth, Loaded

TruthSource = str | InMemory | Loaded[TruthRows]
DetectionsSource = str | InMemory | Loaded[DetectionRows]

_OtherSide = TypeVar("_OtherSide", bound=Rows)
_USUAL_RULES = RuleOptions()


class Sides(Record, frozen=True, kw_only=True):
    """A ground truth, the detections of one or more models, and the protocol to score them by."""

    truth: TruthRows
    models: list[DetectionRows]
    protocol: Protocol


def truth_source(value: object, rules: RuleOptions = _USUAL_RULES) -> TruthSource:
    """Check what a user gave as the ground truth, which under ``--truth-score`` is detections."""
    if isinstance(value, GroundTruth):
        if rules.truth_score is not None:
            raise InputError("--truth-score: a GroundTruth has no scores. Give Detections first, or leave it out.")
        return value._loaded
    if isinstance(value, Detections) and rules.truth_score is not None:
        return _converted(value._loaded, as_objects)
    return _unread(value, "the ground truth", "GroundTruth")


def detections_source(value: object, rules: RuleOptions = _USUAL_RULES) -> DetectionsSource:
    """Check what a user gave as detections, which under ``--no-scores`` may be labels."""
    if isinstance(value, GroundTruth) and rules.no_scores:
        return _converted(value._loaded, as_detections)
    if isinstance(value, Detections):
        return value._loaded
    return _unread(value, "the detections", "Detections")


def either_source(value: object) -> TruthSource | DetectionsSource:
    """Check what a user gave as an input of either side."""
    if isinstance(value, GroundTruth | Detections):
        return value._loaded
    return _unread(value, "the input", "GroundTruth")


def _unread(value: object, side: str, type_name: str) -> str | InMemory:
    """Parse a path or recognise a value in memory, or else say what a side must be."""
    if isinstance(value, str | os.PathLike):
        return parsing.path(value)
    from detmap.memory.values import recognise, way_out

    in_memory = recognise(value)
    if in_memory is not None:
        return in_memory
    message = (
        f"{side} must be a path, a detmap.{type_name}, COCO's dicts, a table, or a list with an entry for each image, "
        f"not this {type(value).__name__}.{way_out(value)}"
    )
    if isinstance(value, GroundTruth):
        message += f" The ground truth comes first. {USE_NO_SCORES}"
    if isinstance(value, Detections):
        message += f" The ground truth comes first. {USE_TRUTH_SCORE}"
    raise InputError(message)


def _converted(loaded: Loaded[Side], convert: Callable[[Side], _OtherSide]) -> Loaded[_OtherSide]:
    """Turn a side that a user holds into one of the other kind, in every geometry."""
    other_geometries = {
        geometry: rows if isinstance(rows, InputError) else convert(rows)
        for geometry, rows in loaded.other_geometries.items()
    }
    return Loaded(rows=convert(loaded.rows), other_geometries=other_geometries, options=loaded.options)


def with_files_read(options: Options) -> Options:
    """Read the files of names and of groups that the options name. Each is read once, since it may be a pipe."""
    if options.analysis.groups is not None:
        from detmap.memory.groups import load_groups

        options = options.with_values(groups=load_groups(options.analysis.groups, options.reading.split))
    return options.replace(reading=with_names_loaded(options.reading))


def load_sides(
    truth: TruthSource,
    models: Sequence[DetectionsSource],
    options: Options,
    names: Sequence[str] | None = None,
    hold: Callable[[DetectionRows], DetectionRows] = lambda rows: rows,
) -> Sides:
    """Load the ground truth and each model's detections, and settle the protocol.

    In a comparison, `names` has the name of each of the `models`, under which it may have options of its own.
    `hold` gets each model as soon as it is read, and returns what stands for it in the sides.
    """
    own_options = [options] * len(models) if names is None else [options.for_model(name) for name in names]
    if isinstance(truth, InMemory):
        from detmap.memory.per_image import pair_by_position

        pair_by_position(truth, models)
    with parallel.keeping_workers(_json_bytes([truth, *models])):
        truth_rows, protocol = load_truth(truth, options)
        model_rows = [
            hold(load_detections(model, truth_rows, protocol, own))
            for model, own in zip(models, own_options, strict=True)
        ]
    check_names_were_needed([truth_rows, *model_rows], options.reading)

    # The pictures may have been named when the detections were read.
    folders = [options.reading.images, truth_rows.images.folder, *(rows.images.folder for rows in model_rows)]
    truth_rows = _with_pictures_in(truth_rows, next(filter(None, folders), None))

    # The files of a rotated-box task hold no upright boxes, so their own geometry is the default.
    is_default_geometry = options.rules.iou_type is None and protocol.iou_type == DEFAULT_GEOMETRY
    if is_default_geometry and all(rows.source.native for rows in [truth_rows, *model_rows]):
        rules = options.rules.replace(iou_type=truth_rows.source.native)
        truth_rows, protocol = adapt_rules(truth_rows, rules.to_protocol(usual_protocol(truth_rows)), rules)
    return Sides(truth=truth_rows, models=model_rows, protocol=protocol)


def _json_bytes(sources: Sequence[object]) -> int:
    """Count the bytes of the sources that are JSON files, so that workers can start while the first is read."""
    paths = [source for source in sources if isinstance(source, str) and source.endswith((".json", ".jsonl"))]
    return sum(os.path.getsize(path) for path in paths if os.path.isfile(path))


def load_truth(source: TruthSource, options: Options) -> tuple[TruthRows, Protocol]:
    """Load the ground truth, and the protocol: as stated, or that of the benchmark that it belongs to."""
    request = _request(options, is_truth=True)
    if isinstance(source, Loaded):
        _check_options_are_in_time(source, options, request)
        wanted = options.rules.to_protocol(usual_protocol(source.rows))
        truth = amend(_in_geometry(source, wanted), request)
    else:
        truth = cast(TruthRows, _read(source, request))
    truth = _with_pictures_in(truth, options.reading.images)
    return adapt_rules(truth, options.rules.to_protocol(usual_protocol(truth)), options.rules)


def load_detections(source: DetectionsSource, truth: TruthRows, protocol: Protocol, options: Options) -> DetectionRows:
    """Load detections in the geometry that the protocol scores. What the ground truth declares helps to read them."""
    request = _request(options, is_truth=False)
    if isinstance(source, Loaded):
        _check_options_are_in_time(source, options, request)
        return amend(_in_geometry(source, protocol), request)
    return cast(DetectionRows, _read(source, request.replace(geometry=protocol.read_as, against=truth)))


def load_to_hold(value: object, options: Options, *, is_truth: bool) -> Loaded[Rows]:
    """Load one side in every geometry that it holds, so that the file or value plays no further part."""
    request = _request(options, is_truth=is_truth).replace(with_attributes=is_truth)  # a later call may need them
    source = truth_source(value) if is_truth else detections_source(value)
    if isinstance(source, Loaded):
        raise InputError(f"This {type(value).__name__} has been read already. Use it as it is.")
    if isinstance(source, str):
        with parallel.keeping_workers():
            rows, others = reading.read_every_geometry(source, request)
    else:
        rows, others = reading.in_every_geometry(source.read, request)
    other_geometries = {
        geometry: _ready_to_hold(other, options) if isinstance(other, Rows) else other
        for geometry, other in others.items()
    }
    return Loaded(rows=_ready_to_hold(rows, options), other_geometries=other_geometries, options=options)


def load_either_side(
    source: TruthSource | DetectionsSource, options: Options, *, with_attributes: bool = False
) -> Rows:
    """Load an input whose side is not known. An option for one side alone tells which it is."""
    if isinstance(source, Loaded):
        return _load_held(cast(Loaded[Rows], source), options)
    stated = [is_truth for is_truth in (False, True) if _has_options_for(options, is_truth=is_truth)]
    if len(stated) > 1:
        raise InputError("There is one input, and options for both sides were given. Keep those of one side.")
    requests = [_request(options, is_truth=is_truth) for is_truth in stated or (False, True)]
    if with_attributes:
        requests = [request.replace(with_attributes=request.is_truth) for request in requests]
    rows = reading.read_either(source, requests) if isinstance(source, str) else source.read_either(requests)
    check_names_were_needed([rows], options.reading)
    return _with_pictures_in(rows, options.reading.images)


def with_default_split(source: TruthSource | DetectionsSource, options: Options) -> Options:
    """Choose a split to inspect where none is stated, and the input is a folder that cannot be read whole."""
    if options.reading.split or not isinstance(source, str):
        return options
    return options.replace(reading=options.reading.replace(split=default_coco_split(source)))


def load_outlines(source: TruthSource | DetectionsSource, rows: Rows, options: Options) -> Rows | InputError | None:
    """Load labels again with the polygons or rotated boxes that `rows` were read without, or return why that fails."""
    held = [rows.source.native, *rows.source.holds, rows.source.also_holds]
    outlined = [name for name in held if name in (RotatedBoxes.geometry_name, Masks.geometry_name)]
    has_outlines = any(isinstance(shapes, RotatedBoxes | Masks) for shapes in rows.shapes)
    if has_outlines or not outlined or not isinstance(rows, TruthRows):
        return None
    if isinstance(source, str) and not (is_file(source) or is_folder(source)):
        return InputError(f"{source} can be read only once. Save it as a file, or add --iou-type {outlined[0]}.")
    options = options.replace(rules=options.rules.replace(iou_type=outlined[0]))
    try:
        if isinstance(source, Loaded):
            truth = _load_held(cast(Loaded[Rows], source), options)
        else:
            truth = _read(source, _request(options, is_truth=True).replace(outlines_optional=True))
        return map_one_side(truth, options.joining)
    except InputError as error:
        return error


def _load_held(source: Loaded[Rows], options: Options) -> Rows:
    """Apply the options to a side that a user holds, which meets no other."""
    request = _request(options, is_truth=isinstance(source.rows, TruthRows))
    _check_options_are_in_time(source, options, request)
    held = _in_geometry(source, options.rules.to_protocol()) if options.rules.iou_type else source.rows
    return _with_pictures_in(amend(held, request), options.reading.images)


def join_options_for(options: Options, *sources: TruthSource | DetectionsSource) -> JoinOptions:
    """Add the options that a side was read with, and that take effect only where the sides meet."""
    joining = options.joining
    for source in sources:
        if not isinstance(source, Loaded) or source.options is None:
            continue
        earlier = source.options.joining
        if earlier.class_offset is not None:
            if joining.class_offset not in (None, earlier.class_offset):
                origin = source.rows.source.name
                raise InputError(f"--class-offset: {origin} was read with {earlier.class_offset}. Give it only once.")
            joining = joining.replace(class_offset=earlier.class_offset)
        by_index = joining.classes_by_index or earlier.classes_by_index
        joining = joining.replace(classes_by_index=by_index, as_is=joining.as_is or earlier.as_is)
    return joining


def _read(source: str | InMemory, request: Request) -> Rows:
    """Read one side from a path, or from a value in memory."""
    if isinstance(source, str):
        return reading.read(source, request)
    return read_side(source.read, request)


def _request(options: Options, *, is_truth: bool) -> Request:
    """Make the request that a reader gets for one side."""
    return Request(
        is_truth=is_truth,
        geometry=options.rules.geometry,
        options=options.reading,
        rules=options.rules,
        numbering_stated=options.joining.numbering_stated,
        with_attributes=is_truth and (options.needs_attributes or bool(options.outputs.report)),  # for its downloads
    )


def _has_options_for(options: Options, *, is_truth: bool) -> bool:
    """Tell whether any option is given that only this side's reader takes."""
    own_reader = "read_ground_truth" if is_truth else "read_detections"
    other_reader = "read_detections" if is_truth else "read_ground_truth"
    return any(
        entry.value_in(options)
        for entry in ENTRIES.values()
        if own_reader in entry.entry_points and other_reader not in entry.entry_points
    )


def _with_pictures_in(rows: Side, folder: str | None) -> Side:
    """Tell the rows where their pictures are, if that is known."""
    if folder is None:
        return rows
    return rows.replace(images=rows.images.replace(folder=folder))


def _ready_to_hold(rows: Rows, options: Options) -> Rows:
    """Settle the box layout, apply the class maps, and note the options' files, which no output may replace."""
    check_names_were_needed([rows], options.reading)
    with suppress(box_formats.UnclearBoxFormat):  # the other side's image sizes may still tell
        rows = box_formats.infer_box_format(rows)
    if isinstance(rows, DetectionRows):
        check_map_needs_no_truth(rows, options.joining)
    rows = map_one_side(rows, options.joining)
    rows = _with_pictures_in(rows, options.reading.images)
    also_read = [*rows.source.also_read, *input_paths(options)]
    return rows.replace(source=rows.source.replace(also_read=also_read))


def _check_options_are_in_time(loaded: Loaded[Side], options: Options, request: Request) -> None:
    """Refuse an option that the side was read without and cannot take now, or a class map that it has had."""
    if loaded.options is not None:
        check_not_mapped_twice(loaded.rows, loaded.options.joining, options.joining)
        check_read_alike(loaded.rows, request.replace(options=loaded.options.reading), request)


def _in_geometry(loaded: Loaded[Side], protocol: Protocol) -> Side:
    """Pick the rows that were loaded for the protocol's geometry. No file is read again."""
    other = loaded.other_geometries.get(protocol.read_as, loaded.rows)
    if not isinstance(other, InputError):
        return other
    if geometry_of(protocol).is_held_by(loaded.rows):
        return loaded.rows
    raise type(other)(str(other))
