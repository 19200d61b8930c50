"""The aggregator: from AP by range, class and threshold to the summary metrics."""

from typing import NamedTuple

import numpy as np

from detmap.arrays import Bools, Floats, Ints, ratio
from detmap.curves import Scores
from detmap.matching import Matches
from detmap.parsing import threshold_name

_BITS_SET = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).sum(axis=1, dtype=np.uint8)
_FREQUENCIES = {"rare": "r", "common": "c", "frequent": "f"}


class CappedHits(NamedTuple):
    """The hits that one cap lets through: their class and image, and at how many thresholds each is a hit."""

    label: Ints
    image: Ints
    thresholds: Floats


def capped_hits(matches: Matches) -> list[CappedHits]:
    """For each cap below the largest."""
    found, ranking, rank = matches.scene.found, matches.ranking, matches.rank.take(matches.contenders)
    capped = []
    for cap in matches.scene.protocol.max_detections[:-1]:
        slots = np.flatnonzero(rank < cap)
        words = ranking.hits[slots, : ranking.words].view(np.uint8).T
        rows = matches.contenders[slots]
        capped.append(
            CappedHits(found.label[rows], found.image[rows], sum(map(_BITS_SET.take, words), np.zeros(len(slots))))
        )
    return capped


class Aggregator:
    """Averages over classes, leaving out those with no objects. An undefined metric is NaN."""

    def __init__(self, matches: Matches) -> None:
        self.scene = matches.scene
        self.capped = capped_hits(matches)
        classes = self.scene.truth.classes
        letters = np.array([(classes.frequency or {}).get(key, "") for key in classes.keys])
        lvis = classes.frequency and self.scene.protocol.name.startswith("lvis")
        self.groups = {name: letters == letter for name, letter in _FREQUENCIES.items()} if lvis else {}
        self.names = [f"mAP{threshold_name(threshold)}" for threshold in self.scene.protocol.iou]

    def metrics(self, scores: Scores, objects: Ints, weights: Ints | None = None) -> dict[str, float]:
        """`weights` say how often each image counts, where `scores` and `objects` are those of a resample."""
        rules, present = self.scene.protocol, objects > 0
        if not self.scene.sized:
            present[1:] = False

        def over_classes(values: Floats, chosen: Bools) -> Floats:
            return ratio(values[chosen].sum(axis=0), chosen.sum())

        ap = [over_classes(values, chosen) for values, chosen in zip(scores.ap, present)]
        recall = [float(over_classes(values, chosen).mean()) for values, chosen in zip(scores.recall, present)]
        sizes = list(enumerate(name for name, _, _ in rules.area_ranges))[1:]
        metrics = {"mAP": float(ap[0].mean()), **dict(zip(self.names, ap[0].tolist()))}
        metrics |= {f"mAP_{name}": float(ap[a].mean()) for a, name in sizes}
        for name, members in self.groups.items():
            metrics[f"mAP_{name}"] = float(over_classes(scores.ap[0], present[0] & members).mean())
        for cap, (label, image, hits) in zip(rules.max_detections, self.capped):
            found = np.bincount(label, hits if weights is None else hits * weights.take(image), len(objects[0]))
            metrics[f"mAR{cap}"] = float(over_classes(ratio(found, objects[0] * len(rules.iou)), present[0]))
        if rules.max_detections:
            metrics[f"mAR{rules.max_detections[-1]}"] = recall[0]
        return metrics | {f"mAR_{name}": recall[a] for a, name in sizes}
