"""Write detmap/settings/keywords.py from the declarations in detmap/settings/options.py.

Type checkers and editors read only what stands in source text, so each entry point's keywords are written out.
"""

import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from detmap.settings.catalog import ENTRIES

TARGET = Path(__file__).parents[1] / "detmap" / "settings" / "keywords.py"
# The public types, and the entry point that each is for.
PUBLIC = {
    "EvaluateKeywords": "evaluate",
    "CompareKeywords": "compare",
    "InspectKeywords": "inspect",
    "ConvertKeywords": "convert",
    "ReadGroundTruthKeywords": "read_ground_truth",
    "ReadDetectionsKeywords": "read_detections",
    "EvaluatorKeywords": "Evaluator",
}
HEAD = '''"""The keyword arguments of each entry point, for type checkers and editors.

scripts/write_keywords.py writes this file from the declarations in options.py. Edit those, and run it.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol, TypedDict

StrPath = str | os.PathLike[str]


class DataFrame(Protocol):
    """A table of pandas, polars or Arrow."""

    @property
    def columns(self) -> object:
        """Its columns, or their names."""


class Scored(Protocol):
    """A result, as `evaluate` or `load` returns it."""

    signature: str

    def to_dict(self) -> Mapping[str, object]:
        """Return the JSON result."""
'''


def alias_name(option_names):
    """Name the type that some options share: truth_boxes and detections_boxes take Boxes."""
    return min(option_names, key=len).removeprefix("truth_").title().replace("_", "")


def render():
    """Return the text of the module."""
    lines = [HEAD.rstrip()]
    options_by_type = defaultdict(list)
    for entry in ENTRIES.values():
        options_by_type[entry.kind.accepts].append(entry.name)
    aliases = {}
    for accepts, names in options_by_type.items():
        if "[" in accepts:
            aliases[accepts] = f"{alias_name(names)}Value"
            lines.append(f"{aliases[accepts]} = {accepts}")

    for type_name, entry_point in PUBLIC.items():
        lines += [
            "",
            "",
            f"class {type_name}(TypedDict, total=False):",
            f'    """The options of `{entry_point}`."""',
            "",
        ]
        for entry in ENTRIES.values():
            is_positional = (entry_point, entry.name) == ("Evaluator", "protocol")
            if entry_point in entry.entry_points and not is_positional:
                lines.append(f"    {entry.name}: {aliases.get(entry.kind.accepts, entry.kind.accepts)} | None")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    TARGET.write_text(render(), encoding="utf-8")
    subprocess.run([sys.executable, "-m", "ruff", "format", "--quiet", TARGET], check=True)
