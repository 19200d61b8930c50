"""Which class is which: by name where both sides have names, else by id."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from detmap.alignment import sample
from detmap.arrays import Ints
from detmap.data import Classes, Detections, GroundTruth, Side
from detmap.data.boxes import paired_iou
from detmap.data.ids import Id, positions, sorted_ids
from detmap.data.tables import fold
from detmap.errors import InputError, Notice, count, quote, some
from detmap.options import Options

_COCO_IDS = [key for key in range(1, 91) if key not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


class Numbering(NamedTuple):
    """How the detections' class ids become the ground truth's."""

    offset: int = 0
    by_index: bool = False
    from_coco_ids: bool = False  # COCO's 91 ids to positions among its 80 classes

    def apply(self, keys: list[Id]) -> list[Id]:
        if self.from_coco_ids:
            return [_COCO_IDS.index(key) if key in _COCO_IDS else key for key in keys]
        return [key + self.offset if isinstance(key, int) else key for key in keys]


def merge_spellings(rows: Side) -> Side:
    """Names that differ only in case or spacing are one class, unless a class list gives each an id."""
    classes, spellings = rows.classes, defaultdict(list)
    for key in classes.keys if classes.named else ():
        name = (classes.names or {}).get(key, key)
        if isinstance(name, str):
            spellings[fold(name)].append(key)
    if not (alike := [keys for keys in spellings.values() if len(keys) > 1]):
        return rows
    uses = dict(zip(classes.keys, np.bincount(rows.label, minlength=len(classes.keys)).tolist()))
    if classes.names:
        if not (alike := [keys for keys in alike if sum(uses[key] > 0 for key in keys) > 1]):
            return rows
        listing = "; ".join(
            " and ".join(f"{quote(classes.names[key])} (id {key})" for key in keys) for keys in alike[:3]
        )
        message = f"{rows.source.name}: {listing} are scored as separate classes. If they are one, give them one id."
        return rows.noting(Notice("similar-classes", message))
    usual = {key: max(keys, key=uses.__getitem__) for keys in alike for key in keys}
    merged = Classes([key for key in classes.keys if usual.get(key, key) == key])
    moved = positions((usual.get(key, key) for key in classes.keys), merged.keys)
    listing = "; ".join(" and ".join(map(quote, keys)) for keys in alike[:3])
    message = f"{rows.source.name}: {listing} differ only in case or spacing, and are scored as one class."
    return rows.relabelled(merged, moved).noting(Notice("classes-merged", message))


def look_up(truth: GroundTruth, found: Detections, numbering: Numbering) -> tuple[Ints, list[Id]]:
    """For each of the detections' classes, its position among the ground truth's (or -1), and its id or name."""
    ours, theirs = truth.classes, found.classes
    keys = numbering.apply(theirs.keys)
    if numbering.by_index:
        return positions(keys, range(len(ours.keys))), keys
    # In a text file or a table, a class such as "7" can be a name.
    plain = found.source.format not in ("coco", "coco-results", "columns") and numbering == Numbering()
    digits = plain and set(map(str, keys)) <= set((ours.names or {}).values())
    if not (ours.named and (theirs.named or digits)):
        return positions(keys, ours.keys), keys
    names: list[Id] = [(theirs.names or {}).get(key, key) for key in keys]
    our_names = [str((ours.names or {}).get(key, key)) for key in ours.keys]
    # Later entries win: a class with objects over its namesake, the exact spelling, and then the same id too.
    order = np.argsort(np.bincount(truth.label, minlength=len(our_names)) > 0, kind="stable").tolist()
    folded, exact = {fold(our_names[i]): i for i in order}, {our_names[i]: i for i in order}
    exact |= {key: i for i, key in enumerate(ours.keys) if isinstance(key, str)}
    same = {(key, name): i for i, (key, name) in enumerate(zip(ours.keys, our_names))}
    places = [same.get((k, str(n)), exact.get(str(n), folded.get(fold(str(n)), -1))) for k, n in zip(keys, names)]
    return np.array(places, np.int32), names


def choose_numbering(truth: GroundTruth, found: Detections, options: Options) -> tuple[Numbering, list[Notice]]:
    """As stated. But Ultralytics' predictions.json counts from 1, from 0 or as COCO does, and does not say which."""
    if options.class_offset is not None or options.classes_by_index:
        if not found.classes.numbered:
            flag = "--classes-by-index" if options.classes_by_index else "--class-offset"
            raise InputError(f"{flag}: the classes in {found.source.name} are names, not ids. Leave the option out.")
        return Numbering(options.class_offset or 0, options.classes_by_index), []
    if found.classes.names not in (None, truth.classes.names):  # a list of their own says how they count
        return Numbering(), []
    formats = truth.source.format, found.source.format
    if formats != ("yolo", "coco-results") or not (found.classes.numbered and truth.classes.numbered and len(found)):
        return Numbering(), []
    used = [found.classes.keys[index] for index in np.flatnonzero(np.bincount(found.label))]
    ways = [Numbering(-1), Numbering(0)]
    if len(truth.classes.keys) == len(_COCO_IDS) and set(used) <= set(_COCO_IDS):
        ways.append(Numbering(from_coco_ids=True))
    allowed = truth.classes.keys if truth.classes.names else range(2**62)
    ways = [way for way in ways if all(key in allowed for key in way.apply(used))] or [Numbering(-(0 not in used))]
    if len(ways) == 1:
        return ways[0], []
    drawn = sample.draw(truth, found)
    detections, objects = drawn.pairs
    # Masks come without boxes, so they leave the vote empty.
    given, wanted = drawn.labels_that_meet(
        paired_iou(sample.corners_of(drawn.found)[detections], sample.corners_of(drawn.truth)[objects])
    )
    votes = [int((positions(way.apply(found.classes.keys), truth.classes.keys)[given] == wanted).sum()) for way in ways]
    if max(votes) > 2 * votes[1] + 1:  # counting from 0 is out
        return ways[int(np.argmax(votes))], []
    if votes[1] > 2 * votes[0] + 1:
        return ways[1], []
    message = (
        f"{found.source.name}: its class ids could count from 1 or from 0, and were taken to count from 1, as "
        "Ultralytics writes them. State --class-offset -1 for that, or --class-offset 0 for YOLOv5."
    )
    return ways[0], [Notice("class-numbering-assumed", message)]


