"""Read a data set's lists of images and categories, with the fields that LVIS adds to them."""

from contextlib import suppress
from types import GenericAlias
from typing import TypeVar

import msgspec
import numpy as np

from detmap._base.kernels import NOT_EXHAUSTIVE, VERIFIED
from detmap.data import Images
from detmap.data.ids import Id, canonical
from detmap.errors import InputError, quote
from detmap.formats.coco.fields import AnyId
from detmap.formats.support.columns import ONLY_CLASS, Columns, FederatedLabels, clean_label
from detmap.formats.support.json_decoding import decode, describe_within
from detmap.formats.support.request import Request

Sections = dict[str, msgspec.Raw]  # a file's top-level values as JSON, by key

_Item = TypeVar("_Item")


class _Image(msgspec.Struct, gc=False):
    """An entry in the list of images. LVIS gives an address in place of a name, and the two lists of classes."""

    id: AnyId
    file_name: str | int | None = None
    coco_url: str | None = None
    width: float | str | None = None
    height: float | str | None = None
    neg_category_ids: list[AnyId] | None = None
    not_exhaustive_category_ids: list[AnyId] | None = None


class _Category(msgspec.Struct, gc=False):
    """An entry in the list of categories."""

    id: AnyId
    name: str | int | None = None
    supercategory: object = None
    frequency: object = None


class _Skeleton(msgspec.Struct, gc=False):
    """A category, as far as it names its keypoints and the lines between them."""

    keypoints: object = None
    skeleton: object = None


def with_sections(columns: Columns, sections: Sections, request: Request) -> Columns:
    """Add the file's lists of images and categories. Beside detections, an empty list says nothing."""
    path = columns.source.name
    images = _decode_list(path, sections, "images", _Image)
    if images is not None and (images or request.is_truth):
        table = _image_table(path, images).replace(records=bytes(sections["images"]))
        columns = columns.replace(listed_images=table)

    categories = _decode_list(path, sections, "categories", _Category)
    if categories is not None and (categories or request.is_truth):
        names = _class_names(path, categories)
        if request.rules.class_agnostic and ONLY_CLASS in columns.label.others:  # some records have no category_id
            names.setdefault(ONLY_CLASS, ONLY_CLASS)
        columns = columns.with_names(names).replace(supercategories=_supercategories(categories))

    if request.is_truth and images and any(image.neg_category_ids is not None for image in images):
        columns = columns.replace(federated=_federated_labels(images, categories or []))
    return columns


def declared_keypoints(path: str, sections: Sections) -> int | None:
    """Count the keypoints that the categories name, if those that name any agree."""
    counts = set()
    for skeleton in _decode_list(path, sections, "categories", _Skeleton) or ():
        if isinstance(skeleton.keypoints, list) and skeleton.keypoints:
            counts.add(len(skeleton.keypoints))
    return counts.pop() if len(counts) == 1 else None


def declared_limbs(path: str, sections: Sections) -> tuple[tuple[int, int], ...]:
    """Return the lines that the categories draw between keypoints, counted from 0, if those that have any agree."""
    skeletons = set()
    for category in _decode_list(path, sections, "categories", _Skeleton) or ():
        with suppress(msgspec.ValidationError):  # the lines change no score, so odd ones are only not drawn
            skeletons.add(msgspec.convert(category.skeleton, tuple[tuple[int, int], ...]))
    skeletons.discard(())
    if len(skeletons) != 1:
        return ()
    limbs = skeletons.pop()
    first = 0 if any(0 in limb for limb in limbs) else 1  # COCO counts from 1, and some tools from 0
    return tuple((start - first, end - first) for start, end in limbs)


def _decode_list(path: str, sections: Sections, name: str, item_type: type[_Item]) -> list[_Item] | None:
    """Decode one top-level list, or return None if the file lacks it."""
    if name not in sections:
        return None
    try:
        items: list[_Item] | None = decode(bytes(sections[name]), GenericAlias(list, item_type) | None)
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {describe_within(error, name)} in {name}. Correct it.") from None
    return items


def _image_table(path: str, images: list[_Image]) -> Images:
    """Make the table of a file's images."""
    ids = [image.id for image in images]
    names = [str(image.file_name or _name_in_address(image)) for image in images]
    # Widths and heights in turn, in one flat list: a tuple for each image would take twice as long.
    sides = [side for image in images for side in (image.width or 0, image.height or 0)]
    if str in set(map(type, sides)):
        sides = [_as_number(side, images[index // 2], path) for index, side in enumerate(sides)]
    return Images.listed(ids, names, sides, path)


def _name_in_address(image: _Image) -> str:
    """Return the file name at the end of an image's address, or nothing."""
    return (image.coco_url or "").rpartition("/")[2]


def _as_number(side: float | str, image: _Image, path: str) -> float:
    """Read a width or a height that may be written as text."""
    try:
        return float(side)
    except ValueError:
        raise InputError(
            f"{path}: image {quote(image.id)}: its width and height must be numbers, not {quote(side)}. "
            "Correct that value, or leave it out."
        ) from None


def _class_names(path: str, categories: list[_Category]) -> dict[Id, str]:
    """Return the name of each category, which is its id if it has no other."""
    names: dict[Id, str] = {}
    for category in categories:
        try:
            key = clean_label(category.id)
        except InputError as error:
            raise InputError(f"{path}: a category's id: {error}") from None
        name = str(key)
        if category.name not in (None, ""):
            name = str(clean_label(str(category.name)))
        if names.setdefault(key, name) != name:
            raise InputError(f"{path}: category id {key} is both {names[key]!r} and {name!r}. Give each its own.")
    return names


def _supercategories(categories: list[_Category]) -> dict[Id, str]:
    """Return the supercategory of each category that names one. Some tools write "none" where there is none."""
    supercategories = {}
    for category in categories:
        name = str(category.supercategory).strip()
        if isinstance(category.supercategory, str | int) and name.lower() not in ("", "none"):
            supercategories[clean_label(category.id)] = name
    return supercategories


def _federated_labels(images: list[_Image], categories: list[_Category]) -> FederatedLabels:
    """Collect the classes that LVIS knows to be absent from each image, and those that it did not label in full."""
    absent = [image.neg_category_ids or [] for image in images]
    incomplete = [image.not_exhaustive_category_ids or [] for image in images]
    lists = absent + incomplete
    lengths = list(map(len, lists))
    image_of_list = np.tile(np.arange(len(images)), 2)
    status_of_list = np.repeat([VERIFIED, NOT_EXHAUSTIVE], len(images))
    return FederatedLabels(
        image=np.repeat(image_of_list, lengths),
        class_ids=[canonical(key) for keys in lists for key in keys],
        status=np.repeat(status_of_list, lengths),
        frequency={clean_label(category.id): str(category.frequency) for category in categories if category.frequency},
    )
