"""Jobs that score what a program holds: all at once, or batch by batch."""

from pathlib import Path

import numpy as np

from bench import held, inputs
from bench.jobs import Timed, coco_api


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
    return _from_memory(tool, folder, held.as_results(inputs.detection_table(folder)))


def values(tool: str, folder: Path, kind: str) -> Timed:
    """Score detections of one of the kinds in `held` against a ground truth that is loaded already."""
    from detmap import evaluate, read_ground_truth

    truth = read_ground_truth(inputs.truth_path(folder))
    detections = held.KINDS[kind](inputs.detection_table(folder))
    return lambda: evaluate(truth, detections, quiet=True).metrics["mAP"]


def coco_values(tool: str, folder: Path) -> Timed:
    """Score a COCO dict and a list of results."""
    truth = inputs.truth_records(folder)
    detections = held.as_results(inputs.detection_table(folder))
    if tool == "detmap":
        from detmap import evaluate

        return lambda: evaluate(truth, detections, quiet=True).metrics["mAP"]
    library = coco_api.library_of(tool)

    def timed() -> float:
        """Take the steps of the COCO API."""
        api = library.COCO(truth)
        return coco_api.score(library.COCOeval(api, api.loadRes(detections), "bbox"))

    return timed


def to_table(tool: str, folder: Path) -> Timed:
    """Turn detections that are loaded already into an Arrow table."""
    import pyarrow  # noqa: F401  whoever asks for a table has imported it

    from detmap import read_detections

    detections = read_detections(inputs.detections_path(folder))
    return lambda: len(detections.to_table())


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
    elif tool == "detmap.torchmetrics":
        from detmap.integrations.torchmetrics import MeanAveragePrecision

        evaluator = MeanAveragePrecision("xywh")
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


def _from_memory(tool: str, folder: Path, detections: object) -> Timed:
    """Score anything that ``loadRes`` takes against a ground truth that is loaded already."""
    library = coco_api.library_of(tool)
    api = library.COCO(inputs.truth_path(folder))
    return lambda: coco_api.score(library.COCOeval(api, api.loadRes(detections), "bbox"))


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
        return coco_api.summarize(evaluator.finalize())

    return timed
