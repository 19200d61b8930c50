"""List the ways in which all boxes get mixed up, each as the correction that undoes it."""

from collections.abc import Callable, Iterator

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints, median
from detmap._base.records import Record
from detmap.data import Rows
from detmap.data.boxes import box_formats_for, is_normalized, looks_normalized
from detmap.diagnosis.join.evidence import TINY, spread
from detmap.diagnosis.join.survey import centres, sides
from detmap.engine.align.box_formats import side_flag
from detmap.engine.align.sample import Sample, corners_of

BACK_TO_PIXELS = "Scale them back to the pixels of the original images"
PAIRS_FITTED = 200  # each is compared with every other

_SAME_SHAPE = 0.2  # how far the factor between two boxes' sizes may be from that between their positions
_SAME_FACTOR = 0.03  # how far two pairs may differ and still speak for one scale
_FEWEST_SLOPES = 4  # for a median that a wrong one does not sway
_USUAL_INPUT = 640  # pixels: the side of a letterboxed input
_STRIDE = 32  # pixels: what such an input is padded to a multiple of
_SMALLEST_PADDING = 8  # pixels: a model, or the people who labelled its data, may be off by less


class BoxCorrection(Record, frozen=True, kw_only=True):
    """Holds a sample with one side's boxes read another way.

    Attributes:
        message: the cause and the fix.
        stated: whether the correction contradicts what the user stated.
        fitted: whether a number in it was fitted to the sample.
        slight: whether it is within what a model may be off by.
    """

    sample: Sample
    message: str
    stated: bool = False
    fitted: bool = False
    slight: bool = False


def other_box_formats(sample: Sample) -> Iterator[BoxCorrection]:
    """Read either side in each other box format, and the detections with y before x."""
    truth = sample.truth
    detections = sample.detections
    for box_format in _other_formats(detections):
        corrected = sample.replace(detections=detections.replace(box_format=box_format))
        yield _format_correction(corrected, detections, box_format)
    for box_format in _other_formats(truth):
        corrected = sample.replace(truth=truth.replace(box_format=box_format))
        yield _format_correction(corrected, truth, box_format)

    box_format = "xyxy-normalized" if looks_normalized(detections.boxes) else "xyxy"
    swapped = detections.replace(boxes=detections.boxes[:, [1, 0, 3, 2]].copy(), box_format=box_format)
    yield BoxCorrection(
        sample=sample.replace(detections=swapped),
        message=f"{detections.source.name}: its boxes look like yxyx, with y before x. Swap them into xyxy.",
        stated=detections.source.box_format_stated,
    )


def _other_formats(rows: Rows) -> list[str]:
    """List the other box formats that numbers of this size could have."""
    return [box_format for box_format in box_formats_for(rows.boxes) if box_format != rows.box_format]


def _format_correction(corrected: Sample, rows: Rows, box_format: str) -> BoxCorrection:
    """Describe a sample in which one side, whose rows were these, is read in another box format."""
    if rows.source.traits.from_caller:
        statement = f"box_format='{box_format}'"
    else:
        statement = f"{side_flag(rows, 'boxes')} {box_format}"
    message = f"{rows.source.name}: its boxes look like {box_format}, not {rows.box_format}. State {statement}."
    return BoxCorrection(sample=corrected, message=message, stated=rows.source.box_format_stated)


class _Frame(Record, frozen=True, kw_only=True):
    """Describes how images enter a network's input frame of unit size.

    Attributes:
        words: what to call it, with places for its width and height.
        scale: gives, for images of some (N, 2) sizes, the factor by which each is scaled.
        margin: gives the (N, 2) padding to the left of each, and above it.
        square: whether the frame has one size along both axes.
    """

    words: str
    scale: Callable[[Floats], Floats]
    margin: Callable[[Floats], Floats] = np.zeros_like
    square: bool = True


def _by_longer_side(sizes: Floats) -> Floats:
    """Return the scale that makes each image's longer side 1."""
    return np.asarray(1 / sizes.max(axis=1, keepdims=True))


def _by_shorter_side(sizes: Floats) -> Floats:
    """Return the scale that makes each image's shorter side 1."""
    return np.asarray(1 / sizes.min(axis=1, keepdims=True))


def _margin_to_square(sizes: Floats) -> Floats:
    """Return the padding that puts each image in the middle of a square."""
    return (1 - sizes * _by_longer_side(sizes)) / 2


