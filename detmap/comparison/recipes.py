"""A model as its runs: one recipe, trained with one seed or with several."""

import statistics
from collections.abc import Iterable, Sequence

import numpy as np

from detmap.comparison.live import LiveRun
from detmap.comparison.saved import Saved
from detmap.metrics.bootstrap import Draws

Run = LiveRun | Saved


class Recipe:
    """The runs of one model.

    Attributes:
        live: the runs that have match tables.
        shown: the run that stands for all where one run's boxes are needed. It has the median mAP of the live runs.
        shown_number: its place among the runs, from 1.
        metrics: the mean of each metric over the runs.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        """Average the runs' metrics, and choose the run to show."""
        self.runs = list(runs)
        self.live = [run for run in runs if isinstance(run, LiveRun)]
        candidates: Sequence[Run] = self.live or self.runs
        by_map = sorted(candidates, key=lambda run: run.metrics["mAP"] or 0)
        self.shown = by_map[(len(by_map) - 1) // 2]
        self.shown_number = next(number for number, run in enumerate(runs, 1) if run is self.shown)
        self.metrics = {metric: mean(self.values(metric)) for metric in self.shown.metrics}

    @property
    def has_seeds(self) -> bool:
        """Whether there are several runs."""
        return len(self.runs) > 1

    @property
    def is_live(self) -> bool:
        """Whether every run has match tables, so that their mean can be resampled."""
        return len(self.live) == len(self.runs)

    def stow(self) -> None:
        """Stow the runs that are too large to stay at hand."""
        for run in self.live:
            run.stow()

    def values(self, metric: str) -> list[float]:
        """Return each run's value of a metric, or nothing if any run leaves it undefined."""
        return if_all_defined(run.metrics.get(metric) for run in self.runs)

    def deviation(self) -> dict[str, float | None]:
        """Return the standard deviation of each metric over several runs, with n - 1."""
        values = {metric: self.values(metric) for metric in self.metrics}
        return {metric: statistics.stdev(of_runs) if of_runs else None for metric, of_runs in values.items()}

    def class_values(self, class_names: Sequence[str]) -> list[list[float]]:
        """Return the runs' AP for each of the ground truth's classes, by label, as `values` does for a metric."""
        by_run = [_class_ap(run, class_names) for run in self.runs]
        return [if_all_defined(of_class) for of_class in zip(*by_run)]


def mean(values: Sequence[float]) -> float | None:
    """Return the mean of some runs' values, which does not depend on their order, or None if there are none."""
    return statistics.mean(values) if values else None


def mean_draws(runs: Sequence[Draws]) -> Draws:
    """Average the runs' figures on each draw."""
    if len(runs) == 1:
        return runs[0]
    metrics = {metric: np.mean([run.metrics[metric] for run in runs], axis=0) for metric in runs[0].metrics}
    # A run's table starts with the ground truth's classes, and goes on with any that only it has.
    n_classes = min(run.class_ap.shape[1] for run in runs)
    return Draws(metrics=metrics, class_ap=np.mean([run.class_ap[:, :n_classes] for run in runs], axis=0))


def run_title(name: str, number: int, n_runs: int) -> str:
    """Return what a message calls one run of a model. Runs are numbered from 1."""
    return name if n_runs == 1 else f"{name} (run {number})"


def _class_ap(run: Run, class_names: Sequence[str]) -> list[float | None]:
    """Return a run's AP for each of the ground truth's classes, by label."""
    if isinstance(run, LiveRun):
        return [row["AP"] for row in run.per_class]
    ap_by_name = {row["name"]: row["AP"] for row in run.per_class}
    return [ap_by_name.get(class_name) for class_name in class_names]


def if_all_defined(values: Iterable[float | None]) -> list[float]:
    """Return the values, or nothing if one is undefined: a mean of the rest would be that of other runs."""
    listed = list(values)
    defined = [value for value in listed if value is not None]
    return defined if len(defined) == len(listed) else []
