"""A saved JSON result, standing in for a model."""

import os
import re
from typing import Any, NamedTuple

import msgspec

from detmap.errors import InputError, Notice
from detmap.formats.files import head_of, read_text, reading
from detmap.summary import Evaluation
from detmap.version import JSON_FORMAT


class _Class(msgspec.Struct):
    name: str
    AP: float | None


class _Result(msgspec.Struct):
    signature: str
    protocol: dict[str, Any]
    ground_truth: str
    metrics: dict[str, float | None]
    per_class: list[_Class]
    operating_point: dict[str, Any]
    notices: list[dict[str, str]] = []


class Saved(NamedTuple):
    origin: str
    signature: str
    protocol: dict[str, Any]
    fingerprint: str
    metrics: dict[str, float | None]
    per_class: list[dict[str, Any]]
    operating_point: dict[str, Any]
    notices: list[Notice]

    def check_against(self, evaluation: Evaluation) -> None:
        """Refuse a result whose numbers answer another question."""
        ours = evaluation.protocol.to_dict()
        if differing := [name for name, value in self.protocol.items() if ours.get(name) != value]:
            raise InputError(
                f"{self.origin}: it was scored with other settings ({', '.join(differing[:4])}): {self.signature}, not "
                f"{evaluation.protocol.signature()}. Use the same options, or evaluate the baseline again."
            )
        if self.fingerprint != evaluation.fingerprint:
            raise InputError(f"{self.origin}: it was scored on other ground truth. Evaluate the baseline on this one.")


def is_saved(path: str) -> bool:
    with reading(path):
        if not os.path.isfile(path) or not (head := head_of(path)).lstrip().startswith("{"):
            return False
    return not re.search(r'"(annotations|image_id|images)"\s*:\s*[\["]', head) and bool(
        re.search(r'"(signature|metrics)"\s*:', head)
    )


def load(source: str | dict[str, Any], origin: str) -> Saved:
    try:
        with reading(origin):
            content = msgspec.json.decode(read_text(source), type=dict[str, Any]) if isinstance(source, str) else source
        if content.get("format") != JSON_FORMAT:
            raise InputError(f"{origin}: its format is {content.get('format')!r}, not {JSON_FORMAT}. Upgrade detmap.")
        result = msgspec.convert(content, _Result)
    except msgspec.DecodeError as error:
        raise InputError(f"{origin}: this is not a result of detmap evaluate --json ({error}). Write one.") from None
    figures = result.metrics, content["per_class"], result.operating_point
    notices = [Notice(notice.get("code", ""), notice.get("message", "")) for notice in result.notices]
    return Saved(origin, result.signature, result.protocol, result.ground_truth, *figures, notices)
