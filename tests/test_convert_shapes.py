"""`convert` writes YOLO's segments and poses, and counts pixels from 1 for VOC's server."""

import numpy as np
import pytest
from PIL import Image
from support import SAMPLES, codes, optional, save

import detmap

TEST_SET = {
    "images": [{"id": 1, "file_name": "000001.jpg", "width": 200, "height": 100}],
    "categories": [{"id": 0, "name": "dog"}],
}
DOG = {"image_id": 1, "category_id": 0}
BOXED = DOG | {"bbox": [20, 10, 80, 50]}
TRIANGLE = [20, 10, 100, 10, 20, 60]
SKELETON = [50, 25, 2, 0, 0, 0, 100, 50, 1]


def labels(*annotations):
    return TEST_SET | {"annotations": list(annotations)}


def to_yolo(source, folder, iou_type, **options):
    """Convert, and put the picture beside the labels."""
    conversion = detmap.convert(source, folder, to="yolo", iou_type=iou_type, quiet=True, **options)
    (folder / "images").mkdir()
    Image.new("RGB", (200, 100)).save(folder / "images" / "000001.jpg")
    return conversion


def read_by_ultralytics(folder, task):
    description = optional("yaml").safe_load((folder / "data.yaml").read_text())
    read = optional("ultralytics.data.dataset").YOLODataset
    (image,) = read(img_path=str(folder / "images"), data=description, task=task, augment=False).labels
    return image


def test_ultralytics_reads_the_same_polygon(tmp_path):
    crowd = BOXED | {"iscrowd": 1, "segmentation": {"size": [100, 200], "counts": [0, 20000]}}
    to_yolo(labels(crowd, BOXED | {"segmentation": [TRIANGLE]}), tmp_path, "segm")
    (polygon,) = read_by_ultralytics(tmp_path, "segment")["segments"]
    np.testing.assert_allclose((polygon * [200, 100]).ravel(), TRIANGLE, atol=1e-4)


def test_ultralytics_reads_the_same_pose(tmp_path):
    to_yolo(labels(BOXED | {"keypoints": SKELETON}), tmp_path, "keypoints")
    image = read_by_ultralytics(tmp_path, "pose")
    np.testing.assert_allclose((image["keypoints"] * [200, 100, 1]).ravel(), SKELETON, atol=1e-4)
    np.testing.assert_allclose(image["bboxes"], [[0.3, 0.35, 0.4, 0.5]], atol=1e-6)


def test_the_parts_of_a_mask_are_joined_and_keep_their_pixels(tmp_path):
    squares = [[10, 10, 30, 10, 30, 30, 10, 30], [100, 50, 130, 50, 130, 80, 100, 80]]
    conversion = to_yolo(labels(BOXED | {"segmentation": squares}), tmp_path, "segm")
    assert any("separate parts of 1 mask" in notice.message for notice in conversion.notices)
    polygon = np.loadtxt(tmp_path / "labels" / "000001.txt")[1:].reshape(-1, 2) * [200, 100]
    codec = optional("pycocotools.mask")
    assert codec.area(codec.frPyObjects([polygon.ravel().tolist()], 100, 200)) == [20 * 20 + 30 * 30]


def test_an_rle_is_refused(tmp_path):
    source = labels(BOXED | {"segmentation": {"size": [100, 200], "counts": [0, 20000]}})
    with pytest.raises(detmap.InputError, match=r"annotation 1 .*is an RLE"):
        to_yolo(source, tmp_path / "out", "segm")
    assert not (tmp_path / "out").exists()


def test_keypoints_that_the_source_lacks_are_refused(tmp_path):
    with pytest.raises(detmap.InputError, match="it has no keypoints"):
        to_yolo(SAMPLES / "voc", tmp_path / "out", "keypoints")


def test_shapes_are_written_only_on_request(tmp_path):
    conversion = to_yolo(labels(BOXED | {"segmentation": [TRIANGLE]}), tmp_path, None)
    assert (tmp_path / "labels" / "000001.txt").read_text() == "0 0.3 0.35 0.4 0.5\n"
    assert any("its masks beside what is written" in notice.message for notice in conversion.notices)


@pytest.mark.parametrize(
    ("iou_type", "shape", "line"),
    [
        ("segm", {"segmentation": [TRIANGLE]}, "0 0.1 0.1 0.5 0.1 0.1 0.6 0.5\n"),
        ("keypoints", {"keypoints": [50, 25, 1, 100, 75, 0]}, "0 0.375 0.5 0.25 0.5 0.25 0.25 1 0.5 0.75 0 0.5\n"),
    ],
)
def test_detections_without_a_box_have_their_score_last(iou_type, shape, line, tmp_path):
    to_yolo([DOG | shape | {"score": 0.5}], tmp_path, iou_type, truth=TEST_SET)
    assert (tmp_path / "labels" / "000001.txt").read_text() == line


@pytest.mark.parametrize(
    ("iou_type", "line"), [("segm", "0 0.1 0.1 0.5 0.1 0.1 0.6\n"), ("keypoints", "0 0.3 0.35 0.4 0.5 0.25 0.25 2\n")]
)
def test_yolo_stays_as_it_is(iou_type, line, tmp_path):
    save(tmp_path / "in" / "a.txt", line)
    detmap.convert(tmp_path / "in", tmp_path / "out", to="yolo", iou_type=iou_type, truth_format="yolo", quiet=True)
    assert (tmp_path / "out" / "labels" / "a.txt").read_text() == line


@pytest.mark.parametrize(
    ("truth", "box", "has_notice"), [(TEST_SET, "21 11 101 61", True), (labels(BOXED), "20 10 100 60", False)]
)
def test_voc_results_count_from_one_only_on_a_test_set(truth, box, has_notice, tmp_path):
    conversion = detmap.convert([BOXED | {"score": 0.5}], tmp_path, to="voc", truth=truth, quiet=True)
    assert (tmp_path / "comp4_det_test_dog.txt").read_text() == f"000001 0.5 {box}\n"
    assert ("first-pixel" in codes(conversion)) == has_notice


def test_voc_results_are_not_shifted_twice(tmp_path):
    save(tmp_path / "in" / "comp4_det_test_dog.txt", "000001 0.5 21 11 101 61\n")
    detmap.convert(tmp_path / "in", tmp_path / "out", to="voc", truth=TEST_SET, quiet=True)
    assert (tmp_path / "out" / "comp4_det_test_dog.txt").read_text() == "000001 0.5 21 11 101 61\n"
