"""The images and the classes of a data set."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Self

import msgspec
import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record
from detmap.data.attributes import Attributes, Fields
from detmap.data.ids import Id, RawId, canonical, sorted_ids, sorting_order
from detmap.errors import InputError, quote

IMAGE_SUFFIXES = frozenset(
    "avif bmp dng gif heic heif jfif jp2 jpeg jpeg2000 jpg mpo pfm pgm png ppm tif tiff webp".split()  # noqa: SIM905
)
_HYPHEN_IN_WORD = r"(?<=[^\W\d])-(?=[^\W\d])"  # between two letters


def image_name(file_name: str) -> str:
    """Return a file name as images are joined by: with forward slashes, in one Unicode form, with no image suffix."""
    path = unicodedata.normalize("NFC", file_name.strip().replace("\\", "/"))
    stem, _, suffix = path.rpartition(".")
    if stem and suffix.lower() in IMAGE_SUFFIXES:
        return image_name(stem)  # a label file drops one suffix of a.png.jpg, so all must go
    return path


def fold(class_name: str) -> str:
    """Return a class name without its letter case, spacing and Unicode form. One that is all spacing stays."""
    plain = unicodedata.normalize("NFKC", class_name).casefold()
    if "-" in plain:  # most names are spared the time of a pattern
        plain = re.sub(_HYPHEN_IN_WORD, "", plain)
    return "".join(plain.replace("_", "").split()) or class_name


class Images(Record, frozen=True, kw_only=True):
    """I images.

    Attributes:
        keys: their ids, or their file names where the format has no ids.
        names: their file names, if known.
        sizes: (I, 2) width and height in pixels; NaN where unknown.
        numbered: whether the keys are ids.
        complete: whether the format lists every image, also those with no objects.
        folder: where the image files are, if known.
        aliases: other names to try, such as the file names inside per-image label files.
        records: the image records as a JSON list, each with its key as ``id``. `fields` reads them.
        unpictured: the keys of label files whose picture is not in the split. Such an image takes part only if
            the detections show that the model saw it.
        vetted: whether label files that stand for no image of their own have been left out already.
    """

    keys: list[Id]
    names: list[str] | None
    sizes: Floats
    numbered: bool = True
    complete: bool = False
    folder: str | None = None
    aliases: list[str] | None = None
    records: bytes | None = None
    unpictured: frozenset[Id] = frozenset()
    vetted: bool = False

    @classmethod
    def of_ids(cls, keys: list[Id]) -> Self:
        """Make a table of images that are known only by their ids."""
        return cls(keys=keys, names=None, sizes=_unknown_sizes(len(keys)))

    @classmethod
    def of_names(cls, names: Sequence[str], sizes: object = None, *, complete: bool = False) -> Self:
        """Make a table of images that are known by their file names, with each one's width and height if given."""
        table = _size_table(sizes, len(names), "images")
        return cls(keys=list(names), names=list(names), sizes=table, numbered=False, complete=complete)

    @classmethod
    def listed(cls, ids: Sequence[RawId], names: Sequence[str | None], sizes: object, origin: str) -> Self:
        """Make a table from a list that claims to hold every image once. `origin` is what an error calls the list."""
        try:
            keys = [key if type(key) is int else canonical(key) for key in ids]
        except InputError as error:
            raise InputError(f"{origin}: an image's id: {error}") from None
        if len(set(keys)) < len(keys):
            key, times = Counter(keys).most_common(1)[0]
            raise InputError(f"{origin}: duplicate image id {quote(key)}, used {times} times. Give each image its own.")

        known_names = None
        if any(names):
            known_names = [name or str(key) for key, name in zip(keys, names)]
        return cls(keys=keys, names=known_names, sizes=_size_table(sizes, len(keys), origin), complete=True)

    @classmethod
    def from_caller(cls, images: object) -> Self:
        """Make a table from ids, from COCO-style records, or from a mapping of id to (width, height)."""
        if isinstance(images, Mapping):
            return cls.listed(list(images), names=[], sizes=list(images.values()), origin="images")
        if hasattr(images, "tolist"):
            images = images.tolist()
        if isinstance(images, str) or not isinstance(images, Iterable):
            raise InputError(f"images must list every image's id or record, not be {quote(images)}.")

        entries = list(images)
        are_records = bool(entries) and all(isinstance(entry, Mapping) for entry in entries)
        if not are_records:
            return cls.listed(entries, names=[], sizes=None, origin="images")
        table = cls.listed(
            [record.get("id") for record in entries],
            names=[record.get("file_name") for record in entries],
            sizes=[(record.get("width"), record.get("height")) for record in entries],
            origin="images",
        )
        return table.replace(records=msgspec.json.encode(entries, enc_hook=_as_json_value))

    def fields(self) -> Attributes:
        """Return what the input says of each image, such as the weather. Many formats say nothing."""
        import json  # unlike msgspec, it takes NaN

        records = json.loads(self.records or b"[]")
        if self.numbered:
            by_key = {canonical(record["id"]): record for record in records}
        else:  # the name only finds the record, and is no field of the input
            by_key = {record.pop("id"): record for record in records}
        return Attributes.of_records([by_key.get(key, {}) for key in self.keys])

    def with_fields(self, fields: Iterable[Fields | None]) -> Self:
        """Return the table with what the input says of each image."""
        import json  # unlike msgspec, it takes a file name that is not UTF-8

        records = [{**own, "id": key} for key, own in zip(self.keys, fields, strict=True) if own]
        if not records:
            return self
        return self.replace(records=json.dumps(records, default=_as_json_value).encode())

    def title(self, index: int) -> str:
        """Return what to call an image in front of a user."""
        return self.names[index] if self.names else str(self.keys[index])

    def titles(self) -> list[str]:
        """Return what to call each image in front of a user."""
        return self.names or list(map(str, self.keys))

    def sorted(self) -> tuple[Self, Ints]:
        """Return the table by id or name, which is the order that settles tied scores, and each image's new place."""
        keys = self.keys
        if not self.numbered:
            keys = [_name_as_key(str(name)) for name in keys]
        order = sorting_order(keys)
        if order == list(range(len(keys))):
            return self, np.arange(len(keys), dtype=np.int32)
        moved = np.empty(len(keys), np.int32)
        moved[order] = np.arange(len(keys))
        return self.take(order), moved

    def take(self, chosen: list[int]) -> Self:
        """Return the table of some images."""
        return self.replace(
            keys=[self.keys[index] for index in chosen],
            names=self.names and [self.names[index] for index in chosen],
            aliases=self.aliases and [self.aliases[index] for index in chosen],
            sizes=self.sizes[chosen],
        )

    def plus(self, keys: Sequence[Id]) -> Self:
        """Return the table with more images at its end, of unknown size."""
        titles = list(map(str, keys))
        new_keys = keys if self.numbered else titles
        return self.replace(
            keys=[*self.keys, *new_keys],
            names=None if self.names is None else self.names + titles,
            aliases=self.aliases and self.aliases + titles,
            sizes=np.vstack([self.sizes, _unknown_sizes(len(keys))]),
        )


