"""Parsers of the options' values, which come as text from a command line, from a config file or from Python."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import SupportsFloat

import numpy as np

from detmap._base import limits
from detmap.errors import InputError, quote, suggestion
from detmap.settings.protocols import ANY_SIZE, AreaRange

# The columns of each role in a table with a header, or each column's role in a table without one.
ColumnRoles = dict[str, tuple[str, ...]] | tuple[str, ...]
# The path of a file to read values from, or the values themselves.
PathOrValues = str | list[object] | dict[object, object]
# The figures that count detections or objects, and so are no shares.
COUNTS = ("TP", "FP", "FN")
# Each gate's metric and limit.
Limits = tuple[tuple[str, float], ...]

_USUAL_IOU_STEP = 0.05  # COCO's
_LVIS_FREQUENCIES = ("rare", "common", "frequent")  # their metrics are named as those of area ranges are


def items(value: object) -> list[object]:
    """Make a list of comma-separated text, of a collection, or of one value."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    return [value]


def number(value: object) -> float:
    """Parse a finite number."""
    parsed = math.nan
    if isinstance(value, str | SupportsFloat) and not isinstance(value, bool):
        try:
            parsed = float(value)
        except (TypeError, ValueError, OverflowError):
            parsed = math.nan
    if not math.isfinite(parsed):
        raise InputError(f"{quote(value)} is not a number.")
    return parsed


def share(value: object) -> float:
    """Parse a number from 0 to 1."""
    parsed = number(value)
    if not 0 <= parsed <= 1:
        raise InputError(f"{parsed:g} is not between 0 and 1. Write a share, such as 0.9 for 90%.")
    return parsed


def whole(low: int, high: int) -> Callable[[object], int]:
    """Make a parser of a whole number from `low` to `high`."""

    def parse(value: object) -> int:
        parsed = number(value)
        if not parsed.is_integer() or not low <= parsed <= high:
            raise InputError(f"{quote(value)} is not a whole number from {low:,} to {high:,}.")
        return int(parsed)

    return parse


def switch(value: object) -> bool:
    """Parse true or false."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{quote(value)} is neither true nor false.")
    return bool(value)


def choice(known: Collection[str], aliases: Mapping[str, str] | None = None) -> Callable[[object], str]:
    """Make a parser of one of some words, in any letter case. `aliases` are other tools' words for them."""

    def parse(value: object) -> str:
        word = str(value).strip().lower()
        if aliases:
            word = aliases.get(word, word)
        if word not in known:
            raise InputError(f"{quote(value)} is not known. {suggestion(word, known)}")
        return word

    return parse


def path(value: object) -> str:
    """Parse a path, with ``~`` for the home folder."""
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else ""
    if not text or "\0" in text:
        raise InputError(f"{quote(value)} is not a path.")
    return os.path.expanduser(text)


