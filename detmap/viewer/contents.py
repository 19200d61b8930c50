"""What a page's template shows, and how one model's page is laid out."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from detmap._base.records import Record
from detmap.metrics.documents import by_name
from detmap.metrics.schema import CalibrationBin, LabelMistake, OperatingErrorKind, Summary
from detmap.metrics.unscored import FIGURES
from detmap.reports import agreement
from detmap.reports.findings import OPERATING_ERROR_MEANINGS, findings
from detmap.reports.layout import Block, figure, to_html
from detmap.reports.sections import RATE_COLUMNS, describe_data, headline_metrics, narrowing_lines, overlap_name
from detmap.viewer import charts
from detmap.viewer.ledger import Ledger
from detmap.viewer.slice_tables import SliceTable, slice_tables


class Tile(Record, frozen=True, kw_only=True):
    """A large figure at the top of the page, with its interval in words if it has one."""

    name: str
    value: str
    interval: str | None = None


class Page(Record, frozen=True, kw_only=True):
    """What the template shows beside the result's signature, gates and notices.

    Attributes:
        template: the file in ``templates/``.
        title: the name of the model, or of the models.
        about_data: lines that count the images, objects and classes, and say which are ignored.
        tiles: the large figures at the top.
        findings: the sentences under them.
        panels: sections of the text report, as HTML.
        figures: for ``figures.js``.
    """

    template: str
    title: str
    about_data: list[str]
    tiles: list[Tile]
    findings: list[str]
    panels: list[str]
    figures: Mapping[str, object]


class EvaluationFigures(TypedDict):
    """What the scripts read of one model beside its ledger. What needs a ranking is empty if there are no scores.

    Attributes:
        overlap: "IoU", or "OKS" for keypoints.
        operating_ap_name: such as "AP50", or None if AP is at that IoU alone.
        strict_iou: the IoU threshold of each class's second curve.
        classes: by label.
        meanings: of each kind of error at the threshold.
        goals: the thresholds to deploy for all classes together.
    """

    overlap: str
    operating_ap_name: str | None
    strict_iou: float
    classes: list[charts.ClassFigures]
    meanings: dict[OperatingErrorKind, str]
    slices: list[SliceTable]
    goals: list[charts.Goal]
    errors: list[charts.ErrorBar]
    reliability: list[CalibrationBin]
    mistakes: list[LabelMistake]


def evaluation_page(ledger: Ledger, result: Summary) -> Page:
    """Lay out one model's page. `result` must hold the analysis."""
    has_scores = not result["protocol"]["no_scores"]
    size_of_data = describe_data(result["counts"], result["counts"]["detections"])
    return Page(
        template="evaluation.html",
        title=Path(ledger.evaluation.aligned.detections.source.name).name,
        about_data=[size_of_data, *narrowing_lines(result["protocol"])],
        tiles=_tiles(result),
        findings=findings(result) if has_scores else [agreement.NO_SCORES],
        panels=text_panels([agreement.original_blocks(result)]),
        figures=_figures(ledger, result),
    )


def text_panels(sections: Iterable[Iterable[Block]]) -> list[str]:
    """Write each section that is not empty as HTML."""
    panels = []
    for section in sections:
        blocks = list(section)
        if blocks:
            panels.append(to_html(blocks))
    return panels


def _tiles(result: Summary) -> list[Tile]:
    """Return the headline's metrics and the operating point's rates."""
    point = by_name(result["operating_point"])
    if result["protocol"]["no_scores"]:
        return [Tile(name=name, value=figure(point[name]), interval=_interval(result, name)) for name in FIGURES]
    metrics = by_name(result["metrics"])
    tiles = [
        Tile(name=name, value=figure(metrics[name]), interval=_interval(result, name))
        for name in headline_metrics(result["protocol"], metrics)
    ]
    return tiles + [Tile(name=name, value=figure(point[name])) for name in RATE_COLUMNS]


def _interval(result: Summary, name: str) -> str | None:
    """Return words such as ``95%: 0.281 to 0.362``, if intervals were asked for."""
    if "intervals" not in result:
        return None
    interval = result["intervals"]["metrics"][name]
    return f"{result['intervals']['level']:.0%}: {figure(interval['low'])} to {figure(interval['high'])}"


def _figures(ledger: Ledger, result: Summary) -> EvaluationFigures:
    """Gather what the scripts need."""
    has_several_ious = len(result["protocol"]["iou"]) > 1
    figures = EvaluationFigures(
        overlap=overlap_name(result["protocol"]),
        operating_ap_name=charts.ap_name(result["operating_point"]["iou"]) if has_several_ious else None,
        strict_iou=charts.STRICT_IOU,
        classes=charts.class_figures(ledger.evaluation, result),
        meanings=OPERATING_ERROR_MEANINGS,
        slices=slice_tables(ledger, result),
        goals=[],
        errors=[],
        reliability=[],
        mistakes=[],
    )
    if not result["protocol"]["no_scores"]:
        figures["goals"] = charts.goals(result["thresholds"]["overall"], result["thresholds"])
        figures["errors"] = charts.error_bars(result)
        figures["reliability"] = [row for row in result["calibration"]["bins"] if row["count"]]
        figures["mistakes"] = result["label_mistakes"]
    return figures
