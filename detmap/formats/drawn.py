"""Shapes as annotation tools draw them, each kept as the geometry that is asked for."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from detmap.data.builder import Batch
from detmap.data.ids import pack
from detmap.data.masks import BadRecord, pack_masks
from detmap.errors import InputError, Notice, count

Outline = list[float]  # x, y, x, y, ...


def rectangle(left: float, top: float, right: float, bottom: float) -> Outline:
    return [left, top, right, top, right, bottom, left, bottom]


def ellipse(x: float, y: float, radius_x: float, radius_y: float) -> Outline:
    angle = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    outline: Outline = np.column_stack([x + radius_x * np.cos(angle), y + radius_y * np.sin(angle)]).ravel().tolist()
    return outline


def turned(outline: Outline, degrees: float) -> Outline:
    """Turned clockwise about its middle."""
    if not degrees % 360:
        return outline
    points = np.array(outline).view(np.complex128)
    result: Outline = (
        ((points - points.mean()) * np.exp(1j * np.radians(degrees)) + points.mean()).view(np.float64).tolist()
    )
    return result


class Drawing:
    """Objects, each one or more outlines."""

    def __init__(self, geometry: str, place: Callable[[int, int], str]) -> None:
        self.geometry, self.place = geometry, place
        self.objects: list[tuple[tuple[int, int], str, list[Outline], int]] = []
        self.skipped: list[str] = []

    def add(self, spot: tuple[int, int], label: str, outlines: list[Outline], flags: int = 0) -> None:
        self.objects.append((spot, label, outlines, flags))

    def to_columns(self) -> Batch:
        spots, labels, shapes, flags = zip(*self.objects) if self.objects else ((), (), (), ())
        boxes: list[Any] = []
        for spot, outlines in zip(spots, shapes):
            points = outlines[0] if len(outlines) == 1 else [value for outline in outlines for value in outline]
            if not points or len(points) % 2 or (total := sum(points)) != total:
                raise InputError(f"{self.place(*spot)}: its points must be x, y pairs without NaN. Correct them.")
            if self.geometry == "obb" and len(points) != 8:
                raise InputError(f"{self.place(*spot)}: a rotated box needs four corners. Use --iou-type segm.")
            x, y = points[::2], points[1::2]
            boxes.append(points if self.geometry == "obb" else (min(x), min(y), max(x), max(y)))
        try:
            masks = pack_masks(shapes) if self.geometry == "segm" else {}
        except BadRecord as fault:
            raise InputError(f"{self.place(*spots[fault.index])}: {fault.cause}") from None
        return masks | {
            "spots": np.array(spots, np.int32).reshape(-1, 2),
            "label": pack(labels),
            "boxes": np.array(boxes, np.float64).reshape(-1, 8 if self.geometry == "obb" else 4),
            "flags": np.array(flags, np.uint8),
            "skipped": self.skipped,
        }


def skipped_notices(path: str, kinds: Iterable[str]) -> tuple[Notice, ...]:
    if not (tally := Counter(kinds)):
        return ()
    listing = ", ".join(f"{times} {kind}" for kind, times in tally.most_common(5))
    message = f"{path}: left out {count(tally.total(), 'shape')} that cannot be scored this way ({listing})."
    return (Notice("shapes-left-out", message),)
