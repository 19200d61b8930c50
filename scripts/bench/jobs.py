"""What is timed. A job is called with a data folder, prepares its input, and returns the function to time."""

import contextlib
import importlib
import io
import json
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np

COCO_APIS = {"hotcoco": "hotcoco", "ultrafast": "ultrafast_pycocotools", "detmap.compat": "detmap.compat"}
LARGE_CAP = [1, 10, 20_000]


def _paths(folder: Path) -> tuple[str, str]:
    return str(folder / "gt.json"), str(folder / "dt.json")


def _finish(run) -> float:
    run.evaluate()
    run.accumulate()
    run.summarize()
    return run.stats[0]


def _rows(folder: Path) -> np.ndarray:
    found = json.loads((folder / "dt.json").read_text())
    return np.array([[row["image_id"], *row["bbox"], row["score"], row["category_id"]] for row in found])


def _columns(rows: np.ndarray) -> tuple:
    return rows[:, 0].astype(int), rows[:, 6].astype(int), rows[:, 1:5].copy(), rows[:, 5].copy(), "xywh"


def files(tool: str, folder: Path, iou_type: str = "bbox", threads: int | None = None):
    truth, found = _paths(folder)
    caps = LARGE_CAP if folder.name == "one-image" else None
    if tool == "detmap":
        from detmap import evaluate

        return lambda: evaluate(
            truth, found, iou_type=iou_type, max_detections=caps, threads=threads, quiet=True
        ).metrics["mAP"]
    library = importlib.import_module(COCO_APIS[tool])

    def job():
        api = library.COCO(truth)
        run = library.COCOeval(
            api, api.loadRes(found), iou_type, **({"lvis_style": True} if folder.name == "lvis" else {})
        )
        if not caps:
            return _finish(run)
        run.params.maxDets = caps
        _finish(run)
        return np.asarray(run.eval["precision"])[..., 0, -1].mean()

    return job


def command(tool: str, folder: Path, *options: str):
    """The whole command. A peer's counterpart is its script."""
    if tool != "detmap":
        return files(tool, folder)

    def job():
        sys.argv = ["detmap", "evaluate", *_paths(folder), *options]
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            runpy.run_module("detmap", run_name="__main__")
            return sum(path.stat().st_size for path in Path().iterdir()) / 1e6 or None

    return job


def floor(tool: str, folder: Path):
    """What no reader in one process can avoid: reading the bytes, or also decoding the fields that are needed."""
    import msgspec

    fields = [("image_id", int), ("category_id", int), ("bbox", tuple[float, float, float, float])]
    detection = msgspec.defstruct("Detection", [*fields, ("score", float)], gc=False)
    annotation = msgspec.defstruct("Annotation", [*fields, ("area", float), ("iscrowd", int)], gc=False)
    shapes = msgspec.defstruct("Truth", [("annotations", list[annotation])]), list[detection]
    truth, found = (Path(path).read_bytes() for path in _paths(folder))
    cuts = [1] + [cut + 3 for at in range(0, len(found), 1 << 18) if (cut := found.find(b"}, {", at + (1 << 18))) > 0]
    blocks = [b"[%s]" % found[start : end - 2] for start, end in zip(cuts, [*cuts[1:], len(found) + 1])]

    def read():
        for path in _paths(folder):
            with open(path, "rb") as file:
                while file.read(1 << 18):
                    pass

    def decode():
        msgspec.json.decode(truth, type=shapes[0])
        for block in blocks:
            msgspec.json.decode(block, type=shapes[1])

    return read if tool == "read" else decode


def arrays(tool: str, folder: Path):
    rows = _rows(folder)
    if tool == "detmap":
        import detmap

        truth, columns = detmap.read_ground_truth(folder / "gt.json"), _columns(rows)
        return lambda: detmap.evaluate(truth, detmap.Detections(*columns), quiet=True).metrics["mAP"]
    library = importlib.import_module(COCO_APIS[tool])
    api = library.COCO(_paths(folder)[0])
    return lambda: _finish(library.COCOeval(api, api.loadRes(rows), "bbox"))


def dicts(tool: str, folder: Path):
    """The drop-in, given its results as a list."""
    library, found = importlib.import_module(COCO_APIS[tool]), json.loads((folder / "dt.json").read_text())
    api = library.COCO(_paths(folder)[0])
    return lambda: _finish(library.COCOeval(api, api.loadRes(found), "bbox"))


