"""What the callback logs by default, and what it remembers of each epoch."""

import math

import lightning.pytorch as pl
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from replay import QUIET, Module, arguments, everything, loader, samples
from sklearn.metrics import roc_auc_score

import torchfair
from torchfair import ClassificationFairness, FairnessCallback

pytestmark = pytest.mark.filterwarnings("ignore:auc_gap")
PRIMARY = {"tpr", "tnr", "auc", "observed_expected"}


class Changes(Module):
    """Each epoch is validated on other samples."""

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        return arguments(batch) | {"groups": {"sex": batch["sex"], "site": batch["id"] % 6}}

    test_step = validation_step

    def val_dataloader(self):
        return loader(240, seed=self.current_epoch, batch_size=120)


def quiet(*args, **options):
    return FairnessCallback(*args, html=False, verbose=False, **options)


@pytest.fixture
def trainer(tmp_path):
    def make(*callbacks, **options):
        usual = {"logger": False, "max_epochs": 3, "limit_train_batches": 2, "reload_dataloaders_every_n_epochs": 1}
        return pl.Trainer(default_root_dir=tmp_path, callbacks=list(callbacks), **QUIET | usual | options)

    return make


def of_groups(keys):
    return {key.rpartition("/")[2] for key in keys if key.count("/") == 3}


def aucs(epoch):
    data = everything(samples(240, epoch))
    by_sex = [torch.tensor([sex == each for each in data["groups"]["sex"]]) for sex in "FM"]
    worst = min(roc_auc_score(data["target"][rows], data["preds"][rows]) for rows in by_sex)
    return roc_auc_score(data["target"], data["preds"]), worst


class TestKeys:
    def test_by_default_the_summary_and_the_primary_statistics(self, trainer, tmp_path):
        callback, logger = quiet(), CSVLogger(tmp_path)
        run = trainer(callback, logger=logger)
        (logged,) = run.validate(Changes(), verbose=False)
        assert of_groups(logged) == PRIMARY
        assert len(logged) == callback.report.summary.size + 8 * 4 + 1 <= 80
        assert logged.keys() == run.callback_metrics.keys() == {*logger.experiment.metrics_keys} - {"epoch", "step"}

    def test_primary_chooses_them_and_one_option_logs_all(self, trainer):
        (logged,) = trainer(quiet(ClassificationFairness(primary=["npv"]))).validate(Changes(), verbose=False)
        assert of_groups(logged) == {"npv"}
        callback = quiet(log_all=True)
        (logged,) = trainer(callback).validate(Changes(), verbose=False)
        assert of_groups(logged) == set(callback.report.by_group.columns) - {"skipped"}

    def test_whatever_is_monitored_is_logged(self, trainer):
        class Scheduled(Changes):
            def configure_optimizers(self):
                optimizer = super().configure_optimizers()
                scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer)
                return [optimizer], [{"scheduler": scheduler, "monitor": "val_fairness/sex/F/bce"}]

        name = "{val_fairness/sex/M/n:.0f}"
        best = ModelCheckpoint(filename=name, monitor="val_fairness/sex/F/f1", auto_insert_metric_name=False)
        callback = quiet()
        run = trainer(best, EarlyStopping("val_fairness/site/0/ece"), callback, max_epochs=1)
        run.fit(Scheduled(), loader())
        by_group = callback.report.by_group
        assert of_groups(run.logged_metrics) == PRIMARY | {"bce", "f1", "ece", "n"}
        assert run.lr_scheduler_configs[0].scheduler.best == pytest.approx(by_group.loc[("sex", "F"), "bce"])
        assert best.best_model_path.endswith(f"/{sum(row['sex'] == 'M' for row in samples(240))}.ckpt")


