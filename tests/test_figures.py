"""Plots show in notebooks and hold several models, and the mean curve is data."""

import sys

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from support import SAMPLES, datasets, optional, oracles, python

import detmap
from detmap.errors import InputError

TRUTH = SAMPLES / "truth.json"
MODELS = {"base": SAMPLES / "model_a.json", "_$ours$": SAMPLES / "model_b.json"}
SHARED_PLOTS = ["class_ap", "errors", "false_alarms", "map_by_iou", "pr_curves", "reliability", "score_curves"]


@pytest.fixture(scope="module")
def comparison():
    return detmap.compare(TRUTH, MODELS, resamples=20)


def captions(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def reference_precision(truth, detections):
    """Get pycocotools' precision at all sizes and 100 detections, as (IoU thresholds, recalls, classes)."""
    return oracles.pycocotools(truth, detections).eval["precision"][..., 0, -1]


def test_the_mean_curve_is_that_of_pycocotools(evaluate_json):
    truth, detections = datasets.plausible(3)
    truth["categories"].append({"id": 99, "name": "absent"})
    expected = reference_precision(truth, detections)[5, :, :-1].mean(axis=1)
    curve = evaluate_json(truth, detections).mean_curve(iou=0.75)
    assert curve.recall == pytest.approx(np.linspace(0, 1, 101))
    assert curve.precision == pytest.approx(expected, abs=1e-12)
    assert curve.ap == pytest.approx(expected.mean(), abs=1e-12)


@pytest.mark.parametrize("interpolation", ["11-point", "all-point", "none", "trapezoid"])
def test_the_area_under_the_mean_curve_is_the_map(interpolation, evaluate_json):
    truth, detections = datasets.plausible(4)
    without_a_class = [row for row in detections if row["category_id"] != detections[0]["category_id"]]
    result = evaluate_json(truth, without_a_class, interpolation=interpolation)
    recall, precision, ap = result.mean_curve(0.5)
    if interpolation == "11-point":
        area = precision.mean()
    elif interpolation == "trapezoid":
        area = np.diff(recall) @ (precision[1:] + precision[:-1]) / 2
    else:
        area = np.diff(recall) @ precision[1:]
    assert [area, ap] == pytest.approx([result.metrics["mAP50"]] * 2, abs=1e-12)


def test_a_comparison_draws_each_model_for_the_mean_or_a_class():
    truth, first = datasets.plausible(5)
    _, second = datasets.plausible(5, model_seed=1)
    expected = [reference_precision(truth, detections)[0] for detections in (first, second)]
    compared = detmap.compare(truth, {"a": first, "b": second}, resamples=20)

    ax = compared.plot_pr_curves(color={"b": "red"})
    assert captions(ax) == [f"a  {expected[0].mean():.3f}", f"b  {expected[1].mean():.3f}"]
    assert ax.lines[1].get_color() == "red"
    of_class = compared.plot_pr_curves(classes=truth["categories"][1]["name"])
    for precision, mean_line, class_line in zip(expected, ax.lines, of_class.lines, strict=True):
        assert mean_line.get_ydata() == pytest.approx(precision.mean(axis=1))
        assert class_line.get_ydata() == pytest.approx(precision[:, 1])


def test_several_runs_are_drawn_as_their_mean():
    truth, _ = datasets.plausible(5)
    runs = [datasets.plausible(5, model_seed=seed)[1] for seed in range(3)]
    expected = np.mean([reference_precision(truth, run)[0] for run in runs[:2]], axis=(0, 2))
    ax = detmap.compare(truth, {"two": runs[:2], "one": runs[2]}, resamples=20).plot_pr_curves()
    assert ax.lines[0].get_ydata() == pytest.approx(expected)
    assert captions(ax)[0] == f"two (mean of 2 runs)  {expected.mean():.3f}"


def test_a_saved_model_is_said_to_have_no_curve(comparison):
    models = {"old": comparison.results["base"].to_dict(), "new": SAMPLES / "model_b.json"}
    compared = detmap.compare(TRUTH, models)
    with pytest.warns(detmap.DetmapWarning, match="the plot lacks old"):
        assert len(compared.plot_pr_curves().lines) == 1


@pytest.mark.parametrize("plot", SHARED_PLOTS)
def test_models_share_the_axes_and_the_legend(plot, comparison):
    base, ours = (getattr(result, f"plot_{plot}") for result in comparison.results.values())
    ax = base(label="base")
    ours(ax, label="_$ours$")
    ours(ax, label="red", color="red")
    colors = {}
    for caption, handle in zip(captions(ax), ax.get_legend().legend_handles):
        color = handle.get_facecolor() if ax.containers else handle.get_color()
        colors.setdefault(caption.split()[0].rstrip(":"), set()).add(to_hex(color))
    colors.pop("perfect", None)
    assert colors == {"base": {"#0072b2"}, r"_\$ours\$": {"#e69f00"}, "red": {"#ff0000"}}
    assert len(pyplot.get_fignums()) == 1


def test_bars_stand_in_the_row_of_their_class(comparison):
    base, ours = comparison.results.values()
    ax = ours.plot_class_ap(base.plot_class_ap(label="base"), label="ours")
    rows = [label.get_text() for label in ax.get_yticklabels()]
    for result, bars, top in zip((base, ours), ax.containers, (-0.35, 0), strict=True):
        ap = {row["name"]: row["AP"] for row in result.per_class}
        assert [bar.get_width() for bar in bars] == pytest.approx([ap[name] for name in rows])
        assert [bar.get_y() for bar in bars] == pytest.approx(np.arange(len(rows)) + top)
    with pytest.raises(InputError, match="it holds other bars"):
        ours.plot_errors(ax)


def test_a_title_names_no_iou_that_only_some_lines_have(comparison):
    ax = comparison.plot_pr_curves(iou=0.5, label="loose")
    assert "IoU 0.5" in ax.get_title()
    comparison.plot_pr_curves(ax, iou=0.75, label="strict")
    assert "IoU" not in ax.get_title()


def test_two_comparisons_share_the_rows_of_the_changes(comparison):
    ax = comparison.plot_changes(comparison.plot_changes(label="val"), label="test", color="red")
    assert captions(ax) == [r"val: _\$ours\$", r"test: _\$ours\$"]
    assert [markers.get_ydata()[0] for markers in ax.lines[::2]] == pytest.approx([-0.15, 0.15])
    assert [intervals.get_segments()[0][0, 1] for intervals in ax.collections] == pytest.approx([-0.15, 0.15])
    assert ax.yaxis_inverted()


def test_a_confusion_matrix_has_its_own_axes(comparison):
    result = comparison.results["base"]
    ax = result.plot_confusion(label="base", color="red")
    assert ax.get_title() == "base: Confusion"
    assert to_hex(ax.images[0].cmap(1.0)) == "#ff0000"
    with pytest.raises(InputError, match="holds a matrix already"):
        result.plot_confusion(ax, label="again")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"color": "rde"}, "'rde' is not a colour"),
        ({"color": {"theirs": "red"}}, "no model is called 'theirs'"),
        ({"iou": 0.33}, "was not evaluated"),
        ({"classes": "unicorn"}, "unicorn"),
        ({"ax": "star"}, "not one matplotlib Axes"),
        ({"colour": "red"}, "has no option 'colour'"),
    ],
)
def test_a_refused_plot_leaves_no_empty_figure(options, message, comparison):
    with pytest.raises(InputError, match=message):
        comparison.plot_pr_curves(**options)
    assert not pyplot.get_fignums()


