"""Draw results on matplotlib axes, and save them as PNG files.

Plots need no display, and tell lines apart by dash as well as by colour. Each takes the axes to draw on, or else makes
a figure with pyplot, and returns the axes.
"""

import os
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detmap._base.output import writing
from detmap.analysis import Analysis
from detmap.metrics import Evaluation
from detmap.metrics.schema import ComparisonResult
from detmap.reports.plots.bars import class_ap, errors
from detmap.reports.plots.common import CLASS_BARS_HEIGHT, LONG_LEGEND_HEIGHT, MATRIX_HEIGHT, offscreen_axes
from detmap.reports.plots.confusion_matrix import confusion
from detmap.reports.plots.curves import false_alarms, map_by_iou, model_curves, pr_curves, reliability, score_curves
from detmap.reports.plots.differences import changes
from detmap.reports.plots.fonts import describe_missing, without_glyph_warnings
from detmap.reports.plots.style import Style

__all__ = [
    "Style",
    "changes",
    "class_ap",
    "confusion",
    "describe_missing",
    "errors",
    "false_alarms",
    "map_by_iou",
    "model_curves",
    "pr_curves",
    "reliability",
    "save_all",
    "save_comparison",
    "score_curves",
]


def save_all(analysis: Analysis, folder: str | os.PathLike[str]) -> None:
    """Save every plot of one model. The files' names are fixed, so nothing in the data can steer them."""
    _save(confusion(analysis, offscreen_axes(MATRIX_HEIGHT)), folder, "confusion.png")
    if analysis.evaluation.protocol.no_scores:  # every other plot needs a ranking
        return
    _save(pr_curves(analysis, offscreen_axes(LONG_LEGEND_HEIGHT)), folder, "pr_curves.png")
    _save(score_curves(analysis, offscreen_axes()), folder, "score_curves.png")
    _save(false_alarms(analysis, offscreen_axes(LONG_LEGEND_HEIGHT)), folder, "false_alarms.png")
    _save(class_ap(analysis, offscreen_axes(CLASS_BARS_HEIGHT)), folder, "class_ap.png")
    _save(map_by_iou(analysis, offscreen_axes()), folder, "map_by_iou.png")
    _save(errors(analysis, offscreen_axes()), folder, "errors.png")
    _save(reliability(analysis, offscreen_axes()), folder, "reliability.png")


def save_comparison(
    result: ComparisonResult, models: Mapping[str, Sequence[Evaluation]], folder: str | os.PathLike[str]
) -> None:
    """Save the plots of a comparison. `models` holds the runs of each model that has curves."""
    _save(changes(result, offscreen_axes(LONG_LEGEND_HEIGHT)), folder, "changes.png")
    if models:
        curves = [(Style(label=name), runs) for name, runs in models.items()]
        _save(model_curves(curves, offscreen_axes(LONG_LEGEND_HEIGHT)), folder, "pr_curves.png")


def _save(ax: Axes, folder: str | os.PathLike[str], file_name: str) -> None:
    """Save the figure of some axes."""
    figure = ax.figure
    assert isinstance(figure, Figure)  # and no part of a larger one
    with writing(os.path.join(folder, file_name), "wb") as file, without_glyph_warnings():
        figure.savefig(file, format="png")
