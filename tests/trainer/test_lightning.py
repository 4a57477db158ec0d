"""The callback and `self.log` in real Trainers, in one process."""

import math

import lightning
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from replay import PACKAGES, QUIET, Module, arguments, everything, expected_auc_gap, expected_report, loader, samples
from support import label_maps, run_python
from torch.utils.data import DataLoader
from torchmetrics import MetricCollection

import torchfair
from torchfair import ClassificationFairness, FairnessCallback, FairnessReport, FairnessWarning
from torchfair import functional as F
from torchfair._lightning.keys import safe

# Two batches of a sanity check cannot define an AUC gap, and some ages have one label only.
pytestmark = pytest.mark.filterwarnings("ignore:auc_gap", "ignore:.*(age|parity). Left out")


@pytest.fixture
def trainer(tmp_path):
    def make(*callbacks, package=lightning.pytorch, **options):
        options = QUIET | {"logger": False, "enable_checkpointing": False, "max_epochs": 2} | options
        return package.Trainer(default_root_dir=tmp_path, callbacks=list(callbacks), **options)

    return make


@pytest.mark.parametrize("name", PACKAGES)
def test_fit_validate_and_test(trainer, tmp_path, name):
    package, module = PACKAGES[name]
    callback, key = FairnessCallback(), "val_fairness/sex/worst_group_auc"
    checkpoint = package.callbacks.ModelCheckpoint(monitor=key, mode="max")
    stopping = package.callbacks.EarlyStopping(key, mode="max", patience=1)
    logger = package.loggers.CSVLogger(tmp_path)
    options = {"package": package, "logger": logger, "enable_checkpointing": True, "max_epochs": 5}
    run, model = trainer(callback, checkpoint, stopping, **options), module()
    assert callback.report is None
    run.validate(model, loader(30, seed=3), verbose=False)
    run.fit(model, loader(), loader())

    expected = expected_report(samples())
    assert callback.report.to_json() == expected.to_json()
    assert checkpoint.best_model_score == pytest.approx(expected.summary.loc["sex", "worst_group_auc"])
    assert run.current_epoch == 2
    assert (
        run.callback_metrics["gap"] == run.callback_metrics["val_fairness/sex/auc_gap"] == expected_auc_gap(samples())
    )

    (tested,) = run.test(model, loader(35, seed=1), verbose=False)
    expected = expected_report(samples(35, seed=1), threshold=expected.metadata["threshold"])
    assert tested["test_fairness/sex/F/tpr"] == pytest.approx(expected.by_group.loc[("sex", "F"), "tpr"])
    folder = tmp_path / "lightning_logs/version_0"
    assert sorted(path.stem for path in folder.glob("fairness/*.json")) == [
        "test_epoch=2_step=22", "val_epoch=0_step=0", "val_epoch=0_step=11", "val_epoch=1_step=22",
    ]  # fmt: skip
    saved = FairnessReport.from_json(folder / "fairness/test_epoch=2_step=22.json")
    assert saved.summary.equals(expected.summary) and saved.by_group.equals(expected.by_group)
    assert pd.read_csv(folder / "metrics.csv")["val_fairness/sex/n"].dropna().tolist() == [30, 41, 41]


def test_a_scheduler_can_monitor_a_key(trainer):
    class Scheduled(Module):
        def configure_optimizers(self):
            optimizer = super().configure_optimizers()
            scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=0)
            return [optimizer], [{"scheduler": scheduler, "monitor": "val_fairness/sex/auc_gap"}]

    run = trainer(FairnessCallback(html=False, verbose=False))
    run.fit(Scheduled(), loader(), loader())
    assert run.lr_scheduler_configs[0].scheduler.best == expected_auc_gap(samples())
    assert run.optimizers[0].param_groups[0]["lr"] == 0.05  # the second epoch repeats the first one's gap


def test_the_sanity_check_leaves_no_trace(trainer, tmp_path):
    class Checks(lightning.Callback):
        def on_train_start(self, trainer, pl_module):
            self.seen = callback.report, list(trainer.callback_metrics), list(tmp_path.rglob("*.json"))

    callback, checks = FairnessCallback(), Checks()
    trainer(callback, checks, max_epochs=1).fit(Module(), loader(), loader())
    assert checks.seen == (None, [], [])
    assert callback.report.overall["n"] == 41


def test_several_loaders_and_several_callbacks(trainer, tmp_path):
    callback = FairnessCallback(dirpath=tmp_path / "here", html=False, verbose=False)
    other = FairnessCallback(
        extract=lambda outputs, batch: outputs | {"groups": {"parity": batch["id"] % 2}}, log_all=True
    )
    for package, module in PACKAGES.values():
        run = trainer(callback, other, package=package)
        run.validate(module(), {"a": loader(), "b": loader(30, seed=1)}, verbose=False)
        assert [report.overall["n"] for report in callback.reports] == [41, 30]
        assert run.callback_metrics["val_fairness/dataloader_1/sex/auc_gap"] == expected_auc_gap(samples(30, seed=1))
        assert run.callback_metrics["val_fairness/dataloader_1/parity/0/n"] == 15
    assert len(list(tmp_path.glob("here/val_dataloader_?_*.json"))) == 4  # two loaders, two runs


