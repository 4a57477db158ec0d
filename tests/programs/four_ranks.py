"""Loops with no `sample_ids` on four gloo ranks, which save what they saw: `four_ranks.py FOLDER`."""

import datetime
import os
import pickle
import sys
import warnings
from pathlib import Path

import lightning
import torch
import torch.distributed as dist
from accelerate import Accelerator
from lightning.pytorch.strategies import ModelParallelStrategy
from replay import QUIET
from support import feed, label_maps, scored
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset, default_collate
from torchmetrics import MetricCollection

from torchfair import AUCGap, ClassificationFairness, EqualizedOddsScore, SegmentationFairness

RANKS, N = 4, 21
DATA = PREDS, TARGET, GROUP = scored(N, 2)
DECISIONS = (PREDS > 0.5).float(), TARGET, GROUP
KINDS = {
    "rows": (ClassificationFairness, DATA),
    "counts": (lambda: ClassificationFairness(metrics=["disparate_impact"], num_groups=2), DATA),
    "label counts": (
        lambda: ClassificationFairness(num_groups=2, num_labels=2, score_bins=32),
        (torch.stack([PREDS, PREDS**2], 1), torch.stack([TARGET, 1 - TARGET], 1), GROUP),
    ),
    "masks": (lambda: SegmentationFairness(num_classes=3), (*label_maps(N, 3, (12, 12)), GROUP)),
    "decisions": (lambda: ClassificationFairness(metrics=["disparate_impact"]), DECISIONS),
}


class WithTotal(AUCGap):
    def __init__(self, **options):
        super().__init__(**options)
        self.add_state("total", torch.tensor(0), "sum")

    def update(self, preds, target, groups):
        super().update(preds, target, groups)
        self.total += len(preds)

    def compute(self):
        return float(super().compute()), int(self.total)


class Parallel(lightning.LightningModule):
    def __init__(self, metrics):
        super().__init__()
        self.metrics, self.layer = metrics, torch.nn.Linear(1, 1)

    def configure_model(self):
        pass

    def validation_step(self, batch, batch_idx):
        for kind, metric in self.metrics.items():
            metric.update(*(column[batch] for column in KINDS[kind][1]))

    def on_validation_epoch_end(self):
        self.seen = {kind: outcome(metric) for kind, metric in self.metrics.items()}


def outcome(metric):
    report = metric.report()
    return report.by_group.to_json(), report.warnings, report.repeats, report.possible_repeats


def by_score(rows):
    return default_collate(sorted(rows, key=lambda row: float(row[0].sum())))


def loops(make, data, fabric, accelerator):
    dataset = TensorDataset(*data)

    def through(batches):
        metric = make()
        for batch in batches:
            metric.update(*batch)
        return outcome(metric)

    def split(shuffle=False, **options):
        return DataLoader(dataset, 4, sampler=DistributedSampler(dataset, shuffle=shuffle), **options)

    prepared = accelerator.prepare(DataLoader(dataset, 4))
    saved, loaded = feed(make(), *data), make()
    saved.persistent(True)
    state = [saved.state_dict()]
    dist.broadcast_object_list(state)
    loaded.load_state_dict(state[0])
    own_order = torch.Generator().manual_seed(dist.get_rank())
    return {
        "torchrun": through(split()),
        "shuffled": through(split(shuffle=True)),
        "one update": through([[torch.cat(column) for column in zip(*split(), strict=True)]]),
        "sorted": through(split(collate_fn=by_score)),
        "fabric": through(fabric.setup_dataloaders(DataLoader(dataset, 4))),
        "accelerate": through(prepared),
        "gather_for_metrics": through(accelerator.gather_for_metrics(batch) for batch in prepared),
        "not split": through(DataLoader(dataset, 4, shuffle=True, generator=own_order)),
        "loaded": outcome(loaded),
    }


def second_looks(rank):
    """Each of these would hang if it synced again."""
    rows, seen = torch.arange(N)[rank::RANKS], {}
    metric, subclass = feed(AUCGap(), *DATA, rows=rows), feed(WithTotal(), *DATA, rows=rows)
    collection = feed(MetricCollection([AUCGap(), EqualizedOddsScore()]), *DATA, rows=rows)
    explicit, bad = feed(AUCGap(), *DATA, rows=rows), feed(AUCGap(), PREDS * torch.nan, TARGET, GROUP, rows=rows)
    metric.compute(), collection.compute()
    seen["subclass"] = subclass.compute(), int(subclass.total)
    with explicit.sync_context():
        explicit.compute()
    for _ in range(1 + (rank == 0)):
        try:
            bad.compute()
        except ValueError as error:
            seen["error"] = str(error)
    if rank == 0:
        looked = [metric.to("cpu"), metric.clone(), collection["AUCGap"], explicit, subclass]
        seen["by group"] = [{name: float(value) for name, value in each.by_group().items()} for each in looked]
        seen["subclass again"] = subclass.compute()
    # Any update starts a new result, also one with no rows.
    for each in (metric, collection):
        each.update(*(column[: 5 * (rank == 1)] for column in scored(6, 2, seed=1)))
    seen["after an update"] = float(metric.compute()), float(collection.compute()["EqualizedOddsScore"])
    with subclass.sync_context():
        seen["subclass synced"] = subclass.compute()
    seen["subclass on step"] = WithTotal(dist_sync_on_step=True)(*(column[rows] for column in DATA))
    seen["subclass forward"] = WithTotal()(*(column[rows] for column in DATA))[1]
    return seen


def run(rank, folder):
    warnings.simplefilter("ignore")
    os.environ.update(
        RANK=str(rank), LOCAL_RANK=str(rank), GROUP_RANK="0", WORLD_SIZE=str(RANKS), LOCAL_WORLD_SIZE=str(RANKS)
    )
    os.environ["TORCHELASTIC_RUN_ID"] = "test"  # as torchrun sets them
    dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=90))
    fabric, accelerator = lightning.Fabric(accelerator="cpu", strategy="ddp", devices=RANKS), Accelerator(cpu=True)
    fabric.launch()
    seen = {kind: loops(make, data, fabric, accelerator) for kind, (make, data) in KINDS.items()}
    module = Parallel({kind: make() for kind, (make, _) in KINDS.items()})
    trainer = lightning.Trainer(strategy=ModelParallelStrategy(2, 2), devices=RANKS, logger=False, **QUIET)
    trainer.validate(module, DataLoader(range(N), 4), verbose=False)
    for kind in KINDS:
        seen[kind]["model parallel"] = module.seen[kind]
    seen["second looks"] = second_looks(rank)
    unsynced = feed(AUCGap(), *DATA, rows=torch.arange(N)[rank::RANKS])
    dist.destroy_process_group()
    seen["alone afterwards"] = float(feed(AUCGap(), *DATA).compute())
    try:
        unsynced.compute()
    except RuntimeError as error:
        seen["too late"] = str(error)
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(seen))


if __name__ == "__main__":
    outcome(feed(ClassificationFairness(), *DATA))  # its imports, once for all ranks
    torch.multiprocessing.start_processes(run, (Path(sys.argv[1]),), RANKS, start_method="fork")
