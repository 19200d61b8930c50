"""Where the options for shipping a model meet each other, and inputs that were meant for one of them."""

import pytest
from support import codes, save

import detmap
from detmap.errors import InputError

BOXES = ([0, 0, 10, 10], [20, 0, 10, 10], [40, 0, 10, 10], [60, 0, 10, 10])


def truth_with(**fields):
    """Make one image with four cats, and give them the values of each field in turn."""
    annotations = [
        {"id": row + 1, "image_id": 1, "category_id": 1, "bbox": box}
        | {field: values[row] for field, values in fields.items()}
        for row, box in enumerate(BOXES)
    ]
    images = [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 100}]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "cat"}]}


def found(*scores):
    """Find the first cats, one for each score."""
    return [{"image_id": 1, "category_id": 1, "bbox": box, "score": score} for box, score in zip(BOXES, scores)]


def test_ignoring_1_is_ignoring_true_also_for_a_saved_baseline():
    truth = truth_with(occluded=[False, False, False, True])
    saved = detmap.evaluate(truth, found(0.9, 0.8, 0.7), ignore="occluded=true", quiet=True).to_dict()
    models = {"old": saved, "new": found(0.9, 0.8)}
    comparison = detmap.compare(truth, models, ignore="occluded=1", max_drop="recall=0.5", quiet=True).to_dict()
    assert comparison["signature"] == saved["signature"]
    assert comparison["gates"][0]["value"] == pytest.approx(1 / 3)
    with pytest.raises(InputError, match=r"other settings \(ignore\)"):
        detmap.compare(truth, models, ignore="occluded=0", quiet=True)


@pytest.mark.parametrize(
    ("scores", "is_noticed"),
    [([0.9, 0.4, 0.4, 0.4], True), ([1, 1.0, 1, 1], False), ([1, None, "none", 1], False)],
)
def test_ground_truth_with_scores_that_vary_points_to_truth_score(tmp_path, scores, is_noticed):
    rows = [f"a.jpg,cat,{x},0,{x + 10},10,{score or ''}" for (x, *_), score in zip(BOXES, scores)]
    table = save(tmp_path / "truth.csv", "\n".join(["image,class,xmin,ymin,xmax,ymax,score", *rows]))
    detections = save(tmp_path / "found.csv", "image,class,xmin,ymin,xmax,ymax,score\na.jpg,cat,0,0,10,10,0.5")
    for truth in (table, save(tmp_path / "truth.json", truth_with(score=scores))):
        result = detmap.evaluate(truth, detections, quiet=True)
        assert ("truth-has-scores" in codes(result)) == is_noticed
        assert result.operating_point["FN"] == 3
        if is_noticed:
            chosen = detmap.evaluate(truth, detections, truth_score=0.5, quiet=True)
            assert "truth-has-scores" not in codes(chosen)
            assert chosen.operating_point["FN"] == 0
            assert "truth-has-scores" not in codes(detmap.evaluate(truth_with(), truth, no_scores=True, quiet=True))


def test_a_nul_byte_is_not_blamed_on_the_encoding(tmp_path):
    text = "image,class,xmin,ymin,xmax,ymax\na.jpg,cat,0,0,10,10\n"
    for damage in (b"a.jpg,c\0at,0,0,5,5\n", b"\0" * 100):
        with pytest.raises(InputError, match=r"a\.csv: line 3: it has a NUL byte"):
            detmap.read_ground_truth(save(tmp_path / "a.csv", text.encode() + damage))
    for encoding in ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"):
        with pytest.raises(InputError, match="not UTF-8"):
            detmap.read_ground_truth(save(tmp_path / "a.csv", text.encode(encoding)))


@pytest.mark.parametrize(("score", "change"), [(0.5, 0), (0.85, None)])
def test_a_saved_baseline_gives_changes_in_rates_only_at_its_own_threshold(score, change):
    truth = truth_with(pose=["front", "front", "rear", "rear"])
    detections = found(0.9, 0.8, 0.7)
    saved = detmap.evaluate(truth, detections, score=0.5, slice_by="pose", quiet=True).to_dict()
    comparison = detmap.compare(truth, {"old": saved, "same": detections}, score=score, slice_by="pose", quiet=True)
    same = next(model for model in comparison.to_dict()["models"] if model["name"] == "same")
    front = same["slices"]["pose"][0]["change"]
    assert front["mAP"]["value"] == 0
    assert front["recall"]["value"] == change
    assert front["precision"]["value"] == change
    assert ("different-thresholds" in codes(comparison)) == (change is None)
    assert "front" in str(comparison)


