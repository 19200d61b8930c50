"""Validate on an image whose occluded object is missed, and report the mAP without it and that of each slice."""

import lightning
import torch
from frameworks.shared import report

from detmap.integrations.lightning import DetmapCallback

BOXES = torch.tensor([[0.0, 0, 10, 10], [50, 50, 60, 60]])


class Model(lightning.LightningModule):
    def validation_step(self, batch):
        prediction = {"boxes": BOXES[:1], "labels": torch.tensor([1]), "scores": torch.tensor([0.9])}
        target = {"boxes": BOXES, "labels": torch.tensor([1, 1]), "occluded": torch.tensor([0, 1]), "light": "day"}
        return [prediction], [target]


def validate(**options):
    callback = DetmapCallback("voc12", **options)
    trainer = lightning.Trainer(accelerator="cpu", logger=False, enable_progress_bar=False, callbacks=[callback])
    (logged,) = trainer.validate(Model(), torch.utils.data.DataLoader([0]))
    return logged["val/mAP"], callback.results["val/"]


ignoring, _ = validate(ignore="occluded=1")
whole, result = validate(slice_by=["occluded", "light"])
slices = {
    field: {row["name"]: row["metrics"]["mAP"] for row in result.slices(field)} for field in ("occluded", "light")
}
report({"ignoring": ignoring, "whole": whole, **slices})
