"""Named models, and several runs of one recipe."""

import math
import statistics

import numpy as np
import pytest
from support import codes, datasets, oracles, save

import detmap
from detmap import InputError
from detmap.cli.models import by_name
from detmap.comparison import seeds, student

TRUTH, DETECTIONS = datasets.plausible(4, images=60)
NO_SPREAD = np.zeros(100)


def run_of(seed, kept=0.9):
    """Return a run that has kept a random share of the detections."""
    generator = np.random.default_rng(seed)
    return [row for row in DETECTIONS if generator.random() < kept]


def compare(models, **options):
    return detmap.compare(TRUTH, models, resamples=100, quiet=True, **options)


def row_of(comparison, name):
    return next(model for model in comparison.models if model["name"] == name)


@pytest.mark.parametrize(("degrees", "t"), [(1, 12.7062), (2, 4.3027), (4, 2.7764), (30, 2.0423), (10**6, 1.96)])
def test_t_is_that_of_the_tables(degrees, t):
    assert student.critical_value(0.05, degrees) == pytest.approx(t, abs=3e-4)
    assert student.two_tails(-t, degrees) == pytest.approx(0.05, abs=1e-4)


def test_variances_of_seeds_and_images_add_up():
    # Each s² is 0.01 with 2 degrees of freedom, and the draws' variance is 0.02 with 1.
    variance = seeds.variance_of_change([0.1, 0.2, 0.3], [0.4, 0.5, 0.6], draws=np.array([0, 0.2]), n_images=50)
    assert variance.value == pytest.approx(0.02 / 3 + 0.02)
    assert variance.degrees_of_freedom == pytest.approx(1 / (0.75**2 + 2 * 0.125**2 / 2))


def test_a_single_run_is_taken_to_vary_as_the_others_do():
    variance = seeds.variance_of_change([0.5], [0.1, 0.2, 0.3], draws=NO_SPREAD, n_images=50)
    assert variance.margin() == pytest.approx(4.3027 * math.sqrt(0.01 + 0.01 / 3), abs=1e-4)
    comparison = compare({"base": run_of(0), "ours": [run_of(1), run_of(2)]})
    assert "single-run" in codes(comparison)
    assert "runs" not in row_of(comparison, "base")


def test_equal_recipes_are_seldom_called_different():
    generator = np.random.default_rng(0)
    n_called = 0
    for first, second in generator.normal(0.4, 0.01, (1000, 2, 3)).tolist():
        variance = seeds.variance_of_change(first, second, draws=NO_SPREAD, n_images=500)
        n_called += variance.p_value(statistics.mean(first) - statistics.mean(second)) < 0.05
    assert 15 <= n_called <= 70


def test_means_deviations_and_gates():
    ours = [run_of(3, 0.7), run_of(4, 1.0), run_of(5, 0.85)]
    maps = [oracles.pycocotools(TRUTH, run).stats[0] for run in ours]
    comparison = compare({"base": [run_of(1), run_of(2)], "ours": ours}, fail_under={"mAP": 0.01})
    row = row_of(comparison, "ours")
    assert row["runs"] == 3
    assert row["metrics"]["mAP"] == pytest.approx(np.mean(maps))
    assert row["deviation"]["mAP"] == pytest.approx(np.std(maps, ddof=1))
    assert np.mean([entry["AP"] for entry in row["per_class"]]) == pytest.approx(np.mean(maps))
    assert comparison.gates[0].value == pytest.approx(np.mean(maps))
    assert comparison.results["ours"].metrics["mAP"] == pytest.approx(np.median(maps))
    assert f"{np.mean(maps):.3f} ± {np.std(maps, ddof=1):.3f}" in str(comparison)
    assert "run 3 of ours" in str(comparison)


def test_a_lucky_seed_is_no_better_recipe():
    assert row_of(compare({"base": run_of(1, 0.7), "ours": run_of(2, 1.0)}), "ours")["verdict"] == "better"
    recipes = {"base": [run_of(1, 0.7), run_of(3, 0.95)], "ours": [run_of(2, 1.0), run_of(4, 0.75)]}
    assert row_of(compare(recipes), "ours")["verdict"] == "too close to call"


def test_the_same_runs_do_not_drop():
    runs = [run_of(1, 0.7), run_of(2, 1.0), run_of(3)]
    comparison = compare({"base": runs, "ours": runs[::-1]}, max_drop={"mAP": 0, "recall": 0})
    assert [gate.value for gate in comparison.gates] == [0, 0]


def test_a_list_of_images_is_one_run():
    targets = [{"boxes": [[0, 0, 10, 10]], "labels": [1]}] * 2
    as_dicts = [{"boxes": [[0, 0, 10, 10]], "labels": [1], "scores": [0.9]}] * 2
    as_arrays = [np.array([[0, 0, 10, 10, 0.9, 1]])] * 2
    models = {"dicts": as_dicts, "arrays": as_arrays, "runs": [as_dicts, as_arrays]}
    comparison = detmap.compare(targets, models, resamples=0, quiet=True)
    assert [row_of(comparison, name).get("runs") for name in models] == [None, None, 2]


