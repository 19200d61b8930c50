"""Notice why the reference tool's number, which detmap gives, may not be the one that the user is after."""

from collections.abc import Callable, Sequence

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Floats, Ints, spans
from detmap._base.kernels import OVER_CAP
from detmap.data import Rows
from detmap.data.boxes import extents
from detmap.data.rows import CROWD, DIFFICULT
from detmap.diagnosis import gaps, mask_sizes
from detmap.engine import curves
from detmap.engine.matching import match
from detmap.engine.objects import describe_objects
from detmap.errors import Notice, count
from detmap.metrics import Evaluation
from detmap.metrics.goals import Goals
from detmap.settings.protocols import Protocol

Check = Callable[[Evaluation], Notice | None]

_LEAST_PERCENTAGE = 2  # a threshold just above 1 turns a class off on purpose
_LEAST_SWAY = 0.005  # of mAP: less does not show in a rounded table
_LOWEST_FILTER = 0.2  # tools that draw boxes filter at about 0.25, and a benchmark's results reach far lower
_FEWEST_SCORES = 200  # fewer can all be high by chance
_TIES_AT_A_TIME = 4000  # the search for duplicates takes about 200 bytes for each
_UNCAPPED_DETECTIONS = 5000  # enough to estimate what the cap costs
_UNCAPPED_PAIRS = 2_000_000  # in one image: bounds the memory where every box overlaps every other

# One weight for each column of a row. No whole multiples of these cancel out, so different rows rarely have one sum.
_COLUMN_WEIGHTS = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])


def flags_honoured(evaluation: Evaluation) -> Notice | None:
    """Notice objects that are left out as marked, although the benchmark's own tool counts them."""
    tool = evaluation.protocol.benchmark.tool_counting_flagged
    if tool is None:
        return None
    flags = evaluation.aligned.truth.flags
    n_flagged = int(np.count_nonzero(flags & (DIFFICULT | CROWD) == DIFFICULT))
    if not n_flagged:
        return None
    message = (
        f"Left out {count(n_flagged, 'object')} marked ignore or difficult, which {tool} counts. "
        "So does --difficult count."
    )
    return Notice("flags-honoured", message)


def nothing_counts(evaluation: Evaluation) -> Notice | None:
    """Notice a ground truth in which no object counts."""
    if evaluation.object_counts[0].any():
        return None
    if not len(evaluation.aligned.truth):
        return Notice("all-ignored", "There are no objects, so no AP is defined.")
    if evaluation.protocol.narrows:
        return Notice(
            "all-ignored", "No object counts under the chosen area, region or attributes, so no AP is defined."
        )
    return Notice("all-ignored", "Every object is a crowd or marked to be ignored, so no AP is defined.")


def inverted_boxes(evaluation: Evaluation) -> Notice | None:
    """Notice detections with a negative width or height."""
    if not evaluation.matches.inverted:
        return None
    detections = evaluation.aligned.detections
    width, height = extents(detections.boxes, detections.box_format)
    inverted = np.flatnonzero((width < 0) | (height < 0))
    outcome = "are dropped" if evaluation.protocol.drops == "no extent" else "are false positives"
    message = (
        f"Inverted boxes, with a negative width or height, {outcome}: {count(len(inverted), 'detection')}, "
        f"the first at {detections.place(int(inverted[0]))}. Check the order of their corners."
    )
    return Notice("inverted-boxes", message)


def filtered_scores(evaluation: Evaluation) -> Notice | None:
    """Notice detections that were filtered by confidence."""
    return filter_notice(evaluation.aligned.detections.scores)


def filter_notice(scores: Floats) -> Notice | None:
    """Notice many different confidences, from 0 to 1, of which none is low."""
    if len(scores) < _FEWEST_SCORES:
        return None
    lowest = scores.min()
    if not _LOWEST_FILTER <= lowest < scores.max() <= 1:
        return None
    message = (
        f"No detection is scored below {lowest:.3g}, so they seem filtered by confidence, which lowers mAP. "
        "Benchmarks keep detections down to about 0.001."
    )
    return Notice("filtered-scores", message)


def find_repeats(rows: Rows, chosen: Ints, more_columns: Sequence[Floats | Ints]) -> tuple[Ints, Ints]:
    """Find the chosen rows that equal an earlier one in image, box and up to three more columns, and that one."""
    boxes = rows.boxes.take(chosen, axis=0)
    columns = [rows.image.take(chosen), *more_columns, *boxes.T]
    # A weighted sum finds the few suspects faster than sorting whole rows does.
    sums = np.zeros(len(chosen))
    for column, weight in zip(columns, _COLUMN_WEIGHTS):
        sums += column * weight
    ordered = np.sort(sums)
    repeated_sums = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated_sums):
        return chosen[:0], chosen[:0]
    suspects = np.flatnonzero(np.isin(sums, repeated_sums))
    table = np.column_stack([column[suspects] for column in columns])
    _, first_of_kind, kind = np.unique(table, axis=0, return_index=True, return_inverse=True)
    originals = suspects[first_of_kind[kind.ravel()]]
    is_repeat = originals != suspects
    return chosen[suspects[is_repeat]], chosen[originals[is_repeat]]


