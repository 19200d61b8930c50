"""Draw one image with its shapes, their labels and a legend, in the colours of the page."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.text import Annotation
from matplotlib.transforms import Bbox
from PIL import Image

from detmap._base.arrays import Floats
from detmap._base.records import Record
from detmap.reports.plots import fonts

# In pixels of the saved picture. At 72 dots for each inch, a point is a pixel too.
DOTS_PER_INCH = 72
LONG_SIDE = 1280
MIN_WIDTH = 960  # holds the title and the legend beside a tall image
BAR_HEIGHT = 40
LABEL_SIZE = 14
LABEL_PADDING = 2
BAR_TEXT_SIZE = 15
DOT_SIZE = 7

MOST_LABELS = 40  # more would bury the picture
SMALL_MARK_AREA = 10_000  # in pixels of the saved picture: about three labels
LABEL_DEPTH = 100  # above every layer
FILL_DEPTH = 0.5  # between the picture and every line
FILL_OPACITY = 0.15
BACKGROUND = "#14171b"
BLANK_FRAME = "#2a2f37"
INK = "#e8eaed"


class Style(Record, frozen=True, kw_only=True):
    """How the shapes of one outcome look. Dashes tell objects from detections, for any colour vision."""

    caption: str
    color: str
    width: float
    dashes: Literal["solid", "dashed", "dotted"]


class Mark(Record, frozen=True, kw_only=True):
    """One detection or object, in pixels of its image.

    Attributes:
        label: what to write beside it, if anything.
        outlines: (P, 2) for each closed line.
        is_filled: whether the lines enclose a mask.
        dots: (P, 2) its keypoints, if it has any.
    """

    label: str
    outlines: list[Floats]
    is_filled: bool = False
    dots: Floats | None = None


Layer = tuple[Style, list[Mark]]


def draw(picture: Image.Image | None, size: tuple[float, float], layers: Sequence[Layer], title: str) -> Figure:
    """Draw layers over a picture that fills a frame of `size`. The first layer lies on top, and is labelled first."""
    ax = _frame(size)
    figure = ax.figure
    assert isinstance(figure, Figure)  # and no part of a larger one
    width, height = size
    if picture is not None:
        ax.imshow(np.asarray(picture), extent=(0, width, height, 0), aspect="auto", interpolation="bilinear")
    for depth, (style, marks) in enumerate(reversed(layers), start=1):
        _draw_marks(ax, style, marks, depth=depth)
    ax.set(xlim=(0, width), ylim=(height, 0))

    labelled = [(style, mark) for style, marks in layers for mark in marks if mark.label and mark.outlines]
    labels = [(_add_label(ax, style, mark), mark) for style, mark in labelled[:MOST_LABELS]]
    _add_bars(figure, layers, title)
    fonts.add_fallbacks(figure)
    _arrange(ax, labels, kept_clear=_small_places(ax, layers))
    return figure


def _frame(size: tuple[float, float]) -> Axes:
    """Make a figure whose axes have an image's shape, with a bar above and below."""
    width, height = (max(side * LONG_SIDE / max(size), 1) for side in size)
    full_width = max(round(width), MIN_WIDTH)
    full_height = round(height) + 2 * BAR_HEIGHT
    inches = (full_width / DOTS_PER_INCH, full_height / DOTS_PER_INCH)
    figure = Figure(figsize=inches, dpi=DOTS_PER_INCH, facecolor=BACKGROUND)
    figure.set_layout_engine("none")  # whatever the user's settings say
    FigureCanvasAgg(figure)  # which measures the labels
    left = (full_width - width) / 2
    place = (left / full_width, BAR_HEIGHT / full_height, width / full_width, height / full_height)
    ax = figure.add_axes(place, facecolor=BLANK_FRAME, xticks=[], yticks=[])
    ax.spines[:].set_visible(False)
    return ax


