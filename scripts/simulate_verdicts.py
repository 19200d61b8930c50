"""How often compare calls equally good models different, and how often it catches a worse one.

python scripts/simulate_verdicts.py [TRIALS]
"""

import sys

import numpy as np

import detmap

CLASSES = 5


def detector(rng: np.random.Generator, image: np.ndarray, label: np.ndarray, boxes: np.ndarray, stray: float):
    """Finds nine objects in ten, with boxes that stray by a share of their size, and reports as much background."""
    seen, count = rng.random(len(image)) < 0.9, len(image)
    near = np.abs(boxes + rng.normal(0, stray, boxes.shape) * np.tile(boxes[:, 2:], 2))[seen]
    return detmap.Detections(
        np.concatenate([image[seen], image]),
        np.concatenate([label[seen], rng.integers(0, CLASSES, count)]),
        np.vstack([near, rng.uniform(10, 200, (count, 4))]),
        np.concatenate([rng.beta(4, 2, len(near)), rng.beta(1, 4, count)]),
        "xywh",
    )


def simulate(trials: int, images: int, resamples: int) -> dict[str, float]:
    """The share of trials with each verdict. Every trial draws a new data set and new detections."""
    called = {"equal": 0, "equal, any class": 0, "worse": 0}
    for trial in range(trials):
        rng = np.random.default_rng(trial)
        image = np.repeat(np.arange(images), rng.poisson(4, images))
        label, boxes = rng.integers(0, CLASSES, len(image)), rng.uniform(10, 200, (len(image), 4))
        truth = detmap.GroundTruth(image, label, boxes, "xywh", images=range(images))
        baseline, equal, worse = (detector(rng, image, label, boxes, stray) for stray in (0.06, 0.06, 0.08))
        for name, rival in [("equal", equal), ("worse", worse)]:
            models = detmap.compare(truth, {"baseline": baseline, name: rival}, resamples=resamples, quiet=True).models
            model = next(model for model in models if model["name"] == name)
            called[name] += model["verdict"] in (("better", "worse") if name == "equal" else ("worse",))
            if name == "equal":
                verdicts = {row["change"]["verdict"] for row in model["per_class"]}
                called["equal, any class"] += bool(verdicts & {"better", "worse"})
    return {name: times / trials for name, times in called.items()}


if __name__ == "__main__":
    print(simulate(int(sys.argv[1]) if len(sys.argv) > 1 else 500, images=200, resamples=1000))
