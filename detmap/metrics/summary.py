"""The summary metrics: which ones a protocol has, and how each follows from the table of AP."""

from collections.abc import Container, Sequence
from typing import Literal, assert_never

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, ratio
from detmap._base.grouping import look_up
from detmap._base.records import Record
from detmap._base.wrappers.curves import count_capped_tp
from detmap.engine.curves import APTable
from detmap.engine.matching import Matches
from detmap.metrics.schema import ProtocolRules
from detmap.settings.parsing import threshold_name
from detmap.settings.protocols import Protocol

Measure = Literal["mAP", "mAR"]
Group = Literal["overall", "iou", "size", "frequency", "cap"]

# LVIS's groups of classes, each with the letter that marks it in the ground truth.
_FREQUENCIES = {"rare": "r", "common": "c", "frequent": "f"}


class Metric(Record, frozen=True, kw_only=True):
    """One summary metric, and what it is about.

    Attributes:
        name: its key in a result, such as ``mAP50``, ``mAR100`` or ``mAP_small``.
        measure: whether it averages precision or recall.
        group: what it is limited to.
        label: which one of that group, such as ``50``, ``100`` or ``small``. Empty for the overall mAP.
        index: the position of its IoU threshold, area range or cap in the protocol, or of its frequency.
    """

    name: str
    measure: Measure
    group: Group
    label: str
    index: int


def metrics_of_protocol(protocol: Protocol, *, by_frequency: bool = False) -> list[Metric]:
    """List a protocol's metrics in the order of a result, with those by the classes' frequency if asked."""
    return _list_metrics(
        iou_thresholds=protocol.iou,
        area_names=[area_range.name for area_range in protocol.area_ranges],
        caps=protocol.max_detections,
        frequencies=list(_FREQUENCIES) if by_frequency else [],
    )


def metrics_of_result(protocol: ProtocolRules, names: Container[str]) -> list[Metric]:
    """List the metrics of a JSON result in order, from its ``protocol`` and anything that is keyed by its metrics."""
    possible = _list_metrics(
        iou_thresholds=protocol["iou"],
        area_names=list(protocol["area_ranges"]),
        caps=protocol["max_detections"],
        frequencies=list(_FREQUENCIES),
    )
    return [metric for metric in possible if metric.name in names]


def _list_metrics(
    *, iou_thresholds: Sequence[float], area_names: Sequence[str], caps: Sequence[int], frequencies: Sequence[str]
) -> list[Metric]:
    """List every summary metric. A new one goes here, in `Aggregator.metrics`, and in the schema's `Metrics`.

    Users name the area ranges, so a new name of the form ``mAP_word`` must be one that `parsing.area_ranges` refuses.
    """
    thresholds = [threshold_name(iou_threshold) for iou_threshold in iou_thresholds]
    sizes = area_names[1:]  # the first range holds all objects
    return [
        Metric(name="mAP", measure="mAP", group="overall", label="", index=0),
        *_one_for_each(thresholds, measure="mAP", group="iou"),
        *_one_for_each(sizes, measure="mAP", group="size", separator="_", first_index=1),
        *_one_for_each(frequencies, measure="mAP", group="frequency", separator="_"),
        *_one_for_each([str(cap) for cap in caps], measure="mAR", group="cap"),
        *_one_for_each(sizes, measure="mAR", group="size", separator="_", first_index=1),
    ]


def _one_for_each(
    labels: Sequence[str], *, measure: Measure, group: Group, separator: str = "", first_index: int = 0
) -> list[Metric]:
    """Make the metrics of one group."""
    return [
        Metric(name=f"{measure}{separator}{label}", measure=measure, group=group, label=label, index=index)
        for index, label in enumerate(labels, first_index)
    ]


