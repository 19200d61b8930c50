"""The data of the page, for one model or several: a report's share of it, or all of it for the server.

static/source.js reads these types.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NotRequired, TypedDict

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, offsets
from detmap._base.records import Record
from detmap.analysis import Analysis
from detmap.analysis.members import BY_SIZE, Slicing
from detmap.engine.align.units import STAND_IN_SIZE
from detmap.engine.geometry import geometry_of
from detmap.viewer.details import Details
from detmap.viewer.holding import rank_images
from detmap.viewer.labels import Labels
from detmap.viewer.ledger import BYTES_A_LISTED_DETECTION, Ledger, size_bits
from detmap.viewer.packing import Packed, Rising, pack, size_of
from detmap.viewer.page_classes import PageClasses

BYTES_A_PICTURE = 7000  # the least for a thumbnail on which a box can be judged
MIN_HELD = 20  # images that a report holds even if its ledgers alone are too large
N_SAMPLED = 30  # images whose details are packed to learn how many bytes a row takes
SHARED_BYTES_AN_IMAGE = 15  # roughly, for its name, id and size
SHARED_BYTES_AN_OBJECT = 1.5  # and for its class and size
MARGIN = 0.95  # of the room that an estimate may fill, so that a second try is rare


class ModelData(TypedDict):
    """One model's ledger, and in a report the details of the images that are held."""

    ledger: Packed
    details: Packed | None


class PageData(TypedDict):
    """What the page carries.

    Attributes:
        isServed: whether details and pictures come from the server.
        shared: the images, the objects, the classes and the slices.
        models: the baseline first.
        pictureFiles: which images have a picture's file. `source.embed` fills in this and what follows.
        pictureProblem: why some pictures are not shown.
        pictures: a report's thumbnails as data URLs, by image.
        frames: the width and height of pictures whose size the data set does not state.
    """

    isServed: bool
    shared: Packed
    models: list[ModelData]
    pictureFiles: NotRequired[Packed]
    pictureProblem: NotRequired[str | None]
    pictures: dict[str, str]
    frames: dict[str, list[float]]


class ReportData(Record, frozen=True, kw_only=True):
    """A report's data, the images that it holds with the most wanted first, and the bytes left for their pictures."""

    data: PageData
    held: list[int]
    picture_bytes: int


