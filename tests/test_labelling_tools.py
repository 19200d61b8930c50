"""Label Studio, VIA, Create ML and BDD100K, and labels that carry scores: each is read as its tool means it."""

import math

import numpy as np
import pytest
from support import codes, save
from support.drawings import DEGREES, HEIGHT, WIDTH, assert_turned, boxes_of, cats_in, disc, mask_ap
from support.inner_rows import detection_rows, truth_rows

import detmap
from detmap import InputError

BOX = [50, 40, 80, 120]
ELSEWHERE = [100, 0, 150, 40]


@pytest.fixture
def write(tmp_path):
    return lambda content, name="labels.json": save(tmp_path / name, content)


def region(box=BOX, kind="rectanglelabels", labels=("cat",), rotation=0, **fields):
    left, top, right, bottom = box
    value = {
        "x": 100 * left / WIDTH,
        "y": 100 * top / HEIGHT,
        "width": 100 * (right - left) / WIDTH,
        "height": 100 * (bottom - top) / HEIGHT,
        "rotation": rotation,
    }
    if kind.endswith("labels"):
        value[kind] = labels
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    return {"type": kind, "from_name": "label", "value": value, **size, **fields}


def work(*regions, **fields):
    return {"result": regions, **fields}


def task(*annotations, image="/data/upload/3/0b3f9a1c-a.jpg", predictions=()):
    return {"data": {"image": image}, "annotations": annotations, "predictions": predictions}


def via(*regions):
    listed = [{"shape_attributes": shape, "region_attributes": attributes} for shape, attributes in regions]
    return {"a.jpg12": {"filename": "a.jpg", "size": 12, "regions": listed, "file_attributes": {}}}


VIA_BOX = {"name": "rect", "x": 50, "y": 40, "width": 30, "height": 80}
CENTRED = {"x": 65, "y": 80, "width": 30, "height": 80}


def bdd_label(category, box=BOX, **fields):
    return {"category": category, "box2d": dict(zip(("x1", "y1", "x2", "y2"), box)), **fields}


def test_label_studio_percent_is_of_each_side(write):
    assert boxes_of(write([task(work(region()))])).tolist() == [BOX]


def test_label_studio_turns_a_box_about_its_first_corner(write):
    assert_turned(write([task(work(region([66, 62, 166, 82], rotation=DEGREES)))]))


def test_label_studio_polygons_and_ellipses(write):
    polygon = region(kind="polygonlabels", value={"points": [[25, 25], [40, 25], [25, 75]], "polygonlabels": ["cat"]})
    ellipse = region(kind="ellipse", value={"x": 50, "y": 50, "radiusX": 10, "radiusY": 25, "labels": ["cat"]})
    assert boxes_of(write([task(work(polygon, ellipse))])) == pytest.approx(np.array([BOX, [80, 40, 120, 120]]))


def test_label_studio_region_with_several_controls_is_one_object(write):
    results = [region(kind=kind, id="r1") for kind in ("labels", "rectangle", "choices", "textarea")]
    truth = truth_rows(write([task(work(*results, {"type": "relation", "from_id": "r1"}))]))
    assert truth.boxes.tolist() == [BOX]
    assert truth.classes.titles() == ["cat"]


@pytest.mark.parametrize(
    ("right", "wrong", "notices"),
    [
        ({"updated_at": "2024-02-01"}, {"updated_at": "2024-01-01"}, ["several-annotations"]),
        ({"ground_truth": True}, {"updated_at": "2024-01-01"}, []),
        ({}, {"was_cancelled": True}, []),
    ],
)
def test_label_studio_counts_one_annotation(write, right, wrong, notices):
    truth = truth_rows(write([task(work(region(), **right), work(region(ELSEWHERE), **wrong))]))
    assert truth.boxes.tolist() == [BOX]
    assert codes(truth.source) == notices


def test_label_studio_json_min_has_a_row_for_each_annotator(write):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    rows = [
        {"image": "a.jpg", "id": 1, "annotation_id": 1, "tag": [region(ELSEWHERE)["value"] | size]},
        {"image": "a.jpg", "id": 1, "annotation_id": 2, "tag": [region()["value"] | size]},
        {"image": "empty.jpg", "id": 2, "annotation_id": 3},
        {"image": "unlabelled.jpg", "id": 3, "annotation_id": None},
    ]
    truth = truth_rows(write(rows))
    assert truth.boxes.tolist() == [BOX]
    assert truth.images.keys == ["a.jpg", "empty.jpg"]


