"""Apply a class map to one class table, and to the rows that point into it."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from detmap._base.arrays import Ints
from detmap._base.records import Record
from detmap.data import Classes, Rows, Side
from detmap.data.ids import Id, canonical, positions, sorted_ids
from detmap.data.tables import fold
from detmap.engine.align.classes import class_counts, name_of, names_of
from detmap.errors import InputError, quote
from detmap.settings.class_map import ClassMap

DROPPED = -1

_FREQUENCIES = "rcf"  # LVIS's letters, from rare to frequent


class ClassIndex:
    """Finds a class as users name one: by its exact name, else by id, else by a name that is spelt alike."""

    def __init__(self, keys: Sequence[Id], names: Sequence[str]) -> None:
        """Index classes, given the key and the name of each."""
        self._by_name: dict[str, list[int]] = {}
        self._by_key: dict[Id, list[int]] = {}
        self._by_folded_name: dict[str, list[int]] = {}
        for position, (key, name) in enumerate(zip(keys, names)):
            self._by_name.setdefault(name, []).append(position)
            self._by_key.setdefault(key, []).append(position)
            self._by_folded_name.setdefault(fold(name), []).append(position)

    @classmethod
    def of(cls, classes: Classes) -> Self:
        """Index a class table."""
        return cls(classes.keys, names_of(classes))

    def find(self, word: str) -> list[int]:
        """List the positions of the classes that a word names."""
        return self._by_name.get(word) or self._by_key.get(canonical(word)) or self._by_folded_name.get(fold(word), [])

    def targets(self, class_map: ClassMap) -> dict[int, str]:
        """Return the target of each class that the map names, by position. An entry that names it exactly wins."""
        exact_names_last = sorted(class_map.targets, key=lambda source: source in self._by_name)
        source_of: dict[int, str] = {}
        for source in exact_names_last:
            for position in self.find(source):
                earlier = source_of.get(position, source)
                if fold(earlier) != fold(source) and class_map.targets[earlier] != class_map.targets[source]:
                    raise InputError(
                        f"A class map gives two targets to one class, as {quote(earlier)} and as {quote(source)}. "
                        "Keep one of the entries."
                    )
                source_of[position] = source
        return {position: class_map.targets[source] for position, source in source_of.items()}


class MappedTable(Record, frozen=True, kw_only=True):
    """Holds what a map makes of K classes.

    Attributes:
        classes: the new table.
        moved: (K,) each old class's position in it, or DROPPED.
    """

    classes: Classes
    moved: Ints


def most_used(namesakes: list[int], counts: Ints) -> int:
    """Choose the class with most rows, as Roboflow's empty root class is never meant. Return -1 if there is none."""
    return max(namesakes, key=counts.__getitem__, default=-1)


def map_table(rows: Rows, class_map: ClassMap) -> MappedTable:
    """Map the rows' class table. A target that is a class already keeps its id, and a new name takes a member's."""
    classes = rows.classes
    index = ClassIndex.of(classes)
    targets = index.targets(class_map)
    key_of_target = _keys_of_known_targets(rows, index, targets)
    key_of_new_name = _keys_of_new_names(classes, targets, key_of_target)
    key_of_target |= key_of_new_name

    new_keys: list[Id | None] = list(classes.keys)
    for position, target in targets.items():
        new_keys[position] = key_of_target[target] if target else None
    kept = sorted_ids({key for key in new_keys if key is not None})

    names = (classes.names or {}) | {key: name for name, key in key_of_new_name.items()}
    kept_names = {key: names.get(key, str(key)) for key in kept} if names else None
    mapped = Classes(
        keys=kept,
        names=kept_names,
        frequency=_frequencies(classes, new_keys, targets),
        supercategory=_supercategories(classes, new_keys),
    )
    return MappedTable(classes=mapped, moved=positions(new_keys, kept))


