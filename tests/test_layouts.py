"""Geometry decides the format and the unit of boxes."""

import numpy as np
import pytest
from support import codes, datasets, oracles, save, writers
from support.datasets import HEIGHT, WIDTH

import detmap
from detmap import InputError
from detmap.data import Images
from detmap.engine.align.box_fit import check_box_formats
from detmap.engine.align.box_formats import UnclearBoxFormat, infer_box_format
from detmap.formats import reading
from detmap.formats.support.request import Request

TRUTH, DETECTIONS = datasets.plausible(7, images=30)
EXPECTED = oracles.figures(oracles.pycocotools(TRUTH, DETECTIONS).stats)

RANKED = [f"cat 0.2 0.2 0.2 0.2 {score / 100}" for score in range(40, 28, -1)]
RANKED[5] = RANKED[5].replace("cat 0.2", "cat 0.25")
TEXT_FILES = {
    # The lines of a file, the size of its image, whether the other side can check, and the box format or the doubt.
    "only corners stay inside": (["cat 0.9 70 70 90 90"], 100, False, "xyxy"),
    "only sizes stay inside": (["cat 0.9 5 5 60 3"], 100, False, "xywh"),
    "only centres stay inside": (["cat 0.9 80 80 40 40"], 100, False, "cxcywh"),
    "the score is where it can be": (["cat 70 70 90 90 0.9"], 100, False, "xyxy"),
    "corners or sizes": (["cat 0.9 10 10 40 40"], 100, True, "whether they are xyxy .* or xywh"),
    "a few sizes or centres": (["cat 0.9 50 50 20 20"], 100, False, "whether they are xywh .* or cxcywh"),
    "sizes that the other side checks": (["cat 0.9 50 50 20 20"], 100, True, "xywh"),
    "many sizes": (["cat 0.9 50 50 20 20"] * 30, 100, False, "xywh"),
    "many that are never inverted": (["cat 0.9 10 10 40 40"] * 30, np.nan, False, "xyxy"),
    "falling scores": (RANKED, 100, True, "cxcywh-normalized"),
    "too few to be ranked": (RANKED[:8], 100, True, "whether they are .*detections_format="),
    "nothing fits": (["cat 0.9 500 500 900 900"], 100, True, "whether they are .*detections_boxes="),
}


@pytest.mark.parametrize("case", TEXT_FILES)
def test_the_box_format_of_a_text_file(case, tmp_path):
    lines, size, checked_later, outcome = TEXT_FILES[case]
    save(tmp_path / "a.txt", "\n".join(lines))
    rows = reading.read(str(tmp_path), Request(is_truth=False, geometry="bbox"))
    rows = rows.replace(images=rows.images.replace(sizes=np.full((1, 2), size, float)))
    if outcome.startswith("whether"):
        with pytest.raises(UnclearBoxFormat, match=outcome):
            infer_box_format(rows, checked_later=checked_later)
        return
    inferred = infer_box_format(rows, checked_later=checked_later)
    assert inferred.box_format == outcome
    assert codes(inferred.source) == ["layout-inferred"]


def test_stock_save_txt_gets_no_notice(tmp_path):
    labels, _ = writers.yolo(tmp_path, TRUTH)
    detections, _ = writers.save_txt(tmp_path / "run", TRUTH, DETECTIONS)
    result = detmap.evaluate(labels, detections)
    assert result.metrics["mAP"] == pytest.approx(EXPECTED["mAP"], abs=1e-12)
    assert codes(result) == []


def as_centres(box):
    left, top, width, height = box
    return [left + width / 2, top + height / 2, width, height]


def as_shares(box):
    return (np.array(box) / [WIDTH, HEIGHT, WIDTH, HEIGHT]).tolist()


def rewritten(rows, change):
    return [row | {"bbox": change(row["bbox"])} for row in rows]


def both(change):
    return TRUTH | {"annotations": rewritten(TRUTH["annotations"], change)}, rewritten(DETECTIONS, change)


@pytest.mark.parametrize(("box_format", "change"), [("xyxy", datasets.corners), ("cxcywh", as_centres)])
def test_another_box_format_on_both_sides_is_refused(box_format, change, evaluate_json):
    truth, detections = both(change)
    with pytest.raises(InputError, match=f'truth_boxes="{box_format}".*detections_boxes="{box_format}".*as_is='):
        evaluate_json(truth, detections)
    stated = evaluate_json(truth, detections, truth_boxes=box_format, detections_boxes=box_format)
    assert stated.metrics["mAP"] == pytest.approx(EXPECTED["mAP"], abs=1e-12)
    assert codes(stated) == []
    for options in ({"as_is": True}, {"truth_boxes": "xywh", "detections_boxes": "xywh"}):
        result = evaluate_json(truth, detections, **options)
        assert result.metrics["mAP"] == pytest.approx(oracles.pycocotools(truth, detections).stats[0], abs=1e-12)
        assert codes(result) == ["boxes-outside-images"] * 2


