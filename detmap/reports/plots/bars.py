"""Draw the plots that are made of bars."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from detmap._base.records import Record
from detmap.analysis import Analysis
from detmap.metrics import Evaluation
from detmap.reports.plots.common import BLUE, RED, as_label, classes_by_ap, prepare_axes
from detmap.reports.plots.fonts import add_fallbacks

MAX_BARS = 30  # as many labels as stay legible
MIN_ROWS = 4  # fewer bars get empty rows around them, so that one bar is not a wall
MIN_GAIN_SHOWN = 0.01  # the axis of gains reaches this far at least, so that a tiny gain looks tiny


class _Bar(Record, frozen=True, kw_only=True):
    """A horizontal bar, with a label at its start and a note at its end."""

    label: str
    length: float
    note: str


def class_ap(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """Draw each class's AP beside a line at mAP. Of many classes, only the best and the worst are shown."""
    ax = prepare_axes(ax, height=6.4)
    evaluation = analysis.evaluation
    bars = [_class_bar(evaluation, label) for label in classes_by_ap(evaluation)]
    if len(bars) > MAX_BARS:
        half = MAX_BARS // 2
        gap = _Bar(label=f"({len(bars) - MAX_BARS:,} more)", length=0, note="")
        bars = [*bars[:half], gap, *bars[-half:]]
    _draw_bars(ax, bars, limit=1.2)

    mean_ap = evaluation.metrics["mAP"] or 0
    ax.axvline(mean_ap, color=RED, linestyle="--", linewidth=1, zorder=0.7)  # over the grid, under the bars
    ax.set(xticks=np.linspace(0, 1, 6), xlabel="AP (objects)", title=f"AP by class; the line is mAP, {mean_ap:.3f}")
    add_fallbacks(ax)
    return ax


def _class_bar(evaluation: Evaluation, label: int) -> _Bar:
    """Make the bar of one class."""
    ap = evaluation.ap_table.ap[0, label].mean()
    n_objects = evaluation.object_counts[0, label]
    return _Bar(label=as_label(evaluation.class_names[label]), length=ap, note=f"{ap:.3f} ({n_objects:,})")


def errors(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """Draw the mAP that fixing each kind of error would gain, with the largest gain first."""
    ax = prepare_axes(ax)
    bars = []
    for kind, error in analysis.errors.items():
        gain = error["dAP"] or 0
        bars.append(_Bar(label=kind, length=gain, note=f"{gain:+.3f} ({error['count']:,})"))
    bars.sort(key=lambda bar: -bar.length)
    _draw_bars(ax, bars, limit=max(bars[0].length, MIN_GAIN_SHOWN) * 1.3)
    ax.set_xlabel(f"gain in mAP at IoU {analysis.evaluation.operating_iou:g} (count)")
    ax.set_title("What fixing each kind of error would gain")
    return ax


def _draw_bars(ax: Axes, bars: Sequence[_Bar], *, limit: float) -> None:
    """Draw bars from the top down. The axis ends at `limit`, which must leave room for the notes."""
    rows = range(len(bars))
    drawn = ax.barh(rows, [bar.length for bar in bars], height=0.7, color=BLUE)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    ax.bar_label(drawn, [bar.note for bar in bars], padding=3, fontsize=8, bbox=backing)
    ax.set_yticks(rows, [bar.label for bar in bars], fontsize=9)
    spare_rows = max(0, MIN_ROWS - len(bars)) / 2
    ax.set(xlim=(0, limit), ylim=(len(bars) - 0.4 + spare_rows, -0.6 - spare_rows))
    ax.grid(False, axis="y")
