"""The models of a comparison: their names, and which is the baseline."""

import os
import typing
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path

from detmap.comparison import held, saved
from detmap.errors import InputError, quote, suggestion

# Detections may be a dict too: COCO's, or one by image id.
_KEYS_OF_A_SAVED_RESULT = frozenset(["format", "signature", "metrics"])
_KEYS_OF_DETECTIONS = frozenset(["annotations", "boxes", "labels", "masks", "scores"])


@typing.runtime_checkable
class _Result(typing.Protocol):
    """What load returns. Its class lies in a higher layer."""

    signature: str

    def to_dict(self) -> Mapping[str, object]:
        """Return the JSON result."""


def line_up(models: Mapping[str, object] | Sequence[object], baseline: str | None) -> tuple[dict[str, object], str]:
    """Return the models by name, and the baseline's name.

    The baseline may be given by name or by path, and a new path joins the models as the first. By default it is the
    first model.
    """
    by_name = _name_models(models)
    baseline_name = None
    if baseline is not None:
        baseline_name = _find_model(by_name, baseline)
        if baseline_name is None:
            if not os.path.exists(baseline):
                remedy = suggestion(baseline, by_name)
                raise InputError(f"--baseline: there is no model or file {quote(baseline)}. {remedy}")
            by_name = _with_new_baseline(models, baseline)
    if len(by_name) < 2:
        raise InputError("compare: give two models or more. For one model's interval, use evaluate --interval.")
    if baseline_name is None:
        baseline_name = next(iter(by_name))
    return by_name, baseline_name


def with_baseline_in_memory(
    models: Mapping[str, object] | Sequence[object], baseline: object
) -> tuple[dict[str, object], str]:
    """Return the models by name, and the name of a baseline that is given as an object.

    If it is none of them, it joins them as the first, under the name of its file if it has one.
    """
    by_name = _name_models(models)
    for name, entry in by_name.items():
        runs = entry if isinstance(entry, list | tuple) else []
        if entry is baseline or any(run is baseline for run in runs):
            return by_name, name
    (name,) = names_beside(list(by_name), [_file_of(baseline) or "baseline"])
    return {name: baseline, **by_name}, name


def names_beside(taken: Sequence[str], paths: Sequence[str]) -> list[str]:
    """Name some files, with a number where a name is taken."""
    return _numbered([*taken, *_names_from_paths(paths)])[len(taken) :]


def is_scored(entry: object) -> bool:
    """Tell whether a value in memory is a result, and not detections."""
    if isinstance(entry, Mapping):
        return _is_saved_result(entry)
    return isinstance(entry, _Result) or held.is_held(entry)


def check_runs_differ(name: str, runs: Sequence[object]) -> None:
    """Refuse a file or a value that is given twice as a run of one model, which would understate how runs vary."""
    paths = [os.fspath(run) for run in runs if isinstance(run, str | os.PathLike)]
    times_given = Counter(map(os.path.realpath, paths))
    for path in paths:
        if times_given[os.path.realpath(path)] > 1:
            raise InputError(f"{path}: it is given twice as a run of {quote(name)}. Give each run once.")
    for (first_number, first), (second_number, second) in combinations(enumerate(runs, 1), 2):
        if first is second:
            kind = type(first).__name__
            raise InputError(
                f"Runs {first_number} and {second_number} of {quote(name)} are the same {kind} object. "
                "Give each run once. If you reuse an Evaluator, keep what compute() returns after each run."
            )


def saved_or_detections(entry: object, name: str) -> object:
    """Load a saved result from its path or its dict, or take a live one. Return anything else as it is."""
    if held.is_held(entry):
        return held.take(entry, name)
    if isinstance(entry, str | os.PathLike):
        path = os.fspath(entry)
        return saved.load(path, origin=path) if saved.is_saved(path) else entry
    if isinstance(entry, _Result):
        return saved.load(entry.to_dict(), origin=name)
    if isinstance(entry, Mapping) and _is_saved_result(entry):
        return saved.load(entry, origin=name)
    return entry


