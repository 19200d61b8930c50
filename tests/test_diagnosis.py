"""Never a silent wrong number: each kind of fault gets its error or notice, and a bad model gets neither."""

import json
import warnings

import numpy as np
import pytest
from support import PUBLIC, codes, datasets, needs_public_data, oracles, save, writers

import detmap
from detmap import InputError

TRUTH, DETECTIONS = datasets.plausible(5, images=40)


def reference_map(truth, detections):
    return pytest.approx(oracles.pycocotools(truth, detections).stats[0], abs=1e-12)


def each(rows, **changes):
    """Give every row new values, each made by a function of the row."""
    return [row | {key: change(row) for key, change in changes.items()} for row in rows]


def one(rows, index, **values):
    """Give one row new values."""
    return [row | values if position == index else row for position, row in enumerate(rows)]


def only(row, *keys):
    return {key: row[key] for key in keys}


def truth_with(annotations):
    return TRUTH | {"annotations": annotations}


def as_corners(rows):
    return each(rows, bbox=lambda row: datasets.corners(row["bbox"]))


def shifted_classes(rows, shift):
    return each(rows, category_id=lambda row: row["category_id"] + shift)


OBJECTS = TRUTH["annotations"]
HEALTHY_TRUTHS = {
    "as made": TRUTH,
    "the fewest fields": {
        "images": [{"id": str(image["id"])} for image in TRUTH["images"]],
        "categories": TRUTH["categories"],
        "annotations": [only(row, "image_id", "category_id", "bbox") for row in OBJECTS],
    },
    "one id for all objects": truth_with(each(OBJECTS, id=lambda row: 0)),
}


@pytest.mark.parametrize("case", HEALTHY_TRUTHS)
def test_healthy_input_gets_no_notice(case, evaluate_json):
    with warnings.catch_warnings(action="error"):
        assert evaluate_json(HEALTHY_TRUTHS[case], DETECTIONS).metrics["mAP"] == reference_map(TRUTH, DETECTIONS)


FIFTH_WITHOUT_SCORE = [*DETECTIONS[:4], only(DETECTIONS[4], "image_id", "category_id", "bbox"), *DETECTIONS[5:]]
FAULTS = {
    # What the error must say, for a ground truth and detections.
    "detection 5 .*NaN": (TRUTH, one(DETECTIONS, 4, bbox=[1, float("nan"), 2, 2])),
    "detection 5 .*inf": (TRUTH, one(DETECTIONS, 4, score=float("inf"))),
    "detection 5: it has no score": (TRUTH, FIFTH_WITHOUT_SCORE),
    r"detection 5 \(image 77\).*not in the ground truth": (TRUTH, one(DETECTIONS, 4, image_id=77)),
    "none of its images": (TRUTH, each(DETECTIONS, image_id=lambda row: f"other{row['image_id']}")),
    "none of its classes": (TRUTH, each(DETECTIONS, category_id=lambda row: "zebra")),
    "annotation 2 .*negative": (truth_with(one(OBJECTS, 1, bbox=[9, 9, -3, 3])), DETECTIONS),
    "class 0 is not among the declared categories": (truth_with(one(OBJECTS, 1, category_id=0)), DETECTIONS),
    "duplicate image id 1": (TRUTH | {"images": one(TRUTH["images"], 1, id=1)}, DETECTIONS),
    "no objects": (truth_with([]), DETECTIONS),
    "ground truth first": (DETECTIONS, TRUTH),
    "truncated": (json.dumps(TRUTH)[:-400], DETECTIONS),
    "line 5.*malformed": (TRUTH, json.dumps(DETECTIONS, indent=1).replace('"bbox"', "bbox", 1)),
    "empty": (TRUTH, ""),
}


@pytest.mark.parametrize("words", FAULTS)
def test_errors_name_the_file_place_and_cause(words, evaluate_json):
    truth, detections = FAULTS[words]
    with pytest.raises(InputError, match=rf"(truth|detections)\.json: .*{words}"):
        evaluate_json(truth, detections)


