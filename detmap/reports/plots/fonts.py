"""Find installed fonts for the letters that matplotlib's own lacks, such as Chinese and Devanagari."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.text import Text

from detmap.errors import count, quote

_PLACEHOLDER_FONT = "lastresort"  # it claims every letter, and draws a box for each
_REGULAR_WEIGHT = 400


def add_fallbacks(artist: Artist) -> None:
    """Let each text in an artist fall back on installed fonts for the letters that its own font lacks."""
    texts = [text for text in artist.findobj(Text) if not text.get_text().isascii()]
    families, _ = _cover(_beyond_usual_font(text.get_text() for text in texts))
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *families])


def describe_missing(names: Iterable[str]) -> str | None:
    """Say which names no installed font can write, or return None if all can be written."""
    distinct = list(dict.fromkeys(names))
    _, missing = _cover(_beyond_usual_font(distinct))
    unwritable = [name for name in distinct if not missing.isdisjoint(name)]
    if not unwritable:
        return None
    return (
        f"No installed font has all the letters of {count(len(unwritable), 'name')}, such as {quote(unwritable[0])}, "
        "so those are drawn as boxes. Install a font for that script, such as Noto Sans."
    )


@contextmanager
def without_glyph_warnings() -> Iterator[None]:
    """Silence matplotlib's warning for each missing letter, where the caller gives `describe_missing` in its place."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        yield


def _beyond_usual_font(texts: Iterable[str]) -> frozenset[str]:
    """Collect the letters of some texts that the font in matplotlib's settings lacks."""
    letters = {letter for letter in set("".join(texts)) if letter.isprintable() and not letter.isascii()}
    if not letters:
        return frozenset()
    return frozenset(letters - _held_by(font_manager.findfont(font_manager.FontProperties()), letters))


@lru_cache(maxsize=32)
def _cover(letters: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    """Choose font families that hold some letters between them. Also return the letters that none holds."""
    if not letters:
        return (), letters
    held = {family: _held_by(path, letters) for family, path in _installed_families().items()}
    families = []
    missing = letters
    # The fullest first, so that one name is written in one font.
    for family in sorted(held, key=lambda family: (-len(held[family]), "Sans" not in family, family)):
        if held[family] & missing:
            families.append(family)
            missing -= held[family]
    return tuple(families), missing


def _installed_families() -> dict[str, str]:
    """Return the file of each font family's most regular face."""
    manager = font_manager.fontManager
    # matplotlib lists the fonts once and keeps that list on disk, so it would miss one that was installed since.
    listed = {font.fname for font in manager.ttflist}
    for path in sorted(set(font_manager.findSystemFonts()) - listed):
        with suppress(Exception):  # it raises many kinds for fonts that it cannot draw, such as coloured emoji
            manager.addfont(path)

    usable = [font for font in manager.ttflist if _PLACEHOLDER_FONT not in font.name.lower().replace(" ", "")]
    regular_last = sorted(usable, key=lambda font: (font.style == "normal", font.weight == _REGULAR_WEIGHT))
    return {font.name: font.fname for font in regular_last}


def _held_by(path: str, letters: Iterable[str]) -> set[str]:
    """Find which of some letters a font has."""
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # it has been removed since it was listed
        return set()
    return {letter for letter in letters if font.get_char_index(ord(letter))}
