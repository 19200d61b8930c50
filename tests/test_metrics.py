"""Figures that can be worked out on paper."""

import numpy as np
import pytest

import detmap
from detmap import Detections, GroundTruth, InputError
from detmap.metrics.summary import metrics_of_protocol, metrics_of_result

A = [0, 0, 10, 10]
B = [20, 0, 30, 10]
C = [40, 0, 50, 10]
D = [60, 0, 70, 10]
NOWHERE = [70, 70, 80, 80]


def one_class(objects, boxes, scores=None, is_difficult=None, **options):
    """Evaluate boxes of one class in one image. By default their scores fall."""
    if scores is None:
        scores = np.linspace(0.9, 0.1, len(boxes))
    truth = GroundTruth([1] * len(objects), ["cat"] * len(objects), objects, difficult=is_difficult)
    detections = Detections([1] * len(boxes), ["cat"] * len(boxes), boxes, scores)
    return detmap.evaluate(truth, detections, **options)


def outcomes_of(result):
    point = result.operating_point
    return point["TP"], point["FP"], point["FN"]


@pytest.mark.parametrize(
    ("interpolation", "expected"),
    [
        # TP, FP, FP, TP, TP on four objects: precision 1, 1/2 and 3/5 at recall 1/4, 1/2 and 3/4.
        ("none", (1 + 1 / 2 + 3 / 5) / 4),
        ("all-point", (1 + 3 / 5 + 3 / 5) / 4),
        ("11-point", (3 * 1 + 5 * 3 / 5) / 11),
        ("101-point", (26 * 1 + 50 * 3 / 5) / 101),
    ],
)
def test_each_interpolation(interpolation, expected):
    result = one_class([A, B, C, D], [A, NOWHERE, A, B, C], iou=0.5, interpolation=interpolation)
    assert result.metrics["mAP"] == pytest.approx(expected, abs=1e-12)


def test_curve_keeps_its_scores():
    curve = one_class([A, B], [A, NOWHERE, B], [0.9, 0.8, 0.7]).curve("cat", iou=0.5)
    assert curve.scores.tolist() == [0.9, 0.8, 0.7]
    assert curve.precision == pytest.approx([1, 1 / 2, 2 / 3])
    assert curve.interpolated == pytest.approx([1, 2 / 3, 2 / 3])
    assert curve.recall.tolist() == [0.5, 0.5, 1]


@pytest.mark.parametrize(("boxes", "expected"), [([A, B], 0.995), ([A], 0.495)])
def test_ultralytics_drops_to_zero_at_its_last_recall(boxes, expected):
    result = one_class([A, B], boxes, protocol="ultralytics")
    assert result.metrics["mAP"] == pytest.approx(expected, abs=1e-12)


def test_ultralytics_slopes_between_recalls():
    # Precision is 1 up to recall 1/2, then 2/3; the last hundredth falls to 0.
    expected = 0.49 + 0.01 * (1 + 2 / 3) / 2 + 0.49 * 2 / 3 + 0.01 / 3
    result = one_class([A, B], [A, NOWHERE, B], protocol="ultralytics")
    assert result.metrics["mAP"] == pytest.approx(expected, abs=1e-12)


def test_coco_falls_back_to_a_free_object_and_voc_does_not():
    objects = [A, [1, 0, 11, 10]]
    assert one_class(objects, [A, A], iou=0.5, score=0).operating_point["TP"] == 2
    assert one_class(objects, [A, A], protocol="voc12", score=0).operating_point["TP"] == 1


def test_voc_adds_a_pixel():
    # 4 of 9 wide without the pixel, and 5 of 10 with it.
    objects = [[0, 0, 9, 9]]
    boxes = [[0, 0, 4, 9]]
    assert one_class(objects, boxes, protocol="voc12").metrics["mAP"] == 1
    assert one_class(objects, boxes, iou=0.5).metrics["mAP"] == 0


