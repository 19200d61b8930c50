"""Measure how often an interval holds the mean estimate, and how often `compare` calls equal models different.

python scripts/simulate_verdicts.py [TRIALS [RECIPE_TRIALS]]
"""

import sys
from dataclasses import dataclass
from statistics import fmean

import numpy as np

import detmap

# Each class's share of the objects. The long tail is about COCO's: its commonest class has a third, its rarest 0.1%.
EVEN = np.full(5, 1 / 5)
_FALLING = np.arange(1, 81) ** -1.3
LONG_TAILED = _FALLING / _FALLING.sum()

CLASSES_PER_IMAGE = 3  # on average, as in COCO
OBJECTS_PER_CLASS = 2.4  # on average, in an image that has the class
RECALL = 0.9
# How far a model's boxes stray, as a share of their size.
BASELINE_STRAY = 0.06
WORSE_STRAY = 0.08
# The deviations of the factors on that stray, in logarithms.
IMAGE_SPREAD = 0.3
SEED_SPREAD = 0.03
RUNS_PER_RECIPE = 3
MANY_IMAGES = 50_000
DIFFERENT = {"better", "worse"}
# mAP needs neither the sizes nor the lower caps, and a draw is quicker without them.
OPTIONS = {"area_ranges": {}, "max_detections": [100], "threads": 1, "quiet": True}


@dataclass(frozen=True, kw_only=True)
class Sample:
    """N objects in a sample of images.

    Attributes:
        image_ids, labels: (N,) positions, from 0.
        boxes: (N, 4) as xywh, in pixels.
        hardness: (N,) the factor on every model's stray, which the objects of an image share.
    """

    n_images: int
    image_ids: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray
    hardness: np.ndarray

    def truth(self) -> detmap.GroundTruth:
        """Return the objects as a ground truth."""
        return detmap.GroundTruth(self.image_ids, self.labels, self.boxes, "xywh", images=range(self.n_images))


def random_boxes(rng: np.random.Generator, n_boxes: int) -> np.ndarray:
    """Draw xywh boxes."""
    return np.hstack([rng.uniform(0, 500, (n_boxes, 2)), rng.uniform(10, 200, (n_boxes, 2))])


def draw_sample(rng: np.random.Generator, n_images: int, class_shares: np.ndarray) -> Sample:
    """Draw images in which the objects of a class come in groups, so that a rare class is in very few images."""
    group_images = np.repeat(np.arange(n_images), rng.poisson(CLASSES_PER_IMAGE, n_images))
    group_labels = rng.choice(len(class_shares), len(group_images), p=class_shares)
    group_sizes = rng.geometric(1 / OBJECTS_PER_CLASS, len(group_images))
    image_ids = np.repeat(group_images, group_sizes)
    return Sample(
        n_images=n_images,
        image_ids=image_ids,
        labels=np.repeat(group_labels, group_sizes),
        boxes=random_boxes(rng, len(image_ids)),
        hardness=rng.lognormal(0, IMAGE_SPREAD, n_images)[image_ids],
    )


def detect(rng: np.random.Generator, sample: Sample, stray: float) -> detmap.Detections:
    """Simulate a model that finds most objects, and reports a box of background for each, mostly scored lower."""
    n_objects = len(sample.image_ids)
    is_seen = rng.random(n_objects) < RECALL
    scales = np.tile(sample.boxes[:, 2:], 2) * sample.hardness[:, np.newaxis]
    errors = rng.normal(0, stray, sample.boxes.shape) * scales
    near_boxes = np.abs(sample.boxes + errors)[is_seen]
    return detmap.Detections(
        image_ids=np.concatenate([sample.image_ids[is_seen], sample.image_ids]),
        labels=np.concatenate([sample.labels[is_seen], rng.permutation(sample.labels)]),
        boxes=np.vstack([near_boxes, random_boxes(rng, n_objects)]),
        scores=np.concatenate([rng.beta(4, 2, len(near_boxes)), rng.beta(2, 4, n_objects)]),
        box_format="xywh",
    )


