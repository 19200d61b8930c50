"""What all JSON with an entry for each image shares, and the variants that its tools write."""

import json

import pytest
from support import codes, save
from support.inner_rows import detection_rows, truth_rows

import detmap
from detmap import InputError

CENTRED = {"x": 0.3, "y": 80, "width": 0.1, "height": 80}  # by way of corners, the width changes in its last digit


@pytest.fixture
def write(tmp_path):
    return lambda content, name="labels.json": save(tmp_path / name, content)


@pytest.fixture
def metadata(write):
    def write_lines(*objects):
        lines = [json.dumps({"file_name": f"{name}.jpg", "objects": each}) for name, each in zip("abc", objects)]
        return write("\n".join(lines), "metadata.jsonl")

    return write_lines


@pytest.fixture
def found(write):
    """A cat from (20, 30) to (60, 80) in image a, after a false positive in b. So AP is 1/2 if b takes part."""
    rows = "image,class,score,xmin,ymin,xmax,ymax\na.jpg,cat,0.8,20,30,60,80\nb.jpg,cat,0.9,20,30,60,80\n"
    return write(rows, "found.csv")


def create_ml(coordinates, image="a.jpg", **fields):
    return {"image": image, "annotations": [{"label": "cat", "coordinates": coordinates, **fields}]}


def test_create_ml_keeps_its_centres(write):
    detections = detection_rows(write([create_ml(CENTRED, confidence=0.25)]))
    assert detections.box_format == "cxcywh"
    assert detections.boxes.tolist() == [[0.3, 80, 0.1, 80]]
    assert detections.scores.tolist() == [0.25]


def test_create_ml_anchored_at_the_corner(write, found):
    labels = write([create_ml({"x": 20, "y": 30, "width": 40, "height": 50}), {"image": "b.jpg", "annotations": []}])
    assert detmap.evaluate(labels, found, truth_boxes="xywh").metrics["mAP"] == pytest.approx(0.5)


@pytest.mark.parametrize("key", ["image", "path"])
def test_create_ml_with_the_name_after_many_boxes(write, key):
    annotations = [{"coordinates": CENTRED, "label": "cat"}] * 2000
    assert truth_rows(write([{"annotations": annotations, key: "a.jpg"}])).images.keys == ["a.jpg"]


def test_an_image_in_two_files_is_refused(write, tmp_path):
    write([create_ml(CENTRED)], "one.json")
    write([create_ml(CENTRED)], "two.json")
    with pytest.raises(InputError, match=r"two\.json: the image 'a\.jpg' is listed in .*one\.json too"):
        truth_rows(tmp_path)


def test_huggingface_null_is_an_empty_image(metadata, found):
    labels = metadata({"bbox": [[20, 30, 40, 50]], "category": ["cat"]}, None)
    assert detmap.evaluate(labels, found).metrics["mAP"] == pytest.approx(0.5)


@pytest.mark.parametrize(("scores", "notices"), [([0.9, 0.4], ["truth-has-scores"]), ([1, 1], [])])
def test_scores_in_the_ground_truth(metadata, scores, notices):
    labels = metadata(None, {"bbox": [[20, 30, 40, 50]] * 2, "category": ["cat", "dog"], "score": scores})
    assert codes(truth_rows(labels).source) == notices


def test_megadetector_output_without_images(write):
    labels = write([create_ml(CENTRED)])
    output = write({"images": [], "detection_categories": {"1": "cat"}}, "output.json")
    with pytest.raises(InputError, match="lists no images"):
        detmap.evaluate(labels, output)