def test_megadetector_output_is_no_ground_truth(write):
    with pytest.raises(InputError, match="MegaDetector's detections"):
        detmap.read_ground_truth(write({"images": [], "detection_categories": {"1": "animal"}}))


def test_label_studio_export_as_both_sides(write):
    # The false positive on the empty image comes first, so precision is 1/2. The one on the skipped task is left out.
    false_alarm = [work(region(score=0.9))]
    path = write(
        [
            task(work(region()), predictions=[work(region(score=0.8))]),
            task(work(), image="empty.jpg", predictions=false_alarm),
            task(work(was_cancelled=True), image="skipped.jpg", predictions=false_alarm),
        ]
    )
    result = detmap.evaluate(path, path)
    assert result.metrics["mAP"] == pytest.approx(0.5)
    assert "tasks-left-out" in codes(result)


@pytest.mark.parametrize("name", ["a.jpg", "0b3f9a1c-a.jpg"])
def test_label_studio_upload_goes_by_either_name(write, name):
    path = write([task(work(region()), predictions=[work(region(score=0.8))])])
    other = write([{"name": name, "labels": [bdd_label("cat")]}], "other.json")
    assert detmap.evaluate(path, cats_in(name, [BOX])).metrics["mAP"] == pytest.approx(1)
    assert detmap.evaluate(other, path).metrics["mAP"] == pytest.approx(1)


@pytest.mark.parametrize("address", ["/data/local-files/?d=set/my%20a.jpg", "https://example.com/set/my%20a.jpg?key=1"])
def test_label_studio_addresses(write, address):
    assert truth_rows(write([task(work(region()), image=address)])).images.keys == ["set/my a.jpg"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ([task(work(region(labels=["cat", "dog"])))], "shape 1: it has several labels"),
        ([task(work(region(), region(kind="brushlabels")))], "shape 2: a region of the type 'brushlabels'"),
        ([task(work(region(original_width=None)))], "original_width"),
        ([task(work(region(item_index=0), region(ELSEWHERE, item_index=1)))], "several images"),
        ([task(work(region()))] * 2, "listed twice"),
        ([task(work(region(), region(ELSEWHERE, kind="cuboid")))], "the type 'cuboid' is not read"),
        ([{"image": "a.jpg", "lead_time": 2, "label": [region(kind="rectangle")["value"]]}], "JSON-MIN"),
        ([work(region(), id=1)], "without tasks"),
        (via((VIA_BOX, {"animal": "cat", "colour": "red"})), "several attributes"),
        (via((VIA_BOX, {"class": {"cat": True, "dog": True}})), "several classes"),
        (via((VIA_BOX, {"class": "cat"}), (VIA_BOX, {})), "no class"),
        (via(({"name": "rect", "x": 1}, {})), "shape 1: its points"),
        ([{"image": "a.jpg", "annotations": [{"label": "cat", "coordinates": CENTRED | {"angle": 3}}]}], "angle"),
        ([{"name": "a.jpg", "labels": [bdd_label("cat", [80, 40, 50, 120])]}], "negative width"),
        ({"name": "a", "frames": [{"objects": [bdd_label("cat")]}]}, "layout of 2018"),
    ],
)
def test_labels_that_are_refused(write, content, words):
    with pytest.raises(InputError, match=words):
        detmap.read_ground_truth(write(content))


@pytest.mark.parametrize(
    ("predictions", "words"),
    [
        ([], "none of its tasks has a prediction"),
        ([7], "only the ids"),
        ([work(region(score=1), model_version=name) for name in "ab"], "several models"),
        ([work(region(score=1))] * 2, "several predictions"),
        ([work(region(), region(ELSEWHERE), score=0.5)], "no score"),
    ],
)
def test_label_studio_predictions_that_are_refused(write, predictions, words):
    with pytest.raises(InputError, match=words):
        detmap.read_detections(write([task(work(region()), predictions=predictions)]))


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"animal": "cat", "note": ""}, "cat"),
        ({"name": "Tom", "type": "cat", "image_quality": {"good": True}}, "cat"),
        ({"Class": {"cat": True, "dog": False}, "type": "pet"}, "cat"),
        ({}, "object"),
    ],
)
def test_via_class(write, attributes, name):
    truth = truth_rows(write(via((VIA_BOX, attributes))))
    assert truth.classes.titles() == [name]
    assert truth.boxes.tolist() == [BOX]


