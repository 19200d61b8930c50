"""Decide which column of a table holds what: as stated, else by its name and its first cells."""

from collections.abc import Sequence

import pyarrow as pa

from detmap._base.records import Record
from detmap.errors import Notice, OtherSide
from detmap.formats.support.flags import FLAGS
from detmap.formats.support.scores import notices_of_truth_scores, numbers_among
from detmap.formats.table import column_names as usual
from detmap.formats.table.attributes import attribute_columns
from detmap.formats.table.box_columns import BoxColumns, take_box, take_image_size
from detmap.formats.table.class_column import take_class
from detmap.formats.table.column_roles import ColumnPool
from detmap.formats.table.header import Table
from detmap.formats.table.image_columns import ImageColumns, take_image, unknown_columns

_OPEN_IMAGES_SOURCES = frozenset(("xclick", "activemil"))  # how its boxes were drawn
_ONE_OR_BLANK = frozenset(("", "1", "1.0", "1,0"))


class ColumnPlan(Record, frozen=True, kw_only=True):
    """The position of each column that is read.

    Attributes:
        label: None for a table of one class.
        class_id: the ids that stand beside the names of the classes.
        score: None for ground truth.
        area: what the area ranges go by, for ground truth.
        image_size: the width and the height, or nothing.
        flags: the flag that each column sets.
        attributes: the position of each attribute by its title, if the request asks for them.
        notices: what was assumed in the choice.
    """

    image: ImageColumns
    label: int | None
    class_id: int | None
    score: int | None
    area: int | None
    box: BoxColumns
    image_size: tuple[int, ...]
    flags: dict[int, int]
    split: int | None
    attributes: dict[str, int] | None
    notices: tuple[Notice, ...]


def plan_columns(table: Table, sample: Sequence[pa.Array]) -> ColumnPlan:
    """Choose the columns of a table. `sample` holds the first cells of each.

    Each step takes its columns out of the pool, so the roles that are easiest to tell go first.
    """
    pool = ColumnPool(table, sample)
    box = take_box(pool)
    score = _take_score(pool)
    image_size = take_image_size(pool, box)
    area = _take_area(pool)
    flags = {pool.take(name): flag for name, flag in FLAGS.items() if pool.has(name)}
    split = pool.take_first(usual.SPLIT)
    image = take_image(pool, split)
    label = take_class(pool, image)
    class_id = pool.take_first(usual.CLASS_ID)
    pool.refuse_unused_roles()
    if "image" not in pool.stated:
        image = image.replace(unknown=unknown_columns(pool))
    return ColumnPlan(
        image=image,
        label=label,
        class_id=class_id,
        score=score,
        area=area,
        box=box,
        image_size=image_size,
        flags=flags if table.request.is_truth else {},
        split=split,
        attributes=attribute_columns(pool, flags) if table.request.with_attributes else None,
        notices=tuple(pool.notices),
    )


def _take_area(pool: ColumnPool) -> int | None:
    """Take the objects' areas. Only beside COCO's ``iscrowd`` is it known that ``area`` is in square pixels."""
    if pool.request.is_truth and pool.has("iscrowd"):
        return pool.take_first(["area"], blank_too=True)
    return None


def _take_score(pool: ColumnPool) -> int | None:
    """Take the column of scores. Ground truth may have one, which is not used."""
    has_verified_marks = "score" not in pool.stated and _confidence_means_verified(pool)
    if has_verified_marks:
        pool.take("confidence")
    score = pool.take_first(usual.SCORE, blank_too=True)
    if pool.request.is_truth:
        if score is not None:
            pool.notices += notices_of_truth_scores(pool.path, numbers_among(pool.cells_at(score)))
        return None
    if score is not None:
        return score
    if pool.request.scores_are_optional and not has_verified_marks:
        return None
    if has_verified_marks:
        raise OtherSide(
            f"{pool.path}: it looks like Open Images' ground truth, whose Confidence is no score. "
            f"If it holds detections, state {pool.flag} score=Confidence."
        )
    raise OtherSide(f"{pool.lacks('score', 'score')} {pool.request.other_kind_advice}")


def _confidence_means_verified(pool: ColumnPool) -> bool:
    """Tell whether ``Confidence`` is that of Open Images' ground truth, where a 1 says that the label is verified."""
    if not (pool.has("confidence") and pool.has("isgroupof")):
        return False
    values = set(pool.cells("confidence"))
    if values and values <= _ONE_OR_BLANK:
        return True
    side_is_open = pool.request.against is None
    return side_is_open and pool.has("source") and not _OPEN_IMAGES_SOURCES.isdisjoint(pool.cells("source"))
