"""``--only-area``, ``--only-region`` and ``--ignore``, against pycocotools and against arithmetic on paper."""

import copy
import json
import math
import pickle

import numpy as np
import pytest
from pycocotools.cocoeval import COCOeval
from support import codes, datasets, oracles, references, save

import detmap
from detmap.errors import InputError
from detmap.settings.protocols import PROTOCOLS

SEEDS = range(6)
TRIANGLE = "0,0 120,0 0,120"  # holds the points with x + y <= 120
# COCO's ranges cut down to 1024:4096. No area is both large and at most 4096.
RANGES_WITHIN = [[1024, 4096], [1024, 1024], [1024, 4096], [9216, 4096]]


def evaluate(truth, detections, **options):
    return detmap.evaluate(truth, detections, quiet=True, **options)


def with_occlusion(truth):
    """Mark every third object as occluded, but not the first."""
    for annotation in truth["annotations"]:
        annotation["occluded"] = annotation["id"] % 3 == 0
    return truth


def in_triangle(row):
    x, y, width, height = row["bbox"]
    return x + width / 2 + y + height / 2 <= 120


def by_hand(truth, detections, *, object_counts, may_be_fp=lambda row: True, iou_type="bbox"):
    """Get pycocotools' run with its ignore flags set by hand. A detection with a negative area is in no range."""

    class Narrowed(COCOeval):
        def _prepare(self):
            super()._prepare()
            for row in (row for rows in self._gts.values() for row in rows):
                row["ignore"] = row["ignore"] or not object_counts(row)
            for row in (row for rows in self._dts.values() for row in rows):
                if not may_be_fp(row):
                    row["area"] = -1

    api = oracles.index(truth)
    return oracles.finish(Narrowed(api, api.loadRes(copy.deepcopy(detections)), iou_type))


def assert_same_figures(result, run):
    expected = oracles.figures(run.stats)
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.fixture
def scene():
    """One image with a miss and a hit that are plain, and one of each that is small, on the right and occluded.

    There is also a false positive of each sort. The scores fall: small FP, small hit, large FP, large hit.
    """
    boxes = [[0, 0, 40, 40], [0, 100, 40, 40], [200, 0, 10, 10], [200, 100, 10, 10]]
    objects = [
        {"image_id": 1, "category_id": 1, "bbox": box, "area": box[2] * box[3], "occluded": box[2] == 10}
        for box in boxes
    ]
    found = [([200, 200, 10, 10], 0.9), (boxes[2], 0.8), ([0, 200, 40, 40], 0.7), (boxes[0], 0.6)]
    detections = [{"image_id": 1, "category_id": 1, "bbox": box, "score": score} for box, score in found]
    truth = datasets.coco([1], objects, [1])
    truth["images"][0]["weather"] = "fog"
    return truth, detections


