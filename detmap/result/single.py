"""One model's result: its figures, and the JSON result that holds them."""

import copy
from functools import cached_property
from typing import TYPE_CHECKING, cast

from detmap._base import parallel
from detmap.metrics import Evaluation, documents, schema, unscored
from detmap.metrics.gates import Gate
from detmap.result.exporting import Exported
from detmap.settings.options import Options

if TYPE_CHECKING:
    from detmap.reports.layout import Block
    from detmap.reports.paper import DataSet


class Result(Exported):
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
        super().__init__(evaluation, options, inputs)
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

    def flat(self, prefix: str = "", *, per_class: bool = False) -> dict[str, float]:
        """Return the defined metrics as plain floats, for TensorBoard, W&B or MLflow."""
        unscored_point = self.operating_point if self.protocol.no_scores else None
        return flat_figures(
            self.metrics, unscored_point, self.class_groups, self.per_class if per_class else [], prefix
        )

    def to_dict(self) -> schema.EvaluationResult:
        """Return the JSON result."""
        from detmap.reports import evaluation

        result = evaluation.to_json_result(self._evaluation, self._extras)
        if self._options.analysis.has_slices:
            from detmap.analysis.slice_digests import digest_slicings

            result["ground_truth_parts"] |= digest_slicings(self._evaluation.aligned.truth, self._analysis().slicings)
        return result

    def __repr__(self) -> str:
        """Show mAP and the signature."""
        return f"<Result mAP={self.metrics['mAP']} {self.signature}>"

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

        path = self._evaluation.aligned.detections.source.path
        name = paper.UNNAMED if path is None else paper.name_of_file(path)
        return paper.of_results({name: self._summary()})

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
