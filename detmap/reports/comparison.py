"""Put a comparison into words and tables."""

from collections.abc import Iterator

from detmap._phrasing import for_the_caller
from detmap.comparison.by_slice import MOST_TESTED, figure_of
from detmap.comparison.recipes import run_title
from detmap.errors import count
from detmap.metrics.documents import by_name
from detmap.metrics.schema import Change, ClassChange, ClassGroupRow, ComparisonResult, ModelRow, SliceChange, Verdict
from detmap.metrics.summary import metrics_of_result
from detmap.reports.layout import UNDEFINED, Block, Heading, Signature, Table, figure
from detmap.reports.sections import (
    CsvTable,
    describe_data,
    describe_iou,
    describe_reading,
    gate_blocks,
    headline_metrics,
    narrowing_lines,
)
from detmap.reports.slices import OF_OBJECTS

# Each model's section should take about one screen. The JSON result has longer lists.
MAX_CLASSES = 10
MAX_IMAGES = 5

SMALLEST_P = 0.001  # the least that three decimals show

_VERDICT_SENTENCES: dict[Verdict, str] = {
    "better": "{model} is better than {baseline}",
    "worse": "{model} is worse than {baseline}",
    "too close to call": "{model} against {baseline} is too close to call",
    "no difference": "{model} scores the same as {baseline}",
    "not like for like": "{model} and {baseline} were not run alike (see the notices)",
}
_NEUTRAL_SENTENCE = "{model} against {baseline}"


def blocks(result: ComparisonResult) -> list[Block]:
    """Return the report of a comparison. Its headline is about the best model that is not the baseline."""
    others = rivals(result)
    parts: list[Block] = [
        Heading(text=verdict_sentence(others[0], result["baseline"])),
        Signature(text=result["signature"]),
        describe_data(result["counts"]),
    ]
    parts += narrowing_lines(result["protocol"])
    if "inputs" in result:  # 0.1.0 did not save them
        parts += _reading_lines(result)
    parts += ranking_blocks(result)
    parts += _class_group_blocks(result)
    for model in others:
        parts += _model_blocks(result, model)
    parts += gate_blocks(result["gates"])
    return parts


def rivals(result: ComparisonResult) -> list[ModelRow]:
    """List the models other than the baseline, with the best first."""
    return [model for model in result["models"] if model["name"] != result["baseline"]]


def shown_metrics(result: ComparisonResult) -> list[str]:
    """Name every metric, except the mAP at IoU thresholds that nobody quotes."""
    names = result["models"][0]["change"]
    metrics = metrics_of_result(result["protocol"], names)
    others = [metric.name for metric in metrics if metric.group not in ("overall", "iou")]
    return headline_metrics(result["protocol"], names) + others


def moved_classes(model: ModelRow) -> list[ClassChange]:
    """List the classes whose AP changed: first those that surely did, and then by how far."""

    def importance(row: ClassChange) -> tuple[bool, float]:
        """Return a key that is greater for a class that matters more."""
        is_sure = row["change"]["verdict"] in ("better", "worse")
        return is_sure, abs(row["change"]["value"] or 0)

    moved = [row for row in model["per_class"] if row["change"]["value"]]
    return sorted(moved, key=importance, reverse=True)


def verdict_clause(verdict: Verdict, model: str, baseline: str) -> str:
    """Put a verdict into words, given the names of the two models."""
    return _VERDICT_SENTENCES.get(verdict, _NEUTRAL_SENTENCE).format(model=model, baseline=baseline)


def verdict_sentence(model: ModelRow, baseline: str) -> str:
    """Say how a model's mAP compares with the baseline's."""
    change = model["change"]["mAP"]
    verdict = verdict_clause(change["verdict"], model["name"], baseline)
    sentence = f"{verdict}: mAP {figure(change['value'], signed=True)}"
    if change["low"] is not None:
        sentence += f" (95% interval {_interval_text(change)})"
    return sentence


def objects_sentence(model: ModelRow) -> str:
    """Say how many objects a model gains and loses. It must have its ``where``."""
    objects = model["where"]["objects"]
    name = f"run {model['shown_run']} of {model['name']}" if "runs" in model else model["name"]
    return (
        f"At each model's operating point, {name} finds {count(objects['gained'], 'object')} "
        f"that the baseline misses, and loses {objects['lost']:,}."
    )


