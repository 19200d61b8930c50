"""Differences between two models' runs that are not differences between the models."""

from collections.abc import Mapping
from itertools import combinations, product

import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap.comparison.live import LiveRun
from detmap.comparison.recipes import Recipe, Run, run_title
from detmap.comparison.saved import Saved
from detmap.diagnosis.gaps import looks_like_subset
from detmap.errors import InputError, Notice, count, quote

# A model that gives so many detections in nearly every image leaves no image empty by itself.
_DENSE_DETECTIONS = 10
_SPARSE_SHARE = 0.05  # of the images that it has detections on, which may have fewer

_LOPSIDED_SHARE = 0.05  # of the images: a smaller difference in coverage hardly moves a score
_CHANCE_ERRORS = 2.2  # standard errors, by which two models' counts of empty images differ by chance
_FEW_IMAGES = 30  # among so few, one image matters
_UNSHARED_SHARE = 0.3  # of the images: two subsets of one size can still be different ones

_IMAGES_IN_MESSAGE = 3

_MIN_CUT_GAP = 0.02  # in score: lowest scores that are closer than this differ by chance
# Fewer detections below the other model's cut, by number or as a share of all, hardly move mAP.
_MIN_BELOW_CUT = 5
_MIN_SHARE_BELOW_CUT = 0.05


def unlike(name: str, model: Recipe, baseline_name: str, baseline: Recipe) -> list[Notice]:
    """Find the ways in which a model was not run as the baseline was. Each is told of the first runs that show it."""
    by_code: dict[str, Notice] = {}
    for run, baseline_run in product(_titled(name, model), _titled(baseline_name, baseline)):
        for notice in _unlike_runs(*run, *baseline_run):
            by_code.setdefault(notice.code, notice)
    return list(by_code.values())


def check_same_images(name: str, model: Recipe) -> None:
    """Refuse runs of one model that cover different images: their deviation would not be that of the seeds."""
    for pair in combinations(_titled(name, model), 2):
        live = {title: run for title, run in pair if isinstance(run, LiveRun)}
        if len(live) == len(pair):
            facts = _describe_unshared(live) if _different_images(live) else None
        else:
            partial = _alone_on_a_subset(dict(pair))
            facts = f"only {partial} seems to have run on a subset" if partial else None
        if facts:
            raise InputError(
                f"The runs of {quote(name)} cover different images: {facts}. "
                "Run all on the same images, or compare them on those they share: --only-images detected."
            )


def _titled(name: str, model: Recipe) -> list[tuple[str, Run]]:
    """Return a model's runs, each after what a message calls it."""
    return [(run_title(name, number, len(model.runs)), run) for number, run in enumerate(model.runs, 1)]


def _describe_unshared(runs: Mapping[str, LiveRun]) -> str:
    """Say which images each of two runs lacks, of those that the other has detections on."""
    covered = {title: run.detections_by_image > 0 for title, run in runs.items()}
    facts = []
    for (title, run), other in zip(runs.items(), reversed(list(runs))):
        lacking = np.flatnonzero(covered[other] & ~covered[title])
        if len(lacking):
            examples = ", ".join(run.truth.images.title(image) for image in lacking[:_IMAGES_IN_MESSAGE])
            facts.append(
                f"{title}, from {run.aligned.detections.source.name}, lacks {count(len(lacking), 'image')} "
                f"that {other} has detections on, such as {examples}"
            )
    return "; ".join(facts)


def _unlike_runs(name: str, model: Run, baseline_name: str, baseline: Run) -> list[Notice]:
    """Find the ways in which one run differs from one of the baseline's."""
    if isinstance(model, Saved) or isinstance(baseline, Saved):
        notices = [_only_one_on_a_subset({name: model, baseline_name: baseline})]
    else:
        runs = {name: model, baseline_name: baseline}
        notices = [_different_images(runs), _different_score_cuts(runs)]
    return [notice for notice in notices if notice]


def _only_one_on_a_subset(models: Mapping[str, Run]) -> Notice | None:
    """Notice different images where a saved result takes part, which tells only whether it seemed to be of a subset."""
    partial = _alone_on_a_subset(models)
    if partial is None:
        return None
    message = f"The models cover different images: only {partial} seems to have run on a subset."
    return Notice("different-images", f"{message} Run both on the same images.")


