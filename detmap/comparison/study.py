"""Several models beside a baseline."""

import copy
from collections.abc import Iterator, Mapping, Sequence

from detmap._base.version import JSON_FORMAT
from detmap.analysis.gate_slices import GateSlices
from detmap.analysis.members import Slicer
from detmap.comparison import by_class_group, by_slice, changes, differences, fairness, seeds, significance
from detmap.comparison.live import LiveRun
from detmap.comparison.recipes import Recipe, Run, mean_draws, run_title
from detmap.comparison.saved import Saved
from detmap.errors import Notice
from detmap.metrics import rare_classes
from detmap.metrics.bootstrap import LEVEL, Draws, bootstrap
from detmap.metrics.documents import as_metrics, notice_rows, protocol_rules
from detmap.metrics.evaluation import count_truth
from detmap.metrics.gatekeeper import Gatekeeper
from detmap.metrics.gates import Gate
from detmap.metrics.schema import (
    ComparisonResult,
    Interval,
    ModelInputs,
    ModelRow,
    PairedResampling,
    RunRow,
    TruthInputs,
)
from detmap.settings.options import AnalysisOptions, BootstrapOptions, GateOptions


class Study:
    """Resamples the models that have match tables, and tests each against the baseline.

    Attributes:
        baseline: the name of the model that the others are held against.
        recipes: every model's runs, by its name.
        runs: the run that is shown of each model that came with its detections, by the model's name.
        slicings: the members of the slices that the options ask for.
        saved_paths: the files of the others, or None for one that was given as an object.
        gates: the outcome of each gate for each model but the baseline.
        notices: those about the comparison, and then each model's own.
    """

    def __init__(
        self,
        runs: Mapping[str, Sequence[Run]],
        baseline: str,
        limits: GateOptions,
        options: BootstrapOptions,
        analysis: AnalysisOptions,
    ) -> None:
        """Check that the models can be compared, check their gates, and resample them."""
        self.baseline = baseline
        self.recipes = {name: Recipe(of_model) for name, of_model in runs.items()}
        models = {name: recipe.shown for name, recipe in self.recipes.items()}
        self.runs = {name: model for name, model in models.items() if isinstance(model, LiveRun)}
        self._models = models
        self._rivals = {name: recipe for name, recipe in self.recipes.items() if name != baseline}
        self._first = next(iter(self.runs.values()))  # it stands for all in what they share: truth and protocol
        self._resamples = options.resamples if self.recipes[baseline].is_live else 0
        self._seed = options.seed
        self._slicer = Slicer(self._first.aligned, analysis.grouping)
        self.slicings = self._slicer.asked_for(analysis.slice_by)

        saved_results = [run for of_model in runs.values() for run in of_model if isinstance(run, Saved)]
        self.saved_paths = [result.path for result in saved_results]
        for result in saved_results:
            result.check_against(self._first)
        for name, recipe in _in_turn(self.recipes):
            fairness.check_same_images(name, recipe)
        self.gates = self._check_gates(limits)
        self._unlike = {
            name: fairness.unlike(name, model, baseline, self.recipes[baseline])
            for name, model in _in_turn(self._rivals)
        }
        self.notices = self._collect_notices()
        self._class_groups = {
            name: by_class_group.measure(recipe, analysis.class_groups, self._first)
            for name, recipe in _in_turn(self.recipes)
            if analysis.class_groups
        }
        self._draws = self._resample()

    def to_dict(self) -> ComparisonResult:
        """Return the JSON result."""
        first = self._first
        meter = changes.ChangeMeter(models=self.recipes, draws=self._draws, baseline=self.baseline, first=first)
        rows = [self._model_row(name, meter) for name in self._models]
        changes.judge(rows, self.baseline)
        if self.slicings:
            self._add_slices(rows)
        protocol = first.protocol
        if len(self._class_maps()) > 1:
            protocol = protocol.replace(detections_class_map="by-model")  # the first model's does not hold for all
        return ComparisonResult(
            format=JSON_FORMAT,
            signature=protocol.signature(),
            protocol=protocol_rules(protocol),
            inputs=TruthInputs(truth=first.inputs["truth"]),
            counts=count_truth(first.truth, first.matches.objects.flagged),
            baseline=self.baseline,
            bootstrap=self._describe_resampling(),
            notices=notice_rows(self.notices),
            models=sorted(rows, key=lambda row: row["rank"]),
            gates=[gate.to_row() for gate in self.gates],
        )

    def _add_slices(self, rows: list[ModelRow]) -> None:
        """Give each model that came with its detections its figures and changes by slice."""
        meter = by_slice.SliceMeter(self._models, self.baseline, resamples=self._resamples, seed=self._seed)
        slices = meter.measure(self.slicings)
        for row in rows:
            if row["name"] in slices:
                row["slices"] = slices[row["name"]]
        by_slice.judge(rows, self.baseline)

    def _check_gates(self, limits: GateOptions) -> list[Gate]:
        """Check the gates of every model but the baseline."""
        slices = GateSlices(self._first, self._slicer)
        gates = []
        for name, model in _in_turn(self._rivals):
            keeper = Gatekeeper(
                model.shown,
                self._first,
                slices=slices,
                name=name,
                baseline=self._models[self.baseline],
                runs=model.runs,
                baseline_runs=self.recipes[self.baseline].runs,
            )
            gates += keeper.check(limits)
        return gates

    def _collect_notices(self) -> list[Notice]:
        """Gather all notices, each once. One that only some models have starts with the model's name."""
        notices = [notice for of_model in self._unlike.values() for notice in of_model]
        if 0 < self._resamples < significance.ENOUGH_DRAWS:
            message = f"{self._resamples} resamples are too few to call most differences. Raise --resamples to 1000."
            notices.append(Notice("few-resamples", message))
        notices += rare_classes.notices(self._first)
        if self.slicings:
            notices += by_slice.threshold_notices(self._models, self.baseline)
        notices += self._single_run_notices()
        titled = [
            (run_title(name, number, len(recipe.runs)), run)
            for name, recipe in self.recipes.items()
            for number, run in enumerate(recipe.runs, 1)
        ]
        for title, run in titled:
            if isinstance(run, Saved):
                notices += run.blind_spots(self._first)
            for notice in run.notices:
                if all(notice in other.notices for _, other in titled):
                    notices.append(notice)
                else:
                    notices.append(Notice(notice.code, f"{title}: {notice.message}"))
        return list(dict.fromkeys(notices))

    def _single_run_notices(self) -> list[Notice]:
        """Say what is assumed where one run is tested against several."""
        notices = []
        for name, recipe in self._rivals.items():
            is_tested = self._resamples and recipe.is_live
            if is_tested and recipe.has_seeds != self.recipes[self.baseline].has_seeds:
                single, several = (self.baseline, name) if recipe.has_seeds else (name, self.baseline)
                message = (
                    f"{single} has one run, so its variance over seeds is unknown. The verdict assumes that of "
                    f"{several}. Give more runs of {single} to measure it."
                )
                notices.append(Notice("single-run", message))
        return notices

    def _resample(self) -> dict[str, Draws]:
        """Score every run on the same resamples, if there are to be any, and average each model's runs."""
        if not self._resamples:
            return {}
        live = {name: recipe.live for name, recipe in self.recipes.items() if recipe.is_live}
        runs = [run for of_model in live.values() for run in of_model]
        for run in runs:
            run.stow()
        at_hand = [run for run in runs if not run.may_stow]
        draws = dict(zip(at_hand, bootstrap(at_hand, self._resamples, self._seed))) if at_hand else {}
        for run in runs:
            if run.may_stow:  # a seed gives the same draws every time, so these can take turns
                (draws[run],) = bootstrap([run], self._resamples, self._seed)
                run.stow()
        return {name: mean_draws([draws[run] for run in of_model]) for name, of_model in live.items()}

    def _describe_resampling(self) -> PairedResampling | None:
        """Say how the intervals and p-values were found, if there are any."""
        if not self._resamples:
            return None
        return PairedResampling(level=LEVEL, resamples=self._resamples, seed=self._seed, correction=changes.CORRECTION)

    def _class_maps(self) -> set[object]:
        """Collect the class maps of all runs. A result of 0.1.0 does not record one, and adds none."""
        class_maps: set[object] = set()
        for recipe in self.recipes.values():
            for run in recipe.runs:
                if isinstance(run, LiveRun):
                    class_maps.add(run.protocol.detections_class_map)
                elif "detections_class_map" in run.protocol:
                    class_maps.add(run.protocol["detections_class_map"])
        return class_maps

    def _model_row(self, name: str, meter: changes.ChangeMeter) -> ModelRow:
        """Return one model's figures and changes, before they are judged."""
        run = self.runs.get(name)
        recipe = self.recipes[name]
        row = ModelRow(
            name=name,
            rank=self._rank_of(name),
            verdict="undefined",
            alike=not self._unlike.get(name),
            inputs=ModelInputs(detections=None if run is None else run.inputs["detections"]),
            metrics=as_metrics(recipe.metrics),
            change=meter.of_metrics(name),
            per_class=meter.of_classes(name),
        )
        if recipe.has_seeds:
            row["runs"] = len(recipe.runs)
            row["deviation"] = as_metrics(recipe.deviation())
            row["per_run"] = [_run_row(each) for each in recipe.runs]
            row["shown_run"] = recipe.shown_number
        if name in self._class_groups:
            row["class_groups"] = copy.deepcopy(self._class_groups[name])
        if run is not None and run.protocol.detections_class_map:
            row["detections_class_map"] = run.protocol.detections_class_map
        if name in self._draws:
            row["intervals"] = self._intervals(name)
        if run is not None:
            row["operating_point"] = run.operating_point
            if name != self.baseline and self.baseline in self.runs:
                row["where"] = differences.where(run, self.runs[self.baseline])
        return row

    def _intervals(self, name: str) -> dict[str, Interval]:
        """Return the interval of each of a model's metrics: over the images, and over its seeds if it has several."""
        recipe = self.recipes[name]
        if not recipe.has_seeds:
            return self._draws[name].intervals(recipe.metrics)
        n_images = len(self._first.truth.images.keys)
        return {
            metric: seeds.interval_of_mean(recipe.values(metric), draws=draws, n_images=n_images)
            for metric, draws in self._draws[name].metrics.items()
        }

    def _rank_of(self, name: str) -> int:
        """Return a model's rank by mAP, from 1. Equal models share a rank."""
        own_map = self.recipes[name].metrics["mAP"] or 0
        better = [other for other in self.recipes.values() if (other.metrics["mAP"] or 0) > own_map]
        return len(better) + 1


def _run_row(run: Run) -> RunRow:
    """Return the metrics of one of a model's runs, and how it was read."""
    detections = run.inputs["detections"] if isinstance(run, LiveRun) else None
    return RunRow(inputs=ModelInputs(detections=detections), metrics=as_metrics(run.metrics))


def _in_turn(recipes: Mapping[str, Recipe]) -> Iterator[tuple[str, Recipe]]:
    """Yield each model after its name, and then stow whatever the work on it has brought back."""
    for name, recipe in recipes.items():
        yield name, recipe
        recipe.stow()
