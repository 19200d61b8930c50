"""Find images, all or some, whose detections belong to other images."""

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data.boxes import extents, paired_iou
from detmap.diagnosis.join.evidence import CHANCE, MIX_UP, Finding, chance_of
from detmap.diagnosis.join.probes import CLOSE, DETECTIONS_PROBED, FEWEST_EXPLAINED, PROOF, Probes
from detmap.diagnosis.join.survey import boxes_of, centres
from detmap.engine.align.placement import EXAMPLE_IMAGES
from detmap.engine.align.sample import best_of_each
from detmap.errors import Notice, count, quote

_CONFIDENT_SHARE = 0.5  # of an image's objects: a model is confident of only some, so this many are enough
_REACH = 0.25  # of a detection's width: an object whose centre is further off is not close to it
_REACH_IN_HEIGHT = 0.34  # of its height: with centres over a third of it apart, no overlap reaches CLOSE
_MOST_CANDIDATES = 400_000  # pairs of a detection and an object of any image: bounds the time
_LEAST_SHARE = 0.3  # of the probed images, that must belong elsewhere
_LUCK = 0.02  # the least chance that an image's detections fit one given other image
_CLEAR_LEAD = 0.2  # in fit, of the best image over any far from it
_SCENES = 10  # a video is taken to have so many, within each of which all frames may be alike
# The chance that one, two or three detections fit some image, and no other as well, in any data.
_LUCK_BY_DETECTIONS = {1: 0.3, 2: 0.03, 3: 0.003}


class _Likeness(Record, frozen=True, kw_only=True):
    """Holds M matches of a probed image with another image, whose objects its detections are close to.

    Attributes:
        probe: (M,) index into the probed images.
        image: (M,) the other image.
        step: (M,) how many places later the other image stands.
        fit: (M,) the summed overlap, over the number of detections or of objects, whichever is greater.
        n_close: (M,) the number of detections that are close to an object.
        is_gain: (M,) whether the detections fit there, and far better than in their own image.
        n_images_searched: how many images could have been the other one.
    """

    probe: Ints
    image: Ints
    step: Ints
    fit: Floats
    n_close: Ints
    is_gain: Bools
    n_images_searched: int


def check_image_ids(probes: Probes) -> Finding | None:
    """Find the images whose objects the detections of lost images lie on."""
    likeness = _search(probes)
    if likeness.is_gain.sum() < FEWEST_EXPLAINED:
        return None
    explained = _at_one_step(probes, likeness)
    if len(explained):
        step = int(likeness.step[explained[0]])
        direction = "later" if step > 0 else "earlier"
        whose = f"the image {count(abs(step), 'place')} {direction} in the ground truth"
    else:
        explained = _anywhere(probes, likeness)
        whose = "another image"
    if not len(explained):
        return None

    images = probes.aligned.truth.images
    examples = ", ".join(
        f"{quote(probes.title(likeness.probe[match]))} on {quote(images.title(likeness.image[match]))}"
        for match in explained[:EXAMPLE_IMAGES]
    )
    message = (
        f"{probes.aligned.detections.source.name}: its images seem to be numbered or named differently. In "
        f"{probes.extent(len(explained))}, the boxes miss the objects, and lie on those of {whose} "
        f"({examples}). Give each detection the id or name that its image has in the ground truth."
    )
    return Finding(notice=Notice(MIX_UP, message), provable=len(explained) >= PROOF)


def _search(probes: Probes) -> _Likeness:
    """Compare the probed detections with the images whose objects are mostly missed."""
    truth = probes.aligned.truth
    n_images = len(truth.images.keys)
    n_objects = np.bincount(truth.image, minlength=n_images)
    n_detected = np.bincount(truth.image.compress(probes.survey.is_detected), minlength=n_images)
    is_searched = n_detected < _CONFIDENT_SHARE * n_objects
    object_rows = np.flatnonzero(is_searched[truth.image])
    object_boxes = boxes_of(truth, object_rows)

    detection, candidate = _nearby_objects(probes, object_boxes, truth.label[object_rows])
    overlap = paired_iou(probes.boxes.take(detection, axis=0), object_boxes.take(candidate, axis=0))
    close = np.flatnonzero(overlap >= CLOSE)
    detection = detection[close]
    overlap = overlap[close]
    other_image = truth.image[object_rows[candidate[close]]].astype(np.int64)

    # A detection counts once in each other image, with its best overlap there.
    best = best_of_each(detection * n_images + other_image, overlap)
    cells, match = np.unique(probes.probe[detection[best]] * n_images + other_image[best], return_inverse=True)
    probe, image = np.divmod(cells, n_images)
    n_expected = np.maximum(probes.counts[probe], np.minimum(_CONFIDENT_SHARE * n_objects[image], DETECTIONS_PROBED))
    fit = np.bincount(match, weights=overlap[best]) / n_expected
    return _Likeness(
        probe=probe,
        image=image,
        step=image - probes.images[probe],
        fit=fit,
        n_close=np.bincount(match),
        is_gain=probes.is_gain(fit, probe),
        n_images_searched=int(is_searched.sum()),
    )


