"""Runs every scenario on three gloo ranks, and saves what each rank saw: `three_ranks.py FOLDER`."""

import datetime
import pickle
import sys
import warnings
from pathlib import Path

import torch
import torch.distributed as dist
from support import collectives, feed, label_maps, scored
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryAUROC
from torchmetrics.utilities.distributed import gather_all_tensors

from torchfair import AUCGap, ClassificationFairness, DiceGap, DisparateImpact, PerGroup, ScoreGap, SegmentationFairness

N = 101
DATA = PREDS, TARGET, GROUP = scored(N)
ATTRIBUTES = {
    "site": ["only on rank 0"] * 6 + ["ab"[code % 2] for code in GROUP[6:]],
    "code": GROUP,
    "age": torch.arange(N),
}
MASKS = label_maps(N, 3, (5, 6))
SHARES = [torch.arange(70), torch.arange(0), torch.arange(70, N)]  # uneven, and rank 1 has nothing

# Metrics, and their data, that must give on every rank what they give in one process.
SAME_AS_ONE_PROCESS = {
    "rows": (AUCGap, DATA),
    "bfloat16": (AUCGap, (PREDS.bfloat16(), TARGET.to(torch.int16), GROUP.to(torch.int16))),
    "counts": (lambda: DisparateImpact(num_groups=3), DATA),
    "masks": (lambda: DiceGap(num_classes=3), (*MASKS, GROUP)),
    "report": (lambda: ClassificationFairness(bins={"age": 3}, intersectional=True), (PREDS, TARGET, ATTRIBUTES)),
    "label counts": (
        lambda: ClassificationFairness(num_groups=3, num_classes=2, score_bins=32),
        (torch.stack([-PREDS, PREDS - 1], 1), TARGET, GROUP),
    ),
    "per group": (lambda: PerGroup(BinaryAUROC(), "gap"), (PREDS, TARGET, ATTRIBUTES["site"])),
    "mask report": (lambda: SegmentationFairness(num_classes=3, bins={"age": 2}), (*MASKS, ATTRIBUTES)),
}


def result(metric):
    if hasattr(metric, "report"):
        return metric.report().to_json()
    return float(metric.compute()), {name: float(value) for name, value in metric.by_group().items()}


def own(metric, *data, **named):
    rows = SHARES[dist.get_rank()]
    return feed(metric, *data, rows=rows, batch_size=16, **named) if len(rows) else metric


def extras(fed):
    """Features whose ids and weights span ranks, and an interval. `fed` gives a metric its share of the data."""
    patients = torch.arange(N) % 30
    interval = fed(AUCGap(), *DATA, subject_ids=patients, sample_weight=PREDS).interval()
    volumes = fed(DiceGap(num_classes=3), *MASKS, patients % 3, volume_ids=patients)
    labels = fed(
        AUCGap(num_labels=2), PREDS[:, None] ** torch.tensor([1, 2]), torch.stack([TARGET, 1 - TARGET], 1), GROUP
    )
    return interval, result(volumes), labels.compute().item(), result(fed(ScoreGap(), PREDS, GROUP))


def error_of(call):
    try:
        call()
    except ValueError as error:
        return str(error)
    return None


def scenarios(rank):
    seen = {name: result(own(make(), *data)) for name, (make, data) in SAME_AS_ONE_PROCESS.items()}
    make, data = SAME_AS_ONE_PROCESS["report"]
    report, counts = own(make(), *data), own(DisparateImpact(num_groups=3), *DATA)
    seen["collectives"] = [collectives(call) for call in (report.report, report.compute, counts.compute)]

    metric = own(AUCGap(compute_with_cache=False), *DATA)
    with torch.inference_mode():
        metric.compute()
    if rank == 2:
        metric.update(*DATA)
    seen["after one rank updates"] = float(metric.compute())

    metric = own(DisparateImpact(num_groups=3), *DATA)
    with metric.sync_context():
        seen["synced"] = float(metric.compute())
    seen["unsynced"] = float(metric.compute())

    for name, metric in (("rows", AUCGap()), ("counts", DisparateImpact(num_groups=3))):
        own(metric, torch.where(torch.arange(N) >= N - 2, torch.nan, PREDS), TARGET, GROUP)
        seen[f"bad {name}"] = error_of(metric.compute)
        metric.reset()
        seen[f"{name} after an error"] = float(own(metric, *DATA).compute())
    seen["other settings"] = error_of(own(DisparateImpact(threshold=0.3 if rank else 0.4), *DATA).compute)
    seen["other attributes"] = error_of(own(AUCGap(), PREDS, TARGET, {f"name {rank}": GROUP}).compute)

    overlapping = [torch.arange(70), torch.arange(0), torch.arange(50, N)][rank]
    metric = DisparateImpact(num_groups=3)
    seen["ids"] = float(
        (feed(metric, *DATA, rows=overlapping, sample_ids=torch.arange(N)) if rank != 1 else metric).compute()
    )

    seen["extras"] = extras(own)
    pair, single = dist.new_group([0, 1]), dist.new_group([2])
    seen["process group"] = float(own(AUCGap(process_group=single if rank == 2 else pair), *DATA).compute())
    seen["own function"] = float(own(AUCGap(dist_sync_fn=gather_all_tensors), *DATA).compute())
    seen["no sync"] = float(own(AUCGap(sync_on_compute=False), *DATA).compute())
    seen["on step"] = float(AUCGap(dist_sync_on_step=True)(*(column[SHARES[rank]] for column in DATA)))
    seen["nobody has data"] = float(AUCGap().compute())
    collection = own(MetricCollection([AUCGap(), DisparateImpact()]), *DATA)
    seen["collection"] = {name: float(value) for name, value in collection.compute().items()}
    return seen


def run(rank, folder):
    warnings.simplefilter("ignore")
    timeout = datetime.timedelta(seconds=90)
    dist.init_process_group("gloo", (folder / "store").as_uri(), timeout, world_size=3, rank=rank)
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(scenarios(rank)))
    dist.barrier()  # and no more: torch 2.4 can hang while it destroys a gloo group


if __name__ == "__main__":
    torch.multiprocessing.start_processes(run, (Path(sys.argv[1]),), 3, start_method="fork")
