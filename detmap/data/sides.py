"""The rows of the two sides: objects with their flags, and detections with their scores."""

from typing import Self

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.data.attributes import Attributes
from detmap.data.boxes import extents
from detmap.data.ids import sorted_ids
from detmap.data.rows import Rows, take_rows
from detmap.data.tables import Classes, Images
from detmap.errors import first_few

STAND_IN_SCORE = 1.0  # what every detection has where there are no scores

# The columns of `TruthRows.image_labels`.
_IMAGE_COLUMN = 0
_CLASS_COLUMN = 1


class TruthRows(Rows, frozen=True, kw_only=True):
    """The N objects in some images.

    Attributes:
        flags: (N,) the bits CROWD, DIFFICULT, REGION and UNLABELLED.
        image_labels: (M, 3) image, class, and VERIFIED or NOT_EXHAUSTIVE, for LVIS and Open Images.
        attributes: what else the input says of each object; None if that was not asked for, or cannot be said.
        scores: (N,) if the objects are a model's detections.
    """

    flags: Ints
    scores: Floats | None = None
    image_labels: Ints | None = None
    attributes: Attributes | None = None

    def take(self, rows: Ints) -> Self:
        """Return some objects, over the same tables."""
        attributes = None if self.attributes is None else self.attributes.take(rows)
        scores = None if self.scores is None else take_rows(self.scores, rows)
        return super().take(rows).replace(flags=take_rows(self.flags, rows), attributes=attributes, scores=scores)

    def relabelled(self, classes: Classes, moved: Ints) -> Self:
        """Return the objects and the image-level labels over another class table."""
        return super().relabelled(classes, moved)._with_image_labels_moved(_CLASS_COLUMN, moved)

    def reindexed(self, images: Images, moved: Ints) -> Self:
        """Return the objects and the image-level labels over another image table."""
        return super().reindexed(images, moved)._with_image_labels_moved(_IMAGE_COLUMN, moved)

    def sorted(self) -> Self:
        """Return the objects over tables in their standing order: images by id or name, and classes likewise."""
        images, moved = self.images.sorted()
        classes = self.classes.replace(keys=sorted_ids(self.classes.keys))
        return self.reindexed(images, moved).with_classes(classes)

    def checked(self) -> Self:
        """Return the objects over sorted tables. Raise unless every one can be scored."""
        super().checked()
        if not self.source.readings:
            self._check_extents()
        self._check_areas()
        self._check_classes_are_declared()
        return self.sorted()

    def _with_image_labels_moved(self, column: int, moved: Ints) -> Self:
        """Point the image-level labels into a new table, and drop those whose image or class is not in it."""
        if self.image_labels is None:
            return self
        image_labels = self.image_labels.copy()
        image_labels[:, column] = moved[image_labels[:, column]]
        return self.replace(image_labels=image_labels[image_labels[:, column] >= 0])

    def _check_extents(self) -> None:
        """Raise for an inverted box."""
        width, height = extents(self.boxes, self.box_format)
        cause = (
            f"the box {{}} has a negative width or height, read as {self.box_format}. "
            "Correct it, or state the layout with --truth-boxes."
        )
        self.refuse((width < 0) | (height < 0), cause, self.boxes)

    def _check_areas(self) -> None:
        """Raise for a stated area that no shape can have."""
        if self.areas is not None:
            cause = "the area {} is negative or infinite. Correct it, or leave it out."
            self.refuse((self.areas < 0) | np.isinf(self.areas), cause, self.areas)

    def _check_classes_are_declared(self) -> None:
        """Raise for an object whose class is missing from the list of classes, if there is such a list."""
        keys = self.classes.keys
        names = self.classes.names
        if names is None or len(names) >= len(keys):
            return
        is_undeclared = np.array([key not in names for key in keys])
        cause = (
            f"class {{}} is not among the declared categories ({first_few(names)}). Add it there, or correct the id."
        )
        self.refuse(is_undeclared[self.label], cause, np.array(keys, object)[self.label])


class DetectionRows(Rows, frozen=True, kw_only=True):
    """N detections.

    Attributes:
        scores: (N,) higher ranks first.
    """

    scores: Floats

    def take(self, rows: Ints) -> Self:
        """Return some detections, over the same tables."""
        return super().take(rows).replace(scores=take_rows(self.scores, rows))

    def checked(self) -> Self:
        """Return the detections. Raise unless every one can be scored."""
        cause = "the score is {}. Give every detection a finite score, and check the model for divergence."
        self.refuse(~np.isfinite(self.scores), cause, self.scores)
        return super().checked()
