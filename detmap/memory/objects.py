"""Hold a table with a row for each image and a column of ``objects``, as Hugging Face's data sets have it."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from detmap.data import Rows
from detmap.formats.support.columns import to_rows
from detmap.formats.support.request import Request
from detmap.formats.support.sheet import plain_name
from detmap.formats.table import column_names
from detmap.formats.table.chunks import in_one_file
from detmap.formats.table.objects import ImageRows
from detmap.memory.per_image import ImageSequence


def has_score_column(titles: Iterable[str]) -> bool:
    """Tell whether one of the titles is that of scores."""
    return any(plain_name(title) in column_names.SCORE for title in titles)


class ObjectsTable(ImageSequence):
    """A data set whose rows are images. Their objects are a list for each field, or a record for each object."""

    name = "the data set"
    has_columns = True

    def __init__(self, table: pa.Table, features: object) -> None:
        """Find the images and their objects. `features` are a data set's own, as JSON has them."""
        self._n_images = len(table)
        locations = in_one_file(np.arange(len(table)))
        self._image_rows = ImageRows(table, features=features, name=self.name, files=[self.name], locations=locations)
        self.images = self._image_rows.images

    def __len__(self) -> int:
        """Count the images."""
        return self._n_images

    def _has_scores(self) -> bool:
        """Tell whether the objects have scores."""
        return has_score_column(self._image_rows.fields)

    def _rows(self, request: Request) -> Rows:
        """Read the objects, on the images that the table or the other side has told."""
        return to_rows(self._image_rows.read(self.known_images(request), kind="table", request=request), request)
