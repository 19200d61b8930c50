"""A saved JSON result, standing in for a model."""

import os
import re
from collections.abc import Mapping
from typing import cast

import msgspec
import numpy as np

from detmap._base.records import Record
from detmap._base.version import JSON_FORMAT
from detmap.data.geometry import GEOMETRIES
from detmap.errors import InputError, Notice
from detmap.formats.support.open_files import reading
from detmap.formats.support.own_outputs import is_own_output
from detmap.formats.support.text_files import head_of, read_text
from detmap.metrics import Evaluation
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.digests import PARTS, Digests
from detmap.metrics.schema import ClassRow, MissRate, OperatingPoint, SavedResult, Slice
from detmap.settings.protocols import Protocol

_RULES_OF_ONE_MODEL = ("detections_class_map",)  # they say how to read one model, and ask no other question
_RULES_IN_MESSAGE = 4  # another protocol differs in a dozen, and the signatures that follow say which it is

# What the start of a JSON file shows, if it holds detections or if it is a result.
_RECORD_KEYS = r'"(annotations|image_id|images)"\s*:\s*[\["]'
_RESULT_KEYS = r'"(signature|metrics)"\s*:'


class Saved(Record, frozen=True, kw_only=True):
    """The parts of a saved result that a comparison uses.

    Attributes:
        origin: what to call it in a message: its path, or else the model's name.
        path: None if it was given as an object.
        protocol: the rules that it was scored by, as the release that saved it knew them.
        digests: those of the ground truth that it was scored on.
        looks_like_subset: whether the model seemed to have run on only some images; None if it does not tell.
    """

    origin: str
    path: str | None
    signature: str
    protocol: dict[str, object]
    digests: Digests
    metrics: dict[str, float | None]
    per_class: list[ClassRow]
    operating_point: OperatingPoint
    miss_rate: MissRate | None
    slices: dict[str, list[Slice]]
    notices: list[Notice]
    looks_like_subset: bool | None

    def check_against(self, evaluation: Evaluation) -> None:
        """Refuse a result that was scored by other rules than an evaluation, or on other ground truth."""
        differing = [rule for rule in evaluation.protocol.differences(self.protocol) if rule not in _RULES_OF_ONE_MODEL]
        if differing:
            listing = ", ".join(differing[:_RULES_IN_MESSAGE])
            raise InputError(
                f"{self.origin}: it was scored with other settings ({listing}): {self.signature}, not "
                f"{evaluation.protocol.signature()}. Use the same options, or evaluate the baseline again."
            )
        changed = self._changed_in_truth(evaluation.digests)
        if changed:
            raise InputError(
                f"{self.origin}: it was scored on other ground truth: {changed} differ. "
                "Evaluate the baseline on this one."
            )

    def check_beside(self, other: "Saved") -> None:
        """Refuse a result that was scored by other rules than another saved one, or on other ground truth."""
        defaults = Protocol(name=str(self.protocol["name"])).to_dict()  # for the rules that an earlier release lacks
        ours = defaults | self.protocol
        theirs = defaults | other.protocol
        differing = [rule for rule in ours if ours[rule] != theirs.get(rule) and rule not in _RULES_OF_ONE_MODEL]
        if differing:
            raise InputError(
                f"{self.origin}: it was scored with other settings than {other.origin} "
                f"({', '.join(differing[:_RULES_IN_MESSAGE])}). Evaluate both with the same options."
            )
        changed = self._changed_in_truth(other.digests)
        if changed:
            raise InputError(
                f"{self.origin}: it was scored on other ground truth than {other.origin}: {changed} differ. "
                "Evaluate both on the same."
            )

    def blind_spots(self, evaluation: Evaluation) -> list[Notice]:
        """Say what a result without `ground_truth_parts` cannot show of its ground truth, where that is scored."""
        if self.digests.parts:
            return []
        if evaluation.protocol.federated:
            unseen = PARTS["image_labels"]
        elif not GEOMETRIES[evaluation.protocol.iou_type].is_plain_box:
            unseen = PARTS["shapes"]
        else:
            return []
        message = (
            f"{self.origin}: an earlier release saved it, with a digest that does not show every change in {unseen}. "
            "Evaluate the baseline again to have them checked."
        )
        return [Notice("old-baseline", message)]

    def _changed_in_truth(self, digests: Digests) -> str | None:
        """Name the first part of the ground truth that has changed, among those that both have a digest of."""
        if self.digests.objects != digests.objects:
            return "the objects"
        for part, digest in digests.parts.items():
            if part in self.digests.parts and self.digests.parts[part] != digest:
                return PARTS[part]
        return None


