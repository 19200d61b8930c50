"""Find boxes of an extreme shape, and boxes outside their image. All rows are in pixels where that is possible."""

import numpy as np

from detmap._base.arrays import Bools, Floats
from detmap.data import Rows, TruthRows
from detmap.data.boxes import extents, to_xyxy
from detmap.data.geometry import RotatedBoxes
from detmap.data.rows import CROWD, REGION
from detmap.diagnosis.health.findings import Outcome, finding, place_of_row, skipped, with_detail
from detmap.errors import count
from detmap.metrics.schema import FindingPlace

TINY_SIDE = 3  # in pixels, of the longer side: a click without a drag leaves such a box, and nobody can tell its class
SLIVER_RATIO = 50  # of the longer side to the shorter: skis, poles and bats stay below it
USUAL_EMPTY_SHARE = 0.1  # of detections: clipping to the image flattens the few that lay in its padding

# Labelling tools round, so a box is outside its image only if it passes an edge by both of these together.
SLACK_OF_IMAGE = 0.02
SLACK_IN_PIXELS = 1

_GIVE_SIZES = "Name the folder that holds just their pictures with --images."


def are_single_objects(truth: TruthRows) -> Bools:
    """Tell which rows stand for one object. A crowd or a region may have any shape, and may cover others."""
    return np.asarray(truth.flags & (CROWD | REGION) == 0)


def extreme_shapes(rows: Rows, in_shares: Bools) -> list[Outcome]:
    """Find inverted and empty boxes, and among objects also tiny ones and slivers.

    Args:
        in_shares: (N,) which rows are still shares of their image, whose size is unknown.
    """
    width, height = _sides(rows)

    def locate(row: int) -> FindingPlace:
        """Give a box's place, with its size."""
        unit = "of the image" if in_shares[row] else "pixels"
        return with_detail(place_of_row(rows, row), f"{width[row]:.4g} x {height[row]:.4g} {unit}")

    def report(code: str, is_faulty: Bools, fault: str) -> list[Outcome]:
        """Make the finding for the boxes with one fault."""
        faulty = np.flatnonzero(is_faulty)
        return finding(code, f"{count(len(faulty), 'box')} {fault}.", faulty, locate)

    outcomes = report("inverted-boxes", (width < 0) | (height < 0), "with a negative width or height")
    is_empty = width * height == 0
    if isinstance(rows, TruthRows) or is_empty.mean() > USUAL_EMPTY_SHARE:
        outcomes += report("empty-boxes", is_empty, "of zero size")
    if not isinstance(rows, TruthRows):
        return outcomes

    longer = np.maximum(width, height)
    shorter = np.minimum(width, height)
    judged = (shorter > 0) & ~in_shares & are_single_objects(rows)
    is_tiny = judged & (longer < TINY_SIDE)
    is_sliver = judged & ~is_tiny & (longer > SLIVER_RATIO * shorter)
    outcomes += report("tiny-boxes", is_tiny, f"under {TINY_SIDE} pixels both ways")
    outcomes += report("sliver-boxes", is_sliver, f"over {SLIVER_RATIO} times as long as wide")
    if in_shares.any():
        outcomes += skipped(["tiny-boxes", "sliver-boxes"], _unknown_sizes(rows, in_shares))
    return outcomes


def outside_images(rows: Rows, in_shares: Bools) -> list[Outcome]:
    """Find the boxes that reach outside their image.

    Many models do not clip their boxes, and a rotated box at an edge has a corner beyond it. So of those, only the
    centre must be inside.
    """
    corners = to_xyxy(rows.boxes, rows.box_format)
    sizes = np.where(in_shares[:, None], 1.0, rows.images.sizes[rows.image])
    slack = SLACK_OF_IMAGE * sizes + np.where(in_shares[:, None], 0, SLACK_IN_PIXELS)
    if isinstance(rows, TruthRows) and rows.shapes_of(RotatedBoxes) is None:
        starts = corners[:, :2]
        ends = corners[:, 2:]
        fault = "partly outside the image"
    else:
        starts = ends = (corners[:, :2] + corners[:, 2:]) / 2
        fault = "with the centre outside the image"
    faulty = np.flatnonzero(((starts < -slack) | (ends > sizes + slack)).any(axis=1))

    def locate(row: int) -> FindingPlace:
        """Give a box's place, with its corners and the size of its image."""
        left, top, right, bottom = corners[row]
        width, height = sizes[row]
        detail = f"from ({left:g}, {top:g}) to ({right:g}, {bottom:g}) in {width:g} x {height:g}"
        return with_detail(place_of_row(rows, row), detail)

    outcomes = finding("boxes-outside-images", f"{count(len(faulty), 'box')} {fault}.", faulty, locate)
    lacks_size = np.isnan(sizes[:, 0])
    if lacks_size.any() and isinstance(rows, TruthRows):  # detections seldom come with sizes
        outcomes += skipped(["boxes-outside-images"], _unknown_sizes(rows, lacks_size))
    return outcomes


def _sides(rows: Rows) -> tuple[Floats, Floats]:
    """Return (N,) the widths and heights. A rotated box has its longest edge, and the height that gives its area."""
    rotated = rows.shapes_of(RotatedBoxes)
    if rotated is None:
        return extents(rows.boxes, rows.box_format)
    edges = rotated.corners - np.roll(rotated.corners, 1, axis=1)
    longest = np.linalg.norm(edges, axis=2).max(axis=1)
    return longest, np.divide(rotated.areas(), longest, out=np.zeros(len(rows)), where=longest > 0)


def _unknown_sizes(rows: Rows, lacks_size: Bools) -> str:
    """Say how many images with boxes have no known size."""
    n_images = len(np.unique(rows.image[lacks_size]))
    return f"The size of {count(n_images, 'image')} is unknown. {_GIVE_SIZES}"
