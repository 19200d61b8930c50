"""CrowdHuman, SageMaker, Hugging Face, Darknet and MegaDetector: one file, with an entry for each image."""

import json

import pytest
from support import codes, save

import detmap
from detmap import InputError

BOX = [20, 30, 40, 50]  # as xywh, in an image of 200 x 100 pixels
ELSEWHERE = [120, 10, 60, 60]


def json_lines(path, *lines):
    return save(path, "".join(json.dumps(line) + "\n" for line in lines))


def score(truth, detections, **options):
    """Return mAP over all IoU thresholds, which is 1 only for the very same boxes."""
    return detmap.evaluate(truth, detections, **options).metrics["mAP"]


@pytest.fixture
def truth(tmp_path):
    """A cat in image a, and nothing in image b. Its ids are not those of any detector here."""
    content = {
        "images": [
            {"id": 1, "file_name": "a.jpg", "width": 200, "height": 100},
            {"id": 2, "file_name": "b.jpg", "width": 200, "height": 100},
        ],
        "annotations": [{"image_id": 1, "category_id": 7, "bbox": BOX}],
        "categories": [{"id": 1, "name": "dog"}, {"id": 7, "name": "cat"}],
    }
    return save(tmp_path / "truth.json", content)


@pytest.fixture
def found(tmp_path):
    """The cat, after a false positive in image b. So AP is 1/2 if that image takes part."""
    rows = "image,class,score,xmin,ymin,xmax,ymax\na.jpg,cat,0.8,20,30,60,80\nb.jpg,cat,0.9,20,30,60,80\n"
    return save(tmp_path / "found.csv", rows)


# CrowdHuman


def person(box, **more):
    return {"tag": "person", "fbox": box, "vbox": [*box[:2], 10, 10], "hbox": [*box[:2], 5, 5], **more}


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"tag": "mask", "fbox": ELSEWHERE}, 1),
        (person(ELSEWHERE, extra={"ignore": 1}), 1),
        # An ignored head leaves the body an object: precision is 1/3 up to a recall of 1/2.
        (person(ELSEWHERE, extra={"ignore": 0}, head_attr={"ignore": 1}), 51 / 101 / 3),
    ],
)
@pytest.mark.parametrize("tag", [{}, {"tag": 1}, {"tag": "person"}])
def test_crowdhuman_regions_hide_the_detections_inside_them(tmp_path, second, expected, tag):
    labels = json_lines(tmp_path / "val.odgt", {"ID": "273271,c9db", "gtboxes": [person(BOX), second]})
    boxes = [([125, 15, 10, 10], 0.9), ([150, 40, 10, 10], 0.8), (BOX, 0.7)]
    dtboxes = [{"box": box, "score": confidence, **tag} for box, confidence in boxes]
    detections = json_lines(tmp_path / "dump.json", {"ID": "273271,c9db", "dtboxes": dtboxes})
    assert score(labels, detections) == pytest.approx(expected)


def test_crowdhuman_sides_in_the_wrong_order(tmp_path):
    labels = json_lines(tmp_path / "val.odgt", {"ID": "a", "gtboxes": [person(BOX)]})
    detections = json_lines(tmp_path / "found.odgt", {"ID": "a", "dtboxes": [{"box": BOX, "score": 0.9}]})
    with pytest.raises(InputError, match="ground truth comes first"):
        score(detections, labels)


@pytest.mark.parametrize(
    ("second_line", "message"),
    [
        ('{"ID": "a", "gtboxes": []}', "line 3: the image 'a' is listed on line 1 too"),
        ('{"ID": "b", "gtboxes": [{"fbox": [1, 2', "line 3: it is not one whole JSON value"),
        ('{"ID": "b", "gtboxes": [{"fbox": [1, 2, 3]}]}', r"line 3: .*length 4.*gtboxes\[0\].fbox"),
        ('{"ID": "b", "gtboxes": [{"vbox": [1, 2, 3, 4]}]}', "line 3: a box has neither fbox nor box"),
        ('{"ID": "b", "gtboxes": [{"fbox": [1, 2, NaN, 4]}]}', "line 3: .*NaN"),
    ],
)
def test_faults_are_told_by_line(tmp_path, found, second_line, message):
    labels = save(tmp_path / "val.odgt", f'\ufeff{{"ID": "a", "gtboxes": []}}\r\n\r\n{second_line}')
    with pytest.raises(InputError, match=message):
        score(labels, found)


# SageMaker


def job(name, *boxes, class_id=0, class_name="cat", **metadata):
    annotations = [dict(zip(["left", "top", "width", "height"], box), class_id=class_id) for box in boxes]
    return {
        name: {"annotations": annotations, "image_size": [{"width": 200, "height": 100, "depth": 3}]},
        f"{name}-metadata": {"class-map": {str(class_id): class_name}, **metadata},
    }


def manifest(folder, *fields):
    lines = [{"source-ref": f"s3://pets/{image}.jpg", **each} for image, each in zip("abc", fields)]
    return json_lines(folder / "output.manifest", *lines)


def test_sagemaker_keeps_an_image_without_objects(tmp_path, found):
    assert score(manifest(tmp_path, job("pets", BOX), job("pets")), found) == pytest.approx(0.5)


def test_sagemaker_adjustment_replaces_the_earlier_job(tmp_path, found):
    both = job("review", BOX, **{"adjustment-status": "adjusted"}) | job("pets", ELSEWHERE)
    assert score(manifest(tmp_path, both, job("pets")), found) == pytest.approx(0.5)