@pytest.mark.parametrize("protocol", ["coco", "voc07", "voc12", "lvis", "openimages", "ultralytics"])
def test_difficult_objects_neither_count_nor_punish(protocol):
    ignoring = one_class([A, B, C], [B, A], is_difficult=[0, 1, 1], protocol=protocol, score=0)
    counting = one_class([A, B, C], [B, A], is_difficult=[0, 1, 1], protocol=protocol, score=0, difficult="count")
    assert outcomes_of(ignoring) == (1, 0, 0)
    assert outcomes_of(counting) == (2, 0, 1)


def test_operating_point_and_image_level():
    truth = GroundTruth([1, 1, 2], ["cat", "dog", "cat"], [A, B, A], images=[1, 2, 3])
    detections = Detections([1, 2, 3, 1], ["cat", "cat", "dog", "dog"], [A, NOWHERE, A, B], [0.9, 0.8, 0.5, 0.3])
    assert detmap.evaluate(truth, detections, score=0.5).operating_point == {
        "score": 0.5,
        "chosen_by": "score=0.5",
        "iou": 0.5,
        "TP": 1,
        "FP": 2,
        "FN": 2,
        "precision": 1 / 3,
        "recall": 1 / 3,
        "F1": 1 / 3,
        "accuracy": 1 / 5,
        "FP_per_image": 2 / 3,
        "by_class": False,
        # The cat has TP 1, FP 1 and FN 1, and the dog no hit.
        "macro": {"precision": 1 / 4, "recall": 1 / 4, "F1": 1 / 4},
        # Of six cells: both cats are reported, the dog of image 1 is not, and one in image 3 is made up.
        "image_level": {"TP": 2, "FP": 1, "FN": 1, "TN": 2, "accuracy": 4 / 6},
    }
    best = detmap.evaluate(truth, detections).operating_point
    assert best["score"] == 0.3
    assert best["F1"] == 4 / 7


@pytest.mark.parametrize(
    ("boxes", "scores", "goals", "expected"),
    [
        # F1 is 2/3 both after the first box and after all four.
        pytest.param([A, NOWHERE, NOWHERE, B], [0.9, 0.8, 0.7, 0.6], {}, 0.9, id="the highest of equals"),
        pytest.param([A, NOWHERE, B], [0.9, 0.8, 0.1], {}, 0.1, id="the best F1 at the lowest hit"),
        pytest.param([A, B, NOWHERE, NOWHERE, NOWHERE], [0.9, 0.5, 0.5, 0.5, 0.5], {}, 0.9, id="ties stay together"),
        pytest.param([A, NOWHERE, B], [0.9, 0.8, 0.1], {"min_precision": 0.9}, 0.9, id="a precision"),
        pytest.param([A, NOWHERE, B], [0.9, 0.8, 0.1], {"min_recall": 0.5}, 0.9, id="a recall"),
        pytest.param([NOWHERE, A, B], [0.9, 0.8, 0.7], {"min_precision": 0.9}, 0.7, id="best F1 if out of reach"),
        pytest.param([NOWHERE, NOWHERE], [0.9, 0.2], {}, 0.2, id="every false positive if nothing is hit"),
    ],
)
def test_the_choice_of_the_score_threshold(boxes, scores, goals, expected):
    assert one_class([A, B], boxes, scores, **goals).operating_point["score"] == expected


def test_many_thresholds_in_one_pass():
    # The overlap is 0.635, which 63 of the 100 thresholds allow.
    metrics = one_class([[0, 0, 1000, 10]], [[0, 0, 635, 10]], iou="0.01:1:0.01", interpolation="all-point").metrics
    assert metrics["mAP63"] == 1
    assert metrics["mAP64"] == 0
    assert metrics["mAP"] == pytest.approx(0.63)


