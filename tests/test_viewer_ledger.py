"""The page counts as --score does at any threshold, and its filters choose the rows of --outcomes.

The page's script is held against runs of the evaluator with that score, which other tests hold against the oracles.
"""

import itertools
import json

import numpy as np
import pytest
from PIL import Image
from support import datasets, references
from support.serving import served

import detmap
from detmap.viewer import data, source, stops

pytestmark = pytest.mark.filterwarnings("ignore::detmap.DetmapWarning")

NOTHING = ""
KINDS = ("classification", "duplicate", "localization", "both", "background", "low_score", "missed")
OUTCOMES = ("TP", "FP", "FN", "ignored", "below score", "over cap", "dropped")

COUNT = """async (threshold) => {
  const { models } = await import("ledger.js");
  const { total, byClass, confusion, kinds } = models[0].at(threshold);
  const classes = Array.from(byClass.tp, (tp, label) => [tp, byClass.fp[label], byClass.fn[label]]);
  return JSON.stringify({ total, classes, confusion, kinds });
}"""

SELECT = """async (states) => {
  const { select } = await import("selection.js");
  const { page, loadDetails } = await import("source.js");
  const names = { object: [], detection: [] };
  for (const details of await loadDetails(0, [...page.images.names.keys()])) {
    const rows = details ? [...details.objects, ...details.detections] : [];
    for (const { side, index, row } of rows) names[side][index] = `${side} ${row}`;
  }
  return JSON.stringify(states.map((state) => {
    const { objects, detections, images, nLeftOut, isLeftOutExact } = select(state);
    const rows = [
      ...Array.from(objects, (index) => names.object[index]),
      ...Array.from(detections, (index) => names.detection[index]),
    ];
    return { rows, images: images.map(({ image }) => page.images.names[image]), nLeftOut, isLeftOutExact };
  }));
}"""

DETAILS = """async () => {
  const { page, loadDetails } = await import("source.js");
  const details = await loadDetails(0, [...page.images.names.keys()]);
  const rows = details.flatMap(({ objects, detections }) => [...objects, ...detections]);
  return JSON.stringify(rows.map((row) => ({ ...row, partner: row.partner?.row, nearest: row.nearest?.row })));
}"""


def ask(page, script, argument=None):
    """Run one of the scripts above. They answer in JSON, which Playwright passes on far faster than objects."""
    return json.loads(page.evaluate(script, argument))


def dense(seed, *, rescale=lambda score: score, tied=True, n_images=30):
    """Make images full of boxes on a coarse grid, so that objects are contested and overlaps fall on thresholds."""
    rng = np.random.default_rng(seed)

    def random_row(image):
        box = [*(16 * rng.integers(0, 5, 2)).tolist(), *rng.choice([16, 48, 64, 112], 2).tolist()]
        return {"image_id": image, "category_id": int(rng.integers(1, 4)), "bbox": box}

    objects = []
    detections = []
    for image in range(1, n_images + 1):
        for _ in range(rng.choice([0, 4, 12])):
            row = random_row(image)
            row["area"] = row["bbox"][2] * row["bbox"][3]
            row["iscrowd"] = int(rng.random() < 0.08)
            row["attributes"] = {"occluded": bool(rng.random() < 0.3)}
            objects.append(row)
        for _ in range(rng.choice([0, 10, 45])):
            score = rng.integers(1, 11) / 10 if tied else rng.random()
            detections.append(random_row(image) | {"score": rescale(float(score))})
    truth = datasets.coco(range(1, n_images + 1), objects, [1, 2, 3])
    for image in truth["images"]:
        image["weather"] = str(rng.choice(["sun", "rain"]))
    return truth, [detections[row] for row in rng.permutation(len(detections))]


def rotated(truth, detections):
    for row in [*truth["annotations"], *detections]:
        row["poly"] = references.turned(row["bbox"], 10 * row["image_id"])
    return truth, detections


def evaluate(sides, **options):
    return detmap.evaluate(*sides, as_is=True, quiet=True, **options)


def open_report(open_page, tmp_path, result):
    path = tmp_path / "report.html"
    result.save_report(path)
    return open_page(path)


def check_counts(page, threshold, expected):
    """Compare every count of the page at a threshold with those of a run."""
    counts = ask(page, COUNT, threshold)
    point = expected.operating_point
    assert counts["total"] == {name.lower(): point[name] for name in ("TP", "FP", "FN", "precision", "recall", "F1")}
    assert counts["classes"] == [[row["TP"], row["FP"], row["FN"]] for row in expected.per_class]
    kinds = expected.operating_errors()
    assert counts["kinds"] == {name: {"fp": count["FP"], "fn": count["FN"]} for name, count in kinds.items()}
    confusion = expected.confusion()
    cells = zip(confusion.row.tolist(), confusion.column.tolist(), confusion.cell.tolist())
    assert [(cell["truth"], cell["reported"], cell["count"]) for cell in counts["confusion"]] == list(cells)


