"""Report what one input holds, and what looks wrong in it."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Bools, Floats
from detmap._base.version import JSON_FORMAT
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.boxes import is_normalized
from detmap.data.geometry import RotatedBoxes, geometry_held
from detmap.diagnosis import caveats, health
from detmap.diagnosis.health import pictures, splits
from detmap.diagnosis.health.findings import Outcome, skipped
from detmap.engine.align import units
from detmap.engine.align.aligned import without_placeholder_areas
from detmap.engine.align.box_fit import check_box_formats
from detmap.engine.align.box_formats import UnclearBoxFormat, infer_box_format
from detmap.engine.align.classes import class_counts, merge_spellings
from detmap.engine.align.image_sizes import with_measured_sizes
from detmap.engine.align.label_files import without_strays
from detmap.errors import InputError, Notice
from detmap.metrics.documents import notice_rows
from detmap.metrics.evaluation import count_truth
from detmap.metrics.schema import ClassCounts, Counts, Finding, InspectionResult, ScoreRange, SizeCounts
from detmap.settings.options import JoinOptions
from detmap.settings.protocols import COCO_RANGES

# Reading gives notices with these codes, of which the findings say the same and more.
_SUPERSEDED = ("labels-without-pictures", "sizes-differ")

_NO_SIZES = SizeCounts(small=None, medium=None, large=None)


def inspect(rows: Rows, outlined: Rows | InputError | None, stated_folder: str | None) -> InspectionResult:
    """Report what the rows were read as, their counts by class and size, and what looks wrong in them.

    Args:
        outlined: the same input with the polygons or rotated boxes that `rows` lack, or why they could not be read.
        stated_folder: the folder of the pictures, if the user named one.
    """
    is_truth = isinstance(rows, TruthRows)
    folder = pictures.find_folder(rows, look_around=is_truth and stated_folder is None)
    rows, outcomes = _with_pictures(rows, folder, stated_folder)
    rows, box_format = _with_box_format(rows)
    misfits = check_box_formats([rows], refuse=False)
    sized = box_format is not None and not _are_in_shares(rows).any()

    if isinstance(outlined, TruthRows):
        outlined = without_strays(outlined, [], JoinOptions())
    if box_format is None:
        outcomes += skipped(health.CHECKS_OF_BOXES, "The layout of the boxes is unknown.")
    elif len(rows):
        outcomes += _check_boxes(rows, outlined)
    by_split = {}
    if is_truth:
        outcomes += health.check_outlines(rows if outlined is None else outlined)
        by_split = splits.pictures_by_split(rows.source, folder)
        outcomes += splits.shared_pictures(by_split)
        outcomes += splits.unread_splits(rows.source, by_split)
    label_health = health.summarise(outcomes, folder, by_split)

    rows = _measured(rows)
    notices = _notices(rows, misfits, label_health["findings"])
    sizes, per_class = _count_by_size(rows, sized=sized)
    rows_by_image = np.bincount(rows.image, minlength=len(rows.images.keys))
    report = InspectionResult(
        format=JSON_FORMAT,
        path=rows.source.name,
        read_as=rows.source.traits.name,
        role="ground truth" if isinstance(rows, TruthRows) else "detections",
        boxes=box_format,
        also_holds=rows.source.also_holds,
        counts=_counts(rows),
        empty_images=int(np.count_nonzero(rows_by_image == 0)),
        sizes=sizes,
        per_class=per_class,
        notices=notice_rows(notices),
        health=label_health,
    )
    if isinstance(rows, DetectionRows) and len(rows):
        report["scores"] = _score_range(rows.scores)
    return report


def _with_pictures(rows: Rows, folder: str | None, stated_folder: str | None) -> tuple[Rows, list[Outcome]]:
    """Leave out stray label files, give the images their sizes, and check the labels against the pictures."""
    outcomes: list[Outcome] = []
    if isinstance(rows, TruthRows):
        if folder is None:
            outcomes += skipped(health.CHECKS_OF_PICTURES, _why_no_pictures(stated_folder))
        else:
            outcomes += pictures.missing_pictures(rows.replace(images=rows.images.replace(folder=folder)))
        rows = without_strays(rows, [], JoinOptions())

    rows = units.as_normalized(rows.replace(images=rows.images.replace(folder=folder)))
    measured = None
    if folder is not None:
        measured, unreadable = pictures.measure_pictures(rows.images)
        outcomes += unreadable + pictures.contradicted_sizes(rows, measured)
    rows, _ = with_measured_sizes(rows, rows, measured=measured)
    return rows, outcomes


def _why_no_pictures(stated_folder: str | None) -> str:
    """Say why the labels cannot be held against their pictures."""
    if stated_folder is None:
        return "No pictures were found. Name their folder with --images."
    return f"No picture in {stated_folder} has the name of an image in the labels. Correct --images."


def _are_in_shares(rows: Rows) -> Bools:
    """Tell which rows cannot be brought to pixels, for want of their image's size."""
    return np.asarray(np.isnan(rows.images.sizes[rows.image, 0]) & is_normalized(rows.box_format))


