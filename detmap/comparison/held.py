"""A `Result` or an `Evaluator` as a run. It holds match tables, so it can be resampled beside the others."""

import typing
from collections.abc import Mapping

import numpy as np

from detmap._base.records import Record
from detmap.comparison import saved
from detmap.comparison.live import LiveRun
from detmap.comparison.recipes import Run
from detmap.errors import InputError, Notice
from detmap.metrics import Evaluation
from detmap.settings.options import OperatingOptions


@typing.runtime_checkable
class _Result(typing.Protocol):
    """What evaluate returns. Its class lies in a higher layer."""

    _evaluation: Evaluation

    def to_dict(self) -> Mapping[str, object]:
        """Return the JSON result."""


@typing.runtime_checkable
class _Evaluator(typing.Protocol):
    """What collects batches. Its class lies in a higher layer."""

    _collector: object

    def compute(self) -> _Result:
        """Score all that was added."""


class Held(Record, frozen=True, kw_only=True):
    """A run that was scored before the comparison, both with its match tables and as it would be saved."""

    evaluation: Evaluation
    as_saved: saved.Saved

    def beside(self, other: Evaluation, operating: OperatingOptions) -> Run:
        """Return the run to compare with another, which is a saved one if the two cannot be paired.

        It keeps its own operating point, unless the comparison states one.
        """
        if not can_be_paired(self.evaluation, other):
            message = (
                "its ground truth lists other images, or has another order, so it is compared without intervals. "
                "Give its detections, or score every model on the same ground truth."
            )
            return self.as_saved.replace(notices=[*self.as_saved.notices, Notice("unpaired", message)])
        matches = self.evaluation.matches
        attributes = other.aligned.truth.attributes
        if attributes is not None:  # the comparison's slices may need some that the result did not read
            truth = matches.aligned.truth.replace(attributes=attributes)
            matches = matches.replace(aligned=matches.aligned.replace(truth=truth))
        run = Evaluation(matches, operating if operating.is_stated else self.evaluation.options)
        run.notices += self.evaluation.notices
        return LiveRun(run)


def is_held(entry: object) -> bool:
    """Tell whether a value is a `Result` or an `Evaluator`."""
    return isinstance(entry, _Result | _Evaluator)


def file_of(entry: object) -> str | None:
    """Return the file or folder that a `Result` has scored, or None for any other value."""
    return entry._evaluation.aligned.detections.source.path if isinstance(entry, _Result) else None


def take(entry: object, title: str) -> Held:
    """Take the match tables of a `Result` or an `Evaluator`. `title` is what to call it in a message."""
    if isinstance(entry, _Evaluator):
        try:
            entry = entry.compute()
        except InputError as error:
            raise InputError(f"{title}: {error}") from None
    assert isinstance(entry, _Result), "only what is_held is taken"
    return Held(evaluation=entry._evaluation, as_saved=saved.load(entry.to_dict(), origin=title))


def can_be_paired(first: Evaluation, second: Evaluation) -> bool:
    """Tell whether two runs on equal ground truth also number its images, classes and objects alike."""
    one = first.aligned.truth
    other = second.aligned.truth
    return (
        list(map(str, one.images.keys)) == list(map(str, other.images.keys))
        and np.array_equal(one.image, other.image)
        and np.array_equal(one.label, other.label)
        and np.array_equal(one.boxes, other.boxes, equal_nan=True)
    )
