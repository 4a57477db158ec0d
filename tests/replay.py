"""A Lightning module that replays fixed predictions, so that any Trainer's report can be checked exactly."""

import lightning.pytorch
import pytorch_lightning
import torch
from support import scored
from torch.utils.data import DataLoader

import torchfair

QUIET = {"accelerator": "cpu", "enable_progress_bar": False, "enable_model_summary": False}


def samples(n=41, seed=0):
    preds, target, group = scored(n, 2, seed)
    return [
        {
            "id": index,
            "preds": preds[index],
            "target": target[index],
            "sex": "FM"[group[index]],
            "age": 20 + index % 7 * 10,
        }
        for index in range(n)
    ]


def loader(n=41, seed=0, batch_size=4, **options):
    return DataLoader(samples(n, seed), batch_size, **options)


def arguments(batch):
    return {"preds": batch["preds"], "target": batch["target"], "groups": {"sex": batch["sex"], "age": batch["age"]}}


def everything(rows):
    return arguments(torch.utils.data.default_collate(rows))


def expected_report(rows, **options):
    return torchfair.evaluate(**everything(rows), **options)


def expected_auc_gap(rows):
    data = everything(rows)
    return float(torchfair.functional.auc_gap(data["preds"], data["target"], data["groups"]["sex"]))


class Replays:
    def __init__(self, with_ids=False, repeat=1):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
        self.gaps = torch.nn.ModuleList(torchfair.AUCGap() for _ in range(3))
        self.with_ids, self.repeat = with_ids, repeat

    def measure(self, name, metric, batch):
        columns = (
            batch["preds"].repeat(self.repeat),
            batch["target"].repeat(self.repeat),
            list(batch["sex"]) * self.repeat,
        )
        metric.update(*columns, sample_ids=batch["id"].repeat(self.repeat) if self.with_ids else None)
        self.log(name, metric, on_step=False, on_epoch=True)

    def training_step(self, batch, batch_idx):
        self.measure("train_gap", self.gaps[2], batch)
        return self.layer(batch["preds"][:, None]).sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.measure("gap", self.gaps[dataloader_idx], batch)
        return {"loss": 0.0, **arguments(batch)} | ({"sample_ids": batch["id"]} if self.with_ids else {})

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Module(Replays, lightning.pytorch.LightningModule):
    pass


class OldModule(Replays, pytorch_lightning.LightningModule):
    pass


PACKAGES = {"lightning": (lightning.pytorch, Module), "pytorch_lightning": (pytorch_lightning, OldModule)}
