"""Give each class that is scored the threshold that the user stated for it."""

import numpy as np

from detmap._base.arrays import Floats
from detmap.data import Classes
from detmap.engine.align import Aligned
from detmap.engine.align.classes import join_classes
from detmap.engine.align.subsets import find_class
from detmap.errors import InputError, Notice, first_few, quote
from detmap.settings.score import OTHERS, ClassScores

_CLASSES_IN_MESSAGE = 80  # all of COCO's


def thresholds_by_label(aligned: Aligned, stated: ClassScores) -> tuple[Floats, list[Notice]]:
    """Return the (K,) thresholds, and what there is to say of them. One is NaN if its class needs none."""
    origin = f"--score: {stated.origin}" if stated.origin else "--score"
    own = {name: threshold for name, threshold in stated.thresholds.items() if name != OTHERS}
    if own and aligned.protocol.class_agnostic:
        raise InputError(
            f"{origin}: it has thresholds by class, and --class-agnostic leaves no classes. Give one number."
        )

    known = _known_classes(aligned)
    more_may_come = aligned.truth.source.partial and not known.names
    name_by_key: dict[object, str] = {}
    notices = []
    for name in own:
        try:
            key = known.keys[find_class(known, name, origin)]
        except InputError:
            if not more_may_come:
                raise _unknown_class(aligned, known, name=name, origin=origin) from None
            notices.append(Notice("class-not-seen", f"score: no batch has had class {quote(name)} yet."))
            continue
        earlier = name_by_key.setdefault(key, name)
        if own[earlier] != own[name]:
            raise InputError(f"{origin}: {quote(earlier)} and {quote(name)} are one class. Give it one threshold.")

    thresholds = np.full(len(aligned.truth.classes.keys), stated.thresholds.get(OTHERS, np.nan))
    for label, key in enumerate(aligned.truth.classes.keys):
        if key in name_by_key:
            thresholds[label] = own[name_by_key[key]]
    _require_for_all_detected(aligned, thresholds, origin)
    return thresholds, notices


def _known_classes(aligned: Aligned) -> Classes:
    """Return the classes that a threshold may name, which include those that ``--only-classes`` leaves out."""
    if not aligned.options.only_classes:
        return aligned.truth.classes
    joined = aligned.joined
    truth, _ = join_classes(joined.truth, joined.detections, joined.numbering)
    return truth.classes


def _unknown_class(aligned: Aligned, known: Classes, *, name: str, origin: str) -> InputError:
    """Make the error for a threshold whose class neither side has."""
    classes = "After the class map, the classes" if aligned.options.has_class_map else "The classes"
    listed = first_few(known.titles(), _CLASSES_IN_MESSAGE)
    return InputError(f"{origin}: there is no class {quote(name)}. {classes} are {listed}. Correct or remove it.")


def _require_for_all_detected(aligned: Aligned, thresholds: Floats, origin: str) -> None:
    """Raise if a class has detections and no threshold."""
    is_detected = np.bincount(aligned.detections.label, minlength=len(thresholds)) > 0
    lacking = np.flatnonzero(is_detected & np.isnan(thresholds))
    if len(lacking):
        titles = aligned.truth.classes.titles()
        names = first_few(titles[label] for label in lacking)
        raise InputError(f'{origin}: there is no threshold for {names}. Add one for each, or "*" for all others.')
