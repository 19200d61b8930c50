"""Find out how the detections' class ids count: as stated, or as the objects under them show."""

import numpy as np

from detmap.data import DetectionRows, Rows, TruthRows
from detmap.data.ids import Id, positions
from detmap.engine.align import sample
from detmap.engine.align.classes import COCO_IDS, Numbering, class_counts, place_classes
from detmap.errors import InputError, Notice
from detmap.settings.options import JoinOptions

_AS_THEY_ARE = Numbering()
_AS_NAMES = Numbering(as_names=True)
_FROM_ONE = Numbering(offset=-1)
_FROM_COCO_IDS = Numbering(from_coco_ids=True)

# A numbering wins a vote with more than twice its rival's votes, and more than one stray box could add to them.
_WINNING_FACTOR = 2
_STRAY_VOTES = 1


def infer_numbering(
    truth: TruthRows, detections: DetectionRows, options: JoinOptions
) -> tuple[DetectionRows, Numbering]:
    """Return the detections, with a notice if their numbering had to be assumed, and that numbering."""
    if options.numbering_stated:
        return _as_stated(detections, options)
    if _ids_are_names_of(detections, truth) or _ids_are_names_of(truth, detections):
        return _names_or_ids(truth, detections)
    if _may_be_ultralytics_json(truth, detections):
        return _from_one_or_zero(truth, detections)
    return detections, _AS_THEY_ARE


def counted_as_its_names(original: TruthRows) -> TruthRows:
    """Renumber results that stand for the ground truth, if they count otherwise than the list that names them.

    Ultralytics' predictions.json counts from 1 or as COCO does, and its data.yaml from 0.
    """
    source = original.source
    names = original.classes.names or {}
    is_named_from_zero = source.names_from is not None and set(names) == set(range(len(names)))
    if not (source.traits.is_result_list and is_named_from_zero and original.classes.numbered and len(original)):
        return original
    listed = original.classes.replace(keys=list(range(len(names))))
    candidates = _numberings_that_fit(original.replace(classes=listed), _used_ids(original))
    if not candidates or candidates == [_AS_THEY_ARE]:
        return original
    if _AS_THEY_ARE in candidates:
        message = (
            f"{source.name}: its class ids could count from 1 or from 0, and were taken to count from 0, as "
            f"{source.names_from} does. If Ultralytics wrote them, give the names as lines of 'id: name', from 1."
        )
        return original.with_notices(Notice("class-numbering-assumed", message))

    numbering = candidates[0]
    renumbered = original.relabelled(listed, positions(numbering.apply(original.classes.keys), listed.keys))
    # The other model's ids are now read as they would be against a YOLO data set.
    traits = source.traits.replace(classes_count_from_zero=True)
    how = "as COCO does" if numbering.from_coco_ids else "from 1"
    message = f"{source.name}: its class ids go beyond those of {source.names_from}, and were taken to count {how}."
    renumbered = renumbered.replace(source=source.replace(traits=traits))
    return renumbered.with_notices(Notice("class-numbering-assumed", message))


def _used_ids(rows: Rows) -> list[Id]:
    """List the ids of the classes that some row has."""
    return [rows.classes.keys[label] for label in np.flatnonzero(class_counts(rows))]


def _as_stated(detections: DetectionRows, options: JoinOptions) -> tuple[DetectionRows, Numbering]:
    """Take the numbering from the options."""
    source = detections.source
    if not detections.classes.numbered:
        flag = "--classes-by-index" if options.classes_by_index else "--class-offset"
        raise InputError(f"{flag}: the classes in {source.name} are names, not ids. Leave the option out.")
    if source.traits.is_result_list and source.names_from is None:
        # Names that results carry belong to the ids as they were written.
        detections = detections.replace(classes=detections.classes.replace(names=None))
    return detections, Numbering(offset=options.class_offset or 0, by_index=options.classes_by_index)


def _ids_are_names_of(bare: Rows, named: Rows) -> bool:
    """Tell whether one side has bare numbers that its format lets be names, and the other has them all as names."""
    if bare.classes.named or bare.source.traits.classes_are_ids or not named.classes.names:
        return False
    return set(map(str, bare.classes.keys)) <= set(named.classes.names.values())


