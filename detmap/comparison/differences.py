"""Where two models differ, each at its own operating point."""

import numpy as np

from detmap._base.arrays import Bools
from detmap.analysis.review import counts_by_image, largest
from detmap.data.boxes import to_xyxy
from detmap.metrics import Evaluation
from detmap.metrics.schema import ChangedImage, Differences, MovedObject, MovedObjects

_MOST_LISTED = 20  # as many objects or images as someone will look through by hand


def gained_and_lost(model: Evaluation, baseline: Evaluation) -> tuple[Bools, Bools]:
    """Mark the objects that only the model finds, and those that only the baseline finds."""
    missed_now = model.false_negatives(model.reaches_score)
    missed_before = baseline.false_negatives(baseline.reaches_score)
    return missed_before & ~missed_now, missed_now & ~missed_before


def where(model: Evaluation, baseline: Evaluation) -> Differences:
    """List the largest objects that a model gains and loses, and the images that change most."""
    gained, lost = gained_and_lost(model, baseline)
    objects = MovedObjects(
        gained=int(gained.sum()),
        lost=int(lost.sum()),
        largest_gained=_largest_objects(model, gained),
        largest_lost=_largest_objects(model, lost),
    )
    return Differences(objects=objects, images=_changed_images(model, baseline, gained=gained, lost=lost))


def _largest_objects(model: Evaluation, chosen: Bools) -> list[MovedObject]:
    """List the largest of some objects."""
    truth = model.aligned.truth
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-truth.area_of(rows), kind="stable")[:_MOST_LISTED]]
    boxes = to_xyxy(truth.boxes[rows], truth.box_format).tolist()
    return [
        {"image": truth.images.title(truth.image[row]), "class": model.class_names[truth.label[row]], "box": box}
        for row, box in zip(rows, boxes)
    ]


def _changed_images(model: Evaluation, baseline: Evaluation, *, gained: Bools, lost: Bools) -> list[ChangedImage]:
    """List the images with the most gained objects, lost objects, and false positives more or fewer."""
    truth = model.aligned.truth
    gained_by_image = np.bincount(truth.image[gained], minlength=len(truth.images.keys))
    lost_by_image = np.bincount(truth.image[lost], minlength=len(truth.images.keys))
    fp_change = counts_by_image(model).fp - counts_by_image(baseline).fp
    return [
        ChangedImage(
            image=truth.images.title(image),
            gained=int(gained_by_image[image]),
            lost=int(lost_by_image[image]),
            FP_change=int(fp_change[image]),
        )
        for image in largest(gained_by_image + lost_by_image + np.abs(fp_change), _MOST_LISTED)
    ]
