"""One table of classes for all the models of a page."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Ints
from detmap.metrics import Evaluation


class PageClasses:
    """Holds the first model's classes, and then those that only the others report.

    Each model's own table goes on after the ground truth's with the classes that it alone has, so one label may mean
    two classes in two models.

    Attributes:
        names: by the page's label.
    """

    def __init__(self, evaluations: Sequence[Evaluation]) -> None:
        """Join the models' tables."""
        names_by_key: dict[object, str] = {}
        for evaluation in evaluations:
            for key, name in zip(evaluation.aligned.truth.classes.keys, evaluation.class_names):
                names_by_key.setdefault(key, name)
        self.names = list(names_by_key.values())
        self._labels_by_key = {key: label for label, key in enumerate(names_by_key)}

    def labels_of(self, evaluation: Evaluation) -> Ints:
        """Return the page's label for each of a model's own, in the smallest type that holds every class."""
        labels = [self._labels_by_key[key] for key in evaluation.aligned.truth.classes.keys]
        return np.array(labels, np.min_scalar_type(len(self.names)))
