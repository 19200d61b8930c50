"""The ways in which boxes and class ids get mixed up, each as the mend that undoes it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from detmap.alignment.classes import Numbering
from detmap.alignment.sample import Sample, corners_of
from detmap.arrays import Floats
from detmap.data import Detections, GroundTruth
from detmap.data import boxes as layouts


class BoxMend(NamedTuple):
    """The sample with one side's boxes read another way.

    Attributes:
        stated: whether the mend contradicts what the user stated.
        fitted: whether a number in it was fitted to the sample.
    """

    truth: GroundTruth
    found: Detections
    cause: str
    fix: str
    stated: bool = False
    fitted: bool = False


def other_layouts(sample: Sample) -> Iterator[BoxMend]:
    truth, found = sample.truth, sample.found
    for side, flag, keyword in [(found, "--detections-boxes", "found"), (truth, "--truth-boxes", "truth")]:
        small = np.median(side.boxes.max(axis=1)) <= 2
        fix = f"State {flag} {{}}." if side.source.format != "columns" else "State box_format='{}'."
        for layout in layouts.UPRIGHT:
            if layout != side.box_format and layouts.is_normalized(layout) == small:
                cause = f"{side.source.name}: its boxes look like {layout}, not {side.box_format}"
                sides = {"truth": truth, "found": found, keyword: side.but(box_format=layout)}
                yield BoxMend(**sides, cause=cause, fix=fix.format(layout), stated=side.source.layout_stated)  # type: ignore[arg-type]
    small = np.median(found.boxes.max(axis=1)) <= 2
    swapped = found.but(boxes=found.boxes[:, [1, 0, 3, 2]].copy(), box_format="xyxy" + "-normalized" * bool(small))
    cause = f"{found.source.name}: its boxes look like yxyx, with y before x"
    yield BoxMend(truth, swapped, cause, "Swap them into xyxy.", found.source.layout_stated)


class _Frame(NamedTuple):
    """How an image of some (width, height) enters a network's input of unit size: its scale there, and its margin."""

    words: str
    place: Callable[[Floats], tuple[Floats, Floats | float]]
    square: bool = True


def _longest(sizes: Floats) -> Floats:
    return np.asarray(1 / sizes.max(axis=1, keepdims=True))


def _least_margin(sizes: Floats) -> Floats:
    """Padding to a multiple of 32, for the usual input of 640."""
    return np.asarray(-np.round(640 * sizes * _longest(sizes)) % 32 / 2 / 640)


_FRAMES = [
    _Frame(
        "in a frame of another scale ({:.3g} by {:.3g} times the image's)", lambda sizes: (np.ones((1, 1)), 0), False
    ),
    _Frame("in a stretched frame of {:.0f} by {:.0f}", lambda sizes: (1 / sizes, 0), False),
    _Frame("in a frame whose longer side is {:.0f}", lambda sizes: (_longest(sizes), 0)),
    _Frame("in a frame whose shorter side is {:.0f}", lambda sizes: (1 / sizes.min(axis=1, keepdims=True), 0)),
    _Frame(
        "in a letterboxed frame of {:.0f} by {:.0f}", lambda sizes: (_longest(sizes), (1 - sizes * _longest(sizes)) / 2)
    ),
    _Frame("in a letterboxed frame whose longer side is {:.0f}", lambda sizes: (_longest(sizes), _least_margin(sizes))),
]


def other_frames(sample: Sample) -> Iterator[BoxMend]:
    """Boxes left in a network's input frame, and perhaps in its layout too."""
    found = sample.found
    yield from _fitted_frames(sample, "")
    for layout in ("xyxy", "xywh", "cxcywh") if not layouts.is_normalized(found.box_format) else ():
        if layout != found.box_format:
            yield from _fitted_frames(sample._replace(found=found.but(box_format=layout)), layout)