def test_saving_plots_does_not_touch_pyplot(tmp_path):
    code = """
import sys, detmap
folder, truth, *models = sys.argv[1:]
comparison = detmap.compare(truth, models, resamples=20, plots=folder + "/both")
comparison.results["model_a"].save_plots(folder + "/one")
assert "matplotlib.pyplot" not in sys.modules
"""
    python(code, tmp_path, TRUTH, *MODELS.values())
    assert sorted(path.name for path in (tmp_path / "both").iterdir()) == ["changes.png", "pr_curves.png"]


@pytest.fixture
def count_pictures(tmp_path, monkeypatch):
    """Start a Jupyter kernel, and give a function that runs a cell in it and counts the pictures under the cell."""
    optional("ipykernel")
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel chooses its own, as it does for users
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    manager = optional("jupyter_client").KernelManager(connection_file=str(tmp_path / "kernel.json"))
    manager.kernel_spec.argv[0] = sys.executable
    manager.start_kernel()
    client = manager.client()

    def run(cell):
        messages = []
        reply = client.execute_interactive(cell, output_hook=messages.append, timeout=120)
        assert reply["content"]["status"] == "ok", reply["content"]
        return sum("image/png" in message["content"].get("data", {}) for message in messages)

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_notebook_shows_each_plot_once(count_pictures):
    paths = [str(path) for path in MODELS.values()]
    setup = f"import detmap; both = detmap.compare({str(TRUTH)!r}, {paths}, resamples=20); a, b = both.results.values()"
    assert count_pictures(setup) == 0
    for plot in [*SHARED_PLOTS, "confusion"]:
        assert count_pictures(f"a.plot_{plot}()") == 1, plot
    assert count_pictures("both.plot_changes()\nboth.plot_pr_curves();") == 2
    assert count_pictures("ax = a.plot_pr_curves(label='a')\nb.plot_pr_curves(ax, label='b')") == 1
