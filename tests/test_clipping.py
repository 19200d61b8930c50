"""The areas and overlaps of quadrilaterals, beside Shapely's, the DOTA kit's and exact arithmetic."""

import json
import shutil

import numpy as np
import pytest
import shapely
from support import ROOT, optional, python

from detmap._base.wrappers import clipping
from detmap.data.boxes import paired_iou, to_corners
from detmap.data.geometry import RotatedBoxes

N_SHAPES = 400
EXTENT = 20  # about how far a shape reaches from the origin


def rectangles(rng):
    centres = rng.uniform(-5, 5, (N_SHAPES, 2))
    sizes = rng.uniform(1, EXTENT, (N_SHAPES, 2))
    angles = rng.uniform(0, 360, N_SHAPES)
    return to_corners(np.column_stack([centres, sizes, angles]), "cxcywha-degrees-cw")


def convex(rng):
    angles = np.sort(rng.uniform(0, 2 * np.pi, (N_SHAPES, 4)))
    radii = rng.uniform(1, EXTENT, (N_SHAPES, 1, 2))
    return np.dstack([np.cos(angles), np.sin(angles)]) * radii


def concave(rng):
    triangles = rng.uniform(-EXTENT, EXTENT, (N_SHAPES, 3, 2))
    weights = rng.dirichlet([1, 1, 1], (N_SHAPES, 1))
    return np.hstack([triangles, weights @ triangles])


def crossed(rng):
    return convex(rng)[:, [0, 2, 1, 3]]


def triangles(rng):
    return convex(rng)[:, [0, 1, 1, 2]]


def on_a_coarse_grid(rng):
    """Make shapes of every kind, with many repeated corners, flat shapes, spikes and sides in common."""
    return rng.integers(-2, 3, (N_SHAPES, 4, 2)) * 5.0


KINDS = [rectangles, convex, concave, crossed, triangles, on_a_coarse_grid]


def relisted(rng, corners):
    """List each shape's corners from any one of them, either way round."""
    starts = rng.integers(0, 4, (len(corners), 1))
    directions = rng.choice([1, -1], (len(corners), 1))
    order = (starts + directions * np.arange(4)) % 4
    return np.take_along_axis(corners, order[:, :, None], axis=1)


def polygons(corners):
    return shapely.make_valid(shapely.polygons(corners))


def intersect(first, second):
    rows = np.arange(len(first), dtype=np.int32)
    return clipping.intersect(first, second, first_rows=rows, second_rows=rows)


def iou(first, second):
    rows = np.arange(len(first), dtype=np.int32)
    return RotatedBoxes(corners=first).overlap(RotatedBoxes(corners=second), rows=rows, other_rows=rows)


@pytest.mark.parametrize("second_kind", KINDS)
@pytest.mark.parametrize("first_kind", KINDS)
@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (0, 2.0**-30), (0, 2.0**40), (30_000, 1), (-1e9, 1)])
def test_areas_are_those_of_shapely(first_kind, second_kind, offset, scale):
    rng = np.random.default_rng(0)
    first = relisted(rng, first_kind(rng)) * scale + offset
    second = relisted(rng, second_kind(rng)) * scale + offset
    # The corners of what is shared are rounded like any other coordinates, by both.
    tolerance = 20 * np.spacing(abs(offset) + EXTENT * scale) * EXTENT * scale

    areas = intersect(first, second)
    # Older releases of Shapely lose digits on tiny shapes. Scaling by a power of two is exact.
    expected = shapely.area(shapely.intersection(polygons(first / scale), polygons(second / scale))) * scale**2
    assert np.count_nonzero(expected) > N_SHAPES / 5
    np.testing.assert_allclose(areas.shared, expected, rtol=0, atol=tolerance)
    np.testing.assert_allclose(areas.first, shapely.area(polygons(first)), rtol=0, atol=tolerance)
    np.testing.assert_array_equal(areas.first, clipping.measure(first))
    np.testing.assert_array_equal(areas.second, clipping.measure(second))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [0, 4000.1, 1e9])
def test_a_shape_overlaps_itself_by_exactly_one(kind, offset):
    corners = kind(np.random.default_rng(1)) + offset
    has_area = shapely.area(polygons(corners)) > 0
    np.testing.assert_array_equal(iou(corners, corners), has_area)


@pytest.mark.parametrize("kind", [rectangles, convex, concave])
def test_the_overlap_is_one_however_the_corners_are_listed(kind):
    rng = np.random.default_rng(2)
    corners = kind(rng) + 4000.1
    np.testing.assert_array_equal(iou(relisted(rng, corners), relisted(rng, corners)), 1)


@pytest.mark.parametrize("noise", [1e-15, 1e-13, 1e-11])
def test_shapes_that_differ_by_rounding_overlap_by_nearly_one(noise):
    rng = np.random.default_rng(3)
    corners = rectangles(rng)
    overlap = iou(corners, relisted(rng, corners + rng.normal(0, noise, corners.shape)))
    assert overlap.min() > 1 - 1e-9
    assert overlap.max() <= 1


