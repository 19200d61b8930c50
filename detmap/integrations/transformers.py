"""A ``compute_metrics`` for the Transformers ``Trainer``."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from detmap.data.boxes import to_xyxy
from detmap.data.convert import to_array, to_floats
from detmap.errors import InputError
from detmap.evaluator import Evaluator
from detmap.result import Result


class ComputeMetrics:
    """Scores DETR-style models. The ``Trainer`` needs ``eval_do_concat_batches=False`` or ``batch_eval_metrics=True``.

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
        self._evaluator = Evaluator(**options)
        self.result: Result | None = None

    def __call__(self, evaluation: Any, compute_result: bool | None = None) -> dict[str, float]:
        outputs, labels = evaluation.predictions, evaluation.label_ids
        if compute_result is None and not (isinstance(outputs, list) and isinstance(labels[0], list | tuple)):
            raise InputError("ComputeMetrics: set eval_do_concat_batches=False in TrainingArguments.")
        finished = compute_result is not False
        try:
            for batch in zip(outputs, labels) if compute_result is None else [(outputs, labels)]:
                self._update(*batch)
            if not finished:
                return {}
            self.result = self._evaluator.compute()
        finally:
            if finished:
                self._evaluator.reset()
        return self.result.flat(per_class=self._per_class)

    def _update(self, outputs: Any, labels: list[Mapping[str, Any]]) -> None:
        # The losses come first, then the logits and the boxes.
        logits, boxes = [to_array(output) for output in outputs if getattr(output, "ndim", 0) == 3][:2]
        if len(logits) != len(labels):
            raise InputError(
                f"ComputeMetrics: the Trainer gave {len(logits)} outputs for {len(labels)} labels, as it does when it "
                "gathers from several devices. Evaluate on one, or use detmap.Evaluator with gather()."
            )
        sizes = [tuple(to_array(label["orig_size"]).tolist()) for label in labels]
        raw = SimpleNamespace(logits=torch.tensor(logits).float(), pred_boxes=torch.tensor(boxes).float())
        predictions = self._processor.post_process_object_detection(raw, threshold=0.0, target_sizes=sizes)
        for prediction, label in zip(predictions, labels):
            prediction["image_id"] = label.get("image_id")
        targets = [
            {
                "image_id": label.get("image_id"),
                "labels": label["class_labels"],
                "boxes": to_xyxy(to_floats(label["boxes"], "boxes").reshape(-1, 4), "cxcywh") * np.tile(size[::-1], 2),
                "iscrowd": label.get("iscrowd"),
            }
            for label, size in zip(labels, sizes)
        ]
        self._evaluator.update(predictions, None if self._has_truth else targets)
