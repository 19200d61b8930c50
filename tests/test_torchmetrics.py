"""detmap's MeanAveragePrecision beside torchmetrics' own."""

import pickle
from functools import partial

import numpy as np
import pytest
from support import datasets, optional
from test_frameworks import run_program

from detmap.errors import DetmapWarning, InputError

torch = optional("torch")
torchvision = optional("torchvision")
torchmetrics = optional("torchmetrics")

from frameworks.tensors import BOTH, images  # noqa: E402

from detmap.integrations.torchmetrics import MeanAveragePrecision  # noqa: E402

Original = torchmetrics.detection.MeanAveragePrecision
# The original rounds its default thresholds to single precision. Given COCO's own, it must agree in every digit.
Exact = partial(
    Original, iou_thresholds=np.linspace(0.5, 0.95, 10).tolist(), rec_thresholds=np.linspace(0, 1, 101).tolist()
)
PREDICTIONS, TARGETS = images()
BOX = {"boxes": torch.tensor([[0.0, 0, 10, 10]]), "labels": torch.tensor([1])}
HIT = BOX | {"scores": torch.tensor([0.9])}
NOTHING = {"boxes": torch.tensor([]), "labels": torch.tensor([], dtype=torch.int64), "scores": torch.tensor([])}


def assert_same(ours, theirs, tolerance=1e-6):
    """Compare the keys in their order, and the shapes, dtypes and values."""
    assert list(ours) == list(theirs)
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def score(metric, predictions=PREDICTIONS, targets=TARGETS):
    for start in range(0, len(targets), 4):
        metric.update(predictions[start : start + 4], targets[start : start + 4])
    return metric.compute()


def assert_agree(predictions=PREDICTIONS, targets=TARGETS, **arguments):
    ours = score(MeanAveragePrecision(**arguments), predictions, targets)
    assert_same(ours, score(Exact(**arguments), predictions, targets))


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"class_metrics": True, "average": "micro"},
        {"iou_thresholds": [0.75, 0.3], "rec_thresholds": [0.1, 0.5, 0.9], "class_metrics": True},
        {"max_detection_thresholds": [100, 1, 2]},
        {"max_detection_thresholds": [1, 2, 3], "backend": "faster_coco_eval", "class_metrics": True},
        {"iou_type": BOTH, "class_metrics": True},
        {"extended_summary": True, "iou_thresholds": [0.75, 0.5], "iou_type": BOTH},
        {"extended_summary": True, "average": "micro"},
    ],
    ids=str,
)
def test_arguments_mean_what_they_do_in_the_original(arguments):
    if "backend" in arguments:
        optional("faster_coco_eval")
    assert_agree(**arguments)


def test_the_defaults_of_both_differ_only_in_the_last_digits():
    sides = datasets.per_image(*datasets.plausible(2, images=600))
    predictions, targets = (
        [{key: torch.tensor(value) for key, value in entry.items()} for entry in side] for side in sides
    )
    for entry in predictions + targets:
        entry["labels"] = entry["labels"].long()  # an empty list is read as floats
    ours = score(MeanAveragePrecision("xywh"), predictions, targets)
    assert_same(ours, score(Original("xywh"), predictions, targets), tolerance=1e-3)


def test_the_thresholds_of_the_original_give_its_digits():
    theirs = Original(class_metrics=True)
    thresholds = {"iou_thresholds": theirs.iou_thresholds, "rec_thresholds": theirs.rec_thresholds}
    assert_same(score(MeanAveragePrecision(class_metrics=True, **thresholds)), score(theirs))


def test_a_recall_of_three_fifths_reaches_that_point():
    # Precision is 1 at the 61 recall points up to 0.6. In single precision the last of them lies above 0.6.
    predictions = [HIT] * 3 + [NOTHING] * 2
    targets = [BOX | {"image_id": image} for image in range(5)]
    assert score(MeanAveragePrecision(), predictions, targets)["map"] == pytest.approx(61 / 101)
    assert score(Original(), predictions, targets)["map"] == pytest.approx(60 / 101)


