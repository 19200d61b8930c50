"""Attributes of values in memory and of an Evaluator's targets, and those that `convert` writes."""

import pickle

import numpy as np
import pytest
from support import optional

import detmap

FOUND = [0, 0, 10, 10]
MISSED = [50, 50, 60, 60]
PADDING = [0, 0, 0, 0]
PREDICTION = {"boxes": [FOUND], "labels": [1], "scores": [0.9]}
DETECTIONS = detmap.Detections([1], [1], [FOUND], [0.9])
RULES = {"protocol": "voc12", "ignore": "occluded=true", "quiet": True}


# In each case, mAP is 1 if the missed object is ignored, 1/2 if none is, and 0 if the one that was found is.
@pytest.mark.parametrize(
    "extra",
    [
        {"occluded": np.array([False, True, False])},
        {"occluded": np.array([[0], [1], [0]])},
        {"attributes": {"occluded": [False, True, False]}},
        {"attributes": [None, {"occluded": True}, {}]},
    ],
)
def test_attributes_of_targets_stay_with_their_rows_when_padding_goes(extra):
    target = {"boxes": [PADDING, MISSED, FOUND], "labels": [-1, 1, 1], "img_shape": (99, 99), **extra}
    assert detmap.evaluate([target], [PREDICTION], **RULES).metrics["mAP"] == 1
    assert (
        detmap.evaluate(detmap.read_ground_truth([target | {"image_id": 1}]), DETECTIONS, **RULES).metrics["mAP"] == 1
    )


def test_columns_have_attributes():
    occluded = np.array([False, True, False])
    truth = detmap.GroundTruth([1, 1, 1], [-1, 1, 1], [PADDING, MISSED, FOUND], attributes={"occluded": occluded})
    occluded[:] = False
    assert truth.attributes == {"occluded": [True, False]}
    assert detmap.evaluate(truth, DETECTIONS, **RULES).metrics["mAP"] == 1
    with pytest.raises(detmap.InputError, match="attributes must have 1 values"):
        detmap.GroundTruth([1], [1], [FOUND], attributes={"occluded": [True, False]})


def test_supervision_has_them_in_its_data():
    supervision = optional("supervision")
    data = {"occluded": np.array([True, False])}
    target = supervision.Detections(np.array([MISSED, FOUND], float), class_id=np.array([1, 1]), data=data)
    assert detmap.evaluate([target], [PREDICTION], **RULES).metrics["mAP"] == 1


def test_a_list_of_the_wrong_length_is_refused_once_it_is_used():
    target = {"image_id": 7, "boxes": [MISSED, FOUND], "labels": [1, 1], "occluded": [True]}
    with pytest.raises(detmap.InputError, match="image 7 has 1 value of 'occluded' for 2 objects"):
        detmap.evaluate([target], [PREDICTION], **RULES)


def test_attributes_and_fields_survive_repeats_shards_and_pickles():
    one = {"image_id": 1, "boxes": [MISSED, FOUND], "labels": [1, 1], "occluded": [True, False], "light": "day"}
    two = {"image_id": 2, "boxes": [FOUND, MISSED], "labels": [1, 1], "occluded": [False, True], "light": "night"}
    three = {"image_id": 3, "boxes": [FOUND], "labels": [1]}
    first = detmap.Evaluator(**RULES)
    first.update([PREDICTION], [two])
    second = detmap.Evaluator(**RULES)
    second.update([PREDICTION] * 3, [two, three, one])
    first.merge(pickle.loads(pickle.dumps(second)))
    assert first.compute().metrics["mAP"] == 1
    assert first._collector.assemble().truth.images.fields().columns["light"].tolist() == ["day", "night", None]


def test_targets_keep_no_attributes_unless_an_option_needs_them():
    evaluator = detmap.Evaluator()
    evaluator.update([PREDICTION], [{"boxes": [FOUND], "labels": [1], "occluded": [True]}])
    assert evaluator._collector.assemble().truth.attributes is None


def described(attributes):
    """Make two objects with some attributes, in an image of known size."""
    images = [{"id": 1, "file_name": "1.jpg", "width": 100, "height": 100, "weather": "rain"}]
    return detmap.GroundTruth([1, 1], ["car", "car"], [FOUND, MISSED], images=images, attributes=attributes)


@pytest.mark.parametrize("name", ["out.json", "out.csv", "out.parquet", "out.xml", "voc"])
def test_convert_keeps_attributes(tmp_path, name):
    attributes = {
        "occluded": [1, 2],
        "truncated": [0.25, 1],
        "pose": ["Left", 'a <b> & "c", d'],
        "parked": [True, None],
        "tags": [["wet", "old"], None],
        "score": [3, 4],
        "frame": ["steel", "wood"],
        "angle": [30, 0],
    }
    detmap.convert(described(attributes), tmp_path / name, to="voc" if name == "voc" else None, quiet=True)
    back = detmap.read_ground_truth(tmp_path / name)
    assert {field: back.attributes[field] for field in attributes} == attributes
    assert len(back.images.keys) == 1


@pytest.mark.parametrize("to", ["coco", "csv", "cvat", "voc"])
def test_an_attribute_never_comes_to_flag_or_turn_its_object(tmp_path, to):
    path = tmp_path / {"coco": "out.json", "csv": "out.csv", "cvat": "out.xml", "voc": "voc"}[to]
    detmap.convert(described({"difficult": [True, False], "rotation": [45, 0]}), path, to=to, quiet=True)
    back = detmap.read_ground_truth(path)
    assert back.boxes[0].tolist() == FOUND
    assert not back.difficult.any()


def test_other_targets_say_that_they_lose_attributes(tmp_path):
    truth = described({"occluded": [1, 0], "truncated": [0, 0]})
    notices = detmap.convert(truth, tmp_path / "out", to="yolo", quiet=True).notices
    assert any("cannot hold its objects' attributes ('occluded')" in notice.message for notice in notices)


def test_a_table_has_the_attributes():
    assert described({"occluded": [True, False]}).to_table()["occluded"].to_pylist() == [True, False]


def test_coco_keeps_the_fields_of_images(tmp_path):
    detmap.convert(described(None), tmp_path / "out.json", quiet=True)
    assert '"weather":"rain"' in (tmp_path / "out.json").read_text()
