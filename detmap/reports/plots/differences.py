"""Draw how the models of a comparison differ from the baseline."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.container import Container
from matplotlib.lines import Line2D

from detmap._base.arrays import Floats
from detmap.errors import InputError
from detmap.metrics.schema import ComparisonResult
from detmap.reports import comparison
from detmap.reports.plots.common import LONG_LEGEND_HEIGHT, add_legend, as_label, prepare_axes, set_title
from detmap.reports.plots.fonts import add_fallbacks
from detmap.reports.plots.style import PLAIN, Style

MARKERS = "osD^vPX"  # one more than the colours, so that a pair of both comes back late
ROW_SHARE = 0.6  # the models of one metric spread over this much of its row


class _Differences(Container):
    """One model's differences on the axes, kept so that a later comparison can share the rows."""

    markers: Line2D
    intervals: LineCollection
    low: Floats
    high: Floats


def changes(result: ComparisonResult, ax: Axes | None = None, *, style: Style = PLAIN) -> Axes:
    """Draw each metric's difference from the baseline with its interval, for every other model."""
    ax = prepare_axes(ax, height=LONG_LEGEND_HEIGHT)
    metrics = comparison.shown_metrics(result)
    rivals = comparison.rivals(result)
    rows = np.arange(len(metrics))

    models = [container for container in ax.containers if isinstance(container, _Differences)]
    if models and [label.get_text() for label in ax.get_yticklabels()] != metrics:
        raise InputError("ax: it holds the changes in other metrics. Draw on other axes.")

    markers = []
    for model in rivals:
        differences = [model["change"][name] for name in metrics]
        # As a float, an undefined figure is NaN, which is not drawn.
        value = np.array([change["value"] for change in differences], np.float64)
        color = style.color_on(ax)
        drawn = _Differences([], label="_nolegend_")
        drawn.low = np.array([change["low"] for change in differences], np.float64)
        drawn.high = np.array([change["high"] for change in differences], np.float64)
        drawn.intervals = ax.hlines(rows, drawn.low, drawn.high, color=color)
        (drawn.markers,) = ax.plot(value, rows, MARKERS[len(models) % len(MARKERS)], color=color)
        ax.add_container(drawn)
        models.append(drawn)
        markers.append(drawn.markers)

    for position, drawn in enumerate(models):
        y = rows + ROW_SHARE * ((position + 0.5) / len(models) - 0.5)
        drawn.markers.set_ydata(y)
        drawn.intervals.set_segments(list(np.column_stack([drawn.low, y, drawn.high, y]).reshape(-1, 2, 2)))

    ax.axvline(0, color="black", linewidth=1)
    ax.set_yticks(rows, metrics)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.set_xlabel("difference, with its 95% interval")
    set_title(ax, f"Change from {as_label(result['baseline'])}", general="Change from each baseline")
    add_legend(ax, markers, [style.caption(as_label(model["name"])) for model in rivals])
    add_fallbacks(ax)
    return ax
