"""Runs that came with their detections. Where they have very many, only one at a time keeps its match table."""

from collections import deque
from functools import cached_property

import numpy as np

from detmap._base.records import Record
from detmap.analysis.review import counts_by_image
from detmap.comparison.packing import PackedRows
from detmap.data import DetectionRows
from detmap.engine import curves
from detmap.engine.align import Aligned
from detmap.engine.matching import Matches, match
from detmap.engine.narrowing import apply_narrowing
from detmap.metrics import Evaluation

# So many detections of a comparison stay at hand, which takes about 200 MB. The runs beyond them are stowed.
MOST_AT_HAND = 2_000_000

_SMALL_FIGURES = ("class_names", "counts", "digests", "score_threshold", "operating_point", "per_class", "missed")
_NO_ROWS = np.empty(0, np.int32)


class WaitingLine:
    """Holds the runs of a comparison from when they are read until they are scored, in that order."""

    def __init__(self) -> None:
        """Start with nobody waiting."""
        self._waiting: deque[DetectionRows | PackedRows] = deque()
        self._n_detections = 0

    def join(self, detections: DetectionRows) -> DetectionRows:
        """Take a run's detections. What is returned tells their images and classes, but may lack boxes and scores."""
        self._n_detections += len(detections)
        if self._n_detections <= MOST_AT_HAND:
            self._waiting.append(detections)
            return detections
        packed = PackedRows([detections], ["boxes", "scores"])
        self._waiting.append(packed)
        return packed.hollow[0]

    def call_next(self) -> tuple[DetectionRows, bool]:
        """Hand over the next run's detections, and tell whether that run is to be stowed."""
        waiting = self._waiting.popleft()
        if isinstance(waiting, PackedRows):
            return waiting.unpack()[0], True
        return waiting, False


class _Stowed(Record, frozen=True, kw_only=True):
    """Holds aligned sides whose detections, as they are scored and as they were joined, are packed."""

    hollow: Aligned
    detections: PackedRows

    @classmethod
    def of(cls, aligned: Aligned) -> "_Stowed":
        """Pack the detections."""
        packed = PackedRows([aligned.detections, aligned.joined.detections], ["boxes", "scores", "image", "label"])
        return cls(hollow=_with_detections(aligned, *packed.hollow), detections=packed)

    def unpack(self) -> Aligned:
        """Return the sides as they were."""
        return _with_detections(self.hollow, *self.detections.unpack())


def _with_detections(aligned: Aligned, scored: DetectionRows, joined: DetectionRows) -> Aligned:
    """Replace the detections at both of their stages."""
    return aligned.replace(detections=scored, joined=aligned.joined.replace(detections=joined))


class LiveRun(Evaluation):
    """An evaluation in a comparison. Once stowed, it matches again when anything next reads its match table.

    What a comparison asks of every run is worked out first, so that reading it brings nothing back.

    Attributes:
        may_stow: whether `stow` has any effect.
        truth: the ground truth as it was scored.
        inputs: what each side was read as.
        origins: both sides, the detections with no rows, which tell the files that they came from.
        detections_by_image: (I,) how many it has in each image.
        lowest_score: that of its detections, and infinite if it has none.
        fp_by_image: (I,) its false positives at the operating point.
    """

    def __init__(self, evaluation: Evaluation, *, may_stow: bool = False) -> None:
        """Take over all that an evaluation holds, and stow it if that is allowed."""
        vars(self).update(vars(evaluation))
        aligned = evaluation.aligned
        self._sides: Aligned | _Stowed = aligned
        self.may_stow = may_stow
        self.truth = aligned.truth
        self.inputs = aligned.inputs
        self.origins = [aligned.joined.truth, aligned.joined.detections.take(_NO_ROWS)]
        self.detections_by_image = np.diff(self.matches.by_image.bounds)
        self.lowest_score = float(aligned.detections.scores.min(initial=np.inf))
        self.fp_by_image = counts_by_image(self).fp
        _ = self.operating_point, self.per_class, self.missed
        self.stow()

    @cached_property
    def aligned(self) -> Aligned:  # type: ignore[override]
        """Both sides, as they were scored."""
        sides = self._sides
        if isinstance(sides, _Stowed):
            sides = sides.unpack()
            self._sides = sides
        return sides

    @cached_property
    def matches(self) -> Matches:  # type: ignore[override]
        """The match table."""
        return apply_narrowing(match(self.aligned))

    @cached_property
    def steps(self) -> curves.Steps:  # type: ignore[override]
        """The places at which a precision-recall curve can rise."""
        return curves.condense(self.matches.ranking)

    def stow(self) -> None:
        """Pack the detections, and drop all that can be worked out from them again but for a few small figures."""
        if not self.may_stow or isinstance(self._sides, _Stowed):
            return
        self._sides = _Stowed.of(self._sides)
        for name in list(vars(self)):
            is_derived = isinstance(getattr(LiveRun, name, None), cached_property)
            if is_derived and name not in _SMALL_FIGURES:
                delattr(self, name)
