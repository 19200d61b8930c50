"""Rows that only fill each image's arrays up to one length, as data loaders and exported models add them."""

from collections.abc import Iterable

import numpy as np

from detmap._base.arrays import Array, Bools, Ints
from detmap._base.wrappers.batches import may_have_blank
from detmap.data.ids import Id
from detmap.data.shapes import blank_rows
from detmap.errors import Notice


def blank_boxes(boxes: Array) -> Bools | None:
    """Find the blank boxes, or None if there is none."""
    if not may_have_blank(boxes):
        return None
    blank = blank_rows(boxes)
    return blank if blank.any() else None


def class_signs(classes: Iterable[Id]) -> Ints:
    """Reduce classes to what tells padding: -1 for a negative id, 0, and 1 for a positive id or a name."""
    return np.array([_sign(key) for key in classes], np.int8)


def _sign(key: Id) -> int:
    """Return the sign of a class id. A name counts as positive."""
    if isinstance(key, str) or key > 0:
        return 1
    return -1 if key < 0 else 0


def find_padding(blank: Bools, signs: Ints, scores: Array | None) -> Bools:
    """Tell which blank rows are padding, given each row's `class_signs`.

    A model can really report an empty box of class 0, so a detection must also have no score, or no class.
    """
    if scores is None:
        return blank & (signs <= 0)
    return blank & ((signs < 0) | (scores <= 0))


def padding_notices(side: str, blank: Bools, padding: Bools, *, scored: bool) -> tuple[Notice, ...]:
    """Say what became of the blank rows. The words hold no count, so that Python warns once and not in each epoch."""
    notices = []
    if padding.any():
        sign = "a negative class or no score above 0" if scored else "class 0 or a negative one"
        message = f"{side}: rows that have an empty shape and {sign} are padding, and are left out."
        notices.append(Notice("padding-left-out", message))
    if not scored and (blank & ~padding).any():
        message = (
            f"{side}: rows that have an empty shape but a class count as objects. If they are padding, label them -1."
        )
        notices.append(Notice("blank-objects", message))
    return tuple(notices)
