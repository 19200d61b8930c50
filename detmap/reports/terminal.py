"""Render a report's blocks for a terminal or a log. Importing rich takes a while, so import this module late."""

import io
import textwrap
from collections.abc import Iterator, Sequence

import rich.table
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions
from rich.measure import Measurement
from rich.segment import Segment
from rich.style import Style

from detmap.reports.layout import Block, Heading, Signature, Table, visible

WIDTH = 80  # whatever the terminal's own, so that a log reads the same everywhere
MIN_WORD_WIDTH = 10  # a name that is cut any shorter says nothing
_UNLIMITED_WIDTH = 10_000  # for measuring, since rich reports no width beyond its console's

_HEADING_STYLE = Style(bold=True)
_TABLE_HEADER_STYLE = Style(underline=True)


def to_terminal(blocks: Sequence[Block], *, color: bool = False) -> str:
    """Render blocks as lines, with prose wrapped at `WIDTH`. With `color`, headings and table headers stand out."""

    def styled(line: str, style: Style) -> str:
        """Apply a style, if colour is wanted."""
        return style.render(line) if color else line

    lines: list[str] = []
    previous: Block | None = None
    for block in blocks:
        if isinstance(block, Table):
            if isinstance(previous, Signature | Table | str):
                lines.append("")
            header, *rows = _table_lines(block)
            lines.append(styled(header, _TABLE_HEADER_STYLE))
            lines.extend(rows)
        elif isinstance(block, Heading):
            if lines:
                lines.append("")
            for line in textwrap.wrap(visible(block.text), WIDTH):
                lines.append(styled(line, _HEADING_STYLE))
        elif isinstance(block, Signature):
            lines.append(visible(block.text))
        else:
            lines.extend(textwrap.wrap(visible(block), WIDTH, break_on_hyphens=False))
        previous = block
    return "\n".join(lines)


def _table_lines(table: Table) -> list[str]:
    """Let rich lay out a table, and return its lines with the header first."""
    grid = rich.table.Table.grid(padding=(0, 2, 0, 0))
    columns = []
    for position, cells in enumerate(zip(table.header, *table.rows)):
        holds_words = position in table.word_columns
        grid.add_column(no_wrap=not holds_words)
        columns.append(_Column(cells, holds_words=holds_words))
    grid.add_row(*columns)

    # Figures are never cut, so a table of very large counts may run over.
    console = Console(file=io.StringIO(), width=_UNLIMITED_WIDTH, force_jupyter=False, legacy_windows=False)
    width = max(WIDTH, console.measure(grid).minimum)
    lines = console.render_lines(grid, console.options.update_width(width), pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]


class _Column:
    """A whole column as one cell of rich's table.

    Its lines reach rich as segments, which are never read as markup. They also spare rich from wrapping each cell,
    which would nearly double the time that a table takes.
    """

    def __init__(self, cells: Sequence[str], *, holds_words: bool) -> None:
        """Take the column's cells, from the header down."""
        self.cells = [visible(cell) for cell in cells]
        self.holds_words = holds_words

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        """Tell rich the least and the most width that the column can use."""
        widest = max(cell_len(cell) for cell in self.cells)
        least = min(widest, MIN_WORD_WIDTH) if self.holds_words else widest
        return Measurement(minimum=least, maximum=widest)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        """Give rich the cells, one on each line, within the width that it has chosen."""
        for cell in self.cells:
            if self.holds_words:
                yield Segment(_cut_in_the_middle(cell, options.max_width))
            else:
                yield Segment(cell.rjust(options.max_width))  # figures are ASCII
            yield Segment.line()


def _cut_in_the_middle(text: str, width: int) -> str:
    """Shorten text to a width. Its end stays, since names often differ only there."""
    if cell_len(text) <= width:
        return text
    start = text[:width]
    end = text[len(text) - width // 4 :]
    while start and cell_len(f"{start}...{end}") > width:
        start = start[:-1]
    return f"{start}...{end}"
