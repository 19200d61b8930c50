"""Apply class maps: rename, merge and drop classes on one side or on both.

Each side's own map comes first. The shared map then acts on the classes as they join, so that it reaches detections
that have only the ground truth's ids by the ground truth's names.
"""

from collections.abc import Iterable

from detmap._base.records import Record
from detmap.data import Classes, DetectionRows, Side, TruthRows
from detmap.data.ids import Id, canonical, positions, sorted_ids
from detmap.data.tables import fold
from detmap.engine.align.classes import ClassPlaces, Numbering, class_counts, name_of, names_of, place_classes
from detmap.engine.align.map_tables import DROPPED, ClassIndex, MappedTable, map_table, most_used, relabel
from detmap.errors import InputError, Notice, first_few, quote
from detmap.settings.catalog import flag
from detmap.settings.class_map import ClassMap, checked_targets
from detmap.settings.options import JoinOptions
from detmap.settings.protocols import Protocol
from detmap.settings.signature import brief

_TYPO_LIKENESS = 0.8  # of two spellings, by difflib: "trukc" and "truck" reach it, "cat" and "car" do not

_NO_MAP = ClassMap(targets={})


class _Unmapped(Record, frozen=True, kw_only=True):
    """Holds both sides before any map, and how the detections' ids count."""

    truth: TruthRows
    detections: DetectionRows
    numbering: Numbering

    @property
    def both_named(self) -> bool:
        """Whether both sides have class names."""
        return self.truth.classes.named and self.detections.classes.named

    @property
    def joined_by_name(self) -> bool:
        """Whether the classes meet by their names."""
        return self.both_named and not self.numbering.by_index


class _MappedTruth(Record, frozen=True, kw_only=True):
    """Holds the ground truth after a map, and what that map made of the class table."""

    rows: TruthRows
    table: MappedTable


def map_classes(
    truth: TruthRows, detections: DetectionRows, numbering: Numbering, options: JoinOptions
) -> tuple[TruthRows, DetectionRows]:
    """Apply the maps to both sides. This spends `numbering`: the detections then have the ground truth's ids."""
    sides = _Unmapped(truth=truth, detections=detections, numbering=numbering)
    truth_map = options.truth_class_map or _NO_MAP
    detections_map = options.detections_class_map or _NO_MAP
    shared_map = _with_names_for_ids(options.class_map or _NO_MAP, sides)

    own_truth = _map_truth(truth, truth_map)
    final_truth = _map_truth(own_truth.rows, shared_map)

    placed = _place_detections(sides, own_truth)
    own_names = list(map(str, placed.labels))
    truth_names = _names_in_truth(sides, own_names)
    targets = _targets_of_detections(sides, detections_map, own_names=own_names, truth_names=truth_names)
    placed = _moved_to(targets, placed, own_truth.rows)
    final_keys = _keys_after_shared_map(placed, shared_map, final_truth)
    final_detections = relabel(detections, _table_under_names_of(final_truth.rows.classes, final_keys))

    if truth.source.partial or detections.source.partial:  # the classes that an entry names may be yet to come
        return final_truth.rows, final_detections
    truth_words = [*truth.classes.keys, *names_of(truth.classes)]
    detections_words = [*detections.classes.keys, *own_names, *truth_names]
    shared_words = [*truth_words, *names_of(own_truth.rows.classes), *own_names, *placed.labels]
    notices = _mistyped("truth_class_map", truth_map, truth_words)
    notices += _mistyped("detections_class_map", detections_map, detections_words)
    notices += _mistyped("class_map", shared_map, shared_words)
    return final_truth.rows.with_notices(*notices), final_detections


def map_one_side(rows: Side, options: JoinOptions) -> Side:
    """Apply its side's map, and then the shared one, to an input that stands alone."""
    own_map = options.truth_class_map if isinstance(rows, TruthRows) else options.detections_class_map
    for class_map in (own_map, options.class_map):
        if class_map is None:
            continue
        names = [source for source in class_map.targets if isinstance(canonical(source), str)]
        if names and len(rows) and not rows.classes.named:
            raise InputError(
                f"{rows.source.name}: the class map has names ({first_few(names)}), but the classes are bare ids. "
                "Name them with --names, or give the map where both sides are scored."
            )
        rows = relabel(rows, map_table(rows, class_map))
    return rows


