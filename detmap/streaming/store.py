"""The images that an `Evaluator` has been given, each once."""

from collections.abc import Iterable

import numpy as np

from detmap._base.records import Record
from detmap.data.ids import Id
from detmap.errors import InputError, quote
from detmap.memory.items import Size
from detmap.memory.packed import Packed
from detmap.streaming.shards import Overlaps

Key = Id | tuple[bytes, int]  # an image without an id goes by its batch's random token and its position


# An epoch keeps thousands of these two, and none is part of a cycle, so the garbage collector need not visit them.
class Batch(Record, frozen=True, kw_only=True, eq=False, gc=False):
    """Both sides of one call to `update`. There are no targets if the ground truth was given once."""

    predictions: Packed
    targets: Packed | None

    def sides(self) -> dict[str, Packed]:
        """Return the sides that the batch has, by what messages call them."""
        if self.targets is None:
            return {"predictions": self.predictions}
        return {"predictions": self.predictions, "targets": self.targets}


class Image(Record, frozen=True, kw_only=True, gc=False):
    """An image's place in its batch, and what else is known of it.

    Attributes:
        size: as its ``orig_size`` states it.
        overlaps: those of its predictions, once `Evaluator.match` has found them.
    """

    batch: Batch
    position: int
    size: Size | None = None
    overlaps: Overlaps | None = None

    def predictions(self) -> dict[str, object]:
        """List the predictions as plain values."""
        return self.batch.predictions.plain_values(self.position)

    def targets(self) -> dict[str, object]:
        """List the targets as plain values."""
        if self.batch.targets is None:
            return {}
        return self.batch.targets.plain_values(self.position)


class Store:
    """Images by key, in the order in which they first came.

    Attributes:
        has_ids: whether every image has one.
    """

    def __init__(self) -> None:
        """Start with no images."""
        self.images: dict[Key, Image] = {}
        self.has_ids = True

    def add(self, images: Iterable[tuple[Key, Image]], *, latest_wins: bool = False) -> list[Key]:
        """Add all images or none. Of a repeat with other predictions, the first is kept unless the `latest_wins`.

        Returns:
            The keys of the images whose predictions were replaced.
        """
        added: dict[Key, Image] = {}
        replaced = []
        for key, image in images:
            earlier = added.get(key) or self.images.get(key)
            if earlier is None:
                added[key] = image
            elif earlier.size != image.size or earlier.targets() != image.targets():
                raise InputError(
                    f"Image {quote(key)} came before with other targets or another orig_size. Give each image its own "
                    "image_id across batches and processes, and call reset() between epochs. Nothing was added."
                )
            elif latest_wins and earlier.predictions() != image.predictions():
                added[key] = image
                replaced.append(key)

        if not self.has_ids:
            _refuse_ids(added)
        elif tuple in map(type, added):  # the first image without an id
            _refuse_ids(self.images | added)
            self.has_ids = False
        self.images |= added
        return replaced

    def ids(self) -> list[Id]:
        """List the images' ids in their order. Unless every image has one, they are numbered as they came."""
        if not self.has_ids:
            return list(range(len(self.images)))
        return [key for key in self.images if not isinstance(key, tuple)]

    def first_with_rows(self, side: str) -> Packed | None:
        """Find the first batch's side of that name that has any rows."""
        for image in self.images.values():
            packed = image.batch.sides()[side]
            if packed.n_rows:
                return packed
        return None

    def set_overlaps(self, overlaps: Overlaps) -> None:
        """Keep the overlaps of all predictions, image by image."""
        counts = np.array([image.batch.predictions.counts[image.position] for image in self.images.values()])
        for key, own in zip(self.images, overlaps.split(counts)):
            self.images[key] = self.images[key].replace(overlaps=own)

    def overlaps(self) -> Overlaps | None:
        """Join the overlaps of all predictions, if every image has them."""
        parts = []
        for image in self.images.values():
            if image.overlaps is None:
                return None
            parts.append(image.overlaps)
        return Overlaps.join(parts)


def _refuse_ids(images: dict[Key, Image]) -> None:
    """Refuse ids among images without any. torchvision gives one to just the images that have no objects."""
    for key, image in images.items():
        targets = image.batch.targets
        has_id = not isinstance(key, tuple)
        if has_id and targets is not None and targets.counts[image.position]:
            raise InputError(f"An image has no image_id, though another has one ({quote(key)}). Give every image one.")