def small_text_file(file_path: str, fix: str) -> str:
    """Read a file that an option names. `fix` is what to do if it cannot be opened."""
    try:
        with open(file_path, encoding="utf-8-sig") as file:
            text = file.read(limits.SMALL_FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise InputError(f"{file_path}: the text is not UTF-8. Save the file as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{file_path}: {error.strerror}. {fix}") from None
    if len(text) > limits.SMALL_FILE_BYTES:
        raise InputError(f"{file_path}: it is larger than the limit of {limits.SMALL_FILE_BYTES >> 20} MB.")
    return text


def folder(value: object) -> str:
    """Parse the path of a folder that exists."""
    parsed = path(value)
    if not os.path.isdir(parsed):
        raise InputError(f"there is no folder {quote(parsed)}. Check the path.")
    return parsed


def path_or_values(value: object) -> PathOrValues:
    """Parse the path of a file to read values from, or copy the values themselves."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return items(value)
    return path(value)


def groups(value: object) -> object:
    """Parse the path of a table of images, or copy a mapping of groups. A data frame is left for the loader."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(type(value), "columns") or hasattr(type(value), "column_names"):
        return value
    if not isinstance(value, str | os.PathLike):
        raise InputError("give a file, a data frame, or a mapping from each group's name to its images.")
    return path(value)


def fields(value: object) -> tuple[str, ...]:
    """Parse the name of a field, which may hold a comma, or several names."""
    names = [value] if isinstance(value, str) else items(value)
    return tuple(dict.fromkeys(str(name) for name in names if name != ""))


def iou_thresholds(value: object) -> tuple[float, ...]:
    """Parse ``0.5``, ``0.3,0.5``, ``0.5:0.95`` in steps of 0.05, or a range with a step in the middle or at the end."""
    thresholds: list[float] = []
    for item in items(value):
        first, last, step = _iou_range(item)
        n_steps = (last - first) / step
        if len(thresholds) + n_steps >= limits.THRESHOLDS:
            raise InputError(f"more than the limit of {limits.THRESHOLDS:,} thresholds. Use a larger step.")
        if abs(n_steps - round(n_steps)) > 1e-6:
            raise InputError(f"{quote(item)} is no whole number of steps of {step:g}. Give a step, as in 0.5:0.9:0.1.")
        thresholds += np.linspace(first, last, round(n_steps) + 1).tolist()
    if not thresholds:
        raise InputError("give at least one threshold.")
    by_name = {threshold_name(threshold): threshold for threshold in thresholds}
    return tuple(sorted(by_name.values()))


def _iou_range(item: object) -> tuple[float, float, float]:
    """Read the first threshold, the last one and the step of one item. A lone number is both ends."""
    parts = item.split(":") if isinstance(item, str) else [item]
    first, *rest = map(number, parts)
    last = max(rest, default=first)
    step = min(rest) if len(rest) == 2 else _USUAL_IOU_STEP
    if len(rest) > 2 or last < first or step <= 0:
        raise InputError(f"{quote(item)} is not a range. Write it as 0.5:0.95, or 0.5:0.95:0.01 with a step.")
    if not 0 < first <= last <= 1:
        raise InputError(f"a threshold is above 0 and at most 1, and {quote(item)} is not. Write 50% as 0.5.")
    return first, last, step


def threshold_name(iou_threshold: float) -> str:
    """Return what follows ``mAP`` in the name of a threshold's metric."""
    return f"{round(iou_threshold * 100, 4):g}"


def caps(value: object) -> tuple[int, ...]:
    """Parse caps on the number of detections, or ``none``."""
    if str(value).lower() == "none":
        return ()
    parsed = set(map(whole(1, 2**31 - 1), items(value)))
    if len(parsed) > limits.CAPS:
        raise InputError(f"more than the limit of {limits.CAPS} caps.")
    return tuple(sorted(parsed))


def area_ranges(value: object) -> tuple[AreaRange, ...]:
    """Parse ``tiny=0:256,rest=256:inf``, the same as a mapping, or ``none``. The range ``all`` comes first."""
    if str(value).lower() == "none":
        return ANY_SIZE
    ranges = {"all": ANY_SIZE[0]}
    for name, span in _pairs(value):
        ranges[name] = _area_range(name, span)
    if len(ranges) - 1 > limits.AREA_RANGES:
        raise InputError(f"more than the limit of {limits.AREA_RANGES} ranges.")
    return tuple(ranges.values())


def _area_range(name: str, span: object) -> AreaRange:
    """Parse one range from its name and its two ends."""
    example = "Write areas in square pixels, as in small=0:1024,large=1024:inf."
    ends = span.split(":") if isinstance(span, str) else items(span)
    if len(ends) != 2 or not re.fullmatch(r"[\w-]+", name) or name in _LVIS_FREQUENCIES:
        raise InputError(f"{quote(name)} is not a range. {example}")
    low = number(ends[0])
    high = ANY_SIZE[0].high if str(ends[1]).strip() == "inf" else number(ends[1])
    if not 0 <= low <= high:
        raise InputError(f"the range {quote(name)} is empty. {example}")
    return AreaRange(name=name, low=low, high=high)


def _pairs(value: object) -> list[tuple[str, object]]:
    """List the names and values of a mapping, or of ``NAME=VALUE`` items."""
    if isinstance(value, Mapping):
        return [(str(name).strip(), item) for name, item in value.items()]
    parts = [str(item).partition("=") for item in items(value)]
    return [(name.strip(), item) for name, _, item in parts]


def sigmas(value: object) -> tuple[float, ...]:
    """Parse the OKS constants of a skeleton."""
    parsed = tuple(map(number, items(value)))
    if not parsed or min(parsed) <= 0:
        raise InputError("give one number above 0 for each keypoint.")
    return parsed


def rate(value: object) -> float:
    """Parse a number that is not negative."""
    parsed = number(value)
    if parsed < 0:
        raise InputError(f"{parsed:g} is negative. Give 0 or more.")
    return parsed


def gate_limits(value: object) -> Limits:
    """Parse ``mAP50=0.6`` or ``person:AP=0.5``, several of them, or a mapping."""
    pairs: list[tuple[object, object]]
    if isinstance(value, Mapping):
        pairs = list(value.items())
    else:
        gates = [value] if isinstance(value, str) else items(value)  # a class's name may hold a comma
        parts = [str(gate).rpartition("=") for gate in gates]
        pairs = [(metric, limit) for metric, _, limit in parts]
    # In scene=night:recall, the one equals sign is the slice's, and the limit is missing.
    if any(not metric or ":" in str(limit) for metric, limit in pairs):
        raise InputError("write a gate as METRIC=VALUE, such as mAP50=0.6 or person:AP=0.5.")
    return tuple((str(metric).strip(), _gate_limit(str(metric), limit)) for metric, limit in pairs)


def _gate_limit(metric: str, limit: object) -> float:
    """Parse the limit of a gate: a share, unless its figure can lie above 1."""
    figure = metric.rpartition(":")[2].strip().upper()
    if figure.startswith("AGREEMENT.") and figure != "AGREEMENT.MEAN_IOU":  # counts, and differences of any scores
        return number(limit)
    if figure not in (*COUNTS, "FP_PER_IMAGE", "FPPI"):
        return share(limit)
    parsed = number(limit)
    if parsed < 0:
        raise InputError(f"{parsed:g} is below 0. Write a limit of 0 or more.")
    return parsed


def column_roles(value: object) -> ColumnRoles:
    """Parse ``image=video+frame,class=kind``, the same as a mapping, or roles in order: ``image,_,x,y,w,h,score``."""
    if not isinstance(value, Mapping):
        entries = [str(entry).strip().lower() for entry in items(value)]
        if entries and not any("=" in entry for entry in entries):
            return tuple(entries)
    roles: dict[str, tuple[str, ...]] = {}
    for given_role, columns in _pairs(value):
        role = given_role.lower()
        given_names = columns.split("+") if isinstance(columns, str) else items(columns)
        names = tuple(str(name).strip() for name in given_names)
        if role in roles:
            raise InputError(f"the role {quote(role)} is given twice. Join several columns with +.")
        if not (role and names and all(names)):
            raise InputError("write ROLE=COLUMN for each, as in image=video+frame,class=kind, or only roles in order.")
        roles[role] = names
    if not roles:
        raise InputError("give at least one role, as in image=video+frame,class=kind.")
    return roles