@pytest.mark.parametrize("kept", [[0, 1], [1]], ids=["along a side", "in a corner"])
def test_shapes_that_touch_share_nothing(kept):
    rng = np.random.default_rng(4)
    corners = convex(rng)
    mirrored = 2 * corners[:, kept].mean(axis=1, keepdims=True) - corners  # half a turn around where they touch
    assert intersect(corners, relisted(rng, mirrored)).shared.max() < 1e-12


def upright(rng, step):
    """Make xyxy boxes on a grid so coarse that many overlaps are exactly a half, or another round share."""
    top_left = rng.integers(0, 3, (5 * N_SHAPES, 2)) + 1000
    return np.hstack([top_left, top_left + rng.integers(1, 7, top_left.shape)]) * step


@pytest.mark.parametrize("step", [1.0, 7.0, 0.1, 1 / 3])
def test_upright_boxes_overlap_to_the_last_bit_as_boxes_do(step):
    rng = np.random.default_rng(5)
    first = upright(rng, step)
    second = upright(rng, step)
    overlap = iou(relisted(rng, to_corners(first, "xyxy")), relisted(rng, to_corners(second, "xyxy")))
    np.testing.assert_array_equal(overlap, paired_iou(first, second))


def test_upright_boxes_pass_the_threshold_as_in_the_dota_kit():
    kit = optional("dotadevkit.polyiou.polyiou")
    rng = np.random.default_rng(6)
    first = to_corners(upright(rng, 3.0), "xyxy")
    second = to_corners(upright(rng, 3.0), "xyxy")
    pairs = zip(first.reshape(-1, 8).tolist(), second.reshape(-1, 8).tolist())
    expected = np.array([kit.iou_poly(kit.VectorDouble(one), kit.VectorDouble(other)) for one, other in pairs])

    overlap = iou(first, second)
    np.testing.assert_allclose(overlap, expected, rtol=0, atol=1e-8)
    decided = np.abs(expected - 0.5) > 1e-8  # the kit rounds an exact half to either side
    np.testing.assert_array_equal(overlap[decided] > 0.5, expected[decided] > 0.5)
    assert set(overlap[~decided]) == {0.5}


def test_turned_boxes_with_whole_corners_give_exact_shares():
    # Both boxes lie along (3, 4) and are as wide. The shorter one starts with the longer, and so lies within it.
    along = np.array([3.0, 4.0])
    across = np.array([-4.0, 3.0])
    longer = np.array([[0 * along, 20 * along, 20 * along + across, across]]) + 1234
    for length in range(1, 20):
        shorter = np.array([[0 * along, length * along, length * along + across, across]]) + 1234
        assert iou(longer, shorter) == iou(shorter, longer) == length / 20


def test_a_region_covers_all_of_a_shape_within_it():
    shapes = RotatedBoxes(corners=np.concatenate([kind(np.random.default_rng(7)) for kind in (convex, crossed)]))
    region = RotatedBoxes(corners=np.array([[[0.0, -99], [99, 0], [0, 99], [-99, 0]]]))
    rows = np.arange(shapes.n_rows, dtype=np.int32)
    covered = region.overlap(shapes, rows=np.zeros_like(rows), other_rows=rows, over_other=np.ones(len(rows), bool))
    np.testing.assert_array_equal(covered, 1)


INTERSECT_UNCOMPILED = """
import sys
sys.modules["cython"] = None
import numpy as np
from detmap._base.wrappers import clipping
first, second = np.load("corners.npy")
rows = np.arange(len(first), dtype=np.int32)
print(clipping.kernel.COMPILED, clipping.intersect(first, second, first_rows=rows, second_rows=rows).shared.tolist())
"""


def test_uncompiled_gives_the_same_bits(tmp_path):
    shutil.copytree(ROOT / "detmap", tmp_path / "detmap", ignore=shutil.ignore_patterns("*.so", "*.pyd", "*.c"))
    rng = np.random.default_rng(8)
    first = np.concatenate([kind(rng) for kind in KINDS])
    second = rng.permutation(first)
    np.save(tmp_path / "corners.npy", [first, second])
    compiled, shared = python(INTERSECT_UNCOMPILED, cwd=tmp_path).stdout.split(maxsplit=1)
    assert compiled == "False"
    assert json.loads(shared) == intersect(first, second).shared.tolist()


SCORE_ROTATED_BOXES = """
import sys, detmap
truth = detmap.GroundTruth([1], [1], [[0, 0, 10, 0, 10, 10, 0, 10]], "corners")
detections = detmap.Detections([1], [1], [[0, 0, 10, 0, 10, 9, 0, 9]], [0.9], "corners")
print(round(detmap.evaluate(truth, detections, protocol="dota").metrics["mAP"], 9), "shapely" in sys.modules)
"""


def test_scoring_rotated_boxes_does_not_load_shapely():
    assert python(SCORE_ROTATED_BOXES).stdout == "1.0 False\n"
