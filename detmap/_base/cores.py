"""Count the cores that this process can keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

_MEMBERSHIP = "/proc/self/cgroup"
_GROUPS = "/sys/fs/cgroup"


def usable_cores() -> int:
    """Count the cores of the process's affinity, or fewer if its container has a quota of processor time."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *quotas(_MEMBERSHIP, _GROUPS)])


@cache
def quotas(membership: str, groups: str) -> tuple[int, ...]:
    """List the quotas that bind this process, in cores rounded up. Only Linux has them.

    Args:
        membership: the file that names the process's control groups.
        groups: the folder in which those are mounted.
    """
    found = []
    for files in _quota_files(membership, groups):
        with suppress(OSError, ValueError):  # there is no such group, or its quota is "max"
            text = " ".join(map(_read, files))
            time, period = map(int, text.split())
            if time > 0:  # version 1 writes -1 for no quota
                found.append(math.ceil(time / period))
    return tuple(found)


def _quota_files(membership: str, groups: str) -> Iterator[list[str]]:
    """Yield the files with the time and the period of the process's group, and of each group above it.

    A container may see its own group at the top, under a path that is the host's. So that is among them too.
    """
    try:
        lines = _read(membership).splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        steps = path.rstrip("/").split("/")
        for depth in range(1, len(steps) + 1):
            group = "/".join(steps[:depth])
            if not controllers:  # version 2
                yield [f"{groups}{group}/cpu.max"]
            elif "cpu" in controllers.split(","):
                yield [f"{groups}/cpu{group}/cpu.cfs_quota_us", f"{groups}/cpu{group}/cpu.cfs_period_us"]


def _read(path: str) -> str:
    """Read a small file of the system's."""
    with open(path, "rb") as file:
        return os.fsdecode(file.read())