def _check_boxes(rows: Rows, outlined: Rows | InputError | None) -> list[Outcome]:
    """Check the rotated boxes of labels that have them, or else the boxes as given, or else those around the shapes."""
    if isinstance(outlined, Rows) and outlined.shapes_of(RotatedBoxes) is not None:
        rows = units.as_normalized(outlined.with_images(rows.images))
    lacks_boxes = np.isnan(rows.boxes).any()
    boxed = _measured(rows) if lacks_boxes else units.in_known_pixels(rows)
    return health.check_boxes(boxed, _are_in_shares(rows))


def _with_box_format(rows: Rows) -> tuple[Rows, str | None]:
    """Settle the box format and the spellings of classes. Also return the box format, if it can be told."""
    box_format = None
    try:
        rows = infer_box_format(rows)
        box_format = rows.box_format
    except UnclearBoxFormat as error:
        rows = rows.with_notices(Notice("layout-unknown", str(error)))
    return merge_spellings(rows), box_format


def _measured(rows: Rows) -> Rows:
    """Bring the rows to pixels where sizes are known, and give each shape its box and its area."""
    geometry = geometry_held(rows)
    rows = units.in_known_pixels(rows)
    if isinstance(rows, TruthRows):
        rows = without_placeholder_areas(rows, geometry)
    return geometry.measure(rows)


def _counts(rows: Rows) -> Counts:
    """Count images, objects, detections and the classes that have any."""
    counts = Counts(images=len(rows.images.keys), objects=0, ignored=0, detections=0, classes=0)
    if isinstance(rows, TruthRows):
        truth_counts = count_truth(rows, rows.flags != 0)
        counts["objects"] = truth_counts["objects"]
        counts["ignored"] = truth_counts["ignored"]
        counts["classes"] = truth_counts["classes"]
    else:
        counts["detections"] = len(rows)
        counts["classes"] = int(np.count_nonzero(class_counts(rows)))
    return counts


def _count_by_size(rows: Rows, *, sized: bool) -> tuple[SizeCounts, list[ClassCounts]]:
    """Count the rows in each of COCO's area ranges, in all and for each class. Unless `sized`, no size is known."""
    areas = rows.area_of()
    n_classes = len(rows.classes.keys)
    by_range = {}
    for area_range in COCO_RANGES[1:]:
        is_inside = (areas >= area_range.low) & (areas < area_range.high)
        by_range[area_range.name] = np.bincount(rows.label[is_inside], minlength=n_classes)

    def sizes_of(labels: int | slice) -> SizeCounts:
        """Sum the counts of one class or of several."""
        if not sized:
            return _NO_SIZES.copy()
        return SizeCounts(
            small=int(by_range["small"][labels].sum()),
            medium=int(by_range["medium"][labels].sum()),
            large=int(by_range["large"][labels].sum()),
        )

    per_class: list[ClassCounts] = []
    for label, (name, n_rows) in enumerate(zip(rows.classes.titles(), class_counts(rows).tolist())):
        per_class.append({"name": name, "count": n_rows, **sizes_of(label)})
    return sizes_of(slice(None)), per_class


def _score_range(scores: Floats) -> ScoreRange:
    """Return the lowest, the median and the highest score."""
    return ScoreRange(min=float(scores.min()), median=float(np.median(scores)), max=float(scores.max()))


def _notices(rows: Rows, misfits: Sequence[Notice], findings: Sequence[Finding]) -> list[Notice]:
    """List what reading assumed, then a notice for each finding, and then what the rows as a whole show."""
    superseded = {finding["code"] for finding in findings}.intersection(_SUPERSEDED)
    notices = [notice for notice in rows.source.notices if notice.code not in superseded]
    notices += misfits
    notices += [Notice(finding["code"], finding["message"]) for finding in findings]
    if not len(rows):
        notices.append(Notice("no-rows", f"{rows.source.name}: it holds no objects or detections."))
    elif isinstance(rows, DetectionRows) and (filtered := caveats.filter_notice(rows.scores)):
        notices.append(filtered)
    return notices