def test_covariates_and_weighting_reach_the_report_but_no_log_or_file(trainer, tmp_path, capsys):
    def extract(outputs, batch):
        return outputs | {"subject_ids": batch["id"].clamp(max=200), "covariates": {"secret_weight": batch["age"]}}

    callback = FairnessCallback(ClassificationFairness(weighting="subject"), extract)
    trainer(callback, logger=CSVLogger(tmp_path), max_epochs=1).fit(Changes(), loader())
    data = everything(samples(240))
    expected = roc_auc_score(data["target"], data["preds"], sample_weight=[1] * 200 + [1 / 40] * 40)
    assert callback.report.overall["auc"] == pytest.approx(expected)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {".html", ".json", ".csv", ".ckpt"} <= {path.suffix for path in files}
    assert not any(b"secret_weight" in path.read_bytes() for path in files)
    assert "secret_weight" not in capsys.readouterr().out
    assert len(callback.report.contrasts(adjust_for="secret_weight"))


class TestHistory:
    def test_it_has_each_epoch_s_summary_and_outlasts_a_test(self, trainer):
        callback, first = quiet(), ModelCheckpoint(monitor="step", mode="min")
        assert callback.history.empty
        run = trainer(callback, first)
        run.fit(Changes(), loader())
        summary = callback.report.summary
        run.test(dataloaders=loader(240), ckpt_path="best", verbose=False)
        history = callback.history
        assert history.index.tolist() == [(epoch, name) for epoch in range(3) for name in ("sex", "site")]
        assert history.loc[2, summary.columns].to_numpy() == pytest.approx(summary.to_numpy(float))
        of_sex = history.xs("sex", level="attribute")
        assert of_sex["step"].tolist() == [2, 4, 6]
        assert of_sex["worst_group_auc"].tolist() == pytest.approx([aucs(epoch)[1] for epoch in range(3)])

        lines = callback.plot_history("auc").axes.lines
        assert [line.get_label() for line in lines] == ["overall", "worst group by sex", "worst group by site"]
        for line, expected in zip(lines, zip(*map(aucs, range(3)), strict=True), strict=False):
            assert line.get_ydata() == pytest.approx(expected)
        assert len(callback.plot_history().axes) == 4 and callback.plot_history("sensitivity").axes.lines
        with pytest.raises(ValueError, match="but not 'npv'. primary="):
            callback.plot_history("npv")

    def test_it_carries_on_from_a_checkpoint_and_starts_again_with_a_new_fit(self, trainer):
        whole, saver, resumed = quiet(), ModelCheckpoint(save_top_k=-1), quiet()
        trainer(whole, saver).fit(Changes(), loader())
        trainer(resumed).fit(Changes(), loader(), ckpt_path=f"{saver.dirpath}/epoch=0-step=2.ckpt", weights_only=True)
        assert len(resumed.history) == 6 and resumed.history.equals(whole.history)
        trainer(resumed, max_epochs=1).fit(Changes(), loader())
        assert resumed.history.equals(whole.history.loc[[0]])

    def test_several_loaders_and_validations_in_an_epoch(self, trainer):
        callback, loaders = quiet(), [loader(n, batch_size=120) for n in (240, 200)]
        trainer(callback, max_epochs=1, val_check_interval=1).fit(Changes(), loader(), loaders)
        rows = callback.history.xs("sex", level="attribute")[["step", "loader", "n"]]
        assert rows.to_numpy().tolist() == [[1, 0, 240], [1, 1, 200], [2, 0, 240], [2, 1, 200]]
        assert callback.plot_history("auc", loader=1).axes.get_xlabel() == "step"

    def test_an_epoch_with_bad_values_is_nan(self, trainer):
        def spoil(outputs, batch):
            return outputs | {"preds": outputs["preds"] * (math.nan if run.current_epoch == 1 else 1)}

        callback = quiet(extract=spoil)
        run = trainer(callback)
        with pytest.warns(torchfair.FairnessWarning, match="NaN"):
            run.fit(Changes(), loader())
        assert callback.history["auc_gap"].isna().tolist() == [False, False, True, True, False, False]
        assert math.isnan(callback.plot_history("auc").axes.lines[0].get_ydata()[1])
