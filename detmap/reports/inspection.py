"""Put what one input holds into words and tables."""

from collections.abc import Iterator
from pathlib import PurePath

from detmap._phrasing import for_the_caller
from detmap.data.geometry import GEOMETRIES
from detmap.errors import count, quote
from detmap.metrics.schema import Finding, Health, InspectionResult, Place
from detmap.reports.layout import Block, Heading, Table, figure
from detmap.reports.sections import describe_data, figure_cells, notice_blocks

MAX_CLASSES_LISTED = 100  # COCO's 80 classes are listed whole
MAX_PLACES_LISTED = 3  # of each finding: enough to see a pattern, and all findings still fit on a screen or two


def blocks(report: InspectionResult) -> list[Block]:
    """Return the report of one input."""
    parts: list[Block] = [
        Heading(text=f"{report['path']}: {report['role']}, read as {report['read_as']}"),
        _describe_counts(report),
        " ".join(_facts(report)),
    ]
    parts += _class_blocks(report)
    health = report["health"]
    said_by_findings = {finding["message"] for finding in health["findings"]}
    messages = [notice["message"] for notice in report["notices"]]
    parts += notice_blocks([message for message in messages if message not in said_by_findings])
    for finding in health["findings"]:
        parts += _finding_blocks(finding, health["max_places"])
    if not report["notices"]:
        parts.append(Heading(text="Nothing looks wrong."))
    parts += _coverage_blocks(health)
    return parts


def _finding_blocks(finding: Finding, max_places: int) -> Iterator[Block]:
    """Say what a finding is, and where its first few cases stand."""
    yield Heading(text=f"{finding['code']}: {finding['message']}")
    for place in finding["places"][:MAX_PLACES_LISTED]:
        line = f"- {_describe_place(place)}: {place['detail']}"
        if place["others"]:
            other, *more = place["others"]
            line += f"; see {_describe_other(other, place)}"
            if more:
                line += f" and {len(more):,} more"
        yield line
    n_unlisted = finding["count"] - MAX_PLACES_LISTED
    if n_unlisted > 0:
        held = "all" if finding["count"] <= max_places else f"the first {max_places:,}"
        yield for_the_caller(f"- and {n_unlisted:,} more (--json has {held})")


def _describe_place(place: Place) -> str:
    """Name a file, the record or line in it, and the image unless the file is named after it."""
    words = place["file"]
    if place["record"] is not None:
        words += f": {place['record']} {place['number']}"
    if PurePath(place["file"]).stem != PurePath(place["image"]).stem:
        words += f" (image {quote(place['image'])})"
    return words


def _describe_other(other: Place, first: Place) -> str:
    """Name a second place, without the file and the image if those are the first one's."""
    if other["file"] == first["file"] and other["record"] is not None:
        return f"{other['record']} {other['number']}"
    return _describe_place(other)


def _coverage_blocks(health: Health) -> Iterator[Block]:
    """Say which pictures and splits were looked at, and which checks could not run."""
    if health["pictures"] or len(health["splits"]) > 1:
        yield Heading(text="Pictures")
    if health["pictures"]:
        yield f"Read from {health['pictures']}."
    if len(health["splits"]) > 1:
        yield f"Compared across the splits {', '.join(health['splits'])}."
    if health["not_checked"]:
        yield Heading(text="Not checked")
    for checks in health["not_checked"]:
        codes = ", ".join(checks["codes"]) or "other splits"
        yield f"- {codes}: {checks['reason']}"


def _describe_counts(report: InspectionResult) -> str:
    """Say how many images, rows and classes there are."""
    counts = report["counts"]
    if report["role"] == "ground truth":
        return describe_data(counts)
    images = count(counts["images"], "image")
    detections = count(counts["detections"], "detection")
    classes = count(counts["classes"], "class")
    return f"{images}, {detections}, {classes}"


def _facts(report: InspectionResult) -> Iterator[str]:
    """Say what is known of the shapes, the empty images and the scores."""
    if report["boxes"]:
        yield f"Boxes are {report['boxes']}."
    if report["also_holds"]:
        yield f"It also holds {GEOMETRIES[report['also_holds']].noun}."
    if report["empty_images"]:
        yield f"{count(report['empty_images'], 'image')} with none."
    if "scores" in report:
        scores = report["scores"]
        yield f"Scores run from {scores['min']:.3g} to {scores['max']:.3g}, with median {scores['median']:.3g}."


def _class_blocks(report: InspectionResult) -> Iterator[Block]:
    """Count the rows by class and size, with the total and then the most frequent class first."""
    classes = [row for row in report["per_class"] if row["count"]]
    classes.sort(key=lambda row: -row["count"])
    sizes = list(report["sizes"])

    total = sum(row["count"] for row in classes)
    rows = [["(all)", figure(total), *figure_cells(report["sizes"], sizes)]]
    for row in classes[:MAX_CLASSES_LISTED]:
        rows.append([row["name"], figure(row["count"]), *figure_cells(row, sizes)])

    title = "Classes"
    if len(classes) > MAX_CLASSES_LISTED:
        title += for_the_caller(f": the {MAX_CLASSES_LISTED} most frequent of {len(classes):,} (--json has all)")
    yield Heading(text=title)
    yield Table(header=["class", "count", *sizes], rows=rows)
