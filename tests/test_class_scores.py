"""Score thresholds by class: stating them, and what is refused."""

import json
import pickle

import pytest
from support import codes, save
from support.ranked_outcomes import OUTCOMES, evaluate, outcomes_of, sides

import detmap


@pytest.mark.parametrize(
    "score",
    [{"cat": 0.7, "dog": 0.4, "*": 0.55}, {1: 0.7, 2: 0.4, 3: 0.55}, '{"Cat": 0.7, "2": 0.4, "*": 0.55}'],
)
def test_each_class_is_counted_at_its_own_threshold(score):
    result = evaluate(score=score)
    assert [outcomes_of(row) for row in result.per_class] == [(2, 1, 1), (1, 1, 2), (0, 0, 0)]
    assert [row["score"] for row in result.per_class] == [0.7, 0.4, 0.55]
    point = result.operating_point
    assert (point["score"], point["by_class"], point["FP_per_image"]) == (None, True, 2 / 2)
    assert result.metrics == evaluate().metrics
    assert "each class's own score" in result.to_text()


@pytest.mark.parametrize("line", ['score = "scores.json"', 'score = {cat = 0.7, "*" = 0.35}'])
def test_a_config_file_has_a_table_or_a_path_from_its_own_folder(tmp_path, line):
    save(tmp_path / "scores.json", {"cat": 0.7, "*": 0.35})
    result = evaluate(config=save(tmp_path / "detmap.toml", line))
    assert outcomes_of(result.operating_point) == (3, 3, 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"cart": 0.5, "*": 0.1}, "no class 'cart'. The classes are 'cat', 'dog', 'fox'"),
        ({"cat": 0.5, "dog": 0.5}, "no threshold for 'fox'"),
        ({"cat": 0.5, "1": 0.6, "*": 0.1}, "'cat' and '1' are one class"),
        ('{"cat": 0.5, "cat": 0.6}', "'cat' has two thresholds"),
        ('{"cat": NaN}', "threshold of 'cat' is not a number"),
        ({"cat": None}, "threshold of 'cat' is not a number"),
        ({}, "no thresholds"),
        ([0.5], "no JSON object"),
        ("cat: 0.5", "not JSON"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, content, cause):
    with pytest.raises(detmap.InputError, match=f"scores.json: .*{cause}"):
        evaluate(score=save(tmp_path / "scores.json", content))


def test_a_class_without_detections_needs_no_threshold():
    result = detmap.evaluate(*sides({1: OUTCOMES[1], 2: []}), score={"cat": 0.7, "fox": 0.1}, quiet=True)
    assert [row["score"] for row in result.per_class] == [0.7, None, 0.1]
    assert outcomes_of(result.operating_point) == (2, 1, 4)


def test_thresholds_may_name_classes_that_only_classes_leaves_out():
    result = evaluate(score={"cat": 0.7, "dog": 0.4}, only_classes="dog")
    assert outcomes_of(result.operating_point) == (1, 1, 2)


def test_thresholds_name_the_classes_after_a_map():
    result = evaluate(score={"pet": 0.6, "fox": 0.5}, class_map="cat=pet,dog=pet")
    assert outcomes_of(result.operating_point) == (2, 3, 4)
    with pytest.raises(detmap.InputError, match=r"no class 'cat'\. After the class map"):
        evaluate(score={"cat": 0.6, "*": 0.5}, class_map="cat=pet,dog=pet")


def test_without_classes_only_the_threshold_of_all_applies():
    assert outcomes_of(evaluate(score={"*": 0.7}, class_agnostic=True).operating_point) == (2, 1, 4)
    with pytest.raises(detmap.InputError, match="leaves no classes"):
        evaluate(score={"cat": 0.7, "*": 0.1}, class_agnostic=True)


def test_no_output_replaces_the_thresholds(tmp_path):
    path = save(tmp_path / "scores.json", {"*": 0.5})
    with pytest.raises(detmap.InputError, match="also an input"):
        evaluate(score=path, json=path)


def test_a_gate_on_a_rate_counts_at_the_stated_thresholds():
    truth, detections = sides()
    lower = [{**row, "score": row["score"] - 0.05} for row in detections]
    options = {"score": {"cat": 0.7, "*": 0.3}, "max_drop": "recall=0", "resamples": 0, "quiet": True}
    [gate] = detmap.compare(truth, {"old": detections, "new": lower}, **options).gates
    assert gate.value == pytest.approx(4 / 6 - 2 / 6)  # the cat at 0.7 and the dog at 0.3 are lost

    other_thresholds = evaluate(score={"cat": 0.8, "*": 0.3}).to_dict()
    with pytest.raises(detmap.InputError, match="another threshold"):
        detmap.compare(truth, {"old": other_thresholds, "new": lower}, **options)


def test_a_baseline_saved_by_class_needs_its_thresholds():
    truth, detections = sides()
    models = {"old": evaluate(score={"cat": 0.8, "*": 0.3}).to_dict(), "new": detections}
    with pytest.raises(detmap.InputError, match="Give the same thresholds"):
        detmap.compare(truth, models, fail_under="recall=0.5", quiet=True)


def test_merged_evaluators_save_the_thresholds_of_all_their_images(tmp_path):
    path = tmp_path / "thresholds.json"
    target = {"boxes": [[0, 0, 10, 10]], "labels": [4]}
    first, second = (detmap.Evaluator(save_thresholds=path, box_format="xyxy", quiet=True) for _ in range(2))
    first.update([{**target, "scores": [0.75]}], [target])
    second.update([{**target, "scores": [0.25]}], [target])
    first.merge(second)
    first.compute()
    assert json.loads(path.read_text()) == {"*": 0.25, "4": 0.25}


def test_an_evaluator_waits_for_a_class_that_is_yet_to_come():
    evaluator = detmap.Evaluator(score={0: 0.5, 1: 0.9, 7: 0.1}, box_format="xyxy", quiet=True)
    target = {"boxes": [[0, 0, 10, 10], [20, 0, 30, 10]], "labels": [0, 1]}
    evaluator.update([{**target, "scores": [0.6, 0.6]}], [target])
    result = pickle.loads(pickle.dumps(evaluator)).compute()
    assert outcomes_of(result.operating_point) == (1, 0, 1)
    assert "class-not-seen" in codes(result)
