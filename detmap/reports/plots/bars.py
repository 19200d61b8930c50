"""Draw the plots that are made of bars. Models that share the axes share its rows, in the order of the first."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.text import Annotation
from matplotlib.typing import ColorType

from detmap._base.records import Record
from detmap.analysis import Analysis
from detmap.errors import InputError
from detmap.metrics import Evaluation
from detmap.reports.plots.common import CLASS_BARS_HEIGHT, RED, add_legend, as_label, classes_by_ap, prepare_axes
from detmap.reports.plots.fonts import add_fallbacks
from detmap.reports.plots.style import PLAIN, Style

MAX_BARS = 30  # as many labels as stay legible
MAX_NOTES = 40  # the notes of more bars would run into each other
MIN_ROWS = 4  # fewer bars get empty rows around them, so that one bar is not a wall
MIN_GAIN_SHOWN = 0.01  # the axis of gains reaches this far at least, so that a tiny gain looks tiny
ROW_SHARE = 0.7  # the bars of a row fill this much of it


class _Bar(Record, frozen=True, kw_only=True):
    """A horizontal bar, with a note at its end."""

    length: float
    note: str


_GAP = _Bar(length=0, note="")  # stands for the rows that are left out


class _ModelBars(BarContainer):
    """One model's bars on the axes, with what the next model needs to join them.

    Attributes:
        names: those of all the model's bars, shown or not.
        rows: the name of each row, from the top down.
        notes: the text at the end of each bar.
    """

    names: set[str]
    rows: list[str]
    notes: list[Annotation]


def class_ap(analysis: Analysis, ax: Axes | None = None, *, style: Style = PLAIN) -> Axes:
    """Draw each class's AP beside a line at mAP. Of many classes, only the best and the worst are shown."""
    ax = prepare_axes(ax, height=CLASS_BARS_HEIGHT)
    evaluation = analysis.evaluation
    bars = {evaluation.class_names[label]: _class_bar(evaluation, label) for label in classes_by_ap(evaluation)}
    is_alone = not style.is_given and not _models_on(ax)
    color = style.color_on(ax)
    drawn = _draw_bars(ax, bars, color)

    mean_ap = evaluation.metrics["mAP"] or 0
    line_color = RED if is_alone else color
    ax.axvline(mean_ap, color=line_color, linestyle="--", linewidth=1, zorder=0.7)  # over the grid, under the bars
    ax.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 6), xlabel="AP (objects)")
    if is_alone:
        ax.set_title(f"AP by class; the line is mAP, {mean_ap:.3f}")
    else:
        ax.set_title("AP by class, with a line at mAP")
        add_legend(ax, [drawn], [f"{style.name('mAP')}  {mean_ap:.3f}"])
    add_fallbacks(ax)
    return ax


def _class_bar(evaluation: Evaluation, label: int) -> _Bar:
    """Make the bar of one class."""
    ap = evaluation.ap_table.ap[0, label].mean()
    n_objects = evaluation.object_counts[0, label]
    return _Bar(length=ap, note=f"{ap:.3f} ({n_objects:,})")


def errors(analysis: Analysis, ax: Axes | None = None, *, style: Style = PLAIN) -> Axes:
    """Draw the mAP that fixing each kind of error would gain, with the largest gain first."""
    ax = prepare_axes(ax)
    bars: dict[str, _Bar] = {}
    for kind, error in analysis.errors.items():
        gain = error["dAP"] or 0
        bars[kind] = _Bar(length=gain, note=f"{gain:+.3f} ({error['count']:,})")
    longest_first = dict(sorted(bars.items(), key=lambda item: -item[1].length))
    drawn = _draw_bars(ax, longest_first, style.color_on(ax))

    longest = max(patch.get_width() for model in _models_on(ax) for patch in model.patches)
    ax.set_xlim(0, max(longest, MIN_GAIN_SHOWN) * 1.3)  # with room for the notes
    ax.set_xlabel(f"gain in mAP at IoU {analysis.evaluation.operating_iou:g} (count)")
    ax.set_title("What fixing each kind of error would gain")
    if style.label is not None:
        add_legend(ax, [drawn], [style.name("")])
        add_fallbacks(ax)
    return ax


def _models_on(ax: Axes) -> list[_ModelBars]:
    """List the bars of each model on the axes."""
    return [container for container in ax.containers if isinstance(container, _ModelBars)]


def _choose_rows(ax: Axes, names: list[str]) -> list[str]:
    """Name the rows: those of the model that came first, or else both ends of a long list."""
    if earlier := _models_on(ax):
        if unshared := earlier[0].names.symmetric_difference(names):
            raise InputError(
                f"ax: it holds other bars, and only one of the two plots has {min(unshared)!r}. Draw on other axes."
            )
        return earlier[0].rows
    if len(names) <= MAX_BARS:
        return names
    half = MAX_BARS // 2
    return [*names[:half], f"({len(names) - MAX_BARS:,} more)", *names[-half:]]


def _draw_bars(ax: Axes, bars: Mapping[str, _Bar], color: ColorType) -> _ModelBars:
    """Draw one model's bars from the top down, beside any that the axes have."""
    rows = _choose_rows(ax, list(bars))
    shown = [bars.get(name, _GAP) for name in rows]
    plain = ax.barh(range(len(rows)), [bar.length for bar in shown], color=color)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0}

    drawn = _ModelBars(plain.patches, datavalues=plain.datavalues, orientation="horizontal")
    drawn.names = set(bars)
    drawn.rows = rows
    drawn.notes = ax.bar_label(plain, [bar.note for bar in shown], padding=3, fontsize=8, bbox=backing)
    ax.containers[-1] = drawn
    _share_rows(_models_on(ax))

    ax.set_yticks(range(len(rows)), [as_label(name) for name in rows], fontsize=9)
    spare_rows = max(0, MIN_ROWS - len(rows)) / 2
    ax.set_ylim(len(rows) - 0.4 + spare_rows, -0.6 - spare_rows)
    ax.grid(False, axis="y")
    return drawn


def _share_rows(models: list[_ModelBars]) -> None:
    """Divide each row evenly among the models."""
    height = ROW_SHARE / len(models)
    has_room = len(models) * len(models[0].rows) <= MAX_NOTES
    for position, model in enumerate(models):
        for row, (patch, note) in enumerate(zip(model.patches, model.notes)):
            top = row - ROW_SHARE / 2 + position * height
            patch.set(y=top, height=height)
            note.xy = (patch.get_width(), top + height / 2)
            note.set_visible(has_room)
