"""Draw the plots that are made of lines."""

from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.typing import ColorType

from detmap._base.arrays import Floats, ratio
from detmap.analysis import Analysis
from detmap.engine.align.subsets import find_class
from detmap.metrics import Evaluation
from detmap.metrics.false_alarms import REFERENCE_RATES, log_average_miss_rate, recall_within
from detmap.metrics.mean_curve import mean_curve
from detmap.reports.plots.common import (
    COLORS,
    GREY,
    LONG_LEGEND_HEIGHT,
    add_legend,
    as_label,
    classes_by_ap,
    legend_entries,
    prepare_axes,
    set_title,
)
from detmap.reports.plots.fonts import add_fallbacks
from detmap.reports.plots.style import PLAIN, Style
from detmap.settings import parsing

# One for each colour.
DASHES: tuple[str | tuple[int, tuple[int, ...]], ...] = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
TOP = 1.02  # of a vertical axis, so that a line at 1 shows whole

# Curves are sampled this finely, so that their steps look smooth at any number of detections.
RECALLS = np.linspace(0, 1, 201)
N_SCORE_THRESHOLDS = 400
N_FP_RATES = 800
RATE_MARGIN = 1.5  # a factor, by which an axis of false positives per image reaches beyond what it must show

MAX_FAINT_LINES = 200  # more only blur the plot, and slow it down
MAX_MARKED_THRESHOLDS = 20  # more markers would run into each other
MIN_CLASSES_FOR_QUARTILES = 4
DIAGONAL = "perfect calibration"


def pr_curves(
    analysis: Analysis,
    ax: Axes | None = None,
    *,
    classes: str | int | Iterable[str | int] | None = None,
    iou: float | None = None,
    style: Style = PLAIN,
) -> Axes:
    """Draw precision against recall for some classes, and the mean of all.

    Args:
        analysis: the model to show.
        ax: the axes to draw on. By default, those of a new figure.
        classes: names or ids. By default the six with the most objects, over faint lines for the others.
        iou: one of the IoU thresholds that were scored. By default the operating one.
        style: the model's name and colour. With either, it is drawn as one of `model_curves`.
    """
    evaluation = analysis.evaluation
    if style.is_given:
        return model_curves([(style, [evaluation])], ax, classes=classes, iou=iou)
    iou_index = evaluation.iou_index(iou)
    ap = evaluation.ap_table.ap[0, :, iou_index]
    present = classes_by_ap(evaluation)
    envelopes = {label: _envelope(evaluation, label, iou_index) for label in present}

    named = _classes_to_name(evaluation, classes)
    ax = prepare_axes(ax, height=LONG_LEGEND_HEIGHT)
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
    _title_pr_curves(ax, evaluation.protocol.iou[iou_index])
    add_legend(ax, lines, captions)
    add_fallbacks(ax)
    return ax


def model_curves(
    models: Sequence[tuple[Style, Sequence[Evaluation]]],
    ax: Axes | None = None,
    *,
    classes: str | int | Iterable[str | int] | None = None,
    iou: float | None = None,
) -> Axes:
    """Draw precision against recall for some models, each in one colour, as their protocol samples it.

    Args:
        models: each model's style, and its runs, whose mean is drawn. All share their ground truth and protocol.
        ax: the axes to draw on. By default, those of a new figure.
        classes: names or ids, which get a line each. By default a model has one line, the mean of all classes.
        iou: one of the IoU thresholds that were scored. By default the operating one.
    """
    first = models[0][1][0]
    iou_index = first.iou_index(iou)
    subjects_by_model = [_subjects(runs[0], classes) for _, runs in models]
    ax = prepare_axes(ax, height=LONG_LEGEND_HEIGHT)
    # Without fixed recall points, a precision holds back to the recall before it.
    drawstyle = "default" if first.interpolation.points else "steps-pre"

    lines = []
    captions = []
    for (style, runs), subjects in zip(models, subjects_by_model):
        color = style.color_on(ax)
        for position, (subject, labels) in enumerate(subjects):
            curve = mean_curve(runs, labels, iou_index)
            # The dashes tell the classes apart, or the models if each has one line.
            dash = _dash(position if len(subjects) > 1 else len(ax.lines))
            lines += ax.plot(curve.recall, curve.precision, color=color, linestyle=dash, drawstyle=drawstyle)
            name = style.name(subject) if classes is None else style.caption(subject)
            if len(runs) > 1:
                name += f" (mean of {len(runs)} runs)"
            captions.append(f"{name}  {curve.ap:.3f}")

    ax.set(xlim=(0, 1), ylim=(0, TOP), xlabel="recall", ylabel="precision")
    _title_pr_curves(ax, first.protocol.iou[iou_index])
    add_legend(ax, lines, captions)
    add_fallbacks(ax)
    return ax