_, OF_ANOTHER_MODEL = datasets.plausible(5, images=40, model_seed=1)
SURE_AND_WRONG = [row | {"bbox": [left, 0, 2, 2], "score": 1.5} for left in range(100) for row in OBJECTS[:9]]
NOTICED = {
    "duplicate-detections": DETECTIONS + datasets.rows_of(DETECTIONS, 1),
    "images-without-detections": [row for row in DETECTIONS if row["image_id"] < 12],
    "tied-scores": each(DETECTIONS, score=lambda row: 1.0),
    "filtered-scores": each(OF_ANOTHER_MODEL + DETECTIONS, score=lambda row: 0.3 + 0.7 * row["score"]),
    "undeclared-classes": [*DETECTIONS, DETECTIONS[0] | {"category_id": 99}],
    "cap-cuts-hits": DETECTIONS + SURE_AND_WRONG,
}


@pytest.mark.parametrize("code", NOTICED)
def test_notices_come_with_the_reference_number(code, evaluate_json):
    with pytest.warns(detmap.DetmapWarning):
        result = evaluate_json(TRUTH, NOTICED[code])
    assert code in codes(result)
    assert result.metrics["mAP"] == reference_map(TRUTH, NOTICED[code])


def test_no_detections_score_zero(evaluate_json):
    assert evaluate_json(TRUTH, []).metrics["mAP"] == 0


def test_inverted_detection_is_a_false_positive(evaluate_json):
    inverted = DETECTIONS[0] | {"bbox": [50, 50, -10, 10], "score": 2}
    result = evaluate_json(TRUTH, [*DETECTIONS, inverted], score=1.5)
    assert result.operating_point["FP"] == 1
    assert codes(result) == ["inverted-boxes"]


@pytest.mark.parametrize("area", [0, 1, 5000])
def test_placeholder_areas_give_way(area, evaluate_json):
    result = evaluate_json(truth_with(each(OBJECTS, area=lambda row: area)), DETECTIONS)
    assert result.metrics == evaluate_json(TRUTH, DETECTIONS).metrics
    assert codes(result) == ["placeholder-areas"]


AREAS = {
    # The sides of two squares, their stated areas, and whether those are placeholders.
    "measured": ([10, 20], [80, 300], False),
    "one value for two sizes": ([10, 20], [100, 100], True),
    "one value for one size": ([10, 10], [80, 80], False),
    "shares of the image": ([10, 20], [0.01, 0.04], True),
    "objects of one pixel": ([1, 1], [0.5, 1], False),
}


@pytest.mark.parametrize("case", AREAS)
def test_which_areas_are_placeholders(case):
    sides, areas, are_placeholders = AREAS[case]
    boxes = [[5, 5, side, side] for side in sides]
    truth = detmap.GroundTruth([1, 2], [1, 1], boxes, "xywh", areas=areas)
    result = detmap.evaluate(truth, detmap.Detections([1, 2], [1, 1], boxes, [0.9, 0.8], "xywh"))
    assert ("placeholder-areas" in codes(result)) == are_placeholders


EMPTY_IMAGES = {
    # Each image has one object. It has a detection (x) or none (.), and the notice advises this.
    "xxxxxxxxxx": None,
    "xxxx.xxxxx": None,
    "x.xxx": None,
    "x.x.": "nothing",
    "x.xx.xx.xx": "nothing",
    "xxxxxxxxxxxxxx......": "a subset",
    "x.x.x.x.x.": "a subset",
}


@pytest.mark.parametrize("pattern", EMPTY_IMAGES)
def test_which_empty_images_are_noticed(pattern):
    boxes = np.array([[30 * image, 0, 30 * image + 20, 20] for image in range(len(pattern))])
    truth = detmap.GroundTruth(range(len(pattern)), [1] * len(pattern), boxes)
    seen = [image for image, mark in enumerate(pattern) if mark == "x"]
    result = detmap.evaluate(truth, detmap.Detections(seen, [1] * len(seen), boxes[seen], [0.9] * len(seen)))
    advice = None
    for notice in result.notices:
        assert notice.code == "images-without-detections"
        advice = "a subset" if "only_images" in notice.message else "nothing"
    assert advice == EMPTY_IMAGES[pattern]


def test_ignore_is_honoured_with_a_notice(evaluate_json):
    ignored = OBJECTS[0] | {"bbox": [0, 0, 1, 1], "ignore": 1}
    result = evaluate_json(truth_with([*OBJECTS, ignored]), DETECTIONS)
    assert result.metrics == evaluate_json(TRUTH, DETECTIONS).metrics
    assert codes(result) == ["flags-honoured"]


