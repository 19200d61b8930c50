"""The gallery shows the rows of --outcomes that its controls choose, all of them, in the order that is asked for."""

from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

import pytest
from support.serving import served

import detmap
from detmap.viewer import source

pytestmark = pytest.mark.filterwarnings("ignore::detmap.DetmapWarning")

SAMPLES = Path(__file__).parents[1] / "data_samples"
SIDES = (SAMPLES / "truth.json", SAMPLES / "model_a.json")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("gallery") / "report.html"
    detmap.evaluate(*SIDES, slice_by="scene", report=path)
    return path


@pytest.fixture(params=["file", "server"])
def place(request, report):
    if request.param == "file":
        yield report
    else:
        with served(detmap.evaluate(*SIDES, slice_by="scene")) as url:
            yield url


def outcomes(score, **wanted):
    """List the rows of --outcomes at a score whose columns have one of the wanted values."""
    columns = detmap.evaluate(*SIDES, score=score, slice_by="scene").outcomes()
    rows = [dict(zip(columns, values)) for values in zip(*columns.values())]
    return [row for row in rows if all(row[name] in values for name, values in wanted.items())]


def cards(page):
    """Turn through all pages, and return the `image`, the `row` and the `text` of each card."""
    read = """(links) => links.map((link) => {
      const address = new URLSearchParams(link.hash.slice(1));
      return { image: address.get("image"), row: address.get("row"), text: link.textContent };
    })"""
    found = []
    while True:
        page.wait_for_selector("#gallery:not([aria-busy])", state="attached")
        found += page.eval_on_selector_all(".card a", read)
        if page.get_attribute("#next-page", "aria-disabled") == "true":
            return found
        page.dispatch_event("#next-page", "click")


def test_the_crops_are_the_rows_of_outcomes(open_page, place):
    page = open_page(place, state="score=0.2")
    page.click("#views >> text=Crops")
    errors = outcomes(0.2, outcome=["FP", "FN"])
    shown = cards(page)
    assert len(shown) > 42  # more than one page
    assert sorted(card["row"] for card in shown) == sorted(f"{row['kind']}-{row['row']}" for row in errors)

    page.select_option("#by-outcome", "FP")
    page.select_option("#by-kind", "background")
    page.select_option("#by-slice", "scene: busy")
    page.select_option("#by-sort", "Highest score")
    rows = outcomes(0.2, outcome=["FP"], operating_error=["background"], scene=["busy"])
    rows.sort(key=lambda row: -row["score"])
    texts = [f"{row['class']}{row['score']:.3f}FP · background{row['image']}" for row in rows]
    assert [card["text"] for card in cards(page)] == texts
    n_images = len({row["image"] for row in rows})
    assert page.inner_text("#image-count") == f"{len(rows)} rows in {n_images} images match."


def test_images_are_sorted_by_their_chosen_rows_which_stand_out(open_page, place):
    page = open_page(place, state="score=0.3&class=circle&outcome=errors")
    n_errors = Counter(row["image"] for row in outcomes(0.3, outcome=["FP", "FN"], **{"class": ["circle"]}))
    assert [n_errors[card["image"]] for card in cards(page)] == sorted(n_errors.values(), reverse=True)

    page.select_option("#by-sort", "Name")
    page.wait_for_selector("#gallery:not([aria-busy])")
    assert page.locator(".card").first.locator("g:not(.dimmed) > .mark").count() == n_errors[min(n_errors)]
    assert [card["image"] for card in cards(page)] == sorted(n_errors)


@pytest.mark.parametrize("wanted", [{"class": "circle"}, {"outcome": "FP"}])
def test_the_chosen_rows_follow_a_threshold_that_moves(open_page, report, wanted):
    page = open_page(report, state=urlencode(wanted))
    for score in (0.2, 0.7):
        page.fill("#threshold [type=number]", str(score))
        page.keyboard.press("Enter")
        rows = outcomes(score, **{name: [value] for name, value in wanted.items()})
        assert {card["image"] for card in cards(page)} == {row["image"] for row in rows}
        assert page.inner_text("#image-count").startswith(f"{len(rows)} rows")


def test_chips_search_and_back_follow_the_address(open_page, report):
    page = open_page(report, state="truth=star&reported=&class=unicorn", width=390, color_scheme="dark")
    assert page.locator(".chip").all_inner_texts() == ["Labelled as star", "Not reported"]
    assert page.input_value("#by-class") == "unicorn (unknown)"
    assert page.inner_text("#image-count") == "Nothing matches these filters."

    page.press(".chip", "Enter")
    assert page.evaluate("document.activeElement.textContent") == "Not reported"
    page.click("text=Clear all filters")
    page.type("#by-search", "007.PN")
    assert [card["image"] for card in cards(page)] == ["007.png"]
    page.go_back()
    page.wait_for_function("document.getElementById('by-search').value === ''")


def test_one_of_many_classes_is_found_by_a_few_letters(open_page, tmp_path):
    names = [f"bird {number}" for number in range(40)] + ["<b>sea</b> otter"]
    boxes = [[0, 0, 10, 10]] * len(names)
    truth = detmap.GroundTruth(range(len(names)), names, boxes)
    detmap.evaluate(truth, detmap.Detections([0], names[:1], boxes[:1], [0.5]), report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    page.get_by_label("Find a class").last.fill("OTT")
    assert page.locator("#by-class option").all_inner_texts() == ["All", names[-1]]
    page.keyboard.press("Enter")
    assert [card["image"] for card in cards(page)] == ["40"]


def test_a_report_says_how_many_rows_it_leaves_out(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "REPORT_BYTES", 0)
    detmap.evaluate(*SIDES, report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html", state="score=0.2&outcome=FP&view=crops")
    n_all = len(outcomes(0.2, outcome=["FP"]))
    n_shown = len(cards(page))
    line = page.inner_text("#image-count")
    assert 0 < n_shown < n_all
    assert line.startswith(f"Of {n_all} matching rows, this report shows {n_shown} rows")
    assert f"leaves out {n_all - n_shown}." in line
    assert "detmap browse" in line
    assert "detmap browse" in page.inner_text("#download-count")


def test_a_crop_at_the_edge_of_its_picture_shows_the_picture_and_not_the_void(open_page, tmp_path):
    boxes = [[0, 0, 40, 40], [100, 30, 20, 20], [170, 60, 30, 40], [50, 0, 100, 20], [190, 40, 20, 20]]
    truth = {
        "images": [{"id": 1, "width": 200, "height": 100}],
        "categories": [{"id": 1, "name": "dog"}],
        "annotations": [{"id": key, "image_id": 1, "category_id": 1, "bbox": box} for key, box in enumerate(boxes, 1)],
    }
    detections = [{"image_id": 1, "category_id": 1, "bbox": boxes[0], "score": 0.1}]
    detmap.evaluate(truth, detections, score=0.5, as_is=True, report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html", state="view=crops&outcome=FN")
    # A crop is 1.5 times its box. The fourth is higher than the picture, and the last box reaches out of it.
    views = {picture.get_attribute("viewBox") for picture in page.locator(".card .picture").all()}
    assert views == {"0 0 60 60", "95 25 30 30", "140 40 60 60", "25 -25 150 150", "185 35 30 30"}


def test_the_names_of_the_sorts_are_not_cut_off(open_page, report):
    page = open_page(report)
    width = page.locator("#by-sort").bounding_box()["width"]
    needed = "(list) => Object.assign(list.style, { flex: 'none', width: 'auto' }) && list.offsetWidth"
    assert width >= page.locator("#by-sort").evaluate(needed)
