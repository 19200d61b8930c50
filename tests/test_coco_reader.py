"""COCO JSON as real tools write it: no field that changes its meaning is skipped, wherever in the file it is."""

import copy
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as codec
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import codes, datasets, optional, oracles, save, writers
from support.coco_sample import DETECTIONS, TRUTH, assert_metrics, named_from_zero, with_annotations, without

import detmap
from detmap import InputError, compat
from detmap.formats.coco.gathering import Gatherer
from detmap.formats.support import json_blocks


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """Cut even these files into many blocks, so that the first one does not show all that follows."""
    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 600)


@pytest.fixture
def evaluate(tmp_path):
    def run(truth, detections, **options):
        return detmap.evaluate(
            save(tmp_path / "truth.json", truth), save(tmp_path / "found.json", detections), **options
        )

    return run


def test_any_number_of_other_keys(evaluate):
    odd = {"__weakref__": 1, "track id": 2, 'a "b"': [2], "größe": {"c": 3}, "poly": [[1, 2]], "attributes": ["red"]}
    detections = [row | odd | {f"key{number}": 0} for number, row in enumerate(named_from_zero())]
    assert_metrics(evaluate(TRUTH, [dict(reversed(row.items())) for row in detections]))


def test_records_are_cut_into_blocks_whatever_key_they_start_with(evaluate, monkeypatch):
    lengths = []
    parse = Gatherer.__call__

    def measured(records, text):
        lengths.append(len(text))
        return parse(records, text)

    monkeypatch.setattr(Gatherer, "__call__", measured)
    assert_metrics(evaluate(TRUTH, [{"note": "first"} | DETECTIONS[0], *DETECTIONS[1:]]))
    assert max(lengths) < 2 * json_blocks.BLOCK_BYTES


def turned_truth():
    """Return the ground truth as CVAT exports it, with its last box drawn on its side and then turned upright."""
    truth = with_annotations(TRUTH, lambda row: row | {"segmentation": []})
    left, top, width, height = truth["annotations"][-1]["bbox"]
    on_its_side = [left + (width - height) / 2, top + (height - width) / 2, height, width]
    truth["annotations"][-1] |= {"bbox": on_its_side, "attributes": {"occluded": False, "rotation": 90.0}}
    return truth


def test_cvat_rotation_turns_a_box_also_late_in_the_file(evaluate):
    result = evaluate(turned_truth(), DETECTIONS)
    assert_metrics(result)
    assert codes(result) == ["boxes-turned"]


def test_cvat_rotation_is_clockwise(evaluate):
    # A 4 x 2 box about (10, 10), turned by the angle whose cosine is 0.8 and whose sine is 0.6.
    box = {"image_id": 1, "category_id": 1, "bbox": [8, 9, 4, 2], "attributes": {"rotation": 36.86989764584402}}
    truth = datasets.coco([1], [box], [1])
    detections = {"image_id": 1, "category_id": 1, "score": 0.9}
    poly = [9, 8, 12.2, 10.4, 11, 12, 7.8, 9.6]
    for options in ({}, {"truth_boxes": "xywh"}):
        assert evaluate(truth, [detections | {"poly": poly}], iou_type="obb", **options).metrics[
            "mAP"
        ] == pytest.approx(1)
    assert evaluate(truth, [detections | {"bbox": [7.8, 8, 4.4, 4]}]).metrics["mAP"] == pytest.approx(1)


def test_upright_boxes_are_not_taken_for_the_rotated_ones_beside_them(evaluate):
    truth = with_annotations(TRUTH, lambda row: row | {"rotated_box": [5, 5, 4, 2, 30]})
    with pytest.raises(InputError, match="its boxes have 4 numbers, and none is rotated"):
        evaluate(truth, [], iou_type="obb")


def test_an_image_size_that_is_no_number_names_its_image(evaluate):
    images = [*TRUTH["images"][:-1], TRUTH["images"][-1] | {"width": "n/a"}]
    with pytest.raises(InputError, match="image 12: its width and height must be numbers, not 'n/a'"):
        evaluate(TRUTH | {"images": images}, DETECTIONS)


