"""Draw the plots that are made of lines."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from detmap._base.arrays import Floats, ratio
from detmap.analysis import Analysis
from detmap.engine.align.subsets import find_class
from detmap.metrics import Evaluation
from detmap.metrics.false_alarms import REFERENCE_RATES, log_average_miss_rate, recall_within
from detmap.reports.plots.common import (
    BLUE,
    COLORS,
    GREY,
    SKY_BLUE,
    add_legend,
    as_label,
    classes_by_ap,
    prepare_axes,
)
from detmap.reports.plots.fonts import add_fallbacks
from detmap.settings import parsing

DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))  # one for each colour
TOP = 1.02  # of a vertical axis, so that a line at 1 shows whole

# Curves are sampled this finely, so that their steps look smooth at any number of detections.
RECALLS = np.linspace(0, 1, 201)
N_SCORE_THRESHOLDS = 400
N_FP_RATES = 800
RATE_MARGIN = 1.5  # a factor, by which an axis of false positives per image reaches beyond what it must show

MAX_FAINT_LINES = 200  # more only blur the plot, and slow it down
MAX_MARKED_THRESHOLDS = 20  # more markers would run into each other
MIN_CLASSES_FOR_QUARTILES = 4


def pr_curves(
    analysis: Analysis,
    ax: Axes | None = None,
    *,
    classes: str | int | Iterable[str | int] | None = None,
    iou: float | None = None,
) -> Axes:
    """Draw precision against recall for some classes, and the mean of all.

    Args:
        analysis: the model to show.
        ax: the axes to draw on. By default, those of a new figure.
        classes: names or ids. By default the six with the most objects, over faint lines for the others.
        iou: one of the IoU thresholds that were scored. By default the operating one.
    """
    ax = prepare_axes(ax, height=5.8)
    evaluation = analysis.evaluation
    iou_index = evaluation.iou_index(iou)
    ap = evaluation.ap_table.ap[0, :, iou_index]
    present = classes_by_ap(evaluation)
    envelopes = {label: _envelope(evaluation, label, iou_index) for label in present}

    named = _classes_to_name(evaluation, classes)
    if classes is None and len(present) > len(named):
        _draw_faintly(ax, list(envelopes.values()))

    lines = []
    captions = []
    for position, label in enumerate(named):
        lines.append(_draw_distinctly(ax, RECALLS, envelopes[label], position=position))
        captions.append(f"{as_label(evaluation.class_names[label])}  {ap[label]:.3f}")
    if len(present) > 1:
        mean_envelope = np.mean(list(envelopes.values()), axis=0)
        lines.extend(ax.plot(RECALLS, mean_envelope, color="black", linewidth=2.5))
        captions.append(f"mean of {len(present):,} classes  {ap[present].mean():.3f}")

    ax.set(xlim=(0, 1), ylim=(0, TOP), xlabel="recall", ylabel="precision (envelope)")
    ax.set_title(f"Precision and recall at IoU {evaluation.protocol.iou[iou_index]:g}, with AP")
    add_legend(ax, lines, captions)
    add_fallbacks(ax)
    return ax


def _classes_to_name(evaluation: Evaluation, classes: str | int | Iterable[str | int] | None) -> list[int]:
    """List those of the wanted classes that have objects; by default the ones with the most, one for each colour."""
    present = classes_by_ap(evaluation)
    if classes is None:
        by_frequency = sorted(present, key=lambda label: -evaluation.object_counts[0, label])
        return by_frequency[: len(COLORS)]
    wanted = [find_class(evaluation.aligned.truth.classes, name, "classes") for name in parsing.items(classes)]
    return [label for label in wanted if label in present]


def _envelope(evaluation: Evaluation, label: int, iou_index: int) -> Floats:
    """Return a class's best precision at or beyond each of `RECALLS`."""
    precision, _ = evaluation.curve(label, iou_index).at(RECALLS)
    return precision


def _draw_faintly(ax: Axes, envelopes: Sequence[Floats]) -> None:
    """Draw an even sample of the curves in grey, fainter as there are more."""
    step = len(envelopes) // MAX_FAINT_LINES + 1
    opacity = min(0.35, 12 / min(len(envelopes), MAX_FAINT_LINES))
    for envelope in envelopes[::step]:
        ax.plot(RECALLS, envelope, color=GREY, linewidth=0.5, alpha=opacity)


def _draw_distinctly(ax: Axes, x: Floats, y: Floats, *, position: int) -> Artist:
    """Draw one of several lines. When the colours start over, each meets another dash."""
    repeat, color_index = divmod(position, len(COLORS))
    dash = DASHES[(color_index + repeat) % len(DASHES)]
    return ax.plot(x, y, color=COLORS[color_index], linestyle=dash)[0]


