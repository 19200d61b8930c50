"""Why a score is what it is. Every view reads the evaluation's match table, at the operating IoU."""

from functools import cached_property, partial

from detmap._base import parallel
from detmap._base.arrays import Ints
from detmap.analysis import (
    calibration,
    confusion,
    error_costs,
    errors,
    lrp,
    operating_errors,
    outcomes,
    review,
    slices,
    thresholds,
)
from detmap.analysis.members import Slicer, Slicing
from detmap.analysis.outcome_table import OutcomeTable
from detmap.analysis.surroundings import Surroundings, survey
from detmap.engine.pairs import Pairs
from detmap.metrics import Evaluation
from detmap.metrics.goals import Goals
from detmap.metrics.schema import LRP, Calibration, Errors, Explanation, Extras, Thresholds
from detmap.settings.options import AnalysisOptions

# Views that each keep one core busy, and that are therefore worked out side by side. The longest come first.
_SINGLE_CORE_VIEWS = ("errors", "thresholds", "calibration", "lrp")


class Analysis:
    """Holds the views on one evaluation, and works out each when it is first read."""

    def __init__(self, evaluation: Evaluation, options: AnalysisOptions) -> None:
        """Prepare to analyse an evaluation. The options say which slices to add to those by size."""
        self.evaluation = evaluation
        self.options = options

    @cached_property
    def surroundings(self) -> Surroundings:
        """What lies around the false positives of the operating point."""
        is_fp, _ = confusion.mark_errors(self.evaluation)
        return survey(self.evaluation, is_fp)

    @cached_property
    def outcomes_at_any_score(self) -> Ints:
        """(N,) each detection's outcome if every score is high enough."""
        return outcomes.of_detections(self.evaluation)

    @cached_property
    def all_surroundings(self) -> Surroundings:
        """What lies around the false positives of any score."""
        return survey(self.evaluation, self.outcomes_at_any_score == outcomes.FP)

    @cached_property
    def mix_ups(self) -> Pairs:
        """The objects that are taken for another class at the operating point, each with its detection."""
        return confusion.find_mix_ups(self.evaluation, self.surroundings.close)

    @cached_property
    def operating_kinds(self) -> operating_errors.OperatingKinds:
        """The kind of each false positive and false negative at the operating point."""
        return operating_errors.settle(self.evaluation, self.surroundings, self.mix_ups)

    @cached_property
    def kinds(self) -> errors.Kinds:
        """TIDE's kind of error of each detection and object, over all scores."""
        return errors.classify(self.evaluation, self.all_surroundings)

    @cached_property
    def errors(self) -> Errors:
        """The count of each kind of error, and the mAP that fixing it would gain."""
        return error_costs.weigh(self.evaluation, self.kinds)

    @cached_property
    def confusion(self) -> confusion.Confusion:
        """The confusion matrix at the operating point."""
        return confusion.confusion_matrix(self.evaluation, self.mix_ups)

    @cached_property
    def calibration(self) -> Calibration:
        """Precision against score."""
        return calibration.reliability(self.evaluation)

    @cached_property
    def thresholds(self) -> Thresholds:
        """The score thresholds to deploy."""
        return thresholds.to_deploy(self.evaluation, Goals.of(self.evaluation.options))

    @cached_property
    def lrp(self) -> LRP:
        """The least Localisation Recall Precision error of each class."""
        return lrp.optimal_lrp(self.evaluation)

    @cached_property
    def slicer(self) -> Slicer:
        """What finds the members of the slices by any field."""
        return Slicer(self.evaluation.aligned, self.options.grouping, attributes_read=bool(self.options.slice_by))

    @cached_property
    def slicings(self) -> list[Slicing]:
        """The members of the slices that the options ask for."""
        return self.slicer.asked_for(self.options.slice_by)

    def check_slices(self) -> None:
        """Raise now for a field or a table that gives no slices, rather than when they are first shown."""
        _ = self.slicings

    def outcome_table(self) -> OutcomeTable:
        """Return every detection and object with its outcome."""
        return OutcomeTable(self.evaluation, self.kinds, self.operating_kinds, self.slicings)

    def without_ranking(self) -> Extras:
        """Return the views that need no scores, as a JSON result holds them."""
        return Extras(
            operating_errors=self.operating_kinds.counts(),
            confusion=self.confusion.to_dict(),
            slices=slices.every(self.evaluation, self.slicings),
            worst_images=review.worst_images(self.evaluation),
        )

    def to_dict(self) -> Explanation:
        """Return every view as a JSON result holds it."""
        _ = self.all_surroundings  # this takes all cores by itself
        parallel.thread_map(partial(getattr, self), _SINGLE_CORE_VIEWS)
        return Explanation(
            thresholds=self.thresholds,
            operating_errors=self.operating_kinds.counts(),
            errors=self.errors,
            confusion=self.confusion.to_dict(),
            calibration=self.calibration,
            lrp=self.lrp,
            slices=slices.every(self.evaluation, self.slicings),
            worst_images=review.worst_images(self.evaluation),
            label_mistakes=review.label_mistakes(self.evaluation, self.kinds),
        )
