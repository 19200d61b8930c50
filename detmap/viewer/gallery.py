"""Choose the images that the page shows, and the shapes to draw on them. The script reads these types as JSON."""

from collections.abc import Mapping, Sequence
from typing import Literal, NotRequired, TypedDict

import numpy as np

from detmap._base.arrays import Bools, Ints
from detmap._base.records import Record
from detmap.analysis import Analysis, errors, outcomes
from detmap.analysis.review import counts_by_image, largest
from detmap.comparison.differences import gained_and_lost
from detmap.data import DetectionRows, Images, Rows
from detmap.data.boxes import to_xyxy
from detmap.metrics import Evaluation
from detmap.viewer.pictures import Pictures
from detmap.viewer.thumbnails import Thumbnail, make_thumbnails

# These limits keep the file small enough to send, and the page quick to draw.
MAX_CARDS = 120
PICTURE_BYTES = 6_000_000
N_WORST_OVERALL = 36
N_WORST_FOR_EACH_KIND = 4
N_CHANGED_IN_ALL = 48  # shared among the models of a comparison
MAX_CHANGED_FOR_EACH_MODEL = 24
MIN_CHANGED_FOR_EACH_MODEL = 2
MAX_SHAPES = 120  # of one status on one image
MAX_DOTS = 33  # of one shape: enough for a body's keypoints, while those of a face would only blur

FRAME_MARGIN = 1.05  # an image of unknown size reaches this far beyond its shapes

Status = Literal["tp", "fp", "fn", "ignored", "gained", "lost"]


class Shape(TypedDict):
    """A detection or an object to draw, in pixels.

    Attributes:
        status: what became of it.
        name: its class.
        box: x1, y1, x2, y2.
        score: a detection's, which is None where there are no scores.
        kind: the kind of error, for a false positive or a false negative.
        outline: points to draw in place of the box.
        dots: points to mark, such as keypoints.
    """

    status: Status
    name: str
    box: list[float]
    score: NotRequired[float | None]
    kind: NotRequired[str]
    outline: NotRequired[list[list[float]]]
    dots: NotRequired[list[list[float]]]


class Panel(TypedDict):
    """One view of an image. In a comparison each model has its own, with the model's name as the title."""

    title: NotRequired[str]
    shapes: list[Shape]


class Card(TypedDict):
    """An image in the gallery. `size` is its width and height in pixels, and `picture` a data URL."""

    title: str
    note: str
    size: list[float]
    picture: str | None
    panels: list[Panel]


class _Drawing(Record, frozen=True, kw_only=True):
    """A card that still lacks its picture. `image` is a position in the ground truth's images."""

    image: int
    note: str
    panels: list[Panel]


def worst_cards(analysis: Analysis, folder: str | None) -> list[Card]:
    """Return the images on which one model does worst, with the most errors first."""
    evaluation = analysis.evaluation
    outcome = outcomes.of_detections(evaluation, evaluation.reaches_score)
    missed = evaluation.false_negatives(evaluation.reaches_score)
    ignored = ~evaluation.matches.objects.counted()
    counts = counts_by_image(evaluation)
    worst = _choose_worst(analysis, false=outcome == outcomes.FP, missed=missed, n_errors=counts.fp + counts.fn)

    drawings = []
    for image in worst:
        shapes = _object_shapes(evaluation, image, ignored, status="ignored")
        shapes += _detection_shapes(evaluation, image, outcome, kinds=analysis.kinds.kind)
        shapes += _object_shapes(evaluation, image, missed, status="fn", kinds=analysis.kinds.object_kind)
        note = f"{counts.tp[image]} hit, {counts.fp[image]} false, {counts.fn[image]} missed"
        drawings.append(_Drawing(image=image, note=note, panels=[Panel(shapes=shapes)]))
    return _with_pictures(drawings, evaluation.aligned.truth.images, folder)


def _choose_worst(analysis: Analysis, *, false: Bools, missed: Bools, n_errors: Ints) -> list[int]:
    """Choose the worst images overall, and the worst for each kind of error and class, so that each filter finds some.

    Args:
        analysis: the model to show.
        false: (N,) which detections are false positives.
        missed: (G,) which objects are false negatives.
        n_errors: (I,) how many of both each image has.
    """
    truth = analysis.evaluation.aligned.truth
    detections = analysis.evaluation.aligned.detections
    # One entry for each error.
    images = np.concatenate([detections.image[false], truth.image[missed]])
    labels = np.concatenate([detections.label[false], truth.label[missed]])
    kinds = np.concatenate([analysis.kinds.kind[false], np.full(missed.sum(), errors.MISSED)])

    chosen = largest(n_errors, N_WORST_OVERALL)
    for kind in range(len(errors.NAMES)):
        chosen += largest(np.bincount(images[kinds == kind]), N_WORST_FOR_EACH_KIND)
    for label in largest(np.bincount(labels), MAX_CARDS):
        chosen += largest(np.bincount(images[labels == label]), 1)
    distinct = list(dict.fromkeys(chosen))[:MAX_CARDS]
    return sorted(distinct, key=lambda image: -n_errors[image])


