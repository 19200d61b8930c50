"""The page's downloads give back the labels exactly, with the false positives marked as suggestions."""

import json
import signal

import numpy as np
import pytest
from click.testing import CliRunner
from lxml import etree
from PIL import Image
from pycocotools import mask as codec
from pycocotools.coco import COCO
from support.serving import served

import detmap
from detmap.cli import commands

pytestmark = pytest.mark.filterwarnings("ignore::detmap.DetmapWarning")

LONG_ID = 2**53 + 1  # which a float cannot hold
CATEGORIES = [{"id": 3, "name": '</script><b x="1">&amp;'}, {"id": 8, "name": "猫 'n' ]]>"}]
IMAGES = [
    {"id": 5, "file_name": 'a/<img src=x> & "b".jpg', "width": 100, "height": 80},
    {"id": 6, "file_name": "empty é.png", "width": 100, "height": 80},
    {"id": LONG_ID, "file_name": "=1+1 #%.jpg", "width": 100, "height": 80},
]
ATTRIBUTES = {"occluded": True, "note": '<a> & "b"', "tags": ["x", 2]}
LABELS = [
    {"id": 70, "image_id": 5, "category_id": 3, "bbox": [10.123456789, 10, 20.1, 20], "area": 333.25, "iscrowd": 0},
    {"id": 9, "image_id": 5, "category_id": 8, "bbox": [60, 40, 30, 30], "area": 500, "iscrowd": 1},
    {"id": 41, "image_id": LONG_ID, "category_id": 8, "bbox": [1, 2, 30, 40], "area": 900, "iscrowd": 0},
]
LABELS[0]["attributes"] = ATTRIBUTES
DETECTIONS = [
    {"image_id": 5, "category_id": 3, "bbox": [10, 10, 20, 20], "score": 0.9},  # a hit
    {"image_id": 5, "category_id": 3, "bbox": [40.5, 5, 10, 12.25], "score": 0.7654321},  # the one suggestion at 0.5
    {"image_id": LONG_ID, "category_id": 3, "bbox": [50, 50, 9, 9], "score": 0.25},
]


def write_sides(folder, labels=LABELS, detections=DETECTIONS, images=IMAGES):
    """Write a ground truth and detections, and return their paths."""
    (folder / "truth.json").write_text(json.dumps({"images": images, "categories": CATEGORIES, "annotations": labels}))
    (folder / "model.json").write_text(json.dumps(detections))
    return folder / "truth.json", folder / "model.json"


def open_report(open_page, folder, sides, **options):
    """Open the report of two sides at the score 0.5."""
    detmap.evaluate(*sides, report=folder / "report.html", **options)
    return open_page(folder / "report.html", state="score=0.5")


def download(page, button, folder):
    """Press a button, and return the path of the file that it gives."""
    with page.expect_download() as started:
        page.click(f"#download-{button}")
    path = folder / started.value.suggested_filename
    started.value.save_as(path)
    return path


@pytest.fixture(params=["file", "server"])
def page(request, open_page, tmp_path):
    truth, model = write_sides(tmp_path)
    if request.param == "file":
        yield open_report(open_page, tmp_path, (truth, model))
    else:
        with served(detmap.evaluate(detmap.read_ground_truth(truth), model)) as url:
            yield open_page(url, state="score=0.5")


def test_coco_and_cvat_keep_the_labels_and_mark_the_suggestions(page, tmp_path):
    path = download(page, "coco", tmp_path)
    coco = COCO(path)
    assert coco.imgs == {image["id"]: image for image in IMAGES}
    assert list(coco.cats.values()) == CATEGORIES
    suggestion = DETECTIONS[1] | {"id": 71, "area": 122.5, "iscrowd": 0}
    suggestion["attributes"] = {"suggestion": True, "score": 0.7654321}
    assert coco.anns == {record["id"]: record for record in [*LABELS, suggestion]}
    assert len(detmap.read_ground_truth(path).labels) == 4

    path = download(page, "cvat", tmp_path)
    assert [box.get("source") for box in etree.parse(path).iter("box")] == ["manual", "manual", "auto", "manual"]
    detmap.convert(path, tmp_path / "back.json", to="coco")
    back = COCO(tmp_path / "back.json")
    assert {image["file_name"] for image in back.imgs.values()} == {image["file_name"] for image in IMAGES}
    for expected, record in zip([*LABELS[:2], suggestion, LABELS[2]], back.anns.values(), strict=True):
        assert back.imgs[record["image_id"]]["file_name"] == coco.imgs[expected["image_id"]]["file_name"]
        assert back.cats[record["category_id"]]["name"] == coco.cats[expected["category_id"]]["name"]
        assert record["bbox"] == pytest.approx(expected["bbox"], abs=1e-12)
        assert record["iscrowd"] == expected["iscrowd"]
        assert record["attributes"].items() >= expected.get("attributes", {}).items()


