"""Masks as columns. Compressed RLE and polygons are kept as they came, and decoded only when they are needed."""

import zlib
from collections.abc import Sequence
from itertools import pairwise
from typing import Self, cast

import numpy as np

from detmap._base import limits
from detmap._base.arrays import Array, Bools, Floats, Ints, offsets, spans
from detmap._base.wrappers import gather
from detmap._base.wrappers.masks import survey
from detmap.data.rle import UNFIT_SIZE, Rle, are_unfit, compress, masks_from_caller
from detmap.data.shapes import BadRecord, PackedShapes, Shapes

CORRUPT = "the RLE is corrupt: its counts do not fill the mask's size. Encode the mask again."
GRID_POINTS_A_PIXEL = 5  # pycocotools moves a polygon's points to such a grid before it draws them


class PackedMasks(PackedShapes, frozen=True, kw_only=True):
    """N masks, each with its length in the place of its position.

    Attributes:
        polygon, size, text, points: as in `Masks`.
        length: (N,) the number of letters of each RLE, or the number of polygons of each other mask.
        part_length: the count of numbers in each polygon.
    """

    polygon: Ints
    size: Ints
    length: Ints
    text: Ints
    points: Array
    part_length: Ints

    @classmethod
    def pack(cls, masks: Sequence[object], *, normalized: bool = False) -> Self:
        """Pack masks, each a list of polygons or an object with the `size` and `counts` of an RLE.

        Raises:
            BadRecord: for a mask of an impossible size, or with an impossible polygon.
        """
        return cls.of_sorted(gather.masks(masks), normalized=normalized)

    @classmethod
    def of_sorted(cls, masks: gather.SortedMasks, *, normalized: bool = False) -> Self:
        """Check masks that have been gathered, and compress the RLEs that are not yet. It raises as `pack` does."""
        text, length = _with_all_texts(masks)
        size = np.asarray(masks.size).reshape(-1, 2)
        unfit = are_unfit(size[:, 0], size[:, 1])
        if unfit.any():
            raise BadRecord(int(unfit.argmax()), UNFIT_SIZE)
        points = np.asarray(masks.parts.numbers)
        part_length = np.asarray(masks.parts.lengths)
        if (part_length % 2).any() or not _are_in_range(points):
            cause = "a polygon must be x, y pairs, with no NaN or infinity and none beyond 1e6."
            raise BadRecord(_row_of_first_bad_polygon(masks), cause)
        return cls(
            polygon=np.asarray(masks.polygon),
            size=size.astype(np.int32),
            length=length,
            text=np.frombuffer(text, np.uint8),
            points=points if normalized else to_single(points),
            part_length=part_length,
        )

    def unpack(self) -> "Masks":
        """Return the masks with the place where each starts and ends."""
        polygon_ends = np.cumsum(self.length * self.polygon)
        text_ends = np.cumsum(self.length * (1 - self.polygon))
        ends = np.where(self.polygon, polygon_ends, text_ends)
        return Masks(
            span=np.column_stack([ends - self.length, ends]),
            size=self.size,
            polygon=self.polygon,
            text=self.text,
            points=self.points,
            part_starts=offsets(self.part_length),
        )


