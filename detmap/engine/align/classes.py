"""Find out which class is which: by name where both sides have names, and else by id."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Ints
from detmap._base.records import Record
from detmap.data import Classes, DetectionRows, Rows, Side, TruthRows
from detmap.data.ids import Id, positions, sorted_ids
from detmap.data.tables import fold
from detmap.errors import InputError, Notice, count, first_few, quote

# COCO numbers its 80 classes from 1 to 90, with these gaps.
COCO_IDS = [key for key in range(1, 91) if key not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

_GROUPS_SHOWN = 3  # keeps a message to a line or two


class Numbering(Record, frozen=True, kw_only=True):
    """Says how the detections' class ids become the ground truth's.

    Attributes:
        offset: what is added to each id first.
        by_index: whether the ids are positions among the ground truth's sorted ids.
        from_coco_ids: whether they are COCO's ids with gaps, where the ground truth counts its 80 classes from 0.
        as_names: whether bare numbers are names, as in a data set of digits.
    """

    offset: int = 0
    by_index: bool = False
    from_coco_ids: bool = False
    as_names: bool = False

    def apply(self, keys: list[Id]) -> list[Id]:
        """Renumber the ids. Names stay as they are."""
        if self.from_coco_ids:
            return [COCO_IDS.index(key) if key in COCO_IDS else key for key in keys]
        return [key + self.offset if isinstance(key, int) else key for key in keys]


class ClassPlaces(Record, frozen=True, kw_only=True):
    """Says where the detections' K classes stand in the ground truth.

    Attributes:
        places: (K,) each one's position among the ground truth's classes, or -1.
        labels: the id or name under which each one was looked up.
    """

    places: Ints
    labels: list[Id]


def name_of(classes: Classes, key: Id) -> str:
    """Return a class's declared name, or else its key as text."""
    return (classes.names or {}).get(key, str(key))


def names_of(classes: Classes) -> list[str]:
    """Return the name of each class. Unlike titles, these may repeat."""
    return [name_of(classes, key) for key in classes.keys]


def class_counts(rows: Rows) -> Ints:
    """Count the rows of each class."""
    return np.bincount(rows.label, minlength=len(rows.classes.keys))


def merge_spellings(rows: Side, others: Sequence[Rows] = ()) -> Side:
    """Make one class of names that differ only in case or spacing.

    They stay apart if a class list declares both, or if one of the `others` has both too, as chess has K and k.
    """
    if rows.source.spellings_merged:
        return rows
    groups = _spelt_alike(rows.classes)
    if not groups:
        return rows
    rows = rows.replace(source=rows.source.replace(spellings_merged=True))
    for other in others:
        groups = _not_told_apart_by(other, rows.classes, groups)
    if rows.classes.names:
        return _with_notice_of_similar(rows, groups)
    return _merged(rows, groups)


def _spelt_alike(classes: Classes) -> list[list[Id]]:
    """List the groups of classes whose names differ at most in case and spacing."""
    spellings: dict[str, list[Id]] = defaultdict(list)
    for key in classes.keys:
        if isinstance(key, str) or key in (classes.names or {}):
            spellings[fold(name_of(classes, key))].append(key)
    return [keys for keys in spellings.values() if len(keys) > 1]


def _not_told_apart_by(other: Rows, classes: Classes, groups: list[list[Id]]) -> list[list[Id]]:
    """Keep the groups of which the other side has one spelling at most."""
    their_names = set(other.classes.titles())
    kept = []
    for keys in groups:
        names = {name_of(classes, key) for key in keys}
        if len(names & their_names) <= 1:
            kept.append(keys)
    return kept


def _merged(rows: Side, groups: list[list[Id]]) -> Side:
    """Make one class of each group, under the spelling that most rows have."""
    if not groups:
        return rows
    counts = dict(zip(rows.classes.keys, class_counts(rows).tolist()))
    usual_spelling = {key: key for key in rows.classes.keys}
    for keys in groups:
        usual_spelling |= dict.fromkeys(keys, max(keys, key=counts.__getitem__))
    merged = Classes(keys=[key for key, usual in usual_spelling.items() if key == usual])
    moved = positions(usual_spelling.values(), merged.keys)

    listing = "; ".join(" and ".join(map(quote, keys)) for keys in groups[:_GROUPS_SHOWN])
    message = f"{rows.source.name}: {listing} differ only in case or spacing, and are scored as one class."
    return rows.relabelled(merged, moved).with_notices(Notice("classes-merged", message))


def _with_notice_of_similar(rows: Side, groups: list[list[Id]]) -> Side:
    """Add a notice on declared classes that are spelt alike, where more than one of them is in use."""
    used = {key for key, n_rows in zip(rows.classes.keys, class_counts(rows).tolist()) if n_rows}
    groups = [keys for keys in groups if len(used.intersection(keys)) > 1]
    if not groups:
        return rows

    def shown(key: Id) -> str:
        """Quote a class's name, with its id if it has one."""
        name = name_of(rows.classes, key)
        return quote(name) if key == name else f"{quote(name)} (id {key})"

    listing = "; ".join(" and ".join(map(shown, keys)) for keys in groups[:_GROUPS_SHOWN])
    message = f"{rows.source.name}: {listing} are scored as separate classes. If they are one, give a --class-map."
    return rows.with_notices(Notice("similar-classes", message))


def place_classes(truth: TruthRows, detections: DetectionRows, numbering: Numbering) -> ClassPlaces:
    """Find each of the detections' classes among the ground truth's."""
    keys = numbering.apply(detections.classes.keys)
    if numbering.by_index:
        return ClassPlaces(places=positions(keys, range(len(truth.classes.keys))), labels=keys)
    by_name = numbering.as_names or (truth.classes.named and detections.classes.named)
    if not by_name:
        return ClassPlaces(places=positions(keys, truth.classes.keys), labels=keys)

    declared_names = detections.classes.names or {}
    labels = [declared_names.get(key, key) for key in keys]
    places = _place_names(truth, keys, list(map(str, labels)), declared=bool(declared_names))
    return ClassPlaces(places=places, labels=labels)


