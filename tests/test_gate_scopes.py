"""Gates from above, on every class and on slices, on two images whose figures can be worked on paper.

| image | cat | dog | bird (no objects) |
| day | 2 large objects, both hit | 1 large object, hit | 2 false positives |
| night | 2 small objects, one hit; 1 small false positive | 1 large object, missed | |
"""

import json

import pytest
from support import command

import detmap
from detmap import InputError
from detmap.metrics.gate_scopes import Every, Scope, parse_scope

DAY, NIGHT = 1, 2
CAT, DOG, BIRD = 1, 2, 3


def record(image, label, place, side=100, **others):
    """Return a COCO record with a square box at one of some places far apart."""
    return {"image_id": image, "category_id": label, "bbox": [200 * place, 0, side, side], **others}


OBJECTS = [
    record(DAY, CAT, 0),
    record(DAY, CAT, 1),
    record(DAY, DOG, 2),
    record(NIGHT, CAT, 0, side=10),
    record(NIGHT, CAT, 1, side=10, attributes={"occluded": True}),
    record(NIGHT, DOG, 2),
]
TRUTH = {
    "images": [{"id": DAY, "scene": "day", "time": "12:30"}, {"id": NIGHT, "scene": "night", "time": "23:00"}],
    "categories": [{"id": CAT, "name": "cat"}, {"id": DOG, "name": "dog"}, {"id": BIRD, "name": "bird"}],
    "annotations": [{"id": number, "area": row["bbox"][2] ** 2, **row} for number, row in enumerate(OBJECTS, start=1)],
}
MODEL = [
    record(DAY, CAT, 0, score=0.9),
    record(DAY, CAT, 1, score=0.9),
    record(DAY, DOG, 2, score=0.6),
    record(DAY, BIRD, 3, score=0.7),
    record(DAY, BIRD, 4, score=0.7),
    record(NIGHT, CAT, 0, side=10, score=0.8),
    record(NIGHT, CAT, 5, side=10, score=0.7),
]
# It loses the cat at night, and sees one more bird.
WORSE = [*MODEL[:5], MODEL[6], record(NIGHT, BIRD, 3, score=0.7)]


def gate_of(**options):
    """Return the one gate of the model, by default at a score threshold that all detections reach."""
    (gate,) = detmap.evaluate(TRUTH, MODEL, **{"score": 0.5, "quiet": True, **options}).gates
    return gate


def gate_of_worse(**options):
    """Return the one gate of the worse model in a comparison."""
    (gate,) = detmap.compare(TRUTH, {"old": MODEL, "new": WORSE}, resamples=0, quiet=True, **options).gates
    return gate


@pytest.mark.parametrize(
    ("metric", "value"),
    [
        ("TP", 4),
        ("FP", 3),
        ("FN", 2),
        ("FP_per_image", 1.5),
        ("fppi", 1.5),
        ("cat:FP_per_image", 0.5),
        ("dog:FN", 1),
        ("scene=night:recall", 1 / 3),
        ("scene=night:cat:AP50", 51 / 101),
        ("scene=night:mAP", 51 / 101 / 2),
        ("scene=day:FP_per_image", 2),
        ('time="23:00":FN', 2),
        ("occluded=true:FN", 1),
        # Half of the objects are hit before any false positive, and no more within 1 for each image.
        ("miss_rate", 1 / 2),
        ("cat:miss_rate", 1 / 4),
        # The dog follows 2 false positives, which are more than 1 for each image by day.
        ("scene=day:miss_rate", 1 / 3),
        ("size=small:recall", 1 / 2),
        ("size=small:FP_per_image", 1 / 2),
        ("size=small:mAP@0.5:0.95", 51 / 101),
        ("size=small:mAR100", 1 / 2),
        ("size=large:recall", 3 / 4),
        ("size=large:mAP50", (1 + 51 / 101) / 2),
        ("size=large:dog:recall", 1 / 2),
        ("size=large:macro.recall", 3 / 4),
    ],
)
def test_a_gate_from_above_passes_up_to_its_limit(metric, value):
    gate = gate_of(fail_over={metric: value})
    assert gate.passed
    assert gate.value == pytest.approx(value)
    assert not gate_of(fail_over=f"{metric}={value - 0.01}").passed


def test_the_command_fails_from_above(tmp_path):
    (tmp_path / "truth.json").write_text(json.dumps(TRUTH))
    (tmp_path / "model.json").write_text(json.dumps(MODEL))
    (tmp_path / "gates.toml").write_text('score = 0.5\nfail-over = { FP = 1, "*:FN" = 1 }')
    run = command("evaluate", tmp_path / "truth.json", tmp_path / "model.json", "--config", tmp_path / "gates.toml")
    assert run.returncode == 1
    assert "FP is 3, 2 above 1." in run.stdout.splitlines()[0]


def test_a_star_names_the_classes_that_fail_and_those_left_out():
    gate = gate_of(fail_under="*:recall=0.8")
    assert (gate.passed, gate.value, gate.failed_for, gate.left_out) == (False, 0.5, ("dog", "cat"), ("bird",))
    assert gate.message == (
        "*:recall is below 0.8 for 2 of 2 classes: dog (0.5000), cat (0.7500). Left out for having no objects: bird."
    )
    assert gate_of(fail_under="*:recall=0.6").to_row()["failed_for"] == ["dog"]
    assert gate_of(fail_under="*:recall=0.5").passed


def test_false_alarms_count_in_a_class_with_no_objects():
    assert gate_of(fail_over="*:FP=1").failed_for == ("bird",)


def test_a_class_that_is_never_reported_fails_on_precision():
    gate = gate_of(fail_under="*:precision=0.1", score=0.75)
    assert (gate.failed_for, gate.value) == (("dog",), 0)


