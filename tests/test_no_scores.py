"""``--no-scores``: a second side without scores, in any format, matched by falling overlap."""

import pickle
import random

import numpy as np
import pytest
from support import codes, save

import detmap

NAMES = {1: "cat", 2: "dog"}
# Image, class, and the left and right edge of a box that is 10 high.
OBJECTS = [(1, 1, 10, 20), (1, 1, 14, 24), (1, 2, 50, 60), (2, 2, 10, 20), (2, 1, 70, 80)]
BOXES = [
    (1, 1, 11, 21),  # 9/11 with the first cat, and 7/13 with the second
    (1, 1, 10, 20),  # 1 with the first cat, and 3/7 with the second: in file order it would find nothing
    (1, 2, 50, 58),  # 0.8
    (2, 1, 10, 20),  # the dog, taken for a cat
    (2, 2, 40, 50),  # on nothing
]
OUTCOMES = (3, 2, 2)
MEAN_IOU = (7 / 13 + 1 + 0.8) / 3


def records(rows, **more):
    """COCO records without scores."""
    return [{"image_id": i, "category_id": c, "bbox": [a, 10, b - a, 10], **more} for i, c, a, b in rows]


def data_set(annotations):
    """A COCO data set of two images, each 100 by 100."""
    return {
        "images": [{"id": i, "file_name": f"{i}.jpg", "width": 100, "height": 100} for i in (1, 2)],
        "categories": [{"id": key, "name": name} for key, name in NAMES.items()],
        "annotations": [{"id": number, **record} for number, record in enumerate(annotations, 1)],
    }


def entries(rows):
    """A dict for each image."""
    by_image = {image: [row for row in rows if row[0] == image] for image in (1, 2)}
    return [
        {"image_id": image, "boxes": [[a, 10, b, 20] for _, _, a, b in own], "labels": [row[1] for row in own]}
        for image, own in by_image.items()
    ]


def outcomes(result):
    """TP, FP and FN."""
    return tuple(result.operating_point[key] for key in ("TP", "FP", "FN"))


TRUTH = data_set(records(OBJECTS))


def score(second=None, **options):
    """Score a second side, by default the boxes as a list of results."""
    return detmap.evaluate(TRUTH, records(BOXES) if second is None else second, no_scores=True, quiet=True, **options)


def test_figures_on_paper():
    result = score()
    assert outcomes(result) == OUTCOMES
    assert result.operating_point["score"] is None
    assert result.flat() == pytest.approx({"precision": 0.6, "recall": 0.6, "F1": 0.6, "mean_iou": MEAN_IOU})
    assert [row["mean_iou"] for row in result.per_class] == pytest.approx([(7 / 13 + 1) / 2, 0.8])
    assert set(result.metrics.values()) == {row["AP"] for row in result.per_class} == {None}
    assert result.to_dict()["confusion"]["matrix"] == [[2, 0, 1], [1, 1, 0], [0, 1, 0]]
    assert result.signature.startswith("coco|bbox|iou:0.5|no-scores|")
    assert not result.notices
    assert "Confusion" in str(result)


@pytest.mark.parametrize("target", ["coco", "voc", "yolo", "cvat", "dota", "csv", "parquet"])
def test_labels_of_every_format(target, tmp_path):
    suffix = {"coco": ".json", "cvat": ".xml", "csv": ".csv", "parquet": ".parquet"}.get(target, "")
    first, second = tmp_path / f"first{suffix}", tmp_path / f"second{suffix}"
    detmap.convert(TRUTH, first, to=target, quiet=True)
    detmap.convert(data_set(records(BOXES)), second, to=target, quiet=True)
    result = detmap.evaluate(first, second, no_scores=True, quiet=True)
    assert outcomes(result) == OUTCOMES


def test_values_in_memory():
    labels = data_set(records(BOXES))
    held = detmap.read_ground_truth(labels)
    for second in (labels, entries(BOXES), held, held.to_table()):
        assert outcomes(score(second)) == OUTCOMES


def test_the_second_side_keeps_its_own_options(tmp_path):
    for image in (1, 2):
        lines = [f"{NAMES[c]} {a} 10 {b - a} 10\n" for i, c, a, b in BOXES if i == image]
        save(tmp_path / "boxes" / f"{image}.txt", "".join(lines))
    assert outcomes(score(tmp_path / "boxes", detections_boxes="xywh")) == OUTCOMES


