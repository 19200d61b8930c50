"""The hook for training and inference loops."""

from collections.abc import Sequence
from typing import Self, Unpack

from detmap import api
from detmap.errors import InputError, count
from detmap.memory.interfaces import Entry
from detmap.result import Result
from detmap.settings.catalog import listing_its_options
from detmap.settings.keywords import BoxesValue, EvaluatorKeywords, ProtocolValue, StrPath
from detmap.streaming.collector import Collector
from detmap.streaming.configuration import configure
from detmap.streaming.merging import check_same_meaning, meaning_of


@listing_its_options
class Evaluator:
    """Collects predictions batch by batch, and scores them as `evaluate` would.

    Call `update` for each batch, `compute` at the end of an epoch, and `reset` before the next. With several
    processes, `gather` or `merge` the evaluators before `compute`.

    >>> evaluator = Evaluator("voc12")
    >>> predictions = [{"boxes": [[0, 0, 10, 9]], "labels": [1], "scores": [0.9]}]
    >>> targets = [{"boxes": [[0, 0, 10, 10]], "labels": [1]}]
    >>> evaluator.update(predictions, targets)
    >>> evaluator.compute().metrics["mAP"]
    1.0

    Args:
        protocol: the benchmark whose rules apply.
        box_format: the layout of the boxes on both sides, such as ``xywh``. By default it is a ``BoundingBoxes``
            tensor's own, or ``xyxy``. ``detections_boxes`` and ``truth_boxes`` state it for one side.
        truth: all the ground truth, in any form that `evaluate` takes. `update` then takes predictions alone.

    {options}

    Raises:
        InputError: for an option that is unknown, has a wrong value, or has nothing to apply to.
    """

    def __init__(
        self,
        protocol: ProtocolValue | None = None,
        box_format: BoxesValue | None = None,
        *,
        truth: api.TruthLike | None = None,
        **options: Unpack[EvaluatorKeywords],
    ) -> None:
        """Check the options, and read the ground truth if it is given."""
        self._collector = Collector(configure(options, protocol=protocol, box_format=box_format, truth=truth))

    def reset(self) -> None:
        """Forget every batch. Ground truth that was given once stays."""
        self._collector = self._collector.emptied()

    def update(self, predictions: Sequence[Entry] | Entry, targets: Sequence[Entry] | Entry | None = None) -> None:
        """Add a batch: on each side one dict for each image, of lists, arrays or tensors on any device.

        Either side may give ``image_id``, so that an image that comes twice counts once, and ``orig_size`` as
        (height, width), which normalized boxes and polygons need. Rows of padding are left out. In place of a dict,
        an image may come as supervision's ``Detections``, Ultralytics' ``Results``, or an (N, 6) array of x1, y1, x2,
        y2, score and class.

        Args:
            predictions: ``boxes`` (N, 4), ``labels`` (N,) as integers or names, and ``scores`` (N,). If they are
                scored, also ``masks`` (dense, RLE or polygons) or ``keypoints`` (N, P, 3).
            targets: the same without scores, and optionally ``area``, ``iscrowd`` and ``difficult``, each (N,).
                For ``ignore`` and ``slice_by``, any further (N,) key is an attribute, as are those under
                ``attributes``, and a key with one value is a field of the image.
                Leave them out if the evaluator was given ``truth``; each prediction then needs its ``image_id``.
                With neither, as on a test set, the predictions can only be saved.

        Raises:
            InputError: for a batch that could not be scored. Nothing of it is added.

        Warns:
            DetmapWarning: where a `reset` seems to be forgotten.
        """
        self._collector.add(predictions, targets)

    def compute(self) -> Result:
        """Score all that was added, and write the outputs that the options ask for. It can be called at any time.

        Returns:
            What `evaluate` would give for the same boxes, whatever the order of the batches.

        Raises:
            InputError: if no image was added, or the two sides cannot be joined.

        Warns:
            DetmapWarning: for each of the result's ``notices``, unless ``quiet``. A suspected mix-up only warns.
        """
        result = self._collector.score()
        api.warn(result.notices, self._collector.configuration.options.run)
        return result

    def merge(self, *others: "Evaluator") -> Self:
        """Add the images of other evaluators, which stay as they are. Of an image seen twice, the first is kept.

        Raises:
            InputError: unless all have the same protocol, box formats, class options and ground truth.
        """
        own_meaning = meaning_of(self._collector.configuration)
        for other in others:
            if not isinstance(other, Evaluator):
                raise InputError(f"Only evaluators can merge, and not a {type(other).__name__}.")
            check_same_meaning(own_meaning, meaning_of(other._collector.configuration))
        self._collector.merge(other._collector for other in others)
        return self

    def gather(self, group: object = None) -> Self:
        """Merge the images of all ranks of ``torch.distributed`` into each of them. Every rank must call it.

        This is the only collective. Without a process group it does nothing.

        Args:
            group: a process group; by default that of all ranks.
        """
        self._collector.gather(group)
        return self

    def match(self) -> Self:
        """Pair the detections with their objects now, so that a shard's overlaps are not computed again once merged."""
        self._collector.find_overlaps()
        return self

    def save_detections(self, path: StrPath) -> None:
        """Write the predictions as COCO results: with the classes that are scored, and the ground truth's image ids."""
        from detmap.streaming import coco_results

        coco_results.save(self._collector, path)

    def __repr__(self) -> str:
        """Show how many images were added, and by which rules they are scored."""
        n_images = len(self._collector.store.images)
        return f"<Evaluator with {count(n_images, 'image')} {self._collector.configuration.protocol.signature()}>"