def test_spellings_of_a_class_are_one():
    boxes = [[0, 0, 9, 9], [20, 20, 29, 29]]
    truth = detmap.GroundTruth([1, 1], ["traffic light", "Traffic  Light"], boxes)
    detections = detmap.Detections([1, 1], ["TRAFFIC_LIGHT", "TRAFFIC_LIGHT"], boxes, [0.9, 0.8])
    result = detmap.evaluate(truth, detections, protocol="voc12")
    assert result.metrics["mAP"] == 1
    assert result.counts["classes"] == 1
    assert codes(result) == ["classes-merged"]


def test_declared_spellings_of_a_class_are_noticed(evaluate_json):
    truth = TRUTH | {"categories": one(TRUTH["categories"], 1, name="KIND1")}
    assert codes(evaluate_json(truth, DETECTIONS)) == ["similar-classes"]


def test_a_table_need_not_list_empty_images(tmp_path):
    truth, _ = writers.tensorflow_csv(tmp_path, TRUTH)
    detections, _ = writers.scored_csv(tmp_path, TRUTH, DETECTIONS)
    assert codes(detmap.evaluate(truth, detections)) == ["unlabelled-images"]


def test_an_image_without_its_label_file_needs_its_picture(tmp_path):
    labels, _ = writers.voc(tmp_path, TRUTH)
    detections, _ = writers.scored_csv(tmp_path, TRUTH, DETECTIONS)
    complete = detmap.evaluate(labels, detections).metrics
    empty_image = next(image["id"] for image in TRUTH["images"] if not datasets.rows_of(OBJECTS, image["id"]))
    (labels / f"img_{empty_image:04d}.xml").unlink()
    with pytest.raises(InputError, match=r"not in the ground truth.*images="):
        detmap.evaluate(labels, detections)
    pictures = writers.pictures(tmp_path / "pictures", TRUTH)
    assert detmap.evaluate(labels, detections, images=pictures).metrics == complete


def test_numbers_beside_names_need_a_list(tmp_path):
    labels, _ = writers.voc(tmp_path, TRUTH)
    results, _ = writers.results(tmp_path, TRUTH, DETECTIONS)
    with pytest.raises(InputError, match="names="):
        detmap.evaluate(labels, results)


def test_normalized_boxes_without_sizes(tmp_path):
    writers.yolo(tmp_path / "set", TRUTH)
    labels = (tmp_path / "set" / "labels" / "val").rename(tmp_path / "alone")
    detections, _ = writers.save_txt(tmp_path, TRUTH, DETECTIONS)
    result = detmap.evaluate(labels, detections)
    assert result.metrics["mAP"] == reference_map(TRUTH, DETECTIONS)
    assert result.metrics["mAP_large"] is None
    assert "sizes-unknown" in codes(result)
    with pytest.raises(InputError, match="images="):
        detmap.evaluate(labels, detections, protocol="voc12")


def test_a_box_format_in_doubt_is_asked_for(tmp_path):
    objects = [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 40]}]
    truth = save(tmp_path / "truth.json", datasets.coco([1], objects, [1]))
    detections = tmp_path / "detections"
    save(detections / "img_0001.txt", "kind1 0.9 10 10 50 50")
    with pytest.raises(InputError, match=r"xyxy.* or xywh.*detections_boxes="):
        detmap.evaluate(truth, detections)
    assert detmap.evaluate(truth, detections, detections_boxes="xyxy").metrics["mAP95"] == pytest.approx(1)
    save(detections / "img_0001.txt", "kind1 0.4 0.4 0.3 0.3 0.3")
    with pytest.raises(InputError, match="detections_format="):
        detmap.evaluate(truth, detections)


def corners(box):
    return np.array(datasets.corners(box))


def centred(box):
    return np.concatenate([box[:2] + box[2:] / 2, box[2:]])


def letterboxed(box, size):
    scale = 640 / size.max()
    margin = (640 - size[:2] * scale) / 2
    return box * scale + [*margin, 0, 0]


