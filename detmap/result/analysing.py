"""The curves, intervals and analyses of one model's result. Each loads its modules on first use."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, cast

from detmap._base import parallel
from detmap._base.arrays import Array
from detmap.data import TruthRows
from detmap.engine.align.subsets import find_class
from detmap.engine.curves import Curve
from detmap.errors import InputError
from detmap.metrics import Evaluation, schema
from detmap.metrics.goals import Goals
from detmap.result.base import Reported
from detmap.result.plotting import Plotted
from detmap.settings.catalog import parse_options
from detmap.settings.options import Options
from detmap.settings.unscored import needs_scores

if TYPE_CHECKING:
    from detmap.analysis import Analysis
    from detmap.analysis.confusion import Confusion
    from detmap.metrics.false_alarms import FalseAlarmCurve
    from detmap.metrics.mean_curve import MeanCurve


class Analysed(Reported, Plotted):
    """The methods of `Result` that look into its match table."""

    def __init__(self, evaluation: Evaluation, options: Options, inputs: list[object]) -> None:
        """Hold a finished evaluation, with no view on it yet."""
        super().__init__(options, inputs)
        self._evaluation = evaluation
        self._views: Analysis | None = None

    def curve(self, name: str | int, iou: float | None = None) -> Curve:
        """Return one class's precision and recall after each detection, by default at the operating IoU."""
        self._require_scores("curve")
        evaluation = self._evaluation
        label = find_class(evaluation.aligned.truth.classes, name, "curve")
        iou_index = evaluation.iou_index(iou)
        if not evaluation.object_counts[0, label]:
            raise InputError(f"curve: class {name!r} has no objects, so its recall is undefined.")
        return evaluation.curve(label, iou_index)

    def mean_curve(self, iou: float | None = None) -> "MeanCurve":
        """Return the classes' mean ``precision`` at each ``recall``, and its area ``ap``: the mAP at that IoU."""
        from detmap.metrics.mean_curve import mean_curve

        self._require_scores("mean_curve")
        evaluation = self._evaluation
        iou_index = evaluation.iou_index(iou)
        if not evaluation.classes_with_objects:
            raise InputError("mean_curve: no class has objects, so recall is undefined.")
        return mean_curve([evaluation], evaluation.classes_with_objects, iou_index)

    def intervals(self, resamples: int | None = None, seed: int | None = None) -> schema.Intervals:
        """Estimate a 95% interval for each metric, by a bootstrap over images. The defaults are the run's options."""
        from detmap.metrics.bootstrap import intervals

        if resamples is None:
            resamples = self._options.bootstrap.resamples
        if seed is None:
            seed = self._options.bootstrap.seed
        checked = parse_options({"resamples": resamples, "seed": seed}).bootstrap
        with parallel.using(self._options.run.threads):
            return intervals(self._evaluation, checked.resamples, checked.seed)

    def explain(self) -> schema.Explanation:
        """Return every analysis, as ``--explain`` adds it to the JSON result."""
        return copy.deepcopy(self._explanation)

    def operating_errors(self) -> schema.OperatingErrors:
        """Return the ``FP`` and ``FN`` of each kind of error at the operating point. They add up to its FP and FN."""
        with parallel.using(self._options.run.threads):
            return self._analysis().operating_kinds.counts()

    def errors(self) -> schema.Errors:
        """Return the ``count`` and ``dAP`` of each of TIDE's six kinds of error, over all scores."""
        self._require_scores("errors")
        with parallel.using(self._options.run.threads):
            return copy.deepcopy(self._analysis().errors)

    def confusion(self) -> "Confusion":
        """Return ``labels`` and ``matrix`` (true class by reported class), each ending in the background."""
        with parallel.using(self._options.run.threads):
            return self._analysis().confusion

    def thresholds(
        self,
        min_precision: float | None = None,
        min_recall: float | None = None,
        *,
        max_fp_per_image: float | None = None,
        score: str | None = None,
    ) -> schema.Thresholds:
        """Choose score thresholds to deploy, ``overall`` and ``per_class``. The default goals are the run's.

        `score` names an F-score to make the most of, such as ``"best-f2"``.
        """
        from detmap.analysis.thresholds import to_deploy

        self._require_scores("thresholds")
        goals = self._goals(
            min_precision=min_precision, min_recall=min_recall, max_fp_per_image=max_fp_per_image, score=score
        )
        return to_deploy(self._evaluation, goals)

    def false_alarms(self, name: str | int | None = None) -> "FalseAlarmCurve":
        """Return ``recall`` against ``fp_per_image`` at each of the ``scores``, for one class or for all together."""
        from detmap.metrics.false_alarms import false_alarm_curve

        self._require_scores("false_alarms")
        if name is None:
            return false_alarm_curve(self._evaluation)
        label = find_class(self._evaluation.aligned.truth.classes, name, "false_alarms")
        return false_alarm_curve(self._evaluation, label)

    @cached_property
    def miss_rate(self) -> schema.MissRate:
        """The log-average miss rate, ``overall`` and ``per_class``."""
        from detmap.metrics.false_alarms import miss_rates

        return miss_rates(self._evaluation)

    def slices(self, by: str | Mapping[str, Iterable[int | str]] = "size") -> list[schema.Slice]:
        """Return the figures by ``"size"``, by a field as ``slice_by`` takes it, or by named groups of images."""
        from detmap.analysis import members, slices
        from detmap.formats.table.groups import from_mapping

        if not isinstance(by, str | Mapping):
            raise InputError("slices: give a field's name or a mapping of groups. Give a table to evaluate as groups=.")
        with parallel.using(self._options.run.threads):
            if isinstance(by, Mapping):
                slicing = members.Slicer(self._evaluation.aligned, from_mapping(by)).by_named_groups()
            elif by == members.BY_SIZE:
                return slices.by_size(self._evaluation)
            else:
                slicing = self._analysis().slicer.by(by)
            return slices.score(self._evaluation, slicing)

    def outcomes(self) -> dict[str, Array]:
        """Return every detection and object with its outcome, partner and IoU, as columns for a data frame."""
        with parallel.using(self._options.run.threads):
            return self._analysis().outcome_table().whole()

    def _goals(self, **given: object) -> Goals:
        """Check the goals that are given to a method. If all are None, return those of the run."""
        options = parse_options(given).operating
        if options.fixed_score is not None:
            raise InputError("score: a threshold is no goal to choose one by. Name an F-score, such as 'best-f2'.")
        return Goals.of(options if options.is_stated else self._options.operating)

    def _require_scores(self, method: str) -> None:
        """Refuse a method that ranks detections, if they have no scores."""
        if self._evaluation.protocol.no_scores:
            raise needs_scores(method)

    def _analysis(self) -> "Analysis":
        """Return the views on the evaluation, which keep what they have worked out."""
        from detmap.analysis import Analysis

        if self._views is None:
            self._views = Analysis(self._evaluation, self._options.analysis)
        return self._views

    @cached_property
    def _explanation(self) -> schema.Explanation:
        """Every analysis, worked out once."""
        with parallel.using(self._options.run.threads):
            if self._evaluation.protocol.no_scores:
                return cast(schema.Explanation, self._analysis().without_ranking())
            return self._analysis().to_dict()

    def _truth(self) -> TruthRows:
        """Return the ground truth as it was scored."""
        return self._evaluation.aligned.truth
