"""Why a score is what it is: against tidecv, on paper, and each view against the others."""

import json

import numpy as np
import pandas as pd
import pytest
from support import PUBLIC, codes, datasets, needs_public_data, optional, oracles, save

import detmap
from detmap import Detections, GroundTruth, InputError

TIDECV_KINDS = {
    "Cls": "classification",
    "Loc": "localization",
    "Both": "both",
    "Dupe": "duplicate",
    "Bkg": "background",
    "Miss": "missed",
}


def tidecv_map(table):
    """Return the mAP of tidecv's table, on COCO's recall grid and without the classes that have no objects."""
    areas = []
    for curve in table.objs.values():
        if not curve.num_gt_positives:
            continue
        by_falling_score = sorted(curve.data_points.values(), key=lambda point: -point[0])
        tp = np.cumsum([is_tp for _, is_tp, _ in by_falling_score])
        precision = tp / np.arange(1, len(tp) + 1)
        recall = tp / curve.num_gt_positives
        areas.append(np.mean([precision[recall >= point].max(initial=0) for point in np.linspace(0, 1, 101)]))
    return np.mean(areas)


def tidecv_gain(run, kind):
    fixed = run.fix_errors(lambda error: isinstance(error, kind))
    return max(tidecv_map(fixed) - tidecv_map(run.ap_data), 0)


def assert_agrees_with_tidecv(truth, detections, iou_type, tolerance):
    tide = optional("tidecv").TIDE
    readers = optional("tidecv.datasets")
    mode = tide.BOX if iou_type == "bbox" else tide.MASK
    run = tide().evaluate(readers.COCO(str(truth)), readers.COCOResult(str(detections)), mode=mode)

    costs = detmap.evaluate(truth, detections, iou_type=iou_type).errors()
    for kind, rows in run.error_dict.items():
        expected = {"count": len(rows), "dAP": pytest.approx(tidecv_gain(run, kind), abs=tolerance)}
        assert costs[TIDECV_KINDS[kind.short_name]] == expected


@pytest.mark.parametrize("seed", range(6))
def test_errors_agree_with_tidecv(seed, tmp_path):
    truth, detections = datasets.plausible(seed, stray=0.13)
    for row in truth["annotations"]:
        row["segmentation"] = [[0, 0, 1, 0, 1, 1]]  # tidecv wants one
    truth_path = save(tmp_path / "truth.json", truth)
    detections_path = save(tmp_path / "detections.json", detections)
    assert_agrees_with_tidecv(truth_path, detections_path, "bbox", tolerance=1e-12)


@needs_public_data
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_errors_agree_with_tidecv_on_coco(iou_type):
    truth = PUBLIC / "coco-val2014-100" / "instances_val2014_100.json"
    detections = truth.with_name(f"instances_val2014_fake{iou_type}100_results.json")
    # Scores have three digits, and tidecv puts a false positive first among equals once it fixes anything.
    assert_agrees_with_tidecv(truth, detections, iou_type, tolerance=1e-4)


@pytest.mark.parametrize(
    ("own_overlap", "other_overlap", "expected"),
    [
        (0.3, 0, "localization"),
        (0.5, 0, "localization"),
        (0.3, 0.9, "localization"),
        (0, 0.5, "classification"),
        (0.9, 0.6, "classification"),
        (0.9, 0, "duplicate"),
        (0.9, 0.3, "duplicate"),
        (0, 0.3, "both"),
        (0, 0.1, "background"),
        (0, 0, "background"),
    ],
)
def test_the_kind_of_a_false_positive(own_overlap, other_overlap, expected):
    # An object that lies within the detection overlaps it by its share of the width.
    own = [0, 0, 100 * own_overlap, 100]
    other = [0, 0, 100 * other_overlap, 100]
    truth = GroundTruth(image_ids=[1, 1], boxes=[own, other], labels=[1, 2], box_format="xyxy")
    detections = Detections(
        image_ids=[1, 1], boxes=[[0, 0, 100, 100], own], labels=[1, 1], scores=[0.5, 0.9], box_format="xyxy"
    )
    assert detmap.evaluate(truth, detections, as_is=True, quiet=True).outcomes()["error"][0] == expected


