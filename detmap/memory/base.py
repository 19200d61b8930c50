"""Define what every kind of value in memory can do, and the steps from its columns to checked rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from detmap.data import Rows, TruthRows
from detmap.data.geometry import READABLE_GEOMETRIES
from detmap.errors import InputError, OtherGeometry
from detmap.formats.reading import with_image_labels
from detmap.formats.registry import main_name
from detmap.formats.support.collector import collector_paused
from detmap.formats.support.names import name_classes
from detmap.formats.support.request import Request
from detmap.formats.support.split_folders import check_split


class InMemory(ABC):
    """A caller's value that holds one side. It is read when the options are known, and never changed.

    Attributes:
        name: what a message calls it.
        format: the value of ``truth_format`` that agrees with it, if any does.
        has_columns: whether ``truth_columns`` can describe it.
    """

    name: str
    format: str | None = None
    has_columns: bool = False

    def read(self, request: Request) -> Rows:
        """Read the requested side, with the options applied as they are to a file."""
        self._check_options_apply(request)
        with collector_paused():
            rows = self._rows(request)
        rows = rows.replace(source=rows.source.replace(in_memory=True))
        if request.comes_first:
            check_split(rows.source, request.options.split)
        if request.comes_first and isinstance(rows, TruthRows):
            rows = with_image_labels(rows, request, look_beside=False)
        return name_classes(rows, request).checked()

    def read_either(self, requests: Sequence[Request]) -> Rows:
        """Read the one side that is requested, or of two the one that the value holds, in its first geometry."""
        if len(requests) > 1:
            requests = [request for request in requests if request.is_truth != self._has_scores()]
        request = requests[0]
        try:
            return self.read(request)
        except OtherGeometry:
            if request.rules.iou_type:
                raise
            for geometry in READABLE_GEOMETRIES:
                try:
                    return self.read(request.replace(geometry=geometry))
                except OtherGeometry:
                    continue
            raise

    @abstractmethod
    def _rows(self, request: Request) -> Rows:
        """Make the rows, which need not be checked yet."""

    @abstractmethod
    def _has_scores(self) -> bool:
        """Tell whether the value holds detections."""

    def _check_options_apply(self, request: Request) -> None:
        """Refuse a format or columns that the value does not have."""
        if main_name(request.format) not in (None, self.format):
            raise InputError(f"{request.flag('format')}: {self.name} is not {request.format}. Leave the option out.")
        if request.columns and not self.has_columns:
            raise InputError(f"{request.flag('columns')}: only a table has columns, and {self.name} is none.")