def _draw_marks(ax: Axes, style: Style, marks: Sequence[Mark], *, depth: int) -> None:
    """Draw one layer's lines, fills and dots. A dark rim keeps a line visible on any picture."""
    # A mask is filled as one path, so that its holes stay open.
    fills = [Path.make_compound_path(*map(Path, mark.outlines)) for mark in marks if mark.is_filled and mark.outlines]
    ax.add_collection(
        PathCollection(fills, facecolors=style.color, alpha=FILL_OPACITY, linewidths=0, zorder=FILL_DEPTH)
    )
    lines = PolyCollection(
        [outline for mark in marks for outline in mark.outlines],
        facecolors="none",
        edgecolors=style.color,
        linewidths=style.width,
        linestyles=style.dashes,
        path_effects=[withStroke(linewidth=style.width + 2, foreground="black", alpha=0.5)],
        zorder=depth,
    )
    ax.add_collection(lines)
    dots = [mark.dots for mark in marks if mark.dots is not None]
    if dots:
        x, y = np.concatenate(dots).T
        marker = "o" if style.dashes == "solid" else "D"
        ax.scatter(x, y, s=DOT_SIZE**2, c=style.color, marker=marker, edgecolors="black", linewidths=0.8, zorder=depth)


def _add_label(ax: Axes, style: Style, mark: Mark) -> Annotation:
    """Write a mark's label, which `_arrange` then moves to its place."""
    plate = {"facecolor": style.color, "edgecolor": "none", "pad": LABEL_PADDING}
    return ax.annotate(
        mark.label,
        (0, 0),
        xycoords="figure pixels",
        fontsize=LABEL_SIZE,
        color="black",
        va="bottom",
        bbox=plate,
        zorder=LABEL_DEPTH,
        annotation_clip=False,
    )


def _small_places(ax: Axes, layers: Sequence[Layer]) -> list[Bbox]:
    """Find where the marks lie that a label would hide much of, in pixels of the figure."""
    places = []
    for _, marks in layers:
        for mark in marks:
            if mark.outlines:
                corners = ax.transData.transform(np.concatenate(mark.outlines))
                place = Bbox([corners.min(axis=0), corners.max(axis=0)])
                places.append(place.padded(-LABEL_PADDING))  # a label may touch it
    return [place for place in places if place.width * place.height < SMALL_MARK_AREA]


def _arrange(ax: Axes, labels: Sequence[tuple[Annotation, Mark]], kept_clear: Sequence[Bbox]) -> None:
    """Put each label at the first place by its mark that is clear and holds no other, or else leave it out."""
    frame = ax.get_window_extent()
    taken = list(kept_clear)
    for label, mark in labels:
        width, height = label.get_window_extent().padded(LABEL_PADDING).size
        corners = ax.transData.transform(np.concatenate(mark.outlines))  # from the figure's lower left
        corners = corners[corners[:, 0].argsort()]  # so that the left end of a level edge is found first
        top = corners[corners[:, 1].argmax()]
        bottom = corners[corners[:, 1].argmin()]
        down = np.array([0, -height])
        # Above the mark, inside its top, below it, and inside its bottom.
        starts = np.clip([top, top + down, bottom + down, bottom], frame.min, (frame.x1 - width, frame.y1 - height))
        places = (Bbox.from_bounds(x, y, width, height) for x, y in starts)
        free = next((place for place in places if not place.count_overlaps(taken)), None)
        if free is None:
            label.remove()
            continue
        label.set_position((free.x0 + LABEL_PADDING, free.y0 + LABEL_PADDING))
        taken.append(free)


def _add_bars(figure: Figure, layers: Sequence[Layer], title: str) -> None:
    """Write the title above the picture, and below it a legend that counts each layer's marks."""
    middle = BAR_HEIGHT / 2 / figure.bbox.height
    figure.text(0.5, 1 - middle, title, color=INK, fontsize=BAR_TEXT_SIZE, ha="center", va="center")
    handles = [
        Line2D([], [], color=style.color, lw=style.width, ls=style.dashes, label=f"{style.caption}: {len(marks):,}")
        for style, marks in layers
        if marks
    ]
    figure.legend(
        handles=handles,
        loc="center",
        bbox_to_anchor=(0.5, middle),
        ncols=len(handles),
        frameon=False,
        fontsize=BAR_TEXT_SIZE,
        labelcolor=INK,
        columnspacing=1.2,
    )
