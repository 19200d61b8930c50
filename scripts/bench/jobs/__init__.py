"""What is timed. A job takes a tool's name and a data folder, prepares its input, and returns the function to time.

That function returns a figure by which to tell that the tools agree, or None. A job imports its tool itself, so that
no process pays for another's. It runs in an empty folder, where it may write.
"""

from collections.abc import Callable

Timed = Callable[[], float | None]