def test_each_metric_carries_its_group_and_label():
    result = one_class([A], [A], iou=0.42, max_detections="5,50", area_ranges="tiny=0:256")
    listed = metrics_of_protocol(result.protocol)
    assert [(metric.name, metric.measure, metric.group, metric.label) for metric in listed] == [
        ("mAP", "mAP", "overall", ""),
        ("mAP42", "mAP", "iou", "42"),
        ("mAP_tiny", "mAP", "size", "tiny"),
        ("mAR5", "mAR", "cap", "5"),
        ("mAR50", "mAR", "cap", "50"),
        ("mAR_tiny", "mAR", "size", "tiny"),
    ]
    assert [metric.name for metric in listed] == list(result.metrics)
    document = result.to_dict()
    assert metrics_of_result(document["protocol"], document["metrics"]) == listed


def test_every_override_shows_in_the_signature():
    truth = GroundTruth([1, 2], [1, 2], [A, B])
    detections = Detections([1], [1], [A], [0.5])
    overrides = [
        {},
        {"iou": 0.5},
        {"iou": [0.5, 0.75]},
        {"iou": "0.5:0.95:0.15"},
        {"interpolation": "none"},
        {"max_detections": 5},
        {"area_ranges": "tiny=0:50"},
        {"class_agnostic": True},
        {"difficult": "count"},
        {"only_classes": [1]},
        {"only_images": [1]},
        {"only_images": [2]},
        {"protocol": "voc07"},
        {"protocol": "voc12"},
    ]
    signatures = {detmap.evaluate(truth, detections, **options).signature for options in overrides}
    assert len(signatures) == len(overrides)


def test_undefined_is_none():
    result = detmap.evaluate(GroundTruth([1], [1], [A]), Detections([1], [2], [A], [0.5]), score=0.9)
    assert result.metrics["mAP_large"] is None
    figures = [(row["AP"], row["precision"], row["recall"]) for row in result.per_class]
    assert figures == [(0, None, 0), (None, None, None)]


def test_ids_are_one_however_spelt_and_large_ones_stay_exact():
    large = 2**63 + 1
    truth = GroundTruth([1, 2, large, large + 1], [7, 7, 7, 7], [A, A, A, B])
    detections = Detections(["1", 2.0, large, str(large + 1)], ["7", 7.0, 7, 7], [A, A, A, B], [0.1, 0.2, 0.3, 0.4])
    assert detmap.evaluate(truth, detections, protocol="voc12").metrics["mAP"] == 1


def test_columns_are_copies():
    boxes = np.array([A], float)
    scores = np.array([0.5])
    result = detmap.evaluate(GroundTruth([1], [1], boxes), Detections([1], [1], boxes, scores))
    boxes[:] = 99
    scores[:] = 0
    assert result.operating_point["score"] == 0.5
    assert result.outcomes()["x2"].tolist() == [10, 10]


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: GroundTruth([1, 2], [1], [A, B]), "1 labels for 2"),
        (lambda: GroundTruth([1], [1], [[0, 0, 5]]), r"shape \(1, 3\)"),
        (lambda: GroundTruth([1], [1], [[5, 5, 1, 9]]), "row 1 .image 1.*negative"),
        (lambda: GroundTruth([1.5], [1], [A]), "1.5 is no id"),
        (lambda: GroundTruth([1], [1], [A], images=[2]), "lacks this image"),
        (lambda: GroundTruth([1], [1], [A], "xyhw"), "Did you mean"),
        (lambda: Detections([1], [1], [A], [np.nan]), "NaN"),
        (lambda: Detections([1], [1], [[0, 0, np.inf, 1]], [1]), "infinity"),
        (lambda: Detections([1], [1], [A]), "scores"),
        (lambda: one_class([A], [A], iuo=0.5), "Did you mean 'iou'"),
        (lambda: one_class([A], [A], iou=50), "Write 50% as 0.5"),
        (lambda: one_class([A], [A]).curve("cta"), "Did you mean 'cat'"),
        (lambda: one_class([A], [A]).curve("cat", iou=0.3), "not evaluated"),
        (lambda: detmap.evaluate(Detections([1], [1], [A], [1]), GroundTruth([1], [1], [A])), "comes first"),
    ],
)
def test_bad_arguments_say_what_is_wrong(build, words):
    with pytest.raises(InputError, match=words):
        build()
