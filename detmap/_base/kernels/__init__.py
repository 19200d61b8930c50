"""Run the hot loops: typed Python that Cython compiles, and that also runs, slowly, as it stands.

A kernel checks no bounds, so only its wrapper in `detmap._base.wrappers` calls it. This module has the constants
that kernels share with the rest of detmap. Worker processes import it, so it does without NumPy.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

WORD = 16  # the thresholds in one bit mask

# An object's traits, which are what the matcher must know of it.
SECOND_TIER = 1  # it is tried only if no first-tier object qualifies
REUSABLE = 2  # any number of detections can match it
OVER_DETECTION = 4  # the overlap is a share of the detection's area, not of the union
GROUP = 8  # its first detection is a true positive, and the others are ignored
ANY_CLASS = 16  # it pairs with detections of every class
VOID = 32  # it is used up, but gives no true positive: pycocotools' annotation id 0

# What an image says of a class.
VERIFIED = 1  # someone has looked for it
NOT_EXHAUSTIVE = 2  # some of its objects have no label

# The rank of a detection that takes no part.
OVER_CAP = -1
DROPPED = -2

# What a cap counts within.
IN_IMAGE_AND_CLASS = 0
IN_IMAGE = 1
IN_CLASS = 2

# Which detections a protocol drops.
NOTHING = 0
NO_AREA = 1
NO_EXTENT = 2

# How a curve becomes one number.
AT_POINTS = 0  # the mean of its envelope at some recall points
ENVELOPE_AREA = 1
RAW_AREA = 2
TRAPEZOID = 3  # the trapezoid rule over those points, with a line between one detection and the next

ESCAPE = -(2**63)  # in a column of integer ids, ESCAPE + i stands for the i-th id that is no such integer

# A kernel's arguments are Cython's memoryviews, which have no Python type. Its wrapper has the real types.
Kernel = Callable[..., Any]


def kernel(compiled: bool) -> Callable[[Kernel], Kernel]:
    """Mark a kernel's entry point. Uncompiled, it gets memoryviews, whose items do not wrap as NumPy's do."""

    def decorate(function: Kernel) -> Kernel:
        if compiled:
            return function

        def interpreted(**arguments: object) -> object:
            _say_slow()
            viewed = {name: _as_view(value) for name, value in arguments.items()}
            return function(**viewed)

        return interpreted

    return decorate


def _as_view(value: Any) -> object:
    """Return an array as a memoryview, and any other value as it is."""
    return memoryview(value) if getattr(value, "ndim", 0) else value


@functools.cache
def _say_slow() -> None:
    """Warn, once, that the kernels run uncompiled."""
    from detmap.errors import DetmapWarning

    warnings.warn(
        "detmap was installed without its compiled kernels: results are the same, but large inputs are slow. "
        "Install a C compiler, then install detmap again.",
        DetmapWarning,
        stacklevel=1,
    )
