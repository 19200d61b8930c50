"""Results to standard output; progress, notices and errors to standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from detmap import progress
from detmap.reports.layout import visible

_PATIENCE = 0.7  # seconds before a bar is worth its import


def _colored(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb" and os.name != "nt"


class _Bar:
    def __init__(self) -> None:
        self.start, self.label = time.monotonic(), ""
        self.bar: Any = None

    def __call__(self, label: str, done: int, total: int) -> None:
        if time.monotonic() - self.start < _PATIENCE:
            return
        if label != self.label:
            import threading

            from tqdm import tqdm

            self.close()
            tqdm.monitor_interval = 0  # a second thread would keep the readers from forking
            tqdm.set_lock(threading.RLock())
            shape = "{desc} {percentage:3.0f}% |{bar}| {remaining}"
            self.label, self.bar = (
                label,
                tqdm(desc=visible(label)[-50:], total=total, initial=done, leave=False, bar_format=shape),
            )
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.label, self.bar = "", None


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show long work's progress, on a terminal only."""
    if sys.stderr.isatty():
        progress.listener.set(_Bar())
    try:
        yield
    finally:
        _clear()


def silence() -> None:
    progress.listener.set(lambda label, done, total: None)


def _clear() -> None:
    if isinstance(bar := progress.listener.get(), _Bar):
        bar.close()


def show(text: Callable[[bool], str]) -> None:
    """Print a result, given as a function of whether to use colour."""
    shown = text(_colored(sys.stdout))
    _clear()
    print(shown, flush=True)


def say(kind: str, message: str) -> None:
    _clear()
    label = f"\x1b[{33 if kind in ('notice', 'warning') else 31}m{kind}:\x1b[0m" if _colored(sys.stderr) else f"{kind}:"
    print(label, visible(message), file=sys.stderr)
