"""What all JSON with an entry for each image shares, and the variants that its tools write."""

import json

import pytest
from support import codes, save
from support.inner_rows import detection_rows, truth_rows

import detmap
from detmap import InputError
from detmap.data.rows import CROWD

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


@pytest.mark.parametrize(("box", "layout"), [([20, 30, 60, 80], "xyxy"), ([20, 30, 40, 50], "xywh")])
def test_huggingface_boxes_that_fit_several_layouts(metadata, found, box, layout):
    labels = metadata({"boxes": [box], "labels": ["cat"]}, None)
    with pytest.raises(InputError, match="do not show whether they are"):
        detmap.evaluate(labels, found)
    assert detmap.evaluate(labels, found, truth_boxes=layout).metrics["mAP"] == pytest.approx(0.5)


@pytest.mark.parametrize("box", [[150, 60, 190, 90], [150, 60, 40, 30]])
def test_huggingface_boxes_that_fit_one_layout(write, box):
    # As sizes, the corners reach outside the image. As corners, the sizes are inverted.
    size = {"width": 200, "height": 100}
    labels = write(
        {"file_name": "a.jpg", **size, "objects": {"bbox": [[150, 60, 40, 30]], "label": ["cat"]}}, "labels.jsonl"
    )
    objects = {"boxes": [box], "labels": ["cat"], "scores": [0.9]}
    result = detmap.evaluate(labels, write({"file_name": "a.jpg", "objects": objects}, "found.jsonl"))
    assert result.metrics["mAP"] == pytest.approx(1)
    assert "layout-inferred" in codes(result)


def via(*attributes):
    shape = {"name": "rect", "x": 20, "y": 30, "width": 40, "height": 50}
    regions = [{"shape_attributes": shape, "region_attributes": each} for each in attributes]
    empty = {"filename": "b.jpg", "regions": []}
    return {"a.jpg12": {"filename": "a.jpg", "regions": regions}, "b.jpg12": empty}


VIA_PRESETS = {"name": "not_defined", "type": "unknown", "image_quality": {"good": True, "frontal": True}}


@pytest.mark.parametrize(
    ("changes", "classes"),
    [
        ([{}, {}], ["object"]),
        ([{"name": "cat"}, {"name": "dog"}], ["cat", "dog"]),
        ([{"animal": "cat"}, {"animal": "dog"}], ["cat", "dog"]),
        ([{"type": "cat"}, {}], ["cat", "unknown"]),
    ],
)
def test_via_presets_are_no_class(write, changes, classes):
    labels = write(via(*(VIA_PRESETS | each for each in changes)))
    assert truth_rows(labels).classes.titles() == classes


def test_via_project_names_its_numbered_options(write, found):
    definitions = {"region": {"Animal": {"type": "radio", "options": {"1": "dog", "17": "cat"}}}, "file": {}}
    project = {"_via_settings": {}, "_via_img_metadata": via({"Animal": "17"}), "_via_attributes": definitions}
    assert detmap.evaluate(write(project), found).metrics["mAP"] == pytest.approx(0.5)


def test_via_flag_as_a_checkbox(write):
    labels = write(via({"class": "cat", "iscrowd": {"yes": True}}, {"class": "cat", "iscrowd": {}}))
    assert truth_rows(labels).flags.tolist() == [CROWD, 0]
