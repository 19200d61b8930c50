"""The three kinds of limit that a gate sets: whether a value keeps to one, and how to say so."""

from collections.abc import Sequence

from detmap._base.records import Record
from detmap.errors import count

_ROUNDING = 1e-12  # a perfect detector scores 0.9999999999999998 under COCO's rules
_LEAST_IN_DECIMALS = 1e-4  # a smaller amount would read as 0.0000
_MOST_FAILED_NAMES = 20  # the JSON has them all
_MOST_LEFT_OUT_NAMES = 4


class Limit(Record, frozen=True, kw_only=True):
    """What a gate allows.

    Attributes:
        option: ``fail-under``, ``fail-over`` or ``max-drop``. The last limits how much worse a figure gets.
        bound: the last value that passes.
        lower_is_better: whether the figure gets worse by rising.
        is_count: whether its values are whole numbers.
    """

    option: str
    bound: float
    lower_is_better: bool
    is_count: bool

    def excess(self, value: float) -> float:
        """Return how far a value lies beyond the bound, which is negative if it lies within."""
        if self.option == "fail-under":
            return self.bound - value
        return value - self.bound

    def allows(self, value: float) -> bool:
        """Tell whether a value passes."""
        return self.excess(value) <= _ROUNDING

    def describe(self, value: float) -> str:
        """Say how one value stands to the limit, in words that follow the figure's name."""
        excess = self._amount(self.excess(value))
        if self.option != "max-drop":
            verdict = self._within if self.allows(value) else f"{excess} {self._beyond}"
            return f"is {self._number(value)}, {verdict}"

        has_risen = value > 0 if self.lower_is_better else value <= 0
        direction = "rose" if has_risen else "fell"
        verdict = self._within if self.allows(value) else f"{excess} more than the allowed {self.bound:g}"
        return f"{direction} by {self._amount(abs(value))}, {verdict}"

    def describe_each(self, values: Sequence[tuple[str, float]], left_out: Sequence[str], noun: str) -> str:
        """Say how the values of classes or slices stand to the limit. Each has its name; the worst is first."""
        listed = [f"{name} ({self._number(value)})" for name, value in values]
        n_failed = sum(not self.allows(value) for _, value in values)
        total = count(len(values), noun)
        if n_failed:
            text = f"is {self._beyond} for {n_failed:,} of {total}: {_some(listed[:n_failed], _MOST_FAILED_NAMES)}"
        else:
            text = f"is {self._within} for {total}, of which the nearest to failing is {listed[0]}"
        if left_out:
            text += f". Left out for having no objects: {_some(left_out, _MOST_LEFT_OUT_NAMES)}"
        return text

    @property
    def _within(self) -> str:
        """The words for a value that passes."""
        words = {"fail-under": "at least", "fail-over": "at most", "max-drop": f"within the allowed {self._change} of"}
        return f"{words[self.option]} {self.bound:g}"

    @property
    def _beyond(self) -> str:
        """The words for a value that fails."""
        words = {"fail-under": "below", "fail-over": "above", "max-drop": f"beyond the allowed {self._change} of"}
        return f"{words[self.option]} {self.bound:g}"

    @property
    def _change(self) -> str:
        """The word for a change for the worse."""
        return "rise" if self.lower_is_better else "drop"

    def _number(self, value: float) -> str:
        """Write a value of the figure."""
        if self.is_count and value.is_integer():
            return f"{value:,.0f}"
        return f"{value:.4f}"

    def _amount(self, value: float) -> str:
        """Write a difference so that a tiny one does not read as 0."""
        if 0 < value < _LEAST_IN_DECIMALS:
            return f"{value:.1e}"
        return self._number(value)


def _some(names: Sequence[str], most: int) -> str:
    """List the first names, and say how many more there are."""
    listing = ", ".join(names[:most])
    if len(names) > most:
        return f"{listing} and {len(names) - most:,} more"
    return listing
