"""Every detection and object with what became of it, as columns. docs/results.md describes them."""

from collections.abc import Iterator, Sequence

import numpy as np

from detmap._base.arrays import Array, Floats, Ints
from detmap._base.records import Record
from detmap.analysis import errors, operating_errors, outcomes
from detmap.analysis.members import Slicing
from detmap.data import Rows
from detmap.data.boxes import to_xyxy
from detmap.metrics import Evaluation

_COLUMNS = (
    "kind",
    "row",
    "image_id",
    "image",
    "class",
    "score",
    "outcome",
    "outcome_any_score",
    "error",
    "partner",
    "nearest",
    "iou",
    "x1",
    "y1",
    "x2",
    "y2",
    "area",
    "operating_error",
)
_KINDS = ("detection", "object")
_NO_ROW = -1


class _Side(Record, frozen=True, kw_only=True):
    """Holds what is known of the R rows of one side, in as little memory as it takes.

    Attributes:
        kind: a position in `_KINDS`.
        scores: (R,), or None if the side has none.
        outcome, outcome_any_score: (R,) a position in `outcomes.OUTCOMES`.
        error, operating_error: (R,) a kind of error, or NONE.
        partner, nearest: (R,) a row in the other side's input, or _NO_ROW.
        iou: (R,) the overlap with that row.
        member: (R,) the object whose attributes a row has; for none, the number of objects.
    """

    kind: int
    rows: Rows
    scores: Floats | None
    outcome: Ints
    outcome_any_score: Ints
    error: Ints
    operating_error: Ints
    partner: Ints
    nearest: Ints
    iou: Floats
    member: Ints


class OutcomeTable:
    """Gives the detections and then the objects, each in the order of its input: whole, or some rows at a time.

    Attributes:
        names: those of the columns, in order.
        words: for each column of text, what the numbers in a part stand for.
    """

    def __init__(
        self,
        evaluation: Evaluation,
        kinds: errors.Kinds,
        operating_kinds: operating_errors.OperatingKinds,
        slicings: Sequence[Slicing],
    ) -> None:
        """Find what became of each row, and list the words of the columns."""
        truth = evaluation.aligned.truth
        self._sides = [_detections(evaluation, kinds, operating_kinds), _objects(evaluation, kinds, operating_kinds)]
        self.words: dict[str, Sequence[object]] = {
            "kind": _KINDS,
            "image_id": truth.images.keys,
            "image": truth.images.titles(),
            "class": evaluation.class_names,
            "outcome": outcomes.OUTCOMES,
            "outcome_any_score": outcomes.OUTCOMES,
            "error": ("", *errors.NAMES),
            "operating_error": ("", *operating_errors.NAMES),
        }
        self._slicings: dict[str, Slicing] = {}
        for slicing in slicings:
            is_taken = slicing.field in _COLUMNS or slicing.field in self._slicings
            title = f"slice.{slicing.field}" if is_taken else slicing.field
            n_members = len(truth.images.keys) if slicing.of == "images" else len(truth)
            self.words[title] = [*slicing.names_by_member(n_members), ""]
            self._slicings[title] = slicing
        self.names = [*_COLUMNS, *self._slicings]

    def whole(self) -> dict[str, Array]:
        """Return all rows, with words in the columns of text."""
        detections, objects = (self._columns(side, _in_input_order(side.rows)) for side in self._sides)
        columns = {name: np.concatenate([detections.pop(name), objects.pop(name)]) for name in self.names}
        for name, words in self.words.items():
            columns[name] = np.array(words, object)[columns[name]]
        return columns

    def parts(self, size: int) -> Iterator[dict[str, Array]]:
        """Yield from 1 to `size` rows at a time, with positions in `words` in the columns of text."""
        for side in self._sides:
            order = _in_input_order(side.rows)
            for start in range(0, len(order), size):
                yield self._columns(side, order[start : start + size])

    def _columns(self, side: _Side, chosen: Ints) -> dict[str, Array]:
        """Return the columns of some rows of one side."""
        rows = side.rows
        image = rows.image.take(chosen)
        x1, y1, x2, y2 = to_xyxy(rows.boxes.take(chosen, axis=0), rows.box_format).T
        columns: dict[str, Array] = {
            "kind": np.full(len(chosen), side.kind, np.int8),
            "row": rows.input_rows(chosen),
            "image_id": image,
            "image": image,
            "class": rows.label.take(chosen),
            "score": np.full(len(chosen), np.nan) if side.scores is None else side.scores.take(chosen),
            "outcome": side.outcome.take(chosen),
            "outcome_any_score": side.outcome_any_score.take(chosen),
            "error": side.error.take(chosen) - errors.NONE,  # whose empty word comes first
            "partner": side.partner.take(chosen).astype(np.int64),
            "nearest": side.nearest.take(chosen).astype(np.int64),
            "iou": side.iou.take(chosen),
            "x1": x1,
            "y1": y1,
            "x2": x2,
            "y2": y2,
            "area": rows.area_of(chosen),
            "operating_error": side.operating_error.take(chosen) - errors.NONE,
        }
        for title, slicing in self._slicings.items():
            columns[title] = image if slicing.of == "images" else side.member.take(chosen)
        return columns


def _in_input_order(rows: Rows) -> Ints:
    """List one side's rows by their position in the input."""
    if rows.row is None:
        return np.arange(len(rows))
    return np.argsort(rows.row, kind="stable")


def _detections(evaluation: Evaluation, kinds: errors.Kinds, operating_kinds: operating_errors.OperatingKinds) -> _Side:
    """Find what became of each detection. It has the attributes of the object that it matches."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    nearest = np.full(len(detections), _NO_ROW, np.int32)
    partner = np.full(len(detections), _NO_ROW, np.int32)
    iou = np.full(len(detections), np.nan)
    member = np.full(len(detections), len(truth), np.int32)

    near_an_object = np.flatnonzero(kinds.nearest != errors.NONE)
    nearest[near_an_object] = truth.input_rows(kinds.nearest[near_an_object])
    iou[near_an_object] = kinds.overlap[near_an_object]

    matched = evaluation.partners
    partner[matched.detection] = truth.input_rows(matched.object)
    iou[matched.detection] = matched.overlap
    member[matched.detection] = matched.object
    return _Side(
        kind=_KINDS.index("detection"),
        rows=detections,
        scores=None if evaluation.protocol.no_scores else detections.scores,
        outcome=outcomes.of_detections(evaluation, evaluation.reaches_score),
        outcome_any_score=outcomes.of_detections(evaluation),
        error=kinds.kind,
        operating_error=operating_kinds.of_detection,
        partner=partner,
        nearest=nearest,
        iou=iou,
        member=member,
    )


def _objects(evaluation: Evaluation, kinds: errors.Kinds, operating_kinds: operating_errors.OperatingKinds) -> _Side:
    """Find what became of each object."""
    truth = evaluation.aligned.truth
    partner = np.full(len(truth), _NO_ROW, np.int32)
    iou = np.full(len(truth), np.nan)

    matched = evaluation.true_positives
    partner[matched.object] = evaluation.aligned.detections.input_rows(matched.detection)
    iou[matched.object] = matched.overlap
    return _Side(
        kind=_KINDS.index("object"),
        rows=truth,
        scores=truth.scores,
        outcome=outcomes.of_objects(evaluation, evaluation.reaches_score),
        outcome_any_score=outcomes.of_objects(evaluation),
        error=kinds.object_kind,
        operating_error=operating_kinds.of_object,
        partner=partner,
        nearest=np.full(len(truth), _NO_ROW, np.int32),
        iou=iou,
        member=np.arange(len(truth)),
    )
