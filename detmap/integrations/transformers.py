"""A ``compute_metrics`` for the Transformers ``Trainer``."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from detmap.data.boxes import to_xyxy
from detmap.data.convert import to_array, to_floats
from detmap.errors import InputError
from detmap.evaluator import Evaluator
from detmap.result import Result


class ComputeMetrics:
    """Scores DETR-style models: ``Trainer(compute_metrics=metrics, preprocess_logits_for_metrics=metrics.collect)``.

    Batches are taken in `collect` because the ``Trainer`` cuts every tensor of a short last batch to that batch's
    length before ``compute_metrics`` sees it, and with them an image's boxes.

    Args:
        image_processor: the model's own, which turns its outputs into boxes.
        per_class: also report each class's AP.
        options: those of `Evaluator`, such as ``names=model.config.id2label``. With ``truth=``, objects come from
            there, crowds and mask areas included, and not from the labels that the image processor made.

    Attributes:
        result: the latest `Result`.
    """

    def __init__(self, image_processor: Any, *, per_class: bool = False, **options: Any) -> None:
        self._processor, self._per_class, self._has_truth = image_processor, per_class, options.get("truth") is not None
        self._evaluator, self._collected = Evaluator(**options), False
        self.result: Result | None = None

    def collect(self, outputs: Any, labels: list[Mapping[str, Any]]) -> Any:
        """Add a batch. Returns a number an image, so that the ``Trainer`` does not hoard the model's outputs."""
        # The losses come first, then the logits and the boxes.
        logits, boxes = [output.float() for output in outputs if getattr(output, "ndim", 0) == 3][:2]
        if not all("orig_size" in label for label in labels):
            raise InputError("ComputeMetrics: each image's labels need orig_size, as the image processor writes it.")
        sizes = [tuple(to_array(label["orig_size"]).tolist()) for label in labels]
        raw = SimpleNamespace(logits=logits, pred_boxes=boxes)
        predictions = self._processor.post_process_object_detection(raw, threshold=0.0, target_sizes=sizes)
        for prediction, label in zip(predictions, labels):
            prediction["image_id"] = label.get("image_id")
        targets = [
            {
                "labels": label["class_labels"],
                "boxes": to_xyxy(to_floats(label["boxes"], "boxes").reshape(-1, 4), "cxcywh") * np.tile(size[::-1], 2),
                "iscrowd": label.get("iscrowd"),
            }
            for label, size in zip(labels, sizes)
        ]
        self._evaluator.update(predictions, None if self._has_truth else targets)
        self._collected = True
        return logits.new_zeros(len(labels))

    def __call__(self, evaluation: Any, compute_result: bool = True) -> dict[str, float]:
        if not self._collected:
            raise InputError("ComputeMetrics: also give the Trainer preprocess_logits_for_metrics=metrics.collect.")
        if not compute_result:
            return {}
        try:
            self.result = self._evaluator.gather().compute()  # the Trainer calls this on every rank
        finally:
            self._evaluator.reset()
        return self.result.flat(per_class=self._per_class)
