"""Write YOLO: a text file for each image under ``labels``, beside the names of the classes."""

from collections.abc import Iterator

import numpy as np
import yaml

from detmap._base.arrays import Floats
from detmap._base.output import write_folder
from detmap.data import Classes, DetectionRows, Rows
from detmap.data.boxes import around, base, is_normalized, to_xywh
from detmap.data.geometry import Keypoints, Masks, RotatedBoxes
from detmap.data.shapes import flatten_rows
from detmap.errors import Notice, first_few
from detmap.writers.file_names import image_stems
from detmap.writers.lines import File, as_words, rows_of_each, text_file
from detmap.writers.pixels import required_sizes
from detmap.writers.polygons import joined_parts_notices, single_polygons


def write(rows: Rows, path: str) -> list[Notice]:
    """Write either side. Detections have their score last, as from Ultralytics' ``save_conf``."""
    class_ids = _class_ids(rows.classes)
    columns = [as_words(class_ids[rows.label, None]), _shapes_as_words(rows)]
    if isinstance(rows, DetectionRows):
        columns.append(as_words(rows.scores[:, None]))
    write_folder(_files(rows, list(map(" ".join, zip(*columns)))), path)
    return joined_parts_notices(rows) + _renumbering_notices(rows, class_ids)


def _renumbering_notices(rows: Rows, class_ids: Floats) -> list[Notice]:
    """Say so if the classes had other ids than those that are written."""
    if not rows.classes.numbered or class_ids.tolist() == rows.classes.keys:
        return []
    message = (
        f"{rows.source.name}: yolo cannot hold its class ids ({first_few(rows.classes.keys)}), so they count from 0, "
        "in the order of the names in data.yaml."
    )
    return [Notice("not-converted", message)]


def _class_ids(classes: Classes) -> Floats:
    """Give each class its position among the names. Bare ids stay, since nothing else tells which class is which."""
    if classes.named:
        return np.arange(len(classes.keys), dtype=np.float64)
    return np.array(classes.keys, np.float64)


def _shapes_as_words(rows: Rows) -> list[str]:
    """Write what follows the class in each line: a polygon, four corners, or a box and any keypoints."""
    masks = rows.shapes_of(Masks)
    if masks is not None:
        polygons = single_polygons(rows)
        sizes = _divisors(rows, "polygons", are_normalized=masks.normalized)
        return [as_words((polygon / size).reshape(1, -1))[0] for polygon, size in zip(polygons, sizes)]

    sizes = _divisors(rows, "boxes", are_normalized=is_normalized(rows.box_format))
    rotated = rows.shapes_of(RotatedBoxes)
    if rotated is not None:
        return as_words(flatten_rows(rotated.corners / sizes[:, None]))
    numbers = _centres_and_sizes(rows) / np.tile(sizes, 2)
    keypoints = rows.shapes_of(Keypoints)
    if keypoints is not None:
        points = keypoints.points.copy()
        points[:, :, :2] /= sizes[:, None]
        numbers = np.hstack([numbers, flatten_rows(points)])
    return as_words(numbers)


def _divisors(rows: Rows, noun: str, *, are_normalized: bool) -> Floats:
    """Return (N, 2) what each row's x and y are divided by, to be shares of the image's size."""
    if are_normalized:
        return np.ones((len(rows), 2))
    return required_sizes(rows, f"its {noun} are in pixels and yolo's are normalized")


def _centres_and_sizes(rows: Rows) -> Floats:
    """Compute (N, 4) each box in YOLO's layout. A skeleton that came without one gets the box around it."""
    boxes = rows.boxes
    if base(rows.box_format) != "cxcywh":
        boxes = _centred(to_xywh(boxes, rows.box_format))
    keypoints = rows.shapes_of(Keypoints)
    is_boxless = np.isnan(boxes[:, :1])
    if keypoints is None or not is_boxless.any():
        return boxes

    # A keypoint that is not labelled lies at 0, 0. The first labelled one stands in for it.
    first_labelled = keypoints.points[np.arange(len(rows)), keypoints.labelled.argmax(axis=1)]
    points = np.where(keypoints.labelled[:, :, None], keypoints.points, first_labelled[:, None])
    if isinstance(rows, DetectionRows):  # a model places every keypoint, whatever its confidence
        points = keypoints.points
    return np.where(is_boxless, _centred(to_xywh(around(points), "xyxy")), boxes)


def _centred(xywh: Floats) -> Floats:
    """Put the centre of each box in the place of its top left corner."""
    top_left, size = np.hsplit(xywh, 2)
    return np.hstack([top_left + size / 2, size])


def _files(rows: Rows, lines: list[str]) -> Iterator[File]:
    """Make each image's file from the lines of all rows, and a ``data.yaml`` if there is anything to declare."""
    stems = image_stems(rows)
    for stem, chosen in zip(stems, rows_of_each(rows.image, len(stems))):
        yield text_file(f"labels/{stem}.txt", [lines[row] for row in chosen.tolist()])
    declared = _declarations(rows)
    if declared:
        data_set = {"train": "images", "val": "images", **declared}
        yield "data.yaml", yaml.safe_dump(data_set, allow_unicode=True, sort_keys=False).encode()


def _declarations(rows: Rows) -> dict[str, object]:
    """Collect what the lines cannot tell: the names of the classes, and the skeleton."""
    declared: dict[str, object] = {}
    if rows.classes.named:
        declared["names"] = dict(enumerate(rows.classes.titles()))
    keypoints = rows.shapes_of(Keypoints)
    if keypoints is None or not keypoints.n_points:
        return declared
    if not rows.classes.named:
        declared["nc"] = int(_class_ids(rows.classes).max(initial=0)) + 1
    declared["kpt_shape"] = list(keypoints.points.shape[1:])
    if rows.source.sigmas:
        declared["kpt_oks_sigmas"] = list(rows.source.sigmas)
    return declared