def join_classes(truth: GroundTruth, found: Detections, numbering: Numbering) -> tuple[GroundTruth, Detections]:
    """Both sides over one table: the ground truth's classes, then those that only detections have."""
    moved, names = look_up(truth, found, numbering)
    classes = truth.classes
    if (moved < 0).any():
        uses = np.bincount(found.label, minlength=len(moved))
        if len(strangers := np.flatnonzero((moved < 0) & (uses > 0))):
            extra = sorted_ids({names[index] for index in strangers})
            _check_strangers(truth, found, numbering, extra, len(strangers) == np.count_nonzero(uses))
            moved[strangers] = len(classes.keys) + positions((names[index] for index in strangers), extra)
            classes = classes._replace(keys=classes.keys + extra)
            if truth.classes.named or truth.source.format != "columns":  # bare columns declare nothing
                message = (
                    f"The ground truth does not declare the class of {count(int(uses[strangers].sum()), 'detection')} "
                    f"({some(extra)}). They are false positives, but their classes are not in the mean."
                )
                found = found.noting(Notice("undeclared-classes", message))
    return truth.but(classes=classes), found.relabelled(classes, moved)


def _check_strangers(truth: GroundTruth, found: Detections, numbering: Numbering, extra: list[Id], only: bool) -> None:
    ours, theirs, origin = truth.classes, found.classes, found.source.name
    if not ours.keys:
        return
    if numbering.by_index:
        positions_ = f"the ground truth's {len(ours.keys)} classes have positions 0 to {len(ours.keys) - 1}"
        raise InputError(
            f"{origin}: --classes-by-index: it has class {some(extra)}, but {positions_}. Check --class-offset."
        )
    if not (theirs.named or ours.numbered) or not (ours.named or theirs.numbered):
        numbered, named = (found, truth) if ours.named else (truth, found)
        raise InputError(
            f"{numbered.source.name}: its classes are numbers ({some(numbered.classes.keys)}), but those of "
            f"{named.source.name} are names ({some(named.classes.keys)}). Give a file with a name a line to --names."
        )
    if ours.named and theirs.names and (unnamed := [key for key in extra if isinstance(key, int)]):
        raise InputError(
            f"{origin}: class {some(unnamed)} has no name among the {len(theirs.names)} declared categories. "
            "Check the list given to --names, or shift the ids with --class-offset (-1 if they count from 1)."
        )
    if only and ours.named and theirs.named and not truth.source.partial:
        raise InputError(
            f"{origin}: none of its classes ({some(extra)}) is in the ground truth ({some(ours.titles())}). "
            "Name them alike, or leave classes out with --class-agnostic."
        )