def assert_classes_add_up(result):
    tp = np.array([row["TP"] for row in result.per_class])
    fp = np.array([row["FP"] for row in result.per_class])
    fn = np.array([row["FN"] for row in result.per_class])
    assert tp.sum() == result.operating_point["TP"]
    assert fp.sum() == result.operating_point["FP"]
    assert fn.sum() == result.operating_point["FN"]

    matrix = result.confusion().matrix
    np.testing.assert_equal(matrix.diagonal()[:-1], tp)
    np.testing.assert_equal(matrix.sum(axis=0)[:-1], tp + fp)
    np.testing.assert_equal(matrix.sum(axis=1)[:-1], tp + fn)


def assert_outcomes_add_up(result, detections, objects):
    point = result.operating_point
    assert len(detections) == result.counts["detections"]
    assert len(objects) == result.counts["objects"]
    assert (detections.outcome == "TP").sum() == point["TP"]
    assert (detections.outcome == "FP").sum() == point["FP"]
    assert (objects.outcome == "TP").sum() == point["TP"]
    assert (objects.outcome == "FN").sum() == point["FN"]

    true_positives = detections[detections.outcome == "TP"]
    assert objects.partner[true_positives.partner].tolist() == true_positives.index.tolist()
    assert (true_positives.iou >= point["iou"]).all()


def assert_explanation_adds_up(document, detections, objects):
    counts = {kind: cost["count"] for kind, cost in document["errors"].items()}
    assert counts.pop("missed") == (objects.error == "missed").sum()
    assert counts == {kind: (detections.error == kind).sum() for kind in counts}
    assert sum(counts.values()) == (detections.outcome_any_score == "FP").sum()

    n_binned = sum(row["count"] for row in document["calibration"]["bins"])
    assert n_binned == detections.outcome_any_score.isin(["TP", "FP"]).sum()

    point = document["operating_point"]
    assert sum(row["FP"] + row["FN"] for row in document["worst_images"]) == point["FP"] + point["FN"]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"protocol": "voc12", "score": 0.5},
        {"protocol": "openimages"},
        {"protocol": "lvis", "iou": 0.3},
        {"class_agnostic": True},
    ],
)
def test_the_views_agree(options, seed):
    sides = datasets.columns(*datasets.awkward(seed))
    result = detmap.evaluate(*sides, as_is=True, explain=True, **options)
    document = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    table = pd.DataFrame(result.outcomes())
    detections = table[table.kind == "detection"].set_index("row")
    objects = table[table.kind == "object"].set_index("row")

    assert_classes_add_up(result)
    assert_outcomes_add_up(result, detections, objects)
    assert_explanation_adds_up(document, detections, objects)


@pytest.mark.parametrize("seed", range(8))
def test_a_threshold_does_what_it_says_and_none_does_better(seed):
    sides = datasets.columns(*datasets.awkward(seed))  # whose scores are eighths
    points = [detmap.evaluate(*sides, score=eighths / 8, as_is=True).operating_point for eighths in range(1, 9)]
    points = [point for point in points if point["TP"]]
    point_at = {point["score"]: point for point in points}
    choices = detmap.evaluate(*sides, as_is=True).thresholds(min_precision=0.1, min_recall=0.3)["overall"]
    for goal, aim, allowed in [
        ("best_f1", "F1", points),
        ("at_min_precision", "recall", [point for point in points if point["precision"] >= 0.1]),
        ("at_min_recall", "precision", [point for point in points if point["recall"] >= 0.3]),
    ]:
        choice = choices[goal]
        assert choice["reachable"] == bool(allowed)
        if allowed:
            assert choice[aim] == max(point[aim] for point in allowed)
            assert choice["FP"] == point_at[choice["score"]]["FP"]


def paper_case(**options):
    """Evaluate a tight hit, a loose one, a cat taken for a dog, and a confident dog where nothing is labelled."""
    truth = GroundTruth(
        image_ids=[1, 1, 2, 2],
        labels=["cat", "cat", "cat", "dog"],
        boxes=[[0, 0, 10, 10], [20, 0, 30, 10], [0, 0, 10, 10], [50, 50, 60, 60]],
    )
    detections = Detections(
        image_ids=[1, 1, 2, 1],
        labels=["cat", "cat", "dog", "dog"],
        boxes=[[0, 0, 10, 10], [20, 0, 30, 8], [0, 0, 10, 10], [70, 70, 90, 90]],
        scores=[0.95, 0.65, 0.75, 0.91],
    )
    return detmap.evaluate(truth, detections, **options)


