"""A batch of images from a training loop, a dict each, as compact columns."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from detmap import limits
from detmap.arrays import Array, offsets
from detmap.data import boxes as layouts
from detmap.data.convert import to_array
from detmap.data.ids import RawIds, canonical, from_caller
from detmap.data.masks import CORRUPT, BadRecord, Masks, masks_from_caller, pack_masks
from detmap.data.rows import CROWD, DIFFICULT, box_rows, keypoint_rows
from detmap.errors import InputError, quote
from detmap.kernels import masks as mask_kernel

_NUMBERS = ("boxes", "scores", "areas", "keypoints")
_LARGEST = np.array([limits.COORDINATE])  # an array, or half precision would round it to infinity
_RICHER = (("masks", "segm"), ("keypoints", "keypoints"))
_FLAGS = {"iscrowd": CROWD, "difficult": DIFFICULT, "ignore": DIFFICULT}


class Packed(NamedTuple):
    """One side of a batch: how many rows each image has, and the columns of all of them."""

    counts: list[int]
    columns: dict[str, Any]
    richer: str | None = None  # a geometry that it had beside the one that was packed

    def of_image(self, position: int) -> dict[str, Any]:
        """One image's rows as plain values, to tell whether a repeat is the same."""
        rows, columns = range(*offsets(self.counts)[position : position + 2].tolist()), self.columns
        if not rows:
            return {}
        part = slice(rows.start, rows.stop)
        values = {name: columns[name][part] for name in ("boxes", "scores", "keypoints", "flags") if name in columns}
        plain: dict[str, Any] = {
            name: column.tolist() for name, column in values.items() if name != "flags" or column.any()
        }
        plain["label"] = list(map(canonical, columns["label"].to_list(part)))
        if "areas" in columns:
            plain["areas"] = np.nan_to_num(columns["areas"][part], nan=-1).tolist()
        if "mask_polygon" in columns:
            plain["masks"] = list(map(Masks.assemble(columns).to_coco, rows))
        return plain


class _Packer:
    def __init__(self, items: Sequence[Mapping[str, Any]], noun: str) -> None:
        self.items, self.noun = items, noun
        labels = self.arrays("labels")
        self.counts = [array.size for array in labels]
        filled = [array if array.ndim == 1 else array.reshape(-1) for array in labels if array.size]
        if len({array.dtype for array in filled}) > 1:  # joining them could round a large id
            filled = [array.astype(object) for array in filled]
        joined = np.concatenate(filled) if filled else np.empty(0, np.int64)
        self.labels = RawIds(joined, []) if joined.dtype == np.int64 else from_caller(joined, f"{noun}s: labels")
        for label in self.labels.others:
            try:
                canonical(label)
            except InputError as error:
                row = self.labels.to_list().index(label)
                raise self.fault_in_row(row, f"labels: {error}") from None

    def fault(self, position: int, cause: str) -> InputError:
        return InputError(f"{self.noun} {position + 1} of the batch: {cause} The batch was not added.")

    def fault_in_row(self, row: int, cause: str) -> InputError:
        return self.fault(int(np.searchsorted(offsets(self.counts), row, side="right")) - 1, cause)

    def values(self, key: str) -> list[Any]:
        try:
            return [item[key] for item in self.items]
        except (KeyError, TypeError, IndexError):
            at = next(i for i, item in enumerate(self.items) if not isinstance(item, Mapping) or key not in item)
            has = quote(list(self.items[at])) if isinstance(self.items[at], Mapping) else type(self.items[at]).__name__
            raise self.fault(at, f"it has no {key!r} ({has}). Give a dict an image, the predictions first.") from None

    def arrays(self, key: str, default: float | None = None) -> list[Array]:
        if default is None:
            values = self.values(key)
        else:
            values = [
                np.full(n, default) if (v := item.get(key)) is None else v for item, n in zip(self.items, self.counts)
            ]
        try:
            return [value if type(value) is np.ndarray else to_array(value) for value in values]
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.noun}s: {key} must have rows of one length: {error}") from None

    def column(self, key: str, arrays: list[Array], shape: tuple[int, ...] = ()) -> Array:
        """The arrays end to end, in single precision if that is how they came."""
        filled = []
        for position, (array, count) in enumerate(zip(arrays, self.counts)):
            if array.shape != (count, *shape) and (count or array.size):
                if array.size != count * np.prod(shape) or (shape and array.shape[-1] != shape[-1]):
                    raise self.fault(
                        position, f"{key} has shape {array.shape}, but its {count} labels need {(count, *shape)}."
                    )
                array = array.reshape(count, *shape)
            if count:
                filled.append(array)
        joined = np.concatenate(filled) if len(filled) > 1 else filled[0].copy() if filled else np.empty((0, *shape))
        try:
            return joined if joined.dtype.kind == "f" else joined.astype(np.float64)
        except (ValueError, TypeError):
            raise InputError(f"{self.noun}s: {key} must be numbers. The batch was not added.") from None

    def finite(self, key: str, arrays: list[Array], shape: tuple[int, ...] = ()) -> Array:
        column = self.column(key, arrays, shape)
        if np.count_nonzero(np.abs(column) <= _LARGEST) < column.size:
            row = int((np.abs(column.reshape(len(column), -1)) <= _LARGEST).all(axis=1).argmin())
            raise self.fault_in_row(row, f"{key} holds NaN or infinity. Check the model for divergence.")
        return column

    def shapes(self, layout: str, geometry: str, points: int) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        if geometry in ("bbox", "obb") or (geometry == "keypoints" and any("boxes" in item for item in self.items)):
            arrays, width = self.arrays("boxes"), layouts.numbers_in(layout)
            arrays = [box_rows(array, layout) if array.ndim > 2 else array for array in arrays]
            columns["boxes"] = self.finite("boxes", arrays, (width,))
        if geometry == "keypoints":
            arrays = list(map(keypoint_rows, self.values("keypoints")))
            for position, array in enumerate(arrays):
                if len(array) and array.shape[1] != points:
                    cause = f"it has {array.shape[1]} keypoints, but there are {points} sigmas. Give sigmas=, one each."
                    raise self.fault(position, cause)
            columns["keypoints"] = self.finite("keypoints", arrays, (points, 3))
        if geometry == "segm":
            masks = []
            for position, (value, count) in enumerate(zip(self.values("masks"), self.counts)):
                try:
                    masks += (own := masks_from_caller(value) if count else [])
                except BadRecord as fault:
                    raise self.fault(position, fault.cause) from None
                if len(own) != count:
                    raise self.fault(position, f"it has {len(own)} masks for {count} labels.")
            try:
                columns |= pack_masks(masks)
            except BadRecord as fault:
                raise self.fault_in_row(fault.index, fault.cause) from None
            unused = np.empty((len(masks), 4)), np.empty(len(masks)), np.empty(len(masks), np.int32)
            if (row := mask_kernel.survey(*Masks.assemble(columns)[:6], *unused)) >= 0:
                raise self.fault_in_row(row, CORRUPT)
        return columns

    def pack(self, columns: dict[str, Any], geometry: str) -> Packed:
        held = (kind for key, kind in _RICHER if kind != geometry and self.items and key in self.items[0])
        return Packed(self.counts, columns, next(held, None))