def filters_with_rows(result):
    """List filters as the page's state has them, each with the rows of --outcomes that it stands for."""
    table = result.outcomes()
    is_fp = table["outcome"] == "FP"
    is_fn = table["outcome"] == "FN"
    is_mixed_up = table["operating_error"] == "classification"
    filters = [({}, np.ones(len(is_fp), bool)), ({"outcome": "errors"}, is_fp | is_fn)]
    filters += [({"outcome": name}, table["outcome"] == name) for name in OUTCOMES]
    for name in (row["name"] for row in result.per_class):
        is_of_class = table["class"] == name
        filters += [({"class": name, "kind": kind}, is_of_class & (table["operating_error"] == kind)) for kind in KINDS]
        filters.append(({"truth": name, "reported": name}, is_of_class & (table["outcome"] == "TP")))
        filters.append(({"truth": name, "reported": NOTHING}, is_of_class & is_fn & ~is_mixed_up))
        filters.append(({"truth": NOTHING, "reported": name}, is_of_class & is_fp & ~is_mixed_up))
    for field in ("weather", "occluded"):
        for name in set(table.get(field, ())) - {""}:
            filters.append(({"slice": f"{field}={name}"}, table[field] == name))
            filters.append(({"slice": f"{field}={name}", "outcome": "FP"}, (table[field] == name) & is_fp))
    return table, filters


def row_names(table, chosen):
    return sorted(f"{side} {row}" for side, row in zip(table["kind"][chosen], table["row"][chosen]))


def check_filters(page, threshold, expected):
    """Compare the rows of every filter with --outcomes. Those of images that are left out can only be counted."""
    table, filters = filters_with_rows(expected)
    selections = ask(page, SELECT, [state | {"score": threshold} for state, _ in filters])
    is_held = np.isin(table["image"].astype(str), selections[0]["images"])
    for (state, chosen), selection in zip(filters, selections):
        assert sorted(selection["rows"]) == row_names(table, chosen & is_held), state
        if state and state.keys() != {"slice"}:
            assert set(selection["images"]) == set(table["image"][chosen & is_held]), state
        if selection["isLeftOutExact"]:
            assert selection["nLeftOut"] == (chosen & ~is_held).sum(), state
        else:
            assert "slice" in state
            assert selection["nLeftOut"] <= (chosen & ~is_held).sum(), state


def check_page(page, sides, options, thresholds):
    """Check the page at the run's own threshold and at some others."""
    for threshold in (None, *thresholds):
        expected = evaluate(sides, **options if threshold is None else options | {"score": threshold})
        check_counts(page, threshold, expected)
        check_filters(page, threshold, expected)


SLICED = {"slice_by": ["weather", "occluded"]}
BY_CLASS = {"score": {"kind1": 0.2, "kind2": 0.8, "kind3": 0.5}}
CASES = {
    "coco": (dense(0), SLICED | {"max_detections": 12}),
    "voc07": (references.with_difficult(*dense(1)), {"protocol": "voc07"}),
    "lvis": (references.as_lvis(*dense(2), seed=2), {"protocol": "lvis"}),
    "openimages": (dense(3, tied=False), {"protocol": "openimages"}),
    "dota": (rotated(*dense(4)), {"protocol": "dota"}),
    "ultralytics": (dense(5), {"protocol": "ultralytics"}),
    "by class": (dense(6), BY_CLASS),
    "narrowed": (dense(7), {"ignore": "occluded=true", "only_area": "1000:inf"}),
    "low IoU": (dense(8), {"iou": 0.05}),
}


@pytest.mark.parametrize(("sides", "options"), CASES.values(), ids=CASES)
def test_counts_and_rows_at_any_threshold(open_page, tmp_path, sides, options):
    page = open_report(open_page, tmp_path, evaluate(sides, **options))
    check_page(page, sides, options, thresholds=(0.3, 0.75))


def test_scores_outside_zero_to_one_on_the_server(open_page):
    sides = dense(9, rescale=lambda score: 40 * score - 25)
    with served(evaluate(sides, **SLICED)) as url:
        check_page(open_page(url), sides, SLICED, thresholds=(-100, -5, 15, 15.001))


@pytest.mark.parametrize("protocol", ["coco", "openimages"])
def test_without_scores(open_page, tmp_path, protocol):
    options = {"no_scores": True, "protocol": protocol}
    page = open_report(open_page, tmp_path, evaluate(dense(10), **options))
    check_page(page, dense(10), options, thresholds=())


