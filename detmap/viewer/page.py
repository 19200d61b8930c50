"""Write the HTML report: one file, with its data, styles, script and thumbnails inside."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NotRequired, TypedDict

import jinja2

from detmap._base.output import writing
from detmap._base.records import Record
from detmap._phrasing import for_the_caller
from detmap.analysis import Analysis
from detmap.comparison.study import Study
from detmap.metrics.documents import by_name
from detmap.metrics.schema import CalibrationBin, ClassChange, ComparisonResult, ModelRow, Summary
from detmap.metrics.unscored import FIGURES
from detmap.reports import agreement, comparison, explanation, layout
from detmap.reports.findings import findings
from detmap.reports.layout import Block, figure
from detmap.reports.sections import RATE_COLUMNS, describe_data, headline_metrics
from detmap.reports.slices import slice_blocks
from detmap.viewer import assets, charts, gallery, source
from detmap.viewer.data import PageData, ViewerData

TEMPLATES = Path(__file__).with_name("templates")

# As many as look balanced in the page's header and panels.
MAX_MODELS_IN_TITLE = 4
MAX_MODEL_TILES = 6
MAX_PANEL_ROWS = 10
MAX_CLASSES_WITH_THRESHOLDS = 12


class Figures(TypedDict):
    """What the script reads. Only a comparison has `changes`, and only one model's report the other optional keys."""

    table: charts.ClassTable
    cards: list[gallery.Card]
    curves: NotRequired[charts.ClassCurves]
    errors: NotRequired[list[charts.ErrorBar]]
    reliability: NotRequired[list[CalibrationBin]]
    changes: NotRequired[list[charts.ChangeChart]]


class Page(Record, frozen=True, kw_only=True):
    """What the template shows beside the result's signature, gates and notices.

    Attributes:
        title: the name of the model, or of the models.
        size_of_data: a line that counts the images, objects and classes.
        tiles: the name and the value of each large figure at the top.
        findings: the sentences under them.
        panels: sections of the text report, as HTML.
        figures: for the script.
    """

    title: str
    size_of_data: str
    tiles: list[tuple[str, str]]
    findings: list[str]
    panels: list[str]
    figures: Figures


def write_evaluation(analysis: Analysis, result: Summary, path: str | os.PathLike[str], images: str | None) -> None:
    """Write one model's report. `result` must hold the analysis, and `images` is the folder of the pictures."""
    html = render_evaluation(analysis, result, images)
    with writing(path) as file:
        file.write(html)


def write_comparison(study: Study, result: ComparisonResult, path: str | os.PathLike[str], images: str | None) -> None:
    """Write the report of a comparison. `images` is the folder of the pictures."""
    html = render_comparison(study, result, images)
    with writing(path) as file:
        file.write(html)


def render_evaluation(
    analysis: Analysis, result: Summary, images: str | None, *, served: ViewerData | None = None
) -> str:
    """Return one model's page. With the data that is `served`, it asks its server for pictures and details."""
    if result["protocol"]["no_scores"]:
        page = _page_without_scores(analysis, result, images)
    else:
        page = _evaluation_page(analysis, result, images)
    data = source.page_data(served or source.of_evaluation(analysis), images, is_served=served is not None)
    return _render(page, result, data)


def render_comparison(
    study: Study, result: ComparisonResult, images: str | None, *, served: ViewerData | None = None
) -> str:
    """Return the page of a comparison. With the data that is `served`, it asks its server for pictures and details."""
    data = source.page_data(served or source.of_comparison(study), images, is_served=served is not None)
    return _render(_comparison_page(study, result, images), result, data)


def _evaluation_page(analysis: Analysis, result: Summary, images: str | None) -> Page:
    """Lay out one model's report."""
    metrics = by_name(result["metrics"])
    point = by_name(result["operating_point"])
    tiles = [(name, figure(metrics[name])) for name in headline_metrics(result["protocol"], metrics)]
    tiles += [(name, figure(point[name])) for name in RATE_COLUMNS]
    sections = [
        agreement.original_blocks(result),
        explanation.operating_error_blocks(result),
        explanation.threshold_blocks(result, max_classes=MAX_CLASSES_WITH_THRESHOLDS),
        explanation.confusion_blocks(result, max_rows=MAX_PANEL_ROWS),
        slice_blocks(result),
        explanation.mistake_blocks(result, max_rows=MAX_PANEL_ROWS),
    ]
    figures = Figures(
        table=charts.class_table(result),
        cards=gallery.worst_cards(analysis, images),
        curves=charts.class_curves(analysis.evaluation),
        errors=charts.error_bars(result),
        reliability=[row for row in result["calibration"]["bins"] if row["count"]],
    )
    return Page(
        title=Path(analysis.evaluation.aligned.detections.source.name).name,
        size_of_data=describe_data(result["counts"], result["counts"]["detections"]),
        tiles=tiles,
        findings=findings(result),
        panels=_panels(sections),
        figures=figures,
    )


