"""The ``Metric``: its life from `update` to `compute`, alone and across processes."""

import copy
from collections.abc import Callable, Sequence

import torch
from torchmetrics import Metric
from torchmetrics.utilities.distributed import gather_all_tensors

from detmap import api
from detmap.errors import InputError, Notice
from detmap.integrations.torchmetrics import figures
from detmap.integrations.torchmetrics.arguments import Arguments, check_arguments, check_choice
from detmap.integrations.torchmetrics.batches import add_batch
from detmap.memory.items import Item
from detmap.metrics import Evaluation
from detmap.settings.options import RunOptions
from detmap.streaming.collector import Collector

Collectors = dict[str, Collector]  # by the kind of overlap
Figures = dict[str, torch.Tensor]

_CAP_NOTICE = "cap-cuts-hits"
_NO_SYNC_FUNCTION = "dist_sync_fn cannot be applied, since the images are not kept as tensors. Leave it out."


class MeanAveragePrecision(Metric):  # type: ignore[misc]  # torchmetrics is not among the checked packages
    """COCO's mean average precision, with the arguments and the result of torchmetrics' class of this name.

    The images are kept as an `Evaluator` keeps them, on the CPU, and not as registered states. So a
    ``MetricCollection`` never lets two of these metrics share their images.

    Args:
        box_format: ``xyxy``, ``xywh`` or ``cxcywh``, in pixels.
        iou_type: ``bbox``, ``segm``, or both in a tuple. With both, the keys start with ``bbox_`` and ``segm_``.
        iou_thresholds: by default 0.5 to 0.95 in steps of 0.05.
        rec_thresholds: the recalls at which precision is read, rising; by default 0 to 1 in steps of 0.01.
        max_detection_thresholds: three caps on the detections of an image and class; by default 1, 10 and 100.
        class_metrics: also give each class's AP and recall.
        extended_summary: also give ``ious``, ``precision``, ``recall`` and ``scores``.
        average: ``macro`` averages over the classes, and ``micro`` takes all classes as one.
        backend: ``pycocotools`` or ``faster_coco_eval``. Both stand for COCO's rules, which detmap's engine applies.
        kwargs: those of ``Metric``, but for ``dist_sync_fn``.

    Attributes:
        warn_on_many_detections: whether `compute` warns if the highest cap cuts off detections that would be hits.

    Raises:
        InputError: for an argument that has a wrong value, or cannot be applied. It is a ``ValueError``.
    """

    is_differentiable = False
    higher_is_better = True
    full_state_update = False
    plot_lower_bound = 0.0
    plot_upper_bound = 1.0
    warn_on_many_detections = True

    # These come from ``Metric``.
    distributed_available_fn: Callable[[], bool]
    _plot: Callable[..., object]

    def __init__(
        self,
        box_format: str = "xyxy",
        iou_type: str | Sequence[str] = "bbox",
        iou_thresholds: Sequence[float] | None = None,
        rec_thresholds: Sequence[float] | None = None,
        max_detection_thresholds: Sequence[int] | None = None,
        class_metrics: bool = False,
        extended_summary: bool = False,
        average: str = "macro",
        backend: str = "pycocotools",
        **kwargs: object,
    ) -> None:
        """Check the arguments, and start with no images."""
        super().__init__(**kwargs)
        if self.dist_sync_fn is not None:
            raise InputError(_NO_SYNC_FUNCTION)
        check_choice("class_metrics", class_metrics, (True, False))
        check_choice("extended_summary", extended_summary, (True, False))
        check_choice("backend", backend, ("pycocotools", "faster_coco_eval"))
        self.class_metrics = class_metrics
        self.extended_summary = extended_summary
        self._arguments = check_arguments(
            box_format=box_format,
            iou_type=iou_type,
            iou_thresholds=iou_thresholds,
            rec_thresholds=rec_thresholds,
            max_detection_thresholds=max_detection_thresholds,
            average=average,
        )
        self._collectors = {
            name: Collector(self._arguments.configuration(name, class_agnostic=average == "micro"))
            for name in self._arguments.iou_type
        }
        self._own_collectors = self._collectors  # while the metric is synced, the others hold every rank's images
        self._was_given_a_batch = False

    def __getattr__(self, name: str) -> object:
        """Show the arguments as attributes, with lists where torchmetrics has lists."""
        if name not in Arguments.__struct_fields__:
            return super().__getattr__(name)
        value = getattr(self._arguments, name)
        return list(value) if name.endswith("_thresholds") else value

    def __setattr__(self, name: str, value: object) -> None:
        """Refuse to change an argument that the images are already read and matched by."""
        if name in Arguments.__struct_fields__:
            raise InputError(f"{name} cannot be changed. Give it to a new MeanAveragePrecision.")
        super().__setattr__(name, value)

    def update(self, preds: Sequence[Item], target: Sequence[Item]) -> None:
        """Add a batch: on each side one dict for each image.

        Args:
            preds: ``labels`` (N,), ``scores`` (N,), and ``boxes`` (N, 4) or ``masks`` (N, height, width) or both.
            target: the same without scores, and optionally ``iscrowd`` (N,), ``area`` (N,) and ``image_id``.

        Raises:
            InputError: for a batch that could not be scored. Nothing of it is added.
        """
        self._was_given_a_batch = True
        add_batch(self._collectors, preds, target)

    def forward(self, preds: Sequence[Item], target: Sequence[Item]) -> Figures:
        """Add a batch, and score it alone. One batch is too little to judge, so only `compute` warns of mix-ups."""
        if self._is_synced:
            raise InputError("The metric is synced. Call unsync() before it takes another batch.")
        self.update(preds, target)
        alone = self._emptied()
        add_batch(alone, preds, target)  # in buffers of its own, so that a sync does not send the whole epoch
        if self.dist_sync_on_step and self.distributed_available_fn():
            alone = _gathered(alone, self.process_group)
        self._forward_cache, _ = self._score(alone)
        return self._forward_cache

    def compute(self) -> Figures:
        """Score the images of all ranks. A figure that is undefined is -1.

        Warns:
            DetmapWarning: for each notice, such as a suspected mix-up of classes or box formats.
        """
        if self.update_called and not self._was_given_a_batch:
            raise InputError(
                "This metric was given no batch, since its compute group updates another in its place. "
                "In the MetricCollection's compute_groups, give each MeanAveragePrecision a group of its own."
            )
        result, notices = self._score(self._collectors)
        if not self.warn_on_many_detections:
            notices = [notice for notice in notices if notice.code != _CAP_NOTICE]
        api.warn(notices, RunOptions())
        return result

    def reset(self) -> None:
        """Forget every batch."""
        super().reset()
        self._collectors = self._emptied()
        self._own_collectors = self._collectors
        self._was_given_a_batch = False

    def merge_state(self, incoming_state: object) -> None:
        """Add the images of another metric with the same arguments, which stays as it is."""
        if not isinstance(incoming_state, MeanAveragePrecision) or incoming_state._arguments != self._arguments:
            raise InputError("merge_state takes another of detmap's MeanAveragePrecision, with the same arguments.")
        for name, collector in self._collectors.items():
            collector.merge([incoming_state._collectors[name]])
        self._computed = None

    def persistent(self, mode: bool = False) -> None:
        """Refuse to put the images into a ``state_dict``, which holds tensors only."""
        if mode:
            raise InputError("The images cannot be saved in a state_dict. Pickle the metric to keep them.")

    def plot(self, val: Figures | Sequence[Figures] | None = None, ax: object = None) -> object:
        """Draw one result or several, by default that of `compute`, and return the figure and the axes."""
        return self._plot(val, ax)

    def unsync(self, should_unsync: bool = True) -> None:
        """Go back to the images of this rank."""
        super().unsync(should_unsync)
        if should_unsync:
            self._collectors = self._own_collectors

    def _sync_dist(
        self, dist_sync_fn: Callable[..., object] = gather_all_tensors, process_group: object = None
    ) -> None:
        """Fetch the images of all ranks. ``Metric.sync`` calls this on each, also on one that saw nothing."""
        if dist_sync_fn is not gather_all_tensors:
            raise InputError(_NO_SYNC_FUNCTION)
        self._collectors = _gathered(self._own_collectors, process_group or self.process_group)

    def _emptied(self) -> Collectors:
        """Make collectors with no images."""
        return {name: collector.emptied() for name, collector in self._collectors.items()}

    def _score(self, collectors: Collectors) -> tuple[Figures, list[Notice]]:
        """Score each kind of overlap, and return the whole result with its notices, each once."""
        result: Figures = {}
        notices: list[Notice] = []
        evaluation = None
        for name, collector in collectors.items():
            evaluation = collector.evaluate() if collector.store.images else None
            own = figures.summary(evaluation, self._arguments)
            if evaluation is not None:
                own |= self._details(evaluation, collector)
                notices += [notice for notice in evaluation.notices if notice not in notices]
            prefix = f"{name}_" if len(collectors) > 1 else ""
            result |= {prefix + key: value for key, value in own.items()}
        result["classes"] = figures.classes(evaluation)
        return result, notices

    def _details(self, evaluation: Evaluation, collector: Collector) -> Figures:
        """Work out what follows the summary in a result: the extended summary, and the figures of each class."""
        details: Figures = {}
        if self.extended_summary:
            from detmap.integrations.torchmetrics import extended  # it loads pycocotools

            details["ious"] = extended.overlaps(evaluation, collector.store.ids())
            details |= extended.curve_arrays(evaluation, self._arguments)
        by_class = self._by_class(evaluation, collector) if self.class_metrics else None
        return details | figures.per_class(by_class, self._arguments)

    def _by_class(self, evaluation: Evaluation, collector: Collector) -> Evaluation:
        """Return an evaluation that tells the classes apart, which under ``micro`` takes a second match."""
        if not evaluation.protocol.class_agnostic:
            return evaluation
        by_class = Collector(self._arguments.configuration(evaluation.protocol.iou_type, class_agnostic=False))
        by_class.merge([collector])
        return by_class.evaluate()


def _gathered(collectors: Collectors, process_group: object) -> Collectors:
    """Make collectors with the images of all ranks, and leave these as they are."""
    gathered = {name: copy.copy(collector) for name, collector in collectors.items()}
    for collector in gathered.values():
        collector.gather(process_group)
    return gathered
