"""Use the names that results carry beside their ids: those of their images, and those of their classes."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np

from detmap._base.arrays import Ints
from detmap._base.records import Record
from detmap.data import Images
from detmap.data.ids import Id, RawIds, canonical, encode
from detmap.data.tables import fold, image_name
from detmap.errors import InputError, Notice, first_few, quote
from detmap.formats.coco.wanted import CLASS_NAME_KEYS, IMAGE_KEYS, VAGUE_CLASS_NAME_KEYS
from detmap.formats.support.columns import Columns, clean_label
from detmap.formats.support.request import Request

_PLACEHOLDER = re.compile(r"(?:label|class|category)[ _-]?\d+", re.IGNORECASE)  # what a model without names writes


class NamedIds(Record, frozen=True, kw_only=True):
    """The P distinct pairs of an id and a name that N records have, in order of first sight.

    Attributes:
        pair_of_row: (N,) each record's pair.
        ids: each pair's id.
        names: each pair's name; empty for records that have none.
    """

    pair_of_row: Ints
    ids: list[Id]
    names: list[str]

    @classmethod
    def pair_up(cls, id_of_row: Ints, ids: list[Id], names: RawIds) -> Self:
        """Pair each record's id, given as a position in `ids`, with its name."""
        name_of_row, distinct_names = encode(names, "a name", _as_name)
        n_names = len(distinct_names)
        code_of_row = id_of_row.astype(np.int64) * n_names + name_of_row
        pair_of_row, codes = encode(RawIds(values=code_of_row, others=[]), "a name")
        return cls(
            pair_of_row=pair_of_row,
            ids=[ids[int(code) // n_names] for code in codes],
            names=[str(distinct_names[int(code) % n_names]) for code in codes],
        )

    def with_a_name(self) -> Iterator[tuple[Id, str]]:
        """Yield the id and the name of each pair that has one."""
        return ((key, name) for key, name in zip(self.ids, self.names) if name)

    def first_names(self) -> dict[Id, str]:
        """Return the first name of each id that has one."""
        names: dict[Id, str] = {}
        for key, name in self.with_a_name():
            names.setdefault(key, name)
        return names

    def first_row(self, pair: int) -> int:
        """Find the first record that has a pair."""
        return int((self.pair_of_row == pair).argmax())


def _as_name(value: object) -> str:
    """Write a field's value as a name, which is empty if the record has none."""
    return "" if value is None else str(value).strip()


def with_image_names(columns: Columns, names_by_key: Mapping[str, RawIds], request: Request) -> Columns:
    """Name the images by `file_name`, as Ultralytics writes it. Its ids are made from the names, and can coincide."""
    if "file_name" in names_by_key:
        pairs = NamedIds.pair_up(columns.image, columns.images.keys, names_by_key["file_name"])
        if all(pairs.names):
            images = Images.of_ids(pairs.ids).replace(names=pairs.names)
            columns = columns.replace(image=pairs.pair_of_row, images=images)
        else:
            columns = _with_some_image_names(columns, pairs, request)
    for key in IMAGE_KEYS:
        if key in names_by_key:
            # By position, since file names may have told apart the images that share an id.
            positions: list[Id] = list(range(len(columns.images.keys)))
            _refuse_merged_images(columns, NamedIds.pair_up(columns.image, positions, names_by_key[key]), key)
    return columns


def _with_some_image_names(columns: Columns, pairs: NamedIds, request: Request) -> Columns:
    """Name the images where only some records have a `file_name`, or else go by ids that the names bear out."""
    _refuse_merged_images(columns, pairs, "file_name")
    names = pairs.first_names()
    image_ids = columns.images.keys
    if names and len(names) == len(image_ids):
        return columns.replace(images=columns.images.replace(names=[names[key] for key in image_ids]))
    if request.against is not None:
        _check_names_fit_ids(names, request.against.images, columns.source.name)
    return columns


def _check_names_fit_ids(names: dict[Id, str], truth_images: Images, path: str) -> None:
    """Raise if the ground truth has one of the file names under another id."""
    if not (truth_images.numbered and truth_images.names):
        return
    stem_of_id = dict(zip(truth_images.keys, map(_stem, truth_images.names)))
    stems = set(stem_of_id.values())
    for image_id, name in names.items():
        if _stem(name) in stems and _stem(name) != stem_of_id.get(image_id):
            raise InputError(
                f"{path}: image_id {quote(image_id)} has the file_name {quote(name)}, which is another image in "
                "the ground truth, and other records have no file_name. Give every record one, or none."
            )


def _stem(file_name: str) -> str:
    """Return an image's name without its folder and its extension."""
    return image_name(file_name).rpartition("/")[2]


def _refuse_merged_images(columns: Columns, pairs: NamedIds, key: str) -> None:
    """Raise if a field tells apart what the ids would make one image."""
    first_names = pairs.first_names()
    for pair, (image, name) in enumerate(zip(pairs.ids, pairs.names)):
        if name and name != first_names[image]:
            raise InputError(
                f"{columns.place(pairs.first_row(pair))}: its {key} is {quote(name)}, but an earlier record with that "
                f"image_id has {quote(first_names[image])}. Give each image an id of its own, or every record a "
                "file_name."
            )


def with_class_names(columns: Columns, names_by_key: Mapping[str, RawIds], request: Request) -> Columns:
    """Name the classes by the surest field that holds their names, unless the options say how the ids count."""
    keys = [key for key in CLASS_NAME_KEYS + VAGUE_CLASS_NAME_KEYS if key in names_by_key]
    if request.numbering_stated or not keys:
        return columns
    label, class_ids = columns.encode_labels()
    truth_names = _truth_names(request)
    for key in keys:
        pairs = NamedIds.pair_up(label, class_ids, names_by_key[key])
        if are_class_names(pairs, key, truth_names):
            return _named(columns, pairs, key, truth_names or {})
    return columns


def _truth_names(request: Request) -> dict[Id, str] | None:
    """Return the ground truth's class names by id, or None if the results are read without one."""
    if request.against is None:
        return None
    classes = request.against.classes
    return classes.names or {key: key for key in classes.keys if isinstance(key, str)}


def are_class_names(pairs: NamedIds, key: str, truth_names: dict[Id, str] | None) -> bool:
    """Tell whether a field's values name classes, rather than groups of them, tracks, or nothing."""
    if key in CLASS_NAME_KEYS:
        return _any_is_known(pairs, truth_names) or not _say_nothing(pairs, has_truth=truth_names is not None)

    # A vague key needs evidence.
    words = [name for _, name in pairs.with_a_name() if _is_word(name)]
    some_word_names_a_group = any(n_ids > 1 for n_ids in Counter(words).values())
    if not words or some_word_names_a_group:
        return False
    if truth_names is not None:
        return _any_is_known(pairs, truth_names)
    is_one_word_for_each_id = len(words) == len(pairs.ids) == len(set(pairs.ids))
    return is_one_word_for_each_id and len(words) > 1


def _any_is_known(pairs: NamedIds, truth_names: dict[Id, str] | None) -> bool:
    """Tell whether the ground truth has a class by one of the names."""
    known = set(map(fold, (truth_names or {}).values()))
    return any(fold(name) in known for _, name in pairs.with_a_name())


def _say_nothing(pairs: NamedIds, *, has_truth: bool) -> bool:
    """Tell whether the names are placeholders, or only repeat the ids. Without a ground truth, digits may be names."""
    if all(_PLACEHOLDER.fullmatch(name) for _, name in pairs.with_a_name()):
        return True
    return has_truth and all(canonical(name) == class_id for class_id, name in pairs.with_a_name())


def _is_word(name: str) -> bool:
    """Tell whether a name is more than a number or a placeholder."""
    return not isinstance(canonical(name), int) and not _PLACEHOLDER.fullmatch(name)


def _named(columns: Columns, pairs: NamedIds, key: str, truth_names: dict[Id, str]) -> Columns:
    """Give each class id its one name. A list of categories in the same file must agree."""
    names = {class_id: str(clean_label(name)) for class_id, name in pairs.first_names().items()}
    names |= columns.class_names or {}
    for pair, (class_id, name) in enumerate(zip(pairs.ids, pairs.names)):
        if name and fold(name) != fold(names[class_id]):
            raise InputError(
                f"{columns.place(pairs.first_row(pair))}: its {key} is {quote(name)}, but category_id "
                f"{quote(class_id)} is {quote(names[class_id])} elsewhere in the file. Give each class one id, or "
                "write the name as the category_id."
            )
    if columns.class_names or all(pairs.names):
        return columns.with_names(names)
    ids_are_the_truths = all(fold(name) == fold(truth_names.get(class_id, "")) for class_id, name in names.items())
    if ids_are_the_truths:
        return columns
    return _partly_named(columns, names, key)


def _partly_named(columns: Columns, names: dict[Id, str], key: str) -> Columns:
    """Name the classes where only some records do. The others may count their classes differently."""
    path = columns.source.name
    nameless = [class_id for class_id in columns.classes().keys if class_id not in names]
    if nameless:
        raise InputError(
            f"{path}: some records have a {key}, but none with category_id {first_few(nameless)} does. "
            "Give every record one, or go by the ids alone with --class-offset 0."
        )
    message = (
        f"{path}: only some records have a {key}. Each of the others was given the name of those with "
        "its category_id. If they come from another model, give every record its own."
    )
    return columns.with_names(names).with_notices(Notice("class-names-partial", message))
