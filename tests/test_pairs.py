"""The search for pairs: it finds what comparing everything with everything finds, and with far less work."""

import numpy as np
import pytest

import detmap
from detmap._base import kernels
from detmap._base.grouping import group, sort_within
from detmap._base.wrappers import pairs as search

N_BOXES = 20_000
MOST_LOOKS = 1000  # for each detection: a few bins of 256 objects, where the image has 20,000


def stacked(steps):
    """Boxes as wide as the image, one above the other."""
    return np.column_stack([0 * steps, 10 * steps, 0 * steps + 1000, 0 * steps + 10])


def ragged(steps):
    """Lines of text, in shares of the page, whose ends differ by far more than a line is high."""
    indent = np.random.default_rng(0).uniform(0, 0.05, len(steps))
    return np.column_stack([indent, steps / len(steps), 1 - indent, 0 * steps + 1 / len(steps)])


def side_by_side(steps):
    """Boxes as high as the image, one beside the other."""
    return stacked(steps)[:, [1, 0, 3, 2]]


def slanted(steps):
    """Wide boxes, each below the last and a little to its right."""
    return stacked(steps) + np.outer(steps, [0.01, 0, 0, 0])


def grid(steps):
    """Squares in a few long columns."""
    row, column = np.divmod(steps, 5)
    return np.column_stack([10 * column, 10 * row, 0 * steps + 10, 0 * steps + 10])


def lattice(steps):
    """The rows and the columns of a table, which all cross."""
    half = steps[: len(steps) // 2]
    rows = np.column_stack([0 * half, half, 0 * half + len(half), 0 * half + 1])
    return np.vstack([rows, rows[:, [1, 0, 3, 2]]])


def with_outliers(steps):
    """A stack with one box around everything, and one far away."""
    return np.vstack([stacked(steps[2:]), [-1e9, -1e9, 1e10, 1e10], [1e14, 1e14, 5, 5]])


LAYOUTS = [stacked, ragged, side_by_side, slanted, grid, lattice, with_outliers]


def in_one_image(boxes, labels=0):
    label = np.zeros(len(boxes), np.int32) + np.int32(labels)
    return search.Boxes(image=np.zeros_like(label), label=label, boxes=np.array(boxes, float, order="C"), is_xywh=True)


def find_pairs(detections, truth, *, floor, traits=None, n_classes=1, extra_pixel=False):
    by_image = group(truth.image, 1)
    sort_within(by_image, truth.boxes[:, 0].copy(), falling=False)
    return search.find_pairs(
        rows=np.arange(len(detections.image), dtype=np.int32),
        detections=detections,
        truth=truth,
        truth_by_image=by_image,
        traits=np.zeros(len(truth.image), np.uint8) if traits is None else traits,
        n_classes=n_classes,
        extra_pixel=extra_pixel,
        floor=floor,
        limit=10**7,
    )


@pytest.fixture
def looks(monkeypatch):
    """Collects how many bins and objects each search looks at."""
    counts = []
    kernel = search.kernel.find_pairs

    def counting(**arguments):
        n_pairs, n_looks = kernel(**arguments)
        counts.append(n_looks)
        return n_pairs, n_looks

    monkeypatch.setattr(search.kernel, "find_pairs", counting)
    return counts


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_detection_is_compared_with_few_of_many_objects(layout, looks):
    steps = np.random.default_rng(0).permutation(N_BOXES)
    side = in_one_image(layout(np.sort(steps))[steps])
    detections, objects, _ = find_pairs(side, side, floor=0.5)
    assert detections.tolist() == objects.tolist() == list(range(N_BOXES))
    assert N_BOXES <= sum(looks) < MOST_LOOKS * N_BOXES


def test_small_detections_are_not_compared_with_the_large_objects_around_them(looks):
    rng = np.random.default_rng(0)
    large = rng.uniform([0, 0, 900, 900], [50, 50, 950, 950], (N_BOXES, 4))
    small = rng.uniform([100, 100, 5, 5], [800, 800, 50, 50], (N_BOXES, 4))
    detections, _, _ = find_pairs(in_one_image(small), in_one_image(large), floor=0.5)
    assert not len(detections)
    assert sum(looks) < MOST_LOOKS * N_BOXES


def test_a_stack_is_scored_with_no_cap(looks):
    boxes = stacked(np.arange(N_BOXES))
    zeros = np.zeros(N_BOXES, int)
    truth = detmap.GroundTruth(image_ids=zeros, labels=zeros, boxes=boxes, box_format="xywh")
    every_other = detmap.Detections(
        image_ids=zeros[::2],
        labels=zeros[::2],
        boxes=boxes[::2],
        scores=np.linspace(0.01, 1, N_BOXES // 2),
        box_format="xywh",
    )
    assert detmap.evaluate(truth, every_other, protocol="voc12").metrics["mAP"] == pytest.approx(0.5, abs=1e-12)
    assert sum(looks) < MOST_LOOKS * N_BOXES


@pytest.mark.parametrize("floor", [0, 1e-300, 0.1, 0.5, 1])
@pytest.mark.parametrize("extra_pixel", [False, True])
def test_the_pairs_are_those_of_comparing_all_with_all(floor, extra_pixel):
    rng = np.random.default_rng(1)
    # Whole numbers put many overlaps just on a floor. Some boxes are empty, and 300 are one box.
    object_boxes = rng.integers(0, [60, 60, 12, 12], (2500, 4))
    object_boxes[:300] = [20, 20, 6, 6]
    detection_boxes = np.vstack([object_boxes[290:400], rng.integers(-2, [60, 60, 14, 14], (300, 4))])
    truth = in_one_image(object_boxes, labels=np.arange(2500) // 1800)
    detections = in_one_image(detection_boxes, labels=rng.integers(0, 3, len(detection_boxes)))
    traits = rng.choice([0, kernels.OVER_DETECTION, kernels.ANY_CLASS], 2500, p=[0.8, 0.002, 0.198]).astype(np.uint8)
    traits[:300] = 0

    first = detection_boxes[:, None]
    second = object_boxes[None]
    far_edges = np.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = (far_edges - np.maximum(first[..., :2], second[..., :2]) + extra_pixel).clip(min=0).prod(axis=2)
    first_area = (first[..., 2:] + extra_pixel).prod(axis=2)
    union = first_area + (second[..., 2:] + extra_pixel).prod(axis=2) - shared
    overlap = shared / np.where(traits == kernels.OVER_DETECTION, first_area, union).clip(min=1)
    may_pair = (detections.label[:, None] == truth.label) | (traits == kernels.ANY_CLASS)
    expected_detections, expected_objects = np.nonzero(may_pair & (overlap >= floor))

    found_detections, found_objects, found_overlaps = find_pairs(
        detections, truth, floor=floor, traits=traits, n_classes=3, extra_pixel=extra_pixel
    )
    order = np.lexsort((found_objects, found_detections))
    np.testing.assert_array_equal(found_detections, expected_detections)
    np.testing.assert_array_equal(found_objects[order], expected_objects)
    np.testing.assert_array_equal(found_overlaps[order], overlap[expected_detections, expected_objects])
