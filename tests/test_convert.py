"""`convert` writes what other tools read back, keeps what a score depends on, and destroys nothing."""

import json

import pytest
from support import ROOT, codes, command, optional, save

import detmap

SAMPLES = ROOT / "data_samples"
TRUTH = {
    "images": [
        {"id": 7, "file_name": "a.jpg", "width": 200, "height": 100},
        {"id": 9, "file_name": "empty.jpg", "width": 50, "height": 50},
    ],
    "categories": [{"id": 3, "name": "cat"}, {"id": 5, "name": "dog"}, {"id": 8, "name": "owl"}],
    "annotations": [
        {"id": 1, "image_id": 7, "category_id": 3, "bbox": [10, 20, 30, 40], "area": 700, "iscrowd": 0},
        {"id": 2, "image_id": 7, "category_id": 5, "bbox": [100, 50, 80, 25], "area": 2000, "iscrowd": 1},
    ],
}


@pytest.fixture
def truth(tmp_path):
    return save(tmp_path / "truth.json", TRUTH)


def test_coco_keeps_ids_empty_images_flags_and_areas(truth, tmp_path):
    conversion = detmap.convert(truth, tmp_path / "out.json")
    written = optional("pycocotools.coco").COCO(tmp_path / "out.json").dataset
    assert {key: written[key] for key in TRUTH} == TRUTH
    assert conversion.notices == []


def test_coco_keeps_masks_and_keypoints_beside_boxes(tmp_path):
    shapes = {"segmentation": [[10, 20, 40, 20, 40, 60]], "keypoints": [12, 22, 2, 0, 0, 0], "num_keypoints": 1}
    annotations = [TRUTH["annotations"][0] | shapes]
    detmap.convert(save(tmp_path / "in.json", TRUTH | {"annotations": annotations}), tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text())["annotations"] == annotations


def test_masks_that_are_left_out_get_a_notice(truth, tmp_path):
    result = {"image_id": 7, "category_id": 3, "bbox": [10, 20, 30, 40], "score": 0.5}
    mask = {"segmentation": [[10, 20, 40, 20, 40, 60]]}
    found = save(tmp_path / "found.json", [result | mask])
    assert codes(detmap.convert(found, tmp_path / "out.csv", quiet=True)) == ["not-converted"]
    assert codes(detmap.convert(found, tmp_path / "out.json", truth=truth, quiet=True)) == ["not-converted"]
    assert codes(detmap.convert(found, tmp_path / "out.json", iou_type="segm", quiet=True)) == ["not-converted"]
    assert json.loads((tmp_path / "out.json").read_text()) == [result | mask]


def test_classes_that_are_spelt_alike_keep_their_names(tmp_path):
    detmap.convert(detmap.GroundTruth([1, 1], ["A", "a"], [[0, 0, 5, 5]] * 2), tmp_path / "out.json", quiet=True)
    assert [row["name"] for row in json.loads((tmp_path / "out.json").read_text())["categories"]] == ["A", "a"]


def test_coco_keeps_the_lists_of_lvis(tmp_path):
    lists = {"neg_category_ids": [8], "not_exhaustive_category_ids": [3]}
    lvis = TRUTH | {
        "images": [image | lists for image in TRUTH["images"]],
        "categories": [category | {"frequency": "r"} for category in TRUTH["categories"]],
    }
    detmap.convert(save(tmp_path / "in.json", lvis), tmp_path / "out.json")
    written = json.loads((tmp_path / "out.json").read_text())
    assert {key: written[key] for key in lvis} == lvis


def test_subsets_and_class_maps(truth, tmp_path):
    detmap.convert(truth, tmp_path / "out.json", class_map="cat=pet", only_classes="pet", only_images=[7])
    written = json.loads((tmp_path / "out.json").read_text())
    assert [image["id"] for image in written["images"]] == [7]
    assert [category["name"] for category in written["categories"]] == ["pet"]
    assert [annotation["bbox"] for annotation in written["annotations"]] == [[10, 20, 30, 40]]


def test_detections_take_the_ids_and_sizes_of_a_test_set(tmp_path):
    test_set = save(tmp_path / "test.json", TRUTH | {"annotations": []})
    save(tmp_path / "found" / "a.txt", "1 0.5 0.5 0.25 0.5 0.9\n")
    detmap.convert(tmp_path / "found", tmp_path / "out.json", truth=test_set, classes_by_index=True, quiet=True)
    results = optional("pycocotools.coco").COCO(test_set).loadRes(str(tmp_path / "out.json"))
    (result,) = results.dataset["annotations"]
    assert (result["image_id"], result["category_id"], result["bbox"]) == (7, 5, [75, 25, 50, 50])