def is_saved(path: str) -> bool:
    """Tell a saved result from detections, also if a tool has put its keys in another order."""
    if not os.path.isfile(path):
        return False
    with reading(path):
        head = head_of(path)
    if not head.lstrip().startswith("{"):
        return False
    if is_own_output(path):
        return True
    return bool(re.search(_RESULT_KEYS, head)) and not re.search(_RECORD_KEYS, head)


def load(source: str | Mapping[str, object], origin: str) -> Saved:
    """Read a saved result from its path, or from its dict. `origin` is what to call it in a message."""
    try:
        result = _check_schema(read_content(source, origin), origin)
    except msgspec.DecodeError as error:
        raise InputError(f"{origin}: this is not a result of detmap evaluate --json ({error}). Write one.") from None
    notices = [Notice(row["code"], row["message"]) for row in result.get("notices", [])]
    return Saved(
        origin=origin,
        path=source if isinstance(source, str) else None,
        signature=result["signature"],
        protocol=result["protocol"],
        digests=Digests(objects=result["ground_truth"], parts=result.get("ground_truth_parts", {})),
        metrics=result["metrics"],
        per_class=result["per_class"],
        operating_point=with_macro_rates(result["operating_point"], result["per_class"]),
        miss_rate=result.get("miss_rate"),
        slices=result.get("slices", {}),
        notices=notices,
        looks_like_subset=_looks_like_subset(result.get("looks_like_subset"), notices),
    )


def read_content(source: str | Mapping[str, object], origin: str) -> Mapping[str, object]:
    """Return the JSON object in a file, or the one that is given."""
    if not isinstance(source, str):
        return source
    with reading(origin):
        return msgspec.json.decode(read_text(source), type=dict[str, object])


def check_format(content: Mapping[str, object], origin: str) -> None:
    """Refuse a result in another format than this release's."""
    if content.get("format") != JSON_FORMAT:
        raise InputError(f"{origin}: its format is {content.get('format')!r}, not {JSON_FORMAT}. Upgrade detmap.")


def _check_schema(content: Mapping[str, object], origin: str) -> SavedResult:
    """Check that a JSON object is a result in this release's format, and return the keys that are read back."""
    check_format(content, origin)
    if "models" in content:
        raise InputError(
            f"{origin}: this is a comparison, not a result of detmap evaluate --json. Save the one model's own result."
        )
    result = msgspec.convert(content, SavedResult)
    result["per_class"] = cast(list[ClassRow], content["per_class"])  # converting drops keys such as AP42
    return result


def with_macro_rates(point: OperatingPoint, per_class: list[ClassRow]) -> OperatingPoint:
    """Add the means over the classes to the operating point of a result that is older than they are."""
    if "macro" in point:
        return point
    counts = OutcomeCounts(
        tp=np.array([row["TP"] for row in per_class]),
        fp=np.array([row["FP"] for row in per_class]),
        fn=np.array([row["FN"] for row in per_class]),
    )
    return {**point, "macro": counts.macro_rates()}


def _looks_like_subset(stated: bool | None, notices: list[Notice]) -> bool | None:
    """Tell whether a saved model seemed to have run on only some images.

    A result of 0.1.0 does not state that. It tells only whether many images were empty, as they are for a weak model.
    """
    if stated is not None:
        return stated
    if any(notice.code == "images-without-detections" for notice in notices):
        return None
    return False
