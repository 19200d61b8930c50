"""Build a paper's table from JSON results: models by AP, in percent, on one data set or as a mean over several."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean

from detmap._base.records import Record
from detmap.errors import InputError, quote
from detmap.metrics.documents import Figures, by_name
from detmap.metrics.schema import ComparisonResult, ProtocolRules, Summary
from detmap.metrics.summary import metrics_of_result
from detmap.reports.layout import UNDEFINED, Block, Table
from detmap.reports.sections import CsvTable, describe_iou, headline_metrics
from detmap.settings.unscored import needs_scores

DECIMALS = 1  # of a percentage, as papers print AP
CSV_DECIMALS = 10  # all that matter, without the noise of multiplying by 100
MEAN = "mean"
UNNAMED = "model"

# The subscripts of COCO's and LVIS's papers.
_SUBSCRIPTS = {"small": "S", "medium": "M", "large": "L", "rare": "r", "common": "c", "frequent": "f"}


class Column(Record, frozen=True, kw_only=True):
    """One metric, by its key in a result. `scope` is a data set's name or `MEAN`, if there are several."""

    metric: str
    scope: str = ""

    @property
    def subscript(self) -> str:
        """What follows AP in the title, such as ``50`` or ``S``."""
        label = self.metric.removeprefix("mAP").removeprefix("_")
        return _SUBSCRIPTS.get(label, label)

    @property
    def title(self) -> str:
        """The title as plain text, such as ``AP50``, ``AP_small`` or ``coco AP``."""
        return f"{self.scope} {self.metric.removeprefix('m')}".strip()


class Cell(Record, frozen=True, kw_only=True):
    """A figure from 0 to 1, with its standard deviation if it is the mean of several runs."""

    value: float | None
    deviation: float | None = None

    def text(self) -> str:
        """Write the figure in percent, as in ``31.7`` or ``31.7 ± 0.4``."""
        if self.value is None:
            return UNDEFINED
        shown = [share for share in (self.value, self.deviation) if share is not None]
        return " ± ".join(f"{100 * share:.{DECIMALS}f}" for share in shown)


class Grid(Record, frozen=True, kw_only=True):
    """Models by metrics.

    Attributes:
        rows: a cell for each column, by the model's name.
        signatures: the settings behind the figures, with a line for each data set, or for each model if they differ.
        cautions: why some figures may not be comparable.
    """

    columns: list[Column]
    rows: dict[str, list[Cell]]
    signatures: list[str]
    cautions: list[str]

    def best_cells(self) -> frozenset[tuple[int, int]]:
        """Find the row and column of each column's best figure. Figures that are printed alike share the honour."""
        if len(self.rows) < 2:
            return frozenset()
        best = set()
        for column, cells in enumerate(zip(*self.rows.values())):
            printed = [_percent(cell.value, DECIMALS) for cell in cells]
            defined = [value for value in printed if value is not None]
            if defined:
                best |= {(row, column) for row, value in enumerate(printed) if value == max(defined)}
        return frozenset(best)

    def has_deviations(self) -> bool:
        """Tell whether any figure is the mean of several runs."""
        return any(cell.deviation is not None for cells in self.rows.values() for cell in cells)


class DataSet(Record, frozen=True, kw_only=True):
    """The scores of some models on one ground truth under one protocol. Both mappings go by the model's name."""

    protocol: ProtocolRules
    signatures: list[str]
    metrics: dict[str, Figures]
    deviations: dict[str, Figures]
    cautions: list[str]

    def shown_metrics(self) -> list[str]:
        """Name mAP, the mAP at the IoU thresholds that people quote, and that by size and by frequency."""
        if self.protocol.get("no_scores"):
            raise needs_scores("the table of AP")
        names = next(iter(self.metrics.values()))
        metrics = [metric for metric in metrics_of_result(self.protocol, names) if metric.measure == "mAP"]
        breakdown = [metric.name for metric in metrics if metric.group in ("size", "frequency")]
        return headline_metrics(self.protocol, names) + breakdown

    def cell(self, model: str, metric: str) -> Cell:
        """Return one figure of one model."""
        return Cell(value=self.metrics[model].get(metric), deviation=self.deviations.get(model, {}).get(metric))


def name_of_file(path: str) -> str:
    """Name a model by its folder, or by its file without the suffix."""
    place = Path(path).absolute()
    return place.name if place.is_dir() else place.stem


def of_comparison(result: ComparisonResult) -> DataSet:
    """Take the scores of a comparison, with the best model first."""
    models = result["models"]
    unlike = [model["name"] for model in models if not model["alike"]]
    return DataSet(
        protocol=result["protocol"],
        signatures=[result["signature"]],
        metrics={model["name"]: by_name(model["metrics"]) for model in models},
        deviations={model["name"]: by_name(model["deviation"]) for model in models if "deviation" in model},
        cautions=[f"{name} and {result['baseline']} were not run alike (see the notices)." for name in unlike],
    )


def of_results(results: Mapping[str, Summary]) -> DataSet:
    """Take the scores of models that were evaluated one by one, on the same ground truth and by the same rules."""
    first = next(iter(results.values()))
    metrics = {name: by_name(result["metrics"]) for name, result in results.items()}
    signatures = [first["signature"]]
    if len({result["signature"] for result in results.values()}) > 1:  # by a class map, or by the release
        signatures = [f"{name}: {result['signature']}" for name, result in results.items()]
    return DataSet(
        protocol=first["protocol"],
        signatures=signatures,
        metrics=metrics,
        deviations={},
        cautions=list(_cautions_of_results(results)),
    )


