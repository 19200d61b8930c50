"""Boundary AP: its overlap on paper, its figures against faster-coco-eval, and each way in."""

import copy

import numpy as np
import pytest
from support import optional, save

import detmap

# Heights and widths. Their boundaries are from 1 to 8 pixels deep, and 2% of three diagonals ends in a half.
SIZES = [(9, 14), (60, 45), (75, 100), (105, 140), (225, 300), (200, 31), (131, 177)]
AP_NAMES = ["mAP", "mAP50", "mAP75", "mAP_small", "mAP_medium", "mAP_large"]
AR_NAMES = ["mAR1", "mAR10", "mAR100", "mAR_small", "mAR_medium", "mAR_large"]


def encode(bitmap):
    """Write a bitmap as COCO's compressed RLE."""
    rle = optional("pycocotools.mask").encode(np.asfortranarray(bitmap, np.uint8))
    return {"size": rle["size"], "counts": rle["counts"].decode()}


def blob(rng, centre, radii, size):
    """Make a mask that may pass the image's edge: a polygon, or an RLE with a hole and some specks missing."""
    if rng.random() < 0.4:
        angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
        reach = rng.uniform(0.97, 1.03, (12, 1)) * radii
        points = centre + reach * np.column_stack([np.sin(angles), np.cos(angles)])
        return [points[:, ::-1].round(2).ravel().tolist()]
    distance = np.linalg.norm((np.indices(size).transpose(1, 2, 0) - centre) / radii, axis=2)
    hole = rng.choice([0, 0.1, 0.3])
    return encode((distance < 1) & (distance >= hole) & (rng.random(size) > 0.0005))


def random_masks(seed):
    """Make COCO labels with crowds, and results that are near copies of them."""
    rng = np.random.default_rng(seed)
    images, objects, detections = [], [], []
    for image_id, size in enumerate(SIZES * 2, 1):
        images.append({"id": image_id, "height": size[0], "width": size[1]})
        for _ in range(4):
            centre = rng.uniform(0, 1, 2) * size
            radii = rng.uniform(0.15, 0.8, 2) * size
            place = {"image_id": image_id, "category_id": int(rng.integers(1, 3))}
            facts = {"id": len(objects) + 1, "iscrowd": int(rng.random() < 0.15), "area": float(np.pi * radii.prod())}
            objects.append({**place, **facts, "segmentation": blob(rng, centre, radii, size)})
            for _ in range(2):
                mask = blob(rng, centre + rng.normal(0, 0.005, 2) * size, radii, size)
                if isinstance(mask, list):  # the oracle takes results as RLE alone
                    [mask] = optional("pycocotools.mask").frPyObjects(mask, *size)
                    mask["counts"] = mask["counts"].decode()
                detections.append({**place, "score": rng.random(), "segmentation": mask})
    categories = [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}]
    return {"images": images, "annotations": objects, "categories": categories}, detections


def oracle_figures(truth, detections):
    """Ask faster-coco-eval for the twelve figures."""
    oracle = optional("faster_coco_eval")
    labels = oracle.COCO(copy.deepcopy(truth))
    run = oracle.COCOeval_faster(labels, labels.loadRes(copy.deepcopy(detections)), "boundary")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return list(run.stats[:12])


@pytest.mark.parametrize("seed", range(3))
def test_figures_agree_with_faster_coco_eval(seed):
    truth, detections = random_masks(seed)
    expected = pytest.approx(oracle_figures(truth, detections), abs=1e-12)
    result = detmap.evaluate(truth, detections, iou_type="boundary", quiet=True)
    assert [result.metrics[name] for name in AP_NAMES + AR_NAMES] == expected
    assert 0.05 < result.metrics["mAP"] < detmap.evaluate(truth, detections, iou_type="segm", quiet=True).metrics["mAP"]


def shifted_squares():
    """Draw two squares of side 20, one pixel apart, in an image whose boundaries are 2 pixels deep.

    The masks' IoU is 380 / 420, which passes 9 thresholds. Each boundary has 400 - 256 = 144 pixels. They share
    2 * 19 at the top and at the bottom, and 16 at each side, so their IoU is 108 / 180 = 0.6, which passes 3.
    """
    bitmaps = np.zeros((2, 1, 60, 80), bool)
    bitmaps[0, 0, :20, :20] = True
    bitmaps[1, 0, :20, 1:21] = True
    return {"masks": bitmaps[0], "labels": [1]}, {"masks": bitmaps[1], "labels": [1], "scores": [0.9]}


@pytest.fixture
def square_files(tmp_path):
    """Save the squares as COCO labels and results."""
    target, prediction = shifted_squares()
    place = {"image_id": 1, "category_id": 1}
    truth = {
        "images": [{"id": 1, "width": 80, "height": 60}],
        "categories": [{"id": 1, "name": "tile"}],
        "annotations": [{**place, "id": 1, "bbox": [0, 0, 20, 20], "segmentation": encode(target["masks"][0])}],
    }
    detections = [{**place, "score": 0.9, "segmentation": encode(prediction["masks"][0])}]
    return save(tmp_path / "truth.json", truth), save(tmp_path / "model.json", detections)


def test_values_in_memory():
    target, prediction = shifted_squares()
    result = detmap.evaluate([target], [prediction], iou_type="boundary", quiet=True)
    assert result.metrics["mAP"] == pytest.approx(0.3)


def test_evaluator():
    target, prediction = shifted_squares()
    evaluator = detmap.Evaluator(iou_type="boundary")
    evaluator.update([prediction], [target])
    assert evaluator.compute().metrics["mAP"] == pytest.approx(0.3)


def test_sides_that_were_read_before(square_files):
    truth = detmap.read_ground_truth(square_files[0])
    detections = detmap.read_detections(square_files[1], iou_type="segm")
    assert detmap.evaluate(truth, detections, iou_type="boundary", quiet=True).metrics["mAP"] == pytest.approx(0.3)


def test_analyses_and_report_use_the_boundaries(square_files, tmp_path):
    outputs = {"outcomes": tmp_path / "outcomes.csv", "report": tmp_path / "report.html"}
    detmap.evaluate(*square_files, iou_type="boundary", explain=True, quiet=True, **outputs)
    assert "0.6" in (tmp_path / "outcomes.csv").read_text().splitlines()[1].split(",")
    assert (tmp_path / "report.html").exists()


def test_boxes_alone_are_refused(square_files):
    boxes = [{"image_id": 1, "category_id": 1, "score": 0.9, "bbox": [0, 0, 20, 20]}]
    with pytest.raises(detmap.InputError, match="no segmentation"):
        detmap.evaluate(square_files[0], boxes, iou_type="boundary", quiet=True)
