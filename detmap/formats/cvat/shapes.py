"""Hold the shapes of a CVAT export side by side, and read one XML attribute of many elements at once."""

from itertools import takewhile
from typing import Self

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record
from detmap.formats.support.named_texts import NamedText
from detmap.formats.support.xml import Element
from detmap.formats.support.xml_pieces import Block


class Shapes(Record, frozen=True, kw_only=True):
    """S shapes of one block.

    Attributes:
        nodes: their elements.
        tags: the elements' names.
        tracks: each one's track, in a video.
        image: (S,) the position of each one's image.
    """

    block: Block
    nodes: list[Element]
    tags: list[str]
    tracks: list[Element] | None
    image: Ints

    @property
    def owners(self) -> list[Element]:
        """The elements that give the shapes their labels and groups: their tracks, or else their own."""
        return self.nodes if self.tracks is None else self.tracks

    def take(self, rows: list[int]) -> Self:
        """Return some of the shapes."""
        return self.replace(
            nodes=[self.nodes[row] for row in rows],
            tags=[self.tags[row] for row in rows],
            tracks=None if self.tracks is None else [self.tracks[row] for row in rows],
            image=self.image[rows],
        )

    def place(self, row: int) -> str:
        """Say where a shape stands."""
        return self.block.place(self.nodes[row])

    def named_texts(self) -> list[NamedText]:
        """Read the ``<attribute>`` elements of all shapes, and then for each shape those at the head of its track."""
        named_texts = [
            (row, child.get("name", ""), child.text or "")
            for row, node in enumerate(self.nodes)
            if len(node)
            for child in node
        ]
        heads = {track: _attributes_at_head(track) for track in set(self.tracks or ())}
        for row, track in enumerate(self.tracks or ()):
            named_texts += [(row, name, text) for name, text in heads[track]]
        return named_texts


def texts_of(nodes: list[Element], name: str) -> list[str]:
    """Return the text of an XML attribute in each of some elements, or "" where it is missing."""
    key = name.encode()  # lxml would encode it anew for each element
    return [node.get(key, "") for node in nodes]


def numbers_of(nodes: list[Element], name: str, block: Block, default: float | str = "") -> Floats:
    """Return the number in an XML attribute of each of some elements. Without a default, each must have it."""
    key = name.encode()
    numbers: list[float] = []
    try:
        for node in nodes:
            numbers.append(float(node.get(key, default)))
    except ValueError as error:
        faulty = nodes[len(numbers)]
        raise block.fault_at(faulty, error if name in faulty.attrib else KeyError(name)) from None
    return np.fromiter(numbers, np.float64, len(numbers))


def _attributes_at_head(track: Element) -> list[tuple[str, str]]:
    """Read the name and the text of each ``<attribute>`` that stands before the shapes of a track."""
    nodes = takewhile(lambda child: child.tag == "attribute", track)
    return [(node.get("name", ""), node.text or "") for node in nodes]
