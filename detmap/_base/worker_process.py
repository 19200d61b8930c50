"""Start a worker process, and exchange messages with it in such a way that the caller is not held up.

There is no thread for this. While the caller parses, another thread would wait many milliseconds for the GIL.
"""

import io
import os
import pickle
import subprocess
import sys
from collections import deque
from contextlib import suppress
from typing import cast

if sys.platform == "win32":
    import _winapi
    import msvcrt
else:
    import select

_PROGRAM = os.path.join(os.path.dirname(os.path.abspath(__file__)), "worker_main.py")
_ENVIRONMENT = {
    "PYTHONPATH": "",  # its folders are among the arguments
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's idle threads would take memory and time
}
_SMALLEST_PIPE_BYTES = 4096  # as on Windows
_WIDE_PIPE_BYTES = 1 << 20  # the most that Linux allows by default, so that a worker seldom waits to deliver
_USABLE_SHARE = 0.75  # of a pipe, whose pages need not be full


class WorkerProcess:
    """A fresh Python that runs `worker_main.py`. Once it has ended, the methods raise OSError or EOFError."""

    def __init__(self) -> None:
        """Start it, so that it runs no code of the user's: none from `site`, and none from the working folder."""
        folders = [folder for folder in sys.path if isinstance(folder, str) and os.path.isabs(folder)]
        self.popen = subprocess.Popen(
            [sys.executable, "-S", "-P", _PROGRAM, *folders],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _ENVIRONMENT,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests = cast(io.FileIO, self.popen.stdin)
        # With a larger buffer, the next answer could lie in it while the pipe looks empty.
        self._answers = io.BufferedReader(cast(io.FileIO, self.popen.stdout), buffer_size=1)
        self._room = _USABLE_SHARE * _widen(self._requests.fileno())
        _widen(self._answers.fileno())
        self._unanswered = deque([0])  # the bytes of each request that awaits its answer; the start counts as one

    def can_take(self, n_bytes: int) -> bool:
        """Tell whether a request can be sent at once: the worker is waiting for it, or the pipe has room."""
        if not self._unanswered:
            return True
        queued = sum(self._unanswered) - self._unanswered[0]  # it reads the first without our help
        return queued + n_bytes <= self._room

    def send(self, pickled: bytes, *, is_function: bool) -> None:
        """Send a request that it `can_take`."""
        rest = memoryview(pickle.dumps((is_function, pickled), pickle.HIGHEST_PROTOCOL))
        self._unanswered.append(len(rest))
        while rest:
            rest = rest[self._requests.write(rest) :]

    def has_answer(self) -> bool:
        """Tell whether an answer has begun to come, or the worker has ended."""
        if sys.platform == "win32":
            n_bytes, _ = _winapi.PeekNamedPipe(msvcrt.get_osfhandle(self._answers.fileno()))
            return n_bytes > 0
        poll = select.poll()
        poll.register(self._answers, select.POLLIN)
        return bool(poll.poll(0))

    def receive(self) -> list[object]:
        """Read the answer to the earliest request that has had none."""
        try:
            answer: list[object] = pickle.load(self._answers)
        except pickle.UnpicklingError as error:
            raise EOFError("the worker ended in mid-answer") from error
        self._unanswered.popleft()
        return answer

    def kill(self) -> None:
        """Begin to end it, whatever it is doing."""
        self.popen.kill()
        self._requests.close()
        self._answers.close()

    def wait(self) -> None:
        """Wait until it has gone."""
        self.popen.wait()


def can_start() -> bool:
    """Tell whether `sys.executable` is Python, and not a program that has Python built in or frozen into it."""
    name = os.path.basename(sys.executable or "").lower()
    return name.startswith("python") and not getattr(sys, "frozen", False)


def _widen(pipe: int) -> int:
    """Enlarge a pipe where the system allows that, and return how many bytes it surely holds."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            return fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _WIDE_PIPE_BYTES)
    return _SMALLEST_PIPE_BYTES
