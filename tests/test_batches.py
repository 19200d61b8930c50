"""Batches and columns as data loaders really give them, and the options that an Evaluator applies or refuses."""

import json
import pickle
import warnings

import numpy as np
import pytest
from PIL import Image
from support import codes, datasets, optional, oracles, save

import detmap
from detmap import DetmapWarning, Evaluator, InputError

TRUTH, RESULTS = datasets.plausible(2, images=12)
PREDICTIONS, TARGETS = datasets.per_image(TRUTH, RESULTS)
EXPECTED = pytest.approx(oracles.pycocotools(TRUTH, RESULTS).stats[0], abs=1e-12)
BOX = [[10, 10, 30, 30]]
OBJECT = {"boxes": BOX, "labels": [1]}
HIT = OBJECT | {"scores": [0.9]}
MASK = np.pad(np.ones((1, 8, 6), np.uint8), [(0, 0), (2, 10), (3, 21)])  # 20 high and 30 wide


def fed(predictions=PREDICTIONS, targets=TARGETS, **options):
    evaluator = Evaluator(**options)
    for start in range(0, len(predictions), 5):
        batch = slice(start, start + 5)
        evaluator.update(predictions[batch], None if targets is None else targets[batch])
    return evaluator


def with_boxes(entries, convert):
    return [entry | {"boxes": convert(entry["boxes"].reshape(-1, 4))} for entry in entries]


def to_corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def padded(entries, length, **fill):
    """Fill each image's arrays up to one length, with zeros unless another value is given for the key."""

    def pad(key, array):
        array = array.reshape(-1, 4) if key == "boxes" else array
        return np.concatenate([array, np.full((length - len(array), *array.shape[1:]), fill.get(key, 0))])

    return [
        {key: value if key == "image_id" else pad(key, value) for key, value in entry.items() if key != "keypoints"}
        for entry in entries
    ]


def without_ids(entries):
    return [{key: value for key, value in entry.items() if key != "image_id"} for entry in entries]


@pytest.mark.parametrize("fill", [{}, {"labels": -1}, {"labels": -100}, {"labels": -1, "boxes": -1, "area": -1}])
@pytest.mark.parametrize("protocol", ["coco", "voc12"])
def test_padded_targets_and_predictions(fill, protocol):
    evaluator = fed(padded(PREDICTIONS, 60, **fill), padded(TARGETS, 20, **fill), box_format="xywh", protocol=protocol)
    with pytest.warns(DetmapWarning, match="padding"):
        result = evaluator.match().compute()
    plain = fed(box_format="xywh", protocol=protocol).compute()
    assert (result.per_class, result.counts) == (plain.per_class, plain.counts)
    assert codes(result).count("padding-left-out") == 2
    if protocol == "coco":
        assert result.metrics["mAP"] == EXPECTED


def test_a_repeat_may_be_padded_to_another_length():
    evaluator = fed(targets=padded(TARGETS, 20), box_format="xywh")
    evaluator.update(PREDICTIONS[:2], padded(TARGETS[:2], 30))
    assert evaluator.compute().metrics["mAP"] == EXPECTED


@pytest.mark.parametrize(
    ("iou_type", "key", "shape"),
    [("segm", "masks", MASK), ("keypoints", "keypoints", np.full((1, 17, 3), [20, 20, 2]))],
)
def test_padded_masks_and_keypoints(iou_type, key, shape):
    target = {"boxes": [[0] * 4, *BOX], "labels": [0, 0], key: np.concatenate([0 * shape, shape])}
    result = fed([HIT | {"labels": [0], key: shape}], [target], iou_type=iou_type).compute()
    assert (result.metrics["mAP50"], result.counts["objects"]) == (pytest.approx(1), 1)


def test_masks_that_are_none_are_refused():
    with pytest.raises(InputError, match="one mask for each row"):
        Evaluator(iou_type="segm").update([HIT | {"masks": None}], [OBJECT | {"masks": MASK}])


def test_empty_shapes_that_are_no_padding_count():
    vanished = {"boxes": BOX * 2, "labels": [0, 0], "masks": np.concatenate([0 * MASK, MASK])}
    result = fed([HIT | {"labels": [0], "masks": MASK}], [vanished], protocol="voc12", iou_type="segm").compute()
    assert result.metrics["mAP"] == 0.5
    clipped = {"boxes": [[0] * 4, *BOX], "labels": [0, 0], "scores": [0.9, 0.8]}
    assert fed([clipped], [OBJECT | {"labels": [0]}], protocol="voc12").compute().metrics["mAP"] == 0.5
    result = fed([HIT], [{"boxes": [[0] * 4, *BOX], "labels": [1, 1]}], protocol="voc12").compute()
    assert (result.metrics["mAP"], codes(result)) == (0.5, ["blank-objects"])


