"""The metrics by object size, by a field of the image records, or by groups of images."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from detmap._base import parallel
from detmap._base.arrays import Ints, defined
from detmap.analysis.review import counts_by_image
from detmap.data import Images
from detmap.data.ids import Id, canonical
from detmap.engine.align.subsets import find_images
from detmap.errors import InputError, quote, suggestion
from detmap.formats.support.json_decoding import decode
from detmap.formats.table.groups import read_groups
from detmap.metrics import Evaluation
from detmap.metrics.counts import tally
from detmap.metrics.documents import as_metrics
from detmap.metrics.resampling import Resampler
from detmap.metrics.schema import Slice
from detmap.settings import parsing
from detmap.settings.options import AnalysisOptions

MOST_SLICES = 1000  # each costs a pass over the ranking, and a field with more values is an id, not a kind


def every(evaluation: Evaluation, options: AnalysisOptions) -> dict[str, list[Slice]]:
    """Return the slices by size, and those that the options ask for."""
    slices = {"size": by_size(evaluation)}
    if options.slice_by:
        slices[options.slice_by] = by_field(evaluation, options.slice_by)
    if options.groups is not None:
        slices["groups"] = by_groups(evaluation, options.groups)
    return slices


def by_size(evaluation: Evaluation) -> list[Slice]:
    """Return a slice for each area range but the first, which holds all objects. There are none without sizes."""
    if not evaluation.aligned.sized:
        return []
    return [_size_slice(evaluation, area_index) for area_index in range(1, len(evaluation.protocol.area_ranges))]


def by_field(evaluation: Evaluation, field: str) -> list[Slice]:
    """Return a slice for each value of a field of the image records."""
    images = evaluation.aligned.truth.images
    records = _image_records(images)
    fields = dict.fromkeys(name for record in records.values() for name in record)
    if field not in fields:
        remedy = suggestion(field, fields) if fields else "This format has no image records: use --groups."
        raise InputError(f"--slice-by: no image record has the field {quote(field)}. {remedy}")

    images_by_name = defaultdict(list)
    for image, key in enumerate(images.keys):
        value = records.get(key, {}).get(field)
        for name in _slice_names(value):
            images_by_name[name].append(image)
    members = {name: np.array(images_by_name[name]) for name in sorted(images_by_name)}
    return _image_slices(evaluation, members, origin="--slice-by")


def by_groups(evaluation: Evaluation, groups: object) -> list[Slice]:
    """Return a slice for each group, from a mapping of names to images, or from the path of a table that is one."""
    origin = "--groups"
    if isinstance(groups, str):
        origin = groups
        groups = read_groups(groups)
    if not isinstance(groups, Mapping):
        raise InputError("--groups: give a file, or a mapping from each group's name to its images.")

    lists = [parsing.items(images) for images in groups.values()]
    positions = _positions_in_scored(evaluation, [image for images in lists for image in images], origin)
    ends = np.cumsum([len(images) for images in lists])
    members = {str(name): part[part >= 0] for name, part in zip(groups, np.split(positions, ends[:-1]))}
    return _image_slices(evaluation, members, origin=origin)


def _size_slice(evaluation: Evaluation, area_index: int) -> Slice:
    """Return the slice of one area range."""
    protocol = evaluation.protocol
    is_tp, is_fp = evaluation.matches.ranking.outcomes(protocol.operating_index, area_index)
    reaches_score = evaluation.reaches_score[evaluation.ranked.row]
    tp = int(np.count_nonzero(is_tp & reaches_score))
    fp = int(np.count_nonzero(is_fp & reaches_score))
    n_objects = int(evaluation.object_counts[area_index].sum())
    metrics: dict[str, float | None] = {
        metric.measure: evaluation.metrics[metric.name]
        for metric in evaluation.aggregator.listed
        if metric.group == "size" and metric.index == area_index
    }
    totals = tally(tp=tp, fp=fp, fn=n_objects - tp)
    return Slice(
        name=protocol.area_ranges[area_index].name,
        objects=n_objects,
        metrics=as_metrics(metrics),
        TP=totals["TP"],
        FP=totals["FP"],
        FN=totals["FN"],
        precision=totals["precision"],
        recall=totals["recall"],
        F1=totals["F1"],
        accuracy=totals["accuracy"],
    )


def _image_records(images: Images) -> dict[Id, dict[str, object]]:
    """Return the records that the ground truth has of its images, by id. Most formats have none."""
    records = decode(images.records or b"[]", list[dict[str, object]])
    return {canonical(record["id"]): record for record in records}


def _slice_names(value: object) -> list[str]:
    """Name the slices that a field's value puts an image in. A list of tags puts it in several."""
    values = value if isinstance(value, list) else [value]
    return ["(none)" if item is None else str(item) for item in values]


def _positions_in_scored(evaluation: Evaluation, listed: list[object], origin: str) -> Ints:
    """Find listed images among those that were scored. One that --only-images left out gets -1."""
    all_images = evaluation.aligned.joined.truth.images
    position_of = {key: position for position, key in enumerate(evaluation.aligned.truth.images.keys)}
    keys = [all_images.keys[image] for image in find_images(all_images, listed, origin)]
    return np.array([position_of.get(key, -1) for key in keys], np.int64)


def _image_slices(evaluation: Evaluation, members: Mapping[str, Ints], *, origin: str) -> list[Slice]:
    """Score each named set of images on its own. `origin` is where the sets come from, for a message."""
    if len(members) > MOST_SLICES:
        raise InputError(f"{origin}: {len(members):,} slices are more than the limit of {MOST_SLICES:,}. Use fewer.")
    resampler = Resampler(evaluation)
    counts = counts_by_image(evaluation)

    def score_slice(name: str) -> Slice:
        """Score a resample in which each image of the slice occurs once, and no other."""
        weights = np.zeros(len(evaluation.aligned.truth.images.keys), np.int32)
        weights[members[name]] = 1
        images = np.flatnonzero(weights)
        metrics = resampler.figures(weights).metrics
        totals = counts.total(images)
        return {
            "name": name,
            "images": len(images),
            "objects": totals["TP"] + totals["FN"],
            "metrics": as_metrics({metric: defined(value) for metric, value in metrics.items()}),
            **totals,
        }

    return parallel.thread_map(score_slice, list(members), "slicing")