BOX_MIX_UPS = {
    # What the error must say, for a function of an xywh box and of its image's (width, height, width, height).
    r"detections_boxes=.xyxy": lambda box, size: corners(box),
    r"detections_boxes=.cxcywh.\.": lambda box, size: centred(box),
    r"xywh-normalized": lambda box, size: box / size,
    r"cxcywh-normalized": lambda box, size: centred(box) / size,
    r"yxyx": lambda box, size: corners(box)[[1, 0, 3, 2]],
    r"Scale them back": lambda box, size: box * 0.4,
    r"(stretched frame of 10\d\d|another scale)": lambda box, size: box * 1024 / size,
    r"xyxy, and in a": lambda box, size: corners(box) * 1024 / size,
    r"letterboxed": lambda box, size: 1.6 * letterboxed(box, size),
}


@pytest.fixture(params=["made", pytest.param("real", marks=needs_public_data)])
def sides(request):
    """Give a ground truth and a good model's detections."""
    if request.param == "made":
        return TRUTH, DETECTIONS
    folder = PUBLIC / "coco-val2014-100"
    truth = json.loads((folder / "instances_val2014_100.json").read_text())
    detections = json.loads((folder / "instances_val2014_fakebbox100_results.json").read_text())
    return truth, detections


@pytest.mark.parametrize("words", BOX_MIX_UPS)
def test_mixed_up_boxes_are_named(words, sides, evaluate_json):
    truth, detections = sides
    mix_up = BOX_MIX_UPS[words]
    sizes = {image["id"]: np.tile([image["width"], image["height"]], 2) for image in truth["images"]}
    detections = each(detections, bbox=lambda row: mix_up(np.array(row["bbox"]), sizes[row["image_id"]]).tolist())
    with pytest.raises(InputError, match=f"{words}.*as_is="):
        evaluate_json(truth, detections)
    result = evaluate_json(truth, detections, as_is=True)
    assert "mix-up" in codes(result)
    assert result.metrics["mAP"] == reference_map(truth, detections)


def test_mixed_up_ground_truth_is_named(evaluate_json):
    truth = truth_with(as_corners(OBJECTS))
    with pytest.raises(InputError, match=r"truth_boxes=.xyxy"):
        evaluate_json(truth, DETECTIONS)
    with pytest.raises(InputError, match=r"outside their image.*truth_boxes=.xyxy.*detections_boxes=.xyxy"):
        evaluate_json(truth, as_corners(DETECTIONS))
    assert "boxes-outside-images" in codes(evaluate_json(truth, as_corners(DETECTIONS), as_is=True))


@pytest.mark.parametrize("shift", [-1, 1])
def test_shifted_class_ids_are_named(shift, sides, evaluate_json):
    truth, detections = sides
    with pytest.raises(InputError, match=f"class_offset={-shift}"):
        evaluate_json(truth, shifted_classes(detections, shift))


def test_positions_in_place_of_class_ids_are_named(sides, evaluate_json):
    truth, detections = sides
    with_gaps = truth | {
        "annotations": each(truth["annotations"], category_id=lambda row: 3 * row["category_id"]),
        "categories": each(truth["categories"], id=lambda row: 3 * row["id"]),
    }
    ids = sorted(category["id"] for category in truth["categories"])
    by_position = each(detections, category_id=lambda row: ids.index(row["category_id"]))
    with pytest.raises(InputError, match="classes_by_index="):
        evaluate_json(with_gaps, by_position)
    stated = evaluate_json(with_gaps, by_position, classes_by_index=True)
    assert stated.metrics == evaluate_json(truth, detections).metrics


def test_names_in_another_order_are_refused(evaluate_json):
    with pytest.raises(InputError, match='detections_class_map="kind1=kind4,kind2=kind3,kind3=kind2,kind4=kind1"'):
        evaluate_json(TRUTH, each(DETECTIONS, category_id=lambda row: 5 - row["category_id"]))


def test_two_mix_ups_at_once(evaluate_json):
    with pytest.raises(InputError, match=r"detections_boxes=.xyxy.*class_offset=1"):
        evaluate_json(TRUTH, shifted_classes(as_corners(DETECTIONS), -1))


def test_doubt_about_a_statement_is_a_notice(evaluate_json):
    assert "mix-up" in codes(evaluate_json(TRUTH, as_corners(DETECTIONS), detections_boxes="xywh"))
    assert "mix-up" in codes(evaluate_json(TRUTH, DETECTIONS, class_offset=1))


