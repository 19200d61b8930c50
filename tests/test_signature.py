"""Every setting that affects a score shows in the signature, and decides whether a saved result is comparable."""

import json
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
from support import ROOT, datasets, save

import detmap
from detmap.data.geometry import GEOMETRIES
from detmap.settings.catalog import ENTRIES
from detmap.settings.protocols import PROTOCOLS, AreaRange, Point, Protocol

# Each option is of one kind. A new rule needs values here, and any other new option a place in a list below.
RULES = {
    "protocol": ["voc12", "lvis"],
    "iou": [0.5, [0.5, 0.75], "0.5:0.9:0.1", "0.5:0.9:0.05"],
    "interpolation": ["11-point", "none"],
    "iou_type": ["bbox"],
    "max_detections": [100, [1, 10, 300], "none"],
    "area_ranges": ["none", "all=0:1024", "all=0:4096", "small=0:1024", "all=0:4096,small=0:1024"],
    "class_agnostic": [True],
    "no_scores": [True],
    "difficult": ["count"],
    "only_area": ["1024:inf", "0:4096"],
    "only_region": ["0,0 300,0 0,300", "0,0 300,0 300,300"],
    "ignore": ["occluded=true", "occluded=false"],
    "sigmas": [[0.1] * 17, [0.1] * 16 + [0.2]],
    "only_classes": [[1], [2]],
    "only_images": [[1, 2], [1, 3]],
    "class_map": ["kind1=kind2", "kind1="],
    "truth_class_map": ["kind1=kind2", "kind1="],
    "detections_class_map": ["kind1=kind2", "kind1="],
    "class_offset": [1, -1],
}
WAYS_OF_READING = [
    "truth_format",
    "detections_format",
    "truth_boxes",
    "detections_boxes",
    "truth_columns",
    "detections_columns",
    "names",
    "truth_names",
    "detections_names",
    "classes_by_index",
    "images",
    "split",
    "image_labels",
    "hierarchy",
    "as_is",
    "truth_score",  # also a rule, which needs detections on the first side
]
ANALYSES = [
    "score",
    "max_fp_per_image",
    "min_precision",
    "min_recall",
    "explain",
    "slice_by",
    "groups",
    "class_groups",
    "interval",
    "resamples",
    "seed",
    "baseline",
    "fail_under",
    "fail_over",
    "max_drop",
]
OUTPUTS = [name for name, entry in ENTRIES.items() if entry.group == "outputs"]
WAYS_OF_RUNNING = ["config", "threads", "quiet"]

USUAL = [protocol.for_geometry(iou_type) for protocol in PROTOCOLS.values() for iou_type in GEOMETRIES]
VALUES_BY_TYPE = {
    bool: [False, True],
    str: ["one", "other"],
    float | None: [None, 0.25, 0.75],
    tuple[float, ...]: [(0.25,), (0.25, 0.75)],
    tuple[int, ...]: [(), (7,), (3, 7)],
    tuple[str, ...]: [(), ("one",), ("one", "other")],
    tuple[Point, ...]: [(), ((0, 0), (9, 0), (0, 9)), ((0, 0), (9, 0), (9, 9))],
    tuple[AreaRange, ...]: [(AreaRange("all", 0, 7),), (AreaRange("all", 0, 7), AreaRange("tiny", 0, 3))],
}


@pytest.fixture
def paths(tmp_path):
    """Ground truth and detections that both have boxes and keypoints."""
    truth, poses = datasets.with_keypoints(0)
    for annotation in truth["annotations"]:
        annotation["occluded"] = annotation["id"] % 3 == 0
    _, boxes = datasets.plausible(0, images=8, classes=2, stray=0.03)
    detections = [pose | box for pose, box in zip(poses, boxes, strict=True)]
    return save(tmp_path / "truth.json", truth), save(tmp_path / "detections.json", detections)


def variants(protocol, rule):
    """The protocol, and copies of it that differ in one rule."""
    kind = get_type_hints(Protocol)[rule]
    if rule == "name":
        values = PROTOCOLS
    elif rule == "iou_type":
        values = GEOMETRIES
    elif get_origin(kind) is Literal:
        values = get_args(kind)
    else:
        assert kind in VALUES_BY_TYPE, f"Give VALUES_BY_TYPE some values of {kind}, the type of {rule}."
        values = VALUES_BY_TYPE[kind]
    return {protocol, *(protocol.replace(**{rule: value}) for value in values)}


def test_every_option_is_of_one_kind():
    assert sorted([*RULES, *WAYS_OF_READING, *ANALYSES, *WAYS_OF_RUNNING, *OUTPUTS]) == sorted(ENTRIES)


@pytest.mark.parametrize("option", RULES)
def test_every_rule_option_shows(option, paths):
    settings = [{}, *({option: value} for value in RULES[option])]
    signatures = [detmap.evaluate(*paths, **{"iou_type": "keypoints"} | setting).signature for setting in settings]
    assert len(set(signatures)) == len(settings), signatures


@pytest.mark.parametrize("rule", Protocol.__struct_fields__)
def test_every_rule_shows(rule):
    for usual in USUAL:
        protocols = variants(usual, rule)
        assert len({protocol.signature() for protocol in protocols}) == len(protocols) > 1


@pytest.mark.parametrize("rule", Protocol.__struct_fields__)
def test_every_rule_sets_a_saved_result_apart(rule):
    for usual in USUAL:
        saved = json.loads(json.dumps(usual.to_dict()))
        for protocol in variants(usual, rule):
            assert (rule in protocol.differences(saved)) == (protocol != usual)


@pytest.mark.parametrize(
    ("options", "signature"),
    [
        ({}, "coco|bbox|iou:0.5:0.95|101-point|max:1,10,100"),
        ({"iou_type": "keypoints"}, "coco|keypoints|iou:0.5:0.95|101-point|max:20"),
        ({"protocol": "ultralytics", "iou_type": "keypoints"}, "ultralytics|keypoints|iou:0.5:0.95|trapezoid"),
        ({"protocol": "dota", "iou_type": "bbox"}, "dota|bbox|iou:0.5|11-point"),
        ({"protocol": "voc12", "area_ranges": "all=0:1024"}, "voc12|bbox|iou:0.5|all-point|areas:all=0:1024"),
        (
            {"protocol": "voc07", "area_ranges": "tiny=0:256", "difficult": "count", "class_agnostic": True},
            "voc07|bbox|iou:0.5|11-point|areas:tiny=0:256|difficult:count|class-agnostic",
        ),
    ],
)
def test_spelling(options, signature, paths):
    result = detmap.evaluate(*paths, **options)
    assert result.signature == f"{signature}|detmap:{detmap.__version__}"


def test_rules_added_since_the_first_saved_format_matter_only_where_they_act():
    first_rules = json.loads((ROOT / "tests" / "data" / "result_format_1.json").read_text("utf-8"))["protocol"]
    apart = set()
    for protocol in USUAL:
        saved = {rule: value for rule, value in protocol.to_dict().items() if rule in first_rules}
        if protocol.differences(saved):
            apart.add((protocol.name, protocol.iou_type))
    assert apart == {("ultralytics", "keypoints"), ("ultralytics", "obb")}
