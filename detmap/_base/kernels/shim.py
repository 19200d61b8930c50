"""Stand in for ``cython`` where the kernels are not compiled and Cython is not installed."""

from contextlib import nullcontext
from typing import Self, TypeVar

Value = TypeVar("Value")

compiled = False


class _Anything(nullcontext[None]):
    """Serves as any of Cython's types, decorators and context managers, and does nothing."""

    def __getitem__(self, index: object) -> Self:
        """Serve as a type such as ``int[::1]``."""
        return self

    def __call__(self, decorated: object = None, **settings: object) -> object:
        """Serve as a decorator, or as a call that returns one."""
        return self if decorated is None else decorated


def declare(c_type: object, value: Value | None = None, *, visibility: str = "private") -> Value | None:
    """Return the value of what would be a C variable, or None for an attribute of a class."""
    return value


def __getattr__(name: str) -> _Anything:
    """Return a stand-in for any other name."""
    if name.startswith("__"):
        raise AttributeError(name)
    return _Anything()
