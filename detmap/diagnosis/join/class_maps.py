"""Put moves of the detections' labels to other classes in the words of ``--detections-class-map``."""

from detmap.data.tables import fold
from detmap.diagnosis.join.trial import Trials
from detmap.diagnosis.join.votes import Moves

_NEEDS_JSON = set(",='{")  # a name with one of these cannot stand in a quoted list of OLD=NEW


def source_word(trials: Trials, label: int) -> str:
    """Name one of the detections' classes as a class map does. Bare ids go by the ground truth's names."""
    if trials.table[label] >= 0 and not trials.joined.detections.classes.named:
        return target_word(trials, int(trials.table[label]))
    return str(trials.labels[label])


def target_word(trials: Trials, target: int) -> str:
    """Name one of the ground truth's classes as a class map does: by its id, unless it has a name of its own."""
    classes = trials.joined.truth.classes
    key = classes.keys[target]
    names = classes.names or {}
    if key in names and list(names.values()).count(names[key]) == 1:
        return names[key]
    return str(key)


def class_map_option(trials: Trials, moves: Moves) -> str:
    """Write the option that makes the moves, on top of any that it replaces, quoted for a shell."""
    targets = {source_word(trials, label): target_word(trials, target) for label, target in moves.items()}
    targets = dict(sorted(targets.items()))
    if stated := trials.aligned.options.detections_class_map:
        targets |= {source: targets.get(target, target) for source, target in stated.targets.items()}
    if any(_NEEDS_JSON.intersection(source + target) for source, target in targets.items()):
        import json  # any model with a weak class gets this module, and a small job would feel the import

        value = json.dumps(targets, ensure_ascii=False).replace("'", "\\u0027")
    else:
        value = ",".join(f"{source}={target}" for source, target in targets.items())
    return f"--detections-class-map '{value}'"


def is_stated(trials: Trials, moves: Moves) -> bool:
    """Tell whether the moves contradict a numbering or a class map that the user gave."""
    options = trials.aligned.options
    if options.numbering_stated:
        return True
    stated_words: list[str] = []
    for class_map in (options.class_map, options.truth_class_map, options.detections_class_map):
        if class_map:
            stated_words += class_map.targets.keys()
            stated_words += class_map.targets.values()
    moved_words = []
    for label, target in moves.items():
        own_key = trials.joined.detections.classes.keys[label]
        moved_words += [source_word(trials, label), str(own_key), target_word(trials, target)]
    return not set(map(fold, stated_words)).isdisjoint(map(fold, moved_words))
