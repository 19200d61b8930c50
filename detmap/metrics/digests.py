"""Digests of the ground truth, which tell whether a saved result was scored on the same one."""

import hashlib

import numpy as np

from detmap._base.arrays import Floats, Ints, distinct
from detmap._base.records import Record
from detmap.data import TruthRows
from detmap.data.ids import Id
from detmap.engine.narrowing import with_ignored_attributes
from detmap.settings.protocols import Protocol

_LENGTH = 16  # hexadecimal digits: 64 bits are ample against chance, and short enough to read

# What to call each part in a message.
PARTS = {
    "shapes": "the objects' shapes",
    "image_list": "the images",
    "image_sizes": "the images' sizes",
    "image_labels": "the image-level labels",
    "frequencies": "the classes' frequencies",
    "ignored": "the attributes by which objects are ignored",
}


class Digests(Record, frozen=True, kw_only=True):
    """Everything in a ground truth that can move a score. The order of its records plays no part.

    Attributes:
        objects: each object's image, class, flags, area and box. Every saved result has this one, so how it is
            made must never change.
        parts: the rest, by the keys of `PARTS`. One that the input does not tell, or that is not scored, is left out.
    """

    objects: str
    parts: dict[str, str]


def digest_truth(truth: TruthRows, protocol: Protocol) -> Digests:
    """Digest a ground truth, leaving out the images and classes that only a model has brought."""
    table = _object_table(truth)
    checksums = _shape_checksums(truth)
    order = np.lexsort([checksums, *table.T[::-1]])  # by the first column, then the second, and last by the shape
    images = distinct(truth.image)
    labels = distinct(truth.label)

    # These show that a shape has changed, but not that two have swapped numbers. The part "shapes" shows that.
    pooled_numbers = [np.sort(numbers, axis=None) for shapes in truth.shapes for numbers in shapes.pooled()]
    names = (_image_ids(truth, images), _class_names(truth, labels))
    objects = digest(table[order].astype("<f8"), names, *pooled_numbers)

    lacks_area = np.isnan(_stated_areas(truth))
    parts = {"shapes": digest(truth.box_format, checksums[order].astype("<u4"), lacks_area[order])}
    if truth.images.complete:
        parts["image_list"] = digest(sorted(str(key) for key in truth.images.keys))
    sizes = truth.images.sizes[images]
    if not np.isnan(sizes).any():
        parts["image_sizes"] = digest(sizes.astype("<f8"))
    if protocol.federated:
        parts["image_labels"] = _digest_image_labels(truth)
    if protocol.benchmark.by_frequency:
        frequency = truth.classes.frequency or {}
        parts["frequencies"] = digest([frequency.get(truth.classes.keys[label]) for label in labels])
    if protocol.ignore:
        parts["ignored"] = digest(with_ignored_attributes(truth, protocol)[order])
    return Digests(objects=objects, parts=parts)


def _object_table(truth: TruthRows) -> Floats:
    """Return (G, 8) each object's image, class, flags, area and box, with equal numbers in equal bytes."""
    columns = [_renumbered(truth.image), _renumbered(truth.label), truth.flags, _stated_areas(truth), truth.boxes]
    table: Floats = np.nan_to_num(np.column_stack(columns))
    return table + 0.0  # which turns -0.0 into 0.0


def _stated_areas(truth: TruthRows) -> Floats:
    """Return (G,) the areas that the input gives, and NaN where it gives none."""
    if truth.areas is None:
        return np.full(len(truth), np.nan)
    return truth.areas


def _shape_checksums(truth: TruthRows) -> Ints:
    """Return (G,) a checksum of each object's scored shape, which is 0 for a plain box."""
    if not truth.shapes:
        return np.zeros(len(truth), np.uint32)
    (scored,) = truth.shapes
    return scored.checksums()


def _digest_image_labels(truth: TruthRows) -> str:
    """Digest which classes were verified, or not labelled in full, in which image."""
    if truth.image_labels is None or not len(truth.image_labels):
        return digest()
    image, label, status = truth.image_labels.T
    table = np.unique(np.column_stack([_renumbered(image), _renumbered(label), status]), axis=0)
    return digest(table.astype("<i8"), _image_ids(truth, distinct(image)), _class_names(truth, distinct(label)))


def _renumbered(codes: Ints) -> Ints:
    """Number the images or classes that occur from 0, so that those that do not occur play no part."""
    _, numbers = np.unique(codes, return_inverse=True)
    return numbers


def _image_ids(truth: TruthRows, images: Ints) -> list[Id]:
    """Return the ids of some images."""
    return [truth.images.keys[image] for image in images]


def _class_names(truth: TruthRows, labels: Ints) -> list[str]:
    """Return the names of some classes."""
    titles = truth.classes.titles()
    return [titles[label] for label in labels]


def digest(*contents: object) -> str:
    """Hash arrays by their bytes, and anything else by how Python writes it."""
    digest = hashlib.sha256()
    for content in contents:
        if isinstance(content, np.ndarray):
            digest.update(content.tobytes())
        else:
            digest.update(ascii(content).encode())
    return digest.hexdigest()[:_LENGTH]
