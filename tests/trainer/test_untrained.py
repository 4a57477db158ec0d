"""Nothing that a network emits stops `fit`, in the sanity check or later."""

import math

import lightning.pytorch as pl
import pytest
import torch
from replay import QUIET

import torchfair

pytestmark = pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")
GROUPS = ["F", "M"] * 4

OUTPUTS = [
    lambda x: x,
    lambda x: 0.1 * x + 0.15,  # about a sigmoid's range
    lambda x: 1e-4 * x,
    lambda x: x.abs() + 2,
    lambda x: -x.abs() - 2,
    lambda x: 100 * x.sigmoid(),
    lambda x: 255 * x.relu().clamp(max=1),
    lambda x: (3 * x).round(),
    lambda x: x * torch.logspace(-3, 2, len(x)).view(-1, *[1] * (x.ndim - 1)),  # each sample on its own scale
    lambda x: 1e30 * x,
    lambda x: x * math.inf,
    lambda x: x.log(),  # half are NaN
    *(lambda x, value=value: torch.full_like(x, value) for value in (0, 1, -1, 7, math.nan)),
]


def labels(*shape, classes=2):
    return torch.randint(classes, (8, *shape), generator=torch.Generator().manual_seed(0))


def masks(*shape, classes=2):
    return torch.nn.functional.pad(labels(*shape, 8, 8, classes=classes), [2] * 4)


TASKS = {
    "binary": (torchfair.ClassificationFairness, torchfair.ECEGap, {}, (), labels()),
    "two columns": (torchfair.ClassificationFairness, torchfair.AUCGap, {}, (2,), labels()),
    "classes": (torchfair.ClassificationFairness, torchfair.AccuracyGap, {"num_classes": 3}, (3,), labels(classes=3)),
    "labels": (torchfair.ClassificationFairness, torchfair.BCEGap, {"num_labels": 3}, (3,), labels(3)),
    "a mask": (torchfair.SegmentationFairness, torchfair.DiceGap, {}, (1, 12, 12), masks(1)),
    "two channels": (torchfair.SegmentationFairness, torchfair.HD95Gap, {"num_classes": 2}, (2, 12, 12), masks()),
    "distances": (torchfair.SegmentationFairness, torchfair.HD95Gap, {}, (1, 12, 12), masks(1)),
    "regions": (torchfair.SegmentationFairness, torchfair.DiceGap, {"multilabel": True}, (3, 12, 12), masks(3)),
    "regression": (torchfair.RegressionFairness, lambda: torchfair.Disparity("rmse"), {}, (), labels().float()),
    "survival": (torchfair.SurvivalFairness, torchfair.ConcordanceGap, {"horizon": 4}, (), torch.arange(8), labels()),
}


class Emits(pl.LightningModule):
    """Each loader has another kind of output."""

    def __init__(self, make_metric):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)
        self.metrics = torch.nn.ModuleList(make_metric() for _ in OUTPUTS)

    def training_step(self, batch, batch_idx):
        return self.layer.weight.sum()

    def validation_step(self, batch, batch_idx, dataloader_idx):
        self.metrics[dataloader_idx].update(*batch, GROUPS)
        self.log("gap", self.metrics[dataloader_idx], batch_size=8)
        return dict(zip(self.metrics[0]._positional, (*batch, GROUPS), strict=True))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


@pytest.mark.parametrize("task", TASKS)
def test_fit_goes_on(tmp_path, task):
    report, single, options, shape, *truth = TASKS[task]
    noise = torch.randn(8, *shape, generator=torch.Generator().manual_seed(1))
    loaders = [torch.utils.data.DataLoader([(emit(noise), *truth)], None) for emit in OUTPUTS]
    callback = torchfair.FairnessCallback(report(**options), dirpath=tmp_path, html=False, verbose=False)
    trainer = pl.Trainer(max_epochs=1, logger=False, enable_checkpointing=False, callbacks=[callback], **QUIET)
    trainer.fit(Emits(lambda: single(**options)), [0], loaders)
    assert (trainer.current_epoch, len(callback.reports)) == (1, len(OUTPUTS))
    assert callback.reports[0].overall["n"] == 8