def test_stars_for_slices_and_classes():
    gate = gate_of(fail_under="size=*:recall=0.6")
    assert (gate.failed_for, gate.left_out) == (("small",), ("medium",))
    assert gate_of(fail_under="size=*:*:recall=0.6").failed_for == ("small:cat", "large:dog")


def test_a_slice_keeps_the_threshold_of_all_the_data():
    # The best F1 is at 0.8, which loses the dog. By day alone it would be at 0.9, and at night alone recall is 1/3.
    gate = gate_of(fail_under="scene=*:recall=0.7", score=None)
    assert (gate.failed_for, gate.value) == (("night", "day"), pytest.approx(1 / 3))


def test_a_gate_on_a_group():
    assert gate_of(fail_over="groups=dark:FN=1", groups={"dark": [NIGHT]}).value == 2
    assert gate_of_worse(max_drop="groups=dark:FN=0", groups={"dark": [NIGHT]}).value == 1


def test_a_saved_baseline_serves_for_the_slices_that_it_holds():
    def gate_against(saved, limit):
        models = {"old": saved, "new": WORSE}
        return detmap.compare(TRUTH, models, max_drop=limit, score=0.5, quiet=True).gates[0]

    saved = detmap.evaluate(TRUTH, MODEL, score=0.5, slice_by="scene", quiet=True).to_dict()
    assert gate_against(saved, "scene=night:recall=0").value == pytest.approx(1 / 3)
    assert gate_against(saved, "scene=night:FP_per_image=0").value == 1
    assert gate_against(saved, "cat:miss_rate=0").value == pytest.approx(1 / 4)
    with pytest.raises(InputError, match="undefined in the saved result"):
        gate_against(saved, "scene=night:*:precision=0")
    with pytest.raises(InputError, match="has no slice '12:30'"):
        gate_against(saved, 'time="12:30":recall=0')
    saved["slices"]["scene"][1]["objects"] += 1
    with pytest.raises(InputError, match="other objects"):
        gate_against(saved, "scene=night:recall=0")


def test_the_evaluator_checks_gates_on_classes_and_sizes():
    evaluator = detmap.Evaluator(box_format="xywh", fail_over="FP=0", fail_under="size=small:*:recall=0.6")
    boxes = [[0, 0, 10, 10], [50, 0, 10, 10]]
    evaluator.update([{"boxes": boxes[:1], "labels": [1], "scores": [0.9]}], [{"boxes": boxes, "labels": [1, 1]}])
    assert [(gate.passed, gate.value) for gate in evaluator.compute().gates] == [(False, 0.5), (True, 0)]


def test_a_drop_in_a_figure_of_errors_is_a_rise():
    gate = gate_of_worse(max_drop="FP=0", score=0.5)
    assert gate.message == "new: FP rose by 1, 1 more than the allowed 0."
    assert gate_of_worse(max_drop="FP_per_image=0.5", score=0.5).passed


def test_a_comparison_holds_the_baselines_threshold_for_every_kind_of_gate():
    # The baseline's best F1 is 6/9, at 0.8. There the worse model hits 2 of 4 cats, where the baseline hits 3.
    gate = gate_of_worse(max_drop="*:recall=0.1")
    assert (gate.failed_for, gate.value, gate.held_score) == (("cat",), 0.25, 0.8)
    assert gate_of_worse(max_drop="size=small:recall=0.1").value == 0.5
    assert gate_of_worse(max_drop="scene=night:recall=0.1").value == pytest.approx(1 / 3)
    assert gate_of_worse(fail_over="FN=3").value == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fail_under": "FP=3"}, "Use --fail-over|Use fail_over"),
        ({"fail_under": "scene=night:recall"}, "METRIC=VALUE"),
        ({"fail_under": "scene=night:mean_iou=0.5", "no_scores": True, "score": None}, "has no mean_iou"),
        ({"fail_over": "FP=-1"}, "below 0"),
        ({"fail_over": "recall=60"}, "not between 0 and 1"),
        ({"fail_under": "weather=rain:recall=0.5"}, "nothing has the field 'weather'.*'scene'.*'occluded'"),
        ({"fail_under": "scene=nigt:recall=0.5"}, "'day', 'night'"),
        ({"fail_over": "size=small:miss_rate=0.5"}, "has no miss_rate"),
        ({"fail_under": "size=tiny:recall=0.5"}, "'small', 'medium', 'large'"),
        ({"fail_under": "size=medium:recall=0.5"}, "undefined"),
        ({"fail_under": "size=medium:*:recall=0.5"}, "undefined"),
        ({"fail_under": "size=small:recall=0.5", "area_ranges": "none"}, "no sizes"),
        ({"fail_under": 'size="small:recall=0.5'}, "neither a class nor a slice"),
    ],
)
def test_a_gate_that_cannot_be_checked_is_an_error(options, words):
    with pytest.raises(InputError, match=words):
        gate_of(**options)


@pytest.mark.parametrize(
    ("text", "scope"),
    [
        ("a:b", Scope(class_word="a:b")),
        ("speed=30", Scope(class_word="speed=30")),
        ('"speed"=30', Scope(field="speed", value="30")),
        ('"*"', Scope(class_word="*")),
        ('"a=b"="c:""d""":*', Scope(field="a=b", value='c:"d"', class_word=Every.ONE)),
        ("scene=*:speed=30", Scope(field="scene", value=Every.ONE, class_word="speed=30")),
    ],
)
def test_names_with_colons_and_equals_signs(text, scope):
    assert parse_scope(text, ["a:b", "speed=30"]) == scope
