"""Time one job in a process of its own. It imports no more than the job needs, since some rows time all of it."""

import contextlib
import importlib
import io
import json
import time
from pathlib import Path


def run(job: str, tool: str, folder: str, options: dict[str, object], idle_thread: bool) -> None:
    """Time one of `jobs`, and print its seconds, peak megabytes and value as a last line of JSON."""
    if idle_thread:
        import threading

        threading.Thread(target=threading.Event().wait, daemon=True).start()
    module, _, function = job.partition(".")
    prepare = getattr(importlib.import_module(f"bench.jobs.{module}"), function)
    with contextlib.redirect_stdout(io.StringIO()):
        timed = prepare(tool, Path(folder), **options)
        start = time.perf_counter()
        value = timed()
        seconds = time.perf_counter() - start
    figures = {"seconds": seconds, "peak_megabytes": peak_megabytes(), "value": None if value is None else float(value)}
    print()  # native code may have left a line open
    print(json.dumps(figures))


def peak_megabytes() -> float:
    """Return the most memory that this process has held. ``getrusage`` would count that of its parent too."""
    lines = Path("/proc/self/status").read_text().splitlines()
    kilobytes = next(line.split()[1] for line in lines if line.startswith("VmHWM"))
    return int(kilobytes) / 1024
