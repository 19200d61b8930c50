"""The figures that a gate is on: from the user's words to their values in a model's result."""

from collections.abc import Sequence

from detmap._base.records import Record
from detmap.engine.align.subsets import find_class
from detmap.errors import InputError, first_few, quote, suggestion
from detmap.metrics import metric_names
from detmap.metrics.documents import Figures, by_name
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.gate_parts import Part, Scored, Slices
from detmap.metrics.gate_scopes import Every, Scope, parse_scope
from detmap.metrics.per_class import ap_names
from detmap.metrics.schema import Agreement
from detmap.settings.parsing import COUNTS
from detmap.settings.unscored import needs_scores

_AT_OPERATING_POINT = ("precision", "recall", "F1", "accuracy", "TP", "FP", "FN", "FP_per_image")
# The means over the classes, each with its key under the operating point's ``macro``.
_MACRO_RATES = {"macro.precision": "precision", "macro.recall": "recall", "macro.F1": "F1"}
_FALSE_ALARMS = ("FP", "FP_per_image")
_MEAN_IOU = "mean_iou"  # the operating point and each class have it where there are no scores
_WITHOUT_SCORES = (*_AT_OPERATING_POINT, *_MACRO_RATES, _MEAN_IOU)
_AGREEMENT = {f"agreement.{key}": key for key in Agreement.__annotations__}
_AGREEMENT_COUNTS = [
    f"agreement.{key}" for key in ("pairs", "fell_below", "rose_above", "crossed", "vanished", "appeared")
]
_DISAGREEMENT = [name for name, key in _AGREEMENT.items() if key not in ("pairs", "mean_iou", "mean_score_difference")]
_LOWER_IS_BETTER = (*_FALSE_ALARMS, "FN", "miss_rate", *_DISAGREEMENT)
_SLICES_IN_MESSAGE = 30


class Figure(Record, frozen=True, kw_only=True):
    """One number that a gate is on.

    Attributes:
        key: detmap's name for it, such as ``AP50``.
        class_name: the class that it is about, if any, such as ``cat``.
        field: what its slice is cut by, if it is about one.
        slice_name: which slice that is.
    """

    key: str
    class_name: str | None
    field: str | None
    slice_name: str

    def look_up(self, part: Part) -> float | None:
        """Return the value in a model's figures on the slice, or None if it has none."""
        model = part.scored
        if self.key == "miss_rate":
            value = part.miss_rate(self.class_name)
        elif self.key == "FP_per_image":
            n_fp = self._row(model).get("FP")
            value = None if n_fp is None or not part.n_images else n_fp / part.n_images
        elif self.key in _MACRO_RATES:
            value = by_name(model.operating_point.get("macro", {})).get(_MACRO_RATES[self.key])
        elif self.key in _AGREEMENT:
            agreement = model.agreement if isinstance(model, Evaluation) else None
            value = by_name(agreement or {}).get(_AGREEMENT[self.key])
        elif self.class_name is not None or self.key in (*_AT_OPERATING_POINT, _MEAN_IOU):
            value = self._row(model).get(self.key)
        else:
            value = model.metrics.get(self.key)
        if not isinstance(value, int | float):  # a saved result can hold anything under a key such as AP42
            return None
        return float(value)

    def has_objects(self, part: Part) -> bool:
        """Tell whether any object counts in the figure's class and slice."""
        row = self._row(part.scored)
        return bool(row.get("TP") or row.get("FN"))

    def reports_nothing(self, part: Part) -> bool:
        """Tell whether the model is known to have no detection that counts in the figure's class and slice."""
        row = self._row(part.scored)
        return row.get("TP") == 0 and row.get("FP") == 0

    def _row(self, model: Scored) -> Figures:
        """Return the figures of the class, or the operating point's."""
        if self.class_name is None:
            return by_name(model.operating_point)
        return next((by_name(row) for row in model.per_class if row["name"] == self.class_name), {})


