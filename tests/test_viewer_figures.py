"""The figures of one model's page follow the threshold, equal what --score gives, and lead to their images."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from support import SAMPLES, save
from support.serving import served

import detmap
from detmap.reports.layout import figure
from detmap.viewer import slice_tables, stops

BOX = [0, 0, 9, 9]
ELSEWHERE = [50, 50, 9, 9]
TALLY = ["TP", "FP", "FN", "precision", "recall", "F1"]
SLICED = {"groups": SAMPLES / "conditions.csv", "slice_by": ["light", "occluded"]}
N_CLASSES = 1203


def evaluate_sample(**options):
    return detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json", explain=True, **options)


@pytest.fixture(scope="module")
def sample_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "report.html"
    evaluate_sample(report=path, **SLICED)
    return path


def read_table(page, name):
    """Return the rows of a table as dicts of texts, under their first cell."""
    script = "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
    header, *rows = page.get_by_role("grid", name=name, exact=True).evaluate(script)
    return {row[0]: dict(zip(header, row)) for row in rows if row}


def as_printed(row, keys):
    """Format some figures as the terminal does."""
    return [figure(row[key]) for key in keys]


def cells(row, keys):
    return [row[key] for key in keys]


def state_of(page):
    return dict(parse_qsl(urlsplit(page.url).fragment, keep_blank_values=True))


def threshold_field(page):
    return page.get_by_role("spinbutton", name="Score threshold")


def type_threshold(page, score):
    threshold_field(page).fill(str(score))
    threshold_field(page).press("Enter")


def assert_shows(page, expected):
    """Check every figure that follows the threshold against a JSON result."""
    point = expected["operating_point"]
    tiles = [page.inner_text(f"[data-tile={rate}]") for rate in TALLY[3:]]
    assert tiles == as_printed(point, TALLY[3:])
    assert page.locator("#readout a").all_inner_texts() == [f"{name} {point[name]}" for name in TALLY[:3]]

    classes = read_table(page, "classes")
    assert {name: cells(row, TALLY) for name, row in classes.items()} == {
        row["name"]: as_printed(row, TALLY) for row in expected["per_class"]
    }
    kinds = read_table(page, "kinds of error")
    assert {kind: {"FP": int(row["FP"]), "FN": int(row["FN"])} for kind, row in kinds.items()} == expected[
        "operating_errors"
    ]

    matrix = read_table(page, "confusion matrix")
    labels = expected["confusion"]["labels"]
    assert [[int(matrix[truth][name] or 0) for name in labels] for truth in labels] == expected["confusion"]["matrix"]

    for field, slices in expected["slices"].items():
        shown = read_table(page, f"slices by {field}")
        assert [cells(row, [*TALLY, "FP/image"]) for row in shown.values()] == [
            as_printed(row, [*TALLY, "FP_per_image"]) for row in slices
        ]


def check_moving_threshold(page):
    """Type, slide, go back and reset."""
    own = evaluate_sample(**SLICED).to_dict()
    at_6 = evaluate_sample(score=0.6, **SLICED).to_dict()
    assert_shows(page, own)
    assert not page.is_visible("#moved")

    type_threshold(page, 0.6)
    assert_shows(page, at_6)
    assert "the run's own threshold (0.3615)" in page.inner_text("#moved")

    page.get_by_role("slider", name="Score threshold").press("Home")
    page.wait_for_url("**#score=0")
    assert_shows(page, evaluate_sample(score=0, **SLICED).to_dict())

    page.go_back()
    page.wait_for_function("() => document.querySelector('.threshold [type=number]').value === '0.6'")
    assert_shows(page, at_6)

    page.get_by_role("button", name="Reset").click()
    assert_shows(page, own)


def test_figures_follow_the_threshold_in_a_report(open_page, sample_report):
    check_moving_threshold(open_page(sample_report))


def test_figures_follow_the_threshold_when_served(open_page):
    with served(evaluate_sample(**SLICED)) as url:
        page = open_page(url)
        check_moving_threshold(page)
        page.close()


def test_a_pasted_link_sets_the_threshold_and_shows_the_images(open_page, sample_report):
    page = open_page(sample_report, state="score=2&class=star", width=390, color_scheme="dark")
    assert_shows(page, evaluate_sample(score=2, **SLICED).to_dict())
    assert page.inner_text("#curve h3").startswith("star:")
    assert 0 <= page.locator("#images").bounding_box()["y"] < 200
    assert page.locator(".threshold-bar").bounding_box()["y"] == 0


def test_every_figure_leads_to_its_images(open_page, sample_report):
    page = open_page(sample_report, state="score=0.5")

    def follow(table, row, link):
        """Click a link in a table's row, and return the filters that it sets."""
        rows = page.get_by_role("grid", name=table, exact=True).locator("tbody tr")
        rows.filter(has=page.locator("td:first-child", has_text=row)).locator("a").nth(link).click()
        assert page.evaluate("document.activeElement.id") == "images"
        state = state_of(page)
        assert state.pop("score") == "0.5"
        return state

    assert follow("classes", "star", 3) == {"class": "star", "outcome": "FN"}
    assert follow("classes", "star", 0) == {"class": "star"}
    assert follow("slices by occluded", "true", 2) == {"outcome": "FP"}
    assert follow("confusion matrix", "star", -1) == {"truth": "star", "reported": ""}
    assert follow("kinds of error", "background", 0) == {"kind": "background"}
    assert follow("slices by light", "dim", 2) == {"slice": "light=dim", "outcome": "FP"}
    page.get_by_text("Show their images").click()
    assert state_of(page) == {"mistakes": "1"}

    mistake = page.locator("#mistakes td a").first
    mistake.click()
    page.wait_for_selector("#stage li.chosen")
    assert page.text_content("#stage-title") == mistake.text_content()


