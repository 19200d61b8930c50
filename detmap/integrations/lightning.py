"""A Lightning callback that logs mAP after each validation or test epoch."""

import copy
from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from detmap.errors import InputError
from detmap.evaluator import Evaluator
from detmap.result import Result

# The same framework is published under two names.
_Callback: Any = import_module("lightning.pytorch" if find_spec("lightning") else "pytorch_lightning").Callback


class DetmapCallback(_Callback):  # type: ignore[misc]
    """Logs ``val/mAP``, ``val/mAP50``, ..., the same on every rank, for ``ModelCheckpoint`` to monitor.

    ``validation_step`` and ``test_step`` return ``(predictions, targets)``, or a dict with those keys, as
    `Evaluator.update` takes them. Under DDP, give each image its ``image_id``, so that padding counts once. With
    several data loaders the names are ``val/0/mAP``, ``val/1/mAP``, ...

    Args:
        per_class: also log each class's AP.
        options: those of `Evaluator`.

    Attributes:
        results: the latest `Result` under each prefix, such as ``"val/"``.
    """

    def __init__(self, protocol: str | None = None, *, per_class: bool = False, **options: Any) -> None:
        self._blank, self._per_class = Evaluator(protocol, **options), per_class
        self._evaluators: dict[int, Evaluator] = {}
        self.results: dict[str, Result] = {}

    def _evaluator(self, loader: int) -> Evaluator:
        if loader not in self._evaluators:
            self._evaluators[loader] = copy.copy(self._blank)  # they share ground truth that was given once
            self._evaluators[loader].reset()
        return self._evaluators[loader]

    def on_validation_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        self._evaluators = {}

    def on_validation_batch_end(
        self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int, dataloader_idx: int = 0
    ) -> None:
        if isinstance(outputs, Mapping) and "predictions" in outputs:
            outputs = outputs["predictions"], outputs.get("targets")
        if not isinstance(outputs, tuple | list) or len(outputs) != 2 or isinstance(outputs[0], Mapping):
            raise InputError(
                "DetmapCallback: return (predictions, targets) from the step; targets are None with truth=."
            )
        self._evaluator(dataloader_idx).update(*outputs)

    def on_validation_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.sanity_checking:  # two batches prove that the step's output is right, and no more
            return
        stage, loaders = ("test", trainer.num_test_batches) if trainer.testing else ("val", trainer.num_val_batches)
        for loader in range(len(loaders)):
            prefix = f"{stage}/" + f"{loader}/" * (len(loaders) > 1)
            self.results[prefix] = result = self._evaluator(loader).gather().compute()
            pl_module.log_dict(result.flat(prefix, per_class=self._per_class), sync_dist=True)
        self._evaluators = {}

    on_test_epoch_start = on_validation_epoch_start
    on_test_batch_end = on_validation_batch_end
    on_test_epoch_end = on_validation_epoch_end
