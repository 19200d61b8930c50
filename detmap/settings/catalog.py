"""The declared options as one list, and the way from keywords or a config file to checked `Options`."""

import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar, get_args, get_origin, get_type_hints

from detmap._base.records import Record
from detmap.errors import InputError
from detmap.settings import parsing
from detmap.settings.class_map import ClassMap
from detmap.settings.kinds import Kind
from detmap.settings.options import Options
from detmap.settings.unscored import check_none_needs_scores

_EntryPoint = TypeVar("_EntryPoint", bound=Callable[..., object])

# Other tools' words for an option. The nearest spelling would point to the wrong one.
_THRESHOLD = "AP ranks all detections, so none is filtered. To set the threshold of TP, FP and FN, use --score."
_PER_CLASS = "Every result has each class's figures, under per_class."
_FOREIGN = {
    **dict.fromkeys(["conf", "confidence", "conf_thres", "conf_threshold", "score_threshold", "threshold"], _THRESHOLD),
    **dict.fromkeys(["class_metrics", "classwise", "per_class", "per_category"], _PER_CLASS),
    **dict.fromkeys(["iou_thres", "iou_threshold", "iou_thresholds", "iou_thrs"], "Did you mean --iou?"),
    **dict.fromkeys(["max_det", "max_dets", "max_detection_thresholds"], "Did you mean --max-detections?"),
    **dict.fromkeys(["single_cls", "agnostic", "use_cats"], "Did you mean --class-agnostic?"),
    **dict.fromkeys(["classes", "cat_ids"], "To score some classes, use --only-classes; to name them, --names."),
    **dict.fromkeys(["box_format", "bbox_format", "boxes"], "State a layout with --truth-boxes or --detections-boxes."),
    **dict.fromkeys(["class_names", "labels", "id2label"], "Did you mean --names?"),
    **dict.fromkeys(["output", "out", "save_json"], "Did you mean --json?"),
    **dict.fromkeys(["thresholds", "class_thresholds"], "Apply them with --score; write them with --save-thresholds."),
    **dict.fromkeys(["metadata", "meta"], "Give a table about the images with --groups."),
    **dict.fromkeys(["min_area", "max_area", "min_size"], "Did you mean --only-area?"),
    **dict.fromkeys(["roi", "zone"], "Did you mean --only-region?"),
    "task": "Did you mean --iou-type?",
    "format": "Did you mean --truth-format or --detections-format?",
    "columns": "Did you mean --truth-columns or --detections-columns?",
}
_TYPO_LIKENESS = 0.65  # by difflib. Below it, the nearest option is seldom the one that was meant


class Entry(Record, frozen=True, kw_only=True):
    """One option, with the group that it is in and that group's heading."""

    name: str
    group: str
    heading: str
    kind: Kind
    help: str
    entry_points: tuple[str, ...]

    def value_in(self, options: Options) -> object:
        """Look up this option's checked value."""
        return getattr(getattr(options, self.group), self.name)


class _Config(Record, frozen=True, kw_only=True):
    """The checked values in a config file: those for all models, and those of single ones by their name."""

    for_all: dict[str, object]
    by_model: dict[str, dict[str, object]]


def _collect_entries() -> dict[str, Entry]:
    """Read the declarations off the groups' annotations."""
    entries = {}
    for group, group_hint in get_type_hints(Options, include_extras=True).items():
        group_type, heading = get_args(group_hint)
        for name, hint in get_type_hints(group_type, include_extras=True).items():
            if get_origin(hint) is not Annotated:  # a field that is no option
                continue
            _, declared = get_args(hint)
            entries[name] = Entry(
                name=name,
                group=group,
                heading=heading,
                kind=declared.kind,
                help=declared.help,
                entry_points=declared.entry_points,
            )
    return entries


ENTRIES = _collect_entries()

# What a model of a comparison can have for itself. Any other option would change the question that all are asked.
_OF_ONE_MODEL = (
    "detections_format",
    "detections_boxes",
    "detections_columns",
    "detections_names",
    "detections_class_map",
    "class_offset",
    "classes_by_index",
    "as_is",
)


def taken_by(entry_point: str) -> list[Entry]:
    """List the options that an entry point applies."""
    return [entry for entry in ENTRIES.values() if entry_point in entry.entry_points]


def flag(name: str) -> str:
    """Spell an option's name as the command line does."""
    return f"--{name.replace('_', '-')}"


def parse_options(keywords: Mapping[str, object], entry_point: str = "evaluate") -> Options:
    """Check keyword arguments, over those of the file that ``config`` names. None stands for "not given"."""
    given = {name: value for name, value in keywords.items() if value is not None}
    for name in given:
        if name in ENTRIES and entry_point not in ENTRIES[name].entry_points:
            takers = ", ".join(ENTRIES[name].entry_points)
            raise InputError(f"{flag(name)}: it applies to {takers} only, and {entry_point} has no use for it.")
    checked = {name: _parse(name, value) for name, value in given.items()}
    config = _read_config(str(checked["config"])) if "config" in checked else _Config(for_all={}, by_model={})
    # One file may serve several commands, so its keys for the others are skipped.
    stored = {name: value for name, value in config.for_all.items() if entry_point in ENTRIES[name].entry_points}
    if entry_point == "compare":
        stored["by_model"] = config.by_model
    options = Options().with_values(**stored | checked)
    if options.rules.no_scores:
        check_none_needs_scores(options)
    if options.rules.class_agnostic and options.analysis.class_groups:
        raise InputError("--class-groups: under --class-agnostic all classes are one. Leave out one of the two.")
    return options