def test_the_curve_reads_out_the_real_precision_and_recall(open_page, tmp_path):
    # Of two objects: a false positive at 0.9, and hits at 0.7 and 0.4. The envelope is 2/3 throughout.
    truth = detmap.GroundTruth([1, 2], ["car"] * 2, [BOX] * 2)
    detections = detmap.Detections([1, 1, 2], ["car"] * 3, [ELSEWHERE, BOX, [0, 0, 9, 7]], [0.9, 0.7, 0.4])
    detmap.evaluate(truth, detections, report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    assert page.inner_text("#curve h3") == "car: AP 0.667 at IoU 0.5"

    chart = page.locator("#curve svg")
    size = chart.bounding_box()
    chart.hover(position={"x": 0.12 * size["width"], "y": 0.85 * size["height"]})
    assert page.inner_text("#curve .caption") == "At score 0.9: precision 0.000, recall 0.000."
    chart.click(position={"x": 0.54 * size["width"], "y": 0.45 * size["height"]})
    assert state_of(page) == {"score": "0.7"}
    assert page.inner_text("#curve .caption").endswith("precision 0.500, recall 0.500.")
    assert page.inner_text("#false-alarms .caption").endswith("recall 0.500, 0.500 FP per image.")


def test_thresholds_by_class_and_intervals(open_page, tmp_path):
    scores = save(
        tmp_path / "scores.json", {"circle": 0.2, "square": 0.7, "triangle": 0.3, "diamond": 0.5, "star": 0.4}
    )
    expected = evaluate_sample(score=scores, interval=True, resamples=100, report=tmp_path / "a.html").to_dict()
    page = open_page(tmp_path / "a.html")
    interval = expected["intervals"]["metrics"]["mAP"]
    assert (
        page.locator(".tiles .interval").first.inner_text() == f"95%: {interval['low']:.3f} to {interval['high']:.3f}"
    )
    assert_shows(page, expected)
    assert threshold_field(page).input_value() == ""
    assert read_table(page, "classes")["square"]["score"] == "0.7"

    type_threshold(page, 0.45)
    assert_shows(page, evaluate_sample(score=0.45).to_dict())
    assert read_table(page, "classes")["square"]["score"] == "0.45"


def test_a_threshold_snaps_where_scores_are_too_many(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(stops, "MOST_EXACT_STOPS", 10)
    own = evaluate_sample(report=tmp_path / "a.html", **SLICED).to_dict()
    page = open_page(tmp_path / "a.html")
    assert float(threshold_field(page).input_value()) == own["operating_point"]["score"]
    type_threshold(page, 0.45678)
    assert threshold_field(page).input_value() == "0.457"
    assert_shows(page, evaluate_sample(score=0.457, **SLICED).to_dict())

    # The circles' best threshold lies between two stops. Its link must keep the detection that has that score.
    best = own["thresholds"]["per_class"][0]["best_f1"]
    page.get_by_role("grid", name="classes", exact=True).locator("tbody tr").first.locator("a").last.click()
    assert read_table(page, "classes")["circle"]["TP"] == str(best["TP"])


def test_slices_that_stay_say_at_which_threshold(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(slice_tables, "MAX_FOLLOWING", 2)
    own = evaluate_sample(score=0.5, report=tmp_path / "a.html").to_dict()
    page = open_page(tmp_path / "a.html", state="score=0.9")
    assert read_table(page, "slices by size")["small"]["TP"] == str(own["slices"]["size"][0]["TP"])
    assert "stay at the run's own threshold (0.5)" in page.inner_text("#slices")
    page.locator("#slices").get_by_text("small").click()
    assert state_of(page) == {"slice": "size=small"}


def test_without_scores_there_is_no_threshold(open_page, tmp_path):
    expected = evaluate_sample(no_scores=True, report=tmp_path / "a.html").to_dict()
    page = open_page(tmp_path / "a.html", state="score=0.9")
    assert_shows(page, expected)
    assert threshold_field(page).count() == 0
    assert "AP" not in read_table(page, "classes")["star"]


def test_the_agreement_with_an_original_is_shown(open_page, tmp_path):
    paths = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
    detmap.evaluate(*paths, truth_score=0.5, report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    assert "scored 0.5 or more" in page.inner_text(".agreement")


def test_many_classes_with_long_names(open_page, tmp_path):
    # Each class has one object. The odd ones are reported as the class before.
    names = [f"a very long start that the names of all classes share {number:04d}" for number in range(N_CLASSES)]
    reported = [names[number - number % 2] for number in range(N_CLASSES)]
    truth = detmap.GroundTruth(range(N_CLASSES), names, [BOX] * N_CLASSES)
    detections = detmap.Detections(range(N_CLASSES), reported, [BOX] * N_CLASSES, [0.5] * N_CLASSES)
    detmap.evaluate(truth, detections, report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")

    table = page.get_by_role("grid", name="classes", exact=True)
    assert table.locator("a:not([tabindex='-1'])").count() == 0
    table.evaluate("table => { table.parentElement.scrollTop = 600 * 32 }")
    table.get_by_title(names[605]).wait_for()
    table.press("End")
    assert page.inner_text("#curve h3").startswith(names[-1])
    cell = table.locator("[id^=active-cell]")
    end = cell.locator(".long-name > :last-child").bounding_box()
    assert end["x"] + end["width"] <= cell.bounding_box()["x"] + cell.bounding_box()["width"]
    for key in ["ArrowRight"] * 4 + ["Enter"]:
        table.press(key)
    assert state_of(page) == {"class": names[-1], "outcome": "TP"}

    assert "the 20 most confused of 1,203 classes" in page.inner_text("#confusion p")
    page.get_by_label("Search confused classes").fill("1201")
    assert read_table(page, "confused classes")[names[1201]]["reported as"] == names[1200]

    page.get_by_label("Search confused classes").fill("")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert len(read_table(page, "confused classes")) == 40
    assert list(read_table(page, "classes")) == names
