"""The outcome of a gate. `gatekeeper.py` checks gates, and is imported only by a job that has some."""

from typing import NamedTuple

from detmap.metrics.schema import GateRow


class Gate(NamedTuple):
    """The outcome of one gate.

    Attributes:
        option: ``fail-under``, ``fail-over`` or ``max-drop``.
        model: the model's name in a comparison, else None.
        metric: the figure, in the user's words.
        limit: the least value, the greatest value, or the largest drop that passes.
        value: the figure, or under --max-drop how much worse it got. With a star, the one furthest towards failing.
        passed: whether the value is within the limit.
        message: all of this in a sentence.
        held_score: the baseline's score threshold, if the gate is on a rate and holds it.
        failed_for: with a star, the classes or slices that fail, the worst first.
        left_out: with a star, those that were not checked because they have no objects.
    """

    option: str
    model: str | None
    metric: str
    limit: float
    value: float
    passed: bool
    message: str
    held_score: float | None = None
    failed_for: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    @classmethod
    def from_row(cls, row: GateRow) -> "Gate":
        """Read an outcome back from a JSON result, which may be older than its last keys."""
        return cls(
            option=row["option"],
            model=row["model"],
            metric=row["metric"],
            limit=row["limit"],
            value=row["value"],
            passed=row["passed"],
            message=row["message"],
            held_score=row.get("held_score"),
            failed_for=tuple(row.get("failed_for", ())),
            left_out=tuple(row.get("left_out", ())),
        )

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
            failed_for=list(self.failed_for),
            left_out=list(self.left_out),
        )
