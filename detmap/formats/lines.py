"""Text files whose every line is a word and some numbers."""

from collections.abc import Callable
from itertools import chain
from typing import NamedTuple

import numpy as np

from detmap.arrays import Bools, Floats, Ints, offsets
from detmap.data import Images, Rows, Source
from detmap.data.builder import Batch
from detmap.data.ids import RawIds, pack
from detmap.data.rows import DIFFICULT
from detmap.errors import InputError, OtherSide
from detmap.formats.files import Probe, decode_text
from detmap.formats.numbers import NUMBER
from detmap.formats.request import Request


class Lines(NamedTuple):
    """N lines that are not blank.

    Attributes:
        words: what each starts with.
        numbers: all their numbers, end to end.
        widths: (N,) how many numbers each has.
        flags: (N,) DIFFICULT where a line ends in that word.
        spots: (N, 2) file and line number.
    """

    probe: Probe
    words: RawIds
    numbers: Floats
    widths: Ints
    flags: Ints
    spots: Ints

    def table(self, count: int, skip: int | Ints = 0) -> Floats:
        """(N, count) the numbers of each line after the first `skip`."""
        if len(self.numbers) == count * len(self.widths):
            return self.numbers.reshape(-1, count)
        return self.numbers[(offsets(self.widths)[:-1] + skip)[:, None] + np.arange(count)]

    def require(self, fits: Bools, wanted: str) -> None:
        if not fits.all():
            (file, line), width = self.spots[fits.argmin()], self.widths[fits.argmin()]
            raise (InputError if fits.mean() > 0.5 else OtherSide)(
                f"{self.probe.files[file]}: line {line}: it ends in {width} numbers, but a line must be {wanted}. "
                "Correct it, or move the file away if it holds no labels."
            )

    def per_image(self, request: Request, source: Source, columns: Batch, layout: str, *, complete: bool) -> Rows:
        """Rows, where each file is an image and each word a class."""
        images = Images.of_names(self.probe.stems(), complete=complete)
        given = {"label": self.words, "flags": self.flags, "spots": self.spots} | columns
        source = source._replace(noun="line", files=self.probe.files)
        return request.rows(source, images, self.spots[:, 0].copy(), given, layout)


def tidy(line: str) -> list[str]:
    """A word and its numbers, from a line with other separators, decimal commas or spaces in the word."""
    tokens = line.replace(";", " ").split()
    flag = [tokens.pop()] if tokens and tokens[-1].lower() == "difficult" else []
    if len(tokens) < 5 or any(token.endswith(",") or token.count(",") > 1 for token in tokens[-4:]):
        tokens = " ".join(tokens).replace(",", " ").split()
    start = len(tokens)
    while start > 1 and NUMBER.fullmatch(tokens[start - 1]):
        start -= 1
    if not tokens or (tokens[0].startswith("#") and (tokens[0] == "#" or len(tokens) - start < 4)):
        return []
    return [" ".join(tokens[:start]).strip("\"'"), *(token.replace(",", ".") for token in tokens[start:]), *flag]


def sample(probe: Probe) -> list[list[str]]:
    """The first few lines, tidied, to tell a format by."""
    return [tokens for line in probe.head.splitlines()[:200] if (tokens := tidy(line))]


def read_lines(probe: Probe, split: Callable[[str], list[str]] = str.split) -> Lines:
    """Read every line, as `split` cuts it into a word and numbers."""

    def parse(chunk: range) -> Batch:
        texts = [decode_text(probe.content(index), probe.files[index]).splitlines() for index in chunk]
        lines = list(chain.from_iterable(texts))
        try:
            batch = _columns(list(map(split, lines)))
            if batch["widths"].min(initial=4) < 4 or "#" in batch["words"].others:
                raise ValueError
        except ValueError:
            batch = _columns([tidy(" ".join(split(line))) for line in lines])
        starts, at = offsets(list(map(len, texts))), batch.pop("at")
        file = np.searchsorted(starts, at, side="right") - 1
        return batch | {"spots": np.column_stack([file + chunk.start, at - starts[file] + 1]).astype(np.int32)}

    return Lines(probe, **probe.gather(parse))


def _columns(rows: list[list[str]]) -> Batch:
    at = np.flatnonzero(np.fromiter(map(len, rows), np.int32, len(rows)))
    rows = list(filter(None, rows))
    words = pack([row.pop(0) for row in rows])
    difficult = [bool(row) and len(row[-1]) == 9 and row[-1].lower() == "difficult" and bool(row.pop()) for row in rows]
    widths = np.fromiter(map(len, rows), np.int32, len(rows))
    numbers = np.fromiter(map(float, chain.from_iterable(rows)), np.float64, widths.sum())
    flags = np.array(difficult, np.uint8) * np.uint8(DIFFICULT)
    return {"words": words, "numbers": numbers, "widths": widths, "flags": flags, "at": at}