def _page_without_scores(analysis: Analysis, result: Summary, images: str | None) -> Page:
    """Lay out the parts of one model's report that need no ranking."""
    point = by_name(result["operating_point"])
    sections = [explanation.operating_error_blocks(result), agreement.matrix_blocks(result), slice_blocks(result)]
    table = charts.class_table(result, columns=("objects", *agreement.UNSCORED_COLUMNS))
    return Page(
        title=Path(analysis.evaluation.aligned.detections.source.name).name,
        size_of_data=describe_data(result["counts"], result["counts"]["detections"]),
        tiles=[(name, figure(point[name])) for name in FIGURES],
        findings=[agreement.NO_SCORES],
        panels=_panels(sections),
        figures=Figures(table=table, cards=gallery.worst_cards(analysis, images)),
    )


def _comparison_page(study: Study, result: ComparisonResult, images: str | None) -> Page:
    """Lay out the report of a comparison."""
    models = result["models"]
    title = " vs ".join(model["name"] for model in models[:MAX_MODELS_IN_TITLE])
    if len(models) > MAX_MODELS_IN_TITLE:
        title += " ..."
    cards = []
    if result["baseline"] in study.runs:  # a saved result has no detections to draw
        cards = gallery.changed_cards(study.runs, result["baseline"], images)
    return Page(
        title=title,
        size_of_data=describe_data(result["counts"]),
        tiles=[(f"mAP of {model['name']}", figure(model["metrics"]["mAP"])) for model in models[:MAX_MODEL_TILES]],
        findings=_comparison_findings(comparison.rivals(result)[0], result["baseline"]),
        panels=_panels([comparison.ranking_blocks(result)]),
        figures=Figures(table=charts.class_change_table(result), cards=cards, changes=charts.change_charts(result)),
    )


def _comparison_findings(model: ModelRow, baseline: str) -> list[str]:
    """Say how a model compares with the baseline: overall, in the classes that moved most, and object by object."""
    sentences = [f"{comparison.verdict_sentence(model, baseline)}."]
    moved = sorted(comparison.moved_classes(model), key=_change_in_ap)
    if moved:
        extremes = []
        if _change_in_ap(moved[0]) < 0:
            extremes.append(f"The largest drop in AP is {_describe_change(moved[0])}.")
        if _change_in_ap(moved[-1]) > 0:
            extremes.append(f"The largest gain in AP is {_describe_change(moved[-1])}.")
        sentences.append(" ".join(extremes))
    if "where" in model:
        sentences.append(comparison.objects_sentence(model))
    return sentences


def _change_in_ap(row: ClassChange) -> float:
    """Return how far a class's AP moved, or 0 if that is undefined."""
    return row["change"]["value"] or 0


def _describe_change(row: ClassChange) -> str:
    """Return words such as ``star: -0.120, worse``."""
    return f"{row['name']}: {_change_in_ap(row):+.3f}, {row['change']['verdict']}"


def _panels(sections: Iterable[Iterable[Block]]) -> list[str]:
    """Write each section that is not empty as HTML."""
    panels = []
    for section in sections:
        blocks = list(section)
        if blocks:
            panels.append(layout.to_html(blocks))
    return panels


def _render(page: Page, result: Summary | ComparisonResult, data: PageData) -> str:
    """Fill the template. `data` is the JSON that ``source.js`` reads."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["score_text"] = layout.score_text
    environment.filters["for_the_caller"] = for_the_caller
    return environment.get_template("page.html").render(
        page=page,
        result=result,
        source=data,
        is_served=data["isServed"],
        comparing="changes" in page.figures,
        style=assets.style_sheet(),
        import_map=assets.import_map(),
    )