def input_paths(options: Options) -> list[str]:
    """List the files and folders that the options name as input, those for single models included."""
    of_each_model = [options.for_model(name) for name in options.reading.by_model]
    return [path for values in [options, *of_each_model] for path in _paths_in(values)]


def _paths_in(options: Options) -> list[str]:
    """List the inputs among the options' own values."""
    paths = []
    for entry in ENTRIES.values():
        if entry.kind.is_path is None or entry.group == "outputs":
            continue
        value = entry.value_in(options)
        # A class map, or names that have been read already, remember their file.
        path = value.path if isinstance(value, ClassMap) else getattr(value, "origin", value)
        if isinstance(path, str):
            paths.append(path)
    return paths


def meant(name: str) -> str:
    """Say what an unknown option was probably meant to be."""
    from difflib import get_close_matches

    word = name.lstrip("-").replace("-", "_").lower()
    if word in _FOREIGN:
        return _FOREIGN[word]
    if word in ENTRIES and name == flag(word):  # another command's
        return f"It applies to {', '.join(ENTRIES[word].entry_points)} only."
    near = get_close_matches(word, ENTRIES, n=1, cutoff=_TYPO_LIKENESS)
    if not near:
        return "The help lists the options."
    spelling = flag(near[0]) if name.startswith("-") else repr(near[0])
    return f"Did you mean {spelling}?"


def listing_its_options(entry_point: _EntryPoint) -> _EntryPoint:
    """Put an entry point's options, with their help, in the place of ``{options}`` in its docstring."""
    lines = ["Keyword Args:", *(_docstring_item(entry.name) for entry in taken_by(entry_point.__name__))]
    if entry_point.__doc__:  # python -OO leaves none
        entry_point.__doc__ = inspect.cleandoc(entry_point.__doc__).replace("{options}", "\n".join(lines))
    return entry_point


@functools.cache  # most options are taken by several entry points, and wrapping takes a part of every start
def _docstring_item(name: str) -> str:
    """Write an option with its help, as an item of a docstring's list of arguments."""
    return textwrap.fill(f"{name}: {ENTRIES[name].help}", 110, initial_indent=" " * 4, subsequent_indent=" " * 8)


def _parse(name: str, value: object) -> object:
    """Check one value, and name its option in any error."""
    if name not in ENTRIES:
        raise InputError(f"{name!r} is no option. {meant(name)}")
    try:
        return ENTRIES[name].kind.parse(value)
    except InputError as error:
        raise InputError(f"{flag(name)}: {error}") from None


def _read_config(path: str) -> _Config:
    """Read and check the options in a TOML file."""
    import tomllib

    text = parsing.small_text_file(path, "Check the path given to --config.")
    try:
        table = _by_option_name(tomllib.loads(text))
        if "config" in table:
            raise InputError("one config file cannot name another. Copy that one's options into it.")
        by_model = _parse_model_tables(table.pop("models", {}), path)
        return _Config(for_all=_parse_table(table, path), by_model=by_model)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        fix = 'Write a line for each option, as in protocol = "voc12".'
        raise InputError(f"{path}: not TOML: {error}. {fix}") from None


def _by_option_name(table: Mapping[str, object]) -> dict[str, object]:
    """Spell a table's keys as the options' names, where they are spelt as flags."""
    return {key.replace("-", "_"): value for key, value in table.items()}


def _parse_table(table: Mapping[str, object], config_path: str) -> dict[str, object]:
    """Check the values of some options from a config file."""
    return {name: _parse(name, _from_config_folder(name, value, config_path)) for name, value in table.items()}


def _parse_model_tables(tables: object, config_path: str) -> dict[str, dict[str, object]]:
    """Check the ``[models.NAME]`` tables of a config file."""
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError("models: write a table [models.NAME] for each model, with that model's options under it.")
    by_model = {}
    for model, given in tables.items():
        table = _by_option_name(given)
        try:
            for name, value in table.items():
                _check_is_for_one_model(name, value)
            by_model[model] = _parse_table(table, config_path)
        except InputError as error:
            raise InputError(f"[models.{model}]: {error}") from None
    return by_model


def _check_is_for_one_model(name: str, value: object) -> None:
    """Refuse an option that would score one model by other rules, or on other ground truth, than the others."""
    if name not in ENTRIES and isinstance(value, dict):
        raise InputError(f'{name!r} is no option. Put a name that has a dot in quotes, as in [models."v1.2"].')
    if name in _OF_ONE_MODEL or name not in ENTRIES:  # the parser has an error for the latter
        return
    if f"detections_{name}" in _OF_ONE_MODEL:
        raise InputError(f"{name} applies to the ground truth too. For one model, write detections_{name}.")
    raise InputError(
        f"{name} must be the same for all models. Put it above the first table. "
        f"A model can have its own {', '.join(_OF_ONE_MODEL)}."
    )


def _from_config_folder(name: str, value: object, config_path: str) -> object:
    """Let a path count from the config file, so that the file works from any folder."""
    is_path = ENTRIES[name].kind.is_path if name in ENTRIES else None
    if not (is_path and isinstance(value, str) and is_path(value)):
        return value
    return os.path.join(os.path.dirname(config_path), parsing.path(value))
