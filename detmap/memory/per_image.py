"""Read a list with an entry for each image, and pair lists whose entries have no image ids."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import numpy as np

from detmap._base.arrays import Floats
from detmap._base.wrappers.batches import RowBuffer
from detmap.data import Images, Rows, Source
from detmap.data.geometry import GEOMETRIES
from detmap.data.ids import Id, RawId
from detmap.data.tables import image_name
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, OtherSide, quote
from detmap.formats.support.request import Request
from detmap.memory.base import InMemory
from detmap.memory.coco import CocoValue
from detmap.memory.items import as_fault_of_a_list, stated_size
from detmap.memory.joining import join
from detmap.memory.libraries import Adapted, adapt, with_own_box_format
from detmap.memory.packed import Packing
from detmap.memory.packing import pack_predictions, pack_targets

TRAITS = FormatTraits(name="per-image", classes_are_ids=True)
_IMAGE_LABEL_KEYS = frozenset(["neg_category_ids", "not_exhaustive_category_ids"])


class ImageSequence(InMemory):
    """A side with one entry for each image, in an order by which it can be paired with another.

    Attributes:
        images: which image each entry is; None until that is known.
    """

    images: Images | None = None

    @abstractmethod
    def __len__(self) -> int:
        """Count the images."""

    def known_images(self, request: Request) -> Images:
        """Return the images, or raise if neither the entries nor the other side have told them."""
        if self.images is None:
            raise InputError(
                f"The images of the {request.side} have no image_id, so they can be paired only with another list of "
                "images. Give each entry its image_id, or give a dict by image id."
            )
        return self.images


class PerImage(ImageSequence):
    """One entry for each image, of the kinds that `Evaluator.update` takes."""

    name = "the list of images"

    def __init__(self, entries: Sequence[object], image_ids: Sequence[object] | None = None) -> None:
        """Find out whether the entries tell their images. `image_ids` are the keys of a dict that held them."""
        self._entries = entries
        with _speaking_of_a_list():
            self._adapted = adapt(entries, "image")
        self.images = self._own_images(image_ids)

    def __len__(self) -> int:
        """Count the images."""
        return len(self._entries)

    def _own_images(self, image_ids: Sequence[object] | None) -> Images | None:
        """Tell the images by their ids, or else by their paths if those differ, as the frames of a video do not."""
        if image_ids is None:
            image_ids = [image.item.get("image_id") for image in self._adapted]
        has_id = [image_id is not None for image_id in image_ids]
        if all(has_id):
            return distinct_images(image_ids, self.name)
        # torchvision gives an id to just the images that have no objects.
        if any(known and _has_rows(image) for known, image in zip(has_id, self._adapted)):
            position = has_id.index(False) + 1
            raise InputError(f"{self.name}: image {position} has no image_id, though others do. Give every image one.")
        paths = [image.path for image in self._adapted if image.path]
        return Images.of_names(paths) if len(set(paths)) == len(self) else None

    def _has_scores(self) -> bool:
        """Tell whether any image has scores."""
        return any("scores" in image.item for image in self._adapted)

    def _rows(self, request: Request) -> Rows:
        """Pack all entries as one batch."""
        known_images = self.known_images(request)
        self._check_suits(request)
        noun = "target" if request.is_truth else "prediction"
        pack = pack_targets if request.is_truth else pack_predictions
        packing = Packing(
            box_format=request.box_format,
            geometry=GEOMETRIES[request.geometry],
            n_keypoints=None,
            scores_are_optional=request.scores_are_optional,
            with_attributes=request.with_attributes,
        )
        with _speaking_of_a_list():
            adapted = adapt(self._entries, noun, packing)
            packing = with_own_box_format(packing, adapted, noun)
            packed = pack([image.item for image in adapted], packing, RowBuffer())
            images = known_images.replace(sizes=_sizes(adapted), complete=request.is_truth)
        if packed.image_fields:
            images = images.with_fields(packed.image_fields)

        source = Source(name=f"the list of {noun}s", traits=TRAITS)
        if any(image.box_format == "corners" for image in adapted):
            source = source.replace(native="obb")
        image_of_row = np.repeat(np.arange(len(self), dtype=np.int32), packed.counts)
        rows = join([packed], source, images, image_of_row, packing)
        names = _class_names(adapted, source.name)
        if names and names.keys() >= set(rows.classes.keys):
            return rows.with_names(names, None)
        return rows

    def _check_suits(self, request: Request) -> None:
        """Refuse detections in the place of the ground truth, and labels that only LVIS's own format brings."""
        if not request.is_truth:
            return
        if self._has_scores():
            raise OtherSide(
                "The ground truth has scores, as detections do. The ground truth comes first, then the detections. "
                f"If these are the objects, leave their scores out. {request.other_kind_advice}"
            )
        if any(not _IMAGE_LABEL_KEYS.isdisjoint(image.item) for image in self._adapted):
            raise InputError("LVIS's image-level labels are read from its file or its dict only. Give one of those.")


