"""A data set's boxes as the JSON of other tools. Each writer takes the path to write, and the source."""

import json
from collections.abc import Iterable
from pathlib import Path

from bench.source import Source, all_boxes, write_text
from bench.synthetic import HEIGHT, WIDTH, JsonObject


def labelme(folder: Path, source: Source) -> None:
    """Write one LabelMe file for each image."""
    for stem, boxes in source.objects.items():
        shapes = []
        for box in boxes:
            points = [[box["left"], box["top"]], [box["right"], box["bottom"]]]
            shapes.append({"label": box["name"], "shape_type": "rectangle", "points": points})
        content = {"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}
        write_text(folder / f"{stem}.json", json.dumps(content, indent=2))


def label_studio(path: Path, source: Source) -> None:
    """Write Label Studio's export, whose numbers are percentages."""
    control = {"type": "rectanglelabels", "from_name": "label", "original_width": WIDTH, "original_height": HEIGHT}
    tasks = []
    for stem, boxes in source.objects.items():
        regions = []
        for box in boxes:
            percentages = [100 * share for share in _shares(box)]
            value = dict(zip(("x", "y", "width", "height"), percentages), rectanglelabels=[box["name"]])
            regions.append(control | {"value": value})
        tasks.append({"data": {"image": f"{stem}.jpg"}, "annotations": [{"result": regions}]})
    write_text(path, json.dumps(tasks))


def via(path: Path, source: Source) -> None:
    """Write the export of the VGG Image Annotator."""
    files = {}
    for stem, boxes in source.objects.items():
        regions = []
        for box in boxes:
            shape = dict(zip(("x", "y", "width", "height"), _xywh(box)), name="rect")
            regions.append({"shape_attributes": shape, "region_attributes": {"class": box["name"]}})
        files[stem] = {"filename": f"{stem}.jpg", "regions": regions}
    write_text(path, json.dumps(files))


def create_ml(path: Path, source: Source) -> None:
    """Write Create ML's file, whose boxes go by their centres."""
    entries = []
    for stem, boxes in source.objects.items():
        annotations = []
        for box in boxes:
            left, top, width, height = _xywh(box)
            coordinates = {"x": left + width / 2, "y": top + height / 2, "width": width, "height": height}
            annotations.append({"label": box["name"], "coordinates": coordinates})
        entries.append({"image": f"{stem}.jpg", "annotations": annotations})
    write_text(path, json.dumps(entries))


def bdd100k(path: Path, source: Source) -> None:
    """Write BDD100K's labels."""
    frames = []
    for stem, boxes in source.objects.items():
        labels = [{"category": box["name"], "box2d": _corners(box)} for box in boxes]
        frames.append({"name": f"{stem}.jpg", "labels": labels})
    write_text(path, json.dumps(frames))


def crowdhuman(path: Path, source: Source) -> None:
    """Write CrowdHuman's lines."""
    lines = []
    for stem, boxes in source.objects.items():
        lines.append({"ID": stem, "gtboxes": [{"tag": box["name"], "fbox": _xywh(box)} for box in boxes]})
    _write_lines(path, lines)


def sagemaker(path: Path, source: Source) -> None:
    """Write the manifest of a SageMaker job."""
    lines = []
    for stem, boxes in source.objects.items():
        annotations = [
            dict(zip(("left", "top", "width", "height"), _xywh(box)), class_id=box["class_index"]) for box in boxes
        ]
        metadata = {"class-map": {box["class_index"]: box["name"] for box in boxes}}
        job = {"annotations": annotations}
        lines.append({"source-ref": f"s3://bucket/{stem}.jpg", "job": job, "job-metadata": metadata})
    _write_lines(path, lines)


def huggingface(path: Path, source: Source) -> None:
    """Write the metadata of a Hugging Face image folder."""
    lines = []
    for stem, boxes in source.objects.items():
        objects = {"bbox": [_xywh(box) for box in boxes], "category": [box["name"] for box in boxes]}
        lines.append({"file_name": f"{stem}.jpg", "objects": objects})
    _write_lines(path, lines)


def result_lines(path: Path, source: Source) -> None:
    """Write COCO's results as JSON Lines."""
    _write_lines(path, source.results)


def darknet(path: Path, source: Source) -> None:
    """Write Darknet's detections."""
    frames = []
    for stem, boxes in source.detections.items():
        objects = []
        for box in boxes:
            coordinates = dict(zip(("center_x", "center_y", "width", "height"), box["yolo_box"]))
            named = {"class_id": box["class_index"], "name": box["name"]}
            objects.append(named | {"relative_coordinates": coordinates, "confidence": box["score"]})
        frames.append({"frame_id": int(stem), "filename": f"{stem}.jpg", "objects": objects})
    write_text(path, json.dumps(frames))


def megadetector(path: Path, source: Source) -> None:
    """Write MegaDetector's batch output."""
    images = []
    for stem, boxes in source.detections.items():
        found = [{"category": str(box["class_index"]), "conf": box["score"], "bbox": _shares(box)} for box in boxes]
        images.append({"file": f"{stem}.jpg", "detections": found})
    write_text(path, json.dumps({"images": images, "detection_categories": dict(enumerate(source.names))}))


def supervision(path: Path, source: Source) -> None:
    """Write a flat record for each detection, as supervision's ``JSONSink`` does."""
    rows = []
    for box in all_boxes(source.detections):
        edges = {"x_min": box["left"], "y_min": box["top"], "x_max": box["right"], "y_max": box["bottom"]}
        rows.append(edges | {"confidence": box["score"], "class_name": box["name"], "image": f"{box['stem']}.jpg"})
    write_text(path, json.dumps(rows))


def ultralytics(folder: Path, source: Source) -> None:
    """Write one file for each image, as Ultralytics' ``to_json`` does."""
    for stem, boxes in source.detections.items():
        rows = [
            {"name": box["name"], "class": box["class_index"], "confidence": box["score"], "box": _corners(box)}
            for box in boxes
        ]
        write_text(folder / f"{stem}.json", json.dumps(rows))


def _xywh(box: JsonObject) -> list[float]:
    """Return a box's left, top, width and height, in pixels."""
    return [box["left"], box["top"], box["width"], box["height"]]


def _shares(box: JsonObject) -> list[float]:
    """Return a box's left, top, width and height, as shares of the image."""
    return [round(value / side, 6) for value, side in zip(_xywh(box), (WIDTH, HEIGHT, WIDTH, HEIGHT))]


def _corners(box: JsonObject) -> JsonObject:
    """Return a box's two corners, by name."""
    return {"x1": box["left"], "y1": box["top"], "x2": box["right"], "y2": box["bottom"]}


def _write_lines(path: Path, records: Iterable[JsonObject]) -> None:
    """Write JSON Lines."""
    write_text(path, "".join(json.dumps(record) + "\n" for record in records))
