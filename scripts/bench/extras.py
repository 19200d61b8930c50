"""The files that some rows need beside a data set's ``gt.json`` and ``dt.json``. Each is made from those two."""

import gzip
import io
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

import detmap
from bench import held, inputs, json_formats, text_formats
from bench.source import Source, write_text
from bench.synthetic import HEIGHT, WIDTH

Writer = Callable[[Path, Source], None]

MODELS = [f"model-{number}.json" for number in range(10)]
WEATHERS = ("sun", "rain", "fog", "snow", "night")
OCCLUDED_EVERY = 4  # objects
WEAK_ERROR = 0.3  # the deviation of a weak model's boxes, as a share of their size


def _table_of(source: Source) -> np.ndarray:
    """Put the detections into the array that `inputs.detection_table` loads."""
    return np.array([[row["image_id"], *row["bbox"], row["score"], row["category_id"]] for row in source.results])


def _detection_table(path: Path, source: Source) -> None:
    """Write the detections as one array."""
    np.save(path, _table_of(source))


def _pictures(folder: Path, source: Source) -> None:
    """Write a black picture for each image, from which a reader can take its size."""
    jpeg = io.BytesIO()
    Image.new("L", (WIDTH, HEIGHT)).save(jpeg, "JPEG", optimize=True)
    folder.mkdir(exist_ok=True)
    for image in source.truth["images"]:
        (folder / image["file_name"]).write_bytes(jpeg.getvalue())


def _described(path: Path, source: Source) -> None:
    """Write the ground truth with a field for each image and an attribute for each object."""
    images = [image | {"weather": WEATHERS[image["id"] % len(WEATHERS)]} for image in source.truth["images"]]
    annotations = [
        record | {"attributes": {"occluded": record["id"] % OCCLUDED_EVERY == 0}}
        for record in source.truth["annotations"]
    ]
    write_text(path, json.dumps(source.truth | {"images": images, "annotations": annotations}))


def _moved(path: Path, source: Source, *, seed: int) -> None:
    """Write a model that is about as good as the first."""
    write_text(path, json.dumps(held.as_results(inputs.moved(_table_of(source), seed=seed).round(5))))


def _weak(path: Path, source: Source) -> None:
    """Write a model that is so poor that the check of the join tries its corrections, and none helps."""
    table = _table_of(source)
    table[:, 1:3] += np.random.default_rng(1).normal(0, WEAK_ERROR * table[:, 3:5])
    write_text(path, json.dumps(held.as_results(table)))


def _swapped(path: Path, source: Source) -> None:
    """Write the detections with their two most frequent classes swapped."""
    swaps = {1: 2, 2: 1}
    results = [row | {"category_id": swaps.get(row["category_id"], row["category_id"])} for row in source.results]
    write_text(path, json.dumps(results))


def _unscored(path: Path, source: Source) -> None:
    """Write the detections without their scores."""
    results = [{key: value for key, value in row.items() if key != "score"} for row in source.results]
    write_text(path, json.dumps(results))


def _converted(path: Path, source: Source) -> None:
    """Write the JSON file of the same stem as a table."""
    detmap.convert(path.with_suffix(".json"), path, quiet=True)


def _gzipped(path: Path, source: Source) -> None:
    """Compress the file of the same name, as the gzip program does by default."""
    path.write_bytes(gzip.compress(path.with_suffix("").read_bytes(), compresslevel=6))


def _zipped(path: Path, source: Source) -> None:
    """Pack the folder of the same stem."""
    with tempfile.TemporaryDirectory() as scratch:
        WRITERS[path.stem](Path(scratch, path.stem), source)
        shutil.make_archive(str(path.with_suffix("")), "zip", scratch)


WRITERS: dict[str, Writer] = {
    inputs.TABLE_FILE: _detection_table,
    "pictures": _pictures,
    "described.json": _described,
    "weak.json": _weak,
    "swapped.json": _swapped,
    "unscored.json": _unscored,
    **{name: partial(_moved, seed=seed) for seed, name in enumerate(MODELS)},
    **dict.fromkeys(["gt.parquet", "dt.parquet", "gt.csv", "dt.csv"], _converted),
    **dict.fromkeys(["gt.json.gz", "dt.json.gz"], _gzipped),
    **dict.fromkeys(["voc.zip", "text.zip"], _zipped),
    "text": partial(text_formats.label_files, line=text_formats.TEXT_LINE),
    "kitti": partial(text_formats.label_files, line=text_formats.KITTI_LINE),
    "dota": partial(text_formats.label_files, line=text_formats.DOTA_LINE),
    "visdrone": partial(text_formats.label_files, line=text_formats.VISDRONE_LINE),
    "yolo": text_formats.yolo,
    "save-txt": text_formats.save_txt,
    "by-class": text_formats.by_class,
    "voc": text_formats.voc,
    "cvat.xml": text_formats.cvat,
    "table.csv": text_formats.table,
    "open-images.csv": text_formats.open_images,
    "labelme": json_formats.labelme,
    "label-studio.json": json_formats.label_studio,
    "via.json": json_formats.via,
    "create-ml.json": json_formats.create_ml,
    "bdd100k.json": json_formats.bdd100k,
    "crowdhuman.odgt": json_formats.crowdhuman,
    "sagemaker.manifest": json_formats.sagemaker,
    "metadata.jsonl": json_formats.huggingface,
    "results.jsonl": json_formats.result_lines,
    "darknet.json": json_formats.darknet,
    "megadetector.json": json_formats.megadetector,
    "supervision.json": json_formats.supervision,
    "ultralytics-json": json_formats.ultralytics,
}
