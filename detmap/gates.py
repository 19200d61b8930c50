"""Pass or fail, for CI. A gate that cannot be checked is an error, never a pass."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from detmap.data.tables import fold
from detmap.errors import InputError, quote, suggestion

_ROUNDING = 1e-12  # a perfect detector scores 0.9999999999999998 under COCO's rules
_RATES = ("precision", "recall", "F1", "accuracy")


class Gate(NamedTuple):
    """`value` is the metric under --fail-under, and its drop under --max-drop."""

    option: str
    model: str | None
    metric: str
    limit: float
    value: float
    passed: bool
    message: str


def floors(model: Any, limits: Iterable[tuple[str, float]], name: str | None = None) -> list[Gate]:
    checked = []
    for metric, limit in limits:
        value = _figure(model, metric, "--fail-under")
        passed = value >= limit - _ROUNDING
        words = f"at least {limit:g}" if passed else f"{_amount(limit - value)} below {limit:g}"
        message = f"{name}: " * bool(name) + f"{metric} is {value:.4f}, {words}."
        checked.append(Gate("fail-under", name, metric, limit, value, passed, message))
    return checked


def drops(model: Any, baseline: Any, limits: Iterable[tuple[str, float]], name: str) -> list[Gate]:
    checked = []
    for metric, limit in limits:
        if metric.rpartition(":")[2].lower() in map(str.lower, _RATES):
            before, now = (side.operating_point.get("chosen_by") for side in (baseline, model))
            if before != now:
                raise InputError(
                    f"--max-drop: the baseline's {metric} is at another threshold ({before}, not {now}). "
                    "Use the same options, or evaluate the baseline again."
                )
        drop = _figure(baseline, metric, "--max-drop") - _figure(model, metric, "--max-drop")
        passed = drop <= limit + _ROUNDING
        moved = f"{name}: {metric} {'fell' if drop > 0 else 'rose'} by {_amount(abs(drop))}"
        words = (
            f"within the allowed drop of {limit:g}"
            if passed
            else f"{_amount(drop - limit)} more than the allowed {limit:g}"
        )
        checked.append(Gate("max-drop", name, metric, limit, drop, passed, f"{moved}, {words}."))
    return checked


def _amount(value: float) -> str:
    return f"{value:.1e}" if 0 < value < 1e-4 else f"{value:.4f}"


def _figure(model: Any, metric: str, option: str) -> float:
    """A summary metric, a rate at the operating point, or ``class:figure``."""
    owner, colon, name = metric.rpartition(":")
    if colon:
        titles = [row["name"] for row in model.per_class]
        rows = [r for r in model.per_class if r["name"] == owner] or [
            r for r in model.per_class if fold(r["name"]) == fold(owner)
        ]
        if not rows:
            raise InputError(f"{option}: there is no class {quote(owner)}. {suggestion(owner, titles)}")
        figures = {key: value for key, value in rows[0].items() if key.startswith("AP") or key in _RATES}
        name = name[1:] if name.lower().startswith("map") else name
    else:
        figures = dict(model.metrics)
        if name.lower() in map(str.lower, _RATES):
            figures |= {rate: model.operating_point.get(rate) for rate in _RATES}
    spelt = name if name in figures else next((key for key in figures if key.lower() == name.lower()), None)
    if spelt is None:
        raise InputError(
            f"{option}: unknown metric {quote(name)}. {suggestion(name, figures)} For a class, write CLASS:AP."
        )
    if figures[spelt] is None:
        raise InputError(f"{option}: {metric} is undefined here, as it has nothing to count. Gate on another metric.")
    return float(figures[spelt])
