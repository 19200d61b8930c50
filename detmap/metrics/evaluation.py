"""One model's match table with everything that follows from it directly."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from detmap._base.arrays import Bools, Floats, defined
from detmap.data import TruthRows
from detmap.data.rows import REGION
from detmap.engine import curves
from detmap.engine.matching import Matches
from detmap.engine.pairs import Pairs
from detmap.errors import InputError, Notice
from detmap.metrics import operating, unscored
from detmap.metrics.documents import with_figures
from detmap.metrics.goals import Goals
from detmap.metrics.per_class import class_rows, recall_and_ap_by_size
from detmap.metrics.ranked import Ranked, class_span, ranked_detections, true_positives_among
from detmap.metrics.schema import Agreement, ClassRow, Counts, OperatingPoint, TruthCounts
from detmap.metrics.summary import Aggregator
from detmap.metrics.sweep import Sweep, sweep_scores
from detmap.settings import parsing
from detmap.settings.options import OperatingOptions
from detmap.settings.protocols import INTERPOLATIONS
from detmap.settings.score import ClassScores

if TYPE_CHECKING:
    from detmap.metrics.digests import Digests

_THRESHOLDS_IN_MESSAGE = 12  # enough for all of COCO's, and short where there are a hundred


class Evaluation:
    """Holds a match table's AP and summary metrics. It works out every other figure when that is first read.

    Attributes:
        object_counts: (A, K) how many objects count, by area range and class.
        steps: the places at which a precision-recall curve can rise.
        ap_table: AP and recall by area range, class and IoU threshold.
        metrics: the summary metrics by name. An undefined one is None.
        class_thresholds: (K,) each class's score threshold, if they are stated by class; NaN where none is needed.
        notices: those of the alignment. The diagnoses add theirs.
    """

    def __init__(self, matches: Matches, options: OperatingOptions) -> None:
        """Build the curves of a match table, and average the areas under them."""
        self.matches = matches
        self.options = options
        self.aligned = matches.aligned
        self.protocol = matches.aligned.protocol
        self.interpolation = INTERPOLATIONS[self.protocol.interpolation]
        self.notices: list[Notice] = matches.aligned.notices

        self.class_thresholds: Floats | None = None
        if isinstance(options.score, ClassScores):
            from detmap.metrics.class_scores import thresholds_by_label

            self.class_thresholds, notices = thresholds_by_label(self.aligned, options.score)
            self.notices += notices

        self.object_counts = matches.ranking.object_counts
        self.steps = curves.condense(matches.ranking)
        self.ap_table = curves.trace(self.steps, self.object_counts, len(self.protocol.iou), self.interpolation)
        if self.protocol.no_scores:  # AP needs a ranking
            self.ap_table.ap.fill(np.nan)
        self.aggregator = Aggregator(matches)
        metrics = self.aggregator.metrics(self.ap_table, self.object_counts)
        self.metrics = {name: defined(value) for name, value in metrics.items()}

    # What was scored.

    @cached_property
    def class_names(self) -> list[str]:
        """The name of each class, by label."""
        return self.aligned.truth.classes.titles()

    @cached_property
    def classes_with_objects(self) -> list[int]:
        """The labels of the classes that have an object that counts."""
        labels: list[int] = np.flatnonzero(self.object_counts[0]).tolist()
        return labels

    @cached_property
    def counts(self) -> Counts:
        """The numbers of images, objects, classes and detections."""
        of_truth = count_truth(self.aligned.truth, self.matches.objects.flagged)
        return {**of_truth, "detections": len(self.aligned.detections)}

    @cached_property
    def digests(self) -> "Digests":
        """The digests that tell whether two results share their ground truth."""
        from detmap.metrics.digests import digest_truth  # hashlib is slow to import, and only JSON results need it

        return digest_truth(self.aligned.joined.truth, self.protocol)

    @property
    def fingerprint(self) -> str:
        """The digest of the objects and their classes."""
        return self.digests.objects

    # At any IoU threshold.

    def iou_index(self, iou_threshold: float | None) -> int:
        """Find an IoU threshold that a user names. None stands for the operating one."""
        if iou_threshold is None:
            return self.protocol.operating_index
        index = self.protocol.index_of(parsing.number(iou_threshold))
        if index is None:
            evaluated = ", ".join(f"{value:g}" for value in self.protocol.iou[:_THRESHOLDS_IN_MESSAGE])
            raise InputError(f"IoU {iou_threshold} was not evaluated, only {evaluated}. Add it with iou=.")
        return index

    def curve(self, label: int, iou_index: int) -> curves.Curve:
        """Return one class's precision-recall curve at an IoU threshold."""
        part = class_span(self.matches, label)
        scores = self.aligned.detections.scores[self.matches.order[part]]
        is_tp, is_fp = self.matches.ranking.outcomes(iou_index, part=part)
        return curves.curve(scores, is_tp=is_tp, is_fp=is_fp, n_objects=int(self.object_counts[0, label]))

    # At the operating IoU.

    @property
    def operating_iou(self) -> float:
        """The IoU threshold of the operating point."""
        return self.protocol.iou[self.protocol.operating_index]

    @cached_property
    def ranked(self) -> Ranked:
        """All detections that take part, with their outcomes."""
        return ranked_detections(self.matches)

    @cached_property
    def partners(self) -> Pairs:
        """Every match, whatever its score, those with ignored objects included."""
        return self.matches.matched(self.protocol.operating_index)

    @cached_property
    def true_positives(self) -> Pairs:
        """The matches that are true positives."""
        return true_positives_among(self.partners, self.matches)

    def false_negatives(self, among: Bools | None = None) -> Bools:
        """Mark the objects that count, and that none of some detections hits; by default none of all."""
        pairs = self.true_positives
        hit = pairs.object if among is None else pairs.object[among[pairs.detection]]
        is_fn = self.matches.objects.counted()
        is_fn[hit] = False
        return is_fn

    def sweep(self, label: int | None = None, at: Floats | None = None) -> Sweep:
        """Count the outcomes of one class, or of all, at some score thresholds; by default at all worth trying."""
        if label is None and at is None:
            return self._whole_sweep
        return sweep_scores(self.matches, label, at)

    @cached_property
    def _whole_sweep(self) -> Sweep:
        """The sweep of all classes, which is kept since it sorts every score and several figures need it."""
        return sweep_scores(self.matches)

    # At the operating point, which is the operating IoU and one score threshold, or one for each class.

    @cached_property
    def score_threshold(self) -> float | None:
        """The score threshold of the operating point: as stated, or else chosen by the goals. None if by class."""
        stated = self.options.fixed_score
        if stated is None:
            return operating.choose_score_threshold(self.matches, self.sweep(), Goals.of(self.options))
        return None if isinstance(stated, ClassScores) else stated

    @cached_property
    def reaches_score(self) -> Bools:
        """(N,) which detections reach the score threshold that applies to them."""
        detections = self.aligned.detections
        if self.class_thresholds is not None:
            return detections.scores >= self.class_thresholds[detections.label]
        assert self.score_threshold is not None, "only thresholds by class take its place"
        return detections.scores >= self.score_threshold

    @cached_property
    def missed(self) -> Bools:
        """(G,) which objects are false negatives at the operating point."""
        return self.false_negatives(self.reaches_score)

    @cached_property
    def shown(self) -> Ranked:
        """The detections that count at the operating point."""
        return ranked_detections(self.matches, self.reaches_score).without_ignored()

    @cached_property
    def operating_point(self) -> OperatingPoint:
        """The outcomes and rates of all classes together."""
        point = operating.describe_operating_point(self.matches, self.shown, self.score_threshold, self.options)
        if self.protocol.no_scores:
            point["score"] = None
            point["chosen_by"] = "no scores"
            point["mean_iou"] = unscored.mean_iou(self)
        return point

    @cached_property
    def agreement(self) -> Agreement | None:
        """How the boxes and the scores compare with the original model's, if both sides have scores."""
        if self.protocol.truth_score is None or self.protocol.no_scores:
            return None
        from detmap.metrics.agreement import measure_agreement

        return measure_agreement(self.aligned, n_objects=int(self.object_counts[0].sum()))

    @cached_property
    def per_class(self) -> list[ClassRow]:
        """Each class's AP, outcomes and rates, by label."""
        counts = operating.count_by_class(self.matches, self.shown)
        rows = class_rows(names=self.class_names, ap=self.ap_table.ap[0], counts=counts, protocol=self.protocol)
        if self.class_thresholds is not None:
            for row, threshold in zip(rows, self.class_thresholds):
                row["score"] = defined(threshold)
        if self.protocol.no_scores:
            for row, mean_iou in zip(rows, unscored.mean_iou_by_class(self)):
                row["mean_iou"] = defined(mean_iou)
        # These come last, since programs may read the CSV file's earlier columns by position.
        last_figures = recall_and_ap_by_size(self.ap_table, self.aligned)
        return [with_figures(row, figures) for row, figures in zip(rows, last_figures)]


def count_truth(truth: TruthRows, ignored: Bools) -> TruthCounts:
    """Count a ground truth's images, its objects, those of them that are ignored, and the classes that have any."""
    objects_by_class = np.bincount(truth.label[truth.flags & REGION == 0])  # an ignored region has no real class
    return TruthCounts(
        images=len(truth.images.keys),
        objects=len(truth),
        ignored=int(ignored.sum()),
        classes=int(np.count_nonzero(objects_by_class)),
    )