class Aggregator:
    """Averages a match table's figures over the classes, leaving out those with no objects.

    It is made once, and then serves every resample of the images.

    Attributes:
        listed: the metrics that it gives, in the order of a result.
        classes_by_frequency: (K,) marks for each frequency, or none if there are no metrics by frequency.
    """

    def __init__(self, matches: Matches) -> None:
        """List the metrics, and gather what they need beside the table of AP."""
        self._protocol = matches.aligned.protocol
        self._sizes_are_known = matches.aligned.sized
        self._capped_tp = _count_tp_within_lower_caps(matches)
        self.classes_by_frequency = _classes_by_frequency(matches)
        self.listed = metrics_of_protocol(self._protocol, by_frequency=bool(self.classes_by_frequency))

    def metrics(self, ap_table: APTable, object_counts: Ints, capped_tp: Ints | None = None) -> dict[str, float]:
        """Return every metric by name. An undefined one is NaN.

        Args:
            object_counts: (A, K) how many objects count, by area range and class.
            capped_tp: (caps, K) the true positives within each cap but the highest, summed over the IoU thresholds,
                if the table and the counts are those of a resample.
        """
        if self._protocol.no_scores:  # every one of them needs a ranking
            return {metric.name: np.nan for metric in self.listed}
        has_objects = object_counts > 0
        if not self._sizes_are_known:
            has_objects[1:] = False
        ap_by_iou = _mean_over_classes(ap_table.ap[0], has_objects[0])
        if capped_tp is None:
            capped_tp = self._capped_tp
        capped_recall = ratio(capped_tp, object_counts[0] * len(self._protocol.iou))

        def value_of(metric: Metric) -> float:
            """Work out one metric."""
            table = ap_table.ap if metric.measure == "mAP" else ap_table.recall
            match metric.group:
                case "overall":
                    return _mean_over_both(table[0], has_objects[0])
                case "iou":
                    return float(ap_by_iou[metric.index])
                case "size":
                    return _mean_over_both(table[metric.index], has_objects[metric.index])
                case "frequency":
                    return _mean_over_both(table[0], has_objects[0] & self.classes_by_frequency[metric.index])
                case "cap":
                    if metric.index < len(capped_recall):
                        return float(_mean_over_classes(capped_recall[metric.index], has_objects[0]))
                    return _mean_over_both(table[0], has_objects[0])  # the table is that of the highest cap
                case _:
                    assert_never(metric.group)

        return {metric.name: value_of(metric) for metric in self.listed}


def _count_tp_within_lower_caps(matches: Matches) -> Ints:
    """Return (caps, K) the true positives within each cap but the highest, summed over the IoU thresholds."""
    caps = np.array(matches.aligned.protocol.max_detections[:-1], np.int64)
    n_classes = matches.ranking.object_counts.shape[1]
    if not len(caps):
        return np.zeros((0, n_classes), np.int64)
    return count_capped_tp(
        tp=matches.ranking.tp,
        words=matches.ranking.words,
        rank=look_up(matches.rank, matches.contenders),
        label=look_up(matches.aligned.detections.label, matches.contenders),
        caps=caps,
        n_classes=n_classes,
    )


def _classes_by_frequency(matches: Matches) -> list[Bools]:
    """Mark the classes of each frequency, if the benchmark goes by them and the ground truth states them."""
    classes = matches.aligned.truth.classes
    if not classes.frequency or not matches.aligned.protocol.benchmark.by_frequency:
        return []
    letters = np.array([classes.frequency.get(key, "") for key in classes.keys])
    return [letters == letter for letter in _FREQUENCIES.values()]


def _mean_over_classes(values: Floats, chosen: Bools) -> Floats:
    """Average (K, ...) values over some classes. The mean of none is NaN."""
    n_chosen = np.count_nonzero(chosen) or np.nan
    return np.asarray(values[chosen].sum(axis=0) / n_chosen)


def _mean_over_both(values: Floats, chosen: Bools) -> float:
    """Average (K, T) values over some classes, and then over the IoU thresholds."""
    by_iou = _mean_over_classes(values, chosen)
    return float(by_iou.sum()) / len(by_iou)
