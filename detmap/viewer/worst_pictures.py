"""Save the images with the most errors as JPEG files, with their shapes drawn."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import cast

import numpy as np
from matplotlib.figure import Figure

from detmap._base import progress
from detmap._base.arrays import Floats, Ints
from detmap._base.output import writing
from detmap.analysis import Analysis, operating_errors, outcomes
from detmap.analysis.review import counts_by_image, largest
from detmap.data import DetectionRows, Rows
from detmap.data.boxes import to_xyxy
from detmap.data.masks import Masks
from detmap.data.tables import image_name
from detmap.errors import count
from detmap.formats.support import own_outputs
from detmap.reports.layout import score_text, visible
from detmap.reports.plots import fonts
from detmap.reports.plots.common import as_label
from detmap.viewer import drawing, pixels
from detmap.viewer.drawing import Layer, Mark, Style
from detmap.viewer.pictures import NoPicture, Pictures
from detmap.writers.file_names import safe_name

JPEG_OPTIONS = {"quality": 90, "subsampling": 0, "comment": own_outputs.PICTURE_MARK}  # thin lines keep their colour
MAX_STEM_BYTES = 150  # file systems allow 255
MAX_TITLE_LENGTH = 60
FRAME_MARGIN = 1.05  # an image of unknown size reaches this far beyond its shapes

FALSE = Style(caption="false positive", color="#ff6a2b", width=3, dashes="solid")
MISSED = Style(caption="missed object", color="#f0e442", width=3, dashes="dashed")
HIT = Style(caption="true positive", color="#56b4e9", width=2, dashes="solid")
FOUND = Style(caption="found object", color="#ffffff", width=1.5, dashes="dashed")
IGNORED = Style(caption="ignored", color="#a8adb5", width=2, dashes="dotted")


class WorstPictures:
    """The worst images of one model, at its operating point.

    Attributes:
        paths: the file of each image, the worst first.
    """

    def __init__(self, analysis: Analysis, pictures: Pictures, folder: str, n_images: int) -> None:
        """Choose the images, and name their files in a folder."""
        evaluation = analysis.evaluation
        self._analysis = analysis
        self._pictures = pictures
        self._folder = folder
        self._detection_outcomes = outcomes.of_detections(evaluation, evaluation.reaches_score)
        self._object_outcomes = outcomes.of_objects(evaluation, evaluation.reaches_score)
        self._written_names: list[str] = []
        self._missing: list[str] = []

        counts = counts_by_image(evaluation)
        worst = largest(counts.fp + counts.fn, n_images)
        n_digits = max(2, len(str(len(worst))))
        self.paths = {
            image: os.path.join(folder, _file_name(f"{rank:0{n_digits}}", pictures.images.title(image)))
            for rank, image in enumerate(worst, start=1)
        }

    def save(self) -> None:
        """Write the files, and then remove those of an earlier run, whose ranks no longer hold."""
        for image, path in progress.track(self.paths.items(), "drawing pictures", len(self.paths)):
            with fonts.without_glyph_warnings(), writing(path, "wb") as file:
                figure = self._draw(image)
                figure.savefig(file, format="jpeg", dpi="figure", facecolor=drawing.BACKGROUND, pil_kwargs=JPEG_OPTIONS)
        for path in _own_pictures_in(self._folder) - set(self.paths.values()):
            with suppress(OSError):
                os.unlink(path)

    def problems(self) -> Iterator[str]:
        """Say what `save` could not draw."""
        if not self.paths:
            yield f"No image has an error, so no picture was saved in {self._folder}."
        if self._missing:
            cause = self._missing[0] if self._pictures.has_file.any() else self._pictures.problem
            yield f"The shapes of {count(len(self._missing), 'image')} in {self._folder} are on a blank frame. {cause}"
        if unwritable := fonts.describe_missing(self._written_names):
            yield unwritable

    def _draw(self, image: int) -> Figure:
        """Draw one image."""
        layers = self._layers(image)
        picture = None
        try:
            with self._pictures.open(image) as original:
                picture = pixels.decode(original, self._pictures.stated_size(image), drawing.LONG_SIDE)
        except NoPicture as error:
            self._missing.append(str(error))
        size = self._pictures.size(image) or _reach(layers)
        return drawing.draw(picture, size, layers, self._title(image))

    def _title(self, image: int) -> str:
        """Name an image, and the score from which detections are drawn."""
        evaluation = self._analysis.evaluation
        name = self._pictures.images.title(image)
        self._written_names.append(name)
        title = as_label(name, MAX_TITLE_LENGTH)
        if evaluation.protocol.no_scores:
            return title
        if evaluation.score_threshold is None:
            return f"{title}, at each class's score threshold"
        return f"{title}, at score {score_text(evaluation.score_threshold)}"

    def _layers(self, image: int) -> list[Layer]:
        """Sort an image's objects, and its detections that reach the score threshold, by outcome: errors first."""
        evaluation = self._analysis.evaluation
        kinds = self._analysis.operating_kinds
        detection_rows = evaluation.matches.by_image.of(np.array([image]))
        object_rows = evaluation.matches.objects.by_image.of(np.array([image]))

        def detections(outcome: int) -> list[Mark]:
            """Mark the detections with one outcome."""
            rows = detection_rows[self._detection_outcomes[detection_rows] == outcome]
            return [self._mark(evaluation.aligned.detections, row, kinds.of_detection) for row in rows.tolist()]

        def objects(outcome: int) -> list[Mark]:
            """Mark the objects with one outcome."""
            rows = object_rows[self._object_outcomes[object_rows] == outcome]
            return [self._mark(evaluation.aligned.truth, row, kinds.of_object) for row in rows.tolist()]

        return [
            (FALSE, detections(outcomes.FP)),
            (MISSED, objects(outcomes.FN)),
            (HIT, detections(outcomes.TP)),
            (FOUND, [mark.replace(label="") for mark in objects(outcomes.TP)]),  # its detection names it
            (IGNORED, objects(outcomes.IGNORED) + detections(outcomes.IGNORED)),
        ]

    def _mark(self, side: Rows, row: int, kinds: Ints) -> Mark:
        """Describe one row by its shape, and label it with its class, its score and its kind of error."""
        evaluation = self._analysis.evaluation
        name = evaluation.class_names[side.label[row]]
        self._written_names.append(name)
        label = as_label(name)
        if isinstance(side, DetectionRows) and not evaluation.protocol.no_scores:
            label += f" {side.scores[row]:.2f}"
        if kinds[row] >= 0:
            label += f" ({operating_errors.NAMES[kinds[row]].replace('_', ' ')})"
        return _shape_of(side, row).replace(label=label)


