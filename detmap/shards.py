"""The pairs of a match table in a form that survives a merge, so that a shard's overlaps are computed once."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from detmap.alignment import Scene
from detmap.arrays import Floats, Ints, offsets, spans
from detmap.grouping import group
from detmap.matching import Matches, Pairs


class Overlaps(NamedTuple):
    """For detections in input order: how many objects each overlaps, their places in its image, and by how much."""

    counts: Ints
    places: Ints
    values: Floats

    @classmethod
    def of(cls, matches: Matches) -> "Overlaps":
        scene, pairs = matches.scene, matches.pairs()[0]
        given = scene.joined.truth
        by_image, place = group(given.image, len(given.images.keys)), np.empty(len(given), np.int32)
        place[by_image.rows] = by_image.places()
        rows = scene.found.input_rows(pairs.found)
        order, targets = np.argsort(rows, kind="stable"), scene.truth.input_rows(pairs.truth)
        counts = np.bincount(rows, minlength=len(scene.joined.found)).astype(np.int32)
        return cls(counts, place[targets[order]], pairs.overlap[order])

    @classmethod
    def join(cls, parts: Sequence["Overlaps"]) -> "Overlaps":
        return cls(*map(np.concatenate, zip(*parts)))

    def split(self, lengths: Ints) -> list["Overlaps"]:
        """One part for each run of detections."""
        rows = offsets(lengths)
        runs = zip(pairwise(rows.tolist()), pairwise(offsets(self.counts)[rows].tolist()))
        return [Overlaps(self.counts[a:b], self.places[c:d], self.values[c:d]) for (a, b), (c, d) in runs]

    def finder(self, scene: Scene) -> Callable[[Ints], Pairs]:
        """What `match` calls in place of its search."""
        given, starts = scene.joined, offsets(self.counts)
        by_image = group(given.truth.image, len(given.truth.images.keys))
        in_scene = np.empty(len(given.truth), np.int32)
        in_scene[scene.truth.input_rows(np.arange(len(scene.truth)))] = np.arange(len(scene.truth))

        def find(rows: Ints) -> Pairs:
            inputs = scene.found.input_rows(rows)
            counts = self.counts[inputs]
            pairs, first = spans(starts[inputs], counts), by_image.bounds[given.found.image[inputs]]
            targets = by_image.rows[np.repeat(first, counts) + self.places[pairs]]
            return Pairs(np.repeat(rows, counts), in_scene[targets], self.values[pairs])

        return find