def _place_names(truth: TruthRows, keys: list[Id], names: list[str], *, declared: bool) -> Ints:
    """Find names among the ground truth's classes: by their exact spelling, and else without case and spacing."""
    truth_keys = truth.classes.keys
    truth_names = names_of(truth.classes)
    has_objects = class_counts(truth) > 0
    exact: dict[str, list[int]] = defaultdict(list)
    folded: dict[str, list[int]] = defaultdict(list)
    for position, (key, name) in enumerate(zip(truth_keys, truth_names)):
        exact[name].append(position)
        folded[fold(name)].append(position)
        if isinstance(key, str) and key != name:  # such as Open Images' /m/01g317
            exact[key].append(position)

    # Where a list declares both K and k, the one that the ground truth lacks is not the other.
    spelt_exactly = set(names) if declared else set()
    places = np.full(len(keys), -1, np.int32)
    for index, (key, name) in enumerate(zip(keys, names)):
        alike = [position for position in folded.get(fold(name), []) if truth_names[position] not in spelt_exactly]
        namesakes = exact.get(name) or alike
        # Of namesakes, take one with objects, since Roboflow's root category has none; then the one with the same id.
        ranked = [(has_objects[position], truth_keys[position] == key, position) for position in namesakes]
        if ranked:
            _, _, places[index] = max(ranked)
    return places


def join_classes(truth: TruthRows, detections: DetectionRows, numbering: Numbering) -> tuple[TruthRows, DetectionRows]:
    """Put both sides over one table: the ground truth's classes, then those that only the detections have."""
    placed = place_classes(truth, detections, numbering)
    if (placed.places >= 0).all():
        return truth, detections.relabelled(truth.classes, placed.places)
    counts = class_counts(detections)
    is_unknown = (placed.places < 0) & (counts > 0)
    if not is_unknown.any():  # they are declared, but no detection has them
        return truth, detections.relabelled(truth.classes, placed.places)

    unknown_labels = [placed.labels[index] for index in np.flatnonzero(is_unknown)]
    unknown = sorted_ids(set(unknown_labels))
    if truth.classes.keys:
        _refuse_unknown_positions(truth, detections, numbering, unknown)
        _refuse_numbers_beside_names(truth, detections)
        _refuse_ids_without_names(truth, detections, unknown)
        if not counts[~is_unknown].any():
            _refuse_other_names(truth, detections, unknown)

    # A caller's columns of bare ids declare no classes, and a model's detections only those that it found.
    is_of_a_model = truth.scores is not None and not truth.classes.names
    if not is_of_a_model and (truth.classes.named or not truth.source.traits.from_caller):
        message = (
            f"The ground truth does not declare the class of {count(int(counts[is_unknown].sum()), 'detection')} "
            f"({first_few(unknown)}). They are false positives, but their classes are not in the mean."
        )
        detections = detections.with_notices(Notice("undeclared-classes", message))
    places = placed.places.copy()
    places[is_unknown] = len(truth.classes.keys) + positions(unknown_labels, unknown)
    classes = truth.classes.replace(keys=truth.classes.keys + unknown)
    return truth.replace(classes=classes), detections.relabelled(classes, places)


def _refuse_unknown_positions(
    truth: TruthRows, detections: DetectionRows, numbering: Numbering, unknown: list[Id]
) -> None:
    """Raise if the unknown ids were stated to be positions among the ground truth's classes."""
    if not numbering.by_index:
        return
    n_classes = len(truth.classes.keys)
    raise InputError(
        f"{detections.source.name}: --classes-by-index: it has class {first_few(unknown)}, but the ground truth's "
        f"{n_classes} classes have positions 0 to {n_classes - 1}. If they count from 1, add --class-offset -1."
    )


def _refuse_numbers_beside_names(truth: TruthRows, detections: DetectionRows) -> None:
    """Raise if one side has only bare ids, and the other only names."""
    for numbered, named in [(detections, truth), (truth, detections)]:
        if numbered.classes.named or named.classes.numbered:
            continue
        fix = "Give --names a file with one class name on each line"
        if len(truth.classes.keys) == 1:
            fix += ", or score one class with --class-agnostic"
        raise InputError(
            f"{numbered.source.name}: its classes are numbers ({first_few(numbered.classes.keys)}), but those of "
            f"{named.source.name} are names ({first_few(named.classes.keys)}). {fix}."
        )


def _refuse_ids_without_names(truth: TruthRows, detections: DetectionRows, unknown: list[Id]) -> None:
    """Raise if the sides join by name, and the detections use an id that their own list of names lacks."""
    declared = detections.classes.names
    unnamed = [key for key in unknown if isinstance(key, int)]
    if truth.classes.named and declared and unnamed:
        raise InputError(
            f"{detections.source.name}: class {first_few(unnamed)} has no name among the {len(declared)} declared "
            "categories. Check the list given to --names, or shift the ids with --class-offset "
            "(-1 if they count from 1)."
        )


def _refuse_other_names(truth: TruthRows, detections: DetectionRows, unknown: list[Id]) -> None:
    """Raise for sides that share no class, if both have names and no more objects are to come."""
    if truth.classes.named and detections.classes.named and not truth.source.partial:
        raise InputError(
            f"{detections.source.name}: none of its classes ({first_few(unknown)}) is in the ground truth "
            f"({first_few(truth.classes.titles())}). "
            "Pair them with --class-map, or leave classes out with --class-agnostic."
        )
