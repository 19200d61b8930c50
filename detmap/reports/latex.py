"""Write a paper's table as a LaTeX ``tabular`` that needs only the package booktabs."""

import re
import unicodedata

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


def _title(column: Column) -> str:
    """Write a column's title, with a subscript as papers have it."""
    title = f"{escape(column.scope)} AP".strip()
    if column.subscript:
        title += rf"\textsubscript{{{escape(column.subscript)}}}"
    return title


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
    letter, *accents = unicodedata.normalize("NFD", character)
    return character <= _LAST_ACCENTED_LETTER and letter.isascii() and _OGONEK not in accents
