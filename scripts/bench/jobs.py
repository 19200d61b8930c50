"""What is timed. A job takes a tool's name and a data folder, prepares its input, and returns the function to time.

That function returns a figure by which to tell that the tools agree, or None. A job imports its tool itself, so that
no process pays for another's.
"""

import contextlib
import importlib
import runpy
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bench import inputs

Timed = Callable[[], float | None]
CocoEval = Any  # the COCOeval of any of the libraries below

COCO_APIS = {"hotcoco": "hotcoco", "ultrafast": "ultrafast_pycocotools", "detmap.compat": "detmap.compat"}
ONE_IMAGE_CAPS = [1, 10, 20_000]  # the usual 100 would leave that data set nothing to do
BLOCK_BYTES = 1 << 18  # a block of this size stays in the cache
DETECTION_FILES = ("dt.json", "results.jsonl", "save-txt", "by-class")
HOTCOCO_READERS = {
    "voc": "from_voc",
    "yolo": "from_yolo",
    "cvat.xml": "from_cvat",
    "dota": "from_dota",
    "open-images.csv": "from_oid",
}
HOTCOCO_VIEWS = {"errors": "tide_errors", "confusion": "confusion_matrix"}


def files(tool: str, folder: Path, iou_type: str = "bbox", threads: int | None = None) -> Timed:
    """Score two COCO files."""
    truth = inputs.truth_path(folder)
    detections = inputs.detections_path(folder)
    caps = ONE_IMAGE_CAPS if folder.name == "one-image" else None
    if tool == "detmap":
        from detmap import evaluate

        options = {"iou_type": iou_type, "max_detections": caps, "threads": threads}
        return lambda: evaluate(truth, detections, quiet=True, **options).metrics["mAP"]

    library = importlib.import_module(COCO_APIS[tool])
    peer_options = {"lvis_style": True} if folder.name == "lvis" else {}

    def timed() -> float:
        """Take the steps of the COCO API."""
        api = library.COCO(truth)
        run = library.COCOeval(api, api.loadRes(detections), iou_type, **peer_options)
        if caps is None:
            return _score(run)
        run.params.maxDets = caps
        _score(run)  # its summary looks for a cap of 100
        return np.asarray(run.eval["precision"])[..., 0, -1].mean()

    return timed


def command(tool: str, folder: Path, flags: tuple[str, ...] = ()) -> Timed:
    """Run the whole command. A peer's counterpart is its script."""
    if tool != "detmap":
        return files(tool, folder)

    def timed() -> float | None:
        """Return the megabytes that the command writes, if any."""
        sys.argv = ["detmap", "evaluate", inputs.truth_path(folder), inputs.detections_path(folder), *flags]
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            try:
                runpy.run_module("detmap", run_name="__main__")
            except SystemExit as end:  # the command always ends so
                if end.code:
                    raise
            n_bytes = sum(path.stat().st_size for path in Path().iterdir())
        return n_bytes / 1e6 if n_bytes else None

    return timed


def floor(tool: str, folder: Path) -> Timed:
    """Do what no reader in one process can avoid: ``read`` the bytes, or ``decode`` the fields that are needed."""
    import msgspec

    paths = [inputs.truth_path(folder), inputs.detections_path(folder)]
    fields = [("image_id", int), ("category_id", int), ("bbox", tuple[float, float, float, float])]
    detection_type = msgspec.defstruct("Detection", [*fields, ("score", float)], gc=False)
    annotation_type = msgspec.defstruct("Annotation", [*fields, ("area", float), ("iscrowd", int)], gc=False)
    truth_type = msgspec.defstruct("Truth", [("annotations", list[annotation_type])])
    block_type = list[detection_type]
    truth = Path(paths[0]).read_bytes()
    blocks = _in_blocks(Path(paths[1]).read_bytes())

    def read_bytes() -> None:
        """Read both files, and keep nothing."""
        for path in paths:
            with open(path, "rb") as file:
                while file.read(BLOCK_BYTES):
                    pass

    def decode() -> None:
        """Decode both files, and keep nothing."""
        msgspec.json.decode(truth, type=truth_type)
        for block in blocks:
            msgspec.json.decode(block, type=block_type)

    return read_bytes if tool == "read" else decode


def arrays(tool: str, folder: Path) -> Timed:
    """Score detections in NumPy arrays against a ground truth that is loaded already."""
    table = inputs.detection_table(folder)
    if tool != "detmap":
        return _from_memory(tool, folder, table)
    import detmap

    truth = detmap.read_ground_truth(inputs.truth_path(folder))
    columns = inputs.columns_of(table)
    return lambda: detmap.evaluate(truth, detmap.Detections(**columns, box_format="xywh"), quiet=True).metrics["mAP"]


def dicts(tool: str, folder: Path) -> Timed:
    """Score a list of COCO results through the COCO API."""
    return _from_memory(tool, folder, inputs.detection_records(folder))


