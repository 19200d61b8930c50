"""Cross between the typed JSON results of `schema` and the plain values that inner code holds.

Some keys depend on options, which no `TypedDict` can say. The casts that this takes are all here.
"""

from collections.abc import Iterable, Mapping
from typing import cast

from detmap.errors import Notice
from detmap.metrics.schema import ClassGroupRow, ClassRow, NoticeRow, ProtocolRules, SliceMetrics, ThresholdChoice
from detmap.settings.protocols import Protocol

# Figures by a name that is worked out at run time. An undefined one is None.
Figures = Mapping[str, float | None]


def as_metrics(figures: Figures) -> SliceMetrics:
    """Return a copy of summary metrics as a result holds them. It serves wherever `Metrics` are asked for."""
    return cast(SliceMetrics, dict(figures))


def as_class_row(name: str, objects: int, ap: Figures, tally: Mapping[str, object]) -> ClassRow:
    """Return one class's row, with its AP at whichever IoU thresholds were scored."""
    return cast(ClassRow, {"name": name, "objects": objects, **ap, **tally})


def with_figures(row: ClassRow, figures: Figures) -> ClassRow:
    """Return a class's row with more figures at its end."""
    return cast(ClassRow, {**row, **figures})


def as_class_group_row(name: str, classes: list[str], objects: int, metrics: Figures) -> ClassGroupRow:
    """Return the row of one group of classes, with whichever metrics the protocol has."""
    return cast(ClassGroupRow, {"name": name, "classes": classes, "objects": objects, **metrics})


def unreachable() -> ThresholdChoice:
    """Return the choice for a goal that no score threshold meets, which lacks the usual outcomes and rates."""
    return cast(ThresholdChoice, {"reachable": False, "score": None})


def by_name(figures: Mapping[str, object]) -> Figures:
    """Return a result's metrics, or a row of figures, for looking up by a name that is not a literal."""
    return cast(Figures, figures)


def protocol_rules(protocol: Protocol) -> ProtocolRules:
    """Return the rules of a protocol as a result holds them."""
    return cast(ProtocolRules, protocol.to_dict())


def notice_rows(notices: Iterable[Notice]) -> list[NoticeRow]:
    """Return notices as a result holds them."""
    return [NoticeRow(code=notice.code, message=notice.message) for notice in notices]
