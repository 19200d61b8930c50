"""Turn the objects that an annotation tool drew into columns of the geometry that is asked for.

A reader adds its objects to a `Drawing`, which gives a `DrawnBatch`. The batches of all files join, and `to_columns`
finishes them.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data import Attributes, BadRecord, Images, PackedShapes, Source
from detmap.data.attributes import Fields
from detmap.data.boxes import base
from detmap.data.geometry import RotatedBoxes
from detmap.data.ids import RawIds, pack
from detmap.data.masks import PackedMasks
from detmap.data.rle import Patch, Rle, painted_rle
from detmap.errors import InputError, Notice, OtherSide, count
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.support.stated_images import StatedImages
from detmap.formats.support.strokes import Outline, Stroke, StrokeKind

Size = tuple[float, float]  # an image's width and height in pixels; 0 where unknown

_NO_CORNERS = [math.nan] * 8
_KINDS_LISTED = 5  # in the notice of what was left out


class DrawnObject(Record, frozen=True, kw_only=True):
    """One object.

    Attributes:
        file: the index of its file.
        number: its line there, or its position from 1, as the format counts.
        strokes: one or more, which together are its mask.
        box: its box, if the file states one beside the strokes.
        score: how sure a model is of it, if the file says so.
        attributes: what else the file says of it. Every object has them if they are asked for, and none otherwise.
    """

    file: int
    number: int
    label: str
    strokes: Sequence[Stroke]
    flags: int
    image_size: Size
    box: Stroke | None = None
    score: float | None = None
    attributes: Fields | None = None


class DrawnBatch(Record, frozen=True, kw_only=True):
    """N objects as columns.

    Attributes:
        locations: (N, 2) each one's file and number.
        boxes: (N, 4) as xyxy.
        corners: (N, 4, 2); NaN unless the object is one stroke of four points.
        scores: (N,) NaN where there is none.
        has_score: (N,) whether the file gives a score, which may itself be NaN.
        masks: only if masks are asked for.
        attributes: only if they are asked for.
        kinds: the kinds of stroke that occur.
        left_out: the tool's word for each shape that is no object, such as a line.
    """

    locations: Ints
    label: RawIds
    flags: Ints
    boxes: Floats
    corners: Floats
    scores: Floats
    has_score: Bools
    masks: PackedMasks | None
    attributes: Attributes | None
    kinds: list[StrokeKind]
    left_out: list[str]


class DrawnFiles(Record, frozen=True, kw_only=True):
    """The images and the objects of some files, where each file stands for one image."""

    images: StatedImages
    objects: DrawnBatch


class Drawing:
    """Collects the objects of some files, and the tool's word for each shape there that has no area."""

    def __init__(self, geometry: str, place: Callable[[int, int], str]) -> None:
        """Start with no objects. `place` says where the object with a file and a number stands."""
        self.geometry = geometry
        self.place = place
        self.objects: list[DrawnObject] = []
        self.left_out: list[str] = []

    def to_batch(self) -> DrawnBatch:
        """Make columns of the objects, or raise for one that cannot have the geometry."""
        corners = self._corners()
        attributes = [drawn.attributes for drawn in self.objects if drawn.attributes is not None]
        return DrawnBatch(
            locations=np.array([(drawn.file, drawn.number) for drawn in self.objects], np.int32).reshape(-1, 2),
            label=pack(drawn.label for drawn in self.objects),
            flags=np.array([drawn.flags for drawn in self.objects], np.uint8),
            boxes=self._boxes(corners),
            corners=corners,
            scores=np.array([drawn.score for drawn in self.objects], np.float64),
            has_score=np.array([drawn.score is not None for drawn in self.objects], np.bool_),
            masks=self._masks() if self.geometry == "segm" else None,
            attributes=Attributes.of_records(attributes) if attributes else None,
            kinds=list({stroke.kind for drawn in self.objects for stroke in drawn.strokes}),
            left_out=self.left_out,
        )

    def _corners(self) -> Floats:
        """Return (N, 4, 2) the corners of each object, or NaN unless it has four."""
        numbers: list[float] = []
        for drawn in self.objects:
            stroke = drawn.strokes[0]
            if len(drawn.strokes) == 1 and len(stroke.outline) == len(_NO_CORNERS) and stroke.pixels is None:
                numbers += stroke.outline
            elif self.geometry == "obb":
                raise self._fault(drawn, "a rotated box needs four corners. Use --iou-type segm.")
            else:
                numbers += _NO_CORNERS
        return np.array(numbers, np.float64).reshape(-1, 4, 2)

    def _boxes(self, corners: Floats) -> Floats:
        """Return (N, 4) the box of each object. Most are the one around their corners, and are found all at once."""
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        has_own_box = np.array([drawn.box is not None for drawn in self.objects], np.bool_)
        for row in np.flatnonzero(has_own_box | np.isnan(boxes).any(axis=1)).tolist():
            boxes[row] = self._box(self.objects[row])
        return boxes

    def _box(self, drawn: DrawnObject) -> tuple[float, float, float, float]:
        """Return an object's stated box, or else the one around its strokes, once they are known to be sound."""
        points: Outline = []
        for stroke in drawn.strokes:
            if not stroke.outline or len(stroke.outline) % 2 or math.isnan(sum(stroke.outline)):
                raise self._fault(drawn, "its points must be x, y pairs without NaN. Correct them.")
            points += stroke.outline
        if drawn.box is not None:
            points = drawn.box.outline
        x = points[::2]
        y = points[1::2]
        return min(x), min(y), max(x), max(y)

    def _masks(self) -> PackedMasks:
        """Return the mask of each object."""
        try:
            return PackedMasks.pack([self._mask(drawn) for drawn in self.objects])
        except BadRecord as fault:
            raise self._fault(self.objects[fault.index], fault.cause) from None

    def _mask(self, drawn: DrawnObject) -> list[Outline] | Rle:
        """Return an object's polygons, or an RLE if any of it is painted."""
        polygons = [stroke.outline for stroke in drawn.strokes if stroke.pixels is None]
        if len(polygons) == len(drawn.strokes):
            return polygons
        try:
            patches = [
                Patch(left=int(stroke.outline[0]), top=int(stroke.outline[1]), pixels=stroke.pixels())
                for stroke in drawn.strokes
                if stroke.pixels
            ]
            return painted_rle(patches, polygons, drawn.image_size)
        except (ValueError, OverflowError) as error:
            raise self._fault(drawn, f"{error}. Correct it.") from None

    def _fault(self, drawn: DrawnObject, cause: str) -> InputError:
        """Make the error for an object."""
        return InputError(f"{self.place(drawn.file, drawn.number)}: {cause}")