def _names_or_ids(truth: TruthRows, detections: DetectionRows) -> tuple[DetectionRows, Numbering]:
    """Take bare numbers as names, unless the objects under them clearly show that they are ids."""
    used = class_counts(detections) > 0
    by_name = place_classes(truth, detections, _AS_NAMES).places[used]
    by_id = place_classes(truth, detections, _AS_THEY_ARE).places[used]
    more_are_known_as_names = (by_name >= 0).sum() > (by_id >= 0).sum()
    if np.array_equal(by_name, by_id) or more_are_known_as_names:
        return detections, _AS_NAMES

    votes = _count_votes(truth, detections, [_AS_NAMES, _AS_THEY_ARE])
    if _clearly_more(votes[_AS_NAMES], votes[_AS_THEY_ARE]):
        return detections, _AS_NAMES
    if _clearly_more(votes[_AS_THEY_ARE], votes[_AS_NAMES]):
        assumption = (
            "the class numbers are also names, but the objects under them show that they are ids. "
            "To state it: --class-offset 0."
        )
        return _with_assumption(detections, assumption), _AS_THEY_ARE
    assumption = "the class numbers could be names or ids, and were taken as names. For ids: --class-offset 0."
    return _with_assumption(detections, assumption), _AS_NAMES


def _may_be_ultralytics_json(truth: TruthRows, detections: DetectionRows) -> bool:
    """Tell whether this may be predictions.json, which counts from 1, from 0 or as COCO does, without saying which."""
    if not (truth.source.traits.classes_count_from_zero and detections.source.traits.is_result_list):
        return False
    if detections.classes.names not in (None, truth.classes.names):  # a list of their own says how they count
        return False
    if detections.classes.names and detections.source.names_from is None:  # and so do names that results carry
        return False
    return len(detections) > 0 and detections.classes.numbered and truth.classes.numbered


def _from_one_or_zero(truth: TruthRows, detections: DetectionRows) -> tuple[DetectionRows, Numbering]:
    """Choose how predictions.json counts: by the ids that it uses, and else by the objects under them."""
    used = _used_ids(detections)
    candidates = _numberings_that_fit(truth, used)
    if not candidates:  # joining the classes will name those that are unknown
        return detections, _AS_THEY_ARE if 0 in used else _FROM_ONE
    if len(candidates) == 1:
        return detections, candidates[0]

    votes = _count_votes(truth, detections, candidates)
    best = max(votes, key=votes.__getitem__)
    # COCO's ids and counting from 1 agree on the first eleven classes, so each is weighed against counting from 0.
    if best == _AS_THEY_ARE:
        rival_votes = max(votes[numbering] for numbering in candidates if numbering != best)
    else:
        rival_votes = votes.get(_AS_THEY_ARE, 0)
    if _clearly_more(votes[best], rival_votes):
        return detections, best
    assumption = (
        "its class ids could count from 1 or from 0, and were taken to count from 1, as Ultralytics writes them. "
        "State --class-offset -1 for that, or --class-offset 0 for YOLOv5."
    )
    return _with_assumption(detections, assumption), candidates[0]


def _numberings_that_fit(truth: TruthRows, used: list[Id]) -> list[Numbering]:
    """List the ways to count under which every used id can be a class of the ground truth, the most usual first."""
    numberings = [_FROM_ONE, _AS_THEY_ARE]
    if len(truth.classes.keys) == len(COCO_IDS) and set(used) <= set(COCO_IDS):
        numberings.append(_FROM_COCO_IDS)
    # Without a list of names, the ground truth may have classes that no object shows.
    allowed = truth.classes.keys if truth.classes.names else range(2**62)
    return [numbering for numbering in numberings if all(key in allowed for key in numbering.apply(used))]


def _count_votes(truth: TruthRows, detections: DetectionRows, numberings: list[Numbering]) -> dict[Numbering, int]:
    """Count, under each numbering, the detections of a sample that have the class of the object that they lie on."""
    drawn = sample.draw(truth, detections)
    # Masks come without boxes, so they leave the vote empty.
    labels, object_classes = drawn.labels_that_meet(drawn.overlaps())
    votes = {}
    for numbering in numberings:
        places = place_classes(truth, detections, numbering).places
        votes[numbering] = int(np.count_nonzero(places[labels] == object_classes))
    return votes


def _clearly_more(votes: int, rival_votes: int) -> bool:
    """Tell whether a numbering wins a vote."""
    return votes > _WINNING_FACTOR * rival_votes + _STRAY_VOTES


def _with_assumption(detections: DetectionRows, assumption: str) -> DetectionRows:
    """Add a notice that says which numbering was assumed."""
    return detections.with_notices(Notice("class-numbering-assumed", f"{detections.source.name}: {assumption}"))
