"""Real results hold what the schema says, and nothing else."""

import json

import msgspec
import pytest
from support import ROOT, SAMPLES, datasets, save

import detmap
from detmap.metrics import schema

TRUTH = SAMPLES / "truth.json"
MODEL_A = SAMPLES / "model_a.json"
MODEL_B = SAMPLES / "model_b.json"


def assert_fits(result, kind):
    """Check the types and the required keys. Converting drops an unknown key, so that the comparison finds it."""
    written = json.loads(json.dumps(result, allow_nan=False))
    assert msgspec.convert(written, kind) == written


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"protocol": "voc07"},
        {"protocol": "lvis-fixed"},
        {"protocol": "openimages"},
        {"protocol": "ultralytics"},
        {"iou": "0.25,0.3", "max_detections": "20,300,1000"},
        {"interval": True, "resamples": 5},
        {"no_scores": True, "explain": True, "interval": True, "resamples": 5, "quiet": True},
        {"fail_under": {"mAP": 0.9, "recall": 0.1}},
        {"explain": True, "min_precision": 0.5, "min_recall": 1},
        {"slice_by": "width", "groups": {"first": [1, 2]}},
    ],
    ids=str,
)
def test_a_result_of_evaluate(options):
    assert_fits(detmap.evaluate(TRUTH, MODEL_A, **options).to_dict(), schema.EvaluationResult)


def test_a_result_with_every_option_has_every_key():
    options = {"explain": True, "interval": True, "resamples": 5, "fail_under": {"mAP": 0}}
    result = detmap.evaluate(MODEL_A, MODEL_A, truth_score=0.5, class_groups={"first": [1]}, **options)
    assert_fits(result.to_dict(), schema.EvaluationResult)
    assert result.to_dict().keys() == schema.EvaluationResult.__annotations__.keys()
    assert result.to_dict()["protocol"].keys() == schema.ProtocolRules.__annotations__.keys()
    assert_fits(result.explain(), schema.Explanation)


def test_a_result_by_frequency(tmp_path):
    truth, detections = datasets.plausible(0, classes=3)
    for image in truth["images"]:
        image.update(neg_category_ids=[], not_exhaustive_category_ids=[])
    for category, frequency in zip(truth["categories"], "rcf"):
        category["frequency"] = frequency
    result = detmap.evaluate(save(tmp_path / "truth.json", truth), save(tmp_path / "model.json", detections))
    assert "mAP_rare" in result.metrics
    assert_fits(result.to_dict(), schema.EvaluationResult)


def test_a_result_in_which_nothing_is_defined():
    crowd = detmap.GroundTruth([1], ["cat"], [[0, 0, 10, 10]], crowd=[True])
    result = detmap.evaluate(crowd, detmap.Detections([], [], [], []), explain=True, interval=True, resamples=5)
    assert result.metrics["mAP"] is None
    assert_fits(result.to_dict(), schema.EvaluationResult)


def test_results_of_the_first_release():
    folder = ROOT / "tests" / "data"
    assert_fits(json.loads((folder / "result_format_1.json").read_text()), schema.EvaluationResult)
    for result in json.loads((folder / "results_0.1.0.json").read_text()).values():
        assert_fits(result, schema.EvaluationResult)


def test_a_result_of_compare():
    comparison = detmap.compare(TRUTH, [MODEL_A, MODEL_B], resamples=5, max_drop={"mAP": 0, "recall": 0})
    assert_fits(comparison.to_dict(), schema.ComparisonResult)


def test_a_result_of_compare_with_a_saved_baseline():
    comparison = detmap.compare(TRUTH, [detmap.evaluate(TRUTH, MODEL_A), MODEL_B])
    assert_fits(comparison.to_dict(), schema.ComparisonResult)


@pytest.mark.parametrize("path", [TRUTH, MODEL_A, SAMPLES / "voc"], ids=lambda path: path.name)
def test_a_result_of_inspect(path):
    assert_fits(detmap.inspect(path), schema.InspectionResult)


def test_a_key_that_the_schema_lacks_is_found():
    with pytest.raises(AssertionError):
        assert_fits({"low": 0.1, "high": 0.2, "middle": 0.15}, schema.Interval)
