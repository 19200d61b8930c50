"""What ``extended_summary`` adds: pycocotools' arrays of curves, and the overlaps within each image and class."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np
import torch

from detmap._base.arrays import Floats, Ints
from detmap.compat import Params, accumulation
from detmap.data import Rows
from detmap.data.ids import Id
from detmap.engine.matching import Matches
from detmap.engine.pairs import find_pairs
from detmap.integrations.torchmetrics.arguments import Arguments
from detmap.integrations.torchmetrics.figures import iou_indices, labels_by_class
from detmap.metrics import Evaluation

Cell = tuple[int, int]  # an image and a class
Overlaps = dict[Cell, torch.Tensor | list[float]]

_ANY_OVERLAP = 1e-12  # a floor that keeps every pair of shapes that meet


def curve_arrays(evaluation: Evaluation, arguments: Arguments) -> dict[str, torch.Tensor]:
    """Return ``precision`` and ``scores`` as (T, R, K, A, caps), and ``recall`` as (T, K, A, caps)."""
    params = Params(iouType="bbox")
    params.recThrs = np.array(arguments.rec_thresholds)
    params.maxDets = list(arguments.max_detection_thresholds)
    params.catIds = list(evaluation.aligned.truth.classes.keys)
    arrays = accumulation.eval_arrays(accumulation.rank_matches(evaluation.matches), params, params.maxDets)
    thresholds = iou_indices(evaluation, arguments)
    labels = list(labels_by_class(evaluation).values())
    return {key: torch.from_numpy(array[thresholds].take(labels, axis=-3)) for key, array in arrays.items()}


def overlaps(evaluation: Evaluation, image_ids: Sequence[Id]) -> Overlaps:
    """Return (detections, objects) IoU by the image's place in `image_ids` and the class; [] if a side is empty."""
    tables = _overlap_tables(evaluation.matches)
    images = {key: image for image, key in enumerate(evaluation.aligned.truth.images.keys)}
    by_cell: Overlaps = {}
    for (place, image_id), (key, label) in product(enumerate(image_ids), labels_by_class(evaluation).items()):
        table = tables.get((images[image_id], label))
        by_cell[place, key] = [] if table is None else torch.tensor(table, dtype=torch.float32)
    return by_cell


def _overlap_tables(matches: Matches) -> dict[Cell, Floats]:
    """Fill a table for each image and label that both sides have, with the detections by falling score."""
    aligned = matches.aligned
    rows = matches.order[np.argsort(aligned.detections.image[matches.order], kind="stable")]
    pairs = find_pairs(aligned, matches.objects, rows, _ANY_OVERLAP)
    overlap_of = dict(zip(zip(pairs.detection.tolist(), pairs.object.tolist()), pairs.overlap.tolist()))
    detections = _rows_by_cell(aligned.detections, rows)
    as_they_came = np.argsort(aligned.truth.input_rows(np.arange(len(aligned.truth))))
    objects = _rows_by_cell(aligned.truth, as_they_came)
    tables = {}
    for cell in detections.keys() & objects.keys():
        values = [overlap_of.get(pair, 0.0) for pair in product(detections[cell], objects[cell])]
        tables[cell] = np.reshape(values, (len(detections[cell]), len(objects[cell])))
    return tables


def _rows_by_cell(side: Rows, rows: Ints) -> dict[Cell, list[int]]:
    """Group some rows of a side by image and label, in their order."""
    by_cell = defaultdict(list)
    for row, image, label in zip(rows.tolist(), side.image[rows].tolist(), side.label[rows].tolist()):
        by_cell[image, label].append(row)
    return by_cell