def duplicates(evaluation: Evaluation) -> Notice | None:
    """Notice detections that come twice. Only those that share their score with a neighbour need a look."""
    tied_places = np.flatnonzero(evaluation.matches.tied_in_image)
    if not len(tied_places):
        return None
    # Rounded scores have many ties, so a few images are searched at a time.
    ties_before_image = np.searchsorted(tied_places, evaluation.matches.by_image.bounds)
    n_repeats = 0
    for first, last in parallel.split(ties_before_image, _TIES_AT_A_TIME):
        n_repeats += _count_repeats(evaluation, tied_places[ties_before_image[first] : ties_before_image[last]])
    if not n_repeats:
        return None
    message = (
        f"Exact duplicates: {count(n_repeats, 'detection')}, each a false positive. "
        "A distributed sampler's padding does this: keep one copy of each image's detections."
    )
    return Notice("duplicate-detections", message)


def _count_repeats(evaluation: Evaluation, tied_places: Ints) -> int:
    """Count the duplicates in some images, given the places by image that have the score of the one before."""
    starts_run = np.diff(tied_places, prepend=-1) > 1  # the first place of all ties with none
    places = np.concatenate([tied_places[starts_run] - 1, tied_places])
    rows = evaluation.matches.by_image.rows[places].astype(np.intp)

    # Where all classes count as one, a box that came under two classes is still no duplicate.
    detections = evaluation.aligned.detections
    as_given = evaluation.aligned.joined.detections
    labels = as_given.label[detections.input_rows(rows)] if as_given.row is None else detections.label[rows]
    repeats, _ = find_repeats(detections, rows, [labels, detections.scores[rows], detections.area_of(rows)])
    return len(repeats)