class Subject(Record, frozen=True, kw_only=True):
    """What a gate is on.

    Attributes:
        metric: the user's words, such as ``7:mAP@0.5``.
        scope: the slices and classes in those words.
        key: detmap's name for the figure.
        figures: one, or with a star one for each class or slice.
    """

    metric: str
    scope: Scope
    key: str
    figures: list[Figure]

    @property
    def is_at_threshold(self) -> bool:
        """Whether the figure depends on the score threshold."""
        return self.key in _AT_OPERATING_POINT or self.key in _MACRO_RATES

    @property
    def lower_is_better(self) -> bool:
        """Whether the figure measures errors."""
        return self.key in _LOWER_IS_BETTER

    @property
    def is_count(self) -> bool:
        """Whether the figure's values are whole numbers."""
        return self.key in COUNTS or self.key in _AGREEMENT_COUNTS

    @property
    def needs_objects(self) -> bool:
        """Whether the figure says nothing where there are no objects. False alarms matter there too."""
        return self.key not in _FALSE_ALARMS

    @property
    def noun(self) -> str:
        """What each figure of a gate with a star is about."""
        if self.scope.value is not Every.ONE:
            return "class"
        return "case" if self.scope.class_word is Every.ONE else "slice"

    def title(self, figure: Figure) -> str:
        """Name one of the figures by what the stars stand for in it."""
        names = []
        if self.scope.value is Every.ONE:
            names.append(figure.slice_name)
        if self.scope.class_word is Every.ONE and figure.class_name is not None:
            names.append(figure.class_name)
        return ":".join(names)


def parse_subject(metric: str, evaluation: Evaluation, slices: Slices | None) -> Subject:
    """Read ``[FIELD=VALUE:][CLASS:]FIGURE``, where a class goes by its name or id."""
    scope_text, name = metric_names.split_scope(metric)
    scope = parse_scope(scope_text, evaluation.class_names)
    key = _find_key(name, scope, evaluation)
    figures = [
        Figure(key=key, class_name=class_name, field=scope.field, slice_name=slice_name)
        for slice_name in _slice_names(scope, slices)
        for class_name in _class_names(scope, evaluation, metric)
    ]
    return Subject(metric=metric, scope=scope, key=key, figures=figures)


def _class_names(scope: Scope, evaluation: Evaluation, metric: str) -> Sequence[str | None]:
    """Name the classes of a scope. None stands for all together, and `metric` is for a message."""
    if scope.class_word is None:
        return [None]
    if scope.class_word is Every.ONE:
        return evaluation.class_names
    return [evaluation.class_names[find_class(evaluation.aligned.truth.classes, scope.class_word, quote(metric))]]


def _slice_names(scope: Scope, slices: Slices | None) -> list[str]:
    """Name the slices of a scope. All the data is one with an empty name."""
    if scope.field is None:
        return [""]
    assert slices is not None, "the options tell whether a gate may name a slice"
    names = slices.names(scope.field)
    if scope.value is Every.ONE:
        return names
    if scope.value not in names:
        listing = first_few(names, _SLICES_IN_MESSAGE)
        raise InputError(f"{quote(scope.field)} has no slice {quote(scope.value)}. Choose from {listing}.")
    return [scope.value]


def _find_key(name: str, scope: Scope, evaluation: Evaluation) -> str:
    """Return detmap's name for a summary metric, a figure of the operating point, or one of a class."""
    of_one_class = scope.class_word is not None
    if of_one_class:
        keys = [*ap_names(evaluation.protocol), *_AT_OPERATING_POINT, "miss_rate"]
    else:
        keys = [*evaluation.metrics, *_AT_OPERATING_POINT, "miss_rate", *_MACRO_RATES]
    protocol = evaluation.protocol
    if protocol.no_scores and scope.field is None:
        keys.append(_MEAN_IOU)
    elif protocol.truth_score is not None and not of_one_class and scope.field is None:
        keys += _AGREEMENT

    key = _spelling_of(name, keys)
    if key is None:
        key = _spelling_of(metric_names.translate(name, evaluation.protocol, of_one_class=of_one_class), keys)
    if key is None and protocol.no_scores:
        keys = [known for known in keys if known in _WITHOUT_SCORES]
        if name.lower() == _MEAN_IOU:
            raise InputError("a slice has no mean_iou. Gate on its precision, recall or F1.")
    if key is None:
        raise InputError(
            f"unknown metric {quote(name)}. {suggestion(name, keys)} "
            "For a class, write CLASS:AP, and for a slice FIELD=VALUE:mAP."
        )
    if protocol.no_scores and key not in _WITHOUT_SCORES:
        raise needs_scores(f"the gate on {name}")
    return key


def _spelling_of(name: str, keys: Sequence[str]) -> str | None:
    """Find the key that a name is, exactly or else apart from its case."""
    if name in keys:
        return name
    return next((key for key in keys if key.lower() == name.lower()), None)