def test_sagemaker_refuses_two_jobs_of_equal_standing(tmp_path, found):
    with pytest.raises(InputError, match=r"line 1: .* 2 labelling jobs \('one', 'two'\)"):
        score(manifest(tmp_path, job("one", BOX) | job("two", BOX)), found)


def test_sagemaker_lines_may_number_their_classes_differently(tmp_path, found):
    labels = manifest(tmp_path, job("pets", BOX), job("pets", BOX, class_name="dog"))
    assert score(labels, found) == pytest.approx((0.5 + 0) / 2)  # the dog is missed


def test_sagemaker_leaves_out_a_failed_image(tmp_path, found):
    failed = {"pets-metadata": {"failure-reason": "ClientError: Annotation tasks expired."}}
    result = detmap.evaluate(manifest(tmp_path, job("pets", BOX), job("pets"), failed), found)
    assert result.metrics["mAP"] == pytest.approx(0.5)
    assert "images-failed" in codes(result)


def test_sagemaker_confidences_are_scores(tmp_path, truth):
    confidences = [{"confidence": 0.4}, {"confidence": 0.6}]
    assert score(truth, manifest(tmp_path, job("model", BOX, ELSEWHERE, objects=confidences))) == pytest.approx(0.5)
    with pytest.raises(InputError, match="line 1: it has no score"):
        score(truth, manifest(tmp_path, job("model", BOX)))


# Hugging Face


def metadata(folder, objects):
    lines = [{"file_name": "a.jpg", "objects": objects}, {"file_name": "b.jpg", "objects": {"bbox": []}}]
    return json_lines(folder / "metadata.jsonl", *lines)


@pytest.mark.parametrize(
    "objects",
    [
        {"bbox": [BOX], "categories": [1]},
        {"id": [5], "bbox": [BOX], "label": ["cat"]},
        [{"bbox": BOX, "category_id": 1}],
        {"bbox": [BOX, ELSEWHERE], "category": [1, 1], "iscrowd": [0, 1]},
    ],
)
def test_huggingface_objects(tmp_path, found, objects):
    assert score(metadata(tmp_path, objects), found, names=["dog", "cat"]) == pytest.approx(0.5)


def test_huggingface_stated_layout_and_area(tmp_path, found):
    labels = metadata(tmp_path, {"bbox": [[20, 30, 60, 80]], "category": ["cat"], "area": [100]})
    metrics = detmap.evaluate(labels, found, truth_boxes="xyxy").metrics
    assert metrics["mAP"] == pytest.approx(0.5)
    assert metrics["mAP_small"] == pytest.approx(1)  # the false positive is of medium size


def test_huggingface_scores(tmp_path, truth):
    detections = metadata(tmp_path, {"bbox": [BOX, ELSEWHERE], "category": [7, 7], "score": [0.4, 0.6]})
    assert score(truth, detections) == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({"bbox": [BOX, BOX], "category": [0]}, "2 in bbox, 1 in category"),
        ({"bbox": [BOX], "category": [0], "angle": [30]}, "has an angle"),
        ({"bbox": [BOX], "category": [0], "label": [1]}, "'category', 'label' could each be"),
        ({"bbox": [BOX]}, "missing required field `category`"),
    ],
)
def test_huggingface_refusals(tmp_path, found, objects, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        score(metadata(tmp_path, objects), found)


# Darknet

DARKNET = """[
{
 "frame_id":1,
 "filename":"data\\test\\b.jpg",
 "objects": [

 ]
},
{
 "frame_id":2,
 "filename":"data\\test\\a.jpg",
 "objects": [
  {"class_id":1, "name":"cat", "confidence":0.900000,
   "relative_coordinates":{"center_x":0.200000, "center_y":0.550000, "width":0.200000, "height":0.500000}}
 ]
}
]"""


def test_darknet_joins_by_name_and_takes_windows_paths(tmp_path, truth):
    assert score(truth, save(tmp_path / "result.json", DARKNET)) == pytest.approx(1)


def test_darknet_joins_labels_without_names_by_id(tmp_path):
    labels = save(tmp_path / "labels" / "a.txt", "1 0.2 0.55 0.2 0.5\n").parent
    assert score(labels, save(tmp_path / "result.json", DARKNET)) == pytest.approx(1)


def test_darknet_refuses_a_video(tmp_path, truth):
    frames = "\n".join(line for line in DARKNET.splitlines() if "filename" not in line)
    with pytest.raises(InputError, match="image 1: it has no filename"):
        score(truth, save(tmp_path / "result.json", frames))


# MegaDetector


def megadetector(folder, **more):
    detection = {"category": "1", "conf": 0.9, "bbox": [0.1, 0.3, 0.2, 0.5], **more}
    images = [
        {"file": "b.jpg", "failure": "image access failure", "detections": None},
        {"file": "a.jpg", "detections": [detection]},
    ]
    return save(folder / "md.json", {"images": images, "detection_categories": {"1": "cat", "2": "dog"}})


def test_megadetector_tells_of_failures_and_species(tmp_path, truth):
    result = detmap.evaluate(truth, megadetector(tmp_path, classifications=[["2", 0.8]]))
    assert result.metrics["mAP"] == pytest.approx(1)
    assert {"images-failed", "classifications-unused"} <= set(codes(result))


def test_megadetector_refuses_a_video(tmp_path, truth):
    with pytest.raises(InputError, match=r"image 'a\.jpg', shape 1: it has a frame_number"):
        score(truth, megadetector(tmp_path, frame_number=0))
