"""Write the HTML report: one file, with its data, styles, script and thumbnails inside."""

import os
from pathlib import Path

import jinja2

from detmap._base.output import writing
from detmap._phrasing import for_the_caller
from detmap.analysis import Analysis
from detmap.comparison.study import Study
from detmap.metrics.schema import ClassChange, ComparisonResult, ModelRow, Summary
from detmap.reports import comparison
from detmap.reports.layout import figure
from detmap.reports.sections import describe_data, narrowing_lines
from detmap.viewer import assets, charts, gallery, source
from detmap.viewer.contents import Page, Tile, evaluation_page, text_panels
from detmap.viewer.data import ViewerData

TEMPLATES = Path(__file__).with_name("templates")

# As many as look balanced in the page's header.
MAX_MODELS_IN_TITLE = 4
MAX_MODEL_TILES = 6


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
    viewer_data = served or source.of_evaluation(analysis)
    page = evaluation_page(viewer_data.ledgers[0], result)
    page = page.replace(figures={**page.figures, "cards": gallery.worst_cards(analysis, images)})
    html = _render(page, result, is_served=served is not None)
    return source.embed(html, viewer_data, images, is_served=served is not None)


def render_comparison(
    study: Study, result: ComparisonResult, images: str | None, *, served: ViewerData | None = None
) -> str:
    """Return the page of a comparison. With the data that is `served`, it asks its server for pictures and details."""
    html = _render(_comparison_page(study, result, images), result, is_served=served is not None)
    return source.embed(html, served or source.of_comparison(study), images, is_served=served is not None)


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
        template="comparison.html",
        title=title,
        about_data=[describe_data(result["counts"]), *narrowing_lines(result["protocol"])],
        tiles=[
            Tile(name=f"mAP of {model['name']}", value=figure(model["metrics"]["mAP"]))
            for model in models[:MAX_MODEL_TILES]
        ],
        findings=_comparison_findings(comparison.rivals(result)[0], result["baseline"]),
        panels=text_panels([comparison.ranking_blocks(result)]),
        figures={"table": charts.class_change_table(result), "cards": cards, "changes": charts.change_charts(result)},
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


def _render(page: Page, result: Summary | ComparisonResult, *, is_served: bool) -> str:
    """Fill the template with all but the data of ``source.js``, which gets the room that this leaves."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["for_the_caller"] = for_the_caller
    return environment.get_template(page.template).render(
        page=page,
        result=result,
        source_slot=source.SLOT,
        is_served=is_served,
        comparing="changes" in page.figures,
        style=assets.style_sheet(),
        import_map=assets.import_map(),
    )