@pytest.mark.parametrize("label", [-1, 0])
def test_padded_columns(label):
    truth = detmap.GroundTruth([1, 1, 2], [1, label, label], [*BOX, [0] * 4, [0] * 4])
    detections = detmap.Detections([1, 1, 2], [1, label, 1], [*BOX, [0] * 4, *BOX], [0.8, 0, 0.9])
    result = detmap.evaluate(truth, detections, protocol="voc12")
    assert [(row["name"], row["AP"]) for row in result.per_class] == [("1", 0.5)]  # image 2 has the false positive
    assert codes(result).count("padding-left-out") == 2


def declared(box_format, source="XYWH"):
    """Make a function that has torchvision convert boxes to one of its formats."""
    tv_tensors = optional("torchvision.tv_tensors")
    functional = optional("torchvision.transforms.v2.functional")

    def convert(boxes):
        tensor = tv_tensors.BoundingBoxes(np.array(boxes, np.float64), format=source, canvas_size=(256, 320))
        return functional.convert_bounding_box_format(tensor, new_format=box_format)

    return convert


@pytest.mark.parametrize("box_format", ["XYXY", "XYWH", "CXCYWH"])
def test_a_tensors_own_format_counts(box_format):
    convert = declared(box_format)
    for predictions in (with_boxes(PREDICTIONS, to_corners), with_boxes(PREDICTIONS, convert)):
        result = fed(predictions, with_boxes(TARGETS, convert)).compute()
        assert (result.metrics["mAP"], codes(result)) == (EXPECTED, [])
    truth = detmap.GroundTruth([1], [1], convert([[10, 10, 20, 20]]))
    for boxes in ([[10, 10, 30, 22]], convert([[10, 10, 20, 12]])):
        detections = detmap.Detections([1], [1], boxes, [0.9])
        assert detmap.evaluate(truth, detections, iou=[0.59, 0.61]).metrics["mAP"] == pytest.approx(0.5)