def _name_as_key(name: str) -> Id:
    """Return what a file name sorts by: itself without a suffix, or the number that it spells."""
    if "." in name or not name.isascii():  # no other name can change, and most are spared the time
        name = image_name(name)
    if name.isdecimal() and (name == "0" or name[0] != "0"):
        return canonical(name)
    return name


def _as_json_value(value: object) -> object:
    """Convert what JSON has no type for: an array or a tensor to its numbers, and anything else to its text."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return str(value)


def _unknown_sizes(n_images: int) -> Floats:
    """Return the (I, 2) sizes of images whose size is not known."""
    return np.full((n_images, 2), np.nan)


def _size_table(sizes: object, n_images: int, origin: str) -> Floats:
    """Convert widths and heights to an (I, 2) table, with NaN for an image that has no real size."""
    if sizes is None:
        return _unknown_sizes(n_images)
    try:
        table = np.array(sizes, np.float64).reshape(n_images, 2)
    except (TypeError, ValueError) as error:
        raise InputError(f"{origin}: an image's width and height must be numbers ({error}). Correct them.") from None
    is_real = (table > 0) & np.isfinite(table)  # tools write 0 for "unknown"
    table[~is_real.all(axis=1)] = np.nan
    return table


class Classes(Record, frozen=True, kw_only=True):
    """K classes.

    Attributes:
        keys: their ids, or their names where the format has no ids.
        names: the name of each id that a class list declares; None without such a list.
        frequency: LVIS's "r", "c" or "f" for each id.
        supercategory: COCO's name for the group of each id that has one.
    """

    keys: list[Id]
    names: dict[Id, str] | None = None
    frequency: dict[Id, str] | None = None
    supercategory: dict[Id, str] | None = None

    @property
    def numbered(self) -> bool:
        """Whether all keys are ids."""
        return not any(map(isinstance, self.keys, repeat(str)))

    @property
    def named(self) -> bool:
        """Whether the classes have names, as their keys or from a list."""
        return bool(self.names) or not self.numbered

    def titles(self) -> list[str]:
        """Return what to call each class in front of a user. Ids tell namesakes apart."""
        declared = self.names or {}
        names = [declared.get(key, str(key)) for key in self.keys]
        uses = Counter(names)
        return [name if uses[name] == 1 else f"{name} (id {key})" for key, name in zip(self.keys, names)]

    def declaring(self, names: dict[Id, str]) -> Self:
        """Return the table with the classes of a list added."""
        return self.replace(keys=sorted_ids({*self.keys, *names}), names=names)


def class_list(names: Iterable[object]) -> dict[Id, str]:
    """Return class names by id, from a mapping or from a list that counts from 0."""
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise InputError(f"names must be a list or a dict by id, not {quote(names)}. A file goes to evaluate's names=.")
    pairs = names.items() if hasattr(names, "items") else enumerate(names)
    return {canonical(key): str(name).strip() for key, name in pairs}