def test_on_paper():
    explanation = paper_case().explain()
    assert explanation["confusion"]["matrix"] == [[2, 1, 0], [0, 0, 1], [0, 1, 0]]
    # Cats: (0 + 0.2 / 0.5 + one false negative) / 3. Dogs have no hit.
    assert explanation["lrp"]["oLRP"] == pytest.approx((1.4 / 3 + 1) / 2)
    # The top bin has two detections, one right; the next two bins have one each.
    assert explanation["calibration"]["ECE"] == pytest.approx((abs(1 - 1.86) + 0.75 + 0.35) / 4)
    mistakes = [(row["suspicion"], row["labelled"]) for row in explanation["label_mistakes"]]
    assert mistakes == [("missing label", None), ("wrong class", "cat")]


def suspicions_beside_an_ignored_object(flags, label, box, **options):
    """Detect something near a small cat, and a large dog in its place."""
    truth = GroundTruth(
        image_ids=[1, 1],
        labels=["cat", "dog"],
        boxes=[[0, 0, 20, 20], [100, 100, 200, 200]],
        box_format="xyxy",
        **flags,
    )
    detections = Detections(
        image_ids=[1, 1], labels=[label, "dog"], boxes=[box, [100, 100, 200, 200]], scores=[0.9, 0.8], box_format="xyxy"
    )
    result = detmap.evaluate(truth, detections, score=0, as_is=True, quiet=True, **options)
    assert result.operating_point["FP"] == 1
    return [row["suspicion"] for row in result.explain()["label_mistakes"]]


@pytest.mark.parametrize(
    ("flags", "label", "box", "options", "expected"),
    [
        ({"difficult": [1, 0]}, "dog", [0, 0, 20, 20], {"protocol": "voc12"}, []),
        ({"difficult": [1, 0]}, "cat", [0, 0, 20, 60], {"protocol": "voc12"}, []),
        ({"difficult": [1, 0]}, "cat", [40, 40, 60, 60], {"protocol": "voc12"}, ["missing label"]),
        ({}, "cat", [0, 0, 20, 60], {"only_area": "1000:inf"}, []),
        ({"crowd": [1, 0]}, "cat", [0, 0, 20, 60], {}, []),
        ({"crowd": [1, 0]}, "dog", [0, 0, 5, 5], {}, ["missing label"]),
    ],
)
def test_an_ignored_object_is_no_missing_label(flags, label, box, options, expected):
    assert suspicions_beside_an_ignored_object(flags, label, box, **options) == expected


def test_goals_move_the_operating_point_or_are_unreachable():
    assert paper_case(min_precision=0.9).operating_point["score"] == 0.95
    result = paper_case(min_recall=0.9, explain=True)
    assert "unreachable-goal" in codes(result)
    assert "unreachable" in str(result)


def test_slices_are_evaluations_of_their_images(tmp_path):
    truth, detections = datasets.plausible(0)
    sunny = list(range(3, 31, 3))
    for image in truth["images"]:
        image["weather"] = "sun" if image["id"] in sunny else "rain"
    paths = [save(tmp_path / "truth.json", truth), save(tmp_path / "detections.json", detections)]
    groups = save(tmp_path / "groups.csv", "Image;Group\n" + "".join(f"img_{image:04d}.jpg;sun\n" for image in sunny))
    expected = oracles.figures(oracles.pycocotools(truth, detections, imgIds=sunny).stats)

    result = detmap.evaluate(*paths)
    from_file = detmap.evaluate(*paths, groups=groups).to_dict()["slices"]["groups"]
    for slices in (result.slices("weather"), result.slices({"sun": sunny}), from_file):
        metrics = slices[-1]["metrics"]
        assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert sum(row["FP"] for row in result.slices("weather")) == result.operating_point["FP"]
    assert [row["name"] for row in result.slices()] == ["small", "medium", "large"]
    with pytest.raises(InputError, match="Did you mean 'weather'"):
        result.slices("wether")
