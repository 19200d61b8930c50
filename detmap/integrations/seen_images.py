"""The images that the Transformers hook has seen, kept off the device until their frame is known."""

from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base.arrays import Array, Floats
from detmap._base.records import Record
from detmap.data.boxes import NORMALIZED_AT_MOST, to_xyxy
from detmap.data.convert import to_array, to_column, to_floats, to_plain
from detmap.data.ids import Id, canonical
from detmap.errors import InputError, Notice
from detmap.integrations.canvases import Labelled, Placed, Resize, place
from detmap.integrations.frames import Frame
from detmap.memory.attributes import is_column, is_single
from detmap.memory.items import Item
from detmap.memory.libraries import is_array
from detmap.streaming.given_truth import GivenTruth

_SAME_BOX = 1e-4  # of the image: on another canvas, single precision gives a box to well within this
# What an image processor writes for the model. Its areas are those of the resized image, so they do not count either.
_PROCESSOR_KEYS = frozenset(["image_id", "orig_size", "size", "class_labels", "boxes", "area", "masks", "keypoints"])


class SeenImage(Record, frozen=True, kw_only=True):
    """One image's predictions and labels.

    Attributes:
        prediction: ``boxes``, ``labels`` and ``scores``. The boxes are xyxy pixels, as if the model answered in the
            frame of the image.
        classes: (N,) of the objects.
        further: what else the labels say, such as ``iscrowd``, the objects' attributes and the image's fields.
    """

    image_id: Id | None
    prediction: dict[str, Array]
    labelled: Labelled
    classes: Array
    further: dict[str, object]


class PlacedImage(Record, frozen=True, kw_only=True):
    """An image, and where it lies on its canvas."""

    seen: SeenImage
    placed: Placed

    def prediction(self, frame: Frame, size: Floats) -> Item:
        """Make the prediction for an `Evaluator`: read in a frame, and in the pixels of a (2,) width and height."""
        scale = size / self.seen.labelled.original
        if frame == "padded":
            scale *= self.placed.padded
        boxes = self.seen.prediction["boxes"] * np.tile(scale, 2)
        return {**self.seen.prediction, "boxes": boxes, "image_id": self.seen.image_id, "orig_size": size[::-1]}

    def target(self, size: Floats) -> Item:
        """Make the target for an `Evaluator`, in the pixels of a (2,) width and height."""
        boxes = self._object_shares() * np.tile(size, 2)
        return {**self.seen.further, "labels": self.seen.classes, "boxes": boxes}

    def size_in(self, truth: GivenTruth | None) -> Floats:
        """Find the size at which to score the image. A transform may have resized it before the processor saw it."""
        original = self.seen.labelled.original
        if truth is None or self.seen.image_id is None:
            return original
        (key,) = truth.register.resolve([self.seen.image_id])
        true_size = truth.size_of(key)
        if true_size is None or truth.may_be_another(key):
            return original
        return np.array(true_size)

    def is_like(self, other: "PlacedImage") -> bool:
        """Tell whether two images have one size and the same objects."""
        return (
            np.array_equal(self.seen.labelled.original, other.seen.labelled.original)
            and np.array_equal(self.seen.classes, other.seen.classes)
            and np.allclose(self._object_shares(), other._object_shares(), rtol=0, atol=_SAME_BOX)
        )

    def _object_shares(self) -> Floats:
        """Convert the labels' boxes to (N, 4) xyxy shares of the image."""
        return self.seen.labelled.boxes * np.tile(self.placed.labels, 2)


def copy_image(prediction: Mapping[str, object], label: Mapping[str, object], *, has_truth: bool) -> SeenImage:
    """Copy what the image processor made of one image's outputs, and its labels."""
    boxes = to_floats(label["boxes"], "boxes").reshape(-1, 4)
    if boxes.max(initial=0) > NORMALIZED_AT_MOST:
        if not has_truth:
            raise InputError(
                "ComputeMetrics: the labels' boxes are in pixels, and the model's loss takes shares of the image. "
                "Give the image processor do_convert_annotations=True."
            )
        boxes = boxes[:0]  # the ground truth has the objects
    labelled = Labelled(
        original=_width_and_height(label, "orig_size"),
        canvas=_width_and_height(label, "size") if "size" in label else None,
        boxes=to_xyxy(boxes, "cxcywh"),
    )
    image_id = label.get("image_id")
    return SeenImage(
        image_id=None if image_id is None else canonical(image_id),
        prediction={key: to_array(prediction[key]).copy() for key in ("boxes", "labels", "scores")},
        labelled=labelled,
        classes=to_array(label["class_labels"]).copy(),
        further={} if has_truth else _further_keys(label),
    )


def place_images(batches: Sequence[Sequence[SeenImage]], resize: Resize) -> tuple[list[PlacedImage], list[Notice]]:
    """List each image once, with its place on its canvas, and return any notice on those places."""
    places, notices = place([[seen.labelled for seen in batch] for batch in batches], resize)
    all_seen = [seen for batch in batches for seen in batch]
    images = [PlacedImage(seen=seen, placed=placed) for seen, placed in zip(all_seen, places)]
    return _without_repeats(images), notices


def _without_repeats(images: list[PlacedImage]) -> list[PlacedImage]:
    """Keep the latest of each image that came again with the same objects.

    A distributed sampler's padding puts an image on another canvas. That changes its last digits, for which an
    `Evaluator` would refuse it.
    """
    kept: list[PlacedImage] = []
    first_positions: dict[Id | None, int] = {}
    for image in images:
        position = first_positions.setdefault(image.seen.image_id, len(kept))
        came_before = image.seen.image_id is not None and position < len(kept)
        if came_before and kept[position].is_like(image):
            kept[position] = image
        else:
            kept.append(image)
    return kept


def _further_keys(label: Mapping[str, object]) -> dict[str, object]:
    """Copy the keys that the processor does not define. Larger arrays, such as a depth map, are passed over."""
    further = {}
    for key, value in label.items():
        if key in _PROCESSOR_KEYS:
            continue
        if not is_array(value):
            further[key] = to_plain(value)
        elif is_single(value) or is_column(value):
            further[key] = to_array(value).copy()
    return further


def _width_and_height(label: Mapping[str, object], key: str) -> Floats:
    """Read a size that Transformers writes as height and width."""
    return to_column(label[key], key, 2)[::-1]