class Masks(Shapes, frozen=True, kw_only=True):
    """N masks. Taking some rows leaves `text`, `points` and `part_starts` as they are.

    Attributes:
        span: (N, 2) the mask's range in `text`, or for polygons in `part_starts`.
        size: (N, 2) the width and height of its image; for polygons, only once they are measured.
        polygon: (N,) 1 for polygons, 0 for RLE.
        text: the letters of every RLE, end to end.
        points: every polygon's x, y, x, y, ..., end to end: float32 pixels, or float64 shares of the image's size.
        part_starts: where each polygon starts in `points`, and where the last ends.
    """

    span: Ints
    size: Ints
    polygon: Ints
    text: Ints
    points: Array
    part_starts: Ints

    geometry_name = "segm"
    coco_key = "segmentation"
    row_noun = "mask"
    always_in_pixels = True

    @classmethod
    def empty(cls) -> "Masks":
        """Return no masks."""
        return PackedMasks.pack([]).unpack()

    @classmethod
    def from_caller(cls, value: object) -> "Masks":
        """Encode dense masks, RLE dicts or polygon lists. Raise BadRecord for one that is none of these."""
        return PackedMasks.pack(masks_from_caller(value)).unpack()

    @classmethod
    def join(cls, parts: Sequence["Masks"]) -> "Masks":
        """Put masks end to end, without what is left of rows that were not taken."""
        row_counts = [part.n_rows for part in parts]
        polygon_counts = [len(part.part_starts) - 1 for part in parts]
        text_offsets = offsets([len(part.text) for part in parts])
        point_offsets = offsets([len(part.points) for part in parts])
        polygon_offsets = offsets(polygon_counts)

        polygon = np.concatenate([part.polygon for part in parts])
        span = np.concatenate([part.span for part in parts])
        polygon_shift = np.repeat(polygon_offsets[:-1], row_counts)
        text_shift = np.repeat(text_offsets[:-1], row_counts)
        span += np.where(polygon, polygon_shift, text_shift)[:, None]
        part_starts = np.concatenate([part.part_starts[:-1] for part in parts])
        part_starts += np.repeat(point_offsets[:-1], polygon_counts)

        joined = Masks(
            span=span,
            size=np.concatenate([part.size for part in parts]),
            polygon=polygon,
            text=np.concatenate([part.text for part in parts]),
            points=np.concatenate([part.points for part in parts]),
            part_starts=np.append(part_starts, point_offsets[-1]),
        )
        return joined._without_unused()

    @property
    def n_rows(self) -> int:
        """The number of masks."""
        return len(self.span)

    @property
    def coordinates(self) -> None:
        """None, as masks are no table of numbers."""
        return None

    @property
    def are_polygons(self) -> Bools:
        """(N,) which masks are polygons."""
        return np.asarray(self.polygon == 1)

    @property
    def normalized(self) -> bool:
        """Whether the points are shares of the image's size."""
        return bool(self.points.dtype == np.float64)

    def take(self, rows: Ints) -> Self:
        """Return the masks of some rows."""
        span = self.span.take(rows, axis=0)
        size = self.size.take(rows, axis=0)
        return self.replace(span=span, size=size, polygon=self.polygon.take(rows))

    def scaled(self, image_sizes: Floats) -> Self:
        """Return the masks as they are. Polygons are scaled as they are measured, once the sizes have been checked."""
        return self

    def to_coco(self) -> list[object]:
        """Write each mask as a COCO ``segmentation``."""
        return [self._segmentation(row) for row in range(self.n_rows)]

    def arrays(self) -> list[Array]:
        """List the arrays that say what the masks are."""
        return [self.span, self.text, self.points]

    def pooled(self) -> list[Array]:
        """List the letters of all RLE, and the numbers of all polygons."""
        return [self.text, self.points]

    def checksums(self) -> Ints:
        """Compute (N,) a checksum of each RLE with its height, and of each mask's polygons with their lengths."""
        text = np.ascontiguousarray(self.text).data
        points = np.ascontiguousarray(self.points, self.points.dtype.newbyteorder("<")).data
        part_lengths = np.diff(self.part_starts).astype("<i4").data
        part_starts = self.part_starts.tolist()
        heights = self.size[:, 1].tolist()

        checksums = []
        for (start, end), height, is_polygon in zip(self.span.tolist(), heights, self.polygon.tolist()):
            if is_polygon:
                of_lengths = zlib.crc32(part_lengths[start:end])
                checksums.append(zlib.crc32(points[part_starts[start] : part_starts[end]], of_lengths))
            else:
                checksums.append(zlib.crc32(text[start:end], height))
        return np.array(checksums, np.uint32)

    def are_empty(self) -> Bools:
        """Find (N,) the masks that have no polygon of three points or more."""
        return np.asarray(self.span[:, 0] == self.span[:, 1])

    def are_blank(self) -> Bools:
        """Find (N,) the masks that have no polygon, or are an RLE without pixels. Raise BadRecord for a corrupt RLE."""
        surveyed = survey(self)
        if surveyed.corrupt.any():
            raise BadRecord(int(surveyed.corrupt.argmax()), CORRUPT)
        return np.asarray(self.are_empty() | (surveyed.areas == 0))

    def image_sizes(self) -> Floats:
        """Return (N, 2) the width and height that each RLE states, and NaN for polygons."""
        return np.where(self.are_polygons[:, None], np.nan, self.size)

    def _segmentation(self, row: int) -> object:
        """Write one mask as a list of polygons, or as an RLE dict."""
        start, end = self.span[row].tolist()
        if self.polygon[row]:
            bounds = self.part_starts[start : end + 1].tolist()
            return [self.points[first:last].tolist() for first, last in pairwise(bounds)]
        width, height = self.size[row].tolist()
        return {"size": [height, width], "counts": self.text[start:end].tobytes().decode()}

    def _without_unused(self) -> "Masks":
        """Return the masks with only the text and the polygons that their rows use, as a digest pools them all."""
        starts = self.span[:, 0]
        lengths = self.span[:, 1] - starts
        n_polygons = len(self.part_starts) - 1
        if lengths.sum() == len(self.text) + n_polygons:
            return self

        polygons = self.are_polygons
        parts = spans(starts[polygons], lengths[polygons])
        part_lengths = np.diff(self.part_starts)[parts]
        packed = PackedMasks(
            polygon=self.polygon,
            size=self.size,
            length=lengths,
            text=self.text[spans(starts[~polygons], lengths[~polygons])],
            points=self.points[spans(self.part_starts[parts], part_lengths)],
            part_length=part_lengths,
        )
        return packed.unpack()


