"""Plots, pages and tables. Users' text stays text."""

import csv
import shutil

import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import SAMPLES, datasets, optional, save

import detmap

NAMES = ["=1+1", "</script><b>", "a|b", "[red]", "$x_1$", "$\\frac{$", "_under", "\x1b[2J"]
PLOTS = ["class_ap", "confusion", "errors", "map_by_iou", "pr_curves", "reliability", "score_curves"]


def hostile(folder, **options):
    truth, found = datasets.plausible(0, images=8, classes=8)
    for record, image, name in zip(truth["categories"], truth["images"], NAMES):
        record["name"], image["file_name"] = name, f"{name}.jpg"
    return detmap.evaluate(
        save(folder / "truth.json", truth), save(folder / "<i>.json", found), explain=True, score=0, **options
    )


def test_names_stay_text_in_tables_and_the_terminal(tmp_path):
    result = hostile(tmp_path, csv=tmp_path / "a.csv", outcomes=tmp_path / "b.csv")
    assert [row[0] for row in csv.reader((tmp_path / "a.csv").open(newline=""))] == ["name", "'=1+1", *NAMES[1:]]
    assert not any(cell.startswith("=") for row in csv.reader((tmp_path / "b.csv").open(newline="")) for cell in row)
    assert all(name in str(result) for name in NAMES[:-1])
    assert "\x1b" not in str(result)
    assert all(
        f"| {cell} |" in result.to_markdown() for cell in ["&lt;/script>&lt;b>", r"a\|b", r"\[red\]", r"\$x_1\$"]
    )
    assert "<table>" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_names_stay_text_in_plots(tmp_path):
    result = hostile(tmp_path, plots=tmp_path / "plots")
    assert sorted(path.stem for path in (tmp_path / "plots").iterdir()) == PLOTS
    ax = Figure().add_subplot()
    assert result.plot_pr_curves(ax, classes=["$x_1$", "_under"], iou=0.75) is ax
    assert [text.get_text().split()[0] for text in ax.get_legend().get_texts()] == [r"\$x_1\$", "_under", "mean"]


@pytest.mark.parametrize(("classes", "detections"), [(1, 0), (1, 1), (1203, 900)])
def test_plots_and_the_page_at_any_size(classes, detections, tmp_path):
    ids, boxes = list(range(classes)), [[0, 0, 9, 9]] * classes
    found = detmap.Detections(ids[:detections], ids[:detections], boxes[:detections], [0.5] * detections)
    result = detmap.evaluate(
        detmap.GroundTruth(ids, ids, boxes), found, protocol="voc12", report=tmp_path / "report.html"
    )
    for name in PLOTS:
        ax = getattr(result, f"plot_{name}")()
        ax.figure.savefig(tmp_path / "plot.png", dpi=30)
        assert len(ax.get_yticklabels()) <= 31
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_no_file_from_outside_the_image_folder_is_embedded(tmp_path):
    (folder := tmp_path / "images").mkdir()
    Image.new("RGB", (32, 32)).save(tmp_path / "secret.jpg")
    (folder / "link.jpg").symlink_to(tmp_path / "secret.jpg")
    names = ["../secret.jpg", str(tmp_path / "secret.jpg"), "link.jpg", "own.jpg"]
    truth = detmap.GroundTruth(
        range(4), [1] * 4, [[0, 0, 9, 9]] * 4, images=[{"id": n, "file_name": name} for n, name in enumerate(names)]
    )
    result = detmap.evaluate(truth, detmap.Detections([], [], [], []))
    for pictures in (0, 1):
        result.save_report(tmp_path / "report.html", images=folder)
        assert (tmp_path / "report.html").read_text().count("data:image/jpeg") == pictures
        shutil.copy(tmp_path / "secret.jpg", folder / "own.jpg")


@pytest.fixture
def browse():
    """Open a file in Chromium. The test fails on any console error, and on any request that leaves the file."""
    playwright, faults = optional("playwright.sync_api"), []
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium") or shutil.which("google-chrome"), args=quiet
        )

        def open_page(path, width=1280):
            page = browser.new_page(viewport={"width": width, "height": 900})
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", faults.append)
            page.on(
                "request",
                lambda request: (
                    request.url == path.as_uri() or request.url.startswith("data:") or faults.append(request.url)
                ),
            )
            page.goto(path.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            return page

        yield open_page
        browser.close()
    assert faults == []


def column(page, number):
    return page.locator(f"#classes td:nth-child({number})").all_inner_texts()


@pytest.mark.parametrize("width", [1280, 390])
def test_the_report_sorts_filters_and_opens_an_image(width, browse, tmp_path):
    result = detmap.evaluate(
        SAMPLES / "truth.json", SAMPLES / "model_a.json", images=SAMPLES / "images", report=tmp_path / "a.html"
    )
    page = browse(tmp_path / "a.html", width)
    assert page.locator(".tiles dd").first.inner_text() == f"{result.metrics['mAP']:.3f}"
    assert page.locator(".findings li").count() == 3
    page.click("#classes th:nth-child(3)")
    assert column(page, 1) == [row["name"] for row in sorted(result.per_class, key=lambda row: row["AP"])]
    page.fill("#search", "STA")
    page.click("#classes td")
    assert (column(page, 1), page.inner_text("#curve h3")[:5]) == (["star"], "star:")
    page.hover("#curve svg")
    assert "Recall 0.4" in page.inner_text("#curve p")
    everything = page.locator(".card").count()
    page.click("text=Show its errors")
    page.select_option("#by-kind", "missed")
    assert 0 < page.locator(".card").count() < everything
    page.click(".card")
    assert page.locator("#viewer image").is_visible()
    assert set(page.locator("#viewer td:nth-child(2)").all_inner_texts()) == {"star"}


def test_the_comparison_shows_both_models_side_by_side(browse, tmp_path):
    paths = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
    detmap.compare(SAMPLES / "truth.json", paths, resamples=100, report=tmp_path / "a.html", plots=tmp_path)
    assert (tmp_path / "changes.png").exists()
    page = browse(tmp_path / "a.html")
    page.click("#classes th:nth-child(5)")
    assert column(page, 1)[0] == "star"
    page.select_option("#by-kind", "lost")
    page.click(".card")
    assert page.locator("#viewer figcaption").all_inner_texts() == ["model_a", "model_b"]
    assert page.locator("#viewer rect.frame").count() == 2  # no images were given


def test_names_stay_text_in_the_page(browse, tmp_path):
    hostile(tmp_path, report=tmp_path / "a.html")
    page = browse(tmp_path / "a.html")
    assert column(page, 1) == NAMES
    assert page.inner_text("h1") == "<i>.json"
    assert page.locator("script").count() == 2