def _keys_of_known_targets(rows: Rows, index: ClassIndex, targets: dict[int, str]) -> dict[str, Id]:
    """Find the key of each target that is a class already, or that can be a key itself."""
    classes = rows.classes
    counts = class_counts(rows)
    names_are_keys = not (classes.numbered or classes.names)
    key_of_target: dict[str, Id] = {}
    for target in filter(None, dict.fromkeys(targets.values())):
        # "Car=car" respells the class, and must not find it under its old spelling.
        namesakes = [position for position in index.find(target) if not _is_respelt(classes, position, targets)]
        if namesakes:
            key_of_target[target] = classes.keys[most_used(namesakes, counts)]
        elif names_are_keys or isinstance(canonical(target), int):
            key_of_target[target] = canonical(target)
    return key_of_target


def _is_respelt(classes: Classes, position: int, targets: dict[int, str]) -> bool:
    """Tell whether the map changes only the case or the spacing of a class's name."""
    name = name_of(classes, classes.keys[position])
    target = targets.get(position, name)
    return target != name and fold(target) == fold(name)


def _keys_of_new_names(classes: Classes, targets: dict[int, str], known: dict[str, Id]) -> dict[str, Id]:
    """Give each other target the key of its first member, or a free one if that key is taken."""
    taken = set(known.values())
    key_of_name: dict[str, Id] = {}
    for position, target in targets.items():
        if not target or target in known or target in key_of_name:
            continue
        key = classes.keys[position]
        if key in taken:
            ids = [other for other in taken.union(classes.keys) if isinstance(other, int)]
            key = max(ids) + 1 if ids else target
        taken.add(key)
        key_of_name[target] = key
    return key_of_name


def _frequencies(classes: Classes, new_keys: list[Id | None], targets: dict[int, str]) -> dict[Id, str] | None:
    """Give LVIS's frequency of each class after a map: its own if it stays, else that of its most frequent member."""
    if not classes.frequency:
        return classes.frequency
    own: dict[Id, str] = {}
    inherited: dict[Id, str] = {}
    for position, (key, new_key) in enumerate(zip(classes.keys, new_keys)):
        letter = classes.frequency.get(key)
        if new_key is None or letter is None:
            continue
        if position in targets:
            inherited[new_key] = max(letter, inherited.get(new_key, letter), key=_FREQUENCIES.find)
        else:
            own[key] = letter
    return inherited | own


def _supercategories(classes: Classes, new_keys: list[Id | None]) -> dict[Id, str] | None:
    """Give each class after a map the supercategory that all its members share. One that mixes several has none."""
    if not classes.supercategory:
        return None
    of_members: dict[Id, set[str]] = {}
    for key, new_key in zip(classes.keys, new_keys):
        if new_key is not None and key in classes.supercategory:
            of_members.setdefault(new_key, set()).add(classes.supercategory[key])
    return {key: names.pop() for key, names in of_members.items() if len(names) == 1}


def relabel(rows: Side, table: MappedTable) -> Side:
    """Put the rows over a mapped table, without those whose class is dropped."""
    is_kept = table.moved != DROPPED
    if not is_kept.all():
        rows = rows.take(np.flatnonzero(is_kept[rows.label]))
    merges = np.count_nonzero(is_kept) > len(table.classes.keys)
    if merges and rows.source.has_ancestor_copies:
        rows = _without_merged_copies(rows, table.moved)
    return rows.relabelled(table.classes, table.moved)


def _without_merged_copies(rows: Side, moved: Ints) -> Side:
    """Keep an object once where its class is merged with an ancestor, under which it has a copy."""
    merged_rows = np.column_stack([rows.image, moved[rows.label], rows.boxes])
    _, first_rows, groups = np.unique(merged_rows, axis=0, return_index=True, return_inverse=True)
    first_alike = first_rows[groups.ravel()]
    return rows.take(np.flatnonzero(rows.label == rows.label[first_alike]))
