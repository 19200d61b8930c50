"""Choose the score thresholds to ship: one for each class that is ever hit, and one for all others."""

import math

import numpy as np

from detmap.analysis.budget import Ladder, share_budget
from detmap.errors import InputError, Notice, count, first_few
from detmap.metrics import Evaluation
from detmap.metrics.goals import Goals
from detmap.metrics.operating import above_all, choose_score_threshold
from detmap.metrics.ranked import class_span
from detmap.metrics.sweep import Sweep
from detmap.settings.score import OTHERS


class Deployment:
    """Holds the thresholds that best meet some goals. Each class meets them alone, but all share the budget.

    Attributes:
        shared: the best threshold for all classes together, which the classes without their own take.
        own: by label, the threshold of each class that has a true positive to choose it by.
    """

    def __init__(self, evaluation: Evaluation, goals: Goals) -> None:
        """Choose the thresholds."""
        self._evaluation = evaluation
        self._goals = goals
        self.shared = choose_score_threshold(evaluation.matches, evaluation.sweep(), goals)

        sweeps = {label: evaluation.sweep(label) for label in evaluation.classes_with_objects}
        self._sweeps = {
            label: sweep
            for label, sweep in sweeps.items()
            if len(sweep.score) and evaluation.class_names[label] != OTHERS  # no file can name a class called so
        }
        self.own = {label: self._best_alone(label) for label in self._sweeps}
        if goals.max_fp_per_image is not None:
            self.own = self._within_budget(goals.max_fp_per_image)

    def outcome_of(self, label: int) -> Sweep:
        """Count one class's outcomes at the threshold that it takes."""
        return self._evaluation.sweep(label, np.array([self.own.get(label, self.shared)]))

    def meets_goals(self, label: int) -> bool:
        """Tell whether a class hits something at its threshold, and keeps the limits there."""
        outcome = self.outcome_of(label)
        return bool(outcome.counts.tp[0] and outcome.meets(self._goals)[0])

    def by_name(self) -> dict[str, float]:
        """Return the thresholds as ``--score`` takes them."""
        if not math.isfinite(self.shared):
            raise InputError("--save-thresholds: there are no detections to choose thresholds by. Give some.")
        thresholds = {OTHERS: self.shared}  # first, since a saved file is recognised by how it starts
        if not self._evaluation.protocol.class_agnostic:
            thresholds |= {self._evaluation.class_names[label]: score for label, score in self.own.items()}
        return thresholds

    def notices(self) -> list[Notice]:
        """Name the classes with objects whose thresholds are not what the goals ask for."""
        without_own = [label for label in self._evaluation.classes_with_objects if label not in self.own]
        short_of_goals = [label for label in self.own if not self.meets_goals(label)]
        notices = []
        if without_own:
            message = f'No hit to choose a threshold by in {self._named(without_own)}, so that of "*" applies.'
            notices.append(Notice("no-class-threshold", message))
        if short_of_goals:
            message = f"The saved thresholds miss the goal, {self._goals.limits_in_words()}, in "
            message += f"{self._named(short_of_goals)}. "
            if self._goals.max_fp_per_image is None:
                message += f"There they are those of the best {self._goals.f_score}."
            else:
                message += "The budget holds, so such a class may report little or nothing."
            notices.append(Notice("unreachable-class-goal", message))
        return notices

    def _named(self, labels: list[int]) -> str:
        """Count some classes, and name the first few."""
        names = first_few(self._evaluation.class_names[label] for label in labels)
        return f"{count(len(labels), 'class')} ({names})"

    def _best_alone(self, label: int) -> float:
        """Return the threshold that a class would take if it had the whole budget."""
        sweep = self._sweeps[label]
        best = sweep.choose_or_fall_back(self._goals)
        return self._silencing(label) if best is None else float(sweep.score[best])

    def _silencing(self, label: int) -> float:
        """Return the threshold at which a class reports nothing."""
        matches = self._evaluation.matches
        return above_all(matches.aligned.detections.scores[matches.order[class_span(matches, label)]])

    def _within_budget(self, max_fp_per_image: float) -> dict[int, float]:
        """Raise the classes' thresholds as far as it takes for all false positives together to fit the budget."""
        at_shared = np.array([self.shared])
        whole = self._evaluation.sweep(at=at_shared)
        fp_with_own = sum(int(self._evaluation.sweep(label, at_shared).counts.fp[0]) for label in self.own)
        fp_of_others = int(whole.counts.fp[0]) - fp_with_own

        affordable = min(max_fp_per_image * whole.n_images, len(self._evaluation.aligned.detections))
        budget = round(affordable)  # 0.29 * 100 is a little below 29
        if budget and budget / whole.n_images > max_fp_per_image:
            budget -= 1
        budget -= fp_of_others

        ladders = {label: self._ladder(label, self._goals) for label in self.own}
        if sum(int(ladder.fp[0]) for ladder in ladders.values()) > budget:  # the recall cannot be had in every class
            ladders = {label: self._ladder(label, self._goals.replace(min_recall=None)) for label in self.own}
        return share_budget(ladders, budget)

    def _ladder(self, label: int, goals: Goals) -> Ladder:
        """List the thresholds that keep the limits, down to the class's best. Silence is one, unless recall is due."""
        sweep = self._sweeps[label]
        is_allowed = sweep.score >= self.own[label]
        meets_goals = is_allowed & sweep.meets(goals)
        rungs = np.flatnonzero(meets_goals if meets_goals.any() else is_allowed)[::-1]
        ladder = Ladder(score=sweep.score[rungs], tp=sweep.counts.tp[rungs], fp=sweep.counts.fp[rungs])
        if goals.min_recall and meets_goals.any():
            return ladder
        return Ladder(
            score=np.insert(ladder.score, 0, self._silencing(label)),
            tp=np.insert(ladder.tp, 0, 0),
            fp=np.insert(ladder.fp, 0, 0),
        )