def hook(tool: str, folder: Path, batch_size: int, tensors: bool = False) -> Timed:
    """Feed the images batch by batch, as a validation loop does, and score them at the end."""
    truth = inputs.truth_records(folder)
    n_images = len(truth["images"])
    tables = np.split(inputs.detection_table(folder), n_images)
    batches = inputs.batches(n_images, batch_size)
    if tool == "hotcoco":
        return _hotcoco_hook(truth, tables, batches)

    predictions = [inputs.prediction_of(table) for table in tables]
    targets = [inputs.target_of(annotations) for annotations in inputs.annotations_by_image(truth)]
    if tensors:
        predictions = list(map(inputs.as_tensors, predictions))
        targets = list(map(inputs.as_tensors, targets))
    if tool == "detmap":
        from detmap import Evaluator

        evaluator = Evaluator(box_format="xywh", quiet=True)
    else:
        from torchmetrics.detection import MeanAveragePrecision

        evaluator = MeanAveragePrecision("xywh", backend="faster_coco_eval")

    def timed() -> float:
        """Run the loop."""
        for batch in batches:
            evaluator.update(predictions[batch], targets[batch])
        result = evaluator.compute()
        return result.metrics["mAP"] if tool == "detmap" else result["map"]

    return timed


def compare(tool: str, folder: Path) -> Timed:
    """Compare a model with a copy whose boxes are moved a little, with 1,000 resamples."""
    table = inputs.detection_table(folder)
    deviations = [0, 1, 1, 0, 0, 0, 0]  # a pixel in x and in y
    tables = {"a": table, "b": table + np.random.default_rng(1).normal(0, deviations, table.shape)}
    if tool == "detmap":
        import detmap

        truth = detmap.read_ground_truth(inputs.truth_path(folder))
        models = {name: detmap.Detections(**inputs.columns_of(own), box_format="xywh") for name, own in tables.items()}
        return lambda: detmap.compare(truth, models, quiet=True).models[-1]["change"]["mAP"]["value"]
    import hotcoco

    api = hotcoco.COCO(inputs.truth_path(folder))

    def timed() -> float:
        """Match both models, and compare them."""
        runs = [hotcoco.COCOeval(api, api.loadRes(own), "bbox") for own in tables.values()]
        for run in runs:
            run.evaluate()
        return hotcoco.compare(*runs, n_bootstrap=1000)["deltas"]["AP"]

    return timed


def explain(tool: str, folder: Path, view: str) -> Timed:
    """Make one view, ``errors`` or ``confusion``, of an evaluation that is done already."""
    truth = inputs.truth_path(folder)
    detections = inputs.detections_path(folder)
    if tool == "detmap":
        import detmap.analysis  # like the peer's, its imports are not part of the job

        make_view = getattr(detmap.evaluate(truth, detections, quiet=True), view)
    else:
        import hotcoco

        api = hotcoco.COCO(truth)
        run = hotcoco.COCOeval(api, api.loadRes(detections), "bbox")
        _score(run)
        make_view = getattr(run, HOTCOCO_VIEWS[view])

    def timed() -> None:
        """Drop the view: those of two tools have no figure in common."""
        make_view()

    return timed


def read(tool: str, folder: Path, name: str) -> Timed:
    """Read the file or folder of one format, and count its boxes."""
    path = str(folder / name)
    pictures = str(folder / "pictures")
    if tool == "detmap":
        import detmap
        from detmap.formats.registry import FORMATS

        for known_format in FORMATS:  # like the peer's, its imports are not part of the job
            known_format.load()
        if name == "yolo":  # the peer measures each image, so detmap must too
            return lambda: detmap.inspect(path, images=pictures)["counts"]["objects"]
        reader = detmap.read_detections if name in DETECTION_FILES else detmap.read_ground_truth
        return lambda: len(reader(path))
    import hotcoco

    reader = getattr(hotcoco.COCO, HOTCOCO_READERS[name]) if name in HOTCOCO_READERS else hotcoco.COCO
    arguments = [path, pictures] if name == "yolo" else [path]
    return lambda: len(reader(*arguments).get_ann_ids())


def _summarize(run: CocoEval) -> float:
    """Return the mAP of a ``COCOeval`` that has matched its images."""
    run.accumulate()
    run.summarize()
    return run.stats[0]


def _score(run: CocoEval) -> float:
    """Take a ``COCOeval`` through all its steps, and return its mAP."""
    run.evaluate()
    return _summarize(run)


def _from_memory(tool: str, folder: Path, detections: object) -> Timed:
    """Score anything that ``loadRes`` takes against a ground truth that is loaded already."""
    library = importlib.import_module(COCO_APIS[tool])
    api = library.COCO(inputs.truth_path(folder))
    return lambda: _score(library.COCOeval(api, api.loadRes(detections), "bbox"))


def _hotcoco_hook(truth: inputs.JsonObject, tables: list[np.ndarray], batches: list[slice]) -> Timed:
    """Feed hotcoco each batch in the form that is cheapest for it."""
    import hotcoco

    by_image = inputs.annotations_by_image(truth)
    feed = []
    for batch in batches:
        annotations = [annotation for own in by_image[batch] for annotation in own]
        feed.append((truth["images"][batch], annotations, np.vstack(tables[batch])))

    def timed() -> float:
        """Run the loop."""
        evaluator = hotcoco.StreamingEval(truth["categories"])
        for images, annotations, table in feed:
            evaluator.update(images, annotations, table)
        return _summarize(evaluator.finalize())

    return timed


def _in_blocks(json_list: bytes) -> list[bytes]:
    """Cut a JSON list of flat records into lists of about `BLOCK_BYTES`."""
    records = json_list[1:-1]
    blocks = []
    start = 0
    while start < len(records):
        last_brace = records.find(b"}, {", start + BLOCK_BYTES)
        end = len(records) if last_brace < 0 else last_brace + 1
        blocks.append(b"[" + records[start:end] + b"]")
        start = end + len(b", ")
    return blocks
