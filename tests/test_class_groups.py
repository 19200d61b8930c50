"""Groups of classes, and each class's recall and AP by size, agree with pycocotools on the same classes."""

import csv
import json

import pytest
from support import codes, datasets, oracles, save

import detmap
from detmap import InputError

PLAIN_TRUTH, DETECTIONS = datasets.plausible(7, images=30)
IDS = [category["id"] for category in PLAIN_TRUTH["categories"]]
A, B, C, D = [category["name"] for category in PLAIN_TRUTH["categories"]]
GROUPS = {"base": [A, C, D], "novel": [B]}
IDS_OF_GROUPS = {"base": [IDS[0], IDS[2], IDS[3]], "novel": [IDS[1]]}


def with_supercategories(*names):
    categories = [row | {"supercategory": name} for row, name in zip(PLAIN_TRUTH["categories"], names)]
    return PLAIN_TRUTH | {"categories": categories}


TRUTH = with_supercategories("base", "novel", "base", "base")


def reference(ids, detections=DETECTIONS):
    """Compute pycocotools' twelve figures on some classes."""
    return oracles.figures(oracles.pycocotools(TRUTH, detections, catIds=ids).stats)


def assert_groups(rows, expected=IDS_OF_GROUPS, detections=DETECTIONS):
    assert [row["name"] for row in rows] == list(expected)
    for row, ids in zip(rows, expected.values()):
        assert {name: row[name] for name in oracles.TWELVE} == pytest.approx(reference(ids, detections), abs=1e-12)


@pytest.mark.parametrize(
    "groups", ["supercategory", GROUPS, IDS_OF_GROUPS, {A: "base", B: "novel", C.upper(): "base", IDS[3]: "base"}]
)
def test_groups_agree_with_pycocotools(groups):
    result = detmap.evaluate(TRUTH, DETECTIONS, class_groups=groups)
    assert_groups(result.class_groups)
    assert result.to_dict()["class_groups"] == result.class_groups
    assert result.class_groups[0]["classes"] == [A, C, D]
    assert result.flat()["mAP/novel"] == pytest.approx(reference([IDS[1]])["mAP"])
    assert "By group of classes" in str(result)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(GROUPS),
        f"{A},base\n{B},novel\n\n{C},base\n{D},base\n",
        f"Group;note;Class\nbase;;{A}\nnovel;;{B}\nbase;;{C}\nbase;;{D}\n",
    ],
)
def test_a_file_that_a_config_names_is_read_and_never_replaced(tmp_path, text):
    (tmp_path / "groups").write_text(text)
    config = tmp_path / "paper.toml"
    config.write_text('class_groups = "groups"')
    assert_groups(detmap.evaluate(TRUTH, DETECTIONS, config=config).class_groups)
    with pytest.raises(InputError):
        detmap.evaluate(TRUTH, DETECTIONS, config=config, csv=tmp_path / "groups")


def test_groups_may_overlap_and_follow_only_classes():
    groups = {"all": [A, B, C, D], "first": [A, B], "last": [D]}
    *rows, empty = detmap.evaluate(TRUTH, DETECTIONS, class_groups=groups, only_classes=[B, C]).class_groups
    assert_groups(rows, {"all": IDS[1:3], "first": [IDS[1]]})
    assert empty["mAP"] is None


def test_supercategories_follow_a_class_map():
    renamed = detmap.evaluate(TRUTH, DETECTIONS, class_groups="supercategory", class_map={B: "other"})
    assert_groups(renamed.class_groups)
    mixed = detmap.evaluate(TRUTH, DETECTIONS, class_groups="supercategory", class_map={A: "both", B: "both"})
    assert_groups(mixed.class_groups, {"base": IDS[2:]})
    assert "classes-without-group" in codes(mixed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"class_groups": {"novel": [A, "tram"]}}, "group 'novel' has the unknown class 'tram'"),
        ({"class_groups": {"novel": A}}, "give each group a list"),
        ({"class_groups": {"base": [A], "novel": B}}, "'novel' has one value"),
        ({"class_groups": {"novel": []}}, "'novel' has no classes"),
        ({"class_groups": {}}, "there are no groups"),
        ({"class_groups": "supercategory"}, "no class has a supercategory"),
        ({"class_groups": GROUPS, "class_agnostic": True}, "all classes are one"),
        ({"class_groups": GROUPS, "no_scores": True}, "it needs scores"),
    ],
)
def test_groups_that_do_not_fit_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        detmap.evaluate(with_supercategories("none", "", None, "none"), DETECTIONS, **options)


def test_an_evaluator_waits_for_a_class_that_may_yet_come():
    evaluator = detmap.Evaluator(box_format="xyxy", class_groups={"seen": [1], "unseen": [2]})
    box = {"boxes": [[0, 0, 10, 10]], "labels": [1]}
    evaluator.update([box | {"scores": [0.9]}], [box])
    result = evaluator.compute()
    assert [row["mAP"] for row in result.class_groups] == [pytest.approx(1), None]
    assert "class-not-seen" in codes(result)


def test_each_model_of_a_comparison_has_its_groups():
    _, other = datasets.plausible(7, images=30, model_seed=1)
    saved = detmap.evaluate(TRUTH, other).to_dict()
    models = {"one": other, "runs": [DETECTIONS, other], "saved": saved}
    comparison = detmap.compare(TRUTH, models, class_groups=GROUPS, resamples=0)
    groups = {model["name"]: model["class_groups"] for model in comparison.to_dict()["models"]}
    assert_groups(groups["one"], detections=other)
    assert "mAP by group of classes" in str(comparison)

    first = reference(IDS_OF_GROUPS["base"])
    second = reference(IDS_OF_GROUPS["base"], other)
    assert groups["runs"][0]["mAP"] == pytest.approx((first["mAP"] + second["mAP"]) / 2)
    assert groups["runs"][0]["deviation"]["mAP"] == pytest.approx(abs(first["mAP"] - second["mAP"]) / 2**0.5)
    for metric in ("mAP", "mAP75", "mAP_medium", "mAR100"):
        assert groups["saved"][0][metric] == pytest.approx(second[metric])
    assert groups["saved"][0]["mAR1"] is None


def test_each_class_has_its_recall_and_ap_by_size():
    for class_id, row in zip(IDS, detmap.evaluate(TRUTH, DETECTIONS).per_class):
        expected = reference([class_id])
        assert row["AR"] == pytest.approx(expected["mAR100"], abs=1e-12)
        for size in ("small", "medium", "large"):
            assert row[f"AP_{size}"] == pytest.approx(expected[f"mAP_{size}"], abs=1e-12)


def test_the_new_columns_come_last(tmp_path):
    detmap.evaluate(save(tmp_path / "truth.json", TRUTH), DETECTIONS, iou=0.5, csv=tmp_path / "classes.csv")
    header = next(csv.reader((tmp_path / "classes.csv").read_text().splitlines()))
    assert ",".join(header) == (
        "name,objects,AP,AP50,TP,FP,FN,precision,recall,F1,accuracy,AR,AP_small,AP_medium,AP_large"
    )


def test_an_evaluator_without_a_ground_truth_refuses_supercategories_at_once():
    with pytest.raises(InputError, match="targets have no supercategory"):
        detmap.Evaluator(box_format="xyxy", class_groups="supercategory")
