"""Gather the page's scripts and style sheets. Every such file in ``static/`` is taken, without a list of them."""

import base64
import re
from pathlib import Path

STATIC = Path(__file__).with_name("static")
BASE_STYLE_SHEET = "page.css"

_RELATIVE_IMPORT = re.compile(r'\b(from |import |import\()"\./')


def style_sheet() -> str:
    """Join the style sheets. The base comes first, so that each part can override it."""
    paths = sorted(STATIC.glob("*.css"), key=lambda path: (path.name != BASE_STYLE_SHEET, path.name))
    return "\n".join(path.read_text("utf-8") for path in paths)


def import_map() -> dict[str, dict[str, str]]:
    """Return the import map that holds each module, under its file's name."""
    return {"imports": {path.name: _module_url(path) for path in sorted(STATIC.glob("*.js"))}}


def _module_url(path: Path) -> str:
    """Return a module as a data URL."""
    # Nothing is relative to a data URL, so "./state.js" becomes the bare name that the map knows.
    code = _RELATIVE_IMPORT.sub(r'\1"', path.read_text("utf-8"))
    code += f"//# sourceURL={path.name}\n"  # names the file in a stack trace
    return f"data:text/javascript;base64,{base64.b64encode(code.encode()).decode()}"
