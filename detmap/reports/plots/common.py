"""Give all plots the same axes, colours, labels, legend and order of classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container
from matplotlib.figure import Figure

from detmap.errors import InputError
from detmap.metrics import Evaluation
from detmap.reports.layout import visible

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PURPLE = "#CC79A7"
SKY_BLUE = "#56B4E9"
COLORS = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY_BLUE)
GREY = "#8a8f98"
GRID_GREY = "#e6e8eb"

# A figure's size in inches. A plot with a long legend or many rows asks for more height.
WIDTH = 7.5
USUAL_HEIGHT = 4.8
LONG_LEGEND_HEIGHT = 5.8
CLASS_BARS_HEIGHT = 6.4
MATRIX_HEIGHT = 6.8
DOTS_PER_INCH = 130

MAX_LABEL_LENGTH = 28  # two such labels fit side by side in a legend
_LABEL_END_LENGTH = 7  # names often differ only at their ends
_MAX_HALF_WIDTH_CAPTION = 40  # with a longer one, a legend has one column
_UNLABELLED = ("_child", "_container", "_nolegend_")  # how matplotlib's own labels for artists start


def offscreen_axes(height: float = USUAL_HEIGHT) -> Axes:
    """Make the axes of a figure that is only to be saved. It needs neither pyplot nor a display."""
    return Figure(figsize=(WIDTH, height), dpi=DOTS_PER_INCH, layout="constrained").add_subplot()


def prepare_axes(ax: Axes | None, *, height: float = USUAL_HEIGHT) -> Axes:
    """Give the caller's axes, or those of a new figure, a light grid and an open frame.

    A new figure is pyplot's, since notebooks and ``pyplot.show`` show no others.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(WIDTH, height), dpi=DOTS_PER_INCH, layout="constrained").add_subplot()
    elif not isinstance(ax, Axes):
        raise InputError(f"ax: a {type(ax).__name__} is not one matplotlib Axes. Give other options by keyword.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(color=GRID_GREY)
    return ax


def as_label(name: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Make a user's name a label: short, and with no dollar sign that would start a formula."""
    label = visible(name)
    if len(label) > max_length:
        end = "..." + label[-_LABEL_END_LENGTH:]
        label = label[: max_length - len(end)] + end
    return label.replace("$", r"\$")


def set_title(ax: Axes, title: str, *, general: str) -> None:
    """Set the title, or a `general` one if what the axes held before had another, such as one with another IoU."""
    ax.set_title(title if ax.get_title() in ("", title) else general)


def legend_entries(ax: Axes) -> list[Artist | Container]:
    """List all that has a label on the axes, whoever drew it."""
    drawn: list[Artist | Container] = [*ax.containers, *ax.lines, *ax.collections, *ax.patches]
    return [artist for artist in drawn if not str(artist.get_label() or "_nolegend_").startswith(_UNLABELLED)]


def add_legend(ax: Axes, artists: Sequence[Artist | Container], labels: Sequence[str]) -> None:
    """Label some artists, and put a legend under the axes that also keeps what was drawn before."""
    for artist, label in zip(artists, labels):
        artist.set_label(label)
    entries = legend_entries(ax)
    captions = [str(entry.get_label()) for entry in entries]
    n_columns = 2 if max(map(len, captions), default=0) <= _MAX_HALF_WIDTH_CAPTION else 1
    # matplotlib skips a label that starts with an underscore, so the real labels are set afterwards.
    placeholders = ["label"] * len(entries)
    legend = ax.legend(
        entries, placeholders, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=n_columns, frameon=False
    )
    for text, caption in zip(legend.get_texts(), captions):
        text.set_text(caption)


def classes_by_ap(evaluation: Evaluation) -> list[int]:
    """List the classes that have objects, with the best AP first."""
    labels = evaluation.classes_with_objects
    ap = evaluation.ap_table.ap[0, labels].mean(axis=1)
    return [labels[position] for position in np.argsort(-ap, kind="stable")]