def test_a_smaller_gain_is_a_notice(evaluate_json):
    shrunk = each(DETECTIONS, bbox=lambda row: [0.95 * value for value in row["bbox"]])
    assert "mix-up" in codes(evaluate_json(TRUTH, shrunk))


def on_first_images(truth, detections, n_images):
    images = truth["images"][:n_images]
    ids = {image["id"] for image in images}
    objects = [row for row in truth["annotations"] if row["image_id"] in ids]
    detections = [row for row in detections if row["image_id"] in ids]
    return truth | {"images": images, "annotations": objects}, detections


def bad_models(detections, class_ids, rng):
    """Spoil a good model in the ways in which real ones are bad."""

    def biased(row):
        left, top, width, height = row["bbox"]
        return [left + 0.3 * width, top + 0.3 * height, width, height]

    def loose(row):
        errors = rng.normal(0, 0.4, 4) * np.tile(row["bbox"][2:], 2)
        return np.abs(row["bbox"] + errors).tolist()

    return {
        "random": each(
            detections * 5, bbox=lambda row: rng.uniform(0, 200, 4).tolist(), score=lambda row: rng.random()
        ),
        "one box": each(detections, bbox=lambda row: [80, 60, 160, 130], category_id=lambda row: class_ids[0]),
        "random classes": each(detections, category_id=lambda row: int(rng.choice(class_ids))),
        "one class": each(detections, category_id=lambda row: class_ids[1]),
        "biased": each(detections, bbox=biased),
        "too large": each(detections, bbox=lambda row: np.multiply(row["bbox"], [1, 1, 1.6, 1.6]).tolist()),
        "loose": each(detections, bbox=loose),
        "finds one class": [row for row in detections if row["category_id"] == detections[0]["category_id"]],
    }


@pytest.mark.parametrize("seed", range(12))
def test_a_bad_model_is_never_refused(seed, sides, evaluate_json):
    truth, detections = on_first_images(*sides, n_images=[2, 5, 100][seed % 3])
    class_ids = [category["id"] for category in truth["categories"]]
    for kind, bad in bad_models(detections, class_ids, np.random.default_rng(seed)).items():
        assert evaluate_json(truth, bad).metrics["mAP"] == reference_map(truth, bad), kind


def test_duplicates_are_counted_among_many_tied_scores():
    # Each of 3,000 images has five detections of one score, and in every tenth the last repeats the first.
    images = np.arange(3000)
    lefts = np.tile([0, 20, 40, 60, 80], (len(images), 1))
    lefts[::10, -1] = 0
    boxes = np.outer(lefts, [1, 0, 1, 0]) + np.array([0, 0, 10, 10])
    truth = detmap.GroundTruth(image_ids=images, labels=0 * images, boxes=boxes[::5])
    image_ids = np.repeat(images, 5)
    detections = detmap.Detections(image_ids=image_ids, labels=0 * image_ids, boxes=boxes, scores=image_ids % 7 + 1)
    messages = {notice.code: notice.message for notice in detmap.evaluate(truth, detections).notices}
    assert "Exact duplicates: 300 detections" in messages["duplicate-detections"]


def test_a_lone_image_is_not_its_own_neighbour_in_a_video():
    # Each rider's box fits the bicycle under it better than the rider, but there is no other frame.
    riders = np.outer(np.arange(40), [100, 0, 100, 0]) + np.array([0, 0, 50, 70])
    bicycles = riders + np.array([0, 0, 0, 30])
    labels = np.repeat([0, 1], 40)
    truth = detmap.GroundTruth(image_ids=0 * labels, labels=labels, boxes=np.vstack([riders, bicycles]))
    detections = detmap.Detections(image_ids=[0] * 40, labels=[0] * 40, boxes=bicycles, scores=np.linspace(0.1, 1, 40))
    assert "frames-offset" not in codes(detmap.evaluate(truth, detections))


def test_a_fraction_of_the_widest_type_is_no_id():
    with pytest.raises(InputError, match=r"0\.5.* is no id"):
        detmap.GroundTruth(image_ids=[1], labels=np.array([0.5], np.longdouble), boxes=[[0, 0, 5, 5]])
