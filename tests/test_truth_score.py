"""``--truth-score``: a model's confident detections as the objects, and how another model agrees with them."""

import pytest
from support import SAMPLES, save

import detmap

# Image, class, the left and right edge of a box that is 10 high, and the score.
ORIGINAL = [(1, 1, 0, 10, 0.9), (1, 1, 20, 30, 0.5), (1, 2, 40, 50, 0.4), (1, 2, 60, 70, 0.7), (2, 1, 0, 10, 0.1)]
EXPORT = [
    (1, 1, 0, 8, 0.95),  # IoU 0.8, and 0.05 higher
    (1, 1, 20, 30, 0.25),  # fell below
    (1, 2, 40, 50, 0.6),  # rose above
    (2, 1, 0, 10, 0.2),  # is low in both
    (3, 3, 0, 10, 0.8),  # appeared, in an image and a class that the original lacks
]
AGREEMENT = {
    "pairs": 2,
    "mean_iou": 0.9,
    "mean_score_difference": -0.1,
    "mean_absolute_score_difference": 0.15,
    "largest_score_difference": 0.25,
    "crossed": 2,
    "fell_below": 1,
    "rose_above": 1,
    "vanished": 1,
    "appeared": 1,
}


def results(rows):
    """A list of COCO results."""
    return [{"image_id": i, "category_id": c, "bbox": [a, 10, b - a, 10], "score": s} for i, c, a, b, s in rows]


def entry(rows, image):
    """The dict of one image."""
    own = [row for row in rows if row[0] == image]
    boxes = [[a, 10, b, 20] for _, _, a, b, _ in own]
    return {"image_id": image, "boxes": boxes, "labels": [row[1] for row in own], "scores": [row[4] for row in own]}


def save_txt(folder, rows):
    """Write what Ultralytics' save_txt does, for images of 100 by 100."""
    for image in {row[0] for row in rows}:
        lines = [f"{c} {(a + b) / 200} 0.15 {(b - a) / 100} 0.1 {s}\n" for i, c, a, b, s in rows if i == image]
        save(folder / f"{image}.txt", "".join(lines))
    return folder


def test_figures_on_paper():
    result = detmap.evaluate(results(ORIGINAL), results(EXPORT), truth_score=0.5, score=0.5)
    assert result.to_dict()["agreement"] == pytest.approx(AGREEMENT)
    assert (result.counts["images"], result.counts["objects"]) == (3, 3)
    assert [result.operating_point[key] for key in ("TP", "FP", "FN")] == [1, 2, 2]
    assert result.metrics["mAP50"] == pytest.approx(0.5)  # all of the first class, and none of the second
    assert "|truth-score:0.5|" in result.signature
    assert not result.notices
    assert "1 fell below and 1 rose above" in str(result)


def test_other_kinds_of_input(tmp_path):
    held = detmap.read_detections(results(ORIGINAL))
    for original, export in [
        (save_txt(tmp_path / "original", ORIGINAL), save_txt(tmp_path / "export", EXPORT)),
        (held, results(EXPORT)),
        (held.to_table(), results(EXPORT)),
        ([entry(ORIGINAL, image) for image in (1, 2)], [entry(EXPORT, image) for image in (1, 2, 3)]),
    ]:
        assert detmap.evaluate(original, export, truth_score=0.5, quiet=True).agreement == pytest.approx(AGREEMENT)


@pytest.mark.parametrize("given_once", [False, True])
def test_evaluator(given_once):
    truth = results(ORIGINAL) if given_once else None
    shards = [detmap.Evaluator(truth=truth, truth_score=0.5) for _ in range(3)]
    for image, shard in enumerate(shards, 1):
        shard.update([entry(EXPORT, image)], None if given_once else [entry(ORIGINAL, image)])
        shard.match()
    assert shards[0].merge(*shards[1:]).compute().agreement == pytest.approx(AGREEMENT)


def test_compare():
    models = {"same": results(ORIGINAL), "export": results(EXPORT)}
    comparison = detmap.compare(results(ORIGINAL), models, truth_score=0.5, resamples=0, quiet=True)
    assert [model["metrics"]["mAP50"] for model in comparison.to_dict()["models"]] == pytest.approx([1, 0.5])


def test_identical_files_agree_perfectly():
    result = detmap.evaluate(SAMPLES / "model_a.json", SAMPLES / "model_a.json", truth_score=0.5)
    assert not result.notices
    assert (result.metrics["mAP"], result.operating_point["F1"], result.agreement["mean_iou"]) == pytest.approx([1] * 3)
    assert not any(value for name, value in result.agreement.items() if name not in ("pairs", "mean_iou"))


def test_errors_name_the_cause():
    with pytest.raises(detmap.InputError, match=r"truth.score"):
        detmap.evaluate(results(ORIGINAL), results(EXPORT))
    with pytest.raises(detmap.InputError, match=r"The highest score is 0\.9\."):
        detmap.evaluate(results(ORIGINAL), results(EXPORT), truth_score=50)
    with pytest.raises(detmap.InputError, match="holds labels"):
        detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json", truth_score=0.5)


def test_gates():
    floors = {"agreement.mean_iou": 0.95}
    ceilings = {"agreement.crossed": 2, "agreement.largest_score_difference": 0.1}
    result = detmap.evaluate(results(ORIGINAL), results(EXPORT), truth_score=0.5, fail_under=floors, fail_over=ceilings)
    assert [gate.passed for gate in result.gates] == [False, True, False]


def test_agreement_is_narrowed_like_every_other_figure():
    result = detmap.evaluate(results(ORIGINAL), results(EXPORT), truth_score=0.5, only_region="0,0 15,0 15,30 0,30")
    assert [result.agreement[key] for key in ("pairs", "crossed", "vanished", "appeared")] == [1, 0, 0, 1]
