"""Join the page's data with what it is made from: one model or a comparison, and for a report the pictures."""

from pathlib import Path

from jinja2.utils import htmlsafe_json_dumps

from detmap.analysis import Analysis
from detmap.comparison.study import Study
from detmap.settings.options import AnalysisOptions
from detmap.viewer.data import PageData, ViewerData
from detmap.viewer.labels import lacking_suffixes
from detmap.viewer.packing import pack
from detmap.viewer.pictures import Pictures
from detmap.viewer.thumbnails import make_thumbnails

REPORT_BYTES = 9_800_000  # so that a report stays under 10 MB with the keys of its data, which are not counted
SLOT = "<!-- source -->"  # no user's text can spell it, since "<" is always escaped


def of_evaluation(analysis: Analysis) -> ViewerData:
    """Return the data of one model."""
    name = Path(analysis.evaluation.aligned.detections.source.name).name
    return ViewerData({name: analysis}, analysis.slicings)


def of_comparison(study: Study) -> ViewerData:
    """Return the data of the models that came with their detections: the baseline, and then the best first."""
    by_rank = sorted(study.runs, key=lambda name: -(study.runs[name].metrics["mAP"] or 0))
    names = sorted(by_rank, key=lambda name: name != study.baseline)
    analyses = {name: Analysis(study.runs[name], AnalysisOptions()) for name in names}
    return ViewerData(analyses, study.slicings, has_baseline=study.baseline in study.runs and len(names) > 1)


def embed(html: str, viewer_data: ViewerData, folder: str | None, *, is_served: bool) -> str:
    """Put the data in a page's `SLOT`. Pictures come from `folder`, or else from the data set's own."""
    room = REPORT_BYTES - len(html.encode(errors="backslashreplace"))
    data = _page_data(viewer_data, folder, room, is_served=is_served)
    return html.replace(SLOT, str(htmlsafe_json_dumps(data, separators=(",", ":"))))


def _page_data(viewer_data: ViewerData, folder: str | None, max_bytes: int, *, is_served: bool) -> PageData:
    """Return what a page carries, which for a report is about `max_bytes` at most."""
    pictures = Pictures(viewer_data.images, folder)
    if is_served:
        data = viewer_data.for_server()
        data["frames"] = {str(image): size for image, size in pictures.unstated_sizes().items()}
    else:
        report = viewer_data.for_report(pictures.has_file, max_bytes)
        data = report.data
        for image, thumbnail in zip(report.held, make_thumbnails(pictures, report.held, report.picture_bytes)):
            if thumbnail is not None:
                data["pictures"][str(image)] = thumbnail.url
                if pictures.stated_size(image) is None:
                    data["frames"][str(image)] = list(thumbnail.original_size)
    data["pictureFiles"] = pack({"hasFile": pictures.has_file.astype("uint8"), "suffixes": lacking_suffixes(pictures)})
    data["pictureProblem"] = pictures.problem
    return data