class ViewerData:
    """Holds what the page shows of models that share their images, objects and classes."""

    def __init__(
        self, analyses: Mapping[str, Analysis], slicings: Sequence[Slicing], *, has_baseline: bool = False
    ) -> None:
        """Build each model's ledger. With `has_baseline`, the others are compared with the first."""
        first = next(iter(analyses.values()))
        self._names = list(analyses)
        self._first = first.evaluation
        self._slicings = slicings
        self._classes = PageClasses([analysis.evaluation for analysis in analyses.values()])
        self._has_baseline = has_baseline
        self.ledgers = [Ledger(analysis) for analysis in analyses.values()]
        self._labels = Labels(self._first.aligned)
        self._details = [Details(each, self._labels if each is first else None) for each in analyses.values()]
        self.images = self._first.aligned.truth.images
        self.n_images = len(self.images.keys)

        objects = self._first.matches.objects.by_image.rows
        self._object_index = np.empty(len(objects), np.int32)  # each object's position in the page's list
        self._object_index[objects] = np.arange(len(objects))

    def for_server(self) -> PageData:
        """Return the data of a page that lists every row, and asks the server for details."""
        return self._page_data(np.arange(self.n_images), is_served=True)

    def detail_packers(self) -> list[Callable[[Sequence[int]], Packed]]:
        """Return, for each model, the function that gives the server the details of some images."""
        return [details.pack for details in self._details]

    def for_report(self, has_picture: Bools, max_bytes: int) -> ReportData:
        """Return the data of as many images as fit, with room for the pictures of those (I,) that have one."""
        ranked = rank_images(self.ledgers)
        picture_bytes = np.where(has_picture, BYTES_A_PICTURE, 0)
        estimates = offsets((self._estimate_bytes(ranked) + picture_bytes[ranked]).astype(np.int64))
        fixed_bytes = self.n_images * SHARED_BYTES_AN_IMAGE + len(self._object_index) * SHARED_BYTES_AN_OBJECT
        fixed_bytes += sum(ledger.estimate_bytes() for ledger in self.ledgers)

        n_held = _count_within(estimates, (max_bytes - fixed_bytes) * MARGIN)
        while True:
            held = ranked[:n_held]
            data = self._page_data(np.sort(held), is_served=False)
            room = max_bytes - _size_of(data)
            needed = int(picture_bytes[held].sum())
            excess = needed - room
            if excess <= 0 or n_held <= MIN_HELD:
                return ReportData(data=data, held=held.tolist(), picture_bytes=max(room, needed))
            n_held = _count_within(estimates, (estimates[n_held] - excess) * MARGIN)

    def _estimate_bytes(self, ranked: Ints) -> Floats:
        """Estimate what holding each of the ranked images adds to a report, from the first few."""
        n_objects = np.diff(self._first.matches.objects.by_image.bounds)[ranked]
        estimate = np.zeros(self.n_images)
        for ledger, details in zip(self.ledgers, self._details):
            n_rows = n_objects + np.diff(ledger.evaluation.matches.by_image.bounds)[ranked]
            bytes_a_row = size_of(details.pack(ranked[:N_SAMPLED])) / max(n_rows[:N_SAMPLED].sum(), 1)
            estimate += n_rows * (bytes_a_row + BYTES_A_LISTED_DETECTION)
        return estimate

    def _page_data(self, held: Ints, *, is_served: bool) -> PageData:
        """Pack the ledgers, and for a report the details of the held images."""
        is_held = np.zeros(self.n_images, np.bool_)
        is_held[held] = True
        models = [
            ModelData(
                ledger=ledger.pack(is_held, self._object_index, self._classes),
                details=None if is_served else details.pack(held),
            )
            for ledger, details in zip(self.ledgers, self._details)
        ]
        return PageData(isServed=is_served, shared=self._pack_shared(is_held), models=models, pictures={}, frames={})

    def _pack_shared(self, is_held: Bools) -> Packed:
        """Pack what all models share."""
        evaluation = self._first
        truth = evaluation.aligned.truth
        objects = evaluation.matches.objects
        rows = objects.by_image.rows
        geometry = geometry_of(evaluation.protocol)
        slices, members = self._list_slices()
        facts = {
            "models": self._names,
            "hasBaseline": self._has_baseline,
            "classes": self._classes.names,
            "geometry": {"name": geometry.read_as().name, "noun": geometry.noun, "limbs": truth.source.limbs},
            "iou": evaluation.operating_iou,
            "hasScores": not evaluation.protocol.no_scores,
            "isInPixels": evaluation.aligned.sized,
            "standInSize": STAND_IN_SIZE,
            "slices": slices,
            "labels": self._labels.facts(self._classes.names),
        }
        return pack(
            {
                "facts": facts,
                "imageNames": truth.images.titles(),
                "imageIds": list(map(str, truth.images.keys)),  # as text, since JavaScript rounds long numbers
                "imageSizes": truth.images.sizes,
                "isHeld": is_held.astype(np.uint8),
                "objectStarts": Rising(objects.by_image.bounds.astype(np.int32)),
                "objectLabel": self._classes.labels_of(evaluation)[truth.label[rows]],
                "objectIsCounted": objects.counted()[rows].astype(np.uint8),
                "objectSizes": size_bits(evaluation, truth.area_of(rows)),
                "sliceMembers": Rising(members),
            }
        )

    def _list_slices(self) -> tuple[list[dict[str, object]], Ints]:
        """Describe each slice, and return the members of those by a field, end to end."""
        slices: list[dict[str, object]] = []
        members = [np.empty(0, np.int32)]
        for slicing in self._slicings:
            for name, chosen in slicing.members.items():
                if slicing.of == "objects":
                    chosen = np.sort(self._object_index[chosen])
                slices.append({"field": slicing.field, "name": name, "of": slicing.of, "nMembers": len(chosen)})
                members.append(chosen.astype(np.int32))
        if self._first.aligned.sized:
            for area_index, area_range in enumerate(self._first.protocol.area_ranges[1:], start=1):
                slices.append({"field": BY_SIZE, "name": area_range.name, "of": "sizes", "bit": 1 << area_index})
        return slices, np.concatenate(members)


def _count_within(estimates: Ints, max_bytes: float) -> int:
    """Count the images that fit, given the estimated bytes of the first 0, 1, 2, ... of them."""
    n_fitting = int(np.searchsorted(estimates, max_bytes, side="right")) - 1
    return min(max(n_fitting, MIN_HELD), len(estimates) - 1)


def _size_of(data: PageData) -> int:
    """Count the bytes of a page's packed values."""
    parts = [data["shared"]]
    for model in data["models"]:
        parts += [model["ledger"], model["details"] or {}]
    return sum(map(size_of, parts))