def test_the_list_has_what_the_filters_and_the_ticks_choose(page, tmp_path):
    def listed_ids():
        path = download(page, "list", tmp_path)
        result = detmap.evaluate(tmp_path / "truth.json", tmp_path / "model.json", only_images=path)
        return set(result.outcomes()["image_id"].tolist())

    page.select_option("#by-outcome", "FP and FN")
    assert listed_ids() == {5, LONG_ID}
    page.get_by_label(f"Tick {IMAGES[2]['file_name']}").check()
    assert listed_ids() == {LONG_ID}
    page.select_option("#by-outcome", "FP")
    assert page.is_disabled("#download-list")
    assert "The filters leave out 1 more" in page.inner_text("#download-count")


def test_labels_of_classes_that_are_not_scored_are_kept(open_page, tmp_path):
    page = open_report(open_page, tmp_path, write_sides(tmp_path), only_classes=[3])
    page.uncheck("#with-suggestions")
    assert COCO(download(page, "coco", tmp_path)).anns == {label["id"]: label for label in LABELS}


def test_names_that_would_be_mistaken_give_ids_or_a_refusal(open_page, tmp_path):
    images = [image | {"file_name": name} for image, name in zip(IMAGES, ["6", "bell\a.png", "two\nlines.png"])]
    page = open_report(open_page, tmp_path, write_sides(tmp_path, images=images))
    assert set(download(page, "list", tmp_path).read_text().split()) == {"5", "6", str(LONG_ID)}
    page.click("#download-cvat")
    page.wait_for_selector("#download-note >> text=XML cannot hold")


def test_masks_stay_masks(open_page, tmp_path):
    pixels = np.zeros((80, 100), np.uint8, order="F")
    pixels[10:30, 20:50] = 1
    pixels[15:20, 20:35] = 0
    rle = codec.encode(pixels)
    rle["counts"] = rle["counts"].decode()
    polygons = [[1.125, 2, 11, 2, 11, 12.0625], [20, 20, 31, 20, 31, 42]]
    labels = [
        LABELS[1] | {"segmentation": rle, "bbox": [20, 10, 30, 20]},
        LABELS[2] | {"segmentation": polygons, "bbox": [1.125, 2, 29.875, 40]},
    ]
    sides = write_sides(tmp_path, labels, [{"image_id": 6, "category_id": 3, "segmentation": rle, "score": 0.8}])
    page = open_report(open_page, tmp_path, sides, iou_type="segm")

    records = COCO(download(page, "coco", tmp_path)).anns
    assert [records[label["id"]] for label in labels] == labels
    assert records[42]["segmentation"] == rle
    assert records[42]["area"] == 20 * 30 - 5 * 15

    detmap.convert(download(page, "cvat", tmp_path), tmp_path / "back.json", to="coco", iou_type="segm")
    shapes = [record["segmentation"] for record in COCO(tmp_path / "back.json").anns.values()]
    assert len(shapes) == 3
    assert shapes.count(rle) == 2
    assert polygons in shapes

    boxes_only = open_report(open_page, tmp_path, write_sides(tmp_path, labels))
    assert "without their masks" in boxes_only.inner_text("#download-limits")


@pytest.mark.parametrize(
    ("iou_type", "shape"),
    [
        ("keypoints", {"keypoints": [5.25, 6, 2, 0, 0, 0, 20, 30, 1], "num_keypoints": 2}),
        ("obb", {"poly": [16, 2, 31, 22, 16, 42, 1, 22]}),
    ],
)
def test_keypoints_and_rotated_boxes_keep_their_shapes(open_page, tmp_path, iou_type, shape):
    label = LABELS[2] | shape
    sides = write_sides(tmp_path, [label], [DETECTIONS[1] | shape])
    options = {"sigmas": [0.1] * 3} if iou_type == "keypoints" else {}
    page = open_report(open_page, tmp_path, sides, iou_type=iou_type, **options)
    records = COCO(download(page, "coco", tmp_path)).anns
    assert records[41] == label
    assert records[42].items() >= shape.items()
    assert page.is_disabled("#download-cvat") == (iou_type == "keypoints")


def test_yolo_labels_come_in_pixels_with_the_names_of_their_pictures(open_page, tmp_path):
    for folder in ("images", "labels", "model"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (200, 100)).save(tmp_path / "images" / "frame.png")
    (tmp_path / "labels" / "frame.txt").write_text("0 0.5 0.5 0.25 0.5\n")
    (tmp_path / "model" / "frame.txt").write_text("0 0.5 0.5 0.25 0.5 0.9\n")
    page = open_report(open_page, tmp_path, (tmp_path / "labels", tmp_path / "model"), images=tmp_path / "images")
    coco = COCO(download(page, "coco", tmp_path))
    assert coco.imgs == {1: {"id": 1, "file_name": "frame.png", "width": 200, "height": 100}}
    assert [record["bbox"] for record in coco.anns.values()] == [[75, 25, 50, 50]]


def test_the_command_browse_reads_what_the_downloads_keep(tmp_path, monkeypatch):
    browsed = []
    monkeypatch.setattr(detmap.Result, "browse", lambda result, **_: browsed.append(result))
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert CliRunner().invoke(commands.command, ["browse", *map(str, write_sides(tmp_path))]).exit_code == 0
    truth = browsed[0]._evaluation.aligned.truth
    assert truth.source.row_ids.to_list() == [70, 9, 41]
    assert "note" in truth.attributes.columns