def pack_predictions(items: Sequence[Mapping[str, Any]], layout: str, geometry: str, points: int) -> Packed:
    packer = _Packer(items, "prediction")
    columns = {"label": packer.labels, "scores": packer.finite("scores", packer.arrays("scores"))}
    return packer.pack(columns | packer.shapes(layout, geometry, points), geometry)


def pack_targets(items: Sequence[Mapping[str, Any]], layout: str, geometry: str, points: int) -> Packed:
    packer = _Packer(items, "target")
    columns: dict[str, Any] = {"label": packer.labels, **packer.shapes(layout, geometry, points)}
    if "boxes" in columns and layout in layouts.UPRIGHT:
        smaller = np.minimum(*layouts.extents(columns["boxes"], layout))
        if np.count_nonzero(smaller < 0):
            box = columns["boxes"][smaller.argmin()].tolist()
            cause = f"the box {box} has a negative width or height, read as {layout}. Check box_format."
            raise packer.fault_in_row(int(smaller.argmin()), cause)
    given = set().union(*items)
    columns["flags"] = np.zeros(len(packer.labels.values), np.uint8)
    for key in given.intersection(_FLAGS):
        if any(map(np.count_nonzero, arrays := packer.arrays(key, 0))):
            columns["flags"][packer.column(key, arrays) != 0] |= _FLAGS[key]
    columns["areas"] = packer.column("area", packer.arrays("area", np.nan))
    if np.count_nonzero(wild := (columns["areas"] < 0) | (columns["areas"] == np.inf)):
        cause = "an area is negative or infinite. Correct it, or leave it out; half precision ends at 65,504."
        raise packer.fault_in_row(int(wild.argmax()), cause)
    return packer.pack(columns, geometry)


def check_mask_sizes(sides: Sequence[Packed]) -> None:
    """The masks of one image, on both sides, must be of one size."""
    first: dict[int, list[int]] = {}
    for side in sides:
        encoded, owner = side.columns["mask_polygon"] == 0, np.repeat(np.arange(len(side.counts)), side.counts)
        for position, size in zip(owner[encoded].tolist(), side.columns["mask_size"][encoded].tolist()):
            if (other := first.setdefault(position, size)) != size:
                raise InputError(
                    f"image {position + 1} of the batch: one mask's size is {size[0]} wide and {size[1]} high, and "
                    f"another's {other[0]} by {other[1]}. Resize masks to the original image. The batch was not added."
                )


def join(parts: Sequence[Packed]) -> dict[str, Any]:
    """The columns of several batches end to end, in double precision."""
    filled = [part.columns for part in parts if len(part.columns["label"].values)] or [parts[0].columns]
    columns: dict[str, Any] = {"label": RawIds.join([part["label"] for part in filled])}
    for name in filled[0].keys() - {"label"}:
        try:
            pieces = [part[name] for part in filled]
            columns[name] = np.concatenate(pieces, dtype=np.float64 if name in _NUMBERS else None)
        except (KeyError, ValueError):
            shapes = sorted({part[name].shape[1] if name in part else 0 for part in filled})
            raise InputError(
                f"Some batches have {shapes[0]} {name} a row, and some {shapes[-1]}. Give all alike."
            ) from None
    return columns
