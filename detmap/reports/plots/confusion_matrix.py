"""Draw the confusion matrix."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Colormap, LinearSegmentedColormap, to_hex

from detmap._base.arrays import Floats, Ints
from detmap.analysis import Analysis
from detmap.analysis.confusion import Confusion
from detmap.errors import InputError
from detmap.reports.plots.common import MATRIX_HEIGHT, as_label, prepare_axes
from detmap.reports.plots.fonts import add_fallbacks
from detmap.reports.plots.style import PLAIN, Style

MAX_CLASSES = 20  # with more, the counts would not fit their cells
CROWDED_ROWS = 10  # from this many rows on, counts are set small, and in thousands
LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # how bright red, green and blue look, by ITU-R BT.601
DARK_LUMA = 0.52  # below this, a cell is too dark for black text


def confusion(analysis: Analysis, ax: Axes | None = None, *, style: Style = PLAIN) -> Axes:
    """Draw true classes against detected ones. Of many classes, only the most confused are shown."""
    ax = prepare_axes(ax, height=MATRIX_HEIGHT)
    if ax.images and style.is_given:
        raise InputError("ax: it holds a matrix already, which this one would hide. Give each model its own axes.")
    cells = analysis.confusion
    ranked = _most_confused_first(cells)
    background = len(cells.labels) - 1
    shown = [*sorted(ranked[:MAX_CLASSES]), background]

    counts = _submatrix(cells, shown)
    row_totals = np.bincount(cells.row, weights=cells.cell, minlength=len(cells.labels))
    shares = counts / np.maximum(row_totals[shown], 1)[:, None]
    colormap: Colormap = colormaps["Blues"]
    if style.color is not None:
        colormap = LinearSegmentedColormap.from_list("shades", ["white", to_hex(style.color)])
    depths = np.sqrt(shares)  # the root keeps rare mistakes visible
    ax.imshow(depths, cmap=colormap, vmin=0, vmax=1, aspect="auto")
    _write_counts(ax, counts, luma=np.asarray(colormap(depths))[..., :3] @ LUMA_WEIGHTS)

    names = [as_label(cells.labels[label]) for label in shown]
    ax.set_xticks(range(len(shown)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=8)
    ax.set_yticks(range(len(shown)), names, fontsize=8)
    ax.grid(False)
    title = "Confusion"
    if len(ranked) > MAX_CLASSES:
        title += f", the {MAX_CLASSES} most confused of {len(ranked):,} classes"
    ax.set(xlabel="detected as", ylabel="true class (shaded by share of its row)", title=style.caption(title))
    add_fallbacks(ax)
    return ax


def _most_confused_first(cells: Confusion) -> list[int]:
    """Rank the classes in use by how often they are mixed up with another, and then by how often they occur."""
    background = len(cells.labels) - 1
    between_classes = (cells.row != cells.column) & (cells.row != background) & (cells.column != background)
    mix_ups = _sum_by_class(cells, np.where(between_classes, cells.cell, 0))
    occurrences = _sum_by_class(cells, cells.cell)
    ranked = np.lexsort((-occurrences, -mix_ups)).tolist()
    return [label for label in ranked if occurrences[label] and label != background]


def _sum_by_class(cells: Confusion, values: Ints) -> Floats:
    """Add up one value for each cell, over each class's row and its column."""
    in_row = np.bincount(cells.row, weights=values, minlength=len(cells.labels))
    in_column = np.bincount(cells.column, weights=values, minlength=len(cells.labels))
    return np.asarray(in_row + in_column)


def _submatrix(cells: Confusion, shown: list[int]) -> Ints:
    """Return the counts among some classes, without building the whole matrix."""
    position = np.full(len(cells.labels), -1)
    position[shown] = np.arange(len(shown))
    rows = position[cells.row]
    columns = position[cells.column]
    inside = (rows >= 0) & (columns >= 0)
    counts = np.zeros((len(shown), len(shown)), np.int64)
    counts[rows[inside], columns[inside]] = cells.cell[inside]
    return counts


def _write_counts(ax: Axes, counts: Ints, luma: Floats) -> None:
    """Write each count that is not zero into its cell, in black or white by how bright the cell is."""
    crowded = len(counts) >= CROWDED_ROWS
    font_size = 7 if crowded else 10
    for row, column in np.argwhere(counts):
        count = counts[row, column]
        text = f"{count / 1000:.0f}k" if crowded and count >= 1000 else str(count)
        color = "white" if luma[row, column] < DARK_LUMA else "black"
        ax.text(column, row, text, ha="center", va="center", fontsize=font_size, color=color)
