"""COCO annotations and results: only the fields that the job needs are decoded, straight into columns."""

import re
from functools import cache
from typing import Any

import msgspec
import numpy as np

from detmap.arrays import Floats
from detmap.data.boxes import ROTATED, numbers_in
from detmap.data.builder import Batch
from detmap.data.ids import RawIds
from detmap.data.masks import BadRecord, pack_masks
from detmap.data.rows import CROWD, DIFFICULT, UNLABELLED
from detmap.errors import InputError, OtherGeometry, OtherSide
from detmap.formats.request import Request
from detmap.kernels import gather

AnyId = int | str | float
_Flag = float | bool | None

_HOLDS = {
    "segm": re.compile(rb'"segmentation"\s*:\s*(\{|\[\s*\[)'),
    "keypoints": re.compile(rb'"keypoints"\s*:\s*\[\s*([-"\d][^\]]*)'),
    "obb": re.compile(rb'"poly"\s*:\s*\['),
    "bbox": re.compile(rb'"bbox"\s*:\s*\[\s*[^\s\]]'),
}


class _Rle(msgspec.Struct, gc=False):
    size: tuple[int, int]
    counts: str | list[int]


@cache
def _record_type(fields: tuple[tuple[Any, ...], ...], closed: bool = False) -> Any:
    return msgspec.defstruct("Record", fields, gc=False, kw_only=True, forbid_unknown_fields=closed)


class Records:
    """The fields to decode for a request, chosen with a look at the first records, and their way into columns."""

    def __init__(self, request: Request, start: bytes) -> None:
        self.request = request
        self.held = {geometry: match for geometry, pattern in _HOLDS.items() if (match := pattern.search(start))}
        self.layout = request.layout or ("corners" if request.geometry == "obb" else "xywh")
        self.box_field = "bbox"
        if request.geometry == "obb" and not request.layout:
            self.box_field = "poly" if "obb" in self.held else "segmentation" if "segm" in self.held else "bbox"
        self.named = (
            not request.truth and not request.nothing_else and bool(re.match(rb'[^}]*"file_name"\s*:\s*"', start))
        )
        self.points = self.held["keypoints"][1].count(b",") + 1 if "keypoints" in self.held else None

    @property
    def type(self) -> Any:
        geometry, truth = self.request.geometry, self.request.truth
        fields: list[tuple[Any, ...]] = [("image_id", AnyId), ("category_id", AnyId)]
        if geometry == "segm" or self.box_field == "segmentation":
            fields += [("segmentation", list[list[float]] | _Rle)]
        elif geometry == "keypoints":
            fields += [("bbox", tuple[float, ...] | None, ()), ("keypoints", tuple[float, ...], *[()] * truth)]
        else:
            fields += [(self.box_field, tuple[float, float, float, float] if self._upright else tuple[float, ...])]
        if not truth:
            fields += [("file_name", str | None, None)] * self.named
            return _record_type((*fields, ("score", float)), self.request.nothing_else)
        fields += [(name, _Flag, None) for name in ("iscrowd", "ignore", "difficult")] + [("area", float | None, None)]
        fields += [("num_keypoints", float | None, None)] * (geometry == "keypoints") + [
            ("id", AnyId)
        ] * self.request.with_ids
        return _record_type(tuple(fields))

    @property
    def _upright(self) -> bool:
        return numbers_in(self.layout) == 4

    def to_columns(self, records: list[Any]) -> Batch:
        batch: Batch = {"image": _ids(records, "image_id"), "label": _ids(records, "category_id")}
        geometry = self.request.geometry
        if geometry == "segm":
            batch |= pack_masks([record.segmentation for record in records])
        else:
            batch["boxes"] = self._boxes(records)
        if geometry == "keypoints":
            batch["keypoints"] = self._keypoints(records)
        if self.named:
            batch["file_name"] = _ids(records, "file_name")
        if not self.request.truth:
            return batch | {"scores": _numbers(records, "score", np.nan)}
        crowd, ignore, difficult = (_numbers(records, name, 0) != 0 for name in ("iscrowd", "ignore", "difficult"))
        flags = CROWD * crowd + DIFFICULT * (ignore | difficult)
        if geometry == "keypoints":
            flags += UNLABELLED * (_numbers(records, "num_keypoints", np.nan) == 0)
        batch |= {"flags": flags.astype(np.uint8), "areas": _numbers(records, "area", np.nan)}
        return batch | ({"id": _ids(records, "id")} if self.request.with_ids else {})

    def _boxes(self, records: list[Any]) -> Floats:
        boxes = np.full((len(records), numbers_in(self.layout)), np.nan)
        if self.box_field == "segmentation":
            for index, record in enumerate(records):
                outline = record.segmentation
                if type(outline) is not list or len(outline) != 1 or outline[0][8:] not in ([], outline[0][:2]):
                    raise BadRecord(index, "its segmentation is not the four corners of a rotated box.")
                boxes[index, : len(outline[0])] = outline[0][:8]
        elif (index := gather.vectors(records, self.box_field, boxes)) >= 0:
            given = len(getattr(records[index], self.box_field))
            fix = f" For centre, size and angle, state {self.request.flag('boxes')} as one of {', '.join(ROTATED)}."
            raise BadRecord(index, f"its box has {given} numbers, and {self.layout} needs {boxes.shape[1]}.{fix}")
        return boxes

    def _keypoints(self, records: list[Any]) -> Floats:
        width = self.points or 3 * len(self.request.options.sigmas or range(17))
        points = np.full((len(records), width), 0.0 if self.request.truth else np.nan)
        if (index := gather.vectors(records, "keypoints", points)) >= 0 or (records and width % 3):
            given, wanted = len(records[max(index, 0)].keypoints), width // 3
            cause = f"it has {given / 3:.4g} keypoints ({given} numbers), where {wanted} ({3 * wanted}) are expected."
            raise BadRecord(max(index, 0), f"{cause} Give x, y and visibility for each point of the skeleton.")
        return points.reshape(len(records), width // 3, 3)

    def explain(self, place: str, fault: BadRecord) -> InputError:
        """A fault in a record, with the way out."""
        cause, first = fault.cause, fault.index == 0
        if missing := re.match(r"Object missing required field `(\w+)`$", cause):
            place, held = (
                f"{place}: it has no {missing[1]}.",
                [kind for kind in self.held if kind != self.request.geometry],
            )
            if missing[1] == "score":
                fix = "AP ranks detections by score, so write one" + "; or is this the ground truth?" * first
                return (OtherSide if first else InputError)(f"{place} {fix}{'.' * (not first)}")
            if missing[1] in ("bbox", "segmentation", "keypoints", "poly") and held:
                fix = f"Add that, or score what the file holds with --iou-type {held[0]}."
                return (OtherGeometry if first else InputError)(f"{place} {fix}")
            return InputError(f"{place} Give every record one.")
        if "`null`" in cause:
            cause += ". Some programs write NaN as null: check what wrote the file."
        elif "`bbox`" in cause:
            cause += f". Write a box as [left, top, width, height], or state {self.request.flag('boxes')}."
        return InputError(f"{place}: {cause}" + ". Correct that value." * (not cause.endswith(".")))


def _ids(records: list[Any], field: str) -> RawIds:
    column = np.empty(len(records), np.int64)
    return RawIds(column, gather.ids(records, field, column))


def _numbers(records: list[Any], field: str, missing: float) -> Floats:
    column = np.empty(len(records))
    gather.numbers(records, field, missing, column)
    return column
