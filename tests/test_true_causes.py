"""Values in memory are taken wherever a path is, and an input that is refused is told its true cause."""

import json

import numpy as np
import pytest
from PIL import Image
from support import optional, save

import detmap
from detmap import InputError

TARGET = {"boxes": [[0, 0, 10, 10]], "labels": [1]}
FOUND = TARGET | {"scores": [0.9]}
TINY_SKELETON = {"image_id": 1, "category_id": 1, "score": 0.5, "keypoints": [0.25, 0.5, 1, 0.5, 0.75, 1]}


def test_no_detections_score_zero_beside_a_list_without_ids():
    assert detmap.evaluate([TARGET], [], quiet=True).metrics["mAP"] == 0
    detmap.compare([TARGET], {"none": [], "some": [FOUND]}, quiet=True)


@pytest.mark.parametrize(("truth", "cause"), [([], "is an empty list"), ([{"boxes": [], "labels": []}], "no objects")])
def test_an_empty_ground_truth_in_memory_has_no_path_to_check(truth, cause):
    with pytest.raises(InputError, match=cause) as caught:
        detmap.evaluate(truth, [])
    assert "path" not in str(caught.value)


def test_detections_with_a_signature_are_no_saved_result():
    truth = {1: TARGET}
    signed = FOUND | {"image_id": 1, "signature": "ours", "format": "xyxy"}
    saved = detmap.evaluate(truth, {1: FOUND}, quiet=True).to_dict()
    detmap.compare(truth, {"saved": saved, "signed": signed}, quiet=True)


def test_values_are_read_once_with_their_masks():
    whole = np.ones((1, 10, 10), bool)
    most = whole.copy()
    most[:, 6:] = False
    truth = detmap.read_ground_truth({7: TARGET | {"masks": whole}})
    found = detmap.read_detections({7: FOUND | {"masks": most}})
    whole[:] = False
    assert detmap.evaluate(truth, found, quiet=True).metrics["mAP"] == pytest.approx(1)
    # An IoU of 0.6 passes the first of these thresholds.
    masks = detmap.evaluate(truth, found, iou_type="segm", iou=[0.5, 0.75], quiet=True)
    assert masks.metrics["mAP"] == pytest.approx(0.5)


def test_a_list_without_ids_is_not_numbered_to_be_held():
    with pytest.raises(InputError, match="Give each entry its image_id"):
        detmap.read_detections([FOUND])


@pytest.mark.parametrize("form", [None, "numpy"])
def test_the_rows_of_a_data_set_are_read_as_it_is(form):
    data_set = optional("datasets").Dataset.from_dict(
        {
            "image_id": [4, 5],
            "image": [Image.new("RGB", (40, 40))] * 2,
            "objects": [{"bbox": [], "category": []}, {"bbox": [[10, 10, 20, 20]], "category": [1]}],
        }
    )
    found = {
        4: FOUND,  # false, and ranked first
        5: {"boxes": [[10, 10, 30, 30]], "labels": [1], "scores": [0.5]},
    }
    rows = list(data_set.with_format(form))
    assert detmap.evaluate(rows, found, quiet=True).metrics["mAP"] == pytest.approx(0.5)


@pytest.mark.parametrize("read", [detmap.read_ground_truth, detmap.read_detections])
@pytest.mark.parametrize("content", [{"weather": "rain"}, [{"frame": 1}], [[1, 2, 3, 4]]])
def test_a_lone_json_of_unknown_layout_is_described(read, content, tmp_path):
    with pytest.raises(InputError, match="It looks like JSON, starting with"):
        read(save(tmp_path / "other.json", content))


def test_coco_whose_keys_come_late_keeps_its_own_error(tmp_path):
    content = {"notes": "x" * 200_000, "annotations": [{"image_id": 1, "category_id": 1, "bbox": [1, 2]}]}
    with pytest.raises(InputError, match="annotation 1"):
        detmap.read_ground_truth(save(tmp_path / "late.json", content))


def test_tiny_keypoints_need_the_sizes_that_a_test_set_gives(tmp_path):
    out = tmp_path / "out.json"
    with pytest.raises(InputError, match=r"its keypoints run from 0 to 1.*truth="):
        detmap.convert([TINY_SKELETON], out)
    test_set = {"images": [{"id": 1, "width": 200, "height": 100}], "categories": [{"id": 1, "name": "dog"}]}
    detmap.convert([TINY_SKELETON], out, truth=test_set, iou_type="keypoints", quiet=True)
    assert json.loads(out.read_text())[0]["keypoints"] == [50, 50, 1, 100, 75, 1]


def test_detections_on_a_task_that_nobody_labelled_are_refused_as_such(tmp_path):
    value = {"x": 0, "y": 0, "width": 10, "height": 10, "rectanglelabels": ["cat"]}
    region = {"type": "rectanglelabels", "original_width": 100, "original_height": 100, "value": value}
    tasks = [
        {"data": {"image": "a.jpg"}, "annotations": [{"result": [region]}]},
        {"data": {"image": "/data/upload/1/0123abcd-b.jpg"}, "annotations": []},
    ]
    truth = save(tmp_path / "tasks.json", tasks)
    found = {name: FOUND | {"labels": ["cat"]} for name in ("a.jpg", "b.jpg")}
    with pytest.raises(InputError, match="nobody has labelled this image"):
        detmap.evaluate(truth, found)
    assert detmap.evaluate(truth, found, only_images=["a.jpg"], quiet=True).metrics["mAP"] == pytest.approx(1)


def named_by(text, folder):
    """Name the class of `TARGET` by a ``classes.csv``."""
    report = detmap.inspect([TARGET], names=save(folder / "classes.csv", text))
    return [row["name"] for row in report["per_class"] if row["count"]]


@pytest.mark.parametrize(
    "text", ["dog,1,\ncat,0,\n", "dog,1\ncat,0\n,\n,\n", "sep=,\ndog,1\ncat,0\n", "dog,1.0\ncat,0.0\n"]
)
def test_names_and_ids_are_read_as_a_spreadsheet_saves_them(text, tmp_path):
    assert named_by(text, tmp_path) == ["dog"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Our classes,\ndog,1\ncat,0\n", "'Our classes' is not a name and an id"),
        ("dog,1\ncat,0\ncow,n/a\n", "'cow,n/a' is not a name and an id"),
        ("id,name\n0,\n1,\n", "no class names"),
    ],
)
def test_a_row_that_is_no_class_never_shifts_the_names(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        named_by(text, tmp_path)