def test_corners_are_refused_although_they_gain_nothing(evaluate_json):
    _, of_other_objects = datasets.plausible(8, images=30)
    with pytest.raises(InputError, match='detections_boxes="xyxy"'):
        evaluate_json(TRUTH, rewritten(of_other_objects, datasets.corners))


def test_corners_in_yolo_labels_are_refused(tmp_path):
    truth, _ = writers.yolo(tmp_path, TRUTH, lambda box: as_shares(datasets.corners(box)))
    with pytest.raises(InputError, match='truth_boxes="xyxy-normalized"'):
        detmap.evaluate(truth, detmap.Detections(["img_0001"], [0], [[0, 0, 5, 5]], [0.5]))


def as_columns(rows, box_format=None):
    return detmap.Detections(
        image_ids=[row["image_id"] for row in rows],
        labels=[row["category_id"] for row in rows],
        boxes=[row["bbox"] for row in rows],
        scores=[row["score"] for row in rows],
        box_format=box_format,
    )


def test_sizes_in_columns_are_refused(tmp_path):
    _, of_other_objects = datasets.plausible(8, images=30)
    truth = save(tmp_path / "truth.json", TRUTH)
    with pytest.raises(InputError, match="box_format='xywh'"):
        detmap.evaluate(truth, as_columns(of_other_objects))
    evaluator = detmap.Evaluator(truth=truth)
    predictions, _ = datasets.per_image(TRUTH, of_other_objects)
    evaluator.update([entry | {"image_id": image} for image, entry in enumerate(predictions, 1)])
    assert "boxes-outside-images" in codes(evaluator.compute())


def test_corners_in_images_of_unknown_size_are_noticed(evaluate_json):
    bare = {"images": [{"id": image["id"]} for image in TRUTH["images"]]}
    truth, detections = both(datasets.corners)
    assert codes(evaluate_json(truth | bare, detections)) == ["layout-in-doubt"]
    assert codes(evaluate_json(TRUTH | bare, DETECTIONS)) == []


STRAYING = {
    "too large": lambda box, rng: box * [1, 1, 2, 2],
    "too large on all sides": lambda box, rng: box + np.tile(box[2:], 2) * [-0.5, -0.5, 1, 1],
    "shifted": lambda box, rng: box + np.array([90, 90, 0, 0]),
    "biased": lambda box, rng: box + np.tile(box[2:], 2) * [0.4, 0.4, 0, 0],
    "random": lambda box, rng: rng.uniform(0, 300, 4),
    "collapsed": lambda box, rng: np.array([150, 120, 300, 240]),
}


@pytest.mark.parametrize("way", STRAYING)
def test_a_model_that_strays_is_not_refused(way):
    for seed in range(40):
        rng = np.random.default_rng(seed)
        truth, detections = datasets.plausible(seed, images=[2, 5, 30][seed % 3])
        strayed = [row | {"bbox": STRAYING[way](np.array(row["bbox"]), rng)} for row in detections]
        rows = as_columns(strayed, "xywh")._loaded.rows.with_images(Images.from_caller(truth["images"]))
        check_box_formats([rows.replace(source=rows.source.replace(box_format_stated=False))], refuse=True)


def test_objects_cut_off_by_the_bottom_edge_are_no_centres(evaluate_json):
    boxes = [[100 + image, HEIGHT - 40, 40, 40 + image] for image in range(1, 41)]
    rows = [{"image_id": image, "category_id": 1, "bbox": box} for image, box in enumerate(boxes, 1)]
    result = evaluate_json(datasets.coco(range(1, 41), rows, [1]), [row | {"score": 0.1} for row in rows])
    assert result.metrics["mAP"] == pytest.approx(1)
    assert codes(result) == []


def test_centres_are_refused_if_they_were_clipped_as_centres(evaluate_json):
    rng = np.random.default_rng(0)
    corners = np.sort(rng.uniform(-0.1, 1.1, (200, 2, 2)).clip(0, 1), axis=1) * [WIDTH, HEIGHT]
    boxes = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]]).tolist()
    detections = [
        {"image_id": index % 30 + 1, "category_id": 1, "bbox": box, "score": index / 200}
        for index, box in enumerate(boxes)
    ]
    with pytest.raises(InputError, match='detections_boxes="cxcywh"'):
        evaluate_json(TRUTH, detections)


