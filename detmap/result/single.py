"""One model's result."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, cast

from detmap._base import parallel
from detmap._base.arrays import Array
from detmap.data import TruthRows
from detmap.engine.align.subsets import find_class
from detmap.engine.curves import Curve
from detmap.errors import DetmapWarning, InputError
from detmap.metrics import Evaluation, documents, schema, unscored
from detmap.metrics.gates import Gate
from detmap.metrics.goals import Goals
from detmap.result.base import Reported
from detmap.result.plotting import Plotted
from detmap.settings import parsing
from detmap.settings.catalog import parse_options
from detmap.settings.keywords import StrPath
from detmap.settings.options import Options
from detmap.settings.unscored import needs_scores

if TYPE_CHECKING:
    from detmap.analysis import Analysis
    from detmap.analysis.confusion import Confusion
    from detmap.metrics.false_alarms import FalseAlarmCurve
    from detmap.metrics.mean_curve import MeanCurve
    from detmap.reports.layout import Block
    from detmap.reports.paper import DataSet
    from detmap.viewer.server_routes import Site


class Result(Reported, Plotted):
    """One model's scores. An undefined figure is None. ``print`` shows the summary, and a notebook its tables.

    Attributes:
        metrics: ``mAP``, ``mAP50``, ..., and as the protocol has them ``mAP_small``, ``mAR100``, ...
        class_groups: for each group of ``class_groups``, its ``name``, ``classes``, ``objects`` and metrics.
        signature: every setting that affects them, in one line.
        protocol: the same settings in full.
        notices: what was assumed, or why the score may mislead.
        gates: the outcome of each ``fail_under`` and ``fail_over``.
    """

    def __init__(self, evaluation: Evaluation, options: Options, inputs: list[object] | None = None) -> None:
        """Wrap a finished evaluation. Users get a result from `evaluate`, `compare` or `Evaluator.compute`.

        `inputs` is what saving must not overwrite, if that is more than the evaluation's two sides.
        """
        if inputs is None:
            inputs = [evaluation.aligned.joined.truth, evaluation.aligned.joined.detections]
        super().__init__(options, inputs)
        self._evaluation = evaluation
        self._views: Analysis | None = None
        self.metrics: schema.Metrics = documents.as_metrics(evaluation.metrics)
        if options.outputs.save_thresholds:
            from detmap.analysis.deployment import Deployment

            evaluation.notices += Deployment(evaluation, self._goals()).notices()
        if options.analysis.interval:
            from detmap.metrics import rare_classes

            evaluation.notices += rare_classes.notices(evaluation)
        self.notices = list(evaluation.notices)
        self.class_groups: list[schema.ClassGroupRow] = []
        if options.analysis.class_groups:
            from detmap.metrics.class_groups import measure_class_groups

            self.class_groups = measure_class_groups(evaluation, options.analysis.class_groups)
        self.protocol = evaluation.protocol
        self.signature = evaluation.protocol.signature()
        if options.analysis.has_slices and not evaluation.aligned.truth.source.partial:  # else a field may yet come
            self._analysis().check_slices()
        self.gates = self._check_gates()

    @property
    def counts(self) -> schema.Counts:
        """The numbers of images, objects, ignored objects, classes with objects, and detections."""
        return self._evaluation.counts.copy()

    @cached_property
    def per_class(self) -> list[schema.ClassRow]:
        """For each class: ``name``, ``objects``, ``AP``, ``AP50``, ..., and the operating point's figures."""
        return [row.copy() for row in self._evaluation.per_class]

    @cached_property
    def operating_point(self) -> schema.OperatingPoint:
        """The score threshold, and TP, FP, FN, precision, recall and F1 at it."""
        return copy.deepcopy(self._evaluation.operating_point)

    @property
    def agreement(self) -> schema.Agreement | None:
        """Under ``truth_score``, how the boxes and the scores compare with the original model's."""
        with parallel.using(self._options.run.threads):
            return copy.copy(self._evaluation.agreement)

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

    def flat(self, prefix: str = "", *, per_class: bool = False) -> dict[str, float]:
        """Return the defined metrics as plain floats, for TensorBoard, W&B or MLflow."""
        unscored_point = self.operating_point if self.protocol.no_scores else None
        return flat_figures(
            self.metrics, unscored_point, self.class_groups, self.per_class if per_class else [], prefix
        )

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

    def to_dict(self) -> schema.EvaluationResult:
        """Return the JSON result."""
        from detmap.reports import evaluation

        result = evaluation.to_json_result(self._evaluation, self._extras)
        if self._options.analysis.has_slices:
            from detmap.analysis.slice_digests import digest_slicings

            result["ground_truth_parts"] |= digest_slicings(self._evaluation.aligned.truth, self._analysis().slicings)
        return result

    def save_csv(self, path: StrPath) -> None:
        """Write a CSV row for each class."""
        from detmap._base import output
        from detmap.reports import summary

        self._protect_inputs("save_csv", [path])
        header, rows = summary.csv_table(self._summary())
        output.write_csv(header, rows, path)

    def save_outcomes(self, path: StrPath) -> None:
        """Write a CSV row for each detection and object."""
        from detmap.reports import long_csv

        self._protect_inputs("save_outcomes", [path])
        with parallel.using(self._options.run.threads):
            table = self._analysis().outcome_table()
        long_csv.write(table.names, table.parts(long_csv.ROWS_AT_ONCE), table.words, path)

    def save_thresholds(
        self,
        path: StrPath,
        *,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fp_per_image: float | None = None,
        score: str | None = None,
    ) -> None:
        """Choose a score threshold for each class, and write them for ``score=``. The goals are as in `thresholds`."""
        from detmap._base import output
        from detmap.analysis.deployment import Deployment

        self._require_scores("save_thresholds")
        self._protect_inputs("save_thresholds", [path])
        goals = self._goals(
            min_precision=min_precision, min_recall=min_recall, max_fp_per_image=max_fp_per_image, score=score
        )
        deployment = Deployment(self._evaluation, goals)
        output.write_json(deployment.by_name(), path)
        for notice in deployment.notices():
            if notice not in self.notices and not self._options.run.quiet:
                warnings.warn(notice.message, DetmapWarning, stacklevel=2)

    def save_plots(self, folder: StrPath) -> None:
        """Write every plot into a folder, as PNG files."""
        from detmap.reports import plots, targets

        self._protect_inputs("save_plots", targets.plot_files(folder))
        plots.save_all(self._analysis(), folder)
        self._warn(plots.describe_missing(self._evaluation.class_names))

    def save_pictures(self, folder: StrPath, images: StrPath | None = None, *, n_images: int = 20) -> None:
        """Write the images with the most errors into a folder, as JPEG files with their shapes drawn.

        Their pictures come from the folder `images`. What an earlier call wrote into `folder` is replaced.
        """
        from detmap.viewer.pictures import Pictures
        from detmap.viewer.worst_pictures import WorstPictures

        if type(n_images) is not int or n_images < 1:
            raise InputError(f"n_images: give a whole number from 1, not {n_images!r}.")
        pictures = Pictures(self._truth().images, self._named_folder(images) or self._folder_near_labels())
        with parallel.using(self._options.run.threads):
            worst = WorstPictures(self._analysis(), pictures, parsing.path(folder), n_images)
            self._protect_inputs("save_pictures", worst.paths.values(), pictures.images.folder)
            worst.save()
        for problem in worst.problems():
            self._warn(problem)

    def save_report(self, path: StrPath, images: StrPath | None = None) -> None:
        """Write one HTML file that opens offline. Thumbnails come from the folder `images`."""
        from detmap.viewer import page

        self._protect_inputs("save_report", [path], images)
        folder = self._named_folder(images)
        with parallel.using(self._options.run.threads):
            page.write_evaluation(self._analysis(), self._explained_summary(), path, folder)
        self._warn(self._describe_named_folder(folder))

    def __repr__(self) -> str:
        """Show mAP and the signature."""
        return f"<Result mAP={self.metrics['mAP']} {self.signature}>"

    def _goals(self, **given: object) -> Goals:
        """Check the goals that are given to a method. If all are None, return those of the run."""
        options = parse_options(given).operating
        if options.fixed_score is not None:
            raise InputError("score: a threshold is no goal to choose one by. Name an F-score, such as 'best-f2'.")
        return Goals.of(options if options.is_stated else self._options.operating)

    def _require_scores(self, method: str) -> None:
        """Refuse a method that ranks detections, if they have no scores."""
        if self.protocol.no_scores:
            raise needs_scores(method)

    def _check_gates(self) -> list[Gate]:
        """Check the gates, and import only what they need."""
        limits = self._options.gates
        if not limits.fail_under and not limits.fail_over:
            return []
        from detmap.metrics.gatekeeper import Gatekeeper

        slices = None
        if limits.may_name_slices:
            from detmap.analysis.gate_slices import GateSlices

            slices = GateSlices(self._evaluation, self._analysis().slicer)
        return Gatekeeper(self._evaluation, self._evaluation, slices=slices).check(limits)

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
            if self.protocol.no_scores:
                return cast(schema.Explanation, self._analysis().without_ranking())
            return self._analysis().to_dict()

    def _explanation_as_extras(self) -> schema.Extras:
        """Return the analyses as optional keys of a result, where an `Explanation` has them all."""
        return cast(schema.Extras, dict(self._explanation))

    @cached_property
    def _extras(self) -> schema.Extras:
        """The keys that options add to the JSON result."""
        wanted = self._options.analysis
        extras = schema.Extras()
        if wanted.explain or wanted.has_slices:
            extras = self._explanation_as_extras()
        if self.protocol.no_scores:
            extras["confusion"] = self.confusion().to_dict()
        if self.agreement is not None:
            extras["agreement"] = self.agreement
        if wanted.class_groups:
            extras["class_groups"] = self.class_groups
        if wanted.interval:
            extras["intervals"] = self.intervals()
        if self.gates:
            extras["gates"] = [gate.to_row() for gate in self.gates]
        return extras

    def _summary(self) -> schema.Summary:
        """Return all that a report shows. That leaves out the digests, which take time."""
        from detmap.reports import evaluation

        return evaluation.summarize(self._evaluation, self._extras)

    def _explained_summary(self) -> schema.Summary:
        """Return the summary with every analysis, as the page shows it."""
        from detmap.reports import evaluation

        return evaluation.summarize(self._evaluation, self._extras | self._explanation_as_extras())

    def _scores(self) -> "DataSet":
        """Return what a paper's table shows, under the name of the detections' file."""
        from detmap.reports import paper

        source = self._evaluation.aligned.detections.source
        name = paper.UNNAMED if source.traits.from_caller else paper.name_of_file(source.name)
        return paper.of_results({name: self._summary()})

    def _truth(self) -> TruthRows:
        """Return the ground truth as it was scored."""
        return self._evaluation.aligned.truth

    def _site(self, folder: str | None) -> "Site":
        """Prepare what the viewer's server gives out."""
        from detmap.viewer import page, source
        from detmap.viewer.pictures import Pictures
        from detmap.viewer.server_routes import Site

        data = source.of_evaluation(self._analysis())
        html = page.render_evaluation(self._analysis(), self._explained_summary(), folder, served=data)
        return Site(page=html, pictures=Pictures(data.images, folder), details=data.detail_packers())

    def _blocks(self, *, all_classes: bool) -> "list[Block]":
        """Lay the summary out as headings, sentences and tables."""
        from detmap.reports import summary

        return summary.blocks(self._summary(), all_classes=all_classes)


def flat_figures(
    metrics: schema.Metrics,
    unscored_point: schema.OperatingPoint | None,
    groups: list[schema.ClassGroupRow],
    classes: list[schema.ClassRow],
    prefix: str,
) -> dict[str, float]:
    """Name the defined metrics, each group's mAP and some classes' AP. Without scores, add the operating point's."""
    figures = dict(documents.by_name(metrics))
    if unscored_point is not None:
        figures |= {name: documents.by_name(unscored_point)[name] for name in unscored.FIGURES}
    figures |= {f"mAP/{row['name']}": row["mAP"] for row in groups}
    figures |= {f"AP/{row['name']}": row["AP"] for row in classes}
    return {prefix + name: value for name, value in figures.items() if value is not None}
