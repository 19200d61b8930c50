"""Make the sentences, cells and sections that several kinds of report share."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence

from detmap._base.limits import ANY_AREA
from detmap.errors import count
from detmap.metrics.counts import tally
from detmap.metrics.documents import by_name
from detmap.metrics.schema import GateRow, Input, ProtocolRules, Summary, TruthCounts
from detmap.metrics.summary import metrics_of_result
from detmap.reports.layout import Block, Heading, figure
from detmap.settings.signature import iou_span

# The figures of the operating point, as keys of a result and as titles of columns.
OUTCOME_COLUMNS = ("TP", "FP", "FN")
RATE_COLUMNS = ("precision", "recall", "F1")
TALLY_COLUMNS = OUTCOME_COLUMNS + RATE_COLUMNS

MAX_HEADLINE_THRESHOLDS = 3  # as many as fit on a line beside mAP
MAX_FAILURES_FIRST = 5  # more would push the scores off the screen
MAX_UNLABELLED_NAMED = 3  # of the classes that the labels lack
_QUOTED_METRICS = ("mAP50", "mAP75")

# The names of a CSV file's columns, and its rows.
CsvTable = tuple[list[str], list[list[object]]]


def figure_cells(row: Mapping[str, object], keys: Iterable[str]) -> list[str]:
    """Format some of the figures in a row of a result."""
    figures = by_name(row)
    return [figure(figures[key]) for key in keys]


def headline_metrics(protocol: ProtocolRules, names: Container[str]) -> list[str]:
    """Name mAP and, where it averages several IoU thresholds, the mAP at those that people quote.

    `names` holds the names of the result's metrics.
    """
    by_iou = [metric.name for metric in metrics_of_result(protocol, names) if metric.group == "iou"]
    if len(by_iou) == 1:
        return ["mAP"]
    if len(by_iou) <= MAX_HEADLINE_THRESHOLDS:
        return ["mAP", *by_iou]
    quoted = [name for name in _QUOTED_METRICS if name in by_iou]
    if quoted:
        return ["mAP", *quoted]
    return ["mAP", by_iou[0]]


def overlap_name(protocol: ProtocolRules) -> str:
    """Name the measure of overlap."""
    return "OKS" if protocol["iou_type"] == "keypoints" else "IoU"


def describe_iou(protocol: ProtocolRules) -> str:
    """Say which thresholds mAP is over, as in ``at IoU 0.5``, ``over IoU 0.50:0.95`` or ``over IoU 0.3,0.5``."""
    thresholds = protocol["iou"]
    overlap = overlap_name(protocol)
    if len(thresholds) == 1:
        return f"at {overlap} {thresholds[0]:g}"
    # People quote a span with two decimals.
    parts = [f"{part}0" if re.fullmatch(r"0\.\d", part) else part for part in iou_span(tuple(thresholds)).split(":")]
    return f"over {overlap} {':'.join(parts)}"


def describe_data(counts: TruthCounts, n_detections: int | None = None) -> str:
    """Return a line such as ``48 images, 252 objects (3 ignored), 5 classes, 368 detections``."""
    objects = count(counts["objects"], "object")
    if counts["ignored"]:
        objects += f" ({counts['ignored']:,} ignored)"
    facts = [count(counts["images"], "image"), objects, count(counts["classes"], "class")]
    if n_detections is not None:
        facts.append(count(n_detections, "detection"))
    return ", ".join(facts)


def narrowing_lines(protocol: ProtocolRules) -> Iterator[str]:
    """Say which objects are ignored on request, if any are. That changes every figure."""
    reasons = []
    if protocol.get("only_area"):
        low, high = protocol["only_area"]
        if low > 0:
            reasons.append(f"under {low:,.12g} square pixels")
        if high < ANY_AREA:
            reasons.append(f"over {high:,.12g} square pixels")
    if protocol.get("only_region"):
        reasons.append("outside the region")
    reasons += [f"with {condition}" for condition in protocol.get("ignore", [])]
    if reasons:
        yield f"Ignored in every figure: objects {' or '.join(reasons)}"


def describe_reading(read: Input) -> str:
    """Say how a side was read, as in ``yolo, cxcywh-normalized, split val, names from data.yaml``."""
    facts = [read["format"]]
    if read["boxes"]:
        facts.append(read["boxes"])
    if read["split"]:
        facts.append(f"split {read['split']}")
    classes = _describe_names(read["names"])
    if read["class_ids"]:
        classes += f" ({read['class_ids']})"
    facts.append(classes)
    return ", ".join(facts)


def _describe_names(names: str | None) -> str:
    """Say where the names of a side's classes came from."""
    if names is None:
        return "class ids"
    if names == "own":
        return "its own names"
    if names.startswith("/dev/"):  # the last part of a pipe's path is a bare number
        return f"names from {names}"
    return f"names from {os.path.basename(names)}"


def unlabelled_class_blocks(result: Summary) -> Iterator[Block]:
    """Fold the classes that are reported but have no objects into a sentence on what they cost in precision."""
    classes = [row for row in result["per_class"] if row["FP"] and not row["objects"]]
    if not classes:
        return
    classes.sort(key=lambda row: -row["FP"])
    names = ", ".join(f"{row['name']} {row['FP']:,}" for row in classes[:MAX_UNLABELLED_NAMED])
    if len(classes) > MAX_UNLABELLED_NAMED:
        names += ", ..."
    n_fp = sum(row["FP"] for row in classes)
    lack = "that the labels lack or ignore" if result["counts"]["ignored"] else "that the labels lack"
    sentence = f"Not listed: {count(len(classes), 'class')} {lack}, with {n_fp:,} FP ({names})."

    point = result["operating_point"]
    without = tally(tp=point["TP"], fp=point["FP"] - n_fp, fn=point["FN"])["precision"]
    if without:
        sentence += f" That lowers precision from {figure(without)} to {figure(point['precision'])}"
        sentence += "." if result["protocol"]["no_scores"] else ", and not mAP."
    yield sentence


def failure_blocks(messages: Sequence[str]) -> Iterator[Block]:
    """Open a report with the messages of the gates that failed, if any did."""
    if not messages:
        return
    first, *others = [f"FAILED: {message}" for message in messages[:MAX_FAILURES_FIRST]]
    yield Heading(text=first)
    yield from others
    if len(messages) > MAX_FAILURES_FIRST:
        yield f"In all, {len(messages):,} gates failed. They are listed under Gates."


def gate_blocks(gates: Sequence[GateRow]) -> Iterator[Block]:
    """List the outcome of each gate, if there are any."""
    if gates:
        yield Heading(text="Gates")
    for gate in gates:
        outcome = "Passed" if gate["passed"] else "FAILED"
        yield f"{outcome}: {gate['message']}"


def notice_blocks(messages: Sequence[str]) -> Iterator[Block]:
    """List the messages of the notices, if there are any."""
    if messages:
        yield Heading(text="Notices")
        yield from messages
