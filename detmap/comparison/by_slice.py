"""Each model's figures by slice, and their changes from the baseline's."""

from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Floats, distinct
from detmap._base.wrappers.resample import Batch
from detmap.analysis.members import Slicing
from detmap.analysis.review import counts_by_image
from detmap.analysis.slice_digests import has_other_members
from detmap.analysis.slices import Narrower, Part
from detmap.comparison import significance
from detmap.comparison.changes import measure_change
from detmap.comparison.saved import Saved
from detmap.errors import Notice
from detmap.metrics import Evaluation
from detmap.metrics.bootstrap import batches, draw_images
from detmap.metrics.counts import OutcomeCounts
from detmap.metrics.rare_classes import widened
from detmap.metrics.resampling import Resampler
from detmap.metrics.schema import ModelRow, Slice, SliceChange

FIGURES = ("mAP", "recall", "precision")
MOST_TESTED = 24  # slices of one field: each costs its own resamples, and among more, few changes would be called


class SliceMeter:
    """Measures models against the baseline on slices. Its changes are provisional until `judge` has seen them all."""

    def __init__(self, models: Mapping[str, Evaluation | Saved], baseline: str, *, resamples: int, seed: int) -> None:
        """Prepare to measure the models that have match tables. The baseline may be a saved result."""
        self._narrowers = {name: Narrower(run) for name, run in models.items() if isinstance(run, Evaluation)}
        saved = models[baseline]
        self._saved = saved if isinstance(saved, Saved) else None
        self._truth = next(run.aligned.truth for run in models.values() if isinstance(run, Evaluation))
        self._has_other_threshold = bool(threshold_notices(models, baseline))
        self._baseline = baseline
        self._resamples = resamples
        self._seed = seed

    def measure(self, slicings: Sequence[Slicing]) -> dict[str, dict[str, list[SliceChange]]]:
        """Return the slices by model and by field."""
        measured: dict[str, dict[str, list[SliceChange]]] = {model: {} for model in self._narrowers}
        for slicing in slicings:
            slices = self._of_field(slicing)
            for model, by_field in measured.items():
                by_field[slicing.field] = [by_model[model] for by_model in slices]
        return measured

    def _of_field(self, slicing: Slicing) -> list[dict[str, SliceChange]]:
        """Return each slice's row for each model."""
        saved_rows = self._saved_rows(slicing)
        return parallel.thread_map(
            lambda name: self._of_slice(slicing, name, saved_rows), list(slicing.members), "slicing"
        )

    def _saved_rows(self, slicing: Slicing) -> list[Slice]:
        """Return the saved baseline's slices by a field, unless they had other members."""
        if self._saved is None or has_other_members(self._truth, slicing, self._saved.digests.parts):
            return []
        return self._saved.slices.get(slicing.field, [])

    def _of_slice(self, slicing: Slicing, name: str, saved_rows: list[Slice]) -> dict[str, SliceChange]:
        """Return one slice's row for each model."""
        parts = {model: narrower.part(slicing, name) for model, narrower in self._narrowers.items()}
        rows = {model: part.to_row(name) for model, part in parts.items()}
        draws = {}
        if self._resamples and len(slicing.members) <= MOST_TESTED:
            draws = self._resample(parts)

        compared = {}
        for model, row in rows.items():
            before = rows.get(self._baseline) or self._saved_row(saved_rows, row)
            changes = {
                figure: measure_change(
                    value=figure_of(row, figure),
                    baseline_value=None if before is None else figure_of(before, figure),
                    draws=draws[model][figure] - draws[self._baseline][figure] if draws else None,
                    n_images=_count_telling_images(parts[model]),
                )
                for figure in FIGURES
            }
            compared[model] = SliceChange(**row, change=changes)
        return compared

    def _saved_row(self, saved_rows: list[Slice], row: Slice) -> Slice | None:
        """Find the saved baseline's slice that has the name of a row, and as many images and objects.

        Rates at a threshold that was chosen otherwise are left out: a change in them would not be the model's.
        """
        for saved in saved_rows:
            if (saved["name"], saved.get("images"), saved["objects"]) == (
                row["name"],
                row.get("images"),
                row["objects"],
            ):
                return {**saved, "recall": None, "precision": None} if self._has_other_threshold else saved
        return None

    def _resample(self, parts: Mapping[str, Part]) -> dict[str, dict[str, Floats]]:
        """Score every model's slice on the draws of the whole comparison. Each model keeps its score threshold."""
        n_images = len(parts[self._baseline].evaluation.aligned.truth.images.keys)
        resamplers = {model: Resampler(_for_map_alone(part.evaluation)) for model, part in parts.items()}
        by_image = {model: counts_by_image(part.evaluation, part.shown) for model, part in parts.items()}
        mean_aps = {model: np.empty(self._resamples) for model in parts}
        counts = {model: np.empty((self._resamples, 3), np.int64) for model in parts}
        for numbers in batches(self._resamples):
            weights = draw_images(n_images, self._seed, numbers)
            batch = Batch(weights)
            for model, own in by_image.items():
                mean_aps[model][numbers] = [figures.metrics["mAP"] for figures in resamplers[model].figures(batch)]
                counts[model][numbers] = weights @ np.column_stack([own.tp, own.fp, own.fn])

        draws = {}
        for model, part in parts.items():
            tp, fp, fn = counts[model].T
            outcomes = OutcomeCounts(tp=tp, fp=fp, fn=fn)
            draws[model] = widened(part.evaluation, {"mAP": mean_aps[model]})
            draws[model] |= {"recall": outcomes.recall, "precision": outcomes.precision}
        return draws


