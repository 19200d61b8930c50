"""Each model's metrics for the groups of classes."""

import statistics
from collections.abc import Sequence

from detmap.comparison.recipes import Recipe, Run, if_all_defined, mean
from detmap.metrics import Evaluation
from detmap.metrics.class_groups import measure_class_groups
from detmap.metrics.documents import Figures, as_class_group_row, as_metrics, by_name
from detmap.metrics.schema import ClassGroupRow, ClassRow
from detmap.settings.class_groups import ClassGroups


def measure(recipe: Recipe, groups: ClassGroups, first: Evaluation) -> list[ClassGroupRow]:
    """Return a model's row for each group, as the mean over its runs. `first` tells the classes of each group."""
    group_rows = measure_class_groups(first, groups)
    by_run = [_of_run(run, groups, group_rows, first) for run in recipe.runs]
    rows = []
    for group, of_runs in zip(group_rows, zip(*by_run)):
        values = {metric: if_all_defined(figures[metric] for figures in of_runs) for metric in first.metrics}
        means = {metric: mean(of_metric) for metric, of_metric in values.items()}
        row = as_class_group_row(name=group["name"], classes=group["classes"], objects=group["objects"], metrics=means)
        if recipe.has_seeds:
            deviation = {metric: statistics.stdev(found) if found else None for metric, found in values.items()}
            row["deviation"] = as_metrics(deviation)
        rows.append(row)
    return rows


def _of_run(run: Run, groups: ClassGroups, group_rows: Sequence[ClassGroupRow], first: Evaluation) -> list[Figures]:
    """Return one run's metrics for each group."""
    if isinstance(run, Evaluation):
        return [by_name(row) for row in measure_class_groups(run, groups)]
    members = [[row for row in run.per_class if row["name"] in group["classes"]] for group in group_rows]
    return [_from_saved_rows(class_rows, first) for class_rows in members]


def _from_saved_rows(class_rows: Sequence[ClassRow], first: Evaluation) -> Figures:
    """Average the rows of some classes in a saved result. A metric that they have no figure for is undefined."""
    keys = {metric: metric.removeprefix("m") for metric in first.metrics}
    if first.protocol.max_detections:
        keys[f"mAR{first.protocol.max_detections[-1]}"] = "AR"
    figures = {}
    for metric, key in keys.items():
        of_classes = [by_name(row).get(key) for row in class_rows]
        figures[metric] = mean([value for value in of_classes if value is not None])
    return figures
