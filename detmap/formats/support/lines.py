"""Read text files whose every line is a word and some numbers.

A line is cut into tokens at its spaces. Its numbers are the tokens at its end, and its word is all that stands before
them. A format whose lines are otherwise says so in its `Syntax`.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, offsets, spans
from detmap._base.kernels import ESCAPE
from detmap._base.records import Record
from detmap._base.wrappers.tokens import Tokens, cut
from detmap.data.ids import RawIds
from detmap.data.rows import DIFFICULT
from detmap.errors import InputError, Notice, OtherSide
from detmap.formats.support import tidying
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.numbers import NUMBER, to_float

_DIFFICULT_WORD = "difficult"  # a line may end in it
_SAMPLED_LINES = 200  # enough to tell a format by
_QUOTED = re.compile(r"""(["'])(.*)\1""")
_WITH_EXPONENT = re.compile(r"\d\.\d+e\+\d\d", re.IGNORECASE)


class Batch(Record, frozen=True, kw_only=True):
    """The columns of `Lines`, for some of the files."""

    words: RawIds
    numbers: Floats
    widths: Ints
    flags: Ints
    locations: Ints


class Syntax(Record, frozen=True, kw_only=True):
    """How the lines of a format are written.

    Attributes:
        split: cuts a text into the tokens of each line, whatever separators and comments it has.
        word_position: the token of a line at which its word starts, even if that is a number. None for no word.
        arrange: makes the columns of some lines.
    """

    split: tidying.Splitter
    word_position: int | None
    arrange: Callable[[Tokens], Batch]


class Lines(Record, frozen=True, kw_only=True):
    """N lines that are not blank.

    Attributes:
        fileset: the files that they are from.
        words: (N,) what each starts with.
        numbers: all their numbers, end to end.
        widths: (N,) how many numbers each has.
        flags: (N,) DIFFICULT where a line ends in that word.
        locations: (N, 2) the index of each line's file, and its number there, from 1.
        notices: what the rows will say of them.
    """

    fileset: FileSet
    words: RawIds
    numbers: Floats
    widths: Ints
    flags: Ints
    locations: Ints
    notices: tuple[Notice, ...] = ()

    def __len__(self) -> int:
        """Count the lines."""
        return len(self.widths)

    @property
    def starts(self) -> Ints:
        """(N,) the position of each line's first number in `numbers`."""
        return offsets(self.widths)[:-1]

    @property
    def distinct_words(self) -> list[str]:
        """The words that occur, in order of first sight. Those of lines that were left out may be among them."""
        return list(map(str, self.words.others))

    def table(self, count: int, skip: int = 0) -> Floats:
        """Return (N, count) the numbers of each line after its first `skip`. Every line must have that many."""
        if len(self.numbers) == count * len(self):
            return self.numbers.reshape(-1, count)
        first = self.starts + skip
        return self.numbers.take(first[:, None] + np.arange(count))

    def word_list(self) -> list[str]:
        """Return the word of each line."""
        return list(map(str, self.words.to_list()))

    def start_with(self, is_wanted: Callable[[str], object]) -> Bools:
        """Tell (N,) which lines have a word that passes a test. Each distinct word is tested once."""
        passes = np.array([bool(is_wanted(word)) for word in self.distinct_words], np.bool_)
        return passes[self.words.values - ESCAPE]

    def take(self, rows: Ints) -> Self:
        """Return some of the lines."""
        return self.replace(
            words=RawIds(values=self.words.values[rows], others=self.words.others),
            numbers=self.numbers[spans(self.starts[rows], self.widths[rows])],
            widths=self.widths[rows],
            flags=self.flags[rows],
            locations=self.locations[rows],
        )

    def with_notice(self, notice: Notice) -> Self:
        """Return the same lines with one more notice."""
        return self.replace(notices=(*self.notices, notice))

    def place(self, row: int) -> str:
        """Say where a line stands."""
        file, line = self.locations[row]
        return f"{self.fileset.files[file]}: line {line}"

    def require(self, fits: Bools, wanted: str, advice: str = "") -> None:
        """Raise unless all (N,) lines fit. `wanted` says what a line must be."""
        if not fits.all():
            raise self.misfit_error(fits, wanted, advice)

    def misfit_error(self, fits: Bools, wanted: str, advice: str = "") -> InputError:
        """Make the error for the first line that does not fit. If most do not, the files may be the other side's."""
        row = int(fits.argmin())
        message = (
            f"{self.place(row)}: it ends in {self.widths[row]} numbers, but a line must be {wanted}. "
            f"Correct it, or move the file away if it holds no labels. {advice}"
        )
        error = InputError if fits.mean() > 0.5 else OtherSide
        return error(message.rstrip())


def words_between(tokens: Tokens, starts: Ints, ends: Ints) -> RawIds:
    """Return the words that some runs of tokens make."""
    codes, words = tokens.spell(starts, ends)
    return RawIds(values=codes + ESCAPE, others=words)


def _word_then_numbers(tokens: Tokens) -> Batch:
    """Make the columns of lines that each have a word, some numbers, and perhaps the word for a difficult object."""
    is_difficult = _end_in_difficult(tokens)
    ends = tokens.line_ends - is_difficult
    widths = tokens.count_numbers_before(ends)
    word_ends = ends - widths
    is_kept = tokens.is_number.copy()
    is_kept[spans(tokens.line_starts, word_ends - tokens.line_starts)] = False
    return Batch(
        words=words_between(tokens, tokens.line_starts, word_ends),
        numbers=tokens.values[is_kept],
        widths=widths,
        flags=np.where(is_difficult, DIFFICULT, 0).astype(np.uint8),
        locations=tokens.locations,
    )


def _end_in_difficult(tokens: Tokens) -> Bools:
    """Tell (N,) which lines have the word for a difficult object as the last of several tokens."""
    last = tokens.line_ends - 1
    ends_in_word = (last > tokens.line_starts) & ~tokens.is_number[last]
    return tokens.passes(last, tokens.line_ends, lambda word: word.lower() == _DIFFICULT_WORD, where=ends_in_word)


WORD_THEN_NUMBERS = Syntax(split=tidying.split_text, word_position=0, arrange=_word_then_numbers)


def first_lines(fileset: FileSet) -> str:
    """Return enough lines from the start of the files to tell their format by."""
    return "\n".join(fileset.head.splitlines()[:_SAMPLED_LINES])


def sample_lines(fileset: FileSet) -> Lines:
    """Read the first few lines, as if they were those of one file."""
    text = tidying.tidy_text(first_lines(fileset), WORD_THEN_NUMBERS.split)
    return _as_lines(fileset, _parse([text], WORD_THEN_NUMBERS, first_file=0))


def read_lines(fileset: FileSet, syntax: Syntax = WORD_THEN_NUMBERS) -> Lines:
    """Read every line of every file."""
    return _as_lines(fileset, fileset.gather_here(partial(_parse_files, fileset, syntax)))


def _parse_files(fileset: FileSet, syntax: Syntax, files: range, contents: list[bytes]) -> Batch:
    """Turn the contents of the files with these indices into columns."""
    texts = tidying.tidy_files(contents, fileset.files[files.start : files.stop], syntax.split)
    return _parse(texts, syntax, first_file=files.start)


def _parse(texts: Sequence[bytes], syntax: Syntax, first_file: int) -> Batch:
    """Turn the tidy texts of some files into columns."""
    tokens = cut(texts, first_file=first_file, word_position=syntax.word_position, unusual_number=_unusual_number)
    return syntax.arrange(tokens)


def _unusual_number(token: bytes) -> float | None:
    """Convert a long number with a decimal comma, or with the digits of another script. Any other token gives None."""
    text = token.decode()
    return to_float(text) if NUMBER.fullmatch(text) else None


def _as_lines(fileset: FileSet, batch: Batch) -> Lines:
    """Finish the columns of all files, where each distinct word needs to be spelt plainly only once."""
    words = RawIds(values=batch.words.values, others=[_plain_word(str(word)) for word in batch.words.others])
    return Lines(
        fileset=fileset,
        words=words,
        numbers=batch.numbers,
        widths=batch.widths,
        flags=batch.flags,
        locations=batch.locations,
    )


def _plain_word(word: str) -> str:
    """Spell a word without quotes, and a whole number without the exponent that ``numpy.savetxt`` gives it."""
    quoted = _QUOTED.fullmatch(word)
    if quoted:
        word = quoted[2]
    if _WITH_EXPONENT.fullmatch(word) and float(word).is_integer():
        return str(int(float(word)))
    return word
