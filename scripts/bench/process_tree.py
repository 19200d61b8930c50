"""The memory of a process together with its workers."""

import subprocess
import time
from pathlib import Path

SAMPLE_SECONDS = 0.005


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Wait for a process to end, and return the most memory that it was seen to hold with its descendants."""
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, _megabytes_now(process.pid))
        time.sleep(SAMPLE_SECONDS)
    return peak


def _megabytes_now(pid: int) -> float:
    """Add up the proportional set sizes, in which a page that several processes share counts once in all."""
    folder = Path(f"/proc/{pid}")
    try:
        lines = (folder / "smaps_rollup").read_text().splitlines()
        children = [int(child) for path in folder.glob("task/*/children") for child in path.read_text().split()]
    except OSError:  # the process or one of its threads has just ended
        return 0.0
    kilobytes = sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return kilobytes / 1024 + sum(map(_megabytes_now, children))