def _reading_lines(result: ComparisonResult) -> Iterator[str]:
    """Say how the ground truth and each model were read. Models that were read alike share a line."""
    yield f"Ground truth: {describe_reading(result['inputs']['truth'])}"
    names_by_reading: dict[str, list[str]] = {}
    for model in result["models"]:
        reads = [run["inputs"]["detections"] for run in model.get("per_run", [])] or [model["inputs"]["detections"]]
        readings = [describe_reading(read) if read else "a saved result" for read in reads]
        if len(set(readings)) == 1:
            readings = readings[:1]
        for number, reading in enumerate(readings, 1):
            names_by_reading.setdefault(reading, []).append(run_title(model["name"], number, len(readings)))
    for reading, names in names_by_reading.items():
        yield f"{', '.join(names)}: {reading}"


def ranking_blocks(result: ComparisonResult) -> Iterator[Block]:
    """Rank the models by mAP, and say how their differences were tested."""
    rows = []
    for model in result["models"]:
        name = f"{model['rank']}. {model['name']}"
        rows.append(_metric_row(name, model, "mAP"))
    yield Heading(text=f"Ranking by mAP {describe_iou(result['protocol'])}")
    yield _change_table(rows, name_title="model", value_title="mAP")
    yield describe_method(result)


def describe_method(result: ComparisonResult) -> str:
    """Say where the intervals and p-values come from, and how models of several runs are shown."""
    return " ".join([_describe_resampling(result), *_describe_runs(result)])


def _describe_runs(result: ComparisonResult) -> Iterator[str]:
    """Say which figures are means over runs, and which run the others are of."""
    several = [model for model in result["models"] if "runs" in model]
    if not several:
        return
    numbers = ", ".join(f"{model['runs']} of {model['name']}" for model in several)
    yield f"Metrics, classes' AP and gates go by the mean over runs ({numbers}), and ± is their standard deviation."
    if result["bootstrap"]:
        yield "Those intervals and verdicts also account for the variance between runs, by Student's t."
    shown = " and ".join(_shown_run(model) for model in several)
    yield f"Objects, images and slices are of the run with the median mAP alone: {shown}."


def _shown_run(model: ModelRow) -> str:
    """Name the run that stands for a model where boxes are needed, with its file if it has one."""
    title = f"run {model['shown_run']} of {model['name']}"
    read = model["inputs"]["detections"]
    return f"{title} ({read['path']})" if read and read["path"] else title


def _describe_resampling(result: ComparisonResult) -> str:
    """Say where the intervals and p-values come from, or why there are none."""
    bootstrap = result["bootstrap"]
    if bootstrap is None:
        return for_the_caller(
            "No intervals: they need the baseline's detections, not its saved result, and --resamples above 0."
        )
    return (
        f"Intervals are from {bootstrap['resamples']:,} paired resamples of the images (seed {bootstrap['seed']}). "
        "p is corrected by Holm's method for the number of models, and for classes and slices also for their number. "
        "The intervals are not."
    )


def _class_group_blocks(result: ComparisonResult) -> Iterator[Block]:
    """Give each model's mAP for each group of classes, if groups were asked for."""
    models = result["models"]
    if not models[0].get("class_groups"):
        return
    rows = []
    for of_models in zip(*(model["class_groups"] for model in models)):
        group = of_models[0]
        rows.append([group["name"], figure(len(group["classes"])), *map(_group_cell, of_models)])
    yield Heading(text="mAP by group of classes")
    yield Table(header=["group", "classes", *(model["name"] for model in models)], rows=rows)
    yield "The differences within a group are not tested."


def _group_cell(group: ClassGroupRow) -> str:
    """Format a model's mAP for a group of classes, as mean ± deviation if the model has several runs."""
    if "deviation" not in group or group["mAP"] is None:
        return figure(group["mAP"])
    return f"{figure(group['mAP'])} ± {figure(group['deviation']['mAP'])}"


def _model_blocks(result: ComparisonResult, model: ModelRow) -> Iterator[Block]:
    """Show how one model differs from the baseline: by metric, by class, by slice and by image."""
    yield Heading(text=f"{model['name']} against {result['baseline']}")
    metric_rows = [_metric_row(name, model, name) for name in shown_metrics(result)]
    yield _change_table(metric_rows, name_title="metric", value_title="value")

    class_rows = [_change_row(row["name"], row["AP"], row["change"]) for row in moved_classes(model)[:MAX_CLASSES]]
    if class_rows:
        yield _change_table(class_rows, name_title="class that moved", value_title="AP")

    for field, slices in model.get("slices", {}).items():
        yield from _slice_blocks(result, field, slices)

    if "where" in model and model["where"]["images"]:
        image_rows = []
        for image in model["where"]["images"][:MAX_IMAGES]:
            fp_change = figure(image["FP_change"], signed=True)
            image_rows.append([image["image"], figure(image["gained"]), figure(image["lost"]), fp_change])
        yield Table(header=["image that changed", "gained", "lost", "FP"], rows=image_rows)
        yield objects_sentence(model)


