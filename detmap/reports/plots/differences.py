"""Draw how the models of a comparison differ from the baseline."""

import numpy as np
from matplotlib.axes import Axes

from detmap.metrics.schema import ComparisonResult
from detmap.reports import comparison
from detmap.reports.plots.common import COLORS, add_legend, as_label, prepare_axes
from detmap.reports.plots.fonts import add_fallbacks

MARKERS = "osD^vPX"  # one more than the colours, so that a pair of both comes back late
ROW_SHARE = 0.6  # the models of one metric spread over this much of its row


def changes(result: ComparisonResult, ax: Axes | None = None) -> Axes:
    """Draw each metric's difference from the baseline with its interval, for every other model."""
    ax = prepare_axes(ax, height=5.8)
    metrics = comparison.shown_metrics(result)
    rivals = comparison.rivals(result)
    rows = np.arange(len(metrics))

    markers = []
    for position, model in enumerate(rivals):
        differences = [model["change"][name] for name in metrics]
        # As a float, an undefined figure is NaN, which is not drawn.
        value = np.array([change["value"] for change in differences], np.float64)
        low = np.array([change["low"] for change in differences], np.float64)
        high = np.array([change["high"] for change in differences], np.float64)
        y = rows + ROW_SHARE * ((position + 0.5) / len(rivals) - 0.5)
        color = COLORS[position % len(COLORS)]
        ax.hlines(y, low, high, color=color)
        markers.extend(ax.plot(value, y, MARKERS[position % len(MARKERS)], color=color))

    ax.axvline(0, color="black", linewidth=1)
    ax.set_yticks(rows, metrics)
    ax.invert_yaxis()
    ax.set(xlabel="difference, with its 95% interval", title=f"Change from {as_label(result['baseline'])}")
    add_legend(ax, markers, [as_label(model["name"]) for model in rivals])
    add_fallbacks(ax)
    return ax
