"""The arguments that decide how the metric matches and averages, checked and put in detmap's terms."""

from collections.abc import Sequence

from detmap._base.records import Record
from detmap.errors import InputError
from detmap.settings import parsing
from detmap.settings.protocols import COCO_THRESHOLDS, INTERPOLATIONS, PROTOCOLS
from detmap.streaming.configuration import Configuration, configure

_N_CAPS = 3  # the result has a key for each


class Arguments(Record, frozen=True, kw_only=True):
    """The checked arguments under torchmetrics' names, with the defaults filled in."""

    box_format: str
    iou_type: tuple[str, ...]
    iou_thresholds: tuple[float, ...]
    rec_thresholds: tuple[float, ...]
    max_detection_thresholds: tuple[int, ...]
    average: str

    def configuration(self, iou_type: str, *, class_agnostic: bool) -> Configuration:
        """Configure an evaluator for one kind of overlap."""
        options = {
            "iou_type": iou_type,
            "iou": self.iou_thresholds,
            "max_detections": self.max_detection_thresholds,
            "class_agnostic": class_agnostic,
        }
        return configure(options, protocol="coco", box_format=self.box_format, truth=None)


def check_arguments(
    *,
    box_format: str,
    iou_type: str | Sequence[str],
    iou_thresholds: Sequence[float] | None,
    rec_thresholds: Sequence[float] | None,
    max_detection_thresholds: Sequence[int] | None,
    average: str,
) -> Arguments:
    """Check the arguments, and fill in COCO's values for those that are left out."""
    check_choice("box_format", box_format, ("xyxy", "xywh", "cxcywh"))
    check_choice("average", average, ("macro", "micro"))
    iou_types = tuple(iou_type) if isinstance(iou_type, tuple | list) and iou_type else (str(iou_type),)
    for name in iou_types:
        check_choice("iou_type", name, ("bbox", "segm"))
    recall_points = _shares("rec_thresholds", rec_thresholds) or INTERPOLATIONS["101-point"].points
    if list(recall_points) != sorted(recall_points):
        raise InputError(f"rec_thresholds is {rec_thresholds!r}. Give them in rising order.")
    return Arguments(
        box_format=box_format,
        iou_type=iou_types,
        iou_thresholds=_shares("iou_thresholds", iou_thresholds) or COCO_THRESHOLDS,
        rec_thresholds=recall_points,
        max_detection_thresholds=_caps(max_detection_thresholds),
        average=average,
    )


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    """Refuse a value that is not among an argument's choices."""
    if value not in choices:
        raise InputError(f"{name} is {value!r}. Give {' or '.join(map(repr, choices))}.")


def _shares(name: str, values: Sequence[float] | None) -> tuple[float, ...]:
    """Check a list of numbers from 0 to 1. None is an empty list."""
    if values is None:
        return ()
    if isinstance(values, list | tuple):
        shares = tuple(map(parsing.number, values))
        if all(0 <= share <= 1 for share in shares):
            return shares
    raise InputError(f"{name} is {values!r}. Give a list of numbers from 0 to 1, or None.")


def _caps(values: Sequence[int] | None) -> tuple[int, ...]:
    """Check the three caps on detections, and sort them."""
    if values is None:
        return PROTOCOLS["coco"].max_detections
    if not isinstance(values, list | tuple) or len(values) != _N_CAPS:
        raise InputError(f"max_detection_thresholds is {values!r}. Give a list of three, such as [1, 10, 100].")
    return tuple(sorted(parsing.caps(value)[0] for value in values))
