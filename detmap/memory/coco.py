"""Read a COCO dict or a list of results, with the reader of files. What is not plain is written as JSON for it."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import msgspec
import numpy as np

from detmap.data import Rows
from detmap.data.convert import to_array
from detmap.errors import InputError, OtherSide
from detmap.formats.coco.held import HeldBlock, cut_into_blocks
from detmap.formats.support.columns import to_rows
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.request import Request
from detmap.memory.base import InMemory


class CocoValue(InMemory):
    """A whole data set or a list of results, as Python holds COCO's JSON. Any number may be NumPy's or a tensor."""

    format = "coco"

    def __init__(self, content: Mapping[str, object] | Sequence[object]) -> None:
        """Keep the caller's value."""
        self._content = content
        self.name = "the COCO dict" if isinstance(content, Mapping) else "the list of results"

    @property
    def is_empty_list(self) -> bool:
        """Whether this is a list with no results."""
        return not isinstance(self._content, Mapping) and not self._content

    def _rows(self, request: Request) -> Rows:
        """Read the value as a file is read."""
        from detmap.formats.coco import reader

        if request.is_truth and self.is_empty_list:
            raise OtherSide("The ground truth is an empty list, so no AP is defined. Give an entry for each image.")
        file = OpenFile(path=self.name, size=len(self._frame), data=self._frame)
        return to_rows(reader.read_file(file, request, held=self._blocks), request)

    def _has_scores(self) -> bool:
        """Tell whether this is a list of results, or a data set whose first annotation has a score."""
        if not isinstance(self._content, Mapping):
            return True
        annotations = self._content.get("annotations")
        if not isinstance(annotations, Sequence) or not annotations:
            return False
        return isinstance(annotations[0], Mapping) and "score" in annotations[0]

    @cached_property
    def _blocks(self) -> list[HeldBlock]:
        """The annotations or results. There are none if they are not in a list."""
        records = self._content.get("annotations") if isinstance(self._content, Mapping) else self._content
        if not isinstance(records, list | tuple):
            return []
        return cut_into_blocks(records, partial(_encode, name=self.name))

    @cached_property
    def _frame(self) -> bytes:
        """The value as JSON, without the records that are in the blocks."""
        if not self._blocks:
            return _encode(self._content, name=self.name)
        if isinstance(self._content, Mapping):
            return _encode({**self._content, "annotations": []}, name=self.name)
        return b"[]"


def _encode(value: object, *, name: str) -> bytes:
    """Write a part of the caller's value as JSON, in which every number keeps all its digits."""
    try:
        text = msgspec.json.encode(value, enc_hook=_plain)
        # msgspec is ten times as fast, but it writes NaN as null, and the bytes of an RLE in base64.
        may_have_either = b"u" in text  # boxes with scores lack that letter, and one byte is found far sooner
        if may_have_either and (b"null" in text or b'"counts"' in text):
            return json.dumps(value, default=_plain).encode()
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name}: it holds what COCO's JSON cannot ({error}). Remove that value.") from None
    return text


def _plain(value: object) -> object:
    """Turn a value that JSON lacks into one that it has. The reader refuses text where it needs numbers."""
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, Mapping):
        return dict(value)
    if not hasattr(value, "tolist"):
        return str(value)
    array = to_array(value)
    if array.ndim > 1 and array.dtype in (np.bool_, np.uint8):
        return "a dense array"  # as lists, the rows of a mask would pass for polygons
    return array.tolist()
