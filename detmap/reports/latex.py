"""Write a paper's table as a LaTeX ``tabular`` that needs only the package booktabs."""

import re
import unicodedata
from itertools import groupby

from detmap.reports.layout import visible
from detmap.reports.paper import Cell, Column, Grid, legend

_SPELLINGS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # at the start of a row, the rule before would take them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    # The default font encoding has other signs in the places of these.
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\texttt{\char18}",
    "'": r"\texttt{\char13}",
    "±": r"$\pm$",
    "×": r"$\times$",
}
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"  # the letters that have a command of their name

# What pdfLaTeX sets from UTF-8 with no package: a few signs, and Latin letters with any accent but the ogonek.
_KNOWN_SIGNS = "ßæÆœŒøØłŁ–—†‡°"
_LAST_ACCENTED_LETTER = "ž"
_OGONEK = "\u0328"


def tabular(grid: Grid) -> str:
    """Write the table, after comments that say how its figures were made."""
    comments = [rf"{legend(grid)} It needs \usepackage{{booktabs}}.", *grid.signatures, *grid.cautions]
    lines = [f"% {visible(comment)}" for comment in comments]
    lines.append(rf"\begin{{tabular}}{{l{'r' * len(grid.columns)}}}")
    lines.append(r"\toprule")
    if grid.columns[0].scope:
        lines += _scope_lines(grid.columns)
    lines.append(_row(["Model", *map(_title, grid.columns)]))
    lines.append(r"\midrule")
    best = grid.best_cells()
    for row, (model, cells) in enumerate(grid.rows.items()):
        figures = [_figure(cell, bold=(row, column) in best) for column, cell in enumerate(cells)]
        lines.append(_row([escape(model), *figures]))
    lines.append(r"\bottomrule")
    lines.append(r"\end{tabular}")
    return "\n".join(lines) + "\n"


def _row(cells: list[str]) -> str:
    """Join the cells of one row."""
    return " & ".join(cells) + r" \\"


def _scope_lines(columns: list[Column]) -> list[str]:
    """Write the row of the data sets' names and the mean, and a rule under each that spans its columns."""
    titles = [""]
    rules = []
    first = 2  # LaTeX counts from 1, and the models' names come first
    for scope, members in groupby(column.scope for column in columns):
        width = len(list(members))
        titles.append(rf"\multicolumn{{{width}}}{{c}}{{{escape(scope)}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [_row(titles), " ".join(rules)]


def _title(column: Column) -> str:
    """Write a column's title, with a subscript as papers have it."""
    if column.subscript:
        return rf"AP\textsubscript{{{escape(column.subscript)}}}"
    return "AP"


def _figure(cell: Cell, *, bold: bool) -> str:
    """Write one figure, or a dash for an undefined one."""
    if cell.value is None:
        return "--"
    text = escape(cell.text())
    return rf"\textbf{{{text}}}" if bold else text


def escape(text: str) -> str:
    """Keep text from being read as LaTeX."""
    spelt = "".join(map(_spell, unicodedata.normalize("NFC", visible(text))))
    return re.sub(r"([-,])(?=\1)", r"\1{}", spelt)  # or a pair of them would merge into another sign


def _spell(character: str) -> str:
    """Write one character. One that would stop pdfLaTeX shows there as its code, and as itself in XeTeX and LuaTeX."""
    if character in _SPELLINGS:
        return _SPELLINGS[character]
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return f"$\\{name.lower() if character.islower() else name.title()}$"
    if character.isascii() or character in _KNOWN_SIGNS or _is_accented_letter(character):
        return character
    return rf"{{\ifdefined\Umathchar {character}\else[U+{ord(character):04X}]\fi}}"


def _is_accented_letter(character: str) -> bool:
    """Tell whether a character is a Latin letter with an accent that the default fonts have."""
    letter_and_accents = unicodedata.normalize("NFD", character)
    return character <= _LAST_ACCENTED_LETTER and letter_and_accents[0].isascii() and _OGONEK not in letter_and_accents
