"""Put one model's result into words and tables."""

from collections.abc import Iterator, Sequence

from detmap._phrasing import for_the_caller
from detmap.data.geometry import GEOMETRIES
from detmap.metrics.documents import by_name
from detmap.metrics.schema import ClassRow, Summary
from detmap.metrics.summary import metrics_of_result
from detmap.reports import agreement, explanation
from detmap.reports.layout import Block, Heading, Signature, Table, figure, score_text
from detmap.reports.sections import (
    TALLY_COLUMNS,
    CsvTable,
    describe_data,
    describe_iou,
    describe_reading,
    figure_cells,
    gate_blocks,
    headline_metrics,
    narrowing_lines,
    unlabelled_class_blocks,
)
from detmap.settings.parsing import threshold_name

CLASS_COLUMNS = ("objects", "AP", *TALLY_COLUMNS)

# COCO's 80 classes are listed whole. Of a longer list the ends say most, and the weak end more.
MAX_CLASSES_LISTED = 100
N_BEST_CLASSES = 10
N_WORST_CLASSES = 20


def blocks(result: Summary, *, all_classes: bool = False) -> list[Block]:
    """Return the report of one model. Unless `all_classes` is set, a long list of classes is cut to its ends."""
    parts: list[Block] = []
    parts += _opening_blocks(result)
    if result["protocol"]["no_scores"]:
        return [*parts, *agreement.unscored_blocks(result), *gate_blocks(result.get("gates", []))]
    parts += agreement.original_blocks(result)
    parts += _interval_blocks(result)
    parts += _size_blocks(result)
    parts += _cap_blocks(result)
    parts += _class_group_blocks(result)
    parts += _operating_point_blocks(result)
    parts += _image_level_blocks(result)
    parts += _class_blocks(result, all_classes=all_classes)
    parts += unlabelled_class_blocks(result)
    if "errors" in result:
        parts += explanation.blocks(result)
    parts += gate_blocks(result.get("gates", []))
    return parts


def _opening_blocks(result: Summary) -> Iterator[Block]:
    """Give the headline, and say what was scored and how it was read."""
    protocol = result["protocol"]
    yield Heading(text=_headline(result))
    yield Signature(text=result["signature"])
    yield describe_data(result["counts"], result["counts"]["detections"])
    yield from narrowing_lines(protocol)
    if "inputs" in result:  # 0.1.0 did not save them
        yield f"Ground truth: {describe_reading(result['inputs']['truth'])}"
        yield f"Detections: {describe_reading(result['inputs']['detections'])}"

    other_geometry = result["also_holds"]
    if other_geometry:
        scored = GEOMETRIES[protocol["iou_type"]].noun
        unused = GEOMETRIES[other_geometry].noun
        yield for_the_caller(
            f"Scored as {scored}. For the {unused} in the detections, use --iou-type {other_geometry}."
        )


def _headline(result: Summary) -> str:
    """Return a line such as ``mAP 0.317 over IoU 0.50:0.95   mAP50 0.599``. Many tools call the latter mAP."""
    if result["protocol"]["no_scores"]:
        return agreement.unscored_headline(result)
    overall, *quoted = headline_metrics(result["protocol"], result["metrics"])
    headline = f"{_metrics_in_a_line(result, [overall])} {describe_iou(result['protocol'])}"
    if quoted:
        headline += f"   {_metrics_in_a_line(result, quoted)}"
    return headline


def _metrics_in_a_line(result: Summary, names: Sequence[str]) -> str:
    """Return a line such as ``mAP 0.317   mAP50 0.599``."""
    metrics = by_name(result["metrics"])
    return "   ".join(f"{name} {figure(metrics[name])}" for name in names)


def _interval_blocks(result: Summary) -> Iterator[Block]:
    """Give the interval of each metric in the headline, if intervals were asked for."""
    intervals = result.get("intervals")
    if not intervals:
        return
    metrics = by_name(result["metrics"])
    rows = []
    for name in headline_metrics(result["protocol"], metrics):
        interval = intervals["metrics"][name]
        rows.append([name, figure(metrics[name]), figure(interval["low"]), figure(interval["high"])])
    yield Heading(text=f"{intervals['level']:.0%} intervals, from {intervals['resamples']:,} resamples of the images")
    yield Table(header=["metric", "value", "low", "high"], rows=rows)


def _size_blocks(result: Summary) -> Iterator[Block]:
    """Give mAP and mAR by the objects' size and by their class's frequency, as far as the protocol has them."""
    values = by_name(result["metrics"])
    every_metric = metrics_of_result(result["protocol"], values)
    metrics = [metric for metric in every_metric if metric.group in ("size", "frequency")]
    if not metrics:
        return
    precision = {metric.label: values[metric.name] for metric in metrics if metric.measure == "mAP"}
    recall = {metric.label: values[metric.name] for metric in metrics if metric.measure == "mAR"}
    rows = [[label, figure(precision[label]), figure(recall.get(label))] for label in precision]
    by_frequency = any(metric.group == "frequency" for metric in metrics)
    yield Heading(text="By size and frequency" if by_frequency else "By size")
    yield Table(header=["objects", "mAP", "mAR"], rows=rows)


