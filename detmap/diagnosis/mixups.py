"""Tell a mix-up from a model that is just bad, by mending a sample and scoring it again."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from detmap.alignment import Joined, sample, stage
from detmap.alignment.classes import Numbering, look_up
from detmap.alignment.layouts import to_one_unit
from detmap.alignment.sample import Sample, corners_of
from detmap.arrays import Floats, Ints, distinct
from detmap.data.boxes import paired_iou
from detmap.diagnosis import mends
from detmap.diagnosis.mends import BoxMend
from detmap.errors import InputError, Notice
from detmap.geometry import geometry_of
from detmap.matching import match
from detmap.protocols import ANY_SIZE, PROTOCOLS
from detmap.summary import Evaluation

_CHANCE = 1e-3  # the most that luck may have to do with a mend that is called provable


class Mixup(NamedTuple):
    notice: Notice
    provable: bool


def find_mixup(evaluation: Evaluation) -> Mixup | None:
    scene = evaluation.scene
    same_rows = scene.found.row is None and scene.joined.found.row is None
    drawn = sample.draw(scene.joined.truth, scene.joined.found, evaluation.matches.by_image if same_rows else None)
    if not len(drawn.pairs[0]):
        return None
    if scene.protocol.iou_type != "bbox":  # only the classes are in question, and boxes around the shapes tell enough
        measure, (truth, found, _) = geometry_of(scene.protocol).measure, to_one_unit(*drawn[:2], scene.protocol)
        drawn = drawn._replace(truth=measure(truth), found=measure(found))
    plain = {"masks": None, "keypoints": None, "corners": None, "areas": None}
    drawn = drawn._replace(truth=drawn.truth.but(**plain), found=drawn.found.but(**plain))
    if (mixup := _mendable(evaluation, drawn)) or scene.protocol.class_agnostic:
        return mixup
    return _reordered_classes(drawn, scene.joined.numbering)


def _mendable(evaluation: Evaluation, drawn: Sample) -> Mixup | None:
    scene, options = evaluation.scene, evaluation.options
    as_given = BoxMend(drawn.truth, drawn.found, "", "")
    boxes, boxes_sure = _best_boxes(drawn, as_given) if scene.protocol.iou_type == "bbox" else (as_given, True)
    numbering, classes_sure = scene.joined.numbering, True
    if not scene.protocol.class_agnostic:
        numbering, classes_sure = _best_numbering(drawn, boxes, numbering)
    findings = [(boxes.cause, boxes.fix)] * (boxes is not as_given)
    if numbering != scene.joined.numbering:
        findings.append(mends.describe_numbering(numbering, scene.found.source.name))
    if not findings:
        return None

    before, after = _map50(evaluation, as_given, scene.joined.numbering), _map50(evaluation, boxes, numbering)
    sure = boxes_sure and classes_sure
    stated = boxes.stated or (
        numbering != scene.joined.numbering and (options.class_offset is not None or options.classes_by_index)
    )
    if not (after >= before + (0.05 if sure else 0.4) and after >= 1.2 * before):
        return None
    message = " ".join(f"{cause}. {fix}" for cause, fix in findings)
    message += f" On a sample, that raises mAP50 from {before:.3f} to {after:.3f}."
    return Mixup(Notice("mix-up", message), sure and not stated and after >= max(3 * before, before + 0.1))


def _overlaps(drawn: Sample, mend: BoxMend) -> Floats:
    return paired_iou(
        corners_of(mend.found).take(drawn.pairs[0], axis=0), corners_of(mend.truth).take(drawn.pairs[1], axis=0)
    )


def _best_boxes(drawn: Sample, as_given: BoxMend) -> tuple[BoxMend, bool]:
    """The mend that puts most of the best detections on objects, and whether that is beyond chance."""

    def fit(mend: BoxMend) -> float:
        overlap = _overlaps(drawn, mend)
        return float(overlap[drawn.partners(overlap)].sum())

    tried, now = len(distinct(drawn.pairs[0])), fit(as_given)
    if now > 0.55 * tried:
        return as_given, True
    best, most = as_given, 1.15 * now
    for mend in [*mends.other_layouts(drawn), *mends.other_frames(drawn)]:
        if (gain := fit(mend)) > most:
            best, most = mend, 1.03 * gain  # a later, more complex mend must do clearly better
    if best is as_given or (best.fitted and fit(mends.own_bias(drawn)) > most):
        return as_given, True
    overlap = _overlaps(drawn, best)
    hits, tight = (len(drawn.partners(overlap, least)) - best.fitted for least in (0.5, 0.9))
    # By chance, detections would fit the objects of other images as well.
    objects, found, luck = corners_of(best.truth), corners_of(best.found)[drawn.pairs[0]], 0.02 * tried
    for turn in (1, 2, 3):
        others = (drawn.pairs[1] + len(objects) * turn // 4) % len(objects)
        foreign = drawn.truth.image[others] != drawn.found.image[drawn.pairs[0]]
        luck += len(drawn.partners(paired_iou(found, objects[others]) * foreign)) / 3
    return best, _tail(hits, tried, luck / tried) < _CHANCE or tight >= max(3, tried / 2)


def _best_numbering(drawn: Sample, boxes: BoxMend, current: Numbering) -> tuple[Numbering, bool]:
    """The numbering under which detections most often have the class of the object that they are on."""
    if not (ways := mends.other_numberings(drawn, current)):
        return current, True
    given, wanted = drawn.labels_that_meet(_overlaps(drawn, boxes))

    def read_as(way: Numbering) -> Ints:
        return look_up(drawn.truth, drawn.found, way)[0]

    table = read_as(current)
    if (now := int((table[given] == wanted).sum())) >= 0.7 * len(given):
        return current, True
    tables = [read_as(way) for way in ways]
    votes = [int((other[given] == wanted).sum()) for other in tables]
    if (most := max(votes)) <= 1.15 * now:
        return current, True
    best = tables[votes.index(most)]
    # A model that guesses classes blindly, at its own rates, would agree this often.
    classes = len(drawn.truth.classes.keys) + 1
    luck = (
        np.bincount(best[given] + 1, minlength=classes) @ np.bincount(wanted + 1, minlength=classes) / len(given) ** 2
    )
    used = drawn.found.label
    explains_strangers = (table[used] < 0).any() and (best[used] >= 0).all() and most >= max(2, 0.75 * len(given))
    return ways[votes.index(most)], bool(explains_strangers) or _tail(most, len(given), float(luck)) < _CHANCE


def _reordered_classes(drawn: Sample, numbering: Numbering) -> Mixup | None:
    """Whether each detected class lies on one other class, as when a list of names is in another order."""
    given, wanted = drawn.labels_that_meet(_overlaps(drawn, BoxMend(drawn.truth, drawn.found, "", "")))
    if len(given) < 10 or (look_up(drawn.truth, drawn.found, numbering)[0][given] == wanted).mean() > 0.4:
        return None
    usual: dict[int, tuple[int, int]] = {}
    for (mine, theirs), times in Counter(zip(given.tolist(), wanted.tolist())).most_common():
        if mine not in usual and theirs not in [target for target, _ in usual.values()]:
            usual[mine] = theirs, times
    # Any class's first detection agrees with itself.
    if len(usual) < 2 or sum(times - 1 for _, times in usual.values()) < max(0.75 * (len(given) - len(usual)), 6):
        return None
    ours, titles = drawn.truth.classes.titles(), drawn.found.classes.titles()
    examples = ", ".join(f"{titles[mine]!r} on {ours[theirs]!r}" for mine, (theirs, _) in list(usual.items())[:3])
    cause = f"{drawn.found.source.name}: its boxes fit, but each class lies on another ({examples})."
    return Mixup(Notice("mix-up", f"{cause} Check the order of the class names, and give them with --names."), False)


def _tail(successes: int, trials: int, rate: float) -> float:
    """Chernoff's bound on the chance of so many successes or more."""
    if (share := successes / trials) <= rate:
        return 1.0
    divergence = share * math.log(share / rate) + ((1 - share) * math.log((1 - share) / (1 - rate)) if share < 1 else 0)
    return math.exp(-trials * divergence)


def _map50(evaluation: Evaluation, mend: BoxMend, numbering: Numbering) -> float:
    agnostic = evaluation.protocol.class_agnostic
    rules = PROTOCOLS["coco"]._replace(iou=(0.5,), max_detections=(), area_ranges=ANY_SIZE, class_agnostic=agnostic)
    options = evaluation.options._replace(only_images=None, only_classes=None)
    try:
        return Evaluation(
            match(stage(Joined(mend.truth, mend.found, numbering), options, rules)), options
        ).operating_map
    except InputError:
        return 0.0  # the mend needs names or sizes that the input does not have