def to_columns(batch: DrawnBatch, request: Request, source: Source, *, images: Images, image: Ints) -> Columns:
    """Finish the columns of all drawings. `image` is (N,) each object's position in `images`.

    If the source lists no files, messages name an object by its row and its image.
    """
    if base(request.box_format or "xyxy") not in ("xyxy", "corners"):
        raise InputError(
            f"{request.flag('boxes')}: the shapes of {source.name} have a layout of their own, which is not "
            f"{request.box_format}. Leave the option out."
        )
    source = _with_geometries_held(source, batch, request)
    source = source.replace(
        locations=batch.locations if source.files else None,
        notices=source.notices + left_out_notices(source.name, batch.left_out),
    )
    shapes: PackedShapes | None = batch.masks
    may_be_scored_rotated = request.geometry == "bbox" and source.native == "obb"
    if request.geometry == "obb" or may_be_scored_rotated:
        shapes = RotatedBoxes(corners=batch.corners)
    columns = Columns(
        source=source,
        images=images,
        image=image,
        label=batch.label,
        boxes=batch.boxes,
        box_format="xyxy",
        shapes=shapes,
        flags=batch.flags,
        attributes=batch.attributes,
    )
    if request.is_truth:
        return columns
    return with_scores(columns, batch.scores, batch.has_score, request)


def files_to_columns(batch: DrawnFiles, fileset: FileSet, request: Request, source: Source) -> Columns:
    """Finish the columns of a format that has a file for each image."""
    image = batch.objects.locations[:, 0].copy()
    return to_columns(batch.objects, request, source, images=batch.images.to_images(fileset), image=image)


def with_scores(columns: Columns, scores: Floats, has_score: Bools, request: Request) -> Columns:
    """Make detections, and refuse one without a score. If none has one, the input may be sound as ground truth."""
    if has_score.all():
        return columns.replace(scores=scores, flags=None)
    if request.scores_are_optional:
        return columns.replace(scores=None, flags=None)
    fault = f"{columns.place(int(has_score.argmin()))}: it has no score. AP ranks detections by score, so write one"
    if has_score.any():
        raise InputError(f"{fault}, or remove it.")
    raise OtherSide(
        f"{fault}; or is this the ground truth? The ground truth comes first, then the detections. "
        f"{request.other_kind_advice}"
    )


def _with_geometries_held(source: Source, batch: DrawnBatch, request: Request) -> Source:
    """Note which geometries the objects have strokes of their own for. Turned boxes make it a task of rotated ones."""
    kinds = set(batch.kinds)
    have_four_corners = not np.isnan(batch.corners).any()
    holds = []
    if kinds & {"outline", "painted"}:
        holds.append("segm")
    if have_four_corners and kinds & {"outline", "turned"}:
        holds.append("obb")
    native = "obb" if have_four_corners and "turned" in kinds else None
    foremost = native or next(iter(holds), None)
    also_holds = None if foremost == request.geometry else foremost
    return source.replace(holds=tuple(holds), native=native, also_holds=also_holds)


def left_out_notices(path: str, kinds: Sequence[str]) -> tuple[Notice, ...]:
    """Say how many shapes of which kinds are no objects, if any."""
    if not kinds:
        return ()
    listing = ", ".join(f"{times} {kind}" for kind, times in Counter(kinds).most_common(_KINDS_LISTED))
    message = f"{path}: left out {count(len(kinds), 'shape')} that cannot be scored this way ({listing})."
    return (Notice("shapes-left-out", message),)
