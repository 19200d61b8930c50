"""Turn the results of one annotation or prediction into objects, in pixels."""

import cmath
import math
from collections import defaultdict
from collections.abc import Hashable

from detmap.data.attributes import Fields
from detmap.errors import first_few, quote
from detmap.formats.label_studio.tasks import Result, Work
from detmap.formats.support import strokes
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.figures import Size
from detmap.formats.support.strokes import Stroke

_WITH_AREA = ("rectangle", "polygon", "ellipse")
_WITHOUT_AREA = ("keypoint", "vector")
_NO_SHAPES = ("choices", "taxonomy", "textarea", "number", "rating", "datetime", "relation", "pairwise", "ranker")
_PERCENT = 100
_DECIMALS = 9  # of a pixel


def add_regions(entries: Entries, work: Work, size: Size) -> None:
    """Add the objects of an annotation or a prediction to the latest image."""
    regions = _group_results(work.result or [])
    if len({(region[0].to_name, region[0].item_index or 0) for region in regions}) > 1:
        raise entries.shape_fault("the task has regions on several images. Export a task for each image.")
    answers = _answers_by_id(work) if entries.request.with_attributes else {}
    for region in regions:
        kind = _kind(region[0])
        if kind in _WITHOUT_AREA:
            entries.leave_out(kind)
            continue
        try:
            label = _label(region)
            stroke = _stroke(region[0], size)
        except ValueError as error:
            raise entries.shape_fault(str(error)) from None
        scores = [score for result in region for score in (result.score, result.value.score) if score is not None]
        if len(regions) == 1 and work.score is not None:  # a prediction's own score cannot rank several regions
            scores.append(work.score)
        # An annotation keeps the scores of the prediction that it began as.
        score = scores[0] if scores and not entries.request.is_truth else None
        attributes = None if region[0].id is None else answers.get(region[0].id)
        entries.add(Item(shape=stroke, label=label, score=score, attributes=attributes))


def answers_on_the_image(work: Work) -> Fields:
    """Collect the choices, texts and numbers that belong to no region, by the names of their controls."""
    region_ids = {result.id for result in work.result or () if _kind(result) not in _NO_SHAPES} - {None}
    of_the_image = (answers for key, answers in _answers_by_id(work).items() if key not in region_ids)
    return {control: answer for answers in of_the_image for control, answer in answers.items()}


def _answers_by_id(work: Work) -> dict[Hashable, dict[str, object]]:
    """Collect what each control that draws nothing says. One that describes a region has that region's id."""
    answers: dict[Hashable, dict[str, object]] = defaultdict(dict)
    for result in work.result or ():
        if _kind(result) in _NO_SHAPES:
            answers[result.id][str(result.from_name or result.type)] = result.value.answer()
    return answers


def _kind(result: Result) -> str:
    """Return a result's type, alike for a shape with labels and without. It is empty for labels alone."""
    return result.type.lower().removesuffix("labels")


def _group_results(results: list[Result]) -> list[list[Result]]:
    """Gather the results of each region, with its shape first. Choices, texts and relations play no part."""
    regions: dict[Hashable, list[Result]] = defaultdict(list)
    for position, result in enumerate(results):
        if _kind(result) in _NO_SHAPES:
            continue
        value = result.value
        # Programs that write predictions may give every region the same id, so its place tells it apart too.
        key = (result.id, value.x, value.y, value.width, value.height, value.points)
        is_second_shape = _kind(result) and any(map(_kind, regions.get(key, ())))
        regions[position if is_second_shape else key].append(result)
    return [sorted(region, key=lambda result: not _kind(result)) for region in regions.values()]


def _label(region: list[Result]) -> str:
    """Return a region's class. Raises ValueError if it has several."""
    labels: set[str] = set()
    for result in region:
        value = result.value
        labels.update(map(str, value.labels + value.rectanglelabels + value.polygonlabels + value.ellipselabels))
    if len(labels) > 1:
        raise ValueError(f"it has several labels ({first_few(sorted(labels))}), and an object has one class. Keep one.")
    return labels.pop() if labels else ""


def _stroke(result: Result, image_size: Size) -> Stroke:
    """Read a region's shape. Raises ValueError if that cannot be done."""
    kind = _kind(result)
    if kind not in _WITH_AREA:
        raise ValueError(f"a region of the type {quote(result.type)} is not read. Export rectangles or polygons.")
    width = result.original_width or image_size[0]
    height = result.original_height or image_size[1]
    if not (width and height):
        raise ValueError("it is in percent of an unknown size. Give it original_width and original_height.")
    value = result.value
    if kind == "polygon":
        outline = [length / _PERCENT for x, y in value.points or () for length in (x * width, y * height)]
        return Stroke(kind="outline", outline=outline)
    x = _pixels(value.x, width)
    y = _pixels(value.y, height)
    if kind == "ellipse":
        radius_x = _pixels(value.radiusX, width)
        radius_y = _pixels(value.radiusY, height)
        return strokes.ellipse(x=x, y=y, radius_x=radius_x, radius_y=radius_y, degrees=value.rotation or 0)
    diagonal = complex(_pixels(value.width, width), _pixels(value.height, height))
    return _rectangle(complex(x, y), diagonal, value.rotation or 0)


def _pixels(percent: float | None, side: float) -> float:
    """Convert a length, without the error in its last digits that the way through percent leaves."""
    if percent is None:
        raise ValueError("its value lacks a coordinate or a size. Correct it, or remove it.")
    return round(percent * side / _PERCENT, _DECIMALS)


def _rectangle(corner: complex, diagonal: complex, degrees: float) -> Stroke:
    """Make a box that is turned about its top left corner: move its middle there, and turn it about that."""
    if diagonal.real < 0 or diagonal.imag < 0 or not math.isfinite(degrees):
        raise ValueError("its box has a negative size, or a rotation that is no number. Correct it.")
    if degrees % 360:
        corner += (cmath.rect(1, math.radians(degrees)) - 1) * diagonal / 2
    opposite = corner + diagonal
    return strokes.rectangle(corner.real, corner.imag, opposite.real, opposite.imag, degrees)