def test_evaluator_with_shards():
    shards = [detmap.Evaluator(no_scores=True, quiet=True) for _ in range(2)]
    for shard, prediction, target in zip(shards, entries(BOXES), entries(OBJECTS), strict=True):
        shard.update([prediction], [target])
    result = shards[0].match().merge(pickle.loads(pickle.dumps(shards[1].match()))).compute()
    assert outcomes(result) == OUTCOMES
    assert result.operating_point["mean_iou"] == pytest.approx(MEAN_IOU)


@pytest.mark.parametrize("protocol", ["coco", "voc12"])
def test_file_order_plays_no_part_even_in_ties(protocol):
    rng = random.Random(0)

    def draw():
        lefts = [rng.randrange(0, 60, 2) for _ in range(60)]  # on a grid, so that many overlaps are equal
        return records([(rng.choice((1, 2)), rng.choice((1, 2)), left, left + 10) for left in lefts])

    objects = [record | {"ignore": rng.random() < 0.2} for record in draw()]
    boxes = draw()
    seen = []
    for _ in range(5):
        rng.shuffle(objects)
        rng.shuffle(boxes)
        result = detmap.evaluate(data_set(objects), boxes, protocol=protocol, no_scores=True, as_is=True, quiet=True)
        seen.append((result.operating_point, result.per_class, result.confusion().matrix.tolist()))
    assert all(figures == seen[0] for figures in seen)


def test_no_cap_drops_a_box():
    strays = [(1, 2, 0, 1 + number / 100) for number in range(150)]
    assert outcomes(score(records(strays + BOXES), as_is=True)) == (3, 152, 2)


def test_scores_are_unused_with_a_notice():
    scored = [record | {"score": 0.9 - number / 10} for number, record in enumerate(records(BOXES))]
    result = score(scored)
    assert outcomes(result) == OUTCOMES
    assert codes(result) == ["scores-unused"]


def test_a_crowd_on_the_second_side_is_left_out():
    result = score(data_set(records(BOXES) + records([(1, 1, 80, 99)], iscrowd=1)))
    assert outcomes(result) == OUTCOMES
    assert codes(result) == ["crowds-left-out"]


def test_analyses_that_need_no_ranking(tmp_path):
    result = score(explain=True, interval=True, groups={"first": [1]}, plots=tmp_path)
    saved = result.to_dict()
    (first,) = saved["slices"]["groups"]
    assert (first["recall"], first["metrics"]["mAP"]) == (1, None)
    assert not {"thresholds", "errors", "calibration"} & set(saved)
    # A quarter of the draws have only the first image, where all is right, and a quarter only the second.
    assert saved["intervals"]["metrics"]["F1"] == {"low": 0, "high": 1}
    assert [path.name for path in tmp_path.iterdir()] == ["confusion.png"]
    columns = result.outcomes()
    assert columns["outcome"][:5].tolist() == ["TP", "TP", "TP", "FP", "FP"]
    assert columns["partner"][:5].tolist() == [1, 0, 2, -1, -1]
    assert np.isnan(columns["score"]).all()
    assert "first" in str(result)


@pytest.mark.parametrize("options", [{"score": 0.5}, {"min_recall": 0.5}, {"max_detections": 10}, {"iou": [0.5, 0.6]}])
def test_options_that_need_scores_are_refused(options):
    with pytest.raises(detmap.InputError, match=r"no.scores"):
        score(**options)


def test_methods_that_need_scores_are_refused():
    result = score()
    for method in (result.thresholds, result.errors, result.plot_pr_curves, lambda: result.curve("cat")):
        with pytest.raises(detmap.InputError, match="needs scores"):
            method()


@pytest.mark.parametrize("second", [records(BOXES), entries(BOXES), TRUTH])
def test_the_error_for_missing_scores_names_the_option(second):
    with pytest.raises(detmap.InputError, match=r"no.scores"):
        detmap.evaluate(TRUTH, second)


def test_gates():
    result = score(fail_under={"mean_iou": 0.77, "cat:mean_iou": 0.77, "F1": 0.5})
    assert [gate.passed for gate in result.gates] == [True, False, True]
    with pytest.raises(detmap.InputError, match="needs scores"):
        score(fail_under={"mAP": 0.5})


def test_report(tmp_path):
    score(report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "<dt>mean_iou</dt>" in page
    assert 'id="curve"' not in page