def test_normalized_boxes_without_sizes_are_refused(tmp_path):
    save(tmp_path / "labels" / "a.txt", "1 0.5 0.5 0.25 0.5\n")
    with pytest.raises(detmap.InputError, match="size of 1 image"):
        detmap.convert(tmp_path / "labels", tmp_path / "out.json")
    assert not (tmp_path / "out.json").exists()


def test_files_named_by_numbers_keep_them_as_ids(tmp_path):
    source = save(tmp_path / "in.csv", "filename,class,xmin,ymin,xmax,ymax\n002.jpg,cat,1,2,5,9\n005.jpg,cat,1,2,5,9\n")
    assert codes(detmap.convert(source, tmp_path / "out.json", quiet=True)) == ["ids-lacking"]
    assert [image["id"] for image in json.loads((tmp_path / "out.json").read_text())["images"]] == [2, 5]


def test_an_ignore_region_still_ignores_every_class(tmp_path):
    lines = ["Car 0 0 0 10 10 50 50", "Van 0 0 0 60 10 90 50", "DontCare -1 -1 -10 100 100 200 200"]
    save(tmp_path / "kitti" / "a.txt", "".join(f"{line} 1 1 1 1 1 1 1\n" for line in lines))
    detmap.convert(tmp_path / "kitti", tmp_path / "out.json", quiet=True)
    boxes = [[110, 110, 130, 130], [110, 110, 130, 130], [10, 10, 50, 50], [60, 10, 90, 50]]
    found = detmap.Detections(["a"] * 4, ["Car", "Van"] * 2, boxes, [0.9, 0.9, 0.5, 0.5])
    assert detmap.evaluate(tmp_path / "out.json", found, quiet=True).metrics["mAP"] == pytest.approx(1)


def test_a_table_has_rows_for_empty_images_and_classes(truth, tmp_path):
    detmap.convert(truth, tmp_path / "out.parquet")
    table = optional("pyarrow.parquet").read_table(tmp_path / "out.parquet").to_pydict()
    assert table["image_id"] == [7, 7, 9, None]
    assert table["class_name"] == ["cat", "dog", None, "owl"]
    assert table["w"] == [30, 80, None, None]
    assert table["area"] == [700, 2000, None, None]
    assert table["iscrowd"] == [0, 1, None, None]


@pytest.mark.parametrize("suffix", ["json", "csv", "parquet"])
def test_both_sides_score_the_same_afterwards(suffix, tmp_path):
    sides = [SAMPLES / "truth.json", SAMPLES / "model_a.json"]
    converted = [detmap.convert(side, tmp_path / f"{side.stem}.{suffix}").path for side in sides]
    expected = detmap.evaluate(*sides).metrics
    assert detmap.evaluate(*converted).metrics == expected
    assert detmap.evaluate(converted[0], sides[1]).metrics == expected
    assert detmap.evaluate(sides[0], converted[1]).metrics == expected


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_coco_comes_back_whole_from_a_table(suffix, truth, tmp_path):
    detmap.convert(truth, tmp_path / f"table.{suffix}")
    detmap.convert(tmp_path / f"table.{suffix}", tmp_path / "back.json")
    written = json.loads((tmp_path / "back.json").read_text())
    assert {key: written[key] for key in TRUTH} == TRUTH


def test_an_input_is_never_replaced(truth, tmp_path):
    (tmp_path / "link.json").symlink_to(truth)
    with pytest.raises(detmap.InputError, match="would overwrite"):
        detmap.convert(truth, tmp_path / "link.json")
    assert json.loads(truth.read_text()) == TRUTH


def test_the_command(truth, tmp_path):
    run = command("convert", truth, tmp_path / "out.csv")
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout == f"Wrote 2 objects in 2 images to {tmp_path / 'out.csv'}, as csv.\n"
    run = command("convert", truth, tmp_path / "out.bin")
    assert run.returncode == 2
    assert "--to" in run.stderr


@pytest.mark.parametrize("extra", [{}, {"scores": [0.5]}], ids=["labels", "detections"])
def test_a_list_without_image_ids_is_told_that_the_output_needs_them(extra, tmp_path):
    entries = [{"boxes": [[0, 0, 9, 9]], "labels": [1], **extra}]
    with pytest.raises(detmap.InputError, match="no image_id, and the output must say which image"):
        detmap.convert(entries, tmp_path / "out.json")
    assert list(tmp_path.iterdir()) == []