def score_curves(analysis: Analysis, ax: Axes | None = None, *, name: str | int | None = None) -> Axes:
    """Draw precision, recall and F1 against the score threshold, and mark the operating point.

    Args:
        analysis: the model to show.
        ax: the axes to draw on. By default, those of a new figure.
        name: a class's name or id. By default, all classes together.
    """
    ax = prepare_axes(ax)
    evaluation = analysis.evaluation
    label = None
    subject = "All classes"
    if name is not None:
        label = find_class(evaluation.aligned.truth.classes, name, "name")
        subject = as_label(evaluation.class_names[label])

    scores = evaluation.ranked.score
    score_thresholds = np.linspace(scores.min(initial=0), scores.max(initial=1), N_SCORE_THRESHOLDS)
    rates = evaluation.sweep(label, score_thresholds).rates

    captions = ["precision", "recall", "F1"]
    lines = []
    for position, rate in enumerate(captions):
        lines.append(_draw_distinctly(ax, score_thresholds, rates[rate], position=position))
    marked = evaluation.score_threshold
    if label is not None and evaluation.class_thresholds is not None:
        marked = float(evaluation.class_thresholds[label])
    if marked is not None and np.isfinite(marked):
        lines.append(ax.axvline(marked, color=GREY, linestyle=":"))
        captions.append(f"operating point, {marked:.3g}")

    ax.set(ylim=(0, TOP), xlabel="score threshold", title=f"{subject} at IoU {evaluation.operating_iou:g}")
    ax.margins(x=0)
    add_legend(ax, lines, captions)
    add_fallbacks(ax)
    return ax


def false_alarms(
    analysis: Analysis, ax: Axes | None = None, *, classes: str | int | Iterable[str | int] | None = None
) -> Axes:
    """Draw recall against false positives per image, for all classes together and for some alone.

    Args:
        analysis: the model to show.
        ax: the axes to draw on. By default, those of a new figure.
        classes: names or ids. By default the six with the most objects.
    """
    ax = prepare_axes(ax, height=5.8)
    evaluation = analysis.evaluation
    whole = evaluation.sweep()
    point = evaluation.operating_point
    marked_rate = point["FP_per_image"] or 0
    lowest = min(REFERENCE_RATES[0], marked_rate or np.inf) / RATE_MARGIN
    highest = max(whole.fp_per_image.max(initial=REFERENCE_RATES[-1]), marked_rate) * RATE_MARGIN
    rates = np.geomspace(lowest, highest, N_FP_RATES)

    lines: list[Artist] = []
    captions = []
    if classes is not None or len(evaluation.classes_with_objects) > 1:
        for position, label in enumerate(_classes_to_name(evaluation, classes)):
            sweep = evaluation.sweep(label)
            lines.append(_draw_distinctly(ax, rates, recall_within(sweep, rates), position=position))
            captions.append(f"{as_label(evaluation.class_names[label])}  {log_average_miss_rate(sweep):.3f}")
    if point["recall"] is not None:
        lines += ax.plot(rates, recall_within(whole, rates), color="black", linewidth=2.5)
        captions.append(f"all classes together  {log_average_miss_rate(whole):.3f}")
        # A logarithmic axis has no 0, so a point without false positives lies on its edge.
        place = (max(marked_rate, lowest), point["recall"])
        lines += ax.plot(*place, "o", color="black", markerfacecolor="white", clip_on=False)
        captions.append(f"operating point, {marked_rate:.3g} per image")

    ax.set(xscale="log", xlim=(lowest, highest), ylim=(0, TOP), xlabel="false positives per image", ylabel="recall")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_title(f"Recall and false alarms at IoU {evaluation.operating_iou:g}, with the log-average miss rate")
    add_legend(ax, lines, captions)
    add_fallbacks(ax)
    return ax


def map_by_iou(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """Draw mAP against the IoU threshold, in a band that holds the middle half of the classes."""
    ax = prepare_axes(ax)
    evaluation = analysis.evaluation
    iou_thresholds = evaluation.protocol.iou
    ap = evaluation.ap_table.ap[0, classes_by_ap(evaluation)]  # (classes, thresholds)
    mean_ap = ratio(ap.sum(axis=0), np.int64(len(ap)))

    marker = "o" if len(iou_thresholds) <= MAX_MARKED_THRESHOLDS else ""
    artists: list[Artist] = list(ax.plot(iou_thresholds, mean_ap, color=BLUE, marker=marker))
    captions = ["mAP"]
    if len(ap) >= MIN_CLASSES_FOR_QUARTILES and len(iou_thresholds) > 1:
        low, high = np.quantile(ap, [0.25, 0.75], axis=0)
        artists.append(ax.fill_between(iou_thresholds, low, high, color=SKY_BLUE, alpha=0.3, linewidth=0))
        captions.append("middle half of the classes")

    ax.set(ylim=(0, TOP), xlabel="IoU threshold", ylabel="AP", title="mAP against the IoU threshold")
    add_legend(ax, artists, captions)
    return ax


def reliability(analysis: Analysis, ax: Axes | None = None) -> Axes:
    """Draw the precision in each bin of scores against its mean score. A calibrated model lies on the diagonal."""
    ax = prepare_axes(ax)
    bins = [row for row in analysis.calibration["bins"] if row["count"]]
    points = np.array([(row["score"], row["precision"]) for row in bins], np.float64).reshape(-1, 2)
    lines = ax.plot(points[:, 0], points[:, 1], color=BLUE, marker="o", clip_on=False)
    lines += ax.plot([0, 1], [0, 1], color=GREY, linestyle="--")
    for row, (score, precision) in zip(bins, points):
        ax.annotate(
            f"{row['count']:,}",
            xy=(score, precision),
            xytext=(0, 7),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )

    calibration_error = analysis.calibration["ECE"]
    if calibration_error is None:
        title = "Reliability needs scores from 0 to 1"
    else:
        title = f"Reliability; expected calibration error {calibration_error:.3f}"
    top = 1.08  # leaves room for a count above a precision of 1
    ax.set(xlim=(0, 1), ylim=(0, top), xlabel="mean score in the bin", ylabel="precision", title=title)
    add_legend(ax, lines, ["this model (detections in the bin)", "perfect calibration"])
    return ax
