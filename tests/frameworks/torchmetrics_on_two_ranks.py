"""Report what detmap's torchmetrics class gives on each of two ranks, for boxes and masks together."""

import torch
from frameworks.shared import report
from frameworks.tensors import BOTH, N_IMAGES, images

from detmap.integrations.torchmetrics import MeanAveragePrecision

UNEVEN = [range(3), range(3, N_IMAGES)]
ONE_RANK_WITH_NOTHING = [[], range(N_IMAGES)]


def plain(result):
    return {key: value.tolist() for key, value in result.items()}


def work(rank):
    torch.distributed.init_process_group("gloo", rank=rank, world_size=2)
    predictions, targets = images()
    results = []
    for shards in (UNEVEN, ONE_RANK_WITH_NOTHING):
        metric = MeanAveragePrecision(iou_type=BOTH, class_metrics=True, compute_with_cache=False)
        for index in shards[rank]:
            metric([predictions[index]], [targets[index]])  # it would hang here if this were a collective
        metric.compute()  # the second must not count the other rank's images again
        results.append(plain(metric.compute()))

    on_step = MeanAveragePrecision(iou_type=BOTH, class_metrics=True, dist_sync_on_step=True)
    results.append(plain(on_step(predictions[rank::2], targets[rank::2])))
    results.append(plain(on_step.compute()))
    report(results, rank)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")  # so that torch is imported once