def hook(tool: str, folder: Path, batch: int, tensors: bool = False):
    truth, rows = json.loads((folder / "gt.json").read_text()), _rows(folder)
    images, objects = truth["images"], [[] for _ in truth["images"]]
    for row in truth["annotations"]:
        objects[row["image_id"] - 1].append({key: value for key, value in row.items() if key != "segmentation"})
    found, parts = np.split(rows, len(images)), [slice(start, start + batch) for start in range(0, len(images), batch)]
    if tool == "hotcoco":
        import hotcoco

        feed = [(images[part], [row for own in objects[part] for row in own], np.vstack(found[part])) for part in parts]

        def stream():
            evaluator = hotcoco.StreamingEval(truth["categories"])
            for arguments in feed:
                evaluator.update(*arguments)
            run = evaluator.finalize()
            run.accumulate()
            run.summarize()
            return run.stats[0]

        return stream

    keys = {"boxes": "bbox", "labels": "category_id", "area": "area", "iscrowd": "iscrowd"}
    predictions = [dict(zip(("labels", "boxes", "scores"), _columns(own)[1:4])) for own in found]
    targets = [{name: np.array([row[key] for row in own]) for name, key in keys.items()} for own in objects]
    if tensors:
        import torch

        for entry in [*predictions, *targets]:
            entry |= {
                key: torch.tensor(value, dtype=torch.long if key in ("labels", "iscrowd") else None)
                for key, value in entry.items()
            }
    if tool == "detmap":
        from detmap import Evaluator

        evaluator = Evaluator(box_format="xywh", quiet=True)
    else:
        from torchmetrics.detection import MeanAveragePrecision

        evaluator = MeanAveragePrecision("xywh", backend="faster_coco_eval")

    def loop():
        for part in parts:
            evaluator.update(predictions[part], targets[part])
        result = evaluator.compute()
        return result.metrics["mAP"] if tool == "detmap" else result["map"]

    return loop


def compare(tool: str, folder: Path):
    rows = _rows(folder)
    moved = rows + np.random.default_rng(1).normal(0, [0, 1, 1, 0, 0, 0, 0], rows.shape)
    if tool == "detmap":
        import detmap

        truth = detmap.read_ground_truth(folder / "gt.json")
        models = {"a": detmap.Detections(*_columns(rows)), "b": detmap.Detections(*_columns(moved))}
        return lambda: detmap.compare(truth, models, quiet=True).models[-1]["change"]["mAP"]["value"]
    import hotcoco

    api = hotcoco.COCO(_paths(folder)[0])

    def job():
        runs = [hotcoco.COCOeval(api, api.loadRes(model), "bbox") for model in (rows, moved)]
        for run in runs:
            run.evaluate()
        return hotcoco.compare(*runs, n_bootstrap=1000)["deltas"]["AP"]

    return job


def explain(tool: str, folder: Path, view: str):
    """One view of an evaluation that is already done."""
    truth, found = _paths(folder)
    if tool == "detmap":
        import detmap

        run = detmap.evaluate(truth, found, quiet=True)
        importlib.import_module("detmap.analysis")
    else:
        import hotcoco

        api = hotcoco.COCO(truth)
        _finish(run := hotcoco.COCOeval(api, api.loadRes(found), "bbox"))
        view = {"errors": "tide_errors", "confusion": "confusion_matrix"}[view]
    return lambda: getattr(run, view)() and None


def read(tool: str, folder: Path, name: str):
    path, pictures = str(folder / name), str(folder / "pictures")
    if tool == "detmap":
        import detmap

        is_truth = name not in ("dt.json", "results.jsonl", "save-txt", "by-class")
        reader = detmap.read_ground_truth if is_truth else detmap.read_detections
        for module in detmap.formats.FORMATS:  # like the peer's, its imports are not part of the job
            module.load()
        if name == "yolo":  # the peer measures each image, so detmap must too
            return lambda: detmap.inspect(path, images=pictures)["counts"]["objects"]
        return lambda: len(reader(path))
    import hotcoco

    readers = {
        "voc": "from_voc",
        "yolo": "from_yolo",
        "cvat.xml": "from_cvat",
        "dota": "from_dota",
        "open-images.csv": "from_oid",
    }
    reader = getattr(hotcoco.COCO, readers[name]) if name in readers else hotcoco.COCO
    return lambda: len(reader(path, *[pictures] * (name == "yolo")).get_ann_ids())


def run(job: str, tool: str, folder: str, *arguments) -> None:
    """Time one job in this process, and print its seconds, peak megabytes and value."""
    import time

    with contextlib.redirect_stdout(io.StringIO()):
        timed = globals()[job](tool, Path(folder), *arguments)
        start = time.perf_counter()
        value = timed()
        seconds = time.perf_counter() - start
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(
        "\n"
        + json.dumps(
            {"job": seconds, "peak": int(peak.split()[1]) / 1024, "value": None if value is None else float(value)}
        )
    )
