"""Find rows that repeat another exactly, and objects that were labelled twice."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.grouping import group, sort_within
from detmap._base.wrappers import pairs as search
from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.geometry import RotatedBoxes
from detmap.diagnosis.caveats import find_repeats
from detmap.diagnosis.health.boxes import are_single_objects
from detmap.diagnosis.health.findings import Outcome, finding, place_of_row, skipped, with_detail
from detmap.engine.pairs import Pairs, boxes_of
from detmap.errors import count
from detmap.metrics.schema import FindingPlace

SAME_CLASS_IOU = 0.9  # two boxes around one object reach it, and neighbours in a crowd hardly ever do
TWO_CLASSES_IOU = 0.95  # higher, as one thing often fills the box of another: a pizza its plate, a rider a bicycle
UPRIGHT_IOU = 0.5  # the upright boxes around two rotated near-duplicates overlap by far more
SPARE_PAIRS = 5_000_000  # beyond each box with itself: only thousands of boxes on one spot give more

_SAME_CLASS = "near-duplicates"
_TWO_CLASSES = "conflicting-classes"


def duplicates(rows: Rows) -> list[Outcome]:
    """Find exact duplicates, and among objects near ones too. Detections overlap each other as a matter of course."""
    repeats, originals = _exact_repeats(rows)
    original_of = dict(zip(repeats.tolist(), originals.tolist()))
    class_titles = rows.classes.titles()

    def locate(row: int) -> FindingPlace:
        """Give a repeat's place, with that of the row that it repeats."""
        original = place_of_row(rows, original_of[row])
        return with_detail(place_of_row(rows, row), class_titles[rows.label[row]], [original])

    outcomes = finding("duplicate-rows", f"Exact duplicates: {count(len(repeats), 'row')}.", repeats, locate)
    if isinstance(rows, TruthRows):
        is_compared = are_single_objects(rows)
        is_compared[repeats] = False
        outcomes += _near_duplicates(rows.take(np.flatnonzero(is_compared)))
    return outcomes


def _exact_repeats(rows: Rows) -> tuple[Ints, Ints]:
    """Return the rows that equal an earlier one, and for each the first of its kind."""
    more_columns: list[Floats | Ints] = [rows.label]
    if isinstance(rows, DetectionRows):
        more_columns.append(rows.scores)
    repeats, originals = find_repeats(rows, np.arange(len(rows)), more_columns)
    is_same = np.ones(len(repeats), np.bool_)
    for shapes in rows.shapes:  # two rotated boxes that form an X have one upright box
        is_same &= shapes.take(repeats).checksums() == shapes.take(originals).checksums()
    return repeats[is_same], originals[is_same]


def _near_duplicates(truth: TruthRows) -> list[Outcome]:
    """Find the objects that nearly coincide with an earlier one, of their own class and of another."""
    pairs = _close_pairs(truth)
    if pairs is None:
        reason = f"Boxes lie on each other in over {SPARE_PAIRS:,} pairs. Check that each is on its own image."
        return skipped([_SAME_CLASS, _TWO_CLASSES], reason)

    of_one_class = truth.label[pairs.detection] == truth.label[pairs.object]
    same_class = pairs.take(np.flatnonzero(of_one_class))
    outcomes = _report(truth, same_class, _SAME_CLASS, f"of the same class (IoU {SAME_CLASS_IOU} or more)")
    if truth.source.has_ancestor_copies or truth.image_labels is not None:
        return outcomes + skipped([_TWO_CLASSES], "In a federated data set, one object may have several classes.")
    two_classes = pairs.take(np.flatnonzero(~of_one_class & (pairs.overlap >= TWO_CLASSES_IOU)))
    return outcomes + _report(truth, two_classes, _TWO_CLASSES, f"of another class (IoU {TWO_CLASSES_IOU} or more)")


def _close_pairs(truth: TruthRows) -> Pairs | None:
    """Pair each object, as `detection`, with the earlier ones that it nearly covers. None if there are too many."""
    rotated = truth.shapes_of(RotatedBoxes)
    by_image = group(truth.image, len(truth.images.keys))
    sort_within(by_image, np.ascontiguousarray(truth.boxes[:, 0]), falling=False)
    found = search.find_pairs(
        rows=by_image.rows,
        detections=boxes_of(truth),
        truth=boxes_of(truth),
        truth_by_image=by_image,
        traits=np.zeros(len(truth), np.uint8),
        n_classes=0,
        extra_pixel=False,
        floor=SAME_CLASS_IOU if rotated is None else UPRIGHT_IOU,
        limit=len(truth) + SPARE_PAIRS,
    )
    if found is None:
        return None
    later, earlier, overlap = found
    pairs = Pairs(detection=later, object=earlier, overlap=overlap).take(np.flatnonzero(earlier < later))
    if rotated is None:
        return pairs
    overlap = rotated.overlap(rotated, rows=pairs.object, other_rows=pairs.detection)
    return pairs.replace(overlap=overlap).take(np.flatnonzero(overlap >= SAME_CLASS_IOU))


def _report(truth: TruthRows, pairs: Pairs, code: str, partner: str) -> list[Outcome]:
    """Make a finding that counts each later object once, beside the earlier one that it overlaps most."""
    closest_first = pairs.take(np.argsort(-pairs.overlap, kind="stable"))
    _, first_of_each = np.unique(closest_first.detection, return_index=True)
    class_titles = truth.classes.titles()

    def locate(pair: int) -> FindingPlace:
        """Give the places of both objects, with their classes and their overlap."""
        later = int(closest_first.detection[pair])
        earlier = int(closest_first.object[pair])
        classes = " and ".join(dict.fromkeys(class_titles[truth.label[row]] for row in (later, earlier)))
        detail = f"{classes}, IoU {closest_first.overlap[pair]:.2f}"
        return with_detail(place_of_row(truth, later), detail, [place_of_row(truth, earlier)])

    return finding(code, f"{count(len(first_of_each), 'box')} on top of one {partner}.", first_of_each, locate)