def capped_tp(evaluation: Evaluation) -> Notice | None:
    """Notice true positives that the cap cuts off, by matching a few of the capped images again without it."""
    matches = evaluation.matches
    protocol = evaluation.protocol
    cap = max(protocol.max_detections, default=np.inf)
    n_detections = np.diff(matches.by_image.bounds)
    if protocol.cap_scope == "class" or n_detections.max() <= cap:
        return None
    is_over_cap = matches.rank == OVER_CAP
    if not is_over_cap.any():
        return None
    capped_images = np.flatnonzero(matches.images_with(is_over_cap))
    step = int(n_detections[capped_images].sum()) // _UNCAPPED_DETECTIONS + 1
    images = capped_images[::step]
    most_objects = int(np.diff(matches.objects.by_image.bounds)[images].max(initial=0))
    if not most_objects:
        return None
    n_tried = np.minimum(n_detections[images], _UNCAPPED_PAIRS // most_objects)
    n_lost = _count_tp_over_cap(evaluation, images, n_tried)
    if not n_lost:
        return None

    if (n_tried < n_detections[images]).any():
        amount = f"at least {count(n_lost, 'hit')}"
    elif len(images) < len(capped_images):
        amount = f"about {n_lost * len(capped_images) // len(images):,} hits"
    else:
        amount = count(n_lost, "hit")
    message = (
        f"The cap of {cap} detections per {protocol.cap_scope} cuts off {amount} in "
        f"{count(len(capped_images), 'image')}. That is the benchmark's rule; to count them, raise --max-detections."
    )
    return Notice("cap-cuts-hits", message)


def _count_tp_over_cap(evaluation: Evaluation, images: Ints, n_tried: Ints) -> int:
    """Match so many of the best detections of some images with no cap, and count the true positives beyond it."""
    matches = evaluation.matches
    aligned = evaluation.aligned
    object_rows = np.sort(matches.objects.by_image.of(images))
    detection_rows = matches.by_image.rows[spans(matches.by_image.bounds[images], n_tried)]
    without_cap = aligned.replace(
        truth=aligned.truth.take(object_rows),
        detections=aligned.detections.take(detection_rows),
        protocol=aligned.protocol.replace(
            iou=(evaluation.operating_iou,),
            max_detections=(),
            area_ranges=aligned.protocol.area_ranges[:1],
        ),
    )
    objects = describe_objects(without_cap).ignoring(matches.objects.flagged[object_rows], n_ranges=1)
    uncapped = match(without_cap, objects)
    is_tp, _ = uncapped.ranking.outcomes(iou_index=0)
    tp_rows = detection_rows[uncapped.order[is_tp]]
    return int(np.count_nonzero(matches.rank[tp_rows] == OVER_CAP))


def swaying_ties(evaluation: Evaluation) -> Notice | None:
    """Notice tied scores, if mAP differs with each true positive first among its equals, and last."""
    bracket = curves.tie_bracket(
        evaluation.steps,
        evaluation.matches.ranking,
        tied=evaluation.matches.tied,
        iou_index=evaluation.protocol.operating_index,
        interpolation=evaluation.interpolation,
    )
    if bracket is None or bracket.best - bracket.worst < _LEAST_SWAY:
        return None
    message = (
        f"Tied scores sway the result: at IoU {evaluation.operating_iou:g}, their order alone could move mAP from "
        f"{bracket.worst:.3f} to {bracket.best:.3f}. Ties go by image, then by input order. "
        "Write scores with more digits."
    )
    return Notice("tied-scores", message)


def empty_masks(evaluation: Evaluation) -> Notice | None:
    """Notice objects whose shape is empty, as a mask without a whole polygon is."""
    truth = evaluation.aligned.truth
    for shapes in truth.shapes:
        empty = np.flatnonzero(shapes.are_empty())
        if len(empty):
            message = (
                f"No polygon of three points or more in {count(len(empty), 'object')}, the first at "
                f"{truth.place(int(empty[0]))}. Such a mask is empty, so it is always a miss."
            )
            return Notice("empty-masks", message)
    return None


def unreachable_goal(evaluation: Evaluation) -> Notice | None:
    """Notice a wanted precision, recall or budget of false positives that no score threshold with a hit gives."""
    goals = Goals.of(evaluation.options)
    if not goals.limits or evaluation.sweep().choose(goals) is not None:
        return None
    message = f"The goal is unreachable: no score threshold gives {goals.limits_in_words()}."
    if evaluation.options.fixed_score is not None:
        return Notice("unreachable-goal", message)
    if goals.max_fp_per_image is None:
        message += f" The operating point is that of the best {goals.f_score}."
    elif evaluation.sweep().choose(goals.fallback()) is not None:
        message += f" The operating point is that of the best {goals.f_score} within the budget."
    else:
        message += " No hit is within the budget, so the operating point lies above all scores."
    return Notice("unreachable-goal", message)


def goal_missed(evaluation: Evaluation) -> Notice | None:
    """Notice a goal that a stated threshold does not meet, since the goal may have been taken for a gate."""
    goals = Goals.of(evaluation.options)
    if evaluation.options.fixed_score is None or not goals.limits:
        return None
    point = evaluation.operating_point
    is_met = (
        (point["precision"] or 0) >= (goals.min_precision or 0)
        and (point["recall"] or 0) >= (goals.min_recall or 0)
        and (goals.max_fp_per_image is None or (point.get("FP_per_image") or 0) <= goals.max_fp_per_image)
    )
    if is_met:
        return None
    message = (
        f"The threshold of --score does not give {goals.limits_in_words()}, and a goal does not move it. "
        "To choose one by the goal, leave --score out. To fail a build, use --fail-under or --fail-over."
    )
    return Notice("goal-missed", message)


def threshold_in_percent(evaluation: Evaluation) -> Notice | None:
    """Notice a stated threshold that seems a percentage, where the scores are shares."""
    scores = evaluation.aligned.detections.scores
    if evaluation.options.fixed_score is None or not len(scores) or scores.max() > 1:
        return None
    by_class = evaluation.class_thresholds
    highest = evaluation.score_threshold if by_class is None else np.nanmax(by_class)
    if highest is None or highest < _LEAST_PERCENTAGE:
        return None
    message = (
        f"--score: no detection can reach {highest:g}, as the highest score is {scores.max():.4g}. "
        "For a percentage, write a share, such as 0.5 for 50%."
    )
    return Notice("threshold-in-percent", message)


# These run on every evaluation, and their notices come in this order.
CHECKS: tuple[Check, ...] = (
    nothing_counts,
    gaps.images_without_detections,
    inverted_boxes,
    filtered_scores,
    duplicates,
    capped_tp,
    swaying_ties,
    empty_masks,
    mask_sizes.sized_by_mask,
    unreachable_goal,
    goal_missed,
    threshold_in_percent,
)


def checks_for(protocol: Protocol) -> list[Check]:
    """List those of the `CHECKS` that hold where the protocol has its scores."""
    misleading: set[Check] = set()
    if protocol.no_scores:  # these are about AP
        misleading |= {swaying_ties, mask_sizes.sized_by_mask}
    if protocol.truth_score is not None:  # the original is filtered too, and may have the same duplicates
        misleading |= {filtered_scores, duplicates, mask_sizes.sized_by_mask}
    return [check for check in CHECKS if check not in misleading]
