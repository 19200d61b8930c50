"""A saved result opens whole, and says what it cannot do."""

import json

import pytest
from support import ROOT, SAMPLES, save

import detmap
from detmap import InputError

TRUTH = SAMPLES / "truth.json"
MODELS = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
# What 0.1.0 wrote for the sample, with every analysis, intervals and a gate.
OLD = json.loads((ROOT / "tests" / "data" / "whole_results_0.1.0.json").read_text())


@pytest.mark.parametrize("options", [{"explain": True, "fail_under": "mAP=0.9"}, {"iou": [0.42]}, {"no_scores": True}])
def test_a_result_comes_back_as_it_was(tmp_path, options):
    live = detmap.evaluate(TRUTH, MODELS[0], json=tmp_path / "a.json", quiet=True, **options)
    loaded = detmap.load(tmp_path / "a.json")
    for name in ("metrics", "per_class", "counts", "operating_point", "signature", "notices", "gates", "passed"):
        assert getattr(loaded, name) == getattr(live, name)
    for method in ("to_dict", "to_text", "to_markdown", "flat"):
        assert getattr(loaded, method)() == getattr(live, method)()


def test_a_comparison_comes_back_as_it_was(tmp_path):
    live = detmap.compare(TRUTH, MODELS, resamples=20, json=tmp_path / "a.json", quiet=True)
    loaded = detmap.load(tmp_path / "a.json")
    assert (loaded.to_dict(), loaded.to_markdown()) == (live.to_dict(), live.to_markdown())
    assert loaded.table().to_latex() == live.table().to_latex()
    with pytest.raises(InputError, match="this is a comparison"):
        detmap.compare(TRUTH, [loaded, MODELS[1]])


@pytest.mark.parametrize("kind", OLD)
def test_results_of_the_first_release(tmp_path, kind):
    loaded = detmap.load(save(tmp_path / "old.json", OLD[kind]))
    assert loaded.to_dict() == OLD[kind]
    assert "0.317" in str(loaded)
    assert "| 31.7 |" in loaded.table().to_markdown()
    loaded.save_csv(tmp_path / "old.csv")
    loaded.save_markdown(tmp_path / "old.md")
    with pytest.raises(InputError, match="overwrite"):
        loaded.save_csv(tmp_path / "old.json")


def test_a_result_in_memory_may_be_given_as_the_baseline(tmp_path):
    loaded = detmap.load(save(tmp_path / "old.json", OLD["evaluate"]))
    live = detmap.evaluate(TRUTH, MODELS[0])
    cases = [
        (loaded, {"new": MODELS[1]}, "old"),
        (loaded, {"old": MODELS[1]}, "old (2)"),
        (loaded, {"new": MODELS[1], "released": loaded}, "released"),
        (live, [MODELS[1]], "model_a"),
        (live.to_dict(), [MODELS[1]], "baseline"),
        (detmap.read_detections(MODELS[0]), [MODELS[1]], "baseline"),
    ]
    for baseline, models, name in cases:
        comparison = detmap.compare(TRUTH, models, baseline=baseline, resamples=0, quiet=True)
        assert comparison.baseline == name
        assert comparison.models[0]["change"]["mAP"]["value"] == pytest.approx(0.1631, abs=1e-4)  # as 0.1.0 gave it
    with pytest.raises(InputError, match="overwrite"):
        detmap.compare(TRUTH, [MODELS[1]], baseline=loaded, json=loaded.path)


def test_it_serves_as_a_baseline_and_refuses_what_needs_matches(tmp_path):
    loaded = detmap.load(save(tmp_path / "old.json", OLD["evaluate"]))
    comparison = detmap.compare(TRUTH, {"old": loaded, "new": MODELS[1]}, quiet=True)
    assert comparison.models[0]["change"]["mAP"]["value"] == pytest.approx(0.1631, abs=1e-4)  # as 0.1.0 gave it
    with pytest.raises(InputError, match="overwrite"):
        detmap.compare(TRUTH, [loaded, MODELS[1]], json=loaded.path)
    for method in (loaded.outcomes, loaded.plot_pr_curves, loaded.browse):
        with pytest.raises(InputError, match="needs the match table"):
            method()


@pytest.mark.parametrize("content", ["{", [], {"images": []}, {"format": 1, "signature": "coco"}])
def test_other_files_are_refused(tmp_path, content):
    with pytest.raises(InputError, match=r"other\.json: this is not a result"):
        detmap.load(save(tmp_path / "other.json", content))
