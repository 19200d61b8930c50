"""The two sides of an evaluation, as users build and hold them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Never, NoReturn, Self, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from detmap._base.records import Record
from detmap.data import DetectionRows, Side, TruthRows
from detmap.data.boxes import is_normalized
from detmap.data.caller import Columns, IdColumn, OriginalIds, detections_from_columns, truth_from_columns
from detmap.data.convert import to_plain
from detmap.data.geometry import Keypoints, Masks, RotatedBoxes
from detmap.data.rows import CROWD, DIFFICULT
from detmap.data.shapes import flatten_rows
from detmap.errors import InputError
from detmap.settings.options import Options

if TYPE_CHECKING:
    import pyarrow

# NumPy arrays and tensors are ArrayLike. To a type checker, a list that mixes ints and floats can be a list of objects.
ColumnLike = ArrayLike | Sequence[object]
ImagesLike = ArrayLike | Iterable[object]  # ids, records, or a dict by id
NamesLike = Sequence[str] | Mapping[int, str] | Mapping[str, str] | Mapping[int | str, str]
AttributesLike = Mapping[str, ColumnLike] | Sequence[Mapping[str, object]]
IdArray = NDArray[Any]  # of whichever type the caller's ids had

Scalar = TypeVar("Scalar", bound=np.generic)


class Loaded(Record, Generic[Side], frozen=True, kw_only=True):
    """One side in memory.

    Attributes:
        rows: in the geometry that it was read or built for.
        other_geometries: the file as it was read for each other geometry that it holds, or why it could not be.
        options: what it was read with; None for columns.
    """

    rows: Side
    other_geometries: dict[str, Side | InputError] = msgspec.field(default_factory=dict)
    options: Options | None = None


class ImageList(Record, frozen=True, kw_only=True, eq=False):
    """The I images of a side. Changing these lists does not change the side.

    Attributes:
        keys: their ids, or their file names where the format has no ids. Ids such as ``"7"`` and ``7.0`` are 7 here.
        names: their file names, if known.
        sizes: (I, 2) width and height in pixels; NaN where unknown.
    """

    keys: list[int | str]
    names: list[str] | None
    sizes: NDArray[np.float64]


class ClassList(Record, frozen=True, kw_only=True):
    """The classes of a side. Changing these lists does not change the side.

    Attributes:
        keys: their ids, or their names where the format has no ids. Ids such as ``"7"`` and ``7.0`` are 7 here.
        names: the name of each id, if a list of classes declares them.
    """

    keys: list[int | str]
    names: dict[int | str, str] | None


class _Side(Generic[Side]):
    """What `GroundTruth` and `Detections` share. Each is frozen, and its arrays are read-only."""

    _loaded: Loaded[Side]
    # The rows of a file have no other ids than those in their tables.
    _original_image_ids = OriginalIds()
    _original_labels = OriginalIds()

    @classmethod
    def _holding(cls, loaded: Loaded[Side]) -> Self:
        """Wrap a side that was read from a file."""
        side = object.__new__(cls)
        vars(side).update(_loaded=loaded)
        return side

    def _hold(self, rows: Side, columns: Columns) -> None:
        """Keep the rows that were built from a caller's columns."""
        vars(self).update(
            _loaded=Loaded(rows=rows),
            _original_image_ids=columns.image_ids.original,
            _original_labels=columns.labels.original,
        )

    @property
    def image_ids(self) -> IdArray:
        """(N,) each row's image, with the value and the type that went in. From a file, its own ids or names."""
        return _read_only(self._image_ids)

    @property
    def labels(self) -> IdArray:
        """(N,) each row's class, with the value and the type that went in. From a file, its own ids or names."""
        return _read_only(self._labels)

    @property
    def boxes(self) -> NDArray[np.float64]:
        """(N, 4) the boxes as `box_format` says, or (N, 8) the corners of rotated ones. NaN for a row without a box."""
        rotated = self._loaded.rows.shapes_of(RotatedBoxes)
        if rotated is None:
            return _read_only(self._loaded.rows.boxes)
        return _read_only(flatten_rows(rotated.corners))

    @property
    def box_format(self) -> str:
        """The layout of `boxes`, such as ``xyxy`` or ``cxcywh-normalized``. Rotated boxes are ``corners``."""
        rows = self._loaded.rows
        if rows.shapes_of(RotatedBoxes) is None:
            return rows.box_format
        return "corners-normalized" if is_normalized(rows.box_format) else "corners"

    @property
    def masks(self) -> Sequence[object] | None:
        """A new list of the masks, each a COCO RLE dict or list of polygons; None if none were given or read."""
        masks = self._loaded.rows.shapes_of(Masks)
        return None if masks is None else masks.to_coco()

    @property
    def keypoints(self) -> NDArray[np.float64] | None:
        """(N, P, 3) x, y and visibility; None if no keypoints were given or read."""
        skeletons = self._loaded.rows.shapes_of(Keypoints)
        return None if skeletons is None else _read_only(skeletons.points)

    @property
    def names(self) -> dict[int | str, str] | None:
        """A new dict of the class names by id; None if no list of classes was given or read."""
        names = self._loaded.rows.classes.names
        return None if names is None else dict(names)

    @property
    def images(self) -> ImageList:
        """The images, with those that have no rows as far as they are known."""
        return self._images

    @property
    def classes(self) -> ClassList:
        """The classes, with those that are only declared."""
        return self._classes

    def to_table(self) -> "pyarrow.Table":
        """Return the boxes as an Arrow table, which `evaluate` takes back. Masks and keypoints are left out.

        It has a row for each box, and then one with no box for each image that has none. A ground truth also has one
        for each class that has no objects. Its ``to_pandas()`` gives a data frame.
        """
        from detmap.writers.table import to_table

        return to_table(self._loaded.rows)

    # These cost time for each row or image, so they are made on first use, and once.

    @cached_property
    def _image_ids(self) -> IdArray:
        """Each row's image."""
        rows = self._loaded.rows
        return self._original_image_ids.restore(keys=rows.images.keys, codes=rows.image, input_rows=rows.row)

    @cached_property
    def _labels(self) -> IdArray:
        """Each row's class."""
        rows = self._loaded.rows
        return self._original_labels.restore(keys=rows.classes.keys, codes=rows.label, input_rows=rows.row)

    @cached_property
    def _images(self) -> ImageList:
        """A copy of the table of images."""
        images = self._loaded.rows.images
        names = None if images.names is None else list(images.names)
        return ImageList(keys=list(images.keys), names=names, sizes=_read_only(images.sizes))

    @cached_property
    def _classes(self) -> ClassList:
        """A copy of the table of classes."""
        return ClassList(keys=list(self._loaded.rows.classes.keys), names=self.names)

    def __len__(self) -> int:
        """Count the rows."""
        return len(self._loaded.rows)

    def __repr__(self) -> str:
        """Say where the rows came from, and count them."""
        return f"<{type(self).__name__} {self._loaded.rows.describe()}>"

    def __getstate__(self) -> dict[str, object]:
        """Return what a pickle or a copy needs, which is nothing that can be made again."""
        return {
            "_loaded": self._loaded,
            "_original_image_ids": self._original_image_ids,
            "_original_labels": self._original_labels,
        }

    def __setattr__(self, name: str, value: Never) -> NoReturn:
        """Refuse any change. No value has the type Never, so a type checker refuses it too."""
        raise AttributeError(f"{type(self).__name__} is frozen: build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        """Refuse any change."""
        raise AttributeError(f"{type(self).__name__} is frozen: build a new one")


class GroundTruth(_Side[TruthRows]):
    """The N objects in some images, from columns with one row for each. `read_ground_truth` reads them from files.

    Columns are lists, arrays or tensors. They are copied and checked, and rows of padding are left out.

    Args:
        image_ids: (N,) whole numbers or names.
        labels: (N,) whole numbers or names.
        boxes: (N, 4), or (N, 5) or (N, 8) for rotated boxes. They may be left out beside masks or keypoints.
        box_format: ``xyxy`` (the default), ``xywh``, ``cxcywh``, or another layout that docs/formats.md lists.
            A torchvision ``BoundingBoxes`` tensor brings its own.
        areas: (N,) what area ranges go by, in square pixels. By default each shape's own area.
        crowd: (N,) which objects are crowds.
        images: every image, those with no objects too: ids, COCO-style records, or ``{id: (width, height)}``.
        difficult: (N,) which objects to ignore.
        masks: N dense masks, RLE dicts or polygon lists.
        keypoints: (N, P, 3) x, y and visibility, or (N, P, 2).
        names: class names, as a list from 0 or by id.
        attributes: what ``ignore`` and ``slice_by`` can refer to: an (N,) column for each field, as in
            ``{"occluded": [True, False]}``, or a dict for each object.

    Raises:
        InputError: for columns that cannot be scored.

    Example:
        >>> truth = GroundTruth([1, 1], ["cat", "dog"], [[0, 0, 50, 50], [60, 60, 90, 90]], images=[1, 2])
        >>> truth.labels.tolist(), truth.images.keys
        (['cat', 'dog'], [1, 2])
    """

    def __init__(
        self,
        image_ids: ColumnLike,
        labels: ColumnLike,
        boxes: ColumnLike | None = None,
        box_format: str | None = None,
        areas: ColumnLike | None = None,
        crowd: ColumnLike | None = None,
        images: ImagesLike | None = None,
        *,
        difficult: ColumnLike | None = None,
        masks: ColumnLike | None = None,
        keypoints: ColumnLike | None = None,
        names: NamesLike | None = None,
        attributes: AttributesLike | None = None,
    ) -> None:
        """Copy and check the columns."""
        columns = Columns(
            image_ids=IdColumn.from_caller(image_ids, "image_ids"),
            labels=IdColumn.from_caller(labels, "labels"),
            boxes=boxes,
            box_format=box_format,
            shapes={"masks": masks, "keypoints": keypoints},
            names=names,
        )
        rows = truth_from_columns(
            columns, areas=areas, crowd=crowd, difficult=difficult, images=images, attributes=attributes
        )
        self._hold(rows, columns)

    @property
    def areas(self) -> NDArray[np.float64] | None:
        """(N,) the stated areas, with NaN for an object that has none; None if none are stated."""
        areas = self._loaded.rows.areas
        return None if areas is None else _read_only(areas)

    @property
    def crowd(self) -> NDArray[np.bool_]:
        """(N,) which objects are crowds."""
        return _read_only((self._loaded.rows.flags & CROWD) != 0)

    @property
    def difficult(self) -> NDArray[np.bool_]:
        """(N,) which objects are marked as difficult, or to be ignored."""
        return _read_only((self._loaded.rows.flags & DIFFICULT) != 0)

    @property
    def attributes(self) -> dict[str, list[object]]:
        """A new dict with the N values of each attribute. An object that lacks one has None."""
        attributes = self._loaded.rows.attributes
        if attributes is None:
            return {}
        usable = attributes.without(attributes.faults)
        return {field: list(map(to_plain, column)) for field, column in usable.columns.items()}


class Detections(_Side[DetectionRows]):
    """The N detections of a model, from columns with one row for each. `read_detections` reads them from files.

    Columns are lists, arrays or tensors. They are copied and checked, and rows of padding are left out.

    Args:
        image_ids: (N,) whole numbers or names.
        labels: (N,) whole numbers or names.
        boxes: (N, 4), or (N, 5) or (N, 8) for rotated boxes. They may be left out beside masks or keypoints.
        scores: (N,) finite numbers, which are required. Higher ranks first.
        box_format: ``xyxy`` (the default), ``xywh``, ``cxcywh``, or another layout that docs/formats.md lists.
            A torchvision ``BoundingBoxes`` tensor brings its own.
        masks: N dense masks, RLE dicts or polygon lists.
        keypoints: (N, P, 3) x, y and visibility, or (N, P, 2).
        names: class names, as a list from 0 or by id.

    Raises:
        InputError: for columns that cannot be scored.

    Example:
        >>> Detections([1, 2], ["cat", "cat"], [[0, 0, 50, 45], [5, 5, 20, 20]], scores=[0.9, 0.1])
        <Detections from detections: 2 rows, 2 images, 1 class>
    """

    def __init__(
        self,
        image_ids: ColumnLike,
        labels: ColumnLike,
        boxes: ColumnLike | None = None,
        scores: ColumnLike | None = None,
        box_format: str | None = None,
        *,
        masks: ColumnLike | None = None,
        keypoints: ColumnLike | None = None,
        names: NamesLike | None = None,
    ) -> None:
        """Copy and check the columns."""
        columns = Columns(
            image_ids=IdColumn.from_caller(image_ids, "image_ids"),
            labels=IdColumn.from_caller(labels, "labels"),
            boxes=boxes,
            box_format=box_format,
            shapes={"masks": masks, "keypoints": keypoints},
            names=names,
        )
        self._hold(detections_from_columns(columns, scores=scores), columns)

    @property
    def scores(self) -> NDArray[np.float64]:
        """(N,) the scores."""
        return _read_only(self._loaded.rows.scores)


def _read_only(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """Return a view of an array that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view