def _title_pr_curves(ax: Axes, iou_threshold: float) -> None:
    """Give a plot of precision against recall its title."""
    set_title(ax, f"Precision and recall at IoU {iou_threshold:g}, with AP", general="Precision and recall, with AP")


def _subjects(evaluation: Evaluation, classes: str | int | Iterable[str | int] | None) -> list[tuple[str, list[int]]]:
    """List the lines of one model, each as its name and the classes that it averages."""
    if classes is not None:
        return [(as_label(evaluation.class_names[label]), [label]) for label in _classes_to_name(evaluation, classes)]
    present = evaluation.classes_with_objects
    return [("mean of the classes", present)] if present else []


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


def _dash(position: int) -> str | tuple[int, tuple[int, ...]]:
    """Return the dash of one of several lines. When the colours start over, each meets another dash."""
    repeat, color_index = divmod(position, len(COLORS))
    return DASHES[(color_index + repeat) % len(DASHES)]


def _draw_distinctly(ax: Axes, x: Floats, y: Floats, *, position: int, color: ColorType | None = None) -> Artist:
    """Draw one of several lines, with its own dash, and its own colour unless one is given."""
    if color is None:
        color = COLORS[position % len(COLORS)]
    return ax.plot(x, y, color=color, linestyle=_dash(position))[0]


def score_curves(
    analysis: Analysis, ax: Axes | None = None, *, name: str | int | None = None, style: Style = PLAIN
) -> Axes:
    """Draw precision, recall and F1 against the score threshold, and mark the operating point.

    Args:
        analysis: the model to show.
        ax: the axes to draw on. By default, those of a new figure.
        name: a class's name or id. By default, all classes together.
        style: the model's name and colour. With either, all its lines have one colour.
    """
    evaluation = analysis.evaluation
    label = None
    subject = "All classes"
    if name is not None:
        label = find_class(evaluation.aligned.truth.classes, name, "name")
        subject = as_label(evaluation.class_names[label])

    scores = evaluation.ranked.score
    score_thresholds = np.linspace(scores.min(initial=0), scores.max(initial=1), N_SCORE_THRESHOLDS)
    rates = evaluation.sweep(label, score_thresholds).rates

    ax = prepare_axes(ax)
    color = style.color_on(ax) if style.is_given else None
    captions = ["precision", "recall", "F1"]
    lines = []
    for position, rate in enumerate(captions):
        lines.append(_draw_distinctly(ax, score_thresholds, rates[rate], position=position, color=color))
    marked = evaluation.score_threshold
    if label is not None and evaluation.class_thresholds is not None:
        marked = float(evaluation.class_thresholds[label])
    if marked is not None and np.isfinite(marked):
        lines.append(ax.axvline(marked, color=GREY if color is None else color, linestyle=":"))
        captions.append(f"operating point, {marked:.3g}")

    ax.set(ylim=(0, TOP), xlabel="score threshold")
    set_title(ax, f"{subject} at IoU {evaluation.operating_iou:g}", general="Precision, recall and F1")
    ax.margins(x=0)
    add_legend(ax, lines, [style.caption(caption) for caption in captions])
    add_fallbacks(ax)
    return ax


