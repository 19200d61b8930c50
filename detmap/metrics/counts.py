"""Counts of true positives, false positives and false negatives, and the rates that follow from them."""

import numpy as np

from detmap._base.arrays import Floats, Ints, defined, ratio
from detmap._base.records import Record
from detmap.metrics.schema import MacroRates, Tally


class OutcomeCounts(Record, frozen=True, kw_only=True):
    """The outcomes of N classes, images or score thresholds. A rate is NaN where it has nothing to count.

    Attributes:
        tp: (N,) detections that hit an object.
        fp: (N,) detections that count, and hit none.
        fn: (N,) objects that count, and that nothing hits.
    """

    tp: Ints
    fp: Ints
    fn: Ints

    @property
    def precision(self) -> Floats:
        """The share of the detections that hit an object."""
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> Floats:
        """The share of the objects that are hit."""
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> Floats:
        """The harmonic mean of precision and recall."""
        return self.f_score(1)

    def f_score(self, beta: float) -> Floats:
        """Return the harmonic mean in which recall weighs `beta` times as much as precision."""
        weighted_tp = (1 + beta**2) * self.tp
        return ratio(weighted_tp, weighted_tp + self.fp + beta**2 * self.fn)

    @property
    def accuracy(self) -> Floats:
        """TP / (TP + FP + FN), since boxes have no true negatives."""
        return ratio(self.tp, self.tp + self.fp + self.fn)

    def tallies(self) -> list[Tally]:
        """Return each entry's counts and rates, as a result holds them."""
        precision = self.precision
        recall = self.recall
        f1 = self.f1
        accuracy = self.accuracy
        return [
            Tally(
                TP=int(self.tp[index]),
                FP=int(self.fp[index]),
                FN=int(self.fn[index]),
                precision=defined(precision[index]),
                recall=defined(recall[index]),
                F1=defined(f1[index]),
                accuracy=defined(accuracy[index]),
            )
            for index in range(len(self.tp))
        ]

    def total(self, chosen: Ints | slice = slice(None)) -> Tally:
        """Add up some entries, by default all, and return the sums with their rates."""
        return tally(tp=int(self.tp[chosen].sum()), fp=int(self.fp[chosen].sum()), fn=int(self.fn[chosen].sum()))

    def macro_rates(self) -> MacroRates:
        """Average each class's precision, recall and F1 over the classes that have objects.

        A class that is never reported has precision 0. Leaving it out would reward a model for dropping hard classes.
        """
        has_objects = self.tp + self.fn > 0
        if not has_objects.any():
            return MacroRates(precision=None, recall=None, F1=None)

        def mean(rates: Floats) -> float:
            """Average one rate over those classes."""
            return float(np.nan_to_num(rates[has_objects]).mean())

        return MacroRates(precision=mean(self.precision), recall=mean(self.recall), F1=mean(self.f1))


def tally(*, tp: int, fp: int, fn: int) -> Tally:
    """Return three counts with their rates, as a result holds them."""
    return OutcomeCounts(tp=np.array([tp]), fp=np.array([fp]), fn=np.array([fn])).tallies()[0]