def test_a_group_that_vanishes_is_logged_as_nan(trainer):
    class Vanishes(Module):
        def validation_step(self, batch, batch_idx):
            return arguments(batch) | {
                "groups": {"sex": batch["sex"] if self.current_epoch == 0 else ["F"] * len(batch["id"])}
            }

    run = trainer(FairnessCallback(), max_epochs=3)
    with pytest.warns(FairnessWarning, match="logged NaN for sex/auc_gap") as caught:
        run.fit(Vanishes(), loader(), loader())
    assert sum(warning.category is FairnessWarning for warning in caught) == 1
    assert math.isnan(run.callback_metrics["val_fairness/sex/M/auc"])
    assert math.isnan(run.callback_metrics["val_fairness/sex/auc_gap"])


@pytest.mark.parametrize(
    ("returned", "said"),
    [(None, "NoneType"), (torch.tensor(1.0), "Tensor"), ({"preds": 1, "labels": 1, "groups": 1}, "'labels'")],
)
def test_a_wrong_step_is_shown_what_to_return_before_training(trainer, returned, said):
    class Wrong(Module):
        def validation_step(self, batch, batch_idx):
            return returned

    run = trainer(FairnessCallback())
    with pytest.raises(TypeError, match=f'(?s)validation_step to return.*"preds": logits.*{said}.*extract'):
        run.fit(Wrong(), loader(), loader())
    assert run.global_step == 0


def test_a_single_metric_is_refused():
    with pytest.raises(TypeError, match="ClassificationFairness"):
        FairnessCallback(torchfair.AUCGap())


def test_segmentation_through_extract(trainer):
    class Silent(lightning.LightningModule):
        def test_step(self, batch, batch_idx):
            pass

    preds, target = label_maps()
    metric = torchfair.SegmentationFairness(num_classes=3)
    callback = FairnessCallback(
        metric, lambda outputs, batch: dict(zip(["preds", "target", "groups"], batch, strict=True))
    )
    (logged,) = trainer(callback).test(
        Silent(), DataLoader(list(zip(preds, target, "aabbcc", strict=True)), 4), verbose=False
    )
    assert logged["test_fairness/group/dice_gap"] == F.dice_gap(preds, target, list("aabbcc"), num_classes=3)


@pytest.mark.parametrize("precision", ["bf16-true", "bf16-mixed", "64-true"])
def test_trainer_precision_does_not_matter(trainer, precision):
    rows = [row | {"preds": row["preds"].bfloat16().float()} for row in samples(700)]
    callback = FairnessCallback()
    (logged,) = trainer(callback, precision=precision).validate(Module(), DataLoader(rows, 50), verbose=False)
    assert callback.report.by_group.equals(expected_report(rows).by_group)
    assert logged["gap"] == logged["val_fairness/sex/auc_gap"] == expected_auc_gap(rows)


def test_log_dict_of_a_collection_on_step_and_on_epoch(trainer):
    class Collects(Module):
        def __init__(self):
            super().__init__()
            self.metrics = MetricCollection([torchfair.AUCGap(), torchfair.EqualizedOddsScore()])

        def validation_step(self, batch, batch_idx):
            self.metrics(batch["preds"], batch["target"], batch["sex"])
            self.log_dict(self.metrics, on_step=True, on_epoch=True)

    run, data = trainer(num_sanity_val_steps=0), everything(samples())
    run.fit(Collects(), loader(), loader())
    assert run.callback_metrics["AUCGap_epoch"] == expected_auc_gap(samples())
    assert run.callback_metrics["EqualizedOddsScore"] == F.equalized_odds_score(
        data["preds"], data["target"], data["groups"]["sex"]
    )


def test_fabric():
    fabric = lightning.Fabric(accelerator="cpu", precision="bf16-mixed")
    metric = fabric.to_device(ClassificationFairness())
    for batch in fabric.setup_dataloaders(loader()):
        with fabric.autocast():
            metric.update(**arguments(batch))
    assert metric.report().to_json() == expected_report(samples()).to_json()


def test_an_intersection_can_be_monitored_as_it_is_typed(trainer):
    run = trainer(FairnessCallback(ClassificationFairness(bins={"age": [50]}, intersectional=True), log_all=True))
    (logged,) = run.validate(Module(), loader(), verbose=False)
    assert run.callback_metrics["val_fairness/sex & age/auc_gap"] == logged["val_fairness/sex .and. age/auc_gap"]
    assert logged["val_fairness/age/.lt.50/n"] + logged["val_fairness/age/.ge.50/n"] == 41


