"""The page of a comparison: each model has its own threshold, counts and boxes."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from support import SAMPLES, save
from support.serving import served

import detmap
from detmap.viewer import data, source
from detmap.viewer.versus import short_names

TRUTH = SAMPLES / "truth.json"
MODELS = {"old": SAMPLES / "model_a.json", "new": SAMPLES / "model_b.json"}
SLICED = {"groups": SAMPLES / "conditions.csv", "slice_by": ["light", "occluded"]}
PHONE = 390
A4 = 718  # pixels within margins of 1 cm


@pytest.fixture(scope="module")
def comparison():
    return detmap.compare(TRUTH, MODELS, resamples=200, **SLICED)


@pytest.fixture(scope="module")
def report(comparison, tmp_path_factory):
    path = tmp_path_factory.mktemp("versus") / "report.html"
    comparison.save_report(path)
    return path


def read_table(page, name):
    """Return the rows of a table as dicts of texts, under their first cell."""
    script = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    header, *rows = page.get_by_role("grid", name=name, exact=True).evaluate(script)
    return {row[0]: dict(zip(header, row)) for row in rows if row}


def read_counts(page, name):
    """Return the rows of a table that has only counts."""
    rows = read_table(page, name)
    return {key: {title: int(text) for title, text in list(row.items())[1:]} for key, row in rows.items()}


def state_of(page):
    return dict(parse_qsl(urlsplit(page.url).fragment))


def field_of(page, model):
    return page.get_by_role("spinbutton", name=f"Score threshold of {model}")


def type_threshold(page, model, score):
    field_of(page, model).fill(str(score))
    field_of(page, model).press("Enter")


def links_of(page, model):
    return page.locator(f".side[data-model={model}] .readout a")


def gained_and_lost(page):
    return [int(page.inner_text(f"[data-tile='objects {change}']")) for change in ("gained", "lost")]


def assert_counts(page, model, point):
    assert links_of(page, model).all_inner_texts() == [f"{name} {point[name]}" for name in ("TP", "FP", "FN")]


def assert_shows(page, comparison):
    """Check the counts of both models, and the objects gained and lost, against what compare gives."""
    rows = {model["name"]: model for model in comparison.models}
    for name, row in rows.items():
        assert_counts(page, name, row["operating_point"])
    objects = rows["new"]["where"]["objects"]
    assert gained_and_lost(page) == [objects["gained"], objects["lost"]]

    before, now = (comparison.results[name].to_dict()["per_class"] for name in MODELS)
    shown = read_counts(page, "counts by class")
    for old, new in zip(before, now, strict=True):
        row = shown[old["name"]]
        assert [row["base FP"], row["FP"], row["base FN"], row["FN"]] == [old["FP"], new["FP"], old["FN"], new["FN"]]
        assert row["gained"] - row["lost"] == new["TP"] - old["TP"]
    assert [sum(row[change] for row in shown.values()) for change in ("gained", "lost")] == gained_and_lost(page)


def assert_lists(page, n_rows):
    """Wait for the gallery, and check how many rows it says that the filters choose."""
    page.wait_for_selector("#gallery:not([aria-busy])")
    assert page.get_by_text(f"{n_rows} rows in ").is_visible()


def assert_changed_images_come_first(page, comparison):
    page.wait_for_selector("#gallery:not([aria-busy])")
    [new] = [model for model in comparison.models if "where" in model]
    expected = []
    for row in new["where"]["images"][:5]:
        expected += [row["image"], f"{row['gained']} gained, {row['lost']} lost, FP {row['FP_change']:+}"]
    assert page.locator(".card-line").all_text_contents()[:10] == expected


def check_thresholds(page, comparison):
    """Move both thresholds, follow some counts to their rows, and go back."""
    assert_shows(page, comparison)
    assert_changed_images_come_first(page, comparison)
    type_threshold(page, "old", 0.7)
    type_threshold(page, "new", 0.7)
    at_7 = detmap.compare(TRUTH, MODELS, resamples=0, score=0.7)
    assert_shows(page, at_7)
    assert_changed_images_come_first(page, at_7)
    assert state_of(page) == {"score": "0.7", "score2": "0.7"}

    page.click("[data-tile='objects lost'] a")
    assert_lists(page, gained_and_lost(page)[1])
    for name in MODELS:
        links_of(page, name).nth(1).click()
        assert_lists(page, at_7.results[name].operating_point["FP"])

    page.evaluate("location.hash = ''")
    page.wait_for_function("document.querySelector('.threshold button').ariaDisabled === 'true'")
    assert_shows(page, comparison)


def test_both_thresholds_move_in_the_report(open_page, report, comparison):
    check_thresholds(open_page(report), comparison)


def test_both_thresholds_move_on_the_server(open_page, comparison):
    with served(comparison) as url:
        check_thresholds(open_page(url), comparison)


def small_truth():
    """Return one image with two cats and a dog, which do not touch."""
    boxes = [(1, [0, 0, 20, 20]), (1, [30, 0, 20, 20]), (2, [100, 0, 50, 50])]
    return {
        "images": [{"id": 1, "file_name": "pets.jpg", "width": 200, "height": 200}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": label, "bbox": box, "area": box[2] * box[3]}
            for number, (label, box) in enumerate(boxes, start=1)
        ],
    }


def finding(*scores):
    """Return a detection on each object of `small_truth`, with its score."""
    return [
        {"image_id": 1, "category_id": row["category_id"], "bbox": row["bbox"], "score": score}
        for row, score in zip(small_truth()["annotations"], scores)
    ]


def small_report(tmp_path, models):
    path = tmp_path / "report.html"
    detmap.compare(small_truth(), models, resamples=0, score=0.5, report=path)
    return path


def test_gained_and_lost_follow_each_threshold_by_itself(open_page, tmp_path):
    page = open_page(small_report(tmp_path, {"old": finding(0.9, 0.4, 0.6), "new": finding(0.3, 0.8, 0.45)}))
    assert gained_and_lost(page) == [1, 2]  # old finds the first cat and the dog, and new the second cat
    type_threshold(page, "new", 0.4)  # now it finds the dog too
    assert gained_and_lost(page) == [1, 1]
    type_threshold(page, "old", 0.7)  # and old no longer does
    assert gained_and_lost(page) == [2, 1]

    classes = read_counts(page, "counts by class")
    assert {name: [row["gained"], row["lost"]] for name, row in classes.items()} == {"cat": [1, 1], "dog": [1, 0]}
    slices = read_counts(page, "counts by slice")
    assert [slices["size=small"], slices["size=medium"]] == [{"gained": 1, "lost": 1}, {"gained": 1, "lost": 0}]
    page.get_by_role("grid", name="counts by class").locator("tr", has_text="cat").locator("a").nth(2).click()
    assert state_of(page) == {"score": "0.7", "score2": "0.4", "class": "cat", "change": "lost"}


def layers_in(panels):
    """Name the layer of each shape, panel by panel."""
    script = "panels => panels.map(panel => [...panel.querySelectorAll('.mark')].map(mark => mark.classList[1]).sort())"
    return [[name.removeprefix("layer-") for name in names] for names in panels.evaluate_all(script)]


def check_panels(page):
    """At 0.5 old finds the first cat and the dog. New finds the second cat, and has a false positive."""
    expected = [["fn", "found", "found", "tp", "tp"], ["fp", "gained", "lost", "lost", "tp"]]
    page.wait_for_selector("#gallery:not([aria-busy])")
    assert layers_in(page.locator(".card figure")) == expected
    page.click(".card a[data-image]")
    page.wait_for_selector("#stage[open]:not([aria-busy])")
    assert layers_in(page.locator(".stage-shapes")) == expected

    field = page.locator(".stage-panel").first.get_by_role("spinbutton")
    field.fill("0.7")  # old no longer finds the dog, so new no longer loses it
    field.press("Enter")
    assert layers_in(page.locator(".stage-shapes")) == [
        ["fn", "fn", "found", "tp"],
        ["fn", "fp", "gained", "lost", "tp"],
    ]
    assert gained_and_lost(page) == [1, 1]


def test_each_panel_has_its_own_boxes_at_its_own_threshold(open_page, tmp_path):
    stray = {"image_id": 1, "category_id": 1, "bbox": [0, 100, 20, 20], "score": 0.9}
    models = {"old": finding(0.9, 0.4, 0.6), "new": [*finding(0.3, 0.8, 0.45), stray]}
    small = detmap.compare(small_truth(), models, resamples=0, score=0.5, report=tmp_path / "report.html")
    check_panels(open_page(tmp_path / "report.html"))
    with served(small) as url:
        check_panels(open_page(url))


@pytest.mark.parametrize("is_held", [True, False], ids=["listed", "tallied"])
def test_classes_that_only_one_model_reports(open_page, tmp_path, monkeypatch, is_held):
    if not is_held:
        monkeypatch.setattr(source, "REPORT_BYTES", 1)
        monkeypatch.setattr(data, "MIN_HELD", 0)
    stray = {"image_id": 1, "bbox": [0, 100, 20, 20], "score": 0.9}
    old = [*finding(0.9, 0.9, 0.9), {**stray, "category_id": 7}]
    new = [*finding(0.9, 0.9, 0.9), {**stray, "category_id": 8}, {**stray, "category_id": 9}]
    page = open_page(small_report(tmp_path, {"old": old, "new": new}))
    assert_counts(page, "new", {"TP": 3, "FP": 2, "FN": 0})
    shown = {name: [row["base FP"], row["FP"]] for name, row in read_counts(page, "counts by class").items()}
    assert shown == {"cat": [0, 0], "dog": [0, 0], "7": [1, 0], "8": [0, 1], "9": [0, 1]}


def test_one_chooses_the_model_beside_the_baseline(open_page, tmp_path):
    models = {"old": finding(0.9, 0.9), "weak": finding(0.9), "<b>best": finding(0.9, 0.9, 0.9)}
    page = open_page(small_report(tmp_path, models), state="score=0.6&score2=0.7")
    assert page.inner_text("h1") == "<b>best against old: higher, untested"
    assert gained_and_lost(page) == [1, 0]
    assert not field_of(page, "weak").is_visible()

    page.select_option("#rival", "weak")
    assert page.inner_text("h1") == "weak against old: lower, untested"
    assert gained_and_lost(page) == [0, 1]
    assert state_of(page) == {"score": "0.6", "model": "weak"}
    assert field_of(page, "weak").input_value() == "0.5"
    page.go_back()
    assert page.input_value("#rival") == "<b>best"


def test_the_headline_features_only_sure_changes(open_page, report, comparison):
    page = open_page(report)
    new = next(model for model in comparison.models if model["name"] == "new")
    assert page.inner_text("h1") == "new is better than old"
    findings = page.inner_text(".findings")
    is_sure = {row["name"]: row["change"]["verdict"] in ("better", "worse") for row in new["per_class"]}
    assert set(is_sure.values()) == {True, False}
    assert {name: name in findings for name in is_sure} == is_sure


def test_changes_by_slice(open_page, report, comparison):
    page = open_page(report)
    rows = {model["name"]: model["slices"] for model in comparison.models}
    counts = read_counts(page, "counts by slice")
    for field, slices in rows["new"].items():
        shown = read_table(page, f"slices by {field}")
        for old, new in zip(rows["old"][field], slices, strict=True):
            change = new["change"]["recall"]
            row = shown[f"{new['name']}: recall"]
            assert [row["change"], row["verdict"]] == [f"{change['value']:+.3f}", change["verdict"]]
            moved = counts[f"{field}={new['name']}"]
            assert moved["gained"] - moved["lost"] == new["TP"] - old["TP"]


@pytest.mark.parametrize("saved", ["old", "new"])
def test_beside_a_saved_result_the_live_model_stands_alone(open_page, tmp_path, saved):
    [live] = set(MODELS) - {saved}
    saved_path = save(tmp_path / "saved.json", detmap.evaluate(TRUTH, MODELS[saved]).to_dict())
    detmap.compare(TRUTH, {**MODELS, saved: saved_path}, report=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.inner_text("#saved").startswith(f"{saved} is a saved result, which has no boxes.")
    assert page.inner_text("h1") == "new against old: higher, untested"
    assert page.locator(".threshold:visible").count() == 1
    assert page.locator("[data-tile='objects lost']").count() == 0
    page.wait_for_selector("#gallery:not([aria-busy])")
    assert page.locator(".card").first.locator("figure").count() == 1
    type_threshold(page, live, 0.7)
    assert_counts(page, live, detmap.evaluate(TRUTH, MODELS[live], score=0.7).operating_point)


def test_on_a_phone_the_verdicts_are_on_the_screen(open_page, tmp_path):
    start = "yolo_large_finetuned_on_the_shapes_of_last_spring_with_more_augmentation"
    models = {f"{start}_epoch_{epoch}": path for epoch, path in zip([100, 200], MODELS.values())}
    detmap.compare(TRUTH, models, resamples=200, report=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html", width=PHONE)
    assert page.inner_text("h1") == "yolo_larg…entation_epoch_200 is better than yolo_larg…entation_epoch_100"
    for verdict in page.locator("h1, [role=grid] td.words > span").all():
        box = verdict.bounding_box()
        assert box["x"] + box["width"] <= PHONE


def test_on_a_phone_a_cards_caption_has_room_for_the_name_and_the_counts(open_page, tmp_path):
    detmap.compare(TRUTH, dict(zip(["detr_resnet_50", "detr_resnet_101"], MODELS.values())), report=tmp_path / "a.html")
    caption = open_page(tmp_path / "a.html", width=PHONE).locator(".card figcaption").first
    assert caption.locator(".long-name").evaluate("(name) => name.scrollWidth <= name.clientWidth")


def test_in_print_two_cards_of_a_comparison_share_a_row(open_page, report):
    page = open_page(report, width=A4)
    page.emulate_media(media="print")
    first, second = (page.locator(".card").nth(place).bounding_box() for place in (0, 1))
    assert first["y"] == second["y"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a", "b"], ["a", "b"]),
        (["x" * 40 + "1", "b"], ["x" * 9 + "…" + "x" * 17 + "1", "b"]),
        (["x" * 40 + f"{seed}" + "y" * 40 for seed in "12"], [f"…xxxxxxx{seed}…" + "y" * 18 for seed in "12"]),
    ],
)
def test_short_names_still_differ(names, expected):
    assert list(short_names(names).values()) == expected