def test_a_box_beside_an_outline_is_turned_already(evaluate):
    def outlined(row):
        return row | {"segmentation": [[0, 0, 5, 0, 5, 5]], "attributes": {"rotation": 30}}

    assert_metrics(evaluate(with_annotations(TRUTH, outlined), DETECTIONS))


@pytest.mark.parametrize(("field", "cause"), [({"angle": 30}, "angle is 30"), ({"bbox_mode": 0}, "bbox_mode is 0")])
def test_a_field_that_may_change_a_box_is_refused_until_the_layout_is_stated(field, cause, evaluate):
    detections = [row | {"angle": 0, "bbox_mode": 1} for row in DETECTIONS[:-1]] + [DETECTIONS[-1] | field]
    with pytest.raises(InputError, match=f"detection {len(detections)}: its {cause}"):
        evaluate(TRUTH, detections)
    assert_metrics(evaluate(TRUTH, detections, detections_boxes="xywh"))


def test_the_drop_in_ignores_what_pycocotools_ignores(tmp_path):
    truth = str(save(tmp_path / "truth.json", turned_truth()))
    detections = str(save(tmp_path / "found.json", [row | {"angle": 30} for row in named_from_zero()]))
    ours = compat.COCO(truth)
    theirs = COCO(truth)
    run = oracles.finish(compat.COCOeval(ours, ours.loadRes(detections), "bbox"))
    assert run.stats.tolist() == oracles.finish(COCOeval(theirs, theirs.loadRes(detections), "bbox")).stats.tolist()


def corners_of(box):
    left, top, right, bottom = datasets.corners(box)
    return [left, top, right, top, right, bottom, left, bottom]


def rle_of(box):
    left, top, right, bottom = datasets.corners(box)
    pixels = np.zeros((datasets.HEIGHT, datasets.WIDTH), np.uint8, order="F")
    pixels[top:bottom, left:right] = 1
    rle = codec.encode(pixels)
    return rle | {"counts": rle["counts"].decode()}


@pytest.mark.parametrize("missing", [{}, {"bbox": []}, {"bbox": None}])
@pytest.mark.parametrize("outline", [lambda box: [corners_of(box)[:6], corners_of(box)[2:]], corners_of, rle_of])
def test_labels_without_a_bbox_get_the_box_around_their_outline(outline, missing, evaluate):
    def change(row):
        if row["id"] < 5:
            return row
        return without(row, "bbox") | missing | {"segmentation": outline(row["bbox"])}

    assert_metrics(evaluate(with_annotations(TRUTH, change), DETECTIONS))


def test_a_label_with_no_shape_is_refused(evaluate):
    with pytest.raises(InputError, match="annotation 1: it has no bbox"):
        evaluate(with_annotations(TRUTH, lambda row: without(row, "bbox") | {"segmentation": []}), DETECTIONS)


def points_of(polygon):
    return np.reshape(polygon, (-1, 2)).tolist()


@pytest.mark.parametrize("spell", [list, points_of, lambda polygon: [points_of(polygon)]])
def test_polygons_that_are_flat_or_lists_of_points(spell, evaluate):
    truth, detections = datasets.with_masks(2)
    expected = oracles.figures(oracles.pycocotools(truth, detections, "segm").stats)
    for row in truth["annotations"][3:]:
        if not row["iscrowd"] and len(row["segmentation"]) == 1:
            row["segmentation"] = spell(row["segmentation"][0])
    assert_metrics(evaluate(truth, detections, iou_type="segm"), expected)


def test_rotated_results_without_a_bbox(evaluate, tmp_path):
    def rotated(row):
        left, top, width, height = row["bbox"]
        rbox = [left + width / 2, top + height / 2, width, height, 0]
        return without(row, "bbox") | {"rbox": rbox, "poly": corners_of(row["bbox"])}

    detections = list(map(rotated, DETECTIONS))
    assert_metrics(evaluate(TRUTH, detections))
    source = detmap.read_detections(tmp_path / "found.json")._loaded.rows.source
    assert (source.native, source.holds) == ("obb", ("obb",))
    only_rbox = [without(row, "poly") for row in detections]
    with pytest.raises(InputError, match="To read its rbox, state the layout"):
        evaluate(TRUTH, only_rbox)
    assert_metrics(evaluate(TRUTH, only_rbox, detections_boxes="cxcywha-radians-cw"))