def own_bias(sample: Sample) -> BoxMend:
    """Each box moved by the same share of its own size. What this mends is a poor model, and no mix-up."""
    given, wanted = corners_of(sample.found), corners_of(sample.truth)[sample.pairs[1]]
    size = np.tile(np.maximum(given[:, 2:] - given[:, :2], 1e-9), 2)
    close = sample.partners(layouts.paired_iou(given[sample.pairs[0]], wanted), 0.1)
    rows = sample.pairs[0][close]
    shift = np.median((wanted[close] - given[rows]) / size[rows], axis=0) if len(close) else 0
    return BoxMend(sample.truth, sample.found.but(boxes=given + shift * size, box_format="xyxy"), "", "")


def _fitted_frames(sample: Sample, layout: str) -> Iterator[BoxMend]:
    """Each kind of frame is fitted to the pairs that agree in shape."""
    truth, found, (detections, objects) = sample
    wanted, given = corners_of(truth), corners_of(found)
    paired = given[detections]
    small = np.median(given.max(axis=1)) <= 2 < np.median(wanted.max(axis=1))
    for frame in _FRAMES if not np.isnan(truth.images.sizes[truth.image]).all() else _FRAMES[:1]:
        scale, margin = frame.place(truth.images.sizes[truth.image])
        unit = (wanted.reshape(-1, 2, 2) * scale[:, None] + np.atleast_2d(margin)[:, None]).reshape(-1, 4)
        if (size := _fit(paired, unit[objects], frame.square)) is None:
            continue
        scale, margin = frame.place(truth.images.sizes[found.image])
        mended = ((given.reshape(-1, 2, 2) / size - np.atleast_2d(margin)[:, None]) / scale[:, None]).reshape(-1, 4)
        words = "normalized to 0-1" if small else frame.words.format(*size)
        fix = "Scale them back to the pixels of the original images" + ", and take the padding off" * bool(
            np.any(margin)
        )
        cause = f"{found.source.name}: its boxes seem to be {f'{layout}, and ' * bool(layout)}{words}"
        fix += f", and state the layout {layout}" * bool(layout)
        yield BoxMend(truth, found.but(boxes=np.nan_to_num(mended), box_format="xyxy"), cause, f"{fix}.", fitted=True)


def _fit(given: Floats, unit: Floats, square: bool) -> Floats | None:
    """The (x, y) factor from `unit` to `given` boxes that most pairs agree on."""
    with np.errstate(all="ignore"):
        by_middle = (given[:, :2] + given[:, 2:]) / (unit[:, :2] + unit[:, 2:])
        by_extent = (given[:, 2:] - given[:, :2]) / (unit[:, 2:] - unit[:, :2])
        agree = (np.abs(by_extent / by_middle - 1) < 0.2) & (by_middle > 0)
        factors = np.log(by_middle[agree[:, 0] & agree[:, 1]])
    factors = factors[np.abs(factors[:, 0] - factors[:, 1]) < 0.1] if square else factors
    if len(factors := factors[:: len(factors) // 200 + 1]) < 2:
        return None
    near = (np.abs(factors[:, None, 0] - factors[:, 0]) < 0.03) & (np.abs(factors[:, None, 1] - factors[:, 1]) < 0.03)
    crowd = factors[near[near.sum(axis=1).argmax()]]
    return np.asarray(np.exp(np.full(2, np.median(crowd)) if square else np.median(crowd, axis=0)))


def other_numberings(sample: Sample, current: Numbering) -> list[Numbering]:
    """Offsets first, so that they win where they mend as well as positions do."""
    ours, theirs = sample.truth.classes, sample.found.classes
    if not theirs.numbered or (theirs.names and ours.named and sample.found.source.format == "coco"):
        return []
    ways = [Numbering(offset) for offset in (0, 1, -1, 2, -2)]
    if ours.numbered and not theirs.names:
        ways += [Numbering(int(min(ours.keys)) - int(min(theirs.keys))), Numbering(0, True), Numbering(-1, True)]
    return [way for way in dict.fromkeys(ways) if way != current]


def describe_numbering(way: Numbering, name: str) -> tuple[str, str]:
    """The cause and the fix."""
    offset = f"--class-offset {way.offset}"
    if way.by_index:
        cause = f"{name}: its class ids look like positions among the ground truth's sorted class ids"
        return cause, f"State --classes-by-index{f' {offset}' * bool(way.offset)}."
    return f"{name}: its class ids look shifted against the ground truth's", f"State {offset}."