def test_runs_on_different_images_are_refused():
    half = [row for row in DETECTIONS if row["image_id"] <= 30]
    models = {"base": DETECTIONS, "ours": [DETECTIONS, half]}
    with pytest.raises(InputError, match=r"cover different images: ours \(run 2\), from .* lacks \d+ images"):
        compare(models)
    assert row_of(compare(models, only_images="detected"), "ours")["deviation"]["mAP"] == 0


def test_a_file_is_one_run_only(tmp_path):
    path = save(tmp_path / "run.json", DETECTIONS)
    with pytest.raises(InputError, match="given twice"):
        compare({"base": DETECTIONS, "ours": [path, path]})


def test_a_value_in_memory_is_one_run_only():
    result = detmap.evaluate(TRUTH, run_of(1), quiet=True)
    with pytest.raises(InputError, match="Runs 1 and 3 of 'ours' are the same Result object"):
        compare({"base": DETECTIONS, "ours": [result, run_of(2), result]})


def test_results_in_a_list_are_named_after_their_files(tmp_path):
    scored = detmap.evaluate(TRUTH, save(tmp_path / "scored.json", run_of(1)), quiet=True)
    unnamed = detmap.evaluate(TRUTH, run_of(2), json=tmp_path / "opened.json", quiet=True)
    comparison = compare([scored, unnamed, detmap.load(tmp_path / "opened.json")])
    assert {model["name"] for model in comparison.models} == {"scored", "model", "opened"}
    assert compare([run_of(3)], baseline=scored).baseline == "scored"


def test_names_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["a.json", "b.json", "lr=1.json", "base.json"]:
        (tmp_path / name).touch()
    assert by_name(["a.json", "lr=1.json"]) == ["a.json", "lr=1.json"]
    assert by_name(["base.json", "base=a.json", "lr=2=b.json", "base=lr=1.json"]) == {
        "base (2)": ["base.json"],
        "base": ["a.json", "lr=1.json"],
        "lr=2": ["b.json"],
    }
    with pytest.raises(InputError, match="NAME=PATH"):
        by_name(["base=", "a.json"])


def test_results_are_compared_as_their_detections_are():
    runs = {"base": [run_of(1), run_of(2)], "ours": [run_of(3), run_of(4)]}
    results = {name: [detmap.evaluate(TRUTH, run, quiet=True) for run in of_model] for name, of_model in runs.items()}
    expected = compare(runs).models
    assert compare(results).models == expected
    assert compare({"base": results["base"], "ours": runs["ours"]}).models == expected


def test_results_of_other_settings_or_ground_truth_are_refused():
    result = detmap.evaluate(TRUTH, DETECTIONS, quiet=True)
    with pytest.raises(InputError, match="ours: it was scored with other settings"):
        compare({"base": result, "ours": detmap.evaluate(TRUTH, DETECTIONS, protocol="voc12", quiet=True)})
    other = TRUTH | {"annotations": TRUTH["annotations"][1:]}
    with pytest.raises(InputError, match="other ground truth"):
        detmap.compare(other, {"base": result, "ours": result})


def test_a_result_with_its_objects_in_another_order_is_not_paired():
    reordered = TRUTH | {"annotations": TRUTH["annotations"][::-1]}
    comparison = compare({"base": run_of(1, 0.5), "ours": detmap.evaluate(reordered, DETECTIONS, quiet=True)})
    assert row_of(comparison, "ours")["verdict"] == "higher, untested"
    assert "unpaired" in codes(comparison)


def test_evaluators_are_compared_with_intervals():
    targets = [{"boxes": [[0, 0, 10, 10]], "labels": [1]}] * 12
    evaluators = {}
    for name, height in [("base", 7.2), ("ours", 10)]:
        evaluators[name] = detmap.Evaluator(quiet=True)
        evaluators[name].update([{"boxes": [[0, 0, 10, height]], "labels": [1], "scores": [0.9]}] * 12, targets)
    ours = row_of(detmap.compare(targets, evaluators, resamples=100, quiet=True), "ours")
    assert ours["change"]["mAP"]["low"] == pytest.approx(0.5)  # an IoU of 0.72 reaches five of the ten thresholds
    assert ours["verdict"] == "better"


def test_results_are_sliced_by_attributes_that_they_did_not_read(tmp_path):
    objects = [row | {"attributes": {"pose": "ab"[row["id"] % 2]}} for row in TRUTH["annotations"]]
    truth = save(tmp_path / "truth.json", TRUTH | {"annotations": objects})
    runs = {"base": run_of(1), "ours": run_of(2)}
    results = {name: detmap.evaluate(truth, run, quiet=True) for name, run in runs.items()}
    options = {"slice_by": "pose", "resamples": 0, "quiet": True}
    assert detmap.compare(truth, results, **options).models == detmap.compare(truth, runs, **options).models


def test_results_on_their_detected_images():
    half = [row for row in DETECTIONS if row["image_id"] <= 30]
    result = detmap.evaluate(TRUTH, half, only_images="detected", quiet=True)
    comparison = compare({"base": result, "ours": result}, only_images="detected")
    assert row_of(comparison, "ours")["verdict"] == "no difference"