def _cap_blocks(result: Summary) -> Iterator[Block]:
    """Give the recall at each cap on the detections, if the protocol has caps."""
    metrics = metrics_of_result(result["protocol"], result["metrics"])
    names = [metric.name for metric in metrics if metric.group == "cap"]
    if names:
        yield Heading(text="Recall by cap")
        yield _metrics_in_a_line(result, names)


def _class_group_blocks(result: Summary) -> Iterator[Block]:
    """Give the headline's metrics and the mAP by size for each group of classes, if groups were asked for."""
    groups = result.get("class_groups")
    if not groups:
        return
    metrics = metrics_of_result(result["protocol"], result["metrics"])
    by_size = [metric.name for metric in metrics if metric.group == "size" and metric.measure == "mAP"]
    columns = ["objects", *headline_metrics(result["protocol"], result["metrics"]), *by_size]
    rows = [[group["name"], figure(len(group["classes"])), *figure_cells(group, columns)] for group in groups]
    yield Heading(text="By group of classes")
    yield Table(header=["group", "classes", *columns], rows=rows)


def _operating_point_blocks(result: Summary) -> Iterator[Block]:
    """Give the counts and rates at the operating point: pooled, and as a mean over the classes."""
    point = result["operating_point"]
    columns = (*TALLY_COLUMNS, "accuracy")
    pooled = [GEOMETRIES[result["protocol"]["iou_type"]].noun, *figure_cells(point, columns)]
    macro = by_name(point["macro"])
    class_mean = ["class mean"]
    for column in columns:
        class_mean.append(figure(macro[column]) if column in macro else "")

    score = "each class's own score" if point["by_class"] else f"score {score_text(point['score'])}"
    yield Heading(text=f"At {score} and IoU {point['iou']:g}")
    yield Table(header=["", *columns], rows=[pooled, class_mean])
    yield f"{figure(point['FP_per_image'])} FP per image. Accuracy here is TP / (TP + FP + FN)."
    # Rates at a threshold that was fitted to the same images are higher than those of a deployed model.
    if point["score"] is not None and not point["chosen_by"].startswith("score"):
        yield f"The score was chosen on these same images (goal: {point['chosen_by']})."


def _image_level_blocks(result: Summary) -> Iterator[Block]:
    """Give the answers by image under a heading of their own, since their accuracy is not that of the boxes."""
    answers = result["operating_point"]["image_level"]
    outcomes = ", ".join(f"{name} {figure(value)}" for name, value in by_name(answers).items() if name != "accuracy")
    yield Heading(text="Image level: is each class in each image, wherever it lies?")
    yield f"{outcomes}. The share of right answers is {figure(answers['accuracy'])}."


def _class_blocks(result: Summary, *, all_classes: bool) -> Iterator[Block]:
    """List the classes that have objects in the data set's order, or if there are too many, the best and the worst."""
    classes = [row for row in result["per_class"] if row["objects"]]
    columns = _class_columns(result)
    if all_classes or len(classes) <= MAX_CLASSES_LISTED:
        title = "Classes"
        rows = _class_rows(classes, columns)
    else:
        title = for_the_caller(f"Classes: the best and the worst of {len(classes):,} (--csv has all)")
        # Of classes with equal AP, one with more objects is the greater worry, and so comes nearer the weak end.
        classes.sort(key=lambda row: (-(row["AP"] or 0), row["objects"]))
        gap = ["..."] + [""] * len(columns)
        best = _class_rows(classes[:N_BEST_CLASSES], columns)
        worst = _class_rows(classes[-N_WORST_CLASSES:], columns)
        rows = [*best, gap, *worst]
    yield Heading(text=title)
    yield Table(header=["class", *columns], rows=rows)


def _class_columns(result: Summary) -> list[str]:
    """Name the class table's figures. An AP over several IoU thresholds has that of the operating point beside it."""
    columns = list(CLASS_COLUMNS)
    if len(result["protocol"]["iou"]) > 1:
        columns.insert(columns.index("AP") + 1, f"AP{threshold_name(result['operating_point']['iou'])}")
    if result["operating_point"]["by_class"]:
        columns.insert(columns.index("TP"), "score")
    return columns


def _class_rows(classes: Sequence[ClassRow], columns: Sequence[str]) -> list[list[str]]:
    """Format a row of cells for each class."""
    rows = []
    for row in classes:
        cells = figure_cells(row, columns)
        if "score" in columns:
            cells[columns.index("score")] = score_text(row["score"])
        rows.append([row["name"], *cells])
    return rows


def csv_table(result: Summary) -> CsvTable:
    """Return every figure of every class, with one row for each class."""
    classes = result["per_class"]
    columns = list(classes[0]) if classes else ["name"]
    return columns, [list(row.values()) for row in classes]