def changed_cards(evaluations: Mapping[str, Evaluation], baseline: str, folder: str | None) -> list[Card]:
    """Return the images on which each model gains and loses most objects, with the baseline's view beside its own."""
    rivals = [name for name in evaluations if name != baseline]
    fair_share = N_CHANGED_IN_ALL // max(len(rivals), 1)
    n_images = int(np.clip(fair_share, MIN_CHANGED_FOR_EACH_MODEL, MAX_CHANGED_FOR_EACH_MODEL))
    outcomes_by_model = {
        name: outcomes.of_detections(evaluation, evaluation.reaches_score) for name, evaluation in evaluations.items()
    }

    drawings = []
    for name in rivals:
        evaluation = evaluations[name]
        truth = evaluation.aligned.truth
        gained, lost = gained_and_lost(evaluation, evaluations[baseline])
        n_gained = np.bincount(truth.image[gained], minlength=len(truth.images.keys))
        n_lost = np.bincount(truth.image[lost], minlength=len(truth.images.keys))
        for image in largest(n_gained + n_lost, n_images):
            moved = _object_shapes(evaluation, image, gained, status="gained")
            moved += _object_shapes(evaluation, image, lost, status="lost")
            panels = []
            for model in (baseline, name):
                detected = _detection_shapes(evaluations[model], image, outcomes_by_model[model])
                panels.append(Panel(title=model, shapes=detected + moved))
            note = f"{name}: {n_gained[image]} gained, {n_lost[image]} lost"
            drawings.append(_Drawing(image=image, note=note, panels=panels))
    return _with_pictures(drawings, evaluations[baseline].aligned.truth.images, folder)


def _detection_shapes(evaluation: Evaluation, image: int, outcome: Ints, kinds: Ints | None = None) -> list[Shape]:
    """Return an image's true and false positives. `outcome` and `kinds` have one entry for each detection."""
    detections = evaluation.aligned.detections
    rows = evaluation.matches.by_image.of(np.array([image]))
    tp = _shapes(evaluation, detections, rows[outcome[rows] == outcomes.TP], status="tp")
    fp = _shapes(evaluation, detections, rows[outcome[rows] == outcomes.FP], status="fp", kinds=kinds)
    return tp + fp


def _object_shapes(
    evaluation: Evaluation, image: int, chosen: Bools, *, status: Status, kinds: Ints | None = None
) -> list[Shape]:
    """Return the chosen objects of an image. `chosen` and `kinds` have one entry for each object."""
    rows = evaluation.matches.objects.by_image.of(np.array([image]))
    return _shapes(evaluation, evaluation.aligned.truth, rows[chosen[rows]], status=status, kinds=kinds)


def _shapes(
    evaluation: Evaluation, side: Rows, rows: Ints, *, status: Status, kinds: Ints | None = None
) -> list[Shape]:
    """Describe some rows of one side, to a tenth of a pixel."""
    rows = rows[:MAX_SHAPES]
    boxes = to_xyxy(side.boxes[rows], side.box_format).round(1)
    described = []
    for row, box in zip(rows.tolist(), boxes.tolist()):
        shape = Shape(status=status, name=evaluation.class_names[side.label[row]], box=box)
        if isinstance(side, DetectionRows):
            shape["score"] = None if evaluation.protocol.no_scores else round(float(side.scores[row]), 3)
        if kinds is not None:
            # An object that is found only below the score threshold has no kind of error, and counts as missed.
            kind = errors.MISSED if kinds[row] == errors.NONE else kinds[row]
            shape["kind"] = errors.NAMES[kind]
        for shapes in side.shapes:
            outline = shapes.outline(row)
            if outline is not None:
                shape["outline"] = outline.round(1).tolist()
            dots = shapes.dots(row)
            if dots is not None:
                shape["dots"] = dots[:MAX_DOTS].round(1).tolist()
        described.append(shape)
    return described


def _with_pictures(drawings: Sequence[_Drawing], images: Images, folder: str | None) -> list[Card]:
    """Give each drawing its image's name, size and thumbnail."""
    thumbnails = make_thumbnails(Pictures(images, folder), [drawing.image for drawing in drawings], PICTURE_BYTES)
    cards = []
    for drawing, thumbnail in zip(drawings, thumbnails):
        card = Card(
            title=images.title(drawing.image),
            note=drawing.note,
            size=_frame_size(drawing, images, thumbnail),
            picture=thumbnail.url if thumbnail else None,
            panels=drawing.panels,
        )
        cards.append(card)
    return cards


def _frame_size(drawing: _Drawing, images: Images, thumbnail: Thumbnail | None) -> list[float]:
    """Return an image's size as the data set states it, or else as its picture has it, or else to hold its shapes."""
    stated: list[float] = images.sizes[drawing.image].tolist()
    if not np.isnan(stated[0]):
        return stated
    if thumbnail is not None:
        return list(thumbnail.original_size)
    far_corners = [[1.0, 1.0]]  # so that a frame is never empty
    for panel in drawing.panels:
        far_corners.extend(shape["box"][2:] for shape in panel["shapes"])
    reach: list[float] = (np.max(far_corners, axis=0) * FRAME_MARGIN).tolist()
    return reach
