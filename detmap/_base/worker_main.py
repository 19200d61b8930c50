"""Be a worker: the program that `workers.py` starts, with the folders to import from as its arguments.

Messages are pickles, on standard input and output. The worker sends an empty list when it has started, and then
answers each request in turn. A request says whether it holds a function or an item, which is a pickle of its own.

- A function takes the place of the last one. The answer is an empty list, once its modules are imported.
- For an item, the answer is a list of the function's result, or an empty one if that raised an error.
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


def _serve() -> None:
    """Answer requests. The end of the input ends the worker, as does a function that it cannot load."""
    function: Callable[[object], object]
    answer: list[object] = []
    with open(0, "rb") as requests, open(1, "wb") as answers:
        while True:
            answers.write(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))
            answers.flush()
            answer = []
            is_function, pickled = pickle.load(requests)
            if is_function:
                function = pickle.loads(pickled)
                continue
            with suppress(Exception):  # the caller does the item again, and meets the error itself
                answer = [function(pickle.loads(pickled))]


if __name__ == "__main__":
    gc.set_threshold(100_000)  # parsers make millions of short-lived containers, and few cycles
    _prepare_imports(sys.argv[1:])
    _serve()
