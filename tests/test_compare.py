"""Comparing models: the resampling is exact, and the verdicts are as sure as they claim."""

import csv
import json
import runpy

import numpy as np
import pytest
from support import ROOT, SAMPLES, codes, datasets, oracles, save, writers

import detmap
from detmap import InputError
from detmap._base.wrappers.resample import Batch
from detmap.comparison import fairness, roster, significance
from detmap.metrics.resampling import Resampler

TRUTH, DETECTIONS = datasets.plausible(4, images=60)


def sides_of(detections, truth=TRUTH):
    return datasets.columns(truth, detections)


def compare_models(*models, truth=TRUTH, resamples=200, **options):
    """Compare lists of COCO detections, which are named m0, m1 and so on."""
    named = {}
    for number, detections in enumerate(models):
        truth_side, named[f"m{number}"] = sides_of(detections, truth)
    return detmap.compare(truth_side, named, resamples=resamples, **options)


def by_name(comparison):
    return {model["name"]: model for model in comparison.models}


def verdicts(comparison):
    return [(model["name"], model["verdict"]) for model in comparison.models]


def reference_map(truth, detections):
    return oracles.pycocotools(truth, detections).stats[0]


def really_repeated(truth, detections, weights):
    """Return a data set with each image as often as its weight says, and the copies next to each other."""
    image_ids = []
    objects = []
    repeated_detections = []
    for image_id, weight in zip(sorted(image["id"] for image in truth["images"]), weights):
        for copy in range(weight):
            new_id = 100 * image_id + copy
            image_ids.append(new_id)
            objects += [row | {"image_id": new_id} for row in truth["annotations"] if row["image_id"] == image_id]
            repeated_detections += [row | {"image_id": new_id} for row in detections if row["image_id"] == image_id]
    objects = [row | {"id": number} for number, row in enumerate(objects, 1)]
    return datasets.coco(image_ids, objects, [2, 5, 6, 9]), repeated_detections


def resampled_metrics(truth, detections, weights, **options):
    result = detmap.evaluate(*sides_of(detections, truth), as_is=True, **options)
    (figures,) = Resampler(result._evaluation).figures(Batch(weights[np.newaxis]))
    return {name: None if np.isnan(value) else value for name, value in figures.metrics.items()}


@pytest.mark.parametrize("seed", range(20))
def test_a_weighted_resample_is_the_images_really_repeated(seed):
    truth, detections = datasets.awkward(seed)
    image_ids = [image["id"] for image in truth["images"]]
    weights = np.random.default_rng(seed).choice([0, 1, 2, 3, 6], len(image_ids)).astype(np.int32)
    weights[sorted(image_ids).index(image_ids[0])] += 1  # the first image always has objects and detections
    copies = really_repeated(truth, detections, weights)

    metrics = resampled_metrics(truth, detections, weights)
    expected = oracles.figures(oracles.pycocotools(*copies).stats)
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)

    for options in ({"protocol": "voc12"}, {"protocol": "openimages"}, {"protocol": "ultralytics", "iou": "0.05:0.95"}):
        expected = detmap.evaluate(*datasets.columns(*copies), as_is=True, **options).metrics
        assert resampled_metrics(truth, detections, weights, **options) == pytest.approx(expected, abs=1e-12)


def test_a_model_differs_from_itself_by_exactly_nothing():
    twin = by_name(compare_models(DETECTIONS, DETECTIONS))["m1"]
    class_changes = [row["change"] for row in twin["per_class"]]
    for change in [*twin["change"].values(), *class_changes]:
        assert (change["value"], change["low"], change["high"], change["p"]) == (0, 0, 0, 1)
    assert twin["rank"] == 1
    assert twin["verdict"] == "no difference"
    assert twin["where"]["objects"]["gained"] == 0
    assert twin["where"]["images"] == []


