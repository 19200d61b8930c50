"""Every detection and object with what became of it, as columns. docs/results.md describes them."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Array, Bools, Ints
from detmap._base.kernels import DROPPED, OVER_CAP
from detmap.analysis import errors, operating_errors
from detmap.analysis.members import Slicing
from detmap.data import Rows
from detmap.data.boxes import to_xyxy
from detmap.metrics import Evaluation

OUTCOMES = ("TP", "FP", "FN", "ignored", "below score", "over cap", "dropped")
TP, FP, FN, IGNORED, BELOW_SCORE, BEYOND_CAP, LEFT_OUT = range(len(OUTCOMES))
_NO_ROW = -1


def of_detections(evaluation: Evaluation, reaches_score: Bools | None = None) -> Ints:
    """Return each detection's outcome, as a position in `OUTCOMES`. By default every score is high enough."""
    rank = evaluation.matches.rank
    outcome = np.full(len(rank), IGNORED, np.int8)
    outcome[rank == OVER_CAP] = BEYOND_CAP
    outcome[rank == DROPPED] = LEFT_OUT

    ranked = evaluation.ranked
    outcome[ranked.row[ranked.tp]] = TP
    outcome[ranked.row[ranked.fp]] = FP
    if reaches_score is not None:
        outcome[ranked.row[~reaches_score[ranked.row]]] = BELOW_SCORE
    return outcome


def of_objects(evaluation: Evaluation, reaches_score: Bools | None = None) -> Ints:
    """Return each object's outcome, as a position in `OUTCOMES`, given which detections reach the score."""
    outcome = np.where(evaluation.matches.objects.counted(), TP, IGNORED)
    outcome[evaluation.false_negatives(reaches_score)] = FN
    return outcome


def table(
    evaluation: Evaluation,
    kinds: errors.Kinds,
    operating_kinds: operating_errors.OperatingKinds,
    slicings: Sequence[Slicing],
) -> dict[str, Array]:
    """Return the detections and then the objects, each in the order of its input."""
    detections = _detection_columns(evaluation, kinds)
    detections["operating_error"] = _spell_errors(operating_errors.NAMES, operating_kinds.of_detection)
    objects = _object_columns(evaluation, kinds)
    objects["operating_error"] = _spell_errors(operating_errors.NAMES, operating_kinds.of_object)
    for slicing in slicings:
        title = f"slice.{slicing.field}" if slicing.field in detections else slicing.field
        detections[title], objects[title] = _slice_columns(evaluation, slicing)

    detections = _in_input_order(detections)
    objects = _in_input_order(objects)
    return {name: np.concatenate([detections[name], objects[name]]) for name in detections}


def _in_input_order(columns: dict[str, Array]) -> dict[str, Array]:
    """Sort one side's columns by their row in the input, unless they are in that order already."""
    if (np.diff(columns["row"]) >= 0).all():
        return columns
    order = np.argsort(columns["row"], kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _detection_columns(evaluation: Evaluation, kinds: errors.Kinds) -> dict[str, Array]:
    """Return the table's columns for the detections."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    nearest = np.full(len(detections), _NO_ROW)
    partner = np.full(len(detections), _NO_ROW)
    iou = np.full(len(detections), np.nan)

    near_an_object = np.flatnonzero(kinds.nearest != errors.NONE)
    nearest[near_an_object] = truth.input_rows(kinds.nearest[near_an_object])
    iou[near_an_object] = kinds.overlap[near_an_object]

    matched = evaluation.partners
    partner[matched.detection] = truth.input_rows(matched.object)
    iou[matched.detection] = matched.overlap
    return {
        **_identity_columns(evaluation, detections, kind="detection"),
        "score": np.full(len(detections), np.nan) if evaluation.protocol.no_scores else detections.scores,
        "outcome": _spell(OUTCOMES, of_detections(evaluation, evaluation.reaches_score)),
        "outcome_any_score": _spell(OUTCOMES, of_detections(evaluation)),
        "error": _spell_errors(errors.NAMES, kinds.kind),
        "partner": partner,
        "nearest": nearest,
        "iou": iou,
        **_box_columns(detections),
    }


def _object_columns(evaluation: Evaluation, kinds: errors.Kinds) -> dict[str, Array]:
    """Return the table's columns for the objects."""
    truth = evaluation.aligned.truth
    partner = np.full(len(truth), _NO_ROW)
    iou = np.full(len(truth), np.nan)

    matched = evaluation.true_positives
    partner[matched.object] = evaluation.aligned.detections.input_rows(matched.detection)
    iou[matched.object] = matched.overlap
    return {
        **_identity_columns(evaluation, truth, kind="object"),
        "score": np.full(len(truth), np.nan) if truth.scores is None else truth.scores,
        "outcome": _spell(OUTCOMES, of_objects(evaluation, evaluation.reaches_score)),
        "outcome_any_score": _spell(OUTCOMES, of_objects(evaluation)),
        "error": _spell_errors(errors.NAMES, kinds.object_kind),
        "partner": partner,
        "nearest": np.full(len(truth), _NO_ROW),
        "iou": iou,
        **_box_columns(truth),
    }


def _slice_columns(evaluation: Evaluation, slicing: Slicing) -> tuple[Array, Array]:
    """Name the slice of each detection and of each object. A detection has the attribute of the object it matches."""
    truth = evaluation.aligned.truth
    detections = evaluation.aligned.detections
    if slicing.of == "images":
        names = slicing.names_by_member(len(truth.images.keys))
        return names[detections.image], names[truth.image]
    object_names = slicing.names_by_member(len(truth))
    detection_names = np.full(len(detections), "", object)
    detection_names[evaluation.partners.detection] = object_names[evaluation.partners.object]
    return detection_names, object_names


def _identity_columns(evaluation: Evaluation, side: Rows, *, kind: str) -> dict[str, Array]:
    """Return the columns that say what each row of one side is, and where it comes from."""
    images = evaluation.aligned.truth.images
    image_titles = [images.title(image) for image in range(len(images.keys))]
    return {
        "kind": np.array([kind], object).repeat(len(side)),
        "row": side.input_rows(np.arange(len(side))),
        "image_id": _spell(images.keys, side.image),
        "image": _spell(image_titles, side.image),
        "class": _spell(evaluation.class_names, side.label),
    }


def _box_columns(side: Rows) -> dict[str, Array]:
    """Return the corners and the area of each row of one side."""
    x1, y1, x2, y2 = to_xyxy(side.boxes, side.box_format).T
    return {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "area": side.area_of()}


def _spell(words: Sequence[object], codes: Ints) -> Array:
    """Replace each code by the word at that position."""
    return np.array(words, object)[codes]


def _spell_errors(names: Sequence[str], kinds: Ints) -> Array:
    """Name each kind of error. NONE, which is -1, takes the empty word at the end."""
    return _spell([*names, ""], kinds)
