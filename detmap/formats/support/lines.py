"""Read text files whose every line is a word and some numbers.

A line is cut into tokens at its spaces. Its numbers are the tokens at its end, and its word is all that stands before
them. Steps that only some files need, such as those for comments, commas or words with spaces, leave a plain line as it
is, and are skipped where a quick test shows that they would do nothing.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Self

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, offsets, spans
from detmap._base.kernels import ESCAPE
from detmap._base.records import Record
from detmap.data.ids import RawIds, pack
from detmap.data.rows import DIFFICULT
from detmap.errors import InputError, Notice, OtherSide
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.numbers import NUMBER, to_float
from detmap.formats.support.text_files import decode_text

Tokens = list[str]
Splitter = Callable[[str], list[Tokens]]  # cuts a text into the tokens of each line, the word first

DIFFICULT_WORD = "difficult"  # a line may end in it

_SAMPLED_LINES = 200  # enough to tell a format by
_COMMENT = re.compile(r"^\s*#.*|(?<=[\d.])\s+#(?:\s.*|\D*)$")  # "part #3" is a class
# What a spreadsheet writes for a formula that failed. It would pass for the start of a comment.
_ERROR_VALUE = re.compile(r"#(?:N/A\b|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!)")
_QUOTED = re.compile(r"""(["'])(.*)\1""")
_WITH_EXPONENT = re.compile(r"\d\.\d+e\+\d\d", re.IGNORECASE)


class LineForm(Record, frozen=True, kw_only=True):
    """What every line of a format has, which tells separators from decimal commas and from marks in a word.

    Attributes:
        min_tokens: how many tokens it has at least.
        numbers: some of its tokens that are always numbers.
    """

    min_tokens: int
    numbers: slice


_WORD_THEN_BOX = LineForm(min_tokens=5, numbers=slice(-4, None))


class _Parsed(Record, frozen=True, kw_only=True):
    """The columns of `Lines`, for some of the files."""

    words: RawIds
    numbers: Floats
    widths: Ints
    flags: Ints
    locations: Ints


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


def split_text(text: str, form: LineForm = _WORD_THEN_BOX) -> list[Tokens]:
    """Cut a text into the tokens of each line. A blank line or a comment stays, with no tokens, to be counted."""
    lines = text.splitlines()
    if "#" in text:
        lines = [_COMMENT.sub("", line) for line in lines]
    if "," in text or ";" in text:
        lines = [_with_spaces_as_separators(line, form) for line in lines]
    return list(map(str.split, lines))


def first_lines(fileset: FileSet) -> str:
    """Return enough lines from the start of the files to tell their format by."""
    return "\n".join(fileset.head.splitlines()[:_SAMPLED_LINES])


def sample_lines(fileset: FileSet) -> Lines:
    """Read the first few lines, as if they were those of one file."""
    return _as_lines(fileset, _parse([split_text(first_lines(fileset))], first_file=0))


def read_lines(fileset: FileSet, split: Splitter = split_text) -> Lines:
    """Read every line of every file."""
    return _as_lines(fileset, fileset.gather(partial(_parse_files, fileset, split)))


def _parse_files(fileset: FileSet, split: Splitter, files: range) -> _Parsed:
    """Read the files with these indices."""
    texts = (_read_text(fileset, index) for index in files)
    return _parse(list(map(split, texts)), first_file=files.start)


def _read_text(fileset: FileSet, index: int) -> str:
    """Return the text of one file, or raise for a spreadsheet's error value outside a comment."""
    path = fileset.files[index]
    text = decode_text(fileset.content(index), path)
    if not _ERROR_VALUE.search(text):
        return text
    for number, line in enumerate(text.splitlines(), start=1):
        if value := _ERROR_VALUE.match(line, line.find("#")):
            raise InputError(
                f"{path}: line {number}: {value[0]} is a spreadsheet's error value. "
                "Correct the formula and save the file again, or remove the line."
            )
    return text


def _with_spaces_as_separators(line: str, form: LineForm) -> str:
    """Replace a line's semicolons and commas by spaces, unless they are decimal commas or part of its word."""
    tokens = line.split()
    if len(tokens) < form.min_tokens or any(";" in token for token in tokens[form.numbers]):
        line = line.replace(";", " ")
        tokens = line.split()
    if len(tokens) < form.min_tokens or any(map(_has_separating_comma, tokens[form.numbers])):
        line = line.replace(",", " ")
    return line


def _has_separating_comma(token: str) -> bool:
    """Tell whether a token that should be a number has a comma that cannot be a decimal one."""
    return token.endswith(",") or token.count(",") > 1


def _parse(files: Sequence[list[Tokens]], first_file: int) -> _Parsed:
    """Turn the tokens of each line of each file into columns. This uses the tokens up."""
    all_lines = list(chain.from_iterable(files))
    locations = _locations(files, np.flatnonzero(_lengths(all_lines)), first_file)
    lines = list(filter(None, all_lines))
    words = [tokens.pop(0) for tokens in lines]
    flags = np.zeros(len(lines), np.uint8)
    numbers = _as_numbers(lines)
    if numbers is None:
        _move_flags(lines, flags)
        numbers = _as_numbers(lines)
    if numbers is None:
        numbers = _move_rest_of_words(lines, words)
    return _Parsed(words=pack(words), numbers=numbers, widths=_lengths(lines), flags=flags, locations=locations)


def _lengths(lines: list[Tokens]) -> Ints:
    """Count the tokens of each line."""
    return np.fromiter(map(len, lines), np.int32, len(lines))


def _locations(files: Sequence[list[Tokens]], positions: Ints, first_file: int) -> Ints:
    """Return (N, 2) the file and the line number for some positions among all the lines of the files."""
    first_lines_of_files = offsets(list(map(len, files)))
    file = np.searchsorted(first_lines_of_files, positions, side="right") - 1
    line = positions - first_lines_of_files[file] + 1
    return np.column_stack([file + first_file, line]).astype(np.int32)


def _as_numbers(lines: list[Tokens]) -> Floats | None:
    """Return all tokens as numbers, end to end, or None if one of them is no plain number."""
    try:
        return np.fromiter(map(float, chain.from_iterable(lines)), np.float64)
    except ValueError:
        return None


def _move_flags(lines: list[Tokens], flags: Ints) -> None:
    """Move the word for a difficult object from the end of a line to its flags."""
    for row, tokens in enumerate(lines):
        if tokens and tokens[-1].lower() == DIFFICULT_WORD:
            tokens.pop()
            flags[row] = DIFFICULT


def _move_rest_of_words(lines: list[Tokens], words: list[str]) -> Floats:
    """Move the tokens before a line's numbers to its word. Returns the numbers, which may have decimal commas."""
    for row, tokens in enumerate(lines):
        start = len(tokens)
        while start > 0 and NUMBER.fullmatch(tokens[start - 1]):
            start -= 1
        words[row] = " ".join([words[row], *tokens[:start]])
        del tokens[:start]
    return np.fromiter(map(to_float, chain.from_iterable(lines)), np.float64)


def _as_lines(fileset: FileSet, parsed: _Parsed) -> Lines:
    """Finish the columns of all files, where each distinct word needs to be spelt plainly only once."""
    words = RawIds(values=parsed.words.values, others=[_plain_word(str(word)) for word in parsed.words.others])
    return Lines(
        fileset=fileset,
        words=words,
        numbers=parsed.numbers,
        widths=parsed.widths,
        flags=parsed.flags,
        locations=parsed.locations,
    )


def _plain_word(word: str) -> str:
    """Spell a word without quotes, and a whole number without the exponent that ``numpy.savetxt`` gives it."""
    quoted = _QUOTED.fullmatch(word)
    if quoted:
        word = quoted[2]
    if _WITH_EXPONENT.fullmatch(word) and float(word).is_integer():
        return str(int(float(word)))
    return word
