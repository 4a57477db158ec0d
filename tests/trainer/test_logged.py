"""Metrics given to `self.log`, with no FairnessCallback."""

import math

import pytest
import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.strategies import SingleDeviceStrategy
from replay import QUIET, expected_auc_gap, loader, samples
from torchmetrics import MetricCollection

from torchfair import AUCGap, ClassificationFairness, FairnessWarning, WorstGroupAUC

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*treespec")


def trainer(**options):
    return Trainer(**QUIET | {"logger": False, "enable_checkpointing": False, "max_epochs": 3} | options)


def data(batch):
    return batch["preds"], batch["target"], batch["sex"]


class Logs(LightningModule):
    def __init__(self, metric):
        super().__init__()
        self.layer, self.metric = torch.nn.Linear(1, 1), metric

    def forward(self, inputs):
        return self.layer(inputs)

    def training_step(self, batch, batch_idx):
        return self.layer(batch["preds"][:, None]).sum()

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        self.metric.update(*data(batch))
        self.log("gap", self.metric)

    def test_step(self, *args):
        self.validation_step(*args)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class TestTwoLoaders:
    def loaders(self):
        return [loader(), loader(30, seed=1)]

    @pytest.mark.parametrize("make", [AUCGap, lambda: 1 - AUCGap()])
    def test_one_metric_for_both_is_refused_in_the_sanity_check(self, make):
        run = trainer()
        with pytest.raises(RuntimeError, match=r"several loaders.*self.metrics\[dataloader_idx\]"):
            run.fit(Logs(make()), loader(), self.loaders())
        assert run.global_step == 0

    def test_and_in_a_test_under_a_name_for_each(self):
        class Names(Logs):
            def test_step(self, batch, batch_idx, dataloader_idx):
                self.metric.update(*data(batch))
                self.log(f"gap_{dataloader_idx}", self.metric, add_dataloader_idx=False)

        with pytest.raises(RuntimeError, match="several loaders"):
            trainer().test(Names(AUCGap()), self.loaders(), verbose=False)

    def test_a_metric_that_is_reset_between_them_is_right(self):
        class Resets(Logs):
            def on_validation_batch_start(self, batch, batch_idx, dataloader_idx=0):
                if batch_idx == 0:
                    self.metric.reset()

        first, second = trainer().validate(Resets(AUCGap()), self.loaders(), verbose=False)
        assert first["gap/dataloader_idx_0"] == expected_auc_gap(samples())
        assert second["gap/dataloader_idx_1"] == expected_auc_gap(samples(30, seed=1))

    def test_pooling_on_purpose(self):
        class Pools(Logs):
            def validation_step(self, batch, batch_idx, dataloader_idx=0):
                self.metric.update(*data(batch))

            def on_validation_epoch_end(self):
                self.log("gap", self.metric)

        run = trainer()
        run.fit(Pools(AUCGap()), loader(), self.loaders())
        assert run.callback_metrics["gap"] == expected_auc_gap(samples() + samples(30, seed=1))


@pytest.mark.parametrize("stage", ["train", "validation"])
@pytest.mark.parametrize("where", ["step", "epoch end"])
@pytest.mark.parametrize("method", ["update", "forward"])
def test_a_partly_logged_collection_starts_each_epoch_empty(stage, where, method):
    class Partly(Logs):
        def record(self, hook, batch=None):
            if batch is not None and hook == stage:
                getattr(self.metric, method)(*data(batch))
            if hook == stage and (batch is None) == (where == "epoch end"):
                self.log("gap", self.metric["b"], on_step=False, on_epoch=True)

        def training_step(self, batch, batch_idx):
            self.record("train", batch)
            return super().training_step(batch, batch_idx)

        def validation_step(self, batch, batch_idx):
            self.record("validation", batch)

        def on_train_epoch_end(self):
            self.record("train")

        def on_validation_epoch_end(self):
            self.record("validation")

        def train_dataloader(self):
            return loader(seed=self.current_epoch, batch_size=16)

        val_dataloader = train_dataloader

    run = trainer(reload_dataloaders_every_n_epochs=1, max_epochs=2)
    run.fit(Partly(MetricCollection({"a": WorstGroupAUC(), "b": AUCGap()})))
    assert run.callback_metrics["gap"] == expected_auc_gap(samples(seed=1))


class Spoils(Logs):
    def __init__(self, metric, epoch):
        super().__init__(metric)
        self.epoch, self.history = epoch, []

    def on_validation_batch_start(self, batch, batch_idx):
        if self.current_epoch == self.epoch:
            batch["preds"][0] = math.nan

    def on_train_epoch_end(self):
        self.history.append(float(self.trainer.callback_metrics["gap"]))


class TestBadValues:
    def test_a_wrong_label_raises_in_the_sanity_check(self):
        run, rows = trainer(), [row | {"target": row["target"] * 2} for row in samples()]
        with pytest.raises(ValueError, match="target is not"):
            run.fit(Logs(AUCGap()), loader(), torch.utils.data.DataLoader(rows, 8))
        assert run.global_step == 0

    def test_a_nan_output_only_warns_there(self):
        module = Spoils(AUCGap(), 0)
        with pytest.warns(FairnessWarning, match="AUCGap is NaN.*preds is NaN"):
            trainer(max_epochs=2).fit(module, loader(), loader())
        assert module.history == pytest.approx([math.nan, expected_auc_gap(samples())], nan_ok=True)

    def test_later_they_give_nan_for_that_epoch_and_raise_again_outside_fit(self):
        module, run, gap = Spoils(AUCGap(), 1), trainer(), expected_auc_gap(samples())
        with pytest.warns(FairnessWarning, match="AUCGap is NaN.*preds is NaN"):
            run.fit(module, loader(), loader())
        assert module.history == pytest.approx([gap, math.nan, gap], nan_ok=True)
        module.epoch = run.current_epoch
        with pytest.raises(ValueError, match="NaN"):
            run.validate(module, loader(), verbose=False)
        with pytest.raises(ValueError, match="NaN"):
            module.metric.compute()

    def test_a_report_metric_keeps_its_keys(self):
        class Reports(Spoils):
            def validation_step(self, batch, batch_idx):
                self.metric.update(*data(batch))

            def on_validation_epoch_end(self):
                self.log("gap", self.metric.compute()["group/auc_gap"])
                self.metric.reset()

        module = Reports(ClassificationFairness(metrics=["auc_gap"]), 1)
        with pytest.warns(FairnessWarning, match="is NaN"):
            trainer(max_epochs=2, num_sanity_val_steps=0).fit(module, loader(), loader())
        assert math.isnan(module.history[1])


def test_a_trainer_of_several_ranks_with_no_process_group_is_refused():
    strategy = SingleDeviceStrategy()
    strategy.world_size = 2  # as XLAStrategy has, which starts no group
    with pytest.raises(RuntimeError, match="2 ranks but no torch.distributed process group"):
        trainer(strategy=strategy).validate(Logs(AUCGap()), loader(), verbose=False)


@pytest.mark.parametrize("method", ["script", "trace"])
def test_to_torchscript(method):
    module = Logs(AUCGap())
    trainer().validate(module, loader(), verbose=False)
    assert module.to_torchscript(method=method, example_inputs=torch.ones(1))(torch.ones(1)) == module(torch.ones(1))
