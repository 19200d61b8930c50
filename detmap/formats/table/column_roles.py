"""Hold the columns of a table to choose from, with the roles that a user gives them by title or in order."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from detmap.errors import InputError, Notice, first_few, quote
from detmap.formats.support.arrow import to_texts
from detmap.formats.support.flags import FLAGS
from detmap.formats.support.sheet import Header, plain_name
from detmap.formats.table import column_names as usual
from detmap.formats.table.header import Table

SAMPLED_ROWS = 200  # enough to tell what kind of text a column holds
_TITLES_LISTED = 40  # in an error: all those of any usual table
_FRACTION = re.compile(r"[-+]?\d*[.,]\d*[1-9]\d*([eE].*)?")
_UNUSED = "_"
BOX_ROLES = frozenset(name for box in usual.BOXES for name in box.names)

# Each role, by every name that it goes by. Those of a box, a size or a flag stand for themselves.
_ROLES = {
    **{name: name for name in (*BOX_ROLES, *usual.IMAGE_SIZE[0], *FLAGS)},
    **dict.fromkeys((*usual.FILE, *usual.FRAME, *usual.CONTAINER), "image"),
    **dict.fromkeys((*usual.CLASS_NAME, *usual.CLASS_ID), "class"),
    **dict.fromkeys(usual.SCORE, "score"),
    **dict.fromkeys(("angle", "rotation"), "angle"),
    **dict.fromkeys(usual.SPLIT, "split"),
}
_LISTING = (
    "image, class, score; a box as x, y, w, h or xmin, ymin, xmax, ymax or cx, cy, w, h or x1, y1 to x4, y4; "
    "angle, image_width, image_height, difficult, crowd, split; and _ for a column to leave unused"
)


class ColumnPool:
    """Holds a table's columns while they are chosen. A stated role hides its column's name, and beats a namesake.

    Attributes:
        flag: the option that states the roles.
        stated: the positions of the columns of each stated role.
        states_box: whether a part of a box is among those roles.
        free: the position of each other column, by its plain name.
        notices: what has been assumed so far.
    """

    def __init__(self, table: Table, sample: Sequence[pa.Array]) -> None:
        """Start with all columns to be had. `sample` holds the first cells of each."""
        self.path = table.path
        self.header = table.header
        self.request = table.request
        self._sample = sample
        self.flag = table.request.flag("columns")
        self.stated = _stated_roles(table)
        self.states_box = bool(BOX_ROLES.intersection(self.stated) - {"width", "height"})
        spoken_for = {position for positions in self.stated.values() for position in positions}
        titles = ["" if position in spoken_for else title for position, title in enumerate(table.header.titles)]
        self._unstated = table.header.replace(titles=titles)
        self.free = {name: position for position, name in enumerate(self._unstated.names) if name}
        self.notices: list[Notice] = []
        self._taken = {_UNUSED}

    def has(self, name: str) -> bool:
        """Tell whether a role or a column of this name is still to be had."""
        return name not in self._taken and (name in self.stated or name in self.free)

    def filled(self, names: Iterable[str]) -> list[str]:
        """Return those of the names that are to be had, without columns that are blank in a table that has rows."""
        return [name for name in names if self.has(name) and not self._is_blank(name)]

    def _is_blank(self, name: str) -> bool:
        """Tell whether a column has cells, and all are empty. The first one mostly settles that."""
        return self.cells(name, 1) == [""] and not any(self.cells(name))

    def cells(self, name: str, n_rows: int | None = None) -> list[str]:
        """Return the first cells of a role or a column."""
        position = self.stated[name][0] if name in self.stated else self.free[name]
        return self.cells_at(position, n_rows)

    def cells_at(self, position: int, n_rows: int | None = None) -> list[str]:
        """Return the first cells of the column at a position, as text."""
        return to_texts(self._sample[position][:n_rows])

    def holds_labels(self, name: str) -> bool:
        """Tell whether a column holds words or whole numbers, and not measurements."""
        values = {cell.strip() for cell in self.cells(name, SAMPLED_ROWS)}
        return not any(map(_FRACTION.fullmatch, values))

    def left_over(self) -> list[str]:
        """Return the names of the columns that have no stated role, and that nothing has taken."""
        return [name for name in self.free if self.has(name)]

    def unused(self) -> list[int]:
        """Return the positions of the columns that are left over, or that the user has set aside."""
        return [*(self.free[name] for name in self.left_over()), *self.stated.get(_UNUSED, ())]

    def listing(self) -> str:
        """List the titles of the columns, for an error."""
        return first_few([title for title in self.header.titles if title], _TITLES_LISTED)

    def title(self, name: str) -> str:
        """Return a column's name as it is written."""
        return self.header.titles[self.free[name]].strip()

    def take(self, name: str) -> int:
        """Use up a role or a column, and return its position."""
        self._taken.add(name)
        if name in self.stated:
            return self.stated[name][0]
        return self._unstated.position(name, self.path)

    def take_first(self, names: Sequence[str], *, blank_too: bool = False) -> int | None:
        """Use up the first of these that the table has. The first name of all is the role's."""
        if names[0] in self.stated:
            return self.take(names[0])
        present = self.filled(names)
        if blank_too and not present:
            present = [name for name in names if self.has(name)]
        return self.take(present[0]) if present else None

    def lacks(self, role: str, usual_name: str) -> str:
        """Say that the table lacks a column, and how to name it."""
        if isinstance(self.request.columns, tuple):
            return f"{self.flag}: no column of {self.path} has the role {role}. Give it to one."
        return (
            f"{self.header.place(self.path)}: the header has no {usual_name} column "
            f"({self.listing()}). Add one, or name it with {self.flag} {role}=COLUMN."
        )

    def refuse_unused_roles(self) -> None:
        """Raise for a stated role that nothing has taken, such as half of a second box."""
        unused = [role for role in self.stated if role not in self._taken]
        if unused:
            raise InputError(f"{self.flag}: {unused[0]} does not go with the other roles. Complete it, or remove it.")


