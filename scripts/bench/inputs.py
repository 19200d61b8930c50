"""A data set's files as each tool takes them. All of this runs before the clock starts."""

import json
from pathlib import Path
from typing import Any

import numpy as np

JsonObject = dict[str, Any]
Columns = dict[str, np.ndarray]

TABLE_FILE = "dt.npy"  # it loads much faster than the JSON of the same detections
_TARGET_KEYS = {"boxes": "bbox", "labels": "category_id", "area": "area", "iscrowd": "iscrowd"}


def truth_path(folder: Path) -> str:
    """Return the path of the COCO ground truth."""
    return str(folder / "gt.json")


def detections_path(folder: Path) -> str:
    """Return the path of the COCO results."""
    return str(folder / "dt.json")


def truth_records(folder: Path) -> JsonObject:
    """Read the ground truth as plain values."""
    return json.loads(Path(truth_path(folder)).read_text())


def detection_table(folder: Path) -> np.ndarray:
    """Load the detections as ``loadRes`` takes an array: (N, 7) image, x, y, width, height, score and class."""
    return np.load(folder / TABLE_FILE)


def moved(table: np.ndarray, *, seed: int) -> np.ndarray:
    """Make another model of a `detection_table`, by moving its boxes about a pixel."""
    deviations = [0, 1, 1, 0, 0, 0, 0]
    return table + np.random.default_rng(seed).normal(0, deviations, table.shape)


def prediction_of(table: np.ndarray) -> Columns:
    """Take the labels, xywh boxes and scores from a `detection_table`."""
    return {"labels": table[:, 6].astype(int), "boxes": table[:, 1:5].copy(), "scores": table[:, 5].copy()}


def columns_of(table: np.ndarray) -> Columns:
    """Split a `detection_table` into the columns of ``detmap.Detections``."""
    return {"image_ids": table[:, 0].astype(int), **prediction_of(table)}


def annotations_by_image(truth: JsonObject) -> list[list[JsonObject]]:
    """Group the annotations by image, without their polygons."""
    groups: list[list[JsonObject]] = [[] for _ in truth["images"]]
    for annotation in truth["annotations"]:
        box_only = {key: value for key, value in annotation.items() if key != "segmentation"}
        groups[annotation["image_id"] - 1].append(box_only)
    return groups


def target_of(annotations: list[JsonObject]) -> Columns:
    """Turn one image's annotations into a training loop's target."""
    return {key: np.array([row[field] for row in annotations]) for key, field in _TARGET_KEYS.items()}


def as_tensors(columns: Columns) -> dict[str, object]:
    """Turn a prediction or a target into torch tensors."""
    import torch

    dtypes = {"labels": torch.long, "iscrowd": torch.long}
    return {key: torch.tensor(column, dtype=dtypes.get(key)) for key, column in columns.items()}


def batches(n_images: int, batch_size: int) -> list[slice]:
    """Cut the images into batches."""
    return [slice(start, start + batch_size) for start in range(0, n_images, batch_size)]
