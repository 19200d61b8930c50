"""Why a score is what it is: against tidecv, on paper, and each view against the others."""

import json

import numpy as np
import pandas as pd
import pytest
from support import PUBLIC, codes, datasets, needs_public_data, optional, oracles, save

import detmap
from detmap import Detections, GroundTruth, InputError

KINDS = {
    "Cls": "classification",
    "Loc": "localization",
    "Both": "both",
    "Dupe": "duplicate",
    "Bkg": "background",
    "Miss": "missed",
}


def assert_agrees_with_tidecv(truth, found, iou_type, tolerance):
    """tidecv's counts, and its gains once they use COCO's recall grid and leave out classes without objects."""
    tide, readers = optional("tidecv").TIDE, optional("tidecv.datasets")
    run = tide().evaluate(
        readers.COCO(str(truth)), readers.COCOResult(str(found)), mode=tide.BOX if iou_type == "bbox" else tide.MASK
    )

    def mean_ap(table):
        areas = []
        for curve in (curve for curve in table.objs.values() if curve.num_gt_positives):
            hits = np.cumsum([hit for _, hit, _ in sorted(curve.data_points.values(), key=lambda point: -point[0])])
            precision, recall = hits / np.arange(1, len(hits) + 1), hits / curve.num_gt_positives
            areas.append(np.mean([precision[recall >= point].max(initial=0) for point in np.linspace(0, 1, 101)]))
        return np.mean(areas)

    errors = detmap.evaluate(truth, found, iou_type=iou_type).errors()
    for kind, rows in run.error_dict.items():
        gain = mean_ap(run.fix_errors(lambda error: isinstance(error, kind))) - mean_ap(run.ap_data)  # noqa: B023
        assert errors[KINDS[kind.short_name]] == {"count": len(rows), "dAP": pytest.approx(max(gain, 0), abs=tolerance)}


@pytest.mark.parametrize("seed", range(6))
def test_errors_agree_with_tidecv(seed, tmp_path):
    truth, found = datasets.plausible(seed, stray=0.13)
    for row in truth["annotations"]:
        row["segmentation"] = [[0, 0, 1, 0, 1, 1]]  # tidecv wants one
    assert_agrees_with_tidecv(save(tmp_path / "truth.json", truth), save(tmp_path / "found.json", found), "bbox", 1e-12)


@needs_public_data
@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_errors_agree_with_tidecv_on_coco(iou_type):
    folder = PUBLIC / "coco-val2014-100"
    # Scores have three digits, and tidecv puts a false positive first among equals once it fixes anything.
    assert_agrees_with_tidecv(
        folder / "instances_val2014_100.json",
        folder / f"instances_val2014_fake{iou_type}100_results.json",
        iou_type,
        1e-4,
    )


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
    result = detmap.evaluate(*datasets.columns(*datasets.awkward(seed)), as_is=True, explain=True, **options)
    document, matrix, table = (
        json.loads(json.dumps(result.to_dict(), allow_nan=False)),
        result.confusion().matrix,
        pd.DataFrame(result.outcomes()),
    )
    tp, fp, fn = (np.array([row[key] for row in result.per_class]) for key in ("TP", "FP", "FN"))
    point = result.operating_point
    assert (tp.sum(), fp.sum(), fn.sum()) == (point["TP"], point["FP"], point["FN"])
    np.testing.assert_equal(
        [matrix.diagonal()[:-1], matrix.sum(axis=0)[:-1], matrix.sum(axis=1)[:-1]], [tp, tp + fp, tp + fn]
    )

    detections, objects = (table[table.kind == kind].set_index("row") for kind in ("detection", "object"))
    assert (len(detections), len(objects)) == (result.counts["detections"], result.counts["objects"])
    assert [(detections.outcome == "TP").sum(), (detections.outcome == "FP").sum()] == [point["TP"], point["FP"]]
    assert [(objects.outcome == "TP").sum(), (objects.outcome == "FN").sum()] == [point["TP"], point["FN"]]
    hits = detections[detections.outcome == "TP"]
    assert objects.partner[hits.partner].tolist() == hits.index.tolist()
    assert (hits.iou >= point["iou"]).all()

    counts = {kind: error["count"] for kind, error in document["errors"].items()}
    assert counts.pop("missed") == (objects.error == "missed").sum()
    assert counts == {kind: (detections.error == kind).sum() for kind in counts}
    assert sum(counts.values()) == (detections.outcome_any_score == "FP").sum()
    assert (
        sum(row["count"] for row in document["calibration"]["bins"])
        == detections.outcome_any_score.isin(["TP", "FP"]).sum()
    )
    assert sum(row["FP"] + row["FN"] for row in document["worst_images"]) == point["FP"] + point["FN"]