def test_ranking_verdicts_and_the_class_that_broke():
    _, better = datasets.plausible(4, 60, stray=0.02)
    broken = [row | {"bbox": [0, 0, 1, 1]} if row["category_id"] == 3 else row for row in DETECTIONS]
    comparison = compare_models(DETECTIONS, broken, better)
    assert verdicts(comparison) == [("m2", "better"), ("m0", "baseline"), ("m1", "worse")]

    baseline = by_name(comparison)["m0"]
    worse = by_name(comparison)["m1"]
    difference = reference_map(TRUTH, broken) - reference_map(TRUTH, DETECTIONS)
    assert worse["change"]["mAP"]["value"] == pytest.approx(difference, abs=1e-12)
    class_verdicts = [row["change"]["verdict"] for row in worse["per_class"]]
    assert class_verdicts == ["no difference", "no difference", "worse", "no difference"]
    moved = worse["where"]["objects"]
    assert moved["gained"] - moved["lost"] == worse["operating_point"]["TP"] - baseline["operating_point"]["TP"]


def test_a_seed_gives_the_same_intervals_on_any_thread_count():
    truth, first = datasets.plausible(1, 1400)
    _, second = datasets.plausible(1, 1400, model_seed=1)
    one_thread = compare_models(first, second, truth=truth, resamples=30, threads=1)
    five_threads = compare_models(first, second, truth=truth, resamples=30, threads=5)
    reseeded = compare_models(first, second, truth=truth, resamples=30, seed=1)
    assert one_thread.to_dict() == five_threads.to_dict()
    assert one_thread.models != reseeded.models


def test_holm():
    family = [{"p_uncorrected": p} for p in (0.04, 0.01, None, 0.03, 0.6)]
    significance.correct(family)
    assert [change.get("p") for change in family] == pytest.approx([0.09, 0.04, None, 0.09, 0.6])


@pytest.mark.parametrize(
    ("value", "low", "high", "p", "alike", "expected"),
    [
        (None, None, None, None, False, "undefined"),
        (0.1, 0.05, 0.15, 0.001, False, "not like for like"),
        (0.0, 0.0, 0.0, 1.0, True, "no difference"),
        (0.0, None, None, None, True, "no difference"),
        (0.0, -0.1, 0.1, 1.0, True, "too close to call"),
        (0.1, None, None, None, True, "higher, untested"),
        (-0.1, None, None, None, True, "lower, untested"),
        (0.1, 0.01, 0.2, 0.05, True, "too close to call"),
        (0.1, 0.01, 0.2, 0.049, True, "better"),
        (-0.1, -0.2, -0.01, 0.049, True, "worse"),
    ],
)
def test_verdicts(value, low, high, p, alike, expected):
    change = {"value": value, "low": low, "high": high, "p": p}
    assert significance.verdict(change, alike=alike) == expected


def test_equal_models_are_seldom_called_different_and_a_worse_one_is_caught():
    """This is a short run of scripts/simulate_verdicts.py, whose long run docs/metrics.md reports."""
    script = runpy.run_path(str(ROOT / "scripts" / "simulate_verdicts.py"))
    simulation = script["Simulation"](class_shares=script["EVEN"], n_images=80, resamples=100)
    rates = simulation.equal_models(trials=100)
    assert rates["different"] <= 0.11  # 1 in 20, give or take three standard errors
    assert rates["some class different"] <= 0.11
    assert rates["held"] >= 0.89
    assert simulation.worse_model(trials=20) >= 0.9


def test_a_single_model_has_an_interval():
    result = detmap.evaluate(*sides_of(DETECTIONS), interval=True, resamples=200)
    bounds = result.to_dict()["intervals"]["metrics"]["mAP"]
    assert bounds["low"] < result.metrics["mAP"] < bounds["high"] < bounds["low"] + 0.2
    assert bounds == by_name(compare_models(DETECTIONS, DETECTIONS))["m0"]["intervals"]["mAP"]


ON_40_IMAGES = [row for row in DETECTIONS if row["image_id"] <= 40]
CUT_HIGHER = [row for row in DETECTIONS if row["score"] > 0.3]


@pytest.mark.parametrize(("rival", "code"), [(ON_40_IMAGES, "different-images"), (CUT_HIGHER, "different-score-cuts")])
def test_runs_that_are_not_alike_are_pointed_out(rival, code):
    comparison = compare_models(DETECTIONS, rival)
    assert code in codes(comparison)
    assert by_name(comparison)["m1"]["verdict"] == "not like for like"


def test_runs_are_alike_on_the_images_that_they_share():
    comparison = compare_models(DETECTIONS, ON_40_IMAGES, only_images="detected")
    assert codes(comparison) == []
    assert by_name(comparison)["m1"]["verdict"] == "no difference"
    assert comparison.to_dict()["counts"]["images"] == 40


