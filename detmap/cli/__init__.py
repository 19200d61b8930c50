"""The start of the ``detmap`` command. The process is its own, so it may change what a library must leave alone."""

import gc
import os
import sys


def main() -> None:
    """Set the process up before anything heavy is imported, run the command, and exit with its status."""
    # OpenBLAS starts a thread for each core when NumPy loads, and they spin. No matrix here is large enough for them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

    # Modules never become garbage, and searching them while they load, during the run and at exit slows a short one.
    gc.disable()
    # NumPy comes first: at the end of our chain of imports it takes up to 15 ms longer, in page faults of the stack.
    import numpy  # noqa: F401

    from detmap.cli import commands

    gc.freeze()
    gc.enable()
    status = commands.run()
    gc.freeze()
    sys.exit(status)
