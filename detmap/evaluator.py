"""The hook for training and inference loops."""

import os
import warnings
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np

from detmap import api, parallel
from detmap.alignment import align
from detmap.alignment.images import Register
from detmap.arrays import Ints, offsets, spans
from detmap.data import Detections, GroundTruth, Images, Source, batch
from detmap.data.batch import Packed
from detmap.data.boxes import check_layout
from detmap.data.convert import to_column
from detmap.data.ids import Id, canonical
from detmap.errors import DetmapWarning, InputError, count, quote, some
from detmap.formats.request import Request
from detmap.matching import match
from detmap.options import Options, parse_options
from detmap.result import Path, Result
from detmap.shards import Overlaps
from detmap.version import VERSION

_Key = Id | tuple[bytes, int]  # an image without an id goes by its batch's random token and its position


class _Batch(NamedTuple):
    found: Packed
    truth: Packed | None


class _Image(NamedTuple):
    batch: _Batch
    position: int
    size: tuple[float, float] | None = None
    overlaps: Overlaps | None = None

    def same(self, other: "_Image", side: str) -> bool:
        mine, theirs = getattr(self.batch, side), getattr(other.batch, side)
        return mine is None or bool(mine.of_image(self.position) == theirs.of_image(other.position))


class Evaluator:
    """Collects predictions batch by batch, and scores them as `evaluate` would.

    >>> evaluator = Evaluator("voc12")
    >>> box = [[0, 0, 10, 10]]
    >>> evaluator.update([{"boxes": box, "labels": [1], "scores": [0.9]}], [{"boxes": box, "labels": [1]}])
    >>> evaluator.compute().metrics["mAP"]
    1.0

    Args:
        protocol: by default ``coco``, or that of the ground truth's benchmark.
        box_format: the layout of predictions and targets; by default ``xyxy``.
        truth: all the ground truth, as a path or columns. `update` then takes predictions alone.
        options: those of `evaluate`.
    """

    def __init__(
        self,
        protocol: str | None = None,
        box_format: str | None = None,
        *,
        truth: Path | GroundTruth | None = None,
        **options: Any,
    ) -> None:
        self._options = parse_options(options | {"protocol": protocol})
        self._layout, self._stated = check_layout(box_format or "xyxy"), box_format is not None
        self._truth: GroundTruth | None = None
        self._register: Register | None = None
        self._rules = self._options.rules()
        if truth is not None:
            api.check_outputs(self._options, [truth])
            self._truth, self._rules = api.load_truth(truth, self._options)
            self._register = Register(self._truth, self._options)
        self._images: dict[_Key, _Image] = {}
        self._version = VERSION

    def update(
        self, predictions: Sequence[Mapping[str, Any]], targets: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Add a batch, as a dict an image of arrays, lists or tensors. A batch that is rejected changes nothing.

        Args:
            predictions: ``boxes``, ``labels``, ``scores``; ``masks`` or ``keypoints`` if those are scored.
            targets: the same without scores, and optionally ``area``, ``iscrowd`` and ``difficult``.

        Either may give ``image_id``, and ``orig_size`` (height, width) for normalized boxes and polygons. An image
        that comes twice counts once.
        """
        found = _as_list(predictions, "predictions")
        wanted = None if targets is None else _as_list(targets, "targets")
        if (wanted is None) == (self._truth is None):
            raise InputError("Give either targets to update, or truth= to the Evaluator, and not both.")
        if wanted is not None and len(wanted) != len(found):
            raise InputError(
                f"The batch has {len(found)} predictions and {len(wanted)} targets. Give one of each an image."
            )
        if self._rules.name == "lvis" and any("neg_category_ids" in target for target in wanted or ()):
            raise InputError("LVIS's neg_category_ids are read from its file only. Give the Evaluator truth= instead.")
        how = self._layout, self._rules.iou_type, len(self._rules.sigmas)
        packed = _Batch(
            batch.pack_predictions(found, *how), None if wanted is None else batch.pack_targets(wanted, *how)
        )
        if self._rules.iou_type == "segm":
            batch.check_mask_sizes([side for side in packed if side])
        pairs = list(zip(found, wanted or found))
        images = [_Image(packed, position, _size(*pair)) for position, pair in enumerate(pairs)]
        changed = self._add(list(zip(self._keys(pairs), images)), latest=True)
        if changed and not self._options.quiet:
            message = (
                f"{count(len(changed), 'image')} came again with other predictions ({some(changed)}), and the latest "
                "are used. Call reset() between epochs."
            )
            warnings.warn(message, DetmapWarning, stacklevel=2)

    def _keys(self, pairs: list[tuple[Mapping[str, Any], Mapping[str, Any]]]) -> Sequence[_Key]:
        given = [target.get("image_id", prediction.get("image_id")) for prediction, target in pairs]
        if self._truth is None and all(key is None for key in given):
            token = os.urandom(8)
            return [(token, position) for position in range(len(pairs))]
        if any(key is None for key in given):
            raise InputError("An image of the batch has no image_id. With truth=, or if any has one, all need one.")
        keys = [key if type(key) is int else canonical(key) for key in given]
        for key, (prediction, target) in zip(keys, pairs):
            if prediction is not target and (own := prediction.get("image_id")) is not None and canonical(own) != key:
                raise InputError(
                    f"The target of image {quote(key)} is beside another image's prediction. Keep one order."
                )
        return keys if self._register is None else self._register.resolve(keys)

    def _add(self, images: list[tuple[_Key, _Image]], *, latest: bool) -> list[_Key]:
        """Add all or none. Returns the repeats whose predictions differ."""
        if images and self._images and isinstance(images[0][0], tuple) != isinstance(next(iter(self._images)), tuple):
            raise InputError("Some batches have an image_id and some have none. Give every image one.")
        added: dict[_Key, _Image] = {}
        changed = []
        for key, image in images:
            if (earlier := added.get(key) or self._images.get(key)) is None:
                added[key] = image
            elif earlier.size != image.size or not earlier.same(image, "truth"):
                raise InputError(
                    f"Image {quote(key)} came before with other targets. Give each image its own image_id across "
                    "batches and processes, and call reset() between epochs. Nothing was added."
                )
            elif latest and not earlier.same(image, "found"):
                added[key] = image
                changed.append(key)
        self._images |= added
        return changed

    def merge(self, *others: "Evaluator") -> Self:
        """Add the images of other evaluators, which stay as they are. Of an image seen twice, the first is kept."""
        settings = self._settings()
        for other in others:
            if not isinstance(other, Evaluator) or other._settings() != settings:
                raise InputError("Only evaluators with the same protocol, options, ground truth and version can merge.")
        self._add([entry for other in others for entry in other._images.items()], latest=False)
        return self

    def _settings(self) -> tuple[Any, ...]:
        truth, options = self._truth, self._options
        digest = None
        if truth is not None:
            columns = truth.image, truth.label, truth.flags, truth.boxes
            digest = truth.images.keys, truth.classes, [zlib.crc32(column.tobytes()) for column in columns]
        reading = options.class_offset, options.classes_by_index, options.only_classes, options.only_images
        names = options.names, options.truth_names, options.detections_names
        return self._rules, self._layout, reading, names, digest, self._version

    def gather(self, group: Any = None) -> Self:
        """Merge the images of all ranks of ``torch.distributed`` into each of them. Every rank must call it.

        This is the only collective. Without a process group it does nothing.
        """
        import torch.distributed as distributed

        if distributed.is_available() and distributed.is_initialized():
            shards: list[Any] = [None] * distributed.get_world_size(group)
            distributed.all_gather_object(shards, self._images, group=group)
            own, self._images = self._images, {}
            try:
                self._add([entry for shard in shards for entry in shard.items()], latest=False)
            except InputError:
                self._images = own
                raise
        return self

    def match(self) -> Self:
        """Pair the detections with their objects now, so that a shard's overlaps are not computed again once merged."""
        # A position among the classes means nothing until every shard's classes are in.
        if not self._images or (self._options.classes_by_index and self._truth is None):
            return self
        with parallel.using(self._options.threads), suppress(InputError):  # compute judges the whole
            options = self._options._replace(only_images=None)
            each = Overlaps.of(match(align(*self._columns(), options, self._rules))).split(self._counts("found"))
            self._images = {key: image._replace(overlaps=own) for (key, image), own in zip(self._images.items(), each)}
        return self

    def compute(self) -> Result:
        """Score all that was added. It can be called at any time, and again. A suspected mix-up only warns."""
        if not self._images:
            raise InputError("The evaluator has seen no images. Call update() before compute().")
        options = self._options
        if options.only_images == "detected":  # here an image without detections was looked at all the same
            options = options._replace(only_images=list(self._images) if self._truth is not None else None)
        with parallel.using(options.threads):
            known = [image.overlaps for image in self._images.values()]
            overlaps = None if any(own is None for own in known) else Overlaps.join(known)  # type: ignore[arg-type]
            result = Result(api.score(*self._columns(), options, self._rules, refuse=False, overlaps=overlaps))
            api.deliver(result, options)
        return result

    def reset(self) -> None:
        """Forget every batch. Ground truth that was given once stays."""
        self._images = {}

    def save_detections(self, path: Path) -> None:
        """Write the predictions as COCO results, with the ground truth's ids if it was given once."""
        from detmap.reports import coco_results

        truth, found = self._columns() if self._images else (None, None)
        renumbered = self._truth is not None or self._options.class_offset or self._options.classes_by_index
        coco_results.write(found, truth if renumbered else None, self._options, self._rules, path)

    def _counts(self, side: str) -> Ints:
        return np.array([getattr(image.batch, side).counts[image.position] for image in self._images.values()])

    def _columns(self) -> tuple[GroundTruth, Detections]:
        """Both sides, with rows in the order of the images."""
        keys: list[Any] = list(self._images)
        sizes = np.array([image.size or (np.nan, np.nan) for image in self._images.values()])
        images = Images.of_ids(list(range(len(keys))) if isinstance(keys[0], tuple) else keys)._replace(sizes=sizes)
        batches = {id(image.batch): image.batch for image in self._images.values()}
        first = dict(zip(batches, offsets([len(packed.found.counts) for packed in batches.values()]).tolist()))
        slots = np.array([first[id(image.batch)] + image.position for image in self._images.values()])

        def rows(side: str, name: str) -> Any:
            parts = [getattr(packed, side) for packed in batches.values()]
            counts = np.array([count for part in parts for count in part.counts])
            owner = np.zeros(len(counts), np.int32)
            owner[slots] = np.arange(len(slots))
            request = Request(side == "truth", self._rules.iou_type, Options())
            source = Source(name, richer=next((part.richer for part in parts if part.richer), None), partial=True)
            table = request.rows(source, images, np.repeat(owner, counts), batch.join(parts), self._layout)
            if not np.array_equal(slots, np.arange(len(counts))):  # repeats have left gaps
                table = table.take(spans(offsets(counts)[slots], counts[slots])).but(row=None)
            return table.but(source=table.source._replace(layout_stated=self._stated))

        if self._truth is not None:
            truth = self._truth
        else:
            truth = rows("truth", "targets").but(images=images._replace(complete=True)).sorted()
            truth, _ = api.load_truth(truth, self._options)
        return truth, api.load_detections(rows("found", "predictions"), truth, self._options, self._rules)

    def __repr__(self) -> str:
        return f"<Evaluator with {count(len(self._images), 'image')} {self._rules.signature()}>"


def _as_list(items: Any, name: str) -> list[Mapping[str, Any]]:
    try:
        return [items] if isinstance(items, Mapping) else list(items)
    except TypeError:
        raise InputError(f"{name} must be a list with a dict for each image, not a {type(items).__name__}.") from None


def _size(prediction: Mapping[str, Any], target: Mapping[str, Any]) -> tuple[float, float] | None:
    if (given := target.get("orig_size", prediction.get("orig_size"))) is None:
        return None
    height, width = to_column(given, "orig_size", 2).tolist()
    return (width, height) if 0 < width < np.inf and 0 < height < np.inf else None
