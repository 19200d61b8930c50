"""Seeded images with boxes and masks, as torchmetrics takes them."""

import torch
from support import datasets

BOTH = ("bbox", "segm")
N_IMAGES = 10
CANVAS = (480, 640)


def images():
    """Return (predictions, targets) as xyxy. Each mask is the upper half of its box, so the two have other areas."""
    predictions, targets = datasets.per_image(*datasets.plausible(2, images=N_IMAGES))
    predictions = [_as_tensors(entry) for entry in predictions]
    targets = [_as_tensors(entry) for entry in targets]
    return predictions, targets


def _as_tensors(entry):
    boxes = torch.tensor(entry["boxes"], dtype=torch.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    masks = torch.zeros((len(boxes), *CANVAS), dtype=torch.bool)
    for mask, (left, top, right, bottom) in zip(masks, boxes.int().tolist()):
        mask[top : (top + bottom) // 2 + 1, left:right] = True
    tensors = {"boxes": boxes, "masks": masks, "labels": torch.tensor(entry["labels"], dtype=torch.int64) * 3}
    if "image_id" not in entry:
        tensors["scores"] = torch.tensor(entry["scores"], dtype=torch.float32)
    return tensors