# Each option that leaves out the scene's small objects, with the false positives that stay.
NARROWINGS = [
    ({"only_area": "1000:inf"}, 1),
    ({"only_region": "0,0 100,0 100,256 0,256"}, 1),
    ({"ignore": "occluded=true"}, 2),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_only_area_is_cocos_area_range(seed):
    truth, detections = datasets.awkward(seed)
    truth["annotations"][0]["area"] = 2000  # so that one counts
    result = evaluate(truth, detections, only_area="1024:4096", as_is=True)
    assert_same_figures(result, oracles.pycocotools(truth, detections, areaRng=RANGES_WITHIN))


@pytest.mark.parametrize("seed", SEEDS)
def test_region_and_attribute_are_cocos_ignore_flags(seed):
    truth, detections = datasets.awkward(seed)
    truth["annotations"][0]["bbox"] = [16, 16, 48, 48]  # so that one counts
    with_occlusion(truth)
    result = evaluate(truth, detections, only_region=TRIANGLE, ignore="occluded=true", as_is=True)
    run = by_hand(
        truth, detections, object_counts=lambda row: in_triangle(row) and not row["occluded"], may_be_fp=in_triangle
    )
    assert_same_figures(result, run)


def test_masks_go_by_their_own_area():
    truth, detections = datasets.with_masks(0)
    result = evaluate(truth, detections, iou_type="segm", only_area=(1024, 4096))
    assert_same_figures(result, oracles.pycocotools(truth, detections, "segm", areaRng=RANGES_WITHIN))


def test_keypoints_with_an_attribute():
    truth, detections = datasets.with_keypoints(0)
    result = evaluate(with_occlusion(truth), detections, iou_type="keypoints", ignore={"occluded": True})
    run = by_hand(truth, detections, object_counts=lambda row: not row["occluded"], iou_type="keypoints")
    assert result.metrics["mAP"] == pytest.approx(run.stats[0], abs=1e-12)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(("option", "n_fp"), NARROWINGS)
def test_every_protocol_on_paper(scene, protocol, option, n_fp):
    truth, detections = scene
    truth["images"][0] |= {"neg_category_ids": [], "not_exhaustive_category_ids": []}
    result = evaluate(truth, detections, protocol=protocol, iou_type="bbox", difficult="count", score=0, **option)
    point = result.operating_point
    assert (point["TP"], point["FP"], point["FN"]) == (1, n_fp, 1)
    assert result.counts["ignored"] == 2


@pytest.mark.parametrize(("option", "n_fp"), NARROWINGS)
def test_every_figure_on_paper(scene, option, n_fp):
    result = evaluate(*scene, score=0, explain=True, **option)
    # The one hit follows all false positives, and reaches the 51 recall points up to 0.5.
    assert result.metrics["mAP"] == pytest.approx(51 / 101 / (n_fp + 1))
    assert result.metrics["mAP_small"] is None
    assert result.metrics["mAR1"] == 0  # the best detection uses up the cap, although it may be ignored
    assert result.confusion().matrix.tolist() == [[1, 1], [n_fp, 0]]
    assert result.errors()["background"]["count"] == n_fp
    assert result.errors()["missed"]["count"] == 1
    first = "FP" if n_fp == 2 else "ignored"
    assert list(result.outcomes()["outcome"]) == [first, "ignored", "FP", "TP", "TP", "FN", "ignored", "ignored"]


def test_a_detection_outside_still_hits_an_object_inside(scene):
    truth, _ = scene
    beside = [{"image_id": 1, "category_id": 1, "bbox": [2, 0, 40, 39], "score": 1}]
    point = evaluate(truth, beside, only_region="0,0 20,0 20,20 0,20", only_area="1600:1600").operating_point
    assert (point["TP"], point["FP"], point["FN"]) == (1, 0, 0)


@pytest.mark.parametrize(("option", "n_fp"), NARROWINGS)
def test_rotated_boxes_on_paper(scene, option, n_fp):
    truth, detections = scene
    for row in truth["annotations"] + detections:
        row["segmentation"] = [references.turned(row["bbox"], 30)]
    point = evaluate(truth, detections, protocol="dota", score=0, **option).operating_point
    assert (point["TP"], point["FP"], point["FN"]) == (1, n_fp, 1)


def test_an_ignored_group_is_no_hit_and_absorbs_all_inside_it(scene):
    truth, detections = scene
    truth["annotations"][2] |= {"iscrowd": 1}
    detections.append(detections[1] | {"bbox": [201, 1, 4, 4]})
    counted = evaluate(truth, detections, protocol="openimages", score=0).operating_point
    ignored = evaluate(truth, detections, protocol="openimages", score=0, ignore="occluded=1").operating_point
    assert (counted["TP"], counted["FP"], counted["FN"]) == (2, 2, 2)
    assert (ignored["TP"], ignored["FP"], ignored["FN"]) == (1, 2, 1)


def test_hidden_keypoints_do_not_pull_a_centre_to_the_corner():
    def skeleton(x, y):
        return {"image_id": 1, "category_id": 1, "keypoints": [x, y, 2, x + 20, y + 20, 2, 0, 0, 0]}

    truth = datasets.coco([1], [skeleton(200, 200) | {"bbox": [200, 200, 20, 20], "area": 400}], [1])
    detections = [skeleton(200, 200) | {"score": 0.8}, skeleton(280, 200) | {"score": 0.9}]
    right_edge = "180,0 320,0 320,256 180,256"  # the stray skeleton is centred at 290, or with its hidden point at 150
    result = evaluate(truth, detections, iou_type="keypoints", sigmas=[0.1] * 3, only_region=right_edge, score=0)
    assert (result.operating_point["TP"], result.operating_point["FP"]) == (1, 1)


def test_the_cap_notice_counts_only_hits_that_count(scene):
    assert "cap-cuts-hits" in codes(evaluate(*scene, max_detections=3, ignore="occluded=true"))
    assert "cap-cuts-hits" not in codes(evaluate(*scene, max_detections=3, ignore="occluded=false"))


def test_without_scores_an_object_that_counts_goes_before_a_closer_one(scene):
    truth, detections = scene
    truth["annotations"].append(truth["annotations"][0] | {"id": 5, "bbox": [4, 0, 40, 40], "occluded": True})
    on_the_occluded = [detections[0] | {"bbox": [4, 0, 40, 40]}]
    point = evaluate(truth, on_the_occluded, no_scores=True, ignore="occluded=true").operating_point
    assert (point["TP"], point["FP"], point["FN"]) == (1, 0, 1)


@pytest.mark.parametrize("no_scores", [False, True])
def test_slices_by_attribute_lie_within_the_area(scene, no_scores):
    threshold = {} if no_scores else {"score": 0}
    result = evaluate(*scene, only_area="1000:inf", slice_by="occluded", no_scores=no_scores, **threshold)
    (plain,) = [row for row in result.to_dict()["slices"]["occluded"] if row["name"] == "false"]
    assert (plain["TP"], plain["FP"], plain["FN"]) == (1, 1, 1)


def test_agreement_with_an_original_is_narrowed_too(scene):
    _, original = scene
    # Of the small boxes, one is gone, one has another score, and one is new. The large ones are the same.
    export = [original[1] | {"score": 0.3}, original[1] | {"bbox": [250, 0, 10, 10]}, *original[2:]]
    whole = evaluate(original, export, truth_score=0.5).agreement
    large = evaluate(original, export, truth_score=0.5, only_area="1000:inf").agreement
    figures = ["pairs", "vanished", "appeared", "crossed"]
    assert [whole[figure] for figure in figures] == [3, 1, 1, 1]
    assert [large[figure] for figure in figures] == [2, 0, 0, 0]


def test_an_evaluator_takes_attributes_from_its_targets(scene):
    predictions, targets = datasets.per_image(*scene)
    evaluator = detmap.Evaluator(box_format="xywh", ignore={"occluded": True}, score=0, quiet=True)
    evaluator.update(predictions, [targets[0] | {"occluded": np.array([0, 0, 1, 1])}])
    point = evaluator.compute().operating_point
    assert (point["TP"], point["FP"], point["FN"]) == (1, 2, 1)


def test_intervals_are_those_of_difficult_objects():
    truth, detections = datasets.plausible(0)
    marked = with_occlusion(copy.deepcopy(truth))
    for annotation in truth["annotations"]:
        annotation["ignore"] = int(annotation["id"] % 3 == 0)
    ours = evaluate(marked, detections, ignore="occluded=1", resamples=20)
    assert ours.intervals() == evaluate(truth, detections, resamples=20).intervals()


@pytest.mark.parametrize("written", [True, 1, 1.0, "1", "True", ["dark", "true"]])
def test_values_compare_as_people_type_them(scene, written):
    truth, detections = scene
    truth["annotations"][1]["occluded"] = written
    for typed in ["occluded=true", "occluded=True", "occluded = 1", {"occluded": np.True_}, {"occluded": [1]}]:
        assert evaluate(truth, detections, ignore=typed).counts["ignored"] == 3


def test_a_value_that_no_object_has_is_noticed(scene):
    result = evaluate(*scene, ignore=["occluded=ture", "occluded=true"])
    assert codes(result) == ["nothing-ignored"]
    assert "'ture'" in result.notices[0].message
    assert "'false', 'true'" in result.notices[0].message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only_area": "1024"}, "not a range"),
        ({"only_area": "9:4"}, "does not rise"),
        ({"only_area": "0.01:1"}, "share of the image"),
        ({"only_area": "5000:inf"}, "no object counts any more.* run from 100 to 1600"),
        ({"only_region": "0,0 9,9 0,0"}, "three different points"),
        ({"only_region": "0,0 9,9 9,0 0,9"}, "crosses"),
        ({"only_region": "0,0 4,4 9,9"}, "one line"),
        ({"only_region": "0,0 1,0 0.5,1"}, "between 0 and 1"),
        ({"only_region": "0,0,9,9"}, "not a point"),
        ({"only_region": "500,0 600,0 600,50"}, "no object counts any more.* 0,0 and 210,140"),
        ({"only_area": "0:100", "ignore": "occluded=1"}, "no object counts any more.* leaves 2 and .* leaves 2"),
        ({"ignore": "occluded"}, "FIELD=VALUE"),
        ({"ignore": "ocluded=1"}, "has the field 'ocluded'.*'occluded'"),
        ({"ignore": "weather=fog"}, "field of the images.*slice_by"),
    ],
)
def test_refusals(scene, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(*scene, **options)


@pytest.mark.parametrize("option", [{"only_area": "100:inf"}, {"only_region": TRIANGLE}])
def test_normalized_boxes_need_sizes(tmp_path, option):
    save(tmp_path / "truth" / "a.txt", "0 0.1 0.1 0.1 0.1\n")
    save(tmp_path / "model" / "a.txt", "0 0.1 0.1 0.1 0.1 0.9\n")
    with pytest.raises(InputError, match="is in pixels, but the size of 1 image"):
        evaluate(tmp_path / "truth", tmp_path / "model", **option)


@pytest.mark.parametrize("option", [{"only_area": "0:1500"}, {"only_region": TRIANGLE}, {"ignore": "occluded=0"}])
def test_many_ignored_objects_neither_make_nor_hide_a_mix_up(option):
    truth, detections = datasets.plausible(1, images=80)
    with_occlusion(truth)
    assert codes(evaluate(truth, detections, **option)) == []
    shifted = [detection | {"category_id": detection["category_id"] % 4 + 1} for detection in detections]
    with pytest.raises(InputError, match="class"):
        evaluate(truth, shifted, **option)


def test_a_config_file_and_the_signature(scene, tmp_path):
    text = "only-area = [1000, inf]\nonly-region = [[0, 0], [120, 0], [0, 120], [0, 0]]\nignore = {occluded = true}\n"
    result = evaluate(*scene, config=save(tmp_path / "detmap.toml", text))
    assert "|only-area:1000:inf|only-region:0,0;120,0;0,120|ignore:occluded=1|" in result.signature
    same = evaluate(*scene, only_area=(1000, math.inf), only_region=TRIANGLE, ignore="occluded=True")
    assert same.signature == result.signature
    json.dumps(result.to_dict(), allow_nan=False)


def test_a_saved_baseline_must_have_ignored_the_same_objects(scene, tmp_path):
    truth, detections = scene
    models = {"old": tmp_path / "old.json", "new": detections}
    options = {"ignore": "occluded=true", "only_region": "0,0 300,0 0,300"}
    evaluate(truth, detections, json=models["old"], **options)
    detmap.compare(truth, models, quiet=True, **options)
    with pytest.raises(InputError, match=r"other settings \(only_region, ignore\)"):
        detmap.compare(truth, models)
    truth["annotations"][1]["occluded"] = True
    with pytest.raises(InputError, match="attributes"):
        detmap.compare(truth, models, **options)


def test_shards_of_an_evaluator():
    truth, detections = datasets.plausible(2)
    with_occlusion(truth)
    predictions, _ = datasets.per_image(truth, detections)
    options = {"only_region": TRIANGLE, "ignore": "occluded=true"}
    shards = [detmap.Evaluator(truth=truth, box_format="xywh", quiet=True, **options) for _ in range(2)]
    for position, (image, prediction) in enumerate(zip(truth["images"], predictions)):
        shards[position % 2].update([prediction | {"image_id": image["id"]}])
    shards[0].merge(pickle.loads(pickle.dumps(shards[1].match())))
    run = by_hand(
        truth, detections, object_counts=lambda row: in_triangle(row) and not row["occluded"], may_be_fp=in_triangle
    )
    assert_same_figures(shards[0].compute(), run)


def test_an_evaluator_refuses_an_unknown_field_at_once(scene):
    with pytest.raises(InputError, match="has the field 'pose'"):
        detmap.Evaluator(truth=scene[0], ignore="pose=rear")
