"""Lay out the page of a comparison. The scripts ``static/versus*.js`` read these types as JSON."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TypedDict

from detmap.comparison.by_slice import figure_of
from detmap.errors import count
from detmap.metrics.documents import by_name
from detmap.metrics.schema import Change, ComparisonResult, ModelRow, Verdict
from detmap.reports import comparison
from detmap.reports.layout import figure
from detmap.reports.sections import describe_data, describe_iou, narrowing_lines, overlap_name
from detmap.viewer.contents import Page

MAX_NAME = 28  # characters: two such names and a verdict fill three lines of a phone's heading
MAX_FEATURED = 3  # sure changes that one sentence names

_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


class ChangeRow(Change):
    """A model's own figure for a metric, a class or a slice, with its change from the baseline's."""

    name: str
    figure: str
    own: float | None


class SliceChanges(TypedDict):
    """The changes on the slices by one field, and how to read them."""

    field: str
    rows: list[ChangeRow]
    notes: list[str]


class Rival(TypedDict):
    """What is known of a model beside the baseline, wherever the page's thresholds stand."""

    name: str
    headline: str
    findings: list[str]
    metrics: list[ChangeRow]
    classes: list[ChangeRow]
    slices: list[SliceChanges]


class ComparisonFigures(TypedDict):
    """What the scripts read of a comparison beside the ledgers.

    Attributes:
        short_names: each model's name, and the same cut to fit a heading.
        ranking: every model's mAP, best first.
        span: the IoU thresholds of mAP, in words.
        overlap: "IoU", or "OKS" for keypoints.
        method: where the intervals come from, or why there are none.
        rivals: the models other than the baseline, best first.
    """

    baseline: str
    short_names: list[tuple[str, str]]
    ranking: list[ChangeRow]
    span: str
    overlap: str
    method: str
    rivals: list[Rival]


def comparison_page(result: ComparisonResult) -> Page:
    """Lay out a comparison. The scripts add the tiles, and turn to another model if the reader chooses one."""
    models = result["models"]
    short = short_names([model["name"] for model in models])
    rivals = [_rival(result, model, short) for model in comparison.rivals(result)]
    figures = ComparisonFigures(
        baseline=result["baseline"],
        short_names=list(short.items()),
        ranking=[_row(model["name"], "mAP", model["metrics"]["mAP"], model["change"]["mAP"]) for model in models],
        span=describe_iou(result["protocol"]),
        overlap=overlap_name(result["protocol"]),
        method=comparison.describe_method(result),
        rivals=rivals,
    )
    return Page(
        template="comparison.html",
        title=rivals[0]["headline"],
        about_data=[describe_data(result["counts"]), *narrowing_lines(result["protocol"])],
        tiles=[],
        findings=rivals[0]["findings"],
        panels=[],
        figures=figures,
    )


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Cut long names so that they still differ: in the middle, or else before they part, or else not at all."""
    parting = _count_shared_start([name for name in names if len(name) > MAX_NAME])
    in_the_middle = [_cut_middle(name) for name in names]
    before_parting = [_cut_before(name, parting) for name in names]
    for shortened in (in_the_middle, before_parting):
        if len(set(shortened)) == len(names):
            return dict(zip(names, shortened))
    return dict(zip(names, names))


def _count_shared_start(names: Sequence[str]) -> int:
    """Count the first characters that some names all have."""
    return len(list(takewhile(lambda letters: len(set(letters)) == 1, zip(*names))))


def _cut_middle(name: str) -> str:
    """Keep a long name's start, and twice as much of its end, where an epoch or a date usually stands."""
    if len(name) <= MAX_NAME:
        return name
    third = MAX_NAME // 3
    return name[:third] + _ELLIPSIS + name[-2 * third :]


def _cut_before(name: str, parting: int) -> str:
    """Drop the start of a long name, up to a few characters before the place where it parts from the others."""
    start = parting - MAX_NAME // 4
    if len(name) <= MAX_NAME or start <= 0:
        return _cut_middle(name)
    return _cut_middle(_ELLIPSIS + name[start:])


def _rival(result: ComparisonResult, model: ModelRow, short: dict[str, str]) -> Rival:
    """Gather one model's changes, and put the sure ones into words."""
    values = by_name(model["metrics"])
    metrics = [_row(name, name, values.get(name), model["change"][name]) for name in comparison.shown_metrics(result)]
    unmoved = [row for row in model["per_class"] if not row["change"]["value"]]
    classes = [_row(row["name"], "AP", row["AP"], row["change"]) for row in comparison.moved_classes(model) + unmoved]
    slices = _slices(result, model)

    headline = comparison.verdict_clause(model["verdict"], short[model["name"]], short[result["baseline"]])
    if model["verdict"] in ("higher, untested", "lower, untested"):
        headline += f": {model['verdict']}"
    findings = [f"{comparison.verdict_sentence(model, result['baseline'])}."]
    if result["bootstrap"] and model["alike"] and model["inputs"]["detections"]:  # else no change can be sure
        findings.append(_class_finding(classes))
        findings += _slice_findings(slices)
    return Rival(
        name=model["name"], headline=headline, findings=findings, metrics=metrics, classes=classes, slices=slices
    )


def _slices(result: ComparisonResult, model: ModelRow) -> list[SliceChanges]:
    """List a model's changes by slice, field by field."""
    by_field = []
    for field, slices in model.get("slices", {}).items():
        rows = [
            _row(part["name"], name, figure_of(part, name), part["change"][name])
            for name in comparison.slice_figures(slices)
            for part in slices
        ]
        by_field.append(SliceChanges(field=field, rows=rows, notes=list(comparison.slice_notes(result, field, slices))))
    return by_field


def _row(name: str, figure_name: str, own: float | None, change: Change) -> ChangeRow:
    """Put a figure beside its change."""
    return ChangeRow(name=name, figure=figure_name, own=own, **change)


def _class_finding(classes: Sequence[ChangeRow]) -> str:
    """Name the classes whose AP surely fell and rose, or say that there are none."""
    sentences = []
    for verdict in ("worse", "better"):
        sure = _largest_first(classes, verdict)
        if sure:
            featured = _feature([f"{row['name']} {figure(row['value'], signed=True)}" for row in sure])
            sentences.append(f"AP is surely {verdict} in {count(len(sure), 'class')}: {featured}.")
    return " ".join(sentences) or "No single class's AP has surely changed."


def _slice_findings(slices: Sequence[SliceChanges]) -> list[str]:
    """Name the slices on which a figure surely fell and rose, in one finding, if there are any."""
    rows = [row.copy() | {"name": f"{part['field']}={row['name']}"} for part in slices for row in part["rows"]]
    sentences = []
    for verdict in ("worse", "better"):
        sure = _largest_first(rows, verdict)
        if sure:
            changes = [f"{row['figure']} on {row['name']} {figure(row['value'], signed=True)}" for row in sure]
            sentences.append(f"Surely {verdict} by slice: {_feature(changes)}.")
    return [" ".join(sentences)] if sentences else []


def _largest_first(rows: Sequence[ChangeRow], verdict: Verdict) -> list[ChangeRow]:
    """List the changes that have a verdict, with the largest first."""
    chosen = [row for row in rows if row["verdict"] == verdict]
    return sorted(chosen, key=lambda row: -abs(row["value"] or 0))


def _feature(changes: Sequence[str]) -> str:
    """List the first few of some changes, and count the rest."""
    listed = ", ".join(changes[:MAX_FEATURED])
    if len(changes) > MAX_FEATURED:
        listed += f" and {len(changes) - MAX_FEATURED:,} more"
    return listed