def _shape_of(side: Rows, row: int) -> Mark:
    """Describe the shape by which a row is scored: its mask, its rotated box, or its box with any keypoints."""
    x1, y1, x2, y2 = to_xyxy(side.boxes[[row]], side.box_format)[0]
    mark = Mark(label="", outlines=[np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])])
    for shapes in side.shapes:
        if isinstance(shapes, Masks):
            return mark.replace(outlines=_mask_outlines(shapes, row), is_filled=True)
        outline = shapes.outline(row)
        if outline is not None:
            return mark.replace(outlines=[outline])
        mark = mark.replace(dots=shapes.dots(row))
    return mark


def _mask_outlines(masks: Masks, row: int) -> list[Floats]:
    """Return the (P, 2) lines around one mask: its polygons, or the edges of its pixels."""
    (segmentation,) = masks.take(np.array([row])).to_coco()
    if isinstance(segmentation, list):
        return [np.reshape(polygon, (-1, 2)) for polygon in segmentation]
    from contourpy import contour_generator  # matplotlib's own
    from pycocotools import mask as codec

    x, y, width, height = codec.toBbox(segmentation).astype(int).tolist()
    patch = np.pad(codec.decode(segmentation)[y : y + height, x : x + width], 1)  # so that every line closes
    lines = cast(list[Floats], contour_generator(z=patch, line_type="Separate").lines(0.5))
    first_centre = np.array([x - 0.5, y - 0.5])  # of the padded patch's first pixel
    return [line + first_centre for line in lines]


def _reach(layers: list[Layer]) -> tuple[float, float]:
    """Return a width and a height that hold all the marks."""
    points = [outline for _, marks in layers for mark in marks for outline in mark.outlines]
    width, height = np.nanmax(np.vstack([(1.0, 1.0), *points]), axis=0) * FRAME_MARGIN
    return width, height


def _file_name(rank: str, title: str) -> str:
    """Name a file after its image. The rank makes it distinct, and the end of a long name tells most."""
    stem = safe_name(visible(image_name(title).rpartition("/")[2]))
    short_stem = stem.encode(errors="replace")[-MAX_STEM_BYTES:].decode(errors="ignore")
    return f"{own_outputs.PICTURE_PREFIX}{rank}_{short_stem}.jpg"


def _own_pictures_in(folder: str) -> set[str]:
    """List the pictures that detmap saved in a folder, which it knows by their names and by a mark inside."""
    if not os.path.isdir(folder):
        return set()
    paths = (os.path.join(folder, name) for name in os.listdir(folder) if name.startswith(own_outputs.PICTURE_PREFIX))
    return set(filter(own_outputs.is_own_picture, paths))
