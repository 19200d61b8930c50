"""Share a job with worker processes. Each is a fresh Python that imports only what the job's function needs.

The caller does not wait for a worker's results. It works through the items itself, and between two of them takes what
has come. So a worker that starts late, fails or cannot be started costs only time, and each error is raised here.
"""

import pickle
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar, cast

from detmap._base.worker_process import WorkerProcess, can_start

Item = TypeVar("Item")
Value = TypeVar("Value")

ITEMS_AHEAD = 4  # that a worker is given at a time, so that it has work while the caller is busy with an item


class Job(Generic[Item, Value]):
    """The results of ``function(item)`` for some items, which the caller and the workers take as they are free.

    Attributes:
        pickled_function: the function as it was before the caller began to use it.
        free: the indices of the items that nobody has taken, in order.
    """

    def __init__(self, function: Callable[[Item], Value], items: Sequence[Item]) -> None:
        """Start with no item taken."""
        self.pickled_function = pickle.dumps(function)
        self.items = items
        self._function = function
        # Each index is in one of these four, until its result has been returned.
        self.free = deque(range(len(items)))
        self._taken: set[int] = set()
        self._failed: set[int] = set()
        self._done: dict[int, Value] = {}

    def take(self) -> int:
        """Take the first free item, and return its index."""
        index = self.free.popleft()
        self._taken.add(index)
        return index

    def deliver(self, index: int, answer: Sequence[object]) -> None:
        """Keep an item's result, unless another has come first. An empty answer means that the item has failed."""
        if index not in self._taken:
            return
        self._taken.remove(index)
        if answer:
            self._done[index] = cast(Value, answer[0])
        else:
            self._failed.add(index)

    def result(self, index: int, workers: list["Worker"]) -> Value:
        """Return an item's result. Until it has come, work on that item or on later ones."""
        while True:
            for worker in workers:
                worker.exchange(self)
            if index in self._done:
                return self._done.pop(index)
            if index in self._failed:
                return self._function(self.items[index])  # so an error is raised here, and in its turn
            self._work_on_one()

    def _work_on_one(self) -> None:
        """Do a free item, or else the last that a worker has taken, which it is least likely to have begun."""
        index = self.take() if self.free else max(self._taken)
        answer = []
        with suppress(Exception):
            answer.append(self._function(self.items[index]))
        self.deliver(index, answer)


AnyJob = Job[Any, Any]  # a worker serves one job after another, whatever their types


class Worker:
    """A worker process, and what it has been asked to do.

    Attributes:
        is_alive: whether it has not been found to have ended.
    """

    def __init__(self) -> None:
        """Start the process. Raise OSError if the system has none to spare."""
        self.process = WorkerProcess()
        self.is_alive = True
        self._item_bytes = 0  # of the last item that was pickled for it
        self._job: AnyJob | None = None  # the one whose function it was last sent
        # For each answer to come, the job and the item that it is for. None for the start, and for a function.
        self._awaited: deque[tuple[AnyJob, int] | None] = deque([None])

    def exchange(self, job: AnyJob) -> None:
        """Take the answers that have come, and hand out more of a job."""
        if not self.is_alive:
            return
        try:
            self._collect()
            self._hand_out(job)
        except (OSError, EOFError):
            self.is_alive = False
            for earlier_job, index in filter(None, self._awaited):
                earlier_job.deliver(index, [])

    def _collect(self) -> None:
        """Deliver the results that have come."""
        while self.process.has_answer():
            answer = self.process.receive()
            if task := self._awaited.popleft():
                job, index = task
                job.deliver(index, answer)

    def _hand_out(self, job: AnyJob) -> None:
        """Send the job's function, and once the worker has loaded that, some items."""
        if self._job is not job and self.process.can_take(len(job.pickled_function)):
            self.process.send(job.pickled_function, is_function=True)
            self._awaited.append(None)
            self._job = job
        if self._job is not job or None in self._awaited:
            return
        # Items are much alike, so the last one's size saves pickling a large one in vain.
        while job.free and len(self._awaited) < ITEMS_AHEAD and self.process.can_take(self._item_bytes):
            pickled = pickle.dumps(job.items[job.free[0]], pickle.HIGHEST_PROTOCOL)
            self._item_bytes = len(pickled)
            if self.process.can_take(len(pickled)):
                self._awaited.append((job, job.take()))
                self.process.send(pickled, is_function=False)


def add_workers(workers: list[Worker], n_wanted: int) -> None:
    """Start workers until there are so many. Out of processes or memory, go on with those that there are."""
    with suppress(OSError):
        while len(workers) < n_wanted and can_start():
            workers.append(Worker())


def end_workers(workers: list[Worker]) -> None:
    """End some workers, and wait until they have gone."""
    for worker in workers:
        worker.process.kill()
    for worker in workers:
        worker.process.wait()
    workers.clear()