def test_what_a_file_holds_is_told_from_all_of_it(tmp_path):
    detections = [row | {"segmentation": [], "keypoints": []} for row in DETECTIONS] * 20
    assert detmap.read_detections(save(tmp_path / "found.json", detections))._loaded.rows.source.holds == ()
    detections[-1] = detections[-1] | {"segmentation": [[0, 0, 5, 0, 5, 5]], "keypoints": [1, 1, 2]}
    assert detmap.read_detections(save(tmp_path / "found.json", detections))._loaded.rows.source.holds == (
        "segm",
        "keypoints",
    )


@pytest.mark.parametrize("points", [12, 17])
def test_keypoints_without_visibility(points, evaluate):
    """24 numbers could also be 8 keypoints with visibility: the ground truth tells."""
    truth, detections = datasets.with_keypoints(1, points)
    sigmas = np.full(points, 0.08)
    expected = oracles.pycocotools(truth, detections, "keypoints", kpt_oks_sigmas=sigmas).stats[0]
    pairs = [row | {"keypoints": np.reshape(row["keypoints"], (-1, 3))[:, :2].ravel().tolist()} for row in detections]
    result = evaluate(truth, pairs, iou_type="keypoints", sigmas=sigmas.tolist())
    assert result.metrics["mAP"] == pytest.approx(expected, abs=1e-12)


