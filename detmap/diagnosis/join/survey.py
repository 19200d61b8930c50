"""Read the match table quickly, to tell where a closer look is worth its cost."""

from functools import cached_property
from typing import Self

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, offsets
from detmap._base.records import Record
from detmap._base.wrappers.survey import read_pairs, tally_detections
from detmap.data import Rows
from detmap.data.boxes import around, extents, to_xyxy
from detmap.data.geometry import Keypoints
from detmap.diagnosis.join.evidence import TINY, correlation, spread, standard_errors
from detmap.engine.align.sample import ON_OBJECT
from detmap.engine.pairs import Pairs
from detmap.metrics import Evaluation

_LOW_PRECISION = 0.5  # of the confident detections: below it, a correction of all boxes or ids is worth trying
_WEAK_CLASS = 0.4  # precision and recall: a class that is mixed up keeps only what the model confuses

_LOST_IMAGE = 1 / 3  # the share of its confident detections that may lie on objects by chance
_MANY_LOST = 0.04  # of the confident detections, in lost images
_SURPRISE = 0.01  # the chance below which one lost image stands out
# Lost images that stand out are a pattern if they are so many times as many as chance gives, and so many more.
_SURPRISE_FACTOR = 3
_SURPRISE_MARGIN = 2

_LEAST_OFFSET = 0.015  # of an object's size: less moves no overlap by much
_SIGNIFICANT = 3  # standard errors
_FEWEST_PAIRS = 4  # fewer show no direction
_FEWEST_KEYPOINTS = 4  # fewer span no box to speak of

# The survey runs on every evaluation, so its estimates read only so many.
_SCORES_READ = 2000
_PAIRS_READ = 500


class Tally(Record, frozen=True, kw_only=True):
    """Counts the confident detections of each image, or of each class.

    Attributes:
        confident: how many each has.
        on_object: how many of those lie on an object of their class.
    """

    confident: Ints
    on_object: Ints

    @classmethod
    def of_outcomes(cls, counts: Ints) -> Self:
        """Build it from rows of two counts: the detections on no object, and those on one."""
        off_object, on_object = counts.T
        return cls(confident=off_object + on_object, on_object=on_object)