def test_without_detections(open_page, tmp_path):
    sides = (dense(11)[0], [])
    check_page(open_report(open_page, tmp_path, evaluate(sides)), sides, {}, thresholds=(0.5,))


@pytest.mark.parametrize("options", [SLICED, BY_CLASS], ids=["sliced", "by class"])
def test_a_report_that_leaves_images_out_still_counts_them(open_page, tmp_path, monkeypatch, options):
    monkeypatch.setattr(source, "REPORT_BYTES", 1)
    monkeypatch.setattr(data, "MIN_HELD", 5)
    monkeypatch.setattr(stops, "MOST_EXACT_STOPS", 10)
    sides = dense(12, tied=False)
    page = open_report(open_page, tmp_path, evaluate(sides, **options))
    assert page.evaluate("import('source.js').then(({ page }) => [page.images.nHeld, page.images.nLeftOut])") == [5, 25]
    assert page.evaluate("import('ledger.js').then(({ models }) => models[0].snap(0.12349))") == 0.123
    check_page(page, sides, options, thresholds=(0.123, 0.7))


def test_a_report_fills_its_bytes_and_has_an_example_of_every_class():
    truth, detections = dense(13, tied=False, n_images=400)
    truth["categories"].append({"id": 4, "name": "rare"})
    truth["images"].append({"id": 401, "file_name": "rare.jpg", "width": 320, "height": 256})
    truth["annotations"].append({"id": 9999, "image_id": 401, "category_id": 4, "bbox": [0, 0, 9, 9], "area": 81})
    truth["categories"].append({"id": 5, "name": "faultless"})
    truth["images"].append({"id": 402, "file_name": "faultless.jpg", "width": 320, "height": 256})
    faultless = {"image_id": 402, "category_id": 5, "bbox": [0, 0, 9, 9]}
    truth["annotations"].append(faultless | {"id": 10_000, "area": 81})
    detections.append(faultless | {"score": 1.0})
    result = evaluate((truth, detections))
    report = source.of_evaluation(result._analysis()).for_report(has_picture=np.ones(402, bool), max_bytes=1_000_000)

    assert {400, 401} <= set(report.held)
    assert {row["image_id"] - 1 for row in result.explain()["worst_images"]} <= set(report.held)
    assert 100 < len(report.held) <= report.picture_bytes / data.BYTES_A_PICTURE
    assert len(json.dumps(report.data)) + report.picture_bytes < 1_010_000  # the keys are not counted


def test_images_without_a_picture_add_nothing_to_the_room_for_pictures():
    viewer_data = source.of_evaluation(evaluate(dense(18, n_images=200))._analysis())
    report = viewer_data.for_report(has_picture=np.arange(200) < 10, max_bytes=500_000)
    assert len(report.held) == 200
    assert report.picture_bytes < 500_000


def test_mixed_up_cells_sizes_and_label_mistakes(open_page, tmp_path):
    result = evaluate(dense(14), score=0.4)
    page = open_report(open_page, tmp_path, result)
    table = result.outcomes()
    class_by_name = {f"{side} {row}": name for side, row, name in zip(table["kind"], table["row"], table["class"])}

    confusion = result.confusion()
    cells = list(itertools.permutations(range(3), 2))
    states = [{"truth": confusion.labels[row], "reported": confusion.labels[column]} for row, column in cells]
    mixed_up = []
    for cell, state, selection in zip(cells, states, ask(page, SELECT, states)):
        sides = sorted((name.split()[0], class_by_name[name]) for name in selection["rows"])
        count = confusion.matrix[cell]
        assert sides == [("detection", state["reported"])] * count + [("object", state["truth"])] * count
        mixed_up += selection["rows"]
    assert sorted(mixed_up) == row_names(table, table["operating_error"] == "classification")

    small, mistakes, sought = ask(
        page, SELECT, [{"slice": "size=small", "outcome": "errors"}, {"mistakes": "1"}, {"search": "IMG_001"}]
    )
    assert sorted(small["rows"]) == row_names(table, np.isin(table["outcome"], ["FP", "FN"]) & (table["area"] <= 1024))
    assert sought["images"] == [f"img_{image:04d}.jpg" for image in range(10, 20)]
    is_chosen = np.isin(list(class_by_name), mistakes["rows"])
    chosen = zip(*(table[column][is_chosen] for column in ("image", "class", "score", "x1")))
    listed = result.explain()["label_mistakes"]
    assert listed
    assert sorted(chosen) == sorted((row["image"], row["detected"], row["score"], row["box"][0]) for row in listed)