def threshold_notices(models: Mapping[str, Evaluation | Saved], baseline: str) -> list[Notice]:
    """Say so if the baseline was saved with slices, and with another score threshold or goal than the runs have."""
    saved = models[baseline]
    if not isinstance(saved, Saved) or not saved.slices:
        return []
    run = next(model for model in models.values() if isinstance(model, Evaluation))
    before = saved.operating_point.get("chosen_by")
    now = run.operating_point.get("chosen_by")
    if before == now:
        return []
    message = (
        f"{saved.origin}: its slices were counted at another threshold ({before}, not {now}), so their recall and "
        "precision are not compared. Use the same options, or evaluate the baseline again."
    )
    return [Notice("different-thresholds", message)]


def figure_of(row: Slice, figure: str) -> float | None:
    """Return one of the `FIGURES` of a slice."""
    return {"mAP": row["metrics"]["mAP"], "recall": row["recall"], "precision": row["precision"]}[figure]


def judge(rows: Sequence[ModelRow], baseline: str) -> None:
    """Correct each figure's p-values for the number of slices and models, and then set every verdict."""
    slices = [(row, part) for row in rows for parts in row.get("slices", {}).values() for part in parts]
    for figure in FIGURES:
        significance.correct(part["change"][figure] for row, part in slices if row["name"] != baseline)
    for row, part in slices:
        for change in part["change"].values():
            if row["name"] == baseline:
                change["verdict"] = "baseline"
            else:
                change["verdict"] = significance.verdict(change, alike=row["alike"])


def _for_map_alone(evaluation: Evaluation) -> Evaluation:
    """Leave out the sizes and the lower caps, which take most of a resample's time."""
    matches = evaluation.matches
    ranking = matches.ranking
    protocol = evaluation.protocol.replace(
        area_ranges=evaluation.protocol.area_ranges[:1], max_detections=evaluation.protocol.max_detections[-1:]
    )
    ranking = ranking.replace(
        tp=np.ascontiguousarray(ranking.tp[:, : ranking.words]),
        fp=np.ascontiguousarray(ranking.fp[:, : ranking.words]),
        object_counts=ranking.object_counts[:1],
    )
    matches = matches.replace(aligned=matches.aligned.replace(protocol=protocol), ranking=ranking)
    return Evaluation(matches, evaluation.options)


def _count_telling_images(part: Part) -> int:
    """Count the images that can move a slice's figures: its own, or those that have one of its objects."""
    if part.images is not None:
        return len(part.images)
    matches = part.evaluation.matches
    return len(distinct(matches.aligned.truth.image[matches.objects.counted()]))
