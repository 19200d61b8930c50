"""Choosing thresholds by goals, saving them, and false alarms.

All classes together have these (TP, FP) of six objects: (1, 0) at 0.9, (2, 1) at 0.7, (3, 3) at 0.4 and (4, 3) at 0.3.
"""

import json

import numpy as np
import pytest
from support import SAMPLES, codes
from support.ranked_outcomes import OUTCOMES, evaluate, outcomes_of, sides

import detmap
from detmap.formats.support.own_outputs import is_own_output


@pytest.mark.parametrize(
    ("goals", "score"),
    [
        ({"score": "best-f0.5"}, 0.3),  # 5 / 8.5, against 2.5 / 4.5 at 0.7
        ({"score": "best-f0.25"}, 0.9),  # 17 / 22, against 34 / 54 at 0.7
        ({"score": "best-f2", "min_precision": 0.6}, 0.7),
        ({"score": "best-f0.25", "min_recall": 0.3}, 0.7),
        ({"max_fp_per_image": 0}, 0.9),
        ({"max_fp_per_image": 0.5}, 0.7),
        ({"max_fp_per_image": 1.49}, 0.7),
        ({"max_fp_per_image": 1.5}, 0.3),
        ({"max_fp_per_image": 1.5, "min_precision": 0.6}, 0.7),
    ],
)
def test_goals_combine(goals, score):
    assert evaluate(**goals).operating_point["score"] == score
    assert evaluate().thresholds(**goals)["overall"]["at_all_goals"]["score"] == score


def test_the_budget_holds_when_the_goals_are_unreachable():
    result = evaluate(max_fp_per_image=0.5, min_recall=0.6)
    assert outcomes_of(result.operating_point) == (2, 1, 4)
    assert "unreachable-goal" in codes(result)

    led_by_a_mistake = detmap.evaluate(*sides({2: OUTCOMES[2]}), max_fp_per_image=0, quiet=True)
    assert outcomes_of(led_by_a_mistake.operating_point) == (0, 0, 3)


@pytest.mark.parametrize("goals", [{"score": "best-f0"}, {"score": "best"}, {"max_fp_per_image": -1}, {"score": 0.5}])
def test_what_is_no_goal_is_refused(goals):
    with pytest.raises(detmap.InputError):
        evaluate().thresholds(**goals)


@pytest.mark.parametrize(
    ("goals", "saved", "outcomes", "misses_goal"),
    [
        ({}, {"*": 0.3, "cat": 0.7, "dog": 0.3}, (4, 3, 2), False),
        # The dog is never more precise than 2/3.
        ({"min_precision": 0.9}, {"*": 0.9, "cat": 0.9, "dog": 0.3}, (3, 1, 3), True),
        ({"max_fp_per_image": 0}, {"*": 0.9, "cat": 0.9, "dog": np.nextafter(0.6, 1)}, (1, 0, 5), True),
        # One false positive buys two dogs, or one cat.
        ({"max_fp_per_image": 0.5}, {"*": 0.7, "cat": 0.9, "dog": 0.3}, (3, 1, 3), False),
        ({"max_fp_per_image": 1, "min_recall": 0.6}, {"*": 0.7, "cat": 0.7, "dog": 0.3}, (4, 2, 2), False),
        ({"max_fp_per_image": 0.5, "min_recall": 0.6}, {"*": 0.7, "cat": 0.9, "dog": 0.3}, (3, 1, 3), True),
    ],
)
def test_saved_thresholds(tmp_path, goals, saved, outcomes, misses_goal):
    path = tmp_path / "thresholds.json"
    result = evaluate(save_thresholds=path, **goals)
    assert json.loads(path.read_text()) == saved
    assert ("unreachable-class-goal" in codes(result)) == misses_goal
    assert outcomes_of(evaluate(score=path).operating_point) == outcomes
    assert is_own_output(str(path))


def test_a_class_with_no_hit_takes_the_threshold_of_all(tmp_path):
    path = tmp_path / "thresholds.json"
    result = detmap.evaluate(*sides({1: OUTCOMES[1], 2: [(0.6, False)]}), quiet=True, save_thresholds=path)
    assert json.loads(path.read_text()) == {"*": 0.7, "cat": 0.7}
    assert "no-class-threshold" in codes(result)