def _alone_on_a_subset(models: Mapping[str, Run]) -> str | None:
    """Name the one of two runs that seems to be of a subset, if the other does not."""
    is_on_subset = {name: _is_on_subset(model) for name, model in models.items()}
    if set(is_on_subset.values()) != {True, False}:
        return None
    return next(name for name in models if is_on_subset[name])


def _is_on_subset(model: Run) -> bool | None:
    """Tell whether a model seems to have run on only some images. None is for a saved result that does not say."""
    if isinstance(model, Saved):
        return model.looks_like_subset
    return looks_like_subset(model)


def _different_images(runs: Mapping[str, LiveRun]) -> Notice | None:
    """Notice images that one of two models was not run on. A weak model that finds nothing in them is no such case."""
    first, second = runs.values()
    first_counts = first.detections_by_image
    second_counts = second.detections_by_image
    only_first = int(np.count_nonzero((first_counts > 0) & (second_counts == 0)))
    only_second = int(np.count_nonzero((second_counts > 0) & (first_counts == 0)))
    if not only_first and not only_second:
        return None

    if not (is_dense(first_counts) and is_dense(second_counts)):
        n_covered = int(np.count_nonzero(first_counts + second_counts))
        if not coverage_differs(only_first=only_first, only_second=only_second, n_covered=n_covered):
            return None
        lacking = [run for run, n_lacking in [(first, only_second), (second, only_first)] if n_lacking]
        if not any(looks_like_subset(run) for run in lacking):
            return None

    facts = [
        f"only {name} has detections on {count(n_images, 'image')}"
        for name, n_images in zip(runs, [only_first, only_second])
        if n_images
    ]
    message = (
        f"The models cover different images: {' and '.join(facts)}. "
        "To compare them on those they share: --only-images detected."
    )
    return Notice("different-images", message)


def is_dense(detections_by_image: Ints) -> bool:
    """Tell whether a model gives many detections in nearly every image in which it gives any."""
    filled = detections_by_image[detections_by_image > 0]
    return len(filled) > 0 and bool(np.quantile(filled, _SPARSE_SHARE) >= _DENSE_DETECTIONS)


def coverage_differs(*, only_first: int, only_second: int, n_covered: int) -> bool:
    """Tell whether two models' images differ beyond chance.

    Args:
        only_first, only_second: the images that one model alone has detections on.
        n_covered: the images that either has detections on.
    """
    n_unshared = only_first + only_second
    by_chance = _CHANCE_ERRORS * np.sqrt(n_unshared) if n_covered > _FEW_IMAGES else 1
    is_lopsided = abs(only_first - only_second) >= max(_LOPSIDED_SHARE * n_covered, by_chance)
    shares_few = n_unshared >= _UNSHARED_SHARE * n_covered
    return bool(is_lopsided or shares_few)


def _different_score_cuts(runs: Mapping[str, LiveRun]) -> Notice | None:
    """Notice that one of two models lacks the low scores that the other has."""
    lower, higher = sorted(runs, key=lambda name: runs[name].lowest_score)
    cut = runs[higher].lowest_score
    if cut == np.inf or cut - runs[lower].lowest_score < _MIN_CUT_GAP:  # which spares unpacking a stowed run
        return None
    scores = {name: run.aligned.detections.scores for name, run in runs.items()}
    if not is_cut_higher(scores[higher], than=scores[lower]):
        return None
    n_below = np.count_nonzero(scores[lower] < cut)
    message = (
        f"The models were cut at different scores: {higher} has no detection below {cut:.3g}, and {lower} has "
        f"{n_below:,}. A cut lowers mAP, so run both with the same confidence threshold."
    )
    return Notice("different-score-cuts", message)


def is_cut_higher(scores: Floats, *, than: Floats) -> bool:
    """Tell whether one model's scores were cut at a higher threshold than another's."""
    n_below = int(np.count_nonzero(than < scores.min()))
    has_gap = scores.min() - than.min() >= _MIN_CUT_GAP
    would_matter = n_below >= max(_MIN_BELOW_CUT, _MIN_SHARE_BELOW_CUT * len(than))
    lacks_them = len(scores) <= len(than) - n_below / 2  # a model that merely scores higher has as many detections
    return bool(has_gap and would_matter and lacks_them)