def _cautions_of_results(results: Mapping[str, Summary]) -> Iterator[str]:
    """Name the models that seem to have run on a subset, and those that were cut at a score while others were not."""
    for name, result in results.items():
        if result.get("looks_like_subset"):
            yield f"{name} seems to have run on only some of the images (see its notices)."
    filtered = [name for name, result in results.items() if _seems_filtered(result)]
    if len(filtered) < len(results):
        for name in filtered:
            yield f"{name} seems to be filtered by confidence, which lowers its AP, and not every model is."


def _seems_filtered(result: Summary) -> bool:
    """Tell whether a result has the notice that its detections lack the low scores."""
    return any(notice["code"] == "filtered-scores" for notice in result["notices"])


def on_one_data_set(data_set: DataSet) -> Grid:
    """Set the models against the metrics that the protocol has."""
    columns = [Column(metric=metric) for metric in data_set.shown_metrics()]
    rows = {model: [data_set.cell(model, column.metric) for column in columns] for model in data_set.metrics}
    return Grid(columns=columns, rows=rows, signatures=data_set.signatures, cautions=data_set.cautions)


def over_data_sets(data_sets: Mapping[str, DataSet]) -> Grid:
    """Give each model's AP on each data set, and then the mean of every metric that all the data sets have."""
    if MEAN in data_sets:
        raise InputError(f"table: {quote(MEAN)} is the title of the mean's columns. Give the data set another name.")
    shown = [data_set.shown_metrics() for data_set in data_sets.values()]
    common = [metric for metric in shown[0] if all(metric in metrics for metrics in shown)]
    columns = [Column(metric="mAP", scope=name) for name in data_sets]
    columns += [Column(metric=metric, scope=MEAN) for metric in common]

    rows = {}
    for model in _models_of_all(data_sets):
        cells = [data_set.cell(model, "mAP") for data_set in data_sets.values()]
        for metric in common:
            cells.append(_mean([data_set.cell(model, metric) for data_set in data_sets.values()]))
        rows[model] = cells
    signatures = [f"{name}: {line}" for name, data_set in data_sets.items() for line in data_set.signatures]
    return Grid(columns=columns, rows=rows, signatures=signatures, cautions=list(_cautions_over(data_sets)))


def _models_of_all(data_sets: Mapping[str, DataSet]) -> list[str]:
    """List the models, and refuse one that a data set lacks: its mean would be over other data than its rivals'."""
    models = list(dict.fromkeys(model for data_set in data_sets.values() for model in data_set.metrics))
    for name, data_set in data_sets.items():
        missing = [model for model in models if model not in data_set.metrics]
        if missing:
            raise InputError(
                f"table: data set {quote(name)} has no result for {', '.join(map(quote, missing))}, so the means "
                "would not be comparable. Give every data set the same models, under the same names."
            )
    return models


def _mean(cells: Sequence[Cell]) -> Cell:
    """Average a figure over the data sets. It is undefined unless every one of them has it."""
    values = [cell.value for cell in cells if cell.value is not None]
    return Cell(value=fmean(values) if len(values) == len(cells) else None)


def _cautions_over(data_sets: Mapping[str, DataSet]) -> Iterator[str]:
    """Pass on each data set's cautions, and say if AP does not mean the same on all of them."""
    meanings = {}
    for name, data_set in data_sets.items():
        yield from (f"{name}: {caution}" for caution in data_set.cautions)
        meanings[name] = f"{data_set.protocol['iou_type']} {describe_iou(data_set.protocol)}"
    if len(set(meanings.values())) > 1:
        listing = "; ".join(f"{meaning} on {name}" for name, meaning in meanings.items())
        yield f"The mean mixes different kinds of AP: {listing}."


def legend(grid: Grid) -> str:
    """Say how to read the figures."""
    sentences = ["AP in percent."]
    if grid.has_deviations():
        sentences.append("± is the standard deviation over a model's runs.")
    data_sets = [column.scope for column in grid.columns if column.scope not in ("", MEAN)]
    if data_sets:
        sentences.append(f"Each row is one model, and the mean is over its data sets: {', '.join(data_sets)}.")
    return " ".join(sentences)


def blocks(grid: Grid) -> list[Block]:
    """Lay the table out for Markdown, a notebook or a terminal."""
    header = ["model", *(column.title for column in grid.columns)]
    rows = [[model, *(cell.text() for cell in cells)] for model, cells in grid.rows.items()]
    bold = frozenset((row, column + 1) for row, column in grid.best_cells())
    return [Table(header=header, rows=rows, bold_cells=bold), legend(grid), *grid.cautions]


def csv_table(grid: Grid) -> CsvTable:
    """Return the figures in percent, unrounded. If there are deviations, they follow in columns of their own."""
    with_deviations = grid.has_deviations()
    header = ["model", *(column.title for column in grid.columns)]
    if with_deviations:
        header += [f"{column.title} deviation" for column in grid.columns]
    rows: list[list[object]] = []
    for model, cells in grid.rows.items():
        shares = [cell.value for cell in cells]
        if with_deviations:
            shares += [cell.deviation for cell in cells]
        rows.append([model, *(_percent(share, CSV_DECIMALS) for share in shares)])
    return header, rows


def _percent(share: float | None, decimals: int) -> float | None:
    """Turn a share into a rounded percentage."""
    return None if share is None else round(100 * share, decimals)