def _margin_to_stride(sizes: Floats) -> Floats:
    """Return the padding that puts each image in the middle of the next multiple of the stride."""
    scaled = np.round(_USUAL_INPUT * sizes * _by_longer_side(sizes))
    padding = -scaled % _STRIDE
    return np.asarray(padding / 2 / _USUAL_INPUT)


_ANOTHER_SCALE = _Frame(
    words="in a frame of another scale ({:.3g} by {:.3g} times the image's)", scale=np.ones_like, square=False
)
_FRAMES_BY_IMAGE_SIZE = [
    _Frame(words="in a stretched frame of {:.0f} by {:.0f}", scale=np.reciprocal, square=False),
    _Frame(words="in a frame whose longer side is {:.0f}", scale=_by_longer_side),
    _Frame(words="in a frame whose shorter side is {:.0f}", scale=_by_shorter_side),
    _Frame(words="in a letterboxed frame of {:.0f} by {:.0f}", scale=_by_longer_side, margin=_margin_to_square),
    _Frame(words="in a letterboxed frame whose longer side is {:.0f}", scale=_by_longer_side, margin=_margin_to_stride),
]


def other_frames(sample: Sample, *, any_box_format: bool) -> Iterator[BoxCorrection]:
    """Take the boxes out of a padded image or a network's input frame, and perhaps out of its box format too."""
    yield from _nearby_frames(sample)
    yield from _input_frames(sample)
    detections = sample.detections
    if not any_box_format or is_normalized(detections.box_format):
        return
    for box_format in ("xyxy", "xywh", "cxcywh"):
        if box_format != detections.box_format:
            reread = sample.replace(detections=detections.replace(box_format=box_format))
            yield from _input_frames(reread, box_format)


def without_own_bias(sample: Sample) -> Sample:
    """Move each box by the same share of its own size. What this corrects is a poor model, and no mix-up."""
    given, wanted = _nearest_objects(sample)
    shift = median((wanted - given) / sides(given))
    boxes = corners_of(sample.detections)
    return _with_detection_boxes(sample, boxes + shift * sides(boxes))


def _with_detection_boxes(sample: Sample, boxes: Floats) -> Sample:
    """Give the sample's detections other xyxy boxes."""
    return sample.replace(detections=sample.detections.replace(boxes=boxes, box_format="xyxy"))


def _fitted_correction(sample: Sample, boxes: Floats, *, cause: str, fix: str) -> BoxCorrection:
    """Describe other xyxy boxes for the detections, which a fitted number gave."""
    message = f"{sample.detections.source.name}: its boxes seem to be {cause}. {fix}."
    return BoxCorrection(sample=_with_detection_boxes(sample, boxes), message=message, fitted=True)


def _nearest_objects(sample: Sample) -> tuple[Floats, Floats]:
    """Return the boxes of the best detections, and of the object that is most like each in place and size."""
    given = sample.detection_boxes()
    wanted = sample.object_boxes()
    apart = np.abs(given - wanted) + np.abs(sides(given) - sides(wanted))
    distance = apart[:, 0] + apart[:, 1] + apart[:, 2] + apart[:, 3]
    nearest = sample.best_pairs(-distance, least=-np.inf)
    return given[nearest], wanted[nearest]


def _nearby_frames(sample: Sample) -> Iterator[BoxCorrection]:
    """Fit a scale, a shift, and both, to the nearest objects. This finds small errors, also in crowded images."""
    given, wanted = map(centres, _nearest_objects(sample))
    boxes = corners_of(sample.detections)

    scale = median(given / np.maximum(wanted, TINY))
    if (scale > 0).all() and not looks_normalized(boxes):
        cause = _ANOTHER_SCALE.words.format(*scale)
        yield _fitted_correction(sample, boxes / np.tile(scale, 2), cause=cause, fix=BACK_TO_PIXELS)

    shift = median(given - wanted)
    cause = f"{_describe_shift(shift)}, as by padding or a crop"
    shifted = _fitted_correction(sample, boxes - np.tile(shift, 2), cause=cause, fix="Take that offset off")
    smallest = _SMALLEST_PADDING / _USUAL_INPUT if looks_normalized(boxes) else _SMALLEST_PADDING
    yield shifted.replace(slight=bool(np.abs(shift).max() < smallest))

    if len(given) // 2 < _FEWEST_SLOPES:
        return
    scale = _median_slope(given, wanted)
    shift = median(given - wanted * scale)
    if (scale > 0).all() and np.abs(scale - 1).max() > _SAME_FACTOR:
        corrected = (boxes - np.tile(shift, 2)) / np.tile(scale, 2)
        cause = f"{_ANOTHER_SCALE.words.format(*scale)}, and {_describe_shift(shift)}"
        yield _fitted_correction(sample, corrected, cause=cause, fix=f"{BACK_TO_PIXELS}, and take the padding off")


