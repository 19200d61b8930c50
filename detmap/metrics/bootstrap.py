"""A seeded, paired bootstrap over images: every model is scored on the same draws."""

from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Floats, Ints, defined
from detmap._base.records import Record
from detmap._base.wrappers.resample import DRAWS_AT_ONCE, Batch
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.rare_classes import widened
from detmap.metrics.resampling import Resampler
from detmap.metrics.schema import Interval, Intervals
from detmap.metrics.unscored import FIGURES, RateResampler

LEVEL = 0.95  # the share of the draws that an interval holds
_OBJECTS_FOR_THREADS = 3000  # with fewer, threads would only queue for the GIL


class Draws(Record, frozen=True, kw_only=True):
    """One model's figures on B draws. A figure is NaN where a draw leaves it undefined.

    Attributes:
        metrics: (B,) for each summary metric, by its name. They are `widened`, so some may lie outside 0 to 1.
        class_ap: (B, K) each class's AP.
    """

    metrics: dict[str, Floats]
    class_ap: Floats

    def intervals(self, estimates: Mapping[str, float | None]) -> dict[str, Interval]:
        """Return the interval of each summary metric, given its value on the images as they are."""
        return {name: centred_interval(values, estimates[name]) for name, values in self.metrics.items()}


def bootstrap(evaluations: Sequence[Evaluation], resamples: int, seed: int) -> list[Draws]:
    """Score models that share a ground truth on the same resamples of its images."""
    truth = evaluations[0].aligned.truth
    resamplers = parallel.thread_map(Resampler, evaluations)
    all_draws = [_empty_draws(evaluation, resamples) for evaluation in evaluations]

    def score_draws(numbers: range) -> None:
        """Fill in every model's figures on some draws."""
        batch = Batch(draw_images(len(truth.images.keys), seed, numbers))
        for resampler, draws in zip(resamplers, all_draws):
            for number, figures in zip(numbers, resampler.figures(batch)):
                draws.class_ap[number] = figures.class_ap
                for name, value in figures.metrics.items():
                    draws.metrics[name][number] = value

    threads = 1 if len(truth) < _OBJECTS_FOR_THREADS else None
    with parallel.using(threads):
        parallel.thread_map(score_draws, batches(resamples), "resampling")
    return [
        draws.replace(metrics=widened(evaluation, draws.metrics)) for evaluation, draws in zip(evaluations, all_draws)
    ]


def interval(values: Floats) -> Interval:
    """Return the percentile interval of the draws that are defined."""
    values = values[~np.isnan(values)]
    if not len(values):
        return Interval(low=None, high=None)
    low, high = np.quantile(values, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return Interval(low=defined(low), high=defined(high))


def centred_interval(values: Floats, estimate: float | None) -> Interval:
    """Return the interval of one model's metric, from draws that are moved so that their median is the estimate.

    A draw has fewer different objects than the sample, and AP runs high on few. So the draws lie too high as they
    come. A difference between two models needs no such move, as both lie too high.
    """
    values = values[~np.isnan(values)]
    if estimate is None or not len(values):
        return Interval(low=None, high=None)
    return interval(np.clip(values - np.median(values) + estimate, 0, 1))


def intervals(evaluation: Evaluation, resamples: int, seed: int) -> Intervals:
    """Return the interval of each of one model's metrics."""
    if evaluation.protocol.no_scores:
        return Intervals(level=LEVEL, resamples=resamples, seed=seed, metrics=_of_rates(evaluation, resamples, seed))
    (draws,) = bootstrap([evaluation], resamples, seed)
    return Intervals(level=LEVEL, resamples=resamples, seed=seed, metrics=draws.intervals(evaluation.metrics))


def _of_rates(evaluation: Evaluation, resamples: int, seed: int) -> dict[str, Interval]:
    """Return the interval of each figure that detections without scores have."""
    resampler = RateResampler(evaluation)
    n_images = len(evaluation.aligned.truth.images.keys)
    draws = np.empty((resamples, len(FIGURES)))
    for numbers in batches(resamples):
        draws[numbers] = [resampler.figures(weights) for weights in draw_images(n_images, seed, numbers)]
    return {name: interval(values) for name, values in zip(FIGURES, draws.T)}


def _empty_draws(evaluation: Evaluation, resamples: int) -> Draws:
    """Make room for a model's figures."""
    metrics = {name: np.empty(resamples) for name in evaluation.metrics}
    return Draws(metrics=metrics, class_ap=np.empty((resamples, len(evaluation.class_names))))


def batches(resamples: int) -> list[range]:
    """Cut the numbers of the draws into as many at a time as a `Batch` holds."""
    return [range(first, min(first + DRAWS_AT_ONCE, resamples)) for first in range(0, resamples, DRAWS_AT_ONCE)]


def draw_images(n_images: int, seed: int, numbers: range) -> Ints:
    """Return (draws, images) how often each occurs. Each draw has its own generator, so threads do not matter."""
    weights = np.empty((len(numbers), n_images), np.int32)
    for row, number in enumerate(numbers):
        drawn = np.random.default_rng([seed, number]).integers(0, n_images, n_images)
        weights[row] = np.bincount(drawn, minlength=n_images)
    return weights
