"""Write the HTML report: one file, with its data, styles, script and thumbnails inside."""

import os
from pathlib import Path

import jinja2

from detmap._base.output import writing
from detmap._phrasing import for_the_caller
from detmap.analysis import Analysis
from detmap.comparison.study import Study
from detmap.metrics.schema import ComparisonResult, Summary
from detmap.viewer import assets, source
from detmap.viewer.contents import Page, evaluation_page
from detmap.viewer.data import ViewerData
from detmap.viewer.versus import comparison_page

TEMPLATES = Path(__file__).with_name("templates")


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
    html = _render(page, result, is_served=served is not None)
    return source.embed(html, viewer_data, images, is_served=served is not None)


def render_comparison(
    study: Study, result: ComparisonResult, images: str | None, *, served: ViewerData | None = None
) -> str:
    """Return the page of a comparison. With the data that is `served`, it asks its server for pictures and details."""
    page = comparison_page(result)
    html = _render(page, result, is_served=served is not None)
    return source.embed(html, served or source.of_comparison(study), images, is_served=served is not None)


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
        comparing="rivals" in page.figures,
        style=assets.style_sheet(),
        import_map=assets.import_map(),
    )
