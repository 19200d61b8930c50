"""What the kernels make of masks and keypoints, pair by pair, beside pycocotools and plain arithmetic."""

import numpy as np
import pytest
from pycocotools import mask as codec

import detmap
from detmap._base.wrappers.masks import survey
from detmap._base.wrappers.points import oks
from detmap.data.geometry import Candidates, MaskGeometry, Masks, OverlapRules

WIDTH = 90
HEIGHT = 70
N_MASKS = 40
FLOORS = [0, 0.1, 0.5, 0.75]


def letters(counts):
    """Have pycocotools compress some counts, which it does not check."""
    return codec.frPyObjects({"size": [HEIGHT, WIDTH], "counts": counts}, HEIGHT, WIDTH)["counts"].decode()


def survey_one(text, width=WIDTH, height=HEIGHT):
    return survey(Masks.from_caller([{"size": [height, width], "counts": text}]))


@pytest.mark.parametrize(("width", "height"), [(1, 1), (1, 40), (40, 1), (7, 5), (300, 200)])
@pytest.mark.parametrize("density", [0, 0.001, 0.05, 0.5, 0.999, 1])
def test_an_rle_has_the_area_and_the_box_of_its_pixels(width, height, density):
    pixels = np.random.default_rng(0).random((height, width, N_MASKS)) < density
    encoded = codec.encode(np.asfortranarray(pixels, np.uint8))
    surveyed = survey(Masks.from_caller(encoded))
    boxes = codec.toBbox(encoded)
    boxes[:, 2:] += boxes[:, :2]
    assert not surveyed.corrupt.any()
    assert surveyed.areas.tolist() == pixels.sum(axis=(0, 1)).tolist()
    assert surveyed.boxes.tolist() == boxes.tolist()


def test_runs_without_pixels_do_not_start_a_box():
    # The only run with pixels starts after 3 columns and 4 rows.
    counts = [5, 0, 3 * HEIGHT - 5, 0, 4, 6]
    surveyed = survey_one(letters([*counts, WIDTH * HEIGHT - sum(counts)]))
    assert surveyed.areas.tolist() == [6]
    assert surveyed.boxes.tolist() == [[3, 4, 4, 10]]


def test_the_largest_mask_is_measured():
    rle = codec.frPyObjects({"size": [20_000, 25_000], "counts": [499_999_990, 10]}, 20_000, 25_000)
    surveyed = survey_one(rle["counts"].decode(), width=25_000, height=20_000)
    assert surveyed.boxes.tolist() == [[24_999, 19_990, 25_000, 20_000]]


SOUND = letters([100, 20, 50, 22, 48, 21, WIDTH * HEIGHT - 261])


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("", id="empty"),
        pytest.param(SOUND[:-1], id="cut within a number"),
        pytest.param(SOUND[:3], id="cut after a number"),
        pytest.param(SOUND + "0", id="one run more"),
        pytest.param(SOUND[:2] + "~" + SOUND[3:], id="a letter above the alphabet"),
        pytest.param(SOUND[:2] + "/" + SOUND[3:], id="a letter below it"),
        pytest.param(letters([WIDTH * HEIGHT + 1]) + "O", id="a negative run that makes up for a gap"),
        pytest.param(letters([1, WIDTH * HEIGHT]) + "O", id="a negative gap that makes up for a run"),
        pytest.param("0" + "oooooo?" * 100_000, id="counts that would overflow"),
    ],
)
def test_a_corrupt_rle_is_found(text):
    assert not survey_one(SOUND).corrupt.any()
    assert survey_one(text).corrupt.all()


def blobs(rng):
    """Make masks of one or two polygons each, which lie close enough for overlaps of every size."""
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])

    def blob():
        radii = rng.uniform(0.5, 1, (len(circle), 1)) * rng.uniform(2, 45)
        return (rng.normal([45, 35], 4) + radii * circle).round(1).ravel().tolist()

    return [[blob() for _ in range(rng.integers(1, 3))] for _ in range(N_MASKS)]


def encode(masks):
    return [codec.merge(codec.frPyObjects(polygons, HEIGHT, WIDTH)) for polygons in masks]


def measured(masks):
    """Put masks in one image. With stated areas, polygons are not drawn until they are compared."""
    ones = [1] * len(masks)
    truth = detmap.GroundTruth(ones, ones, masks=masks, areas=ones, images={1: (WIDTH, HEIGHT)})
    return MaskGeometry(OverlapRules()).measure(truth._loaded.rows)


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("edges_at_once", [0, 500, 200_000])
@pytest.mark.parametrize("spell_detections", [list, encode])
@pytest.mark.parametrize("spell_objects", [list, encode])
def test_every_mask_overlap_that_reaches_the_floor_is_that_of_pycocotools(
    spell_objects, spell_detections, edges_at_once, floor, monkeypatch
):
    monkeypatch.setattr("detmap._base.wrappers.masks.EDGES_AT_ONCE", edges_at_once)
    rng = np.random.default_rng(1)
    objects = blobs(rng)
    detections = blobs(rng)
    crowds = rng.random(N_MASKS) < 0.2
    detection_rows, object_rows = np.indices((N_MASKS, N_MASKS), np.int32).reshape(2, -1)
    candidates = Candidates(
        object=object_rows,
        detection=detection_rows,
        over_detection=crowds[object_rows],
        box_overlap=np.ones(len(object_rows)),
    )
    truth = measured(spell_objects(objects))
    detected = measured(spell_detections(detections))
    overlap = MaskGeometry(OverlapRules()).overlap(truth, detected, candidates, floor)

    expected = codec.iou(encode(detections), encode(objects), crowds).ravel()
    reaches = expected >= floor
    assert reaches.sum() > N_MASKS
    assert overlap[reaches].tolist() == expected[reaches].tolist()
    assert (overlap[~reaches] < floor).all()


@pytest.mark.parametrize("floor", FLOORS)
def test_every_similarity_that_reaches_the_floor_follows_its_formula(floor):
    rng = np.random.default_rng(2)
    n_pairs = 500
    truth = np.dstack([rng.uniform(0, 100, (n_pairs, 3, 2)), rng.integers(0, 3, (n_pairs, 3))])
    truth[:, 0, 2] = 2
    detected = truth[:, :, :2] + rng.normal(size=(n_pairs, 3, 2)) * rng.uniform(0, 20, (n_pairs, 1, 1))
    scales = rng.uniform(500, 5000, n_pairs)
    variances = np.array([0.003, 0.01, 0.04])
    rows = np.arange(n_pairs, dtype=np.int32)
    similarity = oks(
        objects=rows,
        detections=rows,
        truth_keypoints=truth,
        detection_keypoints=detected,
        truth_boxes=np.zeros((n_pairs, 4)),
        scales=scales,
        variances=variances,
        floor=floor,
    )

    squared_distances = np.square(detected - truth[:, :, :2]).sum(axis=2)
    expected = np.exp(-squared_distances / (2 * scales[:, None] * variances)).mean(axis=1, where=truth[:, :, 2] > 0)
    reaches = expected >= floor
    assert reaches.sum() > n_pairs / 10
    np.testing.assert_allclose(similarity[reaches], expected[reaches], rtol=0, atol=1e-14)
    assert (similarity[~reaches] < floor).all()
