"""The kinds of error at the operating point, on cases that can be worked on paper."""

import csv
from collections import Counter

import numpy as np
import pytest

import detmap

CAT, DOG = 1, 2
KINDS = ("classification", "duplicate", "localization", "both", "background", "low_score", "missed")


def box(place, shift=0):
    """Return a 100 by 100 box at one of some places far apart. Shifted by s, its IoU is (100 - s) / (100 + s)."""
    return [1000 * place + shift, 0, 100, 100]


def evaluate(objects, detections, **options):
    """Score one image, given (class, box) for each object and (class, box, score) for each detection."""
    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": CAT, "name": "cat"}, {"id": DOG, "name": "dog"}],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": label, "bbox": bbox, "area": 10_000, "iscrowd": 0}
            for number, (label, bbox) in enumerate(objects, start=1)
        ],
    }
    rows = [{"image_id": 1, "category_id": label, "bbox": bbox, "score": score} for label, bbox, score in detections]
    return detmap.evaluate(truth, rows, **{"score": 0.5, "as_is": True, "quiet": True, **options})


def saved_at_low_confidence(**options):
    """Score output saved at 0.001, which has 30 misses, 7 false positives and one confusion at a score of 0.5."""
    objects = [(CAT, box(place)) for place in range(70)]
    detections = [(CAT, box(place), 0.9) for place in range(40)]
    detections.append((DOG, box(40), 0.8))  # the one confusion
    detections += [(CAT, box(place), 0.1) for place in range(41, 61)]  # 20 are found too faintly, and 9 never
    detections += [(CAT, box(place), 0.7) for place in range(100, 106)]  # 6 on nothing
    detections += [(DOG, box(place), 0.002) for place in range(70)]  # a stray on every object
    return evaluate(objects, detections, **options)


def test_strays_do_not_turn_misses_into_classification_errors():
    result = saved_at_low_confidence()
    assert (result.operating_point["FP"], result.operating_point["FN"]) == (7, 30)
    assert result.operating_errors() == {kind: {"FP": 0, "FN": 0} for kind in KINDS} | {
        "classification": {"FP": 1, "FN": 1},
        "background": {"FP": 6, "FN": 0},
        "low_score": {"FP": 0, "FN": 20},
        "missed": {"FP": 0, "FN": 9},
    }
    assert result.confusion().matrix.tolist() == [[40, 1, 29], [0, 0, 0], [6, 0, 0]]
    assert result.errors()["classification"]["count"] == 71
    assert result.errors()["missed"]["count"] == 0


def test_the_explanation_leads_with_the_operating_point(tmp_path):
    result = saved_at_low_confidence(explain=True, markdown=tmp_path / "a.md", outcomes=tmp_path / "a.csv")
    assert result.to_dict()["operating_errors"] == result.operating_errors()
    text = str(result)
    finding = "1. At the operating point, the commonest error is low_score (found, but scored too low): 20 of 30"
    assert finding in " ".join(text.split())
    for written in (text, (tmp_path / "a.md").read_text()):
        assert written.index("Errors at the operating point") < written.index("Errors at IoU 0.5, over all scores")

    with open(tmp_path / "a.csv", newline="") as file:
        kinds = Counter((row["outcome"], row["operating_error"]) for row in csv.DictReader(file))
    assert kinds == {
        ("TP", ""): 80,
        ("below score", ""): 90,
        ("FP", "classification"): 1,
        ("FP", "background"): 6,
        ("FN", "classification"): 1,
        ("FN", "low_score"): 20,
        ("FN", "missed"): 9,
    }


@pytest.mark.parametrize(
    ("detections", "of_detections", "of_object"),
    [
        ([(CAT, 0, 0.9), (CAT, 10, 0.8)], ["", "duplicate"], ""),
        ([(CAT, 0, 0.6), (DOG, 0, 0.9)], ["", "duplicate"], ""),
        ([(DOG, 0, 0.6), (DOG, 20, 0.9)], ["duplicate", "classification"], "classification"),
        ([(DOG, 0, 0.9), (CAT, 0, 0.1)], ["classification", ""], "classification"),
        ([(DOG, 0, 0.6), (CAT, 50, 0.9)], ["classification", "localization"], "classification"),
        ([(CAT, 50, 0.9), (CAT, 0, 0.1)], ["localization", ""], "localization"),
        ([(CAT, 50, 0.9), (CAT, 0, 0.6)], ["localization", ""], ""),
        ([(CAT, 50, 0.1)], [""], "missed"),
        ([(DOG, 50, 0.9)], ["both"], "missed"),
        ([(CAT, 90, 0.9), (CAT, 0, 0.1)], ["background", ""], "low_score"),
    ],
)
def test_each_rule_on_one_cat(detections, of_detections, of_object):
    # Shifts of 10, 20, 50 and 90 give an IoU of 0.82, 0.67, 0.33 and 0.05.
    result = evaluate([(CAT, box(0))], [(label, box(0, shift), score) for label, shift, score in detections])
    assert result.outcomes()["operating_error"].tolist() == [*of_detections, of_object]


def test_a_loose_box_is_about_the_object_that_it_overlaps_most():
    result = evaluate([(CAT, box(0)), (CAT, box(0, 110))], [(CAT, box(0, 60), 0.9)])  # IoU 0.25 and 0.33
    assert result.outcomes()["operating_error"].tolist() == ["localization", "missed", "localization"]


@pytest.mark.parametrize("protocol", ["coco", "voc12"])
@pytest.mark.parametrize("score", [0, 0.3, 0.7, 2])
def test_the_kinds_add_up_and_agree_with_the_confusion_matrix(protocol, score):
    result = detmap.evaluate("data_samples/truth.json", "data_samples/model_a.json", protocol=protocol, score=score)
    errors = result.operating_errors()
    for outcome in ("FP", "FN"):
        assert sum(error[outcome] for error in errors.values()) == result.operating_point[outcome]
    between_classes = result.confusion().matrix[:-1, :-1]
    n_confused = between_classes.sum() - np.trace(between_classes)
    assert errors["classification"] == {"FP": n_confused, "FN": n_confused}

    columns = result.outcomes()
    assert ((columns["operating_error"] != "") == np.isin(columns["outcome"], ["FP", "FN"])).all()