def test_runs_of_two_equally_good_models_are_alike():
    _, other = datasets.plausible(4, 60, model_seed=1)
    assert codes(compare_models(DETECTIONS, other)) == []


@pytest.mark.parametrize(
    ("detections_by_image", "expected"),
    [
        pytest.param([100, 100, 0, 0], True, id="empty images play no part"),
        pytest.param([100] * 99 + [1], True, id="one sparse image in a hundred"),
        pytest.param([100] * 90 + [1] * 10, False, id="ten sparse images in a hundred"),
        pytest.param([0, 0], False, id="no detections"),
    ],
)
def test_which_models_are_dense(detections_by_image, expected):
    assert fairness.is_dense(np.array(detections_by_image)) == expected


@pytest.mark.parametrize(
    ("only_first", "only_second", "n_covered", "expected"),
    [
        pytest.param(100, 0, 1000, True, id="a tenth is lacking"),
        pytest.param(20, 0, 1000, False, id="too few to move a score"),
        pytest.param(12, 6, 100, False, id="within chance"),
        pytest.param(1, 0, 10, True, id="one of a few images"),
        pytest.param(20, 20, 100, True, id="two subsets of one size"),
    ],
)
def test_when_coverage_differs(only_first, only_second, n_covered, expected):
    assert fairness.coverage_differs(only_first=only_first, only_second=only_second, n_covered=n_covered) == expected


HUNDREDTHS = np.arange(1, 101) / 100


@pytest.mark.parametrize(
    ("scores", "other_scores", "expected"),
    [
        pytest.param(HUNDREDTHS[25:], HUNDREDTHS, True, id="the lowest quarter is lacking"),
        pytest.param(HUNDREDTHS[3:], HUNDREDTHS, False, id="too few are lacking"),
        pytest.param(HUNDREDTHS[25:] / 100, HUNDREDTHS / 100, False, id="the lowest scores are close"),
        pytest.param(0.5 + HUNDREDTHS / 2, HUNDREDTHS, False, id="as many detections, scored higher"),
    ],
)
def test_when_scores_were_cut_higher(scores, other_scores, expected):
    assert fairness.is_cut_higher(scores, than=other_scores) == expected


def test_a_weak_model_that_finds_nothing_in_many_images_is_worse():
    rng = np.random.default_rng(0)
    weak_rows = [row for row in DETECTIONS if rng.random() < 0.12]
    assert len({row["image_id"] for row in weak_rows}) < 40  # of 60
    truth, strong = sides_of(DETECTIONS)
    _, weak = sides_of(weak_rows)

    comparison = detmap.compare(truth, {"old": strong, "new": weak}, resamples=200)
    assert by_name(comparison)["new"]["verdict"] == "worse"
    comparison = detmap.compare(truth, {"old": detmap.evaluate(truth, strong).to_dict(), "new": weak}, resamples=200)
    assert by_name(comparison)["new"]["verdict"] == "lower, untested"
    comparison = detmap.compare(truth, {"old": detmap.evaluate(truth, weak).to_dict(), "new": strong})
    assert by_name(comparison)["new"]["alike"]


@pytest.mark.parametrize(
    ("models", "names"),
    [
        (["a.json", "runs/b.json"], ["a", "b"]),
        (["old/best.json", "new/best.json"], ["old/best", "new/best"]),
        (["one/val/best.json", "two/val/best.json", "last.json"], ["one/val/best", "two/val/best", "last"]),
        (["a.json", "a.csv"], ["a.json", "a.csv"]),
        (["a.json", "a.json"], ["a", "a (2)"]),
        (["a.json", "a (2).json", "a.json"], ["a", "a (2)", "a (3)"]),
        ([object(), object()], ["model", "model (2)"]),
    ],
)
def test_each_model_gets_a_name_of_its_own(models, names):
    named, baseline = roster.line_up(models, None)
    assert named == dict(zip(names, models))
    assert baseline == names[0]


def test_a_new_baseline_comes_first_and_yields_its_name(tmp_path):
    path = str(save(tmp_path / "best.json", []))
    named, baseline = roster.line_up({"best": "other.json"}, path)
    assert list(named.items()) == [("best (2)", path), ("best", "other.json")]
    assert baseline == "best (2)"


