"""Choose the column of a table that holds the class, or name the one class of a table that has none."""

from collections.abc import Sequence

import numpy as np

from detmap.data.ids import canonical
from detmap.data.rows import REGION
from detmap.data.tables import fold, image_name
from detmap.errors import InputError, Notice, count, first_few, quote
from detmap.formats.support.columns import ONLY_CLASS
from detmap.formats.support.numbers import NUMBER
from detmap.formats.table import column_names as usual
from detmap.formats.table.column_roles import ColumnPool
from detmap.formats.table.header import Table
from detmap.formats.table.image_columns import ImageColumns


def take_class(pool: ColumnPool, image: ImageColumns) -> int | None:
    """Take the column of classes. Returns None for a table that has only one class."""
    if "class" in pool.stated:
        return pool.take("class")
    of_names = pool.filled(usual.CLASS_NAME)
    best = next(iter(of_names + pool.filled(usual.CLASS_ID)), None)
    if _name_is_class(pool, best, image):
        return pool.take("name")
    if best is None:
        return _take_blank_or_none(pool)
    # A column that follows from the best one, as a supercategory does, is no rival.
    rivals = [name for name in of_names[1:] if not _determines(pool.cells(best), pool.cells(name))]
    if not rivals:
        return pool.take(best)
    return _take_the_one_like_the_truth(pool, [best, *rivals])


def name_only_class(table: Table) -> str:
    """Name the class of a table that has no column for it. Detections have the ground truth's."""
    request = table.request
    truth = request.against
    if truth is None or request.rules.class_agnostic:
        return ONLY_CLASS
    titles = truth.classes.titles()
    is_object = (truth.flags & REGION) == 0
    present = [titles[label] for label in np.unique(truth.label[is_object]).tolist()]
    if len(present) > 1:
        raise InputError(
            f"{table.path}: it has no class column, and the ground truth has {count(len(present), 'class')} "
            f"({first_few(present)}). Name the column with {request.flag('columns')} class=COLUMN, or leave classes "
            "out with --class-agnostic."
        )
    return present[0] if present else ONLY_CLASS


def _take_the_one_like_the_truth(pool: ColumnPool, rivals: list[str]) -> int:
    """Take the only one of several columns that has classes of the ground truth, with a notice, or raise."""
    titles = [pool.title(name) for name in rivals]
    known = set(map(_class_key, pool.request.known_classes))
    fitting = [name for name in rivals if not known.isdisjoint(map(_class_key, set(pool.cells(name))))]
    if len(fitting) != 1:
        raise InputError(
            f"{pool.path}: the columns {first_few(titles)} could each be the class, and they differ. "
            f"Name the right one, as in {pool.flag} class={titles[0]}."
        )
    title = pool.title(fitting[0])
    message = (
        f"{pool.path}: of the columns {first_few(titles)}, only {quote(title)} has the ground truth's classes, and is "
        f"read as the class. To state it: {pool.flag} class={title}."
    )
    pool.notices.append(Notice("columns-inferred", message))
    return pool.take(fitting[0])


def _class_key(text: str) -> str:
    """Give a class one spelling, whether it is a name or a number."""
    return fold(str(canonical(text.strip())))


def _name_is_class(pool: ColumnPool, best: str | None, image: ImageColumns) -> bool:
    """Tell whether ``name`` is the class. Beside a class column it is only if it names that column's numbers."""
    if not pool.filled(["name"]):
        return False
    names = pool.cells("name")
    images = pool.cells_at(image.certain[-1])
    if names and all(image_name(name) == image_name(other) for name, other in zip(names, images)):
        return False
    if best is None:
        return True
    classes = pool.cells(best)
    are_numbered = all(NUMBER.fullmatch(text.strip()) for text in set(classes) if text.strip())
    return are_numbered and _determines(classes, names) and _determines(names, classes)


def _determines(first: Sequence[str], second: Sequence[str]) -> bool:
    """Tell whether each value of the first column goes with only one of the second."""
    pairs = {(fold(one), fold(other)) for one, other in set(zip(first, second)) if one and other}
    return len(pairs) == len({one for one, _ in pairs})


def _take_blank_or_none(pool: ColumnPool) -> int | None:
    """Accept that a table has one class, unless a column that is not understood could hold several."""
    for name in (*usual.CLASS_NAME, *usual.CLASS_ID):
        if pool.has(name):  # it is blank so far, and its rows will say so if they have boxes
            return pool.take(name)
    if pool.request.columns or pool.request.rules.class_agnostic:
        return None
    for name in pool.left_over():
        if name not in usual.NEVER_A_CLASS and pool.holds_labels(name):
            advice = f"If the table has one class, state {pool.flag} _={pool.title(name)}."
            raise InputError(f"{pool.lacks('class', 'class')} {advice}")
    return None
