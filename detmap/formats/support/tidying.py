"""Rewrite a text file so that only spaces, tabs and line breaks stand between its tokens.

Comments go, other separators become spaces, and each line keeps its number. Most files need none of that, and a quick
test lets them pass as they are.
"""

import re
from collections.abc import Callable, Sequence

from detmap._base.records import Record
from detmap.errors import InputError
from detmap.formats.support.text_files import decode_text

Splitter = Callable[[str], list[list[str]]]  # cuts a text into the tokens of each line

# What may start a comment or separate tokens, with the rare spaces and line breaks of ASCII.
_UNTIDY_BYTES = b"#,;\v\f\x1c\x1d\x1e\x1f"
_COMMENT = re.compile(r"^\s*#.*|(?<=[\d.])\s+#(?:\s.*|\D*)$")  # "part #3" is a class
# What a spreadsheet writes for a formula that failed. It would pass for the start of a comment.
_ERROR_VALUE = re.compile(r"#(?:N/A\b|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC|ERROR)!)")


class LineForm(Record, frozen=True, kw_only=True):
    """What every line of a format has, which tells separators from decimal commas and from marks in a word.

    Attributes:
        min_tokens: how many tokens it has at least.
        numbers: some of its tokens that are always numbers.
    """

    min_tokens: int
    numbers: slice


_WORD_THEN_BOX = LineForm(min_tokens=5, numbers=slice(-4, None))


def tidy_files(contents: Sequence[bytes], paths: Sequence[str], split: Splitter) -> Sequence[bytes]:
    """Tidy the contents of some files, or raise for one that is no text, or holds a spreadsheet's error value."""
    if _is_tidy(b"".join(contents)):
        return contents
    return [_tidy_file(content, path, split) for content, path in zip(contents, paths, strict=True)]


def tidy_text(text: str, split: Splitter) -> bytes:
    """Write a text again as its tokens, in UTF-8."""
    return "\n".join(map(" ".join, split(text))).encode()


def split_text(text: str, form: LineForm = _WORD_THEN_BOX) -> list[list[str]]:
    """Cut a text into the tokens of each line. A blank line or a comment stays, with no tokens, to be counted."""
    lines = text.splitlines()
    if "#" in text:
        lines = [_COMMENT.sub("", line) for line in lines]
    if "," in text or ";" in text:
        lines = [_with_spaces_as_separators(line, form) for line in lines]
    return list(map(str.split, lines))


def _is_tidy(content: bytes) -> bool:
    """Tell whether tidying would change no token of a text."""
    return content.isascii() and not any(byte in content for byte in _UNTIDY_BYTES)


def _tidy_file(content: bytes, path: str, split: Splitter) -> bytes:
    """Tidy the content of one file."""
    text = decode_text(content, path)
    _refuse_error_values(text, path)
    return tidy_text(text, split)


def _refuse_error_values(text: str, path: str) -> None:
    """Raise for a spreadsheet's error value outside a comment."""
    if not _ERROR_VALUE.search(text):
        return
    for number, line in enumerate(text.splitlines(), start=1):
        if value := _ERROR_VALUE.match(line, line.find("#")):
            raise InputError(
                f"{path}: line {number}: {value[0]} is a spreadsheet's error value. "
                "Correct the formula and save the file again, or remove the line."
            )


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
