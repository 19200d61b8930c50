"""Where a gate finds its figures: in an evaluation or a saved result, on all the data or on one slice."""

import typing
from collections.abc import Callable, Sequence
from functools import partial

from detmap._base.records import Record
from detmap.metrics.digests import Digests
from detmap.metrics.documents import Figures
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.false_alarms import log_average_miss_rate
from detmap.metrics.schema import ClassRow, MissRate, OperatingPoint, Slice


class Scored(typing.Protocol):
    """The figures of an evaluation, of a saved result or of a slice."""

    @property
    def metrics(self) -> Figures:
        """The summary metrics."""

    @property
    def per_class(self) -> Sequence[ClassRow]:
        """The figures of each class."""

    @property
    def operating_point(self) -> OperatingPoint:
        """The outcomes and rates of all classes together."""


class Stored(Scored, typing.Protocol):
    """A saved result."""

    @property
    def miss_rate(self) -> MissRate | None:
        """The log-average miss rates, unless the result is older than they are."""

    @property
    def slices(self) -> dict[str, list[Slice]]:
        """The slices that it was saved with, by field."""

    @property
    def digests(self) -> Digests:
        """Those of the ground truth that it was scored on, and of its slices."""


Model = Evaluation | Stored


class Part(Record, frozen=True, kw_only=True):
    """A model's figures on all the data or on one slice.

    Attributes:
        n_images: how many images they are about.
        miss_rate: gives the log-average miss rate of a class by its name, or for None that of all classes together.
    """

    scored: Scored
    n_images: int
    miss_rate: Callable[[str | None], float | None]


class Slices(typing.Protocol):
    """Cuts the data into slices. The analysis does that, and it lies above the gates."""

    def names(self, field: str) -> list[str]:
        """Name the slices by a field, and refuse a field that nothing has."""

    def part(self, model: Model, field: str, name: str) -> Part:
        """Return a model's figures on one slice, at the score threshold that it has on all the data."""


def whole(model: Model, n_images: int) -> Part:
    """Return a model's figures on all the data."""
    if isinstance(model, Evaluation):
        return Part(scored=model, n_images=n_images, miss_rate=partial(measure_miss_rate, model, n_images))
    return Part(scored=model, n_images=n_images, miss_rate=partial(_stored_miss_rate, model.miss_rate))


def measure_miss_rate(evaluation: Evaluation, n_images: int, class_name: str | None) -> float | None:
    """Return the miss rate of a class or of all, over some number of images. It is None if there are no objects."""
    label = None if class_name is None else evaluation.class_names.index(class_name)
    object_counts = evaluation.object_counts[0]
    n_objects = object_counts.sum() if label is None else object_counts[label]
    if not n_objects:
        return None
    return log_average_miss_rate(evaluation.sweep(label).replace(n_images=n_images))


def _stored_miss_rate(miss_rates: MissRate | None, class_name: str | None) -> float | None:
    """Look up the miss rate of a class or of all."""
    if miss_rates is None:
        return None
    if class_name is None:
        return miss_rates["overall"]
    return next((row["miss_rate"] for row in miss_rates["per_class"] if row["name"] == class_name), None)
