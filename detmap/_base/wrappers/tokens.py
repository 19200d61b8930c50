"""Cut UTF-8 text into lines and tokens."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, offsets
from detmap._base.kernels import tokens as kernel
from detmap._base.records import Record


class Tokens(Record, frozen=True, kw_only=True):
    """N lines that are not blank, and T tokens. A run of tokens is given by its start and its end among the T.

    Attributes:
        text: what was cut.
        byte_starts: (T,) where each token starts in `text`.
        byte_ends: (T,) where it ends.
        is_number: (T,)
        values: (T,) the value of each number, and anything for other tokens.
        line_starts: (N,) each line's first token.
        line_ends: (N,) the token after its last.
        locations: (N, 2) int32: the index of each line's file, and its number there, from 1.
    """

    text: bytes
    byte_starts: Ints
    byte_ends: Ints
    is_number: Bools
    values: Floats
    line_starts: Ints
    line_ends: Ints
    locations: Ints

    def of_lines(self, is_kept: Bools) -> Self:
        """Keep only some of the lines. The tokens keep their positions."""
        return self.replace(
            line_starts=self.line_starts[is_kept],
            line_ends=self.line_ends[is_kept],
            locations=self.locations.compress(is_kept, axis=0),
        )

    def count_numbers_before(self, ends: Ints) -> Ints:
        """Count (N,) the numbers in a row that each line has just before a token, as int32."""
        after_words = np.flatnonzero(np.append(True, ~self.is_number))
        run_starts = after_words[np.searchsorted(after_words, ends, side="right") - 1]
        return (ends - np.maximum(run_starts, self.line_starts)).astype(np.int32)

    def spell(self, starts: Ints, ends: Ints) -> tuple[Ints, list[str]]:
        """Return each run's position in a list of texts, and that list. A text has one space between its tokens."""
        is_empty = ends <= starts
        byte_starts = self.byte_starts[np.where(is_empty, 0, starts)]
        byte_ends = np.where(is_empty, byte_starts, self.byte_ends[ends - 1])
        codes = np.empty(len(starts), np.int64)
        texts: list[bytes] = kernel.spell(data=self.text, starts=byte_starts, ends=byte_ends, codes=codes)
        return codes, [b" ".join(text.split()).decode() for text in texts]

    def passes(self, starts: Ints, ends: Ints, test: Callable[[str], bool], *, where: Bools) -> Bools:
        """Tell which runs pass a test of their text. Those that `where` leaves out fail untried."""
        passed = np.zeros(len(where), np.bool_)
        if where.any():
            codes, texts = self.spell(starts[where], ends[where])
            passed[where] = np.array(list(map(test, texts)))[codes]
        return passed


def cut(
    files: Sequence[bytes],
    *,
    first_file: int,
    word_position: int | None,
    unusual_number: Callable[[bytes], float | None],
) -> Tokens:
    """Cut the texts of some files at their spaces, tabs and line breaks, and convert the tokens that are numbers.

    Args:
        first_file: the index of the first of the files.
        word_position: the token of each line that is never a number, if there is one.
        unusual_number: returns the value of a token that `float` refuses, or None if it has none.
    """
    text = b"\n".join([*files, b""])  # the kernel counts on a line feed at the end of each file
    file_ends = offsets([len(file) + 1 for file in files])[1:]
    most_tokens = len(text) // 2  # room that is never written takes no memory
    starts = np.empty(most_tokens, np.int64)
    ends = np.empty(most_tokens, np.int64)
    counts = np.empty(most_tokens, np.int32)
    locations = np.empty((most_tokens, 2), np.int32)
    n_lines, n_tokens = kernel.cut(
        text=text, file_ends=file_ends, starts=starts, ends=ends, counts=counts, locations=locations
    )
    starts = starts[:n_tokens]
    ends = ends[:n_tokens]
    counts = counts[:n_lines]
    locations[:n_lines, 0] += first_file
    line_bounds = offsets(counts)

    is_number = np.ones(n_tokens, np.uint8)
    if word_position is not None:
        is_number[line_bounds[:-1][counts > word_position] + word_position] = 0
    values = np.empty(n_tokens)
    kernel.convert(
        data=text, starts=starts, ends=ends, is_number=is_number, values=values, unusual_number=unusual_number
    )
    return Tokens(
        text=text,
        byte_starts=starts,
        byte_ends=ends,
        is_number=is_number.view(np.bool_),
        values=values,
        line_starts=line_bounds[:-1],
        line_ends=line_bounds[1:],
        locations=locations[:n_lines],
    )