def test_thresholds_saved_without_classes_apply_without_classes(tmp_path):
    evaluate(class_agnostic=True).save_thresholds(tmp_path / "thresholds.json")
    assert json.loads((tmp_path / "thresholds.json").read_text()) == {"*": 0.3}


def test_no_thresholds_are_saved_without_scores(tmp_path):
    with pytest.raises(detmap.InputError, match="needs scores"):
        evaluate(no_scores=True).save_thresholds(tmp_path / "thresholds.json")


def test_the_method_warns_of_a_missed_goal(tmp_path):
    result = detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json")
    with pytest.warns(detmap.DetmapWarning, match="miss the goal, recall 1,"):
        result.save_thresholds(tmp_path / "thresholds.json", min_recall=1)


@pytest.mark.parametrize("seed", range(12))
def test_saved_thresholds_keep_the_budget_and_give_the_counts_they_were_chosen_for(tmp_path, seed):
    random = np.random.default_rng(seed)
    tied_scores = random.random(15, np.float32).tolist()
    outcomes = {
        key: [(float(random.choice(tied_scores)), bool(random.random() < hit_rate)) for _ in range(20)]
        for key, hit_rate in {1: 0.7, 2: 0.4, 3: 0}.items()
    }
    data = sides(outcomes, n_objects={1: 20, 2: 20}, n_images=100)
    budget = int(random.integers(30)) / 100
    others = [{}, {"min_precision": 0.6}, {"min_recall": 0.3}, {"score": "best-f2"}][seed % 4]
    path = tmp_path / "thresholds.json"
    chosen = detmap.evaluate(*data, max_fp_per_image=budget, save_thresholds=path, quiet=True, **others)
    applied = detmap.evaluate(*data, score=path, quiet=True)
    assert applied.operating_point["FP_per_image"] <= budget
    for promised, row in zip(chosen.thresholds()["per_class"], applied.per_class):
        if promised["at_all_goals"]["reachable"]:
            assert outcomes_of(row) == outcomes_of(promised["at_all_goals"])


def test_recall_against_false_positives_per_image():
    curve = evaluate().false_alarms()
    assert curve.scores.tolist() == [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]
    assert curve.fp_per_image.tolist() == [0, 0.5, 0.5, 1, 1.5, 1.5, 1.5, 2]
    assert curve.recall * 6 == pytest.approx([1, 1, 2, 2, 2, 3, 4, 4])
    assert evaluate().false_alarms("dog").recall * 3 == pytest.approx([0, 1, 2])


def test_log_average_miss_rate():
    # On ten images, four of the nine rates allow no false positive, two allow one, and three allow at least three.
    miss_rate = detmap.evaluate(*sides(n_images=10), quiet=True).to_dict()["miss_rate"]
    assert miss_rate["overall"] == pytest.approx(((5 / 6) ** 4 * (4 / 6) ** 2 * (2 / 6) ** 3) ** (1 / 9))
    assert miss_rate["per_class"] == [
        {"name": "cat", "miss_rate": pytest.approx(((2 / 3) ** 4 * (1 / 3) ** 5) ** (1 / 9))},
        {"name": "dog", "miss_rate": pytest.approx((1 / 3) ** (5 / 9))},
    ]


def test_the_miss_rate_never_splits_tied_scores():
    # The hit comes first, but only with its false positive, which two of the nine rates allow on two images.
    result = detmap.evaluate(*sides({1: [(0.5, True), (0.5, False)]}), quiet=True)
    assert result.miss_rate["overall"] == pytest.approx((2 / 3) ** (2 / 9))


def test_a_model_with_no_detections(tmp_path):
    result = detmap.evaluate(*sides({1: []}), max_fp_per_image=1, quiet=True)
    assert result.miss_rate["overall"] == 1
    assert not len(result.false_alarms().recall)
    result.plot_false_alarms()
    with pytest.raises(detmap.InputError, match="no detections"):
        result.save_thresholds(tmp_path / "thresholds.json")


def test_the_plot_marks_the_operating_point():
    marker = evaluate(score={"cat": 0.9, "*": 0.3}).plot_false_alarms().lines[-1]
    assert marker.get_xydata().tolist() == [[2 / 2, 3 / 6]]