def test_an_overlap_of_three_fifths_reaches_that_threshold():
    # It is a hit at 0.5, 0.55 and 0.6. In single precision the last of them lies above 0.6.
    predictions = [HIT | {"boxes": torch.tensor([[0.0, 0, 10, 6]])}]
    assert score(MeanAveragePrecision(), predictions, [BOX])["map"] == pytest.approx(3 / 10)
    assert score(Original(), predictions, [BOX])["map"] == pytest.approx(2 / 10)


def test_the_original_rounds_the_widths_of_boxes():
    # In single precision 5.1 lies a little lower and 10.1 a little higher, so the overlap is just short of a half.
    # The original subtracts the corners in single precision too, which gives widths of 5 and 10 again.
    predictions = [HIT | {"boxes": torch.tensor([[0.1, 0, 5.1, 10]])}]
    targets = [BOX | {"boxes": torch.tensor([[0.1, 0, 10.1, 10]])}]
    assert score(MeanAveragePrecision(), predictions, targets)["map_50"] == 0
    assert score(Exact(), predictions, targets)["map_50"] == 1


@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_box_formats(box_format):
    def converted(entries):
        return [entry | {"boxes": torchvision.ops.box_convert(entry["boxes"], "xyxy", box_format)} for entry in entries]

    assert_agree(converted(PREDICTIONS), converted(TARGETS), box_format=box_format)


@pytest.mark.parametrize("iou_type", ["bbox", BOTH])
def test_crowds_stated_areas_and_areas_of_zero(iou_type):
    targets = []
    for target in TARGETS:
        places = torch.arange(len(target["labels"]))
        marks = {"iscrowd": (places == 2).long(), "area": places % 2 * 10_000.0, "difficult": places == 0}
        targets.append(target | marks)
    assert_agree(PREDICTIONS, targets, iou_type=iou_type)
    assert targets[0]["area"][0] == 0  # the caller's are as they were


def test_masks_alone():
    with_objects = [index for index, target in enumerate(TARGETS) if len(target["labels"])]
    predictions = [PREDICTIONS[index] for index in with_objects]
    assert_agree(predictions, [TARGETS[index] for index in with_objects], iou_type="segm")


def test_a_mask_on_an_image_without_objects_is_a_false_positive():
    # It ranks above the one hit, so precision is 1/2 at every recall. The original leaves the image out.
    mask = {"masks": torch.ones((1, 4, 4), dtype=torch.bool), "labels": torch.tensor([1])}
    empty = {key: value[:0] for key, value in mask.items()}
    predictions = [mask | {"scores": torch.tensor([value])} for value in (0.5, 0.9)]
    assert score(MeanAveragePrecision(iou_type="segm"), predictions, [mask, empty])["map"] == 0.5


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize(
    ("predictions", "targets"),
    [
        ([], []),
        ([NOTHING], [NOTHING]),
        ([HIT], [NOTHING]),
        ([NOTHING], [BOX]),
        ([HIT], [BOX]),
        ([HIT, HIT | {"labels": torch.tensor([0])}], [BOX, NOTHING]),
    ],
)
def test_empty_sides_and_single_classes(predictions, targets, average):
    assert_agree(predictions, targets, class_metrics=True, extended_summary=True, average=average)


def test_forward_scores_the_batch_and_keeps_it_until_reset():
    ours = MeanAveragePrecision(class_metrics=True)
    theirs = Exact(class_metrics=True)
    for part in (slice(0, 5), slice(5, None)):
        assert_same(ours(PREDICTIONS[part], TARGETS[part]), theirs(PREDICTIONS[part], TARGETS[part]))
    assert_same(ours.compute(), theirs.compute())
    ours.reset()
    assert score(ours, [HIT], [BOX])["map"] == 1


