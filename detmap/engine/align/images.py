"""Put both sides over one table of images, in which no two images are merged."""

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data import DetectionRows, Images, TruthRows
from detmap.data.ids import Id, canonical
from detmap.engine.align.agreement import place_detections
from detmap.engine.align.file_names import FileName
from detmap.engine.align.image_sizes import describe_sizes, picture_files, sizes_differ
from detmap.engine.align.label_files import without_strays
from detmap.engine.align.placement import BY_ID, BY_NAME, EXAMPLE_IMAGES, Placement, locate
from detmap.engine.align.subsets import images_are_listed
from detmap.errors import InputError, Notice, count, first_few, quote
from detmap.settings.options import JoinOptions


class Register:
    """Gives each image that comes in a batch the ground truth's own key, so that two spellings are one image."""

    def __init__(self, truth: TruthRows, options: JoinOptions) -> None:
        """Start with the ground truth's own ids, and with its file names if they tell the images apart."""
        self._images = truth.images
        self._origin = truth.source.name
        self._refuses_unknown = truth.images.complete and not images_are_listed(options)
        self._key_of: dict[Id, Id] = {}
        names = truth.images.names or []
        if len(set(names)) == len(names):
            self._key_of.update(zip(names, truth.images.keys))
        self._key_of.update(zip(truth.images.keys, truth.images.keys))

    def resolve(self, keys: list[Id]) -> list[Id]:
        """Translate the ids of a batch."""
        new_keys = [key for key in dict.fromkeys(keys) if key not in self._key_of]
        if new_keys:
            self._learn(new_keys)
        return [self._key_of[key] for key in keys]

    def _learn(self, keys: list[Id]) -> None:
        """Look up spellings that have not come before."""
        places = locate(Images.of_ids(keys), self._images, "image_id")
        for key, place in zip(keys, places.tolist()):
            if place < 0 and self._refuses_unknown:
                raise InputError(f"Image {quote(key)} is not in {self._origin}. Use its image ids.")
            # Whether numbers are ids or file stems shows only in all of them together.
            is_undecided = place < 0 or (isinstance(key, int) and self._images.numbered)
            self._key_of[key] = key if is_undecided else self._images.keys[place]


def join_images(truth: TruthRows, detections: DetectionRows, options: JoinOptions) -> tuple[TruthRows, DetectionRows]:
    """Put both sides over one table: the ground truth's, with the images that only detections can tell of."""
    truth = without_strays(truth, [detections], options)
    placement, notices = place_detections(truth, detections)
    _refuse_merged_images(detections, truth.images, placement)
    _refuse_lost_zeros(detections, truth.images, placement)
    notices += _contradicted_names(detections, truth, placement)
    truth, places = _with_missing_images(truth, detections, placement.places, options)

    sizes = truth.images.sizes
    if not np.isnan(detections.images.sizes).all():
        is_placed = places >= 0
        their_sizes = np.full_like(sizes, np.nan)
        their_sizes[places[is_placed]] = detections.images.sizes[is_placed]
        notices += _contradicted_sizes(detections, truth, their_sizes)
        sizes = np.where(np.isnan(sizes), their_sizes, sizes)
    images = truth.images.replace(sizes=sizes)
    return truth.replace(images=images), detections.reindexed(images, places).with_notices(*notices)


def _refuse_merged_images(detections: DetectionRows, table: Images, placement: Placement) -> None:
    """Raise if two images with an id and a file name each, which differ in either, have one place."""
    keys = detections.images.keys
    names = detections.images.names
    if not (detections.images.numbered and names):
        return
    first_at: dict[int, int] = {}
    for second, place in enumerate(placement.places.tolist()):
        first = first_at.setdefault(place, second)
        if place < 0 or first == second:
            continue
        same_file = FileName.parse(names[first]).can_be(FileName.parse(names[second]))
        if same_file and keys[first] == keys[second]:
            continue
        raise InputError(
            f"{detections.source.name}: both {quote(names[first])} (id {quote(keys[first])}) and "
            f"{quote(names[second])} (id {quote(keys[second])}) could be image {quote(table.title(place))}. "
            "Give each image the id and the file name that it has in the ground truth."
        )


def _refuse_lost_zeros(detections: DetectionRows, table: Images, placement: Placement) -> None:
    """Raise if ids were made from stems such as ``1`` and ``01``, which give the same number."""
    keys = detections.images.keys
    if placement.by != BY_NAME or detections.images.names or not table.names:
        return
    numbers = {str(key).lstrip("0") for key in keys if isinstance(key, int)}
    keeps_zeros = any(isinstance(key, str) and key.isdecimal() for key in keys)
    if keeps_zeros or not numbers:
        return
    first_with_number: dict[str, str] = {}
    for name in map(FileName.parse, table.names):
        if name.loose_stem not in numbers:
            continue
        first = first_with_number.setdefault(name.loose_stem, name.text)
        if first != name.text:
            raise InputError(
                f"{detections.source.name}: image {int(name.stem)} could be {quote(first)} or {quote(name.text)}. "
                "Name each image by its whole file name."
            )


