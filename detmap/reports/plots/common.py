"""Give all plots the same axes, colours, labels, legend and order of classes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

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
DOTS_PER_INCH = 130

MAX_LABEL_LENGTH = 28  # two such labels fit side by side in a legend
_LABEL_END_LENGTH = 7  # names often differ only at their ends


def prepare_axes(ax: Axes | None, *, height: float = USUAL_HEIGHT) -> Axes:
    """Give the caller's axes, or those of a new figure, a light grid and an open frame."""
    if ax is None:
        ax = Figure(figsize=(WIDTH, height), dpi=DOTS_PER_INCH, layout="constrained").add_subplot()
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


def add_legend(ax: Axes, artists: Sequence[Artist], labels: Sequence[str]) -> None:
    """Put a legend under the axes."""
    # matplotlib skips a label that starts with an underscore, so the real labels are set afterwards.
    placeholders = ["label"] * len(artists)
    legend = ax.legend(artists, placeholders, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2, frameon=False)
    for text, label in zip(legend.get_texts(), labels):
        text.set_text(label)


def classes_by_ap(evaluation: Evaluation) -> list[int]:
    """List the classes that have objects, with the best AP first."""
    labels = evaluation.classes_with_objects
    ap = evaluation.ap_table.ap[0, labels].mean(axis=1)
    return [labels[position] for position in np.argsort(-ap, kind="stable")]
