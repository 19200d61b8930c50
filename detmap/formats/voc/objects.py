"""Find the objects of some parsed VOC files, and read any field of all of them at once."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from detmap._base.arrays import Ints
from detmap._base.records import Record
from detmap.formats.support import xml
from detmap.formats.support.flags import is_yes
from detmap.formats.support.xml import Element

_OBJECTS = "*/object"  # from the forest


class Objects(Record, frozen=True, kw_only=True):
    """The N objects of some files.

    Attributes:
        forest: the parent of the files' roots.
        nodes: the ``<object>`` elements.
        paths: of all files of the input.
        locations: (N, 2) the index of each one's file, and its number there, from 1.
    """

    forest: Element
    nodes: list[Element]
    paths: Sequence[str]
    locations: Ints

    def place(self, row: int) -> str:
        """Say where an object stands."""
        return object_place(self.paths, self.locations, row)

    def texts(self, field: str) -> list[str]:
        """Return each object's text of a field such as ``bndbox/xmin``, or else ""."""
        return xml.texts_of_each(self.forest, _OBJECTS, len(self.nodes), field)

    def below(self, path: str) -> tuple[list[int], list[Element]]:
        """Find the elements at a path below the objects. Returns the row of each one's object, and the elements."""
        elements = xml.select(self.forest, f"{_OBJECTS}/{path}")
        return self._rows_around(elements), elements

    def texts_below(self, path: str, n_elements: int, field: str) -> list[str]:
        """Return a field's text, or else "", for each of the elements at a path below the objects."""
        return xml.texts_of_each(self.forest, f"{_OBJECTS}/{path}", n_elements, field)

    def rows_holding(self, tags: Sequence[str]) -> list[int]:
        """Return an object's row for each element in it, at any depth, that has one of these names."""
        rows = self._rows_around(list(self.forest.iter(*tags)))
        return [row for row in rows if row >= 0]

    def _rows_around(self, elements: list[Element]) -> list[int]:
        """Return the row of the object that each element is in, or -1."""
        if not elements:
            return []
        row_of = dict(zip(self.nodes, count()))
        rows = []
        for element in elements:
            ancestor = element.getparent()
            while ancestor is not None and ancestor not in row_of:
                ancestor = ancestor.getparent()
            rows.append(-1 if ancestor is None else row_of[ancestor])
        return rows


def find_objects(forest: Element, paths: Sequence[str], files: range) -> Objects:
    """Find and number the objects of some files. Those that are marked as deleted are taken out of the forest."""
    nodes = xml.select(forest, _OBJECTS)
    file_of: dict[Element | None, int] = dict(zip(forest, files))
    file = np.array([file_of[node.getparent()] for node in nodes], np.int32)
    numbers = np.arange(1, len(nodes) + 1) - np.searchsorted(file, file)
    locations = np.column_stack([file, numbers]).astype(np.int32)
    return _without_deleted(Objects(forest=forest, nodes=nodes, paths=paths, locations=locations))


def object_place(paths: Sequence[str], locations: Ints, row: int) -> str:
    """Say where the object of a row stands."""
    file, number = locations[row].tolist()
    return f"{paths[file]}: object {number}"


def _without_deleted(objects: Objects) -> Objects:
    """Remove the objects that were deleted in the LabelMe web tool, which keeps them in its files."""
    rows, marks = objects.below("deleted[1]")
    deleted = [row for row, mark in zip(rows, marks) if is_yes(mark.text or "")]
    if not deleted:
        return objects
    for row in deleted:
        xml.remove(objects.nodes[row])
    nodes = xml.select(objects.forest, _OBJECTS)
    return objects.replace(nodes=nodes, locations=np.delete(objects.locations, deleted, axis=0))
