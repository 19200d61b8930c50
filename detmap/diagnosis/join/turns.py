"""Find images, all or some, whose detections are flipped, turned or rescaled against their objects."""

from collections.abc import Iterator

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.diagnosis.join.evidence import CHANCE, MIX_UP, TINY, Finding, chance_of, spread
from detmap.diagnosis.join.frames import BACK_TO_PIXELS, PAIRS_FITTED, are_near, scale_factors
from detmap.diagnosis.join.probes import FEWEST_EXPLAINED, PROOF, Probes
from detmap.diagnosis.join.survey import boxes_of
from detmap.engine.align.placement import EXAMPLE_IMAGES
from detmap.engine.align.sample import best_of_each
from detmap.errors import Notice, first_few

_LUCK = 0.04  # the least chance that one detection comes close to an object under a wrong correction
_LUCK_OF_ANY_TURN = 3  # times that of one, as most turns put a box far from any object
_MOST_LUCK = 0.9  # a rate must stay below 1
_CLOSE_COUNTS = (1, 2, 3, 5)  # close detections in an image: each count is tested, as images hold few objects or many
_LEAST_SHARE = 0.25  # of the probed images, that corrections must explain: a bad model has many that none does
_WORTH_NAMING = 0.25  # of the images that the best correction wins, for another to be named beside it
_NEAR_FACTOR = 0.06  # how far two scales may differ and count as one
_LEAST_RESCALE = 0.1  # a smaller change of scale is within a loose model's errors
_BOXES_MEASURED = 2000  # to guess the size of the images from

_EXIF = "Run the model on the pictures as they were labelled: one side may have applied their EXIF orientation."


class _Turn(Record, frozen=True, kw_only=True):
    """Takes detections back to their objects: first x and y change places, then either axis is mirrored."""

    words: str
    fix: str = _EXIF
    transposes: bool = False
    mirrors_x: bool = False
    mirrors_y: bool = False


_TURNS = [
    _Turn(words="flipped left to right", fix="Measure x from the left edge, and undo any flip.", mirrors_x=True),
    _Turn(words="flipped top to bottom", fix="Measure y from the top edge, and undo any flip.", mirrors_y=True),
    _Turn(words="turned by 180 degrees", mirrors_x=True, mirrors_y=True),
    _Turn(words="turned by 90 degrees clockwise", transposes=True, mirrors_y=True),
    _Turn(words="turned by 90 degrees anticlockwise", transposes=True, mirrors_x=True),
    _Turn(words="transposed, with y before x", fix="Swap x and y.", transposes=True),
    _Turn(words="mirrored and turned by 90 degrees", transposes=True, mirrors_x=True, mirrors_y=True),
]


class _Attempt(Record, frozen=True, kw_only=True):
    """Holds what a correction does on the P probed images.

    Attributes:
        fit: (P,) each image's mean overlap.
        n_close: (P,) its detections that are close to an object, less what fitting a number gives for free.
    """

    words: str
    fix: str
    fit: Floats
    n_close: Ints


def check_turns(probes: Probes) -> Finding | None:
    """Find flips, turns and scales that put the detections of lost images on their objects."""
    if not len(probes.pair_detection):
        return None
    turns = list(_turned(probes))
    attempts = [*turns, *_rescaled(probes)]
    fits = np.array([attempt.fit for attempt in attempts])  # (A, P)
    n_close = np.array([attempt.n_close for attempt in attempts])
    gains = probes.is_gain(fits) & (n_close > 0)
    gains &= _are_credible(gains, n_close, n_turns=len(turns))[:, None]

    explained = np.flatnonzero(gains.any(axis=0))
    if len(explained) < max(FEWEST_EXPLAINED, _LEAST_SHARE * len(probes.images)):
        return None
    winners = np.argmax(np.where(gains, fits, 0), axis=0)[explained]
    wins = np.bincount(winners)
    named = [attempts[index] for index in np.argsort(-wins, kind="stable") if wins[index] > _WORTH_NAMING * wins.max()]
    ways = " or ".join(dict.fromkeys(attempt.words for attempt in named))
    fixes = " ".join(dict.fromkeys(attempt.fix for attempt in named))
    examples = first_few(map(probes.title, explained.tolist()), EXAMPLE_IMAGES)
    message = (
        f"{probes.aligned.detections.source.name}: in {probes.extent(len(explained))} ({examples}), its boxes miss "
        f"the objects, and seem to be {ways}. {fixes}"
    )
    return Finding(notice=Notice(MIX_UP, message), provable=len(explained) >= PROOF)


