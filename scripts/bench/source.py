"""A data set's records, as the writers of its other files take them."""

import json
from functools import cached_property
from pathlib import Path

from bench.synthetic import HEIGHT, WIDTH, JsonObject, class_name

FieldsByStem = dict[str, list[JsonObject]]  # the fields of each box, by the name of its image without the extension


class Source:
    """The COCO files of a folder. Each is read when it is first needed, and writers must not change it."""

    def __init__(self, folder: Path) -> None:
        """Remember the folder."""
        self.folder = folder

    @cached_property
    def truth(self) -> JsonObject:
        """The COCO dict."""
        return json.loads((self.folder / "gt.json").read_text())

    @cached_property
    def results(self) -> list[JsonObject]:
        """The COCO results."""
        return json.loads((self.folder / "dt.json").read_text())

    @property
    def names(self) -> list[str]:
        """The class names, in the order of their ids."""
        return [category["name"] for category in self.truth["categories"]]

    @cached_property
    def objects(self) -> FieldsByStem:
        """The objects of every image."""
        return self._by_stem(self.truth["annotations"])

    @cached_property
    def detections(self) -> FieldsByStem:
        """The detections of every image."""
        return self._by_stem(self.results)

    def _by_stem(self, records: list[JsonObject]) -> FieldsByStem:
        """Group the records' fields by image. An image without records is there too."""
        by_stem: FieldsByStem = {_stem(image["id"]): [] for image in self.truth["images"]}
        for record in records:
            by_stem[_stem(record["image_id"])].append(_fields(record))
        return by_stem


def all_boxes(by_stem: FieldsByStem) -> list[JsonObject]:
    """List the boxes of all images, end to end."""
    return [box for boxes in by_stem.values() for box in boxes]


def write_text(path: Path, text: str) -> None:
    """Write a file, and make its folder if need be."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())


def _stem(image_id: int) -> str:
    """Return the name of an image's files, without their extension."""
    return f"{image_id:07d}"


def _fields(record: JsonObject) -> JsonObject:
    """Spell out all that a format may ask about one COCO record."""
    left, top, width, height = record["bbox"]
    shares = [(left + width / 2) / WIDTH, (top + height / 2) / HEIGHT, width / WIDTH, height / HEIGHT]
    return {
        "stem": _stem(record["image_id"]),
        "name": class_name(record["category_id"]),
        "class_index": record["category_id"] - 1,
        "score": record.get("score"),
        "left": round(left, 2),
        "top": round(top, 2),
        "right": round(left + width, 2),
        "bottom": round(top + height, 2),
        "width": round(width, 2),
        "height": round(height, 2),
        "yolo_box": [round(share, 6) for share in shares],
    }
