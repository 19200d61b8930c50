"""The names that other tools give to detmap's figures, so that a gate can use them."""

import re

from detmap.data.geometry import GEOMETRIES
from detmap.errors import InputError, quote
from detmap.settings.parsing import threshold_name
from detmap.settings.protocols import COCO_THRESHOLDS, Protocol

_NUMBER = r"\d*\.?\d+"
# What stands between the ends of a range of thresholds, with COCO's step if that is spelt out.
_UP_TO = r"(?:[-:_]|_?to_?)(?:0?\.05:)?"
# AP50, mAP@0.5, map_50, mAP50-95, mAP_0.5:0.95, AP@[.5:.05:.95]
_AP_AT_IOU = rf"m?ap[ _@]*[\[(]?(?:iou=)?(?P<first>{_NUMBER})(?:{_UP_TO}(?P<last>{_NUMBER}))?[\])]?"
_LOGGER_PREFIX = r"^(metrics|coco|lvis|pascal_voc|val|eval|test)[/_]"
# The last letter of APs, ARl or APr.
_GROUP_LETTERS = {"s": "small", "m": "medium", "l": "large", "r": "rare", "c": "common", "f": "frequent"}
_SYNONYMS = {
    r"m?ap": "mAP",
    r"f1[-_ ]?score": "F1",
    "mp": "macro.precision",
    "mr": "macro.recall",
    "fppi": "FP_per_image",
    r"lamr|miss[- ]rate": "miss_rate",
}


def split_scope(metric: str) -> tuple[str | None, str]:
    """Split ``person:AP`` into its scope and the figure. The colon of ``mAP@0.5:0.95`` belongs to the figure."""
    if at_iou := re.fullmatch(rf"(?:(?P<scope>.*):)?(?P<figure>[^:]*?{_AP_AT_IOU})", metric, re.IGNORECASE):
        return at_iou["scope"], at_iou["figure"]
    if ":" not in metric:
        return None, metric
    scope, figure = metric.rsplit(":", maxsplit=1)
    return scope, figure


def translate(name: str, protocol: Protocol, *, of_one_class: bool = False) -> str:
    """Return detmap's name for a figure. A name that no tool is known to use comes back in lower case.

    Raises:
        InputError: if the name means a geometry or thresholds that were not scored.
    """
    translated = _name_for_all_classes(name, protocol)
    if of_one_class:  # a mean over one class is that class's own figure
        return translated.removeprefix("macro.").replace("mAP", "AP")
    return translated


def _name_for_all_classes(name: str, protocol: Protocol) -> str:
    """Try each known way to name a figure, and return detmap's name for the first that fits."""
    word = re.sub(_LOGGER_PREFIX, "", name.lower())
    word = _without_geometry(word, name, protocol)

    is_yolo_rate = word in ("precision", "recall") and name.lower().startswith("metrics/")
    if is_yolo_rate:  # those are means over the classes
        return f"macro.{word}"
    if macro := re.fullmatch(r"macro[-_./ ](?P<rate>\w+)", word):
        return f"macro.{macro['rate']}"
    if at_iou := re.fullmatch(_AP_AT_IOU, word.replace("5095", "50-95")):
        if at_iou["last"] is None:
            return _name_at_iou(name, _iou_threshold(at_iou["first"]), protocol)
        return _name_over_ious(name, _iou_threshold(at_iou["first"]), _iou_threshold(at_iou["last"]), protocol)
    if word in ("ar", "mar") and protocol.max_detections:
        return f"mAR{protocol.max_detections[-1]}"
    if at_cap := re.fullmatch(r"m?ar[ _@]*(?P<cap>\d+)", word):
        return f"mAR{at_cap['cap']}"
    if by_group := re.fullmatch(r"m?(?P<measure>a[pr])_?(?P<label>\w+)", word):
        label = _GROUP_LETTERS.get(by_group["label"], by_group["label"])
        return f"m{by_group['measure'].upper()}_{label}"
    for pattern, own_name in _SYNONYMS.items():
        if re.fullmatch(pattern, word):
            return own_name
    return word


def _without_geometry(word: str, name: str, protocol: Protocol) -> str:
    """Remove the mark of a geometry from a word, and refuse one that was not scored. `name` is for the message.

    Ultralytics ends a name with its geometry, and mmdetection and detectron2 start it so. Geometries can share a mark.
    """
    marked = next((geometry for geometry in GEOMETRIES.values() if re.search(geometry.metric_mark, word)), None)
    if marked is None:
        return word
    if marked.metric_mark != GEOMETRIES[protocol.iou_type].metric_mark:
        raise InputError(
            f"{quote(name)} is a figure of {marked.name}, and {protocol.iou_type} was scored. "
            f"Add --iou-type {marked.name}."
        )
    return re.sub(marked.metric_mark, "", word)


def _name_at_iou(name: str, iou_threshold: float, protocol: Protocol) -> str:
    """Name the mAP at one IoU threshold, and refuse one that was not scored."""
    if protocol.index_of(iou_threshold) is None:
        raise InputError(f"unknown metric {quote(name)}: IoU {iou_threshold:g} was not scored. Add it with --iou.")
    return f"mAP{threshold_name(iou_threshold)}"


def _name_over_ious(name: str, low: float, high: float, protocol: Protocol) -> str:
    """Name the mAP over a range of IoU thresholds in COCO's steps, and refuse it unless just those were scored."""
    step = COCO_THRESHOLDS[1] - COCO_THRESHOLDS[0]
    n_thresholds = round((high - low) / step) + 1
    meant = [threshold_name(low + step * index) for index in range(n_thresholds)]
    scored = [threshold_name(iou_threshold) for iou_threshold in protocol.iou]
    if meant != scored:
        raise InputError(
            f"{quote(name)} is mAP over IoU {low:g} to {high:g}, and other thresholds were scored. "
            f"Set --iou to {low:g}:{high:g}, or gate on mAP."
        )
    return "mAP"


def _iou_threshold(text: str) -> float:
    """Read ``50`` and ``0.5`` as the same threshold."""
    value = float(text)
    is_share = "." in text and value <= 1
    if is_share:
        return value
    return min(value / 100, 1)