def with_maps_shown(protocol: Protocol, options: JoinOptions) -> Protocol:
    """Put the maps, and any stated numbering, into the protocol's signature."""
    numbering = []
    if options.class_offset:
        numbering.append(f"id{options.class_offset:+}")
    if options.classes_by_index:
        numbering.append("by-index")
    truth_parts = _described(options.truth_class_map, options.class_map)
    detections_parts = numbering + _described(options.detections_class_map, options.class_map)
    return protocol.replace(truth_class_map=";".join(truth_parts), detections_class_map=";".join(detections_parts))


def _described(*class_maps: ClassMap | None) -> list[str]:
    """Describe in short each map that has entries."""
    return [brief(class_map.entries()) for class_map in class_maps if class_map and class_map.targets]


def _map_truth(truth: TruthRows, class_map: ClassMap) -> _MappedTruth:
    """Apply one map to the ground truth."""
    table = map_table(truth, class_map)
    return _MappedTruth(rows=relabel(truth, table), table=table)


def _is_id(word: str, *tables: Classes) -> bool:
    """Tell whether a word of a map is a number, and not the name of a class, as it is in a data set of digits."""
    is_name = any(word in classes.names.values() for classes in tables if classes.names)
    return isinstance(canonical(word), int) and not is_name


def _with_names_for_ids(shared_map: ClassMap, sides: _Unmapped) -> ClassMap:
    """Write names in the shared map for the ids that only the detections have.

    Sides that join by name may count differently. An id that is another class on each side is refused.
    """
    if not sides.joined_by_name:
        return shared_map
    truth_classes = sides.truth.classes
    placed = place_classes(sides.truth, sides.detections, sides.numbering)
    position_of = {key: position for position, key in enumerate(sides.numbering.apply(sides.detections.classes.keys))}

    def rewritten(word: str) -> str:
        """Return the word that means the same class on both sides."""
        key = canonical(word)
        if not _is_id(word, truth_classes, sides.detections.classes) or key not in position_of:
            return word
        label = placed.labels[position_of[key]]
        place = placed.places[position_of[key]]
        if key not in truth_classes.keys:
            return str(label)
        if place >= 0 and truth_classes.keys[place] != key:
            raise InputError(
                f"--class-map: id {key} is {quote(name_of(truth_classes, key))} in the ground truth, and "
                f"{quote(label)} in the detections. Give the classes by name."
            )
        return word

    entries = ((rewritten(source), rewritten(target)) for source, target in shared_map.targets.items())
    return ClassMap(targets=checked_targets(entries))


def _place_detections(sides: _Unmapped, own_truth: _MappedTruth) -> ClassPlaces:
    """Find the detections' classes in the ground truth as its own map has left it."""
    detections = sides.detections
    placed = place_classes(own_truth.rows, detections, sides.numbering)
    if sides.numbering.by_index and (placed.places[class_counts(detections) > 0] < 0).any():
        raise InputError(
            f"{detections.source.name}: --classes-by-index: it has a class beyond the ground truth's "
            f"{len(own_truth.rows.classes.keys)}. Positions count after --truth-class-map, and before --class-map, "
            "so drop or merge with the latter. If they count from 1, add --class-offset -1."
        )
    if detections.classes.named:
        return placed

    # Bare ids are the ground truth's: they go by its names, and follow a class that its map has merged away.
    named_by = own_truth.rows if sides.numbering.by_index else sides.truth
    names = names_of(named_by.classes)
    places_before = place_classes(named_by, detections, sides.numbering).places
    labels = [label if place < 0 else canonical(names[place]) for label, place in zip(placed.labels, places_before)]
    merged_away = (placed.places < 0) & (places_before >= 0)
    places = placed.places.copy()
    places[merged_away] = own_truth.table.moved[places_before[merged_away]]
    return ClassPlaces(places=places, labels=labels)


