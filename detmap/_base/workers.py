"""Share a job with worker processes. Each is a fresh Python that imports only what the job's function needs.

The caller never waits for a worker. It works through the items itself, and takes whatever results have come. So a
worker that starts late, stalls, fails or cannot be started at all costs only time, and each error is raised here.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO, Any, Generic, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

ITEMS_A_MESSAGE = 2  # a worker's thread may wait as long for the GIL as the caller takes over one item
PIPE_BYTES = 1 << 20  # the most that Linux allows by default, so that a worker seldom waits to deliver

_PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker_main.py")


class Job(Generic[Item, Value]):
    """The results of ``function(item)`` for some items, which the caller and the workers take as they are free.

    Attributes:
        pickled_function: the function as it was before the caller began to use it.
    """

    def __init__(self, function: Callable[[Item], Value], items: Sequence[Item]) -> None:
        """Start with no item taken."""
        self.pickled_function = pickle.dumps(function)
        self.items = items
        self._function = function
        self._lock = threading.Lock()
        # Each index is in one of these four, until its result has been yielded.
        self._free = iter(range(len(items)))
        self._taken: set[int] = set()
        self._failed: set[int] = set()
        self._done: dict[int, Value] = {}

    def take(self, n_items: int) -> list[int]:
        """Take up to so many free items, and return their indices."""
        with self._lock:
            indices = list(islice(self._free, n_items))
            self._taken.update(indices)
        return indices

    def deliver(self, indices: list[int], values: dict[int, Value]) -> None:
        """Keep the results of some items, unless others have come first. An item with none has failed."""
        with self._lock:
            for index in self._taken.intersection(indices):
                self._taken.remove(index)
                if index in values:
                    self._done[index] = values[index]
                else:
                    self._failed.add(index)

    def stop(self) -> None:
        """Let the workers take no more items."""
        with self._lock:
            self._free = iter(())

    def result(self, index: int) -> Value:
        """Return an item's result. Until it has come, work on that item or on later ones."""
        while index not in self._done:
            if index in self._failed:
                return self._function(self.items[index])  # so an error is raised here, and in its turn
            self._work_on_one()
        return self._done.pop(index)

    def _work_on_one(self) -> None:
        """Do a free item, or else the last that a worker has taken, which it is least likely to have begun."""
        indices = self.take(1)
        with self._lock:
            indices = indices or sorted(self._taken)[-1:]
        values = {}
        for index in indices:
            with suppress(Exception):
                values[index] = self._function(self.items[index])
        self.deliver(indices, values)


class Worker:
    """A worker process, and the thread that talks to it. Only a thread can wait for a pipe on every system."""

    def __init__(self) -> None:
        """Start the process.

        Raises:
            OSError, RuntimeError: if the system has no process or no thread to spare.
        """
        self._jobs: queue.SimpleQueue[Job[Any, Any] | None] = queue.SimpleQueue()  # Any: each has its own types
        self._process = _start_process()
        self._thread = threading.Thread(target=self._talk, name="detmap worker", daemon=True)
        try:
            self._thread.start()
        except RuntimeError:
            self._process.kill()
            self._process.communicate()
            raise

    @property
    def is_alive(self) -> bool:
        """Whether it can take a job."""
        return self._thread.is_alive()

    def help_with(self, job: Job[Item, Value]) -> None:
        """Let it take items of a job, once it has finished with the earlier ones."""
        self._jobs.put(job)

    def kill(self) -> None:
        """Begin to end it, whatever it is doing."""
        self._process.kill()
        self._jobs.put(None)

    def wait(self) -> None:
        """Wait until a killed worker has gone."""
        self._thread.join()
        self._process.wait()

    def _talk(self) -> None:
        """Serve the jobs until there are no more, or the worker has ended."""
        if sys.platform != "win32":  # the host program may have chosen to die of a write to a broken pipe
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE])
        requests = self._process.stdin
        answers = self._process.stdout
        assert requests is not None and answers is not None
        with suppress(OSError, EOFError, pickle.UnpicklingError), requests, answers:
            while job := self._jobs.get():
                _serve(job, requests, answers)


def add_workers(workers: list[Worker], n_wanted: int) -> None:
    """Start workers until so many are alive. Out of processes or memory, go on with those that there are."""
    ended = [worker for worker in workers if not worker.is_alive]
    end_workers(ended)
    workers[:] = [worker for worker in workers if worker not in ended]
    with suppress(OSError, RuntimeError):
        while len(workers) < n_wanted and _executable_is_python():
            workers.append(Worker())


def end_workers(workers: list[Worker]) -> None:
    """End some workers, and wait until they have gone."""
    for worker in workers:
        worker.kill()
    for worker in workers:
        worker.wait()


def _executable_is_python() -> bool:
    """Tell whether `sys.executable` is Python, and not a program that has Python built in or frozen into it."""
    name = os.path.basename(sys.executable or "").lower()
    return name.startswith("python") and not getattr(sys, "frozen", False)


def _start_process() -> "subprocess.Popen[bytes]":
    """Start a Python that runs no code of the user's: none from `site`, and none from the working folder."""
    folders = [folder for folder in sys.path if isinstance(folder, str) and os.path.isabs(folder)]
    process = subprocess.Popen(
        [sys.executable, "-S", "-P", _PROGRAM, *folders],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        # PYTHONPATH is among the folders, and NumPy's idle threads would take memory and time.
        env=os.environ | {"PYTHONPATH": "", "OPENBLAS_NUM_THREADS": "1"},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    if sys.platform == "linux" and process.stdin and process.stdout:
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            fcntl.fcntl(process.stdin, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
    return process


def _serve(job: Job[Item, Value], requests: IO[bytes], answers: IO[bytes]) -> None:
    """Have a worker do items of a job for as long as some are free. `worker_main.py` describes the messages."""
    requests.write(job.pickled_function)
    requests.flush()
    pickle.load(answers)  # it takes no item before it is ready
    unanswered: list[int] = []
    try:
        while True:
            following = job.take(ITEMS_A_MESSAGE)
            begun = unanswered
            unanswered = begun + following
            requests.write(pickle.dumps({index: job.items[index] for index in following}, pickle.HIGHEST_PROTOCOL))
            requests.flush()
            if begun:
                job.deliver(begun, pickle.load(answers))
            unanswered = following
            if not following:
                return
    finally:
        job.deliver(unanswered, {})
