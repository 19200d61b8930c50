"""Score thresholds to deploy."""

from detmap.analysis.deployment import Deployment
from detmap.metrics import Evaluation
from detmap.metrics.documents import unreachable
from detmap.metrics.goals import Goals
from detmap.metrics.schema import ClassThresholds, ThresholdChoice, ThresholdChoices, Thresholds
from detmap.metrics.sweep import Sweep


def to_deploy(evaluation: Evaluation, goals: Goals) -> Thresholds:
    """Find the thresholds of the best F1 and of the goals, for all classes together and for each that has objects."""
    overall = _each_goal_alone(evaluation.sweep(), goals)
    per_class: dict[int, ClassThresholds] = {
        label: {"name": evaluation.class_names[label], **_each_goal_alone(evaluation.sweep(label), goals)}
        for label in evaluation.classes_with_objects
    }
    if goals not in (Goals(), Goals(beta=1)):
        overall["at_all_goals"] = _describe(evaluation.sweep(), evaluation.sweep().choose(goals))
        deployment = Deployment(evaluation, goals)
        for label, row in per_class.items():
            row["at_all_goals"] = _describe(deployment.outcome_of(label), 0 if deployment.meets_goals(label) else None)
    return Thresholds(
        min_precision=goals.min_precision,
        min_recall=goals.min_recall,
        max_fp_per_image=goals.max_fp_per_image,
        beta=goals.beta,
        overall=overall,
        per_class=list(per_class.values()),
    )


def _each_goal_alone(sweep: Sweep, goals: Goals) -> ThresholdChoices:
    """Choose among the thresholds of one sweep: for the best F1, for the precision and for the recall."""
    chosen = ThresholdChoices(best_f1=_describe(sweep, sweep.choose(Goals())))
    if goals.min_precision is not None:
        chosen["at_min_precision"] = _describe(sweep, sweep.choose(Goals(min_precision=goals.min_precision)))
    if goals.min_recall is not None:
        chosen["at_min_recall"] = _describe(sweep, sweep.choose(Goals(min_recall=goals.min_recall)))
    return chosen


def _describe(sweep: Sweep, index: int | None) -> ThresholdChoice:
    """Return one threshold of a sweep with its outcomes and rates. None stands for a goal that none meets."""
    if index is None:
        return unreachable()
    return {"reachable": True, "score": float(sweep.score[index]), **sweep.counts.total(slice(index, index + 1))}