def test_a_collection_keeps_its_metrics_apart():
    def collection(kind):
        metrics = {"coco": kind(), "loose": kind(iou_thresholds=[0.3]), "micro": kind(average="micro")}
        return torchmetrics.MetricCollection(metrics, prefix="val/").clone().to("cpu")

    assert_same(score(collection(MeanAveragePrecision)), score(collection(Exact)))


def test_a_stated_compute_group_is_refused():
    metrics = {"a": MeanAveragePrecision(), "b": MeanAveragePrecision()}
    with pytest.raises(InputError, match="a group of its own"):
        score(torchmetrics.MetricCollection(metrics, compute_groups=[["a", "b"]]))


def test_copies_go_on_alone_and_merge():
    first = MeanAveragePrecision()
    first.update(PREDICTIONS[:5], TARGETS[:5])
    whole = score(Exact())
    for copy in (first.clone(), pickle.loads(pickle.dumps(first))):
        assert_same(score(copy, PREDICTIONS[5:], TARGETS[5:]), whole)
    assert_same(first.compute(), score(Exact(), PREDICTIONS[:5], TARGETS[:5]))
    second = MeanAveragePrecision()
    second.update(PREDICTIONS[5:], TARGETS[5:])
    first.merge_state(second)
    assert_same(first.compute(), whole)


def test_two_gloo_ranks(tmp_path):
    expected = score(Exact(iou_type=BOTH, class_metrics=True))
    ranks = run_program("torchmetrics_on_two_ranks.py", folder=tmp_path)
    assert [len(results) for results in ranks] == [4, 4]
    for result in ranks[0] + ranks[1]:
        assert_same({key: torch.tensor(value, dtype=expected[key].dtype) for key, value in result.items()}, expected)


@pytest.mark.parametrize(
    "arguments",
    [
        {"box_format": "yolo"},
        {"iou_type": "keypoints"},
        {"iou_thresholds": [50]},
        {"rec_thresholds": [1, 0]},
        {"max_detection_thresholds": [100]},
        {"class_metrics": "yes"},
        {"average": "weighted"},
        {"backend": "mine"},
        {"dist_sync_fn": print},
        {"max_detections": 5},
    ],
    ids=str,
)
def test_a_wrong_argument_is_named(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        MeanAveragePrecision(**arguments)


def test_arguments_can_be_read_and_not_changed():
    metric = MeanAveragePrecision()
    assert metric.max_detection_thresholds == [1, 10, 100]
    with pytest.raises(InputError, match="cannot be changed"):
        metric.max_detection_thresholds = [1, 10, 300]


def test_a_batch_with_bad_masks_adds_no_boxes():
    metric = MeanAveragePrecision(iou_type=BOTH)
    with pytest.raises(InputError, match="masks"):
        metric.update([HIT], [BOX])
    assert metric.compute()["bbox_map"] == -1


def test_names_as_labels_are_refused():
    with pytest.raises(InputError, match="not integers"):
        MeanAveragePrecision().update([HIT | {"labels": ["cat"]}], [BOX | {"labels": ["cat"]}])


def test_shifted_classes_are_noticed():
    targets = [target | {"labels": target["labels"] // 3} for target in TARGETS]
    predictions = [prediction | {"labels": prediction["labels"] // 3 - 1} for prediction in PREDICTIONS]
    with pytest.warns(DetmapWarning, match="class"):
        score(MeanAveragePrecision(), predictions, targets)


def test_the_warning_on_many_detections_can_be_switched_off(recwarn):
    boxes = torch.tensor([[20.0 * place, 0, 20 * place + 10, 10] for place in range(30)])
    target = {"boxes": boxes, "labels": torch.ones(30, dtype=torch.int64)}
    prediction = target | {"scores": torch.linspace(0.1, 0.9, 30)}
    metric = MeanAveragePrecision(max_detection_thresholds=[1, 2, 3], compute_with_cache=False)
    metric.warn_on_many_detections = False
    assert score(metric, [prediction], [target])["mar_3"] == pytest.approx(0.1)
    assert not recwarn
    metric.warn_on_many_detections = True
    with pytest.warns(DetmapWarning, match="cap"):
        metric.compute()