def _are_credible(gains: Bools, n_close: Ints, *, n_turns: int) -> Bools:
    """Tell which of A attempts, the turns first, gain more than luck does, from their (A, P) results."""
    # Most corrections are wrong for any one input, so the middle one shows what luck does.
    n_attempts = len(gains)
    luck = max(_LUCK, float(np.sort(gains.mean(axis=1))[n_attempts // 2]))
    n_gained = np.where(gains, n_close, 0)
    credible = np.array([_chance(counts, luck) < CHANCE / n_attempts for counts in n_gained])
    # A few images may each be turned another way.
    by_any_turn = n_gained[:n_turns].max(axis=0)
    if _chance(by_any_turn, min(_LUCK_OF_ANY_TURN * luck, _MOST_LUCK)) < CHANCE:
        credible[:n_turns] = True
    return credible


def _chance(n_gained: Ints, luck: float) -> float:
    """Bound the chance that a wrong correction puts so many detections of each image close to objects."""
    chances = []
    for least in _CLOSE_COUNTS:
        n_images = int(np.count_nonzero(n_gained >= least))
        rate = luck ** ((least + 1) / 2)  # an image's detections are not independent, so each further one counts half
        chances.append(chance_of(n_images, len(n_gained), rate))
    return min(chances)


def _turned(probes: Probes) -> Iterator[_Attempt]:
    """Try each flip and turn."""
    sizes = _image_sizes(probes)
    corners = probes.boxes.reshape(-1, 2, 2)  # detection, corner, axis
    for turn in _TURNS:
        starts = [corners]
        if turn.transposes:
            # Normalized boxes are brought to pixels by the sides of the image as it was labelled.
            starts = [corners[:, :, ::-1], (corners / sizes)[:, :, ::-1] * sizes]
        for start in starts:
            mirrored = sizes - start[:, ::-1]
            turned = np.where([turn.mirrors_x, turn.mirrors_y], mirrored, start)
            fit, n_close = probes.fit(turned.reshape(-1, 4))
            yield _Attempt(words=turn.words, fix=turn.fix, fit=fit, n_close=n_close)


def _image_sizes(probes: Probes) -> Floats:
    """Give the (D, 1, 2) size of each detection's image. Where it is unknown, the objects' reach stands in."""
    truth = probes.aligned.truth
    sizes = truth.images.sizes[probes.images[probes.probe]]
    if np.isnan(sizes).any():
        reach = boxes_of(truth, spread(len(truth), _BOXES_MEASURED))[:, 2:].max(axis=0)
        sizes = np.where(np.isnan(sizes), np.maximum(reach, TINY), sizes)
    return sizes[:, None, :]


def _rescaled(probes: Probes) -> Iterator[_Attempt]:
    """Try the scale that most of all detections agree on, and the one that most of each image do."""
    fitting, factors = scale_factors(probes.boxes[probes.pair_detection], probes.pair_boxes)
    rescaling = np.flatnonzero(np.abs(factors).max(axis=1) > _LEAST_RESCALE)
    rescaling = rescaling[spread(len(rescaling), PAIRS_FITTED)]
    if not len(rescaling):
        return
    proposing = fitting[rescaling]
    factors = factors[rescaling]
    near = are_near(factors, _NEAR_FACTOR)
    words = "in a frame of another scale"
    fix = f"{BACK_TO_PIXELS}, and check the sizes that the ground truth gives."

    agreeing = factors[near[near.sum(axis=1).argmax()]]
    common_scale = np.exp(agreeing.mean(axis=0))
    fit, n_close = probes.fit(probes.boxes / np.tile(common_scale, 2))
    n_close[np.argmax(n_close > 0)] = 0  # the scale was fitted, so one image is no evidence
    yield _Attempt(words=words, fix=fix, fit=fit, n_close=n_close)

    probe = probes.probe[probes.pair_detection[proposing]]
    near &= probe[:, None] == probe
    support = near.sum(axis=1)
    best = best_of_each(probe, support)
    scales = np.ones((len(probes.images), 2))
    scales[probe[best]] = np.exp(near[best] @ factors / support[best, None])
    fit, n_close = probes.fit(probes.boxes / np.tile(scales[probes.probe], 2))
    yield _Attempt(words=words, fix=fix, fit=fit, n_close=n_close - 1)  # nor is one detection of each image
