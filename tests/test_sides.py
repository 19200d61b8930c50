"""What `GroundTruth` and `Detections` give back, and that nothing can change them."""

import copy
import doctest
import pickle

import numpy as np
import pytest
from support import SAMPLES, save

import detmap
from detmap import Detections, GroundTruth, InputError, sides

BOXES = [[0, 0, 10, 10], [20, 20, 40, 50], [5, 5, 8, 9]]
SCORES = [0.5, 0.9, 0.1]
SQUARE = [[2, 2, 12, 2, 12, 12, 2, 12]]


def both_sides(image_ids, labels):
    return GroundTruth(image_ids, labels, BOXES), Detections(image_ids, labels, BOXES, SCORES)


def with_types(values):
    return [(type(value), value) for value in values]


def full_truth():
    return GroundTruth(
        ["b", "a", "b"],
        [1, 0, 1],
        BOXES,
        "xywh",
        [100, 600, 12],
        [0, 1, 0],
        {"a": (64, 48), "b": (32, 24), "c": (8, 6)},
        difficult=[True, False, False],
        keypoints=np.ones((3, 2, 3)),
        names=["cat", "dog", "owl"],
    )


@pytest.mark.parametrize(
    "ids",
    [
        [3, 1, 3],
        ["3", "1", "3"],
        [1, "1", 1.0],
        [3.0, 1.0, 3.0],
        ["dog", 7, "007"],
        [2**70, 2**70 + 1, 1.0],
        ("b", "a", "b"),
    ],
)
def test_listed_ids_come_back_with_their_values_and_types(ids):
    for side in both_sides(ids, ids):
        assert with_types(side.image_ids.tolist()) == with_types(ids)
        assert with_types(side.labels.tolist()) == with_types(ids)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint64, np.float32, str, bytes, object])
def test_arrays_of_ids_come_back_in_their_dtype(dtype):
    ids = np.array([3, 1, 3]).astype(dtype)
    for side in both_sides(ids, ids):
        np.testing.assert_array_equal(side.image_ids, ids, strict=True)
        np.testing.assert_array_equal(side.labels, ids, strict=True)


def test_tensors_come_back_as_arrays():
    torch = pytest.importorskip("torch")
    ids = torch.tensor([3, 1, 3], dtype=torch.int32)
    detections = Detections(ids, ids, torch.tensor(BOXES), torch.tensor(SCORES, requires_grad=True))
    np.testing.assert_array_equal(detections.labels, ids.numpy(), strict=True)
    assert detections.boxes.tolist() == BOXES


def test_integer_ids_come_back_beside_a_list_of_images_with_names():
    truth = GroundTruth(np.array([3, 1, 3]), [0, 0, 0], BOXES, images=["cover", "3", 1])
    assert truth.image_ids.tolist() == [3, 1, 3]
    assert truth.images.keys == [1, 3, "cover"]


@pytest.mark.parametrize("image_ids", [[4, 5, 6], ["x", "y", "z"]])
def test_rows_of_padding_are_missing_from_every_column(image_ids):
    detections = Detections(image_ids, ["2", "-1", "3"], [BOXES[0], [0, 0, 0, 0], BOXES[2]], SCORES)
    assert len(detections) == 2
    assert detections.image_ids.tolist() == [image_ids[0], image_ids[2]]
    assert detections.labels.tolist() == ["2", "3"]
    assert detections.scores.tolist() == [0.5, 0.1]


def test_the_columns_of_a_ground_truth():
    truth = full_truth()
    assert truth.boxes.tolist() == BOXES
    assert truth.box_format == "xywh"
    assert truth.areas.tolist() == [100, 600, 12]
    assert truth.crowd.tolist() == [False, True, False]
    assert truth.difficult.tolist() == [True, False, False]
    assert truth.keypoints.shape == (3, 2, 3)
    assert truth.names == truth.classes.names == {0: "cat", 1: "dog", 2: "owl"}
    assert truth.classes.keys == [0, 1, 2]
    assert truth.images.keys == ["a", "b", "c"]
    assert truth.images.sizes.tolist() == [[64, 48], [32, 24], [8, 6]]
    assert repr(truth) == "<GroundTruth from ground truth: 3 rows, 3 images, 3 classes>"


def test_columns_that_were_not_given():
    truth = GroundTruth([1], [1], [BOXES[0]])
    assert truth.box_format == "xyxy"
    assert truth.crowd.tolist() == truth.difficult.tolist() == [False]
    assert [truth.areas, truth.masks, truth.keypoints, truth.names] == [None] * 4


def test_a_side_without_rows():
    detections = Detections([], [], [], [], "corners")
    assert len(detections) == len(detections.image_ids) == len(detections.labels) == 0
    assert detections.boxes.shape == (0, 8)


def test_rotated_boxes_come_back_as_corners():
    detections = Detections([1], [1], [[10, 20, 4, 2, 90]], [1], "cxcywha-degrees-cw")
    assert detections.box_format == "corners"
    assert detections.boxes.tolist() == [[11, 18, 11, 22, 9, 22, 9, 18]]


def test_masks_come_back_as_coco_writes_them():
    dense = np.ones((2, 3), np.bool_)
    truth = GroundTruth([1, 2], [1, 1], masks=[SQUARE, dense])
    assert truth.masks == [SQUARE, {"size": [2, 3], "counts": "06"}]
    assert np.isnan(truth.boxes).all()


