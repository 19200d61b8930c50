"""Score thresholds to deploy."""

from detmap.metrics import Evaluation
from detmap.metrics.documents import unreachable
from detmap.metrics.goals import Goals
from detmap.metrics.schema import ClassThresholds, ThresholdChoice, ThresholdChoices, Thresholds
from detmap.metrics.sweep import Sweep


def to_deploy(evaluation: Evaluation, min_precision: float | None, min_recall: float | None) -> Thresholds:
    """Find the thresholds of the best F1 and of each goal, for all classes together and for each that has objects."""

    def choices(sweep: Sweep) -> ThresholdChoices:
        """Choose among the thresholds of one sweep, for each goal on its own."""
        chosen = ThresholdChoices(best_f1=_describe(sweep, sweep.choose(Goals())))
        if min_precision is not None:
            chosen["at_min_precision"] = _describe(sweep, sweep.choose(Goals(min_precision=min_precision)))
        if min_recall is not None:
            chosen["at_min_recall"] = _describe(sweep, sweep.choose(Goals(min_recall=min_recall)))
        return chosen

    per_class: list[ClassThresholds] = [
        {"name": evaluation.class_names[label], **choices(evaluation.sweep(label))}
        for label in evaluation.classes_with_objects
    ]
    overall = choices(evaluation.sweep())
    return Thresholds(min_precision=min_precision, min_recall=min_recall, overall=overall, per_class=per_class)


def _describe(sweep: Sweep, index: int | None) -> ThresholdChoice:
    """Return one threshold of a sweep with its outcomes and rates. None stands for a goal that none meets."""
    if index is None:
        return unreachable()
    return {"reachable": True, "score": float(sweep.score[index]), **sweep.counts.total(slice(index, index + 1))}
