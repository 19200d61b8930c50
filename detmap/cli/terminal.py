"""Send results to standard output, and progress, notices and errors to standard error."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TextIO

from detmap._base import progress
from detmap.errors import InputError
from detmap.reports.layout import visible

if TYPE_CHECKING:
    from tqdm import tqdm

BAR_DELAY = 0.7  # seconds; a shorter run needs no bar, and so never imports tqdm
MAX_BAR_LABEL = 50  # characters, which leaves room for the bar in 80 columns
_MILD_KINDS = ("notice", "warning", "saved", "serving")


def prepare_streams() -> None:
    """Make both streams UTF-8. One that is closed, which Python would ignore, fails when it is written to."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:
            # This also keeps a file that is opened later from getting the stream's descriptor.
            unwritable = os.open(os.devnull, os.O_RDONLY)
            setattr(sys, name, os.fdopen(unwritable, "w"))
        stream = getattr(sys, name)
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def drop_unwritten() -> None:
    """Discard what a stream could not take. Python would try again as it exits, and change the exit status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            sink = os.open(os.devnull, os.O_WRONLY)
            os.dup2(sink, stream.fileno())


class _ProgressBars:
    """Show one bar for each stage of work, once the run has lasted a while."""

    def __init__(self) -> None:
        """Start the clock."""
        self.start = time.monotonic()
        self.label = ""
        self.bar: tqdm | None = None

    def __call__(self, label: str, done: int, total: int) -> None:
        """Show how far a stage is. A new label starts a new bar."""
        if time.monotonic() - self.start < BAR_DELAY:
            return
        if self.bar is None or label != self.label:
            self.close()
            self.bar = _open_bar(label, done=done, total=total)
            self.label = label
        self.bar.update(done - self.bar.n)

    def close(self) -> None:
        """Take the bar off the screen."""
        if self.bar is not None:
            self.bar.close()
        self.bar = None


def _open_bar(label: str, *, done: int, total: int) -> "tqdm":
    """Start a bar that leaves nothing behind."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its monitor is a thread that would outlive the bar
    return tqdm(
        desc=visible(label)[-MAX_BAR_LABEL:],
        total=total,
        initial=done,
        leave=False,
        bar_format="{desc} {percentage:3.0f}% |{bar}| {remaining}",
        delay=1e-6,  # or it draws while half built, and Ctrl-C just then ends in a traceback
    )


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the progress of long work, on a terminal only."""
    if sys.stderr.isatty():
        progress.listener.set(_ProgressBars())
    try:
        yield
    finally:
        _clear_bar()


def silence() -> None:
    """Show no progress from here on."""
    progress.listener.set(lambda label, done, total: None)


def _clear_bar() -> None:
    """Remove the bar, if there is one, so that text can take its line."""
    listener = progress.listener.get()
    if isinstance(listener, _ProgressBars):
        listener.close()


def show(render: Callable[[bool], str]) -> None:
    """Print a result. `render` makes its text, and is told whether to use colour."""
    text = render(_takes_color(sys.stdout))
    _clear_bar()
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"standard output: it cannot be written: {error.strerror}. Send it elsewhere.") from None


def say(kind: str, message: str) -> None:
    """Print a message on standard error, after its kind, such as ``notice`` or ``error``."""
    _clear_bar()
    prefix = f"{kind}:"
    if _takes_color(sys.stderr):
        from rich.style import Style

        color = "yellow" if kind in _MILD_KINDS else "red"
        prefix = Style(color=color).render(prefix)
    print(prefix, visible(message), file=sys.stderr)


def _takes_color(stream: TextIO) -> bool:
    """Tell whether a stream is a terminal that shows colour, and whether the user allows it."""
    if os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return False
    # Older consoles on Windows would print the escape codes.
    return stream.isatty() and os.name != "nt"