def _is_saved_result(entry: Mapping[str, object]) -> bool:
    """Tell a result's dict from one of detections, which may note a format or metrics beside its boxes."""
    return _KEYS_OF_DETECTIONS.isdisjoint(entry) and not _KEYS_OF_A_SAVED_RESULT.isdisjoint(entry)


def check_some_are_live(live: Sequence[object]) -> None:
    """Refuse a comparison in which no model comes with its detections."""
    if not live:
        raise InputError(
            "compare: all the models are saved results. Give the detections of at least one. "
            "To set saved results side by side without a test, use detmap.table in Python."
        )


def _name_models(models: Mapping[str, object] | Sequence[object]) -> dict[str, object]:
    """Give each model a name of its own: from its key, or else from its path."""
    if not isinstance(models, Mapping | list | tuple):
        raise InputError("compare: give the models as a list, or as a dict by name.")
    if isinstance(models, Mapping):
        return dict(zip(_numbered(str(key) for key in models), models.values()))
    return dict(zip(_numbered(_names_from_paths(models)), models))


def _find_model(by_name: Mapping[str, object], wanted: str) -> str | None:
    """Find the name of a model that is given by its name, or by the path of one of its runs."""
    if wanted in by_name:
        return wanted
    for name, entry in by_name.items():
        runs = entry if isinstance(entry, list | tuple) else [entry]
        if os.path.realpath(wanted) in [os.path.realpath(run) for run in runs if isinstance(run, str | os.PathLike)]:
            return name
    return None


def _with_new_baseline(models: Mapping[str, object] | Sequence[object], path: str) -> dict[str, object]:
    """Name the models with one more, which comes first. It is named last, so that it is the one to get a number."""
    if isinstance(models, Mapping):
        entries = list(models.values())
        *names, baseline_name = _numbered([*_name_models(models), *_names_from_paths([path])])
    else:
        entries = list(models)
        *names, baseline_name = _numbered(_names_from_paths([*models, path]))
    return {baseline_name: path, **dict(zip(names, entries))}


def _names_from_paths(entries: Sequence[object]) -> list[str]:
    """Name each file by its stem, with as many of its folders as tell it from the others, and its suffix if need be."""
    paths = [_path_of(entry) for entry in entries]
    names = []
    for path in paths:
        parts = _name_parts(path)
        other_parts = [_name_parts(other) for other in paths if other != path]
        name = "/".join(_shortest_distinct_ending(parts, other_parts))
        if parts in other_parts and not path.is_dir():
            name += path.suffix
        names.append(name)
    return names


def _path_of(entry: object) -> Path:
    """Return the absolute path of a model. One that has no file gets a stand-in, which names it "model"."""
    file = _file_of(entry)
    return Path("model") if file is None else Path(os.path.abspath(file))


def _file_of(entry: object) -> str | None:
    """Return a model's path, the file that a result was opened from, or the one that it has scored."""
    if isinstance(entry, str | os.PathLike):
        return os.fspath(entry)
    if isinstance(entry, _Result) and hasattr(entry, "path"):
        return str(entry.path)
    return held.file_of(entry)


def _name_parts(path: Path) -> tuple[str, ...]:
    """Return the folders of a path below the root, and then its name, without the suffix if it is a file."""
    name = path.name if path.is_dir() else path.stem
    return (*path.parts[1:-1], name)


def _shortest_distinct_ending(parts: tuple[str, ...], others: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """Return the fewest last parts that no other path ends in. Paths with all the same parts cannot be told apart."""
    rivals = [other for other in others if other != parts]
    for length in range(1, len(parts)):
        if all(rival[-length:] != parts[-length:] for rival in rivals):
            return parts[-length:]
    return parts


def _numbered(names: Iterable[str]) -> list[str]:
    """Add "(2)", "(3)" and so on to a name that occurs again, skipping a number that another name has."""
    seen: Counter[str] = Counter()
    numbered: list[str] = []
    for name in names:
        seen[name] += 1
        candidate = name if seen[name] == 1 else f"{name} ({seen[name]})"
        while candidate in numbered:
            seen[name] += 1
            candidate = f"{name} ({seen[name]})"
        numbered.append(candidate)
    return numbered