@pytest.mark.parametrize(
    ("options", "notices"),
    [
        ({"score": 0.75, "min_recall": 0.5, "max_fp_per_image": 0}, []),
        ({"score": 0.75, "min_recall": 0.7}, ["goal-missed"]),
        ({"score": {"cat": 0.75}, "min_recall": 0.7}, ["goal-missed"]),
        ({"score": 50}, ["threshold-in-percent"]),
        ({"score": {"cat": 50, "*": 0.2}}, ["threshold-in-percent"]),
        ({"score": {"cat": 1.01}}, []),
    ],
)
def test_a_stated_threshold_that_cannot_be_what_was_meant_is_noticed(options, notices):
    result = detmap.evaluate(truth_with(), found(0.9, 0.8, 0.7), quiet=True, **options)
    assert [code for code in codes(result) if code in ("goal-missed", "threshold-in-percent")] == notices


def test_gates_without_scores_or_labels_speak_of_the_figures_that_there_are():
    with pytest.raises(InputError, match="a slice has no mean_iou"):
        detmap.evaluate(truth_with(), found(1), no_scores=True, fail_under="size=small:mean_iou=0.5", quiet=True)
    options = {"truth_score": 0.5, "fail_over": "agreement.crossed=0", "quiet": True}
    result = detmap.evaluate(found(0.9, 0.8, 0.7), found(0.9, 0.4, 0.3), **options)
    assert result.gates[0].message == "agreement.crossed is 2, 2 above 0."


def test_a_saved_baseline_serves_only_for_slices_with_the_same_members():
    truth = truth_with(pose=["front", "front", "rear", "rear"])
    detections = found(0.9, 0.8)
    saved = detmap.evaluate(truth, detections, slice_by="pose", quiet=True).to_dict()
    models = {"old": saved, "same": detections}
    gate = {"max_drop": "pose=front:recall=0", "quiet": True}
    truth["annotations"].reverse()
    assert detmap.compare(truth, models, **gate).gates[0].passed

    # The slices keep their sizes, and the same model would seem to lose half of its recall.
    corrected = truth_with(pose=["front", "rear", "front", "rear"])
    with pytest.raises(InputError, match="other objects or images in its slices by 'pose'"):
        detmap.compare(corrected, models, **gate)
    comparison = detmap.compare(corrected, models, slice_by="pose", max_drop="recall=0", quiet=True)
    assert comparison.gates[0].passed
    assert "other members" in " ".join(str(comparison).split())


def test_images_that_swap_their_slices_are_other_members():
    truth = truth_with(image_id=[1, 1, 2, 2])
    truth["images"].append({"id": 2, "file_name": "b.jpg", "width": 100, "height": 100})
    groups = {"day": ["a.jpg"], "night": ["b.jpg"]}
    models = {"old": detmap.evaluate(truth, found(0.9), groups=groups, quiet=True).to_dict(), "same": found(0.9)}
    gate = {"max_drop": "groups=day:recall=0", "quiet": True}
    assert detmap.compare(truth, models, groups=groups, **gate).gates[0].passed
    with pytest.raises(InputError, match="other objects or images"):
        detmap.compare(truth, models, groups={"day": ["b.jpg"], "night": ["a.jpg"]}, **gate)


def test_the_originals_predictions_stay_with_their_images_in_any_order():
    evaluator = detmap.Evaluator(truth_score=0.5, quiet=True)
    for image in (3, 1, 2):
        batch = [{"image_id": image, "boxes": [[20 * image, 0, 20 * image + 10, 10]], "labels": [1], "scores": [0.9]}]
        evaluator.update(batch, batch)
    agreement = evaluator.compute().agreement
    assert (agreement["pairs"], agreement["vanished"], agreement["appeared"]) == (3, 0, 0)


def of_classes(*ids):
    """Make results with one box for each class id."""
    return [row | {"category_id": key} for row, key in zip(found(0.9, 0.9, 0.9, 0.9), ids)]


@pytest.mark.parametrize(
    ("original", "export", "hits", "is_noticed"),
    [
        ((1, 1, 2, 3), (1, 1, 2, 3), {"cat": 2, "dog": 1, "fox": 1}, True),
        ((1, 1, 2, 3), (1, 1, 2), {"cat": 2, "dog": 1}, True),
        ((1, 1, 2, 3), (0, 0, 1, 2), {"cat": 2, "dog": 1, "fox": 1}, True),
        ((0, 0, 1, 2), (0, 0, 1, 2), {"cat": 2, "dog": 1, "fox": 1}, False),
        ((1, 1, 2), (1, 1, 2), {"dog": 2, "fox": 1}, True),
    ],
)
def test_names_from_zero_name_an_original_that_counts_from_one(original, export, hits, is_noticed):
    options = {"truth_score": 0.5, "names": ["cat", "dog", "fox"], "quiet": True}
    result = detmap.evaluate(of_classes(*original), of_classes(*export), **options)
    assert {row["name"]: row["TP"] for row in result.per_class if row["TP"]} == hits
    assert ("class-numbering-assumed" in codes(result)) == is_noticed
