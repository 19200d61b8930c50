"""Pass or fail, for CI. A gate that cannot be checked is an error, never a pass."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from detmap._phrasing import for_the_caller
from detmap.errors import InputError
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.gate_figures import Figure, Scored, parse_figure
from detmap.metrics.schema import GateRow

_ROUNDING = 1e-12  # a perfect detector scores 0.9999999999999998 under COCO's rules
_LEAST_IN_DECIMALS = 1e-4  # a smaller amount would read as 0.0000


class Gate(NamedTuple):
    """The outcome of one gate.

    Attributes:
        option: ``fail-under`` or ``max-drop``.
        model: the model's name in a comparison, else None.
        metric: the figure, in the user's words.
        limit: the least value, or the largest drop, that passes.
        value: the figure under --fail-under, and its drop under --max-drop.
        passed: whether the value is within the limit.
        message: all of this in a sentence.
        held_score: the baseline's score threshold, if the gate is on a rate and holds it.
    """

    option: str
    model: str | None
    metric: str
    limit: float
    value: float
    passed: bool
    message: str
    held_score: float | None = None

    def to_row(self) -> GateRow:
        """Return the outcome as a JSON result holds it."""
        return GateRow(
            option=self.option,
            model=self.model,
            metric=self.metric,
            limit=self.limit,
            value=self.value,
            passed=self.passed,
            message=self.message,
            held_score=self.held_score,
        )


class Gatekeeper:
    """Checks one model's gates."""

    def __init__(
        self, model: Scored, evaluation: Evaluation, name: str | None = None, baseline: Scored | None = None
    ) -> None:
        """Prepare to check a model.

        Args:
            evaluation: tells which classes and metrics there are. For a saved result, it is another model's.
            name: the model's name in a comparison.
            baseline: the baseline of that comparison.
        """
        self._model = model
        self._evaluation = model if isinstance(model, Evaluation) else evaluation
        self._name = name
        self._baseline = baseline

    def floors(self, limits: Iterable[tuple[str, float]]) -> list[Gate]:
        """Check that each figure reaches its limit."""
        with _errors_about("--fail-under"):
            return [self._check_floor(parse_figure(metric, self._evaluation), limit) for metric, limit in limits]

    def drops(self, limits: Iterable[tuple[str, float]]) -> list[Gate]:
        """Check that no figure falls further below the baseline's than its limit."""
        with _errors_about("--max-drop"):
            return [self._check_drop(parse_figure(metric, self._evaluation), limit) for metric, limit in limits]

    def _check_floor(self, figure: Figure, limit: float) -> Gate:
        """Check that one figure reaches a limit."""
        value = self._measure(figure)
        passed = value >= limit - _ROUNDING
        verdict = f"at least {limit:g}" if passed else f"{_amount(limit - value)} below {limit:g}"
        finding = f"is {value:.4f}, {verdict}"
        return self._gate(option="fail-under", figure=figure, limit=limit, value=value, passed=passed, finding=finding)

    def _check_drop(self, figure: Figure, limit: float) -> Gate:
        """Check that one figure falls no further below the baseline's than a limit."""
        assert self._baseline is not None, "only a comparison takes --max-drop"
        if figure.is_rate and not self._holds_threshold(figure):
            _check_chosen_alike(figure, model=self._model, baseline=self._baseline)
        drop = figure.value_in(self._baseline) - self._measure(figure)
        passed = drop <= limit + _ROUNDING
        direction = "fell" if drop > 0 else "rose"
        if passed:
            verdict = f"within the allowed drop of {limit:g}"
        else:
            verdict = f"{_amount(drop - limit)} more than the allowed {limit:g}"
        finding = f"{direction} by {_amount(abs(drop))}, {verdict}"
        return self._gate(option="max-drop", figure=figure, limit=limit, value=drop, passed=passed, finding=finding)

    def _gate(self, *, option: str, figure: Figure, limit: float, value: float, passed: bool, finding: str) -> Gate:
        """Record an outcome, with a message that says whose figure it is and at which score threshold."""
        message = f"{figure.metric} {finding}."
        if self._name:
            message = f"{self._name}: {message}"
        held_score = None
        if self._holds_threshold(figure):
            held_score = self._baseline_score
            message += for_the_caller(
                f" That is at the baseline's score threshold, {held_score:.6g}. "
                "To give each model its own, use --score best-f1."
            )
        return Gate(
            option=option,
            model=self._name,
            metric=figure.metric,
            limit=limit,
            value=value,
            passed=passed,
            message=message,
            held_score=held_score,
        )

    def _holds_threshold(self, figure: Figure) -> bool:
        """Tell whether a figure is measured at the baseline's score threshold, as a rate is unless one is stated.

        A threshold that is tuned again would hide a shift in the scores, which breaks a deployed model.
        """
        is_stated = self._evaluation.options.is_stated
        return figure.is_rate and not is_stated and self._baseline_score is not None

    def _measure(self, figure: Figure) -> float:
        """Return the model's value of a figure, at the score threshold that applies to it."""
        if not self._holds_threshold(figure):
            return figure.value_in(self._model)
        if figure.key == "precision" and figure.look_up(self._at_baseline_score) is None:
            return 0.0  # a model that no longer reports anything there has failed, not gone unmeasured
        return figure.value_in(self._at_baseline_score)

    @cached_property
    def _baseline_score(self) -> float | None:
        """The baseline's score threshold. None outside a comparison, and for a baseline with no detections."""
        if self._baseline is None:
            return None
        return self._baseline.operating_point["score"]

    @cached_property
    def _at_baseline_score(self) -> Scored:
        """The model with its operating point at the baseline's score threshold."""
        model = self._model
        if isinstance(model, Evaluation):
            return Evaluation(model.matches, model.options.replace(score=self._baseline_score))
        if model.operating_point["score"] != self._baseline_score:
            raise InputError(
                f"{self._name} is a saved result, so it has no rates at the baseline's score threshold. "
                "Give its detections, or let each model keep its own threshold with --score best-f1."
            )
        return model


def _check_chosen_alike(figure: Figure, *, model: Scored, baseline: Scored) -> None:
    """Refuse to compare rates at score thresholds that were chosen by different goals."""
    before = baseline.operating_point.get("chosen_by")
    now = model.operating_point.get("chosen_by")
    if before != now:
        raise InputError(
            f"the baseline's {figure.metric} is at another threshold ({before}, not {now}). "
            "Use the same options, or evaluate the baseline again."
        )


@contextmanager
def _errors_about(option: str) -> Iterator[None]:
    """Start the message of any input error with the option that led to it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def _amount(value: float) -> str:
    """Write a difference so that a tiny one does not read as 0."""
    if 0 < value < _LEAST_IN_DECIMALS:
        return f"{value:.1e}"
    return f"{value:.4f}"
