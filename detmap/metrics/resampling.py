"""The figures of a data set in which each image occurs any number of times, without matching again.

A *place* is a position in the ranking. The *steps* are the places at which a curve can rise, and a *segment* holds
those of one class in one lane, as `curves.Steps` describes.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, offsets, spans
from detmap._base.grouping import group
from detmap._base.kernels import WORD
from detmap._base.records import Record
from detmap._base.wrappers.resample import Batch, ImageGroups, StepsToRepeat
from detmap.engine import curves
from detmap.engine.matching import Matches
from detmap.engine.ranking import Ranking
from detmap.metrics.evaluation import Evaluation


class ResampleFigures(Record, frozen=True, kw_only=True):
    """The figures of one resample. An undefined one is NaN.

    Attributes:
        metrics: the summary metrics by name.
        class_ap: (K,) each class's AP.
    """

    metrics: dict[str, float]
    class_ap: Floats


class Resampler:
    """Scores resamples of one evaluation's images, by repeating each step as often as its image occurs."""

    def __init__(self, evaluation: Evaluation) -> None:
        """Find the image of each step, and of all that is only counted."""
        self._evaluation = evaluation
        matches = evaluation.matches
        image_by_place = evaluation.aligned.detections.image.take(matches.order)

        # Copies of an image follow one another, so detections that are tied within it must repeat as a run.
        continues_run = matches.tied & (image_by_place == np.roll(image_by_place, 1))
        is_in_run = continues_run | np.roll(continues_run, -1)
        steps = curves.condense(matches.ranking, pinned=is_in_run)
        lengths = steps.ends - steps.starts
        used = spans(steps.starts, lengths)  # there are gaps between the segments
        bounds = offsets(lengths)
        places = steps.place[used]
        self._steps = StepsToRepeat(
            segments=ImageGroups(image=image_by_place[places], bounds=bounds),
            fp_between=_fp_between_steps(matches.ranking, places, bounds, image_by_place),
            joined=_is_joined_to_next(places, bounds, continues_run),
            tp=steps.tp[used],
            fp=steps.fp[used],
        )
        self._objects = _objects_by_range_and_class(matches)
        self._capped_tp = _tp_by_lower_cap_and_class(matches, image_by_place)

    def figures(self, batch: Batch) -> Iterator[ResampleFigures]:
        """Score each resample of a batch."""
        evaluation = self._evaluation
        n_ranges, n_classes = evaluation.object_counts.shape
        n_lower_caps = len(evaluation.protocol.max_detections[:-1])
        draws = zip(batch.repeat(self._steps), batch.count(self._objects), batch.count(self._capped_tp))
        for steps, object_counts, capped_tp in draws:
            object_counts = object_counts.reshape(n_ranges, n_classes)
            capped_tp = capped_tp.reshape(n_lower_caps, n_classes)
            ap_table = curves.trace(steps, object_counts, len(evaluation.protocol.iou), evaluation.interpolation)
            metrics = evaluation.aggregator.metrics(ap_table, object_counts, capped_tp)
            yield ResampleFigures(metrics=metrics, class_ap=ap_table.ap[0].mean(axis=1))


def _is_joined_to_next(places: Ints, bounds: Ints, continues_run: Bools) -> Bools:
    """Mark the steps that are in one run with the next step of their segment."""
    run = np.cumsum(~continues_run, dtype=np.int32)[places]
    is_joined: Bools = run == np.roll(run, -1)
    last_steps = bounds[bounds > 0] - 1
    is_joined[last_steps] = False
    return is_joined


def _fp_between_steps(ranking: Ranking, places: Ints, bounds: Ints, image_by_place: Ints) -> ImageGroups:
    """Give each step the false positives between it and the one before. They are false at all the lane's thresholds.

    `places` are those of the steps, and `bounds` tells where each segment starts among them.
    """
    n_classes = len(ranking.bounds) - 1
    lanes = []
    for lane in range(ranking.tp.shape[1]):
        class_bounds = bounds[lane * n_classes : (lane + 1) * n_classes + 1]
        step_places = places[class_bounds[0] : class_bounds[-1]]
        area_index, word = divmod(lane, ranking.words)
        _, is_fp = ranking.outcomes(word * WORD, area_index)
        is_fp[step_places] = False

        # What follows the last step of a class changes no curve.
        ends = ranking.bounds[:-1].copy()
        has_steps = np.diff(class_bounds) > 0
        ends[has_steps] = places[class_bounds[1:][has_steps] - 1]
        is_fp[spans(ends, ranking.bounds[1:] - ends)] = False

        fp_places = np.flatnonzero(is_fp)
        step_bounds = np.append(0, np.searchsorted(fp_places, step_places))
        lanes.append(ImageGroups(image=image_by_place[fp_places], bounds=step_bounds))
    return _end_to_end(lanes)


def _objects_by_range_and_class(matches: Matches) -> ImageGroups:
    """Group the objects that count, by area range and then by class."""
    truth = matches.aligned.truth
    n_ranges, n_classes = matches.ranking.object_counts.shape
    ranges = []
    for area_index in range(n_ranges):
        counted = matches.objects.counted(area_index)
        by_class = group(truth.label[counted], n_classes)
        ranges.append(ImageGroups(image=truth.image[counted][by_class.rows], bounds=by_class.bounds))
    return _end_to_end(ranges)


def _tp_by_lower_cap_and_class(matches: Matches, image_by_place: Ints) -> ImageGroups:
    """Group the true positives within each cap but the highest by class. Each is there once for every threshold."""
    ranking = matches.ranking
    places = np.flatnonzero(ranking.contender >= 0)
    tp_words = ranking.tp[:, : ranking.words].take(ranking.contender[places], axis=0)
    n_thresholds = np.unpackbits(tp_words.view(np.uint8), axis=1).sum(axis=1, dtype=np.int64)
    rank = matches.rank[matches.order[places]]
    class_bounds = np.searchsorted(places, ranking.bounds)
    caps = []
    for cap in matches.aligned.protocol.max_detections[:-1]:
        repeats = np.where(rank < cap, n_thresholds, 0)
        caps.append(ImageGroups(image=image_by_place[places].repeat(repeats), bounds=offsets(repeats)[class_bounds]))
    return _end_to_end(caps)


def _end_to_end(parts: Sequence[ImageGroups]) -> ImageGroups:
    """Join any number of lists of groups into one."""
    nothing = np.empty(0, np.int32)
    sizes = np.concatenate([nothing, *(np.diff(part.bounds) for part in parts)])
    return ImageGroups(image=np.concatenate([nothing, *(part.image for part in parts)]), bounds=offsets(sizes))
