"""Gates, and the means over the classes that they can be on."""

import pytest

import detmap
from detmap import InputError

A = [0, 0, 10, 10]
B = [20, 0, 30, 10]
C = [40, 0, 50, 10]
D = [60, 0, 70, 10]
NOWHERE = [80, 0, 90, 10]
TRUTH = detmap.GroundTruth([1] * 4, [7, 7, 7, 9], [A, B, C, D], names={7: "cat", 8: "bird", 9: "dog"})


def model(scale=1.0):
    """Return a model that finds everything, so that its best F1 is at its lowest score, 0.3 times the scale."""
    scores = [scale * score for score in (0.9, 0.8, 0.5, 0.3)]
    return detmap.Detections([1] * 4, [7, 7, 7, 9], [A, B, C, D], scores)


def gate_of(baseline, rival, **options):
    (gate,) = detmap.compare(TRUTH, {"old": baseline, "new": rival}, resamples=0, **options).gates
    return gate


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("metric", "drop"),
    [("recall", 1 / 2), ("cat:recall", 1 / 3), ("F1", 1 / 3), ("macro.recall", 2 / 3), ("dog:precision", 1)],
)
def test_a_gate_on_a_rate_holds_the_baselines_threshold(saved, metric, drop):
    # At 0.3, scores of 0.36, 0.32, 0.2 and 0.12 leave two of the three cats, and no dog.
    baseline = detmap.evaluate(TRUTH, model()).to_dict() if saved else model()
    gate = gate_of(baseline, model(0.4), max_drop={metric: 0.01})
    assert not gate.passed
    assert gate.value == pytest.approx(drop)
    assert gate.held_score == 0.3
    assert "baseline's score threshold, 0.3" in gate.message


def test_a_floor_in_a_comparison_holds_it_too():
    gate = gate_of(model(), model(0.4), fail_under={"recall": 0.9})
    assert not gate.passed
    assert gate.value == 0.5


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("stated", [{"score": "best-f1"}, {"score": 0.1}, {"min_precision": 0.9}, {"min_recall": 1}])
def test_a_stated_operating_point_is_kept(saved, stated):
    baseline = detmap.evaluate(TRUTH, model(), **stated).to_dict() if saved else model()
    gate = gate_of(baseline, model(0.4), max_drop={"recall": 0.01}, **stated)
    assert gate.passed
    assert gate.value == 0
    assert gate.held_score is None


@pytest.mark.parametrize("saved", [False, True])
def test_a_scored_baseline_brings_the_threshold_that_it_was_given(saved):
    result = detmap.evaluate(TRUTH, model(), score=0.35)
    gate = gate_of(result.to_dict() if saved else result, model(0.4), max_drop={"recall": 0.01})
    assert gate.value == 3 / 4 - 1 / 4
    assert gate.held_score == 0.35


def test_ap_has_no_threshold_to_hold():
    gate = gate_of(model(), model(0.4), max_drop={"mAP": 0})
    assert gate.passed
    assert gate.held_score is None


def test_a_saved_rival_cannot_be_counted_again():
    with pytest.raises(InputError, match="new is a saved result"):
        gate_of(model(), detmap.evaluate(TRUTH, model(0.4)).to_dict(), max_drop={"recall": 0.01})


def test_a_live_result_is_counted_again_at_the_baselines_threshold():
    gate = gate_of(model(), detmap.evaluate(TRUTH, model(0.4)), max_drop={"recall": 0.01})
    assert gate.value == pytest.approx(1 / 2)


def test_means_over_the_classes():
    # Cats: TP 2, FP 2, FN 1. The dog is missed, and there is no bird to find.
    detections = detmap.Detections(
        image_ids=[1] * 5,
        labels=[7, 7, 7, 7, 8],
        boxes=[A, B, NOWHERE, NOWHERE, NOWHERE],
        scores=[0.9, 0.8, 0.7, 0.6, 0.5],
    )
    point = detmap.evaluate(TRUTH, detections, score=0).to_dict()["operating_point"]
    assert point["macro"] == pytest.approx({"precision": 1 / 4, "recall": 1 / 3, "F1": 2 / 7})
    assert point["precision"] == 2 / 5
    assert point["recall"] == 2 / 4


def test_there_is_no_mean_over_no_classes():
    crowd = detmap.GroundTruth([1], [7], [A], crowd=[1])
    result = detmap.evaluate(crowd, detmap.Detections([1], [7], [A], [1]))
    assert result.operating_point["macro"] == {"precision": None, "recall": None, "F1": None}


# One cat is found with IoU 0.72, and the dog exactly. So the cat's AP is 34/101 up to IoU 0.7, and 0 above.
LOOSE = detmap.Detections([1, 1], [7, 9], [[0, 0, 10, 7.2], D], [0.9, 0.8])
CAT_AP50 = 34 / 101
CAT_AP = CAT_AP50 / 2
MAP = (CAT_AP + 1) / 2
MAP50 = (CAT_AP50 + 1) / 2


@pytest.mark.parametrize(
    ("names", "value"),
    [
        (["mAP50-95", "mAP@0.5:0.95", "AP@[.5:.05:.95]", "metrics/mAP50-95(B)", "coco/bbox_mAP", "AP"], MAP),
        (["map50_95", "mAP5095", "map_50_to_95"], MAP),
        (["AP50", "map_50", "mAP@.5", "metrics/mAP_0.5", "bbox/AP50", "eval_map_50"], MAP50),
        (["APs", "map_small", "bbox_mAP_s"], MAP),
        (["AR100", "mar_100", "AR@100", "mar_small", "AR"], (1 / 6 + 1) / 2),
        (["metrics/recall(B)", "macro_recall"], (1 / 3 + 1) / 2),
        (["recall"], 2 / 4),
        (["7:AP", "cat:mAP", "Cat:mAP50-95", "7:mAP@0.5:0.95"], CAT_AP),
        (["7:AP50", "cat:AP@0.5"], CAT_AP50),
        (["9:recall"], 1),
    ],
)
def test_other_tools_names_and_class_ids(names, value):
    gates = detmap.evaluate(TRUTH, LOOSE, fail_under=dict.fromkeys(names, 0.1)).gates
    assert [gate.value for gate in gates] == pytest.approx([value] * len(names))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("mAP50-95", "other thresholds were scored"),
        ("mAP@0.75", "IoU 0.75 was not scored"),
        ("metrics/mAP50(M)", "bbox was scored"),
        ("fitness", "unknown metric"),
        ("5:AP", "no class '5'"),
    ],
)
def test_a_name_for_what_was_not_scored_is_refused(name, words):
    with pytest.raises(InputError, match=words):
        detmap.evaluate(TRUTH, LOOSE, protocol="voc12", fail_under={name: 0.1})


def test_a_class_id_with_a_saved_baseline():
    gate = gate_of(detmap.evaluate(TRUTH, model()), LOOSE, max_drop={"7:AP50": 0.1})
    assert gate.value == pytest.approx(1 - CAT_AP50)


def test_a_saved_baseline_keeps_the_figures_that_depend_on_options():
    baseline = detmap.evaluate(TRUTH, model(), iou=0.42).to_dict()
    assert gate_of(baseline, LOOSE, iou=0.42, max_drop={"cat:AP42": 0.1}).value == pytest.approx(1 - CAT_AP50)
    assert gate_of(baseline, LOOSE, iou=0.42, max_drop={"mAP42": 0.1}).value == pytest.approx(1 - MAP50)
