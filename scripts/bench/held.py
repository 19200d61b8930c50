"""A table of detections, as each kind of value that a program may hold. A table is what `detection_table` gives."""

from collections.abc import Callable

import numpy as np

from bench import inputs
from bench.synthetic import JsonObject


def as_results(table: np.ndarray) -> list[JsonObject]:
    """Make COCO's list of results."""
    columns = inputs.columns_of(table)
    rows = zip(*(columns[name].tolist() for name in ("image_ids", "labels", "boxes", "scores")))
    return [{"image_id": image, "category_id": label, "bbox": box, "score": score} for image, label, box, score in rows]


def _as_columns(table: np.ndarray) -> inputs.Columns:
    """Make the columns of a data frame."""
    numbers = dict(zip(("xmin", "ymin", "width", "height", "score"), table[:, 1:6].T.copy()))
    return {"image_id": table[:, 0].astype(int), "category_id": table[:, 6].astype(int), **numbers}


def _as_pandas(table: np.ndarray) -> object:
    """Make a frame of pandas."""
    import pandas

    return pandas.DataFrame(_as_columns(table))


def _as_polars(table: np.ndarray) -> object:
    """Make a frame of polars."""
    import polars

    return polars.DataFrame(_as_columns(table))


def _as_arrow(table: np.ndarray) -> object:
    """Make an Arrow table."""
    import pyarrow

    return pyarrow.table(_as_columns(table))


def _as_arrays(table: np.ndarray) -> dict[int, np.ndarray]:
    """Make an (N, 6) array of corners, score and class for each image, by its id."""
    rows = table[:, 1:].copy()
    rows[:, 2:4] += rows[:, :2]
    image_ids, starts = np.unique(table[:, 0].astype(int), return_index=True)
    return dict(zip(image_ids.tolist(), np.split(rows, starts[1:])))


def _as_image_dicts(table: np.ndarray) -> list[JsonObject]:
    """Make a dict of arrays for each image."""
    return [
        {"image_id": image_id, "boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5].astype(int)}
        for image_id, rows in _as_arrays(table).items()
    ]


def _as_supervision(table: np.ndarray) -> object:
    """Make supervision's ``Detections`` for each image, by its id."""
    from supervision import Detections

    return {
        image["image_id"]: Detections(xyxy=image["boxes"], confidence=image["scores"], class_id=image["labels"])
        for image in _as_image_dicts(table)
    }


def _as_data_set(table: np.ndarray) -> object:
    """Make a Hugging Face data set, with a row for each image."""
    from datasets import Dataset

    images = _as_image_dicts(table)
    objects = []
    for image in images:
        corners = image["boxes"]
        xywh = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]])
        objects.append({"bbox": xywh.tolist(), "category_id": image["labels"], "score": image["scores"]})
    return Dataset.from_dict({"image_id": [image["image_id"] for image in images], "objects": objects})


KINDS: dict[str, Callable[[np.ndarray], object]] = {
    "dicts by image": _as_image_dicts,
    "(N, 6) arrays": _as_arrays,
    "supervision": _as_supervision,
    "pandas": _as_pandas,
    "polars": _as_polars,
    "Arrow": _as_arrow,
    "Hugging Face": _as_data_set,
}
