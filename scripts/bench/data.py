"""The benchmark's data sets, with the sizes of the public ones. Each is made on first use, and kept."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from bench import extras, synthetic, variants
from bench.source import Source
from bench.synthetic import JsonObject, Size


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """How to make one data set.

    Attributes:
        variant: changes the plain boxes before they are written.
        indent: of the JSON files.
    """

    size: Size
    variant: Callable[[JsonObject, list[JsonObject]], None] | None = None
    indent: int | None = None


COCO = Size()
SMALL = Size(images=200, classes=20, objects_per_image=5, detections_per_image=30)
CROWDED = Size(images=3000, classes=1, objects_per_image=150, detections_per_image=300, longest_side=60, outlines=False)
MANY_CLASSES = Size(images=20_000, classes=variants.LVIS_CLASSES, objects_per_image=12, outlines=False)
LVIS = Size(images=19_809, classes=variants.LVIS_CLASSES, objects_per_image=12.3, detections_per_image=300)
PEOPLE = Size(classes=1, objects_per_image=2.2, detections_per_image=20)
FEW_BOXES = Size(classes=20, objects_per_image=5, detections_per_image=10, outlines=False)
ONE_IMAGE = Size(
    images=1,
    classes=1,
    objects_per_image=20_000,
    detections_per_image=20_000,
    longest_side=40,
    image_size=(8000, 8000),
    outlines=False,
)
AERIAL = Size(
    images=458,
    classes=15,
    objects_per_image=63,
    detections_per_image=400,
    longest_side=200,
    image_size=(2000, 2000),
    outlines=False,
)

RECIPES = {
    "small": Recipe(size=SMALL),
    "coco": Recipe(size=COCO),
    "coco-x10": Recipe(size=replace(COCO, images=50_000)),
    "rounded": Recipe(size=replace(COCO, detections_per_image=150), variant=variants.rounded),
    "crowded": Recipe(size=CROWDED, variant=variants.rounded),
    "many-classes": Recipe(size=MANY_CLASSES, variant=variants.rounded),
    "shuffled": Recipe(size=COCO, variant=variants.shuffled),
    "indented": Recipe(size=COCO, indent=2),
    "string-ids": Recipe(size=COCO, variant=variants.string_ids),
    "extra-keys": Recipe(size=COCO, variant=variants.extra_keys),
    "tied": Recipe(size=COCO, variant=variants.tied),
    "one-image": Recipe(size=ONE_IMAGE),
    "masks": Recipe(size=replace(COCO, detections_per_image=30), variant=variants.masks),
    "masks-small": Recipe(size=SMALL, variant=variants.masks),
    "keypoints": Recipe(size=PEOPLE, variant=variants.keypoints),
    "rotated": Recipe(size=AERIAL, variant=variants.rotated),
    "lvis": Recipe(size=LVIS, variant=variants.lvis),
    "formats-5000": Recipe(size=FEW_BOXES),
    "formats-50000": Recipe(size=replace(FEW_BOXES, images=50_000)),
}


def ensure(name: str, root: Path, needs: Iterable[str]) -> None:
    """Make what is missing of a data set's folder: ``gt.json``, ``dt.json``, and those of `extras` that rows need.

    A hidden marker follows each, so that what a run left half written is made again.
    """
    folder = root / name
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / ".done").exists():
        _write(RECIPES[name], folder)
        (folder / ".done").touch()
    source = Source(folder)
    for extra in needs:
        marker = folder / f".{extra}.done"
        if extra in extras.WRITERS and not marker.exists():
            extras.WRITERS[extra](folder / extra, source)
            marker.touch()


def _write(recipe: Recipe, folder: Path) -> None:
    """Make a data set in a folder."""
    truth, results = synthetic.make(recipe.size)
    if recipe.variant:
        recipe.variant(truth, results)
    (folder / "gt.json").write_text(json.dumps(truth, indent=recipe.indent))
    (folder / "dt.json").write_text(json.dumps(results, indent=recipe.indent))
