"""Convert the cells of a table to typed columns, a chunk of rows at a time."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data import Attributes
from detmap.data.boxes import ROTATED
from detmap.data.geometry import RotatedBoxes
from detmap.data.ids import RawIds, pack
from detmap.data.tables import fold
from detmap.errors import InputError
from detmap.formats.support.arrow import distinct_texts, is_blank, plain_floats, to_ids, to_texts
from detmap.formats.support.numbers import NUMBER, to_float, to_numbers
from detmap.formats.support.splits import split_word
from detmap.formats.table.attributes import read_attributes
from detmap.formats.table.chunks import Chunk
from detmap.formats.table.class_column import name_only_class
from detmap.formats.table.column_plan import ColumnPlan
from detmap.formats.table.header import Table

_NO_OBJECT = frozenset(("", "nofinding", "background", "negative"))  # the class of a row that marks an empty image


class Batch(Record, frozen=True, kw_only=True):
    """R rows, of which N have an object. The others only say that their image exists.

    Attributes:
        locations: (R, 2) each row's file, and its number there.
        image_cells: (R,) for each column that may name an image, by its position.
        image_sizes: (R, 2) width and height, if the table has them; 0 where blank.
        has_object: (R,) which rows are the N.
        label: (N,)
        class_ids: (N,) if the table has them beside the names of the classes.
        bare_labels: the classes of the rows that have neither an image nor a box, and only declare a class.
        bare_class_ids: the ids in those rows.
        boxes: (N, 4), or wider in a rotated box format.
        corners: those of N rotated boxes, if the table has them beside upright ones.
        scores: (N,) for detections.
        flags: (N,)
        areas: (N,) if the table has them; NaN where blank.
        attributes: those of the N, if the request asks for them.
        splits: the names in the column of splits, also those of rows that are left out. They may repeat.
        n_placeholders: how many rows have a box that stands for no object.
    """

    locations: Ints
    image_cells: dict[int, RawIds]
    image_sizes: Floats | None
    has_object: Bools
    label: RawIds
    class_ids: RawIds | None
    bare_labels: list[str]
    bare_class_ids: list[str]
    boxes: Floats
    corners: RotatedBoxes | None
    scores: Floats | None
    flags: Ints
    areas: Floats | None
    attributes: Attributes | None
    splits: list[str]
    n_placeholders: int


class CellConverter:
    """Converts the chunks of one table, as its plan says."""

    def __init__(self, table: Table, plan: ColumnPlan) -> None:
        """Settle what holds for all chunks."""
        self.table = table
        self.plan = plan
        self.only_class = name_only_class(table) if plan.label is None else ""
        # DeepForest marks an image with no objects by a box of zeros.
        self.has_placeholders = table.request.is_truth and table.names_at(plan.image.certain) == ("imagepath",)

    def convert(self, chunk: Chunk) -> Batch:
        """Convert the rows of a chunk that are of the chosen split."""
        plan = self.plan
        splits = self._splits_in(chunk)
        is_bare_class = self._is_bare_class(chunk)
        bare = chunk.only(is_bare_class)
        rows = self._of_the_split(chunk.only(~is_bare_class))
        self._refuse_blank_images(rows)
        image_sizes = self._numbers(rows, plan.image_size, blank=0.0) if plan.image_size else None

        has_box = self._has_box(rows)
        boxes = self._numbers(rows.only(has_box), plan.box.numbers)
        has_object = has_box.copy()
        if self.has_placeholders:
            is_real = boxes.any(axis=1)
            has_object[has_box] = is_real
            boxes = boxes[is_real]
        objects = rows.only(has_object)
        batch = Batch(
            locations=rows.locations,
            image_cells={position: to_ids(rows.cells[position]) for position in plan.image.all_positions},
            image_sizes=image_sizes,
            has_object=has_object,
            label=self._labels(objects),
            class_ids=None if plan.class_id is None else to_ids(objects.cells[plan.class_id]),
            bare_labels=[] if plan.label is None else to_texts(bare.cells[plan.label]),
            bare_class_ids=[] if plan.class_id is None else to_texts(bare.cells[plan.class_id]),
            boxes=boxes,
            areas=None if plan.area is None else self._numbers(objects, [plan.area], blank=np.nan)[:, 0],
            flags=self._flags(objects),
            scores=self._scores(objects),
            corners=self._corners(objects),
            attributes=None if plan.attributes is None else read_attributes(objects, plan.attributes),
            splits=splits,
            n_placeholders=int(has_box.sum() - has_object.sum()),
        )
        self._refuse_angles(objects)
        return batch

    def _splits_in(self, chunk: Chunk) -> list[str]:
        """Return the names of the splits that some rows are of."""
        if self.plan.split is None:
            return []
        _, names = distinct_texts(chunk.cells[self.plan.split])
        return [name.strip() for name in names if name.strip()]

    def _of_the_split(self, chunk: Chunk) -> Chunk:
        """Keep the rows of the chosen split, if one is chosen and the table has a column for it."""
        chosen = self.table.request.options.split
        if self.plan.split is None or not chosen:
            return chunk
        codes, names = distinct_texts(chunk.cells[self.plan.split])
        is_chosen = np.array([split_word(name) == split_word(chosen) for name in names], np.bool_)
        return chunk.only(is_chosen[codes])

    def _is_bare_class(self, chunk: Chunk) -> Bools:
        """Tell which rows have a class, and neither an image nor a box. They declare a class with no objects."""
        plan = self.plan
        if plan.label is None:
            return np.zeros(len(chunk), np.bool_)
        is_bare = chunk.blank_in([*plan.image.certain, *plan.box.numbers])
        if is_bare.any():
            is_bare &= ~is_blank(chunk.cells[plan.label])
        return is_bare

    def _refuse_blank_images(self, chunk: Chunk) -> None:
        """Raise for a row that names no image."""
        for position in self.plan.image.certain:
            blank = is_blank(chunk.cells[position])
            if blank.any():
                place = chunk.place_of_first(blank)
                raise InputError(f"{place}: it names no image. Fill in its {self.table.header.titles[position]}.")

    def _has_box(self, chunk: Chunk) -> Bools:
        """Tell which rows have a box. The others must not have a class, but for one that says so."""
        has_box = ~chunk.blank_in(self.plan.box.numbers)
        if self.plan.label is None or has_box.all():
            return has_box
        empty = chunk.only(~has_box)
        codes, labels = distinct_texts(empty.cells[self.plan.label])
        for code, label in enumerate(labels):
            if fold(label.strip()) not in _NO_OBJECT:
                place = empty.place_of_first(codes == code)
                raise InputError(f"{place}: it has a class but no box. Give the box, or clear the class.")
        return has_box

    def _labels(self, objects: Chunk) -> RawIds:
        """Return the class of each object."""
        if self.plan.label is None:
            only_class = pack([self.only_class])
            return only_class.replace(values=only_class.values.repeat(len(objects)))
        return to_ids(objects.cells[self.plan.label])

    def _flags(self, objects: Chunk) -> Ints:
        """Return the flags of each object."""
        flags = np.zeros(len(objects), np.uint8)
        for position, flag in self.plan.flags.items():
            flags[objects.yes_or_no(position)] |= flag
        return flags

    def _scores(self, objects: Chunk) -> Floats | None:
        """Return the score of each detection."""
        if self.plan.score is None:
            return None
        return self._numbers(objects, [self.plan.score])[:, 0]

    def _corners(self, objects: Chunk) -> RotatedBoxes | None:
        """Return the rotated boxes that stand beside upright ones."""
        if not self.plan.box.corners:
            return None
        return RotatedBoxes(corners=self._numbers(objects, self.plan.box.corners).reshape(-1, 4, 2))

    def _numbers(self, chunk: Chunk, positions: Sequence[int], blank: float | None = None) -> Floats:
        """Convert some columns. `blank` is the value of a blank cell, which is otherwise an error."""
        numbers = np.empty((len(chunk), len(positions)))
        for index, position in enumerate(positions):
            column = plain_floats(chunk.cells[position], blank)
            if column is None:
                return self._formatted_numbers(chunk, positions, blank)
            numbers[:, index] = column
        return numbers

    def _formatted_numbers(self, chunk: Chunk, positions: Sequence[int], blank: float | None) -> Floats:
        """Convert some columns together, so that one can show what a comma means in another."""
        n_rows = len(chunk)
        texts = list(chain.from_iterable(to_texts(chunk.cells[position]) for position in positions))
        if blank is not None:
            texts = [text or f"{blank:g}" for text in texts]

        def place(index: int) -> str:
            """Say where one of the texts stands."""
            column, row = divmod(index, n_rows)
            return f"{chunk.place(row)}: {self.table.title_at(positions[column])}"

        return to_numbers(texts, place).reshape(len(positions), n_rows).T

    def _refuse_angles(self, objects: Chunk) -> None:
        """Raise for a box that is turned by an angle of unknown unit. Words, such as "front", turn nothing."""
        position = self.plan.box.unread_angle
        if position is None:
            return
        title = self.table.title_at(position)
        request = self.table.request
        codes, texts = distinct_texts(objects.cells[position])
        for code, text in enumerate(texts):
            number = NUMBER.match(text.strip())
            if number and abs(to_float(number[0])) > 0:
                raise InputError(
                    f"{objects.place_of_first(codes == code)}: {title} is {text.strip()}, and the table does not say "
                    f"in which unit or direction. State it with {request.flag('boxes')}, as one of "
                    f"{', '.join(ROTATED)}. "
                    f"If the column does not turn the box, leave it unused: {request.flag('columns')} _={title}."
                )
