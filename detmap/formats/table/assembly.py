"""Make the columns of a side from the chunks of a table, whatever they came from."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING

from detmap.data import Source
from detmap.data.boxes import looks_normalized, numbers_in
from detmap.data.builder import ColumnBuilder
from detmap.data.traits import FormatTraits
from detmap.errors import Notice, count
from detmap.formats.support.columns import Columns
from detmap.formats.support.rotated import holding_rotated_boxes
from detmap.formats.support.sheet import plain_name
from detmap.formats.support.splits import find_split, unchosen_split_notices
from detmap.formats.table import column_names as usual
from detmap.formats.table.cells import Batch, CellConverter
from detmap.formats.table.chunks import Chunk, map_on_threads
from detmap.formats.table.class_ids import with_classes
from detmap.formats.table.column_plan import ColumnPlan, plan_columns
from detmap.formats.table.column_roles import BOX_ROLES
from detmap.formats.table.header import Table
from detmap.formats.table.images import find_images

if TYPE_CHECKING:  # they import pyarrow.compute, so only the tables that need them load them
    from detmap.formats.table.one_cell import BoxInOneCell
    from detmap.formats.table.submission import Submission

_OPEN_IMAGES_TRAITS = FormatTraits(name="openimages", has_image_labels_beside=True)
_PLANNING_ROWS = 5_000  # their cells become Python strings, so they must be few


def read_table(table: Table, chunks: Iterator[Chunk], expected_rows: int = 0) -> Columns:
    """Read a table from one chunk or more. Its first rows help to tell what its columns hold."""
    first = next(chunks)
    if packed := _packed_boxes(table, first):
        titles = [*table.header.titles, *packed.titles]
        titles[packed.position] = ""  # it is used up
        table = table.replace(header=table.header.replace(titles=titles))
        first = packed.spread(first)
        chunks = map_on_threads(packed.spread, chunks)
    plan = plan_columns(table, [column[:_PLANNING_ROWS] for column in first.cells])
    converter = CellConverter(table, plan)
    builder = ColumnBuilder[Batch](expected_rows)
    for batch in map_on_threads(converter.convert, chain([first], chunks)):
        builder.add(batch)
    return _to_columns(builder.finish(), table, plan)


def _packed_boxes(table: Table, first: Chunk) -> "Submission | BoxInOneCell | None":
    """Choose what gives each number of a box its column, unless the table has those or the request names them."""
    names = table.header.names
    if usual.SUBMISSION in names:
        from detmap.formats.table.submission import Submission

        return Submission(table, first)
    states_box = not BOX_ROLES.isdisjoint(map(plain_name, table.request.columns or ()))
    if states_box or usual.has_box_columns(names) or set(names).isdisjoint(usual.BOX_IN_ONE_CELL):
        return None
    from detmap.formats.table.one_cell import BoxInOneCell

    return BoxInOneCell(table, first)


def _to_columns(batch: Batch, table: Table, plan: ColumnPlan) -> Columns:
    """Make columns of all rows that have an object."""
    request = table.request
    split = None
    if request.options.split and batch.splits:
        split = find_split(request.options.split, set(batch.splits), table.path)
    named = find_images(batch, table, plan)
    is_normalized = not request.box_format and looks_normalized(batch.boxes)
    objects = slice(None) if batch.has_object.all() else batch.has_object  # a slice copies nothing
    has_titles = table.header.lines > 0 or table.kind != "csv"
    source = Source(
        name=table.path,
        traits=_OPEN_IMAGES_TRAITS if _is_open_images(table, plan) else FormatTraits(name=table.kind),
        noun=table.noun,
        files=table.files,
        locations=batch.locations[objects],
        notices=_notices(batch, table, plan, is_normalized=is_normalized),
        split=split,
        image_columns=table.names_at(named.columns) if has_titles else (),
        varying_columns=named.varying_columns,
    )
    if plan.box.corners or numbers_in(plan.box.box_format) > 4:
        source = holding_rotated_boxes(source, request)
    columns = Columns(
        source=source,
        images=named.images,
        image=named.image[objects],
        label=batch.label,
        boxes=batch.boxes,
        box_format=f"{plan.box.box_format}-normalized" if is_normalized else plan.box.box_format,
        shapes=batch.corners,
        scores=batch.scores,
        flags=batch.flags,
        areas=batch.areas,
        attributes=batch.attributes,
    )
    return with_classes(columns, batch)


def _is_open_images(table: Table, plan: ColumnPlan) -> bool:
    """Tell Open Images' tables by the columns of their images and their classes."""
    if plan.label is None:
        return False
    return table.names_at([*plan.image.certain, plan.label]) == ("imageid", "labelname")


def _notices(batch: Batch, table: Table, plan: ColumnPlan, *, is_normalized: bool) -> tuple[Notice, ...]:
    """Say what was assumed of the table."""
    request = table.request
    notices = list(plan.notices)
    if is_normalized and not _is_open_images(table, plan):
        message = f"its boxes are read as shares of the image's size. If not, state {request.flag('boxes')}."
        notices.append(Notice("layout-inferred", f"{table.path}: {message}"))
    if batch.n_placeholders:
        message = f"{count(batch.n_placeholders, 'row')} with the box 0, 0, 0, 0 marked an image with no objects."
        notices.append(Notice("placeholder-rows", f"{table.path}: {message}"))
    if request.is_truth and not request.options.split:
        notices += unchosen_split_notices(set(batch.splits), table.path)
    return tuple(notices)
