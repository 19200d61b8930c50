"""Turn the objects that an annotation tool drew into columns of the geometry that is asked for.

A reader makes a `DrawnBatch`, column by column or by adding its objects to a `Drawing`. The batches of all files join,
and `to_columns` finishes them.
"""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data import Attributes, Images, PackedShapes, Source
from detmap.data.attributes import Fields
from detmap.data.boxes import base, no_boxes
from detmap.data.geometry import RotatedBoxes
from detmap.data.ids import RawIds, pack
from detmap.errors import InputError, Notice, OtherSide, count
from detmap.formats.support.columns import Columns
from detmap.formats.support.figures import Figure, Traced, trace
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.named_texts import Scores
from detmap.formats.support.request import Request
from detmap.formats.support.stated_images import StatedImages

_KINDS_LISTED = 5  # in the notice of what was left out


class DrawnObject(Figure, frozen=True, kw_only=True):
    """One object: its strokes, and what else the file says of it.

    Attributes:
        file: the index of its file.
        number: its line there, or its position from 1, as the format counts.
        score: how sure a model is of it, if the file says so.
        attributes: what else the file says of it. Every object has them if they are asked for, and none otherwise.
    """

    file: int
    number: int
    label: str
    flags: int
    score: float | None = None
    attributes: Fields | None = None


class DrawnBatch(Record, frozen=True, kw_only=True):
    """N objects as columns.

    Attributes:
        locations: (N, 2) each one's file and number.
        scores: for detections.
        attributes: only if they are asked for.
        left_out: the tool's word for each shape that is no object, such as a line.
    """

    locations: Ints
    label: RawIds
    flags: Ints
    shapes: Traced
    scores: Scores | None
    attributes: Attributes | None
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
        attributes = [drawn.attributes for drawn in self.objects if drawn.attributes is not None]
        scores = Scores(
            values=np.array([drawn.score for drawn in self.objects], np.float64),
            is_given=np.array([drawn.score is not None for drawn in self.objects], np.bool_),
        )
        return DrawnBatch(
            locations=np.array([(drawn.file, drawn.number) for drawn in self.objects], np.int32).reshape(-1, 2),
            label=pack(drawn.label for drawn in self.objects),
            flags=np.array([drawn.flags for drawn in self.objects], np.uint8),
            shapes=trace(no_boxes(len(self.objects)), dict(enumerate(self.objects)), self.geometry, self._place_of_row),
            scores=scores,
            attributes=Attributes.of_records(attributes) if attributes else None,
            left_out=self.left_out,
        )

    def _place_of_row(self, row: int) -> str:
        """Say where one of the objects stands."""
        drawn = self.objects[row]
        return self.place(drawn.file, drawn.number)


def to_columns(
    batch: DrawnBatch, request: Request, source: Source, *, images: Images, image: Ints, layout_is_open: bool = False
) -> Columns:
    """Finish the columns of all drawings. `image` is (N,) each object's position in `images`.

    If the source lists no files, messages name an object by its row and its image. If the `layout_is_open`, all
    objects are four numbers as the file gave them, and the user may say what they mean.
    """
    if not layout_is_open and base(request.box_format or "xyxy") not in ("xyxy", "corners"):
        raise InputError(
            f"{request.flag('boxes')}: the shapes of {source.name} have a layout of their own, which is not "
            f"{request.box_format}. Leave the option out."
        )
    source = _with_geometries_held(source, batch.shapes, request)
    source = source.replace(
        locations=batch.locations if source.files else None,
        notices=source.notices + left_out_notices(source.name, batch.left_out),
    )
    shapes: PackedShapes | None = batch.shapes.masks
    may_be_scored_rotated = request.geometry == "bbox" and source.native == "obb"
    if request.geometry == "obb" or may_be_scored_rotated:
        shapes = RotatedBoxes(corners=batch.shapes.corners())
    columns = Columns(
        source=source,
        images=images,
        image=image,
        label=batch.label,
        boxes=batch.shapes.boxes,
        box_format="xyxy",
        shapes=shapes,
        flags=batch.flags,
        attributes=batch.attributes,
    )
    if request.is_truth:
        return columns
    assert batch.scores is not None, "a reader of detections looks for their scores"
    return with_scores(columns, batch.scores.values, batch.scores.is_given, request)


def files_to_columns(
    batch: DrawnFiles, fileset: FileSet, request: Request, source: Source, *, layout_is_open: bool = False
) -> Columns:
    """Finish the columns of a format that has a file for each image."""
    image = batch.objects.locations[:, 0].copy()
    images = batch.images.to_images(fileset)
    return to_columns(batch.objects, request, source, images=images, image=image, layout_is_open=layout_is_open)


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


def _with_geometries_held(source: Source, shapes: Traced, request: Request) -> Source:
    """Note which geometries the objects have strokes of their own for. Turned boxes make it a task of rotated ones."""
    kinds = set(shapes.kinds)
    have_four_corners = not np.isnan(shapes.figure_corners).any()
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