def _names_in_truth(sides: _Unmapped, own_names: list[str]) -> list[str]:
    """List what the ground truth calls each class of the detections, such as Cat for Open Images' /m/01yrx."""
    if not sides.joined_by_name:
        return own_names
    names = names_of(sides.truth.classes)
    places = place_classes(sides.truth, sides.detections, sides.numbering).places
    return [own_name if place < 0 else names[place] for own_name, place in zip(own_names, places)]


def _targets_of_detections(
    sides: _Unmapped, detections_map: ClassMap, *, own_names: list[str], truth_names: list[str]
) -> dict[int, str]:
    """Find the target of each class that the detections' map names, by its own name or by the ground truth's."""
    keys = sides.detections.classes.keys
    own_index = ClassIndex(keys, own_names)
    targets = ClassIndex(keys, truth_names).targets(detections_map) | own_index.targets(detections_map)
    if not sides.both_named:
        return targets
    # Detections with names of their own count in their own way, so an id as a target is one of theirs.
    for position, target in targets.items():
        own_classes = own_index.find(target)
        if own_classes and _is_id(target, sides.truth.classes):
            targets[position] = own_names[own_classes[0]]
    return targets


def _moved_to(targets: dict[int, str], placed: ClassPlaces, truth: TruthRows) -> ClassPlaces:
    """Place some of the detections' classes anew, at their targets in the ground truth."""
    index = ClassIndex.of(truth.classes)
    counts = class_counts(truth)
    places = placed.places.copy()
    labels = list(placed.labels)
    for position, target in targets.items():
        places[position] = most_used(index.find(target), counts)
        labels[position] = canonical(target)
    return ClassPlaces(places=places, labels=labels)


def _keys_after_shared_map(placed: ClassPlaces, shared_map: ClassMap, truth: _MappedTruth) -> list[Id | None]:
    """List what each class of the detections ends as: a key of the ground truth, another label, or None if dropped."""
    truth_keys = truth.rows.classes.keys
    index = ClassIndex.of(truth.rows.classes)
    counts = class_counts(truth.rows)
    names = list(map(str, placed.labels))
    targets = ClassIndex(placed.labels, names).targets(shared_map)

    def final_key(position: int) -> Id | None:
        """Follow the ground truth's class if there is one, and else the map's entry."""
        if placed.places[position] >= 0:
            final_place = truth.table.moved[placed.places[position]]
            return None if final_place == DROPPED else truth_keys[final_place]
        word = targets.get(position, names[position])
        if not word:
            return None
        namesakes = index.find(word)
        return truth_keys[most_used(namesakes, counts)] if namesakes else canonical(word)

    return [final_key(position) for position in range(len(names))]


def _table_under_names_of(truth_classes: Classes, keys: list[Id | None]) -> MappedTable:
    """Make the detections' new class table, with the names that the ground truth gives."""
    kept = sorted_ids({key for key in keys if key is not None})
    names = truth_classes.names
    if names:
        names = {key: name_of(truth_classes, key) for key in kept}
    return MappedTable(classes=Classes(keys=kept, names=names), moved=positions(keys, kept))


def _mistyped(option: str, class_map: ClassMap, words: Iterable[Id]) -> list[Notice]:
    """Notice entries that name no class, but only if they look mistyped: one map may serve several data sets."""
    if not class_map.targets:
        return []
    from difflib import get_close_matches

    known = {fold(word): word for word in map(str, words)}
    sources = set(map(fold, class_map.targets))
    unused = [source for source in class_map.targets if fold(source) not in known]
    unmapped = [word for word in known if word not in sources]
    for source in unused:
        # An entry such as airplane=aeroplane is close to its own target, which it cannot have meant.
        target = fold(str(class_map.targets[source]))
        candidates = [word for word in unmapped if word != target]
        if near := get_close_matches(fold(source), candidates, n=1, cutoff=_TYPO_LIKENESS):
            message = f"{flag(option)}: there is no class {quote(source)}. Did you mean {quote(known[near[0]])}?"
            return [Notice("class-map-unused", message)]
    if len(unused) < len(class_map.targets):
        return []
    message = (
        f"{flag(option)}: it changes nothing, as there is no class {first_few(unused)}. Check the names and the side."
    )
    return [Notice("class-map-unused", message)]
