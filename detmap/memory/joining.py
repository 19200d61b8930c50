"""Put one side of many batches end to end, as the rows that the pipeline scores."""

from collections.abc import Sequence

import numpy as np

from detmap._base.arrays import Array, Ints
from detmap.data import Attributes, Images, Rows, Source
from detmap.data.ids import RawIds
from detmap.errors import Notice
from detmap.formats.support.columns import Columns, to_rows
from detmap.formats.support.request import Request
from detmap.memory.packed import DEFAULT_BOX_FORMAT, Packed, Packing, common_format, converted


def join(parts: Sequence[Packed], source: Source, images: Images, image: Ints, packing: Packing) -> Rows:
    """Turn the N rows of some batches into rows in one box format. `image` is (N,) each one's index into `images`."""
    # A batch without rows says nothing about the format of the boxes, or about which columns there are.
    filled = [part for part in parts if part.n_rows] or [parts[0]]
    runs = _runs(filled)
    box_format = common_format({run.box_format for run in runs})
    boxes = [converted(run.boxes, run.box_format, box_format) for run in runs if run.boxes is not None]
    attributes = [part.attributes for part in filled if part.attributes is not None]
    columns = Columns(
        source=_with_remarks(source, parts),
        images=images,
        image=image,
        label=runs[0].labels if len(runs) == 1 else RawIds.join([run.labels for run in runs]),
        boxes=_end_to_end(boxes),
        box_format=box_format,
        scores=_end_to_end([run.scores for run in runs if run.scores is not None]),
        flags=_end_to_end([run.flags for run in runs if run.flags is not None]),
        areas=_end_to_end([run.areas for run in runs if run.areas is not None]),
        attributes=Attributes.join(attributes) if attributes else None,
    )
    rows = to_rows(columns, Request(is_truth=columns.scores is None, geometry=packing.geometry.name))
    shapes = [part.shapes for part in filled if part.shapes is not None]
    if shapes:
        rows = rows.with_shapes(type(shapes[0]).join(shapes))
    return _with_origin_of_format(rows, filled, packing)


def _runs(parts: Sequence[Packed]) -> list[Packed]:
    """Stretch each batch over those that follow it in its buffer and are read alike. Most epochs are one such run."""
    runs = []
    first = parts[0]
    stop = first.start
    for part in parts:
        follows = part.buffer is first.buffer and part.start == stop
        has_like_boxes = part.has_boxes == first.has_boxes and part.box_format == first.box_format
        if not (follows and has_like_boxes and part.other_labels == first.other_labels):
            runs.append(first.replace(stop=stop))
            first = part
        stop = part.stop
    runs.append(first.replace(stop=stop))
    return runs


def _end_to_end(pieces: list[Array]) -> Array | None:
    """Join the pieces of a column, if there are any. A single one is not copied."""
    if not pieces:
        return None
    return np.ascontiguousarray(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))


def _with_remarks(source: Source, parts: Sequence[Packed]) -> Source:
    """Add the batches' notices to a source, each once, and a geometry that any had beside the one that is scored."""
    other_geometries = [part.other_geometry for part in parts if part.other_geometry]
    notices = [notice for part in parts for notice in part.notices]
    return source.replace(also_holds=next(iter(other_geometries), None), notices=tuple(dict.fromkeys(notices)))


def _with_origin_of_format(rows: Rows, filled: Sequence[Packed], packing: Packing) -> Rows:
    """Record whether the box format was stated or declared, with a notice if only some boxes declared another."""
    declared: set[str | None] = set()
    for formats in {part.declared for part in filled}:
        declared |= formats or {None}
    format_is_known = packing.box_format is not None or None not in declared
    rows = rows.replace(source=rows.source.replace(box_format_stated=format_is_known))
    if not format_is_known and declared - {None, DEFAULT_BOX_FORMAT}:
        message = (
            f"{rows.source.name}: some boxes declare their format, and the others are read as {DEFAULT_BOX_FORMAT}. "
            "Indexing a BoundingBoxes tensor drops its format: wrap the result again, or state box_format."
        )
        rows = rows.with_notices(Notice("formats-mixed", message))
    return rows
