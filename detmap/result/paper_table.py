"""The table of a paper, as users hold it."""

from collections.abc import Callable

from detmap._base import output
from detmap.reports import latex, layout, paper
from detmap.settings.keywords import StrPath

# Takes the name of a method and the paths that it would write, and refuses any that is an input.
Guard = Callable[[str, list[StrPath]], None]


class PaperTable:
    """Models by AP in percent, with the best in bold. ``print`` and a notebook show it."""

    def __init__(self, grid: paper.Grid, guards: list[Guard]) -> None:
        """Wrap the figures. Users get a table from `detmap.table`, or from a result's ``table``."""
        self._grid = grid
        self._guards = guards

    def to_dict(self) -> dict[str, dict[str, object]]:
        """Return the unrounded percentages, by model and then by the CSV file's column."""
        header, rows = paper.csv_table(self._grid)
        return {str(name): dict(zip(header[1:], figures)) for name, *figures in rows}

    def to_markdown(self) -> str:
        """Return the table as Markdown."""
        return layout.to_markdown(self._blocks())

    def to_latex(self) -> str:
        """Return the table as a LaTeX ``tabular``, which needs the package booktabs."""
        return latex.tabular(self._grid)

    def save_markdown(self, path: StrPath) -> None:
        """Write the table as Markdown."""
        self._protect_inputs("save_markdown", path)
        with output.writing(path) as file:
            file.write(self.to_markdown())

    def save_latex(self, path: StrPath) -> None:
        """Write the table as LaTeX."""
        self._protect_inputs("save_latex", path)
        with output.writing(path) as file:
            file.write(self.to_latex())

    def save_csv(self, path: StrPath) -> None:
        """Write a CSV row for each model, with unrounded percentages."""
        self._protect_inputs("save_csv", path)
        header, rows = paper.csv_table(self._grid)
        output.write_csv(header, rows, path)

    def __repr__(self) -> str:
        """Return the table as plain text."""
        from detmap.reports.terminal import to_terminal

        return to_terminal(self._blocks())

    def _repr_html_(self) -> str:
        """Return the table as a notebook shows it."""
        return layout.to_html(self._blocks())

    def _blocks(self) -> list[layout.Block]:
        """Lay the table out, with the settings behind it."""
        signatures = [layout.Signature(text=line) for line in self._grid.signatures]
        return [*paper.blocks(self._grid), *signatures]

    def _protect_inputs(self, method: str, path: StrPath) -> None:
        """Refuse to save over anything that one of the results was read from."""
        for guard in self._guards:
            guard(method, [path])
