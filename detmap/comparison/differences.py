"""Where two models differ, each at its own operating point."""

import numpy as np

from detmap._base.arrays import Bools
from detmap.analysis.review import largest
from detmap.comparison.live import LiveRun
from detmap.data.boxes import to_xyxy
from detmap.metrics import Evaluation
from detmap.metrics.schema import ChangedImage, Differences, MovedObject, MovedObjects

_MOST_LISTED = 20  # as many objects or images as someone will look through by hand


def gained_and_lost(model: Evaluation, baseline: Evaluation) -> tuple[Bools, Bools]:
    """Mark the objects that only the model finds, and those that only the baseline finds."""
    return baseline.missed & ~model.missed, model.missed & ~baseline.missed


def where(model: LiveRun, baseline: LiveRun) -> Differences:
    """List the largest objects that a model gains and loses, and the images that change most."""
    gained, lost = gained_and_lost(model, baseline)
    objects = MovedObjects(
        gained=int(gained.sum()),
        lost=int(lost.sum()),
        largest_gained=_largest_objects(model, gained),
        largest_lost=_largest_objects(model, lost),
    )
    return Differences(objects=objects, images=_changed_images(model, baseline, gained=gained, lost=lost))


def _largest_objects(model: LiveRun, chosen: Bools) -> list[MovedObject]:
    """List the largest of some objects."""
    truth = model.truth
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-truth.area_of(rows), kind="stable")[:_MOST_LISTED]]
    boxes = to_xyxy(truth.boxes[rows], truth.box_format).tolist()
    return [
        {"image": truth.images.title(truth.image[row]), "class": model.class_names[truth.label[row]], "box": box}
        for row, box in zip(rows, boxes)
    ]


def _changed_images(model: LiveRun, baseline: LiveRun, *, gained: Bools, lost: Bools) -> list[ChangedImage]:
    """List the images with the most gained objects, lost objects, and false positives more or fewer."""
    truth = model.truth
    gained_by_image = np.bincount(truth.image[gained], minlength=len(truth.images.keys))
    lost_by_image = np.bincount(truth.image[lost], minlength=len(truth.images.keys))
    fp_change = model.fp_by_image - baseline.fp_by_image
    return [
        ChangedImage(
            image=truth.images.title(image),
            gained=int(gained_by_image[image]),
            lost=int(lost_by_image[image]),
            FP_change=int(fp_change[image]),
        )
        for image in largest(gained_by_image + lost_by_image + np.abs(fp_change), _MOST_LISTED)
    ]
