"""A comparison of very many detections packs its runs and matches them again, which changes no result."""

import pickle

import numpy as np
import pytest
from support import datasets, save

import detmap
from detmap.comparison import live
from detmap.comparison.packing import pack
from detmap.engine.matching import match

RANDOM = np.random.default_rng(0).uniform(-20, 2000, (20_000, 4))


@pytest.mark.parametrize(
    ("column", "bytes_each"),
    [
        (RANDOM.astype(np.float32).astype(np.float64), 4),
        (RANDOM.round(3), 4),
        ((RANDOM / 2000).round(8), 4),
        (RANDOM, 8),
        (np.vstack([RANDOM.round(2), RANDOM[:1]]), 8),  # only the last row has more decimals
        (np.array([0.5, np.nan, np.inf]), 4),
        (np.array([0.1, np.nan]), 8),
        (np.array([0.1, 1e300]), 8),
        (np.array([2.0**30 + 1, 1]), 4),
        (np.empty((0, 4)), 8),
        (np.array([0, 255], np.int32), 1),
        (np.array([0, 256], np.int32), 2),
        (np.array([0, 65_536], np.int32), 4),
        (np.array([-1, 3], np.int32), 4),
    ],
)
def test_a_packed_column_gives_back_every_number(column, bytes_each):
    packed = pack(column)
    assert packed.numbers.itemsize == bytes_each
    np.testing.assert_array_equal(packed.unpack(), column, strict=True)


def truth_and_models(folder, images=40):
    truth, _ = datasets.plausible(3, images)
    for image in truth["images"]:
        image["scene"] = "day" if image["id"] % 2 else "night"
    for category in truth["categories"]:
        category["supercategory"] = "odd" if category["id"] % 2 else "even"
    runs = [datasets.plausible(3, images, model_seed=seed)[1] for seed in range(4)]
    runs[1] = [row | {"bbox": [round(number, 2) for number in row["bbox"]]} for row in runs[1]]
    runs[3] = [row for row in runs[3] if row["score"] > 0.5]
    paths = [save(folder / f"run{number}.json", run) for number, run in enumerate(runs)]
    return truth, {"one": paths[0], "seeds": paths[1:3], "cut": paths[3]}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"baseline": "seeds", "max_drop": {"mAP": 0.01, "recall": 0.01}},
        {"only_area": "0:5000", "only_images": "detected"},
        {"slice_by": "scene", "class_groups": "supercategory"},
    ],
)
def test_stowed_runs_give_the_same_results(tmp_path, monkeypatch, options):
    truth, models = truth_and_models(tmp_path)
    at_hand = detmap.compare(truth, models, resamples=20, quiet=True, **options)
    monkeypatch.setattr(live, "MOST_AT_HAND", 0)
    stowed = detmap.compare(truth, models, resamples=20, quiet=True, **options)

    assert stowed.to_dict() == at_hand.to_dict()
    for name, result in pickle.loads(pickle.dumps(stowed)).results.items():
        assert result.to_dict() == at_hand.results[name].to_dict()
        np.testing.assert_equal(result.outcomes(), at_hand.results[name].outcomes())
    with pytest.raises(detmap.InputError, match="is also an input"):
        stowed.results["one"].save_json(models["cut"])


def test_runs_are_matched_again_once_and_one_at_a_time(tmp_path, monkeypatch):
    truth, models = truth_and_models(tmp_path)
    del models["cut"]  # telling how it was cut takes the others' scores
    runs = []
    others_at_hand = []
    take_over = live.LiveRun.__init__

    def note_run(run, *arguments, **keywords):
        take_over(run, *arguments, **keywords)
        runs.append(run)

    def note_match(aligned):
        others_at_hand.append(sum("aligned" in vars(run) for run in runs) - 1)
        return match(aligned)

    monkeypatch.setattr(live, "MOST_AT_HAND", 0)
    monkeypatch.setattr(live.LiveRun, "__init__", note_run)
    monkeypatch.setattr(live, "match", note_match)
    str(detmap.compare(truth, models, resamples=20, quiet=True))

    # Each run is matched to be resampled. The first is matched once more, as it tells of the objects for all.
    assert others_at_hand == [0] * (len(runs) + 1)
    assert not any("aligned" in vars(run) for run in runs)