def _contradicted_names(detections: DetectionRows, truth: TruthRows, placement: Placement) -> list[Notice]:
    """Say so if images were joined by id although each side gives them file names of its own."""
    names = detections.images.names
    if placement.by != BY_ID or not (detections.images.numbered and names and truth.images.names):
        return []
    if len(set(names)) < len(names):
        return []  # such names tell no images apart
    for name, place in zip(names, placement.places.tolist()):
        truth_name = truth.images.names[place]
        if place >= 0 and FileName.parse(name).loose_stem != FileName.parse(truth_name).loose_stem:
            message = (
                f"{detections.source.name}: its images go by image ids, since their file names are not those of "
                f"{truth.source.name}: {quote(name)} is taken for {quote(truth_name)}. "
                "Check that both are of the same split."
            )
            return [Notice("images-in-doubt", message)]
    return []


def _contradicted_sizes(detections: DetectionRows, truth: TruthRows, their_sizes: Floats) -> list[Notice]:
    """Say so if the detections' own list of images gives other (I, 2) sizes than the ground truth does."""
    contradicted = sizes_differ(their_sizes, truth.images.sizes)
    if not (detections.images.complete and contradicted.any()):
        return []
    example = describe_sizes(truth.images, int(contradicted.argmax()), their_sizes, truth.images.sizes)
    message = (
        f"{detections.source.name}: it gives {count(int(contradicted.sum()), 'image')} another size than "
        f"{truth.source.name} does, such as {example}. Check that the boxes are in the pixels of the same pictures."
    )
    return [Notice("sizes-differ", message)]


def _with_missing_images(
    truth: TruthRows, detections: DetectionRows, places: Ints, options: JoinOptions
) -> tuple[TruthRows, Ints]:
    """Add the images that have detections and no labels, where the format allows that. Also return the new places."""
    if (places >= 0).all():
        return truth, places
    has_detections = np.bincount(detections.image, minlength=len(places)) > 0
    missing = np.flatnonzero((places < 0) & has_detections)
    if not len(missing):
        return truth, places

    is_listed = images_are_listed(options)
    if not is_listed:
        _refuse_unlabelled(truth, detections, missing)
    unknown = detections.images.take(missing.tolist())
    if (places < 0).all() and truth.images.keys:
        raise InputError(
            f"{detections.source.name}: none of its images "
            f"({first_few(unknown.names or unknown.keys, EXAMPLE_IMAGES)}) is in the ground truth "
            f"({_examples(truth.images, unknown)}). Check that both are of the same split, and name or number "
            "their images alike."
        )
    if truth.images.complete and not is_listed:
        _refuse_missing(truth.images, detections, missing)
    # A caller's columns and a model's detections have no row for an empty image, and nothing is amiss in that.
    if not is_listed and not truth.source.traits.from_caller and truth.scores is None:
        message = (
            f"{count(len(missing), 'image')} with detections ({first_few(unknown.titles(), EXAMPLE_IMAGES)}) had no "
            f"labels in {truth.source.name}. They count as images with no objects, so their detections are false "
            "positives."
        )
        truth = truth.with_notices(Notice("unlabelled-images", message))

    places = places.copy()
    places[missing] = len(truth.images.keys) + np.arange(len(missing))
    truth = truth.replace(images=truth.images.plus(_new_keys(unknown, truth.images)))
    _, sorted_places = truth.images.sorted()
    return truth.sorted(), np.where(places < 0, -1, sorted_places[places]).astype(np.int32)


def _refuse_unlabelled(truth: TruthRows, detections: DetectionRows, missing: Ints) -> None:
    """Raise for detections on an image that nobody has labelled. It may have objects, so it is no empty image."""
    stems = {FileName.parse(name).loose_stem for name in truth.source.unlabelled_images}
    if not stems:
        return
    unlabelled = [image for image in missing if FileName.parse(detections.images.title(image)).loose_stem in stems]
    detections.refuse(
        np.isin(detections.image, unlabelled),
        f"nobody has labelled this image in {truth.source.name}, so its detections are neither right nor wrong. "
        "Label it, or list the labelled images with --only-images.",
    )


def _refuse_missing(table: Images, detections: DetectionRows, missing: Ints) -> None:
    """Raise for detections on an image that a list of all images lacks, unless its picture shows it to be there."""
    unknown = detections.images.take(missing.tolist())
    if table.numbered:
        way_out = "list the images to score with --only-images"
    else:
        way_out = "name its folder with --images"
        pictures, _ = picture_files(unknown.replace(folder=table.folder))
        missing = missing[pictures < 0]
    detections.refuse(
        np.isin(detections.image, missing),
        f"this image is not in the ground truth ({_examples(table, unknown)}). Check that both are of the same split. "
        f"If the image has no objects, add it to the ground truth, or {way_out}.",
    )


def _examples(table: Images, unknown: Images) -> str:
    """Quote a few of the table's images, by name if the unknown ones have names."""
    if unknown.names and table.names:
        return first_few(table.names, EXAMPLE_IMAGES)
    return first_few(table.keys, EXAMPLE_IMAGES)


def _new_keys(unknown: Images, table: Images) -> list[Id]:
    """Choose keys for images that join the table: ids where it has ids and they are free, else their names."""
    titles: list[Id] = list(unknown.titles())
    ids = unknown.keys if unknown.names is None else list(map(canonical, titles))
    if table.numbered and set(ids).isdisjoint(table.keys):
        return ids
    return titles
