"""Draw results on matplotlib axes, and save them as PNG files.

Plots need no display, and tell lines apart by dash as well as by colour. Each takes the axes to draw on, or else makes
a figure of its own, and returns the axes.
"""

import os

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from detmap._base.output import writing
from detmap.analysis import Analysis
from detmap.metrics.schema import ComparisonResult
from detmap.reports.plots.bars import class_ap, errors
from detmap.reports.plots.confusion_matrix import confusion
from detmap.reports.plots.curves import false_alarms, map_by_iou, pr_curves, reliability, score_curves
from detmap.reports.plots.differences import changes
from detmap.reports.plots.fonts import describe_missing, without_glyph_warnings

__all__ = [
    "changes",
    "class_ap",
    "confusion",
    "describe_missing",
    "errors",
    "false_alarms",
    "map_by_iou",
    "pr_curves",
    "reliability",
    "save_all",
    "save_changes",
    "score_curves",
]


def save_all(analysis: Analysis, folder: str | os.PathLike[str]) -> None:
    """Save every plot of one model. The files' names are fixed, so nothing in the data can steer them."""
    _save(confusion(analysis), folder, "confusion.png")
    if analysis.evaluation.protocol.no_scores:  # every other plot needs a ranking
        return
    _save(pr_curves(analysis), folder, "pr_curves.png")
    _save(score_curves(analysis), folder, "score_curves.png")
    _save(false_alarms(analysis), folder, "false_alarms.png")
    _save(class_ap(analysis), folder, "class_ap.png")
    _save(map_by_iou(analysis), folder, "map_by_iou.png")
    _save(errors(analysis), folder, "errors.png")
    _save(reliability(analysis), folder, "reliability.png")


def save_changes(result: ComparisonResult, folder: str | os.PathLike[str]) -> None:
    """Save the plot of a comparison."""
    _save(changes(result), folder, "changes.png")


def _save(ax: Axes, folder: str | os.PathLike[str], file_name: str) -> None:
    """Save the figure that a plot made for itself."""
    figure = ax.figure
    assert isinstance(figure, Figure)  # and no part of a larger one
    with writing(os.path.join(folder, file_name), "wb") as file, without_glyph_warnings():
        figure.savefig(file, format="png")
