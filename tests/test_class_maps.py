"""Class maps rename, merge and drop, by name or id, in every entry point."""

import copy
import json

import pytest
from support import codes, command, datasets, oracles, save, writers

import detmap
from detmap import InputError

TRUTH, DETECTIONS = datasets.plausible(7, images=30)


def relabelled(rows, new_ids):
    """Give the rows other class ids. None drops a class."""
    moved = [row | {"category_id": new_ids.get(row["category_id"], row["category_id"])} for row in rows]
    return [row for row in moved if row["category_id"] is not None]


def reference(truth_ids, detections_ids):
    """Compute pycocotools' figures on data that was relabelled beforehand."""
    truth = TRUTH | {"annotations": relabelled(TRUTH["annotations"], truth_ids)}
    stats = oracles.pycocotools(truth, relabelled(DETECTIONS, detections_ids)).stats
    return pytest.approx(oracles.figures(stats), abs=1e-12)


def twelve(result):
    return {name: result.metrics[name] for name in oracles.TWELVE}


def class_names(result):
    return [row["name"] for row in result.per_class]


@pytest.fixture
def paths(tmp_path):
    return save(tmp_path / "truth.json", TRUTH), save(tmp_path / "detections.json", DETECTIONS)


@pytest.mark.parametrize(
    ("class_map", "new_ids", "names"),
    [
        ("kind1=pet,kind2=pet", {2: 1}, ["pet", "kind3", "kind4"]),
        ("kind2=kind1", {2: 1}, ["kind1", "kind3", "kind4"]),
        ("2=1", {2: 1}, ["kind1", "kind3", "kind4"]),
        ({2: "kind1", "KIND 3": None}, {2: 1, 3: None}, ["kind1", "kind4"]),
        ('{"kind4": "", "1": "a, b"}', {4: None}, ["a, b", "kind2", "kind3"]),
        ("kind1=Kind1", {}, ["Kind1", "kind2", "kind3", "kind4"]),
        ("kind1=kind2,kind2=other", {}, ["kind2", "kind3", "kind4", "other"]),
    ],
)
@pytest.mark.parametrize("write_detections", [writers.results, writers.scored_csv])
def test_a_map_on_both_sides(class_map, new_ids, names, write_detections, paths, tmp_path):
    detections, options = write_detections(tmp_path / "detections", TRUTH, DETECTIONS)
    result = detmap.evaluate(paths[0], detections, class_map=class_map, **options)
    assert twelve(result) == reference(new_ids, new_ids)
    assert class_names(result) == names
    assert codes(result) == []


@pytest.mark.parametrize("write_detections", writers.DETECTIONS)
@pytest.mark.parametrize("write_truth", [writers.voc, writers.yolo, writers.tensorflow_csv])
def test_a_merge_and_a_drop_in_any_format(write_truth, write_detections, tmp_path):
    truth, options = write_truth(tmp_path / "truth", TRUTH)
    detections, more = write_detections(tmp_path / "detections", TRUTH, DETECTIONS)
    options |= more | {"images": writers.pictures(tmp_path / "pictures", TRUTH)}
    result = detmap.evaluate(truth, detections, class_map="kind1=pet,kind2=pet,kind4=", **options)
    assert twelve(result) == reference({2: 1, 4: None}, {2: 1, 4: None})


@pytest.mark.parametrize("option", ["truth_class_map", "detections_class_map"])
@pytest.mark.parametrize("swap", ["kind1=kind2,kind2=kind1", "1=2,2=1"])
def test_a_map_on_one_side_undoes_a_swap(option, swap, paths, tmp_path):
    swapped = save(tmp_path / "swapped.json", relabelled(DETECTIONS, {1: 2, 2: 1}))
    result = detmap.evaluate(paths[0], swapped, **{option: swap})
    assert twelve(result) == reference({}, {})
    assert codes(result) == []


def test_a_map_names_bare_ids(tmp_path):
    labels, _ = writers.voc(tmp_path / "truth", TRUTH)
    rows = [row | {"image_id": f"img_{row['image_id']:04d}"} for row in DETECTIONS]
    names = {k: f"kind{k}" for k in range(1, 5)}
    assert twelve(detmap.evaluate(labels, save(tmp_path / "detections.json", rows), class_map=names)) == reference(
        {}, {}
    )


def test_bare_ids_follow_a_merge_in_the_ground_truth(paths):
    result = detmap.evaluate(*paths, truth_class_map="kind1=pet,kind2=pet")
    assert twelve(result) == reference({2: 1}, {2: 1})


def test_a_drop_on_one_side_leaves_the_other(paths):
    result = detmap.evaluate(*paths, detections_class_map="kind1=")
    assert twelve(result) == reference({}, {1: None})
    assert result.counts["detections"] == len(relabelled(DETECTIONS, {1: None}))


