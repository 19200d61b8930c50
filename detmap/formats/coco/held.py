"""Hand the reader records that a program holds as dicts, a block at a time."""

from collections.abc import Callable, Sequence
from functools import cached_property

BLOCK_RECORDS = 4096  # about as many as a block of a file has, so that the decoded objects stay in the cache


class HeldBlock:
    """Some consecutive records of a list in memory.

    Attributes:
        records: the caller's own values.
    """

    def __init__(self, records: Sequence[object], encode: Callable[[object], bytes]) -> None:
        """Keep the records, and the function that writes them as JSON."""
        self.records = records
        self._encode = encode

    @cached_property
    def text(self) -> bytes:
        """The records as a JSON list. Plain ones never need it."""
        return self._encode(self.records)


def cut_into_blocks(records: Sequence[object], encode: Callable[[object], bytes]) -> list[HeldBlock]:
    """Cut a list of records into blocks."""
    starts = range(0, len(records), BLOCK_RECORDS)
    return [HeldBlock(records[start : start + BLOCK_RECORDS], encode) for start in starts]