def compare_with_baseline(sample: Sample, baseline: object, rival: object, resamples: int) -> tuple[dict, dict]:
    """Compare two models or two recipes, and return the rows of the baseline and of its rival."""
    models = {"baseline": baseline, "rival": rival}
    comparison = detmap.compare(sample.truth(), models, resamples=resamples, **OPTIONS)
    rows = {row["name"]: row for row in comparison.models}
    return rows["baseline"], rows["rival"]


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """A kind of data set. Each trial draws a sample and its models, with the number of the trial as the seed."""

    class_shares: np.ndarray
    n_images: int = 500
    resamples: int = 200

    def equal_models(self, trials: int) -> dict[str, float]:
        """Return the mean estimate, the share of intervals that hold it, and the shares of false verdicts."""
        pairs = [self._two_models(seed, BASELINE_STRAY) for seed in range(trials)]
        rows = [row for pair in pairs for row in pair]
        mean_estimate = fmean(row["metrics"]["mAP"] for row in rows)
        intervals = [row["intervals"]["mAP"] for row in rows]
        rivals = [rival for _, rival in pairs]
        return {
            "mean estimate": mean_estimate,
            "held": fmean(interval["low"] <= mean_estimate <= interval["high"] for interval in intervals),
            "different": fmean(rival["verdict"] in DIFFERENT for rival in rivals),
            "some class different": fmean(some_class_differs(rival) for rival in rivals),
        }

    def worse_model(self, trials: int) -> float:
        """Return the share of trials in which a model whose boxes stray further is called worse."""
        pairs = [self._two_models(seed, WORSE_STRAY) for seed in range(trials)]
        return fmean(rival["verdict"] == "worse" for _, rival in pairs)

    def equal_recipes(self, trials: int) -> float:
        """Return the share of trials in which two sets of runs of one recipe are called different."""
        verdicts = []
        for seed in range(trials):
            rng = np.random.default_rng(seed)
            sample = draw_sample(rng, self.n_images, self.class_shares)
            _, rival = compare_with_baseline(sample, train(rng, sample), train(rng, sample), self.resamples)
            verdicts.append(rival["verdict"])
        return fmean(verdict in DIFFERENT for verdict in verdicts)

    def map_on_many_images(self) -> float:
        """Return the baseline's mAP on a sample so large that no class is rare."""
        rng = np.random.default_rng(0)
        sample = draw_sample(rng, MANY_IMAGES, self.class_shares)
        return detmap.evaluate(sample.truth(), detect(rng, sample, BASELINE_STRAY), **OPTIONS).metrics["mAP"]

    def _two_models(self, seed: int, rival_stray: float) -> tuple[dict, dict]:
        """Compare the baseline with a rival on a new sample, and return the rows of both."""
        rng = np.random.default_rng(seed)
        sample = draw_sample(rng, self.n_images, self.class_shares)
        baseline = detect(rng, sample, BASELINE_STRAY)
        rival = detect(rng, sample, rival_stray)
        return compare_with_baseline(sample, baseline, rival, self.resamples)


def train(rng: np.random.Generator, sample: Sample) -> list[detmap.Detections]:
    """Simulate the runs of a recipe, each of which its seed makes a little better or worse."""
    strays = BASELINE_STRAY * rng.lognormal(0, SEED_SPREAD, RUNS_PER_RECIPE)
    return [detect(rng, sample, stray) for stray in strays]


def some_class_differs(row: dict) -> bool:
    """Tell whether a model is called better or worse in any class."""
    return any(entry["change"]["verdict"] in DIFFERENT for entry in row["per_class"])


def main(trials: int = 250, recipe_trials: int = 90) -> None:
    """Print the figures of both kinds of data set. Recipes take longer, and a worse model needs few trials."""
    worse_trials = max(trials // 10, 1)
    for name, class_shares in {"5 even classes": EVEN, "80 long-tailed classes": LONG_TAILED}.items():
        simulation = Simulation(class_shares=class_shares)
        print(name)
        print(f"  mAP on {MANY_IMAGES:,} images: {simulation.map_on_many_images():.3f}")
        for figure, value in simulation.equal_models(trials).items():
            print(f"  equal models, {trials} trials, {figure}: {value:.3f}")
        print(f"  a worse model, {worse_trials} trials, called worse: {simulation.worse_model(worse_trials):.3f}")
        print(f"  equal recipes, {recipe_trials} trials, different: {simulation.equal_recipes(recipe_trials):.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
