"""Which classes are taken for which, at the operating point."""

from typing import NamedTuple

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap.engine.pairs import Pairs
from detmap.engine.unranked import closest_pairs
from detmap.metrics import Evaluation
from detmap.metrics.schema import ConfusedPair, ConfusionTable

BACKGROUND = "(background)"
_MOST_CLASSES_IN_JSON = 300  # with more, the matrix is large and nearly all zeros
_MOST_PAIRS = 50  # enough to look through by hand


class Confusion(NamedTuple):
    """A confusion matrix, as its C cells that are not zero.

    A row is the true class and a column the reported one, so the diagonal is TP, the rest of a row FN and the rest
    of a column FP.

    Attributes:
        labels: the names of the rows and columns. The last is the background.
        row: (C,) each cell's row.
        column: (C,) each cell's column.
        cell: (C,) each cell's count.
    """

    labels: list[str]
    row: Ints
    column: Ints
    cell: Ints

    @property
    def matrix(self) -> Ints:
        """The whole matrix, zeros included."""
        matrix = np.zeros((len(self.labels), len(self.labels)), np.int64)
        matrix[self.row, self.column] = self.cell
        return matrix

    def most_confused(self, most: int = _MOST_PAIRS) -> list[ConfusedPair]:
        """List the pairs of classes that are mixed up most often."""
        background = len(self.labels) - 1
        mixed = np.flatnonzero((self.row != self.column) & (self.row != background) & (self.column != background))
        largest_first = mixed[np.argsort(-self.cell[mixed], kind="stable")]
        return [
            ConfusedPair(
                truth=self.labels[self.row[index]],
                detected=self.labels[self.column[index]],
                count=int(self.cell[index]),
            )
            for index in largest_first[:most]
        ]

    def to_dict(self) -> ConfusionTable:
        """Return the matrix as a JSON result holds it."""
        n_classes = len(self.labels) - 1
        matrix = self.matrix.tolist() if n_classes <= _MOST_CLASSES_IN_JSON else None
        return ConfusionTable(labels=self.labels, matrix=matrix, most_confused=self.most_confused())


def confusion_matrix(evaluation: Evaluation, mixed_up: Pairs) -> Confusion:
    """Count the true positives, the objects that `find_mix_ups` saw taken for another class, and the other errors."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    shown = evaluation.shown
    is_fp, is_fn = mark_errors(evaluation)
    is_fp[mixed_up.detection] = False
    is_fn[mixed_up.object] = False

    labels = [*evaluation.class_names, BACKGROUND]
    background = len(labels) - 1
    width = np.int64(len(labels))  # a cell's number is its row times this, plus its column
    tp_labels = shown.label[shown.tp]
    entries = [
        tp_labels * width + tp_labels,
        truth.label[mixed_up.object] * width + detections.label[mixed_up.detection],
        truth.label[is_fn] * width + background,
        background * width + detections.label[is_fp],
    ]
    cells, counts = np.unique(np.concatenate(entries), return_counts=True)
    return Confusion(labels=labels, row=cells // width, column=cells % width, cell=counts)


def mark_errors(evaluation: Evaluation) -> tuple[Bools, Bools]:
    """Mark the detections that are false positives at the operating point, and the objects that are false negatives."""
    shown = evaluation.shown
    is_fp = np.zeros(len(evaluation.aligned.detections), np.bool_)
    is_fp[shown.row[shown.fp]] = True
    return is_fp, evaluation.false_negatives(evaluation.reaches_score)


def find_mix_ups(evaluation: Evaluation, close: Pairs) -> Pairs:
    """Pair false positives with false negatives of another class, given their pairs that reach the operating IoU."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    is_fn = evaluation.false_negatives(evaluation.reaches_score)
    is_other_class = detections.label[close.detection] != truth.label[close.object]
    candidates = close.take(np.flatnonzero(is_fn[close.object] & is_other_class))
    if evaluation.protocol.no_scores:
        return closest_pairs(candidates, evaluation.matches.objects, evaluation.protocol)
    return _one_to_one(candidates)


def by_preference(pairs: Pairs) -> Pairs:
    """Put each detection's pairs in the order in which it would take their objects: by falling overlap, then by row."""
    turn = np.cumsum(np.diff(pairs.detection, prepend=-1) != 0)
    return pairs.take(np.lexsort((pairs.object, -pairs.overlap, turn)))


def _one_to_one(pairs: Pairs) -> Pairs:
    """Let each detection in turn, which is by falling score, take the free object that it overlaps most."""
    pairs = by_preference(pairs)
    place_by_object: dict[int, int] = {}
    last_served = -1
    for place, (detection, target) in enumerate(zip(pairs.detection.tolist(), pairs.object.tolist())):
        if detection != last_served and target not in place_by_object:
            place_by_object[target] = place
            last_served = detection
    return pairs.take(np.array(list(place_by_object.values()), np.intp))
