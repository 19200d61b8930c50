"""Describe a report as headings, sentences and tables, and write those as Markdown or HTML.

`terminal.py` renders the same blocks for a terminal.
"""

import re
from collections.abc import Callable, Sequence
from decimal import ROUND_FLOOR, Context

from detmap._base.records import Record

UNDEFINED = "-"
SCORE_DIGITS = 4  # significant digits, so that a threshold near 0 still shows

# Control characters, line breaks, changes of writing direction, and halves of surrogate pairs.
_INVISIBLE = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
_MARKDOWN_SYNTAX = r"""(?x)
    [\\`*\[\]|$~]       # syntax wherever it stands
    | (?<![^\W_])_      # an underscore at the start of a word
    | _(?![^\W_])       # or at its end
    | ^[#>]             # a heading or a quotation
    | ^[-+](?=[ ])      # an item of a list
"""


class Heading(Record, frozen=True, kw_only=True):
    """The title of the blocks that follow it."""

    text: str


class Signature(Record, frozen=True, kw_only=True):
    """A line with a signature. It is never wrapped, so that it can be copied or searched for whole."""

    text: str


class Table(Record, frozen=True, kw_only=True):
    """Rows of text under a header.

    Attributes:
        header: the title of each column.
        rows: one cell for each column.
        word_columns: the positions of the columns that hold words. They align left, and may be shortened to fit.
            The others hold figures, and align right.
        bold_cells: the row and column of each cell that stands out in Markdown and HTML.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    word_columns: tuple[int, ...] = (0,)
    bold_cells: frozenset[tuple[int, int]] = frozenset()


# A plain string is a paragraph.
Block = Heading | Signature | Table | str


def figure(value: float | None, *, signed: bool = False) -> str:
    """Format a count with thousands separators, and any other number to three decimals."""
    if value is None:
        return UNDEFINED
    sign = "+" if signed else ""
    if isinstance(value, int):
        return f"{value:{sign},}"
    return f"{value:{sign}.3f}"


def score_text(score_threshold: float | None) -> str:
    """Format a score threshold rounded down, so that typing it back keeps the detections at it."""
    if score_threshold is None:
        return UNDEFINED
    rounded = Context(prec=SCORE_DIGITS, rounding=ROUND_FLOOR).create_decimal(repr(score_threshold))
    return f"{rounded:g}"


def visible(text: str) -> str:
    """Spell out control characters, so that text cannot steer a terminal or break a line."""
    if text.isprintable():
        return text
    return re.sub(_INVISIBLE, lambda match: ascii(match[0]).strip("'"), text)


def to_markdown(blocks: Sequence[Block]) -> str:
    """Write blocks as Markdown. A heading that opens the report stands one level above the others."""
    parts = []
    for position, block in enumerate(blocks):
        if isinstance(block, Table):
            parts.append(_markdown_table(block))
        elif isinstance(block, Heading):
            level = "##" if position == 0 else "###"
            parts.append(f"{level} {_escape_markdown(block.text)}")
        elif isinstance(block, Signature):
            parts.append(_escape_markdown(block.text))
        else:
            parts.append(_escape_markdown(block))
    return "\n\n".join(parts) + "\n"


def _markdown_table(table: Table) -> str:
    """Write a table with pipes between its cells."""
    alignments = [":--" if column in table.word_columns else "--:" for column in range(len(table.header))]
    rows = [[_escape_markdown(title) for title in table.header], alignments]
    rows += _marked_up_rows(table, _escape_markdown, bold="**{}**")
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _marked_up_rows(table: Table, escape: Callable[[str], str], *, bold: str) -> list[list[str]]:
    """Escape the cells below the header, and put the bold ones into the template `bold`."""
    rows = [[escape(cell) for cell in row] for row in table.rows]
    for row, column in table.bold_cells:
        rows[row][column] = bold.format(rows[row][column])
    return rows


def _escape_markdown(text: str) -> str:
    """Keep text from being read as Markdown, as a formula or as HTML."""
    escaped = re.sub(_MARKDOWN_SYNTAX, r"\\\g<0>", visible(text))
    return escaped.replace("&", "&amp;").replace("<", "&lt;")


def to_html(blocks: Sequence[Block]) -> str:
    """Write blocks as a piece of HTML, for a notebook or for the report's page."""
    parts = []
    for block in blocks:
        if isinstance(block, Table):
            parts.append(_html_table(block))
        elif isinstance(block, Heading):
            parts.append(f"<h3>{_escape_html(block.text)}</h3>")
        elif isinstance(block, Signature):
            parts.append(f"<p>{_escape_html(block.text)}</p>")
        else:
            parts.append(f"<p>{_escape_html(block)}</p>")
    # The classes keep a notebook from typesetting what stands between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _html_table(table: Table) -> str:
    """Write a table inside an element that the page lets scroll."""
    header = _html_row(table, [_escape_html(title) for title in table.header], tag="th")
    rows = _marked_up_rows(table, _escape_html, bold="<b>{}</b>")
    body = "".join(_html_row(table, row, tag="td") for row in rows)
    return f"<div class=scroll><table><thead>{header}</thead><tbody>{body}</tbody></table></div>"


def _html_row(table: Table, cells: Sequence[str], *, tag: str) -> str:
    """Write one row of escaped cells. Each carries its alignment, since a notebook has no style sheet of ours."""
    elements = []
    for column, cell in enumerate(cells):
        side = "left" if column in table.word_columns else "right"
        elements.append(f"<{tag} style=text-align:{side}>{cell}</{tag}>")
    return f"<tr>{''.join(elements)}</tr>"


def _escape_html(text: str) -> str:
    """Keep text from being read as HTML."""
    import html  # the command loads this module on every run, and seldom writes HTML

    return html.escape(visible(text))