def test_any_mix_of_formats_and_names_that_clash(tmp_path):
    truth = writers.tensorflow_csv(tmp_path, TRUTH)[0]
    old = writers.full_coco(tmp_path / "old", TRUTH, DETECTIONS)[0]
    new = writers.full_coco(tmp_path / "new", TRUTH, DETECTIONS)[0]
    table = writers.scored_csv(tmp_path, TRUTH, DETECTIONS)[0]
    output = tmp_path / "out.csv"
    comparison = detmap.compare(truth, [old, new, table], protocol="voc12", baseline=str(new), resamples=20, csv=output)

    assert verdicts(comparison) == [("old/full", "no difference"), ("new/full", "baseline"), ("found", "no difference")]
    assert comparison.to_dict()["inputs"]["truth"]["path"] == str(truth)
    assert [model["inputs"]["detections"]["path"] for model in comparison.models] == [str(old), str(new), str(table)]
    assert "\nold/full, new/full: coco, xywh, its own names\nfound: csv, " in str(comparison)
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert len(rows) == 3 * (2 + 4)  # each model has two metrics and four classes


SAMPLE_TRUTH = SAMPLES / "truth.json"
MODEL_A = SAMPLES / "model_a.json"
MODEL_B = SAMPLES / "model_b.json"
SAVED_A = ROOT / "tests" / "data" / "result_format_1.json"  # as the first release wrote it; it must keep opening


def read_json(path):
    return json.loads(path.read_text())


def test_a_saved_result_as_the_baseline():
    change = by_name(detmap.compare(SAMPLE_TRUTH, [SAVED_A, MODEL_B]))["model_b"]["change"]["mAP"]
    map_a = reference_map(read_json(SAMPLE_TRUTH), read_json(MODEL_A))
    map_b = reference_map(read_json(SAMPLE_TRUTH), read_json(MODEL_B))
    assert change["value"] == pytest.approx(map_b - map_a, abs=1e-12)
    assert change["low"] is None
    assert change["p"] is None


def test_a_saved_result_of_other_settings_or_a_later_format_is_refused():
    with pytest.raises(InputError, match=r"other settings \(iou\)"):
        detmap.compare(SAMPLE_TRUTH, [SAVED_A, MODEL_B], iou=0.5)
    with pytest.raises(InputError, match="Upgrade"):
        detmap.compare(SAMPLE_TRUTH, [read_json(SAVED_A) | {"format": 2}, MODEL_B])


def test_a_saved_result_holds_for_its_ground_truth_in_any_order_and_for_no_other(tmp_path):
    truth = read_json(SAMPLE_TRUTH)
    truth["annotations"].reverse()
    assert detmap.compare(save(tmp_path / "same.json", truth), [SAVED_A, MODEL_B]).passed
    truth["annotations"][0]["bbox"][0] += 1
    with pytest.raises(InputError, match="other ground truth"):
        detmap.compare(save(tmp_path / "other.json", truth), [SAVED_A, MODEL_B])


def test_a_saved_baseline_of_another_threshold():
    truth, detections = sides_of(DETECTIONS)
    saved = detmap.evaluate(truth, detections, score=0.9)
    with pytest.raises(InputError, match="another threshold"):
        detmap.compare(truth, [saved.to_dict(), detections], score="best-f1", max_drop={"precision": 0.01})


def test_a_saved_baseline_of_a_subset():
    truth, detections = sides_of(DETECTIONS)
    _, half = sides_of([row for row in DETECTIONS if row["image_id"] <= 30])
    comparison = detmap.compare(truth, {"old": detmap.evaluate(truth, half).to_dict(), "new": detections})
    assert by_name(comparison)["new"]["verdict"] == "not like for like"


def test_too_few_resamples_are_pointed_out():
    truth, detections = sides_of(DETECTIONS)
    comparison = detmap.compare(truth, {1: detections, "1": detections}, resamples=30)
    assert codes(comparison) == ["few-resamples"]
    assert sorted(by_name(comparison)) == ["1", "1 (2)"]


def test_boxes_without_scores_are_sent_to_evaluate():
    truth = SAMPLES / "truth.json"
    for unscored in (truth, detmap.read_ground_truth(truth)):
        with pytest.raises(detmap.InputError, match="without scores, use evaluate with no_scores=True"):
            detmap.compare(truth, [SAMPLES / "model_a.json", unscored])
