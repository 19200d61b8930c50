"""A small data set that is given by each detection's score and outcome, to work thresholds out on paper."""

import detmap

NAMES = {1: "cat", 2: "dog", 3: "fox"}
# Each class's detections: the score, and whether it hits. Cats and dogs have three objects each, and foxes none.
OUTCOMES = {
    1: [(0.9, True), (0.8, False), (0.7, True), (0.2, False)],
    2: [(0.6, False), (0.4, True), (0.3, True)],
    3: [(0.5, False)],
}


def sides(outcomes=OUTCOMES, n_objects=None, n_images=2):
    """Make COCO ground truth and detections with these outcomes. Everything lies in the first image."""
    objects = []
    detections = []
    for key, rows in outcomes.items():
        for place in range((n_objects or {1: 3, 2: 3}).get(key, 0)):
            box = [20 * place, 20 * key, 10, 10]
            objects.append({"id": len(objects) + 1, "image_id": 1, "category_id": key, "bbox": box})
        n_hits = 0
        for position, (score, hits) in enumerate(rows):
            box = [20 * n_hits, 20 * key, 10, 10] if hits else [20 * position, 500 + 20 * key, 10, 10]
            detections.append({"image_id": 1, "category_id": key, "bbox": box, "score": score})
            n_hits += hits
    truth = {
        "images": [{"id": key + 1, "width": 1000, "height": 1000} for key in range(n_images)],
        "categories": [{"id": key, "name": name} for key, name in NAMES.items()],
        "annotations": objects,
    }
    return truth, detections


def evaluate(**options):
    """Evaluate the usual outcomes, on two images."""
    return detmap.evaluate(*sides(), quiet=True, **options)


def outcomes_of(row):
    """Return a row's TP, FP and FN."""
    return row["TP"], row["FP"], row["FN"]