@pytest.mark.parametrize("seed", range(8))
def test_a_threshold_does_what_it_says_and_none_does_better(seed):
    data = datasets.columns(*datasets.awkward(seed))
    points = [detmap.evaluate(*data, score=eighths / 8, as_is=True).operating_point for eighths in range(1, 9)]
    points = [point for point in points if point["TP"]]
    chosen = detmap.evaluate(*data, as_is=True).thresholds(min_precision=0.1, min_recall=0.3)["overall"]
    for goal, aim, allowed in [
        ("best_f1", "F1", points),
        ("at_min_precision", "recall", [point for point in points if point["precision"] >= 0.1]),
        ("at_min_recall", "precision", [point for point in points if point["recall"] >= 0.3]),
    ]:
        assert chosen[goal]["reachable"] == bool(allowed)
        if allowed:
            assert chosen[goal][aim] == max(point[aim] for point in allowed)
            assert chosen[goal]["FP"] == next(
                point["FP"] for point in points if point["score"] == chosen[goal]["score"]
            )


def paper_case(**options):
    """A tight hit, a loose one, a cat taken for a dog, and a confident dog where nothing is labelled."""
    truth = GroundTruth(
        [1, 1, 2, 2], ["cat", "cat", "cat", "dog"], [[0, 0, 10, 10], [20, 0, 30, 10], [0, 0, 10, 10], [50, 50, 60, 60]]
    )
    boxes = [[0, 0, 10, 10], [20, 0, 30, 8], [0, 0, 10, 10], [70, 70, 90, 90]]
    return detmap.evaluate(
        truth, Detections([1, 1, 2, 1], ["cat", "cat", "dog", "dog"], boxes, [0.95, 0.65, 0.75, 0.91]), **options
    )


def test_on_paper():
    explained = paper_case().explain()
    assert explained["confusion"]["matrix"] == [[2, 1, 0], [0, 0, 1], [0, 1, 0]]
    # Cats: (0 + 0.2 / 0.5 + one miss) / 3. Dogs have no hit.
    assert explained["lrp"]["oLRP"] == pytest.approx((1.4 / 3 + 1) / 2)
    # The top bin has two detections, one right; the next two bins have one each.
    assert explained["calibration"]["ECE"] == pytest.approx((abs(1 - 1.86) + 0.75 + 0.35) / 4)
    assert [(row["suspicion"], row["labelled"]) for row in explained["label_mistakes"]] == [
        ("missing label", None),
        ("wrong class", "cat"),
    ]


def test_goals_move_the_operating_point_or_are_unreachable():
    assert paper_case(min_precision=0.9).operating_point["score"] == 0.95
    result = paper_case(min_recall=0.9, explain=True)
    assert "unreachable-goal" in codes(result)
    assert "unreachable" in str(result)


def test_slices_are_evaluations_of_their_images(tmp_path):
    truth, found = datasets.plausible(0)
    for image in truth["images"]:
        image["weather"] = "rain" if image["id"] % 3 else "sun"
    paths = save(tmp_path / "truth.json", truth), save(tmp_path / "found.json", found)
    result, sunny = detmap.evaluate(*paths), list(range(3, 31, 3))
    groups = save(tmp_path / "groups.csv", "Image;Group\n" + "".join(f"img_{image:04d}.jpg;sun\n" for image in sunny))
    expected = oracles.figures(oracles.pycocotools(truth, found, imgIds=sunny).stats)
    from_file = detmap.evaluate(*paths, groups=groups).to_dict()["slices"]["groups"]
    for rows in (result.slices("weather"), result.slices({"sun": sunny}), from_file):
        assert {name: rows[-1]["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert sum(row["FP"] for row in result.slices("weather")) == result.operating_point["FP"]
    assert [row["name"] for row in result.slices()] == ["small", "medium", "large"]
    with pytest.raises(InputError, match="Did you mean 'weather'"):
        result.slices("wether")