def test_via_project_and_first_version(write):
    polygon = {"name": "polygon", "all_points_x": [50, 80, 50], "all_points_y": [40, 40, 120]}
    export = via((polygon, {}), ({"name": "point", "cx": 1, "cy": 1}, {}))
    assert boxes_of(write({"_via_settings": {}, "_via_img_metadata": export})).tolist() == [BOX]
    export["a.jpg12"]["regions"] = dict(enumerate(export["a.jpg12"]["regions"]))
    assert boxes_of(write(export)).tolist() == [BOX]


def test_via_ellipse_turns_in_radians(write):
    ellipse = {"name": "ellipse", "cx": 100, "cy": 80, "rx": 60, "ry": 20, "theta": math.pi / 2}
    assert boxes_of(write(via((ellipse, {})))) == pytest.approx(np.array([[80, 20, 120, 140]]))


def test_label_studio_ellipse_as_a_mask(write):
    ellipse = region(kind="ellipse", value={"x": 50, "y": 50, "radiusX": 30, "radiusY": 25, "labels": ["cat"]})
    assert mask_ap(write([task(work(ellipse))]), disc(100, 80, 60, 40), iou=0.97) == pytest.approx(1)


def test_create_ml_folder_with_an_empty_image(write, tmp_path):
    write([{"image": "a.jpg", "annotations": []}], "a.json")
    write([{"imagefilename": "b.jpg", "annotation": [{"label": "cat", "coordinates": CENTRED}]}], "b.json")
    truth = truth_rows(tmp_path)
    assert truth.images.keys == ["a.jpg", "b.jpg"]
    assert truth.box_format == "cxcywh"
    assert truth.boxes.tolist() == [list(CENTRED.values())]


@pytest.mark.parametrize(
    "region_to_ignore",
    [
        bdd_label("car", ELSEWHERE, attributes={"crowd": True}),
        bdd_label("car", ELSEWHERE, attributes={"ignored": True}),
        bdd_label("other vehicle", ELSEWHERE),
    ],
)
def test_bdd100k_ignores_a_detection_inside_a_crowd(write, region_to_ignore):
    labels = [bdd_label("car", attributes={"occluded": True}), region_to_ignore, {"category": "lane", "poly2d": []}]
    truth = write([{"name": "a.jpg", "labels": labels}, {"name": "empty.jpg"}])
    scored = [bdd_label("car", [110, 10, 120, 20], score=0.9), bdd_label("car", score=0.5)]
    result = detmap.evaluate(truth, write({"frames": [{"name": "a.jpg", "labels": scored}]}, "found.json"))
    assert result.metrics["mAP"] == pytest.approx(1)
    assert "corners-as-written" in codes(result)


@pytest.mark.parametrize(
    "content",
    [
        via((VIA_BOX, {"animal": "cat", "score": "0.25"})),
        [{"name": "a.jpg", "labels": [bdd_label("cat", score=0.25)]}],
        [task(predictions=[work(region(), score=0.25)])],
        {"shapes": [{"label": "cat", "shape_type": "rectangle", "points": [BOX[:2], BOX[2:]], "score": 0.25}]},
    ],
)
def test_labels_with_scores_are_detections(write, content):
    detections = detection_rows(write(content))
    assert detections.boxes.tolist() == [BOX]
    assert detections.scores.tolist() == [0.25]


def test_labelme_shape_without_a_score_is_no_detection(write):
    shape = {"label": "cat", "shape_type": "rectangle", "points": [BOX[:2], BOX[2:]]}
    with pytest.raises(InputError, match="shape 2: it has no score"):
        detmap.read_detections(write({"shapes": [shape | {"score": 0.5}, shape | {"score": None}]}))


def test_coco_needs_no_classes_if_they_play_no_part(write):
    record = {"image_id": 1, "bbox": [50, 40, 30, 80]}
    truth = write({"images": [{"id": 1}], "annotations": [record], "categories": []})
    detections = write([record | {"score": 0.5}], "found.json")
    assert detmap.evaluate(truth, detections, class_agnostic=True).metrics["mAP"] == pytest.approx(1)
    with pytest.raises(InputError, match=r"no category_id.*class_agnostic"):
        detmap.evaluate(truth, detections)
