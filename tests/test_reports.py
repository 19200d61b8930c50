"""Plots, pages and tables. Users' text stays text."""

import csv
import shutil

import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import SAMPLES, datasets, save

import detmap

# Each would be a formula, markup or a control sequence in some output.
NAMES = ["=1+1", "</script><b>", "a|b", "[red]", "$x_1$", "$\\frac{$", "_under", "\x1b[2J"]
PLOTS = ["class_ap", "confusion", "errors", "false_alarms", "map_by_iou", "pr_curves", "reliability", "score_curves"]
BOX = [0, 0, 9, 9]


def evaluate_awkward_names(folder, **options):
    """Evaluate a data set whose classes and images are called by `NAMES`."""
    truth, detections = datasets.plausible(0, images=8, classes=8)
    for category, image, name in zip(truth["categories"], truth["images"], NAMES):
        category["name"] = name
        image["file_name"] = f"{name}.jpg"
    truth_path = save(folder / "truth.json", truth)
    detections_path = save(folder / "<i>.json", detections)
    return detmap.evaluate(truth_path, detections_path, explain=True, score=0, **options)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_names_stay_text_in_csv_files(tmp_path):
    evaluate_awkward_names(tmp_path, csv=tmp_path / "classes.csv", outcomes=tmp_path / "outcomes.csv")
    assert [row[0] for row in read_csv(tmp_path / "classes.csv")] == ["name", "'=1+1", *NAMES[1:]]
    assert not any(cell.startswith("=") for row in read_csv(tmp_path / "outcomes.csv") for cell in row)


def test_names_stay_text_in_the_terminal(tmp_path):
    text = str(evaluate_awkward_names(tmp_path))
    for name in NAMES[:-1]:
        assert name in text
    assert "\x1b" not in text


def test_names_stay_text_in_markdown_and_notebooks(tmp_path):
    result = evaluate_awkward_names(tmp_path)
    for cell in ["&lt;/script>&lt;b>", r"a\|b", r"\[red\]", r"\$x_1\$"]:
        assert f"| {cell} |" in result.to_markdown()
    assert "<table>" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_names_stay_text_in_plots(tmp_path):
    result = evaluate_awkward_names(tmp_path, plots=tmp_path / "plots")
    assert sorted(path.stem for path in (tmp_path / "plots").iterdir()) == PLOTS
    ax = Figure().add_subplot()
    assert result.plot_pr_curves(ax, classes=["$x_1$", "_under"], iou=0.75) is ax
    first_words = [text.get_text().split()[0] for text in ax.get_legend().get_texts()]
    assert first_words == [r"\$x_1\$", "_under", "mean"]


def test_score_curves_of_one_class():
    result = detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json")
    ax = result.plot_score_curves(name="star")
    assert ax.get_title() == "star at IoU 0.5"
    recall_at_score_0 = ax.get_lines()[1].get_ydata()[0]
    assert recall_at_score_0 == pytest.approx(result.curve("star").recall[-1])


@pytest.mark.parametrize(("n_classes", "n_detections"), [(1, 0), (1, 1), (1203, 900)])
def test_plots_and_the_page_at_any_size(n_classes, n_detections, tmp_path):
    # Each class has one image, with one object.
    ids = list(range(n_classes))
    truth = detmap.GroundTruth(ids, ids, [BOX] * n_classes)
    detected = ids[:n_detections]
    detections = detmap.Detections(detected, detected, [BOX] * n_detections, [0.5] * n_detections)
    result = detmap.evaluate(truth, detections, protocol="voc12", report=tmp_path / "report.html")
    for name in PLOTS:
        ax = getattr(result, f"plot_{name}")()
        ax.figure.savefig(tmp_path / "plot.png", dpi=30)
        assert len(ax.get_yticklabels()) <= 31
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_no_file_from_outside_the_image_folder_is_embedded(tmp_path):
    outside = tmp_path / "secret.jpg"
    Image.new("RGB", (32, 32)).save(outside)
    folder = tmp_path / "images"
    folder.mkdir()

    names = ["../secret.jpg", str(outside), "own.jpg"]
    images = [{"id": image_id, "file_name": name} for image_id, name in enumerate(names)]
    truth = detmap.GroundTruth(range(3), [1] * 3, [BOX] * 3, images=images)
    result = detmap.evaluate(truth, detmap.Detections([], [], [], []))

    def count_pictures():
        result.save_report(tmp_path / "report.html", images=folder)
        return (tmp_path / "report.html").read_text().count("data:image/jpeg")

    assert count_pictures() == 0
    shutil.copy(outside, folder / "own.jpg")
    assert count_pictures() == 1


def class_column(page):
    return page.locator("#classes td:nth-child(1)").all_text_contents()


def sort_by(page, column):
    page.locator("#classes thead").get_by_text(column, exact=True).click()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_sorts_filters_and_opens_an_image(width, open_page, tmp_path):
    report = tmp_path / "a.html"
    result = detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json", images=SAMPLES / "images", report=report)
    page = open_page(report, width=width)
    assert page.locator(".tiles dd").first.inner_text() == f"{result.metrics['mAP']:.3f}"
    assert page.locator(".findings li").count() == 3

    sort_by(page, "AP")
    by_rising_ap = sorted(result.per_class, key=lambda row: row["AP"])
    assert class_column(page) == [row["name"] for row in by_rising_ap]

    page.fill("#classes input", "STA")
    page.click("#classes td")
    assert class_column(page) == ["star"]
    assert page.inner_text("#curve h3").startswith("star:")

    page.click("text=Show its images")
    assert page.input_value("#by-class") == "star"


def test_the_comparison_shows_both_models_side_by_side(open_page, tmp_path):
    paths = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
    detmap.compare(SAMPLES / "truth.json", paths, resamples=100, report=tmp_path / "a.html", plots=tmp_path)
    assert (tmp_path / "changes.png").exists()
    page = open_page(tmp_path / "a.html")
    page.wait_for_selector("#gallery:not([aria-busy])")
    assert page.locator(".card").first.locator("figcaption .long-name").all_text_contents() == ["model_a", "model_b"]
    assert "images=" in page.inner_text("#picture-problem")


def test_names_stay_text_in_the_page(open_page, tmp_path):
    evaluate_awkward_names(tmp_path, report=tmp_path / "a.html")
    page = open_page(tmp_path / "a.html")
    assert class_column(page) == NAMES
    assert page.inner_text("h1") == "<i>.json"
    assert page.locator("script").count() == 4