@given(st.sets(st.text("<>=&/. a1lt\né", max_size=6) | st.text(min_size=70, max_size=80), max_size=40))
def test_different_names_give_different_safe_keys(names):
    names |= {"<40", ">=40", ".lt.40", "1.lt.40", "1<40", "..", "", "a" * 99, "a" * 98}
    keys = set(map(safe, names))
    assert len(keys) == len(names)
    assert all(key.isascii() and key.strip(". ") and key == key.strip() and len(key) <= 64 for key in keys)
    assert not set("".join(keys)) & set("<>=&/\n")


def test_a_trainer_of_another_job_is_left_alone_until_a_metric_is_made():
    program = """
import pickle, sys, lightning, torch
trainer = lightning.Trainer(logger=False, accelerator="cpu", enable_progress_bar=False)
assert not {"pytorch_lightning", "pandas", "torchfair._tasks.task"} & set(sys.modules)
assert b"torchfair" not in pickle.dumps(trainer) and not hasattr(lightning.Trainer._run_stage, "__wrapped__")

class Late(lightning.LightningModule):
    def setup(self, stage):
        import torchfair
        self.gap = torchfair.AUCGap()

    def test_step(self, batch, batch_idx):
        print(type(self.trainer.callbacks[0]).__name__)

trainer.test(Late(), [0], verbose=False)
"""
    assert run_python("-c", program).splitlines()[-1] == "SamplerPadding"


@pytest.mark.parametrize("name", PACKAGES)
def test_neither_the_user_s_list_nor_the_trainer_keeps_a_callback_of_ours(name):
    package, module = PACKAGES[name]
    model, callbacks = module(), [package.Callback()]
    for _ in range(2):
        run = package.Trainer(callbacks=callbacks, logger=False, enable_checkpointing=False, **QUIET)
        run.validate(model, loader(), verbose=False)
        assert len(callbacks) == len(run.callbacks) == 1


def test_a_group_that_drops_out_of_a_monitored_metric_is_named_once(trainer):
    rows = samples() + [row | {"sex": "X", "target": row["target"] * 0 + 1} for row in samples(5)]
    with pytest.warns(FairnessWarning, match="Left out of the AUC: 'X'") as caught:
        trainer(FairnessCallback()).fit(Module(), loader(), DataLoader(rows, 8))
    assert sum(str(warning.message).startswith("val_fairness") for warning in caught) == 1


def test_classes_and_groups_of_one_name_have_their_own_keys(trainer):
    def extract(outputs, batch):
        return {
            "preds": torch.stack([1 - batch["preds"], batch["preds"]], 1),
            "target": batch["target"],
            "groups": batch["id"] % 2,
        }

    callback = FairnessCallback(ClassificationFairness(num_classes=2, average=None), extract)
    (logged,) = trainer(callback).validate(Module(), loader(), verbose=False)
    assert logged["val_fairness/group/0/auc"] == pytest.approx(callback.report.by_group.loc[("group", "0"), "auc"])
    assert logged["val_fairness/group/class/0/auc"] == pytest.approx(callback.report.overall["auc"])


def test_two_callbacks_on_one_attribute_keep_both_results(trainer, tmp_path):
    def backwards(outputs, batch):
        return outputs | {"preds": 1 - outputs["preds"]}

    callbacks = FairnessCallback(), FairnessCallback(extract=backwards), FairnessCallback(extract=backwards, name="ema")
    with pytest.warns(FairnessWarning) as caught:
        (logged,) = trainer(*callbacks).validate(Module(), loader(), verbose=False)
    assert any("own name=" in str(warning.message) for warning in caught)
    auc = callbacks[0].report.overall["auc"]
    assert [logged[f"val_{name}/sex/auc"] for name in ("fairness", "fairness_2", "ema")] == pytest.approx(
        [auc, 1 - auc, 1 - auc]
    )
    assert len(list(tmp_path.glob("fairness/*.json"))) == 2


def test_files_are_named_for_the_checkpoint_and_never_overwritten(trainer, tmp_path):
    run = trainer(FairnessCallback(), enable_checkpointing=True, limit_val_batches=0)
    run.fit(Module(), loader())
    for n in (41, 60):
        run.test(dataloaders=loader(n), ckpt_path="best", verbose=False)
    sizes = {path.stem: FairnessReport.from_json(path).overall["n"] for path in tmp_path.glob("fairness/*.json")}
    assert sizes == {"test_epoch=1-step=22": 41, "test_epoch=1-step=22-v1": 60}


@pytest.mark.filterwarnings("ignore::torchfair.FairnessWarning")
def test_fast_dev_run_writes_nothing(trainer, tmp_path):
    callback = FairnessCallback()
    trainer(callback, fast_dev_run=True).fit(Module(), loader(), loader())
    assert callback.report.overall["n"] == 4
    assert not list(tmp_path.iterdir())