# They do not touch, unless each is taken to be one more pixel wide.
UNIT_OBJECT = [0.1, 0.1, 0.2, 0.2]
UNIT_DETECTION = [0.25, 0.1, 0.35, 0.2]


def test_unit_boxes_that_do_not_touch_do_not_match():
    detections = detmap.Detections([1], [1], [UNIT_DETECTION], [0.9])
    truth = detmap.GroundTruth([1], [1], [UNIT_OBJECT], images={1: (640, 480)})
    result = detmap.evaluate(truth, detections, protocol="voc12")
    assert result.metrics["mAP"] == 0
    assert set(codes(result)) == {"layout-inferred"}
    with pytest.raises(InputError, match=r"normalized and voc12 counts in pixels.*images="):
        detmap.evaluate(detmap.GroundTruth([1], [1], [UNIT_OBJECT]), detections, protocol="voc12")


@pytest.mark.parametrize("box_format", [None, "xyxy"])
def test_unit_boxes_in_the_evaluator(box_format):
    prediction = {"boxes": [UNIT_DETECTION], "labels": [1], "scores": [0.9]}
    target = {"boxes": [UNIT_OBJECT], "labels": [1]}
    evaluator = detmap.Evaluator("voc12", box_format)
    evaluator.update([prediction], [target | {"orig_size": (480, 640)}])
    assert evaluator.compute().metrics["mAP"] == 0
    evaluator.reset()
    evaluator.update([prediction], [target])
    with pytest.raises(InputError, match=r"normalized.*orig_size"):
        evaluator.compute()


def test_unit_boxes_have_their_true_sizes_or_none(evaluate_json):
    truth, detections = both(as_shares)
    metrics = evaluate_json(truth, detections).metrics
    assert {name: metrics[name] for name in EXPECTED} == pytest.approx(EXPECTED, abs=1e-12)
    result = evaluate_json(truth | {"images": [{"id": image["id"]} for image in TRUTH["images"]]}, detections)
    assert result.metrics["mAP"] == pytest.approx(EXPECTED["mAP"], abs=1e-12)
    assert result.metrics["mAP_small"] is None
    assert "sizes-unknown" in codes(result)


def test_unit_boxes_in_text_files_with_a_stated_box_format(tmp_path):
    save(tmp_path / "truth" / "a.txt", "cat 0.1 0.1 0.2 0.2")
    save(
        tmp_path / "detections" / "a.txt", "\n".join(f"cat 0.{score} 0.25 0.1 0.35 0.2" for score in range(99, 80, -1))
    )
    with pytest.raises(InputError, match="voc12 counts in pixels"):
        detmap.evaluate(
            tmp_path / "truth", tmp_path / "detections", protocol="voc12", truth_boxes="xyxy", detections_boxes="xyxy"
        )


def test_inspect_reads_unit_boxes_as_normalized(tmp_path):
    truth, _ = both(as_shares)
    report = detmap.inspect(save(tmp_path / "truth.json", truth))
    assert report["boxes"] == "xywh-normalized"
    assert report["sizes"]["large"] == sum(row["area"] >= 96**2 for row in TRUTH["annotations"])


def test_tiny_boxes_of_whole_numbers_are_pixels():
    truth = detmap.GroundTruth([1], [1], [[0, 0, 1, 1]])
    result = detmap.evaluate(truth, detmap.Detections([1], [1], [[0, 0, 1, 0]], [0.9]), protocol="voc12")
    assert result.metrics["mAP"] == 1  # 2 of 4 pixels
    assert codes(result) == []


def test_unit_keypoints_are_scored_in_pixels():
    """In an image of 1000 x 100, a point is 10 pixels off in a box of 100 x 100: OKS is exp(-100 / 800) = 0.88."""
    sizes = {1: (1000, 100)}
    options = {"iou_type": "keypoints", "sigmas": [0.1]}
    detections = detmap.Detections([1], [1], None, [0.9], keypoints=[[[0.05, 0.6]]])
    truth = detmap.GroundTruth([1], [1], [[0, 0, 0.1, 1]], keypoints=[[[0.05, 0.5]]], images=sizes)
    assert detmap.evaluate(truth, detections, **options).metrics["mAP"] == pytest.approx(0.8)
    for box, point in [([0, 0, 100, 100], [0.05, 0.5]), ([0, 0, 0.1, 1], [50, 50])]:
        mixed = detmap.GroundTruth([1], [1], [box], keypoints=[[point]], images=sizes)
        with pytest.raises(InputError, match=r"are in pixels. Give both in one unit"):
            detmap.evaluate(mixed, detections, **options)
