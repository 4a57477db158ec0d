"""A model whose logits rise by 0.25 a step, so that each epoch has its own threshold and all have the same split."""

import lightning.pytorch
import torch
from torch.utils.data import DataLoader, StackDataset


def cohort(n, seed, offset=0.0):
    generator = torch.Generator().manual_seed(seed)
    y = torch.randint(2, (n,), generator=generator)
    return {"x": torch.randn(n, generator=generator) + 1.5 * y - 1 + offset, "y": y, "sex": ["F", "M"] * (n // 2)}


def loader(data, batch_size=40):
    return DataLoader(StackDataset(**data), batch_size)


def counts(positive, y):
    """True and false positives."""
    return int((positive & (y == 1)).sum()), int((positive & (y == 0)).sum())


def best_f1_cut(x, y):
    def f1(cut):
        hits, false_alarms = counts(x > cut, y)
        return 2 * hits / (hits + false_alarms + int(y.sum()))

    ordered = x.sort().values
    return max((ordered[1:] + ordered[:-1]) / 2, key=f1)


class Shifting(lightning.pytorch.LightningModule):
    def __init__(self):
        super().__init__()
        self.shift = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch, batch_idx):
        return -self.shift

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.log("distance", (self.shift - 0.5).abs(), batch_size=1, sync_dist=True)
        return {"preds": batch["x"] + self.shift, "target": batch["y"], "groups": {"sex": batch["sex"]}}

    test_step = validation_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.25)