def test_details_are_those_of_the_outcomes(open_page):
    truth, detections = dense(15, tied=False)
    result = evaluate((truth, detections), **SLICED)
    with served(result) as url:
        rows = {(row["side"], row["row"]): row for row in ask(open_page(url), DETAILS)}
    table = result.outcomes()
    assert len(rows) == len(table["row"])
    for values in zip(*table.values()):
        expected = dict(zip(table, values))
        row = rows[expected["kind"], expected["row"]]
        assert row["box"] == [expected[corner] for corner in ("x1", "y1", "x2", "y2")]
        assert (row.get("partner", -1), row.get("nearest", -1)) == (expected["partner"], expected["nearest"])
        assert (row["iou"] or np.nan) == pytest.approx(expected["iou"], abs=1e-4, nan_ok=True)
        if expected["kind"] == "detection":
            assert row["score"] == expected["score"]
        else:
            annotation = truth["annotations"][expected["row"]]
            assert row["flags"] == (["crowd"] if annotation["iscrowd"] else [])
            assert row["attributes"]["occluded"] == annotation["attributes"]["occluded"]


@pytest.mark.parametrize(
    ("sides", "iou_type", "key"),
    [
        (datasets.with_masks(0), "segm", "segmentation"),
        (datasets.with_keypoints(0), "keypoints", "keypoints"),
        (rotated(*dense(16, n_images=4)), "obb", "poly"),
    ],
    ids=["masks", "keypoints", "rotated"],
)
def test_details_have_the_shapes_that_were_scored(open_page, tmp_path, sides, iou_type, key):
    page = open_report(open_page, tmp_path, evaluate(sides, iou_type=iou_type))
    records = {"object": sides[0]["annotations"], "detection": sides[1]}
    rows = ask(page, DETAILS)
    assert len(rows) == len(records["object"]) + len(records["detection"])
    for row in rows:
        given = records[row["side"]][row["row"]][key]
        if isinstance(given, list):
            assert np.hstack(row["shape"]) == pytest.approx(np.hstack(given), abs=0.1)  # polygons go to a grid of 0.2
        elif isinstance(given["counts"], str):
            assert row["shape"] == given


def test_normalized_boxes_fit_a_picture_that_only_the_report_finds(open_page, tmp_path):
    for folder, line in (("truth", "0 0.5 0.5 0.5 0.2"), ("found", "0 0.5 0.5 0.5 0.2 0.9")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.txt").write_text(line)
        (tmp_path / folder / "b.txt").write_text(line)
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (200, 100)).save(tmp_path / "photos" / "a.png")
    evaluate((tmp_path / "truth", tmp_path / "found")).save_report(tmp_path / "report.html", tmp_path / "photos")

    page = open_page(tmp_path / "report.html")
    sizes = page.evaluate("import('source.js').then(({ imageSize }) => [imageSize(0), imageSize(1)])")
    assert sizes[0] == [200, 100]
    for row in ask(page, DETAILS):
        assert np.divide(row["box"], sizes[row["image"]] * 2) == pytest.approx([0.25, 0.4, 0.75, 0.6])


def test_the_limit_is_on_the_whole_file(tmp_path, monkeypatch):
    result = evaluate(dense(17, tied=False, n_images=600))
    path = tmp_path / "report.html"
    result.save_report(path)
    limit = path.stat().st_size - 50_000
    monkeypatch.setattr(source, "REPORT_BYTES", limit)
    result.save_report(path)
    assert limit - 60_000 < path.stat().st_size < limit + 5000  # the keys are not counted


@pytest.mark.parametrize(
    ("skeletons", "limbs"),
    [
        ([[[1, 2], [2, 17]], None], ((0, 1), (1, 16))),
        ([[[0, 1], [1, 16]], []], ((0, 1), (1, 16))),
        ([[[1, 2]], [[1, 3]]], ()),
        ([["nose-eye"], 3], ()),
    ],
    ids=["from 1", "from 0", "classes differ", "odd"],
)
def test_limbs_come_from_the_categories(skeletons, limbs):
    truth, detections = datasets.with_keypoints(0)
    for category, skeleton in zip(truth["categories"], skeletons):
        category["skeleton"] = skeleton
    assert evaluate((truth, detections), iou_type="keypoints")._evaluation.aligned.truth.source.limbs == limbs


def test_the_declared_limbs_are_drawn(open_page, tmp_path):
    truth, detections = datasets.with_keypoints(0)
    truth["categories"][0]["skeleton"] = [[1, 3]]
    page = open_report(open_page, tmp_path, evaluate((truth, detections), iou_type="keypoints"))
    row = {"side": "object", "box": [0, 0, 9, 9], "shape": [1, 2, 2, 3, 4, 2, 5, 6, 2]}
    line = page.evaluate("async (row) => (await import('outlines.js')).pathsOf(row).line", row)
    assert line.endswith("M1 2L5 6")
