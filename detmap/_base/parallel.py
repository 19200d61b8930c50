"""Spread work over the cores: kernels on threads, and parsers, which hold the GIL, on forked processes.

No pool outlives a call, since a process can only fork safely while it has a single thread.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice, pairwise
from typing import TypeVar

import numpy as np

from detmap._base import progress
from detmap._base.arrays import Ints

Item = TypeVar("Item")
Value = TypeVar("Value")

ROWS_A_TASK = 30_000  # less work than this does not pay for a thread
BYTES_A_PROCESS = 3 << 20  # less parsing than this does not pay for a fork
FORK_BYTES_A_PAGE = 40  # a fork copies the page table, and each page in use costs as much as parsing this much
MOST_PROCESSES = 16  # the parent collects for all of them

_chosen_cores: ContextVar[int | None] = ContextVar("threads", default=None)


def core_count() -> int:
    """Return the number of cores that the caller chose, or else of those that this process may run on."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _chosen_cores.get() or allowed or 1


@contextmanager
def using(threads: int | None) -> Iterator[None]:
    """Set the number of cores for the work inside. None leaves it as it is."""
    token = _chosen_cores.set(threads or _chosen_cores.get())
    try:
        yield
    finally:
        _chosen_cores.reset(token)


def split(bounds: Ints, rows: int = ROWS_A_TASK) -> list[tuple[int, int]]:
    """Cut the groups that `bounds` delimit into one or more ranges of about `rows` rows, whatever the cores."""
    n_groups = len(bounds) - 1
    if not n_groups:
        return [(0, 0)]
    cuts = np.searchsorted(bounds, np.arange(rows, bounds[-1], rows)).tolist()
    return list(pairwise(sorted({0, *cuts, n_groups})))


def thread_map(function: Callable[[Item], Value], items: Sequence[Item], label: str = "") -> list[Value]:
    """Return ``[function(item) for item in items]``, worked out on threads. A label shows the progress.

    The earliest item that fails raises its error. Then, as after Ctrl-C, the items that have not begun are dropped.
    """
    n_threads = min(core_count(), len(items))
    with using(1):  # the cores are taken, so work that is nested in this stays on its thread
        # Python refuses a pool to a thread that has outlived the main one.
        if n_threads <= 1 or not threading.main_thread().is_alive():
            return [function(item) for item in progress.track(items, label, len(items))]
        return _map_on_pool(function, items, label, n_threads)


def _map_on_pool(function: Callable[[Item], Value], items: Sequence[Item], label: str, n_threads: int) -> list[Value]:
    """Let this thread and a pool of others each take the next waiting item, until none is left or one has failed.

    The pool's own ``map`` would leave this thread idle and make a future for each item. Items take a millisecond or
    so, and that would add several percent to an evaluation from arrays.
    """
    from concurrent.futures import ThreadPoolExecutor  # it loads `logging`, which a small job would feel

    waiting = iter(range(len(items)))
    results: dict[int, Value] = {}
    failures: dict[int, BaseException] = {}

    def work(tell: progress.Listener) -> None:
        index = 0
        try:
            for index in waiting:
                tell(label, index, len(items))
                results[index] = function(items[index])
                if failures:
                    return
        except BaseException as error:  # Ctrl-C too
            failures[index] = error

    with ThreadPoolExecutor(n_threads - 1) as pool:
        for _ in range(n_threads - 1):
            # With the caller's context, a thread phrases its errors for the same caller.
            pool.submit(copy_context().run, work, progress.ignore)
        work(progress.listener_for(label))
    if failures:
        raise failures[min(failures)]
    return [results[index] for index in range(len(items))]


def thread_stream(function: Callable[[Item], Value], items: Iterator[Item], most: int) -> Generator[Value, None, None]:
    """Yield ``map(function, items)``, while at most `most` threads work out the values that come next.

    The threads last until the generator ends or is closed.
    """
    n_threads = min(core_count(), most)
    first_items = list(islice(items, n_threads))
    if len(first_items) <= 1 or not threading.main_thread().is_alive():
        yield from map(function, chain(first_items, items))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with using(1):
        context = copy_context()
    with ThreadPoolExecutor(n_threads) as pool:
        begun: deque[Future[Value]] = deque()
        while first_items:
            begun.append(pool.submit(context.copy().run, function, first_items.pop(0)))
        for item in items:
            begun.append(pool.submit(context.copy().run, function, item))
            yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()


def process_map(function: Callable[[Item], Value], items: Sequence[Item], work: int) -> Generator[Value, None, None]:
    """Yield ``map(function, items)``, shared with forked workers where that is safe and `work`, in bytes, pays.

    Whatever a worker fails to deliver is done here instead, so errors are always raised in this process.
    """
    n_processes = min(_process_count(work), len(items))
    if n_processes <= 1:
        yield from map(function, items)
        return
    from detmap._base.forking import ForkPool  # it only loads on Linux

    pool = ForkPool(function, items)
    try:
        pool.start(n_workers=n_processes - 1)
        for index in range(len(items)):
            yield pool.result(index)
    finally:
        pool.close()


def _process_count(work: int) -> int:
    """Return how many processes, this one included, should parse so many bytes."""
    # Another thread could hold a lock that the child would wait on for ever, and macOS forbids forking.
    if sys.platform != "linux" or threading.active_count() > 1 or work < 2 * BYTES_A_PROCESS:
        return 1
    try:
        with open("/proc/self/statm", "rb") as memory:
            resident_pages = int(memory.read().split()[1])
    except OSError:
        return 1
    worth_forking = work // (BYTES_A_PROCESS + FORK_BYTES_A_PAGE * resident_pages)
    return max(1, min(core_count(), MOST_PROCESSES, worth_forking))