def _nearby_objects(probes: Probes, boxes: Floats, labels: Ints) -> tuple[Ints, Ints]:
    """Pair each probed detection with the objects of its class, in any image, whose centre is near its own."""
    object_x, object_y = centres(boxes).T
    detection_x, detection_y = centres(probes.boxes).T
    width, height = np.abs(extents(probes.boxes, "xyxy"))

    # One sorted key holds the class and the centre's x, so that each detection's candidates are one stretch of it.
    class_spacing = 4 * max(boxes.max(initial=1), -boxes.min(initial=0), np.abs(probes.boxes).max())
    object_keys = labels * class_spacing + object_x
    detection_keys = probes.labels * class_spacing + detection_x
    order = np.argsort(object_keys)
    reach = _REACH * width
    starts, ends = np.searchsorted(object_keys[order], [detection_keys - reach, detection_keys + reach])
    lengths = ends - starts
    lengths[np.cumsum(lengths) > _MOST_CANDIDATES] = 0

    # Going through the stretches one by one keeps the many candidates that are too high or low out of memory.
    ordered_y = object_y[order]
    candidates = []
    for start, length, y, most_apart in zip(starts, lengths, detection_y, _REACH_IN_HEIGHT * height):
        stretch = slice(start, start + length)
        candidates.append(order[stretch][np.abs(ordered_y[stretch] - y) <= most_apart])
    n_candidates = [len(own) for own in candidates]
    return np.repeat(np.arange(len(candidates)), n_candidates), np.concatenate(candidates)


def _at_one_step(probes: Probes, likeness: _Likeness) -> Ints:
    """Find the matches that lie the same number of places away, if they are more than chance gives."""
    gains = likeness.is_gain
    steps, step_index = np.unique(likeness.step[gains], return_inverse=True)
    step = steps[np.bincount(step_index, weights=likeness.fit[gains]).argmax()]
    explained = np.flatnonzero(gains & (likeness.step == step))

    n_probes = len(probes.images)
    # In a video, a loose box fits the frame before as often as the frame after.
    rate_backwards = int(np.count_nonzero(gains & (likeness.step == -step))) / n_probes
    rate_elsewhere = (int(gains.sum()) - len(explained)) / (n_probes * likeness.n_images_searched)
    chance = len(steps) * chance_of(len(explained), n_probes, max(_LUCK, rate_backwards, rate_elsewhere))
    if len(explained) >= _LEAST_SHARE * n_probes and chance < CHANCE:
        return explained
    return np.empty(0, np.intp)


def _anywhere(probes: Probes, likeness: _Likeness) -> Ints:
    """Find each image's one clear match, if such matches are more than chance gives."""
    n_probes = len(probes.images)
    best = best_of_each(likeness.probe, likeness.fit)
    best_image = np.zeros(n_probes, np.int64)
    best_image[likeness.probe[best]] = likeness.image[best]

    # The frames of a video around the best one are alike, and so are no rivals.
    scene_length = len(probes.aligned.truth.images.keys) // _SCENES
    is_rival = np.abs(likeness.image - best_image[likeness.probe]) > scene_length
    rival_fit = np.zeros(n_probes)
    np.maximum.at(rival_fit, likeness.probe[is_rival], likeness.fit[is_rival])
    leads = likeness.fit[best] >= rival_fit[likeness.probe[best]] + _CLEAR_LEAD
    clear = best[likeness.is_gain[best] & leads]

    # A model that gives the same boxes everywhere fits one image with all of them.
    _, first_on_each_image = np.unique(likeness.image[clear], return_index=True)
    clear = np.sort(clear[first_on_each_image])
    chance = min(
        chance_of(int(np.count_nonzero(likeness.n_close[clear] >= n_detections)), n_probes, luck)
        for n_detections, luck in _LUCK_BY_DETECTIONS.items()
    )
    if len(clear) >= max(FEWEST_EXPLAINED, _LEAST_SHARE * n_probes) and chance < CHANCE:
        return clear
    return np.empty(0, np.intp)
