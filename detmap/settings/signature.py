"""The signature: one line with every setting that affects a score."""

import zlib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from detmap._base.limits import ANY_AREA
from detmap._base.version import VERSION

if TYPE_CHECKING:
    from detmap.settings.protocols import Protocol

_MAIN_RULES = ("name", "iou_type", "iou", "interpolation", "max_detections")  # these open every signature
_AS_NUMBER = {"true": "1", "false": "0"}
_LONGEST_LIST = 40  # characters. A longer one would bury the other settings
_USUAL_IOU_STEP = 0.05  # COCO's, which goes without saying
_ROUNDING = 1e-12  # the steps of a linspace differ by less


def signature_of(protocol: "Protocol", usual: "Protocol") -> str:
    """Write the main rules, and every other rule in which the protocol differs from the benchmark's `usual` one."""
    parts = [protocol.name, protocol.iou_type, f"iou:{iou_span(protocol.iou)}"]
    if not protocol.no_scores:  # without scores there is no curve to interpolate
        parts.append(protocol.interpolation)
    if protocol.max_detections:
        parts.append(f"max:{','.join(map(str, protocol.max_detections))}")
    spellings = _own_spellings(protocol)
    # Going through all fields means that a new rule shows without further ado.
    for rule in dict.fromkeys([*spellings, *protocol.__struct_fields__]):
        value = getattr(protocol, rule)
        if rule not in _MAIN_RULES and value != getattr(usual, rule):
            parts.append(spellings.get(rule) or _by_name(rule, value))
    parts.append(f"detmap:{VERSION}")
    return "|".join(parts)


def brief(values: Sequence[str], separator: str = ",") -> str:
    """Write a short list as it is, and a long one as its length and a digest."""
    text = separator.join(values)
    if len(text) <= _LONGEST_LIST and text.isprintable():
        return text
    digest = zlib.crc32(text.encode(errors="replace"))
    return f"{len(values)}#{digest:08x}"


def in_one_spelling(conditions: Iterable[str]) -> list[str]:
    """Write true as 1 and false as 0 in the conditions of ``--ignore``, since they choose the same objects."""
    parts = [condition.partition("=") for condition in conditions]
    return sorted({f"{field}={_AS_NUMBER.get(value, value)}" for field, _, value in parts})


def _own_spellings(protocol: "Protocol") -> dict[str, str]:
    """Spell the rules that users set themselves, in the order in which they show."""
    ranges = [f"{area.name}={area.low:.12g}:{area.high:.12g}" for area in protocol.area_ranges if area.is_limited]
    area_ends = ["inf" if end >= ANY_AREA else f"{end:.12g}" for end in protocol.only_area]
    corners = [f"{x:.12g},{y:.12g}" for x, y in protocol.only_region]
    return {
        "area_ranges": f"areas:{','.join(ranges) or 'none'}",
        "sigmas": f"sigmas:{brief([repr(sigma) for sigma in protocol.sigmas])}",
        "difficult": f"difficult:{protocol.difficult}",
        "class_agnostic": "class-agnostic",
        "only_classes": f"classes:{brief(protocol.only_classes)}",
        "only_images": f"images:{protocol.only_images}",
        "truth_class_map": f"truth-map:{protocol.truth_class_map}",
        "detections_class_map": f"detections-map:{protocol.detections_class_map}",
        "only_area": f"only-area:{':'.join(area_ends)}",
        "only_region": f"only-region:{brief(corners, ';')}",
        "ignore": f"ignore:{brief(in_one_spelling(protocol.ignore))}",
    }


def _by_name(rule: str, value: object) -> str:
    """Spell a rule that has no spelling of its own."""
    name = rule.replace("_", "-")
    if value is True:
        return name
    if value is False:
        return f"no-{name}"
    return f"{name}:{value}"


def iou_span(thresholds: tuple[float, ...]) -> str:
    """Write evenly spaced thresholds as ``first:last``, with the step unless it is COCO's, and others as a list."""
    steps = np.diff(thresholds)
    if len(thresholds) <= 3 or np.ptp(steps) >= _ROUNDING:
        return brief([f"{threshold:.12g}" for threshold in thresholds])
    span = f"{thresholds[0]:.12g}:{thresholds[-1]:.12g}"
    if abs(steps[0] - _USUAL_IOU_STEP) > _ROUNDING:
        span += f":{steps[0]:.9g}"
    return span