def test_a_skeleton_that_first_shows_late_in_the_file(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    truth = datasets.coco([1], [box] * 2000 + [box | {"keypoints": [1, 2, 2, 3, 4, 1]}], [1])
    keypoints = detmap.read_ground_truth(save(tmp_path / "truth.json", truth), iou_type="keypoints").keypoints
    assert keypoints[-2:].tolist() == [[[0, 0, 0], [0, 0, 0]], [[1, 2, 2], [3, 4, 1]]]


@pytest.mark.parametrize("offset", [2**63, 2**64, 10**30])
def test_huge_ids_stay_exact(offset, evaluate):
    def shifted(row):
        return row | {"image_id": row["image_id"] + offset, "category_id": row["category_id"] + offset}

    truth = with_annotations(TRUTH, shifted)
    for section in ("images", "categories"):
        truth[section] = [row | {"id": row["id"] + offset} for row in truth[section]]
    assert_metrics(evaluate(truth, list(map(shifted, DETECTIONS))))
    with pytest.raises(InputError, match=str(offset)):
        evaluate(TRUTH, [*DETECTIONS, DETECTIONS[0] | {"image_id": offset}])
    undeclared = evaluate(TRUTH, [*DETECTIONS, DETECTIONS[0] | {"category_id": offset}])
    assert_metrics(undeclared)
    assert "undeclared-classes" in codes(undeclared)
    truth = copy.deepcopy(TRUTH)
    truth["annotations"][0]["category_id"] = offset
    with pytest.raises(InputError, match="not among the declared categories"):
        evaluate(truth, DETECTIONS)


def masks_with_boxes(seed):
    truth, detections = datasets.with_masks(seed)
    return truth, detections, [row | {"bbox": codec.toBbox(row["segmentation"]).tolist()} for row in detections]


@pytest.mark.parametrize("seed", range(12))
def test_masks_are_sized_by_their_pixels_with_a_notice_if_boxes_would_differ(seed, evaluate):
    truth, detections, boxed = masks_with_boxes(seed)
    by_mask = oracles.figures(oracles.pycocotools(truth, detections, "segm").stats)
    by_box = oracles.figures(oracles.pycocotools(truth, boxed, "segm").stats)
    result = evaluate(truth, boxed, iou_type="segm")
    assert_metrics(result, by_mask)
    said = "".join(notice.message for notice in result.notices if notice.code == "sized-by-mask")
    differing = [name for name in by_mask if by_box[name] != pytest.approx(by_mask[name], abs=1e-12)]
    assert said.count(" for ") == len(differing)
    for name in differing:
        assert f"{name} {by_box[name]:.4f} for {by_mask[name]:.4f}" in said
    assert "sized-by-mask" not in codes(evaluate(truth, detections, iou_type="segm"))


@pytest.mark.parametrize("seed", range(3))
def test_the_notice_on_sizes_gives_the_figures_of_lvis(seed, evaluate):
    truth, detections, boxed = masks_with_boxes(seed)
    truth["annotations"] = [row for row in truth["annotations"] if not row["iscrowd"]]
    for image in truth["images"]:
        image |= {"neg_category_ids": [1, 2, 3, 4], "not_exhaustive_category_ids": [image["id"] % 4 + 1]}
    for category in truth["categories"]:
        category["frequency"] = "f"
    by_mask = oracles.lvis(truth, detections, "segm")
    by_box = oracles.lvis(truth, boxed, "segm")
    notices = evaluate(truth, boxed, iou_type="segm").notices
    said = "".join(notice.message for notice in notices if notice.code == "sized-by-mask")
    differing = [name for name in by_mask if by_box[name] != pytest.approx(by_mask[name], abs=1e-12)]
    assert said.count(" for ") == len(differing)
    for name in differing:
        assert f"{name} {by_box[name]:.4f}" in said


# The ids of COCO's 80 classes run to 90.
COCO_IDS = [key for key in range(1, 91) if key not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


@pytest.mark.parametrize("positions", [(0, 11, 60, 79), (0, 13, 30, 60)])
def test_cocos_91_ids_in_predictions_against_its_80_classes(positions, tmp_path):
    """With the second set of classes, the ids would also fit counting from 0 or from 1."""
    labels = with_annotations(TRUTH, lambda row: row | {"category_id": positions[row["category_id"] - 1] + 1})
    labels["categories"] = [{"id": position + 1, "name": f"kind{position}"} for position in range(80)]
    data_yaml, _ = writers.yolo(tmp_path / "data", labels)
    detections = []
    for row in DETECTIONS:
        class_id = COCO_IDS[positions[row["category_id"] - 1]]
        detections.append(row | {"file_name": f"img_{row['image_id']:04d}.jpg", "category_id": class_id})
    result = detmap.evaluate(data_yaml, save(tmp_path / "predictions.json", detections))
    assert_metrics(result)
    assert codes(result) == []


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_the_coco_export_of_supervision(iou_type, tmp_path):
    supervision = optional("supervision")
    truth, detections = (TRUTH, DETECTIONS) if iou_type == "bbox" else datasets.with_masks(4)
    annotations = {}
    for image in truth["images"]:
        path = tmp_path / image["file_name"]
        Image.new("RGB", (image["width"], image["height"])).save(path)
        rows = [row for row in truth["annotations"] if row["image_id"] == image["id"] and not row["iscrowd"]]
        masks = None
        if iou_type == "segm" and rows:
            masks = np.array([codec.decode(datasets.rle(row["segmentation"])) for row in rows], bool)
        annotations[str(path)] = supervision.Detections(
            xyxy=np.array([datasets.corners(row["bbox"]) for row in rows], float).reshape(-1, 4),
            mask=masks,
            class_id=np.array([row["category_id"] - 1 for row in rows], int),
        )
    classes = [category["name"] for category in truth["categories"]]
    export = tmp_path / "export.json"
    supervision.DetectionDataset(classes, list(annotations), annotations).as_coco(annotations_path=str(export))

    exported = json.loads(export.read_text())
    ids = {category["name"]: category["id"] for category in exported["categories"]}
    detections = [row | {"category_id": ids[f"kind{row['category_id']}"]} for row in detections]
    expected = oracles.figures(oracles.pycocotools(exported, detections, iou_type).stats)
    assert expected["mAP"] > 0.1
    assert_metrics(detmap.evaluate(export, save(tmp_path / "found.json", detections), iou_type=iou_type), expected)
