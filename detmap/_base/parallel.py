"""Spread work over the cores: kernels on threads, and parsers, which hold the GIL, on worker processes.

No thread or process outlives the call that a user made.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from detmap._base import progress
from detmap._base.arrays import Ints
from detmap._base.cores import usable_cores

if TYPE_CHECKING:
    from detmap._base.workers import Worker

Item = TypeVar("Item")
Value = TypeVar("Value")

ROWS_A_TASK = 30_000  # less work than this does not pay for a thread
ROWS_A_PASS = 6 * ROWS_A_TASK  # nor does one plain pass over fewer rows
BYTES_A_WORKER = 12 << 20  # about as much is parsed in the time that a worker takes to start
BYTES_A_KEPT_WORKER = 2 << 20  # less than this is not worth handing to one that runs already
MOST_PROCESSES = 8  # the caller collects for all of them, which is about an eighth of the work

_chosen_cores: ContextVar[int | None] = ContextVar("threads", default=None)
_kept_workers: "ContextVar[list[Worker] | None]" = ContextVar("workers", default=None)


def core_count() -> int:
    """Return the number of cores that the caller chose, or else of those that this process can use."""
    return _chosen_cores.get() or usable_cores()


@contextmanager
def using(threads: int | None) -> Iterator[None]:
    """Set the number of cores for the work inside. None leaves it as it is."""
    token = _chosen_cores.set(threads or _chosen_cores.get())
    try:
        yield
    finally:
        _chosen_cores.reset(token)


def using_for_pass(n_rows: int) -> AbstractContextManager[None]:
    """Keep the work inside on one core, unless a plain pass over so many rows pays for threads."""
    return using(1 if n_rows < ROWS_A_PASS else None)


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
        # Python starts no thread for one that has outlived the main one.
        if n_threads <= 1 or not threading.main_thread().is_alive():
            return [function(item) for item in progress.track(items, label, len(items))]
        return _on_threads(function, items, label, n_threads)


def _on_threads(function: Callable[[Item], Value], items: Sequence[Item], label: str, n_threads: int) -> list[Value]:
    """Let this thread and some others each take the next waiting item, until none is left or one has failed.

    A `ThreadPoolExecutor` would leave this thread idle, make a future for each item, and take as long to import as
    a tenth of a small job.
    """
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

    with ExitStack() as joins:
        for _ in range(n_threads - 1):
            # With the caller's context, a thread phrases its errors for the same caller.
            thread = threading.Thread(target=copy_context().run, args=(work, progress.ignore))
            thread.start()
            joins.callback(thread.join)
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
    """Yield ``map(function, items)``, shared with worker processes where `work`, in bytes of COCO JSON, pays for them.

    The function, the items and the results are pickled. A worker starts in a third of the time if the function's
    module does not import NumPy. Errors are always raised in this process, in the order of the items.
    """
    most_workers = min(_most_workers(), len(items) - 1)
    n_worth_starting = min(most_workers, _workers_worth_starting(work))
    kept = _kept_workers.get()
    can_use_kept = kept and most_workers > 0 and work >= BYTES_A_KEPT_WORKER
    if n_worth_starting <= 0 and not can_use_kept:
        yield from map(function, items)
        return
    from detmap._base.workers import Job, add_workers, end_workers  # a small job would feel these imports

    job = Job(function, items)
    workers = [] if kept is None else kept
    try:
        add_workers(workers, n_worth_starting)
        helping = workers[:most_workers]
        for index in range(len(items)):
            yield job.result(index, helping)
    finally:
        if kept is None:
            end_workers(workers)


@contextmanager
def keeping_workers(expected_work: int = 0) -> Iterator[None]:
    """Let the calls of `process_map` inside share their workers. Those that the expected work pays for start now."""
    kept: list[Worker] = []
    token = _kept_workers.set(kept)
    try:
        if n_workers := min(_most_workers(), _workers_worth_starting(expected_work)):
            from detmap._base.workers import add_workers

            add_workers(kept, n_workers)
        yield
    finally:
        _kept_workers.reset(token)
        if kept:
            from detmap._base.workers import end_workers

            end_workers(kept)


def _workers_worth_starting(work: int) -> int:
    """Return how many workers some work pays for. This process does its first share while they start."""
    return max(0, work // BYTES_A_WORKER - 1)


def _most_workers() -> int:
    """Return how many workers may run beside this process."""
    return min(core_count(), MOST_PROCESSES) - 1
