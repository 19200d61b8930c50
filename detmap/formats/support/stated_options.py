"""Weigh what a file says of its boxes, its classes and its side against the options that the user stated."""

from collections.abc import Mapping

from detmap.data.boxes import numbers_in
from detmap.data.ids import Id
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, OtherSide
from detmap.formats.support.columns import Columns, clean_label
from detmap.formats.support.request import Request


def check_upright(path: str, request: Request) -> None:
    """Raise if the user stated a layout of rotated boxes for a format whose boxes are four numbers."""
    if request.box_format and numbers_in(request.box_format) != 4:
        raise InputError(
            f"{request.flag('boxes')}: the boxes of {path} are four numbers, and cannot be {request.box_format}. "
            "Leave the option out."
        )


def refuse_labels_as_detections(place: str, evidence: str, request: Request, traits: FormatTraits) -> None:
    """Raise if labels that seem to have scores are given as detections, unless their format is stated."""
    if not request.is_truth and not request.format:
        raise OtherSide(
            f"{place}: {evidence}, so it holds labels. The ground truth comes first, then the detections. "
            f"To score it all the same, state --detections-format {traits.name}."
        )


def with_class_names(columns: Columns, names: Mapping[Id, str], request: Request) -> Columns:
    """Name the class ids as the file does, unless the options say how the ids of detections count."""
    if request.numbering_stated and not request.is_truth:
        return columns
    return columns.with_names({clean_label(key): str(clean_label(name)) for key, name in names.items()})
