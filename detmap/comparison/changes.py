"""Each model's figures less the baseline's, with intervals, p-values and verdicts."""

from collections.abc import Mapping, Sequence

from detmap._base.arrays import Floats
from detmap.comparison import seeds, significance
from detmap.comparison.recipes import Recipe, mean
from detmap.metrics import Evaluation
from detmap.metrics.bootstrap import Draws, interval
from detmap.metrics.rare_classes import count_images_by_class
from detmap.metrics.schema import Change, ClassChange, ModelRow

CORRECTION = "Holm: each metric over the models, and the classes' AP over all classes and models"


class ChangeMeter:
    """Measures models against the baseline. Its changes are provisional until `judge` has seen them all."""

    def __init__(
        self, *, models: Mapping[str, Recipe], draws: Mapping[str, Draws], baseline: str, first: Evaluation
    ) -> None:
        """Prepare to measure.

        Args:
            draws: those of the models that were resampled, each the mean of its runs'.
            first: any model's evaluation, which tells the images, classes and metrics.
        """
        self._models = models
        self._draws = draws
        self._baseline = baseline
        self._first = first
        self._images_by_class = count_images_by_class(first)

    def of_metrics(self, name: str) -> dict[str, Change]:
        """Return a model's change in each summary metric."""
        paired = self._paired_draws(name)
        return {
            metric: _change_of_means(
                values=self._models[name].values(metric),
                baseline_values=self._models[self._baseline].values(metric),
                is_baseline=name == self._baseline,
                draws=None if paired is None else paired.metrics[metric],
                n_images=len(self._first.aligned.truth.images.keys),
            )
            for metric in self._first.metrics
        }

    def of_classes(self, name: str) -> list[ClassChange]:
        """Return a model's change in the AP of each class that has objects."""
        paired = self._paired_draws(name)
        ap = self._models[name].class_values(self._first.class_names)
        baseline_ap = self._models[self._baseline].class_values(self._first.class_names)
        rows = []
        for label in self._first.classes_with_objects:
            change = _change_of_means(
                values=ap[label],
                baseline_values=baseline_ap[label],
                is_baseline=name == self._baseline,
                draws=None if paired is None else paired.class_ap[:, label],
                n_images=int(self._images_by_class[label]),
            )
            n_objects = int(self._first.object_counts[0, label])
            rows.append(
                ClassChange(name=self._first.class_names[label], objects=n_objects, AP=mean(ap[label]), change=change)
            )
        return rows

    def _paired_draws(self, name: str) -> Draws | None:
        """Return a model's draws less the baseline's, if both were resampled."""
        if name not in self._draws or self._baseline not in self._draws:
            return None
        model = self._draws[name]
        baseline = self._draws[self._baseline]
        metrics = {metric: model.metrics[metric] - baseline.metrics[metric] for metric in self._first.metrics}
        # A model's table starts with the ground truth's classes, and goes on with any that only it has.
        n_classes = min(model.class_ap.shape[1], baseline.class_ap.shape[1])
        return Draws(metrics=metrics, class_ap=model.class_ap[:, :n_classes] - baseline.class_ap[:, :n_classes])


def judge(rows: Sequence[ModelRow], baseline: str) -> None:
    """Correct the p-values of all changes for their number, and then set every verdict."""
    rivals = [row for row in rows if row["name"] != baseline]
    for metric in rows[0]["change"]:
        significance.correct(row["change"][metric] for row in rivals)
    significance.correct(entry["change"] for row in rivals for entry in row["per_class"])

    for row in rows:
        class_changes = [entry["change"] for entry in row["per_class"]]
        for change in [*row["change"].values(), *class_changes]:
            if row["name"] == baseline:
                change["verdict"] = "baseline"
            else:
                change["verdict"] = significance.verdict(change, alike=row["alike"])
        row["verdict"] = row["change"]["mAP"]["verdict"]


def _change_of_means(
    *, values: Sequence[float], baseline_values: Sequence[float], is_baseline: bool, draws: Floats | None, n_images: int
) -> Change:
    """Subtract the means of two models' runs. If either has several, test that over both seeds and images."""
    value = mean(values)
    baseline_value = mean(baseline_values)
    if draws is None or is_baseline or max(len(values), len(baseline_values)) == 1:
        return measure_change(value=value, baseline_value=baseline_value, draws=draws, n_images=n_images)

    change = measure_change(value=value, baseline_value=baseline_value, draws=None, n_images=n_images)
    difference = change["value"]
    if difference is not None:
        variance = seeds.variance_of_change(values, baseline_values, draws=draws, n_images=n_images)
        margin = variance.margin()
        change["low"] = max(-1.0, difference - margin)
        change["high"] = min(1.0, difference + margin)
        change["p_uncorrected"] = min(1.0, max(variance.p_value(difference), significance.least_p(n_images)))
        change["p"] = change["p_uncorrected"]
    return change


def measure_change(*, value: float | None, baseline_value: float | None, draws: Floats | None, n_images: int) -> Change:
    """Subtract the baseline's value from a model's, and test the difference if there are draws of it."""
    change = Change(value=None, low=None, high=None, p=None, p_uncorrected=None, verdict="undefined")
    if value is None or baseline_value is None:
        return change
    difference = value - baseline_value
    change["value"] = difference
    if draws is not None:
        bounds = interval(draws)
        change["low"] = bounds["low"]
        change["high"] = bounds["high"]
        change["p_uncorrected"] = significance.p_value(difference, draws, n_images)
        change["p"] = change["p_uncorrected"]
    return change
