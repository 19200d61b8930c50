"""The whole command. This module leaves it to the command to import NumPy."""

import runpy
import sys
from pathlib import Path

from bench.jobs import Timed


def evaluate(tool: str, folder: Path, flags: tuple[str, ...] = ()) -> Timed:
    """Run ``detmap evaluate``. A peer's counterpart is its script."""
    if tool != "detmap":
        from bench.jobs import files

        return files.score(tool, folder)

    def timed() -> None:
        """Run the command, which always ends by exiting."""
        sys.argv = ["detmap", "evaluate", str(folder / "gt.json"), str(folder / "dt.json"), *flags]
        try:
            runpy.run_module("detmap", run_name="__main__")
        except SystemExit as end:
            if end.code:
                raise

    return timed