def test_formats_may_differ_by_image():
    converters = [declared("XYWH"), declared("CXCYWH"), declared("XYXY")]
    for run in (1, 5):  # within batches, and between them
        targets = [with_boxes([entry], converters[index // run % 3])[0] for index, entry in enumerate(TARGETS)]
        assert fed(with_boxes(PREDICTIONS, to_corners), targets).compute().metrics["mAP"] == EXPECTED
    targets = with_boxes(TARGETS[:7], converters[0]) + with_boxes(TARGETS[7:], to_corners)
    result = fed(with_boxes(PREDICTIONS, to_corners), targets).compute()
    assert (result.metrics["mAP"], codes(result)) == (EXPECTED, ["formats-mixed"])


@pytest.mark.parametrize("box_format", ["XYWHR", "CXCYWHR", "XYXYXYXY"])
def test_rotated_formats(box_format):
    turned = [[100, 80, 90, 20, 30]]
    boxes = declared(box_format, "CXCYWHR")(turned)
    corners = declared("XYXYXYXY", "CXCYWHR")(turned).tolist()
    exact = {"iou_type": "obb", "iou": 0.999}
    evaluator = fed([HIT | {"boxes": corners}], [OBJECT | {"boxes": boxes}], detections_boxes="corners", **exact)
    assert evaluator.compute().metrics["mAP"] == pytest.approx(1)
    truth = detmap.GroundTruth([1], [1], corners, "corners")
    detections = detmap.Detections([1], [1], boxes, [0.9])
    assert detmap.evaluate(truth, detections, **exact).metrics["mAP"] == pytest.approx(1)


def test_a_stated_format_must_not_contradict_the_tensor():
    boxes = declared("XYWH")(BOX)
    with pytest.raises(InputError, match=r"target 1 .* declare the format XYWH, but xyxy is stated"):
        fed([HIT], [OBJECT | {"boxes": boxes}], box_format="xyxy")
    with pytest.raises(InputError, match="declare the format XYWH, but cxcywh is stated"):
        detmap.GroundTruth([1], [1], boxes, "cxcywh")
    assert fed([HIT], [OBJECT | {"boxes": boxes}], box_format="xywh").compute().metrics["mAP"] == pytest.approx(1)


@pytest.mark.parametrize("keys", [None, ["boxes", "labels"]])
def test_torchvisions_wrapper_on_an_image_without_objects(keys, tmp_path):
    torchvision = optional("torchvision")
    truth = datasets.coco([1, 2], [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20], "area": 400}], [1])
    for record in truth["images"]:
        Image.new("RGB", (64, 64)).save(tmp_path / record["file_name"])
    dataset = torchvision.datasets.CocoDetection(tmp_path, save(tmp_path / "truth.json", truth))
    targets = [target for _, target in torchvision.datasets.wrap_dataset_for_transforms_v2(dataset, keys)]
    assert targets[1] == {"image_id": 2}
    predictions = [HIT, HIT | {"scores": [0.95]}]
    for batches in ([[0, 1]], [[0], [1]], [[1], [0]]):
        evaluator = Evaluator("voc12")
        for batch in batches:
            evaluator.update([predictions[index] for index in batch], [targets[index] for index in batch])
        assert evaluator.compute().metrics["mAP"] == 0.5


def test_objects_under_other_keys_are_no_empty_image():
    with pytest.raises(InputError, match="no 'labels'"):
        fed([HIT], [{"image_id": 1, "annotations": [{"bbox": BOX[0], "category_id": 1}]}])


@pytest.mark.parametrize("key", ["is_crowd", "crowd", "is_difficult"])
def test_other_spellings_of_a_flag(key):
    target = {"boxes": [*BOX, [50, 50, 90, 90]], "labels": [1, 1], key: [0, 1]}
    assert fed([HIT], [target], protocol="voc12").compute().metrics["mAP"] == 1


def test_column_major_boxes():
    predictions = with_boxes(PREDICTIONS, np.asfortranarray)
    targets = with_boxes(TARGETS, np.asfortranarray)
    assert fed(predictions, targets, box_format="xywh").compute().metrics["mAP"] == EXPECTED


@pytest.mark.parametrize(
    "options",
    [
        {"truth_boxes": "xywh"},
        {"box_format": "xyxy", "truth_boxes": "xywh"},
        {"box_format": "xywh", "detections_boxes": "xyxy"},
    ],
)
def test_each_side_in_its_own_format(options):
    assert fed(with_boxes(PREDICTIONS, to_corners), **options).compute().metrics["mAP"] == EXPECTED


def test_the_advice_on_sizes_read_as_corners_works():
    with pytest.raises(InputError, match=r"negative width .* truth_boxes="):
        fed(with_boxes(PREDICTIONS, to_corners))


@pytest.mark.parametrize("protocol", ["lvis", "lvis-fixed"])
@pytest.mark.parametrize("key", ["neg_category_ids", "not_exhaustive_category_ids"])
def test_image_level_labels_need_the_file(protocol, key):
    with pytest.raises(InputError, match=f"{key} are read from its file only"):
        fed([HIT], [OBJECT | {key: [2]}], protocol=protocol)


def test_a_forgotten_reset_warns_without_ids():
    evaluator = fed(targets=without_ids(TARGETS), box_format="xywh")
    evaluator.compute()
    with pytest.warns(DetmapWarning, match="reset"):
        evaluator.update([HIT], [OBJECT])
    evaluator.compute()
    evaluator.reset()
    with warnings.catch_warnings(action="error"):
        evaluator.update(PREDICTIONS, without_ids(TARGETS))
        assert evaluator.compute().metrics["mAP"] == EXPECTED


@pytest.mark.parametrize("drift", [1, 1.0002])
def test_a_samplers_padding_warns_without_ids(drift):
    again = PREDICTIONS[0] | {key: PREDICTIONS[0][key] * drift for key in ("boxes", "scores")}
    first = fed(PREDICTIONS[:7], without_ids(TARGETS[:7]), box_format="xywh")
    second = fed([*PREDICTIONS[7:], again], without_ids([*TARGETS[7:], TARGETS[0]]), box_format="xywh")
    with pytest.warns(DetmapWarning, match=r"1 image .* sampler's padding"):
        assert codes(first.merge(second).compute()) == ["repeated-images"]


def test_frames_of_a_still_scene_are_no_repeats():
    frames = [HIT | {"scores": [score]} for score in (0.9, 0.8, 0.7)]
    assert codes(fed(frames, [OBJECT] * 3).compute()) == []


POLYGON = [[[3, 2, 9, 2, 9, 10, 3, 10]]]
SHARES = {"boxes": [[0.1, 0.1, 0.3, 0.3]]}
SIZED = detmap.GroundTruth([1], [1], BOX, images={1: (100, 50)})


@pytest.mark.parametrize(
    ("prediction", "target", "options", "cause"),
    [
        ({"labels": [""]}, {}, {}, "prediction 1 .* empty"),
        ({}, {"labels": [" "]}, {}, "target 1 .* empty"),
        ({}, {"orig_size": [0, 30]}, {}, "orig_size is"),
        ({}, {"orig_size": [3, 20, 30]}, {}, "orig_size is"),
        ({"orig_size": [30, 20]}, {"orig_size": [20, 30]}, {}, "different orig_size"),
        (
            {"masks": MASK},
            {"masks": MASK, "orig_size": [30, 20]},
            {"iou_type": "segm"},
            "20 wide and 30 high, but a mask",
        ),
        ({"masks": POLYGON}, {"masks": POLYGON}, {"iou_type": "segm"}, "polygons need its size"),
        (SHARES, SHARES, {"protocol": "voc12"}, "normalized"),
        ({}, {"labels": ["cat"]}, {}, "its classes are numbers"),
        ({"labels": [2]}, {}, {"names": ["cat", "dog"]}, "class 2 has no name"),
        ({}, {}, {"iou_type": "obb"}, "no rotated boxes"),
        (SHARES, {}, {"detections_boxes": "xyxy-normalized"}, "Give orig_size"),
        (SHARES, SHARES, {"box_format": "xyxy-normalized", "protocol": "voc12"}, "Give orig_size"),
        ({"image_id": 1, "orig_size": [100, 50]}, None, {"truth": SIZED}, "ground truth has it 100 wide and 50 high"),
    ],
)
def test_update_refuses_what_compute_could_not_score(prediction, target, options, cause):
    with pytest.raises(InputError, match=cause):
        Evaluator(**options).update([HIT | prediction], None if target is None else [OBJECT | target])


def test_normalized_boxes_take_their_size_from_either_side():
    prediction = HIT | {"boxes": [[0.1, 0.2, 0.3, 0.6]], "image_id": 1}
    for targets, truth in [([OBJECT | {"orig_size": [50, 100]}], None), (None, SIZED)]:
        evaluator = fed([prediction], targets, truth=truth, detections_boxes="xyxy-normalized")
        assert evaluator.compute().metrics["mAP"] == pytest.approx(1)


def test_a_number_that_may_be_a_file_stem_is_not_held_to_another_images_size():
    sizes = {2: (100, 50), 8: (60, 90), 9: (70, 70)}  # by stem; the ids are 1, 2 and 3
    records = [
        {"id": key, "file_name": f"{stem:06d}.jpg", "width": width, "height": height}
        for key, (stem, (width, height)) in enumerate(sizes.items(), 1)
    ]
    truth = detmap.GroundTruth([1, 2, 3], [1] * 3, BOX * 3, images=records)
    predictions = [HIT | {"image_id": stem, "orig_size": size[::-1]} for stem, size in sizes.items()]
    assert fed(predictions, None, truth=truth).compute().metrics["mAP"] == pytest.approx(1)


def test_keypoints_of_one_kind_in_all_batches():
    skeleton = {"keypoints": np.arange(15.0).reshape(1, 5, 3)}
    evaluator = fed([HIT | skeleton], [OBJECT | skeleton], protocol="ultralytics", iou_type="keypoints")
    assert evaluator.compute().protocol.sigmas == (0.2,) * 5
    with pytest.raises(InputError, match="5 keypoints, and some 17"):
        evaluator.update([HIT | {"keypoints": np.ones((1, 17, 3))}], [OBJECT | skeleton])
    with pytest.raises(InputError, match="some none"):
        evaluator.update([{"labels": [1], "scores": [0.9]} | skeleton], [OBJECT | skeleton])


@pytest.mark.parametrize(
    "options",
    [
        {"detections_format": "coco"},
        {"detections_columns": "image,x,y,w,h,score"},
        {"truth_format": "voc"},
        {"truth_columns": "image,x,y,w,h"},
        {"split": "val"},
        {"baseline": "a"},
        {"box_format": "xywh", "truth": SIZED, "detections_boxes": "xyxy"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_an_option_that_cannot_apply_is_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Evaluator(**options)


def test_names_that_look_like_numbers_are_not_judged_by_one_batch():
    evaluator = fed([HIT | {"labels": ["7"]}], [OBJECT | {"labels": ["A"]}], protocol="voc12")
    evaluator.update(
        [HIT | {"labels": ["A"]}, HIT | {"labels": ["7"]}], [OBJECT | {"labels": [label]} for label in "A7"]
    )
    assert evaluator.compute().counts["images"] == 3


def test_a_class_without_a_name_is_refused_at_once():
    evaluator = fed([HIT], [OBJECT], names=["cat", "dog"])
    with pytest.raises(InputError, match="class 2 is not among"):
        evaluator.update([HIT], [OBJECT | {"labels": [2]}])
    assert evaluator.compute().counts["images"] == 1


@pytest.mark.parametrize("protocol", ["voc07", "voc12"])
def test_boxes_from_0_to_1_that_do_not_touch_never_match(protocol):
    apart = {"boxes": [[0.35, 0.1, 0.55, 0.3]]}  # with VOC's extra pixel, their IoU would be 0.66
    with pytest.raises(InputError, match="normalized"):
        fed([HIT | apart], [OBJECT | SHARES], protocol=protocol).compute()
    sized = OBJECT | SHARES | {"orig_size": [100, 100]}
    assert fed([HIT | apart], [sized], protocol=protocol, box_format="xyxy-normalized").compute().metrics["mAP"] == 0


def mapped(rows, targets):
    kept = [row | {"category_id": targets.get(row["category_id"], row["category_id"])} for row in rows]
    return [row for row in kept if row["category_id"] is not None]


@pytest.mark.parametrize("given_once", [False, True])
@pytest.mark.parametrize(
    ("options", "of_objects", "of_detections"),
    [
        ({"class_map": "2=1,3="}, {2: 1, 3: None}, {2: 1, 3: None}),
        ({"truth_class_map": "1="}, {1: None}, {1: None}),
        ({"detections_class_map": "1=,4=2"}, {}, {1: None, 4: 2}),
    ],
)
def test_class_maps_in_matched_shards_and_saved_detections(options, of_objects, of_detections, given_once, tmp_path):
    results = mapped(RESULTS, of_detections)
    expected = oracles.pycocotools(TRUTH | {"annotations": mapped(TRUTH["annotations"], of_objects)}, results).stats[0]
    truth = save(tmp_path / "truth.json", TRUTH) if given_once else None
    predictions = [entry | {"image_id": target["image_id"]} for entry, target in zip(PREDICTIONS, TARGETS)]
    shards = []
    for part in (slice(0, 1), slice(1, 6), slice(6, 12)):
        shard = fed(predictions[part], None if given_once else TARGETS[part], box_format="xywh", truth=truth, **options)
        shards.append(pickle.loads(pickle.dumps(shard.match())))
    merged = shards[2].merge(*shards[:2])
    assert merged.compute().metrics["mAP"] == pytest.approx(expected, abs=1e-12) != EXPECTED
    merged.save_detections(tmp_path / "saved.json")
    if "truth_class_map" not in options:
        saved = json.loads((tmp_path / "saved.json").read_text())
        assert sorted(saved, key=lambda row: row["image_id"]) == results
    with pytest.raises(InputError, match=f"differ in: {next(iter(options))}"):
        merged.merge(Evaluator(box_format="xywh", truth=truth))


def test_no_output_replaces_the_ground_truth_or_the_names(tmp_path):
    truth = save(tmp_path / "truth.json", TRUTH)
    names = save(tmp_path / "names.txt", "a\nb\nc\nd\ne\n")
    for given in (truth, detmap.read_ground_truth(truth)):
        with pytest.raises(InputError, match="overwrite"):
            Evaluator(truth=given, json=truth)
        with pytest.raises(InputError, match=r"save_detections: .* overwrite"):
            Evaluator(truth=given).save_detections(truth)
    with pytest.raises(InputError, match="overwrite"):
        Evaluator(names=names, csv=names)
    with pytest.raises(InputError, match="overwrite"):
        fed([HIT], [OBJECT], names=names).save_detections(names)
    assert (json.loads(truth.read_text()), names.read_text()[0]) == (TRUTH, "a")
