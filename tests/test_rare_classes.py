"""Intervals are corrected for rare classes, and a notice says when mAP runs high."""

import numpy as np
import pytest

import detmap
from detmap.metrics.bootstrap import centred_interval
from detmap.metrics.rare_classes import widened, widening

SMALL = [0, 0, 10, 10]
LARGE = [0, 0, 200, 200]


def one_object_in_each_image(labels, boxes=None):
    """Return a ground truth, and a model that finds the objects of every other image."""
    images = np.arange(len(labels))
    boxes = boxes or [LARGE] * len(labels)
    truth = detmap.GroundTruth(images, labels, boxes, "xyxy")
    found = [box if image % 2 else [300, 300, 500, 500] for image, box in enumerate(boxes)]
    return truth, detmap.Detections(images, labels, found, np.linspace(0.9, 0.1, len(labels)), "xyxy")


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.mark.parametrize(
    ("images_by_class", "variance_ratio"),
    [([1, 1, 0], 2), ([1, 3], (1 + 1 / 3) / (1 / 2 + 1 / 4)), ([1000], 1.001), ([0], 1)],
)
def test_the_widening_follows_the_rarest_classes(images_by_class, variance_ratio):
    assert widening(np.array(images_by_class)) == pytest.approx(variance_ratio**0.5)


def test_each_size_is_widened_by_its_own_images():
    result = detmap.evaluate(*one_object_in_each_image([0] * 4, [SMALL, LARGE, LARGE, LARGE]), quiet=True)
    variance_ratios = {"mAP": 5 / 4, "mAP_small": 2 / 1, "mAP_large": 4 / 3}
    draws = {name: np.array([result.metrics[name] + 0.1]) for name in variance_ratios}
    moved = widened(result._evaluation, draws)
    for name, ratio in variance_ratios.items():
        assert moved[name] == pytest.approx([result.metrics[name] + 0.1 * ratio**0.5])


@pytest.mark.parametrize(("estimate", "low", "high"), [(0.5, 0.405, 0.595), (0.02, 0, 0.115), (0.98, 0.885, 1)])
def test_an_interval_is_centred_on_the_estimate_and_stays_within_0_and_1(estimate, low, high):
    # The middle 95% of these draws reach 0.095 to each side of their median.
    draws = np.append(np.linspace(0.6, 0.8, 201), np.nan)
    assert centred_interval(draws, estimate) == pytest.approx({"low": low, "high": high})


def test_rare_classes_are_noticed_only_beside_intervals():
    truth, model = one_object_in_each_image(list(range(5)) * 9)
    assert "rare-classes" not in codes(detmap.evaluate(truth, model, quiet=True))
    result = detmap.evaluate(truth, model, interval=True, resamples=5, quiet=True)
    assert "5 of 5 classes have fewer than 10 objects" in result.to_dict()["notices"][-1]["message"]
    comparison = detmap.compare(truth, {"a": model, "b": model}, resamples=5, quiet=True)
    assert codes(comparison).count("rare-classes") == 1


@pytest.mark.parametrize("objects_by_class", [[10] * 5, [1] * 4, [1] * 5 + [10] * 16])
def test_a_few_rare_classes_get_no_notice(objects_by_class):
    labels = np.repeat(np.arange(len(objects_by_class)), objects_by_class)
    result = detmap.evaluate(*one_object_in_each_image(labels), interval=True, resamples=5, quiet=True)
    assert "rare-classes" not in codes(result)
