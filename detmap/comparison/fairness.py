"""Differences between two models' runs that are not differences between the models."""

import numpy as np

from detmap.comparison.saved import Saved
from detmap.errors import Notice, count
from detmap.summary import Evaluation


def unlike(name: str, model: Evaluation | Saved, baseline_name: str, baseline: Evaluation | Saved) -> list[Notice]:
    if isinstance(model, Saved) or isinstance(baseline, Saved):  # only its notices tell which images it covered
        bare = [any(n.code == "images-without-detections" for n in run.notices) for run in (model, baseline)]
        message = f"The models cover different images: only {name if bare[0] else baseline_name} leaves many empty."
        return [Notice("different-images", f"{message} Run both on the same images.")] * (bare[0] != bare[1])
    runs = {name: model, baseline_name: baseline}
    return list(filter(None, [_coverage(runs), _cut(runs)]))


def _coverage(runs: dict[str, Evaluation]) -> Notice | None:
    counts = [np.diff(run.matches.by_image.bounds) for run in runs.values()]
    only = [int(((mine > 0) & (other == 0)).sum()) for mine, other in (counts, counts[::-1])]
    # A model that reports little leaves some images empty by itself. One that reports ten boxes an image does not.
    dense = all(np.quantile(mine[mine > 0], 0.05) >= 10 for mine in counts if mine.any())
    images = int(((counts[0] > 0) | (counts[1] > 0)).sum())
    lopsided = abs(only[0] - only[1]) >= max(0.05 * images, 2.2 * np.sqrt(sum(only)) if images > 30 else 1)
    if not sum(only) or not (dense or lopsided or sum(only) >= 0.3 * images):
        return None
    listing = " and ".join(f"only {name} has detections on {count(n, 'image')}" for name, n in zip(runs, only) if n)
    message = (
        f"The models cover different images: {listing}. To compare them on those they share: --only-images detected."
    )
    return Notice("different-images", message)


def _cut(runs: dict[str, Evaluation]) -> Notice | None:
    scores = {name: run.scene.found.scores for name, run in runs.items()}
    if not all(map(len, scores.values())):
        return None
    (lower, kept), (higher, cut) = sorted(scores.items(), key=lambda item: item[1].min())
    below = int((kept < cut.min()).sum())
    if cut.min() - kept.min() < 0.02 or below < max(5, 0.05 * len(kept)) or len(cut) > len(kept) - below / 2:
        return None
    message = (
        f"The models were cut at different scores: {higher} has no detection below {cut.min():.3g}, and {lower} has "
        f"{below:,}. A cut lowers mAP, so run both with the same confidence threshold."
    )
    return Notice("different-score-cuts", message)
