"""Train for two epochs with detmap's MeanAveragePrecision in the module, and report the mAP that each epoch logs.

The argument is the number of devices. The boxes of the first epoch are shifted, so a score that mixed both is wrong.
"""

import csv
import sys
from pathlib import Path

import lightning
import torch
from frameworks.shared import FIRST_SHIFT, N_IMAGES, PREDICTIONS, TARGETS, report

from detmap.integrations.torchmetrics import MeanAveragePrecision

N_DEVICES = int(sys.argv[1])


def as_tensors(entry):
    return {key: torch.as_tensor(value) for key, value in entry.items()}


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.metric = MeanAveragePrecision("xywh")

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def training_step(self, batch):
        return self.weight.square().sum()

    def validation_step(self, batch):
        shift = FIRST_SHIFT if self.current_epoch == 0 else 0
        indices = batch.tolist()
        predictions = [PREDICTIONS[index] | {"boxes": PREDICTIONS[index]["boxes"] + shift} for index in indices]
        self.metric.update(list(map(as_tensors, predictions)), [as_tensors(TARGETS[index]) for index in indices])

    def on_validation_epoch_end(self):
        figures = self.metric.compute()
        del figures["classes"]  # Lightning logs single numbers only
        self.log_dict(figures, sync_dist=True)
        self.metric.reset()


logger = lightning.pytorch.loggers.CSVLogger(".")
checkpoint = lightning.pytorch.callbacks.ModelCheckpoint(monitor="map", mode="max")
trainer = lightning.Trainer(
    accelerator="cpu",
    devices=N_DEVICES,
    strategy="ddp" if N_DEVICES > 1 else "auto",
    max_epochs=2,
    logger=logger,
    enable_progress_bar=False,
    callbacks=[checkpoint],
)
loader = torch.utils.data.DataLoader(range(N_IMAGES), batch_size=2)
trainer.fit(Model(), train_dataloaders=loader, val_dataloaders=loader)
Model.load_from_checkpoint(checkpoint.best_model_path)
if trainer.is_global_zero:
    rows = csv.DictReader(Path(logger.log_dir, "metrics.csv").read_text().splitlines())
    report({"logged": [float(row["map"]) for row in rows], "path": checkpoint.best_model_path})