def _slice_blocks(result: ComparisonResult, field: str, slices: list[SliceChange]) -> Iterator[Block]:
    """Show a model's figures and changes on the slices by one field."""
    for name in slice_figures(slices):
        rows = [_change_row(part["name"], figure_of(part, name), part["change"][name]) for part in slices]
        yield _change_table(rows, name_title=field, value_title=name)
    yield from slice_notes(result, field, slices)


def slice_figures(slices: list[SliceChange]) -> tuple[str, ...]:
    """Name the figures that are shown for the slices by one field. Slices of objects lead with recall."""
    return ("mAP", "recall", "precision") if _are_of_images(slices) else ("recall", "mAP")


def _are_of_images(slices: list[SliceChange]) -> bool:
    """Tell slices of images from slices of objects."""
    return all("images" in part for part in slices)


def slice_notes(result: ComparisonResult, field: str, slices: list[SliceChange]) -> Iterator[str]:
    """Say how to read the slices by one field, and why any lack a change or an interval."""
    if not _are_of_images(slices):
        yield OF_OBJECTS
    if any("runs" in model for model in result["models"]):
        yield "Slices compare one run of each model, so their verdicts do not account for seeds."
    is_saved = not any("slices" in model for model in result["models"] if model["name"] == result["baseline"])
    if is_saved and any(part["objects"] and part["change"]["mAP"]["value"] is None for part in slices):
        yield for_the_caller(
            "The saved baseline lacks some of these slices, or has other members in them. "
            "Save it again with the same --slice-by."
        )
    elif result["bootstrap"] and len(slices) > MOST_TESTED:
        yield f"No intervals by {field}: it has more than {MOST_TESTED} slices."


def _change_table(rows: list[list[str]], *, name_title: str, value_title: str) -> Table:
    """Make a table of rows from `_change_row`."""
    header = [name_title, value_title, "change", "95% interval", "p", "verdict"]
    return Table(header=header, rows=rows, word_columns=(0, header.index("verdict")))


def _metric_row(title: str, model: ModelRow, metric: str) -> list[str]:
    """Format a model's metric beside its change, as mean ± deviation if the model has several runs."""
    name, value, *change = _change_row(title, by_name(model["metrics"]).get(metric), model["change"][metric])
    deviation = by_name(model["deviation"]).get(metric) if "deviation" in model else None
    if deviation is not None:
        value += f" ± {figure(deviation)}"
    return [name, value, *change]


def _change_row(name: str, value: float | None, change: Change) -> list[str]:
    """Format a figure beside its change from the baseline's."""
    if change["verdict"] == "baseline":
        return [name, figure(value), "", "", "", "baseline"]
    difference = figure(change["value"], signed=True)
    return [name, figure(value), difference, _interval_text(change), _p_text(change["p"]), change["verdict"]]


def _interval_text(change: Change) -> str:
    """Format the interval of a change."""
    if change["low"] is None:
        return UNDEFINED
    return f"{change['low']:+.3f} to {change['high']:+.3f}"


def _p_text(p: float | None) -> str:
    """Format a p-value, so that a tiny one does not read as 0."""
    if p is not None and p < SMALLEST_P:
        return f"<{SMALLEST_P}"
    return figure(p)


def csv_table(result: ComparisonResult) -> CsvTable:
    """Return every change. Each model has one row for each metric, and then one for each class."""
    columns = ["model", "rank", "class", "metric", "value", "change", "low", "high", "p", "p_uncorrected", "verdict"]
    rows = []
    for model in result["models"]:
        values = by_name(model["metrics"])
        for name, change in model["change"].items():
            rows.append([model["name"], model["rank"], None, name, values.get(name), *_csv_cells(change)])
        for row in model["per_class"]:
            rows.append([model["name"], model["rank"], row["name"], "AP", row["AP"], *_csv_cells(row["change"])])
    return columns, rows


def _csv_cells(change: Change) -> list[object]:
    """List a change's figures in the order of the CSV file's columns."""
    return [change["value"], change["low"], change["high"], change["p"], change["p_uncorrected"], change["verdict"]]
