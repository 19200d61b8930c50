"""Pass or fail, for CI. A gate that cannot be checked is an error, never a pass."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import product

from detmap._phrasing import for_the_caller
from detmap.errors import InputError
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.gate_figures import Figure, Subject, parse_subject
from detmap.metrics.gate_limits import Limit
from detmap.metrics.gate_parts import Model, Part, Slices, whole
from detmap.metrics.gates import Gate
from detmap.settings.options import GateOptions


class Gatekeeper:
    """Checks one model's gates."""

    def __init__(
        self,
        model: Model,
        evaluation: Evaluation,
        *,
        slices: Slices | None,
        name: str | None = None,
        baseline: Model | None = None,
        runs: Sequence[Model] = (),
        baseline_runs: Sequence[Model] = (),
    ) -> None:
        """Prepare to check a model.

        Args:
            evaluation: tells which classes and metrics there are. For a saved result, it is another model's.
            slices: needed only if a gate may name a slice.
            name: the model's name in a comparison.
            baseline: the baseline of that comparison.
            runs, baseline_runs: all the runs that `model` and `baseline` are one of. Gates go by their means.
        """
        self._model = model
        self._evaluation = model if isinstance(model, Evaluation) else evaluation
        self._slices = slices
        self._name = name
        self._baseline = baseline
        self._runs = runs or [model]
        self._baseline_runs = baseline_runs

    def check(self, options: GateOptions) -> list[Gate]:
        """Check every gate. Those of --max-drop need a baseline, and are left to a comparison."""
        limits = {"fail-under": options.fail_under, "fail-over": options.fail_over}
        if self._baseline is not None:
            limits["max-drop"] = options.max_drop
        gates = []
        for option, bounds in limits.items():
            with _errors_about(f"--{option}"):
                gates += [self._check(option, metric, bound) for metric, bound in bounds]
        return gates

    def _check(self, option: str, metric: str, bound: float) -> Gate:
        """Check one gate, and say whose figure it is and at which score threshold."""
        subject = parse_subject(metric, self._evaluation, self._slices)
        if option == "fail-under" and subject.lower_is_better:
            raise InputError(f"a lower {subject.key} is better, so this would fail the better model. Use --fail-over.")
        limit = Limit(option=option, bound=bound, lower_is_better=subject.lower_is_better, is_count=subject.is_count)
        figures, left_out = self._figures_to_check(subject)
        measure = self._worsening if option == "max-drop" else self._value
        measured = [(subject.title(figure), measure(subject, figure)) for figure in figures]
        values = sorted(measured, key=lambda entry: -limit.excess(entry[1]))
        _, worst = values[0]

        failed_for = []
        if subject.scope.has_star:
            failed_for = [title for title, value in values if not limit.allows(value)]
            message = f"{metric} {limit.describe_each(values, left_out, subject.noun)}."
        else:
            message = f"{metric} {limit.describe(worst)}."
        if self._name:
            whose = self._name if len(self._runs) == 1 else f"{self._name} (mean of {len(self._runs)} runs)"
            message = f"{whose}: {message}"
        held_score = None
        if self._holds_threshold(subject):
            held_score = self._baseline_score
            message += for_the_caller(
                f" That is at the baseline's score threshold, {held_score:.6g}. "
                "To give each model its own, use --score best-f1."
            )
        return Gate(
            option=option,
            model=self._name,
            metric=metric,
            limit=bound,
            value=worst,
            passed=limit.allows(worst),
            message=message,
            held_score=held_score,
            failed_for=tuple(failed_for),
            left_out=tuple(left_out),
        )

    def _figures_to_check(self, subject: Subject) -> tuple[list[Figure], list[str]]:
        """Return a gate's figures, and the names of those that a star leaves out because they have no objects."""
        figures = []
        left_out = []
        for figure in subject.figures:
            is_optional = subject.scope.has_star and subject.needs_objects
            if is_optional and not figure.has_objects(self._part(self._model, figure)):
                left_out.append(subject.title(figure))
            else:
                figures.append(figure)
        if not figures:
            raise _undefined(subject)
        return figures, left_out

    def _value(self, subject: Subject, figure: Figure) -> float:
        """Return the model's value of a figure, at the score threshold that applies to it."""
        if self._holds_threshold(subject):
            return self._mean_in(self._runs_at_baseline_score, subject, figure, may_report_nothing=True)
        return self._mean_in(self._runs, subject, figure, may_report_nothing=subject.scope.has_star)

    def _worsening(self, subject: Subject, figure: Figure) -> float:
        """Return how much worse a figure is than the baseline's."""
        assert self._baseline is not None, "only a comparison takes --max-drop"
        baseline_runs = self._baseline_runs or [self._baseline]
        if self._holds_threshold(subject):
            if len(baseline_runs) > 1:  # both means must be at the same threshold
                baseline_runs = self._baseline_runs_at_its_score
        elif subject.is_at_threshold:
            for run, baseline_run in product(self._runs, baseline_runs):
                _check_chosen_alike(subject, model=run, baseline=baseline_run)
        before = self._mean_in(baseline_runs, subject, figure, may_report_nothing=subject.scope.has_star)
        now = self._value(subject, figure)
        return now - before if subject.lower_is_better else before - now

    def _mean_in(self, runs: Sequence[Model], subject: Subject, figure: Figure, *, may_report_nothing: bool) -> float:
        """Return the mean of a figure over some runs. A single run's count stays a whole number."""
        values = [self._value_in(run, subject, figure, may_report_nothing=may_report_nothing) for run in runs]
        return values[0] if len(values) == 1 else math.fsum(values) / len(values)

    def _value_in(self, model: Model, subject: Subject, figure: Figure, *, may_report_nothing: bool) -> float:
        """Return a model's value of a figure, and refuse one that is undefined.

        With `may_report_nothing`, a model that reports nothing has precision 0: it has failed, not gone unmeasured.
        """
        part = self._part(model, figure)
        value = figure.look_up(part)
        if value is not None:
            return value
        if may_report_nothing and figure.key == "precision" and figure.reports_nothing(part):
            return 0.0
        if not isinstance(model, Evaluation):
            raise InputError(
                f"{subject.metric} is undefined in the saved result. Give that model's detections in its place."
            )
        raise _undefined(subject)

    def _part(self, model: Model, figure: Figure) -> Part:
        """Return a model's figures on the data that a figure is about."""
        if figure.field is None or self._slices is None:
            return whole(model, n_images=len(self._evaluation.aligned.truth.images.keys))
        return self._slices.part(model, figure.field, figure.slice_name)

    def _holds_threshold(self, subject: Subject) -> bool:
        """Tell whether a figure is measured at the baseline's score threshold, as a rate is unless one is stated.

        A threshold that is tuned again would hide a shift in the scores, which breaks a deployed model.
        """
        is_stated = self._evaluation.options.is_stated
        return subject.is_at_threshold and not is_stated and self._baseline_score is not None

    @cached_property
    def _baseline_score(self) -> float | None:
        """The baseline's score threshold. None outside a comparison, and for a baseline with no detections."""
        if self._baseline is None:
            return None
        if self._baseline.operating_point.get("by_class"):
            raise InputError(
                "the baseline was saved with a score threshold for each class. "
                "Give the same thresholds with --score, or evaluate the baseline again."
            )
        return self._baseline.operating_point["score"]

    @cached_property
    def _runs_at_baseline_score(self) -> list[Model]:
        """The model's runs at the baseline's score threshold."""
        return [self._at_baseline_score(run, str(self._name)) for run in self._runs]

    @cached_property
    def _baseline_runs_at_its_score(self) -> list[Model]:
        """The baseline's runs, all at the score threshold of the one that stands for them."""
        return [self._at_baseline_score(run, "a run of the baseline") for run in self._baseline_runs]

    def _at_baseline_score(self, model: Model, title: str) -> Model:
        """Return a run with its operating point at the baseline's score threshold."""
        if isinstance(model, Evaluation):
            return Evaluation(model.matches, model.options.replace(score=self._baseline_score))
        if model.operating_point["score"] != self._baseline_score:
            raise InputError(
                f"{title} is a saved result, so it has no rates at the baseline's score threshold. "
                "Give its detections, or let each model keep its own threshold with --score best-f1."
            )
        return model


def _undefined(subject: Subject) -> InputError:
    """Return the error for a figure that has no value."""
    return InputError(f"{subject.metric} is undefined here, as it has nothing to count. Gate on another metric.")


def _check_chosen_alike(subject: Subject, *, model: Model, baseline: Model) -> None:
    """Refuse to compare rates at score thresholds that were chosen by different goals."""
    before = baseline.operating_point.get("chosen_by")
    now = model.operating_point.get("chosen_by")
    if before != now:
        raise InputError(
            f"the baseline's {subject.metric} is at another threshold ({before}, not {now}). "
            "Use the same options, or evaluate the baseline again."
        )


@contextmanager
def _errors_about(option: str) -> Iterator[None]:
    """Start the message of any input error with the option that led to it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{option}: {error}") from None