def is_role(name: str) -> bool:
    """Tell whether a column with this plain name would be given a role."""
    return name in _ROLES


def _stated_roles(table: Table) -> dict[str, list[int]]:
    """Return the positions of the columns that the request gives to each role."""
    header = table.header
    path = table.path
    flag = table.request.flag("columns")
    stated = table.request.columns or {}
    if isinstance(stated, dict):
        pairs = [
            (_role(word, flag), _find_column(title, header, flag, path))
            for word, titles in stated.items()
            for title in titles
        ]
    else:
        pairs = [(_role(word, flag), position) for position, word in enumerate(stated)]
        if len(stated) > len(header.titles):
            raise InputError(
                f"{flag}: it has {len(stated)} roles, and the first lines of {path} have {len(header.titles)} columns. "
                "Give one role for each column, from the left."
            )
    roles: dict[str, list[int]] = {}
    for role, position in pairs:
        roles.setdefault(role, []).append(position)
    for role, positions in roles.items():
        if len(positions) > 1 and role not in ("image", _UNUSED):
            raise InputError(f"{flag}: {role} has {len(positions)} columns, which only image can. Give it one.")
    return roles


def _role(word: str, flag: str) -> str:
    """Return the role that a user's word stands for, or raise."""
    if word == _UNUSED:
        return _UNUSED
    if plain_name(word) not in _ROLES:
        raise InputError(f"{flag}: there is no role {quote(word)}. The roles are {_LISTING}.")
    return _ROLES[plain_name(word)]


def _find_column(title: str, header: Header, flag: str, path: str) -> int:
    """Find a column by its exact title, or else whatever its case and marks."""
    titles = [text.strip() for text in header.titles]
    if titles.count(title) == 1:
        return titles.index(title)
    if plain_name(title) not in header.names:
        listing = first_few(titles, _TITLES_LISTED)
        raise InputError(f"{flag}: {path} has no column {quote(title)}. Its columns are {listing}.")
    return header.position(plain_name(title), path)