def false_alarms(
    analysis: Analysis,
    ax: Axes | None = None,
    *,
    classes: str | int | Iterable[str | int] | None = None,
    style: Style = PLAIN,
) -> Axes:
    """Draw recall against false positives per image, for all classes together and for some alone.

    Args:
        analysis: the model to show.
        ax: the axes to draw on. By default, those of a new figure.
        classes: names or ids. By default the six with the most objects.
        style: the model's name and colour. With either, all its lines have one colour, and by default no class has one.
    """
    evaluation = analysis.evaluation
    named = []
    if classes is not None or (len(evaluation.classes_with_objects) > 1 and not style.is_given):
        named = _classes_to_name(evaluation, classes)
    ax = prepare_axes(ax, height=LONG_LEGEND_HEIGHT)
    color = style.color_on(ax) if style.is_given else None
    main_color = "black" if color is None else color

    whole = evaluation.sweep()
    point = evaluation.operating_point
    marked_rate = point["FP_per_image"] or 0
    lowest = min(REFERENCE_RATES[0], marked_rate or np.inf) / RATE_MARGIN
    highest = max(whole.fp_per_image.max(initial=REFERENCE_RATES[-1]), marked_rate) * RATE_MARGIN
    rates = np.geomspace(lowest, highest, N_FP_RATES)
    limits = (lowest, highest)
    if ax.get_xscale() == "log" and ax.lines:  # an earlier model stays in view
        limits = (min(lowest, ax.get_xlim()[0]), max(highest, ax.get_xlim()[1]))

    lines: list[Artist] = []
    captions = []
    first_dash = 1 if style.is_given else 0  # in one colour, the solid line is that of all classes
    for position, label in enumerate(named, first_dash):
        sweep = evaluation.sweep(label)
        lines.append(_draw_distinctly(ax, rates, recall_within(sweep, rates), position=position, color=color))
        captions.append(f"{as_label(evaluation.class_names[label])}  {log_average_miss_rate(sweep):.3f}")
    if point["recall"] is not None:
        lines += ax.plot(rates, recall_within(whole, rates), color=main_color, linewidth=2.5)
        captions.append(f"all classes together  {log_average_miss_rate(whole):.3f}")
        # A logarithmic axis has no 0, so a point without false positives lies on its edge.
        place = (max(marked_rate, lowest), point["recall"])
        lines += ax.plot(*place, "o", color=main_color, markerfacecolor="white", clip_on=False)
        captions.append(f"operating point, {marked_rate:.3g} per image")

    ax.set(xscale="log", xlim=limits, ylim=(0, TOP), xlabel="false positives per image", ylabel="recall")
    ax.xaxis.set_major_formatter("{x:g}")
    title = f"Recall and false alarms at IoU {evaluation.operating_iou:g}, with the log-average miss rate"
    set_title(ax, title, general="Recall and false alarms, with the log-average miss rate")
    add_legend(ax, lines, [style.caption(caption) for caption in captions])
    add_fallbacks(ax)
    return ax


def map_by_iou(analysis: Analysis, ax: Axes | None = None, *, style: Style = PLAIN) -> Axes:
    """Draw mAP against the IoU threshold, in a band that holds the middle half of the classes.

    A model with a name or a colour has no band, which would hide the others.
    """
    ax = prepare_axes(ax)
    evaluation = analysis.evaluation
    iou_thresholds = evaluation.protocol.iou
    ap = evaluation.ap_table.ap[0, classes_by_ap(evaluation)]  # (classes, thresholds)
    mean_ap = ratio(ap.sum(axis=0), np.int64(len(ap)))

    color = style.color_on(ax)
    marker = "o" if len(iou_thresholds) <= MAX_MARKED_THRESHOLDS else ""
    artists: list[Artist] = list(ax.plot(iou_thresholds, mean_ap, color=color, marker=marker))
    captions = [style.name("mAP")]
    if len(ap) >= MIN_CLASSES_FOR_QUARTILES and len(iou_thresholds) > 1 and not style.is_given:
        low, high = np.quantile(ap, [0.25, 0.75], axis=0)
        artists.append(ax.fill_between(iou_thresholds, low, high, color=color, alpha=0.15, linewidth=0))
        captions.append("middle half of the classes")

    ax.set(ylim=(0, TOP), xlabel="IoU threshold", ylabel="AP", title="mAP against the IoU threshold")
    add_legend(ax, artists, captions)
    add_fallbacks(ax)
    return ax


def reliability(analysis: Analysis, ax: Axes | None = None, *, style: Style = PLAIN) -> Axes:
    """Draw the precision in each bin of scores against its mean score. A calibrated model lies on the diagonal."""
    ax = prepare_axes(ax)
    bins = [row for row in analysis.calibration["bins"] if row["count"]]
    points = np.array([(row["score"], row["precision"]) for row in bins], np.float64).reshape(-1, 2)
    is_first = all(entry.get_label() != DIAGONAL for entry in legend_entries(ax))
    if is_first:
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", label=DIAGONAL)
    lines = ax.plot(points[:, 0], points[:, 1], color=style.color_on(ax), marker="o", clip_on=False)

    calibration_error = analysis.calibration["ECE"]
    caption = style.name("this model")
    if calibration_error is None:
        title = "Reliability needs scores from 0 to 1"
    elif style.is_given or not is_first:  # the counts of several models would run into each other
        title = "Reliability, with the expected calibration error"
        caption += f"  {calibration_error:.3f}"
    else:
        title = f"Reliability; expected calibration error {calibration_error:.3f}"
        caption += " (detections in the bin)"
        for row, (score, precision) in zip(bins, points):
            count = f"{row['count']:,}"
            ax.annotate(count, (score, precision), xytext=(0, 7), textcoords="offset points", ha="center", fontsize=8)

    top = 1.08  # leaves room for a count above a precision of 1
    ax.set(xlim=(0, 1), ylim=(0, top), xlabel="mean score in the bin", ylabel="precision", title=title)
    add_legend(ax, lines, [caption])
    add_fallbacks(ax)
    return ax