def test_a_file_gives_its_own_ids_in_its_own_order(tmp_path):
    document = {
        "images": [{"id": 9, "file_name": "b.jpg"}, {"id": 4, "file_name": "a.jpg"}],
        "categories": [{"id": 7, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"id": 1, "image_id": 9, "category_id": 7, "bbox": BOXES[0], "iscrowd": 1},
            {"id": 2, "image_id": 4, "category_id": 2, "bbox": BOXES[1]},
        ],
    }
    truth = detmap.read_ground_truth(save(tmp_path / "truth.json", document))
    np.testing.assert_array_equal(truth.image_ids, np.array([9, 4], np.int64), strict=True)
    assert truth.labels.tolist() == [7, 2]
    assert truth.names == {7: "cat", 2: "dog"}
    assert truth.images.names == ["a.jpg", "b.jpg"]
    assert truth.boxes.tolist() == BOXES[:2]
    assert truth.box_format == "xywh"
    assert truth.crowd.tolist() == [True, False]


def test_files_without_ids_give_their_names(tmp_path):
    save(tmp_path / "street.txt", "cat 0.9 10 10 50 50\ndog 0.8 20 20 60 60")
    detections = detmap.read_detections(tmp_path, detections_format="text", detections_boxes="xyxy")
    assert detections.image_ids.tolist() == ["street", "street"]
    assert detections.labels.tolist() == ["cat", "dog"]
    assert detections.scores.tolist() == [0.9, 0.8]


def test_a_side_built_from_the_columns_of_another_scores_alike():
    truth = detmap.read_ground_truth(SAMPLES / "truth.json")
    read = detmap.read_detections(SAMPLES / "model_a.json")
    built = Detections(read.image_ids, read.labels, read.boxes, read.scores, read.box_format)
    assert detmap.evaluate(truth, built).metrics == detmap.evaluate(truth, read).metrics


@pytest.mark.parametrize("dtype", [np.int64, str])
def test_the_callers_arrays_are_copied(dtype):
    ids = np.array([3, 1, 3]).astype(dtype)
    boxes = np.array(BOXES, np.float64)
    detections = Detections(ids, ids, boxes, SCORES)
    expected = ids.tolist()
    ids[:] = 0
    boxes[:] = 0
    assert detections.image_ids.tolist() == detections.labels.tolist() == expected
    assert detections.boxes.tolist() == BOXES


@pytest.mark.parametrize("column", ["image_ids", "labels", "boxes", "areas", "crowd", "difficult", "keypoints"])
def test_a_column_can_be_neither_written_nor_replaced(column):
    truth = full_truth()
    with pytest.raises(ValueError, match="read-only"):
        getattr(truth, column)[0] = 0
    with pytest.raises(AttributeError, match="frozen"):
        setattr(truth, column, None)
    with pytest.raises(AttributeError, match="frozen"):
        delattr(truth, column)


def test_changing_what_was_given_back_changes_no_score():
    truth = GroundTruth([1], [0], [BOXES[0]], names=["cat"])
    truth.images.keys.clear()
    truth.classes.keys.clear()
    truth.names.clear()
    result = detmap.evaluate(truth, Detections([1], [0], [BOXES[0]], [0.9]))
    assert result.per_class[0]["name"] == "cat"
    assert result.metrics["mAP"] == pytest.approx(1)


def test_only_the_users_columns_are_shown():
    shared = {"image_ids", "labels", "boxes", "box_format", "masks", "keypoints", "names", "images", "classes"}
    shared.add("to_table")
    truth, detections = both_sides([1, 2, 3], [1, 1, 1])
    assert {name for name in dir(truth) if not name.startswith("_")} == shared | {
        "areas",
        "attributes",
        "crowd",
        "difficult",
    }
    assert {name for name in dir(detections) if not name.startswith("_")} == shared | {"scores"}


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda side: pickle.loads(pickle.dumps(side))])
def test_a_copy_is_the_same_and_as_frozen(duplicate):
    truth = full_truth()
    assert truth.images.keys == ["a", "b", "c"]
    twin = duplicate(truth)
    assert repr(twin) == repr(truth)
    assert twin.image_ids.tolist() == ["b", "a", "b"]
    assert twin.labels.tolist() == [1, 0, 1]
    assert not twin.boxes.flags.writeable
    assert not twin.images.sizes.flags.writeable


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"labels": [1, 1]}, "2 labels for 1 image_ids"),
        ({"labels": [[1], [1, 2]]}, "labels must be a flat list"),
        ({"labels": [1.5]}, "1.5 is no id"),
        ({"boxes": None}, "give boxes, masks or keypoints"),
        ({"boxes": [[0, 0, 1, 1, 45]]}, "For rotated boxes, state box_format"),
        ({"masks": [SQUARE, SQUARE]}, "2 masks for 1 image_ids"),
        ({"masks": ["square"]}, "mask 1: a mask must be"),
        ({"keypoints": np.ones((2, 1, 3))}, "2 keypoints for 1 image_ids"),
        ({"scores": None}, "the scores are missing"),
    ],
)
def test_faulty_columns_are_named(columns, message):
    sound = {"image_ids": [1], "labels": [1], "boxes": [BOXES[0]], "scores": [0.9]}
    with pytest.raises(InputError, match=message):
        Detections(**(sound | columns))


def test_the_examples_in_the_docstrings():
    outcome = doctest.testmod(sides)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_repr_counts_one_in_the_singular():
    detections = detmap.Detections([1], ["cat"], [[0, 0, 9, 9]], [0.5])
    assert repr(detections) == "<Detections from detections: 1 row, 1 image, 1 class>"
