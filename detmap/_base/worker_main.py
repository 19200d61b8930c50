"""Be a worker: the program that `workers.py` starts, with the folders to import from as its arguments.

Messages are pickles, on standard input and output. A job goes like this:

1. The caller sends a function. The worker imports what that needs, and answers None.
2. The caller sends dicts of items by index, and an empty one after the last. The worker answers each with a dict
   of the results, which leaves out the items that raised an error.

The worker reads the next dict before it answers the last one. So it has work in hand while the caller is busy, and
the two never write at the same time, which with full pipes would stop both for ever.
"""

import gc
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType


def _prepare_imports(folders: list[str]) -> None:
    """Import from where the caller does, and from the very copy of detmap that it runs."""
    sys.path += folders
    # The package's own `__init__` only offers the public names, and would slow the start.
    package = ModuleType("detmap")
    package.__path__ = [os.path.dirname(os.path.dirname(__file__))]
    sys.modules["detmap"] = package


def _results(function: Callable[[object], object], items: dict[int, object]) -> dict[int, object]:
    """Apply the function to each item. The caller does again those that fail."""
    results = {}
    for index, item in items.items():
        with suppress(Exception):
            results[index] = function(item)
    return results


def _serve_jobs() -> None:
    """Do one job after another. The end of the input ends the worker, as does a function that it cannot load."""
    with open(0, "rb") as requests, open(1, "wb") as answers:
        while True:
            function: Callable[[object], object] = pickle.load(requests)
            answers.write(pickle.dumps(None))
            answers.flush()
            items = pickle.load(requests)
            while items:
                results = pickle.dumps(_results(function, items), pickle.HIGHEST_PROTOCOL)
                items = pickle.load(requests)
                answers.write(results)
                answers.flush()


if __name__ == "__main__":
    gc.set_threshold(100_000)  # parsers make millions of short-lived containers, and few cycles
    _prepare_imports(sys.argv[1:])
    _serve_jobs()