def to_single(points: Floats) -> Array:
    """Convert pixel coordinates to float32, for half the memory. Each stays on its own point of the drawing grid."""
    single = points.astype(np.float32)
    if not len(points):  # a batch of RLE has none
        return single
    moved = np.flatnonzero(_grid_points(points) != _grid_points(single.astype(np.float64)))
    direction = np.where(single[moved] < points[moved], np.inf, -np.inf).astype(np.float32)
    single[moved] = np.nextafter(single[moved], direction)
    return single


def _grid_points(points: Floats) -> Floats:
    """Round coordinates to the drawing grid, as pycocotools does."""
    return np.trunc(GRID_POINTS_A_PIXEL * points + 0.5)


def _are_in_range(points: Floats | Sequence[float]) -> bool:
    """Tell whether a polygon's numbers are small enough to be drawn, and none is NaN."""
    return bool(np.abs(points).max(initial=0) <= limits.POLYGON_COORDINATE)


def _with_all_texts(masks: gather.SortedMasks) -> tuple[bytes, Ints]:
    """Put the compressed text of each RLE that has none in its place. Return all text, and (N,) the lengths."""
    length = np.array(masks.length)
    if not masks.textless:
        return masks.text, length
    starts = offsets(np.where(masks.polygon, 0, length)).tolist()
    pieces = []
    done = 0
    for row, rle in masks.textless.items():
        compressed = compress(cast(Rle, rle), row).encode("ascii", "replace")
        length[row] = len(compressed)
        pieces += [masks.text[done : starts[row]], compressed]
        done = starts[row]
    return b"".join([*pieces, masks.text[done:]]), length


def _row_of_first_bad_polygon(masks: gather.SortedMasks) -> int:
    """Find the first mask with a polygon that has an odd count of numbers, or one out of range."""
    parts = np.split(np.asarray(masks.parts.numbers), np.cumsum(masks.parts.lengths)[:-1])
    is_bad = [len(part) % 2 == 1 or not _are_in_range(part) for part in parts]
    row_of_part = np.repeat(np.arange(len(masks.length)), np.where(masks.polygon, masks.length, 0))
    return int(row_of_part[is_bad.index(True)])
