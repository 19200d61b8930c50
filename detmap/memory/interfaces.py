"""The types of the values that callers give. Signatures name them without loading the code that reads them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from detmap._base.arrays import Array
from detmap.data.convert import Tensor


class SupervisionDetections(Protocol):
    """What detmap uses of ``supervision.Detections``."""

    @property
    def xyxy(self) -> object:
        """(N, 4) the boxes."""

    @property
    def class_id(self) -> object:
        """(N,) the classes, or None."""


class UltralyticsResults(Protocol):
    """What detmap uses of Ultralytics' ``Results``."""

    @property
    def orig_shape(self) -> Sequence[int]:
        """The picture's height and width."""

    @property
    def names(self) -> Mapping[int, str]:
        """The model's class names."""


# What stands for one image: a dict, one of the libraries' objects, or an (N, 6) array or tensor.
Entry = Mapping[str, object] | SupervisionDetections | UltralyticsResults | Array | Tensor


class CocoObject(Protocol):
    """What detmap uses of pycocotools' ``COCO``, and of the classes that imitate it."""

    @property
    def dataset(self) -> object:
        """The COCO dict."""


class ArrowStream(Protocol):
    """A table that can hand itself to Arrow, as those of pyarrow, pandas and polars can."""

    def __arrow_c_stream__(self) -> object:
        """Export the rows."""


# Dicts, lists, data frames and Hugging Face data sets are all iterable.
SideValue = Iterable[object] | Entry | CocoObject | ArrowStream