def test_the_offset_comes_before_the_shared_map(paths, tmp_path):
    from_zero = save(tmp_path / "zero.json", relabelled(DETECTIONS, {k: k - 1 for k in range(1, 5)}))
    result = detmap.evaluate(paths[0], from_zero, class_offset=1, class_map="2=1")
    assert twelve(result) == reference({2: 1}, {2: 1})


def test_the_callers_columns_stay_as_they_were():
    truth, detections = datasets.columns(TRUTH, DETECTIONS)

    def classes_of_both():
        return [list(truth.labels), list(truth.classes.keys), truth.classes.names, list(detections.labels)]

    before = copy.deepcopy(classes_of_both())
    result = detmap.evaluate(truth, detections, class_map="2=1,3=")
    assert twelve(result) == reference({2: 1, 3: None}, {2: 1, 3: None})
    assert classes_of_both() == before


def test_every_entry_point(paths):
    class_map = "2=1,4="
    expected = reference({2: 1, 4: None}, {2: 1, 4: None})
    truth = detmap.read_ground_truth(paths[0], class_map=class_map)
    assert twelve(detmap.evaluate(truth, detmap.read_detections(paths[1], class_map=class_map))) == expected
    comparison = detmap.compare(paths[0], {"a": paths[1], "b": paths[1]}, class_map=class_map, resamples=0)
    assert twelve(comparison.results["b"]) == expected
    evaluator = detmap.Evaluator(box_format="xywh", class_map=class_map)
    evaluator.update(*datasets.per_image(TRUTH, DETECTIONS))
    assert twelve(evaluator.compute()) == expected
    report = detmap.inspect(paths[0], class_map=class_map)
    assert report["counts"]["objects"] == len(relabelled(TRUTH["annotations"], {4: None}))
    assert [row["name"] for row in report["per_class"]] == ["kind1", "kind3"]


def test_a_file_on_the_command_line_and_in_a_config(paths, tmp_path):
    path = save(tmp_path / "maps" / "map.json", '\ufeff{"kind2": "kind1"}')
    config = save(tmp_path / "maps" / "config.toml", 'class-map = "map.json"')
    table = save(tmp_path / "table.toml", '[class-map]\nkind2 = "kind1"')
    for arguments in (["--class-map", path], ["--config", config], ["--config", table]):
        result = json.loads(command("evaluate", *paths, *arguments, "--json", "-").stdout)
        assert {name: result["metrics"][name] for name in oracles.TWELVE} == reference({2: 1}, {2: 1})
        assert "kind2=kind1" in result["signature"]


@pytest.mark.parametrize(
    ("class_map", "words"),
    [
        ("kind1=a,kind2", "'kind2' is not OLD=NEW"),
        ("kind1=a,kind1=b", "mapped to 'a' and 'b'"),
        ("=a", "names no class"),
        ("missing.json", "missing.json: No such file"),
        ('{"pet": ["kind1", "kind2"]}', "maps each class to its new one"),
        ({"pet": ["kind1"]}, "neither a class's name nor its id"),
        (7, "no class map"),
    ],
)
def test_a_bad_map_is_refused(class_map, words, paths):
    with pytest.raises(InputError, match=f"class_map: .*{words}"):
        detmap.evaluate(*paths, class_map=class_map)


def test_names_need_named_classes_where_one_side_is_read(paths):
    with pytest.raises(InputError, match="bare ids"):
        detmap.read_detections(paths[1], class_map="kind1=kind2")


@pytest.mark.parametrize(
    ("class_map", "words"), [("kind1=a,kinnd2=a", "Did you mean 'kind2'"), ("zebra=horse", "changes nothing")]
)
def test_an_entry_for_no_class_is_noticed_if_it_looks_wrong(class_map, words, paths):
    (notice,) = detmap.evaluate(*paths, class_map=class_map).notices
    assert words in notice.message


def test_an_entry_for_another_data_set_is_not_noticed(paths):
    assert codes(detmap.evaluate(*paths, class_map="kind1=a,zebra=horse")) == []


def test_an_entry_is_not_taken_for_a_misspelling_of_its_own_target():
    names = ["aeroplane", "sofa"]
    boxes = [[0, 0, 9, 9], [20, 20, 29, 29]]
    truth = detmap.GroundTruth([1, 1], names, boxes)
    detections = detmap.Detections([1, 1], ["aeroplane", "couch"], boxes, [0.9, 0.8])
    result = detmap.evaluate(truth, detections, detections_class_map="airplane=aeroplane,couch=sofa", quiet=True)
    assert result.metrics["mAP"] == pytest.approx(1)
    assert "class-map-unused" not in codes(result)
