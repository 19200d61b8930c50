"""Check the health of labels: each fault is a finding with a code, a count and its places.

`boxes`, `duplicates` and `outlines` look at the rows alone, `pictures` holds them against the pictures, and `splits`
compares the pictures of a data set's splits. docs/inspect.md lists the codes and the thresholds.
"""

from collections.abc import Iterable

from detmap._base.arrays import Bools
from detmap.data import Rows
from detmap.data.geometry import Masks, RotatedBoxes
from detmap.diagnosis.health.boxes import extreme_shapes, outside_images
from detmap.diagnosis.health.duplicates import duplicates
from detmap.diagnosis.health.findings import MAX_PLACES, Outcome, skipped
from detmap.errors import InputError
from detmap.metrics.schema import Health

CHECKS_OF_BOXES = (
    "empty-boxes",
    "tiny-boxes",
    "sliver-boxes",
    "boxes-outside-images",
    "duplicate-rows",
    "near-duplicates",
    "conflicting-classes",
)
CHECKS_OF_PICTURES = ("labels-without-pictures", "unreadable-pictures", "sizes-differ")


def check_boxes(rows: Rows, in_shares: Bools) -> list[Outcome]:
    """Check rows that all have a box: in pixels, or where `in_shares` says so as shares of their image."""
    return [*extreme_shapes(rows, in_shares), *outside_images(rows, in_shares), *duplicates(rows)]


def check_outlines(outlined: Rows | InputError) -> list[Outcome]:
    """Check the polygons or rotated boxes of some rows, if they have any, or say why they could not be read."""
    if isinstance(outlined, InputError):
        return skipped(["crossed-outlines"], f"The outlines cannot be read: {outlined}")
    if outlined.shapes_of(Masks) is None and outlined.shapes_of(RotatedBoxes) is None:
        return []
    from detmap.diagnosis.health.outlines import crossed_outlines  # it imports shapely

    return crossed_outlines(outlined)


def summarise(outcomes: Iterable[Outcome], folder: str | None, splits: Iterable[str]) -> Health:
    """Sort the outcomes of the checks into the JSON result's form."""
    health = Health(findings=[], not_checked=[], max_places=MAX_PLACES, pictures=folder, splits=list(splits))
    for outcome in outcomes:
        if "reason" in outcome:
            health["not_checked"].append(outcome)
        else:
            health["findings"].append(outcome)
    return health