def _describe_shift(shift: Floats) -> str:
    """Put an (x, y) shift in words."""
    return f"shifted by {shift[0]:.3g} in x and {shift[1]:.3g} in y"


def _median_slope(given: Floats, wanted: Floats) -> Floats:
    """Find the (x, y) slope from (N, 2) wanted points to given ones, between points that lie far apart."""
    half = len(given) // 2
    order = np.argsort(wanted, axis=0)
    given = np.take_along_axis(given, order, axis=0)
    wanted = np.take_along_axis(wanted, order, axis=0)
    rise = given[-half:] - given[:half]
    run = np.maximum(wanted[-half:] - wanted[:half], TINY)
    return median(rise / run)


def _input_frames(sample: Sample, box_format: str | None = None) -> Iterator[BoxCorrection]:
    """Fit each kind of input frame to the pairs that agree in shape. A `box_format` is part of the correction."""
    boxes = corners_of(sample.detections)
    given = boxes.take(sample.pair_detection, axis=0)
    wanted = sample.object_boxes()
    image_sizes = sample.truth.images.sizes[sample.detections.image]
    frames = [_ANOTHER_SCALE]
    if not np.isnan(image_sizes).all():
        frames += _FRAMES_BY_IMAGE_SIZE
    is_in_shares = looks_normalized(given) and not looks_normalized(wanted)

    for frame in frames:
        scale = np.tile(frame.scale(image_sizes) * np.ones(2), 2)  # (N, 4)
        margin = np.tile(frame.margin(image_sizes), 2)
        wanted_in_frame = wanted * scale.take(sample.pair_detection, axis=0)
        wanted_in_frame += margin.take(sample.pair_detection, axis=0)
        frame_size = _common_factor(given, wanted_in_frame, square=frame.square)
        if frame_size is None:
            continue
        cause = frame.words.format(*frame_size)
        if is_in_shares:
            cause = "normalized to 0-1"
        fix = BACK_TO_PIXELS
        if margin.any():
            fix += ", and take the padding off"
        if box_format:
            cause = f"{box_format}, and {cause}"
            fix += f", and state the layout {box_format}"
        corrected = np.nan_to_num((boxes / np.tile(frame_size, 2) - margin) / scale)
        yield _fitted_correction(sample, corrected, cause=cause, fix=fix)


def scale_factors(given: Floats, wanted: Floats) -> tuple[Ints, Floats]:
    """Find the pairs in which some (x, y) factor takes the wanted box to the given one, and its logarithm."""
    factors = np.empty((len(given), 2))
    agree = np.ones(len(given), np.bool_)
    with np.errstate(all="ignore"):
        for axis in range(2):  # NumPy is several times faster on whole columns than on rows of two
            near = axis
            far = axis + 2
            by_position = (given[:, near] + given[:, far]) / (wanted[:, near] + wanted[:, far])
            by_size = (given[:, far] - given[:, near]) / (wanted[:, far] - wanted[:, near])
            agree &= (np.abs(by_size / by_position - 1) < _SAME_SHAPE) & (by_position > 0)
            factors[:, axis] = by_position
    fitting = np.flatnonzero(agree)
    return fitting, np.log(factors[fitting])


def are_near(factors: Floats, tolerance: float) -> Bools:
    """Tell, as an (N, N) table, which of (N, 2) factors are near which others along both axes."""
    x, y = factors.T.copy()
    return np.asarray((np.abs(x[:, None] - x) < tolerance) & (np.abs(y[:, None] - y) < tolerance))


def _common_factor(given: Floats, wanted: Floats, *, square: bool) -> Floats | None:
    """Find the (x, y) factor from the wanted to the given boxes that most pairs agree on."""
    _, factors = scale_factors(given, wanted)
    most_unequal = _SAME_SHAPE / 2 if square else np.inf
    factors = factors[np.abs(factors[:, 0] - factors[:, 1]) < most_unequal]
    factors = factors[spread(len(factors), PAIRS_FITTED)]
    if len(factors) < 2:
        return None
    near = are_near(factors, _SAME_FACTOR)
    agreeing = factors[near[near.sum(axis=1).argmax()]]
    if square:
        return np.full(2, np.exp(median(agreeing.ravel())))
    return np.asarray(np.exp(median(agreeing)))