def distinct_images(image_ids: Sequence[object], origin: str) -> Images:
    """Make the table of the entries' images. Raise if an id comes twice, since that would merge two of them."""
    listed = Images.listed(cast(Sequence[RawId], image_ids), names=[], sizes=None, origin=origin)
    return Images.of_ids(listed.keys)


def number_by_position(side: object) -> None:
    """Let positions stand for the ids of a list that has none. They must never meet the real ids of another side."""
    if isinstance(side, ImageSequence) and side.images is None:
        side.images = Images.of_ids(list(range(len(side))))


def pair_by_position(truth: object, models: Sequence[object]) -> None:
    """Where both sides are lists and one has no ids, give it the images of the other, in the same order."""
    lists = [model for model in models if isinstance(model, ImageSequence)]
    n_empty = sum(isinstance(model, CocoValue) and model.is_empty_list for model in models)  # they name no image
    if not isinstance(truth, ImageSequence) or (truth.images is None and len(lists) + n_empty < len(models)):
        return
    for model in lists:
        goes_by_position = truth.images is None or model.images is None
        if goes_by_position and len(model) != len(truth):
            raise InputError(
                f"The ground truth lists {len(truth):,} images and the detections {len(model):,}, and without ids they "
                "are paired by position. Give an entry for every image, or an image_id to each entry of both."
            )
        if truth.images is not None and model.images is not None:
            _check_paths_agree_with_positions(truth.images, model.images)
    if truth.images is None:
        known = [model.images for model in lists if model.images is not None]
        if any(images.keys != known[0].keys for images in known):
            raise InputError(
                "The ground truth has no image ids, and the models list other images or another order, so they cannot "
                "all be paired with it by position. Give each entry of the ground truth its image_id."
            )
        truth.images = known[0] if known else None
        number_by_position(truth)
    for model in lists:
        if model.images is None:
            model.images = truth.images


def _check_paths_agree_with_positions(truth: Images, model: Images) -> None:
    """Refuse ids that may be mere positions, as a data loader's are, beside numbered files in another order."""
    n_images = len(truth.keys)
    counts_up = truth.keys in (list(range(n_images)), list(range(1, n_images + 1)))
    if model.numbered or not counts_up or len(model.keys) != n_images:
        return
    for image_id, path in zip(truth.keys, map(str, model.keys)):
        stem = image_name(path).rpartition("/")[2]
        if stem.isdecimal() and int(stem) != image_id:
            raise InputError(
                f"The detections of {quote(path)} stand at the position of image {image_id}, so the lists pair "
                "differently by position and by name. Use the file names as the ground truth's image_id, or leave "
                "its ids out to pair by position."
            )


@contextmanager
def _speaking_of_a_list() -> Iterator[None]:
    """Reword the errors of the code that is shared with `Evaluator`, which speak of a batch."""
    try:
        yield
    except InputError as error:
        raise as_fault_of_a_list(error) from None


def _has_rows(image: Adapted) -> bool:
    """Tell whether an entry has any labels."""
    labels = image.item.get("labels", ())
    return not hasattr(labels, "__len__") or len(labels) > 0


def _sizes(adapted: Sequence[Adapted]) -> Floats:
    """Return (I, 2) the width and height that each entry states; NaN where it states none."""
    sizes = [stated_size(image.item, image.item, position) for position, image in enumerate(adapted)]
    return np.array([size or (np.nan, np.nan) for size in sizes], np.float64).reshape(-1, 2)


def _class_names(adapted: Sequence[Adapted], origin: str) -> dict[Id, str]:
    """Collect the names that the entries give their class ids. Each id may have only one."""
    names: dict[Id, str] = {}
    for image in adapted:
        for class_id, name in image.names.items():
            if names.setdefault(class_id, name) != name:
                raise InputError(
                    f"{origin}: class id {class_id} is both {quote(names[class_id])} and {quote(name)}. "
                    "Number the classes alike in all images."
                )
    return names