class Survey:
    """Tells how the confident detections fare: the best scored, about as many as there are objects.

    Attributes:
        overlap: (N,) each detection's overlap with an object of its class, in percent. It is 0 if there is none, and
            negative if that object is ignored.
        is_detected: (G,) which objects have a confident detection on them.
        by_image, by_class: the (I,) and (K,) counts of the confident detections that count.
        n_confident: how many of those there are.
        precision: the share of them that lie on an object of their class.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        """Read the pairs that the matcher has found."""
        self.evaluation = evaluation
        self.aligned = evaluation.aligned
        truth = self.aligned.truth
        detections = self.aligned.detections
        n_objects = int(evaluation.object_counts[0].sum())
        is_confident = detections.scores >= score_of_rank(detections.scores, n_objects)

        self.overlap = np.zeros(len(detections), np.int8)
        self.is_detected = np.zeros(len(truth), np.bool_)
        self._confident_pairs = self._read_pairs(is_confident)

        by_image, by_class = tally_detections(
            is_confident=is_confident,
            percent=self.overlap,
            rank=evaluation.matches.rank,
            image=detections.image,
            label=detections.label,
            n_images=len(truth.images.keys),
            n_classes=len(truth.classes.keys),
        )
        self.by_image = Tally.of_outcomes(by_image)
        self.by_class = Tally.of_outcomes(by_class)
        self.n_confident = int(self.by_class.confident.sum())
        self.precision = int(self.by_class.on_object.sum()) / max(self.n_confident, 1)

    def _read_pairs(self, is_confident: Bools) -> list[tuple[Pairs, Ints]]:
        """Fill `overlap` and `is_detected`. Return each piece of the pairs with the positions of the confident ones."""
        matches = self.evaluation.matches
        is_counted = matches.objects.counted()
        pieces = []
        for pairs, _ in matches.pair_pieces:
            chosen = read_pairs(
                pair_detection=pairs.detection,
                pair_object=pairs.object,
                overlaps=pairs.overlap,
                least_overlap=ON_OBJECT,
                is_counted=is_counted,
                is_confident=is_confident,
                percent=self.overlap,
                is_detected=self.is_detected,
            )
            pieces.append((pairs, chosen))
        return pieces

    def some_pairs(self, most: int) -> Pairs:
        """Take up to so many confident detections, from all over the data, beside the objects that they lie on."""
        bounds = offsets([len(chosen) for _, chosen in self._confident_pairs])
        wanted = spread(int(bounds[-1]), most)
        wanted_bounds = np.searchsorted(wanted, bounds)
        parts = []
        for index, (pairs, chosen) in enumerate(self._confident_pairs):
            in_piece = wanted[wanted_bounds[index] : wanted_bounds[index + 1]] - bounds[index]
            parts.append(pairs.take(chosen[in_piece]))
        return Pairs.join(parts)

    def that_count(self, rows: Ints) -> Ints:
        """Leave out the detections that are ignored, dropped or over the cap."""
        return rows[(self.overlap[rows] >= 0) & (self.evaluation.matches.rank[rows] >= 0)]

    @property
    def mostly_wrong(self) -> bool:
        """Whether the precision is so low that all boxes or all class ids may be mixed up."""
        return self.precision < _LOW_PRECISION

    @cached_property
    def weak_classes(self) -> Bools:
        """(K,) the classes whose objects are mostly missed, and whose detections are mostly wrong."""
        n_objects = self.evaluation.object_counts[0]
        n_detected = np.bincount(self.aligned.truth.label.compress(self.is_detected), minlength=len(n_objects))
        low_recall = n_detected < _WEAK_CLASS * n_objects
        low_precision = self.by_class.on_object <= _WEAK_CLASS * self.by_class.confident
        return np.asarray(low_recall & low_precision)

    @cached_property
    def lost_images(self) -> Ints:
        """The images whose confident detections mostly miss, if they are more than a good model has."""
        n_confident = self.by_image.confident
        n_on_object = self.by_image.on_object
        lost = np.flatnonzero((n_confident > 0) & (n_on_object <= _LOST_IMAGE * n_confident))
        if n_confident[lost].sum() >= _MANY_LOST * self.n_confident:
            return lost
        chance_of_all_missing = (1 - self.precision) ** n_confident
        would_surprise = chance_of_all_missing < _SURPRISE
        n_expected = chance_of_all_missing[would_surprise].sum()
        n_observed = np.count_nonzero(would_surprise & (n_on_object == 0))
        if n_observed >= _SURPRISE_MARGIN + _SURPRISE_FACTOR * n_expected:
            return lost
        return np.empty(0, np.intp)

    def boxes_are_off_centre(self) -> bool:
        """Tell whether the detections on objects lie beside them in one direction, or more so towards an edge."""
        pairs = self.some_pairs(_PAIRS_READ)
        if len(pairs.detection) < _FEWEST_PAIRS:
            return False
        object_boxes = boxes_of(self.aligned.truth, pairs.object)
        detection_boxes = boxes_of(self.aligned.detections, pairs.detection)
        positions = centres(object_boxes)
        offsets = (centres(detection_boxes) - positions) / sides(object_boxes)[:, :2]
        for offset, position in zip(offsets.T, positions.T):  # x, then y
            if abs(offset.mean()) > _LEAST_OFFSET and abs(standard_errors(offset)) > _SIGNIFICANT:
                return True
            trend = abs(correlation(offset, position))
            if trend * offset.std() > _LEAST_OFFSET and trend * np.sqrt(len(offset)) > _SIGNIFICANT:
                return True
        return False


def boxes_of(rows: Rows, chosen: Ints) -> Floats:
    """Take the xyxy boxes of some aligned rows. Those of skeletons go around their labelled points."""
    boxes = to_xyxy(rows.boxes.take(chosen, axis=0), rows.box_format)
    keypoints = rows.shapes_of(Keypoints)
    if keypoints is None or keypoints.n_points < _FEWEST_KEYPOINTS:
        return boxes
    points = keypoints.points.take(chosen, axis=0)[:, :, :2]
    labelled = (points[:, :, 0] != 0) | (points[:, :, 1] != 0)
    first_labelled = points[np.arange(len(points)), labelled.argmax(axis=1)]
    around_labelled = around(np.where(labelled[:, :, None], points, first_labelled[:, None]))
    return np.where(labelled.any(axis=1, keepdims=True), around_labelled, boxes)


def centres(boxes: Floats) -> Floats:
    """Find the (N, 2) centres of xyxy boxes."""
    left, top, right, bottom = boxes.T  # NumPy is several times faster on whole columns than on rows of two
    doubled: Floats = np.column_stack([left + right, top + bottom])
    return doubled / 2


def sides(boxes: Floats) -> Floats:
    """Give the (N, 4) width, height, width and height of xyxy boxes: the side that goes with each coordinate."""
    width, height = extents(boxes, "xyxy")
    return np.asarray(np.maximum(np.column_stack([width, height, width, height]), TINY))


def score_of_rank(scores: Floats, rank: int) -> float:
    """Estimate the score that `rank` detections reach."""
    if rank >= len(scores):
        return -np.inf
    sample = np.sort(scores[spread(len(scores), _SCORES_READ)])
    rank_in_sample = max(rank * len(sample) // len(scores), 1)
    return float(sample[-rank_in_sample])
